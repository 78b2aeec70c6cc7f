//! Instructions as bits. Each family of formats has its encoder beside its decoder.

mod dual;
mod fields;
mod graphics;
mod memory;
mod packed;
mod scalar;
mod vector;

pub use dual::{can_pair, encode_dual};
pub(crate) use vector::is_short;

use crate::{Chip, Error, Format, Inst};
use fields::{Reader, Refusal, Writer};

/// The words of one instruction. A literal is the last.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encoded {
    words: [u32; 3],
    length: u8,
}

impl Encoded {
    fn one(word: u32) -> Encoded {
        Encoded {
            words: [word, 0, 0],
            length: 1,
        }
    }

    fn two(first: u32, second: u32) -> Encoded {
        Encoded {
            words: [first, second, 0],
            length: 2,
        }
    }

    fn and(mut self, word: Option<u32>) -> Encoded {
        if let Some(word) = word {
            self.words[usize::from(self.length)] = word;
            self.length += 1;
        }
        self
    }

    #[inline]
    pub fn append_to(&self, bytes: &mut Vec<u8>) {
        for word in self.iter() {
            bytes.extend_from_slice(&word.to_le_bytes());
        }
    }
}

impl std::ops::Deref for Encoded {
    type Target = [u32];

    #[inline]
    fn deref(&self) -> &[u32] {
        &self.words[..usize::from(self.length)]
    }
}

/// Picks the shortest encoding. It never swaps operands: a vector operation is 32 bits only if
/// its second source is a VGPR and its masks are `vcc`.
pub fn encode(chip: &Chip, inst: &Inst) -> Result<Encoded, Error> {
    let encoded = Writer::new(chip, inst).and_then(|mut writer| {
        let encoded = match writer.descriptor.format {
            Format::Sop1 | Format::Sop2 | Format::Sopc | Format::Sopk | Format::Sopp => {
                scalar::encode(&mut writer)
            }
            Format::Valu => vector::encode(&mut writer),
            Format::Vop3p | Format::Wmma => packed::encode(&mut writer),
            Format::Mfma => packed::encode_mfma(&mut writer),
            Format::Exp | Format::Vintrp | Format::Vinterp | Format::Ldsdir => {
                graphics::encode(&mut writer)
            }
            _ => memory::encode(&mut writer),
        }?;
        Ok(encoded.and(writer.literal))
    });
    encoded.map_err(|reason| refused(chip, inst, reason))
}

#[cold]
fn refused(chip: &Chip, inst: &Inst, reason: Refusal) -> Error {
    let mut text = String::new();
    crate::print(chip, inst, &mut text);
    Error(format!("{} cannot encode `{text}`: {reason}", chip.name))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Decoded {
    pub inst: Inst,
    /// The other half of a VOPD pair. Both read their sources before either writes.
    pub second: Option<Inst>,
    /// In bytes.
    pub size: usize,
}

/// Reads the instruction at the start of `bytes`.
pub fn decode(chip: &Chip, bytes: &[u8]) -> Result<Decoded, Error> {
    let mut reader = Reader::new(chip, bytes);
    let decoded = read(&mut reader).and_then(|(inst, second)| {
        let size = reader.size();
        if size > bytes.len() {
            return Err("it is cut short");
        }
        Ok(Decoded { inst, second, size })
    });
    decoded.map_err(|reason| {
        let [first, second] = [0, 1].map(|index| reader.word(index));
        Error(format!(
            "{first:#010x} {second:#010x} is no instruction of {}: {reason}",
            chip.name
        ))
    })
}

fn read(reader: &mut Reader) -> Result<(Inst, Option<Inst>), Refusal> {
    let word = reader.word(0);
    let inst = match (word >> 26, reader.chip.is_gfx11()) {
        (0..0x20, _) => vector::decode_short(reader),
        (0x20..0x30, _) => scalar::decode(reader),
        (0x32, true) => return dual::decode(reader).map(|[x, y]| (x, Some(y))),
        (0x34, false) if word >> 23 == 0x1a7 => packed::decode(reader),
        (0x33, true) if word >> 24 == 0xcc => packed::decode(reader),
        (0x34, false) | (0x35, true) => vector::decode_long(reader),
        (0x31, false) | (0x3e, true) => graphics::decode(reader, Format::Exp),
        (0x35, false) => graphics::decode(reader, Format::Vintrp),
        (0x33, true) if word >> 24 == 0xcd => graphics::decode(reader, Format::Vinterp),
        (0x33, true) if word >> 24 == 0xce => graphics::decode(reader, Format::Ldsdir),
        (0x30, false) | (0x3d, true) => memory::decode(reader, Format::Smem),
        (0x36, _) => memory::decode(reader, Format::Ds),
        (0x37, gfx11) => match word >> if gfx11 { 16 } else { 14 } & 3 {
            0 => memory::decode(reader, Format::Flat),
            1 => memory::decode(reader, Format::Scratch),
            2 => memory::decode(reader, Format::Global),
            _ => Err("there is no such segment"),
        },
        (0x38, _) => memory::decode(reader, Format::Mubuf),
        (0x3a, _) => memory::decode(reader, Format::Mtbuf),
        (0x3c, _) => memory::decode(reader, Format::Mimg),
        _ => Err("there is no such format"),
    }?;
    Ok((inst, None))
}
