//! A finished function: real instructions and labels, in order.

use crate::code::Constant;
use crate::form::Op;
use crate::inst::{Base, Inst};
use crate::unit::Pool;
use ferrocast_ir::GlobalId;
use ferrocast_ir::parallel::Globals;
use ferrocast_target::x86::Features;

/// What an unwinder must know from some instruction on. Depths are bytes below the caller's stack.
#[derive(Clone, Copy)]
pub enum Note {
    /// This register points to this depth.
    Frame(u8, u32),
    /// This register's old value is at this depth.
    Saved(u8, u32),
    Remember,
    Restore,
}

/// The numbers that DWARF gives the general registers.
pub const DWARF_NUMBERS: [u8; 16] = [0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15];

pub struct Text {
    pub features: Features,
    pub insts: Vec<Inst>,
    pub notes: Vec<Note>,
    pub label_count: u32,
    /// The labels of each jump table.
    pub tables: Vec<Vec<u32>>,
}

impl Text {
    #[inline]
    pub fn push(&mut self, inst: Inst) {
        self.insts.push(inst);
    }

    /// Makes the function's references to constants and globals those of the whole module.
    pub fn link(&mut self, constants: &[Constant], pool: &mut Pool, globals: Globals) {
        for inst in &mut self.insts {
            match &mut inst.memory.base {
                &mut Base::Constant(number) => {
                    inst.memory = inst.memory.plus(pool.place(&constants[number as usize]));
                    inst.memory.base = Base::Pool;
                }
                Base::Symbol(id, _) => *id = globals.renumber(*id),
                _ => {}
            }
            if inst.op == Op::ThreadLocal {
                inst.imm = globals.renumber(GlobalId(inst.imm as u32)).0.into();
            }
        }
    }

    pub fn new_label(&mut self) -> u32 {
        self.label_count += 1;
        self.label_count - 1
    }

    pub fn place(&mut self, label: u32) {
        self.push(Inst::new(Op::Label, 1).imm(label.into()));
    }

    pub fn branch(&mut self, cond: u8, label: u32) {
        self.push(Inst::new(Op::Branch, 0).cond(cond).imm(label.into()));
    }

    pub fn note(&mut self, note: Note) {
        self.push(Inst::new(Op::FrameNote, 0).imm(self.notes.len() as i64));
        self.notes.push(note);
    }
}
