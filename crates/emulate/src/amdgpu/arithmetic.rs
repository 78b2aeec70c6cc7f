//! What each vector operation computes in one lane. A packed one does the same in each half.

use super::numbers::{
    self, Minifloat, Mode, bit_field, extend, is_nan, is_signaling, leading_sign_bits,
};
use crate::ieee::{Arithmetic, Format, Rounding};
use ferrocast_gcn::{Op, Traits, Type};

/// One lane's operands, after their modifiers.
#[derive(Clone, Copy)]
pub struct Lane {
    /// An operation that accumulates has its destination third.
    pub bits: [u64; 3],
    pub index: u32,
    /// The lane's bit of the mask that is read, and then of the one that is written.
    pub flag: bool,
    pub clamps: bool,
    pub op_sel: u8,
    pub neg: u8,
    pub mode: Mode,
    /// Of the first source, and of the result.
    pub format: Format,
    pub result: Format,
}

#[derive(Clone, Copy)]
pub enum Meaning {
    /// On numbers that are extended as the name says. It is exact, so that `clamp` can saturate and
    /// a carry can be told. The third source of one with a carry in is that carry.
    Integer(fn(i128, i128, i128) -> i128),
    /// It is rounded to the result's format, which must make it exact or harmless to round twice.
    Float(fn(f64, f64, f64) -> f64),
    /// The integer saturates, and a NaN gives zero.
    ToInteger(fn(f64) -> f64),
    /// The bits for less, equal, greater and unordered say when it holds.
    Compare(u8),
    Bits(fn(&mut Lane) -> u64),
}

pub struct Rule {
    pub meaning: Meaning,
    pub is_signed: bool,
    /// Whether it only moves or inspects bits, whatever the float mode says.
    pub keeps_subnormals: bool,
    /// Whether it flushes them, whatever the mode says.
    pub lacks_subnormals: bool,
    /// Whether it works on two halves or two floats, one at a time.
    pub is_packed: bool,
}

pub fn format_of(ty: Type) -> Option<Format> {
    Some(match ty {
        Type::F16 | Type::F16x2 => Format::Half,
        Type::Bf16 | Type::Bf16x2 => Format::BFloat,
        Type::F32 => Format::Single,
        Type::F64 => Format::Double,
        _ => return None,
    })
}

impl Rule {
    pub fn of(op: Op) -> Option<Self> {
        let (full, descriptor) = (op.name().strip_prefix("v_")?, op.descriptor());
        let name = full.strip_prefix("pk_").unwrap_or(full);
        let (stem, suffix) = name.rsplit_once('_')?;
        let is_float = suffix.starts_with('f') && descriptor.src[0].ty.is_float();
        let meaning = match stem.strip_prefix("cmp_").or(stem.strip_prefix("cmpx_")) {
            Some("class") => {
                Meaning::Bits(|x| x.bits[1] >> numbers::class(x.format, x.bits[0]) & 1)
            }
            Some(test) => Meaning::Compare(comparison(test)?),
            None if op.is(Traits::MIXED) => Meaning::Bits(if stem.starts_with("mad") {
                |x| x.unfused(x.bits)
            } else {
                |x| x.compute(Arithmetic::Fused, x.bits)
            }),
            None if stem.starts_with("cvt_") => conversion(&name[4..])?,
            None if stem.starts_with("dot") => Meaning::Bits(dot_product(name)?),
            None if is_float => float(stem, suffix)?,
            None => integer(stem, suffix)?,
        };
        let is_unfused =
            matches!(stem, "mad" | "mac" | "madmk" | "madak" | "mad_legacy") && is_float;
        Some(Self {
            meaning,
            is_signed: name
                .split('_')
                .find(|part| part.ends_with(['2', '4', '6']) && part.len() == 3)
                .is_some_and(|part| part.starts_with('i')),
            keeps_subnormals: matches!(stem, "cndmask" | "mov" | "div_fmas")
                || stem.ends_with("class"),
            lacks_subnormals: is_unfused || suffix == "f32" && op.is(Traits::TRANSCENDENTAL),
            is_packed: full != name,
        })
    }
}

fn comparison(test: &str) -> Option<u8> {
    let tests = [
        "f", "lt", "eq", "le", "gt", "lg", "ge", "o", "u", "nge", "nlg", "ngt", "nle", "neq",
        "nlt", "tru",
    ];
    let test = match test {
        "ne" => "lg",
        "t" => "tru",
        _ => test,
    };
    tests
        .iter()
        .position(|&known| known == test)
        .map(|bits| bits as u8)
}

