//! Writes a rule, at each choice of its types, as the functions `@src` and `@tgt`.
//!
//! Values and constants become parameters, and so does whatever the analyses may say of a value.
//! The source assumes that they tell the truth, and that the rule's condition holds.

use super::{Failure, Outcome, check_pair, demand_proof, read};
use ferrocast_rules::{Application, Kind, Rule, Term, Ty, Typing, WIDTHS};
use ferrocast_validate::{Checker, POISON_TEST};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Copy, PartialEq, Eq)]
struct Scalar {
    name: &'static str,
    suffix: &'static str,
    bits: u32,
    /// 0 for an integer.
    precision: u32,
}

const fn float(name: &'static str, suffix: &'static str, bits: u32, precision: u32) -> Scalar {
    Scalar {
        name,
        suffix,
        bits,
        precision,
    }
}

const FLOATS: [Scalar; 4] = [
    float("half", "f16", 16, 11),
    float("bfloat", "bf16", 16, 8),
    float("float", "f32", 32, 24),
    float("double", "f64", 64, 53),
];

const fn integer(bits: u32) -> Scalar {
    float("i", "i", bits, 0)
}

impl Scalar {
    fn suffix(self) -> String {
        if self.precision == 0 {
            self.to_string()
        } else {
            self.suffix.to_owned()
        }
    }
}

impl std::fmt::Display for Scalar {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.precision {
            0 => write!(out, "i{}", self.bits),
            _ => out.write_str(self.name),
        }
    }
}

type Types = BTreeMap<usize, Scalar>;

fn type_of(types: &Types, term: &Term) -> Scalar {
    match term.ty {
        Ty::Bool => integer(1),
        Ty::Word => integer(64),
        Ty::Integer(number) | Ty::Float(number) => types[&number],
    }
}

fn applications(term: &Term) -> impl Iterator<Item = (&Term, &Application)> {
    term.walk().into_iter().filter_map(|term| match &term.kind {
        Kind::Apply(application) => Some((term, application)),
        _ => None,
    })
}

/// Every choice of types at which the rule can apply.
fn typings(rule: &Rule) -> Vec<Types> {
    let mut all = vec![Types::new()];
    for term in rule.pattern.walk() {
        let (number, scalars) = match term.ty {
            Ty::Integer(number) => (number, WIDTHS.map(integer).to_vec()),
            Ty::Float(number) => (number, FLOATS.to_vec()),
            Ty::Bool | Ty::Word => continue,
        };
        if !all[0].contains_key(&number) {
            let with = |types: &Types, scalar| {
                types
                    .clone()
                    .into_iter()
                    .chain([(number, scalar)])
                    .collect()
            };
            all = all
                .iter()
                .flat_map(|types| scalars.iter().map(|&scalar| with(types, scalar)))
                .collect();
        }
    }
    let is_possible = |types: &Types, root: &Term, is_pattern: bool| {
        applications(root).all(|(term, application)| {
            let (to, from) = (
                type_of(types, term),
                type_of(types, &application.arguments[0]),
            );
            match application.operation.widens() {
                Some(_) if to == from => !is_pattern,
                Some(true) => to.bits > from.bits,
                Some(false) => to.bits < from.bits,
                None => !(is_pattern && application.operation.name == "bswap" && to.bits < 16),
            }
        })
    };
    all.retain(|types| {
        let mut built = rule.condition.iter().chain([&rule.replacement]);
        is_possible(types, &rule.pattern, true) && built.all(|term| is_possible(types, term, false))
    });
    all
}

/// The instructions of the pattern that have names.
fn named(rule: &Rule) -> BTreeMap<&str, &Term> {
    let pairs = applications(&rule.pattern)
        .map(|(term, application)| Some((application.name.as_deref()?, term)));
    pairs.flatten().collect()
}

/// The values that a term's instructions use, as often as they do.
fn uses<'r>(rule: &'r Rule, root: &'r Term) -> Vec<&'r str> {
    let (named, mut pending, mut found) = (named(rule), vec![root], Vec::new());
    while let Some(term) = pending.pop() {
        match &term.kind {
            Kind::Value(name) => match named.get(name.as_str()) {
                Some(instruction) => pending.push(instruction),
                None => found.push(name.as_str()),
            },
            Kind::Apply(application) if !term.is_constant() => {
                pending.extend(&application.arguments)
            }
            _ => {}
        }
    }
    found
}

