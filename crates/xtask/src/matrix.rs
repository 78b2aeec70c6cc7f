//! The operation matrix: every operation at every type, each in a kernel of its own.
//!
//! A kernel applies its operation to loaded operands, to constants, and to mixtures of the two,
//! since each takes another path through a compiler. Its threads try all pairs of edge values and
//! then random ones.

mod amdgcn;
mod arithmetic;
mod chains;
mod movement;
mod nvvm;
mod opencl;
mod rarities;
mod x86;

use crate::case::Case;
use crate::compiler::TRIPLE;
use crate::target::Target;
use crate::types::{FLOATS, INTEGERS, LANE_COUNTS, Lane, Ty, pick};
use fastrand::Rng;
pub use opencl::with_builtins;

const MOST_THREADS: u32 = 256;
const MIXED_INSTANCES: usize = 6;
const CONSTANT_INSTANCES: usize = 4;
/// Widths just past a register, and lanes that do not fill the last one.
const AWKWARD_TYPES: [Ty; 8] = [
    Lane::Int(3).times(1),
    Lane::Int(33).times(1),
    Lane::Int(48).times(1),
    Lane::Int(65).times(1),
    Lane::Int(4).times(2),
    Lane::Int(8).times(7),
    Lane::Int(8).times(12),
    Lane::Half.times(6),
];

/// The values that an operand may have.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Domain {
    Any,
    NotZero,
    NotZeroOrMinusOne,
    NotMinimum,
    Below(u32),
}

impl Domain {
    fn admit(self, lane: Lane, value: u128) -> u128 {
        match self {
            Self::NotZero | Self::NotZeroOrMinusOne if value == 0 => 3 & lane.mask(),
            Self::NotZeroOrMinusOne if value == lane.mask() => value.wrapping_sub(9) & lane.mask(),
            Self::NotMinimum if value == lane.sign() => value >> 1,
            Self::Below(limit) => value % u128::from(limit),
            _ => value,
        }
    }
}

/// An operation. Its code reads `$a`, `$b` and `$c` and defines `%r#`, and `%s#` if it has a second
/// result. `#` stands for the number of the instance, and `$d` for 256 bytes that the thread owns.
pub struct Probe {
    pub name: String,
    operands: Vec<(Ty, Domain)>,
    results: Vec<Ty>,
    code: String,
    globals: String,
    /// More kernel parameters, each after a comma.
    parameters: String,
}

impl Probe {
    fn new(name: &str, operands: &[Ty], results: &[Ty], code: String) -> Self {
        let words: Vec<&str> = name.split_whitespace().collect();
        Self {
            name: format!("{}.{}", words.join("-"), operands[0].suffix()),
            operands: operands.iter().map(|&ty| (ty, Domain::Any)).collect(),
            results: results.to_vec(),
            code,
            globals: String::new(),
            parameters: String::new(),
        }
    }

    fn restrict(mut self, operand: usize, domain: Domain) -> Self {
        self.operands[operand].1 = domain;
        self
    }

    fn with_globals(self, globals: String) -> Self {
        Self { globals, ..self }
    }

