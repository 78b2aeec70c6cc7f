//! One instruction with its operands. The registers are virtual until they are allocated, and
//! numbered as the processor numbers them afterwards.

use crate::form::{Op, Shape, note};
use ferrocast_ir::GlobalId;
use ferrocast_mir::Reg;
use ferrocast_target::x86::Features;

pub const NONE: Reg = Reg(u32::MAX);

pub const RAX: u8 = 0;
pub const RCX: u8 = 1;
pub const RDX: u8 = 2;
pub const RSP: u8 = 4;
pub const RBP: u8 = 5;
pub const RSI: u8 = 6;
pub const RDI: u8 = 7;
pub const R11: u8 = 11;

/// Conditions, by their encoding. Flipping the lowest bit negates one.
pub mod cond {
    pub const OVERFLOW: u8 = 0;
    pub const BELOW: u8 = 2;
    pub const NOT_BELOW: u8 = 3;
    pub const EQUAL: u8 = 4;
    pub const UNEQUAL: u8 = 5;
    pub const NOT_ABOVE: u8 = 6;
    pub const ABOVE: u8 = 7;
    pub const SIGN: u8 = 8;
    pub const PARITY: u8 = 10;
    pub const NO_PARITY: u8 = 11;
    pub const LESS: u8 = 12;
    pub const NOT_LESS: u8 = 13;
    pub const NOT_GREATER: u8 = 14;
    pub const GREATER: u8 = 15;
    /// With its negation, only for [`Op::Branch`](crate::form::Op), which then jumps twice.
    pub const UNEQUAL_OR_PARITY: u8 = 16;
}

pub mod mark {
    pub const LOCK: u8 = 1;
    /// Lanes outside the write mask become zero.
    pub const ZEROING: u8 = 1 << 1;
    /// One lane in memory stands for all.
    pub const BROADCAST: u8 = 1 << 2;
    /// The access happens exactly as written, and no other moves across it.
    pub const VOLATILE: u8 = 1 << 3;
    /// The address is a multiple of 16.
    pub const ALIGNED: u8 = 1 << 4;
    /// Something reads the flags that it sets.
    pub const SETS_CONDITION: u8 = 1 << 5;
    /// A call or return that passes the upper halves of vector registers.
    pub const PASSES_WIDE: u8 = 1 << 6;
    /// It may be done again in place of keeping its result.
    pub const REPEATABLE: u8 = 1 << 7;
}

