//! The probes of OpenCL's builtins that have one right result.
//!
//! The interpreter knows no builtins, so each probe defines its own in IR, on one line. The
//! definition becomes a declaration just before the kernel is compiled.

use super::{Domain, Probe};
use crate::types::{Lane, Ty};

const I32: Ty = Ty::I32;
const I64: Ty = Lane::Int(64).times(1);
const BARRIER: &str = "call void @llvm.spv.group.memory.barrier.with.group.sync()";
const THREAD: &str = "call i32 @llvm.spv.thread.id.in.group.i32(i32 0)";

pub fn with_builtins(ir: &str) -> String {
    let declare = |line: &str| match line.strip_prefix("define spir_func ") {
        Some(rest) => format!(
            "declare spir_func {}\n",
            rest.split(" {").next().unwrap_or_default()
        ),
        None => line.to_owned(),
    };
    ir.split_inclusive('\n').map(declare).collect()
}

/// An OpenCL type, which has a sign that the IR's lacks.
#[derive(Clone, Copy)]
struct Typed(Ty, bool);

impl Typed {
    fn lane_names(self) -> (&'static str, &'static str) {
        match (self.0.lane, self.1) {
            (Lane::Int(8), true) => ("char", "c"),
            (Lane::Int(8), false) => ("uchar", "h"),
            (Lane::Int(16), true) => ("short", "s"),
            (Lane::Int(16), false) => ("ushort", "t"),
            (Lane::Int(32), true) => ("int", "i"),
            (Lane::Int(32), false) => ("uint", "j"),
            (Lane::Int(_), true) => ("long", "l"),
            (Lane::Int(_), false) => ("ulong", "m"),
            (Lane::Float, _) => ("float", "f"),
            _ => ("double", "d"),
        }
    }

    fn count(self) -> String {
        if self.0.lanes == 1 {
            String::new()
        } else {
            self.0.lanes.to_string()
        }
    }

    fn name(self) -> String {
        format!("{}{}", self.lane_names().0, self.count())
    }

    fn mangled(self) -> String {
        match self.0.lanes {
            1 => self.lane_names().1.to_owned(),
            lanes => format!("Dv{lanes}_{}", self.lane_names().1),
        }
    }

    /// `s` or `u`, as the IR's names of operations have it.
    fn sign(self) -> &'static str {
        if self.1 { "s" } else { "u" }
    }
}

fn symbol(name: &str, parameters: &str) -> String {
    format!("@_Z{}{name}{parameters}", name.len())
}

fn definition(
    result: impl std::fmt::Display,
    symbol: &str,
    parameters: &str,
    body: &str,
) -> String {
    let words: Vec<&str> = body.split_whitespace().collect();
    format!(
        "define spir_func {result} {symbol}({parameters}) {{ {} }}\n",
        words.join(" ")
    )
}

/// A call of a function of values, whose `body` reads `%x`, `%y` and `%z` and defines `%r`.
fn function(name: &str, parameters: &[Typed], result: Ty, body: &str) -> Probe {
    let symbol = symbol(
        name,
        &parameters
            .iter()
            .map(|typed| typed.mangled())
            .collect::<String>(),
    );
    let list = |names: [&str; 3]| {
        let typed = parameters
            .iter()
            .zip(names)
            .map(|(typed, name)| format!("{} {name}", typed.0));
        typed.collect::<Vec<_>>().join(", ")
    };
    let code = format!(
        "%r# = call spir_func {result} {symbol}({})",
        list(["$a", "$b", "$c"])
    );
    let operands: Vec<Ty> = parameters.iter().map(|typed| typed.0).collect();
    Probe::new(
        &format!("opencl {name} {}", parameters[0].name()),
        &operands,
        &[result],
        code,
    )
    .with_globals(definition(
        result,
        &symbol,
        &list(["%x", "%y", "%z"]),
        &format!("{body} ret {result} %r"),
    ))
}

/// Calls an intrinsic whose operands and result have one type.
fn intrinsic(stem: &str, ty: Ty, operands: &[&str]) -> String {
    let operands: Vec<String> = operands.iter().map(|name| format!("{ty} {name}")).collect();
    format!(
        "call {ty} @llvm.{stem}.{}({})",
        ty.suffix(),
        operands.join(", ")
    )
}

