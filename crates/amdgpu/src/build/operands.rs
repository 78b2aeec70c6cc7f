//! Puts each source where its instruction can read it.

use super::{Builder, REUSE_DISTANCE, Request, Term, Word, Words, remember};
use crate::code::{Details, M0, Special};
use ferrocast_gcn::{
    Bank, Chip, Extra, Format, Forms, Op, Traits, Type, is_inline_constant, is_literal_constant,
};
use ferrocast_mir::{Opcode, Operand, Unit};
use smallvec::SmallVec;

/// The operation that gives the same result with its first two sources exchanged.
pub fn commuted(op: Op) -> Option<Op> {
    use Op::*;
    Some(match op {
        v_add_f32 | v_mul_f32 | v_min_f32 | v_max_f32 | v_mul_legacy_f32 | v_add_f16
        | v_mul_f16 | v_min_f16 | v_max_f16 | v_add_u32 | v_mul_u32_u24 | v_mul_i32_i24
        | v_mul_hi_u32_u24 | v_mul_hi_i32_i24 | v_min_i32 | v_max_i32 | v_min_u32 | v_max_u32
        | v_and_b32 | v_or_b32 | v_xor_b32 | v_add_co_u32 | v_addc_co_u32 | v_fma_f32
        | v_fmac_f32 => op,
        v_sub_f32 => v_subrev_f32,
        v_sub_f16 => v_subrev_f16,
        v_sub_u32 => v_subrev_u32,
        v_sub_co_u32 => v_subrev_co_u32,
        v_subb_co_u32 => v_subbrev_co_u32,
        _ => return None,
    })
}

/// How many scalar registers and literals an instruction can read.
pub fn constant_bus(chip: &Chip, op: Op) -> usize {
    match op {
        Op::v_lshlrev_b64 | Op::v_lshrrev_b64 | Op::v_ashrrev_i64 => 1,
        _ => usize::from(chip.constant_bus) - usize::from(op.is(Traits::READS_VCC)),
    }
}

fn constant(words: &[Word]) -> Option<u64> {
    match words {
        [_] | [_, _] => Term::of(words).constant(),
        _ => None,
    }
}