impl Lane {
    fn values(&self) -> [f64; 3] {
        self.bits.map(|bits| self.format.value(bits))
    }

    pub fn round(&self, value: f64) -> u64 {
        self.result.round(value, self.mode.rounding(self.result))
    }

    fn compute(&self, operation: Arithmetic, operands: [u64; 3]) -> u64 {
        self.format
            .compute(operation, operands, self.mode.rounding(self.format))
    }

    fn subtract(&self, from: usize) -> u64 {
        self.compute(
            Arithmetic::Add,
            [self.bits[from], self.bits[1 - from] ^ self.format.sign(), 0],
        )
    }

    fn unfused(&self, operands: [u64; 3]) -> u64 {
        let product = self
            .format
            .flush(self.compute(Arithmetic::Multiply, operands));
        self.compute(Arithmetic::Add, [product, operands[2], 0])
    }

    /// The operands of a product in which zero times anything is zero.
    fn legacy(&self) -> [u64; 3] {
        let [a, b, _] = self.values();
        if a == 0.0 || b == 0.0 {
            [0, 0, self.bits[2]]
        } else {
            self.bits
        }
    }

    fn extreme(&self, a: u64, b: u64, wants_greater: bool) -> u64 {
        let format = self.format;
        match () {
            () if self.mode.is_ieee() && (is_signaling(format, a) || is_signaling(format, b)) => {
                format.nan()
            }
            () if is_nan(format, a) => b,
            () if is_nan(format, b)
                || format.value(a).total_cmp(&format.value(b)).is_gt() == wants_greater =>
            {
                a
            }
            () => b,
        }
    }

    fn extreme_of_three(&self, first: bool, second: bool) -> u64 {
        self.extreme(
            self.extreme(self.bits[0], self.bits[1], first),
            self.bits[2],
            second,
        )
    }

    fn median(&self) -> u64 {
        let [a, b, c] = self.bits;
        if self.bits.iter().any(|&bits| is_nan(self.format, bits)) {
            return self.extreme_of_three(false, false);
        }
        self.extreme(
            self.extreme(a, b, false),
            self.extreme(self.extreme(a, b, true), c, false),
            true,
        )
    }

    /// Converts the first two sources, and packs the results.
    fn pair(&self, convert: impl Fn(f64) -> u16) -> u64 {
        let [a, b, _] = self.values();
        u64::from(convert(a)) | u64::from(convert(b)) << 16
    }

    /// The old destination with `width` bits replaced at the `index`th place.
    fn insert(&self, index: u64, width: u64, value: u64) -> u64 {
        self.bits[2] & !(((1 << width) - 1) << (width * index)) | value << (width * index)
    }

    fn widen_pair(&self, format: Minifloat) -> u64 {
        let single = |shift: u8| {
            Format::Single.round(
                format.value((self.bits[0] >> (shift + 16 * (self.op_sel & 1))) as u8),
                Rounding::Even,
            )
        };
        numbers::canonical(Format::Single, single(0))
            | numbers::canonical(Format::Single, single(8)) << 32
    }

    fn narrow_pair(&self, format: Minifloat) -> u64 {
        let [a, b, _] = self
            .values()
            .map(|value| u64::from(format.round(value, None)));
        self.insert((self.op_sel >> 3).into(), 16, a | b << 8)
    }

    fn narrow_at_random(&self, format: Minifloat) -> u64 {
        let noise = self.bits[1] as f64 / (1u64 << 32) as f64;
        self.insert(
            (self.op_sel >> 2).into(),
            8,
            format.round(self.values()[0], Some(noise)).into(),
        )
    }

    fn float_dot(&self, element: Format) -> u64 {
        let part =
            |source: usize, half: u32| element.value(self.bits[source] >> (16 * half) & 0xffff);
        self.round(
            part(0, 0) * part(1, 0) + part(0, 1) * part(1, 1) + self.result.value(self.bits[2]),
        )
    }

    /// `signed` has a bit for each factor, and one for the sum.
    fn integer_dot(&self, width: u32, signed: u8) -> u64 {
        let part = |source: usize, at: u32| {
            extend(
                self.bits[source] >> (width * at),
                width,
                signed >> source & 1 == 1,
            )
        };
        let sum = (0..32 / width)
            .map(|at| part(0, at) * part(1, at))
            .sum::<i128>()
            + extend(self.bits[2], 32, signed & 4 != 0);
        (if self.clamps {
            saturate(sum, 32, signed & 4 != 0)
        } else {
            sum
        }) as u64
    }
}

