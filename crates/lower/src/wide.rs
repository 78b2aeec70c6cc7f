//! Splits integers wider than 64 bits into words, least significant first.
//!
//! The bits of the last word that are above the integer's width hold anything.

use crate::{Machine, WIDEST_INTEGER};
use ferrocast_ir::{
    Body, Build, ConstKind, Diagnostic, Flags, Inst, IntPredicate, Module, Op, Outcome, Rewriter,
    Type, Value,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

type Words = SmallVec<[Value; 2]>;

struct Splitter<'m> {
    machine: &'m dyn Machine,
    /// The words of each value whose instruction is gone.
    split: FxHashMap<Value, Words>,
    phis: Vec<Value>,
}

fn wide_bits(b: &Rewriter, value: Value) -> Option<u32> {
    b.module
        .types
        .int_bits(b.ty(value))
        .filter(|&bits| bits > 64)
}

/// Whether an instruction's result or one of its operands is a wide integer.
pub fn is_involved(module: &Module, body: &Body, value: Value) -> bool {
    let is_wide = |&value: &Value| module.types.int_bits(module.type_of(body, value)) > Some(64);
    is_wide(&value) || body.operands(value).iter().any(is_wide)
}

pub fn run(b: &mut Rewriter, machine: &dyn Machine) -> Result<bool, Diagnostic> {
    let mut splitter = Splitter {
        machine,
        split: FxHashMap::default(),
        phis: Vec::new(),
    };
    b.visit(|b, value| {
        Ok(if is_involved(b.module, b.body, value) {
            splitter.visit(b, value)
        } else {
            Outcome::Keep
        })
    })?;
    for old in std::mem::take(&mut splitter.phis) {
        for (value, from) in b.body.incoming(old).collect::<Vec<_>>() {
            let value = b.substitution.resolve(value);
            let words = b.at_end(from, |b| splitter.words(b, value));
            for (&phi, word) in splitter.split[&old].iter().zip(words) {
                b.body.extend_operands(phi, &[word, from.into()]);
            }
        }
    }
    Ok(true)
}

/// Refuses integers whose expansions would be out of all proportion.
#[inline]
pub fn check_width(b: &Rewriter, value: Value, ty: Type) -> Result<(), Diagnostic> {
    match (ty > Type::PTR)
        .then(|| b.module.types.int_bits(ty))
        .flatten()
    {
        Some(bits) if bits > WIDEST_INTEGER => Err(Diagnostic::new(
            b.body[value].origin,
            format!("i{bits} is wider than the limit of {WIDEST_INTEGER} bits for generated code"),
        )),
        _ => Ok(()),
    }
}

/// The padded integer type of this many words, and the vector of them.
fn word_types(b: &mut Rewriter, count: u32) -> (Type, Type) {
    (
        b.module.types.int(count * 64),
        b.module.types.vector(Type::I64, count),
    )
}

/// Adds `addend` to `sum` from word `at` up.
fn accumulate(b: &mut Rewriter, sum: &mut [Value], at: usize, mut addend: Value) {
    let last = sum.len() - 1;
    for (index, word) in sum.iter_mut().enumerate().skip(at) {
        let was_zero = b.module.as_int(*word) == Some(0);
        *word = b.binary(Op::Add, *word, addend);
        if was_zero || index == last {
            return;
        }
        let carry = b.icmp(IntPredicate::Ult, *word, addend);
        addend = b.resize(carry, Type::I64, false);
    }
}

fn add_or_subtract(b: &mut Rewriter, op: Op, left: &[Value], right: &[Value]) -> Words {
    let mut carry = b.int(Type::I64, 0);
    let step = |(&x, &y): (&Value, &Value)| {
        let partial = b.binary(op, x, y);
        let word = b.binary(op, partial, carry);
        let wrapped = if op == Op::Add {
            IntPredicate::Ult
        } else {
            IntPredicate::Ugt
        };
        let mut out = b.icmp(wrapped, partial, x);
        if word != partial {
            let again = b.icmp(wrapped, word, partial);
            out = b.binary(Op::Or, out, again);
        }
        carry = b.resize(out, Type::I64, false);
        word
    };
    left.iter().zip(right).map(step).collect()
}

