//! Finds the PTX instruction that an `llvm.nvvm` intrinsic stands for.

mod image;
mod matrix;
mod table;
mod tensor;

use crate::Chip;
use crate::function::{Class, float_suffix, space_suffix};
use ferrocast_ir::{GlobalId, Module, Type, is_one_type};
use std::ops::Range;

pub enum Part {
    Text(String),
    /// Results are numbered first, then arguments.
    Operand(usize),
    /// So many of the parts that follow are left out where this constant operand is zero.
    Optional {
        flag: usize,
        length: usize,
    },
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
    /// A constant operand that must be zero on this chip, and the refusal if it is not.
    pub forbidden: Option<(usize, String)>,
}

/// One form of an intrinsic, in the notation of [`table`].
struct Form {
    signature: String,
    text: String,
    sm: u32,
    ptx: u32,
    /// An operand that only chips with tensor memory allow to be other than zero.
    block_group: Option<usize>,
}

impl Form {
    fn new(signature: String, text: String, (sm, ptx): (u32, u32)) -> Self {
        Self {
            signature,
            text,
            sm,
            ptx,
            block_group: None,
        }
    }
}

/// Hands out the numbers of operands in order.
struct Numbers(usize);

impl Numbers {
    fn take(&mut self, count: usize) -> Range<usize> {
        self.0 += count;
        self.0 - count..self.0
    }

    fn next(&mut self) -> usize {
        self.take(1).start
    }
}

fn list(operands: impl Iterator<Item = usize>) -> String {
    let names: Vec<String> = operands.map(|at| format!("${at}")).collect();
    format!("{{{}}}", names.join(", "))
}

/// [`str::split_once`], which takes long to get going on texts this short.
fn cut(text: &str, separator: u8) -> Option<(&str, &str)> {
    let at = text.bytes().position(|byte| byte == separator)?;
    Some((&text[..at], &text[at + 1..]))
}

/// [`str::split`], likewise.
fn pieces(text: &str, separator: u8) -> impl Iterator<Item = &str> {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let text = rest.take()?;
        let parts = cut(text, separator);
        rest = parts.map(|parts| parts.1);
        Some(parts.map_or(text, |parts| parts.0))
    })
}

/// Whether `name` fits `pattern`; if so, `chosen` gains what each group stands for.
/// The recursion is as deep as the pattern has groups.
fn fits<'p>(pattern: &'p str, name: &str, chosen: &mut Vec<&'p str>) -> bool {
    let pairs = pattern.bytes().zip(name.bytes());
    let shared = pairs.take_while(|&(a, b)| a == b && a != b'(').count();
    let (pattern, name) = (&pattern[shared..], &name[shared..]);
    if pattern.is_empty() {
        return name.is_empty()
            || name
                .strip_prefix('.')
                .is_some_and(|types| types.split('.').all(is_one_type));
    }
    let Some((group, rest)) = pattern.strip_prefix('(').and_then(|rest| cut(rest, b')')) else {
        return false;
    };
    pieces(group, b'|').any(|choice| {
        let (spelling, meaning) = cut(choice, b'=').unwrap_or((choice, choice));
        chosen.push(meaning);
        name.strip_prefix(spelling)
            .is_some_and(|name| fits(rest, name, chosen))
            || chosen.pop().is_none()
    })
}

/// Puts what `filler` gives for `x` in the place of each `<x>`.
fn fill<'f>(text: &str, filler: impl Fn(u8) -> Option<&'f str>) -> String {
    let mut pieces = pieces(text, b'<');
    let mut filled = String::with_capacity(2 * text.len());
    filled.extend(pieces.next());
    for piece in pieces {
        let found = match piece.as_bytes() {
            [hole, b'>', ..] => filler(*hole).map(|filler| [filler, &piece[2..]]),
            _ => None,
        };
        filled.extend(found.unwrap_or(["<", piece]));
    }
    filled
}

/// What each group of `pattern` stands for in `name`, if that fits.
fn choices<'p>(pattern: &'p str, name: &str) -> Option<Vec<&'p str>> {
    let mut chosen = Vec::new();
    fits(pattern, name, &mut chosen).then_some(chosen)
}

