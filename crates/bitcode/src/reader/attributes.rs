//! Attribute groups and lists, each decoded when it is first used.

use std::ops::Range;

use ferrocast_ir::{
    Attribute, AttributeKind, AttributeList, AttributeRange, AttributeSet, MemoryEffects,
    MemoryRegion, Payload, Slot, Symbol, Type, limits, sign_extend, upgrade,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::fields::{Fields, lookup, unknown};
use super::stream::{Record, Scope};
use super::{Reader, Result, fail, malformed};
use crate::codes::{attribute, payload};

/// Stands in `byval` and its like from before they had a type, until the pointee is known.
const UNSTATED: Type = Type::VOID;

/// The attributes that once took their type from the pointer.
const ONCE_UNTYPED: [AttributeKind; 3] = [
    AttributeKind::ByVal,
    AttributeKind::StructRet,
    AttributeKind::InAlloca,
];

#[derive(Clone, Copy)]
enum Group {
    /// Its record begins here.
    Encoded(usize),
    /// A [`Slot::index`] and what stands there.
    Decoded(usize, AttributeSet),
}

#[derive(Default)]
pub(super) struct AttributeTable {
    group_scope: Scope,
    groups: FxHashMap<u64, Group>,
    /// Each list's part of `members`, and the list once it is made.
    lists: Vec<(Range<usize>, Option<AttributeList>)>,
    members: Vec<u64>,
    /// Whether some decoded attribute is [`UNSTATED`].
    pub lacks_types: bool,
}

impl Reader<'_> {
    pub(super) fn attribute_groups(&mut self, mut scope: Scope, record: &mut Record) -> Result<()> {
        if !self.attributes.groups.is_empty() {
            return malformed("there are two blocks of attribute groups");
        }
        while let Some(code) = self.stream.next_record(&mut scope, record)? {
            if code == attribute::GROUP {
                let group = Group::Encoded(record.start);
                (self.attributes.groups).insert(record.fields().number()?, group);
            }
        }
        self.attributes.group_scope = scope;
        Ok(())
    }

    pub(super) fn attribute_lists(&mut self, mut scope: Scope, record: &mut Record) -> Result<()> {
        let table = &mut self.attributes;
        while let Some(code) = self.stream.next_record(&mut scope, record)? {
            if code != attribute::LIST {
                return unknown("attribute record", code);
            }
            let start = table.members.len();
            table.members.extend(&record.operands);
            table.lists.push((start..table.members.len(), None));
        }
        Ok(())
    }

    /// Lists count from one.
    #[inline]
    pub(super) fn attribute_list(&mut self, number: u64) -> Result<AttributeList> {
        let Some(index) = number.checked_sub(1) else {
            return Ok(AttributeList::EMPTY);
        };
        match lookup(&self.attributes.lists, index, "attribute list")? {
            (_, Some(list)) => Ok(*list),
            _ => self.decode_list(index as usize),
        }
    }

    fn decode_list(&mut self, index: usize) -> Result<AttributeList> {
        let mut sets: SmallVec<[AttributeSet; 16]> = SmallVec::new();
        for member in self.attributes.lists[index].0.clone() {
            let (slot, mut set) = self.group(self.attributes.members[member])?;
            if sets.len() <= slot {
                self.spend(slot - sets.len())?;
                sets.resize(slot + 1, AttributeSet::EMPTY);
            }
            if sets[slot] != AttributeSet::EMPTY {
                let pool = &self.module.attributes;
                let both = [pool.items(sets[slot]), pool.items(set)].concat();
                self.spend(both.len())?;
                set = self.module.attributes.make_set(&both);
            }
            sets[slot] = set;
        }
        let list = self.module.attributes.make_list(&sets);
        self.attributes.lists[index].1 = Some(list);
        Ok(list)
    }

    fn group(&mut self, number: u64) -> Result<(usize, AttributeSet)> {
        let start = match self.attributes.groups.get(&number) {
            Some(&Group::Decoded(slot, set)) => return Ok((slot, set)),
            Some(&Group::Encoded(start)) => start,
            // LLVM writes no record for a group that is empty.
            None => return Ok((0, AttributeSet::EMPTY)),
        };
        let mut record = Record::default();
        (self.stream).record_at(&self.attributes.group_scope, start, &mut record)?;
        let mut fields = Fields(&record.operands[1..]);
        let slot = fields.u32()?.wrapping_add(1) as usize;
        let (mut items, mut effects) = (Vec::new(), MemoryEffects::ANY);
        while let Some(form) = fields.optional() {
            if form == payload::FLAG
                && slot == Slot::Function.index()
                && let Some(allowed) = fields.0.first().and_then(|&code| old_effects(code))
            {
                fields.optional();
                effects = effects.intersect(allowed);
            } else {
                self.attribute(form, &mut fields, &mut items)?;
            }
        }
        if effects != MemoryEffects::ANY {
            items.push(Attribute::memory(effects));
        }
        upgrade::string_attributes(&mut self.module.symbols, &mut items);
        let set = self.module.attributes.make_set(&items);
        (self.attributes.groups).insert(number, Group::Decoded(slot, set));
        Ok((slot, set))
    }

    fn attribute(
        &mut self,
        form: u64,
        fields: &mut Fields,
        items: &mut Vec<Attribute>,
    ) -> Result<()> {
        const NO_CAPTURE: u64 = 11;
        const ASYNCHRONOUS_TABLES: u64 = 2;
        if form == payload::KEY || form == payload::KEY_AND_VALUE {
            let key = self.symbol(fields.terminated()?);
            let value = match form {
                payload::KEY => Symbol::EMPTY,
                _ => self.symbol(fields.terminated()?),
            };
            items.push(Attribute::String(key, value));
            return Ok(());
        }
        let code = fields.number()?;
        if (form, code) == (payload::FLAG, NO_CAPTURE) {
            items.push(Attribute::Int(AttributeKind::Captures, 0));
            return Ok(());
        }
        let Some(kind) = AttributeKind::from_bitcode(code) else {
            return unknown("attribute", code);
        };
        let item = match (form, kind.payload()) {
            (payload::FLAG, Payload::Flag) => Attribute::Flag(kind),
            (payload::FLAG, _) if kind == AttributeKind::UwTable => {
                Attribute::Int(kind, ASYNCHRONOUS_TABLES)
            }
            (payload::FLAG | payload::NO_TYPE, _) if ONCE_UNTYPED.contains(&kind) => {
                self.attributes.lacks_types = true;
                Attribute::Type(kind, UNSTATED)
            }
            (payload::TYPE, Payload::Type) => Attribute::Type(kind, self.types.next(fields)?),
            (payload::INT, Payload::Int) => match number_attribute(kind, fields.number()?)? {
                Some(item) => item,
                None => return Ok(()),
            },
            (payload::RANGE, Payload::Range) => {
                let bits = fields.number()?;
                self.module.types.checked_int(bits)?;
                Attribute::Range(range(bits as u32, fields)?)
            }
            (payload::RANGE_LIST, Payload::RangeList) => {
                let (count, _width) = (fields.number()?, fields.number()?);
                for _ in 0..count {
                    items.push(Attribute::Initializes(fields.signed()?, fields.signed()?));
                }
                return Ok(());
            }
            _ => return malformed(&format!("`{}` has the wrong form", kind.name())),
        };
        items.push(item);
        Ok(())
    }

    /// Fills in the types that old attributes leave to the pointer of each parameter.
    pub(super) fn with_implied_types(
        &mut self,
        mut list: AttributeList,
        pointee: impl Fn(&Self, usize) -> Option<Type>,
    ) -> Result<AttributeList> {
        let count = self.module.attributes.sets(list).len();
        for index in 0..count.saturating_sub(Slot::Param(0).index()) {
            for kind in ONCE_UNTYPED {
                if self.module.attributes.ty(list, Slot::Param(index), kind) != Some(UNSTATED) {
                    continue;
                }
                let Some(ty) = pointee(self, index) else {
                    return fail(format!("the type of an old `{}` is unknown", kind.name()));
                };
                self.spend(count)?;
                let item = Attribute::Type(kind, ty);
                list = self.module.attributes.with(list, Slot::Param(index), item);
            }
        }
        Ok(list)
    }
}

