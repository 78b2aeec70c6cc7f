//! The math, integer, common and geometric functions of `OpenCL.std`, and `printf`.

use super::{Name, Numbers, find, is_unsigned};
use crate::function::Writer;
use crate::layout::is_float;
use crate::words::{Id, Operands};
use ferrocast_ir::{Type, Value};
use ferrocast_target::spirv::UNIFORM_CONSTANT;
use spirv::OpenclStd100Op;

/// An instruction and its types. The first letter is the result: `f` floats, `i` integers, `n`
/// either. Each other letter is an argument:
///
/// | letter | argument |
/// |---|---|
/// | `=` | of the result's type; a scalar is repeated |
/// | `w` | 32-bit integers, with the result's lanes; a scalar is repeated |
/// | `*`, `W` | a pointer to one of those two |
/// | `f`, `i` | floats or integers of any type |
#[derive(Clone, Copy)]
pub struct Function(OpenclStd100Op, &'static str);

macro_rules! functions {
    ($($types:literal: $($name:ident)*,)*) => {
        &[$($((stringify!($name), Function(OpenclStd100Op::$name, $types)),)*)*]
    };
}

const FUNCTIONS: &[(&str, Function)] = functions! {
    "f=": acos acosh acospi asin asinh asinpi atan atanh atanpi cbrt ceil cos cosh cospi erfc erf
        exp exp2 exp10 expm1 fabs floor lgamma log log2 log10 log1p logb rint round rsqrt sin sinh
        sinpi sqrt tan tanh tanpi tgamma trunc half_cos half_exp half_exp2 half_exp10 half_log
        half_log2 half_log10 half_recip half_rsqrt half_sin half_sqrt half_tan native_cos native_exp
        native_exp2 native_exp10 native_log native_log2 native_log10 native_recip native_rsqrt
        native_sin native_sqrt native_tan degrees radians sign normalize fast_normalize,
    "f==": atan2 atan2pi copysign fdim fmax fmin fmod hypot maxmag minmag nextafter pow powr
        remainder half_divide half_powr native_divide native_powr fmax_common fmin_common step cross,
    "f===": fma mad fclamp mix smoothstep,
    "f=w": ldexp pown rootn,
    "f=*": fract modf sincos,
    "f=W": frexp lgamma_r,
    "f==W": remquo,
    "ff": length fast_length,
    "fff": distance fast_distance,
    "fi": nan,
    "if": ilogb,
    "i=": s_abs u_abs clz ctz popcount,
    "i==": s_abs_diff u_abs_diff s_add_sat u_add_sat s_sub_sat u_sub_sat s_hadd u_hadd s_rhadd
        u_rhadd s_max u_max s_min u_min s_mul_hi u_mul_hi s_mul24 u_mul24 rotate,
    "i===": s_clamp u_clamp s_mad_hi u_mad_hi s_mad_sat u_mad_sat s_mad24 u_mad24,
    "iii": s_upsample u_upsample,
    "n===": bitselect,
    "n==i": select,
    "nni": shuffle,
    "nnni": shuffle2,
    "i": printf,
};

/// The intrinsics that have the meaning of a function with another name.
const INTRINSICS: [(&str, &str); 5] = [
    ("lerp", "mix"),
    ("nclamp", "fclamp"),
    ("sclamp", "s_clamp"),
    ("uclamp", "u_clamp"),
    ("u_mul_hi", "u_mul_hi"),
];

pub fn recognize(name: Name, numbers: &Numbers) -> Option<Function> {
    let name = match name {
        Name::Spirv(name) => name
            .strip_prefix("ocl_")?
            .split("_R")
            .next()?
            .trim_end_matches('_'),
        Name::Intrinsic(name @ ("acos" | "asin" | "atan" | "atan2" | "cosh" | "sinh")) => name,
        Name::Intrinsic(stem) => match stem.strip_prefix("spv.")? {
            name @ ("cross" | "degrees" | "radians" | "distance" | "length" | "normalize"
            | "rsqrt" | "smoothstep" | "step") => name,
            name => find(&INTRINSICS, name)?,
        },
        Name::OpenCl("printf") => "printf",
        Name::OpenCl(name) => match (name, is_float(numbers.first()?.lane)) {
            ("min", true) => "fmin_common",
            ("max", true) => "fmax_common",
            ("clamp", true) => "fclamp",
            (_, true) => name,
            _ => {
                let prefix = if is_unsigned(numbers) { "u_" } else { "s_" };
                let row = FUNCTIONS
                    .iter()
                    .find(|row| row.0.strip_prefix(prefix) == Some(name));
                row.map_or(name, |row| row.0)
            }
        },
    };
    find(FUNCTIONS, name)
}

impl Writer<'_, '_> {
    fn is_of_class(&self, class: u8, ty: Type) -> bool {
        class != b'f' && self.has_integers(ty) || class != b'i' && self.has_floats(ty)
    }

    pub(super) fn library_call(
        &mut self,
        Function(op, types): Function,
        ty: Type,
        arguments: &[Value],
    ) -> Option<Id> {
        let (&result, letters) = types.as_bytes().split_first()?;
        if op == OpenclStd100Op::printf {
            return self.print(ty, arguments);
        }
        (self.is_of_class(result, ty) && letters.len() == arguments.len()).then_some(())?;
        let (lane, mut operands) = (self.module.types.scalar(ty), Operands::new());
        for (&letter, &argument) in letters.iter().zip(arguments) {
            let own = self.type_of(argument);
            operands.push(match letter {
                b'=' | b'w' => {
                    let fits =
                        self.lane_type(argument) == if letter == b'=' { lane } else { Type::I32 };
                    (fits && [1, self.lanes(ty)].contains(&self.lanes(own)))
                        .then(|| self.spread(argument, ty))?
                }
                b'*' | b'W' => {
                    self.space_of(argument)
                        .filter(|&space| space != UNIFORM_CONSTANT)?;
                    let pointee = self.shaped(ty, if letter == b'*' { lane } else { Type::I32 });
                    self.pointing_to(self.specific(argument), pointee)
                }
                _ => self.is_of_class(letter, own).then(|| self.id(argument))?,
            });
        }
        Some(match op {
            OpenclStd100Op::fmod => self.remainder(ty, operands[0], operands[1]),
            _ => self.library(op, ty, &operands),
        })
    }

    fn print(&mut self, ty: Type, arguments: &[Value]) -> Option<Id> {
        let (format, mut operands) = (self.specific(*arguments.first()?), Operands::new());
        if self.space_of(format)? != UNIFORM_CONSTANT {
            return Some(
                self.unit
                    .refuse("the format of `printf` must be in the constant address space"),
            );
        }
        operands.push(self.id(format));
        operands.extend(self.ids(&arguments[1..]));
        (ty == Type::I32).then(|| self.library(OpenclStd100Op::printf, ty, &operands))
    }
}
