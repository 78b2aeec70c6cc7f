//! The probes of AMD's own intrinsics, as far as they have one exact result on every chip.

use super::Probe;
use super::arithmetic::arguments;
use crate::types::{Lane, Ty};

const HALF: Ty = Lane::Half.times(1);
const FLOAT: Ty = Lane::Float.times(1);
const DOUBLE: Ty = Lane::Double.times(1);
const I32: Ty = Ty::I32;

pub fn add(probes: &mut Vec<Probe>, is_uniform: bool) {
    let mut add = |name: &str, operands: &[Ty], result: Ty| {
        let code = format!(
            "%r# = call {result} @llvm.amdgcn.{name}({})",
            arguments(operands)
        );
        probes.push(Probe::new(
            &format!("amdgcn.{name}"),
            operands,
            &[result],
            code,
        ));
    };
    for name in ["perm", "ubfe.i32", "sbfe.i32", "alignbyte", "sad.u8"] {
        add(name, &[I32; 3], I32);
    }
    for name in [
        "mul.u24.i32",
        "mul.i24.i32",
        "mulhi.u24",
        "mulhi.i24",
        "mbcnt.lo",
        "mbcnt.hi",
    ] {
        add(name, &[I32; 2], I32);
    }
    for ty in [HALF, FLOAT, DOUBLE] {
        let (suffix, exponent) = (ty.suffix(), if ty == HALF { I32.of_int(16) } else { I32 });
        add(&format!("class.{suffix}"), &[ty, I32], Ty::BOOL);
        add(&format!("fract.{suffix}"), &[ty], ty);
        add(&format!("frexp.mant.{suffix}"), &[ty], ty);
        add(&format!("frexp.exp.{exponent}.{suffix}"), &[ty], exponent);
    }
    add("cvt.pkrtz", &[FLOAT; 2], Lane::Half.times(2));
    buffers(probes);
    offsets(probes);
    if !is_uniform {
        lanes(probes);
    }
}

/// A thread's own bytes as a buffer. Half of the offsets are beyond its range.
fn buffers(probes: &mut Vec<Probe>) {
    for ty in [
        I32.of_int(8),
        I32.of_int(16),
        HALF,
        I32,
        FLOAT,
        Lane::Int(32).times(2),
        Lane::Half.times(4),
        Lane::Float.times(4),
    ] {
        let suffix = ty.suffix();
        let code = format!(
            "%resource# = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p0(ptr %outputs, i16 0, i64 2147483646, i32 822243328)
            %far# = ptrtoint ptr $d to i64
            %near# = ptrtoint ptr %outputs to i64
            %distance# = sub i64 %far#, %near#
            %own# = trunc i64 %distance# to i32
            %offset# = add i32 %own#, 32
            %to# = select i1 $b, i32 %offset#, i32 -2147483648
            %from# = select i1 $c, i32 %offset#, i32 -2147483648
            call void @llvm.amdgcn.raw.ptr.buffer.store.{suffix}({ty} $a, ptr addrspace(8) %resource#, i32 %to#, i32 0, i32 0)
            %r# = call {ty} @llvm.amdgcn.raw.ptr.buffer.load.{suffix}(ptr addrspace(8) %resource#, i32 %from#, i32 0, i32 0)"
        );
        probes.push(Probe::new(
            "amdgcn.buffer",
            &[ty, Ty::BOOL, Ty::BOOL],
            &[ty],
            code,
        ));
    }
}

/// Sums that wrap and sums that cannot, in a buffer whose descriptor differs from lane to lane.
fn offsets(probes: &mut Vec<Probe>) {
    for (name, bases, sum) in [
        ("wrapping", [-28, -24], "add i32 %base#, 60"),
        ("negative", [92, 96], "add i32 %base#, -60"),
        ("nuw", [4, 8], "add nuw i32 %base#, 28"),
    ] {
        let code = format!(
            "%resource# = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p0(ptr $d, i16 0, i64 64, i32 822243328)
            %base# = select i1 $b, i32 {}, i32 {}
            %offset# = {sum}
            call void @llvm.amdgcn.raw.ptr.buffer.store.i32(i32 $a, ptr addrspace(8) %resource#, i32 %offset#, i32 0, i32 0)
            %r# = call i32 @llvm.amdgcn.raw.ptr.buffer.load.i32(ptr addrspace(8) %resource#, i32 32, i32 0, i32 0)",
            bases[0], bases[1]
        );
        probes.push(Probe::new(
            &format!("amdgcn.buffer.offset {name}"),
            &[I32, Ty::BOOL],
            &[I32],
            code,
        ));
    }
}

fn lanes(probes: &mut Vec<Probe>) {
    for ty in [I32.of_int(16), I32, FLOAT, I32.of_int(64), DOUBLE] {
        let suffix = ty.suffix();
        let mut add = |name: String, call: String| {
            probes.push(Probe::new(
                &format!("amdgcn.{name}"),
                &[ty, ty],
                &[ty],
                format!("%r# = call {ty} @llvm.amdgcn.{call}"),
            ));
        };
        add(
            "readfirstlane".to_owned(),
            format!("readfirstlane.{suffix}({ty} $a)"),
        );
        add(
            "readlane".to_owned(),
            format!("readlane.{suffix}({ty} $a, i32 1#)"),
        );
        if ty.store_size() < 4 {
            continue;
        }
        for (control, rows, banks, zeroes) in [
            (0x1b, 15, 15, false),
            (0x103, 15, 13, false),
            (0x112, 13, 15, true),
            (0x125, 15, 15, true),
            (0x140, 15, 15, false),
            (0x141, 10, 15, false),
        ] {
            let modifiers = format!("i32 {control}, i32 {rows}, i32 {banks}, i1 {zeroes}");
            add(
                format!("update.dpp {control:x}"),
                format!("update.dpp.{suffix}({ty} $a, {ty} $b, {modifiers})"),
            );
        }
    }
}
