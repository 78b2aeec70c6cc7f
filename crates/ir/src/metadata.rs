//! Metadata: strings, constants, tuples and debug-info nodes, and their attachment to other things.
//!
//! Every node is a shape, a slice of operands and a slice of numbers, so code that walks or copies
//! the graph needs no knowledge of debug info. Field `i` of a debug node is operand `i` or number
//! `i`, as [`schema`] says. Strings and constants are interned. Nodes that a reader defines are
//! not, so different handles may stand for equal nodes.

mod import;
mod kinds;
pub mod schema;
mod strip;

use std::hash::BuildHasher;

use hashbrown::HashTable;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

pub use import::{MetaImporter, MetaSource};
pub use kinds::MetaKind;
pub use schema::DebugKind;

use crate::{Const, ListPool, Origin, Symbol, handle};

handle!(
    /// A metadata string, constant or node.
    Meta
);

impl Meta {
    /// No metadata; `null` as an operand.
    pub const NONE: Self = Self(0);

    pub fn is_none(self) -> bool {
        self == Self::NONE
    }

    pub fn is_some(self) -> bool {
        self != Self::NONE
    }
}

handle!(
    /// An interned list of named metadata on an instruction or global, ordered by kind.
    Attachments
);

impl Attachments {
    pub const NONE: Self = Self(0);

    pub fn is_none(self) -> bool {
        self == Self::NONE
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Shape {
    /// [`Meta::NONE`], or a node that is reserved and not yet defined.
    Null,
    String(Symbol),
    Const(Const),
    Tuple,
    /// `DIExpression`; its numbers are the operations.
    Expression,
    Debug(DebugKind),
}

#[derive(Clone, Copy)]
struct Entry {
    shape: Shape,
    distinct: bool,
    operands: (u32, u32),
    numbers: (u32, u32),
}

const NULL: Entry = Entry {
    shape: Shape::Null,
    distinct: false,
    operands: (0, 0),
    numbers: (0, 0),
};

/// The fields of a `DILocation` that line tables need.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Location {
    pub line: u32,
    pub column: u32,
    pub scope: Meta,
    pub inlined_at: Meta,
}

/// A module-level list such as `!llvm.module.flags`.
#[derive(Clone, Debug)]
pub struct NamedMetadata {
    pub name: Box<[u8]>,
    pub operands: Vec<Meta>,
    pub origin: Origin,
}

/// A module's metadata.
#[derive(Clone)]
pub struct Metadata {
    entries: Vec<Entry>,
    operands: Vec<Meta>,
    numbers: Vec<u64>,
    interned: HashTable<Meta>,
    attachments: ListPool<(MetaKind, Meta)>,
    custom_kinds: Vec<Box<[u8]>>,
    custom_kind_numbers: FxHashMap<Box<[u8]>, MetaKind>,
    pub named: Vec<NamedMetadata>,
}

impl Default for Metadata {
    fn default() -> Self {
        let mut entries = Vec::with_capacity(128);
        entries.push(NULL);
        Self {
            entries,
            operands: Vec::with_capacity(256),
            numbers: Vec::with_capacity(256),
            interned: HashTable::with_capacity(112),
            attachments: ListPool::default(),
            custom_kinds: Vec::new(),
            custom_kind_numbers: FxHashMap::default(),
            named: Vec::new(),
        }
    }
}

/// Reading nodes.
impl Metadata {
    /// One more than the largest [`Meta::index`].
    pub fn count(&self) -> usize {
        self.entries.len()
    }

    pub fn shape(&self, meta: Meta) -> Shape {
        self.entries[meta.index()].shape
    }

    pub fn is_distinct(&self, meta: Meta) -> bool {
        self.entries[meta.index()].distinct
    }

    /// Whether `meta` is a tuple, an expression or a debug node.
    pub fn is_node(&self, meta: Meta) -> bool {
        matches!(
            self.shape(meta),
            Shape::Tuple | Shape::Expression | Shape::Debug(_)
        )
    }

    pub fn debug_kind(&self, meta: Meta) -> Option<DebugKind> {
        match self.shape(meta) {
            Shape::Debug(kind) => Some(kind),
            _ => None,
        }
    }

    /// A tuple's elements, or everything that another node refers to.
    pub fn operands(&self, meta: Meta) -> &[Meta] {
        let (start, end) = self.entries[meta.index()].operands;
        &self.operands[start as usize..end as usize]
    }

    pub fn numbers(&self, meta: Meta) -> &[u64] {
        let (start, end) = self.entries[meta.index()].numbers;
        &self.numbers[start as usize..end as usize]
    }

