//! What running an instruction does besides giving its result.

use ferrocast_ir::{
    AttributeKind, AttributeList, AttributeSet, Body, ConstKind, GlobalId, Intrinsic,
    MemoryEffects, Module, Op, Ordering, Slot, Value, low_mask,
};
use ferrocast_target::{
    Arch, Behaviour, VectorCosts, intrinsic_behaviour, intrinsic_range, launch_range,
};
use std::cell::{Cell, RefCell};

/// A set of things that may happen. The empty set is an instruction that may run anywhere.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Effects(u8);

impl Effects {
    pub const NONE: Self = Self(0);
    pub const READS: Self = Self(1);
    pub const WRITES: Self = Self(2);
    /// The memory that it reads or writes is not only what its pointer operands point to.
    pub const ANYWHERE: Self = Self(4);
    /// It must run even if its result is unused and it writes nothing.
    pub const OBSERVABLE: Self = Self(8);
    /// It involves other threads, so the set of threads that run it together must not change.
    pub const CONVERGENT: Self = Self(16);
    /// It may be undefined behaviour in a place where it did not run before.
    pub const TRAPS: Self = Self(32);
    /// Control may never reach the next instruction.
    pub const STOPS: Self = Self(64);
    /// Those of [`Behaviour::Exchange`].
    pub const EXCHANGE: Self = Self::CONVERGENT.with(Self::OBSERVABLE).with(Self::TRAPS);
    pub const ALL: Self = Self(127);

    #[inline]
    pub const fn has_any(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    #[inline]
    pub const fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    #[inline]
    pub const fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    /// Whether the instruction may go if nothing uses its result.
    #[inline]
    pub const fn is_removable(self) -> bool {
        !self.has_any(Self::WRITES.with(Self::OBSERVABLE).with(Self::STOPS))
    }

    /// Whether the instruction gives the same result whenever it has the same operands.
    #[inline]
    pub const fn is_repeatable(self) -> bool {
        self.without(Self::TRAPS).0 == 0
    }

    /// Without what a function or call with these attributes cannot do.
    fn limited_by(self, module: &Module, list: AttributeList) -> Self {
        if list == AttributeList::EMPTY {
            return self;
        }
        let has = |kind| module.attributes.has_function(list, kind);
        let memory: MemoryEffects = module.attributes.memory(list);
        let returns = has(AttributeKind::WillReturn) && has(AttributeKind::NoUnwind);
        let excluded = [
            (Self::READS, !memory.may_read()),
            (Self::WRITES, !memory.may_write()),
            (Self::ANYWHERE, memory.only_arguments()),
            (Self::OBSERVABLE, !memory.may_write()),
            (Self::STOPS, returns),
            (Self::TRAPS, has(AttributeKind::Speculatable)),
        ];
        let exclude = |left: Self, (effect, never)| if never { left.without(effect) } else { left };
        let limited = excluded.into_iter().fold(self, exclude);
        // Front ends leave `convergent` off, so only a call that touches no memory is believed.
        match has(AttributeKind::Convergent) {
            true => limited.with(Self::CONVERGENT),
            false if memory.is_none() => limited.without(Self::CONVERGENT),
            false => limited,
        }
    }
}

#[derive(Clone, Copy)]
struct Callee {
    effects: Effects,
    range: Option<(i64, i64)>,
}

/// What is known about the target and about each function of a module.
#[derive(Clone)]
pub struct Knowledge {
    pub arch: Arch,
    /// For functions that name none of their own.
    pub cpu: String,
    pub features: String,
    callees: RefCell<Vec<Option<Callee>>>,
    /// With the attributes that they were found for.
    latest_costs: Cell<Option<(AttributeSet, VectorCosts)>>,
}

const ACCESS: Effects = Effects::READS.with(Effects::WRITES).with(Effects::TRAPS);

impl Knowledge {
    pub fn new(module: &Module) -> Self {
        Self {
            arch: Arch::of_triple(&module.triple),
            cpu: String::new(),
            features: String::new(),
            callees: RefCell::default(),
            latest_costs: Cell::default(),
        }
    }

    pub fn vector_costs(&self, module: &Module, id: GlobalId) -> VectorCosts {
        let set = module.attributes.set(module[id].attributes, Slot::Function);
        let known = self.latest_costs.get().filter(|known| known.0 == set);
        let costs = known.map_or_else(|| self.find_costs(module, id), |known| known.1);
        self.latest_costs.set(Some((set, costs)));
        costs
    }

    fn find_costs(&self, module: &Module, id: GlobalId) -> VectorCosts {
        let stated = |key| module.string_attribute(id, key);
        VectorCosts::new(
            self.arch,
            stated("target-cpu").unwrap_or(&self.cpu),
            stated("target-features").unwrap_or(&self.features),
        )
    }

    fn unknown(&self) -> Effects {
        match self.arch.is_gpu() {
            true => Effects::ALL,
            false => Effects::ALL.without(Effects::CONVERGENT),
        }
    }

    #[inline]
    fn callee(&self, module: &Module, id: GlobalId) -> Callee {
        if let Some(&Some(known)) = self.callees.borrow().get(id.index()) {
            return known;
        }
        self.study(module, id, Effects::ALL)
    }

