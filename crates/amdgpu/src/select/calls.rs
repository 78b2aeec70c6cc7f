//! Calls and returns, by the convention that LLVM and AMD's libraries use.

use super::stack::STACK_POINTER;
use super::{Outcome, Selector};
use crate::build::{Shift, Term, Word, Words, request};
use crate::builtins::Input;
use crate::code::{CALL, Details, END_WAVE, ENTRY, FALL_THROUGH, Order, RETURN};
use crate::settings::{Kind, kind};
use crate::survey::Needs;
use ferrocast_gcn::Op::s_mov_b32;
use ferrocast_ir::{
    AttributeKind, AttributeList, ConstKind, Slot, TailKind, Type, TypeKind, Value,
};
use ferrocast_mir::{Operand, Unit};
use smallvec::SmallVec;

#[derive(Clone, Copy)]
pub enum Register {
    Scalar(Unit),
    Vector(Unit),
}

const RETURN_ADDRESS: Unit = 30;
const PACKED_IDS: Unit = 31;
const RESULT_VGPRS: usize = 32;
/// Of one parameter or result, counting lanes and members at every depth.
const MOST_MEMBERS: u64 = 4 * ferrocast_lower::MOST_PARTS;

/// Each input that a callee may need, with its first SGPR and its words.
const INPUTS: [(Input, Unit, usize); 7] = [
    (Input::Dispatch, 4, 2),
    (Input::Queue, 6, 2),
    (Input::HiddenArguments, 8, 2),
    (Input::DispatchId, 10, 2),
    (Input::GroupX, 12, 1),
    (Input::GroupY, 13, 1),
    (Input::GroupZ, 14, 1),
];

pub fn is_preserved_sgpr(unit: Unit) -> bool {
    matches!(unit, 32..=39 | 48..=55 | 64..=71 | 80..=87 | 96..=105)
}

pub fn is_preserved_vgpr(unit: Unit) -> bool {
    unit >= 40 && unit & 8 != 0
}

/// Where one argument goes.
enum Passing {
    /// For each word: a register, or else an offset from the stack pointer.
    Words(Vec<Result<Register, u32>>),
    /// The offset and size of a copy of what it points to.
    Copy(u32, u32),
}

