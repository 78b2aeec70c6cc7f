//! The `llvm.amdgcn` intrinsics. Names are given without that prefix.

use crate::float::{self, Extreme, NEAREST};
use crate::grid::{Grid, Meeting};
use crate::math::approximate;
use crate::nvvm::flushed;
use crate::thread::{Operands, Place, Status, Thread};
use crate::waves::Crossing;
use crate::{Datum, Interpreter, Result, Scalar, State, unsupported};
use ferrocast_ir::{FloatFormat, Inst, Type, is_one_type};
use ferrocast_target::amdgpu;
use rustc_apfloat::Round;

fn identity(
    stem: &[&str],
    Place {
        grid,
        block,
        thread,
    }: Place,
) -> Option<u32> {
    let axis = ["x", "y", "z"]
        .iter()
        .position(|known| stem.last() == Some(known))?;
    match stem[..stem.len() - 1] {
        ["workitem", "id"] => {
            Some(thread / grid.threads[..axis].iter().product::<u32>() % grid.threads[axis])
        }
        ["workgroup", "id"] => Some(block[axis]),
        _ => None,
    }
}

/// The intrinsics on 32-bit words.
fn on_words(stem: &[&str], words: &[u32], lane: u32) -> Option<u32> {
    let signed = |word: u32, width: u32| i64::from((word << (32 - width)) as i32 >> (32 - width));
    let below = (1u64 << lane) - 1;
    Some(match (stem, words) {
        (["mbcnt", "lo"], &[mask, sum]) => (mask & below as u32).count_ones().wrapping_add(sum),
        (["mbcnt", "hi"], &[mask, sum]) => {
            (mask & (below >> 32) as u32).count_ones().wrapping_add(sum)
        }
        (["mul", "u24"], &[a, b]) => (a & 0xff_ffff).wrapping_mul(b & 0xff_ffff),
        (["mul", "i24"], &[a, b]) => (signed(a, 24) * signed(b, 24)) as u32,
        (["mulhi", "u24"], &[a, b]) => {
            ((u64::from(a & 0xff_ffff) * u64::from(b & 0xff_ffff)) >> 32) as u32
        }
        (["mulhi", "i24"], &[a, b]) => ((signed(a, 24) * signed(b, 24)) >> 32) as u32,
        (["ubfe" | "sbfe"], &[_, _, width]) if width % 32 == 0 => 0,
        (["ubfe"], &[word, at, width]) => word >> (at % 32) & ((1 << (width % 32)) - 1),
        (["sbfe"], &[word, at, width]) => {
            signed((word as i32 >> (at % 32)) as u32, width % 32) as u32
        }
        (["alignbyte"], &[high, low, by]) => {
            ((u64::from(high) << 32 | u64::from(low)) >> (by % 4 * 8)) as u32
        }
        (["sad", "u8"], &[a, b, sum]) => (a.to_le_bytes().into_iter().zip(b.to_le_bytes()))
            .fold(sum, |sum, (a, b)| sum.wrapping_add(a.abs_diff(b).into())),
        (["perm"], &[high, low, selectors]) => {
            let bytes = (u64::from(high) << 32 | u64::from(low)).to_le_bytes();
            u32::from_le_bytes(selectors.to_le_bytes().map(|selector| {
                match usize::from(selector) {
                    at @ 0..8 => bytes[at],
                    at @ 8..12 => 0xff * (bytes[2 * at - 15] >> 7),
                    12 => 0,
                    _ => 0xff,
                }
            }))
        }
        _ => return None,
    })
}

impl<'m> Interpreter<'m> {
    /// Makes the dispatch packet and the hidden arguments of a launch.
    pub(crate) fn describe_dispatch(&mut self, grid: Grid) -> Result<()> {
        let (mut packet, mut hidden) = ([0; 64], [0; 256]);
        let is_used = |&axis: &usize| grid.blocks[axis] > 1 || grid.threads[axis] > 1;
        let dimensions = (0..3).rfind(is_used).unwrap_or(0) as u8 + 1;
        (packet[2], hidden[64]) = (dimensions, dimensions);
        for (axis, (threads, blocks)) in grid.threads.into_iter().zip(grid.blocks).enumerate() {
            packet[4 + 2 * axis..][..2].copy_from_slice(&(threads as u16).to_le_bytes());
            packet[12 + 4 * axis..][..4]
                .copy_from_slice(&threads.wrapping_mul(blocks).to_le_bytes());
            hidden[4 * axis..][..4].copy_from_slice(&blocks.to_le_bytes());
            hidden[12 + 2 * axis..][..2].copy_from_slice(&(threads as u16).to_le_bytes());
        }
        hidden[120..124].copy_from_slice(&grid.dynamic_shared.to_le_bytes());
        self.dispatch = [
            self.allocate(amdgpu::CONSTANT, &packet, 64)?,
            self.allocate(amdgpu::CONSTANT, &hidden, 8)?,
        ];
        Ok(())
    }

