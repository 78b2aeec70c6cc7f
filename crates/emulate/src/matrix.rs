//! `ldmatrix`, `stmatrix`, `mma` and `wgmma`.
//!
//! In every fragment, lane `4 * row + quarter` holds the `quarter`-th piece of a row. Products are
//! summed in double precision and rounded once; hardware leaves the order and rounding open.

use crate::ieee::Rounding;
use crate::instruction::{Address, Instruction, Slot};
use crate::memory::{Access, Memory, from_bytes, to_bytes};
use crate::thread::Thread;
use crate::types::{Type, mask};
use crate::{Error, Result};

/// The lane, and the half of its register, that holds an element of an 8 by 8 tile.
fn holder(row: usize, column: usize, transposed: bool) -> (usize, usize) {
    let (row, column) = if transposed {
        (column, row)
    } else {
        (row, column)
    };
    (4 * row + column / 2, column % 2)
}

pub fn load(
    instruction: &Instruction,
    from: Address,
    transposed: bool,
    lanes: &mut [Thread],
    memory: &mut Memory,
) -> Result<()> {
    let mut tiles = [[0; 32]; 4];
    for (index, lane) in lanes
        .iter_mut()
        .enumerate()
        .take(8 * instruction.outputs.len())
    {
        let place = lane.locate(from);
        let row = memory.access(&mut lane.local, place, 16, Access::Read)?;
        for (column, element) in row.chunks(2).enumerate() {
            let (holder, half) = holder(index % 8, column, transposed);
            tiles[index / 8][holder] |= from_bytes(element) << (16 * half);
        }
    }
    for (&slot, tile) in instruction.outputs.iter().zip(tiles) {
        lanes
            .iter_mut()
            .zip(tile)
            .for_each(|(lane, value)| lane.set(slot, value));
    }
    Ok(())
}

pub fn store(
    instruction: &Instruction,
    to: Address,
    transposed: bool,
    lanes: &mut [Thread],
    memory: &mut Memory,
) -> Result<()> {
    let registers: Vec<[u64; 4]> = lanes.iter().map(|lane| lane.inputs(instruction)).collect();
    for (index, lane) in lanes
        .iter_mut()
        .enumerate()
        .take(8 * (instruction.inputs.len() - 1))
    {
        let place = lane.locate(to);
        let row = memory.access(&mut lane.local, place, 16, Access::Write)?;
        for (column, element) in row.chunks_mut(2).enumerate() {
            let (holder, half) = holder(index % 8, column, transposed);
            to_bytes(registers[holder][index / 8] >> (16 * half), element);
        }
    }
    Ok(())
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Registers,
    /// Through a descriptor. Unless transposed, elements along the depth are adjacent.
    Shared {
        transposed: bool,
    },
}

/// One warp's share of a matrix product.
#[derive(Clone, Copy)]
pub struct Product {
    pub rows: u16,
    pub columns: u16,
    pub depth: u16,
    pub factors: [Type; 2],
    pub sources: [Source; 2],
    pub saturate: bool,
}

fn number(ty: Type, bits: u64) -> f64 {
    ty.format().map_or_else(
        || ty.value(bits) as f64,
        |format| format.value(bits & mask(ty.bits)),
    )
}

fn per_register(ty: Type) -> usize {
    (32 / ty.bits).max(1) as usize
}

/// The shared address of an element, from its position across and along the contiguous direction.
fn described(descriptor: u64, transposed: bool, across: u64, along_bytes: u64) -> u64 {
    let [start, leading, stride] = [0, 16, 32].map(|shift| (descriptor >> shift & 0x3fff) << 4);
    let width = [16, 128, 64, 32][(descriptor >> 62) as usize];
    let (along_step, across_step) = if transposed && width == 16 {
        (stride, leading)
    } else {
        (leading, stride)
    };
    let address = start + across / 8 * across_step + across % 8 * width;
    let address = address + along_bytes / width * along_step + along_bytes % width;
    address ^ (address >> 7 & (width / 16 - 1)) << 4
}

