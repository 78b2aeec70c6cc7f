//! The matrix intrinsics, whose operands are lists of registers.

use super::{Form, Numbers, choices, list};

/// The rows of the result, its columns, and the length of each dot product.
fn sizes(shape: &str) -> Option<[usize; 3]> {
    let mut sizes = shape
        .split(['m', 'n', 'k'])
        .filter_map(|size| size.parse().ok());
    Some([sizes.next()?, sizes.next()?, sizes.next()?])
}

/// The registers in which each of a warp's 32 threads holds its share of a matrix.
fn registers(elements: usize, ty: &str) -> usize {
    let bits = match ty {
        "s4" | "u4" => 4,
        "s8" | "u8" | "e4m3" | "e5m2" => 8,
        "f16" | "bf16" => 16,
        // A double has a register of its own size.
        _ => 32,
    };
    elements * bits / 1024
}

fn codes(ty: &str, count: usize) -> String {
    if ty == "f64" { "L" } else { "R" }.repeat(count)
}

/// `counts` are the registers of the result, the two factors and the addend.
fn product(instruction: &str, counts: [usize; 4], factor: &str, needs: (u32, u32)) -> Form {
    let mut numbers = Numbers(0);
    let operands = counts.map(|count| list(numbers.take(count))).join(", ");
    let signature = format!(
        "{}:{}",
        codes(factor, counts[0]),
        codes(factor, numbers.0 - counts[0])
    );
    Form::new(signature, format!("{instruction} {operands}"), needs)
}

fn transfer(name: &str) -> Option<Form> {
    let chosen = choices(
        "(ld|st)matrix.sync.aligned.m8n8.x(1|2|4)(.trans|).b16",
        name,
    )?;
    let (count, transposed) = (chosen[1].parse().ok()?, chosen[2]);
    let words = "R".repeat(count);
    let stem = format!("matrix.sync.aligned.m8n8.x{count}{transposed}<s>.b16");
    Some(match chosen[0] {
        "ld" => Form::new(
            format!("{words}:a"),
            format!("ld{stem} {}, [${count}]", list(0..count)),
            (75, 65),
        ),
        _ => Form::new(
            format!(":a{words}"),
            format!("st{stem} [$0], {}", list(1..count + 1)),
            (90, 78),
        ),
    })
}

/// A pattern whose first group is the shape, the types of the result, the factors and the addend
/// as words or as the numbers of groups, and the first chip and PTX version.
type Product = (&'static str, [&'static str; 4], (u32, u32));

#[rustfmt::skip]
const MMA: &[Product] = &[
    ("(m16n8k16).row.col.(f16|f32).(f16|f32)", ["1", "f16", "f16", "2"], (80, 70)),
    ("(m16n8k8).row.col.(f16|f32).(f16|f32)", ["1", "f16", "f16", "2"], (75, 65)),
    ("(m16n8k8|m16n8k16).row.col.bf16", ["f32", "bf16", "bf16", "f32"], (80, 70)),
    ("(m16n8k4|m16n8k8).row.col.tf32", ["f32", "tf32", "tf32", "f32"], (80, 70)),
    ("(m8n8k16).row.col(.satfinite|).(s8|u8)(.s8=s8|.u8=u8|)", ["s32", "2", "3", "s32"], (75, 65)),
    ("(m16n8k16|m16n8k32).row.col(.satfinite|).(s8|u8)(.s8=s8|.u8=u8|)", ["s32", "2", "3", "s32"], (80, 70)),
    ("(m8n8k32).row.col(.satfinite|).(s4|u4)(.s4=s4|.u4=u4|)", ["s32", "2", "3", "s32"], (75, 65)),
    ("(m16n8k32|m16n8k64).row.col(.satfinite|).(s4|u4)(.s4=s4|.u4=u4|)", ["s32", "2", "3", "s32"], (80, 70)),
    ("(m16n8k32).row.col.(f32).(e4m3|e5m2).(e4m3|e5m2).(f32)", ["1", "2", "3", "4"], (89, 84)),
    ("(m16n8k16|m16n8k32).row.col.(f16|f32).(e4m3|e5m2).(e4m3|e5m2).(f16|f32)", ["1", "2", "3", "4"], (89, 87)),
    ("(m8n8k4).row.col.f64", ["f64"; 4], (80, 70)),
    ("(m16n8k4|m16n8k8|m16n8k16).row.col.f64", ["f64"; 4], (90, 78)),
];

