//! Matrix products: MFMA, its sparse form, and WMMA. A sum is computed as a double and rounded once.

use super::numbers::{Minifloat, canonical, extend};
use super::wave::Wave;
use crate::ieee::{Format, Rounding};
use ferrocast_gcn::{Extra, Flags, Inst, Operand};

#[derive(Clone, Copy)]
enum Element {
    Float(Format),
    Mini(Minifloat),
    Integer { width: u32, is_signed: bool },
}

impl Element {
    fn named(name: &str, is_signed: bool) -> Self {
        match name {
            "f16" => Self::Float(Format::Half),
            "bf16" => Self::Float(Format::BFloat),
            "xf32" => Self::Float(Format::Tensor),
            "f32" => Self::Float(Format::Single),
            "f64" => Self::Float(Format::Double),
            "fp8" => Self::Mini(Minifloat::FP8),
            "bf8" => Self::Mini(Minifloat::BF8),
            "i32" => Self::Integer {
                width: 32,
                is_signed: true,
            },
            "iu4" => Self::Integer {
                width: 4,
                is_signed,
            },
            _ => Self::Integer {
                width: 8,
                is_signed: is_signed || name == "i8",
            },
        }
    }

    fn width(self) -> usize {
        match self {
            Self::Float(format) => format.sign().ilog2() as usize + 1,
            Self::Mini(_) => 8,
            Self::Integer { width, .. } => width as usize,
        }
    }

    fn bits(self, sum: f64, clamps: bool) -> u64 {
        match self {
            Self::Float(format) => canonical(format, format.round(sum, Rounding::Even)),
            _ if clamps => (sum as i32 as u32).into(),
            _ => (sum as i64 as u32).into(),
        }
    }
}

/// What a name such as `v_mfma_f32_32x32x4_2b_f16` says.
struct Shape {
    /// The result is square.
    size: usize,
    depth: usize,
    blocks: usize,
    factors: [Element; 2],
    sum: Element,
}

impl Shape {
    fn of(inst: &Inst) -> Self {
        let parts: Vec<&str> = inst.op.name().split('_').collect();
        let sizes: Vec<usize> = parts[3].split('x').flat_map(str::parse).collect();
        let blocks = parts[4]
            .strip_suffix('b')
            .and_then(|count| count.parse().ok());
        let types = &parts[4 + usize::from(blocks.is_some())..];
        Self {
            size: sizes[0],
            depth: sizes[2],
            blocks: blocks.unwrap_or(1),
            factors: [0, 1].map(|at| {
                Element::named(types[at % types.len()], inst.modifiers.neg >> at & 1 == 1)
            }),
            sum: Element::named(parts[2], true),
        }
    }

    /// The item and the lane that hold an element of an MFMA result.
    fn place(&self, block: usize, row: usize, column: usize) -> (usize, usize) {
        let (size, is_double) = (self.size, self.sum.width() == 64);
        if is_double && size == 4 {
            return (0, 16 * row + 4 * block + column);
        }
        let height = if is_double { 1 } else { 4 };
        let blocks_per_item = 64usize.div_ceil(size * size / height);
        let groups_per_item = 64 / blocks_per_item / size;
        let groups = size / (height * groups_per_item);
        (
            row % height
                + height * (row / (height * groups_per_item) + groups * (block / blocks_per_item)),
            column
                + size
                    * (row / height % groups_per_item
                        + groups_per_item * (block % blocks_per_item)),
        )
    }
}

/// The lane that supplies B under a `blgp` pattern.
fn broadcast(pattern: u8, lane: usize) -> usize {
    match pattern {
        0 => lane,
        1 => lane % 32,
        2 => lane % 32 + 32,
        3 => (lane + 16) % 64,
        _ => lane % 16 + 16 * usize::from(pattern - 4),
    }
}

impl Wave {
    fn element(&self, operand: Operand, element: Element, item: usize, lane: usize) -> f64 {
        let width = element.width();
        let bits = match operand {
            Operand::Constant(constant) => constant.bits(),
            _ if width == 64 => {
                u64::from(self.dword(operand, 2 * item, lane))
                    | u64::from(self.dword(operand, 2 * item + 1, lane)) << 32
            }
            _ => (self.dword(operand, item * width / 32, lane) >> (item * width % 32)).into(),
        };
        match element {
            Element::Float(format) => format.value(bits & (format.sign() | format.nan())),
            Element::Mini(format) => format.value(bits as u8),
            Element::Integer { width, is_signed } => extend(bits, width, is_signed) as f64,
        }
    }

