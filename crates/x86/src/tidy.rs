//! Improves selected code: drops what nothing reads, folds loads and stores into their
//! neighbours, and orders operands so that an overwritten one is at its last use.

use crate::code::{Code, OUTSIDE};
use crate::form::{Op, Shape, note};
use crate::inst::{Base, Encoding, Inst, Memory, NONE, Reference, mark};
use ferrocast_mir::{Label, Reg};
use ferrocast_target::x86::Features;

/// The rows from a product in the order 231 to the same in the orders 213 and 132.
const ORDER_213: usize = 4;
const ORDER_132: usize = 8;

/// How many bytes an instruction loads, if it does nothing else.
fn loaded_bytes(inst: &Inst) -> Option<u8> {
    use Op::*;
    let is_load = matches!(
        inst.op,
        Mov | Movzb | Movzw | Movups | Movss | Movsd | Movd | MovqLow
    );
    (is_load && inst.has_memory() && !inst.is(mark::VOLATILE)).then(|| inst.memory_bytes())
}

#[derive(Clone, Copy)]
struct Definition {
    block: Label,
    position: u32,
    /// How many effects came before it.
    epoch: u32,
}

struct Folder<'a> {
    features: Features,
    uses: &'a mut [u32],
    definitions: &'a mut [Definition],
    block: Label,
    insts: &'a mut [Inst],
    epoch: u32,
}

