//! The atomic functions of OpenCL 1.2 and 2.0, fences and barriers.

use super::{Name, Numbers, find, is_unsigned};
use crate::function::{Scope, Writer};
use crate::layout::is_float;
use crate::words::{Id, Operands};
use ferrocast_ir::{Type, Value};
use ferrocast_target::spirv::{UNIFORM_CONSTANT, WORKGROUP};
use spirv::{MemorySemantics, Op};

#[derive(Clone, Copy)]
pub enum Atomic {
    /// Relaxed, as in OpenCL 1.2.
    Old(Op),
    /// With an order and a scope that may follow the other arguments.
    Ordered(Op),
    /// With the instruction's own operands.
    Direct(Op),
    Initialize,
    /// With the order, unless that is an argument.
    Fence(Option<MemorySemantics>),
    Barrier(Scope),
    /// Of a work-group, for its local memory.
    LocalBarrier,
}

#[derive(Clone, Copy)]
enum Order {
    Stated(Value),
    Implied(MemorySemantics),
}

const STRICTEST: Order = Order::Implied(MemorySemantics::SEQUENTIALLY_CONSISTENT);

/// OpenCL's `memory_order`, as semantics. 1 is `consume`.
const ORDERS: [u32; 6] = [0, 2, 2, 4, 8, 16];

/// OpenCL's `memory_scope`.
const SCOPES: [u32; 5] = [
    Scope::Invocation as u32,
    Scope::Workgroup as u32,
    Scope::Device as u32,
    Scope::CrossDevice as u32,
    Scope::Subgroup as u32,
];

/// The name after `atomic_` in 1.2 and in 2.0, and after `__spirv_Atomic`.
#[rustfmt::skip]
const OPERATIONS: [([&str; 3], Op); 21] = [
    (["add", "fetch_add", "IAdd"], Op::AtomicIAdd),
    (["sub", "fetch_sub", "ISub"], Op::AtomicISub),
    (["and", "fetch_and", "And"], Op::AtomicAnd),
    (["or", "fetch_or", "Or"], Op::AtomicOr),
    (["xor", "fetch_xor", "Xor"], Op::AtomicXor),
    (["min", "fetch_min", "SMin"], Op::AtomicSMin),
    (["max", "fetch_max", "SMax"], Op::AtomicSMax),
    (["xchg", "exchange", "Exchange"], Op::AtomicExchange),
    (["cmpxchg", "compare_exchange_strong", "CompareExchange"], Op::AtomicCompareExchange),
    (["", "compare_exchange_weak", "CompareExchangeWeak"], Op::AtomicCompareExchange),
    (["inc", "", "IIncrement"], Op::AtomicIIncrement),
    (["dec", "", "IDecrement"], Op::AtomicIDecrement),
    (["", "load", "Load"], Op::AtomicLoad),
    (["", "store", "Store"], Op::AtomicStore),
    (["", "flag_test_and_set", "FlagTestAndSet"], Op::AtomicFlagTestAndSet),
    (["", "flag_clear", "FlagClear"], Op::AtomicFlagClear),
    (["", "", "UMin"], Op::AtomicUMin),
    (["", "", "UMax"], Op::AtomicUMax),
    (["", "", "FAddEXT"], Op::AtomicFAddEXT),
    (["", "", "FMinEXT"], Op::AtomicFMinEXT),
    (["", "", "FMaxEXT"], Op::AtomicFMaxEXT),
];

const OTHERS: [(&str, Atomic); 8] = [
    ("barrier", Atomic::Barrier(Scope::Workgroup)),
    ("work_group_barrier", Atomic::Barrier(Scope::Workgroup)),
    ("sub_group_barrier", Atomic::Barrier(Scope::Subgroup)),
    (
        "mem_fence",
        Atomic::Fence(Some(MemorySemantics::ACQUIRE_RELEASE)),
    ),
    (
        "read_mem_fence",
        Atomic::Fence(Some(MemorySemantics::ACQUIRE)),
    ),
    (
        "write_mem_fence",
        Atomic::Fence(Some(MemorySemantics::RELEASE)),
    ),
    ("atomic_work_item_fence", Atomic::Fence(None)),
    ("atomic_init", Atomic::Initialize),
];

pub fn recognize(name: Name, numbers: &Numbers) -> Option<Atomic> {
    let spelled = |column: usize, name: &str| {
        let row = OPERATIONS
            .iter()
            .find(|row| row.0[column] == name && !name.is_empty())?;
        Some(match row.1 {
            Op::AtomicSMin if column < 2 && is_unsigned(numbers) => Op::AtomicUMin,
            Op::AtomicSMax if column < 2 && is_unsigned(numbers) => Op::AtomicUMax,
            op => op,
        })
    };
    match name {
        Name::Spirv(name) => spelled(2, name.strip_prefix("Atomic")?).map(Atomic::Direct),
        Name::OpenCl(name) => find(&OTHERS, name).or_else(|| {
            let name = name
                .strip_prefix("atomic_")
                .or(name.strip_prefix("atom_"))?;
            (spelled(0, name).map(Atomic::Old))
                .or_else(|| spelled(1, name.trim_end_matches("_explicit")).map(Atomic::Ordered))
        }),
        Name::Intrinsic(stem) => {
            (stem == "spv.group.memory.barrier.with.group.sync").then_some(Atomic::LocalBarrier)
        }
    }
}

