//! Intrinsics that are not arithmetic on the IR's own terms.

use super::{Outcome, Selector};
use crate::build::{Request, Term, Word, Words, ZERO, request};
use crate::builtins::Builtin;
use crate::code::{M0, Order, VCC};
use ferrocast_gcn::Op::{self, *};
use ferrocast_gcn::{Extra, Flags, Select, Traits, Unused};
use ferrocast_ir::{IntPredicate, Intrinsic, Type, Value};
use smallvec::SmallVec;

/// The traps that the runtime's handler knows.
const ABORT: i32 = 2;
const BREAKPOINT: i32 = 3;

/// The messages of gfx11 that a wave can send.
const INTERRUPT: i32 = 1;
const GET_DOORBELL: i32 = 128;
const GET_REAL_TIME: i32 = 131;

/// The `s_getreg` field of gfx11's 20-bit cycle counter.
const SHADER_CYCLES: i32 = 29 | 19 << 11;

pub(super) const MALFORMED: &str =
    "the intrinsic is declared with the wrong type, or lacks a constant argument";

pub(super) fn exactly<const N: usize>(arguments: &[Value]) -> Outcome<[Value; N]> {
    arguments.try_into().map_err(|_| MALFORMED.to_owned())
}

impl Selector<'_> {
    pub(super) fn unsupported(&self, call: Value) -> String {
        let callee = self
            .body
            .is(call, ferrocast_ir::Op::Call)
            .then(|| self.module.as_global(self.body.callee(call)))
            .flatten();
        let name = callee.map_or(self.body[call].op.name().into(), |callee| {
            self.module.symbols.text(self.module[callee].name)
        });
        format!("`{name}` is not supported on AMDGPU")
    }

    pub(super) fn immediate(&self, value: Value) -> Outcome<u32> {
        self.module
            .as_int(value)
            .map(|number| number as u32)
            .ok_or_else(|| MALFORMED.to_owned())
    }

    pub(super) fn sized_words(&mut self, value: Value, count: usize) -> Outcome<Words> {
        Some(self.words(value))
            .filter(|words| words.len() == count)
            .ok_or_else(|| MALFORMED.to_owned())
    }

    fn sources(&mut self, op: Op, arguments: &[Value]) -> Outcome<SmallVec<[Term; 3]>> {
        let descriptor = op.descriptor();
        if arguments.len() != descriptor.source_count() {
            return Err(MALFORMED.to_owned());
        }
        let source = |(&argument, slot): (&Value, &ferrocast_gcn::Slot)| match slot.ty {
            _ if self.word_count(self.ty(argument)) != usize::from(slot.dwords) => {
                Err(MALFORMED.to_owned())
            }
            ferrocast_gcn::Type::F16 | ferrocast_gcn::Type::F32 | ferrocast_gcn::Type::F64
                if op.format() == ferrocast_gcn::Format::Valu =>
            {
                Ok(self.term(argument))
            }
            _ => Ok(self.pair(argument)),
        };
        arguments.iter().zip(&descriptor.src).map(source).collect()
    }

    pub(super) fn alu(&mut self, mut form: Request, mut arguments: &[Value]) -> Outcome<Words> {
        if let [rest @ .., clamps] = arguments
            && rest.len() == form.op.descriptor().source_count()
        {
            (form, arguments) = (
                form.flags(Flags::CLAMP.when(self.immediate(*clamps)? != 0)),
                rest,
            );
        }
        let sources = self.sources(form.op, arguments)?;
        Ok(Words::from_slice(
            &self.b.alu(form, &sources).words[..form.op.descriptor().dst[0].dwords.into()],
        ))
    }

    fn by_size(&self, ops: [Option<Op>; 3], value: Value) -> Option<Op> {
        ops[[Type::HALF, Type::FLOAT, Type::DOUBLE]
            .iter()
            .position(|&ty| ty == self.ty(value))?]
    }

    fn divide_step(&mut self, builtin: Builtin, arguments: &[Value]) -> Outcome<Words> {
        let count = self
            .word_count(self.ty(*arguments.first().ok_or(MALFORMED)?))
            .clamp(1, 2);
        if builtin == Builtin::DivFmas {
            let [a, b, c, is_scaled] = exactly(arguments)?;
            let mask = self.mask(is_scaled);
            let form = Request {
                implicit: (VCC, &mask.words[..self.b.chip.mask_dwords().into()]),
                ..request([v_div_fmas_f32, v_div_fmas_f64][count - 1])
            };
            return self.alu(form, &[a, b, c]);
        }
        let [top, bottom, wants_top] = exactly(arguments)?;
        let [top, bottom] = [
            self.sized_words(top, count)?,
            self.sized_words(bottom, count)?,
        ]
        .map(|words| Term::of(&self.b.in_bank(&words, true)));
        let first = if self.immediate(wants_top)? != 0 {
            top
        } else {
            bottom
        };
        let [scaled, mask] = self.b.alu_both(
            [v_div_scale_f32, v_div_scale_f64][count - 1],
            &[first, bottom, top],
        );
        Ok(scaled.words[..count]
            .iter()
            .copied()
            .chain([self.b.zero_or_one(mask)])
            .collect())
    }

    fn unpack_fp8(&mut self, op: Op, arguments: &[Value]) -> Outcome<Words> {
        let [packed, part] = exactly(arguments)?;
        let (part, word) = (self.immediate(part)? as usize, self.sized_words(packed, 1)?);
        let select = if op.descriptor().dst[0].dwords == 2 {
            Select::ALL[4 + (part & 1)]
        } else {
            Select::ALL[part & 3]
        };
        let extra = Extra::Sdwa {
            dst: Select::Dword,
            unused: Unused::Pad,
            src: [select, Select::Dword],
            sign_extend: 0,
        };
        Ok(self.b.emit(
            request(op).extra(if part == 0 { Extra::None } else { extra }),
            &[&word],
        ))
    }

    fn pack_fp8(&mut self, op: Op, arguments: &[Value]) -> Outcome<Words> {
        let [a, b, old, part] = exactly(arguments)?;
        let (old, part) = (self.sized_words(old, 1)?, self.immediate(part)? as u8);
        let mut form = request(op).over(&old);
        form.modifiers.op_sel = if matches!(op, v_cvt_pk_fp8_f32 | v_cvt_pk_bf8_f32) {
            (part & 1) << 3
        } else {
            (part & 3) << 2
        };
        self.alu(form, &[a, b])
    }

    fn command(&mut self, op: Op, arguments: &[Value]) -> Outcome<Words> {
        if arguments.len() != usize::from(op.is(Traits::IMMEDIATE) && op != s_endpgm) {
            return Err(MALFORMED.to_owned());
        }
        // One wave has nobody to wait for.
        if op == s_barrier && self.settings.group_size <= self.b.chip.wave_size.into() {
            self.b.boundary();
            return Ok(Words::new());
        }
        let immediate = arguments
            .first()
            .map_or(Ok(0), |&argument| self.immediate(argument))?;
        Ok(self.b.emit(
            request(op)
                .offset(immediate as i32 & 0xffff)
                .order(Order::Fixed),
            &[],
        ))
    }

    fn send(&mut self, op: Op, immediate: i32, word: Word) {
        let (form, word) = (
            request(op).offset(immediate & 0xffff).order(Order::Fixed),
            [word],
        );
        match op {
            s_setreg_b32 => self.b.emit(form, &[&word]),
            _ => self.b.emit(
                Request {
                    implicit: (M0, &word),
                    ..form
                },
                &[],
            ),
        };
    }

    fn builtin(&mut self, value: Value, builtin: Builtin, arguments: &[Value]) -> Outcome<Words> {
        use Builtin::*;
        Ok(match builtin {
            Input(input) => self
                .define_input(value, input)?
                .words
                .into_iter()
                .filter(|&word| word != Word::Undefined)
                .collect(),
            // The image functions of AMD's library scale by this where coordinates are not normalized.
            Sized([_, Some(v_rcp_f32), _]) if matches!(*arguments, [x] if self.ty(x) == Type::FLOAT && self.pair(x) == 1f32.into()) => {
                self.words(arguments[0])
            }
            Alu(op) => self.alu(request(op), arguments)?,
            Sized(ops) => {
                let op = arguments
                    .first()
                    .and_then(|&first| self.by_size(ops, first));
                self.alu(
                    request(op.ok_or_else(|| self.unsupported(value))?),
                    arguments,
                )?
            }
            MixedSigns(op) => {
                let [a_is_signed, a, b_is_signed, b, sum, clamps] = exactly(arguments)?;
                let mut form = request(op);
                form.modifiers.neg = (self.immediate(a_is_signed)? & 1
                    | (self.immediate(b_is_signed)? & 1) << 1)
                    as u8;
                self.alu(form, &[a, b, sum, clamps])?
            }
            DivScale | DivFmas => self.divide_step(builtin, arguments)?,
            FromFp8(op) => self.unpack_fp8(op, arguments)?,
            ToFp8(op) => self.pack_fp8(op, arguments)?,
            Command(op) => self.command(op, arguments)?,
            Send(op) => {
                let [message, data] = exactly(arguments)?;
                let word = self.word(data);
                self.send(op, self.immediate(message)? as i32, word);
                Words::new()
            }
            Boundary => {
                self.b.boundary();
                Words::new()
            }
            Advice => Words::new(),
            WaveSize => Words::from_slice(&[u32::from(self.b.chip.wave_size).into()]),
            StaticLdsSize => Words::from_slice(&[self.unit.lds.size(self.id).0.into()]),
            MultiplyHigh => {
                let [a, b] = exactly(arguments)?.map(|argument| self.pair(argument));
                Words::from_slice(&self.b.mul_high_wide(a, b).words)
            }
            MakeResource => self.make_resource(value, arguments)?,
            ScalarBufferLoad => self.scalar_buffer_load(value, arguments)?,
            Buffer(buffer) => self.buffer(value, buffer, arguments)?,
            Image(op, dimension) => self.image(value, op, dimension, arguments)?,
            _ => self.across_lanes(value, builtin, arguments)?,
        })
    }

    /// `None` if the intrinsic gives no boolean.
    fn predicate(&mut self, builtin: Builtin, arguments: &[Value]) -> Outcome<Option<Term>> {
        Ok(Some(match builtin {
            Builtin::Class => {
                let [float, classes] = exactly(arguments)?;
                let classes = self.word(classes);
                self.class(float, classes)?
            }
            Builtin::IsInAperture { is_shared } => {
                let ([pointer], aperture) = (exactly(arguments)?, self.aperture(is_shared));
                let high = self.pair(pointer).high();
                self.b.compare(IntPredicate::Eq, high, aperture)
            }
            Builtin::InverseBallot => {
                // A copy, which is not known to be the same for all lanes.
                let ([mask], count) = (exactly(arguments)?, self.b.chip.mask_dwords().into());
                Term::of(
                    &self
                        .sized_words(mask, count)?
                        .into_iter()
                        .map(|word| self.b.copy(word, false))
                        .collect::<Words>(),
                )
            }
            Builtin::Same => {
                let [a, b] = exactly(arguments)?;
                self.same_words(a, b)
            }
            _ => return Ok(None),
        }))
    }

    fn trap(&mut self) {
        self.b.command(s_trap, ABORT);
        // gfx11 may pass over a trap, so the wave also rings the queue's doorbell and halts.
        if self.b.chip.is_gfx11() {
            let doorbell = self.b.emit(
                request(s_sendmsg_rtn_b32)
                    .offset(GET_DOORBELL)
                    .order(Order::Fixed),
                &[],
            )[0];
            let doorbell = self.b.and(doorbell, 0x3ff.into());
            let request = self.b.or(doorbell, 0x400.into());
            self.send(s_sendmsg, INTERRUPT, request);
            self.b.command(s_sethalt, 5);
        }
    }

    fn clock(&mut self, is_steady: bool) -> Term {
        let form = match (self.b.chip.is_gfx11(), is_steady) {
            (false, _) => request(if is_steady { s_memrealtime } else { s_memtime }),
            (true, true) => request(s_sendmsg_rtn_b64).offset(GET_REAL_TIME),
            (true, false) => request(s_getreg_b32).offset(SHADER_CYCLES),
        };
        let words = self.b.emit(form.order(Order::Fixed), &[]);
        Term::pair(words[0], words.get(1).copied().unwrap_or(ZERO))
    }

    pub(super) fn intrinsic(
        &mut self,
        value: Value,
        which: Intrinsic,
        arguments: &[Value],
    ) -> Outcome {
        use Intrinsic::*;
        match which {
            LifetimeStart | LifetimeEnd => {}
            Trap | UbsanTrap => self.trap(),
            DebugTrap => self.b.command(s_trap, BREAKPOINT),
            ReadCycleCounter | ReadSteadyCounter => {
                let time = self.clock(which == ReadSteadyCounter);
                return self.define_term(value, time);
            }
            StackSave => {
                let top = self.stack_top();
                return self.define_term(value, Term::pair(top, ZERO));
            }
            StackRestore => {
                let top = self.word(arguments[0]);
                self.set_stack_top(top);
            }
            _ => {
                let builtin = self.builtins.called_by(self.module, self.body, value);
                let (builtin, ty) = (
                    builtin.ok_or_else(|| self.unsupported(value))?,
                    self.body[value].ty,
                );
                if let Some(mask) = self.predicate(builtin, arguments)? {
                    return if ty == Type::I1 {
                        self.define_term(value, mask)
                    } else {
                        Err(MALFORMED.to_owned())
                    };
                }
                let words = self.builtin(value, builtin, arguments)?;
                return if words.len() == self.word_count(ty) {
                    self.define_stored(value, &words)
                } else {
                    Err(MALFORMED.to_owned())
                };
            }
        }
        Ok(())
    }
}
