//! Whether two accesses may touch the same bytes.

use crate::{Address, Effects, Knowledge, alloca_size, has_fixed_size, underlying_object};
use ferrocast_ir::{
    Attachments, AttributeKind, AttributeList, Body, GlobalKind, Linkage, Meta, MetaKind, Module,
    Op, Slot, Type, Value,
};

/// Bytes of memory.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    pub address: Address,
    /// [`Place::UNBOUNDED`] stands for any bytes of the object, before or after the address.
    pub size: u64,
    pub object: Value,
    pub space: u32,
    attachments: Attachments,
}

impl Place {
    pub const UNBOUNDED: u64 = u64::MAX;

    pub fn new(module: &Module, body: &Body, pointer: Value, size: u64) -> Self {
        let address = Address::of(module, body, pointer);
        let object = underlying_object(module, body, address.base);
        let space_of = |value| {
            module
                .types
                .space(module.types.scalar(module.type_of(body, value)))
        };
        // A cast changes no memory's space, and the lower number is nearly always the flat one.
        let space = space_of(pointer).max(space_of(object)).unwrap_or(0);
        Self {
            address,
            size,
            object,
            space,
            attachments: Attachments::NONE,
        }
    }

    /// What a load, store or atomic operation touches.
    pub fn of_access(module: &Module, body: &Body, access: Value) -> Self {
        let ty = accessed_type(module, body, access);
        let size = if has_fixed_size(module, ty) {
            module.store_size(ty)
        } else {
            Self::UNBOUNDED
        };
        Self {
            attachments: body[access].attachments,
            ..Self::new(module, body, body.address(access), size)
        }
    }

    /// How far into this place `inner` starts, if it lies wholly inside.
    pub fn offset_of(&self, inner: &Self) -> Option<u64> {
        let distance =
            u64::try_from(inner.address.offset.checked_sub(self.address.offset)?).ok()?;
        let inside = self.size != Self::UNBOUNDED && distance.checked_add(inner.size)? <= self.size;
        (inside && self.address.base == inner.address.base).then_some(distance)
    }
}

/// The type that a load, store or atomic operation moves.
#[inline]
pub fn accessed_type(module: &Module, body: &Body, access: Value) -> Type {
    match body[access].op {
        Op::Load | Op::AtomicRmw => body[access].ty,
        Op::Store => module.type_of(body, body.operand(access, 0)),
        _ => module.type_of(body, body.operand(access, 1)),
    }
}

/// Answers questions about the memory of one function.
#[derive(Clone, Copy)]
pub struct Aliasing<'a> {
    pub knowledge: &'a Knowledge,
    /// The function's own attributes.
    pub attributes: AttributeList,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Object {
    Stack,
    /// A `noalias` or `byval` parameter.
    Exclusive,
    Parameter,
    Variable,
    /// Declared variables may be one and the same, as all dynamic shared arrays are.
    DeclaredVariable,
    Unknown,
}

