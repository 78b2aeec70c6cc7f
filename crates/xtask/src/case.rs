//! A generated kernel with its input, and the check that a compiler keeps its meaning.
//!
//! The kernel is `@test(ptr, ptr, ...)` and runs as one block, or as blocks of one thread.
//! Each thread has a record in the
//! first buffer, which it reads, and one in the second, which it writes. Further parameters take
//! their bytes from the start of the input.

use crate::compare::{defined, describe, first_difference};
use crate::compiler::{self, Compiled, Compiler, Job, Product, catch_panic};
use crate::machine::{self, Argument, Buffer, Code, Gpu, Pointee, Workload, native, opencl};
use crate::random::with_assembly;
use crate::target::{self, Target};
use anyhow::{Context, Result, anyhow, bail, ensure};

use ferrocast_interp::{Byte, Grid, Interpreter};
use ferrocast_ir::{GlobalId, Module, Origin};
use std::collections::BTreeSet;

const KERNEL: &str = "test";
const UNWRITTEN: u8 = 0x5a;
const INTERPRETED_STEPS: u64 = 2_000_000;
const STEPS_OF_ONE_INPUT: u64 = 5_000;
const NOT_PRODUCED: &str = "is not produced";
const INEXACT: &str = "may be inexact on a GPU";
/// Expansions such as an exact remainder take thousands of steps for one instruction.
const COMPILED_STEPS: u64 = 100 * INTERPRETED_STEPS;

#[derive(Clone)]
pub struct Case {
    pub ir: String,
    pub cpu: String,
    /// The input record of each thread; all have one length.
    pub inputs: Vec<Vec<u8>>,
    /// The bytes of one thread's output record.
    pub output_size: usize,
}

/// A case that is known to be free of undefined behaviour, with its result.
pub struct Trial {
    pub case: Case,
    workload: Workload,
    expected: Vec<Byte>,
}

/// What is compared with the interpreter's run of the input.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Stage {
    PlainCode,
    /// Interpreting it shows poison, which compiled code does not have, and tells the optimizer's faults
    /// from the back end's.
    OptimizedIr,
    OptimizedCode,
}

impl Stage {
    pub const ALL: [Self; 3] = [Self::PlainCode, Self::OptimizedIr, Self::OptimizedCode];

    pub fn name(self) -> &'static str {
        ["-O0 code", "-O3 IR", "-O3 code"][self as usize]
    }

    pub fn product(self) -> Product {
        [
            Product::PlainCode,
            Product::OptimizedIr,
            Product::OptimizedCode,
        ][self as usize]
    }
}

#[derive(Debug)]
pub struct Failure {
    pub stage: Stage,
    /// Shrinking keeps the stage and this.
    pub symptom: &'static str,
    pub detail: String,
    pub thread: Option<usize>,
}

impl Failure {
    /// Whether the compiler said that it cannot, or the PTX needs something that is not there.
    pub fn is_refusal(&self) -> bool {
        self.symptom == NOT_PRODUCED && !self.detail.contains("panicked")
            || self.detail.ends_with(INEXACT)
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let first_line = self.detail.lines().next().unwrap_or_default();
        write!(f, "{} {}: {first_line}", self.stage.name(), self.symptom)
    }
}

/// A compiler under test, and where its code runs.
pub struct Subject {
    pub compiler: Compiler,
    pub gpu: Option<Gpu>,
    /// Whether an OpenCL runtime optimizes our optimized code.
    pub runtime_optimizes: bool,
}

impl Case {
    /// The IR, after comments that hold the rest.
    pub fn to_file(&self) -> String {
        let mut text = format!("; cpu: {}\n; output: {}\n", self.cpu, self.output_size);
        for record in &self.inputs {
            let digits: String = record.iter().map(|byte| format!("{byte:02x}")).collect();
            text += &format!("; input: {digits}\n");
        }
        text + &self.ir
    }

    pub fn from_file(text: &str) -> Result<Self> {
        let fields =
            |key: &'static str| text.lines().filter_map(move |line| line.strip_prefix(key));
        let ir = text.lines().filter(|line| !line.starts_with(';'));
        let case = Self {
            ir: ir.flat_map(|line| [line, "\n"]).collect(),
            cpu: fields("; cpu: ")
                .next()
                .context("no `; cpu:` line")?
                .to_owned(),
            inputs: fields("; input: ")
                .map(from_hexadecimal)
                .collect::<Result<_>>()?,
            output_size: fields("; output: ")
                .next()
                .context("no `; output:` line")?
                .parse()?,
        };
        ensure!(!case.inputs.is_empty(), "no `; input:` line");
        Ok(case)
    }

    pub fn code_job(&self) -> Job {
        let ir = match Target::of_cpu(&self.cpu) {
            Target::Spirv => crate::matrix::with_builtins(&self.ir),
            _ => with_assembly(&self.ir, &self.cpu),
        };
        Job::of_text(&ir, &self.cpu)
    }

