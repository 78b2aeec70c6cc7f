//! A function between selection and allocation. Its blocks, edges and registers are those of the
//! machine IR; its instructions wait beside them, in a form that is easy to rewrite.

use crate::form::Op;
use crate::inst::{Inst, NONE};
use ferrocast_mir::{Function, Kind, Label, Opcode, Operand, Reg};
use ferrocast_target::x86::Features;

pub const GENERAL: u8 = 0;
pub const VECTOR: u8 = 1;
pub const MASK: u8 = 2;

/// Stands for no loop in [`Code::loops`].
pub const OUTSIDE: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub struct Constant {
    pub bytes: [u8; 64],
    pub size: u8,
}

/// What the function's own instructions ask of its frame.
#[derive(Default)]
pub struct Demands {
    pub local_bytes: u32,
    pub local_align: u32,
    pub outgoing_bytes: u32,
    pub outgoing_align: u32,
    pub has_calls: bool,
    /// Whether the stack pointer moves while the function runs.
    pub is_dynamic: bool,
    pub wants_frame_pointer: bool,
    pub forbids_red_zone: bool,
}

pub struct Code {
    pub function: Function,
    pub features: Features,
    /// By label.
    pub blocks: Vec<Vec<Inst>>,
    /// By label, a number for the innermost loop.
    pub loops: Vec<u32>,
    /// The headers of the loops that have none inside.
    pub hot: Vec<Label>,
    pub fixed: Vec<Operand>,
    pub constants: Vec<Constant>,
    /// Each jump table's block, and its entries as indices of that block's successors.
    pub tables: Vec<(Label, Vec<u32>)>,
    pub demands: Demands,
}

impl Code {
    pub fn new(features: Features) -> Self {
        Self {
            function: Function::new(Opcode(Op::Jump as u16)),
            features,
            blocks: Vec::new(),
            loops: Vec::new(),
            hot: Vec::new(),
            fixed: Vec::new(),
            constants: Vec::new(),
            tables: Vec::new(),
            demands: Demands::default(),
        }
    }

    pub fn new_block(&mut self, in_loop: u32) -> Label {
        self.blocks.push(Vec::new());
        self.loops.push(in_loop);
        self.function.new_block()
    }

    pub fn fixed_operands(&self, inst: &Inst) -> &[Operand] {
        &self.fixed[inst.first_fixed as usize..][..inst.fixed_count.into()]
    }

    pub fn with_fixed(&mut self, inst: Inst, operands: &[Operand]) -> Inst {
        let first_fixed = self.fixed.len() as u32;
        self.fixed.extend_from_slice(operands);
        Inst {
            first_fixed,
            fixed_count: operands.len() as u8,
            ..inst
        }
    }

    #[inline]
    pub fn each_use(&self, inst: &Inst, mut visit: impl FnMut(Reg)) {
        for reg in inst.uses() {
            if reg != NONE {
                visit(reg);
            }
        }
        for operand in self.fixed_operands(inst) {
            if operand.kind == Kind::Use {
                visit(Reg(operand.value));
            }
        }
    }
}