impl Folder<'_> {
    fn definition(&self, reg: Reg) -> Option<(Inst, bool)> {
        let found = self.definitions.get(reg.index())?;
        (found.block == self.block).then(|| {
            (
                self.insts[found.position as usize],
                found.epoch == self.epoch,
            )
        })
    }

    /// Takes away one use, and the instruction with the last.
    fn release(&mut self, reg: Reg) {
        self.uses[reg.index()] -= 1;
        if self.uses[reg.index()] == 0 {
            self.insts[self.definitions[reg.index()].position as usize] = Inst::new(Op::Nothing, 0);
        }
    }

    /// The load of `reg`, if `user` may read that memory in its place.
    fn foldable(&self, reg: Reg, user: &Inst) -> Option<Inst> {
        let (load, is_current) = self.definition(reg)?;
        // A linker rewrites the instruction that reads a GOT slot, without checking which it is.
        if matches!(load.memory.base, Base::Symbol(_, Reference::Got)) {
            return None;
        }
        let form = user.op.form();
        let is_legacy = user.encoding(self.features, false) == Encoding::Legacy;
        let is_only = is_current && self.uses[reg.index()] == 1;
        let bytes = user.memory_bytes();
        let is_spread = matches!(load.op, Op::Vpbroadcastd | Op::Vpbroadcastq)
            && load.has_memory()
            && form.is(note::BROADCASTS)
            && form.is(note::HAS_EVEX)
            && self.features.has(Features::AVX512)
            && (form.lane, bytes) == (load.memory_bytes(), load.size);
        if is_spread && is_only {
            return Some(load.marked(mark::BROADCAST));
        }
        (loaded_bytes(&load)? >= bytes
            && (is_only || matches!(load.memory.base, Base::Constant(_)))
            && (bytes < 16 || !is_legacy || load.is(mark::ALIGNED)))
        .then_some(load)
    }

    fn fold_load(&mut self, inst: Inst) -> Option<Inst> {
        use Shape::*;
        let form = inst.op.form();
        let swapped = inst.a(inst.b).b(inst.a);
        let as_op = |op, inst| Some(Inst { op, ..inst });
        let choices = match inst.op {
            Op::Movq => [as_op(Op::MovqLow, inst), None, None],
            Op::Cmp => [Some(inst), as_op(Op::CmpM, inst.a(inst.b).b(inst.a)), None],
            _ if form.is(note::NOMEM | note::EFFECT) => return None,
            _ if form.is(note::FUSED) => {
                let added = inst.c(inst.a).a(inst.b).b(inst.c);
                let added = as_op(inst.op.plus(ORDER_213), added);
                [Some(inst), Some(swapped), added]
            }
            _ if !matches!(form.shape, Rm | Rvm | Acc | Rvmr | Rmv | Use | Cmp | Pmc) => {
                return None;
            }
            _ => [Some(inst), form.is(note::COMMUTES).then_some(swapped), None],
        };
        choices.into_iter().flatten().find_map(|choice| {
            let load = self.foldable(choice.b, &choice)?;
            self.release(choice.b);
            let marks = load.marks & mark::BROADCAST;
            Some(choice.b(NONE).at(load.memory).marked(marks))
        })
    }

    /// An update of the memory that the store writes.
    fn update_in_place(&mut self, store: Inst, source: Inst, is_current: bool) -> Option<Inst> {
        use Op::*;
        let op = match source.op {
            Sum | Add => AddM,
            SumI => AddI,
            Or | And | Sub | Xor => source.op.plus(2),
            OrI | AndI | XorI | Not | Neg => source.op,
            _ => return None,
        };
        (store.op == MovM && !source.is(mark::SETS_CONDITION)).then_some(())?;
        let unused = 64 - 8 * u32::from(store.size.min(4));
        let update = Inst::new(op, store.size).at(store.memory);
        let update = update.imm(source.imm << unused >> unused);
        (source.size >= store.size).then_some(())?;
        if source.has_memory() {
            let is_same = is_current && source.memory == store.memory;
            return (is_same && source.op != Sub).then_some(update.a(source.a));
        }
        let orders = [(source.a, source.b), (source.b, source.a)];
        let orders = &orders[..if source.op == Sub { 1 } else { 2 }];
        orders.iter().find_map(|&(old, other)| {
            let load = self.foldable(old, &update)?;
            (load.memory == store.memory).then_some(())?;
            self.release(old);
            Some(update.a(other))
        })
    }

    fn fold_store(&mut self, store: Inst) -> Option<Inst> {
        let (source, is_current) = self.definition(store.a)?;
        (self.uses[store.a.index()] == 1 && !store.is(mark::VOLATILE)).then_some(())?;
        let source = match source.op {
            Op::Pextrw if self.features.has(Features::SSE41) => Inst {
                op: Op::PextrwM,
                ..source.a(source.b).b(NONE)
            },
            Op::MovqOut => Inst {
                op: Op::MovsdM,
                ..source
            },
            _ => source,
        };
        let form = source.op.form();
        let is_extraction = form.shape == Shape::Mr && source.mask == NONE;
        let folded = match is_extraction && source.memory_bytes() == store.memory_bytes() {
            true => source.d(NONE).at(store.memory),
            false => self.update_in_place(store, source, is_current)?,
        };
        self.release(store.a);
        Some(folded)
    }

    fn run(&mut self) {
        for position in 0..self.insts.len() {
            let inst = self.insts[position];
            let folded = match inst.op {
                Op::MovM | Op::MovupsM | Op::MovssM | Op::MovsdM => self.fold_store(inst),
                _ if inst.b != NONE && !inst.has_memory() => self.fold_load(inst),
                _ => None,
            };
            if let Some(folded) = folded {
                self.insts[position] = folded;
            }
            self.epoch += u32::from(inst.has_effect());
            if let Some(definition) = self.definitions.get_mut(inst.d.index()) {
                *definition = Definition {
                    block: self.block,
                    position: position as u32,
                    epoch: self.epoch,
                };
            }
        }
    }
}

