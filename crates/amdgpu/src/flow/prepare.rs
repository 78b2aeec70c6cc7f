//! Leaves a body with only two-way branches, one return, and natural loops that each have a
//! preheader and one latch.

use super::{irreducible, switches};
use crate::Result;
use ferrocast_analysis::Loops;
use ferrocast_ir::{
    Block, Body, Cfg, Diagnostic, Dominators, Inst, Module, Op, Substitution, Type, Value,
};

pub struct Shape {
    pub cfg: Cfg,
    pub dominators: Dominators,
    /// In its layout, what a block dominates within its own loop comes straight after it.
    pub loops: Loops,
}

impl Shape {
    fn of(body: &Body) -> Self {
        let mut cfg = Cfg::new(body);
        let dominators = Dominators::new(&cfg);
        let order = std::mem::replace(&mut cfg.order, dominators.preorder.clone());
        let loops = Loops::new(body, &cfg, &dominators);
        cfg.order = order;
        Self {
            cfg,
            dominators,
            loops,
        }
    }
}

fn unify_returns(module: &Module, body: &mut Body, returns: &[Block]) {
    let (exit, first) = (body.append_block(), body.terminator(returns[0]));
    let (inst, ty) = (
        body[first],
        body.operands(first)
            .first()
            .map(|&result| module.type_of(body, result)),
    );
    let mut incoming = Vec::new();
    for &block in returns {
        let ret = body.terminator(block);
        incoming.extend(
            body.operands(ret)
                .iter()
                .flat_map(|&result| [result, block.into()]),
        );
        body.rewrite(
            ret,
            Inst::new(Op::Br, Type::VOID).at(&body[ret]),
            &[exit.into()],
        );
    }
    let result = ty.map(|ty| body.append(exit, Inst::new(Op::Phi, ty).at(&inst), &incoming));
    body.append(exit, inst, result.as_slice());
}

/// Gives whether anything changed.
fn separate_loop_edges(body: &mut Body, Shape { cfg, loops, .. }: &Shape) -> bool {
    let blocks = body.order.len();
    for id in loops.all() {
        let [entries, latches] = loops.entries_and_latches(cfg, id);
        if entries.len() > 1
            || body.successors(entries[0]).count() > 1
            || loops.innermost(entries[0]) != loops[id].parent
        {
            body.funnel(&entries, loops[id].header);
        }
        if latches.len() > 1 || loops.innermost(latches[0]) != Some(id) {
            body.funnel(&latches, loops[id].header);
        }
    }
    body.order.len() != blocks
}

fn remove_lone_phis(body: &mut Body) {
    let mut substitution = Substitution::default();
    for at in 0..body.order.len() {
        let (block, count) = (body.order[at], body.phis(body.order[at]).len());
        if count > 0 && body.incoming(body[block].insts[0]).len() == 1 {
            let phis: Vec<Value> = body[block].insts.drain(..count).collect();
            phis.into_iter()
                .for_each(|phi| substitution.replace(phi, body.operand(phi, 0)));
        }
    }
    substitution.apply(body);
}

pub fn prepare(module: &mut Module, body: &mut Body) -> Result<Shape> {
    let mut returns = Vec::new();
    for block in body.order.clone() {
        let terminator = body.terminator(block);
        match (body[terminator].op, body.operands(terminator)) {
            (Op::Ret, _) => returns.push(block),
            (Op::Switch, _) => switches::expand(module, body, block),
            (Op::Br, &[_, yes, no]) if yes == no => body.keep_only_edge(block, yes.as_block()),
            (Op::Br | Op::Unreachable, _) => {}
            (op, _) => {
                return Err(Diagnostic::new(
                    body[terminator].origin,
                    format!("AMDGPU has no `{}`", op.name()),
                ));
            }
        }
    }
    if returns.len() > 1 {
        unify_returns(module, body, &returns);
    }
    let mut shape = Shape::of(body);
    if body.remove_unreachable(&shape.cfg)
        | irreducible::add_headers(module, body, &shape.cfg, &shape.dominators)
    {
        shape = Shape::of(body);
    }
    if separate_loop_edges(body, &shape) {
        shape = Shape::of(body);
    }
    remove_lone_phis(body);
    Ok(shape)
}
