//! Reads the text of rules.

use crate::{Application, Kind, Operation, Rule, Term, Ty, typing};

/// Infix operators, the loosest first. Of two that start alike, the longer comes first.
const LEVELS: [&[(&str, &str)]; 9] = [
    &[("||", "or")],
    &[("&&", "and")],
    &[
        ("==", "eq"),
        ("!=", "ne"),
        ("<=u", "ule"),
        ("<=s", "sle"),
        (">=u", "uge"),
        (">=s", "sge"),
        ("<u", "ult"),
        ("<s", "slt"),
        (">u", "ugt"),
        (">s", "sgt"),
    ],
    &[("| ", "or")],
    &[("^", "xor")],
    &[("& ", "and")],
    &[("<<", "shl"), (">>", "lshr")],
    &[("+", "add"), ("-", "sub")],
    &[("*", "mul")],
];

struct Cursor<'a>(&'a str);

fn term(kind: Kind) -> Term {
    Term { kind, ty: Ty::Word }
}

fn application(name: &str, arguments: Vec<Term>) -> Result<Application, String> {
    let operation = Operation::named(name).filter(|operation| operation.arity == arguments.len());
    let operation = operation
        .ok_or_else(|| format!("there is no `{name}` of {} arguments", arguments.len()))?;
    Ok(Application {
        operation,
        flags: Vec::new(),
        has_one_use: false,
        name: None,
        typed_as: None,
        arguments,
    })
}

fn apply(name: &str, arguments: Vec<Term>) -> Result<Term, String> {
    Ok(term(Kind::Apply(application(name, arguments)?)))
}

impl<'a> Cursor<'a> {
    fn eat(&mut self, token: &str) -> bool {
        self.0
            .trim_start()
            .strip_prefix(token)
            .inspect(|rest| self.0 = rest)
            .is_some()
    }

    fn expect(&mut self, token: &str) -> Result<(), String> {
        self.eat(token)
            .then_some(())
            .ok_or_else(|| format!("expected `{token}` at `{}`", self.0))
    }

    fn word(&mut self) -> &'a str {
        let text = self.0.trim_start();
        let word;
        (word, self.0) = text.split_at(
            text.find(|c: char| !c.is_ascii_alphanumeric() && !"_.".contains(c))
                .unwrap_or(text.len()),
        );
        word
    }

    fn infix(&mut self, level: usize) -> Result<Term, String> {
        let Some(operators) = LEVELS.get(level) else {
            return self.atom();
        };
        let mut left = self.infix(level + 1)?;
        while let Some((_, name)) = operators.iter().find(|(token, _)| self.eat(token)) {
            left = apply(name, vec![left, self.infix(level + 1)?])?;
        }
        Ok(left)
    }

    fn atom(&mut self) -> Result<Term, String> {
        if self.eat("(") {
            return self
                .infix(0)
                .and_then(|inside| self.expect(")").map(|()| inside));
        }
        if self.eat("~") || self.eat("!") {
            return apply("xor", vec![self.atom()?, term(Kind::Integer(-1))]);
        }
        if self.eat("-") {
            let operand = self.atom()?;
            return match operand.kind {
                Kind::Integer(number) => Ok(term(Kind::Integer(-number))),
                Kind::Float(number) => Ok(term(Kind::Float(-number))),
                _ => apply("sub", vec![term(Kind::Integer(0)), operand]),
            };
        }
        let word = self.word();
        if self.eat("@") {
            let Kind::Apply(named) = self.atom()?.kind else {
                return Err(format!("`{word}@` needs an instruction"));
            };
            return Ok(term(Kind::Apply(Application {
                name: Some(word.to_owned()),
                ..named
            })));
        }
        if self.0.starts_with(['(', ':']) || self.0.starts_with("!(") {
            return self.call(word);
        }
        Ok(match (word, word.parse(), word.parse()) {
            ("", ..) => return Err(format!("expected a term at `{}`", self.0)),
            ("true" | "false", ..) => Term {
                kind: Kind::Integer((word == "true").into()),
                ty: Ty::Bool,
            },
            (_, Ok(number), _) => term(Kind::Integer(number)),
            (_, _, Ok(number)) => term(Kind::Float(number)),
            _ if word.starts_with(char::is_uppercase) => term(Kind::Constant(word.to_owned())),
            _ => term(Kind::Value(word.to_owned())),
        })
    }

    fn call(&mut self, word: &str) -> Result<Term, String> {
        let (has_one_use, typed_as) =
            (self.eat("!"), self.eat(":").then(|| self.word().to_owned()));
        self.expect("(")?;
        let mut arguments = vec![self.infix(0)?];
        while self.eat(",") {
            arguments.push(self.infix(0)?);
        }
        self.expect(")")?;
        let mut parts = word.split('.');
        let plain = application(parts.next().unwrap_or_default(), arguments)?;
        Ok(term(Kind::Apply(Application {
            flags: parts.map(str::to_owned).collect(),
            has_one_use,
            typed_as,
            ..plain
        })))
    }
}

/// The choices of a group, which commas inside parentheses do not separate.
fn choices(group: &str) -> Vec<&str> {
    let mut depth = 0;
    let is_separator = |c| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        c == ',' && depth == 0
    };
    group.split(is_separator).map(str::trim).collect()
}

/// One line for each choice of the groups between these two characters.
fn expand(line: &str, delimiters: [char; 2]) -> Result<Vec<String>, String> {
    let pieces: Vec<&str> = line.split(delimiters).collect();
    let count = pieces.get(1).map_or(1, |group| choices(group).len());
    if pieces
        .iter()
        .skip(1)
        .step_by(2)
        .any(|group| choices(group).len() != count)
    {
        return Err("the groups differ in their number of choices".to_owned());
    }
    let pick = |choice| {
        pieces
            .iter()
            .enumerate()
            .map(|(at, piece)| {
                if at % 2 == 0 {
                    *piece
                } else {
                    choices(piece)[choice]
                }
            })
            .collect()
    };
    Ok((0..count).map(pick).collect())
}

fn rule(place: &str, text: String) -> Result<Rule, String> {
    let mut cursor = Cursor(&text);
    let pattern = cursor.infix(0)?;
    cursor.expect("=>")?;
    let replacement = cursor.infix(0)?;
    let condition = cursor.eat("if ").then(|| cursor.infix(0)).transpose()?;
    let profit = cursor.eat("when ").then(|| cursor.infix(0)).transpose()?;
    if !cursor.0.trim().is_empty() {
        return Err(format!("unexpected `{}`", cursor.0));
    }
    let mut rule = Rule {
        place: place.to_owned(),
        text,
        pattern,
        replacement,
        condition,
        profit,
    };
    typing::assign(&mut rule).map(|()| rule)
}

/// The rules of a file. A line that starts with `#` is a comment.
pub fn parse(file: &str, text: &str) -> Result<Vec<Rule>, String> {
    let mut rules = Vec::new();
    for (number, line) in (1..)
        .zip(text.lines())
        .filter(|(_, line)| !line.is_empty() && !line.starts_with('#'))
    {
        let place = format!("{file}.rules:{number}");
        let located = |message| format!("{place}: {message}");
        for line in expand(line, ['{', '}']).map_err(located)? {
            for line in expand(&line, ['[', ']']).map_err(located)? {
                rules.push(rule(&place, line).map_err(located)?);
            }
        }
    }
    Ok(rules)
}
