//! Everything in an instruction that is not its operation or an operand.

bit_set! {
    Flags(u32) {
        CLAMP = 0,
        /// Use the 64-bit encoding even where the 32-bit one would do.
        LONG = 1,
        /// Make constants literals even where they could be inline, so that they can be patched.
        LITERAL = 2,
        /// On atomic operations the encoder sets this exactly when there is a destination.
        GLC = 3,
        SLC = 4,
        DLC = 5,
        SC1 = 6,
        OFFEN = 7,
        IDXEN = 8,
        /// Load into LDS instead of a register.
        LDS = 9,
        TFE = 10,
        GDS = 11,
        UNORM = 12,
        A16 = 13,
        D16 = 14,
        R128 = 15,
        LWE = 16,
        DONE = 17,
        /// Export packed halves from `src[0]` and `src[1]`.
        COMPR = 18,
        VM = 19,
        ROW_EN = 20,
        /// DPP reads zero for a lane that is out of range or inactive, instead of not writing.
        BOUND_CTRL = 21,
        /// DPP reads inactive lanes too.
        FETCH_INACTIVE = 22,
    }
}

impl Flags {
    /// gfx942's name for `GLC`.
    pub const SC0: Flags = Flags::GLC;
    /// gfx942's name for `SLC`.
    pub const NT: Flags = Flags::SLC;
}

/// In the masks, bit `i` is about `src[i]`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Modifiers {
    pub flags: Flags,
    /// A memory operation's offset in bytes, or the immediate of SOPK and SOPP, signed or not.
    /// With `Traits::TWO_OFFSETS` it is `offset0 | offset1 << 8`.
    pub offset: i32,
    /// For packed operations, of the low half. For `iu8` and `iu4` ones, that a source is signed.
    pub neg: u8,
    pub abs: u8,
    /// 1 doubles the result, 2 quadruples it and 3 halves it.
    pub omod: u8,
    /// Read the high half. Bit 3 writes the high half of the destination. For packed operations,
    /// the half that feeds the low result.
    pub op_sel: u8,
    /// The half that feeds the high result. `Inst::new` makes it `0b111` for packed operations.
    pub op_sel_hi: u8,
    pub neg_hi: u8,
    pub extra: Extra,
}

impl Modifiers {
    pub(crate) fn has_arithmetic(&self) -> bool {
        self.neg | self.abs | self.omod | self.op_sel | self.op_sel_hi | self.neg_hi != 0
    }
}

/// Fields that only one kind of instruction has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Extra {
    #[default]
    None,
    /// `src[0]` comes from another lane. See [`dpp`] for the controls.
    Dpp {
        control: u16,
        row_mask: u8,
        bank_mask: u8,
    },
    /// In each eight lanes, three bits for each say whose `src[0]` it reads.
    Dpp8 {
        lanes: [u8; 3],
    },
    Sdwa {
        dst: Select,
        unused: Unused,
        src: [Select; 2],
        sign_extend: u8,
    },
    /// For `f64` products, `blgp` holds the negations.
    Matrix {
        cbsz: u8,
        abid: u8,
        blgp: u8,
    },
    /// The chip's own number for a typed buffer's format.
    BufferFormat(u8),
    Image {
        dmask: u8,
        dimension: Dimension,
    },
    /// 0 to 7 are colour targets, 8 is depth, 9 null, 12 on positions and 32 on parameters.
    Export {
        target: u8,
    },
    /// `wait` is gfx11's `wait_vdst`.
    Attribute {
        index: u8,
        channel: u8,
        wait: u8,
    },
    /// The `wait_exp` of VINTERP.
    WaitForExports(u8),
}

/// A part of a register, for SDWA.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Select {
    Byte0,
    Byte1,
    Byte2,
    Byte3,
    Word0,
    Word1,
    Dword,
}

impl Select {
    pub const ALL: [Select; 7] = [
        Self::Byte0,
        Self::Byte1,
        Self::Byte2,
        Self::Byte3,
        Self::Word0,
        Self::Word1,
        Self::Dword,
    ];
}

/// What SDWA does with the rest of the destination.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unused {
    Pad,
    SignExtend,
    Preserve,
}

impl Unused {
    pub const ALL: [Unused; 3] = [Self::Pad, Self::SignExtend, Self::Preserve];
}

/// gfx9 encodes only whether an image has layers, and decodes as `D1` or `D1Array`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dimension {
    D1,
    D2,
    D3,
    Cube,
    D1Array,
    D2Array,
    D2Msaa,
    D2MsaaArray,
}

impl Dimension {
    pub const ALL: [Dimension; 8] = [
        Self::D1,
        Self::D2,
        Self::D3,
        Self::Cube,
        Self::D1Array,
        Self::D2Array,
        Self::D2Msaa,
        Self::D2MsaaArray,
    ];

    pub fn coordinates(self) -> u8 {
        [1, 2, 3, 3, 2, 3, 3, 4][self as usize]
    }

    /// The derivatives in each of the two directions.
    pub fn gradients(self) -> u8 {
        [1, 2, 3, 2, 1, 2, 2, 2][self as usize]
    }

    pub fn has_layers(self) -> bool {
        matches!(
            self,
            Self::Cube | Self::D1Array | Self::D2Array | Self::D2MsaaArray
        )
    }
}

/// DPP controls. Values below `0x100` permute each four lanes, with two bits a lane.
pub mod dpp {
    use crate::{Chip, Generation};

    /// Add a distance from 1 to 15 to this and the next two.
    pub const ROW_SHL: u16 = 0x100;
    pub const ROW_SHR: u16 = 0x110;
    pub const ROW_ROR: u16 = 0x120;
    pub const WAVE_SHL: u16 = 0x130;
    pub const WAVE_ROL: u16 = 0x134;
    pub const WAVE_SHR: u16 = 0x138;
    pub const WAVE_ROR: u16 = 0x13c;
    pub const ROW_MIRROR: u16 = 0x140;
    pub const ROW_HALF_MIRROR: u16 = 0x141;
    pub const ROW_BCAST15: u16 = 0x142;
    pub const ROW_BCAST31: u16 = 0x143;
    /// Add a lane of the row. gfx942 calls it `row_newbcast`.
    pub const ROW_SHARE: u16 = 0x150;
    /// Add a mask.
    pub const ROW_XMASK: u16 = 0x160;

    pub fn exists(chip: &Chip, control: u16) -> bool {
        match control {
            0..=0xff | 0x101..=0x10f | 0x111..=0x11f | 0x121..=0x12f => true,
            ROW_MIRROR | ROW_HALF_MIRROR => true,
            WAVE_SHL | WAVE_ROL | WAVE_SHR | WAVE_ROR | ROW_BCAST15 | ROW_BCAST31 => {
                !chip.is_gfx11()
            }
            0x150..=0x15f => chip.generation != Generation::Gfx9,
            0x160..=0x16f => chip.is_gfx11(),
            _ => false,
        }
    }
}
