//! The positions at which a plan has a use for each unit.

use crate::Unit;
use crate::liveness::Segment;

/// How many units share a table. Few functions use more than the first tables.
const BAND: usize = 16;

/// A row of bits for each unit of a band, interleaved by words.
struct Rows {
    words: Vec<u64>,
}

impl Rows {
    fn new(last: u32) -> Self {
        let words = vec![0; (last as usize / 64 + 1) * BAND];
        Self { words }
    }

    /// The first and the last word that hold a segment's bits, each with those bits.
    #[inline]
    fn ends(unit: Unit, (start, end): Segment) -> [(usize, u64); 2] {
        let word = |position: u32| position as usize / 64 * BAND + usize::from(unit) % BAND;
        let (first, last) = (word(start), word(end - 1));
        let (head, tail) = (u64::MAX << (start % 64), u64::MAX >> (63 - (end - 1) % 64));
        let shared = if first == last { head & tail } else { u64::MAX };
        [(first, head & shared), (last, tail & shared)]
    }

    #[inline]
    fn is_clear(&self, unit: Unit, segment: Segment) -> bool {
        let [(first, head), (last, tail)] = Self::ends(unit, segment);
        self.words[first] & head | self.words[last] & tail == 0
            && (first + BAND..last)
                .step_by(BAND)
                .all(|word| self.words[word] == 0)
    }

    #[inline]
    fn set(&mut self, unit: Unit, segment: Segment) {
        let [(first, head), (last, tail)] = Self::ends(unit, segment);
        self.words[first] |= head;
        self.words[last] |= tail;
        (first + BAND..last)
            .step_by(BAND)
            .for_each(|word| self.words[word] = u64::MAX);
    }
}

struct Band {
    positions: Rows,
    /// A bit for each word of `positions` that is not zero, so that a long life is quick to test.
    summary: Rows,
}

pub struct Occupancy {
    last: u32,
    /// `None` while all its units are free.
    bands: [Option<Band>; 256 / BAND],
}

impl Occupancy {
    pub fn new(last: u32) -> Self {
        let bands = Default::default();
        Self { last, bands }
    }

    #[inline]
    pub fn is_free(&self, unit: Unit, (start, end): Segment) -> bool {
        let Some(Band { positions, summary }) = &self.bands[usize::from(unit) / BAND] else {
            return true;
        };
        if end <= start + 256 {
            return positions.is_clear(unit, (start, end));
        }
        let (second, last) = (start / 64 + 1, (end - 1) / 64);
        summary.is_clear(unit, (second, last))
            && positions.is_clear(unit, (start, second * 64))
            && positions.is_clear(unit, (last * 64, end))
    }

    /// A quick test of the start of a segment, which most units that are not free for it fail.
    #[inline]
    pub fn probe(&self, (start, end): Segment) -> impl Fn(Unit) -> bool {
        let row = start as usize / 64 * BAND;
        let mask = u64::MAX >> (64 - (end - start).min(64)) << (start % 64);
        move |unit| {
            let (band, place) = (usize::from(unit) / BAND, usize::from(unit) % BAND);
            (self.bands[band].as_ref())
                .is_none_or(|band| band.positions.words[row + place] & mask == 0)
        }
    }

    #[inline]
    pub fn take(&mut self, unit: Unit, (start, end): Segment) {
        let band = self.bands[usize::from(unit) / BAND].get_or_insert_with(|| Band {
            positions: Rows::new(self.last),
            summary: Rows::new(self.last / 64),
        });
        band.positions.set(unit, (start, end));
        band.summary.set(unit, (start / 64, (end - 1) / 64 + 1));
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
        let mut occupancy = Occupancy::new(9000);
        occupancy.take(1, taken);
        for &asked in &segments {
            assert_eq!(
                occupancy.is_free(1, asked),
                asked.1 <= taken.0 || taken.1 <= asked.0
            );
            assert!(occupancy.is_free(0, asked) && occupancy.is_free(17, asked));
        }
    }
}
