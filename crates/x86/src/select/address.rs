//! Addressing modes, and the addresses of globals and of the stack's objects.

use super::emit::WORD;
use super::{Outcome, Selector};
use crate::form::Op;
use crate::frame::LARGEST;
use crate::inst::{Base, Inst, Memory, NONE, RAX, Reference, mark};
use ferrocast_ir::{Flags, GlobalId, GlobalKind, Linkage, Op as Ir, ThreadLocal, Type, Value};
use ferrocast_mir::{Operand, Reg};

/// How many instructions one address may absorb.
const MOST_STEPS: usize = 8;
/// Leaves room for the frame's size, and for a symbol's distance from the code.
const GREATEST_OFFSET: i128 = 1 << 24;

const GS_SPACE: u32 = 256;
const FS_SPACE: u32 = 257;
/// Of the spaces with 32-bit pointers, the one whose pointers are signed.
pub const SIGNED_SPACE: u32 = 270;

fn moved(offset: i32, by: i64, scale: u8) -> Option<i32> {
    let sum = i128::from(offset) + (i128::from(by) << scale);
    (sum.abs() < GREATEST_OFFSET).then_some(sum as i32)
}

impl Selector<'_> {
    /// Whether the linker knows the symbol's distance from the code.
    fn is_direct(&self, id: GlobalId) -> bool {
        let global = &self.module[id];
        (global.dso_local || global.is_implicitly_dso_local())
            && global.linkage != Linkage::ExternWeak
            && global.thread_local == ThreadLocal::No
            && !matches!(global.kind, GlobalKind::IFunc(_))
    }

    pub(super) fn thread_pointer(&mut self) -> Reg {
        let memory = Memory {
            segment: Memory::FS,
            ..Memory::at(Base::Zero)
        };
        self.def(Inst::new(Op::Mov, 8).at(memory))
    }

    pub(super) fn global_address(&mut self, id: GlobalId) -> Reg {
        let at = |op, reference| Inst::new(op, 8).at(Memory::at(Base::Symbol(id, reference)));
        match self.module[id].thread_local {
            ThreadLocal::No if self.is_direct(id) => self.invariant(at(Op::Lea, Reference::Direct)),
            ThreadLocal::No => self.invariant(at(Op::Mov, Reference::Got)),
            ThreadLocal::InitialExec | ThreadLocal::LocalExec => {
                let thread = self.thread_pointer();
                self.def(at(Op::Add, Reference::ThreadSlot).a(thread))
            }
            _ => {
                let signature = self.module.types.function(Type::PTR, &[Type::PTR], false);
                let finder = self.module.declare_function("__tls_get_addr", signature);
                let (inst, reg) = (at(Op::ThreadLocal, Reference::Direct), self.new_reg(WORD));
                self.code.demands.has_calls = true;
                self.put_with(inst.imm(finder.0.into()), &[Operand::write(reg).fixed(RAX)]);
                reg
            }
        }
    }

    pub(super) fn new_slot(&mut self, bytes: u64, align: u64) -> Outcome<u32> {
        let demands = &mut self.code.demands;
        let start = u64::from(demands.local_bytes).next_multiple_of(align);
        let end = start.saturating_add(bytes.max(1));
        if end.max(align) > LARGEST.into() {
            return Err(format!("a stack frame has at most {LARGEST} bytes"));
        }
        demands.local_bytes = end as u32;
        demands.local_align = demands.local_align.max(align as u32);
        Ok(start as u32)
    }

    pub(super) fn slot_address(&mut self, slot: u32) -> Reg {
        let memory = Memory::at(Base::Local).plus(slot);
        self.def(Inst::new(Op::Lea, 8).at(memory).marked(mark::REPEATABLE))
    }

    /// The bytes of an `alloca` that can be part of the frame.
    pub(super) fn fixed_size(&self, alloca: Value) -> Option<u64> {
        (self.homes[alloca.index()] == self.body.entry()).then_some(())?;
        ferrocast_analysis::alloca_size(self.module, self.body, alloca)
    }

    pub(super) fn alloca(&mut self, alloca: Value) -> Outcome {
        let (inst, count) = (self.body[alloca], self.body.operand(alloca, 0));
        let is_usual = inst.detail < ferrocast_ir::Inst::IN_ALLOCA
            && self.bits_of(alloca) == 64
            && self.bits_of(count) <= 64
            && inst.align() <= LARGEST.into()
            && ferrocast_analysis::has_fixed_size(self.module, inst.element_type());
        if !is_usual {
            return Err(self.unsupported(alloca));
        }
        // A frame whose stack pointer moves cannot align its fixed objects any further.
        let is_alignable = inst.align() <= 16 || !self.code.demands.is_dynamic;
        if let Some(bytes) = self.fixed_size(alloca).filter(|_| is_alignable) {
            self.records[alloca.index()].slot = Some(self.new_slot(bytes, inst.align())?);
            return Ok(());
        }
        let count = self.extended(count, false, 8);
        let bytes = self.multiply(8, count, self.module.alloc_size(inst.element_type()) as i64);
        let reg = self.one_imm(Op::Allocate, 8, bytes, inst.align().max(16) as i64);
        self.define(alloca, &[reg]);
        Ok(())
    }

    /// The operands of a sum, or of an `or` that is one.
    fn as_sum(&self, value: Value) -> Option<[Value; 2]> {
        let disjoint = self
            .made_by(value, Ir::Or)
            .filter(|_| self.body[value].flags.has(Flags::DISJOINT));
        disjoint.or(self.made_by(value, Ir::Add))
    }

    /// Takes the constants out of an extended 32-bit sum that cannot wrap, so that neighbouring
    /// accesses share one index. Gives that, and the new offset.
    fn narrow_index(&mut self, index: Value, memory: &Memory) -> Option<(Reg, i32)> {
        let [mut sum] = self
            .made_by(index, Ir::SExt)
            .or(self.made_by(index, Ir::ZExt))?;
        let signed = self.body.is(index, Ir::SExt) || self.body[index].flags.has(Flags::NNEG);
        (self.bits_of(sum) == 32 && self.is_near(index)).then_some(())?;
        let (promise, mut offset) = (if signed { Flags::NSW } else { Flags::NUW }, memory.offset);
        for _ in 0..MOST_STEPS {
            let Some([rest, by]) = self
                .as_sum(sum)
                .filter(|_| self.body[sum].flags.has_any(promise | Flags::DISJOINT))
            else {
                break;
            };
            let Some(further) = self
                .known(by)
                .filter(|&by| signed || by >= 0)
                .and_then(|by| moved(offset, by, memory.scale))
            else {
                break;
            };
            (sum, offset) = (rest, further);
        }
        let reg = self.reg(sum);
        Some((self.extend(reg, 32, signed, 8), offset))
    }

    /// Takes constant shifts and sums off an index.
    pub(super) fn scale_index(&mut self, mut index: Value, memory: &mut Memory) {
        for _ in 0..MOST_STEPS {
            if let Some([rest, by]) = self.made_by(index, Ir::Shl)
                && let Some(by @ 0..=3) = self.known(by)
                && memory.scale + by as u8 <= 3
            {
                (index, memory.scale) = (rest, memory.scale + by as u8);
            } else if let Some([rest, by]) = self.as_sum(index)
                && let Some(offset) = self
                    .known(by)
                    .and_then(|by| moved(memory.offset, by, memory.scale))
            {
                (index, memory.offset) = (rest, offset);
            } else if let Some((rest, offset)) = self.narrow_index(index, memory) {
                (memory.index, memory.offset) = (rest, offset);
                return;
            } else {
                break;
            }
        }
        memory.index = self.reg(index);
    }

    /// The register of a value that was made before the inner loop at hand.
    fn made_before_loop(&self, value: Value) -> Option<Reg> {
        let record = self
            .records
            .get(value.index())
            .filter(|record| record.count == 1)?;
        (!self.is_near(value)).then(|| self.store[record.start as usize])
    }

    /// Where a base and one term of its index do not change in the loop at hand, adds those before it.
    fn with_term_hoisted(
        &mut self,
        base: Value,
        mut index: Value,
        memory: Memory,
    ) -> Option<Memory> {
        let (above, base, mut scale) = (self.before_loop?, self.made_before_loop(base)?, 0);
        if let Some([rest, by]) = self.made_by(index, Ir::Shl)
            && let Some(by @ 0..=3) = self.known(by)
        {
            (index, scale) = (rest, by as u8);
        }
        let [x, y] = self
            .as_sum(index)
            .filter(|_| self.uses[index.index()] == 1 && self.is_near(index))?;
        let (fixed, varying) = [(x, y), (y, x)]
            .into_iter()
            .find_map(|(x, y)| Some((self.made_before_loop(x)?, y)))?;
        let start = Memory {
            index: fixed,
            scale,
            ..Memory::at(Base::Reg(base))
        };
        let start = self.def_before_loop(Inst::new(Op::Lea, 8).at(start), above);
        let mut memory = Memory {
            base: Base::Reg(start),
            scale,
            ..memory
        };
        self.scale_index(varying, &mut memory);
        Some(memory)
    }

    /// `is_own` says that `pointer` has no register yet.
    fn fold_steps(&mut self, mut pointer: Value, mut is_own: bool) -> Memory {
        let mut memory = Memory::at(Base::Zero);
        for _ in 0..MOST_STEPS {
            let Some([base, bytes]) = self.made_by(pointer, Ir::GetElementPtr) else {
                break;
            };
            match self.known(bytes).and_then(|by| moved(memory.offset, by, 0)) {
                Some(offset) => memory.offset = offset,
                None if memory.index == NONE && (is_own || self.is_near(pointer)) => {
                    if let Some(hoisted) = self.with_term_hoisted(base, bytes, memory) {
                        return hoisted;
                    }
                    self.scale_index(bytes, &mut memory)
                }
                None => break,
            }
            (pointer, is_own) = (base, false);
        }
        let global = self.module.as_global(pointer);
        let slot = self
            .records
            .get(pointer.index())
            .and_then(|record| record.slot);
        match (
            global.filter(|&id| self.is_direct(id) && memory.index == NONE),
            slot,
        ) {
            (Some(id), _) => Memory {
                base: Base::Symbol(id, Reference::Direct),
                ..memory
            },
            (_, Some(slot)) => Memory {
                base: Base::Local,
                ..memory.plus(slot)
            },
            _ if self.known(pointer) == Some(0) => memory,
            _ => Memory {
                base: Base::Reg(self.reg(pointer)),
                ..memory
            },
        }
    }

    pub(super) fn space_of(&self, pointer: Value) -> u32 {
        self.module.types.space(self.ty(pointer)).unwrap_or(0)
    }

    pub(super) fn address(&mut self, pointer: Value) -> Memory {
        let space = self.space_of(pointer);
        let memory = match self.bits_of(pointer) {
            64 => self.fold_steps(pointer, false),
            _ => Memory::at(Base::Reg(self.extended(pointer, space == SIGNED_SPACE, 8))),
        };
        let segment = match space {
            GS_SPACE => Memory::GS,
            FS_SPACE => Memory::FS,
            _ => 0,
        };
        Memory { segment, ..memory }
    }

    pub(super) fn pointer_sum(&mut self, gep: Value, bits: u32) -> Outcome<Reg> {
        let operands = self.made_by(gep, Ir::GetElementPtr);
        let Some([base, bytes]) = operands.filter(|_| self.body[gep].element_type() == Type::I8)
        else {
            return Err(self.unsupported(gep));
        };
        if bits == 32 {
            return Ok(self.sum(4, base, bytes));
        }
        let memory = self.fold_steps(gep, true);
        let inst = Inst::new(Op::Lea, 8).at(memory);
        Ok(
            match (memory.base, memory.index, memory.scale, memory.offset) {
                (Base::Reg(base), NONE, _, 0) => base,
                (Base::Reg(base), NONE, _, offset) => self.one_imm(Op::SumI, 8, base, offset),
                (Base::Reg(base), index, 0, 0) => self.two(Op::Sum, 8, base, index),
                (_, NONE, ..) => self.def(inst.marked(mark::REPEATABLE)),
                _ => self.def(inst),
            },
        )
    }
}
