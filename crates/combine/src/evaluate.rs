//! The operations of a rule's constant terms, on zero-extended numbers of `bits` bits.

use ferrocast_analysis::{mask, signed};

#[inline]
pub fn cut(number: i64, bits: u32) -> u64 {
    number as u64 & mask(bits)
}

macro_rules! operations {
    ($a:ident, $b:ident, $bits:ident: $($name:ident = $result:expr;)*) => {
        $(
            #[inline]
            pub fn $name($a: u64, $b: u64, $bits: u32) -> u64 {
                u64::from($result) & mask($bits)
            }
        )*
    };
}

operations! {
    a, b, bits:
    add = a.wrapping_add(b);
    sub = a.wrapping_sub(b);
    mul = a.wrapping_mul(b);
    urem = a.checked_rem(b).unwrap_or(0);
    and = a & b;
    or = a | b;
    xor = a ^ b;
    shl = if b < bits.into() { a << b } else { 0 };
    lshr = if b < bits.into() { a >> b } else { 0 };
    umin = a.min(b);
    umax = a.max(b);
    smin = signed(a, bits).min(signed(b, bits)) as u64;
    smax = signed(a, bits).max(signed(b, bits)) as u64;
    eq = a == b;
    ne = a != b;
    ult = a < b;
    ule = a <= b;
    ugt = a > b;
    uge = a >= b;
    slt = signed(a, bits) < signed(b, bits);
    sle = signed(a, bits) <= signed(b, bits);
    sgt = signed(a, bits) > signed(b, bits);
    sge = signed(a, bits) >= signed(b, bits);
}

pub fn ctpop(a: u64, _bits: u32) -> u64 {
    a.count_ones().into()
}

pub fn ctz(a: u64, bits: u32) -> u64 {
    a.trailing_zeros().min(bits).into()
}

pub fn trunc(a: u64, _from: u32, to: u32) -> u64 {
    a & mask(to)
}

pub fn zext(a: u64, _from: u32, _to: u32) -> u64 {
    a
}

pub fn sext(a: u64, from: u32, to: u32) -> u64 {
    cut(signed(a, from), to)
}