/// How many values an instruction takes after its scope and semantics.
fn value_count(op: Op) -> usize {
    use Op::*;
    match op {
        AtomicLoad | AtomicIIncrement | AtomicIDecrement | AtomicFlagTestAndSet
        | AtomicFlagClear => 0,
        AtomicCompareExchange => 2,
        _ => 1,
    }
}

impl Writer<'_, '_> {
    /// An entry of a table of numbers below 32. At `-O0` the index is seldom a constant.
    fn look_up(&mut self, table: &[u32], index: Value, more: u32) -> Option<Id> {
        if let Some(known) = self.module.as_int(index) {
            return Some(self.unit.word(table.get(known as usize)? | more));
        }
        let (packed, index) = (
            table.iter().rfold(0, |packed, &entry| packed << 5 | entry),
            self.integer(index, Type::I32)?,
        );
        let operands = [
            self.unit.word(packed),
            self.with_number(Op::IMul, Type::I32, index, 5),
        ];
        let moved = self.make(Op::ShiftRightLogical, Type::I32, &operands);
        let entry = self.with_number(Op::BitwiseAnd, Type::I32, moved, 31);
        Some(if more == 0 {
            entry
        } else {
            self.with_number(Op::BitwiseOr, Type::I32, entry, more.into())
        })
    }

    fn stated_scope(&mut self, scope: Option<&Value>, usual: Scope) -> Option<Id> {
        match scope {
            Some(&scope) => self.look_up(&SCOPES, scope, 0),
            None => Some(self.unit.word(usual as u32)),
        }
    }

    /// Semantics from an order and the bits for the memory that it orders.
    fn order_with(&mut self, order: Order, memory: u32) -> Option<Id> {
        match order {
            Order::Stated(order) if self.module.as_int(order) == Some(0) => Some(self.unit.word(0)),
            Order::Stated(order) => self.look_up(&ORDERS, order, memory),
            Order::Implied(order) => Some(self.unit.word(order.bits() | memory)),
        }
    }

    /// Semantics from a fence's flags for local, global and image memory, and from its order.
    fn fence_semantics(&mut self, flags: Value, order: Order) -> Option<Id> {
        if let Some(flags) = self.literal(flags) {
            return self.order_with(order, (flags & 3) << 8 | (flags & 4) << 9);
        }
        let flags = self.integer(flags, Type::I32)?;
        let mut all = self.order_with(order, 0)?;
        for (mask, places) in [(3, 8), (4, 9)] {
            let bits = self.with_number(Op::BitwiseAnd, Type::I32, flags, mask);
            let bits = self.with_number(Op::ShiftLeftLogical, Type::I32, bits, places);
            all = self.make(Op::BitwiseOr, Type::I32, &[all, bits]);
        }
        Some(all)
    }

    pub(super) fn atomic_call(
        &mut self,
        atomic: Atomic,
        ty: Type,
        arguments: &[Value],
    ) -> Option<Id> {
        if let (Atomic::LocalBarrier, Type::VOID, []) = (atomic, ty, arguments) {
            let semantics =
                MemorySemantics::SEQUENTIALLY_CONSISTENT | MemorySemantics::WORKGROUP_MEMORY;
            let operands = [
                Scope::Workgroup as u32,
                Scope::Workgroup as u32,
                semantics.bits(),
            ]
            .map(|word| self.unit.word(word));
            return Some(self.perform(Op::ControlBarrier, &operands));
        }
        let (&first, rest) = arguments.split_first()?;
        let pointer = self.specific(first);
        match (atomic, rest) {
            (Atomic::Old(op), _) if rest.len() == value_count(op) => {
                let scope = if self.space_of(pointer)? == WORKGROUP {
                    Scope::Workgroup
                } else {
                    Scope::Device
                };
                let controls = [
                    self.unit.word(scope as u32),
                    self.unit.word(0),
                    self.unit.word(0),
                ];
                let values: Vec<Value> = rest.iter().rev().copied().collect();
                self.update(op, ty, pointer, &controls[..2 + values.len() / 2], &values)
            }
            (Atomic::Direct(op), _) => {
                let (controls, values) = rest.split_at(rest.len().checked_sub(value_count(op))?);
                (controls.len() == 2 + values.len() / 2).then_some(())?;
                let controls = controls
                    .iter()
                    .map(|&control| self.integer(control, Type::I32));
                let controls = controls.collect::<Option<Operands>>()?;
                self.update(op, ty, pointer, &controls, values)
            }
            (Atomic::Ordered(op), _) => {
                let (values, stated) = rest.split_at_checked(value_count(op))?;
                let (orders, memory) = (1 + values.len() / 2, self.memory_of(pointer).bits());
                let mut controls =
                    Operands::from_slice(&[self.stated_scope(stated.get(orders), Scope::Device)?]);
                for at in 0..orders {
                    controls.push(
                        self.order_with(
                            stated
                                .get(at)
                                .map_or(STRICTEST, |&order| Order::Stated(order)),
                            memory,
                        )?,
                    );
                }
                match *values {
                    [expected, new] => {
                        self.exchange_if_equal(ty, [pointer, expected, new], controls)
                    }
                    _ => self.update(op, ty, pointer, &controls, values),
                }
            }
            _ if ty != Type::VOID => None,
            (Atomic::Initialize, &[value]) => {
                let (stored, _) = (self.unit.ty(self.type_of(value)), self.space_of(pointer)?);
                let operands = [self.pointing_to(pointer, stored), self.id(value)];
                Some(self.perform(Op::Store, &operands))
            }
            (Atomic::Fence(order), _) => {
                let order = order
                    .map(Order::Implied)
                    .or(rest.first().copied().map(Order::Stated))?;
                let operands = [
                    self.stated_scope(rest.get(1), Scope::Workgroup)?,
                    self.fence_semantics(first, order)?,
                ];
                Some(self.perform(Op::MemoryBarrier, &operands))
            }
            (Atomic::Barrier(scope), [] | [_]) => {
                let semantics = self.fence_semantics(first, STRICTEST)?;
                let operands = [
                    self.unit.word(scope as u32),
                    self.stated_scope(rest.first(), scope)?,
                    semantics,
                ];
                Some(self.perform(Op::ControlBarrier, &operands))
            }
            _ => None,
        }
    }

