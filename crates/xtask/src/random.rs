//! Random kernels that are free of undefined behaviour.
//!
//! Each kernel draws a [`Style`] first: a few types and a subset of the features. Narrow kernels
//! repeat operands and patterns, which is what sets off an optimizer's rewrites. Flags are put on
//! freely, and those that do not hold on the kernel's input are taken off again.

mod assembly;
mod builder;
mod calls;
mod control;
mod expressions;
mod group;
mod memory;
mod patterns;

use crate::case::Case;
use crate::compiler::TRIPLE;
use crate::target::Target;
use crate::types::{FLOATS, INTEGERS, LANE_COUNTS, Lane, Ty, pick};
use anyhow::Result;
pub use assembly::with_assembly;
use builder::Builder;
use fastrand::Rng;
use ferrocast_ir::Origin;

const THREADS: u32 = 8;
/// The bytes of each piece of memory that a thread owns.
const REGION: u32 = 64;
const SHORT_POINTERS: &str = "e-p3:32:32-p4:32:32-p5:32:32-p6:32:32-p7:32:32-i64:64-i128:128-i256:256-v16:16-v32:32-n16:32:64";
const FLAGS: [&str; 10] = [
    "nuw", "nsw", "exact", "disjoint", "nneg", "samesign", "inbounds", "nusw", "nnan", "ninf",
];
/// Ends an instruction that may give poison, since nothing but a guarded `select` reads it.
const GUARDED: &str = " ; guarded";

type Statement = fn(&mut Builder);

/// Each kind of statement with its weight, and the percentage of kernels that have it.
const STATEMENTS: [(Statement, usize, u32); 19] = [
    (Builder::compute, 8, 100),
    (Builder::assign, 5, 100),
    (Builder::observe_something, 2, 100),
    (Builder::choose, 4, 70),
    (Builder::repeat, 3, 55),
    (Builder::switch, 1, 35),
    (Builder::tangle, 1, 25),
    (Builder::escape, 2, 50),
    (Builder::guard_hazard, 1, 30),
    (Builder::start_alike, 1, 20),
    (Builder::load_or_store, 6, 65),
    (Builder::access_neighbours, 2, 40),
    (Builder::derive_pointer, 3, 55),
    (Builder::move_bytes, 1, 30),
    (Builder::update_atomically, 1, 20),
    (Builder::use_temporary, 1, 25),
    (Builder::update_in_place, 8, 20),
    (Builder::call, 3, 100),
    (Builder::cooperate, 3, 100),
];

struct Style {
    target: Target,
    wave_size: u32,
    /// Whether each thread is a workgroup of its own.
    is_scalar: bool,
    types: Vec<Ty>,
    statements: Vec<Statement>,
    /// Constants that recur, cut to whatever width is needed.
    favourites: [u128; 3],
    /// These three are percentages.
    flags: u32,
    variables_in_memory: u32,
    computed_offsets: u32,
}

impl Style {
    fn new(rng: &mut Rng, cpu: &str) -> Self {
        let target = Target::of_cpu(cpu);
        let is_scalar = target.has_scalar_unit() && rng.u32(..4) == 0;
        let (has_floats, has_vectors) = (rng.u32(..5) < 2, rng.u32(..3) == 0);
        let mut types = vec![Ty::I32];
        for _ in 0..rng.u32(1..4) {
            let lane = if has_floats && rng.bool() {
                pick(rng, &FLOATS)
            } else {
                pick(rng, &INTEGERS)
            };
            let lanes = if has_vectors {
                // Registers of up to 64 bytes want longer vectors.
                let is_long = target == Target::X86 && lane.bits() <= 32 && rng.bool();
                if is_long { 16 } else { pick(rng, &LANE_COUNTS) }
            } else {
                1
            };
            types.push(lane.times(if lane.bits() > 64 {
                lanes.min(2)
            } else {
                lanes
            }));
        }
        let present = STATEMENTS.iter().filter(|entry| rng.u32(..100) < entry.2);
        Self {
            target,
            wave_size: crate::target::wave_size(cpu),
            is_scalar,
            types,
            statements: present
                .flat_map(|&(statement, weight, _)| vec![statement; weight])
                .collect(),
            favourites: [8, 32, 64].map(|bits| Lane::Int(bits).random(rng)),
            flags: pick(rng, &[0, 30, 80]),
            variables_in_memory: pick(rng, &[0, 0, 50, 100]),
            computed_offsets: pick(rng, &[0, 15, 50]),
        }
    }
}