    fn study(&self, module: &Module, id: GlobalId, at_most: Effects) -> Callee {
        use Intrinsic::*;
        let name = str::from_utf8(module.name_of(id)).unwrap_or_default();
        let declared = || self.unknown().limited_by(module, module[id].attributes);
        let effects = match module[id].intrinsic {
            Some(which) if which.is_pure() => Effects::NONE,
            Some(IsConstant | ObjectSize | DoNothing) => Effects::NONE,
            Some(MemCpy | MemCpyInline | MemMove) => ACCESS,
            Some(MemSet | MemSetInline | LifetimeStart | LifetimeEnd) => {
                ACCESS.without(Effects::READS)
            }
            Some(Assume | NoAliasScopeDecl | SideEffect) => {
                Effects::OBSERVABLE.with(Effects::TRAPS)
            }
            Some(Other) => match intrinsic_behaviour(name) {
                Some(Behaviour::Pure) => Effects::NONE,
                Some(Behaviour::Exchange) => Effects::EXCHANGE,
                Some(Behaviour::Read) => Effects::READS.with(Effects::TRAPS),
                Some(Behaviour::Update) => ACCESS.with(Effects::OBSERVABLE),
                None => declared(),
            },
            _ => declared(),
        };
        let callee = Callee {
            effects: Effects(effects.0 & at_most.0),
            range: intrinsic_range(name),
        };
        let mut callees = self.callees.borrow_mut();
        let length = callees.len().max(module.global_count());
        callees.resize(length, None);
        callees[id.index()] = Some(callee);
        callee
    }

    /// Records that a function's body does no more than this.
    pub fn learn(&self, module: &Module, id: GlobalId, at_most: Effects) {
        self.study(module, id, at_most);
    }

    /// The least and greatest result that the target allows a function that `caller` calls.
    pub fn result_range(
        &self,
        module: &Module,
        id: GlobalId,
        caller: GlobalId,
    ) -> Option<(i64, i64)> {
        let (least, greatest) = self.callee(module, id).range?;
        let stated = |key: &str| {
            (module.string_attribute(caller, key)).filter(|_| module[caller].is_kernel())
        };
        let bounded = launch_range(str::from_utf8(module.name_of(id)).ok()?, stated);
        Some(bounded.map_or((least, greatest), |(low, high)| {
            (low.max(least), high.min(greatest))
        }))
    }

    #[inline]
    pub fn effects(&self, module: &Module, body: &Body, value: Value) -> Effects {
        let inst = &body[value];
        match inst.op {
            op if op.is_division() => match module.as_splat_bits(body.operand(value, 1)) {
                Some(divisor @ 1..)
                    if matches!(op, Op::UDiv | Op::URem)
                        || divisor
                            != low_mask(module.bit_size(module.types.scalar(inst.ty)) as u32) =>
                {
                    Effects::NONE
                }
                _ => Effects::TRAPS,
            },
            op if op.is_pure() => Effects::NONE,
            Op::Load if inst.aux == 0 => Effects::READS.with(Effects::TRAPS),
            Op::Store if inst.aux == 0 => Effects::WRITES.with(Effects::TRAPS),
            Op::Phi | Op::Alloca | Op::DebugRecord => Effects::TRAPS,
            Op::Call => self.call_effects(module, body, value),
            Op::Load | Op::Store | Op::AtomicRmw | Op::CmpXchg
                if inst.access().ordering.max(inst.access().failure_ordering)
                    <= Ordering::Monotonic =>
            {
                ACCESS.with(Effects::OBSERVABLE)
            }
            Op::Br | Op::Switch | Op::Ret | Op::Unreachable => {
                Effects::OBSERVABLE.with(Effects::TRAPS)
            }
            Op::Invoke | Op::CallBr => Effects::ALL,
            _ => Effects::ALL.without(Effects::CONVERGENT),
        }
    }

    fn call_effects(&self, module: &Module, body: &Body, call: Value) -> Effects {
        let site = module.call_site(&body[call]);
        let of_callee = match module.const_kind(body.callee(call)) {
            Some(&ConstKind::Global(id)) if module[id].intrinsic.is_some() => {
                let effects = self.callee(module, id).effects;
                if module[id].intrinsic.is_some_and(Intrinsic::is_bulk)
                    && module.as_int(body.operand(call, 3)) != Some(0)
                {
                    return effects.with(Effects::OBSERVABLE);
                }
                return effects;
            }
            _ if site.bundles.0 != 0 => return Effects::ALL,
            Some(&ConstKind::Global(id)) => self.callee(module, id).effects,
            Some(ConstKind::InlineAsm(asm)) if asm.side_effects => return Effects::ALL,
            Some(ConstKind::InlineAsm(_)) => self.unknown().without(Effects::STOPS),
            _ => self.unknown(),
        };
        let limited = of_callee.limited_by(module, site.attributes);
        // An attribute that a function's body has shown to be needless does not come back.
        match module.direct_callee(body, call) {
            Some(id) if !module[id].is_declaration() => Effects(limited.0 & of_callee.0),
            _ => limited,
        }
    }
}