pub fn saturate(value: i128, width: u32, is_signed: bool) -> i128 {
    let least = -(i128::from(is_signed) << (width - 1));
    value.clamp(least, least + (1 << width) - 1)
}

/// A cube map's face, its two coordinates there, and twice its major axis.
fn cube(x: f64, y: f64, z: f64) -> [f64; 4] {
    let flip = |value: f64, major: f64| if major < 0.0 { -value } else { value };
    let (face, major, s, t) = match () {
        () if z.abs() >= x.abs() && z.abs() >= y.abs() => (4.0, z, flip(x, z), -y),
        () if y.abs() >= x.abs() => (2.0, y, x, flip(z, y)),
        () => (0.0, x, flip(-z, x), -y),
    };
    [face + f64::from(major < 0.0), s, t, 2.0 * major]
}

/// The sine of an angle in whole turns, which is exact at the quarters.
fn sine(turns: f64) -> f64 {
    let near = turns - turns.round_ties_even();
    let folded = if near.abs() > 0.25 {
        0.5f64.copysign(near) - near
    } else {
        near
    };
    if turns == 0.0 {
        turns
    } else {
        (folded * std::f64::consts::TAU).sin()
    }
}

fn float(stem: &str, suffix: &str) -> Option<Meaning> {
    use Meaning::{Bits, Float};
    Some(match stem {
        "add" => Bits(|x| x.compute(Arithmetic::Add, x.bits)),
        "sub" => Bits(|x| x.subtract(0)),
        "subrev" => Bits(|x| x.subtract(1)),
        "mul" => Bits(|x| x.compute(Arithmetic::Multiply, x.bits)),
        "mul_legacy" => Bits(|x| x.compute(Arithmetic::Multiply, x.legacy())),
        "fma" | "fmac" | "fmamk" | "fmaak" | "fma_legacy" => {
            Bits(|x| x.compute(Arithmetic::Fused, x.bits))
        }
        "fma_dx9_zero" | "fmac_dx9_zero" => Bits(|x| x.compute(Arithmetic::Fused, x.legacy())),
        "mad_legacy" if suffix == "f32" => Bits(|x| x.unfused(x.legacy())),
        "mad" | "mac" | "madmk" | "madak" | "mad_legacy" => Bits(|x| x.unfused(x.bits)),
        "min" => Bits(|x| x.extreme(x.bits[0], x.bits[1], false)),
        "max" => Bits(|x| x.extreme(x.bits[0], x.bits[1], true)),
        "min3" => Bits(|x| x.extreme_of_three(false, false)),
        "max3" => Bits(|x| x.extreme_of_three(true, true)),
        "minmax" => Bits(|x| x.extreme_of_three(false, true)),
        "maxmin" => Bits(|x| x.extreme_of_three(true, false)),
        "med3" => Bits(|x| x.median()),
        "trunc" => Float(|a, _, _| a.trunc()),
        "ceil" => Float(|a, _, _| a.ceil()),
        "floor" => Float(|a, _, _| a.floor()),
        "rndne" => Float(|a, _, _| a.round_ties_even()),
        "fract" => Bits(|x| {
            let (a, one) = (x.values()[0], x.round(1.0));
            let fraction = x.round(a - a.floor());
            fraction - u64::from(fraction == one)
        }),
        "rcp" | "rcp_iflag" => Float(|a, _, _| 1.0 / a),
        "sqrt" => Float(|a, _, _| a.sqrt()),
        "rsq" => Float(|a, _, _| 1.0 / a.sqrt()),
        "exp" | "exp_legacy" => Float(|a, _, _| a.exp2()),
        "log" | "log_legacy" => Float(|a, _, _| a.log2()),
        "sin" => Float(|a, _, _| sine(a)),
        "cos" => Float(|a, _, _| sine(0.25 - a.fract().abs())),
        "ldexp" => Bits(|x| {
            let power = extend(
                x.bits[1],
                if x.format == Format::Half { 16 } else { 32 },
                true,
            );
            numbers::scale(
                x.format,
                x.values()[0],
                power as i32,
                x.mode.rounding(x.format),
            )
        }),
        "frexp_mant" => Bits(|x| {
            let value = x.values()[0];
            numbers::scale(
                x.format,
                value,
                -numbers::frexp_exponent(value),
                Rounding::Even,
            )
        }),
        "frexp_exp_i32" | "frexp_exp_i16" => {
            Bits(|x| numbers::frexp_exponent(x.values()[0]) as u64)
        }
        "div_scale" => Bits(|x| {
            let scaled;
            (scaled, x.flag) = numbers::scale_for_division(x.format, x.bits);
            scaled
        }),
        "div_fmas" => Bits(|x| {
            let bits = if x.flag {
                numbers::fuse_and_unscale(x.format, x.values())
            } else {
                x.compute(Arithmetic::Fused, x.bits)
            };
            if x.mode.flushes_results(x.format) {
                x.format.flush(bits)
            } else {
                bits
            }
        }),
        "div_fixup" | "div_fixup_legacy" => {
            Bits(|x| x.round(numbers::fix_quotient(x.format, x.values())))
        }
        "trig_preop" => Bits(|x| numbers::segment_of_two_over_pi(x.bits[0], x.bits[1] as u32 & 31)),
        "cubeid" => Float(|x, y, z| cube(x, y, z)[0]),
        "cubesc" => Float(|x, y, z| cube(x, y, z)[1]),
        "cubetc" => Float(|x, y, z| cube(x, y, z)[2]),
        "cubema" => Float(|x, y, z| cube(x, y, z)[3]),
        "pack_b32" => Bits(|x| x.bits[0] | x.bits[1] << 16),
        _ => return None,
    })
}

