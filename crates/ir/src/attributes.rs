//! Attributes of functions, calls, parameters and global variables.
//!
//! Sets and lists are interned, so a handle is four bytes and "has this attribute" is a bit test.

mod effects;
mod kind;

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

pub use effects::{CAPTURE_COMPONENTS, MemoryEffects, MemoryRegion};
pub use kind::{AttributeKind, Payload};

use crate::{ListPool, Symbol, Type, handle};

/// The half-open, possibly wrapping interval of a `range` attribute. Bounds are sign-extended
/// from `bits`; readers refuse the rare bound that needs more than 128 bits.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct AttributeRange {
    pub bits: u32,
    pub lower: i128,
    pub upper: i128,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Attribute {
    Flag(AttributeKind),
    /// Alignments are in bytes; packed payloads use their bitcode encoding.
    Int(AttributeKind, u64),
    Type(AttributeKind, Type),
    Range(AttributeRange),
    /// One interval of `initializes(...)`; a set holds as many as the attribute lists.
    Initializes(i64, i64),
    /// A key and its value, which is empty if none was given.
    String(Symbol, Symbol),
}

impl Attribute {
    /// `None` for a string attribute.
    pub fn kind(self) -> Option<AttributeKind> {
        match self {
            Self::Flag(kind) | Self::Int(kind, _) | Self::Type(kind, _) => Some(kind),
            Self::Range(_) => Some(AttributeKind::Range),
            Self::Initializes(..) => Some(AttributeKind::Initializes),
            Self::String(..) => None,
        }
    }

    pub fn memory(effects: MemoryEffects) -> Self {
        Self::Int(AttributeKind::Memory, effects.0.into())
    }
}

handle!(
    /// The attributes of one function, return value, parameter or global variable.
    AttributeSet
);

impl AttributeSet {
    pub const EMPTY: Self = Self(0);
}

handle!(
    /// The sets of a function or call: its own, its return value's and each parameter's.
    AttributeList
);

impl AttributeList {
    pub const EMPTY: Self = Self(0);
}

/// A position in an [`AttributeList`].
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Slot {
    Function,
    Return,
    Param(usize),
}

impl Slot {
    /// The position in [`Attributes::sets`].
    pub fn index(self) -> usize {
        match self {
            Self::Function => 0,
            Self::Return => 1,
            Self::Param(index) => index + 2,
        }
    }
}

/// A module's attribute sets and lists.
#[derive(Clone)]
pub struct Attributes {
    sets: ListPool<Attribute>,
    masks: Vec<u128>,
    lists: ListPool<AttributeSet>,
}

impl Default for Attributes {
    fn default() -> Self {
        Self {
            sets: ListPool::default(),
            masks: vec![0],
            lists: ListPool::default(),
        }
    }
}

/// Queries.
impl Attributes {
    pub fn list_count(&self) -> usize {
        self.lists.count()
    }

    /// Built-in attributes in the order of [`AttributeKind`], then string attributes.
    pub fn items(&self, set: AttributeSet) -> &[Attribute] {
        self.sets.get(set.0)
    }

    /// The [`AttributeKind::bit`] of each built-in attribute in `set`.
    pub fn mask(&self, set: AttributeSet) -> u128 {
        self.masks[set.index()]
    }

    /// The sets of `list` by [`Slot::index`], without the empty ones at the end.
    pub fn sets(&self, list: AttributeList) -> &[AttributeSet] {
        self.lists.get(list.0)
    }

    pub fn set(&self, list: AttributeList, slot: Slot) -> AttributeSet {
        self.sets(list)
            .get(slot.index())
            .copied()
            .unwrap_or_default()
    }

    pub fn has(&self, list: AttributeList, slot: Slot, kind: AttributeKind) -> bool {
        self.mask(self.set(list, slot)) & kind.bit() != 0
    }

    pub fn has_function(&self, list: AttributeList, kind: AttributeKind) -> bool {
        self.has(list, Slot::Function, kind)
    }

