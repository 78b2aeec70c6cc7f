//! Instructions in which the lanes of a wave work together.

use super::intrinsics::{MALFORMED, exactly};
use super::{Outcome, Selector};
use crate::build::{EXEC, Request, Term, Word, Words, ZERO, request};
use crate::builtins::Builtin;
use crate::code::{M0, Order, Special};
use ferrocast_analysis::Facts;
use ferrocast_gcn::Op::{self, *};
use ferrocast_gcn::{Extra, Flags, Format};
use ferrocast_ir::{FloatPredicate, IntPredicate, Type, Value};

/// The number that the IR gives the first integer predicate.
const FIRST_INTEGER_PREDICATE: u32 = 32;

impl Selector<'_> {
    /// Applies an instruction to each word of a value, and to the same word of `old`.
    fn each_word(
        &mut self,
        value: Value,
        old: Option<Value>,
        mut apply: impl FnMut(&mut Self, Word, &[Word]) -> Word,
    ) -> Outcome<Words> {
        let words = self.words(value);
        let old = old.map_or(Ok(Words::new()), |old| self.sized_words(old, words.len()))?;
        let old = |at: usize| {
            old.get(at..=at)
                .filter(|old| old[0] != Word::Undefined)
                .unwrap_or_default()
        };
        Ok(words
            .iter()
            .enumerate()
            .map(|(at, &word)| apply(self, word, old(at)))
            .collect())
    }

    fn ballot(&mut self, value: Value, mask: Term) -> Words {
        let lanes = if mask == Term::TRUE {
            self.b.active_lanes()
        } else {
            self.b.lanes_where(EXEC.into(), mask, true)
        };
        let mut words = Words::from_slice(&lanes.words[..self.b.chip.mask_dwords().into()]);
        words.resize(self.word_count(self.body[value].ty), ZERO);
        words
    }

    fn compare_lanes(&mut self, arguments: &[Value]) -> Outcome<Term> {
        let [a, b, predicate] = exactly(arguments)?;
        let (number, (x, y)) = (self.immediate(predicate)?, (self.pair(a), self.pair(b)));
        match (self.ty(a), number.checked_sub(FIRST_INTEGER_PREDICATE)) {
            (Type::HALF | Type::FLOAT | Type::DOUBLE, _) => Ok(self.b.compare_floats(
                *FloatPredicate::ALL.get(number as usize).ok_or(MALFORMED)?,
                self.bits(a),
                x,
                y,
            )),
            (_, Some(number)) => self.comparison(
                *IntPredicate::ALL.get(number as usize).ok_or(MALFORMED)?,
                a,
                b,
            ),
            _ => Err(MALFORMED.to_owned()),
        }
    }

    fn write_lane(&mut self, word: Word, lane: Word, old: &[Word]) -> Word {
        let [word, lane] = [word, lane].map(|word| {
            if word.is_vector() {
                self.b.copy(word, false)
            } else {
                word
            }
        });
        let form = request(v_writelane_b32).over(old);
        if self.b.chip.constant_bus > 1
            || word.constant().is_some_and(|bits| bits <= 64)
            || lane.constant().is_some_and(|lane| lane <= 64)
        {
            return self.b.emit(form, &[&[word], &[lane]])[0];
        }
        // Only `m0` can be a second scalar.
        self.b.emit(
            Request {
                implicit: (M0, &[lane]),
                ..form
            },
            &[&[word], &[Word::Special(Special::M0)]],
        )[0]
    }

    fn dpp(&mut self, has_old: bool, arguments: &[Value]) -> Outcome<Words> {
        let (old, rest) = arguments
            .split_at_checked(has_old.into())
            .ok_or(MALFORMED)?;
        let [source, control, rows, banks, is_bounded] = exactly(rest)?;
        let (control, row_mask, bank_mask) = (
            self.immediate(control)? as u16,
            self.immediate(rows)? as u8 & 15,
            self.immediate(banks)? as u8 & 15,
        );
        if !ferrocast_gcn::dpp::exists(self.b.chip, control) {
            return Err(format!(
                "{} has no DPP control {control:#x}",
                self.b.chip.name
            ));
        }
        let is_bounded = self.immediate(is_bounded)? != 0;
        let form = request(v_mov_b32)
            .extra(Extra::Dpp {
                control,
                row_mask,
                bank_mask,
            })
            .flags(Flags::BOUND_CTRL.when(is_bounded));
        let writes_all = is_bounded && row_mask & bank_mask == 15;
        self.each_word(
            source,
            Some(*old.first().unwrap_or(&source)).filter(|_| !writes_all),
            |this, word, old| this.b.emit(form.over(old), &[&[word]])[0],
        )
    }

    fn multiply_matrices(&mut self, mut form: Request, [a, b, sum]: [Value; 3]) -> Outcome<Words> {
        let slots = form.op.descriptor().src;
        let [a, b, sum] = [
            self.sized_words(a, slots[0].dwords.into())?,
            self.sized_words(b, slots[1].dwords.into())?,
            self.sized_words(sum, slots[2].dwords.into())?,
        ];
        let [a, b] = [a, b].map(|words| {
            match words
                .iter()
                .any(|word| word.reg().is_some() && sum.contains(word))
            {
                true => words.iter().map(|&word| self.b.copy(word, true)).collect(),
                false => self.b.in_bank(&words, true),
            }
        });
        // The result lies exactly on the sum, or apart from all three.
        if sum.iter().all(|word| word.constant() == Some(0)) {
            form.is_early = true;
        } else {
            form.tied = Some(2);
        }
        Ok(self.b.emit(form, &[&a, &b, &sum]))
    }

    fn wmma(&mut self, op: Op, arguments: &[Value]) -> Outcome<Words> {
        let mut form = request(op);
        let matrices = match *arguments {
            [a, b, sum] => [a, b, sum],
            [a, b, sum, is_high] => {
                form.modifiers.op_sel = (self.immediate(is_high)? as u8 & 1) << 2;
                [a, b, sum]
            }
            [a_is_signed, a, b_is_signed, b, sum, clamps] => {
                form.modifiers.neg = (self.immediate(a_is_signed)? & 1
                    | (self.immediate(b_is_signed)? & 1) << 1)
                    as u8;
                form = form.flags(Flags::CLAMP.when(self.immediate(clamps)? != 0));
                [a, b, sum]
            }
            _ => return Err(MALFORMED.to_owned()),
        };
        self.multiply_matrices(form, matrices)
    }

    pub(super) fn across_lanes(
        &mut self,
        value: Value,
        builtin: Builtin,
        arguments: &[Value],
    ) -> Outcome<Words> {
        use Builtin::*;
        match builtin {
            Crossing(op) if op.format() == Format::Ds => {
                self.alu(request(op).order(Order::Load(0)), arguments)
            }
            Crossing(op) => {
                let words = self.alu(request(op), arguments)?;
                if self.bits(value) == 32 {
                    self.facts[value.index()] =
                        Facts::between(0, i128::from(self.greatest(arguments[1])) + 32, 32);
                }
                Ok(words)
            }
            Swizzle => {
                let [source, pattern] = exactly(arguments)?;
                self.alu(
                    request(ds_swizzle_b32)
                        .offset(self.immediate(pattern)? as i32 & 0xffff)
                        .order(Order::Load(0)),
                    &[source],
                )
            }
            ReadFirstLane => {
                let [source] = exactly(arguments)?;
                self.each_word(source, None, |this, word, _| {
                    if word.is_vector() {
                        this.b.op(v_readfirstlane_b32, &[word])
                    } else {
                        word
                    }
                })
            }
            ReadLane => {
                let [source, lane] = exactly(arguments)?;
                let lane = self.word(lane);
                self.each_word(source, None, |this, word, _| {
                    if word.is_vector() {
                        this.b.op(v_readlane_b32, &[word, lane])
                    } else {
                        word
                    }
                })
            }
            WriteLane => {
                let [source, lane, old] = exactly(arguments)?;
                let lane = self.word(lane);
                self.each_word(source, Some(old), |this, word, old| {
                    this.write_lane(word, lane, old)
                })
            }
            Ballot => {
                let [condition] = exactly(arguments)?;
                let mask = self.mask(condition);
                Ok(self.ballot(value, mask))
            }
            CompareLanes => {
                let mask = self.compare_lanes(arguments)?;
                Ok(self.ballot(value, mask))
            }
            Dpp { has_old } => self.dpp(has_old, arguments),
            Dpp8 => {
                let [source, lanes] = exactly(arguments)?;
                let [first, second, third, _] = self.immediate(lanes)?.to_le_bytes();
                let form = request(v_mov_b32).extra(Extra::Dpp8 {
                    lanes: [first, second, third],
                });
                self.each_word(source, None, |this, word, _| {
                    this.b.emit(form, &[&[word]])[0]
                })
            }
            Permute16(op) => {
                let [old, source, low, high, reads_inactive, is_bounded] = exactly(arguments)?;
                let (mut form, selectors) =
                    (request(op), [low, high].map(|selector| self.word(selector)));
                form.modifiers.op_sel = (self.immediate(reads_inactive)? & 1
                    | (self.immediate(is_bounded)? & 1) << 1)
                    as u8;
                let old = Some(old).filter(|_| form.modifiers.op_sel == 0);
                self.each_word(source, old, |this, word, old| {
                    this.b
                        .emit(form.over(old), &[&[word], &selectors[..1], &selectors[1..]])[0]
                })
            }
            Mfma(op) => {
                let [a, b, sum, cbsz, abid, blgp] = exactly(arguments)?;
                let (cbsz, abid, blgp) = (
                    self.immediate(cbsz)? as u8,
                    self.immediate(abid)? as u8,
                    self.immediate(blgp)? as u8,
                );
                let extra = if cbsz | abid | blgp == 0 {
                    Extra::None
                } else {
                    Extra::Matrix { cbsz, abid, blgp }
                };
                self.multiply_matrices(request(op).extra(extra), [a, b, sum])
            }
            Wmma(op) => self.wmma(op, arguments),
            _ => Err(self.unsupported(value)),
        }
    }
}
