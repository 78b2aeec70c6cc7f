//! The fused simplifier: one walk down the dominator tree that folds constants, applies the
//! peephole rules, numbers values, forwards loads and uses the conditions of branches.
//!
//! Whatever a rewrite builds is simplified in turn, within a fixed allowance for each instruction.
//! Scalar peepholes are rules (see `ferrocast-rules`); the Rust here handles what rules cannot
//! say: phis, aggregates, lanes, addresses, memory, and trees of any depth.

mod addresses;
mod aggregates;
mod bitcasts;
mod calls;
mod control;
mod evaluate;
mod facts;
mod firing;
mod floats;
mod lanes;
mod matching;
mod memory;
mod numbering;
mod resize;
mod scalars;
mod vectors;
mod walk;

use ferrocast_analysis::{Aliasing, Knowledge, substitute_and_sweep};
use ferrocast_ir::{
    Block, Body, Cfg, Dominators, GlobalId, Inst, Module, Op, Substitution, Type, Value,
};

use ferrocast_target::VectorCosts;

#[derive(Clone, Copy, Default)]
pub struct Settings {
    /// Turns each `getelementptr` into steps of bytes with the constant one last, as a GPU's
    /// addressing wants it.
    pub lowers_addresses: bool,
    /// Leaves every branch and block in place.
    pub keeps_edges: bool,
    /// Applies no peephole: it only folds constants and branches, and finds equal values.
    pub keeps_operations: bool,
}

/// What is known about one local value.
#[derive(Clone, Copy)]
struct Slot {
    /// Never too low, and too high only by users that are dead.
    uses: u32,
    /// Whether its operands have stopped counting it as a user.
    is_released: bool,
    key: matching::Key,
    /// `None` until it has been visited.
    home: Option<Block>,
}

struct Simplifier<'a> {
    module: &'a mut Module,
    body: &'a mut Body,
    id: GlobalId,
    aliasing: Aliasing<'a>,
    settings: Settings,
    costs: VectorCosts,
    cfg: &'a Cfg,
    dominators: &'a Dominators,
    slots: Vec<Slot>,
    substitution: Substitution,
    numbering: numbering::Table,
    known: facts::Known,
    firing: firing::Firing,
    memory: memory::State,
    fates: Vec<control::Fate>,
    block: Block,
    /// The new list of instructions of `block`.
    placed: Vec<Value>,
    /// The visited instruction, whose source position new ones get.
    position: Inst,
    /// How many more rewrites the visited instruction may lead to.
    fuel: u32,
    changed: bool,
    has_cut_edges: bool,
}

/// Gives whether anything changed.
pub fn simplify(
    module: &mut Module,
    body: &mut Body,
    id: GlobalId,
    knowledge: &Knowledge,
    settings: Settings,
) -> bool {
    let cfg = Cfg::new(body);
    let changed = body.remove_unreachable(&cfg);
    let dominators = Dominators::new(&cfg);
    let slot = |uses| Slot {
        uses,
        is_released: false,
        key: matching::Key::NONE,
        home: None,
    };
    let mut slots = Vec::with_capacity(body.value_count() * 3 / 2);
    slots.extend(body.use_counts().into_iter().map(slot));
    let mut simplifier = Simplifier {
        slots,
        aliasing: Aliasing {
            knowledge,
            attributes: module[id].attributes,
        },
        numbering: numbering::Table::with_capacity(body.size() * 3 / 4),
        known: facts::Known::new(body.value_count()),
        fates: vec![control::Fate::Unseen; body.blocks.len()],
        block: body.entry(),
        costs: knowledge.vector_costs(module, id),
        substitution: Substitution::for_body(body),
        module,
        body,
        id,
        settings,
        cfg: &cfg,
        dominators: &dominators,
        memory: memory::State::default(),
        firing: firing::Firing::default(),
        placed: Vec::new(),
        position: Inst::new(Op::Unreachable, Type::VOID),
        fuel: 0,
        changed,
        has_cut_edges: false,
    };
    simplifier.walk();
    let (changed, substitution) = (simplifier.changed, simplifier.substitution);
    substitute_and_sweep(module, body, knowledge, substitution) || changed
}
