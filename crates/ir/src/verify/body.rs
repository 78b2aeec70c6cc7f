//! The shape of a body: blocks, edges, phis, and definitions before uses.

use super::{Check, Fault, Verifier};
use crate::{
    Block, Body, Cfg, Dominators, Global, GlobalId, Groups, Op, Origin, Type, Value, ValueKind,
};

type Located<T = ()> = Result<T, (Origin, Fault)>;

/// Where a value is defined. Parameters stand before the first instruction of the entry.
#[derive(Clone, Copy)]
pub(super) struct Place {
    block: Block,
    position: u32,
}

const NOWHERE: Place = Place {
    block: Block(u32::MAX),
    position: u32::MAX,
};

/// The control flow of a body that has any.
struct Flow {
    cfg: Cfg,
    dominators: Dominators,
    /// The source of each edge, reachable or not.
    predecessors: Groups<Block>,
}

/// How a phi's entries compare with the edges from one block.
#[derive(Clone, Copy)]
struct Tally {
    unmatched_edges: u32,
    value: Value,
}

impl Verifier<'_> {
    pub(super) fn body(&mut self, id: GlobalId, body: &Body) -> Located {
        let function = &self.module[id];
        let signature = self.types.signature(function.value_type);
        let parameters = body.parameters().map(|value| body[value].ty);
        if body.order.is_empty() || !signature.is_some_and(|s| parameters.eq(s.1.iter().copied())) {
            let fault = "a body needs a block, and the parameters of its function";
            return Err((function.origin, fault.into()));
        }
        self.place_values(body)?;
        let flow = self.flow(body)?;
        let mut types = Vec::with_capacity(16);
        let mut tallies = Vec::new();
        for &block in &body.order {
            for &value in &body[block].insts {
                let mut check = || {
                    self.operands(body, flow.as_ref(), value, &mut types)?;
                    self.statement(function, body, value, &types)?;
                    match body[value].op {
                        Op::Phi => self.phi_edges(body, flow.as_ref(), value, &mut tallies),
                        _ => Ok(()),
                    }
                };
                check().map_err(|fault| (body[value].origin, fault))?;
            }
        }
        Ok(())
    }

    fn place_values(&mut self, body: &Body) -> Located {
        self.places.clear();
        let (block, position) = (body.entry(), 0);
        (self.places).resize(body.parameter_count(), Place { block, position });
        self.places.resize(body.value_count(), NOWHERE);
        for &block in &body.order {
            let insts = &body[block].insts;
            let Some(&last) = insts.last() else {
                return Err((Origin::UNKNOWN, "a block is empty".into()));
            };
            let mut previous = Op::Phi;
            for (position, &value) in (1..).zip(insts) {
                let (op, place) = (body[value].op, &mut self.places[value.index()]);
                let fault = if place.block != NOWHERE.block {
                    "an instruction stands in two places"
                } else if op.is_terminator() != (value == last) {
                    "a block must end with a terminator, and have no other"
                } else if op == Op::Phi && previous != Op::Phi {
                    "phis must come first in their block"
                } else {
                    (*place, previous) = (Place { block, position }, op);
                    continue;
                };
                return Err((body[value].origin, fault.into()));
            }
        }
        Ok(())
    }

    fn is_listed(&self, body: &Body, block: Block) -> bool {
        let first = body
            .blocks
            .get(block.index())
            .and_then(|data| data.insts.first());
        first.is_some_and(|first| self.places[first.index()].block == block)
    }

    /// `None` for a single block without edges.
    fn flow(&self, body: &Body) -> Located<Option<Flow>> {
        let mut edges = Vec::with_capacity(2 * body.order.len() - 2);
        for &block in &body.order {
            let terminator = body.terminator(block);
            for target in body.successors(block) {
                let check = || {
                    require!(
                        self.is_listed(body, target),
                        "this leads to no block of the function"
                    );
                    require!(
                        target != body.entry(),
                        "nothing may branch to the entry block"
                    );
                    Ok(())
                };
                check().map_err(|fault| (body[terminator].origin, fault))?;
                edges.push((target.0, block));
            }
        }
        if body.order.len() == 1 {
            return Ok(None);
        }
        let cfg = Cfg::new(body);
        Ok(Some(Flow {
            dominators: Dominators::new(&cfg),
            predecessors: Groups::new(body.blocks.len(), &edges),
            cfg,
        }))
    }

    /// Checks that each operand exists where it is used, and collects their types.
    #[inline(always)]
    fn operands(
        &mut self,
        body: &Body,
        flow: Option<&Flow>,
        user: Value,
        types: &mut Vec<Type>,
    ) -> Check {
        let (here, op) = (self.places[user.index()], body[user].op);
        let operands = body.operands(user);
        types.clear();
        for (index, &operand) in operands.iter().enumerate() {
            types.push(match operand.kind() {
                ValueKind::Local(_) => {
                    let place = *self.places.get(operand.index()).unwrap_or(&NOWHERE);
                    if place.block != here.block || place.position >= here.position {
                        require!(
                            place.block != NOWHERE.block,
                            "an operand is no longer in the function"
                        );
                        require!(
                            op == Op::Phi
                                || flow.is_some_and(|flow| {
                                    self.reaches(body, flow, operand, here.block)
                                })
                                || self.only_describes(body, user, index),
                            "an operand's definition does not dominate this use"
                        );
                    }
                    let ty = body[operand].ty;
                    require!(ty != Type::VOID, "an operand has no value");
                    ty
                }
                ValueKind::Const(constant) => {
                    let is_callee = op.is_call() && index + 1 == operands.len();
                    if !is_callee {
                        self.constant(constant)?;
                    }
                    self.module.constants[constant].ty
                }
                ValueKind::Block(block) => {
                    require!(
                        self.is_listed(body, block) && (op == Op::Phi || op.is_terminator()),
                        "a block can be an operand only of a phi or terminator in its function"
                    );
                    Type::LABEL
                }
                ValueKind::Meta(meta) => {
                    require!(operand != Value::NONE, "an operand is missing");
                    self.node(meta)?;
                    Type::METADATA
                }
            });
        }
        Ok(())
    }

    fn only_describes(&self, body: &Body, user: Value, index: usize) -> bool {
        let inst = &body[user];
        let parameter = || {
            let signature = self
                .types
                .signature(self.module.call_site(inst).signature)?;
            signature.1.get(index).copied()
        };
        inst.op == Op::DebugRecord || inst.op.is_call() && parameter() == Some(Type::METADATA)
    }

    /// Whether `value` has been computed whenever control enters `block`.
    #[inline]
    fn reaches(&self, body: &Body, flow: &Flow, value: Value, block: Block) -> bool {
        let home = self.places[value.index()].block;
        let dominates = |above, below| flow.dominators.dominates(above, below);
        if !flow.cfg.is_reachable(block) {
            return true;
        }
        if body[value].op != Op::Invoke {
            return home != block && dominates(home, block);
        }
        // The result exists only along the edge of a normal return.
        body.successors(home).next().is_some_and(|normal| {
            let sources = flow.cfg.predecessors(normal).iter();
            let mut entries = sources.filter(|&&source| !dominates(normal, source));
            dominates(normal, block) && entries.next() == Some(&home) && entries.next().is_none()
        })
    }

    fn phi_edges(
        &self,
        body: &Body,
        flow: Option<&Flow>,
        phi: Value,
        tallies: &mut Vec<Tally>,
    ) -> Check {
        const MISMATCH: &str = "a phi needs one entry for each edge into its block";
        let block = self.places[phi.index()].block;
        let sources = flow.map_or(&[][..], |flow| flow.predecessors.get(block.index()));
        require!(body.incoming(phi).len() == sources.len(), "{MISMATCH}");
        let Some(flow) = flow else { return Ok(()) };
        let empty = Tally {
            unmatched_edges: 0,
            value: Value::NONE,
        };
        tallies.resize(body.blocks.len(), empty);
        for source in sources {
            let tally = &mut tallies[source.index()];
            (tally.unmatched_edges, tally.value) = (tally.unmatched_edges + 1, Value::NONE);
        }
        for (value, source) in body.incoming(phi) {
            let tally = &mut tallies[source.index()];
            require!(tally.unmatched_edges != 0, "{MISMATCH}");
            require!(
                tally.value == Value::NONE || tally.value == value,
                "a phi's entries for one block must have one value"
            );
            (tally.unmatched_edges, tally.value) = (tally.unmatched_edges - 1, value);
            let Some(place) = self.places.get(value.index()) else {
                continue;
            };
            let is_ready = place.block == source
                && (body[value].op != Op::Invoke || body.successors(source).next() == Some(block));
            require!(
                is_ready || self.reaches(body, flow, value, source),
                "an incoming value's definition does not dominate the edge that it comes along"
            );
        }
        Ok(())
    }

    #[inline(always)]
    fn statement(&mut self, function: &Global, body: &Body, value: Value, types: &[Type]) -> Check {
        let inst = &body[value];
        self.instruction(function, body, value, types)?;
        if inst.op.is_terminator() {
            self.unwind_edges(body, value)?;
        } else if matches!(inst.op, Op::LandingPad | Op::CatchPad | Op::CleanupPad) {
            let block = self.places[value.index()].block;
            require!(
                block != body.entry() && super::exceptions::pad(body, block) == Some(value),
                "a pad must follow the phis of a block other than the entry"
            );
        }
        if inst.location.is_some() {
            self.node(inst.location)?;
        }
        if !inst.attachments.is_none() {
            self.instruction_attachments(body, value)?;
        }
        Ok(())
    }
}
