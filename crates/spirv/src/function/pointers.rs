//! Gives each pointer a pointee type, and casts it where a use wants another.

use super::{Slot, Writer};
use crate::unit::Unit;
use crate::words::{Id, Operands};
use ferrocast_analysis::{alloca_size, cast_source, member_holding};
use ferrocast_ir::{Body, Cfg, Diagnostic, Flags, Inst, Intrinsic, Op, Type, TypeKind, Value};
use ferrocast_target::spirv::{FUNCTION, GENERIC};
use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{Op as Spv, StorageClass};

const MOST_VARIABLES: usize = 524_287;

/// The casts that have been written, each with the number of its block.
#[derive(Default)]
pub struct Casts {
    made: FxHashMap<(Id, Id), (Id, u32)>,
    block: u32,
}

impl Casts {
    const ENTRY: u32 = 1;

    pub fn enter_block(&mut self) {
        self.block += 1;
    }
}

/// For each of the first `count` values, what its first use takes it to point to, or `void`.
pub fn wanted_pointees(unit: &Unit, body: &Body, count: usize) -> Vec<Type> {
    let mut wanted = vec![Type::VOID; count];
    for value in body.instructions().rev() {
        let inst = &body[value];
        let ty = match inst.op {
            Op::Load => inst.ty,
            Op::Store | Op::AtomicRmw | Op::CmpXchg => unit
                .module
                .type_of(body, body.operand(value, usize::from(inst.op != Op::Store))),
            Op::GetElementPtr if inst.element_type() != Type::I8 => inst.element_type(),
            _ => continue,
        };
        if let Some(slot) = wanted.get_mut(body.address(value).index()) {
            *slot = ty;
        }
    }
    wanted
}

impl Writer<'_, '_> {
    /// Without an id so far.
    pub(super) fn pointer_slot(&mut self, space: u32, pointee: Type) -> Slot {
        let stored = self.unit.stored(pointee);
        Slot {
            id: 0,
            ty: self.unit.pointer(space, stored),
            pointee,
        }
    }

    pub fn space_of(&self, pointer: Value) -> Option<u32> {
        self.module.types.space(self.type_of(pointer))
    }

    /// A pointer with the type that it has.
    pub fn slot(&mut self, pointer: Value) -> Slot {
        match self.slots.get(pointer.index()) {
            Some(&slot) if slot.ty != 0 => return slot,
            Some(&Slot { id, .. }) => {
                return Slot {
                    id,
                    ty: self.unit.ty(self.type_of(pointer)),
                    pointee: Type::I8,
                };
            }
            None => {}
        }
        let Some(global) = self
            .module
            .as_global(pointer)
            .map(|id| self.module.aliased(id))
        else {
            let id = self
                .unit
                .constant(pointer.as_const().expect("a constant"))
                .id;
            return Slot {
                id,
                ty: self.unit.ty(self.type_of(pointer)),
                pointee: Type::I8,
            };
        };
        let id = self.unit.variable(global);
        self.unit.written[self.function.index()]
            .mentions
            .push(global);
        let ty = self.unit.pointer(
            self.module[global].space,
            self.unit.written[global.index()].pointee,
        );
        let is_typed = id != 0 && !self.unit.images.contains_key(&global);
        Slot {
            id,
            ty,
            pointee: if is_typed {
                self.module[global].value_type
            } else {
                Type::VOID
            },
        }
    }

    fn is_null(&self, pointer: Value) -> bool {
        pointer.as_const().is_some_and(|constant| {
            self.module.is_zero(constant) || self.module.is_undefined(pointer)
        })
    }

    /// A pointer as one of type `ty`, which has its storage class.
    pub fn retyped(&mut self, pointer: Value, ty: Id) -> Id {
        if self.is_null(pointer) {
            return self.unit.null(ty);
        }
        let slot = self.slot(pointer);
        if slot.ty == ty {
            return slot.id;
        }
        match self.casts.made.get(&(slot.id, ty)) {
            Some(&(id, block)) if block == self.casts.block || block == Casts::ENTRY => id,
            _ => {
                let id = self.emit(Spv::Bitcast, ty, &[slot.id]);
                self.casts
                    .made
                    .insert((slot.id, ty), (id, self.casts.block));
                id
            }
        }
    }

    /// A pointer as one to the SPIR-V type `pointee`.
    pub fn pointing_to(&mut self, pointer: Value, pointee: Id) -> Id {
        let ty = self
            .unit
            .pointer(self.space_of(pointer).expect("a pointer"), pointee);
        self.retyped(pointer, ty)
    }

