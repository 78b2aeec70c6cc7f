//! The probes of one operation after another, which `ptxas` may combine.

use super::Probe;
use crate::types::{FLOATS, Lane, Ty};

/// `T` is the type, `S` its spelling in an intrinsic's name, and `W` an integer of twice its width.
const INTEGER_SOURCES: [(&str, &str); 9] = [
    ("negate", "sub T 0, $a"),
    ("abs", "call T @llvm.abs.S(T $a, i1 false)"),
    ("not", "xor T $a, -1"),
    ("add", "add T $a, $b"),
    ("sub", "sub T $a, $b"),
    ("mul", "mul T $a, $b"),
    ("flip", "mul T $a, -1"),
    ("shl", "shl T $a, 3"),
    ("umin", "call T @llvm.umin.S(T $a, T $b)"),
];

/// Each reads `%x#`, and defines `%r#` as a `W`.
const INTEGER_USES: [(&str, &str); 11] = [
    ("sext", "%r# = sext T %x# to W"),
    ("zext", "%r# = zext T %x# to W"),
    ("slt", "%y# = icmp slt T %x#, $b \n %r# = zext i1 %y# to W"),
    ("ult", "%y# = icmp ult T %x#, $b \n %r# = zext i1 %y# to W"),
    ("sign", "%y# = icmp slt T %x#, 0 \n %r# = zext i1 %y# to W"),
    ("ashr", "%y# = ashr T %x#, 2 \n %r# = zext T %y# to W"),
    ("lshr", "%y# = lshr T %x#, 2 \n %r# = zext T %y# to W"),
    ("sdiv", "%y# = sdiv T %x#, 7 \n %r# = zext T %y# to W"),
    (
        "smax",
        "%y# = call T @llvm.smax.S(T %x#, T $b) \n %r# = zext T %y# to W",
    ),
    (
        "product",
        "%y# = sext T %x# to W \n %z# = sext T $b to W \n %r# = mul W %y#, %z#",
    ),
    (
        "sitofp",
        "%y# = sitofp T %x# to double \n %z# = fmul double %y#, 0.25 \n %r# = fptosi double %z# to W",
    ),
];

const FLOAT_SOURCES: [(&str, &str); 2] =
    [("fneg", "fneg T $a"), ("fabs", "call T @llvm.fabs.S(T $a)")];

/// Each reads `%x#`, and defines `%r#` as a `T`.
const FLOAT_USES: [(&str, &str); 5] = [
    ("fadd", "%r# = fadd T %x#, $b"),
    ("fneg", "%r# = fneg T %x#"),
    (
        "select",
        "%y# = fcmp olt T %x#, $b \n %r# = select i1 %y#, T $b, T %x#",
    ),
    ("magnitude", "%r# = call T @llvm.copysign.S(T %x#, T $b)"),
    (
        "sign",
        "%y# = call T @llvm.copysign.S(T $b, T %x#) \n %r# = fadd T %y#, %y#",
    ),
];

/// Each reads `%x#`, `%both#` and `%either#`, and defines `%r#`.
const BOOLEAN_USES: [(&str, &str); 4] = [
    ("select", "%r# = select i1 $b, i1 %x#, i1 %either#"),
    (
        "select-by-both",
        "%y# = xor i1 %both#, true \n %r# = select i1 %y#, i1 %either#, i1 $b",
    ),
    (
        "and",
        "%y# = and i1 %both#, $b \n %r# = and i1 %y#, %either#",
    ),
    ("or", "%y# = xor i1 %both#, $b \n %r# = or i1 %y#, %either#"),
];
const BOOLEAN_SOURCE: (&str, &str) = (
    "pair",
    "freeze i1 $a \n %both# = and i1 %x#, $b \n %either# = or i1 %x#, $b",
);

type Table<'a> = &'a [(&'a str, &'a str)];

fn chain(probes: &mut Vec<Probe>, sources: Table, uses: Table, ty: Ty, result: Ty) {
    for (first, source) in sources {
        for (second, code) in uses {
            let code = format!("%x# = {source}\n{code}")
                .replace('T', &ty.to_string())
                .replace('S', &ty.suffix())
                .replace('W', &result.to_string());
            let name = format!("chain {first} {second}");
            probes.push(Probe::new(&name, &[ty, ty], &[result], code));
        }
    }
}

pub fn add(probes: &mut Vec<Probe>) {
    for bits in [8, 16, 32, 64] {
        let [ty, wide] = [bits, 2 * bits].map(|bits| Lane::Int(bits).times(1));
        chain(probes, &INTEGER_SOURCES, &INTEGER_USES, ty, wide);
    }
    let boolean = Lane::Int(1).times(1);
    chain(probes, &[BOOLEAN_SOURCE], &BOOLEAN_USES, boolean, boolean);
    for ty in FLOATS.map(|lane| lane.times(1)) {
        chain(probes, &FLOAT_SOURCES, &FLOAT_USES, ty, ty);
    }
}
