//! Operations and their descriptors.

use crate::Chip;

include!(concat!(env!("OUT_DIR"), "/opcodes.rs"));

/// A family of encodings. [`Inst`](crate::Inst) gives the operand order of each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Sop1,
    Sop2,
    Sopc,
    Sopk,
    Sopp,
    Smem,
    /// VOP1, VOP2, VOPC and VOP3, among which the encoder chooses.
    Valu,
    Vop3p,
    Mfma,
    Wmma,
    Ds,
    Flat,
    Global,
    Scratch,
    Mubuf,
    Mtbuf,
    Mimg,
    Exp,
    Vintrp,
    Vinterp,
    Ldsdir,
}

impl Format {
    pub fn is_scalar_alu(self) -> bool {
        matches!(
            self,
            Self::Sop1 | Self::Sop2 | Self::Sopc | Self::Sopk | Self::Sopp
        )
    }

    pub fn is_vector_alu(self) -> bool {
        matches!(
            self,
            Self::Valu | Self::Vop3p | Self::Mfma | Self::Wmma | Self::Vintrp | Self::Vinterp
        )
    }

    /// Flat, global, scratch, buffer and image instructions.
    pub fn is_vector_memory(self) -> bool {
        matches!(
            self,
            Self::Flat | Self::Global | Self::Scratch | Self::Mubuf | Self::Mtbuf | Self::Mimg
        )
    }
}

/// How an operand's bits are read, which decides its inline constants. In a tuple, each element's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Absent,
    B16,
    F16,
    Bf16,
    B16x2,
    F16x2,
    Bf16x2,
    B32,
    F32,
    B64,
    /// A signed 64-bit integer, whose literal is sign-extended.
    I64,
    F64,
    /// A bit for each lane of the wave.
    Mask,
}

impl Type {
    pub fn is_float(self) -> bool {
        matches!(
            self,
            Self::F16 | Self::Bf16 | Self::F16x2 | Self::Bf16x2 | Self::F32 | Self::F64
        )
    }
}

/// What an operand may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bank {
    /// A VGPR, a scalar register or a constant.
    Any,
    /// A VGPR. Data of memory instructions may also be an AGPR where the chip has them.
    Vector,
    Accumulator,
    VectorOrAccumulator,
    Scalar,
    ScalarOrConstant,
    /// A constant that always follows the instruction.
    Literal,
    /// A constant that is stored in the operand's field as it is.
    Number,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot {
    pub ty: Type,
    /// The usual width. `Inst::dst_dwords` and `Inst::src_dwords` know the exceptions.
    pub dwords: u8,
    pub bank: Bank,
    /// Whether gfx11 names half a register here.
    pub half: bool,
}

impl Slot {
    const ABSENT: Slot = Slot {
        ty: Type::Absent,
        dwords: 0,
        bank: Bank::Any,
        half: false,
    };

    pub fn is_present(self) -> bool {
        self.ty != Type::Absent
    }
}

bit_set! {
    /// What an operation does beyond its operands.
    Traits(u16) {
        LOAD = 0,
        STORE = 1,
        ATOMIC = 2,
        /// It accumulates into `dst[0]`, or writes only a part of it.
        READS_DESTINATION = 3,
        READS_SCC = 4,
        WRITES_SCC = 5,
        READS_VCC = 6,
        READS_M0 = 7,
        WRITES_EXEC = 8,
        TRANSCENDENTAL = 9,
        /// It has a 16-bit immediate.
        IMMEDIATE = 10,
        /// The immediate counts dwords from the next instruction.
        BRANCH = 11,
        /// The offset is two bytes, each of which counts elements.
        TWO_OFFSETS = 12,
        /// `op_sel_hi` says which sources are halves; the others are floats.
        MIXED = 13,
    }
}

bit_set! {
    /// The encodings and modifiers that a vector operation has on one chip.
    Forms(u8) {
        /// VOP1, VOP2 or VOPC.
        SHORT = 0,
        /// VOP3 or VOP3P.
        LONG = 1,
        SHORT_DPP = 2,
        LONG_DPP = 3,
        SDWA = 4,
        CLAMP = 5,
        OMOD = 6,
        OP_SEL = 7,
    }
}

#[derive(Debug)]
pub struct Descriptor {
    pub format: Format,
    pub dst: [Slot; 2],
    pub src: [Slot; 4],
    pub traits: Traits,
    pub(crate) forms: [Forms; CHIPS],
}

impl Descriptor {
    /// One more than the index of the last source.
    pub fn source_count(&self) -> usize {
        self.src
            .iter()
            .rposition(|slot| slot.is_present())
            .map_or(0, |last| last + 1)
    }
}

impl Op {
    /// The inverse of `op as u16`.
    #[inline]
    pub fn from_index(index: u16) -> Option<Op> {
        OPS.get(usize::from(index)).copied()
    }

    /// Accepts the spellings of every chip.
    pub fn from_name(name: &str) -> Option<Op> {
        Op::spelled(name).next()
    }

    #[inline]
    pub fn descriptor(self) -> &'static Descriptor {
        &DESCRIPTORS[usize::from(DESCRIPTOR_OF[self as usize])]
    }

    #[inline]
    pub fn format(self) -> Format {
        self.descriptor().format
    }

    /// Whether it has any of `traits`.
    #[inline]
    pub fn is(self, traits: Traits) -> bool {
        self.descriptor().traits.has(traits)
    }

    pub fn name(self) -> &'static str {
        self.spelling(false)
    }

    pub fn name_on(self, chip: &Chip) -> &'static str {
        self.spelling(chip.is_gfx11())
    }

    fn spelling(self, gfx11: bool) -> &'static str {
        let (start, length) = NAME_SPANS[self as usize][usize::from(gfx11)];
        &NAMES[usize::from(start)..][..usize::from(length)]
    }

    /// The operations that some chip spells so.
    pub(crate) fn spelled(name: &str) -> impl Iterator<Item = Op> {
        let first = BY_NAME.partition_point(|&(op, gfx11)| op.spelling(gfx11) < name);
        let equal = BY_NAME[first..]
            .iter()
            .take_while(move |(op, gfx11)| op.spelling(*gfx11) == name);
        equal.map(|entry| entry.0)
    }

    #[inline]
    pub(crate) fn opcode(self, chip: &Chip) -> Option<u32> {
        let opcode = OPCODES[self as usize][usize::from(chip.column)];
        (opcode != u16::MAX).then_some(opcode.into())
    }

    pub(crate) fn from_opcode(chip: &Chip, format: Format, opcode: u32) -> Option<Op> {
        let key = (chip.column, opcode as u16);
        let first = BY_OPCODE.partition_point(|entry| (entry.0, entry.1) < key);
        let mut equal = BY_OPCODE[first..]
            .iter()
            .take_while(|entry| (entry.0, entry.1) == key);
        equal.find(|entry| entry.2 == format).map(|entry| entry.3)
    }
}

impl std::fmt::Debug for Op {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name())
    }
}