    pub fn has_return(&self, list: AttributeList, kind: AttributeKind) -> bool {
        self.has(list, Slot::Return, kind)
    }

    pub fn has_param(&self, list: AttributeList, index: usize, kind: AttributeKind) -> bool {
        self.has(list, Slot::Param(index), kind)
    }

    pub fn find(&self, list: AttributeList, slot: Slot, kind: AttributeKind) -> Option<Attribute> {
        let set = self.set(list, slot);
        if self.mask(set) & kind.bit() == 0 {
            return None;
        }
        self.items(set)
            .iter()
            .copied()
            .find(|item| item.kind() == Some(kind))
    }

    /// The number of `align`, `dereferenceable` and the like.
    pub fn int(&self, list: AttributeList, slot: Slot, kind: AttributeKind) -> Option<u64> {
        match self.find(list, slot, kind)? {
            Attribute::Int(_, value) => Some(value),
            _ => None,
        }
    }

    /// The type of `byval`, `sret` and the like.
    pub fn ty(&self, list: AttributeList, slot: Slot, kind: AttributeKind) -> Option<Type> {
        match self.find(list, slot, kind)? {
            Attribute::Type(_, ty) => Some(ty),
            _ => None,
        }
    }

    pub fn range(&self, list: AttributeList, slot: Slot) -> Option<AttributeRange> {
        match self.find(list, slot, AttributeKind::Range)? {
            Attribute::Range(range) => Some(range),
            _ => None,
        }
    }

    /// The function's `memory(...)`, or [`MemoryEffects::ANY`] if it has none.
    pub fn memory(&self, list: AttributeList) -> MemoryEffects {
        self.int(list, Slot::Function, AttributeKind::Memory)
            .map_or(MemoryEffects::ANY, |bits| MemoryEffects(bits as u16))
    }

    /// Whether the parameter is `captures(none)`.
    pub fn captures_nothing(&self, list: AttributeList, index: usize) -> bool {
        self.int(list, Slot::Param(index), AttributeKind::Captures) == Some(0)
    }

    /// The keys and values of the string attributes in one slot.
    pub fn strings(
        &self,
        list: AttributeList,
        slot: Slot,
    ) -> impl Iterator<Item = (Symbol, Symbol)> {
        self.items(self.set(list, slot))
            .iter()
            .filter_map(|item| match *item {
                Attribute::String(key, value) => Some((key, value)),
                _ => None,
            })
    }

    pub fn string(&self, list: AttributeList, slot: Slot, key: Symbol) -> Option<Symbol> {
        self.strings(list, slot)
            .find(|pair| pair.0 == key)
            .map(|pair| pair.1)
    }
}

/// Building.
impl Attributes {
    /// Interns `items` in any order. Of two with the same kind or key, the later one stays.
    pub fn make_set(&mut self, items: &[Attribute]) -> AttributeSet {
        // LLVM writes the kinds in order and then the keys, each once.
        let rank = |item: &Attribute| item.kind().map_or(u8::MAX, |kind| kind as u8);
        let (kinds, strings) = items.split_at(
            items
                .iter()
                .take_while(|item| item.kind().is_some())
                .count(),
        );
        let key = |item: &Attribute| match *item {
            Attribute::String(key, _) => Some(key),
            _ => None,
        };
        let is_new = |(at, item): (usize, &Attribute)| {
            key(item).is_some() && strings[..at].iter().all(|other| key(other) != key(item))
        };
        if kinds.is_sorted_by(|one, next| rank(one) < rank(next))
            && strings.len() <= 16
            && strings.iter().enumerate().all(is_new)
        {
            let bits = kinds
                .iter()
                .filter_map(|item| item.kind().map(AttributeKind::bit));
            return self.intern_set(items, bits.fold(0, |mask, bit| mask | bit));
        }
        let mut kept: SmallVec<[Attribute; 8]> = SmallVec::new();
        let mut keys = FxHashSet::default();
        let mut mask = 0;
        for &item in items.iter().rev() {
            let bit = item.kind().map_or(0, AttributeKind::bit);
            let is_new = match item {
                Attribute::String(key, _) => keys.insert(key),
                Attribute::Initializes(..) => true,
                _ => mask & bit == 0,
            };
            if is_new {
                kept.push(item);
                mask |= bit;
            }
        }
        kept.reverse();
        kept.sort_by_key(rank);
        self.intern_set(&kept, mask)
    }

