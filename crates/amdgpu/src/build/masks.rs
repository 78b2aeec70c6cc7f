//! Lane masks: comparisons, selections and `exec`. A mask's bits for inactive lanes mean nothing.

use super::{Builder, EXEC, Logic, ONES, Term, Word, ZERO, request};
use crate::code::Order;
use ferrocast_gcn::Op::{self, *};
use ferrocast_ir::{FloatPredicate, IntPredicate};

/// In the order of [`IntPredicate`].
#[rustfmt::skip]
const INTEGER_TESTS: [[Op; 4]; 10] = [
    [s_cmp_eq_u32, v_cmp_eq_u16, v_cmp_eq_u32, v_cmp_eq_u64],
    [s_cmp_lg_u32, v_cmp_ne_u16, v_cmp_ne_u32, v_cmp_ne_u64],
    [s_cmp_gt_u32, v_cmp_gt_u16, v_cmp_gt_u32, v_cmp_gt_u64],
    [s_cmp_ge_u32, v_cmp_ge_u16, v_cmp_ge_u32, v_cmp_ge_u64],
    [s_cmp_lt_u32, v_cmp_lt_u16, v_cmp_lt_u32, v_cmp_lt_u64],
    [s_cmp_le_u32, v_cmp_le_u16, v_cmp_le_u32, v_cmp_le_u64],
    [s_cmp_gt_i32, v_cmp_gt_i16, v_cmp_gt_i32, v_cmp_gt_i64],
    [s_cmp_ge_i32, v_cmp_ge_i16, v_cmp_ge_i32, v_cmp_ge_i64],
    [s_cmp_lt_i32, v_cmp_lt_i16, v_cmp_lt_i32, v_cmp_lt_i64],
    [s_cmp_le_i32, v_cmp_le_i16, v_cmp_le_i32, v_cmp_le_i64],
];

/// In the order of [`FloatPredicate`], without the two that are constant.
#[rustfmt::skip]
const FLOAT_TESTS: [[Op; 3]; 14] = [
    [v_cmp_eq_f16, v_cmp_eq_f32, v_cmp_eq_f64],
    [v_cmp_gt_f16, v_cmp_gt_f32, v_cmp_gt_f64],
    [v_cmp_ge_f16, v_cmp_ge_f32, v_cmp_ge_f64],
    [v_cmp_lt_f16, v_cmp_lt_f32, v_cmp_lt_f64],
    [v_cmp_le_f16, v_cmp_le_f32, v_cmp_le_f64],
    [v_cmp_lg_f16, v_cmp_lg_f32, v_cmp_lg_f64],
    [v_cmp_o_f16, v_cmp_o_f32, v_cmp_o_f64],
    [v_cmp_u_f16, v_cmp_u_f32, v_cmp_u_f64],
    [v_cmp_nlg_f16, v_cmp_nlg_f32, v_cmp_nlg_f64],
    [v_cmp_nle_f16, v_cmp_nle_f32, v_cmp_nle_f64],
    [v_cmp_nlt_f16, v_cmp_nlt_f32, v_cmp_nlt_f64],
    [v_cmp_nge_f16, v_cmp_nge_f32, v_cmp_nge_f64],
    [v_cmp_ngt_f16, v_cmp_ngt_f32, v_cmp_ngt_f64],
    [v_cmp_neq_f16, v_cmp_neq_f32, v_cmp_neq_f64],
];

impl Term {
    pub const FALSE: Self = Self::pair(ZERO, ZERO);
    pub const TRUE: Self = Self::pair(ONES, ONES);

    pub fn boolean(holds: bool) -> Self {
        if holds { Self::TRUE } else { Self::FALSE }
    }
}