    /// The pointer that a generic one was cast from, or else itself.
    pub fn specific(&self, pointer: Value) -> Value {
        let source = cast_source(self.module, self.body, pointer);
        source
            .filter(|_| self.space_of(pointer) == Some(GENERIC))
            .unwrap_or(pointer)
    }

    /// What `result`, which is made from `source`, is best taken to point to.
    pub(super) fn pointee_for(&mut self, result: Value, source: Value) -> Type {
        let wanted = self.wanted[result.index()];
        let own = if self.is_null(source) {
            Type::VOID
        } else {
            self.slot(source).pointee
        };
        [wanted, own]
            .into_iter()
            .find(|&ty| ty != Type::VOID)
            .unwrap_or(Type::I8)
    }

    /// Declares the allocas, which SPIR-V wants at the start of the function.
    pub(super) fn variables(&mut self, cfg: &Cfg) -> Result<(), Diagnostic> {
        // A block in a cycle lies between the ends of some back edge.
        let (mut cycle_end, mut allocas, mut marked) = (None, Vec::new(), FxHashSet::default());
        for &block in &cfg.order {
            let position = cfg.position(block);
            cycle_end = cycle_end.max(
                cfg.predecessors(block)
                    .last()
                    .map(|&from| cfg.position(from)),
            );
            for &value in &self.body[block].insts {
                if self.body[value].op == Op::Alloca {
                    allocas.push(value);
                    self.unit
                        .limit("variables in a function", allocas.len(), MOST_VARIABLES);
                    self.variable(value, cycle_end >= Some(position));
                    self.unit.check(self.body[value].origin)?;
                } else if self.module.intrinsic_of(self.body, value)
                    == Some(Intrinsic::LifetimeStart)
                {
                    marked.extend(self.module.arguments(self.body, value).first().copied());
                }
            }
        }
        // Without a start, the vectorizer of Intel's CPU runtime loses the filling of an array.
        for alloca in allocas {
            let is_scalar = !self
                .module
                .types
                .is_aggregate(self.body[alloca].element_type())
                && self.module.as_int(self.body.operand(alloca, 0)) == Some(1);
            if !is_scalar && !marked.contains(&alloca) {
                self.perform(Spv::LifetimeStart, &[self.slots[alloca.index()].id, 0]);
            }
        }
        Ok(())
    }

    fn variable(&mut self, alloca: Value, may_repeat: bool) {
        let inst = &self.body[alloca];
        let count = self.module.as_int(self.body.operand(alloca, 0));
        let slot = match (count, alloca_size(self.module, self.body, alloca)) {
            _ if self.module.types.space(inst.ty) != Some(FUNCTION) => Slot::plain(
                self.unit
                    .refuse("an alloca must be in the private address space, 0"),
            ),
            (Some(1), _) if !may_repeat => self.pointer_slot(FUNCTION, inst.element_type()),
            (Some(count), Some(size)) if !may_repeat => {
                let stored = match self
                    .unit
                    .layouts
                    .is_natural(self.module, inst.element_type())
                {
                    true => (self.unit.stored(inst.element_type()), count as u64),
                    false => (self.unit.ty(Type::I8), size),
                };
                let array = self.unit.array(stored.0, stored.1.max(1));
                Slot {
                    id: 0,
                    ty: self.unit.pointer(FUNCTION, array),
                    pointee: Type::VOID,
                }
            }
            _ => Slot::plain(
                self.unit
                    .refuse("an alloca in OpenCL must have a constant size and be outside loops"),
            ),
        };
        let id = self.emit(Spv::Variable, slot.ty, &[StorageClass::Function as u32]);
        self.unit.align(id, inst.align());
        self.slots[alloca.index()] = Slot { id, ..slot };
    }

    pub(super) fn make_pointer(&mut self, value: Value, inst: &Inst, operands: &[Value]) -> Slot {
        let space = self.module.types.space(inst.ty).expect("a pointer");
        let pointee = match inst.op {
            Op::GetElementPtr => return self.step(value, inst, operands),
            Op::Freeze | Op::BitCast => return self.slot(operands[0]),
            Op::IntToPtr => Some(self.wanted[value.index()])
                .filter(|&ty| ty != Type::VOID)
                .unwrap_or(Type::I8),
            _ => self.pointee_for(value, operands[operands.len() - 1]),
        };
        let slot = self.pointer_slot(space, pointee);
        let id = match (inst.op, operands) {
            (Op::Select, &[condition, yes, no]) => {
                let operands = [
                    self.id(condition),
                    self.retyped(yes, slot.ty),
                    self.retyped(no, slot.ty),
                ];
                self.emit(Spv::Select, slot.ty, &operands)
            }
            (Op::IntToPtr, _) => {
                let number = self.id(operands[0]);
                self.emit(Spv::ConvertUToPtr, slot.ty, &[number])
            }
            _ => {
                let stored = self.unit.stored(pointee);
                self.in_space(operands[0], space, stored)
            }
        };
        Slot { id, ..slot }
    }

