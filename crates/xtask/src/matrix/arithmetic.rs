//! The probes of arithmetic, comparisons and conversions.

use super::{Domain, Probe};
use crate::types::{FLOAT_PREDICATES, FLOATS, INT_PREDICATES, INTEGERS, LANE_COUNTS, Lane, Ty};

pub fn add(probes: &mut Vec<Probe>, ty: Ty) {
    if ty.lane.is_int() {
        integer_instructions(probes, ty);
        integer_intrinsics(probes, ty);
    } else {
        float_instructions(probes, ty);
        float_intrinsics(probes, ty);
    }
    conversions(probes, ty);
    if ty.lanes > 1 {
        reductions(probes, ty);
    }
}

fn binary(op: &str, ty: Ty, result: Ty) -> Probe {
    Probe::new(op, &[ty, ty], &[result], format!("%r# = {op} {ty} $a, $b"))
}

pub fn arguments(operands: &[Ty]) -> String {
    let each = operands
        .iter()
        .zip(["$a", "$b", "$c"])
        .map(|(ty, name)| format!("{ty} {name}"));
    each.collect::<Vec<_>>().join(", ")
}

/// `overloads` are the types in the intrinsic's name, and `extra` is a last, constant argument.
fn overloaded(stem: &str, overloads: &[Ty], operands: &[Ty], extra: &str, result: Ty) -> Probe {
    let suffixes: String = overloads
        .iter()
        .map(|ty| format!(".{}", ty.suffix()))
        .collect();
    let comma = if extra.is_empty() { "" } else { ", " };
    let code = format!(
        "%r# = call {result} @llvm.{stem}{suffixes}({}{comma}{extra})",
        arguments(operands)
    );
    let other = if result == operands[0] {
        String::new()
    } else {
        result.suffix()
    };
    Probe::new(
        &format!("{stem} {extra} {other}"),
        operands,
        &[result],
        code,
    )
}

fn intrinsic(stem: &str, ty: Ty, arity: usize) -> Probe {
    overloaded(stem, &[ty], &vec![ty; arity], "", ty)
}

fn with_two_results(
    stem: &str,
    suffixes: &str,
    operands: &[Ty],
    [first, second]: [Ty; 2],
) -> Probe {
    let pair = format!("{{ {first}, {second} }}");
    let code = format!(
        "%pair# = call {pair} @llvm.{stem}.{suffixes}({})
        %r# = extractvalue {pair} %pair#, 0
        %s# = extractvalue {pair} %pair#, 1",
        arguments(operands)
    );
    Probe::new(stem, operands, &[first, second], code)
}

fn integer_instructions(probes: &mut Vec<Probe>, ty: Ty) {
    let amounts = Domain::Below(ty.lane.bits());
    for flags in ["", "nuw", "nsw"] {
        probes.extend(["add", "sub", "mul"].map(|op| binary(&format!("{op} {flags}"), ty, ty)));
        probes.push(binary(&format!("shl {flags}"), ty, ty).restrict(1, amounts));
    }
    probes.extend(["and", "or", "or disjoint", "xor"].map(|op| binary(op, ty, ty)));
    probes.extend(
        ["lshr", "ashr", "lshr exact", "ashr exact"]
            .map(|op| binary(op, ty, ty).restrict(1, amounts)),
    );
    probes.extend(
        ["udiv", "udiv exact", "urem"].map(|op| binary(op, ty, ty).restrict(1, Domain::NotZero)),
    );
    for op in ["sdiv", "sdiv exact", "srem"] {
        probes.push(
            binary(op, ty, ty)
                .restrict(0, Domain::NotMinimum)
                .restrict(1, Domain::NotZero),
        );
        if ty.lane.bits() > 1 {
            let probe = binary(op, ty, ty).restrict(1, Domain::NotZeroOrMinusOne);
            probes.push(Probe {
                name: format!("minimum-{}", probe.name),
                ..probe
            });
        }
    }
    for predicate in INT_PREDICATES
        .into_iter()
        .chain(["samesign ult", "samesign sge"])
    {
        probes.push(binary(&format!("icmp {predicate}"), ty, ty.of_int(1)));
    }
}

fn integer_intrinsics(probes: &mut Vec<Probe>, ty: Ty) {
    probes.extend(["bitreverse", "ctpop"].map(|stem| intrinsic(stem, ty, 1)));
    if ty.lane.bits().is_multiple_of(16) {
        probes.push(intrinsic("bswap", ty, 1));
    }
    for extra in ["i1 false", "i1 true"] {
        probes
            .extend(["abs", "ctlz", "cttz"].map(|stem| overloaded(stem, &[ty], &[ty], extra, ty)));
    }
    let pairwise = [
        "smax", "smin", "umax", "umin", "sadd.sat", "uadd.sat", "ssub.sat", "usub.sat",
    ];
    probes.extend(pairwise.map(|stem| intrinsic(stem, ty, 2)));
    let amounts = Domain::Below(ty.lane.bits());
    probes.extend(["sshl.sat", "ushl.sat"].map(|stem| intrinsic(stem, ty, 2).restrict(1, amounts)));
    for stem in ["fshl", "fshr"] {
        let code = format!(
            "%r# = call {ty} @llvm.{stem}.{}({ty} $a, {ty} $a, {ty} $b)",
            ty.suffix()
        );
        probes.extend([
            intrinsic(stem, ty, 3),
            Probe::new(&format!("rotate {stem}"), &[ty, ty], &[ty], code),
        ]);
    }
    let order = ty.of_int(8);
    probes
        .extend(["scmp", "ucmp"].map(|stem| overloaded(stem, &[order, ty], &[ty, ty], "", order)));
    for op in ["sadd", "uadd", "ssub", "usub", "smul", "umul"] {
        let stem = format!("{op}.with.overflow");
        probes.push(with_two_results(
            &stem,
            &ty.suffix(),
            &[ty, ty],
            [ty, ty.of_int(1)],
        ));
    }
}

