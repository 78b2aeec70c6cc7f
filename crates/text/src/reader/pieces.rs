//! Reads a long run of functions on several threads.
//!
//! The run is cut where a line starts with `define`. Each piece but the first is read by a copy of
//! the reader, and is taken over only if the piece before it ends exactly there.

use super::Reader;
use super::cursor::{Result, fail_at};
use ferrocast_ir::parallel::{self, Extent, Joiner};
use ferrocast_ir::{GlobalId, Module, Type};
use memchr::memmem;

/// Fewer bytes are read before another thread has got going.
const LEAST_PIECE: usize = 192 << 10;
const BOUNDARY: &[u8] = b"\ndefine ";

impl Reader<'_> {
    /// Where the pieces start, if the functions at the cursor are worth cutting up.
    pub(super) fn plan_pieces(&mut self) -> Option<Vec<usize>> {
        let (start, rest) = (self.cursor.at, self.cursor.rest());
        if self.options.keep_names || self.options.threads.up_to(rest.len() / LEAST_PIECE) < 2 {
            return None;
        }
        let length = memmem::rfind(rest, BOUNDARY)?;
        let count = self.options.threads.up_to(length / LEAST_PIECE);
        let cuts = (1..count).map(|piece| length / count * piece);
        let found = cuts.filter_map(|cut| Some(cut + memmem::find(&rest[cut..], BOUNDARY)? + 1));
        let mut starts = Vec::from_iter([0].into_iter().chain(found).map(|cut| start + cut));
        starts.dedup();
        (starts.len() > 1).then_some(starts)
    }

    fn functions_before(&mut self, end: usize) -> Result<()> {
        while self.cursor.at < end {
            match self.cursor.peek_word() {
                word @ (b"define" | b"declare") => self.function(word == b"define")?,
                _ => break,
            }
        }
        Ok(())
    }

    /// After an error, the place and cause may not be the first in the file.
    #[cold]
    pub(super) fn read_pieces(&mut self, starts: &[usize]) -> Result<()> {
        let before = self.clone();
        let mut others = vec![self.clone(); starts.len() - 1];
        let mut pieces = Vec::new();
        for (at, reader) in [&mut *self].into_iter().chain(&mut others).enumerate() {
            reader.cursor.at = starts[at];
            pieces.push((reader, starts.get(at + 1).copied().unwrap_or(usize::MAX)));
        }
        let read = |(reader, end): (&mut Self, _)| reader.functions_before(end);
        let outcomes = parallel::map(starts.len(), pieces, read);
        outcomes.into_iter().collect::<Result<()>>()?;
        for (mut other, &start) in others.into_iter().zip(&starts[1..]) {
            if self.cursor.at != start
                || self.locals.shares_labels()
                || !other.can_be_taken_over(&before)
            {
                break;
            }
            self.take_over(&mut other, &before, starts.len())?;
        }
        Ok(())
    }

    fn can_be_taken_over(&self, before: &Self) -> bool {
        let (types, first) = (&self.module.types, before.module.types.count());
        let mut added = (first as u32..types.count() as u32).map(Type);
        !self.locals.shares_labels()
            && self.globals.next_number == before.globals.next_number
            && self.module.comdats.len() == before.module.comdats.len()
            && added.all(|ty| types.struct_name(ty).is_none())
    }

    fn take_over(&mut self, other: &mut Self, before: &Self, threads: usize) -> Result<()> {
        let defined = other.module.listing[before.module.listing.len()..].to_vec();
        let take = |&id: &GlobalId| Some((id, other.module.take_body(id)?));
        let mut bodies = Vec::from_iter(defined.iter().filter_map(take));
        let mut joiner = Joiner::new(&other.module, Extent::of(&before.module));
        self.take_globals(other, &defined, &mut joiner.globals)?;
        let numbers = other.metadata.numbers();
        let numbered = |module: &mut Module, node| self.metadata.node(module, numbers[&node]);
        if (joiner.advance(&mut self.module, Extent::of(&other.module), numbered)).is_none() {
            return fail_at(self.cursor.at, "there are too many synchronization scopes");
        }
        for &id in &defined {
            joiner.describe_function(&mut self.module, id);
        }
        parallel::map(threads, Vec::from_iter(&mut bodies), |(_, body)| {
            joiner.translate(body)
        });
        for (id, body) in bodies {
            self.module.put_body(joiner.global(id), body);
        }
        for &(id, call, groups) in &other.groups.uses[before.groups.uses.len()..] {
            (self.groups.uses).push((joiner.global(id), call, joiner.index_list(groups)));
        }
        self.cursor.at = other.cursor.at;
        Ok(())
    }
}