    /// A pointer cast to another space, in which it is known to be unless it is null.
    pub fn in_space(&mut self, pointer: Value, space: u32, pointee: Id) -> Id {
        use StorageClass::*;
        let ty = self.unit.pointer(space, pointee);
        if self.is_null(pointer) {
            return self.unit.null(ty);
        }
        let (home, mut id) = (
            self.space_of(pointer).expect("a pointer"),
            self.pointing_to(pointer, pointee),
        );
        let (from, to) = (
            self.unit.storage_class(home),
            self.unit.storage_class(space),
        );
        if from == to {
            return id;
        }
        if from == UniformConstant || to == UniformConstant {
            return self
                .unit
                .refuse("OpenCL cannot cast a pointer into or out of the constant address space");
        }
        if from != Generic {
            let generic = self.unit.pointer(GENERIC, pointee);
            id = self.emit(Spv::PtrCastToGeneric, generic, &[id]);
        }
        if to == Generic {
            id
        } else {
            self.emit(Spv::GenericCastToPtr, ty, &[id])
        }
    }

    fn step(&mut self, value: Value, inst: &Inst, operands: &[Value]) -> Slot {
        let (module, base, mut pointee) = (self.module, operands[0], inst.element_type());
        let mut is_in_bounds = inst.flags.has(Flags::INBOUNDS);
        let (mut source, mut chain) = (pointee, Operands::from_slice(&[0]));
        if let (Type::I8, &[_, bytes]) = (pointee, operands)
            && let Some(bytes) = module.as_signed(bytes)
            && let Some(typed) =
                self.typed_step(base, bytes as i64, self.wanted[value.index()], &mut chain)
        {
            (source, pointee) = typed;
            is_in_bounds &= bytes >= 0;
        } else {
            for (position, &index) in operands[1..].iter().enumerate() {
                let is_field =
                    position > 0 && matches!(module.types[pointee], TypeKind::Struct { .. });
                let field = if is_field {
                    module.as_int(index).unwrap_or(0) as u32
                } else {
                    0
                };
                chain.push(if is_field {
                    self.unit.word(field)
                } else {
                    self.index(index)
                });
                if position > 0 {
                    pointee = module
                        .types
                        .member(pointee, field.into())
                        .expect("a verified index");
                }
            }
        }
        if chain.len() == 1 {
            return self.slot(base);
        }
        let stored = self.unit.stored(source);
        chain[0] = self.pointing_to(base, stored);
        let slot = self.pointer_slot(module.types.space(inst.ty).expect("a pointer"), pointee);
        let op = if is_in_bounds {
            Spv::InBoundsPtrAccessChain
        } else {
            Spv::PtrAccessChain
        };
        Slot {
            id: self.emit(op, slot.ty, &chain),
            ..slot
        }
    }

    /// An index, which is signed.
    fn index(&mut self, index: Value) -> Id {
        match self.type_of(index) {
            Type::I1 => self.resize(index, Type::I32, true),
            _ => self.extended(index, true),
        }
    }

    /// Adds the indices that come to `bytes` to `chain`, in the type that `base` points to or else
    /// in the one that is wanted. Gives that type and the one at the end.
    fn typed_step(
        &mut self,
        base: Value,
        bytes: i64,
        wanted: Type,
        chain: &mut Operands,
    ) -> Option<(Type, Type)> {
        let (module, own) = (self.module, self.slot(base).pointee);
        let follow = |source: Type| {
            (source != Type::VOID && self.unit.layouts.is_natural(module, source)).then_some(())?;
            let size = i64::try_from(module.alloc_size(source))
                .ok()
                .filter(|&size| size > 0)?;
            let (mut ty, mut rest, mut path) =
                (source, bytes.rem_euclid(size) as u64, Operands::new());
            while ty != wanted
                && (rest > 0 || wanted != Type::VOID)
                && module.types.is_aggregate(ty)
            {
                let (at, within) = member_holding(module, ty, rest)?;
                (ty, rest) = (module.types.member(ty, at)?, within);
                path.push(i32::try_from(at).ok()? as u32);
            }
            (rest == 0).then_some((source, ty, bytes.div_euclid(size), path))
        };
        let (source, pointee, steps, path) = follow(own)
            .filter(|_| own != Type::I8)
            .or_else(|| follow(wanted))?;
        chain.push(
            self.unit
                .number(self.unit.environment.pointer_bits, steps as u64),
        );
        chain.extend(path.into_iter().map(|at| self.unit.word(at)));
        Some((source, pointee))
    }
}
