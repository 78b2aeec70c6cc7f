//! Turns a legalized, planned function into the machine IR, one instruction after another.
//!
//! Every instruction is translated, and may also be folded into those that use it. What is left
//! unused is swept up afterwards.

mod address;
mod assembly;
mod atomics;
mod buffers;
mod calls;
mod control;
mod entry;
mod float;
mod integer;
mod intrinsics;
mod lanes;
mod memory;
mod stack;
mod values;
mod vectors;

pub use address::{LARGEST_FRAME, STACK_ALIGNMENT};
pub use calls::{is_preserved_sgpr, is_preserved_vgpr};

use crate::build::{Builder, Term, Word, Words};
use crate::builtins::Builtins;
use crate::code::Code;
use crate::flow::Flow;
use crate::settings::Settings;
use crate::unit::Unit;
use ferrocast_analysis::Facts;
use ferrocast_hsaco::Role;
use ferrocast_ir::{
    Body, Diagnostic, GlobalId, Inst, Intrinsic, Module, Op, Type, TypeKind, Value,
};
use ferrocast_mir::Label;
use rustc_hash::FxHashMap;

pub struct Selected {
    pub code: Code,
    pub role: Role,
    /// The blocks that set `exec` only for the moves that allocation may put in them.
    pub lane_edges: Vec<Label>,
    /// Whether it calls, or allocates as it runs, and so needs a stack pointer of its own.
    pub moves_stack: bool,
    pub has_dynamic_stack: bool,
    /// Whether a scalar load reads memory that a later store may change.
    pub has_changing_loads: bool,
}

/// Why an instruction cannot be compiled.
type Outcome<T = ()> = Result<T, String>;

/// A value's part of [`Selector::store`].
#[derive(Clone, Copy, Default)]
struct Span {
    start: u32,
    length: u32,
}

struct Selector<'a> {
    b: Builder<'a>,
    module: &'a Module,
    body: &'a Body,
    id: GlobalId,
    settings: &'a Settings,
    unit: &'a Unit,
    builtins: &'a Builtins,
    flow: &'a Flow,
    spans: Vec<Span>,
    store: Vec<Word>,
    facts: Vec<Facts>,
    uses: Vec<u32>,
    /// The values whose divergent loop has ended. They are in vector registers, even booleans.
    has_escaped: Vec<bool>,
    /// For each divergent loop around the present block, the words that its values will leave in.
    escaping: Vec<Vec<(Value, Words)>>,
    word_counts: FxHashMap<Type, u32>,
    /// By the block that they were made in.
    symbol_addresses: FxHashMap<(Label, GlobalId), Term>,
    /// Addresses that were moved by a constant that an instruction cannot hold.
    moved_addresses: FxHashMap<(Label, [Word; 2], i64), Term>,
    /// What is wrong with an operand of the instruction at hand.
    problem: Option<String>,
    inputs: entry::Inputs,
    control: control::Control,
    moves_stack: bool,
    has_dynamic_stack: bool,
    has_changing_loads: bool,
}

