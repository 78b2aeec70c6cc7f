//! The values of terms under an assignment.

use crate::term::mask;
use crate::{Op, Symbol, Term, UBig, float, reachable};
use dashu_int::ops::BitTest;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// The meaning of every operation but constants and symbols. Operands come with their widths.
pub(crate) fn compute(op: Op, width: u32, operands: &[(&UBig, u32)]) -> UBig {
    let (a, own_width) = operands[0];
    let b = || operands[1].0;
    let is_negative = |value: &UBig| value.bit(own_width as usize - 1);
    let places = || usize::try_from(b()).map_or(width as usize, |by| by.min(width as usize));
    let result = match op {
        Op::Constant(_) | Op::Apply(_) => unreachable!("its value is looked up"),
        Op::Not => a ^ mask(width),
        Op::And => a & b(),
        Op::Or => a | b(),
        Op::Xor => a ^ b(),
        Op::Sum => (operands.iter()).fold(UBig::ZERO, |sum, operand| sum + operand.0),
        Op::Mul => a * b(),
        Op::UDiv if b().is_zero() => mask(width),
        Op::URem if b().is_zero() => a.clone(),
        Op::UDiv => a / b(),
        Op::URem => a % b(),
        Op::Shl => a << places(),
        Op::AShr if is_negative(a) => (a ^ mask(width)) >> places() ^ mask(width),
        Op::LShr | Op::AShr => a >> places(),
        Op::Eq => (a == b()).into(),
        Op::Ult => (a < b()).into(),
        Op::Slt => ((!is_negative(a), a) < (!is_negative(b()), b())).into(),
        Op::Select => operands[if a.is_zero() { 2 } else { 1 }].0.clone(),
        Op::Concat => (operands.iter().rev()).fold(UBig::ZERO, |high, &(part, bits)| {
            high << bits as usize | part
        }),
        Op::Extract { low } => a >> low as usize,
        Op::SignExtend if is_negative(a) => a | (mask(width) ^ mask(own_width)),
        Op::SignExtend => a.clone(),
        Op::Float(op, format) => float::compute(op, format, operands),
    };
    match result.bit_len() <= width as usize {
        true => result,
        false => result & mask(width),
    }
}

type Arguments = SmallVec<[UBig; 2]>;

/// Values of variables and of functions at some points. All others are 0.
#[derive(Clone, Default, Debug)]
pub struct Model(FxHashMap<(Symbol, Arguments), UBig>);

struct Step {
    op: Op,
    width: u32,
    operands: SmallVec<[usize; 3]>,
}

/// Terms, prepared to be evaluated many times.
pub(crate) struct Circuit {
    pub terms: Vec<Term>,
    steps: Vec<Step>,
    pub values: Vec<UBig>,
}

impl Circuit {
    pub fn new(roots: &[Term]) -> Self {
        let terms = reachable(roots);
        let position = |term: &Term| terms.binary_search(term).expect("it is reachable");
        let step = |term: &Term| Step {
            op: term.op(),
            width: term.width(),
            operands: term.operands().iter().map(position).collect(),
        };
        Self {
            steps: terms.iter().map(step).collect(),
            values: (terms.iter().map(|term| term.value().unwrap_or_default())).collect(),
            terms,
        }
    }

    /// The position and width of each application of a symbol.
    pub fn unknowns(&self) -> impl Iterator<Item = (usize, u32)> {
        let steps = self.steps.iter().enumerate();
        steps.filter_map(|(at, step)| matches!(step.op, Op::Apply(_)).then_some((at, step.width)))
    }

    /// What `model` lacks is asked of `choose`, by position and width, and added to it. Gives
    /// whether the last term is other than 0.
    pub fn run(&mut self, model: &mut Model, mut choose: impl FnMut(usize, u32) -> UBig) -> bool {
        for (at, step) in self.steps.iter().enumerate() {
            let operands = step.operands.iter();
            self.values[at] = match step.op {
                Op::Constant(_) => continue,
                Op::Apply(symbol) => {
                    let arguments = operands.map(|&from| self.values[from].clone()).collect();
                    let entry = model.0.entry((symbol, arguments));
                    entry.or_insert_with(|| choose(at, step.width)).clone()
                }
                op => {
                    let sized = |&from: &usize| (&self.values[from], self.steps[from].width);
                    let operands: SmallVec<[_; 3]> = operands.map(sized).collect();
                    compute(op, step.width, &operands)
                }
            };
        }
        self.values.last().is_some_and(|value| !value.is_zero())
    }

    fn value(&self, term: &Term) -> &UBig {
        &self.values[self.terms.binary_search(term).expect("it is a root")]
    }
}

impl Model {
    pub(crate) fn clear(&mut self) {
        self.0.clear();
    }

    pub fn set(&mut self, variable: Term, value: UBig) {
        if let Op::Apply(symbol) = variable.op() {
            self.0.insert((symbol, Arguments::new()), value);
        }
    }

    fn evaluated(&mut self, terms: &[Term]) -> Circuit {
        let mut circuit = Circuit::new(terms);
        circuit.run(self, |_, _| UBig::ZERO);
        circuit
    }

    pub fn values(&mut self, terms: &[Term]) -> Vec<UBig> {
        let circuit = self.evaluated(terms);
        (terms.iter().map(|term| circuit.value(term).clone())).collect()
    }

    pub fn value(&mut self, term: Term) -> UBig {
        self.values(&[term]).remove(0)
    }

    pub fn holds(&mut self, condition: Term) -> bool {
        !self.value(condition).is_zero()
    }
}
