//! Structs and arrays in registers.

use crate::Simplifier;
use ferrocast_ir::{Build, Op, Value};
use smallvec::SmallVec;

/// How many insertions a search for a member passes.
const MOST_INSERTIONS: usize = 1024;

type Path = SmallVec<[u32; 4]>;

impl Simplifier<'_> {
    fn path_of(&self, value: Value) -> &[u32] {
        &self.module.indices[self.body[value].indices()]
    }

    pub(crate) fn extract_member(&mut self, value: Value) -> Option<Value> {
        let (start, path) = (
            self.body.operand(value, 0),
            Path::from_slice(self.path_of(value)),
        );
        let mut whole = start;
        for _ in 0..MOST_INSERTIONS {
            if !self.body.is(whole, Op::InsertValue) {
                break;
            }
            let inserted = self.path_of(whole);
            if inserted[0] == path[0] {
                match path.strip_prefix(inserted) {
                    Some([]) => return Some(self.body.operand(whole, 1)),
                    Some(rest) => {
                        return Some(self.extract_value(self.body.operand(whole, 1), rest));
                    }
                    None if inserted.starts_with(&path) => break,
                    None => {}
                }
            }
            whole = self.body.operand(whole, 0);
        }
        if whole != start {
            return Some(self.extract_value(whole, &path));
        }
        if self.body.is(whole, Op::ExtractValue) {
            let joined: Path = self.path_of(whole).iter().chain(&path).copied().collect();
            return Some(self.extract_value(self.body.operand(whole, 0), &joined));
        }
        let (op, _) = self
            .module
            .intrinsic_of(self.body, whole)?
            .checked_operation()?;
        (path[..] == [0] && self.has_one_use(whole))
            .then(|| self.binary(op, self.body.operand(whole, 0), self.body.operand(whole, 1)))
    }

    /// What `extraction` would take from `whole`, if that was one of the last members inserted.
    pub(crate) fn inserted_member(&self, extraction: Value, mut whole: Value) -> Option<Value> {
        for _ in 0..8 {
            match self
                .body
                .is(whole, Op::InsertValue)
                .then(|| self.path_of(whole))?
            {
                path if path == self.path_of(extraction) => {
                    return Some(self.body.operand(whole, 1));
                }
                path if path[0] == self.path_of(extraction)[0] => break,
                _ => whole = self.body.operand(whole, 0),
            }
        }
        None
    }

    pub(crate) fn insert_member(&mut self, value: Value) -> Option<Value> {
        let (whole, member) = (self.body.operand(value, 0), self.body.operand(value, 1));
        let is_own = self.body.is(member, Op::ExtractValue)
            && self.body.operand(member, 0) == whole
            && self.body[member].aux == self.body[value].aux;
        (is_own || self.module.is_poison(member)).then_some(whole)
    }
}