impl Builder<'_> {
    /// Of an operation's 32-bit and 64-bit forms, the one for masks.
    pub fn for_masks(&self, ops: [Op; 2]) -> Op {
        ops[usize::from(self.chip.wave_size == 64)]
    }

    fn scalar_test(&mut self, op: Op, a: Term, b: Term) -> Term {
        self.alu(op, &[a, b]);
        let mask = self.alu(
            self.for_masks([s_cselect_b32, s_cselect_b64]),
            &[Term::TRUE, Term::FALSE],
        );
        self.tests
            .extend(mask.low().reg().map(|reg| (reg, (op, a, b))));
        mask
    }

    /// Compares 16, 32 or 64 bits on the vector unit.
    pub fn compare_lanes(&mut self, predicate: IntPredicate, bits: u32, a: Term, b: Term) -> Term {
        let (predicate, a, b) = if b.is_vector() {
            (predicate, a, b)
        } else {
            (predicate.swapped(), b, a)
        };
        self.alu(
            INTEGER_TESTS[predicate as usize][bits.ilog2() as usize - 3],
            &[a, b],
        )
    }

    pub fn compare(&mut self, predicate: IntPredicate, a: Word, b: Word) -> Term {
        match (a.constant(), b.constant()) {
            (Some(a), Some(b)) if predicate.is_equality() => {
                Term::boolean((a == b) == (predicate == IntPredicate::Eq))
            }
            _ if a.is_vector() || b.is_vector() => {
                self.compare_lanes(predicate, 32, a.into(), b.into())
            }
            _ => self.scalar_test(INTEGER_TESTS[predicate as usize][0], a.into(), b.into()),
        }
    }

    pub fn compare_wide(&mut self, predicate: IntPredicate, a: Term, b: Term) -> Term {
        match predicate {
            _ if a.high() == b.high() => self.compare(predicate.unsigned(), a.low(), b.low()),
            IntPredicate::Slt | IntPredicate::Sge | IntPredicate::Ult | IntPredicate::Uge
                if b.low() == ZERO =>
            {
                self.compare(predicate, a.high(), b.high())
            }
            IntPredicate::Sgt | IntPredicate::Sle | IntPredicate::Ugt | IntPredicate::Ule
                if b.low() == ONES =>
            {
                self.compare(predicate, a.high(), b.high())
            }
            _ if a.is_vector() || b.is_vector() => self.compare_lanes(predicate, 64, a, b),
            IntPredicate::Eq => self.scalar_test(s_cmp_eq_u64, a, b),
            IntPredicate::Ne => self.scalar_test(s_cmp_lg_u64, a, b),
            _ => self.compare_lanes(predicate, 64, a, b),
        }
    }

    pub fn compare_floats(
        &mut self,
        predicate: FloatPredicate,
        bits: u32,
        a: Term,
        b: Term,
    ) -> Term {
        let (predicate, a, b) = if b.is_vector() {
            (predicate, a, b)
        } else {
            (predicate.swapped(), b, a)
        };
        match predicate {
            FloatPredicate::False | FloatPredicate::True => {
                Term::boolean(predicate == FloatPredicate::True)
            }
            _ => self.alu(
                FLOAT_TESTS[predicate as usize - 1][bits.ilog2() as usize - 4],
                &[a, b],
            ),
        }
    }

    pub fn mask_logic(&mut self, logic: Logic, a: Term, b: Term) -> Term {
        match (logic, a, b) {
            (Logic::And, Term::TRUE, other) | (Logic::And, other, Term::TRUE) => other,
            (Logic::And, Term::FALSE, _) | (Logic::And, _, Term::FALSE) => Term::FALSE,
            (Logic::Or, Term::TRUE, _) | (Logic::Or, _, Term::TRUE) => Term::TRUE,
            (_, Term::FALSE, other) | (_, other, Term::FALSE) => other,
            _ => {
                let ops = [
                    [s_and_b32, s_and_b64],
                    [s_or_b32, s_or_b64],
                    [s_xor_b32, s_xor_b64],
                ];
                self.alu(self.for_masks(ops[logic as usize]), &[a, b])
            }
        }
    }

    /// The lanes of `lanes` in which `condition` is `wanted`.
    pub fn lanes_where(&mut self, lanes: Term, condition: Term, wanted: bool) -> Term {
        match wanted {
            true => self.mask_logic(Logic::And, lanes, condition),
            false => self.alu(
                self.for_masks([s_andn2_b32, s_andn2_b64]),
                &[lanes, condition],
            ),
        }
    }

    /// Writes `exec`, or registers that are assigned more than once.
    pub fn set_mask(&mut self, to: Term, ops: [Op; 2], sources: &[Term]) {
        let count = usize::from(self.chip.mask_dwords());
        let sources: [&[Word]; 2] =
            [0, 1].map(|at| sources.get(at).map_or(&[][..], |term| &term.words[..count]));
        let sources = &sources[..if sources[1].is_empty() { 1 } else { 2 }];
        self.emit_into(
            request(self.for_masks(ops)).order(Order::Fixed),
            [&to.words[..count], &[]],
            sources,
        );
    }

    pub fn active_lanes(&mut self) -> Term {
        self.alu(self.for_masks([s_mov_b32, s_mov_b64]), &[EXEC.into()])
    }

    /// Says that every lane has the same bit, so that scalars can be selected by it.
    pub fn mark_uniform(&mut self, mask: Term) {
        if let Some(reg) = mask.low().reg() {
            let op = self.for_masks([s_and_b32, s_and_b64]);
            self.tests.entry(reg).or_insert((op, mask, EXEC.into()));
        }
    }

    /// Sets `scc` from a mask, if that is known to be uniform.
    pub fn set_condition(&mut self, mask: Term) -> bool {
        let test = match mask.low() {
            Word::Scalar(reg) => self.tests.get(&reg).copied(),
            known => known
                .constant()
                .map(|bits| (s_cmp_lg_u32, bits.into(), ZERO.into())),
        };
        test.map(|(op, a, b)| self.alu(op, &[a, b])).is_some()
    }

    pub fn select(&mut self, mask: Term, yes: Word, no: Word) -> Word {
        let result = match mask.low().constant() {
            Some(0) => return no,
            Some(_) => return yes,
            _ if yes == no => return yes,
            _ if !yes.is_vector() && !no.is_vector() && self.set_condition(mask) => {
                self.emit(s_cselect_b32, &[&[yes], &[no]])[0]
            }
            _ => self
                .alu(v_cndmask_b32, &[no.into(), yes.into(), mask])
                .low(),
        };
        self.narrowed(result, self.width(yes).max(self.width(no)))
    }

    pub fn zero_or_one(&mut self, mask: Term) -> Word {
        let word = self.select(mask, 1.into(), ZERO);
        self.booleans.extend(word.reg().map(|reg| (reg, mask)));
        word
    }

    /// Whether a word's lowest bit is set.
    pub fn is_odd(&mut self, word: Word) -> Term {
        if let Some(&mask) = word.reg().and_then(|reg| self.booleans.get(&reg)) {
            return mask;
        }
        let bit = self.extend(word, 1, false);
        self.compare(IntPredicate::Ne, bit, ZERO)
    }

    pub fn select_wide(&mut self, mask: Term, yes: Term, no: Term) -> Term {
        let is_scalar = yes
            .words
            .iter()
            .chain(&no.words)
            .all(|word| matches!(word, Word::Scalar(_)));
        if is_scalar && self.set_condition(mask) {
            return self.alu(s_cselect_b64, &[yes, no]);
        }
        Term::pair(
            self.select(mask, yes.low(), no.low()),
            self.select(mask, yes.high(), no.high()),
        )
    }
}