/// Intel's CPU runtime gets these wrong unless the negation is hidden from it.
fn negations(probes: &mut Vec<Probe>) {
    for ty in [
        Lane::Half.times(1),
        Lane::Float.times(1),
        Lane::Float.times(3),
        Lane::Double.times(2),
    ] {
        for (name, last) in [
            ("kept", format!("fsub {ty} %negated#, $a")),
            ("derived", format!("fsub {ty} %twice#, $a")),
        ] {
            let code = format!(
                "%square# = fmul {ty} $a, $a
                %negated# = fneg {ty} %square#
                %twice# = fadd {ty} %negated#, %negated#
                {BARRIER}
                %r# = {last}"
            );
            let name = format!("opencl steered negation {name}");
            probes.push(Probe::new(&name, &[ty], &[ty], code));
        }
    }
}

/// With AVX2, Intel's CPU runtime gets these wrong unless it may inline the callee.
fn uniform_triples(probes: &mut Vec<Probe>) {
    for ty in [Lane::Int(16).times(3), Lane::Int(32).times(3)] {
        let code = format!(
            "%same# = load {ty}, ptr %inputs, align 2
            %r# = call {ty} @sum({ty} %same#, {ty} $a)"
        );
        let mut probe = Probe::new("opencl steered triple", &[ty], &[ty], code);
        probe.globals = format!(
            "define internal {ty} @sum({ty} %x, {ty} %y) noinline {{
            %sum = add {ty} %x, %y
            ret {ty} %sum
            }}"
        );
        probes.push(probe);
    }
}

pub fn add(probes: &mut Vec<Probe>) {
    negations(probes);
    uniform_triples(probes);
    let integers = [(8, 1), (16, 8), (32, 1), (32, 3), (64, 2)]
        .map(|(bits, lanes)| Lane::Int(bits).times(lanes));
    for typed in integers
        .into_iter()
        .flat_map(|ty| [Typed(ty, true), Typed(ty, false)])
    {
        integer_functions(probes, typed);
        conversions(probes, typed);
        if typed.0.lanes == 1 && typed.0.lane == Lane::Int(32) {
            atomics(probes, typed);
            collectives(probes, typed);
        }
    }
    for ty in [
        Lane::Float.times(1),
        Lane::Float.times(4),
        Lane::Double.times(2),
    ] {
        float_functions(probes, Typed(ty, true));
    }
    transfers(probes);
    work_items(probes);
}

fn integer_functions(probes: &mut Vec<Probe>, typed: Typed) {
    let (Typed(ty, _), sign, bits) = (typed, typed.sign(), typed.0.lane.bits());
    let (wide, extend) = (ty.of_int(2 * bits), if typed.1 { "sext" } else { "zext" });
    let [least, greatest] = ["min", "max"].map(|stem| format!("{sign}{stem}"));
    let widened = |steps: &str| {
        format!(
            "%v = {extend} {ty} %x to {wide} %w = {extend} {ty} %y to {wide} {steps} %r = trunc {wide} %t to {ty}"
        )
    };
    let direct = |stem: &str, operands: &[&str]| format!("%r = {}", intrinsic(stem, ty, operands));
    let functions = [
        ("min", 2, direct(&least, &["%x", "%y"])),
        ("max", 2, direct(&greatest, &["%x", "%y"])),
        (
            "add_sat",
            2,
            direct(&format!("{sign}add.sat"), &["%x", "%y"]),
        ),
        (
            "sub_sat",
            2,
            direct(&format!("{sign}sub.sat"), &["%x", "%y"]),
        ),
        ("rotate", 2, direct("fshl", &["%x", "%x", "%y"])),
        ("popcount", 1, direct("ctpop", &["%x"])),
        (
            "clz",
            1,
            format!(
                "%r = call {ty} @llvm.ctlz.{}({ty} %x, i1 false)",
                ty.suffix()
            ),
        ),
        (
            "mul_hi",
            2,
            widened(&format!(
                "%p = mul {wide} %v, %w %t = lshr {wide} %p, {}",
                wide.splat(bits.into())
            )),
        ),
        (
            "hadd",
            2,
            widened(&format!(
                "%p = add {wide} %v, %w %t = lshr {wide} %p, {}",
                wide.splat(1)
            )),
        ),
        (
            "bitselect",
            3,
            format!("%d = xor {ty} %x, %y %m = and {ty} %d, %z %r = xor {ty} %x, %m"),
        ),
    ];
    for (name, count, body) in functions {
        probes.push(function(name, &vec![typed; count], ty, &body));
    }
    let (bools, zero, scalar) = (ty.of_int(1), ty.splat(0), Typed(ty.scalar(), typed.1));
    let test = if ty.lanes == 1 { "ne" } else { "slt" };
    let select =
        format!("%c = icmp {test} {ty} %z, {zero} %r = select {bools} %c, {ty} %y, {ty} %x");
    probes.push(function("select", &[typed; 3], ty, &select));
    if ty.lanes > 1 {
        let spread = format!(
            "%e = insertelement {ty} poison, {} %y, i32 0 %s = shufflevector {ty} %e, {ty} poison, {} zeroinitializer",
            ty.lane,
            ty.of_int(32)
        );
        let mut probe = function(
            "max",
            &[typed, scalar],
            ty,
            &format!("{spread} {}", direct(&greatest, &["%x", "%s"])),
        );
        probe.name += ".scalar";
        probes.push(probe);
    }
    for (name, join) in [("any", "or"), ("all", "and")]
        .into_iter()
        .filter(|_| typed.1)
    {
        let fold = match ty.lanes {
            1 => "bitcast i1 %n to i1".to_owned(),
            _ => format!(
                "call i1 @llvm.vector.reduce.{join}.{}({bools} %n)",
                bools.suffix()
            ),
        };
        probes.push(function(
            name,
            &[typed],
            I32,
            &format!("%n = icmp slt {ty} %x, {zero} %f = {fold} %r = zext i1 %f to i32"),
        ));
    }
}

