//! Functions made from the left sides of the optimizer's rules, with random types, constants and
//! further flags. They test the generated matchers as well as the rules, on hits and near misses.

use crate::case::Case;
use crate::compiler::{self, TRIPLE};
use crate::functions;
use crate::types::{FLOATS, Lane, Ty, pick};
use anyhow::{Result, bail};
use fastrand::Rng;
use ferrocast_rules::{Application, Kind, Rule, Term, Typing, WIDTHS};
use std::collections::HashMap;

/// Most draws of types suit a rule's casts, and most functions are defined on some input.
const ATTEMPTS: u32 = 2000;

struct Instance<'r> {
    rng: &'r mut Rng,
    lanes: u32,
    types: HashMap<usize, Lane>,
    names: HashMap<String, String>,
    constants: Vec<u128>,
    parameters: Vec<String>,
    lines: Vec<String>,
}

pub fn case(rule: &Rule, seed: u64, cpu: &str) -> Result<Case> {
    let mut rng = Rng::with_seed(seed);
    for _ in 0..ATTEMPTS {
        let Some(text) = function(rule, &mut rng) else {
            continue;
        };
        let module = compiler::read(&text)?;
        if let Some(trial) = functions::trial(&module, module.defined_functions()[0], seed, cpu) {
            return Ok(trial.case);
        }
    }
    bail!("no instance of `{}` can be run", rule.text)
}

fn function(rule: &Rule, rng: &mut Rng) -> Option<String> {
    let mut instance = Instance {
        lanes: pick(rng, &[1, 1, 1, 2]),
        rng,
        types: HashMap::new(),
        names: HashMap::new(),
        constants: Vec::new(),
        parameters: Vec::new(),
        lines: Vec::new(),
    };
    let (result, ty) = (instance.term(&rule.pattern)?, instance.ty(&rule.pattern));
    let (parameters, code) = (instance.parameters.join(", "), instance.lines.join("\n"));
    Some(format!(
        "target triple = \"{TRIPLE}\"\ndefine {ty} @f({parameters}) {{\n{code}\nret {ty} {result}\n}}\n"
    ))
}