fn forms(name: &str, parameters: usize) -> impl Iterator<Item = Form> {
    let candidates = table::ROWS.iter().filter(|row| {
        let pairs = row.0.bytes().zip(name.bytes());
        pairs
            .take_while(|pair| pair.0 != b'(')
            .all(|pair| pair.0 == pair.1)
    });
    let listed = candidates.filter_map(move |&(pattern, signature, text, sm, ptx)| {
        let chosen = choices(pattern, name)?;
        let text = fill(text, |hole| {
            chosen.get(usize::from(hole.wrapping_sub(b'1'))).copied()
        });
        Some(Form::new(signature.to_owned(), text, (sm, ptx)))
    });
    let computed = std::iter::once_with(move || {
        matrix::form(name)
            .or_else(|| image::form(name))
            .or_else(|| tensor::form(name, parameters))
    });
    listed.chain(computed.flatten())
}

fn leading_number(text: &str) -> (Option<usize>, &str) {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
    (text[..text.len() - rest.len()].parse().ok(), rest)
}

fn plain_parts(text: &str) -> Vec<Part> {
    let mut pieces = pieces(text, b'$');
    let mut parts = vec![Part::Text(pieces.next().unwrap_or_default().to_owned())];
    for (operand, rest) in pieces.map(leading_number) {
        parts.extend(operand.map(Part::Operand));
        parts.push(Part::Text(rest.to_owned()));
    }
    parts
}

fn parts(text: &str) -> Option<Vec<Part>> {
    let mut pieces = pieces(text, b'?');
    let mut parts = plain_parts(pieces.next()?);
    for (flag, rest) in pieces.map(leading_number) {
        let (optional, rest) = rest.strip_prefix('(')?.split_once(')')?;
        let optional = plain_parts(optional);
        parts.push(Part::Optional {
            flag: flag?,
            length: optional.len(),
        });
        parts.extend(optional.into_iter().chain(plain_parts(rest)));
    }
    Some(parts)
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
        let mut is_known = false;
        for form in forms(stem, parameters.len()) {
            let Some(mut template) = Self::instantiate(module, &form, &results, parameters) else {
                is_known = true;
                continue;
            };
            let what = ["`", &name, "`"].concat();
            chip.require(&what, form.sm, form.ptx)?;
            if let Some((_, chips)) = table::SPECIFIC.iter().find(|row| form.text.contains(row.0)) {
                chip.require_one_of(&what, chips)?;
            }
            if let Some(operand) = form.block_group {
                let allowed = chip.require_one_of("a group of blocks", table::WITH_TENSOR_MEMORY);
                template.forbidden = allowed.err().map(|refusal| (operand, refusal));
            }
            return Ok(template);
        }
        Err(match is_known {
            true => format!("`{name}` is not supported with this type"),
            false => format!("the intrinsic `{name}` is not supported in PTX"),
        })
    }

    /// `None` if the types are not those of the form.
    fn instantiate(
        module: &Module,
        form: &Form,
        results: &[Type],
        parameters: &[Type],
    ) -> Option<Self> {
        let (result_codes, parameter_codes) = cut(&form.signature, b':')?;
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
        let class = overload.and_then(|ty| Class::of(module, ty));
        let text = fill(&form.text, |hole| match hole {
            b't' => float_suffix(module, overload?),
            b'b' => Some(class?.bits()),
            b'u' | b'i' => Some(class?.integer(hole == b'i')),
            b's' => space_suffix(space?),
            _ => None,
        });
        if text.contains('<') {
            return None;
        }
        let passing = |code: u8| match code {
            b'n' => Passing::Literal,
            b'a' | b'A'..=b'Z' => Passing::Register,
            _ => Passing::Any,
        };
        Some(Self {
            parts: parts(&text)?,
            forbidden: None,
            results: results
                .iter()
                .filter_map(|&ty| Class::of(module, ty))
                .collect(),
            parameters: parameter_codes.bytes().map(passing).collect(),
        })
    }
}
