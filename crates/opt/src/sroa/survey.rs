//! Finds out how each alloca is used.

use super::choices::chosen_index;
use ferrocast_analysis::{accessed_type, address_step, alloca_size, has_fixed_size};
use ferrocast_ir::{
    AttributeKind, Block, Body, Cfg, Intrinsic, Module, Op, Slot, Type, TypeKind, Value,
};
use rustc_hash::FxHashMap;
use std::cmp::Ordering;
use std::rc::Rc;

/// An access of more scalars than this keeps its alloca in memory.
const MOST_LEAVES: usize = 1024;

/// A scalar or vector within a value, and its offset.
pub type Leaf = (u64, Type);

/// The leaves of each type; `None` if it cannot be taken apart.
#[derive(Default)]
pub struct Leaves(FxHashMap<Type, Option<Rc<[Leaf]>>>);

impl Leaves {
    /// Types nest no deeper than the readers allow.
    pub fn of(&mut self, module: &Module, ty: Type) -> Option<Rc<[Leaf]>> {
        if let Some(known) = self.0.get(&ty) {
            return known.clone();
        }
        let leaves = self.gather(module, ty);
        self.0.insert(ty, leaves.clone());
        leaves
    }

    fn gather(&mut self, module: &Module, ty: Type) -> Option<Rc<[Leaf]>> {
        if !module.types.is_aggregate(ty) {
            return Some([(0, ty)].into());
        }
        let (count, mut leaves) = (
            module
                .types
                .member_count(ty)
                .filter(|&count| count <= MOST_LEAVES as u64)?,
            Vec::new(),
        );
        for at in 0..count {
            let start = module.member_offset(ty, at);
            leaves.extend(
                self.of(module, module.types.member(ty, at)?)?
                    .iter()
                    .map(|&(offset, ty)| (start + offset, ty)),
            );
            (leaves.len() <= MOST_LEAVES).then_some(())?;
        }
        Some(leaves.into())
    }
}

/// Whether a value of this type can be turned into an integer and back.
pub fn has_plain_bits(module: &Module, ty: Type) -> bool {
    let is_plain = match module.types[module.types.scalar(ty)] {
        TypeKind::Pointer(space) => !module.layout.non_integral_spaces.contains(&space),
        kind => matches!(kind, TypeKind::Int(_) | TypeKind::Float(_)),
    };
    is_plain && has_fixed_size(module, ty)
}

#[derive(Default)]
pub struct Candidate {
    pub ty: Type,
    pub size: u64,
    is_fixed: bool,
    /// The offset and type of its latest access, which most of the others repeat.
    latest: Option<(u32, Type)>,
    escapes: bool,
    is_read: bool,
    /// Whether some access is at an unknown offset, of an unknown size or partly out of bounds.
    pub is_irregular: bool,
    pub has_bulk_access: bool,
    holds_address: bool,
    /// Whether a select, a phi or an index that has two values stands between it and a use.
    is_chosen: bool,
    /// Whether a call reads it, so that its stores stay.
    pub is_observed: bool,
}

impl Candidate {
    pub fn is_never_read(&self) -> bool {
        !self.escapes && !self.is_read && !self.is_chosen && !self.is_observed
    }

    pub fn can_split(&self) -> bool {
        let is_blocked = self.escapes
            || self.is_irregular
            || self.is_chosen
            || self.is_observed && self.has_bulk_access;
        self.is_read && !is_blocked
    }

    pub fn waits_for_choices(&self) -> bool {
        self.is_chosen && !self.escapes && !self.is_irregular && !self.is_observed
    }
}

/// A pointer into a candidate.
#[derive(Clone, Copy)]
pub struct Pointer {
    pub candidate: u32,
    pub offset: u32,
}

const UNKNOWN: u32 = u32::MAX;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Slice {
    pub candidate: u32,
    pub start: u32,
    pub end: u32,
    pub ty: Type,
}

impl Slice {
    /// Leaves at one place go by what their types are, since handles depend on the threads. Only
    /// types that are never chosen between can tie.
    #[inline]
    fn compare(&self, other: &Self, module: &Module) -> Ordering {
        let place = |slice: &Self| (slice.candidate, slice.start, slice.end);
        let shape = |ty: Type| {
            let lane = match module.types[module.types.scalar(ty)] {
                TypeKind::Int(bits) => (0, bits),
                TypeKind::Float(format) => (1, format as u32),
                TypeKind::Pointer(space) => (2, space),
                _ => (3, 0),
            };
            (module.types.lanes(ty), lane, ty)
        };
        (place(self).cmp(&place(other))).then_with(|| shape(self.ty).cmp(&shape(other.ty)))
    }
}