fn compare(b: &mut Rewriter, predicate: IntPredicate, left: &[Value], right: &[Value]) -> Value {
    let mut outcome = b.icmp(predicate.unsigned(), left[0], right[0]);
    for at in 1..left.len() {
        let own = if at + 1 == left.len() {
            predicate
        } else {
            predicate.unsigned()
        };
        let here = b.icmp(own, left[at], right[at]);
        outcome = match predicate {
            IntPredicate::Eq => b.binary(Op::And, outcome, here),
            IntPredicate::Ne => b.binary(Op::Or, outcome, here),
            _ => {
                let same = b.icmp(IntPredicate::Eq, left[at], right[at]);
                b.select(same, outcome, here)
            }
        };
    }
    outcome
}

/// Shifts words that are in the order of travel: toward index 0, with `fill` coming in.
fn shift(b: &mut Rewriter, op: Op, mut words: Words, fill: Value, amount: Value) -> Words {
    let count = words.len();
    for step in (0..usize::BITS)
        .map(|bit| 1usize << bit)
        .take_while(|&step| step < count)
    {
        let bit = b.binary_imm(Op::And, amount, step as i128 * 64);
        let moves = b.icmp_imm(IntPredicate::Ne, bit, 0);
        for at in 0..count {
            words[at] = b.select(
                moves,
                words.get(at + step).copied().unwrap_or(fill),
                words[at],
            );
        }
    }
    let within = b.binary_imm(Op::And, amount, 63);
    if b.module.as_int(within) == Some(0) {
        return words;
    }
    let (along, against) = if op == Op::Shl {
        (Op::Shl, Op::LShr)
    } else {
        (Op::LShr, Op::Shl)
    };
    let rest = b.binary_imm(Op::Xor, within, 63);
    let shifted = |at: usize| {
        let Some(&next) = words.get(at + 1) else {
            return b.binary(op, words[at], within);
        };
        // Two steps, because one of 64 would be poison.
        let incoming = match b.module.as_int(rest) {
            Some(rest) => b.binary_imm(against, next, rest as i128 + 1),
            None => {
                let once = b.binary_imm(against, next, 1);
                b.binary(against, once, rest)
            }
        };
        let own = b.binary(along, words[at], within);
        b.binary(Op::Or, own, incoming)
    };
    (0..count).map(shifted).collect()
}

