//! What is in registers when a kernel or a shader starts, and what a shader leaves in them.

use super::calls::Register;
use super::{Outcome, Selector};
use crate::build::{Shift, Term, Word, Words, ZERO};
use crate::builtins::{Builtin, Input};
use crate::code::Order;
use crate::kernel;
use crate::settings::Kind;
use ferrocast_analysis::Facts;
use ferrocast_hsaco::{Resources, Role, Shader, Stage};
use ferrocast_ir::{AttributeKind, Op, Slot, Type, TypeKind, Value};
use rustc_hash::FxHashMap;

/// What the function was given.
#[derive(Default)]
pub struct Inputs {
    pub values: [Option<Term>; 11],
    /// All three work-item ids, ten bits each, if they came so.
    pub packed_ids: Option<Word>,
    /// In a kernel, where the hidden arguments start.
    hidden_start: Option<u32>,
    pub return_address: Words,
    /// Where to write a result that registers cannot hold.
    pub result_pointer: Option<Word>,
    /// The place of each alloca in the frame.
    pub slots: FxHashMap<Value, u32>,
    /// The values whose only use extends their sign, sorted.
    pub sign_extended: Vec<Value>,
}

impl Inputs {
    /// A place among a kernel's hidden arguments, from the start of all its arguments.
    pub fn hidden_offset(&self, pointer: Option<Builtin>, offset: i64) -> Option<(Words, i32)> {
        let start = self.hidden_start.filter(|_| {
            pointer == Some(Builtin::Input(Input::HiddenArguments)) && (0..256).contains(&offset)
        })?;
        Some((
            self.values[Input::Arguments as usize]?.words[..].into(),
            start as i32 + offset as i32,
        ))
    }
}