struct Writer<'r> {
    types: &'r Types,
    named: BTreeMap<&'r str, &'r Term>,
    parameters: BTreeMap<String, String>,
    declarations: BTreeSet<String>,
    lines: Vec<String>,
    written: BTreeMap<&'r str, String>,
}

impl<'r> Writer<'r> {
    fn emit(&mut self, instruction: String) -> String {
        let name = format!("%.{}", self.lines.len());
        self.lines.push(format!("  {name} = {instruction}\n"));
        name
    }

    fn parameter(&mut self, name: String, ty: Scalar, is_defined: bool) -> String {
        let attribute = if is_defined { " noundef" } else { "" };
        self.parameters
            .insert(name.clone(), format!("{ty}{attribute} %{name}"));
        format!("%{name}")
    }

    fn assume(&mut self, condition: &str, bundle: &str) {
        self.lines.push(format!(
            "  call void @llvm.assume(i1 {condition}) {bundle}\n"
        ));
    }

    /// What an analysis says of a value is any number that tells the truth.
    fn fact(&mut self, which: &str, subject: &'r Term, ty: Scalar) -> String {
        let (Kind::Value(name) | Kind::Constant(name)) = &subject.kind else {
            unreachable!("the generator refuses it")
        };
        let (value, own) = (self.term(subject), type_of(self.types, subject));
        let fact = self.parameter(format!("{which}.{name}"), ty, true);
        let holds = match which {
            "defined" => {
                let shown = self.emit(format!(
                    "select i1 {fact}, {own} {value}, {own} zeroinitializer"
                ));
                self.assume("true", &format!("[\"noundef\"({own} {shown})]"));
                return fact;
            }
            "zeros" | "ones" => {
                let common = self.emit(format!("and {ty} {value}, {fact}"));
                self.emit(format!(
                    "icmp eq {ty} {common}, {}",
                    if which == "ones" { &fact } else { "0" }
                ))
            }
            "least_unsigned" => self.emit(format!("icmp ule {ty} {fact}, {value}")),
            "most_unsigned" => self.emit(format!("icmp uge {ty} {fact}, {value}")),
            "least_signed" => self.emit(format!("icmp sle {ty} {fact}, {value}")),
            "most_signed" => self.emit(format!("icmp sge {ty} {fact}, {value}")),
            _ => panic!("the prover does not know what `{which}` means"),
        };
        self.declarations
            .insert(format!("declare i1 @{POISON_TEST}.{ty}({ty})\n"));
        let is_poison = self.emit(format!("call i1 @{POISON_TEST}.{ty}({ty} {value})"));
        let holds = self.emit(format!("select i1 {is_poison}, i1 true, i1 {holds}"));
        self.assume(&holds, "");
        fact
    }

    /// Gives a constant term's shifts and divisions the results that instructions lack.
    fn total(&mut self, name: &str, ty: Scalar, [a, b]: [&str; 2]) -> Option<String> {
        let (test, fallback) = match name {
            "shl" | "lshr" => (
                format!("icmp ule {ty} {b}, {}", ty.bits - 1),
                "0".to_owned(),
            ),
            "ashr" => (
                format!("icmp ule {ty} {b}, {}", ty.bits - 1),
                self.emit(format!("ashr {ty} {a}, {}", ty.bits - 1)),
            ),
            "udiv" | "urem" | "sdiv" | "srem" => (format!("icmp ne {ty} {b}, 0"), "0".to_owned()),
            _ => return None,
        };
        let is_plain = self.emit(test);
        let b = match name.contains("sh") {
            true => b.to_owned(),
            false => self.emit(format!("select i1 {is_plain}, {ty} {b}, {ty} 1")),
        };
        let plain = self.emit(format!("{name} {ty} {a}, {b}"));
        Some(self.emit(format!(
            "select i1 {is_plain}, {ty} {plain}, {ty} {fallback}"
        )))
    }

