//! Does a linker's work on one image. References bind to the image's own definitions.

use crate::image::{Fixup, FixupKind, Image, Part, Placed};
use crate::{Error, Linkage, SymbolId, Visibility, about};

/// Makes hidden symbols local, and aims each GOT reference at a slot. Returns how many
/// relocations the loader will have to apply.
pub(crate) fn prepare(image: &mut Image) -> usize {
    for symbol in &mut image.symbols {
        if symbol.visibility == Visibility::Hidden && symbol.place.is_some() {
            symbol.linkage = Linkage::Local;
        }
    }
    let mut slots = vec![None; image.symbols.len()];
    let mut fixups = std::mem::take(&mut image.section(Part::Text).fixups);
    let got = image.section(Part::Got);
    for fixup in &mut fixups {
        if matches!(fixup.kind, FixupKind::GotLow | FixupKind::GotHigh) {
            let symbol = fixup.symbol;
            fixup.addend += *slots[symbol.0 as usize].get_or_insert_with(|| {
                let at = got.align(8, 0);
                got.bytes.extend([0; 8]);
                got.fixups.push(Fixup {
                    at,
                    kind: FixupKind::Absolute64,
                    symbol,
                    addend: 0,
                });
                at as i64
            });
        }
    }
    image.section(Part::Text).fixups = fixups;
    let writable = Part::ALL.into_iter().filter(|part| part.is_writable());
    writable.map(|part| image.section(part).fixups.len()).sum()
}

pub(crate) fn address_of(symbol: &Placed, addresses: &[u64]) -> Option<u64> {
    symbol
        .place
        .map(|(part, offset)| addresses[part as usize].wrapping_add(offset))
}

/// Applies what is known once sections have addresses, and returns the rest, for the loader.
pub(crate) fn resolve(image: &mut Image, addresses: &[u64]) -> Result<Vec<Fixup>, Error> {
    use FixupKind::*;
    let mut dynamic = Vec::new();
    for (part, section) in Part::ALL.into_iter().zip(&mut image.sections) {
        for fixup in std::mem::take(&mut section.fixups) {
            let symbol = &image.symbols[fixup.symbol.0 as usize];
            let at = addresses[part as usize] + fixup.at;
            let target = match fixup.kind {
                GotLow | GotHigh => Some(addresses[Part::Got as usize]),
                _ => address_of(symbol, addresses),
            };
            let (value, size) = match (
                fixup.kind,
                target.map(|target| target.wrapping_add_signed(fixup.addend)),
            ) {
                (Absolute64, Some(target)) if part.is_loaded() => {
                    dynamic.push(Fixup {
                        at,
                        kind: Rebase,
                        symbol: SymbolId(0),
                        addend: target as i64,
                    });
                    continue;
                }
                (Absolute64, None) => {
                    dynamic.push(Fixup { at, ..fixup });
                    continue;
                }
                (_, None) => return Err(about(&symbol.name, "it is not defined")),
                (Rebase, _) => unreachable!("only the loader is given these"),
                (Absolute64, Some(target)) => (target, 8),
                (Absolute32, Some(target)) => (target, 4),
                (Relative64, Some(target)) => (target.wrapping_sub(at), 8),
                (RelativeLow | GotLow, Some(target)) => (target.wrapping_sub(at), 4),
                (RelativeHigh | GotHigh, Some(target)) => (target.wrapping_sub(at) >> 32, 4),
            };
            section.bytes[fixup.at as usize..][..size]
                .copy_from_slice(&value.to_le_bytes()[..size]);
        }
    }
    Ok(dynamic)
}