impl Instance<'_> {
    fn ty(&mut self, term: &Term) -> Ty {
        let lane = match term.ty {
            ferrocast_rules::Ty::Bool => Lane::Int(1),
            ferrocast_rules::Ty::Word => Lane::Int(64),
            ferrocast_rules::Ty::Float(set) => {
                *self.types.entry(set).or_insert(pick(self.rng, &FLOATS))
            }
            // At 8 bits, random constants and inputs meet a rule's corners most often.
            ferrocast_rules::Ty::Integer(set) => {
                let bits = if self.rng.u32(..3) == 0 {
                    8
                } else {
                    pick(self.rng, &WIDTHS)
                };
                *self.types.entry(set).or_insert(Lane::Int(bits))
            }
        };
        lane.times(self.lanes)
    }

    fn emit(&mut self, instruction: String) -> String {
        let name = format!("%v{}", self.lines.len());
        self.lines.push(format!("{name} = {instruction}"));
        name
    }

    fn parameter(&mut self, ty: Ty) -> String {
        let name = format!("%p{}", self.parameters.len());
        self.parameters
            .push(format!("{ty} {}{name}", pick(self.rng, &["", "noundef "])));
        name
    }

    /// Often related to an earlier constant, or a shift amount, a bit or a mask.
    fn constant(&mut self, lane: Lane) -> u128 {
        let (width, place) = (u128::from(lane.bits()), self.rng.u32(..lane.bits()));
        let value = match self.rng.choice(&self.constants).filter(|_| self.rng.bool()) {
            Some(&c) => pick(
                self.rng,
                &[
                    c,
                    c + 1,
                    c.wrapping_sub(1),
                    !c,
                    c.wrapping_neg(),
                    width.wrapping_sub(c),
                    u128::MAX << (c % width),
                ],
            ),
            None => {
                let (edge, any) = (pick(self.rng, &lane.edges()), lane.random(self.rng));
                pick(
                    self.rng,
                    &[
                        place.into(),
                        place.into(),
                        1 << place,
                        (1 << place) - 1,
                        u128::MAX << place,
                        edge,
                        any,
                    ],
                )
            }
        };
        self.constants.push(value & lane.mask());
        value & lane.mask()
    }

    /// A parameter, or something computed from one that has known bits or may be poison.
    fn value(&mut self, ty: Ty) -> String {
        let parameter = self.parameter(ty);
        if !ty.lane.is_int() || self.rng.bool() {
            return parameter;
        }
        let op = pick(
            self.rng,
            &["and", "and", "or", "lshr", "ashr", "shl", "add nuw"],
        );
        let operand = match op {
            "add nuw" => self.parameter(ty),
            "and" | "or" => ty.splat(self.constant(ty.lane)),
            _ => ty.splat(self.rng.u128(..u128::from(ty.lane.bits()))),
        };
        self.emit(format!("{op} {ty} {parameter}, {operand}"))
    }

    /// `None` if a cast would go the wrong way. The recursion is as deep as the rule.
    fn term(&mut self, term: &Term) -> Option<String> {
        let ty = self.ty(term);
        let (name, meaning) = match &term.kind {
            Kind::Integer(number) => return Some(ty.splat(*number as u128 & ty.lane.mask())),
            Kind::Float(number) => {
                let double = Lane::Double.times(self.lanes);
                let op = if ty == double { "bitcast" } else { "fptrunc" };
                return Some(self.emit(format!(
                    "{op} {double} {} to {ty}",
                    double.splat(number.to_bits().into())
                )));
            }
            Kind::Value(name) | Kind::Constant(name) if self.names.contains_key(name) => {
                return self.names.get(name).cloned();
            }
            Kind::Value(name) => (Some(name), self.value(ty)),
            Kind::Constant(name) => (Some(name), ty.splat(self.constant(ty.lane))),
            Kind::Apply(application) => (application.name.as_ref(), self.apply(application, ty)?),
        };
        self.names
            .extend(name.map(|name| (name.clone(), meaning.clone())));
        Some(meaning)
    }

    fn apply(&mut self, application: &Application, ty: Ty) -> Option<String> {
        let (operation, name) = (application.operation, application.operation.name);
        let (from, mut operands) = (self.ty(&application.arguments[0]), Vec::new());
        for argument in &application.arguments {
            operands.push((self.ty(argument), self.term(argument)?));
        }
        if operation.is_commutative() && self.rng.bool() {
            operands.reverse();
        }
        let possible: &[&str] = match (name, operation.typing) {
            ("add" | "sub" | "mul" | "shl" | "trunc", _) => &["nuw", "nsw"],
            ("lshr" | "ashr" | "udiv" | "sdiv", _) => &["exact"],
            ("or", _) => &["disjoint"],
            ("zext" | "uitofp", _) => &["nneg"],
            (_, Typing::CompareIntegers) => &["samesign"],
            (_, Typing::Float | Typing::CompareFloats) => &["nnan", "ninf", "nsz"],
            _ => &[],
        };
        let is_set = |flag: &&str| {
            self.rng.u32(..8)
                < if application.flags.iter().any(|own| own == flag) {
                    7
                } else {
                    2
                }
        };
        let flags = possible
            .iter()
            .copied()
            .filter(is_set)
            .collect::<Vec<_>>()
            .join(" ");
        let typed = operands
            .iter()
            .map(|(ty, value)| format!("{ty} {value}"))
            .collect::<Vec<_>>()
            .join(", ");
        let plain = operands
            .iter()
            .map(|operand| &*operand.1)
            .collect::<Vec<_>>()
            .join(", ");
        let order = ty.lane.bits().cmp(&from.lane.bits());
        if operation
            .widens()
            .is_some_and(|widens| order.is_eq() || widens != order.is_gt())
            || name == "bswap" && ty.lane.bits() < 16
        {
            return None;
        }
        let instruction = match operation.typing {
            Typing::CompareIntegers => format!("icmp {flags} {name} {from} {plain}"),
            Typing::CompareFloats => format!("fcmp {flags} {} {from} {plain}", &name[1..]),
            Typing::Select => format!("select {typed}"),
            Typing::Cast { .. } => format!("{name} {flags} {typed} to {ty}"),
            _ if operation.key.starts_with("Key::call") => {
                let last = if name == "abs" {
                    pick(self.rng, &[", i1 false", ", i1 true"])
                } else {
                    ""
                };
                format!(
                    "call {flags} {ty} @llvm.{name}.{}({typed}{last})",
                    ty.suffix()
                )
            }
            _ => format!("{name} {flags} {ty} {plain}"),
        };
        Some(self.emit(instruction))
    }
}
