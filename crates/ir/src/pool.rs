//! Interning: each distinct record or list is stored once and named by a 32-bit handle.

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;
use std::hash::{BuildHasher, Hash};
use std::ops::Index;

/// Declares a 32-bit index type.
#[macro_export]
macro_rules! handle {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug, Default)]
        pub struct $name(pub u32);

        impl $name {
            #[inline]
            pub const fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}

/// Most pools of a small module never grow beyond this.
const FIRST_CAPACITY: usize = 56;

/// Makes a small table that is full four times as large, so that little time goes to rehashing.
fn grow_ahead<T>(table: &mut HashTable<T>, hash: impl Fn(&T) -> u64) {
    if table.len() == table.capacity() && table.len() < 1 << 12 {
        table.reserve(3 * table.len(), hash);
    }
}

/// Interned records, numbered in order of arrival.
#[derive(Clone)]
pub struct Pool<T> {
    items: Vec<T>,
    table: HashTable<u32>,
}

impl<T> Default for Pool<T> {
    fn default() -> Self {
        Self::with_capacity(FIRST_CAPACITY)
    }
}

impl<T> Pool<T> {
    pub fn with_capacity(capacity: usize) -> Self {
        Self {
            items: Vec::with_capacity(capacity),
            table: HashTable::with_capacity(capacity),
        }
    }

    pub fn items(&self) -> &[T] {
        &self.items
    }

    /// Adds a record that is distinct from every other, however it compares.
    pub fn push_distinct(&mut self, item: T) -> u32 {
        self.items.push(item);
        self.items.len() as u32 - 1
    }

    /// Overwrites a record that was added with [`Self::push_distinct`].
    pub fn replace_distinct(&mut self, index: u32, item: T) {
        self.items[index as usize] = item;
    }
}

impl<T: Hash + Eq> Pool<T> {
    #[inline]
    pub fn intern(&mut self, item: T) -> u32 {
        let hash = FxBuildHasher.hash_one(&item);
        match self.table.find(hash, |&at| self.items[at as usize] == item) {
            Some(&found) => found,
            None => self.add(item, hash),
        }
    }

    fn add(&mut self, item: T, hash: u64) -> u32 {
        let (index, items) = (self.items.len() as u32, &mut self.items);
        items.push(item);
        let rehash = |&at: &u32| FxBuildHasher.hash_one(&items[at as usize]);
        grow_ahead(&mut self.table, rehash);
        self.table.insert_unique(hash, index, rehash);
        index
    }
}

impl<T> Index<u32> for Pool<T> {
    type Output = T;

    #[inline]
    fn index(&self, index: u32) -> &T {
        &self.items[index as usize]
    }
}

/// Interned lists. The empty list is number 0.
#[derive(Clone)]
pub struct ListPool<T> {
    items: Vec<T>,
    bounds: Vec<u32>,
    /// Each list's number and hash; keeping the hash makes growth independent of list length.
    table: HashTable<(u32, u32)>,
}

impl<T> Default for ListPool<T> {
    fn default() -> Self {
        Self::with_capacity(FIRST_CAPACITY, 4 * FIRST_CAPACITY)
    }
}

impl<T> ListPool<T> {
    fn with_capacity(lists: usize, items: usize) -> Self {
        let mut bounds = Vec::with_capacity(lists + 2);
        bounds.extend([0, 0]);
        Self {
            items: Vec::with_capacity(items),
            bounds,
            table: HashTable::with_capacity(lists),
        }
    }
}

fn spread(hash: u32) -> u64 {
    u64::from(hash) * 0x1_0000_0001
}

impl<T: Copy + Hash + Eq> ListPool<T> {
    #[inline]
    pub fn get(&self, list: u32) -> &[T] {
        let list = list as usize;
        &self.items[self.bounds[list] as usize..self.bounds[list + 1] as usize]
    }

    /// How many lists there are, counting the empty one.
    pub fn count(&self) -> usize {
        self.bounds.len() - 1
    }

    pub fn find(&self, list: &[T]) -> Option<u32> {
        self.find_hashed(list, FxBuildHasher.hash_one(list) as u32)
    }

    fn find_hashed(&self, list: &[T], hash: u32) -> Option<u32> {
        if list.is_empty() {
            return Some(0);
        }
        let same = |&(at, other): &(u32, u32)| other == hash && self.get(at) == list;
        self.table.find(spread(hash), same).map(|entry| entry.0)
    }

    pub fn intern(&mut self, list: &[T]) -> u32 {
        let hash = FxBuildHasher.hash_one(list) as u32;
        if let Some(found) = self.find_hashed(list, hash) {
            return found;
        }
        let index = self.count() as u32;
        self.items.extend_from_slice(list);
        self.bounds.push(self.items.len() as u32);
        grow_ahead(&mut self.table, |entry| spread(entry.1));
        self.table
            .insert_unique(spread(hash), (index, hash), |entry| spread(entry.1));
        index
    }
}

handle!(
    /// Interned bytes: a name, a string attribute or the contents of a byte array.
    Symbol
);

impl Symbol {
    pub const EMPTY: Self = Self(0);
}

#[derive(Clone)]
pub struct Symbols(ListPool<u8>);

impl Default for Symbols {
    fn default() -> Self {
        Self(ListPool::with_capacity(4 * FIRST_CAPACITY, 4096))
    }
}

impl Symbols {
    pub fn intern(&mut self, bytes: impl AsRef<[u8]>) -> Symbol {
        Symbol(self.0.intern(bytes.as_ref()))
    }

    pub fn find(&self, bytes: impl AsRef<[u8]>) -> Option<Symbol> {
        self.0.find(bytes.as_ref()).map(Symbol)
    }

    /// The symbol as text, for messages.
    pub fn text(&self, symbol: Symbol) -> std::borrow::Cow<'_, str> {
        String::from_utf8_lossy(&self[symbol])
    }
}

impl Index<Symbol> for Symbols {
    type Output = [u8];

    #[inline]
    fn index(&self, symbol: Symbol) -> &[u8] {
        self.0.get(symbol.0)
    }
}

handle!(
    /// An interned list of numbers: an aggregate path or a shuffle mask.
    Indices
);

impl Indices {
    pub const EMPTY: Self = Self(0);
}

/// The shuffle mask entry of a poison lane.
pub const POISON_LANE: u32 = u32::MAX;

#[derive(Clone, Default)]
pub struct IndexLists(ListPool<u32>);

/// Nearly every aggregate path is one small index, which is a slice of this table.
static SINGLES: [u32; 256] = {
    let mut table = [0; 256];
    let mut index = 0;
    while index < table.len() {
        table[index] = index as u32;
        index += 1;
    }
    table
};
const SINGLE: u32 = 1 << 31;

impl IndexLists {
    pub fn count(&self) -> usize {
        self.0.count()
    }

    #[inline]
    pub fn intern(&mut self, list: &[u32]) -> Indices {
        match *list {
            [only] if (only as usize) < SINGLES.len() => Indices(SINGLE | only),
            _ => Indices(self.0.intern(list)),
        }
    }
}

impl Index<Indices> for IndexLists {
    type Output = [u32];

    #[inline]
    fn index(&self, list: Indices) -> &[u32] {
        if list.0 & SINGLE == 0 {
            return self.0.get(list.0);
        }
        std::slice::from_ref(&SINGLES[(list.0 & !SINGLE) as usize])
    }
}
