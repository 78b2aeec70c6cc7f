//! How operations, flags, linkages and signed numbers are written in records.

use ferrocast_ir::{Flags, Linkage, Op};

/// By number: the operation on integers, and the one on floats.
pub const BINARY: [(Op, Option<Op>); 13] = [
    (Op::Add, Some(Op::FAdd)),
    (Op::Sub, Some(Op::FSub)),
    (Op::Mul, Some(Op::FMul)),
    (Op::UDiv, None),
    (Op::SDiv, Some(Op::FDiv)),
    (Op::URem, None),
    (Op::SRem, Some(Op::FRem)),
    (Op::Shl, None),
    (Op::LShr, None),
    (Op::AShr, None),
    (Op::And, None),
    (Op::Or, None),
    (Op::Xor, None),
];

pub const CASTS: [Op; 14] = [
    Op::Trunc,
    Op::ZExt,
    Op::SExt,
    Op::FpToUi,
    Op::FpToSi,
    Op::UiToFp,
    Op::SiToFp,
    Op::FpTrunc,
    Op::FpExt,
    Op::PtrToInt,
    Op::IntToPtr,
    Op::BitCast,
    Op::AddrSpaceCast,
    Op::PtrToAddr,
];

/// Integer predicates are numbered from here; those of floats from zero.
pub const FIRST_INT_PREDICATE: u64 = 32;

/// The flag of each bit, lowest first. The first fast-math bit once stood for all of them.
fn flag_bits(op: Op) -> &'static [Flags] {
    use Op::*;
    match op {
        Add | Sub | Mul | Shl | Trunc => &[Flags::NUW, Flags::NSW],
        UDiv | SDiv | LShr | AShr => &[Flags::EXACT],
        Or => &[Flags::DISJOINT],
        ZExt | UiToFp => &[Flags::NNEG],
        ICmp => &[Flags::SAMESIGN],
        GetElementPtr => &[Flags::INBOUNDS, Flags::NUSW, Flags::NUW],
        _ if op.allowed_flags() == Flags::FAST => &[
            Flags::FAST,
            Flags::NNAN,
            Flags::NINF,
            Flags::NSZ,
            Flags::ARCP,
            Flags::CONTRACT,
            Flags::AFN,
            Flags::REASSOC,
        ],
        _ => &[],
    }
}

#[inline]
pub fn decode_flags(op: Op, bits: u64) -> Flags {
    let mut flags = Flags::NONE;
    if bits != 0 {
        for (bit, &flag) in flag_bits(op).iter().enumerate() {
            flags |= flag.when(bits >> bit & 1 == 1);
        }
    }
    flags | Flags::NUSW.when(flags.has(Flags::INBOUNDS))
}

pub fn decode_linkage(number: u64) -> Option<Linkage> {
    Some(match number {
        0 => Linkage::External,
        2 => Linkage::Appending,
        3 => Linkage::Internal,
        7 => Linkage::ExternWeak,
        8 => Linkage::Common,
        9 => Linkage::Private,
        12 => Linkage::AvailableExternally,
        16 => Linkage::Weak,
        17 => Linkage::WeakOdr,
        18 => Linkage::LinkOnce,
        19 => Linkage::LinkOnceOdr,
        _ => return None,
    })
}

/// The sign is the lowest bit and the magnitude the rest; "minus zero" is the least number.
#[inline]
pub fn decode_signed(number: u64) -> i64 {
    match number {
        1 => i64::MIN,
        _ if number & 1 == 1 => -((number >> 1) as i64),
        _ => (number >> 1) as i64,
    }
}

#[inline]
pub fn encode_signed(number: i64) -> u64 {
    number.unsigned_abs() << 1 | u64::from(number < 0)
}

pub fn encode_flags(op: Op, flags: Flags) -> u64 {
    let bits = (0..).zip(flag_bits(op));
    let set = bits.filter(|&(_, &flag)| flag != Flags::FAST && flags.has(flag));
    set.map(|(bit, _)| 1 << bit).sum()
}

pub fn encode_binary(op: Op) -> u64 {
    let is_op = |&(int, float): &(Op, Option<Op>)| int == op || float == Some(op);
    BINARY.iter().position(is_op).expect("a binary operation") as u64
}

pub fn encode_cast(op: Op) -> u64 {
    CASTS.iter().position(|&cast| cast == op).expect("a cast") as u64
}

pub fn encode_linkage(linkage: Linkage) -> u64 {
    (0..20)
        .find(|&number| decode_linkage(number) == Some(linkage))
        .expect("each has a number")
}
