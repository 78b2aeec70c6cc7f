//! Blocks, phis and terminators.

use super::{Slot, Writer};
use crate::words::{Id, Operands};
use ferrocast_ir::{Block, Cfg, Diagnostic, Groups, Meta, Op, Type, Value, low_mask};
use spirv::Op as Spv;

const MOST_CASES: usize = 16_383;

/// A phi's value on one edge. The block that the edge leaves works out its id.
struct Incoming {
    phi: Value,
    value: Value,
    from: Block,
    id: Id,
    /// Where in the code the id goes.
    position: usize,
}

impl Writer<'_, '_> {
    fn label(&self, cfg: &Cfg, block: Block) -> Id {
        self.first_label + cfg.position(block)
    }

    /// In the order of the phis, and once for each block that branches to them.
    fn list_incoming(&self, cfg: &Cfg) -> Vec<Incoming> {
        let (mut all, mut last_phi) = (Vec::new(), vec![Value::NONE; self.body.blocks.len()]);
        for &phi in cfg.order.iter().flat_map(|&block| self.body.phis(block)) {
            for (value, from) in self.body.incoming(phi) {
                if cfg.is_reachable(from)
                    && std::mem::replace(&mut last_phi[from.index()], phi) != phi
                {
                    all.push(Incoming {
                        phi,
                        value,
                        from,
                        id: 0,
                        position: 0,
                    });
                }
            }
        }
        all
    }

    /// In reverse postorder, which puts each block after those that dominate it.
    pub(super) fn blocks(&mut self, cfg: &Cfg) -> Result<(), Diagnostic> {
        let (body, mut incoming, mut next) = (self.body, self.list_incoming(cfg), 0);
        let sources: Vec<(u32, u32)> = (0..)
            .zip(&incoming)
            .map(|(at, edge)| (edge.from.0, at))
            .collect();
        let leaving = Groups::new(body.blocks.len(), &sources);
        for &block in &cfg.order {
            self.perform(Spv::Label, &[self.label(cfg, block)]);
            self.location = Meta::NONE;
            self.casts.enter_block();
            if block == body.entry() {
                self.variables(cfg)?;
            }
            for &value in &body[block].insts {
                let inst = &body[value];
                if inst.op == Op::Phi {
                    let count = incoming[next..]
                        .iter()
                        .take_while(|edge| edge.phi == value)
                        .count();
                    self.phi(cfg, value, &mut incoming[next..next + count]);
                    next += count;
                } else {
                    if inst.location != self.location && inst.op != Op::DebugRecord {
                        self.locate(inst);
                    }
                    if inst.op.is_terminator() {
                        for &at in leaving.get(block.index()) {
                            let edge = &mut incoming[at as usize];
                            edge.id = self.hand_over(edge.phi, edge.value);
                        }
                        self.terminator(cfg, value);
                    } else {
                        self.instruction(value);
                    }
                }
                self.unit.check(inst.origin)?;
            }
        }
        for edge in incoming {
            self.unit.code.words[edge.position] = edge.id;
        }
        Ok(())
    }

    /// The first edge that is written decides what a phi of pointers points to.
    fn hand_over(&mut self, phi: Value, value: Value) -> Id {
        let Some(space) = self.module.types.space(self.body[phi].ty) else {
            return self.id(value);
        };
        if self.slots[phi.index()].ty == 0 {
            let pointee = self.pointee_for(phi, value);
            self.slots[phi.index()] = self.pointer_slot(space, pointee);
        }
        self.retyped(value, self.slots[phi.index()].ty)
    }

    fn phi(&mut self, cfg: &Cfg, phi: Value, incoming: &mut [Incoming]) {
        let slot = self.slots[phi.index()];
        let ty = if slot.ty == 0 {
            self.unit.ty(self.body[phi].ty)
        } else {
            slot.ty
        };
        let mut operands = Operands::new();
        for edge in incoming {
            edge.position = self.unit.code.words.len() + 3 + operands.len();
            operands.extend([0, self.label(cfg, edge.from)]);
        }
        self.slots[phi.index()] = Slot {
            id: self.emit(Spv::Phi, ty, &operands),
            ..slot
        };
    }

    fn terminator(&mut self, cfg: &Cfg, value: Value) {
        match (self.body[value].op, self.body.operands(value)) {
            (Op::Ret, []) => self.perform(Spv::Return, &[]),
            (Op::Ret, &[result]) => {
                let result = self.id(result);
                self.perform(Spv::ReturnValue, &[result])
            }
            (Op::Br, &[condition, yes, no]) if yes != no => {
                let [yes, no] = [yes, no].map(|target| self.label(cfg, target.block()));
                let condition = self.id(condition);
                self.perform(Spv::BranchConditional, &[condition, yes, no])
            }
            (Op::Br, &[.., target]) => {
                self.perform(Spv::Branch, &[self.label(cfg, target.block())])
            }
            (Op::Switch, [selector, default, cases @ ..]) => {
                self.unit
                    .limit("cases in a switch", cases.len() / 2, MOST_CASES);
                let bits = self.module.bit_size(self.type_of(*selector)) as u32;
                debug_assert!(self.type_of(*selector) != Type::I1);
                let mut operands = vec![
                    self.extended(*selector, false),
                    self.label(cfg, default.block()),
                ];
                for case in cases.chunks(2) {
                    let number = self.module.as_int(case[0]).unwrap_or(0) & low_mask(bits);
                    operands.extend(
                        &[number as u32, (number >> 32) as u32][..bits.div_ceil(32) as usize],
                    );
                    operands.push(self.label(cfg, case[1].block()));
                }
                self.perform(Spv::Switch, &operands)
            }
            (Op::Unreachable, _) => self.perform(Spv::Unreachable, &[]),
            (op, _) => self.lacks(op.name()),
        };
    }
}
