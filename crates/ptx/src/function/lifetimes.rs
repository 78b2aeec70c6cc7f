//! Where a register holds something that will be read, found for one value at a time.
//!
//! The instruction at position `p` reads at point `2p` and writes at point `2p + 1`. Phis are
//! written where their block starts, and their inputs are read where its predecessors end.

use super::assembly::Constraints;
use super::operand::Class;
use super::phis::{Plan, may_alias};
use ferrocast_ir::{Block, Body, Groups, Module, Op, Value};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// Steps of searching, for each instruction of the function. Past them nothing more is known.
const STEPS_PER_INSTRUCTION: usize = 64;

/// What needs a register: a value by its number, or one of several outputs of inline assembly.
pub type Node = usize;

/// The last point of each stretch by its first. Stretches do not overlap.
pub type Lifetime = BTreeMap<u32, u32>;

pub fn overlaps(lifetime: &Lifetime, first: u32, last: u32) -> bool {
    let before = lifetime.range(..=last).next_back();
    before.is_some_and(|(_, &end)| end >= first)
}

/// The first node of each inline assembly that gives a struct.
#[derive(Default)]
pub struct Outputs(FxHashMap<Value, Node>);

impl Outputs {
    pub fn node(&self, call: Value, at: usize) -> Node {
        self.0.get(&call).map_or(call.index(), |first| first + at)
    }
}

#[derive(Clone, Copy)]
struct Read {
    block: Block,
    point: u32,
    /// A value that may be another name for the register.
    alias: Option<Value>,
}

pub struct Lifetimes<'a> {
    module: &'a Module,
    body: &'a Body,
    plan: &'a Plan,
    pub outputs: Outputs,
    /// The call and the class of each node that is no value.
    members: Vec<(Value, Option<Class>)>,
    homes: Vec<Block>,
    reads: Groups<Read>,
    /// The last node that was found to be live at the start of each block.
    visitors: Vec<Node>,
    steps_left: std::cell::Cell<usize>,
}

impl<'a> Lifetimes<'a> {
    pub fn new(
        module: &'a Module,
        body: &'a Body,
        plan: &'a Plan,
        calls: &[(Value, Constraints)],
    ) -> Self {
        let mut found = Self {
            module,
            body,
            plan,
            outputs: Outputs::default(),
            members: Vec::new(),
            homes: body.homes(),
            reads: Groups::new(0, &[]),
            visitors: vec![Node::MAX; body.blocks.len()],
            steps_left: (body.size() * STEPS_PER_INSTRUCTION).into(),
        };
        for (call, constraints) in calls
            .iter()
            .filter(|call| module.types.is_aggregate(body[call.0].ty))
        {
            found.outputs.0.insert(*call, found.node_count());
            let class = |at| Class::of(module, module.types.member(body[*call].ty, at as u64)?);
            found
                .members
                .extend((0..constraints.outputs).map(|at| (*call, class(at))));
        }
        found.reads = found.gather_reads(calls);
        found
    }

    fn gather_reads(&self, calls: &[(Value, Constraints)]) -> Groups<Read> {
        let (body, mut calls) = (self.body, calls.iter().peekable());
        let mut reads = Vec::with_capacity(2 * body.size());
        let local = |value: Value| body.get(value).map(|_| value.index() as u32);
        for &block in &self.plan.loops.layout {
            for &user in &body[block].insts {
                let (op, point) = (body[user].op, 2 * self.plan.position(user));
                let read = Read {
                    block,
                    point,
                    alias: may_alias(op).then_some(user),
                };
                if op == Op::Phi {
                    let is_reached =
                        |edge: &(Value, Block)| self.plan.loops.place(edge.1) != u32::MAX;
                    for (input, block) in body.incoming(user).filter(is_reached) {
                        let read = Read {
                            block,
                            point: self.ends(block)[1],
                            alias: None,
                        };
                        reads.extend(local(input).map(|node| (node, read)));
                    }
                } else if let Some(output) = self.extracted_output(user) {
                    reads.push((output as u32, read));
                } else {
                    let assembly = calls.next_if(|call| call.0 == user);
                    for (at, &operand) in body.operands(user).iter().enumerate() {
                        // Assembly may read an input after it has written an output.
                        let is_late = assembly.is_some_and(|call| call.1.tie_of(at).is_none());
                        let read = Read {
                            point: point + u32::from(is_late),
                            ..read
                        };
                        reads.extend(local(operand).map(|node| (node, read)));
                    }
                }
            }
        }
        Groups::new(self.node_count(), &reads)
    }

