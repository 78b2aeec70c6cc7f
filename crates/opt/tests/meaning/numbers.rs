use crate::{NVPTX, X86, check, edge, has_fewer, pick};
use fastrand::Rng;

fn resized(name: &str, value: &str, [from, to]: [u32; 2], rng: &mut Rng) -> String {
    let casts = if to < from {
        &["trunc", "trunc", "trunc nuw", "trunc nsw"][..]
    } else {
        &["zext", "sext"]
    };
    format!(
        "%{name} = {} i{from} {value} to i{to}; ",
        if to == from {
            "bitcast"
        } else {
            pick(rng, casts)
        }
    )
}

/// Integer operations between casts.
fn tree(rng: &mut Rng) -> String {
    let [outer, inner] = [(); 2].map(|()| pick(rng, &[8, 13, 16, 32, 32, 64, 128]));
    let (mut text, mut values) = (
        format!("define i{outer} @f(i64 %x, i64 %y) {{; %c = trunc i64 %y to i1; "),
        Vec::new(),
    );
    for at in 0..rng.usize(1..4) {
        let own = pick(rng, &[outer, outer, 8, 16]);
        text += &resized(&format!("s{at}"), ["%x", "%y"][at % 2], [64, own], rng);
        text += &format!(
            "%f{at} = freeze i{own} %s{at}; %u{at} = and i{own} %s{at}, {}; ",
            pick(rng, &[-1, -1, 7])
        );
        text += &resized(&format!("l{at}"), &format!("%u{at}"), [own, inner], rng);
        values.push(format!("%l{at}"));
    }
    for at in 0..values.len() + rng.usize(..2) {
        let op = pick(
            rng,
            &[
                "add", "add nuw", "sub nsw", "mul nsw", "and", "or", "xor", "shl", "shl nuw",
                "lshr", "ashr", "udiv", "select",
            ],
        );
        let a = values.pop().unwrap();
        let b = values
            .pop()
            .unwrap_or_else(|| pick(rng, &[1, 3, 7, 12, -2]).to_string());
        text += &if op == "select" {
            format!("%v{at} = select i1 %c, i{inner} {a}, i{inner} {b}; ")
        } else {
            format!("%v{at} = {op} i{inner} {a}, {b}; ")
        };
        values.push(format!("%v{at}"));
    }
    text + &resized("r", &values[values.len() - 1], [inner, outer], rng)
        + &format!("ret i{outer} %r; }}")
}

#[test]
fn trees_give_the_same_at_another_width() {
    for target in [X86, NVPTX] {
        check("instcombine", target, 1000, tree, |old, new| {
            has_fewer("ext ", old, new)
        });
    }
}

fn converted_comparison(rng: &mut Rng) -> String {
    let (bits, cast) = (
        pick(rng, &[8, 16, 32, 63]),
        pick(rng, &["sitofp", "uitofp"]),
    );
    let predicate = pick(
        rng,
        &[
            "oeq", "one", "olt", "ole", "ogt", "oge", "ord", "uno", "ueq", "une", "ult", "uge",
        ],
    );
    let limit = (edge(rng) as i64 as f64 + pick(rng, &[0.0, 0.0, 0.5, f64::INFINITY])).to_bits();
    let float = pick(rng, &["half", "bfloat", "float"]);
    format!(
        "define i1 @f(i64 %x, i64 %y) {{; %n = trunc i64 %x to i{bits}; %f = {cast} i{bits} %n to {float}; \
         %c = fptrunc double 0x{limit:016X} to {float}; %r = fcmp {predicate} {float} %f, %c; ret i1 %r; }}"
    )
}

#[test]
fn a_converted_integer_compares_as_it_did() {
    check(
        "instcombine",
        NVPTX,
        1000,
        converted_comparison,
        |old, new| has_fewer("fcmp", old, new),
    );
}

fn widened_operation(rng: &mut Rng) -> String {
    let (narrow, bits, wide) = pick(
        rng,
        &[
            ("half", 16, "float"),
            ("bfloat", 16, "float"),
            ("half", 16, "double"),
            ("float", 32, "double"),
        ],
    );
    let operand = |name| {
        format!(
            "%m{name} = mul i64 %{name}, {}; %i{name} = trunc i64 %m{name} to i{bits}; %n{name} = bitcast i{bits} %i{name} to {narrow}; %w{name} = fpext {narrow} %n{name} to {wide}; ",
            rng.u64(..1 << 40) >> rng.u32(..40) | 1
        )
    };
    let operands = ["x", "y"].map(operand).concat();
    let (op, second) = (
        pick(rng, &["fadd", "fsub", "fmul", "fdiv", "frem"]),
        pick(rng, &["%wy", "%wy", "3.0", "0x3FF0000020000000"]),
    );
    format!(
        "define {narrow} @f(i64 %x, i64 %y) {{; {operands}%w = {op} {wide} %wx, {second}; %n = fptrunc {wide} %w to {narrow}; \
         %nan = fcmp uno {narrow} %n, 0.0; %r = select i1 %nan, {narrow} 1.0, {narrow} %n; ret {narrow} %r; }}"
    )
}

#[test]
fn narrowed_floats_round_as_they_did() {
    check("instcombine", NVPTX, 600, widened_operation, |old, new| {
        has_fewer("fptrunc", old, new)
    });
}

/// Numba writes a constant array of any type as bytes.
fn table_of_bytes(rng: &mut Rng) -> String {
    let bytes = String::from_iter((0..24).map(|_| format!("\\{:02X}", rng.u8(..0x7c))));
    let (ty, bits) = pick(
        rng,
        &[
            ("half", 16),
            ("float", 32),
            ("double", 64),
            ("<2 x float>", 64),
            ("<4 x i8>", 32),
            ("<16 x i1>", 16),
        ],
    );
    let (order, offset) = (pick(rng, &["e", "E"]), rng.usize(..=16));
    format!(
        "target datalayout = \"{order}\"; @table = constant [24 x i8] c\"{bytes}\"; \
         define i{bits} @f(i64 %x, i64 %y) {{; %at = getelementptr i8, ptr @table, i64 {offset}; \
         %entry = load {ty}, ptr %at, align 1; %bits = bitcast {ty} %entry to i{bits}; ret i{bits} %bits; }}"
    )
}

#[test]
fn floats_and_vectors_are_read_from_constant_bytes() {
    check("instcombine", X86, 100, table_of_bytes, |_, new| {
        !new.contains("load")
    });
}