fn old_effects(code: u64) -> Option<MemoryEffects> {
    upgrade::old_memory_attribute(match code {
        20 => b"readnone",
        21 => b"readonly",
        45 => b"argmemonly",
        49 => b"inaccessiblememonly",
        50 => b"inaccessiblemem_or_argmemonly",
        52 => b"writeonly",
        _ => return None,
    })
}

/// `None` if the number says that the attribute is absent.
fn number_attribute(kind: AttributeKind, number: u64) -> Result<Option<Attribute>> {
    use AttributeKind::*;
    let fits = match kind {
        Memory => return memory(number).map(Some),
        Captures => number <= 0xff,
        _ if number == 0 && kind != AllocSize => return Ok(None),
        Align | AlignStack => number.is_power_of_two() && number <= limits::ALIGNMENT,
        UwTable => number <= 2,
        NoFpClass => number <= 0x3ff,
        AllocKind => number <= 0x3f,
        _ => true,
    };
    match fits {
        true => Ok(Some(Attribute::Int(kind, number))),
        false => malformed(&format!("`{}` cannot be {number}", kind.name())),
    }
}

fn memory(number: u64) -> Result<Attribute> {
    let mut effects = MemoryEffects(number as u16 & MemoryEffects::ANY.0);
    match number >> 56 {
        // `errno` had no bits of its own, and other memory had those that it now has.
        0 => {
            let other = effects.access(MemoryRegion::Errno);
            effects = MemoryEffects(effects.0 & 0x3f).with_access(MemoryRegion::Other, other);
        }
        1 => {}
        version => return unknown("form of `memory`", version),
    }
    Ok(Attribute::memory(effects))
}

/// The bounds of a range of integers with so many bits.
pub(super) fn range(bits: u32, fields: &mut Fields) -> Result<AttributeRange> {
    let width = bits.clamp(1, 128);
    let (lower, upper) = if bits <= 64 {
        (fields.signed()? as u128, fields.signed()? as u128)
    } else {
        let lengths = fields.number()?;
        let lower = wide_bound(bits, fields.take(lengths as u32 as usize)?)?;
        (
            lower,
            wide_bound(bits, fields.take((lengths >> 32) as usize)?)?,
        )
    };
    Ok(AttributeRange {
        bits,
        lower: sign_extend(lower, width),
        upper: sign_extend(upper, width),
    })
}

fn wide_bound(bits: u32, fields: Fields) -> Result<u128> {
    let words = fields.words();
    let word = |index: u32| words.get(index as usize).copied().unwrap_or(0);
    let repeats_sign = |bit: u32| word(bit / 64) >> (bit % 64) & 1 == word(1) >> 63;
    if !(128..bits).all(repeats_sign) {
        return fail("a bound of a range that needs more than 128 bits is not supported");
    }
    Ok(u128::from(word(1)) << 64 | u128::from(word(0)))
}
