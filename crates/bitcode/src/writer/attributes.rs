//! Attribute lists, and the groups that they are made of.

use ferrocast_ir::{
    Attribute, AttributeKind, AttributeList, AttributeRange, AttributeSet, Diagnostic, Origin,
    Symbol,
};
use rustc_hash::FxHashMap;

use super::Writer;
use super::stream::Stream;
use crate::codes::{attribute, block, payload};
use crate::encodings::encode_signed;

/// Groups and lists count from one.
#[derive(Default)]
pub(super) struct AttributeTable {
    group_numbers: FxHashMap<(usize, AttributeSet), u64>,
    list_numbers: FxHashMap<AttributeList, u64>,
    groups: Vec<Vec<u64>>,
    lists: Vec<Vec<u64>>,
}

impl AttributeTable {
    pub fn write(&self, file: &mut Stream) {
        for (block, code, records) in [
            (block::ATTRIBUTE_GROUPS, attribute::GROUP, &self.groups),
            (block::ATTRIBUTE_LISTS, attribute::LIST, &self.lists),
        ] {
            file.enter(block);
            records.iter().for_each(|record| file.record(code, record));
            file.leave();
        }
    }
}

impl Writer<'_> {
    pub(super) fn attribute_list(
        &mut self,
        list: AttributeList,
        origin: Origin,
    ) -> Result<u64, Diagnostic> {
        if list == AttributeList::EMPTY {
            return Ok(0);
        }
        if let Some(&number) = self.attributes.list_numbers.get(&list) {
            return Ok(number);
        }
        let mut groups = Vec::new();
        for (slot, &set) in self.module.attributes.sets(list).iter().enumerate() {
            if set != AttributeSet::EMPTY {
                let message = "bitcode cannot hold a zero byte in a string attribute";
                groups
                    .push((self.group(slot, set)).ok_or_else(|| Diagnostic::new(origin, message))?);
            }
        }
        self.attributes.lists.push(groups);
        let number = self.attributes.lists.len() as u64;
        self.attributes.list_numbers.insert(list, number);
        Ok(number)
    }

    fn group(&mut self, slot: usize, set: AttributeSet) -> Option<u64> {
        const MEMORY_VERSION: u64 = 1 << 56;
        if let Some(&number) = self.attributes.group_numbers.get(&(slot, set)) {
            return Some(number);
        }
        let number = self.attributes.groups.len() as u64 + 1;
        let mut record = vec![number, (slot as u32).wrapping_sub(1).into()];
        let mut intervals = Vec::new();
        for &item in self.module.attributes.items(set) {
            let code = item.kind().map_or(0, AttributeKind::bitcode);
            match item {
                Attribute::Flag(_) => record.extend([payload::FLAG, code]),
                Attribute::Int(AttributeKind::Memory, effects) => {
                    record.extend([payload::INT, code, effects | MEMORY_VERSION]);
                }
                Attribute::Int(_, value) => record.extend([payload::INT, code, value]),
                Attribute::Type(_, ty) => {
                    record.extend([payload::TYPE, code, self.type_number(ty)])
                }
                Attribute::Range(range) => {
                    record.extend([payload::RANGE, code]);
                    push_range(range, &mut record);
                }
                Attribute::Initializes(start, end) => {
                    intervals.extend([start, end].map(encode_signed));
                }
                Attribute::String(key, value) => {
                    let has_value = value != Symbol::EMPTY;
                    record.push([payload::KEY, payload::KEY_AND_VALUE][usize::from(has_value)]);
                    for &symbol in &[key, value][..1 + usize::from(has_value)] {
                        let text =
                            Some(&self.module.symbols[symbol]).filter(|t| !t.contains(&0))?;
                        record.extend(text.iter().chain(&[0]).map(|&byte| u64::from(byte)));
                    }
                }
            }
        }
        if !intervals.is_empty() {
            let (code, count) = (AttributeKind::Initializes.bitcode(), intervals.len() / 2);
            record.extend([payload::RANGE_LIST, code, count as u64, 64]);
            record.extend(intervals);
        }
        self.attributes.groups.push(record);
        self.attributes.group_numbers.insert((slot, set), number);
        Some(number)
    }
}

/// The width, and then the bounds.
pub(super) fn push_range(range: AttributeRange, record: &mut Vec<u64>) {
    let words = range.bits.div_ceil(64);
    record.push(range.bits.into());
    record.extend((words > 1).then_some(u64::from(words) << 32 | u64::from(words)));
    for bound in [range.lower, range.upper] {
        record.extend((0..words).map(|word| encode_signed((bound >> (64 * word).min(127)) as i64)));
    }
}
