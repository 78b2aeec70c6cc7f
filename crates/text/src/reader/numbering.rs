//! A map from the numbers that text gives to values and metadata.

use rustc_hash::FxHashMap;

/// An array for the usual dense numbers, and a hash table for those that would make it huge.
#[derive(Clone)]
pub(super) struct Numbering<T> {
    dense: Vec<Option<T>>,
    sparse: FxHashMap<u32, T>,
    count: usize,
}

impl<T> Default for Numbering<T> {
    fn default() -> Self {
        Self {
            dense: Vec::new(),
            sparse: FxHashMap::default(),
            count: 0,
        }
    }
}

impl<T: Copy> Numbering<T> {
    #[inline(always)]
    pub fn get(&self, number: u32) -> Option<T> {
        match self.dense.get(number as usize) {
            Some(&Some(item)) => Some(item),
            _ if self.sparse.is_empty() => None,
            _ => self.sparse.get(&number).copied(),
        }
    }

    #[inline(always)]
    pub fn insert(&mut self, number: u32, item: T) {
        let index = number as usize;
        self.count += 1;
        if index == self.dense.len() {
            self.dense.push(Some(item));
        } else if index < self.dense.len().max(self.count * 16 + 1024) {
            self.dense.resize(self.dense.len().max(index + 1), None);
            self.dense[index] = Some(item);
        } else {
            self.sparse.insert(number, item);
        }
    }

    pub fn clear(&mut self) {
        self.dense.clear();
        self.sparse = FxHashMap::default();
        self.count = 0;
    }

    /// In no particular order.
    pub fn iter(&self) -> impl Iterator<Item = (u32, T)> {
        let dense = (0..)
            .zip(&self.dense)
            .filter_map(|(number, item)| Some((number, (*item)?)));
        dense.chain(self.sparse.iter().map(|(&number, &item)| (number, item)))
    }
}
