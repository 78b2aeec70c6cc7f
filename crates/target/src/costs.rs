//! What vector instructions cost, in machine instructions.

use crate::Arch;

/// Each level has all that those before it have.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
enum Level {
    /// A GPU, where a lane has a register to itself unless it is narrower than 32 bits.
    Packed,
    Sse2,
    /// With byte shuffles and blends.
    Sse4,
    /// With 256-bit floats.
    Avx,
    Avx2,
    Avx512,
}

const X86_LEVELS: [(Level, &[&str], &[&str]); 4] = [
    (
        Level::Avx512,
        &["avx512"],
        &[
            "x86-64-v4",
            "skylake-avx512",
            "skx",
            "cascadelake",
            "cooperlake",
            "cannonlake",
            "icelake",
            "tigerlake",
            "rocketlake",
            "sapphirerapids",
            "emeraldrapids",
            "graniterapids",
            "znver4",
            "znver5",
        ],
    ),
    (
        Level::Avx2,
        &["avx2"],
        &[
            "x86-64-v3",
            "haswell",
            "core-avx2",
            "broadwell",
            "skylake",
            "alderlake",
            "raptorlake",
            "meteorlake",
            "arrowlake",
            "lunarlake",
            "znver",
        ],
    ),
    (
        Level::Avx,
        &["avx", "fma", "f16c"],
        &["sandybridge", "ivybridge", "corei7-avx", "bdver", "btver2"],
    ),
    (
        Level::Sse4,
        &["sse4", "ssse3"],
        &[
            "x86-64-v2",
            "penryn",
            "nehalem",
            "westmere",
            "corei7",
            "silvermont",
        ],
    ),
];

/// The bits and the number of a vector's lanes, and whether they are floats.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub bits: u32,
    pub lanes: u32,
    pub has_floats: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct VectorCosts(Level);

/// A shuffle's mask over lanes that are `factor` times as wide. `u32::MAX` is a poison lane, which
/// may become any other.
pub fn widen_mask(mask: &[u32], factor: u32) -> Option<Vec<u32>> {
    let group = |lanes: &[u32]| {
        let mut picks = (0..).zip(lanes).filter(|&(_, &lane)| lane != u32::MAX);
        let wide = picks
            .clone()
            .next()
            .map_or(u32::MAX, |(_, lane)| lane / factor);
        (lanes.len() == factor as usize && picks.all(|(at, &lane)| lane == wide * factor + at))
            .then_some(wide)
    };
    mask.chunks(factor as usize).map(group).collect()
}

impl VectorCosts {
    /// A machine that is not known is taken to have 128-bit vectors and any shuffle of them.
    pub fn new(arch: Arch, cpu: &str, features: &str) -> Self {
        let enabled = features.split(',').filter(|name| !name.starts_with('-'));
        let enabled = enabled.map(|name| name.trim_start_matches('+'));
        let has = |(_, families, cpus): &(Level, &[&str], &[&str])| {
            cpus.iter().any(|name| cpu.starts_with(name))
                || (enabled.clone())
                    .any(|name| families.iter().any(|family| name.starts_with(family)))
        };
        Self(match arch {
            _ if arch.is_gpu() => Level::Packed,
            Arch::X86_64 => X86_LEVELS
                .into_iter()
                .find(has)
                .map_or(Level::Sse2, |row| row.0),
            _ => Level::Sse4,
        })
    }

    fn register_bits(self) -> u32 {
        match self.0 {
            Level::Packed => 32,
            Level::Sse2 | Level::Sse4 => 128,
            Level::Avx | Level::Avx2 => 256,
            Level::Avx512 => 512,
        }
    }

    /// The bits that a lane takes in a register.
    fn slot_bits(self, shape: Shape) -> u32 {
        match shape.bits {
            1 if self.0 == Level::Packed => 32,
            bits => bits
                .next_power_of_two()
                .clamp(8, self.register_bits().min(128)),
        }
    }

    /// Of an operation that works lane by lane.
    pub fn operation(self, shape: Shape) -> u32 {
        let lanes_at_once = match self.0 {
            Level::Packed => 1 + u32::from(shape.bits == 16 && shape.has_floats),
            _ if shape.bits > 64 => 1,
            Level::Avx if !shape.has_floats => 128 / self.slot_bits(shape),
            _ => self.register_bits() / self.slot_bits(shape),
        };
        shape.lanes.div_ceil(lanes_at_once)
    }

    /// Of moving one lane out of a vector, or into one.
    pub fn lane_move(self, shape: Shape, lane: u32) -> u32 {
        let (bits, start) = (
            self.slot_bits(shape),
            self.slot_bits(shape) * lane % self.register_bits(),
        );
        match self.0 {
            Level::Packed => u32::from(bits < 32),
            _ if start == 0 => u32::from(!shape.has_floats),
            Level::Sse2 if !shape.has_floats && bits != 16 => 2,
            _ => 1 + u32::from(start >= 128),
        }
    }

    /// Of rearranging the lanes of one register.
    fn permutation(self, bits: u32, crosses_halves: bool) -> u32 {
        match self.0 {
            Level::Sse2 if bits < 32 => 64 / bits,
            Level::Avx if crosses_halves => 3,
            Level::Avx2 if crosses_halves && bits < 32 => 3,
            _ => 1,
        }
    }

    /// Of a shuffle of two vectors of this shape.
    pub fn shuffle(self, source: Shape, mask: &[u32]) -> u32 {
        let bits = self.slot_bits(source);
        let (per_register, per_block) =
            (self.register_bits() / bits, (128 / bits).min(source.lanes));
        if per_register == 1 {
            return 0;
        }
        let mut kept_whole = Vec::new();
        let mut of_register = |lanes: &[u32]| {
            let (mut registers, mut is_in_place, mut crosses_halves) = (Vec::new(), true, false);
            for (at, &lane) in (0..).zip(lanes).filter(|&(_, &lane)| lane != u32::MAX) {
                let (side, lane) = (lane / source.lanes, lane % source.lanes);
                registers.push((side, lane / per_register));
                is_in_place &= lane % per_register == at;
                crosses_halves |= lane % per_register * bits / 128 != at * bits / 128;
            }
            registers.sort_unstable();
            registers.dedup();
            let count = registers.len() as u32;
            let moves_blocks = per_block < per_register && widen_mask(lanes, per_block).is_some();
            match registers[..] {
                [] => 0,
                [only] if is_in_place && !kept_whole.contains(&only) => {
                    kept_whole.push(only);
                    0
                }
                _ if moves_blocks || matches!(self.0, Level::Packed | Level::Avx512) => {
                    (count - 1).max(1)
                }
                [_] => self.permutation(bits, crosses_halves),
                _ if is_in_place => {
                    (count - 1)
                        * if self.0 == Level::Sse2 && bits < 64 {
                            2
                        } else {
                            1
                        }
                }
                _ if bits >= 32 && !crosses_halves => (count - 1) * if bits == 32 { 2 } else { 1 },
                _ => count * self.permutation(bits, crosses_halves) + count - 1,
            }
        };
        mask.chunks(per_register as usize)
            .map(&mut of_register)
            .sum()
    }
}
