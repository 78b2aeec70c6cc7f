//! Seeded launches for a kernel of which only the signature is known.
//!
//! Most guesses run out of bounds or do nothing. The caller tries them and keeps those that work.

use crate::machine::{Argument, Buffer, Entry, Pointee, Workload, passed_in_memory};
use crate::types::{Lane, pick};
use anyhow::{Context, Result, bail};
use fastrand::Rng;

use ferrocast_interp::Grid;
use ferrocast_ir::{FloatFormat, GlobalId, Module, Type, TypeKind};
use ferrocast_target::nvptx;

const BUFFER_SIZE: usize = 1 << 18;
const CONSTANT_BUFFER_SIZE: usize = 1 << 14;

const SHARED_ARGUMENT_SIZE: u64 = 8 << 10;
const MOST_STEPS: u64 = 4_000_000;

#[derive(Clone, Copy)]
enum Filling {
    Zero,
    Bytes,
    /// Integers of this many bytes, below a limit.
    Small(usize, u64),
    /// 32-bit integers that ascend in small steps, as row offsets do.
    Ascending,
    /// Of modest size, so that sums stay finite.
    Floats(Lane),
}

const FILLINGS: [Filling; 9] = [
    Filling::Floats(Lane::Float),
    Filling::Floats(Lane::Half),
    Filling::Small(4, 16),
    Filling::Small(8, 16),
    Filling::Zero,
    Filling::Ascending,
    Filling::Bytes,
    Filling::Small(1, 12),
    Filling::Floats(Lane::Double),
];

fn modest_float(rng: &mut Rng, lane: Lane, may_be_negative: bool) -> u128 {
    let fraction = rng.u128(..lane.power_of_two(1) - lane.power_of_two(0));
    let sign = if may_be_negative && rng.u32(..4) == 0 {
        lane.sign()
    } else {
        0
    };
    sign | lane.power_of_two(rng.i32(-3..2)) | fraction
}

impl Filling {
    fn bytes(self, rng: &mut Rng, size: usize) -> Vec<u8> {
        let (mut bytes, mut total, may_be_negative) = (Vec::with_capacity(size), 0, rng.bool());
        while bytes.len() < size {
            let (value, width) = match self {
                Self::Zero => (0, 16),
                Self::Bytes => (rng.u128(..), 16),
                Self::Small(width, limit) => (rng.u64(..limit).into(), width),
                Self::Ascending => {
                    total += rng.u128(..4);
                    (total, 4)
                }
                Self::Floats(lane) => (
                    modest_float(rng, lane, may_be_negative),
                    lane.bits() as usize / 8,
                ),
            };
            bytes.extend(&value.to_le_bytes()[..width]);
        }
        bytes
    }
}

pub fn is_image(module: &Module, ty: Type) -> bool {
    matches!(module.types[ty], TypeKind::Target { name, .. } if &module.symbols[name] == b"spirv.Image")
}

struct Guess<'m> {
    module: &'m Module,
    rng: Rng,
    /// What all buffers hold and all sizes are, apart from a percentage of exceptions.
    filling: Filling,
    size: u64,
    exceptions: u32,
    buffers: Vec<Buffer>,
    shared_end: u64,
}

const SIZES: [u64; 12] = [64, 16, 128, 8, 32, 4, 3, 1, 256, 0, 100, 1024];

