//! Turns allocated machine IR into real instructions, with the frame and the jumps between blocks.

use crate::allocate::Allocated;
use crate::code::{Code, GENERAL, VECTOR};
use crate::form::{Op, note};
use crate::frame::Frame;
use crate::inst::{Base, Inst, Memory, NONE, RSP, cond, mark};
use crate::text::Text;
use ferrocast_mir::{self as mir, Kind, Label, Opcode, Operand, Reg};

/// Loops start at a multiple of this.
pub const LOOP_ALIGN: u8 = 32;

struct Finisher<'a> {
    code: &'a Code,
    allocated: &'a Allocated,
    frame: &'a Frame,
    text: Text,
    /// By label, where a jump there really goes.
    targets: Vec<Label>,
}

fn unit(operand: &Operand) -> Reg {
    Reg(operand.unit.into())
}

/// Whether it leaves something in the upper halves of vector registers, which slows SSE code.
fn is_wide(inst: &Inst) -> bool {
    inst.size > 16 && inst.op != Op::Zeros || inst.is(mark::PASSES_WIDE)
}

impl Finisher<'_> {
    fn transfer(&self, to: &Operand, from: &Operand, bytes: u8) -> Inst {
        let held = if to.kind == Kind::Slot { from } else { to };
        let (copy, load, store) = match self.code.function.bank(Reg(held.value)) {
            GENERAL => (Op::Mov, Op::Mov, Op::MovM),
            VECTOR => (Op::Movaps, Op::Movups, Op::MovupsM),
            _ => (Op::Kmovq, Op::Kmovq, Op::KmovqM),
        };
        let slot = |slot: &Operand| self.frame.spill(slot.unit, slot.value);
        match (to.kind, from.kind) {
            (Kind::Slot, _) => Inst::new(store, bytes).a(unit(from)).at(slot(to)),
            (_, Kind::Slot) => Inst::new(load, bytes).d(unit(to)).at(slot(from)),
            _ if to.unit == from.unit => Inst::new(Op::Nothing, 0),
            _ => Inst::new(copy, bytes).d(unit(to)).b(unit(from)),
        }
    }

    /// The instruction with its units and its final address.
    fn placed(&mut self, head: &mir::Inst) -> Inst {
        let operands = self.code.function.operands(head);
        match (head.opcode, operands) {
            (Opcode::MOVE, [to, from]) => return self.transfer(to, from, head.payload as u8),
            (Opcode::COPY, [to, from]) => {
                let bytes = self.code.function.classes[to.value as usize].bytes;
                return self.transfer(to, from, bytes);
            }
            (Opcode::SWAP, [one, other]) => {
                return Inst::new(Op::Xchg, 8).a(unit(one)).b(unit(other));
            }
            (opcode, _) if opcode == self.code.function.jump => return Inst::new(Op::Jump, 0),
            _ => {}
        }
        let mut inst = self.allocated.insts[head.payload as usize];
        let (mut regs, mut operands) = (inst.uses(), operands.iter());
        for reg in regs.iter_mut().filter(|reg| **reg != NONE) {
            let operand = operands.next().expect("an operand for each use");
            *reg = unit(operand);
            if operand.kind == Kind::Slot {
                (*reg, inst.memory) = (NONE, self.frame.spill(operand.unit, operand.value));
            }
        }
        [inst.a, inst.b, inst.c, inst.mask, _, inst.memory.index] = regs;
        if inst.d != NONE {
            inst.d = unit(operands.next().expect("an operand for the def"));
        }
        match inst.memory.base {
            _ if regs[4] != NONE => inst.memory.base = Base::Reg(regs[4]),
            _ => self.frame.resolve(&mut inst.memory),
        }
        inst
    }

    fn sum(&mut self, inst: Inst) {
        let Inst { d, a, b, size, .. } = inst;
        let address = Inst::new(Op::Lea, size).d(d);
        let add = |op, inst| Inst { op, ..inst };
        let finished = match inst.op {
            Op::SumI if d == b => add(Op::AddI, inst),
            Op::SumI => address.at(Memory::at(Base::Reg(b)).plus(inst.imm as u32)),
            _ if d == a => add(Op::Add, inst),
            _ if d == b => add(Op::Add, inst.a(b).b(a)),
            _ if inst.has_memory() => {
                self.text.push(Inst::new(Op::Mov, size).d(d).b(a));
                add(Op::Add, inst.a(d))
            }
            _ => address.at(Memory {
                index: b,
                ..Memory::at(Base::Reg(a))
            }),
        };
        self.text.push(finished);
    }

    fn jump(&mut self, to: Label, next: Option<Label>) {
        if Some(to) != next {
            self.text.push(Inst::new(Op::Jump, 0).imm(to.0.into()));
        }
    }

    fn branch(&mut self, mut holds: u8, [mut yes, mut no]: [Label; 2], next: Option<Label>) {
        if holds == cond::UNEQUAL_OR_PARITY ^ 1 || holds < 16 && Some(yes) == next {
            (holds, yes, no) = (holds ^ 1, no, yes);
        }
        if holds == cond::UNEQUAL_OR_PARITY {
            self.text.branch(cond::UNEQUAL, yes.0);
            holds = cond::PARITY;
        }
        self.text.branch(holds, yes.0);
        self.jump(no, next);
    }

    /// Writes anything but a jump. `rest` is what follows in the block.
    fn expand(&mut self, inst: Inst, rest: &[Inst]) {
        let (d, stack) = (inst.d, Reg(RSP.into()));
        let itself = |op, size| Inst::new(op, size).d(d).a(d).b(d);
        let flags_matter = || {
            let mut forms = rest.iter().take(16).map(|inst| inst.op.form());
            let first = forms.find(|form| form.is(note::FLAGS | note::READS));
            first.map_or(rest.len() > 16, |form| form.is(note::READS))
        };
        let target = |direct, via| match inst.b {
            NONE => Inst::new(direct, 0).at(inst.memory),
            b => Inst::new(via, 8).b(b),
        };
        let real = match inst.op {
            Op::Nothing | Op::Entry | Op::Opaque | Op::Stop => return,
            Op::Number if inst.imm == 0 && !flags_matter() => itself(Op::Xor, 4),
            Op::Number => {
                let size = if inst.imm >> 32 == 0 { 4 } else { 8 };
                Inst::new(Op::MovI, size).d(d).imm(inst.imm)
            }
            Op::Zeros => itself(Op::Xorps, 16),
            Op::Ones if inst.size == 64 || d.0 >= 16 => {
                itself(Op::Vpternlogd, inst.size).c(d).imm(0xff)
            }
            Op::Ones => itself(Op::Pcmpeqd, inst.size),
            Op::Sum | Op::SumI => return self.sum(inst),
            Op::SetWide => {
                self.text.push(Inst::new(Op::Set, 1).d(d).cond(inst.cond));
                Inst::new(Op::Movzb, 4).d(d).b(d)
            }
            Op::Allocate => return self.frame.grow(&mut self.text, &inst),
            Op::SaveStack => Inst::new(Op::Mov, 8).d(d).b(stack),
            Op::RestoreStack => Inst::new(Op::Mov, 8).d(stack).b(inst.b),
            Op::Call => target(Op::Call, Op::CallVia),
            Op::Table => target(Op::Jump, Op::JmpVia),
            Op::Return => return self.frame.epilogue(&mut self.text, Inst::new(Op::Ret, 0)),
            Op::TailCall => {
                let exit = target(Op::TailCall, Op::JmpVia);
                return self.frame.epilogue(&mut self.text, exit);
            }
            _ => inst,
        };
        self.text.push(real);
    }

    fn block(&mut self, label: Label, insts: &[Inst], mut is_dirty: bool, next: Option<Label>) {
        let successors = &self.code.function[label].successors;
        for (at, &inst) in insts.iter().enumerate() {
            let leaves = matches!(
                inst.op,
                Op::Call | Op::ThreadLocal | Op::Return | Op::TailCall
            );
            if leaves && std::mem::take(&mut is_dirty) && !inst.is(mark::PASSES_WIDE) {
                self.text.push(Inst::new(Op::Vzeroupper, 0));
            }
            is_dirty |= is_wide(&inst);
            let to = |index: usize| self.targets[successors[index].to.index()];
            match inst.op {
                Op::Jump => self.jump(to(0), next),
                Op::Branch => self.branch(inst.cond, [to(0), to(1)], next),
                _ => self.expand(inst, &insts[at + 1..]),
            }
        }
    }

    /// By label, whether the upper halves may be in use as the block starts.
    fn dirty_entries(&self, blocks: &[&[Inst]]) -> Vec<bool> {
        let (function, mut dirty) = (&self.code.function, vec![false; blocks.len()]);
        let state = |label: Label| {
            let decides = |inst: &&Inst| is_wide(inst) || inst.op == Op::Call;
            blocks[label.index()].iter().rfind(decides).map(is_wide)
        };
        let sources = function.order.iter().copied();
        let mut pending: Vec<Label> = sources.filter(|&l| state(l) == Some(true)).collect();
        while let Some(label) = pending.pop() {
            for edge in &function[label].successors {
                if !std::mem::replace(&mut dirty[edge.to.index()], true) && state(edge.to).is_none()
                {
                    pending.push(edge.to);
                }
            }
        }
        dirty
    }
}