/// How code reaches a symbol.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Reference {
    Direct,
    /// The slot that holds its address. Only a 64-bit `mov` may read it.
    Got,
    /// The slot that holds its offset from the thread pointer.
    ThreadSlot,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Base {
    /// The instruction has no memory operand.
    Absent,
    Zero,
    Reg(Reg),
    /// The frame's fixed objects, the arguments above it, and those that calls put below it.
    Local,
    Incoming,
    Outgoing,
    /// From here on the address is relative to the instruction, and has no index.
    Symbol(GlobalId, Reference),
    /// One of the function's constants, by number.
    Constant(u32),
    /// The module's pool, where those end up.
    Pool,
    Table(u32),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Memory {
    pub base: Base,
    pub index: Reg,
    /// As a power of two.
    pub scale: u8,
    /// The prefix byte, or 0.
    pub segment: u8,
    pub offset: i32,
}

impl Memory {
    pub const ABSENT: Self = Self::at(Base::Absent);
    pub const FS: u8 = 0x64;
    pub const GS: u8 = 0x65;

    pub const fn at(base: Base) -> Self {
        Self {
            base,
            index: NONE,
            scale: 0,
            segment: 0,
            offset: 0,
        }
    }

    /// Selection leaves room in the offset for the size of any value.
    pub const fn plus(self, bytes: u32) -> Self {
        Self {
            offset: self.offset.wrapping_add(bytes as i32),
            ..self
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Encoding {
    Legacy,
    Vex,
    Evex,
}

/// [`Shape`] says where the registers go. Memory takes the place of the one in `M`.
///
/// The pseudo-instructions are:
///
/// | | |
/// |---|---|
/// | `Copy`, `Number`, `Zeros`, `Ones` | `d` is `b`, `imm`, or a vector of those bits; the flags stay |
/// | `Sum`, `SumI` | `d` is `a + b`, or `b + imm`, in any three registers |
/// | `SetWide` | `d` is the condition as 0 or 1 |
/// | `Opaque` | no code, and no access moves across it |
/// | `Allocate` | `d` is `b` new bytes of stack, aligned to `imm` |
/// | `SaveStack`, `RestoreStack` | the stack pointer to `d`, or from `b` |
/// | `Entry` | defines the parameters |
/// | `Call`, `TailCall` | of `b`, or of the symbol in `memory` |
/// | `ThreadLocal` | finds the symbol in `memory` by calling the global numbered `imm` |
/// | `Jump`, `Branch` | to the first successor, if the condition holds; at last, to label `imm` |
/// | `Table` | to the address in `b`, which is a successor's |
/// | `Label`, `FrameNote` | label or note `imm` is here; a label's `size` is its alignment |
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Inst {
    pub op: Op,
    /// The bytes of a general register or of a vector.
    pub size: u8,
    pub cond: u8,
    pub marks: u8,
    /// How many operands it has in registers of its own choice, from `first_fixed` in
    /// [`Code::fixed`](crate::code::Code).
    pub fixed_count: u8,
    pub first_fixed: u32,
    pub d: Reg,
    pub a: Reg,
    pub b: Reg,
    pub c: Reg,
    /// The write mask. Outside it the result is `c`, unless it is marked as zeroing.
    pub mask: Reg,
    pub memory: Memory,
    pub imm: i64,
}

impl Inst {
    pub const fn new(op: Op, size: u8) -> Self {
        Self {
            op,
            size,
            cond: 0,
            marks: 0,
            fixed_count: 0,
            first_fixed: 0,
            d: NONE,
            a: NONE,
            b: NONE,
            c: NONE,
            mask: NONE,
            memory: Memory::ABSENT,
            imm: 0,
        }
    }

    pub const fn d(self, d: Reg) -> Self {
        Self { d, ..self }
    }

    pub const fn a(self, a: Reg) -> Self {
        Self { a, ..self }
    }

    pub const fn b(self, b: Reg) -> Self {
        Self { b, ..self }
    }

    pub const fn c(self, c: Reg) -> Self {
        Self { c, ..self }
    }

    pub const fn mask(self, mask: Reg) -> Self {
        Self { mask, ..self }
    }

    pub const fn at(self, memory: Memory) -> Self {
        Self { memory, ..self }
    }

    pub const fn imm(self, imm: i64) -> Self {
        Self { imm, ..self }
    }

    pub const fn cond(self, cond: u8) -> Self {
        Self { cond, ..self }
    }

    pub const fn marked(self, marks: u8) -> Self {
        Self {
            marks: self.marks | marks,
            ..self
        }
    }

    pub fn is(&self, mark: u8) -> bool {
        self.marks & mark != 0
    }

    pub fn has_memory(&self) -> bool {
        self.memory.base != Base::Absent
    }

    /// The registers that it reads, of which any may be [`NONE`].
    pub fn uses(&self) -> [Reg; 6] {
        let base = match self.memory.base {
            Base::Reg(base) => base,
            _ => NONE,
        };
        [self.a, self.b, self.c, self.mask, base, self.memory.index]
    }

    /// Whether it must stay, in its place among the accesses to memory.
    pub fn has_effect(&self) -> bool {
        use Shape::*;
        let form = self.op.form();
        form.is(note::EFFECT)
            || self.is(mark::VOLATILE)
            || self.has_memory() && matches!(form.shape, Mr | Mvr | M | Set)
    }

    /// How many bytes its memory operand has, or would have.
    pub fn memory_bytes(&self) -> u8 {
        let form = self.op.form();
        match self.is(mark::BROADCAST) {
            true => form.lane,
            false => form.memory_class().bytes(self.size),
        }
    }

    /// `has_high` says that it names a vector register beyond the first sixteen.
    pub fn encoding(&self, features: Features, has_high: bool) -> Encoding {
        let form = self.op.form();
        let is_extended = has_high || self.size == 64 && form.is_packed();
        if is_extended || self.mask != NONE || self.is(mark::BROADCAST) {
            Encoding::Evex
        } else if form.is(note::HAS_VEX)
            && (features.has(Features::AVX) || !form.is(note::HAS_LEGACY))
        {
            Encoding::Vex
        } else if form.is(note::HAS_EVEX) && !form.is(note::HAS_LEGACY) {
            Encoding::Evex
        } else {
            Encoding::Legacy
        }
    }

    /// Whether an allocated instruction names a vector register beyond the first sixteen.
    pub fn has_high_register(&self) -> bool {
        let regs = [self.d, self.a, self.b, self.c, self.memory.index];
        regs.iter().any(|reg| (16..32).contains(&reg.0))
    }

    /// The extensions that it needs in this encoding.
    pub fn needs(&self, encoding: Encoding) -> Features {
        let form = self.op.form();
        let size = if form.is_packed() { self.size } else { 0 };
        let width = match encoding {
            Encoding::Evex if size == 64 && form.is(note::AVX2) && form.lane < 4 => {
                Features::AVX512BW
            }
            Encoding::Evex if size == 64 || size == 0 => Features::AVX512F,
            Encoding::Evex => Features::AVX512VL,
            Encoding::Vex if size == 32 && form.is(note::AVX2) => Features::AVX2,
            Encoding::Vex if form.uses_vectors() => Features::AVX,
            _ => Features::NONE,
        };
        let own = match form.feature {
            Features::AES if size > 16 => Features::VAES,
            Features::PCLMUL if size > 16 => Features::VPCLMULQDQ,
            own => own,
        };
        let wide = if size > 16 { Features::AVX } else { own };
        own.with(width).with(wide)
    }
}