/// Gives how often each register is read by what remains. A use comes after its def in the order
/// of the blocks, unless it is by a phi, so one walk backwards finds everything.
fn remove_dead(code: &mut Code) -> Vec<u32> {
    let mut uses = vec![0; code.function.classes.len()];
    for rank in (0..code.function.order.len()).rev() {
        let label = code.function.order[rank];
        for edge in &code.function[label].successors {
            edge.copies
                .iter()
                .for_each(|copy| uses[copy.1.index()] += 1);
        }
        let mut insts = std::mem::take(&mut code.blocks[label.index()]);
        let mut flags_are_read = false;
        for inst in insts.iter_mut().rev() {
            let form = inst.op.form();
            let sets_condition = flags_are_read && form.is(note::FLAGS);
            let is_read = |reg: Reg| uses.get(reg.index()).is_some_and(|&count| count > 0);
            let mut fixed = code.fixed_operands(inst).iter();
            if !(is_read(inst.d)
                || sets_condition
                || inst.has_effect()
                || fixed.any(|operand| operand.is_def() && is_read(Reg(operand.value))))
            {
                inst.op = Op::Nothing;
                continue;
            }
            inst.marks |= if sets_condition {
                mark::SETS_CONDITION
            } else {
                0
            };
            flags_are_read = form.is(note::READS) || flags_are_read && !sets_condition;
            code.each_use(inst, |reg| uses[reg.index()] += 1);
        }
        insts.retain(|inst| inst.op != Op::Nothing);
        code.blocks[label.index()] = insts;
    }
    uses
}

/// `worth` says how good it is to overwrite a register.
fn order_operands(inst: &mut Inst, features: Features, worth: impl Fn(Reg) -> u8) {
    let form = inst.op.form();
    if form.is(note::FUSED) && inst.mask == NONE {
        if worth(inst.b) > worth(inst.a) {
            *inst = inst.a(inst.b).b(inst.a);
        }
        if worth(inst.a) > worth(inst.c) {
            let (order, changed) = match inst.memory == Memory::ABSENT {
                true => (ORDER_213, inst.c(inst.a).a(inst.b).b(inst.c)),
                false => (ORDER_132, inst.c(inst.a).a(inst.c)),
            };
            *inst = Inst {
                op: inst.op.plus(order),
                ..changed
            };
        }
    } else if form.is(note::COMMUTES)
        && worth(inst.b) > worth(inst.a)
        && inst.encoding(features, false) == Encoding::Legacy
    {
        *inst = inst.a(inst.b).b(inst.a);
    }
}

pub fn run(code: &mut Code) {
    let mut uses = remove_dead(code);
    let nowhere = Definition {
        block: Label(u32::MAX),
        position: 0,
        epoch: 0,
    };
    let mut definitions = vec![nowhere; uses.len()];
    for &block in &code.function.order {
        Folder {
            features: code.features,
            uses: &mut uses,
            definitions: &mut definitions,
            block,
            insts: &mut code.blocks[block.index()],
            epoch: 0,
        }
        .run();
    }
    // A register that feeds or is a phi had better stay in one place all round the loop.
    let mut is_carried = vec![false; uses.len()];
    for &label in &code.function.order {
        for &phi in &code.function[label].phis {
            (definitions[phi.index()].block, is_carried[phi.index()]) = (label, true);
        }
        let mut insts = std::mem::take(&mut code.blocks[label.index()]);
        insts.retain(|inst| inst.op != Op::Nothing);
        let loop_of = |label: Label| code.loops.get(label.index()).copied().unwrap_or(OUTSIDE);
        for inst in &mut insts {
            code.each_use(inst, |reg| uses[reg.index()] -= 1);
            order_operands(inst, code.features, |reg| {
                let dies = uses.get(reg.index()) == Some(&0)
                    && loop_of(definitions[reg.index()].block) == loop_of(label);
                u8::from(dies) + u8::from(dies && is_carried[reg.index()])
            });
            let overwritten = match inst.op.form().shape {
                Shape::Acc => inst.c,
                _ => inst.a,
            };
            if inst.d != NONE && overwritten != NONE {
                is_carried[inst.d.index()] =
                    is_carried[overwritten.index()] && uses[overwritten.index()] == 0;
            }
        }
        code.blocks[label.index()] = insts;
    }
}