fn signed_norm(value: f64) -> f64 {
    (value.clamp(-1.0, 1.0) * 32767.0).round_ties_even()
}

fn unsigned_norm(value: f64) -> f64 {
    (value * 65535.0).round_ties_even()
}

fn conversion(name: &str) -> Option<Meaning> {
    use Meaning::{Bits, Float, Integer, ToInteger};
    Some(match name {
        "f16_f32" | "f32_f16" | "f32_f64" | "f64_f32" => Float(|a, _, _| a),
        "i32_f32" | "u32_f32" | "i32_f64" | "u32_f64" | "i16_f16" | "u16_f16" => {
            ToInteger(f64::trunc)
        }
        "rpi_i32_f32" => ToInteger(|a| (a + 0.5).floor()),
        "flr_i32_f32" => ToInteger(f64::floor),
        "norm_i16_f16" => ToInteger(signed_norm),
        "norm_u16_f16" => ToInteger(unsigned_norm),
        "f32_i32" | "f64_i32" => Bits(|x| x.round((x.bits[0] as i32).into())),
        "f32_u32" | "f64_u32" | "f16_u16" => Bits(|x| x.round(x.bits[0] as f64)),
        "f16_i16" => Bits(|x| x.round((x.bits[0] as i16).into())),
        "f32_ubyte0" => Bits(|x| x.round((x.bits[0] as u8).into())),
        "f32_ubyte1" => Bits(|x| x.round(((x.bits[0] >> 8) as u8).into())),
        "f32_ubyte2" => Bits(|x| x.round(((x.bits[0] >> 16) as u8).into())),
        "f32_ubyte3" => Bits(|x| x.round(((x.bits[0] >> 24) as u8).into())),
        "off_f32_i4" => Bits(|x| x.round(extend(x.bits[0], 4, true) as f64 / 16.0)),
        "i32_i16" | "u32_u16" => Integer(|a, _, _| a),
        "pk_u16_u32" => Integer(|a, b, _| a.min(0xffff) | b.min(0xffff) << 16),
        "pk_i16_i32" => {
            Integer(|a, b, _| saturate(a, 16, true) & 0xffff | saturate(b, 16, true) << 16)
        }
        "pk_u8_f32" => Bits(|x| {
            x.insert(
                x.bits[1] & 3,
                8,
                (x.values()[0].round_ties_even() as u8).into(),
            )
        }),
        "pkaccum_u8_f32" => conversion("pk_u8_f32")?,
        "pk_i16_f32" => Bits(|x| x.pair(|value| value as i16 as u16)),
        "pk_u16_f32" => Bits(|x| x.pair(|value| value as u16)),
        "pknorm_i16_f32" | "pknorm_i16_f16" => {
            Bits(|x| x.pair(|value| signed_norm(value) as i16 as u16))
        }
        "pknorm_u16_f32" | "pknorm_u16_f16" => {
            Bits(|x| x.pair(|value| unsigned_norm(value) as u16))
        }
        "pkrtz_f16_f32" => Bits(|x| {
            x.pair(|value| {
                numbers::canonical(Format::Half, Format::Half.round(value, Rounding::Zero)) as u16
            })
        }),
        "f32_fp8" => Bits(|x| x.round(Minifloat::FP8.value(x.bits[0] as u8))),
        "f32_bf8" => Bits(|x| x.round(Minifloat::BF8.value(x.bits[0] as u8))),
        "pk_f32_fp8" => Bits(|x| x.widen_pair(Minifloat::FP8)),
        "pk_f32_bf8" => Bits(|x| x.widen_pair(Minifloat::BF8)),
        "pk_fp8_f32" => Bits(|x| x.narrow_pair(Minifloat::FP8)),
        "pk_bf8_f32" => Bits(|x| x.narrow_pair(Minifloat::BF8)),
        "sr_fp8_f32" => Bits(|x| x.narrow_at_random(Minifloat::FP8)),
        "sr_bf8_f32" => Bits(|x| x.narrow_at_random(Minifloat::BF8)),
        _ => return None,
    })
}

