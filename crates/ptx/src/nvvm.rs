//! Finds the PTX instruction that an `llvm.nvvm` intrinsic stands for.

mod matrix;
mod table;

use crate::Chip;
use crate::function::{Class, float_suffix, space_suffix};
use ferrocast_ir::{GlobalId, Module, Type, is_type_suffix};

pub enum Part {
    Text(String),
    /// Results are numbered first, then arguments.
    Operand(usize),
}

#[derive(Clone, Copy)]
pub enum Passing {
    Any,
    Register,
    Literal,
}

pub struct Template {
    pub parts: Vec<Part>,
    pub results: Vec<Class>,
    pub parameters: Vec<Passing>,
}

/// One form of an intrinsic, in the notation of [`table`].
struct Form {
    signature: String,
    text: String,
    sm: u32,
    ptx: u32,
}

/// Whether `name` fits `pattern`; if so, `chosen` gains what each group stands for.
/// The recursion is as deep as the pattern has groups.
fn fits<'p>(pattern: &'p str, name: &str, chosen: &mut Vec<&'p str>) -> bool {
    let (literal, rest) = pattern.split_once('(').unwrap_or((pattern, ""));
    let Some(name) = name.strip_prefix(literal) else {
        return false;
    };
    let Some((group, rest)) = rest.split_once(')') else {
        return name.is_empty()
            || name
                .strip_prefix('.')
                .is_some_and(|types| types.split('.').all(is_type_suffix));
    };
    group.split('|').any(|choice| {
        let (spelling, meaning) = choice.split_once('=').unwrap_or((choice, choice));
        chosen.push(meaning);
        name.strip_prefix(spelling)
            .is_some_and(|name| fits(rest, name, chosen))
            || chosen.pop().is_none()
    })
}

fn listed_forms(name: &str) -> impl Iterator<Item = Form> {
    let candidates = table::ROWS.iter().filter(|row| {
        row.0.starts_with('(') || row.0.as_bytes().first() == name.as_bytes().first()
    });
    candidates.filter_map(move |&(pattern, signature, text, sm, ptx)| {
        let mut chosen = Vec::new();
        fits(pattern, name, &mut chosen).then(|| {
            let fill = |text: String, (at, choice): (usize, &&str)| {
                text.replace(&format!("<{}>", at + 1), choice)
            };
            let text = chosen.iter().enumerate().fold(text.to_owned(), fill);
            Form {
                signature: signature.to_owned(),
                text,
                sm,
                ptx,
            }
        })
    })
}

impl Template {
    pub fn find(module: &Module, id: GlobalId, chip: &mut Chip) -> Result<Self, String> {
        let name = module.symbols.text(module[id].name);
        let (result, parameters, _) = module
            .types
            .signature(module[id].value_type)
            .ok_or("this is no function")?;
        let results: Vec<Type> = match module.types.member_count(result) {
            Some(count) if module.types.is_aggregate(result) => (0..count.min(256))
                .filter_map(|at| module.types.member(result, at))
                .collect(),
            _ => [result]
                .into_iter()
                .filter(|&ty| ty != Type::VOID)
                .collect(),
        };
        let stem = name.strip_prefix("llvm.nvvm.").unwrap_or_default();
        let mut refusal = format!("the intrinsic `{name}` is not supported in PTX");
        for form in listed_forms(stem).chain(matrix::form(stem, results.len(), parameters.len())) {
            match Self::instantiate(module, &form, &results, parameters) {
                Some(template) => {
                    return chip
                        .require(&format!("`{name}`"), form.sm, form.ptx)
                        .map(|()| template);
                }
                None => refusal = format!("`{name}` is not supported with this type"),
            }
        }
        Err(refusal)
    }

    /// `None` if the types are not those of the form.
    fn instantiate(
        module: &Module,
        form: &Form,
        results: &[Type],
        parameters: &[Type],
    ) -> Option<Self> {
        let (result_codes, parameter_codes) = form.signature.split_once(':')?;
        (result_codes.len() == results.len() && parameter_codes.len() == parameters.len())
            .then_some(())?;
        let (mut overload, mut space) = (None, None);
        for (code, &ty) in form
            .signature
            .bytes()
            .filter(|&code| code != b':')
            .zip(results.iter().chain(parameters))
        {
            let class = Class::of(module, ty)?;
            let is_right = match code.to_ascii_lowercase() {
                b'p' => class == Class::Predicate,
                b'h' => class == Class::B16,
                b'r' => class == Class::B32 && ty != Type::I8,
                b'l' => class == Class::B64,
                b'f' => ty == Type::FLOAT,
                b'd' => ty == Type::DOUBLE,
                b'n' => module.types.int_bits(ty).is_some(),
                b'a' => module
                    .types
                    .space(ty)
                    .inspect(|&own| _ = space.get_or_insert(own))
                    .is_some(),
                _ => *overload.get_or_insert(ty) == ty,
            };
            is_right.then_some(())?;
        }
        let mut text = form.text.clone();
        let fillers = [
            ("<t>", overload.and_then(|ty| float_suffix(module, ty))),
            (
                "<b>",
                overload.and_then(|ty| Some(Class::of(module, ty)?.bits())),
            ),
            (
                "<u>",
                overload.and_then(|ty| Some(Class::of(module, ty)?.integer(false))),
            ),
            (
                "<i>",
                overload.and_then(|ty| Some(Class::of(module, ty)?.integer(true))),
            ),
            ("<s>", space.and_then(space_suffix)),
        ];
        for (hole, filler) in fillers {
            if text.contains(hole) {
                text = text.replace(hole, filler?);
            }
        }
        let mut parts = Vec::new();
        for (at, piece) in text.split('$').enumerate() {
            let rest = if at == 0 {
                piece
            } else {
                piece.trim_start_matches(|c: char| c.is_ascii_digit())
            };
            parts.extend(
                piece[..piece.len() - rest.len()]
                    .parse()
                    .ok()
                    .map(Part::Operand),
            );
            parts.push(Part::Text(rest.to_owned()));
        }
        let passing = |code: u8| match code {
            b'n' => Passing::Literal,
            b'a' | b'A'..=b'Z' => Passing::Register,
            _ => Passing::Any,
        };
        Some(Self {
            parts,
            results: results
                .iter()
                .filter_map(|&ty| Class::of(module, ty))
                .collect(),
            parameters: parameter_codes.bytes().map(passing).collect(),
        })
    }
}
