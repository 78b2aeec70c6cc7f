//! Values that a call passes through private memory.

use super::memory::{Segment, load_op, store_op};
use super::{Outcome, Selector};
use crate::build::{Word, Words, request};
use crate::code::{Order, Special, memory};
use ferrocast_ir::{Type, Value};

pub const STACK_POINTER: Word = Word::Special(Special::StackPointer);

impl Selector<'_> {
    pub(super) fn read_stack(&mut self, base: Word, offset: u32, size: u64) -> Outcome<Word> {
        let address = self.scratch_address(base, offset);
        Ok(self.access(
            request(load_op(Segment::Scratch, size)?).order(Order::Load(memory::PRIVATE)),
            &address,
            &[],
        )[0])
    }

    pub(super) fn write_stack(
        &mut self,
        base: Word,
        offset: u32,
        size: u64,
        word: Word,
    ) -> Outcome {
        let address = self.scratch_address(base, offset);
        self.access(
            request(store_op(Segment::Scratch, size)?).order(Order::Fixed),
            &address,
            &[word],
        );
        Ok(())
    }

    pub(super) fn copy_to_stack(&mut self, pointer: Value, start: u32, size: u32) -> Outcome {
        if self.segment(pointer)? != Segment::Scratch {
            return Err("a `byval` argument on AMDGPU must be in address space 5".to_owned());
        }
        let source = self.word(pointer);
        for (offset, size) in (0..size & !3)
            .step_by(4)
            .map(|offset| (offset, 4))
            .chain((size & !3..size).map(|offset| (offset, 1)))
        {
            let word = self.read_stack(source, offset, size)?;
            self.write_stack(STACK_POINTER, start + offset, size, word)?;
        }
        Ok(())
    }

    /// The offset and size in memory of each word of a type.
    fn word_places(&mut self, ty: Type) -> Outcome<Vec<(u32, u64)>> {
        let (module, mut pending, mut places) = (self.module, vec![(ty, 0)], Vec::new());
        while let Some((ty, start)) = pending.pop() {
            if module.types.is_aggregate(ty) {
                let member = |at| {
                    Some((
                        module.types.member(ty, at)?,
                        start + module.member_offset(ty, at),
                    ))
                };
                pending.extend(
                    (0..module.types.member_count(ty).unwrap_or(0))
                        .rev()
                        .filter_map(member),
                );
                continue;
            }
            if self.word_count(ty) as u64 != module.store_size(ty).div_ceil(4) {
                return Err("AMDGPU cannot return such a vector through memory".to_owned());
            }
            let offsets = (0..module.store_size(ty)).step_by(4);
            places.extend(offsets.map(|offset| {
                (
                    (start + offset) as u32,
                    (module.alloc_size(ty) - offset).min(4),
                )
            }));
        }
        Ok(places)
    }

    pub(super) fn write_result(&mut self, pointer: Word, result: Value) -> Outcome {
        let mut places = self
            .word_places(self.ty(result))?
            .into_iter()
            .zip(self.words(result));
        places.try_for_each(|((offset, size), word)| self.write_stack(pointer, offset, size, word))
    }

    pub(super) fn read_result(&mut self, start: u32, call: Value) -> Outcome {
        let (places, base) = (self.word_places(self.ty(call))?, self.frame_base());
        let words = places
            .into_iter()
            .map(|(offset, size)| self.read_stack(base, start + offset, size));
        let words = words.collect::<Outcome<Words>>()?;
        self.define(call, &words)
    }
}