    /// `controls` are the scope and the semantics.
    fn update(
        &mut self,
        mut op: Op,
        ty: Type,
        pointer: Value,
        controls: &[Id],
        values: &[Value],
    ) -> Option<Id> {
        use {Op::*, spirv::Capability::*};
        let object = match (op, values) {
            (AtomicFlagTestAndSet | AtomicFlagClear, _) => Type::I32,
            (AtomicStore, &[value]) => self.type_of(value),
            _ => ty,
        };
        self.space_of(pointer)
            .filter(|&space| space != UNIFORM_CONSTANT)?;
        let mut operands = Operands::from_slice(&[self.atomic_address(pointer, object)]);
        operands.extend_from_slice(controls);
        for &value in values {
            operands.push(self.exactly(value, object)?);
        }
        if is_float(object) {
            if op == AtomicISub {
                operands[3] = self.make(FNegate, ty, &operands[3..]);
            }
            let additions = [
                AtomicFloat16AddEXT,
                AtomicFloat32AddEXT,
                AtomicFloat64AddEXT,
            ];
            let extremes = [
                AtomicFloat16MinMaxEXT,
                AtomicFloat32MinMaxEXT,
                AtomicFloat64MinMaxEXT,
            ];
            let capabilities;
            (op, capabilities) = match op {
                AtomicIAdd | AtomicISub | AtomicFAddEXT => (AtomicFAddEXT, additions),
                AtomicSMin | AtomicFMinEXT => (AtomicFMinEXT, extremes),
                AtomicSMax | AtomicFMaxEXT => (AtomicFMaxEXT, extremes),
                AtomicLoad | AtomicStore | AtomicExchange => (op, [Kernel; 3]),
                _ => return None,
            };
            self.unit
                .need(capabilities[self.module.bit_size(object) as usize / 32]);
        } else if !matches!(object, Type::I32 | Type::I64)
            || matches!(op, AtomicFAddEXT | AtomicFMinEXT | AtomicFMaxEXT)
        {
            return None;
        }
        match op {
            AtomicStore | AtomicFlagClear => {
                (ty == Type::VOID).then(|| self.perform(op, &operands))
            }
            AtomicFlagTestAndSet => self.test(op, ty, &operands),
            _ => Some(self.make(op, ty, &operands)),
        }
    }

    /// OpenCL 2.0's form, which has the expected value in memory and leaves the old one there.
    fn exchange_if_equal(
        &mut self,
        ty: Type,
        [pointer, expected, new]: [Value; 3],
        mut operands: Operands,
    ) -> Option<Id> {
        let (object, new) = (self.type_of(new), self.id(new));
        let bits = match object {
            Type::I32 | Type::FLOAT => Type::I32,
            Type::I64 | Type::DOUBLE => Type::I64,
            _ => return None,
        };
        let new = if object == bits {
            new
        } else {
            self.make(Op::Bitcast, bits, &[new])
        };
        self.space_of(pointer).and(self.space_of(expected))?;
        let stored = self.unit.ty(bits);
        let expected = self.pointing_to(self.specific(expected), stored);
        let wanted = self.make(Op::Load, bits, &[expected]);
        operands.insert(0, self.atomic_address(pointer, bits));
        operands.extend([new, wanted]);
        let old = self.make(Op::AtomicCompareExchange, bits, &operands);
        self.perform(Op::Store, &[expected, old]);
        self.test(Op::IEqual, ty, &[old, wanted])
    }
}
