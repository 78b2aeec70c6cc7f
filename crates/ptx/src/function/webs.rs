//! Gives one register to the values of one variable.
//!
//! Phis that feed each other, their inputs, and what inline assembly updates in place form a web,
//! as far as no two of them are live at once. A copy can cost more than itself: `ptxas` serializes
//! `wgmma` if one touches an accumulator that is in flight.

use super::assembly::Constraints;
use super::lifetimes::{Lifetime, Lifetimes, Node, Outputs, overlaps};
use super::operand::{Class, Register};
use super::phis::Plan;
use ferrocast_ir::{Body, Module, Op, Value};
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct Webs {
    outputs: Outputs,
    /// By node.
    registers: Vec<Option<Register>>,
    lifetimes: FxHashMap<Register, Lifetime>,
    /// Webs have the first registers of each class.
    pub register_counts: [u32; 4],
}

impl Webs {
    pub fn new(module: &Module, body: &Body, plan: &Plan) -> Self {
        let assembly = |&call: &Value| Some((call, Constraints::of_call(module, body, call)?));
        let calls: Vec<_> = plan.calls.iter().filter_map(assembly).collect();
        let phis = plan.loops.layout.iter().flat_map(|&block| body.phis(block));
        let chained: Vec<Value> = phis
            .copied()
            .filter(|&phi| body.incoming(phi).any(|(input, _)| body.is(input, Op::Phi)))
            .collect();
        if chained.is_empty() && calls.iter().all(|call| call.1.ties().next().is_none()) {
            return Self::default();
        }
        let lifetimes = Lifetimes::new(module, body, plan, &calls);
        let mut forest = Forest {
            parents: (0..lifetimes.node_count()).collect(),
            is_wanted: vec![false; lifetimes.node_count()],
            known: FxHashMap::default(),
            lifetimes,
        };
        for (call, constraints) in &calls {
            let arguments = module.arguments(body, *call);
            for (output, input) in constraints.ties() {
                let output = forest.lifetimes.outputs.node(*call, output);
                let root = forest.root(output);
                forest.is_wanted[root] = true;
                if let Some(input) = forest.lifetimes.node(arguments[input]) {
                    forest.join(output, input);
                }
            }
        }
        for phi in chained {
            let root = forest.root(phi.index());
            forest.is_wanted[root] = true;
        }
        forest.join_phis(body, plan);
        forest.into_webs()
    }

    /// The registers that values should be computed into, by their numbers.
    pub fn registers(&self) -> &[Option<Register>] {
        &self.registers
    }

    pub fn output(&self, call: Value, at: usize) -> Option<Register> {
        *self.registers.get(self.outputs.node(call, at))?
    }

    pub fn holds(&self, value: Value) -> bool {
        self.registers
            .get(value.index())
            .is_some_and(Option::is_some)
    }

    /// Whether `register` is a web's, and nothing in it is needed at this position.
    pub fn is_idle(&self, register: Register, position: u32) -> bool {
        let lifetime = self.lifetimes.get(&register);
        lifetime.is_some_and(|lifetime| !overlaps(lifetime, 2 * position, 2 * position + 1))
    }

    pub fn owns(&self, register: Register) -> bool {
        register.1 < self.register_counts[register.0 as usize]
    }
}

/// Each tree is a web.
struct Forest<'a> {
    lifetimes: Lifetimes<'a>,
    parents: Vec<Node>,
    /// Whether a tree holds a tied output or a phi of a phi, by its root.
    is_wanted: Vec<bool>,
    /// By root.
    known: FxHashMap<Node, Lifetime>,
}

impl Forest<'_> {
    fn root(&mut self, mut node: Node) -> Node {
        while self.parents[node] != node {
            self.parents[node] = self.parents[self.parents[node]];
            node = self.parents[node];
        }
        node
    }

    fn is_known(&mut self, root: Node) -> bool {
        if !self.known.contains_key(&root) {
            let found = self.lifetimes.find(root);
            self.known.extend(found.map(|lifetime| (root, lifetime)));
        }
        self.known.contains_key(&root)
    }

    fn join(&mut self, first: Node, second: Node) {
        let mut roots = [first, second].map(|node| self.root(node));
        let classes = roots.map(|root| self.lifetimes.class(root));
        let is_useful = roots[0] != roots[1] && roots.iter().any(|&root| self.is_wanted[root]);
        let is_alike = classes[0].is_some() && classes[0] == classes[1];
        if !(is_useful && is_alike && roots.iter().all(|&root| self.is_known(root))) {
            return;
        }
        roots.sort_by_key(|root| self.known[root].len());
        let [small, large] = roots;
        if self
            .lifetimes
            .may_overlap(&self.known[&small], &self.known[&large])
        {
            return;
        }
        let moved = self.known.remove(&small).unwrap_or_default();
        self.known.entry(large).or_default().extend(moved);
        (self.parents[small], self.is_wanted[large]) = (large, true);
    }

    /// Back edges have the first choice. Two sweeps then follow a value out of nested loops and in.
    fn join_phis(&mut self, body: &Body, plan: &Plan) {
        let (mut backward, mut forward) = (Vec::new(), Vec::new());
        for &block in &plan.loops.layout {
            for &phi in body.phis(block) {
                for (input, from) in body.incoming(phi) {
                    let pair = self.lifetimes.node(input).map(|input| (phi.index(), input));
                    match plan.loops.place(from) < plan.loops.place(block) {
                        true => forward.extend(pair),
                        false => backward.extend(pair),
                    }
                }
            }
        }
        let sweep = || backward.iter().chain(&forward);
        for &(phi, input) in sweep().chain(sweep().rev()) {
            self.join(phi, input);
        }
    }

    fn into_webs(mut self) -> Webs {
        let mut webs = Webs {
            registers: vec![None; self.parents.len()],
            ..Webs::default()
        };
        let mut fresh = |class: Class| {
            webs.register_counts[class as usize] += 1;
            Register(class, webs.register_counts[class as usize] - 1)
        };
        for node in 0..self.parents.len() {
            let root = self.root(node);
            if root != node {
                let register =
                    webs.registers[root].or_else(|| self.lifetimes.class(root).map(&mut fresh));
                (webs.registers[node], webs.registers[root]) = (register, register);
            }
        }
        let with_register = |(root, lifetime): (Node, _)| Some((webs.registers[root]?, lifetime));
        webs.lifetimes = self.known.into_iter().filter_map(with_register).collect();
        webs.outputs = self.lifetimes.outputs;
        webs
    }
}