impl Selector<'_> {
    /// Legalization bounds only the values that are used, and a signature may name others.
    pub(super) fn check_sizes(&self, signature: Type) -> Outcome {
        let types = &self.module.types;
        let (result, parameters, _) = types.signature(signature).expect("a function's type");
        for &whole in parameters.iter().chain([&result]) {
            let (mut pending, mut left) =
                (SmallVec::<[Type; 8]>::from_slice(&[whole]), MOST_MEMBERS);
            while let Some(ty) = pending.pop() {
                let count = types.member_count(ty).unwrap_or(0);
                left = (left.checked_sub(count))
                    .ok_or("a parameter or result has too many scalars; keep it in memory")?;
                if types.is_aggregate(ty) {
                    pending.extend((0..count).filter_map(|at| types.member(ty, at)));
                }
            }
        }
        Ok(())
    }

    /// The scalars and vectors of a type, in order.
    pub(super) fn leaves(&self, ty: Type) -> Vec<Type> {
        let (mut pending, mut leaves, types) = (vec![ty], Vec::new(), &self.module.types);
        while let Some(ty) = pending.pop() {
            match types.is_aggregate(ty) {
                true => pending.extend(
                    (0..types.member_count(ty).unwrap_or(0))
                        .rev()
                        .filter_map(|at| types.member(ty, at)),
                ),
                false => leaves.push(ty),
            }
        }
        leaves
    }

    /// Bytes travel one to a register.
    fn byte_lanes(&self, ty: Type) -> Option<u32> {
        self.module
            .types
            .lanes(ty)
            .filter(|_| self.packed_size(ty) == Some(1))
    }

    pub(super) fn register_count(&mut self, ty: Type) -> usize {
        self.leaves(ty)
            .into_iter()
            .map(|leaf| {
                self.byte_lanes(leaf)
                    .map_or_else(|| self.word_count(leaf), |lanes| lanes as usize)
            })
            .sum()
    }

    /// `extension` says whether the receiver counts on the bits above a narrow integer being its sign.
    pub(super) fn passed_words(&mut self, value: Value, extension: Option<bool>) -> Words {
        if let (Some(signed), TypeKind::Int(..32)) = (extension, self.module.types[self.ty(value)])
        {
            return Words::from_slice(&[self.extended(value, signed)]);
        }
        let (words, mut passed) = (self.words(value), Words::new());
        let mut rest = &words[..];
        for leaf in self.leaves(self.ty(value)) {
            let own = rest
                .split_off(..self.word_count(leaf))
                .expect("the leaves have all the words");
            match self.byte_lanes(leaf) {
                Some(lanes) => passed.extend(
                    (0..lanes as usize).map(|at| self.b.lane(own[at / 4], at as u8 % 4, 1)),
                ),
                None => passed.extend_from_slice(own),
            }
        }
        passed
    }

    pub(super) fn define_passed(&mut self, value: Value, mut passed: &[Word]) -> Outcome {
        let mut words = Words::new();
        for leaf in self.leaves(self.ty(value)) {
            let own = passed
                .split_off(..self.register_count(leaf))
                .expect("a register for each word");
            match self.byte_lanes(leaf) {
                Some(_) => words.extend(own.chunks(4).map(|lanes| self.b.pack(lanes, 1))),
                None => words.extend_from_slice(own),
            }
        }
        self.define_stored(value, &words)
    }

    fn extension(&self, lists: [AttributeList; 2], slot: Slot) -> Option<bool> {
        let has = |kind| {
            lists
                .iter()
                .any(|&list| self.module.attributes.has(list, slot, kind))
        };
        (has(AttributeKind::SignExt) || has(AttributeKind::ZeroExt))
            .then(|| has(AttributeKind::SignExt))
    }

    /// Gives each argument's place, and the bytes that they take on the stack.
    fn place_arguments(
        &mut self,
        values: &[Value],
        lists: [AttributeList; 2],
        has_result_pointer: bool,
    ) -> Outcome<(Vec<Passing>, u32)> {
        let mut scalars = (0..4)
            .filter(|_| self.b.chip.architected_scratch)
            .chain(16..RETURN_ADDRESS)
            .map(Register::Scalar);
        let (mut vectors, mut end, mut places) = (
            (has_result_pointer.into()..PACKED_IDS).map(Register::Vector),
            0u64,
            Vec::new(),
        );
        for (at, &value) in values.iter().enumerate() {
            let (attributes, slot) = (&self.module.attributes, Slot::Param(at));
            if let Some(ty) = lists
                .iter()
                .find_map(|&list| attributes.ty(list, slot, AttributeKind::ByVal))
            {
                let align = lists
                    .iter()
                    .find_map(|&list| attributes.int(list, slot, AttributeKind::Align));
                let (start, size) = (
                    end.next_multiple_of(align.unwrap_or(self.module.abi_align(ty)).max(4)),
                    self.module.alloc_size(ty),
                );
                end = start.saturating_add(size.next_multiple_of(4));
                places.push(Passing::Copy(start as u32, size as u32));
            } else {
                let is_scalar = lists
                    .iter()
                    .any(|&list| attributes.has(list, slot, AttributeKind::InReg));
                let place = |_| {
                    is_scalar
                        .then(|| scalars.next())
                        .flatten()
                        .or_else(|| vectors.next())
                        .ok_or_else(|| {
                            end += 4;
                            end as u32 - 4
                        })
                };
                places.push(Passing::Words(
                    (0..self.register_count(self.ty(value)))
                        .map(place)
                        .collect(),
                ));
            }
            if end > 1 << 16 {
                return Err(
                    "a call's arguments are larger than the limit of 65536 bytes".to_owned(),
                );
            }
        }
        Ok((places, end as u32))
    }

    /// New words for what is in `count` registers from `first` on.
    pub(super) fn take(
        &mut self,
        given: &mut Vec<Operand>,
        first: Register,
        count: usize,
    ) -> Words {
        let (Register::Scalar(unit) | Register::Vector(unit)) = first;
        let words = self
            .b
            .new_words(matches!(first, Register::Vector(_)), count);
        given.extend(
            words
                .iter()
                .filter_map(|word| word.reg())
                .zip(unit..)
                .map(|(reg, unit)| Operand::write(reg).fixed(unit)),
        );
        words
    }

    fn give(&mut self, operands: &mut Vec<Operand>, register: Register, word: Word) {
        let (Register::Scalar(unit) | Register::Vector(unit)) = register;
        let is_vector = matches!(register, Register::Vector(_));
        let word = if word.reg().is_some() && word.is_vector() == is_vector {
            word
        } else {
            self.b.copy(word, is_vector)
        };
        operands.extend(word.reg().map(|reg| Operand::read(reg).fixed(unit)));
    }

    pub(super) fn emit_entry(&mut self, given: &[Operand]) {
        self.b.append(
            ENTRY,
            Details {
                order: Order::Fixed,
                ..Details::default()
            },
            given,
        );
    }

    /// Whether the result is too large for registers, so that a pointer for it comes first.
    fn check_signature(&mut self, signature: Type) -> Outcome<bool> {
        self.check_sizes(signature)?;
        let (result, _, is_variadic) = self
            .module
            .types
            .signature(signature)
            .expect("a function's type");
        match self.register_count(result) {
            _ if is_variadic => Err("variadic functions are not supported on AMDGPU".to_owned()),
            count => Ok(count > RESULT_VGPRS),
        }
    }

    pub(super) fn receive_call(&mut self) -> Outcome {
        let is_indirect = self.check_signature(self.module[self.id].value_type)?;
        let (needs, lists, mut given) = (
            self.unit.survey[self.id].needs,
            [self.module[self.id].attributes; 2],
            Vec::new(),
        );
        self.inputs.return_address = self.take(&mut given, Register::Scalar(RETURN_ADDRESS), 2);
        for (input, first, count) in INPUTS.into_iter().filter(|input| needs.has(input.0)) {
            self.inputs.values[input as usize] = Some(Term::of(&self.take(
                &mut given,
                Register::Scalar(first),
                count,
            )));
        }
        if Input::ITEMS.into_iter().any(|item| needs.has(item)) {
            self.inputs.packed_ids =
                Some(self.take(&mut given, Register::Vector(PACKED_IDS), 1)[0]);
        }
        let parameters: Vec<Value> = self.body.parameters().collect();
        self.inputs.result_pointer =
            is_indirect.then(|| self.take(&mut given, Register::Vector(0), 1)[0]);
        let (places, size) = self.place_arguments(&parameters, lists, is_indirect)?;
        self.reserve(size.into(), 4)?;
        let words = places.iter().flat_map(|place| {
            if let Passing::Words(words) = place {
                &words[..]
            } else {
                &[]
            }
        });
        let registers: Vec<Word> = words
            .flatten()
            .map(|&register| self.take(&mut given, register, 1)[0])
            .collect();
        self.emit_entry(&given);
        let (mut registers, base) = (registers.into_iter(), self.frame_base());
        for (parameter, place) in parameters.into_iter().zip(places) {
            let words: Words = match place {
                Passing::Copy(start, _) => {
                    self.inputs.slots.insert(parameter, start);
                    let base = self.b.copy(base, false);
                    Words::from_slice(&[self.b.add(base, start.into())])
                }
                Passing::Words(places) => {
                    let fetch = |place: Result<Register, u32>| {
                        place.map_or_else(
                            |offset| self.read_stack(base, offset, 4),
                            |_| Ok(registers.next().expect("it was taken")),
                        )
                    };
                    places.into_iter().map(fetch).collect::<Outcome<_>>()?
                }
            };
            match (
                self.extension(lists, Slot::Param(parameter.index())),
                self.module.types[self.ty(parameter)],
            ) {
                (Some(true), TypeKind::Int(bits @ ..32)) => self.b.note_signed(words[0], bits),
                (Some(false), TypeKind::Int(bits @ ..32)) => _ = self.b.narrowed(words[0], bits),
                _ => {}
            }
            self.define_passed(parameter, &words)?;
        }
        Ok(())
    }

    pub(super) fn ends_program(&self) -> bool {
        self.settings.kind != Kind::Callable
            && self
                .module
                .types
                .signature(self.module[self.id].value_type)
                .is_some_and(|signature| signature.0 == Type::VOID)
    }

    pub(super) fn leave(&mut self, result: Option<Value>) -> Outcome {
        let (mut operands, mut index) = (Vec::new(), 0);
        let results: Vec<(Register, Word)> = match (self.settings.kind, result) {
            (Kind::Callable, _) => {
                let extension = self.extension([self.module[self.id].attributes; 2], Slot::Return);
                let words = match (result, self.inputs.result_pointer) {
                    (Some(result), Some(pointer)) => {
                        self.write_result(pointer, result).map(|()| Words::new())?
                    }
                    (Some(result), None) => self.passed_words(result, extension),
                    (None, _) => Words::new(),
                };
                let address = (RETURN_ADDRESS..)
                    .map(Register::Scalar)
                    .zip(self.inputs.return_address.clone());
                address
                    .chain(
                        words
                            .into_iter()
                            .zip(0..)
                            .map(|(word, unit)| (Register::Vector(unit), word)),
                    )
                    .collect()
            }
            (_, Some(result)) => {
                index = FALL_THROUGH;
                self.shader_results(result)?
            }
            (_, None) => {
                index = END_WAVE;
                Vec::new()
            }
        };
        results
            .into_iter()
            .for_each(|(register, word)| self.give(&mut operands, register, word));
        self.b.append(
            RETURN,
            Details {
                index,
                order: Order::Fixed,
                ..Details::default()
            },
            &operands,
        );
        Ok(())
    }

    pub(super) fn stack_top(&mut self) -> Word {
        self.moves_stack = true;
        self.b
            .emit(request(s_mov_b32).order(Order::Fixed), &[&[STACK_POINTER]])[0]
    }

    pub(super) fn set_stack_top(&mut self, top: Word) {
        (self.moves_stack, self.has_dynamic_stack) = (true, true);
        self.b.emit_into(
            request(s_mov_b32).order(Order::Fixed),
            [&[STACK_POINTER], &[]],
            &[&[top]],
        );
    }

    fn packed_ids(&mut self, needs: Needs) -> Outcome<Word> {
        if let Some(packed) = self.inputs.packed_ids {
            return Ok(packed);
        }
        let mut packed = 0.into();
        for (axis, item) in (0..).zip(Input::ITEMS).filter(|item| needs.has(item.1)) {
            let id = self.input(item)?.low();
            let moved = self.b.shift(Shift::Left, id, (10 * axis).into());
            packed = self.b.or(packed, moved);
        }
        Ok(packed)
    }

    pub(super) fn call_function(&mut self, value: Value, arguments: &[Value]) -> Outcome {
        let (site, callee) = (
            self.module.call_site(&self.body[value]),
            self.body.callee(value),
        );
        if let Some(ConstKind::InlineAsm(assembly)) = self.module.const_kind(callee) {
            return self.inline_assembly(value, assembly, arguments);
        }
        let known = self
            .module
            .as_global(callee)
            .filter(|&id| self.module[id].function().is_some());
        if kind(site.convention) != Some(Kind::Callable)
            || known.is_some_and(|id| self.module[id].is_kernel())
            || site.tail == TailKind::MustTail
        {
            return Err(
                "AMDGPU makes only plain calls, of functions that are no entry points".to_owned(),
            );
        }
        let is_indirect = self.check_signature(site.signature)?;
        let lists = [
            site.attributes,
            known.map_or(AttributeList::EMPTY, |id| self.module[id].attributes),
        ];
        let (places, _) = self.place_arguments(arguments, lists, is_indirect)?;
        let (mut passed, ty) = (Vec::new(), self.body[value].ty);
        let result_slot = is_indirect
            .then(|| self.reserve(self.module.alloc_size(ty), 16))
            .transpose()?;
        if let Some(start) = result_slot {
            passed.push((
                Register::Vector(0),
                self.b.add(self.frame_base(), start.into()),
            ));
        }
        for (at, (&argument, place)) in arguments.iter().zip(places).enumerate() {
            match place {
                Passing::Copy(start, size) => self.copy_to_stack(argument, start, size)?,
                Passing::Words(places) => {
                    for (place, word) in places
                        .into_iter()
                        .zip(self.passed_words(argument, self.extension(lists, Slot::Param(at))))
                    {
                        match place {
                            Ok(register) => passed.push((register, word)),
                            Err(offset) => self.write_stack(STACK_POINTER, offset, 4, word)?,
                        }
                    }
                }
            }
        }
        let needs = known
            .and_then(|id| self.unit.survey.needs_of_defined(id))
            .unwrap_or(Needs::ALL);
        for (input, first, count) in INPUTS.into_iter().filter(|input| needs.has(input.0)) {
            passed.extend(
                (first..)
                    .map(Register::Scalar)
                    .zip(self.input(input)?.words)
                    .take(count),
            );
        }
        if Input::ITEMS.into_iter().any(|item| needs.has(item)) {
            passed.push((Register::Vector(PACKED_IDS), self.packed_ids(needs)?));
        }
        let (mut operands, count, target) = (
            Vec::new(),
            if is_indirect {
                0
            } else {
                self.register_count(ty)
            },
            self.wide_pointer(callee),
        );
        let target = self.b.in_bank(&target.words, false);
        self.b
            .push_tuple(&mut operands, &target, |reg, _| Operand::read(reg));
        passed
            .into_iter()
            .for_each(|(register, word)| self.give(&mut operands, register, word));
        let results = self.take(&mut operands, Register::Vector(0), count);
        self.b
            .append(
                CALL,
                Details {
                    order: Order::Fixed,
                    ..Details::default()
                },
                &operands,
            )
            .clobbers = 1;
        self.b.forget();
        self.moves_stack = true;
        match result_slot {
            Some(start) => self.read_result(start, value),
            None if count == 0 => Ok(()),
            None => self.define_passed(value, &results),
        }
    }
}
