//! Atomic operations, and the cache bits, waits and invalidations of AMD's memory model.

use super::memory::Segment;
use super::{Outcome, Selector};
use crate::build::{Term, Word, Words, request};
use crate::code::{Order, Special};
use ferrocast_gcn::Op::{self, *};
use ferrocast_gcn::{Flags, Generation, Waits};
use ferrocast_ir::{
    Access, Inst, IntPredicate, MetaKind, Op as IrOp, Ordering, RmwOp, Type, Value,
};

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Scope {
    /// A wave's accesses stay in order by themselves.
    Wave,
    Group,
    Agent,
    System,
}

fn acquires(access: Access) -> bool {
    [access.ordering, access.failure_ordering]
        .iter()
        .any(|ordering| {
            matches!(
                ordering,
                Ordering::Acquire | Ordering::AcqRel | Ordering::SeqCst
            )
        })
}

/// The names of an update in memory and in LDS.
fn stems(operation: RmwOp) -> (&'static str, &'static str, char) {
    match operation {
        RmwOp::Xchg => ("swap", "wrxchg", 'b'),
        RmwOp::Add => ("add", "add", 'u'),
        RmwOp::Sub => ("sub", "sub", 'u'),
        RmwOp::And => ("and", "and", 'b'),
        RmwOp::Or => ("or", "or", 'b'),
        RmwOp::Xor => ("xor", "xor", 'b'),
        RmwOp::Max => ("smax", "max", 'i'),
        RmwOp::Min => ("smin", "min", 'i'),
        RmwOp::UMax => ("umax", "max", 'u'),
        RmwOp::UMin => ("umin", "min", 'u'),
        RmwOp::UIncWrap => ("inc", "inc", 'u'),
        RmwOp::UDecWrap => ("dec", "dec", 'u'),
        RmwOp::FAdd => ("add", "add", 'f'),
        _ => unreachable!("legalization has made it a loop"),
    }
}

