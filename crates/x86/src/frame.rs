//! The stack frame: where things are in it, and the code that makes and leaves it.
//!
//! From the stack pointer up there are the arguments of calls, the spills, the fixed objects and
//! the saved registers. If the stack pointer moves, the arguments move with it, and the frame
//! pointer reaches the rest.

use crate::allocate::{Allocated, CALLEE_SAVED};
use crate::code::{Demands, GENERAL, MASK, VECTOR};
use crate::form::Op;
use crate::inst::{Base, Inst, Memory, R11, RAX, RBP, RSP, cond};
use crate::text::{Note, Text};
use ferrocast_mir::Reg;
use smallvec::SmallVec;

/// The stack grows by at most this much without being touched.
const PAGE: u32 = 4096;
/// The bytes below the stack pointer that signals leave alone.
const RED_ZONE: u32 = 128;
/// Keeps every offset within 32 bits.
pub const LARGEST: u32 = 1 << 29;

const STACK: Reg = Reg(RSP as u32);
const FRAME: Reg = Reg(RBP as u32);

pub struct Frame {
    saved: SmallVec<[u8; 6]>,
    has_pointer: bool,
    is_dynamic: bool,
    align: u32,
    /// What the prologue takes after its pushes.
    size: u32,
    outgoing: u32,
    /// The register and offset from which `spills` and `locals` count.
    anchor: Memory,
    spills: [u32; 3],
    locals: u32,
}

fn from(base: Reg, offset: i32) -> Memory {
    Memory::at(Base::Reg(base)).plus(offset as u32)
}

fn adjust(op: Op, reg: Reg, amount: i64) -> Inst {
    Inst::new(op, 8).d(reg).b(reg).imm(amount)
}

fn touch() -> Inst {
    Inst::new(Op::Test, 4).a(Reg(RAX.into())).at(from(STACK, 0))
}

impl Frame {
    pub fn new(demands: &Demands, allocated: &Allocated) -> Self {
        let (banks, has_pointer) = (&allocated.banks, allocated.has_frame_pointer);
        let is_saved = |unit: &u8| banks[0].used.has(*unit);
        let saved: SmallVec<[u8; 6]> = CALLEE_SAVED.into_iter().filter(is_saved).collect();
        let vector_align = match banks[1].spill_bytes {
            0 => 8,
            _ if has_pointer && !demands.is_dynamic => allocated.widest.into(),
            _ => 16,
        };
        let call_align = demands.outgoing_align.max(16);
        let outgoing = demands.outgoing_bytes.next_multiple_of(call_align);
        let (mut end, mut spills) = (outgoing.next_multiple_of(vector_align), [0; 3]);
        for bank in [VECTOR, GENERAL, MASK].map(usize::from) {
            spills[bank] = end;
            end += banks[bank].spill_bytes;
        }
        let locals = end.next_multiple_of(demands.local_align.max(1));
        end = locals + demands.local_bytes;
        let is_leaf = !demands.has_calls && !demands.is_dynamic;
        let align =
            (demands.local_align.max(vector_align)).max(if is_leaf { 8 } else { call_align });
        let pushed = 8 * (1 + u32::from(has_pointer) + saved.len() as u32);
        let mut size = match align > 16 && !demands.is_dynamic {
            true => end.next_multiple_of(align),
            false => (end + pushed).next_multiple_of(align.min(16)) - pushed,
        };
        let mut anchor = from(STACK, 0);
        if demands.is_dynamic {
            anchor = from(FRAME, -((size + pushed - 16) as i32));
        } else if is_leaf && align <= 16 && size <= RED_ZONE && !demands.forbids_red_zone {
            anchor = from(STACK, -(std::mem::take(&mut size) as i32));
        }
        Self {
            saved,
            has_pointer,
            is_dynamic: demands.is_dynamic,
            align,
            size,
            outgoing,
            anchor,
            spills,
            locals,
        }
    }

    fn pushed(&self) -> u32 {
        8 * (1 + u32::from(self.has_pointer) + self.saved.len() as u32)
    }

    pub fn bytes(&self) -> u32 {
        self.pushed() + self.size
    }

    pub fn spill(&self, bank: u8, offset: u32) -> Memory {
        self.anchor.plus(self.spills[usize::from(bank)] + offset)
    }

