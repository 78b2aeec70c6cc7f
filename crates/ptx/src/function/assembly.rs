//! Inline assembly.

use super::Writer;
use super::operand::{Class, Operand};
use super::phis::Copies;
use super::tuples::Operands;
use ferrocast_ir::{Body, ConstKind, InlineAsm, Module, Type, Value};
use smallvec::SmallVec;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Constraint {
    Register(Class),
    /// A register of 128 bits.
    Quad,
    Literal,
    /// An input in the register of this output.
    Tied(usize),
}

fn constraint(code: &[u8]) -> Option<Constraint> {
    Some(match code {
        b"b" => Constraint::Register(Class::Predicate),
        b"c" | b"h" => Constraint::Register(Class::B16),
        b"r" | b"f" => Constraint::Register(Class::B32),
        b"l" | b"d" | b"N" => Constraint::Register(Class::B64),
        b"q" => Constraint::Quad,
        b"n" | b"i" => Constraint::Literal,
        _ => Constraint::Tied(str::from_utf8(code).ok()?.parse().ok()?),
    })
}

pub struct Constraints {
    /// Those of the outputs, and then those of the inputs.
    all: SmallVec<[Constraint; 16]>,
    pub outputs: usize,
}

impl Constraints {
    fn parse(text: &[u8]) -> Result<Self, String> {
        let (mut all, mut outputs) = (SmallVec::new(), 0);
        for whole in text
            .split(|&byte| byte == b',')
            .filter(|code| !matches!(code, [] | [b'~', ..]))
        {
            let code = match whole {
                [b'=', b'&', code @ ..] | [b'=', code @ ..] => {
                    outputs += 1;
                    code
                }
                code => code,
            };
            let unknown = || {
                format!(
                    "PTX has no inline assembly constraint `{}`",
                    String::from_utf8_lossy(whole)
                )
            };
            all.push(constraint(code).ok_or_else(unknown)?);
        }
        Ok(Self { all, outputs })
    }

    /// `None` unless `call` is of inline assembly whose constraints fit its operands.
    pub fn of_call(module: &Module, body: &Body, call: Value) -> Option<Self> {
        let ConstKind::InlineAsm(assembly) = module.const_kind(body.callee(call))? else {
            return None;
        };
        let parsed = Self::parse(&module.symbols[assembly.constraints]).ok()?;
        let has_members = parsed.outputs < 2 || module.types.is_aggregate(body[call].ty);
        let inputs = module.arguments(body, call).len();
        (has_members && parsed.all.len() == parsed.outputs + inputs).then_some(parsed)
    }

    /// The output whose register this input is in.
    pub fn tie_of(&self, input: usize) -> Option<usize> {
        match *self.all.get(self.outputs + input)? {
            Constraint::Tied(at) if at < self.outputs => Some(at),
            _ => None,
        }
    }

    /// Pairs of an output and an input.
    pub fn ties(&self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.all.len() - self.outputs).filter_map(|input| Some((self.tie_of(input)?, input)))
    }
}

