//! Writes a formula in SMT-LIB. Terms of width 1 have the sort `Bool`.

use crate::lemmas::commutes;
use crate::{FloatOp, Format, Op, Rounding, Term, reachable};
use rustc_hash::FxHashSet;
use std::collections::BTreeSet;
use std::fmt::Write;

/// Narrower products and quotients are easy.
const NARROW: u32 = 8;

/// Whether a solver needs a large circuit for this term.
pub fn is_costly(term: Term) -> bool {
    match term.op() {
        Op::Mul => term.width() > NARROW && !term.operands()[1].is_constant(),
        Op::UDiv | Op::URem => term.width() > NARROW,
        op => matches!(op, Op::Float(..)),
    }
}

pub struct Script {
    pub logic: &'static str,
    /// Declarations and one assertion.
    pub text: String,
    /// The applications of symbols whose values a model has.
    pub unknowns: Vec<Term>,
}

/// The part of the assertion that is outside the quantifier, or inside.
#[derive(Default)]
struct Level {
    variables: Vec<(String, String)>,
    bindings: String,
    depth: usize,
    /// What defines the variables that stand for terms.
    definitions: String,
}

#[derive(Default)]
struct Writer {
    hides_costly: bool,
    functions: BTreeSet<String>,
    levels: [Level; 2],
    has_floats: bool,
}

pub fn name(term: Term) -> String {
    match (term.value(), term.width()) {
        (Some(value), 1) => (!value.is_zero()).to_string(),
        (Some(value), width) => format!("(_ bv{value} {width})"),
        (None, _) => format!("t{}", term.0),
    }
}

fn sort(term: Term) -> String {
    match term.width() {
        1 => "Bool".to_owned(),
        width => format!("(_ BitVec {width})"),
    }
}

fn vector(term: Term) -> String {
    match term.width() {
        1 => format!("(ite {} #b1 #b0)", name(term)),
        _ => name(term),
    }
}

fn list(terms: &[Term], show: impl Fn(Term) -> String) -> String {
    let shown: Vec<String> = terms.iter().map(|&term| show(term)).collect();
    shown.join(" ")
}

fn conversion(which: &str, format: Format) -> String {
    let (exponent, precision) = (format.exponent_bits(), format.precision());
    format!("(_ {which} {exponent} {precision})")
}

/// The format of a term that the solver computes as a float.
fn float_result(term: Term) -> Option<Format> {
    match term.op() {
        Op::Float(FloatOp::ToInteger { .. } | FloatOp::Rem, _) => None,
        Op::Float(FloatOp::Convert(format), _) | Op::Float(_, format) => Some(format),
        _ => None,
    }
}

/// The format in which a term takes its operands as floats.
fn float_operands(term: Term) -> Option<Format> {
    match term.op() {
        Op::Float(FloatOp::FromInteger { .. } | FloatOp::Rem, _) => None,
        Op::Float(_, format) => Some(format),
        _ => None,
    }
}

fn float_expression(op: FloatOp, format: Format, operands: &[Term]) -> String {
    let floats = list(operands, |term| match float_result(term) == Some(format) {
        true => format!("f{}", term.0),
        false => format!("({} {})", conversion("to_fp", format), name(term)),
    });
    match op {
        FloatOp::Add => format!("(fp.add RNE {floats})"),
        FloatOp::Mul => format!("(fp.mul RNE {floats})"),
        FloatOp::Div => format!("(fp.div RNE {floats})"),
        FloatOp::Fma => format!("(fp.fma RNE {floats})"),
        FloatOp::Sqrt => format!("(fp.sqrt RNE {floats})"),
        FloatOp::Rem => unreachable!("it is always hidden"),
        FloatOp::Integral(rounding) => {
            let mode = match rounding {
                Rounding::NearestEven => "RNE",
                Rounding::NearestAway => "RNA",
                Rounding::Up => "RTP",
                Rounding::Down => "RTN",
                Rounding::TowardZero => "RTZ",
            };
            format!("(fp.roundToIntegral {mode} {floats})")
        }
        FloatOp::Convert(to) => format!("({} RNE {floats})", conversion("to_fp", to)),
        FloatOp::FromInteger { signed } => {
            let which = if signed { "to_fp" } else { "to_fp_unsigned" };
            let number = vector(operands[0]);
            format!("({} RNE {number})", conversion(which, format))
        }
        FloatOp::ToInteger { signed, width } => {
            let which = if signed { "sbv" } else { "ubv" };
            let number = format!("((_ fp.to_{which} {width}) RTZ {floats})");
            match width {
                1 => format!("(= {number} #b1)"),
                _ => number,
            }
        }
    }
}

fn expression(term: Term) -> String {
    let (operands, width) = (term.operands(), term.width());
    let logical = |truth, bits| if width == 1 { truth } else { bits };
    let function = match term.op() {
        Op::Constant(_) | Op::Apply(_) => unreachable!("it has a name"),
        Op::Float(op, format) => return float_expression(op, format, &operands),
        Op::Concat => {
            let opened =
                (operands[1..].iter().rev()).map(|&part| format!("(concat {} ", vector(part)));
            return opened.collect::<String>()
                + &vector(operands[0])
                + &")".repeat(operands.len() - 1);
        }
        Op::Extract { low } => {
            let bits = format!(
                "((_ extract {} {low}) {})",
                low + width - 1,
                name(operands[0])
            );
            return if width == 1 {
                format!("(= {bits} #b1)")
            } else {
                bits
            };
        }
        Op::SignExtend => {
            let more = width - operands[0].width();
            return format!("((_ sign_extend {more}) {})", vector(operands[0]));
        }
        Op::Mul if operands[1].is_ones() => return format!("(bvneg {})", name(operands[0])),
        Op::Mul if let Some(places) = operands[1].logarithm() => {
            return format!("(bvshl {} (_ bv{places} {width}))", name(operands[0]));
        }
        Op::Not => logical("not", "bvnot"),
        Op::And => logical("and", "bvand"),
        Op::Or => logical("or", "bvor"),
        Op::Xor => logical("xor", "bvxor"),
        Op::Sum => "bvadd",
        Op::Mul => "bvmul",
        Op::UDiv => "bvudiv",
        Op::URem => "bvurem",
        Op::Shl => "bvshl",
        Op::LShr => "bvlshr",
        Op::AShr => "bvashr",
        Op::Eq => "=",
        Op::Ult => "bvult",
        Op::Slt => "bvslt",
        Op::Select => "ite",
    };
    format!("({function} {})", list(&operands, name))
}

