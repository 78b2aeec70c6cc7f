//! Functions, blocks, instructions and operands.

use crate::Unit;
use ferrocast_ir::{Meta, short};
use smallvec::SmallVec;
use std::hint::select_unpredictable;
use std::ops::{Index, IndexMut, Range};
use thin_vec::ThinVec;

/// A virtual register. One that nothing defines may be read, and holds anything.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub struct Reg(pub u32);

impl Reg {
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Class {
    pub bank: u8,
    /// How much a move or a spill must carry: a power of two.
    pub bytes: u8,
    /// A unit to try first.
    pub preferred: Option<Unit>,
}

impl Class {
    pub const fn new(bank: u8, bytes: u8) -> Self {
        Self {
            bank,
            bytes,
            preferred: None,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Kind {
    /// A register that is read.
    Use,
    /// A register that is written.
    Def,
    /// A byte offset in the spill area of the bank that `unit` names. Only allocation makes these.
    Slot,
    /// 32 bits that are the back end's own.
    Immediate,
    /// A register that is never allocated, such as the stack pointer, by the back end's number.
    Physical,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Operand {
    /// The register's number, the slot's offset or the immediate.
    pub value: u32,
    pub kind: Kind,
    /// Where the register is: after allocation, or before it if fixed.
    pub unit: Unit,
    flags: u8,
    /// For a tied def, the index of its use.
    partner: u8,
}

const _: () = assert!(size_of::<Operand>() == 8);

const ALIGNMENT: u8 = 3;
const FOLLOWS: u8 = 1 << 2;
const FIXED: u8 = 1 << 3;
const TIED: u8 = 1 << 4;
const EARLY: u8 = 1 << 5;
const MAY_BE_SLOT: u8 = 1 << 6;
const LAST: u8 = 1 << 7;

impl Operand {
    #[inline]
    pub(crate) const fn new(kind: Kind, value: u32) -> Self {
        Self {
            value,
            kind,
            unit: 0,
            flags: 0,
            partner: 0,
        }
    }

    #[inline]
    pub const fn read(reg: Reg) -> Self {
        Self::new(Kind::Use, reg.0)
    }

    #[inline]
    pub const fn write(reg: Reg) -> Self {
        Self::new(Kind::Def, reg.0)
    }

    #[inline]
    pub const fn immediate(bits: u32) -> Self {
        Self::new(Kind::Immediate, bits)
    }

    #[inline]
    pub const fn physical(number: u32) -> Self {
        Self::new(Kind::Physical, number)
    }

    #[inline]
    const fn with(self, flags: u8) -> Self {
        Self {
            flags: self.flags | flags,
            ..self
        }
    }

    /// Must be in this unit. In a tuple, every operand or none is fixed.
    #[inline]
    pub const fn fixed(self, unit: Unit) -> Self {
        Self {
            unit,
            ..self.with(FIXED)
        }
    }

    /// A def that takes the unit of the use at this index among the instruction's operands. That
    /// use is copied first if it lives on. In a tuple, every operand or none is tied. To tie a
    /// fixed def, fix both to one unit instead.
    #[inline]
    pub const fn tied(self, index: usize) -> Self {
        Self {
            partner: index as u8,
            ..self.with(TIED)
        }
    }

    /// A def that is written before the uses are all read, so it shares a unit with none.
    #[inline]
    pub const fn early(self) -> Self {
        self.with(EARLY)
    }

    /// A use that becomes a [`Kind::Slot`] if its value is spilled.
    #[inline]
    pub const fn or_slot(self) -> Self {
        self.with(MAY_BE_SLOT)
    }

    /// Begins a tuple whose first unit is a multiple of 1, 2, 4 or 8.
    #[inline]
    pub const fn aligned(self, units: u8) -> Self {
        self.with(units.trailing_zeros() as u8)
    }

    /// Continues the tuple of the operand before it.
    #[inline]
    pub const fn following(self) -> Self {
        self.with(FOLLOWS)
    }

    #[inline]
    pub fn reg(self) -> Option<Reg> {
        matches!(self.kind, Kind::Use | Kind::Def).then_some(Reg(self.value))
    }

    /// The index of the register if the operand is of this kind, and else `other`, without a branch.
    #[inline]
    pub fn index_or(self, kind: Kind, other: usize) -> usize {
        select_unpredictable(self.kind == kind, self.value as usize, other)
    }

    /// The same for a use or a def.
    #[inline]
    pub fn register_index_or(self, other: usize) -> usize {
        self.index_or(Kind::Def, self.index_or(Kind::Use, other))
    }

    #[inline]
    pub fn is_def(self) -> bool {
        self.kind == Kind::Def
    }

    #[inline]
    pub fn is_fixed(self) -> bool {
        self.flags & FIXED != 0
    }

    #[inline]
    pub fn tied_to(self) -> Option<usize> {
        (self.flags & TIED != 0).then_some(self.partner.into())
    }

    /// Whether it is neither fixed, tied nor early.
    #[inline]
    pub(crate) fn is_unconstrained(self) -> bool {
        self.flags & (FIXED | TIED | EARLY) == 0
    }

    /// Whether it is unconstrained, unaligned and continues no tuple.
    #[inline]
    pub(crate) fn is_plain(self) -> bool {
        self.flags & (FIXED | TIED | EARLY | FOLLOWS | ALIGNMENT) == 0
    }

    #[inline]
    pub fn is_early(self) -> bool {
        self.flags & EARLY != 0
    }

    #[inline]
    pub fn may_be_slot(self) -> bool {
        self.flags & MAY_BE_SLOT != 0
    }

    #[inline]
    pub fn alignment(self) -> u32 {
        1 << (self.flags & ALIGNMENT)
    }

    #[inline]
    pub fn follows(self) -> bool {
        self.flags & FOLLOWS != 0
    }

    /// After allocation: whether nothing reads this value again.
    #[inline]
    pub fn is_last(self) -> bool {
        self.flags & LAST != 0
    }

    #[inline]
    pub fn set_last(&mut self, is_last: bool) {
        self.flags = self.flags & !LAST | if is_last { LAST } else { 0 };
    }
}

/// Splits operands into tuples; a lone operand is a tuple of one.
#[inline]
pub fn tuples(operands: &[Operand]) -> impl Iterator<Item = &[Operand]> {
    operands.chunk_by(|_, next| next.follows())
}

/// A back end's own numbers are below [`Self::COPY`].
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Opcode(pub u16);

impl Opcode {
    /// A def and a use of one bank. They share a unit if they can, and then there is nothing to write.
    pub const COPY: Self = Self(0xfff0);
    /// From the allocator: to the first operand from the second, of which one may be a slot.
    /// The payload is the number of bytes.
    pub const MOVE: Self = Self(0xfff1);
    /// From the allocator: exchanges two whole units.
    pub const SWAP: Self = Self(0xfff2);
}

#[derive(Clone, Copy, Debug)]
pub struct Inst {
    pub opcode: Opcode,
    /// See [`crate::Bank::clobbers`]; 0 is none. It happens after the uses and before the defs.
    pub clobbers: u8,
    /// Whether it may be repeated anywhere in place of a reload. It has one def and no use.
    pub is_repeatable: bool,
    first_operand: u32,
    operand_count: u32,
    /// The `!dbg` location.
    pub location: Meta,
    /// The back end's own.
    pub payload: u64,
}

const _: () = assert!(size_of::<Inst>() == 24);

impl Inst {
    #[inline]
    pub const fn new(opcode: Opcode, payload: u64) -> Self {
        Self {
            opcode,
            clobbers: 0,
            is_repeatable: false,
            first_operand: 0,
            operand_count: 0,
            location: Meta::NONE,
            payload,
        }
    }

    /// Where its operands are in [`Function::operands`].
    #[inline]
    pub fn range(&self) -> Range<usize> {
        self.first_operand as usize..(self.first_operand + self.operand_count) as usize
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub struct Label(pub u32);

impl Label {
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Most edges have none, and a function can have many blocks.
pub type Copies = ThinVec<(Reg, Reg)>;

#[derive(Clone, Debug)]
pub struct Edge {
    pub to: Label,
    /// Each phi of the target with its value, all at once. A phi that is left out is undefined.
    pub copies: Copies,
}

impl Edge {
    pub fn to(to: Label) -> Self {
        Self {
            to,
            copies: Copies::new(),
        }
    }
}

#[derive(Clone, Default, Debug)]
pub struct Block {
    pub phis: ThinVec<Reg>,
    /// The last is the terminator, which defines nothing. It names a target by its index in
    /// `successors`, since allocation may put a block on an edge.
    pub insts: Vec<Inst>,
    /// Where the machine may go next. No two have one target.
    pub successors: SmallVec<[Edge; 2]>,
    /// Where one lane of a wave may go next. If there are several, each target has no other
    /// predecessor and no phi.
    pub lane_successors: SmallVec<[Edge; 2]>,
}

impl Block {
    #[inline]
    pub fn edges(&self, per_lane: bool) -> &[Edge] {
        if per_lane {
            &self.lane_successors
        } else {
            &self.successors
        }
    }
}

#[derive(Clone, Debug)]
pub struct Function {
    pub classes: Vec<Class>,
    pub operands: Vec<Operand>,
    pub blocks: Vec<Block>,
    /// The entry, which has no predecessor, is first, and each other block follows one of its
    /// predecessors. Spills are placed best if each loop's blocks are together, header first.
    /// Arguments are fixed defs of the entry's first instruction.
    pub order: Vec<Label>,
    /// The back end's terminator with no operand and one successor.
    pub jump: Opcode,
}

impl Function {
    pub fn new(jump: Opcode) -> Self {
        Self {
            classes: Vec::new(),
            operands: Vec::new(),
            blocks: Vec::new(),
            order: Vec::new(),
            jump,
        }
    }

    #[inline]
    pub fn new_reg(&mut self, class: Class) -> Reg {
        self.classes.push(class);
        Reg(self.classes.len() as u32 - 1)
    }

    /// Makes an empty block, which is not yet in `order`.
    pub fn new_block(&mut self) -> Label {
        self.blocks.push(Block::default());
        Label(self.blocks.len() as u32 - 1)
    }

    /// Gives an instruction its operands. It is not yet in a block.
    #[inline]
    pub fn create(&mut self, inst: Inst, operands: &[Operand]) -> Inst {
        let first_operand = self.operands.len() as u32;
        short::extend(&mut self.operands, operands);
        Inst {
            first_operand,
            operand_count: operands.len() as u32,
            ..inst
        }
    }

    #[inline]
    pub fn append(&mut self, block: Label, inst: Inst, operands: &[Operand]) {
        let inst = self.create(inst, operands);
        self[block].insts.push(inst);
    }

    #[inline]
    pub fn operands(&self, inst: &Inst) -> &[Operand] {
        &self.operands[inst.range()]
    }

    #[inline]
    pub fn bank(&self, reg: Reg) -> u8 {
        self.classes[reg.index()].bank
    }
}

impl Index<Label> for Function {
    type Output = Block;

    #[inline]
    fn index(&self, label: Label) -> &Block {
        &self.blocks[label.index()]
    }
}

impl IndexMut<Label> for Function {
    #[inline]
    fn index_mut(&mut self, label: Label) -> &mut Block {
        &mut self.blocks[label.index()]
    }
}
