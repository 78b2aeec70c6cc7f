//! Makes a case of each function in a folder of IR, such as another compiler's tests.
//!
//! Such functions hold the patterns that rewrites look for and their near misses, which random
//! kernels seldom hit. A kernel calls the function, on those inputs for which it is defined.

use crate::case::{Case, Failure, Stage, Subject, Trial};
use crate::compiler::{self, TRIPLE};
use crate::matrix::{observe, slot_size};
use crate::shrink::remove_unused_globals;
use crate::types::{Lane, Ty, pick};
use anyhow::{Result, ensure};
use fastrand::Rng;
use ferrocast_ir::{Convention, GlobalId, Linkage, Module, ReadOptions, Type};
use std::path::{Path, PathBuf};

const THREADS: usize = 64;
/// The bytes behind each pointer argument.
const POINTEE: usize = 128;
/// With these, a function has right results that the interpreter cannot tell from wrong ones.
const OPEN_ENDED: [&str; 16] = [
    "llvm.powi",
    "ptrtoint (",
    "ptrtoint ptr @",
    "undef",
    " fast ",
    " reassoc ",
    " contract ",
    " arcp ",
    " afn ",
    "fmuladd",
    "denormal-fp",
    "strictfp",
    "is.constant",
    "objectsize",
    "!fpmath",
    "-fp-math",
];
/// A GPU does not initialize shared memory, flushes in a global atomic addition, and wants a lane
/// to be in the mask that it gives.
const OTHER_ON_A_GPU: [&str; 3] = ["addrspace(3) global", "atomicrmw fadd", ".sync"];
/// The interpreter does not check these promises, so pointer arguments are then kept apart.
const ALIAS_PROMISES: [&str; 4] = ["noalias", "!tbaa", "invariant", "readonly"];

/// The `.ll` files in a folder and below it, in order.
pub fn files(folder: &Path) -> Result<Vec<PathBuf>> {
    let (mut pending, mut files) = (vec![folder.to_owned()], Vec::new());
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            for entry in std::fs::read_dir(path)? {
                pending.push(entry?.path());
            }
        } else if path.extension().is_some_and(|extension| extension == "ll") {
            files.push(path);
        }
    }
    ensure!(!files.is_empty(), "{} has no `.ll` file", folder.display());
    files.sort();
    Ok(files)
}

/// The file as a module for NVPTX, if it is one that we read.
pub fn read(path: &Path) -> Option<Module> {
    let layout = ferrocast_target::default_layout(TRIPLE);
    let options = ReadOptions {
        triple: Some(TRIPLE),
        data_layout: layout,
        ..ReadOptions::default()
    };
    let module = ferrocast_text::read(&std::fs::read(path).ok()?, options).ok()?;
    ferrocast_ir::verify(&module).ok().map(|()| module)
}

fn data_type(module: &Module, ty: Type) -> Option<Ty> {
    let lane = match module.types.scalar(ty) {
        Type::HALF => Lane::Half,
        Type::BFLOAT => Lane::BFloat,
        Type::FLOAT => Lane::Float,
        Type::DOUBLE => Lane::Double,
        other => Lane::Int(module.types.int_bits(other).filter(|&bits| bits <= 128)?),
    };
    let lanes = if module.types.is_vector(ty) {
        module
            .types
            .lanes(ty)
            .filter(|lanes| (2..=64).contains(lanes))?
    } else {
        1
    };
    Some(lane.times(lanes))
}

/// The text of `@subject` with what it needs. What it declares to keep a value alive gets a body.
fn isolate(module: &Module, function: GlobalId) -> Option<String> {
    let mut module = module.clone();
    for id in module.defined_functions() {
        module[id].function_mut()?.convention = Convention::C;
    }
    while remove_unused_globals(&mut module, function) {}
    let name = module.symbols.intern("subject");
    module.rename(function, name);
    module[function].linkage = Linkage::External;
    let define = |line: &str| match line
        .strip_prefix("declare void @")
        .filter(|rest| !rest.starts_with("llvm."))
    {
        Some(rest) if rest.ends_with(')') => format!(
            "define void @{rest} noinline {{ fence syncscope(\"singlethread\") seq_cst\nret void }}\n"
        ),
        _ => format!("{line}\n"),
    };
    let text: String = compiler::print(&module).lines().map(define).collect();
    let is_open = |word: &&str| text.replace("noundef", "").contains(word);
    (!OPEN_ENDED.iter().chain(&OTHER_ON_A_GPU).any(is_open) && !text.contains("call fastcc"))
        .then_some(text)
}

/// Often a constant of the function or its neighbour, or a value that the record has already.
fn lane_value(rng: &mut Rng, lane: Lane, constants: &[u128], earlier: &mut Vec<u128>) -> u128 {
    let nudge = pick(rng, &[0, 0, 1, u128::MAX]);
    let value = match rng.u32(..8) {
        0..2 if !constants.is_empty() => pick(rng, constants).wrapping_add(nudge),
        2 if !earlier.is_empty() => pick(rng, earlier).wrapping_add(nudge),
        3 => pick(rng, &lane.edges()),
        _ => lane.random(rng),
    };
    earlier.push(value);
    value
}