    fn instruction(&mut self, term: &'r Term, application: &'r Application) -> String {
        let (operation, name, ty) = (
            application.operation,
            application.operation.name,
            type_of(self.types, term),
        );
        let types = Vec::from_iter(
            application
                .arguments
                .iter()
                .map(|one| type_of(self.types, one)),
        );
        let values = Vec::from_iter(application.arguments.iter().map(|one| self.term(one)));
        if let (true, [a, b]) = (term.is_constant(), &values[..])
            && let Some(result) = self.total(name, ty, [a, b])
        {
            return result;
        }
        let flags = if term.is_constant() {
            String::new()
        } else {
            application.flags.join(" ")
        };
        let typed = Vec::from_iter(
            types
                .iter()
                .zip(&values)
                .map(|(ty, value)| format!("{ty} {value}")),
        )
        .join(", ");
        let (from, plain) = (types[0], values.join(", "));
        self.emit(match operation.typing {
            Typing::CompareIntegers => format!("icmp {flags} {name} {from} {plain}"),
            Typing::CompareFloats => format!("fcmp {flags} {} {from} {plain}", &name[1..]),
            Typing::Select => format!("select {flags} {typed}"),
            Typing::Cast { .. } if from == ty => return values[0].clone(),
            Typing::Cast { .. } => format!("{name} {flags} {typed} to {ty}"),
            // There is no such instruction, so the rule's condition has to rule it out.
            _ if name == "bswap" && ty.bits < 16 => format!("udiv {ty} 0, 0"),
            _ if name == "ctz" => format!("call {ty} @llvm.cttz.{ty}({typed}, i1 false)"),
            _ if name == "abs" => format!("call {ty} @llvm.abs.{ty}({typed}, i1 false)"),
            _ if operation.key.starts_with("Key::call") => {
                format!(
                    "call {flags} {ty} @llvm.{}.{}({typed})",
                    name.replace('_', "."),
                    ty.suffix()
                )
            }
            _ => format!("{name} {flags} {ty} {plain}"),
        })
    }

    /// The recursion is as deep as the rule.
    fn term(&mut self, term: &'r Term) -> String {
        let ty = type_of(self.types, term);
        let number = |number: u64| (number & u64::MAX >> (64 - ty.bits)).to_string();
        let application = match &term.kind {
            Kind::Integer(literal) => return number(*literal as u64),
            Kind::Float(literal) => {
                let cast = if ty.bits == 64 { "bitcast" } else { "fptrunc" };
                return self.emit(format!("{cast} double {:#018x} to {ty}", literal.to_bits()));
            }
            Kind::Constant(name) => return self.parameter(name.clone(), ty, true),
            Kind::Value(name) => match self.named.get(name.as_str()) {
                Some(instruction) => return self.term(instruction),
                None => return self.parameter(name.clone(), ty, false),
            },
            Kind::Apply(application) => application,
        };
        let (name, first) = (application.operation.name, &application.arguments[0]);
        let measured = type_of(self.types, first);
        match (application.operation.typing, application.name.as_deref()) {
            (Typing::Fact | Typing::Test, _) => self.fact(name, first, ty),
            (Typing::Measure, _) => number(match name {
                "width" => measured.bits.into(),
                "precision" => measured.precision.into(),
                "sign_bit" => 1 << (measured.bits - 1),
                _ => panic!("the prover does not know what `{name}` means"),
            }),
            (_, Some(own)) if self.written.contains_key(own) => self.written[own].clone(),
            (_, Some(own)) => {
                // It may have more flags than the pattern names, and keeps them where it is reused.
                let (value, is_broken) = (
                    self.instruction(term, application),
                    self.parameter(format!("{own}.breaks_a_flag"), integer(1), true),
                );
                // Fast-math flags can also change the value.
                let other = match ty.precision > 0 && (measured.precision > 0 || name == "select") {
                    true => self.parameter(format!("{own}.loosened"), ty, false),
                    false => "poison".to_owned(),
                };
                let value = self.emit(format!("select i1 {is_broken}, {ty} {other}, {ty} {value}"));
                self.written.insert(own, value.clone());
                value
            }
            (_, None) => self.instruction(term, application),
        }
    }

    fn body(&mut self, condition: Option<&'r Term>, result: &'r Term) -> String {
        if let Some(condition) = condition {
            let holds = self.term(condition);
            self.assume(&holds, "");
        }
        let (value, ty) = (self.term(result), type_of(self.types, result));
        self.written.clear();
        format!(
            "{}  ret {ty} {value}\n",
            std::mem::take(&mut self.lines).concat()
        )
    }
}

