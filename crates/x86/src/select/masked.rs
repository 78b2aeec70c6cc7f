//! Masked loads and stores, gathers and scatters.

use super::{Regs, Selector};
use crate::form::Op;
use crate::inst::{Base, Inst, Memory, mark};
use crate::shape::{Kind, Shape};
use ferrocast_ir::{Intrinsic, Op as Ir, Value};
use ferrocast_mir::Reg;
use ferrocast_target::x86::Features;

/// The move whose mask governs lanes of this many bytes. The next row stores.
pub fn masked_move(lane: u8) -> Op {
    Op::Vmovdqu8.plus(2 * lane.ilog2() as usize)
}

impl Selector<'_> {
    /// A mask with nothing set beyond its last lane.
    fn exact_mask(&mut self, mask: Value, shape: Shape) -> Regs {
        let (mut regs, rest) = (
            self.mask_regs(mask, shape),
            shape.count as usize % shape.per_part(),
        );
        if rest > 0 && mask.is_local() {
            let (present, last) = (self.constant_mask(shape, (1 << rest) - 1), regs.len() - 1);
            regs[last] = self.logic(Ir::And, shape.size, regs[last], present);
        }
        regs
    }

    /// Has the lanes outside an instruction's mask be those of `old`.
    pub(super) fn merging(&self, inst: Inst, old: Value, reg: Reg) -> Inst {
        if self.plain_bits(old) == Some(0) {
            inst.marked(mark::ZEROING)
        } else {
            inst.c(reg)
        }
    }

    fn masked_run(
        &mut self,
        is_load: bool,
        shape: Shape,
        [data, pointer, mask]: [Value; 3],
    ) -> Regs {
        let (start, masks, mut regs) = (
            self.address(pointer),
            self.exact_mask(mask, shape),
            self.regs(data),
        );
        for ((at, mask), reg) in (0..).zip(masks).zip(&mut regs) {
            let (memory, row) = (
                start.plus(at * u32::from(shape.size)),
                usize::from(shape.lane == 8),
            );
            let inst = |op| Inst::new(op, shape.size).at(memory);
            match (is_load, self.has_masks) {
                (true, true) => {
                    *reg =
                        self.def(self.merging(inst(masked_move(shape.lane)).mask(mask), data, *reg))
                }
                (true, false) => {
                    let loaded = self.def(inst(Op::Vmaskmovps.plus(row)).a(mask));
                    *reg = if self.plain_bits(data) == Some(0) {
                        loaded
                    } else {
                        self.blend(shape, mask, loaded, *reg)
                    };
                }
                (false, true) => self.put(inst(masked_move(shape.lane).plus(1)).a(*reg).mask(mask)),
                (false, false) => self.put(inst(Op::VmaskmovpsM.plus(row)).a(*reg).c(mask)),
            }
        }
        regs
    }

    /// Splits a vector of pointers into a common address, and indices of four or eight bytes.
    fn indexing(&mut self, pointers: Value, count: u32) -> (Memory, Shape, Regs) {
        if let Some([base, mut index]) = self.made_by(pointers, Ir::GetElementPtr)
            && let step @ (1 | 2 | 4 | 8) =
                self.module.alloc_size(self.body[pointers].element_type())
            && let Some(base) = if self.kind_of(base).is_packed() {
                self.splatted(base)
            } else {
                Some(base)
            }
        {
            let mut signed = true;
            let is_short = self.needed_bits(index, true) <= 32;
            if let Some([narrow]) = self
                .made_by(index, Ir::SExt)
                .or(self.made_by(index, Ir::ZExt))
            {
                (signed, index) = (self.body.is(index, Ir::SExt), narrow);
            }
            let shape = self.shape(if is_short { 4 } else { 8 }, count);
            let memory = Memory {
                scale: step.ilog2() as u8,
                ..Memory::at(Base::Reg(self.reg(base)))
            };
            return (memory, shape, self.resized(index, shape, signed));
        }
        (
            Memory::at(Base::Zero),
            self.shape(8, count),
            self.regs(pointers),
        )
    }

    fn scattered(
        &mut self,
        is_load: bool,
        shape: Shape,
        [data, pointers, mask]: [Value; 3],
    ) -> Regs {
        let (memory, index_shape, indices) = self.indexing(pointers, shape.count);
        let wide = self.shape(shape.lane.max(index_shape.lane), shape.count);
        let (count, row) = (
            wide.per_part() as u8,
            usize::from(shape.lane == 8) + 2 * usize::from(index_shape.lane == 8),
        );
        let indices = self.regroup(
            &indices,
            index_shape.bytes(),
            index_shape.size,
            count * index_shape.lane,
        );
        let (regs, bytes) = (self.regs(data), count * shape.lane);
        let mut pieces = self.regroup(&regs, shape.bytes(), shape.size, bytes);
        let mut masks = self.exact_mask(mask, if self.has_masks { wide } else { shape });
        if !self.has_masks {
            masks = self.regroup(&masks, shape.bytes(), shape.size, bytes);
        }
        for ((index, mask), piece) in indices.into_iter().zip(masks).zip(&mut pieces) {
            // The instruction destroys its mask, and its registers must all differ.
            let (inst, mask) = (
                |op: Op| Inst::new(op.plus(row), wide.size).at(Memory { index, ..memory }),
                self.copy(mask),
            );
            if !is_load {
                self.put(inst(Op::Vpscatterdd).a(*piece).mask(mask));
                continue;
            }
            let old = self.copy(*piece);
            *piece = self.def(
                if self.has_masks {
                    inst(Op::VpgatherddK).mask(mask)
                } else {
                    inst(Op::Vpgatherdd).a(mask)
                }
                .c(old),
            );
        }
        self.regroup(&pieces, shape.bytes(), bytes, shape.size)
    }

    pub(super) fn masked_access(&mut self, which: Intrinsic, arguments: &[Value]) -> Option<Regs> {
        let is_load = matches!(which, Intrinsic::MaskedLoad | Intrinsic::MaskedGather);
        let operands = match *arguments {
            [pointer, mask, data] if is_load => [data, pointer, mask],
            _ => arguments.try_into().ok()?,
        };
        let Kind::Vector(shape) = self.kind_of(operands[0]) else {
            return None;
        };
        Some(match which {
            Intrinsic::MaskedLoad | Intrinsic::MaskedStore => {
                self.masked_run(is_load, shape, operands)
            }
            _ => self.scattered(is_load, shape, operands),
        })
    }

    /// `llvm.masked.expandload` or `llvm.masked.compressstore`.
    pub(super) fn packed_access(
        &mut self,
        is_load: bool,
        [data, pointer, mask]: [Value; 3],
    ) -> Option<Regs> {
        let Kind::Vector(shape) = self.kind_of(data) else {
            return None;
        };
        let is_typed = self.kind_of(mask) == Kind::Mask(shape.count)
            && self.module.types.space(self.ty(pointer)).is_some();
        let has_lane = shape.lane >= 4 || self.has(Features::AVX512VBMI2);
        (is_typed && self.has_masks && has_lane && shape.parts() == 1).then_some(())?;
        let (memory, mask, reg) = (
            self.address(pointer),
            self.exact_mask(mask, shape)[0],
            self.reg(data),
        );
        let inst = |op: Op| {
            Inst::new(op.for_lane(shape.lane), shape.size)
                .at(memory)
                .mask(mask)
        };
        if is_load {
            return Some(Regs::from_slice(&[self.def(self.merging(
                inst(Op::Vpexpandb),
                data,
                reg,
            ))]));
        }
        self.put(inst(Op::Vpcompressb).a(reg));
        Some(Regs::new())
    }
}