impl Level {
    fn bind(&mut self, name: &str, value: &str) {
        _ = writeln!(self.bindings, "(let (({name} {value}))");
        self.depth += 1;
    }

    fn around(&self, body: &str) -> String {
        format!("{}{body}{}", self.bindings, ")".repeat(self.depth))
    }
}

impl Writer {
    fn call(&mut self, function: &str, term: Term) -> String {
        let operands = term.operands();
        let (parameters, result) = (list(&operands, sort), sort(term));
        let declaration = format!("(declare-fun {function} ({parameters}) {result})\n");
        self.functions.insert(declaration);
        format!("({function} {})", list(&operands, name))
    }

    fn is_hidden(&self, term: Term) -> bool {
        self.hides_costly && is_costly(term) || matches!(term.op(), Op::Float(FloatOp::Rem, _))
    }

    /// Writes an operation as an unknown function.
    fn hide(&mut self, term: Term, level: usize) {
        let (own, operands) = (name(term), term.operands());
        let function = format!("|{:?} {}|", term.op(), operands[0].width());
        let call = self.call(&function, term);
        self.levels[level].bind(&own, &call);
        if let (0, true, &[a, b]) = (level, commutes(term.op()), &operands[..]) {
            _ = writeln!(
                self.levels[0].definitions,
                "(= {own} ({function} {} {}))",
                name(b),
                name(a)
            );
        }
    }

    fn write(&mut self, term: Term, level: usize, needs_bits: bool) {
        let own = name(term);
        let definition = match (term.op(), float_result(term)) {
            (Op::Constant(_), _) => return,
            (Op::Apply(_), _) if term.operands().is_empty() => String::new(),
            (Op::Apply(symbol), _) => {
                let call = self.call(&format!("s{}", symbol.number), term);
                if level > 0 {
                    return self.levels[level].bind(&own, &call);
                }
                format!("(= {own} {call})\n")
            }
            _ if self.is_hidden(term) => return self.hide(term, level),
            (op, None) => {
                self.has_floats |= matches!(op, Op::Float(..));
                return self.levels[level].bind(&own, &expression(term));
            }
            // SMT-LIB has no function from a float to its bits, only the inverse.
            (_, Some(format)) => {
                let (float, nan) = (format!("f{}", term.0), name(format.nan()));
                self.has_floats = true;
                self.levels[level].bind(&float, &expression(term));
                if !needs_bits {
                    return;
                }
                let decoded = format!("({} {own})", conversion("to_fp", format));
                format!("(ite (fp.isNaN {float}) (= {own} {nan}) (= {decoded} {float}))\n")
            }
        };
        self.levels[level].variables.push((own, sort(term)));
        self.levels[level].definitions.push_str(&definition);
    }
}

impl Script {
    /// Asserts that `formula` holds for all values of the `universal` variables. With
    /// `hides_costly` it asserts less, so only a contradiction tells anything.
    pub fn new(formula: Term, universal: &[Term], hides_costly: bool) -> Self {
        let terms = reachable(&[formula]);
        let mut as_bits = FxHashSet::default();
        for &term in &terms {
            let is_bits = |&operand: &Term| float_result(operand) != float_operands(term);
            as_bits.extend(term.operands().into_iter().filter(is_bits));
        }
        let mut writer = Writer {
            hides_costly,
            ..Writer::default()
        };
        let mut inner: FxHashSet<Term> = universal.iter().copied().collect();
        let mut unknowns = Vec::new();
        for &term in &terms {
            if term.operands().iter().any(|part| inner.contains(part)) {
                inner.insert(term);
            }
            let is_inner = inner.contains(&term);
            writer.write(term, is_inner.into(), as_bits.contains(&term));
            if !is_inner && matches!(term.op(), Op::Apply(_)) {
                unknowns.push(term);
            }
        }
        let [outer, inner] = &writer.levels;
        let mut body = name(formula);
        if !inner.variables.is_empty() {
            let bound = inner.variables.iter();
            let bound: String = bound
                .map(|(name, sort)| format!("({name} {sort})"))
                .collect();
            let claim = format!("(=> (and true true {}) {body})", inner.definitions);
            body = format!("(forall ({bound}) {})", inner.around(&claim));
        }
        let mut text: String = writer.functions.iter().map(String::as_str).collect();
        for (name, sort) in &outer.variables {
            _ = writeln!(text, "(declare-const {name} {sort})");
        }
        let claim = format!("(and true {} {body})", outer.definitions);
        _ = writeln!(text, "(assert {})", outer.around(&claim));
        let logic = match (writer.functions.is_empty(), writer.has_floats) {
            _ if !inner.variables.is_empty() => "ALL",
            (true, false) => "QF_BV",
            (true, true) => "QF_BVFP",
            (false, false) => "QF_UFBV",
            (false, true) => "ALL",
        };
        Self {
            logic,
            text,
            unknowns,
        }
    }
}