    /// [`Meta::NONE`] past the end.
    pub fn operand(&self, meta: Meta, index: usize) -> Meta {
        self.operands(meta).get(index).copied().unwrap_or_default()
    }

    /// Zero past the end.
    pub fn number(&self, meta: Meta, index: usize) -> u64 {
        self.numbers(meta).get(index).copied().unwrap_or_default()
    }

    pub fn as_string(&self, meta: Meta) -> Option<Symbol> {
        match self.shape(meta) {
            Shape::String(symbol) => Some(symbol),
            _ => None,
        }
    }

    pub fn as_const(&self, meta: Meta) -> Option<Const> {
        match self.shape(meta) {
            Shape::Const(constant) => Some(constant),
            _ => None,
        }
    }

    pub fn as_tuple(&self, meta: Meta) -> Option<&[Meta]> {
        (self.shape(meta) == Shape::Tuple).then(|| self.operands(meta))
    }

    pub fn as_location(&self, meta: Meta) -> Option<Location> {
        (self.shape(meta) == Shape::Debug(DebugKind::Location)).then(|| Location {
            line: self.number(meta, 0) as u32,
            column: self.number(meta, 1) as u32,
            scope: self.operand(meta, 2),
            inlined_at: self.operand(meta, 3),
        })
    }

    /// The operand of a debug node that text calls `name`, or [`Meta::NONE`].
    pub fn field(&self, meta: Meta, name: &str) -> Meta {
        let index = self.debug_kind(meta).and_then(|kind| kind.field(name));
        index.map_or(Meta::NONE, |index| self.operand(meta, index))
    }

    /// The number of a debug node that text calls `name`, or zero.
    pub fn number_field(&self, meta: Meta, name: &str) -> u64 {
        let index = self.debug_kind(meta).and_then(|kind| kind.field(name));
        index.map_or(0, |index| self.number(meta, index))
    }

    /// The `DIFile` that `scope` lies in, or [`Meta::NONE`].
    pub fn file_of(&self, scope: Meta) -> Meta {
        match self.debug_kind(scope) {
            Some(DebugKind::File) => scope,
            _ => self.field(scope, "file"),
        }
    }

    /// The file name of a scope; `None` if it is unknown or empty.
    pub fn file_name(&self, scope: Meta) -> Option<Symbol> {
        self.as_string(self.field(self.file_of(scope), "filename"))
    }

    pub fn directory(&self, scope: Meta) -> Option<Symbol> {
        self.as_string(self.field(self.file_of(scope), "directory"))
    }

    /// The operands of the module-level list `name`; none if there is no such list.
    pub fn named(&self, name: &str) -> &[Meta] {
        let list = self
            .named
            .iter()
            .find(|list| *list.name == *name.as_bytes());
        list.map_or(&[], |list| &list.operands)
    }

    /// The value of the module flag whose key is `key`.
    pub fn module_flag(&self, key: Symbol) -> Option<Meta> {
        let flags = self.named("llvm.module.flags").iter();
        flags
            .filter(|&&flag| self.as_string(self.operand(flag, 1)) == Some(key))
            .map(|&flag| self.operand(flag, 2))
            .next()
    }
}

/// Making nodes.
impl Metadata {
    /// A handle for a node that [`define`](Self::define) fills in later, so that cycles can form.
    pub fn reserve(&mut self) -> Meta {
        self.entries.push(NULL);
        Meta(self.entries.len() as u32 - 1)
    }

    /// Gives a reserved node its contents, or replaces those of a node that is not interned.
    pub fn define(
        &mut self,
        meta: Meta,
        shape: Shape,
        distinct: bool,
        operands: &[Meta],
        numbers: &[u64],
    ) {
        let (operands, numbers) = trimmed(shape, operands, numbers);
        let (first_operand, first_number) = (self.operands.len() as u32, self.numbers.len() as u32);
        self.operands.extend_from_slice(operands);
        self.numbers.extend_from_slice(numbers);
        self.entries[meta.index()] = Entry {
            shape,
            distinct,
            operands: (first_operand, self.operands.len() as u32),
            numbers: (first_number, self.numbers.len() as u32),
        };
    }

    /// A new node that is not interned.
    pub fn push(
        &mut self,
        shape: Shape,
        distinct: bool,
        operands: &[Meta],
        numbers: &[u64],
    ) -> Meta {
        let meta = self.reserve();
        self.define(meta, shape, distinct, operands, numbers);
        meta
    }

