//! Inline assembly. Its text is parsed once registers are known.

use super::{Outcome, Selector};
use crate::allocate::RESERVED_SGPRS;
use crate::build::{Word, Words};
use crate::code::{ASSEMBLY, Assembly, Details, M0, Order, Substitute, VCC};
use ferrocast_ir::{InlineAsm, Type, Value};
use ferrocast_mir::{Operand, Unit};

/// The bank, and the first register if the constraint names one.
fn place(constraint: &str) -> Option<(bool, Option<Unit>)> {
    let named = constraint
        .strip_prefix('{')
        .and_then(|rest| rest.strip_suffix('}'));
    let first = match named.map(|name| {
        (
            name,
            name.get(1..).unwrap_or_default().trim_start_matches('['),
        )
    }) {
        Some(("vcc", _)) => return Some((false, Some(VCC))),
        Some(("m0", _)) => return Some((false, Some(M0))),
        Some((_, number)) => Some(number.split([':', ']']).next()?.parse().ok()?),
        None if constraint.len() == 1 => None,
        None => return None,
    };
    match named.unwrap_or(constraint).bytes().next()? {
        b'v' => Some((true, first)),
        b's' | b'r' if first.is_none_or(|unit| unit < VCC) => Some((false, first)),
        _ => None,
    }
}

/// The registers that a clobber such as `{v[4:7]}` names.
fn extent(constraint: &str) -> usize {
    let bounds = constraint
        .split_once('[')
        .and_then(|(_, rest)| rest.split_once(']')?.0.split_once(':'));
    let count = bounds
        .and_then(|(first, last)| last.parse::<usize>().ok()?.checked_sub(first.parse().ok()?));
    count.map_or(1 + usize::from(constraint == "{vcc}"), |beyond| {
        beyond.min(255) + 1
    })
}