impl Builder<'_> {
    /// Copies a word to a register that is new, or that is assigned more than once.
    pub fn assign(&mut self, to: Word, from: Word) {
        let op = match (to, from) {
            (_, Word::Undefined) => return,
            (Word::Vector(to), Word::Vector(from)) | (Word::Scalar(to), Word::Scalar(from)) => {
                self.append(
                    Opcode::COPY,
                    Details::default(),
                    &[Operand::write(to), Operand::read(from)],
                );
                return;
            }
            (Word::Vector(_), _) => Op::v_mov_b32,
            (_, Word::Vector(_)) => Op::v_readfirstlane_b32,
            _ => Op::s_mov_b32,
        };
        let mut operands = SmallVec::<[Operand; 2]>::new();
        self.push_tuple(&mut operands, &[to], |reg, _| Operand::write(reg));
        self.push_tuple(&mut operands, &[from], |reg, _| Operand::read(reg));
        let details = Details {
            results: 1,
            sources: 1,
            ..Details::default()
        };
        self.append(Opcode(op as u16), details, &operands)
            .is_repeatable = matches!(from, Word::Constant(_));
    }

    /// A new register with the same contents. A vector word that becomes scalar must be uniform.
    pub fn copy(&mut self, word: Word, is_vector: bool) -> Word {
        let copy = self.new_word(is_vector);
        self.assign(copy, word);
        self.narrowed(copy, self.width(word))
    }

    fn copy_strays(&mut self, words: &[Word], is_vector: bool) -> Words {
        let place = |&word: &Word| match word {
            Word::Scalar(_) | Word::Vector(_) if word.is_vector() == is_vector => word,
            _ => self.copy(word, is_vector),
        };
        words.iter().map(place).collect()
    }

    /// The same words in registers of one bank.
    pub fn in_bank(&mut self, words: &[Word], is_vector: bool) -> Words {
        if words
            .iter()
            .all(|word| word.reg().is_some() && word.is_vector() == is_vector)
        {
            return ferrocast_ir::short::copy(words);
        }
        if let Some(before) = self
            .before_loop
            .filter(|_| !is_vector && words.iter().all(|word| word.constant().is_some()))
        {
            let key = (before, Words::from_slice(words));
            if let Some(made) = self.hoisted.get(&key) {
                return made.clone();
            }
            let made = self.outside_loops(|b| b.copy_strays(words, false));
            self.hoisted.insert(key, made.clone());
            return made;
        }
        let key = (is_vector, Words::from_slice(words));
        if let Some((made, used)) = self.tuples.get_mut(&key)
            && self.clock - *used < REUSE_DISTANCE
        {
            *used = self.clock;
            return made.clone();
        }
        let made = self.copy_strays(words, is_vector);
        remember(&mut self.tuples, key, made.clone(), self.clock);
        made
    }

    /// The same for words that go to this scalar register. The vector unit cannot write `m0`.
    pub fn for_unit(&mut self, words: &[Word], unit: Unit) -> Words {
        let words = self.in_bank(words, false);
        if unit == M0 && words.len() == 1 {
            self.emit(Op::s_mov_b32, &[&words])
        } else {
            words
        }
    }

    fn place_scalar(&mut self, words: &mut Words) {
        if !matches!(words[0], Word::Special(_)) {
            *words = self.in_bank(words, false);
        }
    }

    /// Whether the first source may be a literal on a chip whose long encodings have none.
    fn will_be_short(&self, request: &Request, sources: &[Words]) -> bool {
        let descriptor = request.op.descriptor();
        self.chip.forms(request.op).has(Forms::SHORT)
            && request.modifiers == Default::default()
            && descriptor
                .dst
                .iter()
                .chain(&descriptor.src)
                .all(|slot| slot.ty != Type::Mask)
            && sources[1..].iter().all(|words| words[0].is_vector())
    }

    /// The operands of the usual vector instruction, which has one word of result and can read its
    /// sources as they are: vector words, but that the first may be a scalar or an inline constant.
    #[inline]
    pub(super) fn usual_operands(
        &self,
        request: &Request,
        results: [&[Word]; 2],
        sources: &[&[Word]],
    ) -> Option<[Operand; 4]> {
        let (descriptor, [&[Word::Vector(result)], []]) = (request.op.descriptor(), results) else {
            return None;
        };
        let is_usual = descriptor.format == Format::Valu
            && request.modifiers.extra == Extra::None
            && request.tied.is_none()
            && request.old.is_empty()
            && request.implicit.1.is_empty()
            && !request.is_early;
        let mut operands = is_usual.then_some([Operand::write(result); 4])?;
        for (at, (words, slot)) in sources.iter().zip(descriptor.src).enumerate() {
            *operands.get_mut(at + 1)? = match (*words, slot.bank) {
                _ if slot.ty == Type::Mask => return None,
                (&[Word::Vector(reg)], Bank::Any | Bank::Vector) => Operand::read(reg),
                (_, _) if at > 0 => return None,
                (&[Word::Scalar(reg)], Bank::Any) if constant_bus(self.chip, request.op) > 0 => {
                    Operand::read(reg)
                }
                (&[Word::Constant(bits)], Bank::Any)
                    if is_inline_constant(bits.into(), slot.ty) =>
                {
                    Operand::immediate(bits)
                }
                _ => return None,
            };
        }
        Some(operands)
    }

    pub(super) fn legalize<'w>(
        &mut self,
        mut request: Request<'w>,
        sources: &mut [Words],
    ) -> Request<'w> {
        if let [first, second, ..] = sources
            && let Some(op) = commuted(request.op)
            && (first[0].is_vector() || second[0].constant().is_some())
            && !second[0].is_vector()
        {
            let exchange = |bits: u8| bits & !3 | bits >> 1 & 1 | bits << 1 & 2;
            std::mem::swap(first, second);
            request.op = op;
            request.modifiers.neg = exchange(request.modifiers.neg);
            request.modifiers.abs = exchange(request.modifiers.abs);
        }
        let descriptor = request.op.descriptor();
        let is_vector_unit = descriptor.format.is_vector_alu();
        let takes_only_vectors = matches!(descriptor.format, Format::Mfma | Format::Wmma);
        let has_extra = request.modifiers.extra != Extra::None;
        let mut room = if is_vector_unit {
            constant_bus(self.chip, request.op)
        } else {
            usize::MAX
        };
        let (mut literal, mut read) = (None, SmallVec::<[Word; 3]>::new());
        // Masks and lane numbers come last, and must be scalar.
        for at in (0..sources.len()).rev() {
            let (slot, words) = (descriptor.src[at], &sources[at]);
            if words.is_empty() || matches!(slot.bank, Bank::Literal | Bank::Number) {
                room -= usize::from(slot.bank == Bank::Literal);
                continue;
            }
            if let [Word::Vector(_)] = words[..]
                && slot.ty != Type::Mask
                && (slot.bank == Bank::Vector || slot.bank == Bank::Any && is_vector_unit)
            {
                continue;
            }
            let must_be_scalar = slot.ty == Type::Mask
                || matches!(slot.bank, Bank::Scalar | Bank::ScalarOrConstant)
                || !is_vector_unit && slot.bank == Bank::Any;
            let takes_constants = matches!(slot.bank, Bank::Any | Bank::ScalarOrConstant)
                && !(is_vector_unit && slot.ty == Type::Mask);
            if takes_constants
                && takes_only_vectors
                && request.tied.is_none()
                && words.iter().all(|word| word.constant() == Some(0))
            {
                sources[at].truncate(1);
                continue;
            }
            let bits = constant(words).filter(|_| takes_constants && !has_extra);
            if bits.is_some_and(|bits| is_inline_constant(bits, slot.ty)) {
                continue;
            }
            if !must_be_scalar
                && (slot.bank != Bank::Any
                    || has_extra
                    || takes_only_vectors
                    || words.iter().any(|word| word.is_vector()))
            {
                sources[at] = self.in_bank(&sources[at], true);
                continue;
            }
            let has_literals = match descriptor.format {
                Format::Valu => {
                    self.chip.long_literals || at == 0 && self.will_be_short(&request, sources)
                }
                Format::Vop3p => self.chip.long_literals,
                format => format.is_scalar_alu(),
            };
            if let Some(bits) =
                bits.filter(|&bits| has_literals && is_literal_constant(bits, slot.ty))
            {
                if literal == Some((bits, slot.ty)) {
                    continue;
                }
                if literal.is_none() && room > 0 {
                    (literal, room) = (Some((bits, slot.ty)), room - 1);
                    continue;
                }
            }
            let first = sources[at][0];
            if sources[at].len() == 1 && read.contains(&first) {
                continue;
            }
            if room > 0 || must_be_scalar {
                debug_assert!(first != Word::Special(Special::Absent));
                self.place_scalar(&mut sources[at]);
                read.extend(
                    (sources[at].len() == 1 && slot.ty != Type::Mask)
                        .then_some(first)
                        .filter(|word| word.reg().is_some()),
                );
                room = room.saturating_sub(1);
            } else {
                sources[at] = self.in_bank(&sources[at], true);
            }
        }
        request
    }
}