impl Selector<'_> {
    pub(super) fn greatest_id(&self, axis: usize) -> u32 {
        self.settings
            .required_size
            .map_or(self.settings.group_size, |sizes| sizes[axis].clamp(1, 1024))
            - 1
    }

    pub(super) fn input(&mut self, input: Input) -> Outcome<Term> {
        if let Some(axis) = Input::ITEMS.iter().position(|&item| item == input) {
            if self.greatest_id(axis) == 0 {
                return Ok(ZERO.into());
            }
            if let Some(packed) = self.inputs.packed_ids {
                let moved = self
                    .b
                    .shift(Shift::Right, packed, (10 * axis as u32).into());
                return Ok(self.b.extend(moved, 10, false).into());
            }
        }
        match (self.inputs.values[input as usize], self.inputs.hidden_start) {
            (Some(term), _) => Ok(term),
            (None, Some(start)) if input == Input::HiddenArguments => {
                let base = self.input(Input::Arguments)?;
                Ok(self.b.add_wide(base, Term::wide(start.into())))
            }
            _ => Err("a function of this calling convention is not given that value".to_owned()),
        }
    }

    pub(super) fn define_input(&mut self, value: Value, input: Input) -> Outcome<Term> {
        if let Some(axis) = Input::ITEMS.iter().position(|&item| item == input) {
            self.facts[value.index()] = Facts::between(0, self.greatest_id(axis).into(), 32);
        }
        self.input(input)
    }

    /// Reads a value from the kernel's arguments. Types nest no deeper than the readers allow.
    fn read_argument(
        &mut self,
        base: &[Word],
        ty: Type,
        offset: u64,
        words: &mut Words,
    ) -> Outcome {
        let types = &self.module.types;
        if types.is_aggregate(ty) {
            let mut members = 0..types.member_count(ty).unwrap_or(0);
            return members.try_for_each(|at| {
                self.read_argument(
                    base,
                    types.member(ty, at).expect("a member"),
                    offset + self.module.member_offset(ty, at),
                    words,
                )
            });
        }
        // Each part is a word, or a lane that is narrower and has a word to itself.
        let lane = self.module.bit_size(types.scalar(ty));
        let step = match types[ty] {
            TypeKind::Vector { .. } if self.packed_size(ty).is_none() && lane < 32 => lane,
            TypeKind::Vector { .. } if lane > 32 && !lane.is_multiple_of(32) => {
                return Err("AMDGPU cannot pass such a vector".to_owned());
            }
            _ => 32,
        };
        let end = offset * 8 + self.module.bit_size(ty);
        for start in (offset * 8..end).step_by(step as usize) {
            let (at, skipped) = (start as i32 / 32 * 4, (start % 32) as u32);
            let low = self.scalar_load(base, at, 1, Order::Load(0))[0];
            let crosses = u64::from(skipped) + step.min(end - start) > 32;
            let high = if crosses {
                self.scalar_load(base, at + 4, 1, Order::Load(0))[0]
            } else {
                ZERO
            };
            words.push(self.b.funnel(high, low, skipped.into()));
        }
        Ok(())
    }

    fn receive_launch(&mut self) -> Outcome<Role> {
        let (mut kernel, hidden) =
            kernel::describe(self.module, self.body, (self.id, self.settings), self.unit)?;
        let (needs, chip) = (self.unit.survey[self.id].needs, self.b.chip);
        let inputs = &mut kernel.inputs;
        (inputs.dispatch_ptr, inputs.queue_ptr, inputs.dispatch_id) = (
            needs.has(Input::Dispatch),
            needs.has(Input::Queue),
            needs.has(Input::DispatchId),
        );
        inputs.kernarg_segment_ptr = kernel.kernarg_size > 0 || needs.has(Input::Arguments);
        inputs.flat_scratch_init = !chip.architected_scratch;
        inputs.workgroup_id = Input::GROUPS.map(|group| needs.has(group) || group == Input::GroupX);
        inputs.last_work_item_id = (0..3)
            .rfind(|&axis| needs.has(Input::ITEMS[axis]) && self.greatest_id(axis) > 0)
            .unwrap_or(0) as u8;
        if chip.is_gfx11() {
            inputs.padding = 16 - inputs.given_sgprs() as u8;
        }
        let pointers = [
            (Input::Dispatch, inputs.dispatch_ptr),
            (Input::Queue, inputs.queue_ptr),
            (Input::Arguments, inputs.kernarg_segment_ptr),
            (Input::DispatchId, inputs.dispatch_id),
        ];
        let mut given = Vec::new();
        for (at, (input, _)) in (0..).zip(pointers.into_iter().filter(|pointer| pointer.1)) {
            self.inputs.values[input as usize] = Some(Term::of(&self.take(
                &mut given,
                Register::Scalar(2 * at),
                2,
            )));
        }
        let groups = Input::GROUPS
            .into_iter()
            .zip(inputs.workgroup_id)
            .filter(|group| group.1);
        for (at, (input, _)) in (inputs.user_sgprs() as u8..).zip(groups) {
            self.inputs.values[input as usize] =
                Some(Term::of(&self.take(&mut given, Register::Scalar(at), 1)));
        }
        let last = inputs.last_work_item_id;
        if chip.packed_work_item_ids && last > 0 {
            let packed = self.take(&mut given, Register::Vector(0), 1)[0];
            self.inputs.packed_ids = Some(self.b.narrowed(packed, 10 * u32::from(last + 1)));
        } else {
            for axis in 0..=last {
                let id = self.take(&mut given, Register::Vector(axis), 1)[0];
                self.inputs.values[Input::ITEMS[usize::from(axis)] as usize] =
                    Some(self.b.narrowed(id, 10).into());
            }
        }
        self.emit_entry(&given);
        self.inputs.hidden_start = Some(hidden).filter(|_| needs.has(Input::HiddenArguments));
        let base = self.inputs.values[Input::Arguments as usize].unwrap_or(Term::FALSE);
        for (parameter, argument) in self
            .body
            .parameters()
            .zip(&kernel.arguments)
            .filter(|pair| self.uses[pair.0.index()] > 0)
            .collect::<Vec<_>>()
        {
            let mut words = Words::new();
            if self.module.attributes.has_param(
                self.module[self.id].attributes,
                parameter.index(),
                AttributeKind::ByRef,
            ) {
                words.extend(
                    self.b
                        .add_wide(base, Term::wide(argument.offset.into()))
                        .words,
                );
            } else {
                self.read_argument(
                    &base.words,
                    self.body[parameter].ty,
                    argument.offset.into(),
                    &mut words,
                )?;
            }
            self.define_stored(parameter, &words)?;
        }
        Ok(Role::Kernel(Box::new(kernel)))
    }

    fn receive_stage(&mut self, mut stage: Stage) -> Outcome<Role> {
        if self.unit.survey[self.id].makes_calls() {
            return Err("a shader cannot make calls".to_owned());
        }
        self.check_sizes(self.module[self.id].value_type)?;
        let (mut given, mut next, mut received, mut varyings) =
            (Vec::new(), [0usize; 2], Vec::new(), 0u32);
        for parameter in self.body.parameters() {
            let is_scalar = self.module.attributes.has(
                self.module[self.id].attributes,
                Slot::Param(parameter.index()),
                AttributeKind::InReg,
            );
            let (count, first) = (
                self.register_count(self.body[parameter].ty),
                &mut next[usize::from(is_scalar)],
            );
            if *first + count > if is_scalar { 44 } else { 136 } {
                return Err("the shader has more arguments than fit in registers".to_owned());
            }
            let register = if is_scalar {
                Register::Scalar(*first as u8)
            } else {
                Register::Vector(*first as u8)
            };
            received.push(self.take(&mut given, register, count));
            *first += count;
            varyings += u32::from(!is_scalar);
        }
        if let Stage::Pixel { enabled, allocated } = &mut stage {
            // The hardware hangs unless it interpolates something.
            *allocated = (1 << varyings.clamp(1, 16)) - 1;
            *enabled = *allocated;
        }
        self.emit_entry(&given);
        self.body
            .parameters()
            .zip(received)
            .try_for_each(|(parameter, words)| self.define_passed(parameter, &words))?;
        Ok(Role::Shader(Box::new(Shader {
            stage,
            resources: Resources::default(),
        })))
    }

    pub(super) fn receive(&mut self) -> Outcome<Role> {
        let is_extension = |&value: &Value| {
            self.body[value].op == Op::SExt && self.is_used_once(self.body.operand(value, 0))
        };
        self.inputs.sign_extended = self
            .body
            .instructions()
            .filter(is_extension)
            .map(|value| self.body.operand(value, 0))
            .collect();
        self.inputs.sign_extended.sort_unstable();
        self.body
            .parameters()
            .for_each(|parameter| self.learn(parameter));
        match self.settings.kind {
            Kind::Kernel => self.receive_launch(),
            Kind::Shader(stage) => self.receive_stage(stage),
            Kind::Callable => self.receive_call().map(|()| Role::Callable),
        }
    }

    /// A shader's floats go to vector registers and the rest to scalar ones, each from the first on.
    pub(super) fn shader_results(&mut self, result: Value) -> Outcome<Vec<(Register, Word)>> {
        let mut words = self.passed_words(result, None).into_iter();
        let (mut next, mut placed) = ([0u8; 2], Vec::new());
        for ty in self.leaves(self.ty(result)) {
            let types = &self.module.types;
            let is_float = matches!(types[types.scalar(ty)], TypeKind::Float(_));
            for word in words.by_ref().take(self.register_count(ty)) {
                let number = &mut next[usize::from(is_float)];
                if *number == if is_float { 136 } else { 44 } {
                    return Err("the shader has more results than fit in registers".to_owned());
                }
                placed.push((
                    if is_float {
                        Register::Vector(*number)
                    } else {
                        Register::Scalar(*number)
                    },
                    word,
                ));
                *number += 1;
            }
        }
        Ok(placed)
    }
}