    pub fn node_count(&self) -> usize {
        self.body.value_count() + self.members.len()
    }

    fn extracted_output(&self, value: Value) -> Option<Node> {
        let inst = self
            .body
            .get(value)
            .filter(|inst| inst.op == Op::ExtractValue)?;
        let first = self.outputs.0.get(&self.body.operand(value, 0))?;
        let node = first + self.module.indices[inst.indices()][0] as usize;
        let (call, _) = self.members.get(node - self.body.value_count())?;
        (*call == self.body.operand(value, 0)).then_some(node)
    }

    /// The node whose register `value` is in, if it is an instruction.
    pub fn node(&self, mut value: Value) -> Option<Node> {
        if self.body.is(value, Op::BitCast) {
            let source = self.body.operand(value, 0);
            if self.body.get(source).is_some()
                && self.class(source.index()) == self.class(value.index())
            {
                value = source;
            }
        }
        let is_placed = self.body.get(value).is_some() && self.plan.position(value) > 0;
        is_placed.then(|| self.extracted_output(value).unwrap_or(value.index()))
    }

    fn definition(&self, node: Node) -> Value {
        match node.checked_sub(self.body.value_count()) {
            Some(member) => self.members[member].0,
            None => Value::local(node),
        }
    }

    /// `None` if the node is not in one register.
    pub fn class(&self, node: Node) -> Option<Class> {
        match node.checked_sub(self.body.value_count()) {
            Some(member) => self.members[member].1,
            None => Class::of(self.module, self.body[Value::local(node)].ty),
        }
    }

    fn ends(&self, block: Block) -> [u32; 2] {
        let [first, last] = [self.body[block].insts[0], self.body.terminator(block)];
        [
            2 * self.plan.position(first),
            2 * self.plan.position(last) + 1,
        ]
    }

    fn spend(&self, steps: usize) -> Option<()> {
        self.steps_left
            .take()
            .checked_sub(steps)
            .map(|left| self.steps_left.set(left))
    }

    /// `None` once the steps are spent.
    pub fn find(&mut self, node: Node) -> Option<Lifetime> {
        let definition = self.definition(node);
        let home = self.homes[definition.index()];
        let birth = match self.body[definition].op {
            Op::Phi => self.ends(home)[0],
            _ => 2 * self.plan.position(definition) + 1,
        };
        let (mut names, mut ends) = (vec![node], Vec::new());
        names.extend((definition.index() != node).then_some(definition.index()));
        while let Some(name) = names.pop() {
            self.spend(1 + self.reads.get(name).len())?;
            for read in self.reads.get(name) {
                ends.push((read.block, read.point));
                names.extend(read.alias.map(Value::index));
            }
        }
        let mut stretches = vec![(birth, birth)];
        while let Some((block, end)) = ends.pop() {
            self.spend(1)?;
            stretches.push((
                if block == home {
                    birth
                } else {
                    self.ends(block)[0]
                },
                end,
            ));
            if block != home && std::mem::replace(&mut self.visitors[block.index()], node) != node {
                let sources = self.plan.cfg.predecessors(block).iter();
                ends.extend(sources.map(|&from| (from, self.ends(from)[1])));
            }
        }
        // Stretches in one block start together, and the map keeps the last: the longest.
        stretches.sort_unstable();
        Some(stretches.into_iter().collect())
    }

    pub fn may_overlap(&self, small: &Lifetime, large: &Lifetime) -> bool {
        self.spend(small.len()).is_none()
            || small
                .iter()
                .any(|(&first, &last)| overlaps(large, first, last))
    }
}
