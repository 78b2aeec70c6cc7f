//! Instruction selection.
//!
//! Every instruction is selected where it stands. A pattern looks through its operands and ignores
//! the code that was made for them, which [`crate::tidy`] drops if nothing else reads it.

mod address;
mod bits;
mod blocks;
mod calls;
mod conditions;
mod constants;
mod control;
mod convert;
mod emit;
mod float;
mod integer;
mod intrinsics;
mod lanes;
mod masked;
mod masks;
mod memory;
mod named;
mod packed;
mod picks;
mod resize;
mod shuffle;
mod values;
mod wide;

use crate::code::{Code, OUTSIDE};
use crate::convention::Arguments;
use crate::inst::Inst;
use crate::shape::{Kind, widest};
use ferrocast_analysis::Loops;
use ferrocast_ir::{
    AttributeKind, Block, Body, Cfg, Diagnostic, Dominators, GlobalId, Intrinsic, Module, Op as Ir,
    Type, Value,
};
use ferrocast_mir::{Label, Reg};
use ferrocast_target::x86::Features;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

type Regs = SmallVec<[Reg; 4]>;
type Outcome<T = ()> = Result<T, String>;

/// What is known of one value of the IR.
#[derive(Clone, Copy, Default)]
struct Record {
    /// Its registers in [`Selector::store`].
    start: u32,
    count: u32,
    /// The bytes of the lanes as which a mask is divided.
    lane: u8,
    /// Whether it is an insertion that only the next insertion reads.
    is_absorbed: bool,
    /// Where a fixed `alloca` lies among the frame's objects.
    slot: Option<u32>,
    /// [`Selector::epoch`] as it was defined.
    epoch: u32,
}

struct Selector<'a> {
    module: &'a mut Module,
    body: &'a Body,
    id: GlobalId,
    loops: &'a Loops,
    code: Code,
    widest: u8,
    has_masks: bool,
    uses: Vec<u32>,
    homes: Vec<Block>,
    records: Vec<Record>,
    store: Vec<Reg>,
    /// What each phi with many edges gets from each block.
    incoming: FxHashMap<(Value, Block), Value>,
    /// By type, how many registers a list has.
    counts: FxHashMap<Type, usize>,
    /// By type.
    kinds: Vec<Option<Kind>>,
    /// By register: the bit from which a general register is known to be zero.
    zeros_from: Vec<u8>,
    /// The register of which a register is the complement.
    complements: FxHashMap<Reg, Reg>,
    /// The two registers that a register was joined from, and the bytes of each.
    halves: FxHashMap<Reg, ([Reg; 2], u8)>,
    /// The slot through which a lane is reached by a variable index, and its bytes.
    scratch: (u32, u32),
    /// The results of instructions that are made once in a block, or once before a loop.
    shared: FxHashMap<(Inst, Label), Reg>,
    constant_numbers: FxHashMap<([u8; 64], u8), u32>,
    /// Where the constants of the loop at hand go, and how many each such block has had by bank.
    before_loop: Option<Label>,
    hoisted: FxHashMap<(Label, u8), u8>,
    /// The block of the IR, and the machine's block that is being filled. Each block of the IR
    /// starts at the label of its own number.
    block: Block,
    label: Label,
    /// Counts blocks and writes to memory.
    epoch: u32,
    /// The address that the function must return, of the memory that takes its result.
    result_address: Option<Reg>,
    /// What the named parameters take, and the slot where the other registers are saved.
    variadic: Option<(Arguments, u32)>,
    /// Why a constant could not be made.
    failure: Option<String>,
}

