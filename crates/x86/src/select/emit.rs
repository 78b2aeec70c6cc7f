//! Shorthand for making instructions, registers and blocks.

use super::Selector;
use crate::code::{GENERAL, MASK, VECTOR};
use crate::form::{self, Op};
use crate::inst::Inst;
use ferrocast_mir::{Class, Label, Operand, Reg};

pub const WORD: Class = Class::new(GENERAL, 8);
pub const BITS: Class = Class::new(MASK, 8);

pub fn vector(bytes: u8) -> Class {
    Class::new(VECTOR, bytes.max(16))
}

/// The bytes of the operations that compute an integer of this many bits.
pub fn size_of(bits: u32) -> u8 {
    if bits <= 32 { 4 } else { 8 }
}

/// The class of an instruction's result.
pub fn class_of(inst: &Inst) -> Class {
    match inst.op.form().classes[0] {
        _ if matches!(inst.op, Op::Number | Op::Allocate | Op::SaveStack) => WORD,
        form::Class::Mask => BITS,
        class if class.is_vector() => vector(class.bytes(inst.size)),
        _ => WORD,
    }
}

impl Selector<'_> {
    pub(super) fn new_reg(&mut self, class: Class) -> Reg {
        self.zeros_from.push(64);
        self.code.function.new_reg(class)
    }

    pub(super) fn bank(&self, reg: Reg) -> u8 {
        self.code.function.bank(reg)
    }

    pub(super) fn put(&mut self, inst: Inst) {
        self.epoch += u32::from(inst.has_effect());
        self.code.blocks[self.label.index()].push(inst);
    }

    pub(super) fn put_with(&mut self, inst: Inst, fixed: &[Operand]) {
        let inst = self.code.with_fixed(inst, fixed);
        self.put(inst);
    }

    /// Makes an instruction, and gives the new register of its result.
    pub(super) fn def(&mut self, inst: Inst) -> Reg {
        let reg = self.new_reg(class_of(&inst));
        if inst.size == 4 {
            self.zeros_from[reg.index()] = 32;
        }
        self.put(inst.d(reg));
        reg
    }

    /// The same for a result whose bits from `zeros_from` up are zero.
    pub(super) fn def_below(&mut self, inst: Inst, zeros_from: u32) -> Reg {
        let reg = self.def(inst);
        let known = &mut self.zeros_from[reg.index()];
        *known = (*known).min(zeros_from.min(64) as u8);
        reg
    }

    /// The same, once in a block for equal instructions.
    pub(super) fn def_once(&mut self, inst: Inst) -> Reg {
        let key = (inst, Label(self.block.0));
        if let Some(&reg) = self.shared.get(&key) {
            return reg;
        }
        let reg = self.def(inst);
        self.shared.insert(key, reg);
        reg
    }

    pub(super) fn one(&mut self, op: Op, size: u8, b: Reg) -> Reg {
        self.def(Inst::new(op, size).b(b))
    }

    pub(super) fn one_imm(&mut self, op: Op, size: u8, b: Reg, imm: impl Into<i64>) -> Reg {
        self.def(Inst::new(op, size).b(b).imm(imm.into()))
    }

    pub(super) fn two(&mut self, op: Op, size: u8, a: Reg, b: Reg) -> Reg {
        self.def(Inst::new(op, size).a(a).b(b))
    }

    pub(super) fn two_imm(&mut self, op: Op, size: u8, [a, b]: [Reg; 2], imm: u8) -> Reg {
        self.def(Inst::new(op, size).a(a).b(b).imm(imm.into()))
    }

    /// A register of its own with the same value.
    pub(super) fn copy(&mut self, from: Reg) -> Reg {
        let to = self.new_reg(self.code.function.classes[from.index()]);
        self.put(Inst::new(Op::Copy, 0).d(to).b(from));
        to
    }

    /// A block in the loop at hand.
    pub(super) fn new_label(&mut self) -> Label {
        self.code.new_block(self.code.loops[self.label.index()])
    }

    pub(super) fn enter(&mut self, label: Label) {
        self.code.function.order.push(label);
        self.label = label;
    }
}
