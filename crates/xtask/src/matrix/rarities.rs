//! The probes of what the table of types does not reach: very wide integers, vectors of one lane or
//! of pointers, addresses in initializers, and the rarer kinds of calls and stack memory.

use super::{Domain, Probe};
use crate::types::{Lane, Ty};

const I32: Ty = Ty::I32;
const I64: Ty = Lane::Int(64).times(1);

pub fn add(probes: &mut Vec<Probe>) {
    wide_integers(probes);
    unusual_vectors(probes);
    initializers(probes);
    frames(probes);
    old_forms(probes);
    subnormal_remainders(probes);
}

fn subnormal_remainders(probes: &mut Vec<Probe>) {
    for (float, bits, shift) in [("float", I32, 9), ("double", I64, 12)] {
        let code = format!(
            "%small# = lshr {bits} $a, {shift}
            %odd# = or {bits} %small#, 1
            %divisor# = bitcast {bits} %odd# to {float}
            %dividend# = fneg {float} %divisor#
            %rest# = frem {float} %dividend#, %divisor#
            %r# = bitcast {float} %rest# to {bits}"
        );
        let name = format!("subnormal remainder {float}");
        probes.push(Probe::new(&name, &[bits], &[bits], code));
    }
}

fn wide_integers(probes: &mut Vec<Probe>) {
    let words = Lane::Int(64).times(4);
    for bits in [129, 192, 255] {
        let ty = format!("i{bits}");
        let calls = ["smin", "uadd.sat"].map(|stem| {
            (
                stem,
                format!("call {ty} @llvm.{stem}.{ty}({ty} %x#, {ty} %y#)"),
            )
        });
        let counts = ["ctlz", "cttz", "abs"].map(|stem| {
            (
                stem,
                format!("call {ty} @llvm.{stem}.{ty}({ty} %x#, i1 false)"),
            )
        });
        let shifts = ["shl", "lshr", "ashr"].map(|op| (op, format!("{op} {ty} %x#, %amount#")));
        let divisions = ["udiv", "srem"].map(|op| (op, format!("{op} {ty} %x#, %divisor#")));
        let others = ["add", "sub", "mul"].map(|op| (op, format!("{op} {ty} %x#, %y#")));
        for (name, operation) in [&calls[..], &counts, &shifts, &divisions, &others].concat() {
            let code = format!(
                "%left# = bitcast {words} $a to i256
                %right# = bitcast {words} $b to i256
                %x# = trunc i256 %left# to {ty}
                %y# = trunc i256 %right# to {ty}
                %byte# = trunc i256 %right# to i16
                %within# = urem i16 %byte#, {bits}
                %amount# = zext i16 %within# to {ty}
                %part# = lshr {ty} %y#, 70
                %divisor# = or {ty} %part#, 1
                %outcome# = {operation}
                %whole# = sext {ty} %outcome# to i256
                %r# = bitcast i256 %whole# to {words}"
            );
            probes.push(Probe::new(
                &format!("{name} {ty}"),
                &[words, words],
                &[words],
                code,
            ));
        }
    }
}

fn unusual_vectors(probes: &mut Vec<Probe>) {
    for ty in [
        Lane::Int(1),
        Lane::Int(8),
        Lane::Half,
        Lane::Int(32),
        Lane::Double,
        Lane::Int(128),
    ]
    .map(|lane| lane.times(1))
    {
        let (one, op) = (
            format!("<1 x {ty}>"),
            if ty.lane.is_int() { "sub" } else { "fsub" },
        );
        let code = format!(
            "%x# = insertelement {one} poison, {ty} $a, i32 0
            %y# = bitcast {ty} $b to {one}
            %difference# = {op} {one} %x#, %y#
            %passed# = call {one} @same({one} %difference#)
            store {one} %passed#, ptr $d, align 16
            %loaded# = load {one}, ptr $d, align 16
            store i128 0, ptr $d, align 16
            %r# = extractelement {one} %loaded#, i32 0"
        );
        let callee = format!("define {one} @same({one} %x) noinline {{ ret {one} %x }}");
        probes.push(Probe::new("one lane", &[ty, ty], &[ty], code).with_globals(callee));
    }
    let (pair, longs) = (Lane::Int(32).times(2), Lane::Int(64).times(2));
    let code = format!(
        "%firsts# = getelementptr [3 x i16], ptr $d, {pair} $a, i32 1
        %seconds# = getelementptr i8, <2 x ptr> %firsts#, {pair} $b
        %globals# = addrspacecast <2 x ptr> %seconds# to <2 x ptr addrspace(1)>
        %generics# = addrspacecast <2 x ptr addrspace(1)> %globals# to <2 x ptr>
        %s# = icmp ugt <2 x ptr> %generics#, %firsts#
        %far# = ptrtoint <2 x ptr> %generics# to {longs}
        %start# = getelementptr i8, ptr $d, {pair} zeroinitializer
        %near# = ptrtoint <2 x ptr> %start# to {longs}
        %r# = sub {longs} %far#, %near#"
    );
    let probe = Probe::new(
        "pointer lanes",
        &[pair, pair],
        &[longs, pair.of_int(1)],
        code,
    );
    probes.push(
        probe
            .restrict(0, Domain::Below(30))
            .restrict(1, Domain::Below(30)),
    );
}

