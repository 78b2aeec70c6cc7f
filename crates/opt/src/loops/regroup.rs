//! Reassociates sums, products and addresses, so that their unchanging parts leave the loop.

use super::{Nest, indices};
use crate::manager::Function;
use ferrocast_analysis::LoopId;
use ferrocast_ir::{Block, Flags, Op, Type, Value};
use smallvec::SmallVec;

const MOST_OPERATIONS: usize = 16;

/// A tree of one operation. Constant numbers count as changing, and so stay outermost, where they
/// fold into instructions. The base of an address is the first of its list.
#[derive(Default)]
struct Tree {
    fixed: SmallVec<[Value; 4]>,
    changing: SmallVec<[Value; 4]>,
    operations: SmallVec<[Value; 4]>,
}

struct Regrouper<'r, 'a> {
    f: &'r mut Function<'a>,
    nest: &'r Nest,
    homes: Vec<Block>,
    uses: Vec<u32>,
}

impl Regrouper<'_, '_> {
    fn is_associative(&self, value: Value) -> bool {
        let (module, inst) = (&*self.f.module, &self.f.body[value]);
        match inst.op {
            // A narrow index needs its `nsw` to be widened.
            Op::Add | Op::Mul => {
                inst.flags == Flags::NONE || module.types.int_bits(inst.ty) >= Some(64)
            }
            Op::And | Op::Xor | Op::Or => inst.flags == Flags::NONE,
            Op::FAdd | Op::FMul => inst.flags.has(Flags::REASSOC | Flags::NSZ),
            Op::GetElementPtr => {
                inst.element_type() == Type::I8
                    && self.f.body.operands(value).len() == 2
                    && !module.types.is_vector(inst.ty)
            }
            _ => false,
        }
    }

    fn is_fixed(&self, id: LoopId, value: Value) -> bool {
        match value.is_const() {
            true => self.f.module.as_global(value).is_some(),
            false => (self.homes.get(value.index()))
                .is_some_and(|&home| !self.nest.loops.contains(id, home)),
        }
    }

    fn tree(&self, id: LoopId, root: Value) -> Tree {
        let (body, mut tree) = (&*self.f.body, Tree::default());
        let mut pending = SmallVec::<[Value; 8]>::from_slice(&[root]);
        while let Some(value) = pending.pop() {
            let is_inner = || {
                body.is(value, body[root].op)
                    && self.uses.get(value.index()) == Some(&1)
                    && self.homes[value.index()] == self.homes[root.index()]
                    && tree.operations.len() < MOST_OPERATIONS
                    && self.is_associative(value)
            };
            if value == root || is_inner() {
                tree.operations.push(value);
                pending.extend(body.operands(value).iter().rev().copied());
            } else if self.is_fixed(id, value) {
                tree.fixed.push(value);
            } else {
                tree.changing.push(value);
            }
        }
        tree
    }

    /// Gives what has to come just before the root. The tree's other operations lose their use.
    fn regroup(&mut self, id: LoopId, root: Value) -> Option<SmallVec<[Value; 4]>> {
        let mut tree = self.tree(id, root);
        let (body, &[first, _, ..]) = (&mut *self.f.body, &tree.fixed[..]) else {
            return None;
        };
        (self.f.module.type_of(body, first) == body[root].ty).then_some(())?;
        tree.changing.sort_by_key(|term| term.is_const());
        let last = tree.changing.pop()?;
        let licences = Flags::FAST.without(Flags::POISONING);
        let flags = (tree.operations.iter()).fold(licences, |flags, &own| flags & body[own].flags);
        let (inst, [entry, _]) = (body[root].with_flags(flags), self.nest.entry_and_latch(id));
        let (mut sum, mut before) = (first, SmallVec::new());
        for &term in &tree.fixed[1..] {
            sum = body.create(inst, &[sum, term]);
            body.insert_before_terminator(entry, sum);
        }
        for &term in &tree.changing {
            sum = body.create(inst, &[sum, term]);
            before.push(sum);
        }
        body.rewrite(root, inst, &[sum, last]);
        tree.operations[1..]
            .iter()
            .for_each(|own| self.uses[own.index()] = 0);
        Some(before)
    }

    /// Goes backwards, so that a tree is met at its root.
    fn block(&mut self, id: LoopId, block: Block) -> bool {
        let (mut placed, mut changed) = (Vec::new(), false);
        for value in std::mem::take(&mut self.f.body[block].insts)
            .into_iter()
            .rev()
        {
            if !self.is_associative(value) {
                placed.push(value);
            } else if self.uses.get(value.index()) != Some(&0) {
                placed.push(value);
                if value.index() < self.uses.len()
                    && let Some(before) = self.regroup(id, value)
                {
                    placed.extend(before.into_iter().rev());
                    changed = true;
                }
            }
        }
        placed.reverse();
        self.f.body[block].insts = placed;
        changed
    }
}

pub fn run_on(f: &mut Function, nest: &Nest) -> bool {
    let mut changed = indices::split_in(f, nest);
    let mut regrouper = Regrouper {
        homes: f.body.homes(),
        uses: f.body.use_counts(),
        f,
        nest,
    };
    for &block in &nest.loops.layout {
        if let Some(id) = nest.loops.innermost(block) {
            changed |= regrouper.block(id, block);
        }
    }
    changed
}

pub fn run(f: &mut Function) -> bool {
    Nest::apply(f, run_on)
}
