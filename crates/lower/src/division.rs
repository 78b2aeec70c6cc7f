//! Divides by a constant with a multiplication.

use ferrocast_ir::{Build, Flags, Op, Rewriter, Type, Value, sign_extend};

/// The intrinsics that give the high half of the product of two `i64`, unsigned and signed.
pub type HighProducts = [&'static str; 2];

fn multiply_high(b: &mut Rewriter, names: HighProducts, x: Value, by: u128, signed: bool) -> Value {
    let (ty, by) = (b.ty(x), b.int_like(x, by as i128));
    if ty == Type::I64 {
        return b.call_named(names[usize::from(signed)], ty, &[x, by], Flags::NONE);
    }
    let bits = b.width(ty);
    let double = b.module.types.int(bits * 2);
    let double = b.module.types.with_scalar(ty, double);
    let [x, by] = [x, by].map(|value| b.resize(value, double, signed));
    let product = b.binary(Op::Mul, x, by);
    let high = b.binary_imm(Op::LShr, product, bits.into());
    b.resize(high, ty, false)
}

/// The least shift for which `2^(bits + shift) / divisor`, rounded up, gives the exact quotient of
/// every number of `bits - slack` bits; with that multiplier.
fn multiplier(divisor: u128, bits: u32, slack: u32) -> Option<(u128, u32)> {
    (0..=divisor.ilog2()).find_map(|shift| {
        let power = 1u128 << (bits + shift);
        let factor = power / divisor + 1;
        (factor * divisor - power <= 1 << (shift + slack)).then_some((factor, shift))
    })
}

fn unsigned_quotient(
    b: &mut Rewriter,
    names: HighProducts,
    x: Value,
    divisor: u128,
    bits: u32,
) -> Value {
    let log = divisor.ilog2();
    if divisor.is_power_of_two() {
        return b.binary_imm(Op::LShr, x, log.into());
    }
    if let Some((factor, shift)) = multiplier(divisor, bits, 0) {
        let high = multiply_high(b, names, x, factor, false);
        return b.binary_imm(Op::LShr, high, shift.into());
    }
    // The multiplier has one bit too many. Adding `x` makes up for it, halved so as not to wrap.
    let factor = (((2 << log) - divisor) << bits) / divisor + 1;
    let high = multiply_high(b, names, x, factor, false);
    let gap = b.binary(Op::Sub, x, high);
    let half = b.binary_imm(Op::LShr, gap, 1);
    let mean = b.binary(Op::Add, half, high);
    b.binary_imm(Op::LShr, mean, log.into())
}

fn signed_quotient(
    b: &mut Rewriter,
    names: HighProducts,
    x: Value,
    size: u128,
    bits: u32,
    is_exact: bool,
) -> Value {
    let (log, top) = (size.ilog2(), i128::from(bits) - 1);
    if size.is_power_of_two() && (is_exact || log == 0) {
        return b.binary_imm(Op::AShr, x, log.into());
    }
    if size.is_power_of_two() {
        let sign = if log == 1 {
            x
        } else {
            b.binary_imm(Op::AShr, x, top)
        };
        let bias = b.binary_imm(Op::LShr, sign, (bits - log).into());
        let biased = b.binary(Op::Add, x, bias);
        return b.binary_imm(Op::AShr, biased, log.into());
    }
    let (factor, shift) = multiplier(size, bits, 1).expect("the last shift always serves");
    let mut high = multiply_high(b, names, x, factor, true);
    if factor >> top != 0 {
        high = b.binary(Op::Add, high, x);
    }
    let floor = b.binary_imm(Op::AShr, high, shift.into());
    let is_negative = b.binary_imm(Op::LShr, x, top);
    b.binary(Op::Add, floor, is_negative)
}

/// `None` unless the divisor is a constant.
pub fn divide_by_constant(b: &mut Rewriter, division: Value, names: HighProducts) -> Option<Value> {
    let inst = b.body[division];
    let [x, y] = [0, 1].map(|at| b.body.operand(division, at));
    let (own_bits, signed) = (b.width(inst.ty), matches!(inst.op, Op::SDiv | Op::SRem));
    (2..=64).contains(&own_bits).then_some(())?;
    let divisor = b.module.as_splat_bits(y).filter(|&divisor| divisor != 0)?;
    let divisor = if signed {
        sign_extend(divisor, own_bits)
    } else {
        divisor as i128
    };
    let size = divisor.unsigned_abs();
    let ty = match b.module.types.is_vector(inst.ty) {
        true if own_bits == 64 && !size.is_power_of_two() => return None,
        true => inst.ty,
        false if own_bits <= 32 => Type::I32,
        false => Type::I64,
    };
    let (wide, bits) = (b.resize(x, ty, signed), b.width(ty));
    let mut quotient = match signed {
        true => signed_quotient(b, names, wide, size, bits, inst.flags.has(Flags::EXACT)),
        false => unsigned_quotient(b, names, wide, size, bits),
    };
    if divisor < 0 {
        quotient = b.negate(quotient);
    }
    let quotient = b.resize(quotient, inst.ty, false);
    if matches!(inst.op, Op::UDiv | Op::SDiv) {
        return Some(quotient);
    }
    let multiple = b.binary(Op::Mul, quotient, y);
    Some(b.binary(Op::Sub, x, multiple))
}
