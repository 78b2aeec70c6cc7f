//! The registers that a physical instruction reads and writes, in one numbering.

use super::listing::Line;
use crate::code;
use ferrocast_gcn::{Chip, Flags, Inst, Op, Operand as Field, Traits};
use ferrocast_hsaco::Item;
use std::ops::Range;

pub const VCC: u16 = code::VCC as u16;
pub const M0: u16 = code::M0 as u16;
pub const EXEC: u16 = 126;
pub const FIRST_VGPR: u16 = 128;
const FIRST_AGPR: u16 = FIRST_VGPR + 256;
/// With room for a tuple that inline assembly starts at the last register.
pub const REGISTERS: usize = FIRST_AGPR as usize + 256 + 32;

/// The position of a register that no operand names.
pub const UNNAMED: u8 = 4;

#[derive(Clone, Copy, Default)]
pub struct Run {
    pub first: u16,
    pub count: u8,
    /// Which source it is. A destination that is added to counts as the third.
    pub position: u8,
}

impl Run {
    pub fn numbers(self) -> Range<usize> {
        usize::from(self.first)..usize::from(self.first) + usize::from(self.count)
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.first < other.first + u16::from(other.count)
            && other.first < self.first + u16::from(self.count)
    }
}

/// The reads fill `runs` from its start, and the writes from its end.
#[derive(Clone, Default)]
pub struct Touches {
    runs: [Run; 10],
    reads: u8,
    writes: u8,
}

fn number(field: Field) -> Option<u16> {
    Some(match field {
        Field::Sgpr(number) => number.into(),
        Field::Vgpr(number) => FIRST_VGPR + u16::from(number),
        Field::Agpr(number) => FIRST_AGPR + u16::from(number),
        Field::Vcc => VCC,
        Field::VccHi => VCC + 1,
        Field::M0 => M0,
        Field::Exec => EXEC,
        Field::ExecHi => EXEC + 1,
        _ => return None,
    })
}

impl Touches {
    pub fn reads(&self) -> &[Run] {
        &self.runs[..self.reads.into()]
    }

    pub fn writes(&self) -> &[Run] {
        &self.runs[self.runs.len() - usize::from(self.writes)..]
    }

    fn read(&mut self, first: u16, count: u8, position: u8) {
        self.runs[usize::from(self.reads)] = Run {
            first,
            count,
            position,
        };
        self.reads += 1;
    }

    fn write(&mut self, first: u16, count: u8) {
        self.writes += 1;
        self.runs[self.runs.len() - usize::from(self.writes)] = Run {
            first,
            count,
            position: 0,
        };
    }

    fn include(&mut self, chip: &Chip, inst: &Inst) {
        let traits = inst.op.descriptor().traits;
        for (at, &source) in inst.src.iter().enumerate() {
            if let Some(first) = number(source) {
                self.read(first, inst.src_dwords(chip, at), at as u8);
            }
        }
        for (at, &result) in inst.dst.iter().enumerate() {
            if let Some(first) = number(result) {
                self.write(first, inst.dst_dwords(chip, at));
                if at == 0 && traits.has(Traits::READS_DESTINATION) {
                    self.read(first, inst.dst_dwords(chip, 0), 2);
                }
            }
        }
        if traits.has(Traits::READS_VCC) {
            self.read(VCC, chip.mask_dwords(), UNNAMED);
        }
        if traits.has(Traits::READS_M0) || inst.has(Flags::LDS) {
            self.read(M0, 1, UNNAMED);
        }
        if traits.has(Traits::WRITES_EXEC) {
            self.write(EXEC, chip.mask_dwords());
        }
        if let (Op::v_swap_b32, Some(own), Some(other)) =
            (inst.op, number(inst.dst[0]), number(inst.src[0]))
        {
            self.read(own, 1, 1);
            self.write(other, 1);
        }
    }

    /// Each is filled in place, since a copy would wait for its many small writes.
    pub fn of_all(chip: &Chip, lines: &[Line]) -> Vec<Self> {
        let mut all = vec![Self::default(); lines.len()];
        for (touches, line) in all.iter_mut().zip(lines) {
            match &line.item {
                Item::Inst(inst) => touches.include(chip, inst),
                Item::Pair(pair) => pair.iter().for_each(|inst| touches.include(chip, inst)),
                Item::Address { sgpr, .. } => touches.write((*sgpr).into(), 2),
                _ => {}
            }
        }
        all
    }
}