/// Where an inner loop goes round through a block that only copies, puts that block before the
/// header, which spares a jump in each turn.
fn move_copies_before_headers(
    function: &mir::Function,
    targets: &[Label],
    blocks: &[&[Inst]],
    order: &mut Vec<Label>,
    aligns: &mut [u8],
) {
    let (mut before, mut is_seen) = (vec![None; aligns.len()], vec![false; aligns.len()]);
    order.retain(|&label| {
        is_seen[label.index()] = true;
        let ([edge], [copies @ .., _]) = (&function[label].successors[..], blocks[label.index()])
        else {
            return true;
        };
        let header = targets[edge.to.index()].index();
        let is_copy = |inst: &Inst| {
            matches!(
                inst.op,
                Op::Mov | Op::Movaps | Op::Xchg | Op::Movups | Op::Kmovq
            )
        };
        let moves = is_seen[header]
            && header != label.index()
            && aligns[header] > 1
            && aligns[label.index()] == 1
            && copies.iter().all(is_copy);
        if moves && before[header].is_none() {
            before[header] = Some(label);
        }
        before[header] != Some(label)
    });
    *order = order
        .iter()
        .flat_map(|&label| before[label.index()].into_iter().chain([label]))
        .collect();
    for (header, label) in before.into_iter().enumerate() {
        label
            .into_iter()
            .for_each(|label| aligns.swap(header, label.index()));
    }
}

