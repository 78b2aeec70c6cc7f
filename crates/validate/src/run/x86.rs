//! x86's integer vector intrinsics, from Intel's instruction manual.

use super::operations::pick;
use crate::integer::{self, arithmetic};
use crate::value::{Kind, Lane, Lanes};
use ferrocast_ir::{Intrinsic, Op};
use ferrocast_smt::Term;

/// Shifts a lane by an amount of any width; the bits that leave are lost.
fn shift(op: Op, lane: Lane, amount: Lane) -> Lane {
    let width = lane.bits.width();
    let is_near = amount.bits.ult(amount.bits.like(width.into()));
    let places = is_near.select(amount.bits.zext(width), lane.bits.like(width.into()));
    Lane::computed(arithmetic(op, lane.bits, places), &[lane, amount])
}

fn shift_amount(form: &str, amounts: &[Lane], at: usize) -> Option<Lane> {
    match form {
        "v" => amounts.get(at).copied(),
        "i" => Some(amounts[0]),
        "" => {
            let low = amounts
                .get(..64 / amounts[0].bits.width() as usize)
                .filter(|low| !low.is_empty())?;
            Some(Lane::computed(
                Term::concat(&Vec::from_iter(low.iter().map(|lane| lane.bits))),
                low,
            ))
        }
        _ => None,
    }
}

/// One lane of an operation that treats each 128 bits by themselves.
fn lane(words: &[&str], a: &[Lane], b: &[Lane], at: usize, width: u32) -> Option<Lane> {
    let per_block = (128 / width).max(2) as usize;
    let (block, within) = (at / per_block * per_block, at % per_block);
    let pair = |lanes: &[Lane], at: usize| Some([*lanes.get(2 * at)?, *lanes.get(2 * at + 1)?]);
    let is_alike = a.len() == b.len() && a[0].bits.width() == width && b[0].bits.width() == width;
    let is_halved =
        a.len() == b.len() && 2 * a[0].bits.width() == width && 2 * b[0].bits.width() == width;
    Some(match words {
        [name, ..]
            if let Some(form) = name
                .get(4..)
                .filter(|_| a[0].bits.width() == width && width >= 16)
                && let Some(op) = [("psll", Op::Shl), ("psrl", Op::LShr), ("psra", Op::AShr)]
                    .iter()
                    .find(|one| name.starts_with(one.0)) =>
        {
            shift(op.1, *a.get(at)?, shift_amount(form, b, at)?)
        }
        ["pavg", ..] if is_alike => {
            let [x, y] = [*a.get(at)?, b[at]];
            let sum =
                x.bits.zext(width + 1) + y.bits.zext(width + 1) + Term::constant(width + 1, 1u8);
            Lane::computed(sum.extract(1, width), &[x, y])
        }
        ["psign", ..] if is_alike => {
            let [x, y] = [*a.get(at)?, b[at]];
            let signed = y.bits.sign().select(-x.bits, x.bits);
            Lane::computed(y.bits.is_nonzero().select(signed, x.bits.like(0)), &[x, y])
        }
        [name @ ("phadd" | "phsub"), size, ..] if is_alike => {
            let half = per_block / 2;
            let operands = pair(
                (if within < half { a } else { b }).get(block..)?,
                within % half,
            )?;
            let (op, saturating) = match *name {
                "phadd" => (Op::Add, Intrinsic::SAddSat),
                _ => (Op::Sub, Intrinsic::SSubSat),
            };
            match *size {
                "sw" => integer::intrinsic(saturating, &operands, width)?,
                _ => Lane::computed(
                    arithmetic(op, operands[0].bits, operands[1].bits),
                    &operands,
                ),
            }
        }
        ["pshuf", "b", ..] if is_alike && width == 8 => {
            let index = *b.get(at)?;
            let picked = pick(a.get(block..block + 16)?, index.bits.zext(4));
            Lane::select(index.bits.sign(), Lane::defined(Term::zero(8)), picked)
                .poison_if(index.poison)
        }
        ["pmadd", "ub", ..] | ["pmaddubs", ..] | ["pmadd", "wd", ..] | ["pmaddw", ..]
            if is_halved =>
        {
            let (x, y, is_signed) = (pair(a, at)?, pair(b, at)?, width == 32);
            let product = |at: usize| {
                let bits = x[at].bits.extend(width, is_signed) * y[at].bits.sext(width);
                Lane::computed(bits, &[x[at], y[at]])
            };
            let products = [product(0), product(1)];
            match is_signed {
                true => Lane::computed(products[0].bits + products[1].bits, &products),
                false => integer::intrinsic(Intrinsic::SAddSat, &products, width)?,
            }
        }
        _ => return None,
    })
}

/// `name` lacks `llvm.x86.`. `None` if the intrinsic is not modelled.
pub fn apply(name: &str, arguments: &[Lanes], result: &[Kind]) -> Option<Lanes> {
    let (words, [a, b]) = (Vec::from_iter(name.split('.')), arguments) else {
        return None;
    };
    let is_vector_unit = matches!(words[0], "sse2" | "ssse3" | "avx2" | "avx512");
    let &Kind::Integer(width @ 8..=64) =
        result.first().filter(|_| is_vector_unit && !b.is_empty())?
    else {
        return None;
    };
    if !(width * result.len() as u32).is_multiple_of(128) {
        return None;
    }
    (0..result.len())
        .map(|at| lane(&words[1..], a, b, at, width))
        .collect()
}