    /// A lane's items of both factors.
    fn factors(&self, inst: &Inst, shape: &Shape, counts: [usize; 2]) -> [Vec<Vec<f64>>; 2] {
        [0, 1].map(|at| {
            let items = |lane| {
                (0..counts[at])
                    .map(|item| self.element(inst.src[at], shape.factors[at], item, lane))
                    .collect()
            };
            (0..self.lane_count()).map(items).collect()
        })
    }

    pub fn multiply_matrices(&mut self, inst: &Inst) {
        let shape = Shape::of(inst);
        let sums = if self.chip.is_gfx11() {
            self.wmma(inst, &shape)
        } else {
            self.mfma(inst, &shape)
        };
        let width = shape.sum.width();
        for (item, lane, sum) in sums {
            let (bits, dword) = (
                shape.sum.bits(sum, inst.has(Flags::CLAMP)),
                item * width / 32,
            );
            let kept = match width {
                16 => self.dword(inst.dst[0], dword, lane) & 0xffff_0000 >> (16 * (item % 2)),
                _ => 0,
            };
            self.set_dword(
                inst.dst[0],
                dword,
                lane,
                kept | (bits as u32) << (item * width % 32),
            );
            if width == 64 {
                self.set_dword(inst.dst[0], dword + 1, lane, (bits >> 32) as u32);
            }
        }
    }

    /// Each item of the result, with its lane.
    fn mfma(&self, inst: &Inst, shape: &Shape) -> Vec<(usize, usize, f64)> {
        let &Shape {
            size,
            depth,
            blocks,
            ..
        } = shape;
        let (cbsz, abid, blgp) = match inst.modifiers.extra {
            Extra::Matrix { cbsz, abid, blgp } => (cbsz, usize::from(abid), blgp),
            _ => (0, 0, 0),
        };
        let (is_sparse, is_double) = (inst.op.name().contains("smfmac"), shape.sum.width() == 64);
        let sign = |bit: u8| {
            if is_double && blgp >> bit & 1 == 1 {
                -1.0
            } else {
                1.0
            }
        };
        let (groups, per_lane) = (64 / (size * blocks), depth * size * blocks / 64);
        let held = per_lane >> usize::from(is_sparse);
        let [a, b] = self.factors(inst, shape, [held, per_lane]);
        let mut sums = Vec::new();
        for index in 0..blocks * size * size {
            let (block, row, column) = (index / size / size, index / size % size, index % size);
            let (item, lane) = shape.place(block, row, column);
            let mut sum = sign(2)
                * self.element(
                    if is_sparse { inst.dst[0] } else { inst.src[2] },
                    shape.sum,
                    item,
                    lane,
                );
            let left_block = if is_sparse || cbsz == 0 {
                block
            } else {
                (block >> cbsz << cbsz | abid) % blocks
            };
            for group in 0..groups {
                let left = row + size * (left_block + blocks * group);
                let right = broadcast(
                    if is_double { 0 } else { blgp },
                    column + size * (block + blocks * group),
                );
                let set = if cbsz == 0 { abid * 2 * held % 32 } else { 0 };
                let indices = if is_sparse {
                    self.dword(inst.src[2], 0, left) as usize >> set
                } else {
                    0
                };
                for (at, value) in a[left].iter().enumerate() {
                    let other = if is_sparse {
                        at / 2 * 4 + (indices >> (2 * at) & 3)
                    } else {
                        at
                    };
                    sum = (sign(0) * sign(1) * value).mul_add(b[right][other], sum);
                }
            }
            sums.push((item, lane, sum));
        }
        sums
    }

    fn wmma(&self, inst: &Inst, shape: &Shape) -> Vec<(usize, usize, f64)> {
        let ([a, b], groups) = (self.factors(inst, shape, [16, 16]), self.lane_count() / 16);
        let modifiers = &inst.modifiers;
        let is_float = matches!(shape.sum, Element::Float(_));
        let sign = |mask: u8| {
            if is_float && (mask ^ mask >> 1) & 1 == 1 {
                -1.0
            } else {
                1.0
            }
        };
        let sum_at = |index: usize| {
            let (row, column) = (index / 16, index % 16);
            let (register, first) = (row / groups, row % groups * 16);
            let item = if shape.sum.width() == 16 {
                2 * register + usize::from(modifiers.op_sel >> 2 & 1)
            } else {
                register
            };
            let mut sum = self.element(inst.src[2], shape.sum, item, first + column);
            sum = if modifiers.neg_hi & 4 != 0 {
                sum.abs()
            } else {
                sum
            } * sign(modifiers.neg >> 2);
            // Every sixteen lanes must hold the same factors, so each group reads its own.
            for (at, (left, right)) in a[first + row].iter().zip(&b[first + column]).enumerate() {
                sum += left * right * sign([modifiers.neg, modifiers.neg_hi][at % 2]);
            }
            (item, first + column, sum)
        };
        (0..256).map(sum_at).collect()
    }
}