impl Selector<'_> {
    fn has(&self, features: Features) -> bool {
        self.code.features.has(features)
    }

    fn unsupported(&self, value: Value) -> String {
        use Ir::*;
        let what = match self.body[value].op {
            Invoke | LandingPad | Resume | CatchPad | CleanupPad | CatchSwitch | CatchRet
            | CleanupRet => "exception handling".to_owned(),
            Call if let Some(callee) = self.module.direct_callee(self.body, value) => {
                format!(
                    "this call of `{}`",
                    self.module.symbols.text(self.module[callee].name)
                )
            }
            op => format!("this `{}`", op.name()),
        };
        format!("{what} is not supported on x86-64")
    }

    fn instruction(&mut self, value: Value) -> Outcome {
        use Ir::*;
        let (op, kind) = (self.body[value].op, self.kind_of(value));
        if op != Call {
            self.check_types(value, self.body.operands(value))?;
        }
        let reg = match (op, kind) {
            (Phi, _) => return Ok(()),
            (Call, _) => return self.call(value),
            (Alloca, _) => return self.alloca(value),
            (Load, _) => return self.load(value),
            (Store, _) => return self.store(value),
            (AtomicRmw | CmpXchg | Fence, _) => return self.atomic(value),
            (Select, _) => return self.select(value),
            (ExtractValue | InsertValue | Freeze, _) => return self.member(value),
            (ExtractElement, _) => return self.extract_element(value),
            (InsertElement, _) => return self.insert_element(value),
            (ShuffleVector, _) => return self.shuffle(value),
            (BitCast, _) => return self.bitcast(value),
            (FAdd | FSub | FMul | FDiv | FNeg, _) => return self.float_arithmetic(value),
            (FpTrunc | FpExt | FpToUi | FpToSi | UiToFp | SiToFp, _) => return self.convert(value),
            (_, Kind::Mask(count)) => return self.mask_instruction(value, count),
            (_, Kind::Vector(shape)) => return self.packed_instruction(value, shape),
            (_, Kind::Int(bits)) if op.is_cast() => return self.integer_cast(value, bits),
            (ICmp | FCmp, _) => self.comparison(value)?,
            (GetElementPtr, Kind::Int(bits)) => self.pointer_sum(value, bits)?,
            (_, Kind::Int(bits @ ..=64)) if op.is_int_binary() => self.integer(value, bits),
            (Add | Sub | Mul, Kind::Int(_)) => return self.wide_arithmetic(value),
            _ => return Err(self.unsupported(value)),
        };
        self.define(value, &[reg]);
        Ok(())
    }

    /// Gives the label at which the block's terminator starts.
    fn fill(&mut self, block: Block) -> Result<Label, Diagnostic> {
        let body = self.body;
        let (&terminator, rest) = body[block].insts.split_last().expect("a terminator");
        self.epoch += 1;
        let tail_call = rest
            .last()
            .copied()
            .filter(|&call| self.is_tail_call(call, terminator));
        let mut end = self.label;
        for &value in &body[block].insts {
            end = self.label;
            self.records[value.index()].epoch = self.epoch;
            let outcome = match tail_call {
                Some(call) if value == call => self.call_function(call, true),
                Some(_) if value == terminator => Ok(()),
                _ if value == terminator => self.terminator(value),
                _ => self.instruction(value),
            };
            if let Some(message) = self.failure.take().or(outcome.err()) {
                return Err(Diagnostic::new(body[value].origin, message));
            }
        }
        Ok(end)
    }

    /// Gives each phi its registers, and finds what must be known before any code is made.
    fn survey(&mut self) -> Result<(), Diagnostic> {
        let body = self.body;
        for value in body.instructions() {
            let refuse = |message| Diagnostic::new(body[value].origin, message);
            match body[value].op {
                Ir::Phi => self.declare_phi(value).map_err(refuse)?,
                Ir::InsertElement => self.absorb_insertion(value),
                Ir::Alloca => self.code.demands.is_dynamic |= self.fixed_size(value).is_none(),
                Ir::Call => {
                    let which = self.module.intrinsic_of(body, value);
                    self.code.demands.is_dynamic |= which == Some(Intrinsic::StackRestore);
                }
                _ => {}
            }
        }
        Ok(())
    }
}

pub fn run(
    module: &mut Module,
    body: &Body,
    id: GlobalId,
    features: Features,
) -> Result<Code, Diagnostic> {
    let cfg = Cfg::new(body);
    let dominators = Dominators::new(&cfg);
    let loops = Loops::new(body, &cfg, &dominators);
    let mut code = Code::new(features);
    for number in 0..body.blocks.len() as u32 {
        code.new_block(loops.innermost(Block(number)).map_or(OUTSIDE, |id| id.0));
    }
    let (attributes, origin) = (module[id].attributes, module[id].origin);
    code.demands.forbids_red_zone = module
        .attributes
        .has_function(attributes, AttributeKind::NoRedZone);
    code.demands.wants_frame_pointer = match module.string_attribute(id, "frame-pointer") {
        Some("all") => true,
        Some("non-leaf") => body.instructions().any(|value| body[value].op == Ir::Call),
        _ => false,
    };
    let mut selector = Selector {
        module,
        body,
        id,
        loops: &loops,
        code,
        widest: widest(features),
        has_masks: features.has(Features::AVX512),
        uses: body.use_counts(),
        homes: body.homes(),
        records: vec![Record::default(); body.value_count()],
        store: Vec::with_capacity(body.value_count()),
        incoming: FxHashMap::default(),
        counts: FxHashMap::default(),
        kinds: Vec::new(),
        zeros_from: Vec::new(),
        complements: FxHashMap::default(),
        halves: FxHashMap::default(),
        scratch: (0, 0),
        shared: FxHashMap::default(),
        constant_numbers: FxHashMap::default(),
        before_loop: None,
        hoisted: FxHashMap::default(),
        block: body.entry(),
        label: Label(body.entry().0),
        epoch: 0,
        result_address: None,
        variadic: None,
        failure: None,
    };
    selector.survey()?;
    selector
        .parameters()
        .map_err(|message| Diagnostic::new(origin, message))?;

    // What can only stop the program goes last, out of the way.
    let is_cold = |block: &Block| body[body.terminator(*block)].op == Ir::Unreachable;
    let warm = loops.layout.iter().filter(|block| !is_cold(block));
    let mut ends = vec![Label(0); body.blocks.len()];
    for &block in warm.chain(loops.layout.iter().filter(|block| is_cold(block))) {
        let own = loops
            .innermost(block)
            .map(|id| &loops[id])
            .filter(|own| own.is_innermost);
        selector.before_loop = own.and_then(|own| {
            let above = dominators.parent(own.header);
            (loops.innermost(above) == own.parent).then(|| ends[above.index()])
        });
        if own.is_some_and(|own| own.header == block) {
            selector.code.hot.push(Label(block.0));
        }
        selector.block = block;
        selector.enter(Label(block.0));
        ends[block.index()] = selector.fill(block)?;
    }
    Ok(selector.code)
}