    /// A node that is not distinct; asking twice for the same contents gives the same handle.
    pub fn intern(&mut self, shape: Shape, operands: &[Meta], numbers: &[u64]) -> Meta {
        let (operands, numbers) = trimmed(shape, operands, numbers);
        let key = (shape, operands, numbers);
        let hash = FxBuildHasher.hash_one(key);
        // `==` would call `memcmp`, which takes long over the dangling pointer of an empty slice.
        let is_same = |&meta: &Meta| {
            self.shape(meta) == shape
                && self.operands(meta).iter().eq(operands)
                && self.numbers(meta).iter().eq(numbers)
        };
        if let Some(&meta) = self.interned.find(hash, is_same) {
            return meta;
        }
        let meta = self.push(shape, false, operands, numbers);
        let mut interned = std::mem::take(&mut self.interned);
        interned.insert_unique(hash, meta, |&meta| FxBuildHasher.hash_one(self.key(meta)));
        self.interned = interned;
        meta
    }

    fn key(&self, meta: Meta) -> (Shape, &[Meta], &[u64]) {
        (self.shape(meta), self.operands(meta), self.numbers(meta))
    }

    pub fn string(&mut self, text: Symbol) -> Meta {
        self.intern(Shape::String(text), &[], &[])
    }

    pub fn constant(&mut self, constant: Const) -> Meta {
        self.intern(Shape::Const(constant), &[], &[])
    }

    pub fn tuple(&mut self, elements: &[Meta]) -> Meta {
        self.intern(Shape::Tuple, elements, &[])
    }

    /// A distinct tuple of itself followed by `rest`, the form of loop ids and alias scopes.
    pub fn self_referential_tuple(&mut self, rest: &[Meta]) -> Meta {
        let meta = self.reserve();
        let elements: SmallVec<[Meta; 8]> =
            [meta].into_iter().chain(rest.iter().copied()).collect();
        self.define(meta, Shape::Tuple, true, &elements, &[]);
        meta
    }

    pub fn location(&mut self, at: Location) -> Meta {
        let operands = [Meta::NONE, Meta::NONE, at.scope, at.inlined_at];
        self.intern(
            Shape::Debug(DebugKind::Location),
            &operands,
            &[at.line.into(), at.column.into()],
        )
    }

    /// A location unlike any other, as each inlined call site needs.
    pub fn distinct_location(&mut self, at: Location) -> Meta {
        let operands = [Meta::NONE, Meta::NONE, at.scope, at.inlined_at];
        self.push(
            Shape::Debug(DebugKind::Location),
            true,
            &operands,
            &[at.line.into(), at.column.into()],
        )
    }

    /// Changes one operand of a node that is not interned.
    pub fn set_operand(&mut self, meta: Meta, index: usize, operand: Meta) {
        let Entry {
            shape,
            distinct,
            operands: (start, end),
            ..
        } = self.entries[meta.index()];
        if index < (end - start) as usize {
            self.operands[start as usize + index] = operand;
            return;
        }
        let (mut operands, numbers) = (self.operands(meta).to_vec(), self.numbers(meta).to_vec());
        operands.resize(index, Meta::NONE);
        operands.push(operand);
        self.define(meta, shape, distinct, &operands, &numbers);
    }

    /// The operands of the module-level list `name`, which is created if need be.
    pub fn named_mut(&mut self, name: &[u8]) -> &mut Vec<Meta> {
        let index = self
            .named
            .iter()
            .position(|list| *list.name == *name)
            .unwrap_or_else(|| {
                self.named.push(NamedMetadata {
                    name: name.into(),
                    origin: Origin::UNKNOWN,
                    operands: Vec::new(),
                });
                self.named.len() - 1
            });
        &mut self.named[index].operands
    }
}

/// Debug nodes drop the null and zero fields at their end, which keeps locations small.
fn trimmed<'a>(shape: Shape, operands: &'a [Meta], numbers: &'a [u64]) -> (&'a [Meta], &'a [u64]) {
    if !matches!(shape, Shape::Debug(_)) {
        return (operands, numbers);
    }
    let operand_count = operands
        .iter()
        .rposition(|meta| meta.is_some())
        .map_or(0, |last| last + 1);
    let number_count = numbers
        .iter()
        .rposition(|&number| number != 0)
        .map_or(0, |last| last + 1);
    (&operands[..operand_count], &numbers[..number_count])
}