pub fn run(code: &Code, allocated: &Allocated, frame: &Frame) -> Text {
    let (function, count) = (&code.function, code.function.blocks.len());
    let size = function.blocks.iter().map(|block| block.insts.len()).sum();
    let mut finisher = Finisher {
        code,
        allocated,
        frame,
        text: Text {
            features: code.features,
            insts: Vec::with_capacity(size + count + 32),
            notes: Vec::new(),
            label_count: count as u32,
            tables: Vec::new(),
        },
        targets: (0..count as u32).map(Label).collect(),
    };
    let (mut all, mut ranges) = (Vec::with_capacity(size), vec![0..0; count]);
    for &label in &function.order {
        let start = all.len();
        let insts = function[label]
            .insts
            .iter()
            .map(|head| finisher.placed(head));
        all.extend(insts.filter(|inst| inst.op != Op::Nothing));
        ranges[label.index()] = start..all.len();
    }
    let blocks: Vec<&[Inst]> = ranges.into_iter().map(|range| &all[range]).collect();
    // A block that only jumps is passed by, unless another was already sent to it.
    let mut is_target = vec![false; count];
    for &label in function.order[1..].iter().rev() {
        if blocks[label.index()][0].op == Op::Jump && !is_target[label.index()] {
            let target = finisher.targets[function[label].successors[0].to.index()];
            (finisher.targets[label.index()], is_target[target.index()]) = (target, true);
        }
    }
    let mut order = function.order.clone();
    order.retain(|&label| finisher.targets[label.index()] == label);
    let mut aligns = vec![1; count];
    (code.hot.iter()).for_each(|label| aligns[label.index()] = LOOP_ALIGN);
    move_copies_before_headers(
        function,
        &finisher.targets,
        &blocks,
        &mut order,
        &mut aligns,
    );
    let dirty = finisher.dirty_entries(&blocks);
    frame.prologue(&mut finisher.text);
    for (rank, &label) in order.iter().enumerate() {
        let index = label.index();
        if rank > 0 {
            let place = Inst::new(Op::Label, aligns[index]);
            finisher.text.push(place.imm(label.0.into()));
        }
        finisher.block(
            label,
            blocks[index],
            dirty[index],
            order.get(rank + 1).copied(),
        );
    }
    for (label, entries) in &code.tables {
        let to = |&index: &u32| function[*label].successors[index as usize].to;
        let labels = entries
            .iter()
            .map(|index| finisher.targets[to(index).index()].0);
        finisher.text.tables.push(labels.collect());
    }
    finisher.text
}