fn instance(rule: &Rule, types: &Types) -> String {
    let mut writer = Writer {
        types,
        named: named(rule),
        parameters: BTreeMap::new(),
        declarations: BTreeSet::new(),
        lines: Vec::new(),
        written: BTreeMap::new(),
    };
    // The source is the one to assume the facts that the replacement asks for.
    for (term, application) in applications(&rule.replacement) {
        if matches!(application.operation.typing, Typing::Fact | Typing::Test) {
            writer.term(term);
        }
    }
    let source = writer.body(rule.condition.as_ref(), &rule.pattern);
    let target = writer.body(None, &rule.replacement);
    let (ty, declarations) = (
        type_of(types, &rule.pattern),
        String::from_iter(writer.declarations),
    );
    let parameters = Vec::from_iter(writer.parameters.into_values()).join(", ");
    format!(
        "{declarations}define {ty} @src({parameters}) {{\n{source}}}\ndefine {ty} @tgt({parameters}) {{\n{target}}}\n"
    )
}

pub fn prove(rule: &Rule, checker: &mut Checker) -> Outcome {
    prove_at(rule, &typings(rule), checker)
}

fn prove_at(rule: &Rule, typings: &[Types], checker: &mut Checker) -> Outcome {
    // A value that is used once takes one value, and the pattern can take that at each of its uses.
    let uses = uses(rule, &rule.replacement);
    checker.settings.undef_inputs = BTreeSet::from_iter(&uses).len() < uses.len();
    for types in typings {
        let (ir, names) = (
            instance(rule, types),
            Vec::from_iter(types.values().map(Scalar::to_string)),
        );
        demand_proof(check_pair(checker, &read(&ir)?), &names.join(", "), || ir)?;
    }
    match typings.len() {
        0 => Err(Failure {
            why: "it applies at no type".to_owned(),
            ir: String::new(),
        }),
        count => Ok(count),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use ferrocast_validate::Settings;

    /// Without a solver, at the types of at most 8 bits, or 16 for floats.
    fn outcome(line: &str) -> Result<usize, String> {
        let rule = &ferrocast_rules::parse("test", line).unwrap()[0];
        let mut typings = typings(rule);
        typings.retain(|types| types.values().all(|ty| ty.bits <= 8 || ty.name == "half"));
        let settings = Settings {
            solver: None,
            ..Settings::default()
        };
        prove_at(rule, &typings, &mut Checker::new(settings)).map_err(|failure| failure.why)
    }

    #[test]
    fn right_rules_are_proved_at_each_type() {
        assert_eq!(outcome("add(x, x) => shl(x, 1) if width(x) != 1"), Ok(2));
        assert_eq!(outcome("zext(trunc.nuw(x)) => zext(x)"), Ok(1));
        assert_eq!(
            outcome("udiv(x, C) => lshr(x, ctz(C)) if ctpop(C) == 1"),
            Ok(2)
        );
        assert_eq!(outcome("abs(x) => x if least_signed(x) >=s 0"), Ok(2));
        assert_eq!(outcome("freeze(x) => x if defined(x)"), Ok(2));
    }

    #[test]
    fn wrong_rules_are_refuted() {
        for line in [
            "add(x, x) => shl(x, 1)",
            "sub(x, C) => add.nsw(x, -C)",
            "sub.nsw(x, C) => add.nsw(x, -C)",
            "sdiv(x, C) => ashr(x, ctz(C)) if ctpop(C) == 1",
            "zext(trunc(x)) => zext(x)",
            "select(c, x, false) => and(c, x)",
            "freeze(x) => x",
            "fadd(x, 0.0) => x",
            "fsub(x, x) => 0.0",
            "abs(x) => x if most_signed(x) >=s 0",
            // An analysis says nothing of poison.
            "select(c, x, 0) => and(sext(c), x) if least_signed(x) >=s 0",
            // Each use of `undef` is a new choice.
            "shl(x, 1) => add(x, x)",
            // The reused comparison may have `samesign`.
            "select(a@ne(x, 0), b@ult(x, C), false) => and(a, b)",
            // With `nsz` the reused magnitude may be minus zero.
            "fadd(t@fabs(x), 0.0) => t",
        ] {
            let why = outcome(line).expect_err(line);
            assert!(why.starts_with("REFUTED"), "{line}: {why}");
        }
    }
}