    /// The same kernel for the target of its chip.
    pub fn ported(self, is_uniform: bool) -> Self {
        Self {
            ir: Target::of_cpu(&self.cpu).port(self.ir, is_uniform),
            ..self
        }
    }

    fn workload(&self, module: &Module) -> Result<Workload> {
        let kernel = &module[kernel_of(module)?];
        let (_, parameters, _) = module
            .types
            .signature(kernel.value_type)
            .context("no kernel")?;
        let contents = [
            self.inputs.concat(),
            vec![UNWRITTEN; self.output_size * self.inputs.len()],
        ];
        let (mut buffers, mut arguments) = (Vec::new(), Vec::new());
        for (&ty, bytes) in parameters.iter().zip(contents) {
            let pointers = vec![(0, Pointee::Buffer(buffers.len()))];
            arguments.push(Argument {
                bytes: vec![0; 8],
                pointers,
            });
            buffers.push(Buffer {
                bytes,
                space: module.types.space(ty).context("no pointer")?,
                is_image: false,
            });
        }
        ensure!(buffers.len() == 2, "the kernel takes no input and output");
        for (index, &ty) in parameters.iter().enumerate().skip(2) {
            let pointee = machine::passed_in_memory(module, kernel_of(module)?, index);
            let size = module.alloc_size(pointee.unwrap_or(ty)) as usize;
            let mut bytes: Vec<u8> = buffers[0]
                .bytes
                .iter()
                .copied()
                .cycle()
                .take(size)
                .collect();
            for bit in module
                .types
                .int_bits(ty)
                .map_or(8 * size, |bits| bits as usize)..8 * size
            {
                bytes[bit / 8] &= !(1 << (bit % 8));
            }
            arguments.push(Argument {
                bytes,
                pointers: Vec::new(),
            });
        }
        let mut grid = Grid::default();
        match target::runs_as_workgroups(&self.ir) {
            true => grid.blocks[0] = self.inputs.len() as u32,
            false => grid.threads[0] = self.inputs.len() as u32,
        }
        Ok(Workload {
            kernel: KERNEL.to_owned(),
            grid,
            buffers,
            arguments,
            most_steps: INTERPRETED_STEPS,
            wave_size: target::wave_size(&self.cpu),
        })
    }

    /// The instructions whose flags do not hold on this input.
    pub fn broken_flags(&self) -> Result<BTreeSet<Origin>> {
        let module = compiler::read(&self.ir)?;
        let mut interpreter = Interpreter::new(&module)?;
        interpreter.forgiven = Some(BTreeSet::new());
        output_of(
            &mut interpreter,
            &module,
            &self.ir,
            &self.workload(&module)?,
        )?;
        Ok(interpreter.forgiven.unwrap_or_default())
    }

    /// Drops the threads that, run alone, stop or follow a choice. `None` if that leaves none.
    pub fn on_defined_inputs(mut self) -> Option<Self> {
        let module = compiler::read(&self.ir).ok()?;
        let is_defined = |record: &Vec<u8>| {
            let alone = Self {
                ir: String::new(),
                cpu: String::new(),
                inputs: vec![record.clone()],
                ..self
            };
            let (Ok(mut interpreter), Ok(mut workload)) =
                (Interpreter::new(&module), alone.workload(&module))
            else {
                return false;
            };
            workload.most_steps = STEPS_OF_ONE_INPUT;
            output_of(&mut interpreter, &module, "", &workload).is_ok()
                && !interpreter.followed_a_choice
        };
        self.inputs = self
            .inputs
            .iter()
            .filter(|record| is_defined(record))
            .cloned()
            .collect();
        (!self.inputs.is_empty()).then_some(self)
    }

    /// `None` if a branch or address depends on something that the IR leaves open.
    pub fn into_trial(self) -> Result<Option<Trial>> {
        let module = compiler::read(&self.ir)?;
        let (mut interpreter, mut workload) = (Interpreter::new(&module)?, self.workload(&module)?);
        let expected = output_of(&mut interpreter, &module, &self.ir, &workload)?;
        workload.most_steps =
            COMPILED_STEPS.min(10_000 * (workload.most_steps - interpreter.steps_left));
        Ok((!interpreter.followed_a_choice).then_some(Trial {
            case: self,
            workload,
            expected,
        }))
    }
}

pub fn from_hexadecimal(digits: &str) -> Result<Vec<u8>> {
    let byte = |pair: &[u8]| Ok(u8::from_str_radix(str::from_utf8(pair)?, 16)?);
    digits.as_bytes().chunks(2).map(byte).collect()
}

pub fn kernel_of(module: &Module) -> Result<GlobalId> {
    module
        .find_global(KERNEL)
        .with_context(|| format!("there is no `@{KERNEL}`"))
}

