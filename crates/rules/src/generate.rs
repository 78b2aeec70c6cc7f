//! Writes rules as Rust: one function for each kind of instruction, one `if` for each rule.
//!
//! The code is included by the simplifier, whose `matching` module has all that it calls.

use crate::{Application, Kind, Rule, Term, Ty, Typing, WIDTHS};
use std::collections::{BTreeMap, HashSet};
use std::fmt::Write;

/// The pattern with its commutative operands in every order that can occur.
fn orders(term: &Term) -> Vec<Term> {
    let Kind::Apply(application) = &term.kind else {
        return vec![term.clone()];
    };
    let mut lists = vec![Vec::new()];
    for argument in &application.arguments {
        let extend = |list: &Vec<Term>| {
            orders(argument)
                .into_iter()
                .map(|last| [&list[..], &[last]].concat())
                .collect::<Vec<_>>()
        };
        lists = lists.iter().flat_map(extend).collect();
    }
    // Constants are always on the right.
    if let [first, second] = &application.arguments[..]
        && application.operation.is_commutative()
        && first != second
        && matches!(second.kind, Kind::Value(_) | Kind::Apply(_))
    {
        let swapped: Vec<_> = lists
            .iter()
            .map(|list| list.iter().rev().cloned().collect())
            .collect();
        lists.extend(swapped);
    }
    let rebuild = |arguments| Term {
        kind: Kind::Apply(Application {
            arguments,
            ..application.clone()
        }),
        ty: term.ty,
    };
    lists.into_iter().map(rebuild).collect()
}

fn width(ty: Ty) -> String {
    match ty {
        Ty::Bool => "1".to_owned(),
        Ty::Word => "64".to_owned(),
        Ty::Integer(number) | Ty::Float(number) => format!("t{number}.bits"),
    }
}

fn type_handle(ty: Ty) -> String {
    match ty {
        Ty::Integer(number) | Ty::Float(number) => format!("t{number}.ty"),
        _ => "Type::I1".to_owned(),
    }
}

fn flags(application: &Application) -> String {
    let names = application
        .flags
        .iter()
        .map(|flag| format!("Flags::{}", flag.to_uppercase()));
    names
        .reduce(|a, b| format!("{a} | {b}"))
        .unwrap_or("Flags::NONE".to_owned())
}

/// The expression that works out a term without values.
fn number(term: &Term) -> String {
    let bits = width(term.ty);
    let application = match &term.kind {
        Kind::Constant(name) => return format!("c_{}", name.to_lowercase()),
        Kind::Integer(number) => return format!("cut({number}, {bits})"),
        Kind::Apply(application) => application,
        Kind::Value(_) | Kind::Float(_) => unreachable!("typing allows none in a constant term"),
    };
    let (name, first) = (application.operation.name, &application.arguments[0]);
    let arguments = || application.arguments.iter().map(number).collect::<Vec<_>>();
    match (application.operation.typing, &first.kind) {
        (Typing::Measure, _) if name == "width" => {
            format!("cut({} as i64, {bits})", width(first.ty))
        }
        (Typing::Measure, _) if name == "sign_bit" => format!(
            "evaluate::shl(1, u64::from({} - 1u32), {bits})",
            width(first.ty)
        ),
        (Typing::Measure, _) => format!("cut(s.{name}({}), {bits})", type_handle(first.ty)),
        (Typing::Fact | Typing::Test, Kind::Value(value)) => format!("s.{name}(v_{value}, {bits})"),
        (Typing::Fact | Typing::Test, _) => panic!("`{name}` takes the name of a value"),
        _ if term.ty == Ty::Bool && name == "and" => format!(
            "u64::from({} != 0 && {} != 0)",
            arguments()[0],
            arguments()[1]
        ),
        _ if term.ty == Ty::Bool && name == "or" => format!(
            "u64::from({} != 0 || {} != 0)",
            arguments()[0],
            arguments()[1]
        ),
        (Typing::Cast { .. }, _) => format!(
            "evaluate::{name}({}, {}, {bits})",
            arguments()[0],
            width(first.ty)
        ),
        _ => format!(
            "evaluate::{name}({}, {})",
            arguments().join(", "),
            width(application.arguments.last().unwrap_or(first).ty)
        ),
    }
}

