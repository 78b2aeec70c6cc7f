//! Encodes one function.

use crate::image::{Fixup, FixupKind, Section};
use crate::lines::Row;
use crate::{Error, Item, islands};
use ferrocast_gcn::{Chip, Flags, Inst, Op, Operand, encode, encode_dual};
use std::borrow::Cow;

const UNPLACED: u32 = u32::MAX;

/// The instructions of [`Item::Address`]. The literals of the last two lie 4 and 12 bytes after
/// the address that the first gives.
pub(crate) fn address_sequence(sgpr: u8) -> [Inst; 3] {
    let add =
        |op, half| Inst::new(op, &[half], &[half, Operand::imm(0)]).with_flags(Flags::LITERAL);
    [
        Inst::new(Op::s_getpc_b64, &[Operand::Sgpr(sgpr)], &[]),
        add(Op::s_add_u32, Operand::Sgpr(sgpr)),
        add(Op::s_addc_u32, Operand::Sgpr(sgpr.saturating_add(1))),
    ]
}

/// A function's code, as if it started at address 0.
pub(crate) struct Encoded<'a> {
    /// With the islands that it needed.
    pub items: Cow<'a, [Item]>,
    text: Section,
    rows: Vec<Row>,
}

impl<'a> Encoded<'a> {
    pub fn new(chip: &Chip, code: &'a [Item]) -> Result<Self, Error> {
        let (mut first, places) = Self::attempt(chip, code.into(), std::iter::empty())?;
        if patch_branches(code, &places, &mut first.text.bytes)? {
            return Ok(first);
        }
        // Islands hold only branches, so the other instructions need not be encoded again.
        let bytes = &first.text.bytes;
        let ends = (places.items[1..].iter().copied()).chain([bytes.len() as u32]);
        let known = (code.iter().zip(&places.items).zip(ends))
            .filter(|((item, _), _)| matches!(item, Item::Inst(_)))
            .map(|((_, &start), end)| &bytes[start as usize..end as usize]);
        let longer = islands::insert(code, &places.items, &places.labels);
        let (mut second, places) = Self::attempt(chip, longer.into(), known)?;
        match patch_branches(&second.items, &places, &mut second.text.bytes)? {
            true => Ok(second),
            false => Err(Error("too many far branches cross one place".into())),
        }
    }

    fn attempt<'b>(
        chip: &Chip,
        items: Cow<'a, [Item]>,
        mut known: impl Iterator<Item = &'b [u8]>,
    ) -> Result<(Self, Places), Error> {
        let (mut text, mut rows) = (Section::default(), Vec::new());
        let places = encode_items(chip, &items, &mut known, &mut text, &mut rows)?;
        Ok((Self { items, text, rows }, places))
    }

    pub fn append_to(&self, text: &mut Section, rows: &mut Vec<Row>) {
        let start = text.size();
        text.bytes.extend(&self.text.bytes);
        text.fixups
            .extend(self.text.fixups.iter().map(|&fixup| Fixup {
                at: start + fixup.at,
                ..fixup
            }));
        rows.extend(self.rows.iter().map(|row| Row {
            address: start + row.address,
            ..*row
        }));
    }
}

/// In bytes from the start of the function.
struct Places {
    items: Vec<u32>,
    labels: Vec<u32>,
}

/// `known` has the bytes of the first [`Item::Inst`]s.
fn encode_items<'b>(
    chip: &Chip,
    code: &[Item],
    known: &mut impl Iterator<Item = &'b [u8]>,
    text: &mut Section,
    rows: &mut Vec<Row>,
) -> Result<Places, Error> {
    let mut places = Places {
        items: Vec::with_capacity(code.len()),
        labels: Vec::new(),
    };
    text.bytes.reserve(8 * code.len());
    for item in code {
        let at = text.bytes.len() as u64;
        let offset = at as u32;
        places.items.push(offset);
        match *item {
            Item::Inst(_) if let Some(bytes) = known.next() => text.bytes.extend(bytes),
            Item::Inst(ref inst) => encode(chip, inst)?.append_to(&mut text.bytes),
            Item::Pair(ref pair) => {
                encode_dual(chip, &pair[0], &pair[1])?.append_to(&mut text.bytes)
            }
            Item::Label(label) => {
                let index = label.0 as usize;
                places
                    .labels
                    .resize(places.labels.len().max(index + 1), UNPLACED);
                places.labels[index] = offset;
            }
            Item::Branch { op, .. } => {
                encode(chip, &Inst::new(op, &[], &[]))?.append_to(&mut text.bytes)
            }
            Item::Address {
                sgpr,
                symbol,
                offset,
                got,
            } => {
                for inst in address_sequence(sgpr) {
                    encode(chip, &inst)?.append_to(&mut text.bytes);
                }
                let kinds = match got {
                    true if offset != 0 => {
                        return Err(Error("a GOT reference has an offset".into()));
                    }
                    true => [FixupKind::GotLow, FixupKind::GotHigh],
                    false => [FixupKind::RelativeLow, FixupKind::RelativeHigh],
                };
                for (kind, distance) in kinds.into_iter().zip([4, 12]) {
                    let addend = i64::from(offset) + distance as i64;
                    text.fixups.push(Fixup {
                        at: at + 4 + distance,
                        kind,
                        symbol,
                        addend,
                    });
                }
            }
            Item::Location { file, line, column } => {
                rows.pop_if(|row| row.address == at);
                rows.push(Row {
                    address: at,
                    file,
                    line,
                    column,
                });
            }
        }
    }
    rows.pop_if(|row| row.address == text.bytes.len() as u64);
    Ok(places)
}

/// Whether every branch reaches its label.
fn patch_branches(code: &[Item], places: &Places, bytes: &mut [u8]) -> Result<bool, Error> {
    let mut all_reach = true;
    for (item, &at) in code.iter().zip(&places.items) {
        let Item::Branch { target, .. } = item else {
            continue;
        };
        let goal = places
            .labels
            .get(target.0 as usize)
            .filter(|&&goal| goal != UNPLACED);
        let goal = goal.ok_or_else(|| Error(format!("label {} is not placed", target.0)))?;
        match i16::try_from((i64::from(*goal) - i64::from(at) - 4) / 4) {
            Ok(distance) => bytes[at as usize..][..2].copy_from_slice(&distance.to_le_bytes()),
            Err(_) => all_reach = false,
        }
    }
    Ok(all_reach)
}