fn conversions(probes: &mut Vec<Probe>, typed: Typed) {
    let (Typed(ty, _), sign) = (typed, typed.sign());
    let (wide, extend) = (ty.of_int(128), if typed.1 { "sext" } else { "zext" });
    for to in [8, 32, 64]
        .into_iter()
        .flat_map(|bits| [true, false].map(|signed| Typed(ty.of_int(bits), signed)))
    {
        let (result, widened) = (to.0, format!("%w = {extend} {ty} %x to {wide}"));
        let (least, greatest) = if to.1 {
            (result.lane.sign().wrapping_neg(), result.lane.sign() - 1)
        } else {
            (0, result.lane.mask())
        };
        let clamp = format!(
            "%l = {} %h = {}",
            intrinsic("smax", wide, &["%w", &wide.splat(least)]),
            intrinsic("smin", wide, &["%l", &wide.splat(greatest)])
        );
        let name = format!("convert_{}", to.name());
        probes.push(function(
            &name,
            &[typed],
            result,
            &format!("{widened} %r = trunc {wide} %w to {result}"),
        ));
        probes.push(function(
            &format!("{name}_sat"),
            &[typed],
            result,
            &format!("{widened} {clamp} %r = trunc {wide} %h to {result}"),
        ));
    }
    let float = Typed(Lane::Float.times(ty.lanes), true);
    probes.push(function(
        &format!("convert_{}", float.name()),
        &[typed],
        float.0,
        &format!("%r = {sign}itofp {ty} %x to {}", float.0),
    ));
    for (suffix, stem) in [
        ("", "trunc"),
        ("_rte", "roundeven"),
        ("_rtp", "ceil"),
        ("_rtn", "floor"),
    ] {
        let body = format!(
            "%w = {} %r = call {ty} @llvm.fpto{sign}i.sat.{}.{}({} %w)",
            intrinsic(stem, float.0, &["%x"]),
            ty.suffix(),
            float.0.suffix(),
            float.0
        );
        probes.push(function(
            &format!("convert_{}_sat{suffix}", typed.name()),
            &[float],
            ty,
            &body,
        ));
    }
}

fn float_functions(probes: &mut Vec<Probe>, typed: Typed) {
    let (ty, bools) = (typed.0, typed.0.of_int(1));
    for (name, count) in [
        ("fabs", 1),
        ("floor", 1),
        ("ceil", 1),
        ("trunc", 1),
        ("rint", 1),
        ("round", 1),
        ("copysign", 2),
        ("fma", 3),
    ] {
        probes.push(function(
            name,
            &vec![typed; count],
            ty,
            &format!("%r = {}", intrinsic(name, ty, &["%x", "%y", "%z"][..count])),
        ));
    }
    let (truth, extend) = if ty.lanes == 1 {
        (I32, "zext")
    } else {
        (ty.of_int(ty.lane.bits()), "sext")
    };
    let comparisons = [
        ("isequal", "oeq"),
        ("isnotequal", "une"),
        ("isgreater", "ogt"),
        ("islessequal", "ole"),
        ("islessgreater", "one"),
        ("isunordered", "uno"),
    ];
    for (name, predicate) in comparisons {
        probes.push(function(
            name,
            &[typed; 2],
            truth,
            &format!("%c = fcmp {predicate} {ty} %x, %y %r = {extend} {bools} %c to {truth}"),
        ));
    }
    for (name, classes) in [
        ("isnan", 3),
        ("isinf", 0x204),
        ("isfinite", 0x1f8),
        ("isnormal", 0x108),
    ] {
        let body = format!(
            "%c = call {bools} @llvm.is.fpclass.{}({ty} %x, i32 {classes}) %r = {extend} {bools} %c to {truth}",
            ty.suffix()
        );
        probes.push(function(name, &[typed], truth, &body));
    }
    let words = ty.of_int(32);
    let body = format!(
        "%r = call {ty} @llvm.ldexp.{}.{}({ty} %x, {words} %y)",
        ty.suffix(),
        words.suffix()
    );
    probes.push(
        function("ldexp", &[typed, Typed(words, true)], ty, &body).restrict(1, Domain::Below(100)),
    );
}