/// `None` if the function cannot be called from a kernel, or is defined on no input that was tried.
pub fn trial(module: &Module, function: GlobalId, seed: u64, cpu: &str) -> Option<Trial> {
    let (result, parameters, is_variadic) = module.types.signature(module[function].value_type)?;
    let result = if result == Type::VOID {
        None
    } else {
        Some(data_type(module, result)?)
    };
    let kind = |&ty: &Type| {
        if ty == Type::PTR {
            Some(None)
        } else {
            data_type(module, ty).map(Some)
        }
    };
    let parameters: Vec<Option<Ty>> = parameters
        .iter()
        .map(kind)
        .collect::<Option<_>>()
        .filter(|_| !is_variadic)?;
    let (subject, body) = (isolate(module, function)?, module[function].body()?);
    let operands = body.instructions().flat_map(|value| body.operands(value));
    let constants: Vec<u128> = operands
        .filter_map(|&operand| module.as_splat_bits(operand))
        .collect();
    let may_alias = !ALIAS_PROMISES.iter().any(|word| subject.contains(word));

    let mut rng = Rng::with_seed(seed ^ subject.len() as u64);
    let (mut code, mut arguments, mut output_size) = (String::new(), Vec::new(), 0);
    let (mut inputs, mut earlier) = (vec![Vec::new(); THREADS], vec![Vec::new(); THREADS]);
    for (index, parameter) in parameters.into_iter().enumerate() {
        code += &format!(
            "%at{index} = getelementptr i8, ptr %in, i32 {}\n",
            inputs[0].len()
        );
        // A pointer's input is the contents, of which the first word picks the place it points to.
        let ty = parameter.unwrap_or(Lane::Int(32).times(POINTEE as u32 / 4));
        let wide = ty.padded();
        code += &format!("%wide{index} = load {wide}, ptr %at{index}, align 16\n");
        if parameter.is_some() {
            code += &format!(
                "%a{index} = {} {wide} %wide{index} to {ty}\n",
                if wide == ty { "bitcast" } else { "trunc" }
            );
            arguments.push(format!("{ty} %a{index}"));
        } else {
            code += &format!(
                "%own{index} = getelementptr i8, ptr %out, i32 {output_size}\n\
                 store {wide} %wide{index}, ptr %own{index}, align 16\n\
                 %word{index} = extractelement {wide} %wide{index}, i32 0\n\
                 %shares{index} = icmp ult i32 %word{index}, {}\n\
                 %a{index} = select i1 %shares{index}, ptr %out, ptr %own{index}\n",
                if may_alias { 3 } else { 0 }
            );
            arguments.push(format!("ptr %a{index}"));
            output_size += POINTEE;
        }
        for (record, earlier) in inputs.iter_mut().zip(&mut earlier) {
            let end = record.len() + slot_size(wide);
            for _ in 0..ty.lanes {
                let value = lane_value(&mut rng, ty.lane, &constants, earlier);
                record.extend(&value.to_le_bytes()[..wide.scalar().store_size()]);
            }
            record.resize(end, 0);
        }
    }
    let arguments = arguments.join(", ");
    code += &match result {
        Some(ty) => {
            format!("%r = call {ty} @subject({arguments}) noinline\n")
                + &observe(ty, "%r", &mut output_size, &mut rng)
        }
        None => format!("call void @subject({arguments}) noinline\n"),
    };
    inputs
        .iter_mut()
        .for_each(|record| record.resize(record.len().max(16), 0));
    inputs.dedup();
    let ir = format!(
        "{subject}define ptx_kernel void @test(ptr %inputs, ptr %outputs) {{\n\
         %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()\n\
         %in = getelementptr [{} x i8], ptr %inputs, i32 %thread\n\
         %out = getelementptr [{output_size} x i8], ptr %outputs, i32 %thread\n\
         {code}ret void\n}}\n",
        inputs[0].len()
    );
    let case = Case {
        ir,
        cpu: cpu.to_owned(),
        inputs,
        output_size,
    };
    let trial = case.on_defined_inputs()?.into_trial().ok()??;
    (trial.stores_something() && !trial.shows_addresses().ok()?).then_some(trial)
}

/// PTX may refuse a function, as it does one that calls `llvm.sin`, or compute it inexactly.
pub fn check(trial: &Trial, subject: &mut Subject) -> Result<(), Failure> {
    trial.check_stage(subject, Stage::OptimizedIr)?;
    match trial.check_stage(subject, Stage::PlainCode) {
        Err(failure) if failure.is_refusal() => Ok(()),
        outcome => outcome.and_then(|()| trial.check_stage(subject, Stage::OptimizedCode)),
    }
}
