//! An instruction with physical operands.

use crate::{Chip, Constant, Extra, Flags, Format, Modifiers, Op, Slot, Traits, Type};

/// A constant, or the first register of a tuple whose width the operation gives. So `Vcc` is
/// `vcc_lo` where one register is read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Operand {
    #[default]
    None,
    Sgpr(u8),
    Vgpr(u8),
    Agpr(u8),
    Constant(Constant),
    Vcc,
    VccHi,
    Exec,
    ExecHi,
    M0,
    /// gfx11: reads zero and discards writes.
    Null,
    /// gfx9 only.
    FlatScratch,
    FlatScratchHi,
    Ttmp(u8),
    /// An aperture is an address, so it must be read as 64 bits; only its high half is useful.
    SharedBase,
    SharedLimit,
    PrivateBase,
    PrivateLimit,
    Vccz,
    Execz,
    Scc,
}

impl Operand {
    /// A constant for an operand of up to 32 bits. A wider one reads it zero-extended.
    pub const fn imm(bits: u32) -> Operand {
        Operand::Constant(Constant::new(bits))
    }

    /// A constant for a 64-bit operand, or `None` if no instruction can hold it.
    pub fn imm64(bits: u64) -> Option<Operand> {
        Constant::wide(bits).map(Operand::Constant)
    }

    pub fn is_vector(self) -> bool {
        matches!(self, Operand::Vgpr(_) | Operand::Agpr(_))
    }
}

/// Each operand has a fixed place, and is `Operand::None` where it is absent or `off`.
///
/// | format | `dst` | `src` |
/// |---|---|---|
/// | SOP1, SOP2, SOPC | result | sources |
/// | SOPK | result | the register of `s_cmpk`, `s_setreg` and `s_waitcnt_vscnt` |
/// | SMEM | data | base or resource, optional offset register, data to store |
/// | VALU, VOP3P | result or a comparison's mask, carry out | sources as in assembly, a mask or carry third |
/// | MFMA, WMMA | D | A, B, C (for `v_smfmac`, the indices) |
/// | DS | data | address, data 0, data 1 |
/// | flat, global, scratch | data | vector address, data to store, optional scalar address |
/// | MUBUF, MTBUF | data | index and offset, data to store, resource, scalar offset |
/// | MIMG | data | address tuple, data to store, resource, sampler |
/// | EXP | | four channels |
/// | VINTRP, VINTERP, LDSDIR | result | sources; for `v_interp_mov_f32` a constant from 0 to 2 |
///
/// - An atomic operation of memory returns the old value if it has a destination. For SMEM,
///   buffers and images that must be the register of its data. DS has separate operations.
/// - An operation that reads its destination, such as `v_fmac_f32`, may repeat it in a spare
///   source.
/// - On gfx11, `v_cmpx` writes only `exec`, and its destination is `Exec`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Inst {
    pub op: Op,
    pub dst: [Operand; 2],
    pub src: [Operand; 4],
    pub modifiers: Modifiers,
}

const _: () = assert!(size_of::<Inst>() <= 72);

impl Inst {
    /// An instruction with the neutral modifiers of its operation.
    #[inline]
    pub fn new(op: Op, dst: &[Operand], src: &[Operand]) -> Inst {
        let mut inst = Inst {
            op,
            dst: [Operand::None; 2],
            src: [Operand::None; 4],
            modifiers: Modifiers::default(),
        };
        inst.dst[..dst.len()].copy_from_slice(dst);
        inst.src[..src.len()].copy_from_slice(src);
        if op.format() == Format::Vop3p && !op.is(Traits::MIXED) {
            inst.modifiers.op_sel_hi = 0b111;
        }
        inst
    }

    /// Sets the offset or the immediate.
    pub fn with_offset(mut self, offset: i32) -> Inst {
        self.modifiers.offset = offset;
        self
    }

    pub fn with_flags(mut self, flags: Flags) -> Inst {
        self.modifiers.flags |= flags;
        self
    }

    #[inline]
    pub fn has(&self, flags: Flags) -> bool {
        self.modifiers.flags.has(flags)
    }

    /// The registers that `dst[index]` covers.
    #[inline]
    pub fn dst_dwords(&self, chip: &Chip, index: usize) -> u8 {
        let descriptor = self.op.descriptor();
        let status = u8::from(self.has(Flags::TFE | Flags::LWE));
        match descriptor.format {
            Format::Mimg if self.op == Op::image_atomic_cmpswap => self.image_data_dwords() / 2,
            Format::Mimg => self.image_data_dwords() + status,
            _ => dwords(chip, descriptor.dst[index]) + status,
        }
    }

    /// The registers that `src[index]` covers.
    #[inline]
    pub fn src_dwords(&self, chip: &Chip, index: usize) -> u8 {
        let descriptor = self.op.descriptor();
        match (descriptor.format, index) {
            (Format::Global, 0) if self.src[2] != Operand::None => 1,
            (Format::Mubuf | Format::Mtbuf, 0) => {
                u8::from(self.has(Flags::OFFEN)) + u8::from(self.has(Flags::IDXEN))
            }
            (Format::Mimg, 0) => self.image_address_dwords(chip),
            (Format::Mimg, 1) => self.image_data_dwords(),
            (Format::Mimg, 2) if self.has(Flags::R128) => 4,
            _ => dwords(chip, descriptor.src[index]),
        }
    }

    fn image_data_dwords(&self) -> u8 {
        let name = self.op.name();
        let channels = match self.modifiers.extra {
            _ if name.contains("gather4") || self.op == Op::image_msaa_load => 4,
            Extra::Image { dmask, .. } => (dmask.count_ones() as u8).max(1),
            _ => 1,
        };
        if self.has(Flags::D16) {
            channels.div_ceil(2)
        } else {
            channels
        }
    }

    /// The parts of an image operation's name list what its address holds.
    fn image_address_dwords(&self, chip: &Chip) -> u8 {
        let Extra::Image { dimension, .. } = self.modifiers.extra else {
            return 1;
        };
        if self.op == Op::image_get_resinfo {
            return 1;
        }
        let name = self.op.name();
        let count =
            |parts: &[&str]| name.split('_').filter(|part| parts.contains(part)).count() as u8;
        let packed = |count: u8, halves: bool| if halves { count.div_ceil(2) } else { count };
        let a16 = self.has(Flags::A16);
        // gfx9 has no `g16` operations: there `a16` covers the derivatives too.
        let gradients = packed(
            dimension.gradients(),
            count(&["g16"]) > 0 || (a16 && !chip.is_gfx11()),
        );
        count(&["o", "b", "c"])
            + 2 * gradients * count(&["d", "cd"])
            + packed(dimension.coordinates() + count(&["l", "cl", "mip"]), a16)
    }
}

#[inline]
fn dwords(chip: &Chip, slot: Slot) -> u8 {
    if slot.ty == Type::Mask {
        chip.mask_dwords()
    } else {
        slot.dwords
    }
}
