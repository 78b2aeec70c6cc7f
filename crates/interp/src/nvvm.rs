//! The `llvm.nvvm` intrinsics. Names are given without that prefix.

use crate::float::{self, Extreme, NEAREST};
use crate::grid::Meeting;
use crate::math::approximate;
use crate::thread::{Operands, Place, Status, Thread};
use crate::{Datum, Interpreter, Result, Scalar, State, unsupported};
use ferrocast_ir::{FloatFormat, Inst, Op, Type, is_one_type};
use ferrocast_target::nvptx;
use rustc_apfloat::{Float, Round};

/// A name such as `fma.rz.ftz.f`, taken apart.
struct Spelling<'a> {
    stem: &'a str,
    round: Round,
    flush: bool,
    is_unsigned: bool,
}

impl<'a> Spelling<'a> {
    /// `None` if the name has a modifier that is not known.
    fn of(name: &'a str) -> Option<Self> {
        let mut pieces = name.split('.');
        let mut spelling = Self {
            stem: pieces.next()?,
            round: NEAREST,
            flush: false,
            is_unsigned: false,
        };
        for piece in pieces {
            match piece {
                "rz" => spelling.round = Round::TowardZero,
                "rm" => spelling.round = Round::TowardNegative,
                "rp" => spelling.round = Round::TowardPositive,
                "ftz" => spelling.flush = true,
                "us" | "ui" | "ull" => spelling.is_unsigned = true,
                "rn" | "approx" | "full" | "f" | "d" | "s" | "i" | "ll" => {}
                _ if is_one_type(piece) => {}
                _ => return None,
            }
        }
        Some(spelling)
    }
}

fn special_register(
    name: &str,
    Place {
        grid,
        block,
        thread,
    }: Place,
) -> Option<u32> {
    let (name, axis) = name.split_once('.').unwrap_or((name, ""));
    let axis = ["x", "y", "z"].iter().position(|&known| known == axis);
    Some(match name {
        "tid" => thread / grid.threads[..axis?].iter().product::<u32>() % grid.threads[axis?],
        "ntid" => grid.threads[axis?],
        "ctaid" => block[axis?],
        "nctaid" => grid.blocks[axis?],
        "laneid" => thread % 32,
        "warpid" => thread / 32,
        "warpsize" => 32,
        "dynamic_smem_size" => grid.dynamic_shared,
        _ => return None,
    })
}

fn lane_mask(name: &str, thread: u32) -> Option<u32> {
    let (own, below) = (1 << (thread % 32), (1 << (thread % 32)) - 1);
    Some(match name {
        "lanemask.eq" => own,
        "lanemask.lt" => below,
        "lanemask.le" => below | own,
        "lanemask.gt" => !(below | own),
        "lanemask.ge" => !below,
        _ => return None,
    })
}

pub fn flushed(format: FloatFormat, value: Scalar) -> Scalar {
    const SUBNORMAL: u32 = 0x90;
    if float::class(format, &value) & SUBNORMAL == 0 {
        return value;
    }
    Scalar::new(value.low() & float::sign_bit(format)).depending_on(&value)
}

impl<'m> Interpreter<'m> {
    pub(crate) fn nvvm_call(
        &mut self,
        thread: &mut Thread<'m>,
        name: &str,
        inst: &Inst,
        arguments: Operands,
    ) -> Result<()> {
        if let Some(meeting) = Meeting::of(name, arguments.len()) {
            thread.status = Status::Waiting(meeting, arguments);
            return Ok(());
        }
        let unknown = || unsupported(format!("`llvm.nvvm.{name}`"));
        let result = if let Some(register) = name.strip_prefix("read.ptx.sreg.") {
            match special_register(register, thread.place)
                .or(lane_mask(register, thread.place.thread))
            {
                Some(value) => Datum::scalar(inst.ty, Scalar::new(value)),
                None => return unknown(),
            }
        } else if name.starts_with("membar.") || name.starts_with("fence.") || name == "nanosleep" {
            Datum::void()
        } else if arguments.is_empty() || arguments.iter().any(|argument| argument.lanes.is_empty())
        {
            return unknown();
        } else if name.starts_with("ldg.global.") || name.starts_with("ldu.global.") {
            self.load(inst.ty, &arguments[0], 1)?
        } else {
            self.lanewise(inst, &arguments, |this, lane| {
                let result = match this.nvvm_bits(name, &arguments) {
                    Some(result) => Some(result),
                    None => this.nvvm_float(name, inst.ty, &arguments, lane)?,
                };
                let result =
                    result.map_or_else(|| unsupported(format!("`llvm.nvvm.{name}`")), Ok)?;
                Ok(arguments.iter().fold(result, |result, argument| {
                    result.depending_on(argument.lane(lane))
                }))
            })?
        };
        self.finish_call(thread, result)
    }