fn dot_product(name: &str) -> Option<fn(&mut Lane) -> u64> {
    Some(match name.rsplit('_').next()? {
        "f16" => |x| x.float_dot(Format::Half),
        "bf16" => |x| x.float_dot(Format::BFloat),
        "i16" => |x| x.integer_dot(16, 7),
        "u16" => |x| x.integer_dot(16, 0),
        "i8" => |x| x.integer_dot(8, 7),
        "u8" => |x| x.integer_dot(8, 0),
        "iu8" => |x| x.integer_dot(8, x.neg | 4),
        "i4" => |x| x.integer_dot(4, 7),
        "u4" => |x| x.integer_dot(4, 0),
        "iu4" => |x| x.integer_dot(4, x.neg | 4),
        _ => return None,
    })
}

fn low_24(value: i128, is_signed: bool) -> i128 {
    extend(value as u64, 24, is_signed)
}

/// The sum of the distances between parts of `width` bits. A masked one passes over zeros of `b`.
fn distances(a: i128, b: i128, width: u32, is_masked: bool) -> i128 {
    let parts =
        (0..32 / width).map(|at| [a, b].map(|value| bit_field(value, width * at, width, false)));
    parts
        .filter(|[_, b]| !is_masked || *b != 0)
        .map(|[a, b]| (a - b).abs())
        .sum()
}

fn sliding_distances(a: i128, b: i128, sums: i128, is_masked: bool) -> i128 {
    (0..4)
        .map(|at| {
            ((distances(a >> (8 * at), b, 8, is_masked) + (sums >> (16 * at))) & 0xffff)
                << (16 * at)
        })
        .sum()
}

fn permute(a: i128, b: i128, selectors: i128) -> i128 {
    let bytes = a << 32 | b;
    let pick = |selector: i128| match selector {
        0..8 => bytes >> (8 * selector) & 0xff,
        8..12 => 0xff * (bytes >> (16 * (selector - 8) + 15) & 1),
        12 => 0,
        _ => 0xff,
    };
    (0..4)
        .map(|at| pick(selectors >> (8 * at) & 0xff) << (8 * at))
        .sum()
}

