//! `convert_*`, with rounding and saturation.

use super::{Name, Numbers, find, is_unsigned};
use crate::function::Writer;
use crate::words::Id;
use ferrocast_ir::{Type, Value};
use spirv::{Decoration, FPRoundingMode, Op};

#[derive(Clone, Copy)]
pub struct Conversion {
    is_from_signed: bool,
    is_to_signed: bool,
    saturates: bool,
    rounding: Option<FPRoundingMode>,
}

/// Whether each instruction takes a signed integer, and whether it gives one.
const INSTRUCTIONS: [(&str, (bool, bool)); 9] = [
    ("ConvertFToU", (false, false)),
    ("ConvertFToS", (false, true)),
    ("ConvertSToF", (true, false)),
    ("ConvertUToF", (false, false)),
    ("UConvert", (false, false)),
    ("SConvert", (true, true)),
    ("FConvert", (false, false)),
    ("SatConvertSToU", (true, false)),
    ("SatConvertUToS", (false, true)),
];

pub fn rounding(suffix: &str) -> Option<FPRoundingMode> {
    use FPRoundingMode::*;
    find(
        &[("rte", RTE), ("rtz", RTZ), ("rtp", RTP), ("rtn", RTN)],
        suffix,
    )
}

pub fn recognize(name: Name, numbers: &Numbers) -> Option<Conversion> {
    let (name, (is_from_signed, is_to_signed)) = match name {
        Name::OpenCl(name) => {
            let name = name.strip_prefix("convert_")?;
            let to = name
                .split('_')
                .next()?
                .trim_end_matches(|c: char| c.is_ascii_digit());
            let lanes = ["char", "short", "int", "long", "half", "float", "double"];
            (lanes.contains(&to.strip_prefix('u').unwrap_or(to)) && !numbers.is_empty())
                .then_some(())?;
            (name, (!is_unsigned(numbers), !to.starts_with('u')))
        }
        Name::Spirv(name) => (name, find(&INSTRUCTIONS, name.split('_').next()?)?),
        Name::Intrinsic(_) => return None,
    };
    Some(Conversion {
        is_from_signed,
        is_to_signed,
        saturates: name.starts_with("Sat") || name.split('_').any(|part| part == "sat"),
        rounding: name.split('_').find_map(rounding),
    })
}

impl Writer<'_, '_> {
    pub(super) fn conversion(
        &mut self,
        how: Conversion,
        to: Type,
        arguments: &[Value],
    ) -> Option<Id> {
        let &[value] = arguments else { return None };
        let (from, mut id) = (self.type_of(value), self.id(value));
        (self.has_numbers(from) && self.has_numbers(to) && self.lanes(from) == self.lanes(to))
            .then_some(())?;
        let narrows = self.module.bit_size(to) < self.module.bit_size(from);
        let (op, saturates, rounds) = match (self.has_floats(from), self.has_floats(to)) {
            (false, false) if how.saturates && how.is_from_signed != how.is_to_signed => (
                if how.is_from_signed {
                    Op::SatConvertSToU
                } else {
                    Op::SatConvertUToS
                },
                false,
                false,
            ),
            _ if from == to => return Some(id),
            (false, false) => (
                if how.is_from_signed {
                    Op::SConvert
                } else {
                    Op::UConvert
                },
                narrows,
                false,
            ),
            (false, true) => (
                if how.is_from_signed {
                    Op::ConvertSToF
                } else {
                    Op::ConvertUToF
                },
                false,
                true,
            ),
            (true, false) => (
                if how.is_to_signed {
                    Op::ConvertFToS
                } else {
                    Op::ConvertFToU
                },
                true,
                true,
            ),
            (true, true) => (Op::FConvert, false, narrows),
        };
        if op == Op::ConvertFToU
            && how.saturates
            && self.module.bit_size(self.module.types.scalar(to)) >= 32
        {
            // Intel's CPU runtime does not turn a NaN into zero here.
            let (bools, zero) = (self.shaped(from, Type::I1), self.unit.splat(from, 0));
            let is_positive = self.emit(Op::FOrdGreaterThan, bools, &[id, zero]);
            id = self.make(Op::Select, from, &[is_positive, id, zero]);
        }
        let result = self.make(op, to, &[id]);
        if saturates && how.saturates {
            self.unit
                .decorate(result, Decoration::SaturatedConversion, &[]);
        }
        if let Some(mode) = how.rounding.filter(|_| rounds) {
            self.unit
                .decorate(result, Decoration::FPRoundingMode, &[mode as u32]);
        }
        Some(result)
    }
}