impl Product {
    /// Reads `lines` rows of A or columns of B, each `depth` long, and advances `slots` past them.
    fn factor(
        self,
        which: usize,
        lines: std::ops::Range<usize>,
        slots: &mut &[Slot],
        lanes: &[Thread],
        memory: &mut Memory,
    ) -> Result<Vec<f64>> {
        let (ty, depth, count) = (self.factors[which], usize::from(self.depth), lines.len());
        let packed = per_register(ty);
        let mut values = Vec::with_capacity(count * depth);
        for (line, k) in lines.flat_map(|line| (0..depth).map(move |k| (line, k))) {
            let bits = match self.sources[which] {
                Source::Registers => {
                    let register = k / (4 * packed) * (count / 8) + line % count / 8;
                    lanes[line % 8 * 4 + k / packed % 4].get(slots[register])
                        >> ((k % packed) as u32 * ty.bits)
                }
                Source::Shared { transposed } => {
                    let (across, along) = if transposed { (k, line) } else { (line, k) };
                    let descriptor = lanes[0].get(slots[0]);
                    let address = described(
                        descriptor,
                        transposed,
                        across as u64,
                        along as u64 * ty.bytes(),
                    );
                    let bytes = memory
                        .shared
                        .get(address, ty.bytes())
                        .filter(|_| descriptor >> 49 & 7 == 0);
                    from_bytes(bytes.ok_or_else(|| {
                        Error::fault("a matrix descriptor is out of bounds or has a base offset")
                    })?)
                }
            };
            values.push(number(ty, bits));
        }
        *slots = &slots[if self.sources[which] == Source::Registers {
            count * depth / 32 / packed
        } else {
            1
        }..];
        Ok(values)
    }

    pub fn execute(
        self,
        instruction: &Instruction,
        lanes: &mut [Thread],
        warp: usize,
        memory: &mut Memory,
    ) -> Result<()> {
        let (ty, rows, depth) = (
            instruction.ty,
            usize::from(self.rows),
            usize::from(self.depth),
        );
        let in_warpgroup = self.sources[1] != Source::Registers;
        let first_row = if in_warpgroup { warp % 4 * 16 } else { 0 };
        let mut slots = instruction.inputs.as_slice();
        let a = self.factor(0, first_row..first_row + rows, &mut slots, lanes, memory)?;
        let b = self.factor(1, 0..self.columns.into(), &mut slots, lanes, memory)?;
        let addends = if in_warpgroup {
            &instruction.outputs
        } else {
            slots
        };
        let packed = per_register(ty);
        for (index, lane) in lanes.iter_mut().enumerate() {
            let adds = !in_warpgroup || lane.get(slots[0]) & 1 == 1;
            let mut results = vec![0; instruction.outputs.len()];
            for element in 0..results.len() * packed {
                let row = index / 4 + element % 4 / 2 * 8;
                let column = element / 4 * 8 + index % 4 * 2 + element % 2;
                let shift = (element % packed) as u32 * ty.bits;
                let start = if adds {
                    number(ty, lane.get(addends[element / packed]) >> shift)
                } else {
                    0.0
                };
                let terms = a[row * depth..][..depth].iter().zip(&b[column * depth..]);
                let sum = terms.fold(start, |sum, (x, y)| {
                    if ty.bits == 64 {
                        x.mul_add(*y, sum)
                    } else {
                        x * y + sum
                    }
                });
                let bits = match ty.format() {
                    Some(format) => format.round(sum, Rounding::Even),
                    None if self.saturate => ty.clamp(sum as i128),
                    None => sum as i64 as u64,
                };
                results[element / packed] |= (bits & mask(ty.bits)) << shift;
            }
            instruction
                .outputs
                .iter()
                .zip(results)
                .for_each(|(&slot, value)| lane.set(slot, value));
        }
        Ok(())
    }
}