#[derive(Default)]
pub struct Survey {
    pub candidates: Vec<Candidate>,
    pointers: Vec<Option<Pointer>>,
    /// Each leaf of each load and store, in order and once.
    pub slices: Vec<Slice>,
    /// The loads, stores and lifetime markers of candidates, block by block.
    pub accesses: Vec<(Block, Value)>,
    pub choices: Vec<Value>,
    pub leaves: Leaves,
}

/// The least size of an alloca that may be a candidate.
fn size_of(module: &Module, body: &Body, alloca: Value) -> Option<u64> {
    let inst = Some(body[alloca]).filter(|inst| inst.op == Op::Alloca && inst.detail < 64)?;
    let is_single = module.as_int(body.operand(alloca, 0)) == Some(1);
    let of_one =
        || Some(module.store_size(inst.element_type())).filter(|&size| is_single && size > 0);
    alloca_size(module, body, alloca).or_else(of_one)
}

/// Whether a call neither writes through an argument nor lets anything else do so later.
fn only_reads(module: &Module, body: &Body, call: Value, at: usize) -> bool {
    /// The right to write, by way of the result or otherwise.
    const WRITING_CAPTURES: u64 = 0x88;
    let declared = module
        .direct_callee(body, call)
        .map(|id| module[id].attributes);
    let lists = || {
        declared
            .into_iter()
            .chain([module.call_site(&body[call]).attributes])
    };
    let has = |kind| lists().any(|list| module.attributes.has_param(list, at, kind));
    let captures = |list| {
        module
            .attributes
            .int(list, Slot::Param(at), AttributeKind::Captures)
    };
    let reads = has(AttributeKind::ReadOnly)
        || has(AttributeKind::ReadNone)
        || lists().any(|list| !module.attributes.memory(list).may_write());
    at < module.arguments(body, call).len()
        && (has(AttributeKind::ByVal)
            || reads
                && lists()
                    .filter_map(captures)
                    .any(|bits| bits & WRITING_CAPTURES == 0))
}

impl Survey {
    pub fn new(module: &Module, body: &Body, cfg: &Cfg) -> Self {
        let mut survey = Self {
            pointers: vec![None; body.value_count()],
            accesses: Vec::with_capacity(body.value_count() / 2),
            ..Self::default()
        };
        for &alloca in &body[body.entry()].insts {
            if let Some(size) = size_of(module, body, alloca) {
                survey.pointers[alloca.index()] = Some(Pointer {
                    candidate: survey.candidates.len() as u32,
                    offset: 0,
                });
                survey.candidates.push(Candidate {
                    ty: body[alloca].element_type(),
                    size,
                    is_fixed: has_fixed_size(module, body[alloca].element_type()),
                    is_irregular: size >= i32::MAX as u64,
                    ..Candidate::default()
                });
            }
        }
        let mut phis = Vec::new();
        for &block in &cfg.order {
            for &value in &body[block].insts {
                if body[value].op == Op::Phi {
                    phis.push((block, value));
                } else {
                    survey.visit(module, body, block, value);
                }
            }
        }
        phis.into_iter()
            .for_each(|(block, phi)| survey.visit(module, body, block, phi));
        let mut whole = std::mem::take(&mut survey.slices);
        whole.sort_unstable();
        whole.dedup();
        whole
            .into_iter()
            .for_each(|slice| survey.add_leaves(module, slice));
        survey.slices.sort_unstable_by(|a, b| a.compare(b, module));
        survey.slices.dedup();
        survey
    }

    #[inline]
    pub fn pointer(&self, value: Value) -> Option<Pointer> {
        *self.pointers.get(value.index())?
    }

    pub fn candidate_of(&self, value: Value) -> Option<&Candidate> {
        self.pointer(value)
            .map(|pointer| &self.candidates[pointer.candidate as usize])
    }

    pub fn slices_of(&self, candidate: u32) -> &[Slice] {
        let rest = &self.slices[self
            .slices
            .partition_point(|slice| slice.candidate < candidate)..];
        &rest[..rest.partition_point(|slice| slice.candidate == candidate)]
    }

    pub fn frees_addresses(&self) -> bool {
        self.candidates.iter().any(|candidate| {
            candidate.holds_address && (candidate.can_split() || candidate.is_never_read())
        })
    }

    #[inline]
    fn visit(&mut self, module: &Module, body: &Body, block: Block, value: Value) {
        for (at, &operand) in body.operands(value).iter().enumerate() {
            if let Some(pointer) = self.pointer(operand)
                && self
                    .record_use(module, body, (block, value), at, pointer)
                    .is_none()
            {
                self.candidates[pointer.candidate as usize].escapes = true;
            }
        }
    }