impl Aliasing<'_> {
    fn classify(&self, module: &Module, body: &Body, object: Value) -> Object {
        let has = |kind| {
            module
                .attributes
                .has_param(self.attributes, object.index(), kind)
        };
        match body.get(object).map(|inst| inst.op) {
            Some(Op::Alloca) => Object::Stack,
            Some(Op::Argument) if has(AttributeKind::NoAlias) || has(AttributeKind::ByVal) => {
                Object::Exclusive
            }
            Some(Op::Argument) => Object::Parameter,
            Some(_) => Object::Unknown,
            None => match module.as_global(object).map(|id| &module[id]) {
                Some(global) if matches!(global.kind, GlobalKind::Variable(_)) => {
                    // Numba defines its dynamic shared array, with no elements.
                    match global.is_declaration() || module.alloc_size(global.value_type) == 0 {
                        true => Object::DeclaredVariable,
                        false => Object::Variable,
                    }
                }
                _ => Object::Unknown,
            },
        }
    }

    pub fn may_overlap(&self, module: &Module, body: &Body, a: &Place, b: &Place) -> bool {
        if a.address.base == b.address.base && a.size.max(b.size) != Place::UNBOUNDED {
            let distance = b.address.offset.wrapping_sub(a.address.offset);
            return distance.unsigned_abs() < if distance < 0 { b.size } else { a.size };
        }
        if a.object != b.object {
            use Object::*;
            if self.knowledge.arch.are_disjoint(a.space, b.space) {
                return false;
            }
            match (
                self.classify(module, body, a.object),
                self.classify(module, body, b.object),
            ) {
                (Unknown, _) | (_, Unknown) | (DeclaredVariable, DeclaredVariable) => {}
                (Stack | Exclusive, _) | (_, Stack | Exclusive) => return false,
                (Parameter, _) | (_, Parameter) => {}
                _ => return false,
            }
        }
        a.attachments.is_none()
            || b.attachments.is_none()
            || !metadata_separates(module, a.attachments, b.attachments)
    }

    /// Whether nothing can change these bytes while the function runs.
    pub fn is_immutable(&self, module: &Module, place: &Place) -> bool {
        let variable = module
            .as_global(place.object)
            .and_then(|id| module[id].variable());
        self.knowledge.arch.is_read_only(place.space)
            || variable.is_some_and(|variable| variable.is_constant)
            || module
                .metadata
                .attachment(place.attachments, MetaKind::INVARIANT_LOAD)
                .is_some()
    }

    /// Whether an instruction that reads or writes memory may touch `place`.
    pub fn may_touch(
        &self,
        module: &Module,
        body: &Body,
        inst: Value,
        effects: Effects,
        place: &Place,
    ) -> bool {
        if effects.has_any(Effects::ANYWHERE) {
            return true;
        }
        if body[inst].op != Op::Call {
            return self.may_overlap(module, body, &Place::of_access(module, body, inst), place);
        }
        let is_bulk = module
            .intrinsic_of(body, inst)
            .is_some_and(|which| which.is_bulk());
        let length = is_bulk
            .then(|| module.as_int(body.operand(inst, 2)))
            .flatten();
        let size = length.map_or(Place::UNBOUNDED, |bytes| bytes as u64);
        module.arguments(body, inst).iter().any(|&argument| {
            let is_pointer = module
                .types
                .space(module.types.scalar(module.type_of(body, argument)))
                .is_some();
            is_pointer
                && self.may_overlap(
                    module,
                    body,
                    &Place::new(module, body, argument, size),
                    place,
                )
        })
    }

    /// Whether a load could run anywhere that its address is known without faulting.
    pub fn is_safe_to_load(&self, module: &Module, body: &Body, load: Value) -> bool {
        let Place {
            address: Address { base, offset },
            size,
            ..
        } = Place::of_access(module, body, load);
        let parameter = |kind| {
            module
                .attributes
                .int(self.attributes, Slot::Param(base.index()), kind)
        };
        let (extent, align) = match body.get(base).map(|inst| inst.op) {
            Some(Op::Alloca) => (alloca_size(module, body, base), Some(body[base].align())),
            Some(Op::Argument) => (
                parameter(AttributeKind::Dereferenceable),
                parameter(AttributeKind::Align),
            ),
            Some(_) => return false,
            None => match module.as_global(base).map(|id| &module[id]) {
                Some(global)
                    if global.variable().is_some() && global.linkage != Linkage::ExternWeak =>
                {
                    (Some(module.alloc_size(global.value_type)), global.align)
                }
                _ => return false,
            },
        };
        let end = u64::try_from(offset)
            .ok()
            .and_then(|start| start.checked_add(size));
        let aligned =
            ferrocast_ir::align_at(align.unwrap_or(1), offset as u64) >= body[load].align();
        aligned && end.is_some() && end <= extent && body[load].is_plain_access()
    }
}

/// How far type hierarchies and scope lists are searched.
const MOST_NODES: usize = 16;

fn metadata_separates(module: &Module, a: Attachments, b: Attachments) -> bool {
    let metadata = &module.metadata;
    let of = |list, kind| metadata.attachment(list, kind);
    let scopes_exclude = |inside, outside| match (
        of(inside, MetaKind::ALIAS_SCOPE),
        of(outside, MetaKind::NOALIAS),
    ) {
        (Some(scopes), Some(excluded)) => {
            let (scopes, excluded) = (metadata.operands(scopes), metadata.operands(excluded));
            let domain = |scope: Meta| metadata.operand(scope, 1);
            let covers = |chosen: &Meta| {
                scopes
                    .iter()
                    .all(|scope| domain(*scope) != domain(*chosen) || excluded.contains(scope))
            };
            scopes.len().max(excluded.len()) <= MOST_NODES && scopes.iter().any(covers)
        }
        _ => false,
    };
    let types_differ = match (of(a, MetaKind::TBAA), of(b, MetaKind::TBAA)) {
        (Some(a), Some(b)) => {
            access_types_differ(module, metadata.operand(a, 1), metadata.operand(b, 1))
        }
        _ => false,
    };
    types_differ || scopes_exclude(a, b) || scopes_exclude(b, a)
}

/// Whether two scalar types are in one hierarchy, and neither is an ancestor of the other.
fn access_types_differ(module: &Module, a: Meta, b: Meta) -> bool {
    let metadata = &module.metadata;
    let root_unless_reaching = |mut node: Meta, other: Meta| {
        for _ in 0..MOST_NODES {
            let is_scalar = metadata.as_string(metadata.operand(node, 0)).is_some()
                && metadata.operands(node).len() <= 3;
            if node == other || !is_scalar {
                return None;
            }
            match metadata.operand(node, 1) {
                Meta::NONE => return Some(node),
                parent => node = parent,
            }
        }
        None
    };
    root_unless_reaching(a, b).is_some_and(|root| root_unless_reaching(b, a) == Some(root))
}
