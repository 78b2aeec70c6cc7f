//! The probes of NVIDIA's own intrinsics, as far as they have one exact result on every chip.

use super::Probe;
use super::arithmetic::arguments;
use crate::types::{Lane, Ty};

const FLOAT: Ty = Lane::Float.times(1);
const DOUBLE: Ty = Lane::Double.times(1);
const I16: Ty = Lane::Int(16).times(1);
const I32: Ty = Ty::I32;
const I64: Ty = Lane::Int(64).times(1);

pub fn add(probes: &mut Vec<Probe>) {
    let mut add = |name: String, operands: &[Ty], result: Ty| {
        let code = format!(
            "%r# = call {result} @llvm.nvvm.{name}({})",
            arguments(operands)
        );
        probes.push(Probe::new(
            &format!("nvvm.{name}"),
            operands,
            &[result],
            code,
        ));
    };
    for (ending, ty) in [("f", FLOAT), ("ftz.f", FLOAT), ("d", DOUBLE)] {
        for rounding in ["rn", "rz", "rm", "rp"] {
            for (stem, arity) in [
                ("add", 2),
                ("mul", 2),
                ("div", 2),
                ("fma", 3),
                ("rcp", 1),
                ("sqrt", 1),
            ] {
                add(format!("{stem}.{rounding}.{ending}"), &vec![ty; arity], ty);
            }
        }
        for (stem, arity) in [
            ("floor", 1),
            ("ceil", 1),
            ("trunc", 1),
            ("round", 1),
            ("fmin", 2),
            ("fmax", 2),
        ] {
            add(format!("{stem}.{ending}"), &vec![ty; arity], ty);
        }
    }
    for rounding in ["rn", "rz", "rm", "rp"] {
        for (integer, whole) in [("i", I32), ("ui", I32), ("ll", I64), ("ull", I64)] {
            for (float, ty) in [("f", FLOAT), ("d", DOUBLE)] {
                add(format!("{float}2{integer}.{rounding}"), &[ty], whole);
                add(format!("{integer}2{float}.{rounding}"), &[whole], ty);
            }
            add(format!("f2{integer}.{rounding}.ftz"), &[FLOAT], whole);
        }
        add(format!("d2f.{rounding}"), &[DOUBLE], FLOAT);
    }
    for (ending, ty) in [
        ("s", I16),
        ("us", I16),
        ("i", I32),
        ("ui", I32),
        ("ll", I64),
        ("ull", I64),
    ] {
        add(format!("mulhi.{ending}"), &[ty; 2], ty);
        add(format!("sad.{ending}"), &[ty; 3], ty);
    }
    for (name, operands, result) in [
        ("mul24.i", &[I32; 2][..], I32),
        ("mul24.ui", &[I32; 2], I32),
        ("prmt", &[I32; 3], I32),
        ("d2i.lo", &[DOUBLE], I32),
        ("d2i.hi", &[DOUBLE], I32),
        ("lohi.i2d", &[I32; 2], DOUBLE),
    ] {
        add(name.to_owned(), operands, result);
    }
}