    fn intern_set(&mut self, items: &[Attribute], mask: u128) -> AttributeSet {
        let id = self.sets.intern(items);
        if id as usize == self.masks.len() {
            self.masks.push(mask);
        }
        AttributeSet(id)
    }

    /// Interns sets that are in the order of [`Slot::index`].
    pub fn make_list(&mut self, sets: &[AttributeSet]) -> AttributeList {
        let used = sets.iter().rposition(|&set| set != AttributeSet::EMPTY);
        AttributeList(self.lists.intern(&sets[..used.map_or(0, |last| last + 1)]))
    }

    pub fn with_set(
        &mut self,
        list: AttributeList,
        slot: Slot,
        set: AttributeSet,
    ) -> AttributeList {
        let mut sets: SmallVec<[AttributeSet; 16]> = self.sets(list).into();
        if sets.len() <= slot.index() {
            sets.resize(slot.index() + 1, AttributeSet::EMPTY);
        }
        sets[slot.index()] = set;
        self.make_list(&sets)
    }

    /// `list` with `item` added, in place of any attribute of the same kind or key.
    pub fn with(&mut self, list: AttributeList, slot: Slot, item: Attribute) -> AttributeList {
        let mut items = self.items(self.set(list, slot)).to_vec();
        items.push(item);
        let set = self.make_set(&items);
        self.with_set(list, slot, set)
    }

    pub fn without(
        &mut self,
        list: AttributeList,
        slot: Slot,
        kind: AttributeKind,
    ) -> AttributeList {
        if !self.has(list, slot, kind) {
            return list;
        }
        self.retain(list, slot, |item| item.kind() != Some(kind))
    }

    /// `list` with only those attributes in `slot` that `keep` accepts.
    pub fn retain(
        &mut self,
        list: AttributeList,
        slot: Slot,
        keep: impl FnMut(&Attribute) -> bool,
    ) -> AttributeList {
        let mut items = self.items(self.set(list, slot)).to_vec();
        items.retain(keep);
        let set = self.make_set(&items);
        self.with_set(list, slot, set)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_lists_share_a_handle_whatever_the_order() {
        let mut pool = Attributes::default();
        let align = Attribute::Int(AttributeKind::Align, 16);
        let nonnull = Attribute::Flag(AttributeKind::NonNull);
        let slot = Slot::Param(2);
        let first = pool.with(AttributeList::EMPTY, slot, align);
        let first = pool.with(first, slot, nonnull);
        let second = pool.with(AttributeList::EMPTY, slot, nonnull);
        let second = pool.with(second, slot, Attribute::Int(AttributeKind::Align, 4));
        let second = pool.with(second, slot, align);
        assert_eq!(first, second);
        assert_eq!(pool.int(first, slot, AttributeKind::Align), Some(16));
        assert!(!pool.has_param(first, 1, AttributeKind::NonNull));

        let bare = pool.without(first, slot, AttributeKind::Align);
        assert_eq!(
            pool.without(bare, slot, AttributeKind::NonNull),
            AttributeList::EMPTY
        );
    }

    #[test]
    fn every_kind_is_found_by_name_and_by_code() {
        for &kind in AttributeKind::ALL {
            assert_eq!(AttributeKind::from_name(kind.name()), Some(kind));
            assert_eq!(AttributeKind::from_bitcode(kind.bitcode()), Some(kind));
        }
    }
}