/// The kernel with this number under this seed.
pub fn case(seed: u64, number: usize, cpu: &str) -> Result<Case> {
    let mut rng =
        Rng::with_seed(Rng::with_seed(seed).u64(..) ^ Rng::with_seed(!(number as u64)).u64(..));
    let style = Style::new(&mut rng, cpu);
    let inputs = (0..THREADS).map(|_| record(&mut rng, &style)).collect();
    let mut ir = format!("target triple = \"{TRIPLE}\"\n");
    if rng.u32(..4) == 0 {
        ir += &format!("target datalayout = \"{SHORT_POINTERS}\"\n");
    }
    let table: String = record(&mut rng, &style)
        .iter()
        .map(|byte| format!("\\{byte:02X}"))
        .collect();
    ir += &format!(
        "@table = internal addrspace(4) constant [{REGION} x i8] c\"{table}\", align 16\n\
         @tile = internal addrspace(3) global [{THREADS} x [{REGION} x i8]] undef, align 16\n\
         @mailboxes = internal addrspace(3) global [{THREADS} x i32] undef, align 16\n"
    );
    let mut builder = Builder::new(rng, style);
    for _ in 0..pick(&mut builder.rng, &[0, 0, 1, 2]) {
        ir += &builder.family();
    }
    ir += &builder.kernel();
    ir += &assembly::stand_ins(&ir);
    let mut case = Case {
        ir,
        cpu: cpu.to_owned(),
        inputs,
        output_size: builder.output_size,
    }
    .ported(builder.style.is_scalar);
    case.ir = without_flags_at(&case.ir, case.broken_flags()?);
    Ok(case)
}

/// Input that makes interesting values of the kernel's types.
fn record(rng: &mut Rng, style: &Style) -> Vec<u8> {
    let mut bytes = Vec::new();
    while bytes.len() < REGION as usize {
        let lane = pick(rng, &style.types).padded().lane;
        for _ in 0..(128 / lane.bits()).min(8) {
            let value = if rng.u32(..8) == 0 {
                pick(rng, &style.favourites)
            } else {
                lane.random(rng)
            };
            bytes.extend(&value.to_le_bytes()[..lane.bits() as usize / 8]);
        }
    }
    bytes.truncate(REGION as usize);
    bytes
}

fn without_flags_at(ir: &str, origins: impl IntoIterator<Item = Origin>) -> String {
    let (mut origins, mut end) = (origins.into_iter().peekable(), 0);
    let mut text = String::with_capacity(ir.len());
    for line in ir.split_inclusive('\n') {
        end += line.len();
        let is_broken =
            std::iter::from_fn(|| origins.next_if(|origin| origin.0 as usize <= end)).count() > 0;
        if is_broken && !line.contains(GUARDED) {
            text += &line
                .split(' ')
                .filter(|word| !FLAGS.contains(word))
                .collect::<Vec<_>>()
                .join(" ");
        } else {
            text += line;
        }
    }
    text
}

impl Builder {
    fn kernel(&mut self) -> String {
        let space = pick(&mut self.rng, &[0, 1]);
        let (pointer, promise) = (
            memory::pointer_type(space),
            pick(&mut self.rng, &["", " noalias"]),
        );
        self.begin_function(space);
        self.function.is_uniform = self.chance(25) && !self.style.is_scalar;
        self.line(format!(
            "%in = getelementptr inbounds [{REGION} x i8], {pointer} %inputs, i32 %thread"
        ));
        self.line(format!(
            "%out = getelementptr inbounds [OUTPUT x i8], {pointer} %outputs, i32 %thread"
        ));
        self.add_value(Ty::I32, "%thread".to_owned(), Some(THREADS));
        self.add_value(Ty::I32, "%uniform".to_owned(), None);
        let regions = self.open_regions(space);
        let size = self.rng.u32(4..28);
        self.function_body(size);
        self.observe_regions(&regions);
        self.observe_variables();
        self.line("ret void");
        let body = self
            .end_function()
            .replace("OUTPUT", &self.output_size.to_string());
        format!(
            "define ptx_kernel void @test({pointer}{promise} %inputs, {pointer}{promise} %outputs, i32 %uniform) {{\n{body}}}\n"
        )
    }

    /// Declares variables and runs statements. An early exit comes to where this ends.
    fn function_body(&mut self, size: u32) {
        for _ in 0..self.rng.u32(1..5) {
            let ty = self.any_type();
            let value = self.operand(ty, 1);
            self.declare(builder::Holds::Data(ty), value);
        }
        if self.chance(40) {
            self.declare_pointer();
        }
        let end = self.new_block();
        if !self.function.is_uniform {
            self.function.exits.push(end);
        }
        self.function.statements_left = size;
        while self.function.statements_left > 0 {
            self.statements(1);
        }
        self.observe_unused(0);
        self.jump(end);
        self.enter(end);
    }

    fn statements(&mut self, most: u32) {
        for _ in 0..self.rng.u32(1..=most) {
            if self.function.statements_left > 0 {
                self.function.statements_left -= 1;
                pick(&mut self.rng, &self.style.statements)(self);
            }
        }
    }
}
