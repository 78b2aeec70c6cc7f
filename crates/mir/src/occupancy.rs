//! The positions at which a plan has a use for each unit.

use crate::Unit;
use crate::liveness::Segment;

/// A row of bits for each unit, interleaved by words.
struct Rows {
    words: Vec<u64>,
    width: usize,
}

impl Rows {
    fn new(last: u32, width: usize) -> Self {
        let words = vec![0; (last as usize / 64 + 1) * width];
        Self { words, width }
    }

    /// The words that hold a segment's bits, each with those bits.
    #[inline]
    fn masks(
        &self,
        unit: Unit,
        (start, end): Segment,
    ) -> impl Iterator<Item = (usize, u64)> + use<> {
        let (first, last, width) = (start / 64, (end - 1) / 64, self.width);
        (first..last + 1).map(move |word| {
            let head = if word == first {
                u64::MAX << (start % 64)
            } else {
                u64::MAX
            };
            let tail = if word == last {
                u64::MAX >> (63 - (end - 1) % 64)
            } else {
                u64::MAX
            };
            (word as usize * width + usize::from(unit), head & tail)
        })
    }

    #[inline]
    fn is_clear(&self, unit: Unit, segment: Segment) -> bool {
        self.masks(unit, segment)
            .all(|(word, mask)| self.words[word] & mask == 0)
    }

    #[inline]
    fn set(&mut self, unit: Unit, segment: Segment) {
        self.masks(unit, segment)
            .for_each(|(word, mask)| self.words[word] |= mask);
    }
}

pub struct Occupancy {
    positions: Rows,
    /// A bit for each word of `positions` that is not zero, so that a long life is quick to test.
    summary: Rows,
}

impl Occupancy {
    pub fn new(last: u32, width: usize) -> Self {
        Self {
            positions: Rows::new(last, width),
            summary: Rows::new(last / 64, width),
        }
    }

    #[inline]
    pub fn is_free(&self, unit: Unit, (start, end): Segment) -> bool {
        if end <= start + 256 {
            return self.positions.is_clear(unit, (start, end));
        }
        let (second, last) = (start / 64 + 1, (end - 1) / 64);
        self.summary.is_clear(unit, (second, last))
            && self.positions.is_clear(unit, (start, second * 64))
            && self.positions.is_clear(unit, (last * 64, end))
    }

    /// A quick test of the start of a segment, which most units that are not free for it fail.
    #[inline]
    pub fn probe(&self, (start, end): Segment) -> impl Fn(Unit) -> bool {
        let Rows { words, width } = &self.positions;
        let row = &words[start as usize / 64 * width..][..*width];
        let mask = u64::MAX >> (64 - (end - start).min(64)) << (start % 64);
        move |unit| row[usize::from(unit)] & mask == 0
    }

    #[inline]
    pub fn take(&mut self, unit: Unit, (start, end): Segment) {
        self.positions.set(unit, (start, end));
        self.summary.set(unit, (start / 64, (end - 1) / 64 + 1));
    }
}

#[test]
fn a_segment_is_free_unless_it_meets_one_that_was_taken() {
    let edges = [1, 63, 64, 65, 300, 4095, 4096, 4097, 9000];
    let pairs = edges
        .iter()
        .flat_map(|&start| edges.map(|end| (start, end)));
    let segments: Vec<Segment> = pairs.filter(|(start, end)| start < end).collect();
    for &taken in &segments {
        let mut occupancy = Occupancy::new(9000, 2);
        occupancy.take(1, taken);
        for &asked in &segments {
            assert_eq!(
                occupancy.is_free(1, asked),
                asked.1 <= taken.0 || taken.1 <= asked.0
            );
            assert!(occupancy.is_free(0, asked));
        }
    }
}
