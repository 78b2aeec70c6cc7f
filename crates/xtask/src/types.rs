//! The scalar and vector types of generated kernels, and values that tend to expose faults.

use fastrand::Rng;
use std::fmt;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Lane {
    Int(u32),
    Half,
    BFloat,
    Float,
    Double,
}

/// A scalar if it has one lane.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Ty {
    pub lane: Lane,
    pub lanes: u32,
}

pub const INTEGERS: [Lane; 7] = [
    Lane::Int(1),
    Lane::Int(8),
    Lane::Int(16),
    Lane::Int(20),
    Lane::Int(32),
    Lane::Int(64),
    Lane::Int(128),
];
pub const FLOATS: [Lane; 4] = [Lane::Half, Lane::BFloat, Lane::Float, Lane::Double];
pub const LANE_COUNTS: [u32; 5] = [1, 2, 3, 4, 8];
pub const INT_PREDICATES: [&str; 10] = [
    "eq", "ne", "ugt", "uge", "ult", "ule", "sgt", "sge", "slt", "sle",
];
pub const FLOAT_PREDICATES: [&str; 16] = [
    "false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord", "uno", "ueq", "ugt", "uge", "ult",
    "ule", "une", "true",
];

pub fn pick<T: Copy>(rng: &mut Rng, options: &[T]) -> T {
    options[rng.usize(..options.len())]
}

impl Lane {
    pub fn bits(self) -> u32 {
        match self {
            Self::Int(bits) => bits,
            Self::Half | Self::BFloat => 16,
            Self::Float => 32,
            Self::Double => 64,
        }
    }

    pub fn is_int(self) -> bool {
        matches!(self, Self::Int(_))
    }

    pub const fn times(self, lanes: u32) -> Ty {
        Ty { lane: self, lanes }
    }

    pub fn mask(self) -> u128 {
        u128::MAX >> (128 - self.bits())
    }

    pub fn sign(self) -> u128 {
        1 << (self.bits() - 1)
    }

    fn fraction_bits(self) -> u32 {
        match self {
            Self::Int(_) => 0,
            Self::Half => 10,
            Self::BFloat => 7,
            Self::Float => 23,
            Self::Double => 52,
        }
    }

    /// The float `2^power`, or the nearest of zero and infinity.
    pub fn power_of_two(self, power: i32) -> u128 {
        let top = (self.mask() >> (1 + self.fraction_bits())) as i32;
        ((top / 2 + power).clamp(0, top) as u128) << self.fraction_bits()
    }

    /// Values of which every pair is worth trying.
    pub fn edges(self) -> Vec<u128> {
        let (mask, sign, width) = (self.mask(), self.sign(), u128::from(self.bits()));
        let mut edges = if self.is_int() {
            let half = 1 << (width / 2);
            vec![
                0,
                1,
                2,
                7,
                width - 1,
                half - 1,
                half,
                sign - 1,
                sign,
                sign + 1,
                mask - 1,
                mask,
            ]
        } else {
            let (one, infinity, least) = (
                self.power_of_two(0),
                self.power_of_two(1 << 12),
                1 << self.fraction_bits(),
            );
            let (two_and_a_half, quiet) =
                (self.power_of_two(1) | (least / 4), infinity | (least / 2));
            let small = [
                0,
                sign,
                1,
                sign | (least - 1),
                self.power_of_two(-1) - 1,
                one,
                sign | one,
            ];
            [
                &small[..],
                &[
                    two_and_a_half,
                    infinity - 1,
                    infinity,
                    sign | infinity,
                    quiet,
                    infinity | 1,
                ],
            ]
            .concat()
        };
        edges.iter_mut().for_each(|edge| *edge &= mask);
        edges.sort_unstable();
        edges.dedup();
        edges
    }

