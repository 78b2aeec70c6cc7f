//! Writes one legalized function.

mod arithmetic;
mod control;
mod intrinsics;
mod memory;
mod pointers;
mod vectors;

pub use memory::Scope;
pub use pointers::wanted_pointees;

use crate::constants::globals_in;
use crate::unit::Unit;
use crate::words::{self, Id, Operands};
use ferrocast_ir::{Body, Cfg, Diagnostic, GlobalId, Inst, Meta, Module, Op, Type, Value};
use ferrocast_target::Usage;
use spirv::{Op as Spv, OpenclStd100Op};

/// What stands for one of the IR's values.
#[derive(Clone, Copy)]
pub struct Slot {
    pub id: Id,
    /// A pointer's type, and what it points to; `void` if the IR has no type for that.
    ty: Id,
    pointee: Type,
}

impl Slot {
    const fn plain(id: Id) -> Self {
        Self {
            id,
            ty: 0,
            pointee: Type::VOID,
        }
    }
}

pub struct Writer<'u, 'm> {
    pub unit: &'u mut Unit<'m>,
    pub module: &'m Module,
    pub body: &'m Body,
    pub function: GlobalId,
    slots: Vec<Slot>,
    wanted: Vec<Type>,
    casts: pointers::Casts,
    /// Whether each value reaches a `freeze`. Empty if the function has none.
    is_frozen: Vec<bool>,
    first_label: Id,
    /// The file and line in force.
    location: Meta,
}

/// Where a function's words are, to be counted if anyone asks.
pub struct Extent(std::ops::Range<usize>);

impl Extent {
    pub fn usage(self, unit: &Unit, id: GlobalId) -> Usage {
        let (module, body) = (
            unit.module,
            unit.module[id].body().expect("a defined function"),
        );
        let results = || body.instructions().map(|value| body[value].ty);
        let sized = results().filter(|&ty| ty > Type::I1);
        Usage {
            function: module.symbols.text(module[id].name).into(),
            instructions: words::instructions(&unit.code.words[self.0]).count(),
            registers: sized
                .map(|ty| module.store_size(ty).div_ceil(4) as u32)
                .fold(0, u32::saturating_add),
            predicates: results().filter(|&ty| ty == Type::I1).count() as u32,
            stack_bytes: (body.instructions())
                .filter_map(|value| ferrocast_analysis::alloca_size(module, body, value))
                .fold(0, u64::saturating_add),
        }
    }
}

pub fn write(unit: &mut Unit, id: GlobalId) -> Result<Extent, Diagnostic> {
    let (module, start) = (unit.module, unit.code.words.len());
    let body = module[id].body().expect("a defined function");
    let (signature, cfg) = (unit.signature(id), Cfg::new(body));
    let mut code = std::mem::take(&mut unit.code);
    let first = unit.write_heading(id, &signature, &mut code);
    unit.code = code;
    let stage = |key| {
        module
            .attributes
            .string(module[id].attributes, ferrocast_ir::Slot::Function, key)
    };
    if module.symbols.find("hlsl.shader").and_then(stage).is_some() {
        unit.refuse("this is the entry of a Vulkan shader, and those are not supported");
    }
    if module[id].is_kernel() {
        unit.describe_arguments(id, first, signature.parameters.len());
    }
    unit.check(module[id].origin)?;
    let mut slots = vec![Slot::plain(0); body.value_count()];
    for ((slot, parameter), id) in slots.iter_mut().zip(&signature.parameters).zip(first..) {
        *slot = Slot {
            id,
            ty: parameter.ty,
            pointee: parameter.pointee,
        };
    }
    let mut writer = Writer {
        first_label: unit.several(cfg.order.len() as u32),
        wanted: wanted_pointees(unit, body, body.value_count()),
        is_frozen: arithmetic::frozen_values(body),
        casts: Default::default(),
        location: Meta::NONE,
        function: id,
        unit,
        module,
        body,
        slots,
    };
    writer.blocks(&cfg)?;
    unit.code.put(Spv::FunctionEnd, &[]);
    let written = &mut unit.written[id.index()];
    written.mentions.sort_unstable();
    written.mentions.dedup();
    Ok(Extent(start..unit.code.words.len()))
}

impl Writer<'_, '_> {
    #[inline]
    pub fn type_of(&self, value: Value) -> Type {
        self.module.type_of(self.body, value)
    }

    #[inline]
    pub fn lane_type(&self, value: Value) -> Type {
        self.module.types.scalar(self.type_of(value))
    }

    /// 1 for a scalar.
    #[inline]
    pub fn lanes(&self, ty: Type) -> u32 {
        self.module.types.lanes(ty).unwrap_or(1)
    }

    /// The SPIR-V type with the lanes of `shape`, each a `lane`.
    pub fn shaped(&mut self, shape: Type, lane: Type) -> Id {
        let lane = self.unit.ty(lane);
        self.unit.vector(lane, self.lanes(shape))
    }