fn atomics(probes: &mut Vec<Probe>, typed: Typed) {
    let (letter, unsigned) = (typed.mangled(), if typed.1 { "" } else { "u" });
    let mut add = |name: &str, parameters: &str, more: [&str; 2], body: &str| {
        let symbol = symbol(name, parameters);
        let code = format!(
            "%at# = addrspacecast ptr $d to ptr addrspace(1)
            store i32 $a, ptr addrspace(1) %at#
            %spare# = getelementptr i32, ptr $d, i32 1
            store i32 $c, ptr %spare#
            %r# = call spir_func i32 {symbol}(ptr addrspace(1) %at#{})
            %new# = load i32, ptr addrspace(1) %at#
            %left# = load i32, ptr %spare#
            %s# = xor i32 %new#, %left#",
            more[0]
        );
        let builtin = definition(
            I32,
            &symbol,
            &format!("ptr addrspace(1) %p{}", more[1]),
            &format!("{body} ret i32 %r"),
        );
        probes.push(
            Probe::new(
                &format!("opencl {name} {}", typed.name()),
                &[I32; 3],
                &[I32; 2],
                code,
            )
            .with_globals(builtin),
        );
    };
    let (old, new) = (
        format!("PU3AS1V{letter}{letter}"),
        format!("PU3AS1VU7_Atomic{letter}{letter}"),
    );
    for name in ["add", "sub", "and", "or", "xor", "min", "max"] {
        let sign = if name.starts_with('m') { unsigned } else { "" };
        let body = format!("%r = atomicrmw {sign}{name} ptr addrspace(1) %p, i32 %x monotonic");
        add(
            &format!("atomic_{name}"),
            &old,
            [", i32 $b", ", i32 %x"],
            &body,
        );
        add(
            &format!("atomic_fetch_{name}"),
            &new,
            [", i32 $b", ", i32 %x"],
            &body,
        );
        let explicit = [", i32 $b, i32 4, i32 1", ", i32 %x, i32 %order, i32 %scope"];
        add(
            &format!("atomic_fetch_{name}_explicit"),
            &format!("{new}12memory_order12memory_scope"),
            explicit,
            &body,
        );
    }
    add(
        "atomic_dec",
        &old,
        ["", ""],
        "%r = atomicrmw sub ptr addrspace(1) %p, i32 1 monotonic",
    );
    let exchange = "%e = cmpxchg ptr addrspace(1) %p, i32 %x, i32 %y monotonic monotonic %o = extractvalue { i32, i1 } %e, 0";
    add(
        "atomic_cmpxchg",
        &old,
        [", i32 $b, i32 $c", ", i32 %x, i32 %y"],
        &format!("{exchange} %r = add i32 %o, 0"),
    );
    let body = format!(
        "%x = load i32, ptr %q {exchange} store i32 %o, ptr %q %w = extractvalue {{ i32, i1 }} %e, 1 %r = zext i1 %w to i32"
    );
    add(
        "atomic_compare_exchange_strong",
        &new,
        [", ptr %spare#, i32 $b", ", ptr %q, i32 %y"],
        &body,
    );
}