#[derive(Default)]
struct Matcher {
    /// The tests of the pattern's shape, which fail most often, and those of its types.
    shape: Vec<String>,
    types: Vec<String>,
    bound: HashSet<String>,
}

impl Matcher {
    fn bind(&mut self, name: String, value: &str) {
        let is_new = self.bound.insert(name.clone());
        self.shape.push(if is_new {
            format!("let {name} = {value}")
        } else {
            format!("{name} == {value}")
        });
    }

    fn bind_type(&mut self, ty: Ty, shape: &str) {
        self.types.push(match ty {
            Ty::Integer(number) | Ty::Float(number) if !self.bound.insert(format!("t{number}")) => {
                format!("{shape}.ty == t{number}.ty")
            }
            Ty::Integer(number) => format!("let t{number} = {shape} && t{number}.is_integer()"),
            Ty::Float(number) => format!("let t{number} = {shape} && t{number}.is_float()"),
            _ => format!("{shape}.bits == 1"),
        });
    }

    fn operands(&mut self, application: &Application, ty: Ty, node: &str) {
        if !application.flags.is_empty() {
            self.shape
                .push(format!("{node}.flags.has({})", flags(application)));
        }
        for (at, argument) in application.arguments.iter().enumerate() {
            let operand = format!("{node}.operands[{at}]");
            let is_first_of_type = application.arguments[..at]
                .iter()
                .all(|earlier| earlier.ty != argument.ty);
            if is_first_of_type
                && (argument.ty != ty || application.operation.typing != Typing::Integer)
            {
                self.bind_type(argument.ty, &format!("s.lanes_of({operand})"));
            }
            let constant = if node == "root" {
                format!("constants[{at}]")
            } else {
                format!("s.matched_constant({operand})")
            };
            match &argument.kind {
                Kind::Value(name) => self.bind(format!("v_{name}"), &operand),
                Kind::Constant(_) if self.bound.insert(number(argument)) => self
                    .shape
                    .push(format!("let Some({}) = {constant}", number(argument))),
                Kind::Constant(_) | Kind::Integer(0 | 1) => match argument.kind {
                    Kind::Integer(literal) => {
                        self.shape.push(format!("{constant} == Some({literal})"))
                    }
                    _ => self
                        .shape
                        .push(format!("{constant} == Some({})", number(argument))),
                },
                Kind::Integer(literal) => self.shape.push(format!(
                    "{constant}.is_some() && s.is_integer({operand}, {literal})"
                )),
                Kind::Float(literal) => self
                    .shape
                    .push(format!("s.is_float({operand}, {literal:?})")),
                Kind::Apply(inner) => {
                    let key = if node == "root" {
                        format!("keys[{at}]")
                    } else {
                        format!("s.key({operand})")
                    };
                    let name = format!("n{}", self.shape.len());
                    self.shape
                        .push(format!("{key} == const {{ {} }}", inner.operation.key));
                    if inner.has_one_use {
                        self.shape.push(format!("s.has_one_use({operand})"));
                    }
                    self.shape.push(format!("let {name} = s.node({operand})"));
                    if let Some(own) = &inner.name {
                        self.bind(format!("v_{own}"), &operand);
                    }
                    self.operands(inner, argument.ty, &name);
                }
            }
        }
    }
}

