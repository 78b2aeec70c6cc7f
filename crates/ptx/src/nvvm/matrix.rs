//! The matrix intrinsics, whose operands are lists of registers.

use super::{Form, fits};
use std::ops::Range;

fn list(operands: Range<usize>) -> String {
    let names: Vec<String> = operands.map(|at| format!("${at}")).collect();
    format!("{{{}}}", names.join(", "))
}

pub(super) fn form(name: &str, results: usize, parameters: usize) -> Option<Form> {
    let mut chosen = Vec::new();
    if fits(
        "(ld|st)matrix.sync.aligned.m8n8.x(1|2|4)(.trans|).b16",
        name,
        &mut chosen,
    ) {
        let (count, transposed) = (chosen[1].parse().ok()?, chosen[2]);
        let (words, stem) = (
            "R".repeat(count),
            format!("matrix.sync.aligned.m8n8.x{count}{transposed}<s>.b16"),
        );
        return Some(match chosen[0] {
            "ld" => Form {
                signature: format!("{words}:a"),
                text: format!("ld{stem} {}, [${count}]", list(0..count)),
                sm: 75,
                ptx: 65,
            },
            _ => Form {
                signature: format!(":a{words}"),
                text: format!("st{stem} [$0], {}", list(1..count + 1)),
                sm: 90,
                ptx: 78,
            },
        });
    }
    let (types, bits, code) = if fits(
        "mma.(m16n8k8|m16n8k16).row.col.(f16|f32).(f16|f32)",
        name,
        &mut chosen,
    ) {
        (format!(".{}.f16.f16.{}", chosen[1], chosen[2]), 16, "R")
    } else if fits("mma.(m16n8k8|m16n8k16).row.col.bf16", name, &mut chosen) {
        (".f32.bf16.bf16.f32".to_owned(), 16, "R")
    } else if fits("mma.(m16n8k4|m16n8k8).row.col.tf32", name, &mut chosen) {
        (".f32.tf32.tf32.f32".to_owned(), 32, "R")
    } else if fits(
        "mma.(m8n8k16|m16n8k16|m16n8k32).row.col(.satfinite|).(s8|u8)(.s8|.u8|)",
        name,
        &mut chosen,
    ) {
        let second = chosen[3].strip_prefix('.').unwrap_or(chosen[2]);
        (
            format!("{}.s32.{}.{second}.s32", chosen[1], chosen[2]),
            8,
            "R",
        )
    } else if fits("mma.(m8n8k4).row.col.f64", name, &mut chosen) {
        (".f64.f64.f64.f64".to_owned(), 32, "L")
    } else {
        return None;
    };
    let mut sizes = chosen[0]
        .split(['m', 'n', 'k'])
        .filter_map(|size| size.parse::<usize>().ok());
    let (m, n, k) = (sizes.next()?, sizes.next()?, sizes.next()?);
    // A warp holds 1024 bits in each register.
    let (a, b) = (results + m * k * bits / 1024, n * k * bits / 1024);
    let accumulators = |is_half: bool| m * n / if is_half { 64 } else { 32 };
    let end = a + b + accumulators(types.ends_with(".f16"));
    (results == accumulators(types.starts_with(".f16")) && end == results + parameters)
        .then_some(())?;
    let operands = [0..results, results..a, a..a + b, a + b..end]
        .map(list)
        .join(", ");
    let is_early = chosen[0] == "m8n8k16" || chosen[0] == "m16n8k8" && types.contains(".f16.f16");
    Some(Form {
        signature: format!("{}:{}", code.repeat(results), code.repeat(parameters)),
        text: format!("mma.sync.aligned.{}.row.col{types} {operands}", chosen[0]),
        sm: if is_early { 75 } else { 80 },
        ptx: if is_early { 65 } else { 70 },
    })
}