impl Splitter<'_> {
    fn words(&self, b: &mut Rewriter, value: Value) -> Words {
        if let Some(words) = self.split.get(&value) {
            return words.clone();
        }
        let Some(bits) = wide_bits(b, value) else {
            return Words::from_slice(&[value]);
        };
        let count = bits.div_ceil(64);
        let known: SmallVec<[u64; 2]> = match b.module.const_kind(value) {
            Some(&ConstKind::Int(both)) => [both as u64, (both >> 64) as u64].into(),
            Some(&ConstKind::WideInt(words)) => b.module.constants[words].into(),
            Some(_) => SmallVec::from_elem(0, count as usize),
            None => {
                let (padded, vector) = word_types(b, count);
                let padded = b.resize(value, padded, false);
                let vector = b.cast(Op::BitCast, padded, vector);
                return (0..count).map(|at| b.extract_lane(vector, at)).collect();
            }
        };
        known
            .into_iter()
            .map(|word| b.int(Type::I64, word.into()))
            .collect()
    }

    /// The words of any integer, with the last one filled up as an extension would.
    fn extended(&self, b: &mut Rewriter, value: Value, signed: bool) -> Words {
        let (mut words, bits) = (self.words(b, value), b.width(b.ty(value)));
        let top = words.pop().expect("at least one word");
        let used = b.module.types.int((bits - 1) % 64 + 1);
        let top = b.resize(top, used, false);
        words.push(b.resize(top, Type::I64, signed));
        words
    }

    fn fill(b: &mut Rewriter, words: &[Value], signed: bool) -> Value {
        if signed {
            b.binary_imm(Op::AShr, words[words.len() - 1], 63)
        } else {
            b.int(Type::I64, 0)
        }
    }

    fn multiply(&self, b: &mut Rewriter, left: &[Value], right: &[Value]) -> Words {
        let zero = b.int(Type::I64, 0);
        let mut product = Words::from_elem(zero, left.len());
        for (i, &x) in left.iter().enumerate().filter(|&(_, &x)| x != zero) {
            for (j, &y) in right[..left.len() - i]
                .iter()
                .enumerate()
                .filter(|&(_, &y)| y != zero)
            {
                let low = b.binary(Op::Mul, x, y);
                accumulate(b, &mut product, i + j, low);
                if i + j + 1 < left.len() {
                    let high = b.call_named(
                        self.machine.multiply_high(),
                        Type::I64,
                        &[x, y],
                        Flags::NONE,
                    );
                    accumulate(b, &mut product, i + j + 1, high);
                }
            }
        }
        product
    }

    fn keep_whole(&mut self, b: &mut Rewriter, value: Value) -> Outcome {
        for at in 0..b.body.operands(value).len() {
            let operand = b.body.operand(value, at);
            if let Some(words) = self.split.get(&operand) {
                let (padded, vector) = word_types(b, words.len() as u32);
                let vector = b.compose(vector, words);
                let padded = b.cast(Op::BitCast, vector, padded);
                b.body.operands_mut(value)[at] = b.resize(padded, b.ty(operand), false);
            }
        }
        Outcome::Keep
    }

    fn visit(&mut self, b: &mut Rewriter, value: Value) -> Outcome {
        let (inst, operands) = (b.body[value], b.operands(value));
        let count = wide_bits(b, value).map_or(1, |bits| bits.div_ceil(64) as usize);
        let both = |b: &mut Rewriter, first: usize| {
            (
                self.words(b, operands[first]),
                self.words(b, operands[first + 1]),
            )
        };
        if inst.op.is_binary() && self.machine.takes_whole(b.module, b.body, value) {
            return self.keep_whole(b, value);
        }
        let words = match inst.op {
            Op::And | Op::Or | Op::Xor => {
                let (left, right) = both(b, 0);
                left.into_iter()
                    .zip(right)
                    .map(|(x, y)| b.binary(inst.op, x, y))
                    .collect()
            }
            Op::Select => {
                let (yes, no) = both(b, 1);
                yes.into_iter()
                    .zip(no)
                    .map(|(x, y)| b.select(operands[0], x, y))
                    .collect()
            }
            Op::Add | Op::Sub => {
                let (left, right) = both(b, 0);
                add_or_subtract(b, inst.op, &left, &right)
            }
            Op::Mul => {
                let (left, right) = both(b, 0);
                self.multiply(b, &left, &right)
            }
            Op::Shl => {
                let ((mut words, amount), zero) = (both(b, 0), b.int(Type::I64, 0));
                words.reverse();
                shift(b, Op::Shl, words, zero, amount[0])
                    .into_iter()
                    .rev()
                    .collect()
            }
            Op::LShr | Op::AShr => {
                let words = self.extended(b, operands[0], inst.op == Op::AShr);
                let (fill, amount) = (
                    Self::fill(b, &words, inst.op == Op::AShr),
                    self.words(b, operands[1])[0],
                );
                shift(b, inst.op, words, fill, amount)
            }
            Op::ICmp => {
                let predicate = inst.int_predicate();
                let [left, right] =
                    [0, 1].map(|at| self.extended(b, operands[at], predicate.is_signed()));
                return Outcome::Replace(compare(b, predicate, &left, &right));
            }
            Op::ZExt | Op::SExt => {
                let mut words = self.extended(b, operands[0], inst.op == Op::SExt);
                let fill = Self::fill(b, &words, inst.op == Op::SExt);
                words.resize(count, fill);
                words
            }
            Op::Trunc if count == 1 => {
                let low = self.words(b, operands[0])[0];
                return Outcome::Replace(b.resize(low, inst.ty, false));
            }
            Op::Trunc => self.words(b, operands[0])[..count].into(),
            Op::Freeze => self
                .words(b, operands[0])
                .into_iter()
                .map(|word| b.unary(Op::Freeze, word))
                .collect(),
            Op::Phi => {
                self.phis.push(value);
                let phi = Inst::new(Op::Phi, Type::I64).at(&inst);
                let phis: Words = (0..count).map(|_| b.body.create(phi, &[])).collect();
                b.placed.extend(&phis);
                phis
            }
            _ => return self.keep_whole(b, value),
        };
        self.split.insert(value, words);
        Outcome::Remove
    }
}