/// The steps that build a replacement, operands first.
fn steps(term: &Term, list: &mut Vec<String>) {
    let ty = type_handle(term.ty);
    let step = match &term.kind {
        Kind::Value(name) => format!("Step::Value(v_{name})"),
        Kind::Float(literal) => format!("Step::Float({ty}, {literal:?})"),
        Kind::Apply(application) if !term.is_constant() => {
            (application.arguments.iter()).for_each(|argument| steps(argument, list));
            let (key, arity) = (application.operation.key, application.operation.arity);
            format!("Step::Build({ty}, {key}, {}, {arity})", flags(application))
        }
        _ => format!("Step::Number({ty}, {})", number(term)),
    };
    list.push(step);
}

/// Whether the replacement uses an instruction of the pattern as it is.
fn reuses_instruction(rule: &Rule) -> bool {
    let is_named = |name: &String| {
        let names = |term: &Term| matches!(&term.kind, Kind::Apply(inner) if inner.name.as_ref() == Some(name));
        rule.pattern.walk().into_iter().any(names)
    };
    let mut pending = vec![&rule.replacement];
    while let Some(term) = pending.pop() {
        match &term.kind {
            Kind::Value(name) if is_named(name) => return true,
            Kind::Apply(application) if !term.is_constant() => {
                pending.extend(&application.arguments)
            }
            _ => {}
        }
    }
    false
}

fn matcher(rule: &Rule, pattern: &Term, root: &Application) -> String {
    let mut matcher = Matcher::default();
    matcher.bind_type(pattern.ty, "lanes");
    matcher.operands(root, pattern.ty, "root");
    let tests: Vec<&Term> = rule.condition.iter().chain(&rule.profit).collect();
    for term in tests
        .iter()
        .copied()
        .chain([&rule.replacement])
        .flat_map(Term::walk)
    {
        if let Kind::Apply(cast) = &term.kind
            && let Some(widens) = cast.operation.widens()
        {
            let [own, source] = [term.ty, cast.arguments[0].ty];
            let (narrow, wide) = if widens { (source, own) } else { (own, source) };
            matcher.types.push(match own {
                Ty::Float(_) => format!(
                    "({} < {} || {} == {})",
                    width(narrow),
                    width(wide),
                    type_handle(narrow),
                    type_handle(wide)
                ),
                _ => format!("{} <= {}", width(narrow), width(wide)),
            });
        }
    }
    let mut replacement = Vec::new();
    steps(&rule.replacement, &mut replacement);
    let tests = tests
        .into_iter()
        .map(|test| format!("{} != 0", number(test)));
    let clauses: Vec<String> = matcher
        .shape
        .into_iter()
        .chain(matcher.types)
        .chain(tests)
        .collect();
    format!(
        "    // {}: {}\n    if {} {{\n        let steps = [{}];\n        return s.fire(&steps, {});\n    }}\n",
        rule.place,
        rule.text,
        clauses.join("\n        && "),
        replacement.join(", "),
        reuses_instruction(rule),
    )
}

pub fn generate(rules: &[Rule]) -> String {
    let mut functions: BTreeMap<(&str, &str), String> = BTreeMap::new();
    for rule in rules {
        for pattern in orders(&rule.pattern) {
            let Kind::Apply(root) = &pattern.kind else {
                panic!("{}: a pattern is an instruction", rule.place)
            };
            functions
                .entry((root.operation.name, root.operation.key))
                .or_default()
                .push_str(&matcher(rule, &pattern, root));
        }
    }
    let mut code = format!("pub const WIDTHS: [u32; {}] = {WIDTHS:?};\n", WIDTHS.len());
    code.push_str("pub fn matcher(key: Key) -> Option<Matcher> {\n");
    for (name, key) in functions.keys() {
        _ = writeln!(
            code,
            "    if key == const {{ {key} }} {{ return Some(match_{name}); }}"
        );
    }
    code.push_str("    None\n}\n");
    for ((name, _), body) in functions {
        let parameters = "s: &mut Simplifier, root: &Node, lanes: Lanes, keys: [Key; 3], constants: [Option<u64>; 3]";
        _ = write!(
            code,
            "\nfn match_{name}({parameters}) -> bool {{\n{body}    false\n}}\n"
        );
    }
    code
}