    pub(crate) fn amdgcn_call(
        &mut self,
        thread: &mut Thread<'m>,
        name: &str,
        inst: &Inst,
        arguments: Operands,
    ) -> Result<()> {
        let mut stem: Vec<&str> = name.split('.').collect();
        while stem
            .pop_if(|last| is_one_type(last) && *last != "i24")
            .is_some()
        {}
        let scalar = |scalar| Datum::scalar(inst.ty, scalar);
        let result = match (&stem[..], &arguments[..]) {
            _ if let Some(crossing) = Crossing::of(&stem, arguments.len()) => {
                thread.status = Status::InWave(crossing, arguments);
                return Ok(());
            }
            (["s", "barrier"], []) => {
                thread.status = Status::Waiting(Meeting::BARRIER, arguments);
                return Ok(());
            }
            (_, []) if let Some(id) = identity(&stem, thread.place) => scalar(Scalar::new(id)),
            (["wavefrontsize"], []) => scalar(Scalar::new(self.wave_size)),
            (["dispatch", "ptr"], []) => scalar(self.dispatch[0].clone()),
            (["implicitarg", "ptr"], []) => scalar(self.dispatch[1].clone()),
            (
                ["sched", ..] | ["iglp", "opt"] | ["s", "setprio" | "sleep" | "waitcnt" | "nop"],
                _,
            ) => Datum::void(),
            (["is", window @ ("shared" | "private")], [pointer]) => {
                let space = if *window == "shared" {
                    amdgpu::LOCAL
                } else {
                    amdgpu::PRIVATE
                };
                scalar(
                    Scalar::new(self.is_in_window(pointer.first(), amdgpu::FLAT, space))
                        .depending_on(pointer.first()),
                )
            }
            (["make", "buffer", "rsrc"], [base, stride, records, flags]) => {
                let [stride, records, flags] = [stride, records, flags].map(Datum::first);
                let bits = base.first().low()
                    | stride.low() << 48
                    | u128::from(records.low() as u32) << 64
                    | flags.low() << 96;
                let resource = Scalar {
                    bits: bits.into(),
                    ..base.first().clone()
                };
                scalar(resource.depending_on(stride).depending_on(records))
            }
            (["raw", "ptr", "buffer", "load"], [address @ .., _]) => {
                match self.place_in_buffer(address, inst.ty)? {
                    Some(pointer) => self.load(inst.ty, &pointer, 1)?,
                    None => self.datum_from_bytes(inst.ty, &[0; 64])?,
                }
            }
            (["raw", "ptr", "buffer", "store"], [value, address @ .., _]) => {
                if let Some(pointer) = self.place_in_buffer(address, value.ty)? {
                    self.store(value, &pointer, 1)?;
                }
                Datum::void()
            }
            _ if arguments.is_empty()
                || arguments.iter().any(|argument| argument.lanes.len() != 1) =>
            {
                return unsupported(format!("`llvm.amdgcn.{name}`"));
            }
            _ => {
                let lane = thread.place.thread % self.wave_size;
                self.lanewise(inst, &arguments, |this, part| {
                    let words: Vec<u32> = arguments
                        .iter()
                        .map(|argument| argument.first().low() as u32)
                        .collect();
                    let result =
                        match on_words(&stem, &words, lane).filter(|_| inst.ty == Type::I32) {
                            Some(word) => Some(Scalar::new(word)),
                            None => this.amdgcn_float(&stem, inst.ty, &arguments, part)?,
                        };
                    let result =
                        result.map_or_else(|| unsupported(format!("`llvm.amdgcn.{name}`")), Ok)?;
                    Ok(arguments.iter().fold(result, |result, argument| {
                        result.depending_on(argument.first())
                    }))
                })?
            }
        };
        self.finish_call(thread, result)
    }