    pub fn resolve(&self, memory: &mut Memory) {
        let start = match memory.base {
            Base::Local => self.anchor.plus(self.locals),
            Base::Incoming if self.has_pointer => from(FRAME, 16),
            Base::Incoming => from(STACK, self.bytes() as i32),
            Base::Outgoing => from(STACK, 0),
            _ => return,
        };
        memory.base = start.base;
        memory.offset = memory.offset.wrapping_add(start.offset);
    }

    pub fn prologue(&self, text: &mut Text) {
        let mut depth = 8;
        let pointer = self.has_pointer.then_some(RBP);
        for (at, unit) in pointer.iter().chain(&self.saved).enumerate() {
            depth += 8;
            text.push(Inst::new(Op::Push, 8).b(Reg((*unit).into())));
            if !self.has_pointer || at == 0 {
                text.note(Note::Frame(RSP, depth));
            }
            text.note(Note::Saved(*unit, depth));
            if self.has_pointer && at == 0 {
                text.push(Inst::new(Op::Mov, 8).d(FRAME).b(STACK));
                text.note(Note::Frame(RBP, depth));
            }
        }
        let note = |text: &mut Text, base, depth| {
            if !self.has_pointer {
                text.note(Note::Frame(base, depth));
            }
        };
        let (pages, rest) = (self.size / PAGE * PAGE, self.size % PAGE);
        if pages > 0 {
            let (end, again) = (Reg(R11.into()), text.new_label());
            text.push(
                Inst::new(Op::Lea, 8)
                    .d(end)
                    .at(from(STACK, -(pages as i32))),
            );
            note(text, R11, depth + pages);
            text.place(again);
            text.push(adjust(Op::SubI, STACK, PAGE.into()));
            text.push(touch());
            text.push(Inst::new(Op::Cmp, 8).a(STACK).b(end));
            text.branch(cond::UNEQUAL, again);
        }
        if rest > 0 {
            text.push(adjust(Op::SubI, STACK, rest.into()));
        }
        if self.size > 0 {
            note(text, RSP, depth + self.size);
        }
        if self.align > 16 {
            text.push(adjust(Op::AndI, STACK, -i64::from(self.align)));
        }
    }

    /// Leaves the frame, and then the function by `exit`.
    pub fn epilogue(&self, text: &mut Text, exit: Inst) {
        let mut depth = self.pushed();
        if depth + self.size == 8 {
            return text.push(exit);
        }
        text.note(Note::Remember);
        if self.is_dynamic || self.align > 16 {
            let saved = from(FRAME, 16 - depth as i32);
            text.push(Inst::new(Op::Lea, 8).d(STACK).at(saved));
        } else if self.size > 0 {
            text.push(adjust(Op::AddI, STACK, self.size.into()));
            if !self.has_pointer {
                text.note(Note::Frame(RSP, depth));
            }
        }
        for unit in self
            .saved
            .iter()
            .rev()
            .chain(&self.has_pointer.then_some(RBP))
        {
            text.push(Inst::new(Op::Pop, 8).b(Reg((*unit).into())));
            depth -= 8;
            if !self.has_pointer || depth == 8 {
                text.note(Note::Frame(RSP, depth));
            }
        }
        text.push(exit);
        text.note(Note::Restore);
    }

    /// Writes [`Op::Allocate`]. The new object takes the place of the calls' arguments.
    pub fn grow(&self, text: &mut Text, inst: &Inst) {
        let (object, outgoing) = (inst.d, self.outgoing as i32);
        let again = text.new_label();
        let with = |op, other| Inst::new(op, 8).d(object).a(object).b(other);
        text.push(Inst::new(Op::Lea, 8).d(object).at(from(STACK, outgoing)));
        text.push(with(Op::Sub, inst.b));
        text.push(adjust(Op::AndI, object, -inst.imm.max(self.align.into())));
        if outgoing > 0 {
            text.push(adjust(Op::SubI, object, outgoing.into()));
        }
        text.place(again);
        text.push(touch());
        text.push(adjust(Op::SubI, STACK, PAGE.into()));
        text.push(Inst::new(Op::Cmp, 8).a(STACK).b(object));
        text.branch(cond::ABOVE, again);
        text.push(Inst::new(Op::Mov, 8).d(STACK).b(object));
        if outgoing > 0 {
            text.push(adjust(Op::AddI, object, outgoing.into()));
        }
    }
}