/// Attachments.
impl Metadata {
    /// The kind spelled `name`, without its `!`.
    pub fn kind(&mut self, name: &[u8]) -> MetaKind {
        self.find_kind(name).unwrap_or_else(|| {
            let kind = MetaKind(self.kind_count() as u32);
            self.custom_kinds.push(name.into());
            self.custom_kind_numbers.insert(name.into(), kind);
            kind
        })
    }

    pub fn find_kind(&self, name: &[u8]) -> Option<MetaKind> {
        MetaKind::fixed(name).or_else(|| self.custom_kind_numbers.get(name).copied())
    }

    pub fn kind_count(&self) -> usize {
        MetaKind::FIXED.len() + self.custom_kinds.len()
    }

    pub fn kinds(&self) -> impl Iterator<Item = MetaKind> + use<> {
        (0..self.kind_count() as u32).map(MetaKind)
    }

    pub fn kind_name(&self, kind: MetaKind) -> &[u8] {
        match MetaKind::FIXED.get(kind.index()) {
            Some(name) => name.as_bytes(),
            None => &self.custom_kinds[kind.index() - MetaKind::FIXED.len()],
        }
    }

    /// One more than the largest [`Attachments::index`].
    pub fn attachments_count(&self) -> usize {
        self.attachments.count()
    }

    pub fn attachments(&self, list: Attachments) -> &[(MetaKind, Meta)] {
        self.attachments.get(list.0)
    }

    /// The first node of `kind` in `list`.
    pub fn attachment(&self, list: Attachments, kind: MetaKind) -> Option<Meta> {
        self.attachments(list)
            .iter()
            .find(|item| item.0 == kind)
            .map(|item| item.1)
    }

    /// Interns `items` in any order. A global may have several nodes of one kind.
    pub fn make_attachments(&mut self, items: &[(MetaKind, Meta)]) -> Attachments {
        if items.len() < 2 {
            return Attachments(self.attachments.intern(items));
        }
        let mut sorted: SmallVec<[(MetaKind, Meta); 8]> = items.into();
        sorted.sort_by_key(|item| item.0);
        Attachments(self.attachments.intern(&sorted))
    }

    /// `list` with `node` as its only node of `kind`; [`Meta::NONE`] removes the kind.
    pub fn with_attachment(
        &mut self,
        list: Attachments,
        kind: MetaKind,
        node: Meta,
    ) -> Attachments {
        let others = self
            .attachments(list)
            .iter()
            .copied()
            .filter(|item| item.0 != kind);
        let items: SmallVec<[_; 8]> = others
            .chain(node.is_some().then_some((kind, node)))
            .collect();
        self.make_attachments(&items)
    }

    /// `list` with only the attachments that `other` has too.
    pub fn common_attachments(&mut self, list: Attachments, other: Attachments) -> Attachments {
        let theirs = SmallVec::<[_; 8]>::from_slice(self.attachments(other));
        self.retain_attachments(list, |kind, node| theirs.contains(&(kind, node)))
    }

    /// `list` with only what holds of an instruction that runs where it did not before.
    pub fn speculated_attachments(&mut self, list: Attachments) -> Attachments {
        self.retain_attachments(list, |kind, _| {
            [MetaKind::RANGE, MetaKind::FPMATH].contains(&kind)
        })
    }

    /// `list` with only the attachments that `keep` accepts.
    pub fn retain_attachments(
        &mut self,
        list: Attachments,
        keep: impl Fn(MetaKind, Meta) -> bool,
    ) -> Attachments {
        let stays = |&(kind, node): &(MetaKind, Meta)| keep(kind, node);
        if self.attachments(list).iter().all(stays) {
            return list;
        }
        let kept: SmallVec<[_; 8]> = self
            .attachments(list)
            .iter()
            .copied()
            .filter(stays)
            .collect();
        self.make_attachments(&kept)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn locations_are_interned_and_read_back() {
        let mut pool = Metadata::default();
        let scope = pool.push(Shape::Debug(DebugKind::Subprogram), true, &[], &[]);
        let at = Location {
            line: 7,
            column: 0,
            scope,
            inlined_at: Meta::NONE,
        };
        let meta = pool.location(at);
        assert_eq!(pool.location(at), meta);
        assert_ne!(pool.distinct_location(at), meta);
        assert_eq!(pool.as_location(meta), Some(at));
        assert_eq!(pool.field(meta, "scope"), scope);
    }

    #[test]
    fn no_node_exceeds_the_field_limit() {
        assert!(
            DebugKind::ALL
                .iter()
                .all(|kind| kind.fields().len() <= schema::MAX_FIELDS)
        );
    }
}
