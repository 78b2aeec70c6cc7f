//! Lanes, members, casts that keep bits, and arithmetic on packed lanes.

use super::integer::logic;
use super::{Outcome, Selector};
use crate::build::{Word, Words, ZERO, request};
use ferrocast_gcn::Flags;
use ferrocast_gcn::Op::{self as Instruction, *};
use ferrocast_ir::{Intrinsic, Op, Type, TypeKind, Value};

const SIGNS: u32 = 0x8000_8000;

/// A source of a packed instruction: a word, the halves that feed the two results, and whether they are negated.
type Packed = (Word, [bool; 2], bool);

impl Selector<'_> {
    pub(super) fn reinterpret(&mut self, value: Value, source: Value) -> Outcome {
        let (inst, is_frozen) = (&self.body[value], self.body[value].op == Op::Freeze);
        if inst.ty == Type::I1 && self.ty(source) == Type::I1 {
            let mask = self.mask(source);
            return self.define_term(value, mask);
        }
        let mut words = self.words(source);
        let fills_words = |ty| {
            self.packed_size(ty).is_some()
                || !self.module.types.is_vector(ty)
                || self
                    .module
                    .bit_size(self.module.types.scalar(ty))
                    .is_multiple_of(32)
        };
        if !(is_frozen || fills_words(inst.ty) && fills_words(self.ty(source))) {
            return Err("AMDGPU has no such cast between vectors".to_owned());
        }
        words
            .iter_mut()
            .filter(|word| is_frozen && **word == Word::Undefined)
            .for_each(|word| *word = ZERO);
        words.resize(self.word_count(inst.ty), ZERO);
        self.define_stored(value, &words)
    }

    /// The first word of a lane or member.
    fn member_start(&mut self, mut ty: Type, path: &[u32]) -> usize {
        let mut start = 0;
        for &index in path {
            let member = self
                .module
                .types
                .member(ty, index.into())
                .unwrap_or_else(|| self.module.types.scalar(ty));
            start += match self.module.types[ty] {
                TypeKind::Struct { fields, .. } => self.module.types[fields][..index as usize]
                    .iter()
                    .map(|&field| self.word_count(field))
                    .sum(),
                _ => self.word_count(member) * index as usize,
            };
            ty = member;
        }
        start
    }

    fn some_words(&mut self, whole: Value, start: usize, count: usize) -> Words {
        match whole.is_local() {
            true => Words::from_slice(&self.held(whole)[start..start + count]),
            false => Words::from_slice(&self.words(whole)[start..start + count]),
        }
    }

    /// The last user of a value takes over its words, which keeps a chain of insertions linear.
    fn define_changed(
        &mut self,
        value: Value,
        whole: Value,
        start: usize,
        changed: &[Word],
    ) -> Outcome {
        if self.is_used_once(whole) {
            self.spans[value.index()] = self.spans[whole.index()];
        } else {
            let words = self.words(whole);
            self.define(value, &words)?;
        }
        self.store[self.spans[value.index()].start as usize + start..][..changed.len()]
            .copy_from_slice(changed);
        Ok(())
    }

    pub(super) fn member(&mut self, value: Value, operands: &[Value]) -> Outcome {
        let (inst, whole) = (&self.body[value], operands[0]);
        let (ty, is_insertion) = (
            self.ty(whole),
            matches!(inst.op, Op::InsertElement | Op::InsertValue),
        );
        let start = match self.module.types.lanes(ty) {
            None => self.member_start(ty, &self.module.indices[inst.indices()]),
            Some(lanes) => {
                let index = self
                    .module
                    .as_int(operands[operands.len() - 1])
                    .filter(|&index| index < lanes.into());
                let index = index.expect("legalization leaves only constant lanes") as usize;
                if let Some(size) = self.packed_size(ty) {
                    let (at, lane) = (
                        index * usize::from(size) / 4,
                        (index % usize::from(4 / size)) as u8,
                    );
                    let word = self.some_words(whole, at, 1)[0];
                    if !is_insertion {
                        let lane = if word == Word::Undefined {
                            word
                        } else {
                            self.b.lane(word, lane, size)
                        };
                        return self.define(value, &[lane]);
                    }
                    let new = self.word(operands[1]);
                    let byte = |at: u8| {
                        if at / size == lane {
                            self.b.byte(new, at % size)
                        } else {
                            self.b.byte(word, at)
                        }
                    };
                    let changed = self.b.gather([0, 1, 2, 3].map(byte));
                    return self.define_changed(value, whole, at, &[changed]);
                }
                self.member_start(ty, &[index as u32])
            }
        };
        if is_insertion {
            let member = self.words(operands[1]);
            return self.define_changed(value, whole, start, &member);
        }
        let count = self.word_count(inst.ty);
        let words = self.some_words(whole, start, count);
        self.define_stored(value, &words)
    }

    fn packed_source(&mut self, value: Value) -> Packed {
        let negated = self.source(value).filter(|(inst, _)| inst.op == Op::FNeg);
        let word = self.word(negated.map_or(value, |(_, operands)| operands[0]));
        let (word, halves) = match (
            word.constant(),
            self.b.half(word, false),
            self.b.half(word, true),
        ) {
            (Some(bits), ..) if bits >> 16 == bits & 0xffff => ((bits & 0xffff).into(), [false; 2]),
            (_, (low, first), (high, second)) if low == high => (low, [first, second]),
            _ => (word, [false, true]),
        };
        (word, halves, negated.is_some())
    }

    fn emit_packed(&mut self, op: Instruction, flags: Flags, sources: &[Packed]) -> Word {
        let mut form = request(op).flags(flags);
        for (at, &(_, [low, high], is_negated)) in sources.iter().enumerate() {
            form.modifiers.op_sel |= u8::from(low) << at;
            form.modifiers.op_sel_hi &= !(u8::from(!high) << at);
            form.modifiers.neg |= u8::from(is_negated) << at;
        }
        form.modifiers.neg_hi = form.modifiers.neg;
        let tuples: smallvec::SmallVec<[&[Word]; 3]> = sources
            .iter()
            .map(|source| std::slice::from_ref(&source.0))
            .collect();
        self.b.emit(form, &tuples)[0]
    }

    fn packed_sum(&mut self, value: Value, a: Value, b: Value) -> Word {
        let inst = &self.body[value];
        let signed =
            |(word, halves, is_negated): Packed| (word, halves, is_negated ^ (inst.op == Op::FSub));
        let (x, y) = (self.packed_source(a), self.packed_source(b));
        let (op, sources): (_, &[Packed]) = match (self.fusable(a, inst), self.fusable(b, inst)) {
            (Some([p, q]), _) => (
                v_pk_fma_f16,
                &[self.packed_source(p), self.packed_source(q), signed(y)],
            ),
            (_, Some([p, q])) => (
                v_pk_fma_f16,
                &[self.packed_source(p), signed(self.packed_source(q)), x],
            ),
            _ => (v_pk_add_f16, &[x, signed(y)]),
        };
        self.emit_packed(op, Flags::NONE, sources)
    }

    /// An operation on a vector that fills one word.
    pub(super) fn packed(
        &mut self,
        value: Value,
        which: Option<Intrinsic>,
        operands: &[Value],
    ) -> Outcome {
        use Intrinsic::*;
        let (op, x) = (self.body[value].op, self.word(operands[0]));
        let result = match (op, which) {
            (Op::And | Op::Or | Op::Xor, _) => {
                let y = self.word(operands[1]);
                self.b.logic(logic(op), x, y)
            }
            (Op::FNeg, _) => self.b.xor(x, SIGNS.into()),
            (_, Some(FAbs)) => self.b.and(x, (!SIGNS).into()),
            (Op::FAdd | Op::FSub, _) => self.packed_sum(value, operands[0], operands[1]),
            _ => {
                let instruction = match (op, which) {
                    (Op::Add, _) | (_, Some(UAddSat)) => v_pk_add_u16,
                    (Op::Sub, _) | (_, Some(USubSat)) => v_pk_sub_u16,
                    (Op::Mul, _) => v_pk_mul_lo_u16,
                    (Op::Shl, _) => v_pk_lshlrev_b16,
                    (Op::LShr, _) => v_pk_lshrrev_b16,
                    (Op::AShr, _) => v_pk_ashrrev_i16,
                    (Op::FMul, _) => v_pk_mul_f16,
                    (_, Some(SAddSat)) => v_pk_add_i16,
                    (_, Some(SSubSat)) => v_pk_sub_i16,
                    (_, Some(SMax)) => v_pk_max_i16,
                    (_, Some(SMin)) => v_pk_min_i16,
                    (_, Some(UMax)) => v_pk_max_u16,
                    (_, Some(UMin)) => v_pk_min_u16,
                    (_, Some(Fma | FMulAdd)) => v_pk_fma_f16,
                    (_, Some(MinNum)) => v_pk_min_f16,
                    (_, Some(MaxNum)) => v_pk_max_f16,
                    _ => return Err(self.unsupported(value)),
                };
                let mut sources: smallvec::SmallVec<[Packed; 3]> = operands
                    .iter()
                    .map(|&operand| self.packed_source(operand))
                    .collect();
                if matches!(op, Op::Shl | Op::LShr | Op::AShr) {
                    sources.reverse();
                }
                self.emit_packed(
                    instruction,
                    Flags::CLAMP.when(matches!(which, Some(UAddSat | USubSat | SAddSat | SSubSat))),
                    &sources,
                )
            }
        };
        self.define(value, &[result])
    }
}