impl Writer<'_> {
    pub(super) fn inline_assembly(
        &mut self,
        value: Value,
        assembly: InlineAsm,
        arguments: &[Value],
    ) {
        if let Err(message) = self.try_assembly(value, assembly, arguments) {
            self.refuse(message);
        }
    }

    fn try_assembly(
        &mut self,
        value: Value,
        assembly: InlineAsm,
        arguments: &[Value],
    ) -> Result<(), String> {
        let Constraints {
            all: constraints,
            outputs,
        } = Constraints::parse(&self.module.symbols[assembly.constraints])?;
        let mismatch =
            || "the constraints of this inline assembly do not fit its operands".to_owned();
        if constraints.len() != outputs + arguments.len() {
            return Err(mismatch());
        }
        let mut operands = Operands::with_capacity(constraints.len());
        for (at, &constraint) in constraints[..outputs].iter().enumerate() {
            operands.push(match constraint {
                Constraint::Register(class) => {
                    let shared = self.webs.output(value, at).filter(|it| it.0 == class);
                    shared.unwrap_or_else(|| self.fresh(class)).into()
                }
                Constraint::Quad => self.quad(),
                _ => return Err(mismatch()),
            });
        }
        let mut copies = Copies::new();
        for (&constraint, &argument) in constraints[outputs..].iter().zip(arguments) {
            let (constraint, tied) = match constraint {
                Constraint::Tied(at) if at < outputs => (constraints[at], Some(operands[at])),
                _ => (constraint, None),
            };
            let input = self
                .assembly_input(argument, constraint, tied)
                .ok_or_else(mismatch)?;
            if let Some(Operand::Register(target)) = tied.filter(|&tied| tied != input)
                && !self.module.is_undefined(argument)
            {
                copies.push((target, input));
            }
            operands.push(tied.unwrap_or(input));
        }
        self.copy(copies);
        self.assembly_text(assembly, &operands)?;
        let ty = self.body[value].ty;
        let is_struct = self.module.types.is_aggregate(ty);
        operands.truncate(outputs);
        for (at, operand) in (0..).zip(&mut operands) {
            let member = if is_struct {
                self.module.types.member(ty, at)
            } else {
                Some(ty)
            };
            *operand = member
                .and_then(|member| self.assembly_output(*operand, member))
                .ok_or_else(mismatch)?;
        }
        self.places[value.index()] = if is_struct {
            Some(self.tuple(&operands))
        } else {
            operands.first().copied()
        };
        Ok(())
    }

    /// Declares a register of 128 bits, which goes by the name of a label.
    fn quad(&mut self) -> Operand {
        self.require("a 128-bit operand of inline assembly", 70, 83);
        let name = self.new_label();
        self.emit(&[".reg .b128"], &[name]);
        name
    }

    fn assembly_input(
        &mut self,
        argument: Value,
        constraint: Constraint,
        tied: Option<Operand>,
    ) -> Option<Operand> {
        let (place, (piece, _)) = (self.raw(argument), self.pieces(self.ty(argument)));
        let own = Class::of(self.module, piece)?;
        let members = self.members_of(place);
        let registers = |this: &mut Self| {
            let both = [members[0], members[1]].map(|member| this.in_register(member, own).into());
            this.tuple(&both)
        };
        let operand = match (constraint, &members[..]) {
            (Constraint::Literal, &[literal @ Operand::Variable(_)]) => literal,
            (Constraint::Literal, [Operand::Integer(_)]) if piece == Type::I1 => {
                Operand::Integer((place != Operand::Integer(0)).into())
            }
            (Constraint::Literal, &[literal @ Operand::Integer(_)]) => self.styled(literal, piece),
            (Constraint::Quad, [_, _]) if own == Class::B64 => {
                let (quad, halves) = (tied.unwrap_or_else(|| self.quad()), registers(self));
                self.emit(&["mov.b128"], &[quad, halves]);
                return Some(quad);
            }
            (Constraint::Register(class), &[only]) => {
                let only = match only {
                    Operand::Integer(_) if own == class && tied.is_some() => only,
                    _ => self.in_register(only, own).into(),
                };
                self.reclass(only, class)
            }
            (Constraint::Register(class), &[low, high]) if piece == Type::I8 => {
                let both = self.join_bytes(low, high);
                self.reclass(both, class)
            }
            (Constraint::Register(Class::B64), [_, _]) if own == Class::B32 => {
                let halves = registers(self);
                self.compute(Class::B64, &["mov.b64"], &[halves])
            }
            _ => return None,
        };
        Some(operand)
    }

    fn assembly_output(&mut self, output: Operand, ty: Type) -> Option<Operand> {
        let (piece, count) = self.pieces(ty);
        let class = Class::of(self.module, piece)?;
        let name = match (output, count, class) {
            (Operand::Register(_), 1, _) => {
                let only = self.reclass(output, class);
                return Some(if piece == ty {
                    only
                } else {
                    self.tuple(&[only])
                });
            }
            (Operand::Register(_), 2, _) if piece == Type::I8 => {
                let low = self.reclass(output, class);
                let high = self.compute(class, &["shr.u32"], &[low, Operand::Integer(8)]);
                return Some(self.tuple(&[low, high]));
            }
            (Operand::Register(register), 2, Class::B32) if register.0 == Class::B64 => "mov.b64",
            (Operand::Label(_), 2, Class::B64) => "mov.b128",
            _ => return None,
        };
        let halves = [(); 2].map(|()| self.fresh(class).into());
        let halves = self.tuple(&halves);
        self.emit(&[name], &[halves, output]);
        Some(halves)
    }

    fn assembly_text(&mut self, assembly: InlineAsm, operands: &[Operand]) -> Result<(), String> {
        let text: SmallVec<[u8; 256]> = SmallVec::from_slice(&self.module.symbols[assembly.text]);
        let (mut rest, unique) = (&text[..], self.out.0.len());
        self.out.put("\t");
        while let Some(at) = rest.iter().position(|&byte| byte == b'$') {
            self.out.put(&rest[..at]);
            let reference;
            (reference, rest) = match &rest[at + 1..] {
                [b'$', after @ ..] => (&b"$"[..], after),
                [b'{', inside @ ..] => {
                    let end = inside
                        .iter()
                        .position(|&byte| byte == b'}')
                        .ok_or("`${` is not closed in this inline assembly")?;
                    (&inside[..end], &inside[end + 1..])
                }
                after => after.split_at(
                    after
                        .iter()
                        .take_while(|byte| byte.is_ascii_digit())
                        .count(),
                ),
            };
            match reference {
                b"$" => _ = self.out.put("$"),
                b":uid" => _ = self.out.number(unique),
                b":comment" => _ = self.out.put("//"),
                _ => {
                    let number =
                        str::from_utf8(reference.strip_suffix(b":r").unwrap_or(reference)).ok();
                    let operand =
                        number.and_then(|number| operands.get(number.parse::<usize>().ok()?));
                    let unknown = || {
                        format!(
                            "`${}` names no operand of this inline assembly",
                            String::from_utf8_lossy(reference)
                        )
                    };
                    self.print(*operand.ok_or_else(unknown)?);
                }
            }
        }
        self.out.put(rest).put("\n");
        Ok(())
    }
}