impl Selector<'_> {
    fn scope(&self, access: Access) -> Outcome<Scope> {
        let name = self
            .module
            .symbols
            .text(self.module.sync_scope_name(access.scope));
        Ok(
            match name
                .strip_suffix("one-as")
                .map_or(&*name, |rest| rest.trim_end_matches('-'))
            {
                _ if access.ordering <= Ordering::Unordered => Scope::Wave,
                "singlethread" | "wavefront" => Scope::Wave,
                "workgroup" => Scope::Group,
                "agent" | "cluster" => Scope::Agent,
                "" => Scope::System,
                _ => return Err(format!("AMDGPU has no synchronization scope `{name}`")),
            },
        )
    }

    /// Whether the waves of a scope may have different vector caches.
    fn spans_caches(&self, scope: Scope) -> bool {
        scope >= Scope::Agent || scope == Scope::Group && !self.b.chip.cu_mode
    }

    fn wait_for_memory(&mut self, scope: Scope, with_stores: bool) {
        let (chip, none) = (self.b.chip, Waits::none(self.b.chip));
        // On gfx9 a workgroup's accesses go through one queue.
        let is_vector = scope >= Scope::Agent || chip.is_gfx11();
        self.b.command(
            s_waitcnt,
            Waits {
                vm: if is_vector { 0 } else { none.vm },
                lgkm: 0,
                ..none
            }
            .immediate(chip),
        );
        if with_stores {
            self.wait_for_stores();
        }
    }

    fn wait_for_stores(&mut self) {
        if self.b.chip.is_gfx11() {
            self.b.emit(
                request(s_waitcnt_vscnt).order(Order::Fixed),
                &[&[Word::Special(Special::Null)]],
            );
        }
    }

    fn cache_command(&mut self, op: Op, scope: Scope) {
        let flags = (Flags::SC1 | Flags::SC0.when(scope == Scope::System)).when(self.b.is_cdna());
        self.b
            .emit(request(op).flags(flags).order(Order::Fixed), &[]);
    }

    fn release(&mut self, scope: Scope) {
        if scope >= Scope::Agent && self.b.is_cdna() {
            self.cache_command(buffer_wbl2, scope);
        }
        self.wait_for_memory(scope, true);
    }

    fn invalidate(&mut self, scope: Scope) {
        let ops: &[Op] = match self.b.chip.generation {
            _ if !self.spans_caches(scope) => &[],
            Generation::Gfx9 => &[buffer_wbinvl1_vol],
            Generation::Gfx94 => &[buffer_inv],
            Generation::Gfx11 if scope == Scope::Group => &[buffer_gl0_inv],
            Generation::Gfx11 => &[buffer_gl1_inv, buffer_gl0_inv],
        };
        ops.iter().for_each(|&op| self.cache_command(op, scope));
    }

    pub(super) fn fence(&mut self, access: Access) -> Outcome {
        match self.scope(access)? {
            Scope::Wave => self.b.boundary(),
            scope if access.ordering == Ordering::Acquire => self.wait_for_memory(scope, true),
            scope => self.release(scope),
        }
        if acquires(access) {
            self.invalidate(self.scope(access)?);
        }
        Ok(())
    }

    fn cache_bits(&self, inst: &Inst, scope: Scope) -> Flags {
        let (is_load, is_volatile) = (inst.op == IrOp::Load, inst.access().volatile);
        let is_streamed = !is_volatile
            && scope == Scope::Wave
            && self
                .module
                .metadata
                .attachment(inst.attachments, MetaKind::NONTEMPORAL)
                .is_some();
        let misses = Flags::GLC.when(is_load && (is_volatile || self.spans_caches(scope)));
        match self.b.chip.generation {
            _ if !is_load && inst.op != IrOp::Store => {
                Flags::SC1.when(self.b.is_cdna() && scope == Scope::System)
            }
            Generation::Gfx9 => misses | (Flags::GLC | Flags::SLC).when(is_streamed),
            Generation::Gfx94 => {
                let scope = if is_volatile { Scope::System } else { scope };
                Flags::SC0.when(matches!(scope, Scope::Group | Scope::System))
                    | Flags::SC1.when(scope >= Scope::Agent)
                    | Flags::NT.when(is_streamed)
            }
            Generation::Gfx11 => {
                misses
                    | Flags::DLC.when(is_volatile)
                    | (Flags::SLC | Flags::DLC | Flags::GLC.when(!is_load)).when(is_streamed)
            }
        }
    }

    /// Writes what comes before an access, and gives its cache bits.
    pub(super) fn begin_access(&mut self, inst: &Inst, segment: Segment) -> Outcome<Flags> {
        if inst.aux == 0 && inst.attachments.is_none() {
            return Ok(Flags::NONE);
        }
        let (access, scope) = (inst.access(), self.scope(inst.access())?);
        let ordering = if access.failure_ordering == Ordering::SeqCst {
            Ordering::SeqCst
        } else {
            access.ordering
        };
        match inst.op {
            _ if scope == Scope::Wave || ordering < Ordering::Release => {}
            IrOp::Load => self.wait_for_memory(scope, true),
            _ => self.release(scope),
        }
        Ok(self.cache_bits(inst, scope).when(segment != Segment::Local))
    }

    pub(super) fn end_access(&mut self, inst: &Inst, segment: Segment) -> Outcome {
        if inst.aux == 0 {
            return Ok(());
        }
        let (access, scope) = (inst.access(), self.scope(inst.access())?);
        if scope > Scope::Wave && inst.op != IrOp::Store && acquires(access) {
            self.wait_for_memory(scope, inst.op != IrOp::Load);
            self.invalidate(scope);
        } else if access.volatile && segment != Segment::Local {
            self.wait_for_memory(Scope::System, inst.op != IrOp::Load);
        }
        Ok(())
    }

    fn update_op(&self, inst: &Inst, segment: Segment, bits: u32, returns: bool) -> Outcome<Op> {
        let swap = (
            "cmpswap",
            if self.b.chip.is_gfx11() {
                "cmpstore"
            } else {
                "cmpst"
            },
            'b',
        );
        let (stem, local_stem, kind) = if inst.op == IrOp::CmpXchg {
            swap
        } else {
            stems(inst.access().operation)
        };
        let prefix = if segment == Segment::Flat {
            "flat"
        } else {
            "global"
        };
        let name = match (segment, kind) {
            (Segment::Local, _) => format!(
                "ds_{local_stem}{}_{kind}{bits}",
                if returns { "_rtn" } else { "" }
            ),
            (_, 'f') => format!("{prefix}_atomic_{stem}_f{bits}"),
            _ => format!(
                "{prefix}_atomic_{stem}{}",
                if bits == 64 { "_x2" } else { "" }
            ),
        };
        Op::from_name(&name).ok_or_else(|| format!("AMDGPU has no `{name}`"))
    }

    pub(super) fn update(&mut self, value: Value, operands: &[Value]) -> Outcome {
        let (inst, segment) = (&self.body[value], self.segment(operands[0])?);
        let is_exchange = inst.op == IrOp::AtomicRmw && inst.access().operation == RmwOp::Xchg;
        let returns = self.uses[value.index()] > 0 || is_exchange && segment == Segment::Local;
        let (bits, first) = (self.bits(operands[1]), self.words(operands[1]));
        let new = operands.get(2).map_or(Words::new(), |&new| self.words(new));
        let (op, address) = (
            self.update_op(inst, segment, bits, returns)?,
            self.address(segment, operands[0]),
        );
        let form = request(op)
            .flags(self.begin_access(inst, segment)?)
            .order(Order::Fixed)
            .offset(address.offset);
        let data = [&new[..], &first[..]].concat();
        let sources = match segment {
            Segment::Local if new.is_empty() => [&address.vector[..], &first, &[]],
            Segment::Local if self.b.chip.is_gfx11() => [&address.vector[..], &new, &first],
            Segment::Local => [&address.vector[..], &first, &new],
            _ => [&address.vector[..], &data, &address.scalar],
        };
        let mut old = self
            .b
            .new_words(true, if returns { first.len() } else { 0 });
        self.b.emit_into(
            form,
            [&old, &[]],
            &sources[..op.descriptor().source_count()],
        );
        self.end_access(inst, segment)?;
        if returns && self.module.types.member(inst.ty, 1) == Some(Type::I1) {
            let swapped =
                self.b
                    .compare_lanes(IntPredicate::Eq, bits, Term::of(&old), Term::of(&first));
            old.push(self.b.zero_or_one(swapped));
        }
        self.define(value, &old)
    }
}