impl Selector<'_> {
    fn is_float(&self, value: Value) -> bool {
        matches!(
            self.module.types[self.module.types.scalar(self.ty(value))],
            TypeKind::Float(_)
        )
    }

    fn call(&mut self, value: Value, inst: &Inst) -> Outcome {
        let arguments = self.module.arguments(self.body, value);
        let Some(which) = self.module.intrinsic_of(self.body, value) else {
            return self.call_function(value, arguments);
        };
        match which {
            _ if !which.is_lanewise() => self.intrinsic(value, which, arguments),
            Intrinsic::PtrMask => self.intrinsic(value, which, arguments),
            _ if self.module.types.is_vector(inst.ty) => self.packed(value, Some(which), arguments),
            _ if self.is_float(arguments[0]) => self.float_intrinsic(value, which, arguments),
            _ => self.integer_intrinsic(value, which, arguments),
        }
    }

    fn instruction(&mut self, value: Value) -> Outcome {
        let (inst, operands) = (&self.body[value], self.body.operands(value));
        match inst.op {
            op if op <= Op::FNeg && self.module.types.is_vector(inst.ty) => {
                self.packed(value, None, operands)
            }
            op if op.is_int_binary() => self.binary(value, operands[0], operands[1]),
            op if op <= Op::FNeg => self.arithmetic(value, operands),
            Op::Trunc | Op::ZExt | Op::SExt => self.resize(value, operands[0]),
            Op::FpTrunc | Op::FpExt | Op::FpToUi | Op::FpToSi | Op::UiToFp | Op::SiToFp => {
                self.convert(value, operands[0])
            }
            Op::PtrToInt | Op::PtrToAddr | Op::IntToPtr | Op::BitCast | Op::Freeze => {
                self.reinterpret(value, operands[0])
            }
            Op::AddrSpaceCast => self.cast_pointer(value, operands[0]),
            Op::ICmp => self.compare(value, operands[0], operands[1]),
            Op::FCmp => self.compare_floats(value, operands[0], operands[1]),
            Op::Select => self.choose(value, operands),
            Op::GetElementPtr => self.step(value, operands),
            Op::ExtractElement | Op::InsertElement | Op::ExtractValue | Op::InsertValue => {
                self.member(value, operands)
            }
            Op::Alloca => self.allocate(value),
            Op::Load => self.load(value),
            Op::Store => self.store(value),
            Op::AtomicRmw | Op::CmpXchg => self.update(value, operands),
            Op::Fence => self.fence(inst.access()),
            Op::Call => self.call(value, inst),
            Op::Br => self.branch(operands, value),
            Op::Ret => self.leave(operands.first().copied()),
            Op::Unreachable => self.stop(),
            Op::Phi => Ok(()),
            op => Err(format!("AMDGPU has no `{}`", op.name())),
        }
    }

    fn check(&mut self, outcome: Outcome) -> Outcome {
        if let Some(op) = self.b.missing {
            return Err(format!("{} has no `{}`", self.b.chip.name, op.name()));
        }
        self.problem.take().map_or(outcome, Err)
    }

    fn block(&mut self, place: u32) -> crate::Result<()> {
        for &value in &self.body[self.flow.order[place as usize]].insts {
            let inst = &self.body[value];
            self.b.location = inst.location;
            self.learn(value);
            let outcome = self.instruction(value);
            self.check(outcome)
                .map_err(|message| Diagnostic::new(inst.origin, message))?;
            if self.flow.escapes[value.index()] {
                self.prepare_escape(value);
            }
        }
        Ok(())
    }
}

pub fn select(
    module: &Module,
    body: &Body,
    (id, settings): (GlobalId, &Settings),
    flow: &Flow,
    unit: &Unit,
    builtins: &Builtins,
) -> crate::Result<Selected> {
    let count = body.value_count();
    let mut b = Builder::new(&unit.chip, body.size());
    b.flushing_mode = (settings.mode.denormals_32 != 3)
        .then_some(settings.mode.denormals_32 | settings.mode.denormals_16_64 << 2);
    let mut selector = Selector {
        control: control::Control::new(&mut b, flow),
        b,
        module,
        body,
        id,
        settings,
        unit,
        builtins,
        flow,
        spans: vec![Span::default(); count],
        store: Vec::with_capacity(2 * count),
        facts: vec![Facts::unknown(64); count],
        uses: body.use_counts(),
        has_escaped: vec![false; count],
        escaping: Vec::new(),
        word_counts: FxHashMap::default(),
        symbol_addresses: FxHashMap::default(),
        moved_addresses: FxHashMap::default(),
        problem: None,
        inputs: entry::Inputs::default(),
        moves_stack: false,
        has_dynamic_stack: false,
        has_changing_loads: false,
    };
    selector.make_phis();
    selector.enter(0);
    let role = selector
        .receive()
        .and_then(|role| selector.check(Ok(())).map(|()| role));
    let role = role.map_err(|message| Diagnostic::new(module[id].origin, message))?;
    for place in 0..flow.order.len() as u32 {
        if place > 0 {
            selector.enter(place);
        }
        selector.block(place)?;
        selector.end_loop(place);
    }
    Ok(Selected {
        code: selector.b.code,
        role,
        lane_edges: selector.control.lane_edges,
        moves_stack: selector.moves_stack,
        has_dynamic_stack: selector.has_dynamic_stack,
        has_changing_loads: selector.has_changing_loads,
    })
}