impl Guess<'_> {
    fn usual_or<T: Copy>(&mut self, usual: T, options: &[T]) -> T {
        if self.rng.u32(..100) < self.exceptions {
            pick(&mut self.rng, options)
        } else {
            usual
        }
    }

    fn pointee(&mut self, space: u32) -> Pointee {
        if space == nvptx::SHARED {
            self.shared_end += SHARED_ARGUMENT_SIZE;
            return Pointee::Shared(self.shared_end - SHARED_ARGUMENT_SIZE);
        }
        let size = if space == nvptx::CONSTANT {
            CONSTANT_BUFFER_SIZE
        } else {
            BUFFER_SIZE
        };
        let bytes = self
            .usual_or(self.filling, &FILLINGS)
            .bytes(&mut self.rng, size);
        self.buffers.push(Buffer {
            bytes,
            space,
            is_image: false,
        });
        Pointee::Buffer(self.buffers.len() - 1)
    }

    fn argument(&mut self, ty: Type) -> Result<Argument> {
        let (module, types) = (self.module, &self.module.types);
        let mut argument = Argument {
            bytes: vec![0; module.alloc_size(ty) as usize],
            pointers: Vec::new(),
        };
        let mut pending = vec![(ty, 0)];
        while let Some((ty, offset)) = pending.pop() {
            let bits = match (types.space(ty), types.int_bits(ty), types.float_format(ty)) {
                (Some(space), ..) => {
                    argument.pointers.push((offset, self.pointee(space)));
                    continue;
                }
                (_, Some(..=8), _) => self.rng.u128(..2),
                (_, Some(_), _) => self.usual_or(self.size, &SIZES).into(),
                (.., Some(FloatFormat::Half)) => modest_float(&mut self.rng, Lane::Half, false),
                (.., Some(FloatFormat::BFloat)) => modest_float(&mut self.rng, Lane::BFloat, false),
                (.., Some(FloatFormat::Single)) => modest_float(&mut self.rng, Lane::Float, false),
                (.., Some(FloatFormat::Double)) => modest_float(&mut self.rng, Lane::Double, false),
                // An image or a sampler.
                _ if matches!(types[ty], TypeKind::Target { .. }) => {
                    argument.pointers.push((
                        offset,
                        match is_image(module, ty) {
                            true => self.pointee(nvptx::GLOBAL),
                            false => Pointee::Sampler,
                        },
                    ));
                    continue;
                }
                _ => {
                    let Some(count) = types.member_count(ty) else {
                        bail!("a parameter has a type that no launch can pass");
                    };
                    let member = |index| {
                        Some((
                            types.member(ty, index)?,
                            offset + module.member_offset(ty, index) as usize,
                        ))
                    };
                    pending.extend((0..count).filter_map(member));
                    continue;
                }
            };
            let slot = &mut argument.bytes[offset..][..module.store_size(ty) as usize];
            slot.iter_mut()
                .zip(bits.to_le_bytes())
                .for_each(|(to, from)| *to = from);
        }
        Ok(argument)
    }

    fn block_shape(&mut self, entry: &Entry) -> [u32; 3] {
        let limit = entry.most_threads;
        let shapes = [
            [64, 1, 1],
            [128, 1, 1],
            [32, 1, 1],
            [256, 1, 1],
            [8, 8, 1],
            [16, 16, 1],
            [4, 4, 4],
            [1, 1, 1],
        ];
        let allowed: Vec<[u32; 3]> = shapes
            .into_iter()
            .filter(|shape| shape.iter().product::<u32>() <= limit)
            .collect();
        entry
            .required_threads
            .unwrap_or_else(|| pick(&mut self.rng, &allowed))
    }
}

/// The first attempts are uniform, and later ones are more and more mixed.
pub fn guess(
    module: &Module,
    kernel: GlobalId,
    entry: &Entry,
    seed: u64,
    attempt: usize,
) -> Result<Workload> {
    let mut rng = Rng::with_seed(Rng::with_seed(seed).u64(..) ^ attempt as u64);
    let (filling, size) = (
        FILLINGS[attempt % 6],
        pick(&mut rng, &SIZES[..5 + attempt.min(24) / 4]),
    );
    let exceptions = [0, 25, 25, 60][(attempt / 6).min(3 - attempt % 2)];
    let mut guess = Guess {
        module,
        rng,
        filling,
        size,
        exceptions,
        buffers: Vec::new(),
        shared_end: 0,
    };
    let global = &module[kernel];
    let (_, parameters, _) = module
        .types
        .signature(global.value_type)
        .context("no function")?;
    let mut arguments = Vec::new();
    for (index, &ty) in parameters.iter().enumerate() {
        arguments.push(guess.argument(passed_in_memory(module, kernel, index).unwrap_or(ty))?);
        if let Some(buffer) = guess
            .buffers
            .last_mut()
            .filter(|_| entry.images.contains(&index))
        {
            buffer.bytes = FILLINGS[0].bytes(&mut guess.rng, BUFFER_SIZE);
            buffer.is_image = true;
        }
    }
    let blocks = [guess.rng.u32(1..3), 1, 1];
    let grid = Grid {
        blocks,
        threads: guess.block_shape(entry),
        dynamic_shared: entry.shared_room,
    };
    Ok(Workload {
        kernel: entry.name.clone(),
        grid,
        buffers: guess.buffers,
        arguments,
        // On AMD's chips a step is a whole wave's.
        most_steps: if module.triple.starts_with("amdgcn") {
            MOST_STEPS / 16
        } else {
            MOST_STEPS
        },
        wave_size: entry.wave_size,
    })
}