impl Selector<'_> {
    fn push_constrained(
        &self,
        operands: &mut Vec<Operand>,
        words: &[Word],
        first: Option<Unit>,
        each: impl Fn(ferrocast_mir::Reg, usize) -> Operand,
    ) -> Outcome {
        let is_vector = words.first().is_some_and(|word| word.is_vector());
        let is_usable = |unit: usize| match Unit::try_from(unit) {
            Ok(_) if is_vector => true,
            Ok(unit) if unit < self.b.chip.sgprs => !RESERVED_SGPRS.contains(&unit),
            Ok(unit) => first >= Some(VCC) && [VCC, VCC + 1, M0].contains(&unit),
            Err(_) => false,
        };
        if words.is_empty()
            || words.len() > 32
            || first.is_some_and(|first| !(first.into()..).take(words.len()).all(is_usable))
            || operands.len() + words.len() > 255
        {
            return Err("an operand of inline assembly does not fit its registers".to_owned());
        }
        self.b.push_tuple(operands, words, |reg, at| {
            first.map_or(each(reg, at), |first| {
                each(reg, at).fixed(first + at as Unit)
            })
        });
        Ok(())
    }

    pub(super) fn inline_assembly(
        &mut self,
        value: Value,
        assembly: &InlineAsm,
        arguments: &[Value],
    ) -> Outcome {
        let (types, text) = (
            &self.module.types,
            self.module.symbols.text(assembly.constraints),
        );
        let unknown =
            |constraint: &str| format!("the constraint `{constraint}` is not supported on AMDGPU");
        let (ty, constraints) = (
            self.body[value].ty,
            text.split(',').filter(|constraint| !constraint.is_empty()),
        );
        let (mut arguments, mut outputs, mut inputs, mut clobbered) =
            (arguments.iter(), Vec::new(), Vec::new(), Vec::new());
        for constraint in constraints {
            if let Some(name) = constraint.strip_prefix('~') {
                match place(name) {
                    Some((is_vector, first)) => {
                        clobbered.push((self.b.new_words(is_vector, extent(name)), first))
                    }
                    None if matches!(
                        name,
                        "{memory}" | "{scc}" | "{dirflag}" | "{fpsr}" | "{flags}"
                    ) => {}
                    None => return Err(unknown(constraint)),
                }
            } else if let Some(rest) = constraint.strip_prefix('=') {
                let (is_vector, first) =
                    place(rest.trim_start_matches('&')).ok_or_else(|| unknown(constraint))?;
                let own = if types.is_aggregate(ty) {
                    types.member(ty, outputs.len() as u64).unwrap_or(Type::VOID)
                } else {
                    ty
                };
                let count = if own == Type::I1 {
                    0
                } else {
                    self.word_count(own)
                };
                outputs.push((
                    self.b.new_words(is_vector, count),
                    first,
                    rest.starts_with('&'),
                ));
            } else {
                inputs.push((
                    constraint,
                    *arguments.next().ok_or_else(|| unknown(constraint))?,
                ));
            }
        }
        // Inputs come first among the operands, so that outputs can be tied to them.
        let (mut operands, mut substitutes, mut ties) =
            (Vec::new(), Vec::new(), vec![None; outputs.len()]);
        for (constraint, argument) in inputs {
            if let ("n" | "i" | "I" | "J" | "A" | "B" | "C", Some(bits)) =
                (constraint, self.module.as_splat_bits(argument))
            {
                substitutes.push(Substitute::Number(
                    self.module.as_signed(argument).unwrap_or(bits as i128),
                ));
                continue;
            }
            let tied = constraint
                .parse::<usize>()
                .ok()
                .filter(|&output| output < outputs.len());
            let like = tied.map(|output| {
                (
                    outputs[output]
                        .0
                        .first()
                        .is_some_and(|word| word.is_vector()),
                    outputs[output].1,
                )
            });
            let (is_vector, first) = like
                .or_else(|| place(constraint))
                .ok_or_else(|| unknown(constraint))?;
            let words = match self.ty(argument) {
                Type::I1 if !is_vector => {
                    self.mask(argument).words[..self.b.chip.mask_dwords().into()].into()
                }
                _ => self.words(argument),
            };
            if tied.is_some_and(|output| outputs[output].0.len() != words.len()) {
                return Err(unknown(constraint));
            }
            // The output may be written while another input with the same value is still to be read.
            let words = match tied {
                Some(_) => words
                    .iter()
                    .map(|&word| self.b.copy(word, is_vector))
                    .collect(),
                None if is_vector => self.b.in_bank(&words, true),
                None => self.b.for_unit(&words, first.unwrap_or(0)),
            };
            tied.into_iter()
                .for_each(|output| ties[output] = Some(operands.len()).filter(|_| first.is_none()));
            substitutes.push(Substitute::Registers(operands.len(), words.len()));
            self.push_constrained(&mut operands, &words, first, |reg, _| Operand::read(reg))?;
        }
        let mut results = Words::new();
        for (at, ((words, first, is_early), tie)) in outputs.into_iter().zip(ties).enumerate() {
            substitutes.insert(at, Substitute::Registers(operands.len(), words.len()));
            self.push_constrained(&mut operands, &words, first, |reg, at| match tie {
                Some(input) => Operand::write(reg).tied(input + at),
                None if is_early => Operand::write(reg).early(),
                None => Operand::write(reg),
            })?;
            results.extend(words);
        }
        for (words, first) in clobbered {
            self.push_constrained(&mut operands, &words, first, |reg, _| {
                Operand::write(reg).early()
            })?;
        }
        if results.len() != self.word_count(ty) {
            return Err("the outputs of inline assembly do not match its type".to_owned());
        }
        let details = Details {
            index: self.b.code.assembly.len() as u32,
            order: Order::Fixed,
            ..Details::default()
        };
        self.b.code.assembly.push(Assembly {
            text: self.module.symbols.text(assembly.text).into(),
            substitutes,
            origin: self.body[value].origin,
        });
        self.b.append(ASSEMBLY, details, &operands);
        self.define(value, &results)
    }
}