    pub fn case(&self, seed: u64, cpu: &str) -> Case {
        let seed = self.name.bytes().fold(seed, |hash, byte| {
            (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
        });
        let mut rng = Rng::with_seed(seed);
        let inputs = self.inputs(&mut rng);
        let (mut code, mut offset) = (String::new(), 0);
        for (&(ty, _), name) in self.operands.iter().zip(["a", "b", "c"]) {
            let (wide, cast) = (
                ty.padded(),
                if ty == ty.padded() {
                    "bitcast"
                } else {
                    "trunc"
                },
            );
            code += &format!(
                "%{name}.at = getelementptr i8, ptr %in, i32 {offset}
                %{name}.wide = load {wide}, ptr %{name}.at, align 16
                %{name} = {cast} {wide} %{name}.wide to {ty}\n"
            );
            offset += slot_size(wide);
        }
        let mixed = if self.operands.len() > 1 {
            MIXED_INSTANCES
        } else {
            0
        };
        let mut output_size = if self.code.contains("$d") { 256 } else { 0 };
        for instance in 0..1 + mixed + CONSTANT_INSTANCES {
            let mut text = self.code.replace("$d", "%out") + "\n";
            for (index, (&(ty, domain), name)) in
                self.operands.iter().zip(["a", "b", "c"]).enumerate()
            {
                // The last operand is the one that is most often constant in real code.
                let constant = [self.operands.len() - 1, 1, 0][instance % 3];
                let operand = if instance > mixed || instance > 0 && index == constant {
                    let is_splat = rng.bool();
                    let mut draw = || domain.admit(ty.lane, ty.lane.random(&mut rng));
                    if is_splat {
                        ty.splat(draw())
                    } else {
                        ty.literal(draw)
                    }
                } else {
                    format!("%{name}")
                };
                text = text.replace(&format!("${name}"), &operand);
            }
            for (&ty, name) in self.results.iter().zip(["%r#", "%s#"]) {
                text += &observe(ty, name, &mut output_size, &mut rng);
            }
            code += &text.replace('#', &instance.to_string());
        }
        let (globals, parameters) = (&self.globals, &self.parameters);
        let text = format!(
            "target triple = \"{TRIPLE}\"
            {globals}
            define ptx_kernel void @test(ptr %inputs, ptr %outputs{parameters}) {{
            entry:
            %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
            %in = getelementptr [{offset} x i8], ptr %inputs, i32 %thread
            %out = getelementptr [{output_size} x i8], ptr %outputs, i32 %thread
            {code}ret void
            }}"
        );
        Case {
            ir: text.lines().flat_map(|line| [line.trim(), "\n"]).collect(),
            cpu: cpu.to_owned(),
            inputs,
            output_size,
        }
    }

    fn inputs(&self, rng: &mut Rng) -> Vec<Vec<u8>> {
        let lanes = self.operands[0].0.lanes;
        let edges: Vec<_> = self
            .operands
            .iter()
            .map(|operand| operand.0.lane.edges())
            .collect();
        let pairs: usize = edges.iter().take(2).map(Vec::len).product();
        let mut records = vec![Vec::new(); MOST_THREADS.div_ceil(lanes) as usize];
        for (thread, record) in records.iter_mut().enumerate() {
            for (index, &(ty, domain)) in self.operands.iter().enumerate() {
                let end = record.len() + slot_size(ty.padded());
                for number in (0..ty.lanes as usize).map(|lane| thread * lanes as usize + lane) {
                    let value = match index {
                        0 if number < pairs => edges[0][number % edges[0].len()],
                        1 if number < pairs => edges[1][number / edges[0].len()],
                        _ => ty.lane.random(rng),
                    };
                    // Garbage above an odd width shows a missing extension.
                    let value = domain.admit(ty.lane, value) | rng.u128(..) & !ty.lane.mask();
                    record.extend(&value.to_le_bytes()[..ty.padded().scalar().store_size()]);
                }
                record.resize(end, 0);
            }
        }
        records
    }
}

pub fn slot_size(ty: Ty) -> usize {
    ty.store_size().next_multiple_of(16)
}

/// Stores a value to the next slot of the output. Extending it shows stray bits above its width.
pub fn observe(ty: Ty, name: &str, offset: &mut usize, rng: &mut Rng) -> String {
    let (wide, cast) = match ty.lane {
        Lane::Int(bits @ ..64) if ty != ty.padded() || rng.bool() => (
            ty.of_int(if bits < 32 { 32 } else { 64 }),
            pick(rng, &["zext", "sext"]),
        ),
        _ => (ty, "bitcast"),
    };
    let code = format!(
        "{name}.wide = {cast} {ty} {name} to {wide}
        {name}.at = getelementptr i8, ptr %out, i32 {offset}
        store {wide} {name}.wide, ptr {name}.at, align 16\n"
    );
    *offset += slot_size(wide);
    code
}

pub fn probes(target: Target, is_uniform: bool) -> Vec<Probe> {
    let mut probes = Vec::new();
    let row = |lanes| {
        INTEGERS
            .into_iter()
            .chain(FLOATS)
            .map(move |lane| lane.times(lanes))
    };
    for ty in LANE_COUNTS.into_iter().flat_map(row).chain(AWKWARD_TYPES) {
        arithmetic::add(&mut probes, ty);
        movement::add(&mut probes, ty);
    }
    match target {
        Target::Nvptx => {
            nvvm::add(&mut probes);
            chains::add(&mut probes);
        }
        Target::Amdgpu => amdgcn::add(&mut probes, is_uniform),
        Target::Spirv => opencl::add(&mut probes),
        Target::X86 => x86::add(&mut probes),
    }
    rarities::add(&mut probes);
    if !target.has_call_stack() {
        let needs_stack = ["table-of-functions", "dynamic-alloca"];
        probes.retain(|probe| !needs_stack.iter().any(|name| probe.name.starts_with(name)));
    }
    if target == Target::Amdgpu {
        // A kernel's arguments are in constant memory there.
        probes.retain(|probe| !probe.name.starts_with("kernel-byval-written"));
    }
    if target == Target::X86 {
        // There are no kernels, and nothing is emitted for a definition that is made elsewhere.
        let others = ["kernel-", "available_externally"];
        probes.retain(|probe| !others.iter().any(|other| probe.name.starts_with(other)));
    }
    probes
}