    /// A value, with the type that [`Unit::ty`] gives for it.
    #[inline]
    pub fn id(&mut self, value: Value) -> Id {
        match self.slots.get(value.index()) {
            Some(slot) if slot.ty == 0 => slot.id,
            _ => self.other_id(value),
        }
    }

    fn other_id(&mut self, value: Value) -> Id {
        let ty = self.type_of(value);
        if self.module.types.space(ty).is_some() {
            let ty = self.unit.ty(ty);
            return self.retyped(value, ty);
        }
        let Some(constant) = value.as_const() else {
            return self.slots.get(value.index()).map_or_else(
                || self.unit.refuse("metadata is no operand in SPIR-V"),
                |slot| slot.id,
            );
        };
        let made = self.unit.constant(constant);
        if made.is_late {
            self.unit.written[self.function.index()]
                .mentions
                .extend(globals_in(self.module, constant));
        }
        made.id
    }

    pub fn ids(&mut self, values: &[Value]) -> Operands {
        values.iter().map(|&value| self.id(value)).collect()
    }

    /// Writes an instruction that has a result.
    #[inline]
    pub fn emit(&mut self, op: Spv, ty: Id, operands: &[u32]) -> Id {
        let id = self.unit.fresh();
        self.unit.code.put_both(op, &[ty, id], operands);
        id
    }

    /// [`Self::emit`], with a result of one of the IR's types.
    #[inline]
    pub fn make(&mut self, op: Spv, ty: Type, operands: &[u32]) -> Id {
        let ty = self.unit.ty(ty);
        self.emit(op, ty, operands)
    }

    /// Writes an instruction that has no result.
    pub fn perform(&mut self, op: Spv, operands: &[u32]) -> Id {
        self.unit.code.put(op, operands);
        0
    }

    pub fn library(&mut self, op: OpenclStd100Op, ty: Type, operands: &[u32]) -> Id {
        let head = [
            self.unit.ty(ty),
            self.unit.fresh(),
            self.unit.library(),
            op as u32,
        ];
        self.unit.code.put_both(Spv::ExtInst, &head, operands);
        head[1]
    }

    fn locate(&mut self, inst: &Inst) {
        let place = self.module.metadata.as_location(inst.location);
        let line =
            place.and_then(|place| Some([self.unit.file(place.scope)?, place.line, place.column]));
        match line {
            Some(line) => self.unit.code.put(Spv::Line, &line),
            None => self.unit.code.put(Spv::NoLine, &[]),
        }
        self.location = inst.location;
    }

    /// Anything but a phi or a terminator.
    fn instruction(&mut self, value: Value) {
        let (inst, operands) = (&self.body[value], self.body.operands(value));
        let id = match inst.op {
            Op::Alloca | Op::DebugRecord => return,
            Op::GetElementPtr
            | Op::AddrSpaceCast
            | Op::IntToPtr
            | Op::Select
            | Op::Freeze
            | Op::BitCast
                if self.module.types.space(inst.ty).is_some() =>
            {
                self.slots[value.index()] = self.make_pointer(value, inst, operands);
                return;
            }
            Op::ExtractElement
            | Op::InsertElement
            | Op::ShuffleVector
            | Op::ExtractValue
            | Op::InsertValue => self.rearrange(inst, operands),
            op if op.is_pure() => self.compute(value, inst, operands),
            Op::Load | Op::Store | Op::AtomicRmw | Op::CmpXchg | Op::Fence => {
                self.access(inst, operands)
            }
            Op::Call => self.call(value),
            op => self.lacks(op.name()),
        };
        self.slots[value.index()] = Slot::plain(id);
    }

    #[cold]
    fn lacks(&mut self, what: &str) -> Id {
        self.unit
            .refuse(format!("SPIR-V for OpenCL has no `{what}`"))
    }

    fn call(&mut self, call: Value) -> Id {
        let (module, body) = (self.module, self.body);
        let Some(callee) = module
            .as_global(body.callee(call))
            .map(|id| module.aliased(id))
        else {
            return self
                .unit
                .refuse("OpenCL has no indirect calls and no inline assembly");
        };
        let (global, arguments) = (&module[callee], module.arguments(body, call));
        if global.function().is_none()
            || global.value_type != module.call_site(&body[call]).signature
        {
            return self
                .unit
                .refuse("a call must have the type of the function that it calls");
        }
        if let Some(id) = global
            .intrinsic
            .and_then(|which| self.intrinsic(which, call, arguments))
        {
            return id;
        }
        if global.is_declaration()
            && let Some(id) = self.builtin(callee, call, arguments)
        {
            return id;
        }
        let signature = self.unit.signature(callee);
        self.unit.written[self.function.index()]
            .mentions
            .push(callee);
        let mut operands = Operands::from_slice(&[signature.function]);
        for (&argument, parameter) in arguments.iter().zip(&signature.parameters) {
            operands.push(match module.types.space(self.type_of(argument)) {
                Some(_) => self.retyped(argument, parameter.ty),
                None => self.id(argument),
            });
        }
        self.emit(Spv::FunctionCall, signature.result, &operands)
    }
}