fn output_of(
    interpreter: &mut Interpreter,
    module: &Module,
    ir: &str,
    workload: &Workload,
) -> Result<Vec<Byte>> {
    match machine::interpret(interpreter, module, kernel_of(module)?, workload) {
        Ok(mut buffers) => Ok(buffers.remove(1)),
        Err(stop) => Err(anyhow!(
            "{stop}, in `{}`",
            compiler::line_at(ir, stop.origin)
        )),
    }
}

impl Trial {
    /// Whether the result is another when memory lies elsewhere, as it does on each machine.
    pub fn shows_addresses(&self) -> Result<bool> {
        let module = compiler::read(&self.case.ir)?;
        let mut interpreter = Interpreter::new(&module)?;
        interpreter.allocate(0, &[0; 0x1110], 1)?;
        let moved = output_of(&mut interpreter, &module, &self.case.ir, &self.workload)?;
        Ok(first_difference(&self.expected, &moved).is_some())
    }

    pub fn stores_something(&self) -> bool {
        self.expected
            .iter()
            .any(|byte| byte.open != 0xff && byte.value != UNWRITTEN)
    }

    pub fn check(&self, subject: &mut Subject) -> Result<(), Failure> {
        Stage::ALL
            .iter()
            .try_for_each(|&stage| self.check_stage(subject, stage))
    }

    /// Checks the code for more processors. After a failure the case names the one that failed.
    pub fn check_for(&mut self, cpus: &[String], subject: &mut Subject) -> Result<(), Failure> {
        let first = self.case.cpu.clone();
        for cpu in cpus.iter().filter(|&cpu| *cpu != first) {
            self.case.cpu.clone_from(cpu);
            self.check_stage(subject, Stage::PlainCode)?;
            self.check_stage(subject, Stage::OptimizedCode)?;
        }
        Ok(())
    }

    pub fn compile(&self, subject: &mut Subject, stage: Stage) -> Result<Compiled> {
        let job = match stage {
            Stage::OptimizedIr => Job::of_text(&self.case.ir, &self.case.cpu),
            _ => self.case.code_job(),
        };
        subject.compiler.compile(&job, stage.product())
    }

    pub fn check_stage(&self, subject: &mut Subject, stage: Stage) -> Result<(), Failure> {
        let failure = |symptom| {
            move |error: anyhow::Error| Failure {
                stage,
                symptom,
                detail: format!("{error:#}"),
                thread: None,
            }
        };
        let compiled = self
            .compile(subject, stage)
            .map_err(failure(NOT_PRODUCED))?;
        let found = if stage == Stage::OptimizedIr {
            let text = compiled.text;
            let module = compiler::read(&text).map_err(failure("is malformed"))?;
            catch_panic(|| {
                output_of(
                    &mut Interpreter::new(&module)?,
                    &module,
                    &text,
                    &self.workload,
                )
            })
        } else if Target::of_cpu(&self.case.cpu) == Target::Spirv {
            let how = match stage == Stage::OptimizedCode && subject.runtime_optimizes {
                true => opencl::Build::Exact,
                false => opencl::Build::Unoptimized,
            };
            let run = opencl::run(&compiled.object, how, &self.workload);
            run.map(|run| defined(&run.buffers[1]))
        } else if Target::of_cpu(&self.case.cpu) == Target::X86 {
            native::check_features(&compiled.object, &self.case.cpu)
                .map_err(failure("is malformed"))?;
            native::run(&compiled.object, &self.workload).map(|bytes| defined(&bytes))
        } else {
            let code = exact_code(Target::of_cpu(&self.case.cpu), compiled)
                .map_err(failure("is malformed"))?;
            let run = match &subject.gpu {
                Some(gpu) => gpu.run(&code.compiled.text, &self.workload),
                None => code
                    .emulate(&self.workload)
                    .map_err(|error| code.locate(&error)),
            };
            run.map(|run| defined(&run.buffers[1]))
        };
        let found = found.map_err(failure("stops"))?;
        let Some(offset) = first_difference(&self.expected, &found) else {
            return Ok(());
        };
        let (thread, byte) = (
            offset / self.case.output_size,
            offset % self.case.output_size,
        );
        let values = describe(&self.expected, &found, offset);
        let detail = format!("thread {thread}, output byte {byte}: {values}");
        Err(Failure {
            stage,
            symptom: "is wrong",
            detail,
            thread: Some(thread),
        })
    }
}

/// No generated kernel permits contraction or approximation.
fn exact_code(target: Target, compiled: Compiled) -> Result<Code> {
    let code = Code::load(target, compiled)?;
    if let Some(line) = code.inexact_line() {
        bail!("`{line}` {INEXACT}");
    }
    Ok(code)
}