fn float_instructions(probes: &mut Vec<Probe>, ty: Ty) {
    for flags in ["", "nnan ninf nsz"] {
        probes.extend(
            ["fadd", "fsub", "fmul", "fdiv", "frem"]
                .map(|op| binary(&format!("{op} {flags}"), ty, ty)),
        );
    }
    probes.push(Probe::new(
        "fneg",
        &[ty],
        &[ty],
        format!("%r# = fneg {ty} $a"),
    ));
    let unfused = format!("%product# = fmul {ty} $a, $b\n%r# = fadd {ty} %product#, $c");
    probes.push(Probe::new("fmul fadd", &[ty; 3], &[ty], unfused));
    for predicate in FLOAT_PREDICATES.into_iter().chain(["nnan une", "nnan olt"]) {
        probes.push(binary(&format!("fcmp {predicate}"), ty, ty.of_int(1)));
    }
}

fn float_intrinsics(probes: &mut Vec<Probe>, ty: Ty) {
    let unary = [
        "fabs",
        "sqrt",
        "floor",
        "ceil",
        "trunc",
        "rint",
        "nearbyint",
        "round",
        "roundeven",
        "canonicalize",
    ];
    probes.extend(unary.map(|stem| intrinsic(stem, ty, 1)));
    let pairwise = [
        "copysign",
        "minnum",
        "maxnum",
        "minimum",
        "maximum",
        "minimumnum",
        "maximumnum",
    ];
    probes.extend(pairwise.map(|stem| intrinsic(stem, ty, 2)));
    probes.push(intrinsic("fma", ty, 3));
    for classes in [
        1, 2, 3, 4, 0x18, 0x60, 0x90, 0x108, 0x1f8, 0x204, 0x2aa, 0x3c0,
    ] {
        probes.push(overloaded(
            "is.fpclass",
            &[ty],
            &[ty],
            &format!("i32 {classes}"),
            ty.of_int(1),
        ));
    }
    let (word, long) = (ty.of_int(32), ty.of_int(64));
    probes.push(overloaded("ldexp", &[ty, word], &[ty, word], "", ty));
    probes.push(with_two_results(
        "frexp",
        &format!("{}.{}", ty.suffix(), word.suffix()),
        &[ty],
        [ty, word],
    ));
    for (stem, to) in [
        ("lround", word),
        ("llround", long),
        ("lrint", word),
        ("llrint", long),
    ] {
        if ty.lanes == 1 || stem != "llround" {
            probes.push(overloaded(stem, &[to, ty], &[ty], "", to));
        }
    }
    for to in INTEGERS.map(|lane| lane.times(ty.lanes)) {
        probes.extend(
            ["fptosi.sat", "fptoui.sat"].map(|stem| overloaded(stem, &[to, ty], &[ty], "", to)),
        );
    }
}

fn conversions(probes: &mut Vec<Probe>, from: Ty) {
    let cast = |op: &str, to: Ty| {
        Probe::new(
            &format!("{op} {}", to.suffix()),
            &[from],
            &[to],
            format!("%r# = {op} {from} $a to {to}"),
        )
    };
    for lane in INTEGERS.into_iter().chain(FLOATS) {
        let order = lane.bits().cmp(&from.lane.bits());
        let ops: &[&str] = match (from.lane.is_int(), lane.is_int()) {
            (true, false) => &["sitofp", "uitofp", "uitofp nneg"],
            (false, true) => &["fptosi", "fptoui"],
            _ if order.is_eq() => &[],
            (true, true) if order.is_lt() => &["trunc", "trunc nuw", "trunc nsw"],
            (true, true) => &["sext", "zext", "zext nneg"],
            (false, false) if order.is_lt() => &["fptrunc"],
            (false, false) => &["fpext"],
        };
        probes.extend(ops.iter().map(|op| cast(op, lane.times(from.lanes))));
        let shapes = LANE_COUNTS.into_iter().map(|lanes| lane.times(lanes));
        probes.extend(
            shapes
                .filter(|&to| to != from && to.bits() == from.bits())
                .map(|to| cast("bitcast", to)),
        );
    }
    let whole = Lane::Int(from.bits()).times(1);
    if !INTEGERS.contains(&whole.lane) {
        let rotated = format!(
            "%whole# = bitcast {from} $a to {whole}
            %shifted# = lshr {whole} %whole#, 1
            %sum# = add {whole} %whole#, %shifted#
            %r# = bitcast {whole} %sum# to {from}"
        );
        probes.push(Probe::new("as one integer", &[from], &[from], rotated));
    }
}

fn reductions(probes: &mut Vec<Probe>, ty: Ty) {
    let reduce = |op: &str, operands: &[Ty]| {
        overloaded(
            &format!("vector.reduce.{op}"),
            &[ty],
            operands,
            "",
            ty.scalar(),
        )
    };
    if ty.lane.is_int() {
        probes.extend(
            [
                "add", "mul", "and", "or", "xor", "smax", "smin", "umax", "umin",
            ]
            .map(|op| reduce(op, &[ty])),
        );
        return;
    }
    probes.extend(["fmax", "fmin", "fmaximum", "fminimum"].map(|op| reduce(op, &[ty])));
    for op in ["fadd", "fmul"] {
        let name = format!("vector.reduce.{op}.{}", ty.suffix());
        probes.push(Probe {
            name,
            ..reduce(op, &[ty.scalar(), ty])
        });
    }
}