fn integer(stem: &str, suffix: &str) -> Option<Meaning> {
    use Meaning::{Bits, Integer};
    Some(Integer(match (stem, suffix) {
        ("cndmask", _) => return Some(Bits(|x| x.bits[usize::from(x.flag)])),
        ("mbcnt_lo_u32", _) => {
            return Some(Bits(|x| {
                u64::from((x.bits[0] & ((1 << x.index) - 1)).count_ones()) + x.bits[1]
            }));
        }
        ("mbcnt_hi_u32", _) => {
            return Some(Bits(|x| {
                u64::from((x.bits[0] << 32 & ((1 << x.index) - 1)).count_ones()) + x.bits[1]
            }));
        }
        ("mov" | "accvgpr_mov" | "accvgpr_read" | "accvgpr_write", _) => |a, _, _| a,
        ("add" | "add_co" | "addc_co" | "add3", _) => |a, b, c| a + b + c,
        ("sub" | "sub_co" | "subb_co", _) => |a, b, c| a - b - c,
        ("subrev" | "subrev_co" | "subbrev_co", _) => |a, b, c| b - a - c,
        ("mul_i32" | "mad_i32", "i24") => |a, b, c| low_24(a, true) * low_24(b, true) + c,
        ("mul_u32" | "mad_u32", "u24") => |a, b, c| low_24(a, false) * low_24(b, false) + c,
        ("mul_hi_i32", _) => |a, b, _| (low_24(a, true) * low_24(b, true)) >> 32,
        ("mul_hi_u32", _) => |a, b, _| (low_24(a, false) * low_24(b, false)) >> 32,
        ("mul_lo" | "mad" | "mad_legacy" | "mad_u32" | "mad_i32" | "mad_u64" | "mad_i64", _) => {
            |a, b, c| a * b + c
        }
        ("mul_hi", _) => |a, b, _| (a * b) >> 32,
        ("min", _) => |a, b, _| a.min(b),
        ("max", _) => |a, b, _| a.max(b),
        ("min3", _) => |a, b, c| a.min(b).min(c),
        ("max3", _) => |a, b, c| a.max(b).max(c),
        ("minmax", _) => |a, b, c| a.min(b).max(c),
        ("maxmin", _) => |a, b, c| a.max(b).min(c),
        ("med3", _) => |a, b, c| a.min(b).max(a.max(b).min(c)),
        ("lshlrev", "b16") => |a, b, _| b << (a & 15),
        ("lshlrev", "b32") => |a, b, _| b << (a & 31),
        ("lshlrev", _) => |a, b, _| b << (a & 63),
        ("lshrrev" | "ashrrev", "b16" | "i16") => |a, b, _| b >> (a & 15),
        ("lshrrev" | "ashrrev", "b32" | "i32") => |a, b, _| b >> (a & 31),
        ("lshrrev" | "ashrrev", _) => |a, b, _| b >> (a & 63),
        ("and", _) => |a, b, _| a & b,
        ("or" | "or3", _) => |a, b, c| a | b | c,
        ("xor" | "xor3", _) => |a, b, c| a ^ b ^ c,
        ("xnor", _) => |a, b, _| !(a ^ b),
        ("not", _) => |a, _, _| !a,
        ("and_or", _) => |a, b, c| a & b | c,
        ("xad", _) => |a, b, c| (a ^ b) + c,
        ("lshl_or", _) => |a, b, c| a << (b & 31) | c,
        ("lshl_add", "u32") => |a, b, c| (a << (b & 31)) + c,
        // The hardware shifts by at most four.
        ("lshl_add", _) => |a, b, c| (a << if b & 7 > 4 { 0 } else { b & 7 }) + c,
        ("add_lshl", _) => |a, b, c| (a + b) << (c & 31),
        ("bfrev", _) => |a, _, _| (a as u32).reverse_bits().into(),
        ("ffbh", "u32") => |a, _, _| {
            if a == 0 {
                -1
            } else {
                (a as u32).leading_zeros().into()
            }
        },
        ("ffbh", _) => |a, _, _| leading_sign_bits(a, 32),
        ("ffbl", _) => |a, _, _| {
            if a == 0 {
                -1
            } else {
                a.trailing_zeros().into()
            }
        },
        ("bcnt_u32", _) => |a, b, _| i128::from(a.count_ones()) + b,
        ("bfe", "u32") => |a, b, c| bit_field(a, b as u32 & 31, c as u32 & 31, false),
        ("bfe", _) => |a, b, c| bit_field(a, b as u32 & 31, c as u32 & 31, true),
        ("bfi", _) => |a, b, c| a & b | !a & c,
        ("bfm", _) => |a, b, _| ((1 << (a & 31)) - 1) << (b & 31),
        ("alignbit", _) => |a, b, c| (a << 32 | b) >> (c & 31),
        ("alignbyte", _) => |a, b, c| (a << 32 | b) >> (8 * (c & 3)),
        ("perm", _) => permute,
        ("lerp", _) => |a, b, c| {
            [0, 8, 16, 24]
                .map(|at| ((a >> at & 255) + (b >> at & 255) + (c >> at & 1)) >> 1 << at)
                .iter()
                .sum()
        },
        ("sad", "u8") => |a, b, c| distances(a, b, 8, false) + c,
        ("sad_hi", _) => |a, b, c| (distances(a, b, 8, false) << 16) + c,
        ("sad", "u16") => |a, b, c| distances(a, b, 16, false) + c,
        ("sad", _) => |a, b, c| (a - b).abs() + c,
        ("msad", _) => |a, b, c| distances(a, b, 8, true) + c,
        ("qsad_pk_u16", _) => |a, b, c| sliding_distances(a, b, c, false),
        ("mqsad_pk_u16", _) => |a, b, c| sliding_distances(a, b, c, true),
        ("sat_pk_u8", _) => |a, _, _| {
            saturate((a as i16).into(), 8, false)
                | saturate(((a >> 16) as i16).into(), 8, false) << 8
        },
        _ => return None,
    }))
}