    /// The address that a resource and two offsets give, or `None` if it is out of range.
    fn place_in_buffer(&mut self, address: &[Datum], ty: Type) -> Result<Option<Datum>> {
        let [resource, vector, scalar] = address else {
            return unsupported("a buffer access with these operands");
        };
        for part in address {
            self.rely_on(part.first(), "the address in a buffer")?;
        }
        let bits = resource.first().low();
        let (base, records) = (bits & ((1 << 48) - 1), bits >> 64 & u128::from(u32::MAX));
        let offset = vector.first().low() + scalar.first().low();
        match offset + u128::from(self.module.store_size(ty)) {
            _ if bits >> 48 & 0xffff != 0 => unsupported("buffers with a stride"),
            end if end <= records => Ok(Some(Datum::scalar(
                resource.ty,
                Scalar {
                    bits: (base + offset).into(),
                    ..resource.first().clone()
                },
            ))),
            _ if vector.first().low() >= records => Ok(None),
            _ => unsupported("an access that a buffer's range covers in part"),
        }
    }

    fn amdgcn_float(
        &self,
        stem: &[&str],
        ty: Type,
        arguments: &[Datum],
        part: usize,
    ) -> Result<Option<Scalar>> {
        let Ok(format) = self.format(arguments[0].ty) else {
            return Ok(None);
        };
        // These instructions have no subnormals in single precision.
        let flush = |value: Scalar| {
            if format == FloatFormat::Single {
                flushed(format, value)
            } else {
                value
            }
        };
        let estimate = |value: &Scalar, function: fn(f64) -> f64| {
            approximate(format, &flush(value.clone()), function).map(flush)
        };
        let extreme =
            |largest, a: &Scalar, b: &Scalar| float::extreme(Extreme::Num, largest, format, a, b);
        let operands: Vec<&Scalar> = arguments.iter().map(Datum::first).collect();
        let split = |a| crate::math::split_exponent(format, a, 32);
        Ok(Some(match (stem, &operands[..]) {
            (["rcp"], [a]) => estimate(a, f64::recip)?,
            (["sqrt"], [a]) => estimate(a, f64::sqrt)?,
            (["rsq"], [a]) => estimate(a, |x| x.sqrt().recip())?,
            (["exp2"], [a]) => estimate(a, libm::exp2)?,
            (["log"], [a]) => estimate(a, libm::log2)?,
            (["class"], [a, tests]) => {
                Scalar::new(float::class(format, a) & tests.low() as u32 != 0)
            }
            (["frexp", "mant"], [a]) => split(a)[0].clone(),
            (["frexp", "exp"], [a]) => match &split(a)[1] {
                exponent if exponent.state == State::Defined => {
                    Scalar::wrapped(exponent.signed(32), self.width(ty))
                }
                _ => Scalar::new(0),
            },
            (["fract"], [a]) => {
                let value = float::to_host(format, a);
                let (fraction, one) = (
                    float::from_host(format, value - value.floor()),
                    float::from_host(format, 1.0),
                );
                if fraction.bits == one.bits {
                    Scalar::new(one.low() - 1)
                } else {
                    fraction
                }
            }
            (["fmed3"], [a, b, c])
                if operands
                    .iter()
                    .any(|value| float::to_host(format, value).is_nan()) =>
            {
                extreme(false, &extreme(false, a, b), c)
            }
            (["fmed3"], [a, b, c]) => extreme(
                true,
                &extreme(false, a, b),
                &extreme(false, &extreme(true, a, b), c),
            ),
            (["cvt", "pkrtz"], [_, _]) => float::narrow(
                FloatFormat::Half,
                float::widen(format, operands[part % 2]),
                Round::TowardZero,
            ),
            (["fmul", "legacy"], [a, b])
                if operands
                    .iter()
                    .all(|value| float::to_host(format, value) != 0.0) =>
            {
                float::arithmetic(ferrocast_ir::Op::FMul, format, a, b, NEAREST)
            }
            (["fmul", "legacy"], [_, _]) => Scalar::new(0),
            _ => return Ok(None),
        }))
    }
}