fn initializers(probes: &mut Vec<Probe>) {
    let globals = "@words = addrspace(1) global [4 x i32] [i32 11, i32 22, i32 33, i32 44]
        @fixed = addrspace(4) constant <{ i8, i32, [2 x i16] }> <{ i8 1, i32 55, [2 x i16] [i16 -1, i16 7] }>, align 4
        @plain = global i32 66
        @links = addrspace(1) constant [4 x { i8, ptr }] [
        { i8, ptr } { i8 1, ptr addrspacecast (ptr addrspace(1) @words to ptr) },
        { i8, ptr } { i8 2, ptr getelementptr (i8, ptr addrspacecast (ptr addrspace(1) @words to ptr), i64 12) },
        { i8, ptr } { i8 3, ptr addrspacecast (ptr addrspace(4) getelementptr (i8, ptr addrspace(4) @fixed, i64 4) to ptr) },
        { i8, ptr } { i8 4, ptr @plain } ]";
    let code = "%link# = getelementptr { i8, ptr }, ptr addrspace(1) @links, i32 $a, i32 1
        %target# = load ptr, ptr addrspace(1) %link#
        %r# = load i32, ptr %target#";
    let probe = Probe::new("addresses in initializers", &[I32], &[I32], code.to_owned());
    probes.push(
        probe
            .restrict(0, Domain::Below(4))
            .with_globals(globals.to_owned()),
    );

    let globals = "@methods = addrspace(1) constant [2 x ptr] [ptr @double, ptr @negate]
        define internal i64 @double(i64 %x) { %y = shl i64 %x, 1
        ret i64 %y }
        define internal i64 @negate(i64 %x) { %y = sub i64 0, %x
        ret i64 %y }";
    let code = "%entry# = getelementptr ptr, ptr addrspace(1) @methods, i32 $b
        %method# = load ptr, ptr addrspace(1) %entry#
        %r# = call i64 %method#(i64 $a)";
    let probe = Probe::new("table of functions", &[I64, I32], &[I64], code.to_owned());
    probes.push(
        probe
            .restrict(1, Domain::Below(2))
            .with_globals(globals.to_owned()),
    );
}

fn frames(probes: &mut Vec<Probe>) {
    let code = "%count# = add i32 $b, 1
        %stack# = call ptr @llvm.stacksave.p0()
        %first# = alloca i64, i32 %count#
        %second# = alloca i64, i32 %count#
        %last# = getelementptr i64, ptr %first#, i32 $b
        store i64 $a, ptr %last#
        store i64 0, ptr %second#
        %r# = load i64, ptr %last#
        call void @llvm.stackrestore.p0(ptr %stack#)";
    probes.push(
        Probe::new("dynamic alloca", &[I64, I32], &[I64], code.to_owned())
            .restrict(1, Domain::Below(9)),
    );

    let code = "%array# = alloca [8 x i32], align 16
        call void @llvm.memset.p0.i32(ptr align 16 %array#, i8 19, i32 32, i1 false)
        %element# = getelementptr i32, ptr %array#, i32 $a
        %r# = load i32, ptr %element#";
    probes.push(
        Probe::new("filled array", &[I32], &[I32], code.to_owned()).restrict(0, Domain::Below(8)),
    );

    let record = "{ i8, [5 x i32], double }";
    for (name, write) in [("read", ""), ("written", "store i32 $b, ptr %member#")] {
        let code = format!(
            "%member# = getelementptr {record}, ptr %given, i32 0, i32 1, i32 $a
            %r# = load i32, ptr %member#
            {write}"
        );
        let probe = Probe::new(&format!("kernel byval {name}"), &[I32, I32], &[I32], code)
            .restrict(0, Domain::Below(5));
        probes.push(Probe {
            parameters: format!(", i16 %before, ptr byval({record}) align 8 %given"),
            ..probe
        });
    }
    let code =
        format!("%r# = extractvalue {record} %given, 1, 3\n%s# = extractvalue {record} %given, 0");
    let probe = Probe::new("kernel aggregate", &[I32], &[I32, I32.of_int(8)], code);
    probes.push(Probe {
        parameters: format!(", i16 %before, {record} %given"),
        ..probe
    });
}

fn old_forms(probes: &mut Vec<Probe>) {
    for ty in [Lane::Float.times(1), Lane::Double.times(1)] {
        let suffix = ty.suffix();
        let code = format!(
            "%bits# = call i16 @llvm.convert.to.fp16.{suffix}({ty} $a)
            %s# = bitcast i16 %bits# to half
            %r# = call {ty} @llvm.convert.from.fp16.{suffix}(i16 $b)"
        );
        probes.push(Probe::new(
            "convert.fp16",
            &[ty, I32.of_int(16)],
            &[ty, Lane::Half.times(1)],
            code,
        ));
    }
    let callee = "define available_externally i32 @same(i32 %x) noinline { ret i32 %x }";
    let code = "%r# = call i32 @same(i32 $a)".to_owned();
    probes.push(
        Probe::new("available_externally", &[I32], &[I32], code).with_globals(callee.to_owned()),
    );
}