fn collectives(probes: &mut Vec<Probe>, typed: Typed) {
    let joins = [
        ("add", "add i32 %sum, %one".to_owned()),
        (
            "max",
            intrinsic(&format!("{}max", typed.sign()), I32, &["%sum", "%one"]),
        ),
    ];
    for (kind, end) in [
        ("reduce", "add i32 %size, 0"),
        ("scan_inclusive", "add i32 %own, 1"),
    ] {
        for (name, join) in &joins {
            let identity = if *name == "max" && typed.1 {
                i32::MIN
            } else {
                0
            };
            let body = format!(
                "start: %own = {THREAD} %size = call i32 @llvm.spv.workgroup.size.i32(i32 0) %end = {end}
                %slot = getelementptr i32, ptr addrspace(3) @given, i32 %own store i32 %x, ptr addrspace(3) %slot
                {BARRIER} br label %next
                next: %at = phi i32 [0, %start], [%after, %next] %sum = phi i32 [{identity}, %start], [%r, %next]
                %from = getelementptr i32, ptr addrspace(3) @given, i32 %at %one = load i32, ptr addrspace(3) %from
                %r = {join} %after = add i32 %at, 1 %more = icmp ult i32 %after, %end br i1 %more, label %next, label %done
                done: {BARRIER}"
            );
            // The definition's work grows with the square of the group, so the group is small.
            let mut probe = function(&format!("work_group_{kind}_{name}"), &[typed], I32, &body);
            probe.operands.insert(0, (I32.lane.times(8), Domain::Any));
            probe.code = probe.code.replace("$a", "$b");
            probe.globals += "@given = internal addrspace(3) global [256 x i32] undef";
            probes.push(probe);
        }
    }
}

fn transfers(probes: &mut Vec<Probe>) {
    let whole = Lane::Float.times(8);
    for (name, lanes, stored, stride) in [
        ("3", 3, Lane::Float, 3),
        ("4", 4, Lane::Float, 4),
        ("_half", 1, Lane::Half, 1),
        ("_half3", 3, Lane::Half, 3),
        ("a_half3", 3, Lane::Half, 4),
    ] {
        let (ty, memory) = (Lane::Float.times(lanes), stored.times(lanes));
        let (pointee, casts) = if stored == Lane::Half {
            ("Dh", ["fpext", "fptrunc"])
        } else {
            ("f", ["bitcast"; 2])
        };
        let load = symbol(&format!("vload{name}"), &format!("mPU3AS4K{pointee}"));
        let store = symbol(
            &format!("vstore{name}"),
            &format!("{}mPU3AS4{pointee}", Typed(ty, true).mangled()),
        );
        let place = format!("%at = getelementptr [{stride} x {stored}], ptr %p, i64 %n");
        let builtins = definition(
            ty,
            &load,
            "i64 %n, ptr %p",
            &format!(
                "{place} %v = load {memory}, ptr %at, align 2 %r = {} {memory} %v to {ty} ret {ty} %r",
                casts[0]
            ),
        ) + &definition(
            "void",
            &store,
            &format!("{ty} %x, i64 %n, ptr %p"),
            &format!(
                "{place} %v = {} {ty} %x to {memory} store {memory} %v, ptr %at, align 2 ret void",
                casts[1]
            ),
        );
        // An aligned `half3` has a fourth lane, which a runtime may write.
        let clear_padding = if stride > lanes {
            "%pad# = getelementptr [4 x half], ptr %far#, i64 $b, i32 3 store i16 0, ptr %pad#"
        } else {
            ""
        };
        let code = format!(
            "store {whole} $a, ptr $d, align 16
            %r# = call spir_func {ty} {load}(i64 $b, ptr $d)
            %far# = getelementptr i8, ptr $d, i32 64
            call spir_func void {store}({ty} $c, i64 $b, ptr %far#)
            {clear_padding}
            %s# = call spir_func {ty} {load}(i64 $b, ptr %far#)"
        );
        let probe = Probe::new(
            &format!("opencl vload vstore{name}"),
            &[whole, I64, ty],
            &[ty, ty],
            code,
        );
        probes.push(probe.restrict(1, Domain::Below(2)).with_globals(builtins));
    }
}

fn work_items(probes: &mut Vec<Probe>) {
    let queries = [
        ("global_id", "thread.id", 0),
        ("local_id", "thread.id.in.group", 0),
        ("group_id", "group.id", 0),
        ("global_size", "global.size", 1),
        ("local_size", "workgroup.size", 1),
        ("num_groups", "num.workgroups", 1),
    ];
    for (name, stem, beyond) in queries {
        let body = format!(
            "%exists = icmp ult i32 %x, 3 %axis = select i1 %exists, i32 %x, i32 0
            %v = call i64 @llvm.spv.{stem}.i64(i32 %axis) %r = select i1 %exists, i64 %v, i64 {beyond}"
        );
        probes.push(
            function(&format!("get_{name}"), &[Typed(I32, false)], I64, &body)
                .restrict(0, Domain::Below(5)),
        );
    }
}