    /// The intrinsics on integers, pointers and the halves of a double.
    fn nvvm_bits(&self, name: &str, arguments: &[Datum]) -> Option<Scalar> {
        let (first, width) = (arguments[0].first(), self.width(arguments[0].ty));
        let word = |index: usize| Some(arguments.get(index)?.first().low() as u64);
        let half = |bits: u32| {
            Scalar::new(bits).with_state(if first.state == State::Defined {
                first.state
            } else {
                State::Chosen
            })
        };
        let is_in = |space| Some(Scalar::new(self.is_in_window(first, nvptx::GENERIC, space)));
        match name {
            "d2i.lo" => return Some(half(word(0)? as u32)),
            "d2i.hi" => return Some(half((word(0)? >> 32) as u32)),
            "lohi.i2d" => return Some(Scalar::new(word(1)? << 32 | word(0)?)),
            "isspacep.global" => return is_in(nvptx::GLOBAL),
            "isspacep.shared" => return is_in(nvptx::SHARED),
            "isspacep.local" => return is_in(nvptx::LOCAL),
            "isspacep.const" => return is_in(nvptx::CONSTANT),
            "prmt" => {
                let (bytes, selectors) = ((word(1)? << 32 | word(0)?).to_le_bytes(), word(2)?);
                let picked = [0, 4, 8, 12].map(|shift| {
                    match (
                        bytes[(selectors >> shift & 7) as usize],
                        selectors >> shift & 8,
                    ) {
                        (byte, 0) => byte,
                        (byte, _) => 0xff * (byte >> 7),
                    }
                });
                return Some(Scalar::new(u32::from_le_bytes(picked)));
            }
            _ => {}
        }
        let spelling = Spelling::of(name)?;
        let number = |index: usize, width| {
            let value = Scalar::wrapped(arguments.get(index)?.first().bits.clone(), width);
            Some(if spelling.is_unsigned {
                value.bits
            } else {
                value.signed(width)
            })
        };
        let exact = match spelling.stem {
            "mulhi" => (number(0, width)? * number(1, width)?) >> width as usize,
            "mul24" => number(0, 24)? * number(1, 24)?,
            "sad" => {
                let difference = number(0, width)? - number(1, width)?;
                difference.signum() * difference + number(2, width)?
            }
            _ => return None,
        };
        Some(Scalar::wrapped(exact, width))
    }

    fn nvvm_float(
        &self,
        name: &str,
        ty: Type,
        arguments: &[Datum],
        lane: usize,
    ) -> Result<Option<Scalar>> {
        let Some(Spelling {
            stem, round, flush, ..
        }) = Spelling::of(name)
        else {
            return Ok(None);
        };
        let input = arguments[0].lane(lane);
        if let "i2f" | "i2d" | "ll2f" | "ll2d" | "ui2f" | "ui2d" | "ull2f" | "ull2d" = stem {
            let number = if stem.starts_with('u') {
                input.bits.clone()
            } else {
                input.signed(self.width(arguments[0].ty))
            };
            return Ok(Some(float::from_scaled(
                self.format(ty)?,
                &number,
                0,
                round,
            )));
        }
        let Ok(format) = self.format(arguments[0].ty) else {
            return Ok(None);
        };
        let prepare = |format, value: Scalar| if flush { flushed(format, value) } else { value };
        let operands: Vec<Scalar> = arguments
            .iter()
            .map(|argument| prepare(format, argument.lane(lane).clone()))
            .collect();
        let result = match (stem, operands.as_slice()) {
            ("f2i" | "f2ui" | "f2ll" | "f2ull" | "d2i" | "d2ui" | "d2ll" | "d2ull", [a]) => {
                let width = self.width(ty);
                // Only conversions that involve no 64-bit type turn NaN into zero.
                return Ok(Some(
                    match float::widen(format, a).is_nan() && (width == 64 || format.bits() == 64) {
                        true => Scalar::new(1u64 << (width - 1)),
                        false => float::to_saturated(format, a, round, !stem.contains('u'), width),
                    },
                ));
            }
            ("f2h", [a]) => {
                return Ok(Some(float::narrow(
                    FloatFormat::Half,
                    float::widen(format, a),
                    round,
                )));
            }
            ("d2f", [a]) => float::narrow(FloatFormat::Single, float::widen(format, a), round),
            ("add", [a, b]) => float::arithmetic(Op::FAdd, format, a, b, round),
            ("mul", [a, b]) => float::arithmetic(Op::FMul, format, a, b, round),
            ("div", [a, b]) => float::arithmetic(Op::FDiv, format, a, b, round),
            ("rcp", [a]) => {
                float::arithmetic(Op::FDiv, format, &float::from_host(format, 1.0), a, round)
            }
            ("fma", [a, b, c]) => float::fused(format, [a, b, c], round),
            ("sqrt", [a]) => float::square_root(format, a, round),
            ("fmin" | "fmax", [a, b]) => {
                float::extreme(Extreme::SkipNan, stem == "fmax", format, a, b)
            }
            // Unlike `llvm.fabs`, it may give any NaN for a NaN.
            ("fabs", [a]) if float::widen(format, a).is_nan() => {
                float::narrow(format, float::widen(format, a), round)
            }
            ("fabs", [a]) => float::with_sign(format, a, false),
            ("floor", [a]) => float::to_integral(format, a, Round::TowardNegative),
            ("ceil", [a]) => float::to_integral(format, a, Round::TowardPositive),
            ("trunc", [a]) => float::to_integral(format, a, Round::TowardZero),
            ("round", [a]) => float::to_integral(format, a, NEAREST),
            ("saturate", [a]) => {
                approximate(format, a, |x| if x > 0.0 { x.min(1.0) } else { 0.0 })?
            }
            ("rsqrt", [a]) => approximate(format, a, |x| 1.0 / x.sqrt())?,
            ("ex2", [a]) => approximate(format, a, libm::exp2)?,
            ("lg2", [a]) => approximate(format, a, libm::log2)?,
            ("sin", [a]) => approximate(format, a, libm::sin)?,
            ("cos", [a]) => approximate(format, a, libm::cos)?,
            ("tanh", [a]) => approximate(format, a, libm::tanh)?,
            _ => return Ok(None),
        };
        Ok(Some(prepare(self.format(ty)?, result)))
    }
}