fn multiply(name: &str) -> Option<Form> {
    let name = name.strip_prefix("mma.")?;
    let (chosen, types, needs) = MMA
        .iter()
        .find_map(|&(pattern, types, needs)| Some((choices(pattern, name)?, types, needs)))?;
    let [d, a, b, c] = types.map(|ty| ty.parse().map_or(ty, |group: usize| chosen[group]));
    // The name gives the type of both factors once if they agree.
    let b = if b.is_empty() { a } else { b };
    let (shape, [m, n, k]) = (chosen[0], sizes(chosen[0])?);
    let saturation = if chosen.contains(&".satfinite") {
        ".satfinite"
    } else {
        ""
    };
    let instruction = format!("mma.sync.aligned.{shape}.row.col{saturation}.{d}.{a}.{b}.{c}");
    let counts =
        [(m * n, d), (m * k, a), (k * n, b), (m * n, c)].map(|(size, ty)| registers(size, ty));
    Some(product(&instruction, counts, a, needs))
}

/// The registers of a `wmma` matrix. Factors of `f16` are held several times over.
fn fragment(matrix: &str, [m, n, k]: [usize; 3], ty: &str) -> usize {
    match matrix {
        "a" | "b" if ty == "f16" => 8,
        "a" => registers(m * k, ty),
        "b" => registers(k * n, ty),
        _ => registers(m * n, ty),
    }
}

/// Before PTX 6.3, `wmma` was spelled without `.aligned`.
fn fragment_needs(shape: &str, ty: &str) -> (u32, u32) {
    match (shape, ty) {
        ("m16n16k8" | "m8n8k4", _) | (_, "bf16") => (80, 70),
        ("m8n8k32", _) => (75, 63),
        (_, "f16" | "f32") => (70, 63),
        _ => (72, 63),
    }
}

const FRAGMENT_SHAPES: &str = "(m16n16k16|m32n8k16|m8n32k16|m16n16k8|m8n8k4|m8n8k32)";

fn transfer_fragment(name: &str) -> Option<Form> {
    let pattern = format!(
        "wmma.{FRAGMENT_SHAPES}.(load|store).(a|b|c|d).(row|col)(.stride|).(f16|bf16|tf32|f32|f64|s4|u4|s8|u8|s32)"
    );
    let [shape, access, matrix, layout, stride, ty] = choices(&pattern, name)?[..] else {
        return None;
    };
    let count = fragment(matrix, sizes(shape)?, ty);
    let (words, has_stride) = (codes(ty, count), !stride.is_empty());
    let (mut signature, mut operands) = match access {
        "load" => (
            format!("{words}:a"),
            format!("{}, [${count}]", list(0..count)),
        ),
        _ => (
            format!(":a{words}"),
            format!("[$0], {}", list(1..count + 1)),
        ),
    };
    if has_stride {
        signature.push('r');
        operands += &format!(", ${}", count + 1);
    }
    let text = format!("wmma.{access}.{matrix}.sync.aligned.{layout}.{shape}<s>.{ty} {operands}");
    Some(Form::new(signature, text, fragment_needs(shape, ty)))
}

fn multiply_fragments(name: &str) -> Option<Form> {
    const TYPES: &str = "(f16.f16|f16.f32|f32.f16|f32.f32|bf16|tf32|f64|s4|u4|s8|u8)";
    let pattern = format!(
        "wmma.{FRAGMENT_SHAPES}.mma.(row|col).(row|col)(.rn|.rz|.rm|.rp|).{TYPES}(.satfinite|)"
    );
    let [shape, left, right, rounding, types, saturation] = choices(&pattern, name)?[..] else {
        return None;
    };
    let (d, factor, c) = match (types.split_once('.'), types) {
        (Some((d, c)), _) => (d, "f16", c),
        (_, "bf16" | "tf32") => ("f32", types, "f32"),
        (_, "f64") => (types, types, types),
        _ => ("s32", types, "s32"),
    };
    // PTX 6.5 took saturation away from floats.
    (saturation.is_empty() || d == "s32").then_some(())?;
    let types = match factor {
        "f16" => types.to_owned(),
        _ => [d, factor, factor, c].join("."),
    };
    let instruction =
        format!("wmma.mma.sync.aligned.{left}.{right}.{shape}{rounding}.{types}{saturation}");
    let sizes = sizes(shape)?;
    let counts = [("d", d), ("a", factor), ("b", factor), ("c", c)]
        .map(|(matrix, ty)| fragment(matrix, sizes, ty));
    Some(product(
        &instruction,
        counts,
        factor,
        fragment_needs(shape, factor),
    ))
}

pub(super) fn form(name: &str) -> Option<Form> {
    [transfer, multiply, transfer_fragment, multiply_fragments]
        .iter()
        .find_map(|family| family(name))
}