    /// `None` if the pointer escapes.
    fn record_use(
        &mut self,
        module: &Module,
        body: &Body,
        (block, user): (Block, Value),
        at: usize,
        pointer: Pointer,
    ) -> Option<()> {
        let inst = &body[user];
        let candidate = &mut self.candidates[pointer.candidate as usize];
        if matches!((inst.op, at), (Op::Load, 0) | (Op::Store, 1))
            && inst.is_plain_access()
            && candidate.latest == Some((pointer.offset, accessed_type(module, body, user)))
        {
            candidate.is_read |= inst.op == Op::Load;
            self.accesses.push((block, user));
            return Some(());
        }
        let is_fixed = candidate.is_fixed;
        let is_choice = matches!(inst.op, Op::Select | Op::Phi)
            || inst.op == Op::GetElementPtr && chosen_index(module, body, user).is_some();
        let (is_read, size) = match inst.op {
            _ if is_choice && module.types.space(inst.ty).is_some() => {
                candidate.is_chosen = true;
                candidate.is_irregular |= pointer.offset == UNKNOWN;
                self.choices.push(user);
                return Some(());
            }
            Op::GetElementPtr | Op::AddrSpaceCast | Op::BitCast
                if module.types.space(inst.ty).is_some() =>
            {
                let step = if inst.op == Op::GetElementPtr {
                    address_step(module, body, user).and_then(|step| step.1)
                } else {
                    Some(0)
                };
                let moved = step
                    .filter(|_| pointer.offset != UNKNOWN)
                    .and_then(|step| u32::try_from(step.checked_add(pointer.offset.into())?).ok());
                self.pointers[user.index()] = Some(Pointer {
                    offset: moved.unwrap_or(UNKNOWN),
                    ..pointer
                });
                return Some(());
            }
            Op::Store if at == 0 => {
                let holder = self.pointer(body.operand(user, 1))?;
                self.candidates[holder.candidate as usize].holds_address = true;
                return None;
            }
            Op::Load | Op::Store if inst.is_plain_access() => {
                let ty = accessed_type(module, body, user);
                if is_fixed
                    && pointer.offset != UNKNOWN
                    && u64::from(pointer.offset) >= candidate.size
                {
                    return Some(());
                }
                let is_sized = if is_fixed {
                    has_fixed_size(module, ty)
                } else {
                    ty == candidate.ty
                };
                candidate.latest = Some((pointer.offset, ty));
                self.accesses.push((block, user));
                self.slices.push(Slice {
                    candidate: pointer.candidate,
                    start: pointer.offset,
                    end: 0,
                    ty,
                });
                (inst.op == Op::Load, is_sized.then(|| module.store_size(ty)))
            }
            Op::DebugRecord => return Some(()),
            Op::Call | Op::Invoke if module.intrinsic_of(body, user).is_none() => {
                candidate.is_observed = true;
                return only_reads(module, body, user, at).then_some(());
            }
            Op::Call => match module.intrinsic_of(body, user)? {
                Intrinsic::Assume => return Some(()),
                which if which.is_lifetime_marker() => {
                    self.accesses.push((block, user));
                    return Some(());
                }
                which if which.is_bulk() && module.as_int(body.operand(user, 3)) == Some(0) => {
                    self.candidates[pointer.candidate as usize].has_bulk_access = true;
                    (
                        at == 1,
                        module
                            .as_int(body.operand(user, 2))
                            .and_then(|length| length.try_into().ok())
                            .filter(|_| is_fixed),
                    )
                }
                _ => return None,
            },
            _ => return None,
        };
        let candidate = &mut self.candidates[pointer.candidate as usize];
        candidate.is_read |= is_read;
        candidate.is_irregular |= size
            .is_none_or(|size: u64| size.saturating_add(pointer.offset.into()) > candidate.size);
        Some(())
    }

    fn add_leaves(&mut self, module: &Module, whole: Slice) {
        let candidate = &mut self.candidates[whole.candidate as usize];
        if !candidate.can_split() {
            return;
        }
        if !module.types.is_aggregate(whole.ty) {
            let end = whole.start + module.store_size(whole.ty) as u32;
            return self.slices.push(Slice { end, ..whole });
        }
        let Some(leaves) = self.leaves.of(module, whole.ty) else {
            return candidate.is_irregular = true;
        };
        for &(offset, ty) in leaves.iter() {
            let start = whole.start + offset as u32;
            self.slices.push(Slice {
                start,
                end: start + module.store_size(ty) as u32,
                ty,
                ..whole
            });
        }
    }
}
