//! Loads, stores, copies and atomic operations.

use super::Writer;
use crate::words::{Id, Operands};
use ferrocast_ir::{AttributeKind, Inst, MetaKind, Op, Ordering, RmwOp, Slot, Type, Value};
use ferrocast_target::spirv::{CROSS_WORKGROUP, WORKGROUP};
pub use spirv::Scope;
use spirv::{Capability, MemoryAccess, MemorySemantics, Op as Spv};

fn memory_operands(align: u64, is_volatile: bool, is_nontemporal: bool) -> [u32; 2] {
    let mut access = MemoryAccess::ALIGNED;
    access.set(MemoryAccess::VOLATILE, is_volatile);
    access.set(MemoryAccess::NONTEMPORAL, is_nontemporal);
    [access.bits(), align.min(1 << 31) as u32]
}

impl Writer<'_, '_> {
    pub(super) fn access(&mut self, inst: &Inst, operands: &[Value]) -> Id {
        if inst.aux != 0 && inst.access().ordering != Ordering::NotAtomic {
            return self.atomic(inst, operands);
        }
        let is_nontemporal = !inst.attachments.is_none()
            && self
                .module
                .metadata
                .attachment(inst.attachments, MetaKind::NONTEMPORAL)
                .is_some();
        let [access, align] = memory_operands(inst.align(), inst.aux != 0, is_nontemporal);
        match *operands {
            [address] => {
                let ty = self.unit.ty(inst.ty);
                let address = self.pointing_to(address, ty);
                self.emit(Spv::Load, ty, &[address, access, align])
            }
            _ => {
                let ty = self.unit.ty(self.type_of(operands[0]));
                let (address, value) = (self.pointing_to(operands[1], ty), self.id(operands[0]));
                self.perform(Spv::Store, &[address, value, access, align])
            }
        }
    }

    pub(super) fn copy(&mut self, call: Value, arguments: &[Value]) -> Id {
        if self.module.as_int(arguments[2]) == Some(0) || self.module.is_undefined(arguments[2]) {
            return 0;
        }
        let attributes = self.module.call_site(&self.body[call]).attributes;
        let align_of = |at| {
            self.module
                .attributes
                .int(attributes, Slot::Param(at), AttributeKind::Align)
        };
        let is_volatile = self.module.as_int(arguments[3]) != Some(0);
        let [access, align] = memory_operands(
            align_of(0).min(align_of(1)).unwrap_or(1),
            is_volatile,
            false,
        );
        let [to, from] = [0, 1].map(|at| self.slot(arguments[at]).id);
        let size = self.resize(arguments[2], self.unit.size_type(), false);
        self.perform(Spv::CopyMemorySized, &[to, from, size, access, align])
    }

    /// The kinds of memory that an ordered access orders: the IR's orderings cover all of it.
    pub fn all_memory() -> MemorySemantics {
        MemorySemantics::WORKGROUP_MEMORY | MemorySemantics::CROSS_WORKGROUP_MEMORY
    }

    /// OpenCL's atomic functions order only the memory that their object is in.
    pub fn memory_of(&self, pointer: Value) -> MemorySemantics {
        match self.space_of(pointer) {
            Some(WORKGROUP) => MemorySemantics::WORKGROUP_MEMORY,
            Some(CROSS_WORKGROUP) => MemorySemantics::CROSS_WORKGROUP_MEMORY,
            _ => Self::all_memory(),
        }
    }

    fn semantics(&mut self, ordering: Ordering) -> Id {
        let order = match ordering {
            Ordering::Acquire => MemorySemantics::ACQUIRE,
            Ordering::Release => MemorySemantics::RELEASE,
            Ordering::AcqRel => MemorySemantics::ACQUIRE_RELEASE,
            Ordering::SeqCst => MemorySemantics::SEQUENTIALLY_CONSISTENT,
            _ => return self.unit.word(0),
        };
        self.unit.word((order | Self::all_memory()).bits())
    }

    /// A scope that is not known is taken to be the widest.
    fn scope(&mut self, inst: &Inst) -> Id {
        let scope = match &self.module.symbols[self.module.sync_scope_name(inst.access().scope)] {
            b"singlethread" | b"work_item" => Scope::Invocation,
            b"subgroup" | b"sub_group" => Scope::Subgroup,
            b"workgroup" => Scope::Workgroup,
            b"device" => Scope::Device,
            _ => Scope::CrossDevice,
        };
        self.unit.word(scope as u32)
    }

    /// The address of an atomic object of type `ty`.
    pub fn atomic_address(&mut self, pointer: Value, ty: Type) -> Id {
        if ty == Type::I64 {
            self.unit.need(Capability::Int64Atomics);
        }
        let ty = self.unit.ty(ty);
        self.pointing_to(pointer, ty)
    }

    fn atomic(&mut self, inst: &Inst, operands: &[Value]) -> Id {
        let (mut access, scope) = (inst.access(), self.scope(inst));
        // SPIR-V lets a failed exchange order no more than a successful one.
        access.ordering = match (access.ordering, access.failure_ordering) {
            (Ordering::Release, Ordering::Acquire) => Ordering::AcqRel,
            (success, failure) => success.max(failure),
        };
        let semantics = self.semantics(access.ordering);
        let (pointer, values) = match (inst.op, operands) {
            (Op::Store, _) => (operands[1], &operands[..1]),
            (_, [pointer, values @ ..]) => (*pointer, values),
            _ => return self.perform(Spv::MemoryBarrier, &[scope, semantics]),
        };
        if self.space_of(pointer) == Some(ferrocast_target::spirv::UNIFORM_CONSTANT) {
            return self
                .unit
                .refuse("OpenCL has no atomic operations on constant memory");
        }
        let ty = values.first().map_or(inst.ty, |&value| self.type_of(value));
        let mut all = Operands::from_slice(&[self.atomic_address(pointer, ty), scope, semantics]);
        if inst.op == Op::CmpXchg {
            let (expected, new) = (self.id(values[0]), self.id(values[1]));
            all.extend([self.semantics(access.failure_ordering), new, expected]);
            let old = self.make(Spv::AtomicCompareExchange, ty, &all);
            let swapped = self.make(Spv::IEqual, Type::I1, &[old, expected]);
            return self.make(Spv::CompositeConstruct, inst.ty, &[old, swapped]);
        }
        all.extend(self.ids(values));
        let op = match (inst.op, access.operation) {
            (Op::Store, _) => return self.perform(Spv::AtomicStore, &all),
            (Op::Load, _) => Spv::AtomicLoad,
            (_, RmwOp::Xchg) => Spv::AtomicExchange,
            (_, RmwOp::Add) => Spv::AtomicIAdd,
            (_, RmwOp::Sub) => Spv::AtomicISub,
            (_, RmwOp::And) => Spv::AtomicAnd,
            (_, RmwOp::Or) => Spv::AtomicOr,
            (_, RmwOp::Xor) => Spv::AtomicXor,
            (_, RmwOp::Max) => Spv::AtomicSMax,
            (_, RmwOp::Min) => Spv::AtomicSMin,
            (_, RmwOp::UMax) => Spv::AtomicUMax,
            (_, RmwOp::UMin) => Spv::AtomicUMin,
            (_, other) => unreachable!("legalization expands `atomicrmw {}`", other.name()),
        };
        self.make(op, ty, &all)
    }
}