    /// Often an edge, a small number, or a pattern that lies on a tie when it is rounded.
    pub fn random(self, rng: &mut Rng) -> u128 {
        let (any, width) = (rng.u128(..), self.bits());
        let nudge = pick(rng, &[0, 0, 1, u128::MAX]);
        let bit = |rng: &mut Rng, below: u32| 1u128 << rng.u32(..below);
        let value = match (self.is_int(), rng.u32(..8)) {
            (_, 0) => pick(rng, &self.edges()),
            (true, 1) => any % 9,
            (true, 2) => (any % 40).wrapping_sub(8),
            (true, 3) => bit(rng, width).wrapping_add(nudge),
            (true, 4) => {
                let top = bit(rng, width);
                let tie = (top | top >> pick(rng, &[8, 11, 24, 53])).wrapping_add(nudge);
                if rng.bool() { tie } else { tie.wrapping_neg() }
            }
            (true, 5) => (any & self.mask()) >> rng.u32(..width),
            (_, 6) | (true, _) => any,
            (false, kind) => {
                let power = match kind {
                    1..4 => rng.i32(-3..8),
                    4 => pick(
                        rng,
                        &[
                            7, 8, 15, 16, 19, 20, 22, 23, 24, 31, 32, 51, 52, 53, 63, 64, 127,
                        ],
                    ),
                    5 => pick(rng, &[-150, -134, -127, -25, -15, 0, 11, 15, 127]) + rng.i32(0..2),
                    _ => rng.i32(-30..130),
                };
                let (least, kept) = (
                    1 << self.fraction_bits(),
                    pick(rng, &[0, 1, 2, 3, 8, 11, 24, 52]),
                );
                let fraction = any & (least - 1) & !((least - 1) >> kept);
                (self.power_of_two(power) | fraction).wrapping_add(nudge) ^ any & self.sign()
            }
        };
        value & self.mask()
    }

    pub fn literal(self, bits: u128) -> String {
        let unused = 128 - self.bits();
        match self {
            Self::Int(1) => (bits & 1 == 1).to_string(),
            Self::Int(_) => ((bits << unused) as i128 >> unused).to_string(),
            Self::Half => format!("0xH{bits:04X}"),
            Self::BFloat => format!("0xR{bits:04X}"),
            // Converting on the host would quiet a signaling NaN.
            Self::Float if f32::from_bits(bits as u32).is_nan() => {
                format!(
                    "0x{:016X}",
                    bits >> 31 << 63 | 0x7ff << 52 | (bits & 0x7f_ffff) << 29
                )
            }
            Self::Float => format!(
                "0x{:016X}",
                f64::from(f32::from_bits(bits as u32)).to_bits()
            ),
            Self::Double => format!("0x{bits:016X}"),
        }
    }
}

impl fmt::Display for Lane {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(bits) => write!(f, "i{bits}"),
            Self::Half => f.write_str("half"),
            Self::BFloat => f.write_str("bfloat"),
            Self::Float => f.write_str("float"),
            Self::Double => f.write_str("double"),
        }
    }
}

impl Ty {
    pub const BOOL: Self = Lane::Int(1).times(1);
    pub const I32: Self = Lane::Int(32).times(1);

    /// The same shape, of integers.
    pub fn of_int(self, bits: u32) -> Self {
        Lane::Int(bits).times(self.lanes)
    }

    pub fn scalar(self) -> Self {
        self.lane.times(1)
    }

    pub fn bits(self) -> u32 {
        self.lane.bits() * self.lanes
    }

    pub fn store_size(self) -> usize {
        self.bits().div_ceil(8) as usize
    }

    /// This type, with lanes widened until each is a power of two of bytes.
    pub fn padded(self) -> Self {
        match self.lane {
            Lane::Int(bits) => self.of_int(bits.next_power_of_two().max(8)),
            _ => self,
        }
    }

    /// As in the name of an intrinsic.
    pub fn suffix(self) -> String {
        let lane = match self.lane {
            Lane::Int(bits) => format!("i{bits}"),
            Lane::BFloat => "bf16".to_owned(),
            float => format!("f{}", float.bits()),
        };
        if self.lanes == 1 {
            lane
        } else {
            format!("v{}{lane}", self.lanes)
        }
    }

    pub fn literal(self, mut lane_bits: impl FnMut() -> u128) -> String {
        if self.lanes == 1 {
            return self.lane.literal(lane_bits());
        }
        let lanes =
            (0..self.lanes).map(|_| format!("{} {}", self.lane, self.lane.literal(lane_bits())));
        format!("<{}>", lanes.collect::<Vec<_>>().join(", "))
    }

    pub fn splat(self, bits: u128) -> String {
        self.literal(|| bits)
    }
}

impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.lanes {
            1 => self.lane.fmt(f),
            lanes => write!(f, "<{lanes} x {}>", self.lane),
        }
    }
}
