//! Where vector registers are scarce, computes each value as late as it can be.

use super::merge::is_held_by;
use super::{GONE, reads_scc, writes_scc};
use crate::code::{Details, Order, SCALAR, operation};
use ferrocast_gcn::{Format, Op};
use ferrocast_mir::{Function, Inst, Kind, Operand, Reg};

/// An estimate of the most vector registers that are in use at once.
pub fn vector_pressure(function: &Function) -> u32 {
    // Whether each register counts, and whether it is counted now. The last stands for no register.
    let weights = function.classes.iter().map(|class| class.bank != SCALAR);
    let mut states = Vec::from_iter(weights.chain([false]).map(|counts| [counts, false]));
    let (others, mut live, mut most) = (function.classes.len(), 0, 0);
    let mut set = |index: usize, now: bool| {
        let [counts, is_live] = &mut states[index];
        live = live + u32::from(now & *counts) - u32::from(*is_live);
        (*is_live, most) = (now & *counts, most.max(live));
    };
    for &label in function.order.iter().rev() {
        let block = &function[label];
        let copies = block.lane_successors.iter().flat_map(|edge| &edge.copies);
        copies.for_each(|copy| set(copy.1.index(), true));
        for inst in block.insts.iter().rev() {
            for operand in function.operands(inst) {
                let index = operand.register_index_or(others);
                set(index, !operand.is_def());
            }
        }
        block.phis.iter().for_each(|&phi| set(phi.index(), false));
    }
    most
}

fn reads<'f>(
    function: &'f Function,
    inst: &Inst,
) -> impl DoubleEndedIterator<Item = Reg> + use<'f> {
    let uses = function
        .operands(inst)
        .iter()
        .filter(|operand| operand.kind == Kind::Use);
    uses.map(|operand| Reg(operand.value))
}

/// The result of an instruction that each lane does alone, from at most one vector register.
fn cheap_result(function: &Function, inst: &Inst) -> Option<Reg> {
    let (op, details) = (operation(inst)?, Details::of(inst));
    let (result, sources) = function.operands(inst).split_first()?;
    let is_vector = |operand: &&Operand| {
        operand
            .reg()
            .is_some_and(|reg| function.bank(reg) != SCALAR)
    };
    let is_simple = op.format() == Format::Valu
        && (details.index, details.order) == (0, Order::Free)
        && !matches!(
            op,
            Op::v_writelane_b32 | Op::v_permlane16_b32 | Op::v_permlanex16_b32
        )
        && sources
            .iter()
            .all(|source| matches!(source.kind, Kind::Use | Kind::Immediate))
        && sources.iter().filter(is_vector).count() <= 1;
    result.reg().filter(|_| is_simple && is_vector(&result))
}

/// Moves cheap instructions to the one block that uses them, if neither is in a loop.
pub fn sink(function: &mut Function) {
    const UNUSED: u32 = u32::MAX;
    const MANY: u32 = u32::MAX - 1;
    let order = function.order.clone();
    let mut ranks = vec![0; function.blocks.len()];
    order
        .iter()
        .enumerate()
        .for_each(|(rank, label)| ranks[label.index()] = rank);
    let (mut user, mut arrivals) = (
        vec![UNUSED; function.classes.len()],
        vec![Vec::new(); order.len()],
    );
    for edge in function
        .blocks
        .iter()
        .flat_map(|block| &block.lane_successors)
    {
        edge.copies
            .iter()
            .for_each(|copy| user[copy.1.index()] = MANY);
    }
    let mut loop_start = usize::MAX;
    for (rank, &label) in order.iter().enumerate().rev() {
        loop_start = function[label]
            .successors
            .iter()
            .map(|edge| ranks[edge.to.index()])
            .fold(loop_start, usize::min);
        let mut insts = std::mem::take(&mut function[label].insts);
        for inst in insts.iter_mut().rev() {
            let mut place = if loop_start <= rank {
                MANY
            } else {
                rank as u32
            };
            if let Some(to) = cheap_result(function, inst)
                .map(|reg| user[reg.index()])
                .filter(|&to| place < to && to < MANY)
            {
                arrivals[to as usize].push(*inst);
                (inst.opcode, place) = (GONE, to);
            }
            for reg in reads(function, inst) {
                user[reg.index()] = if [UNUSED, place].contains(&user[reg.index()]) {
                    place
                } else {
                    MANY
                };
            }
        }
        insts.retain(|inst| inst.opcode != GONE);
        function[label].insts = insts;
    }
    for (label, arrivals) in order.into_iter().zip(arrivals) {
        function[label]
            .insts
            .splice(..0, arrivals.into_iter().rev());
    }
}

const NOT_PUT_OFF: u32 = u32::MAX;

/// Goes through one block, putting off each instruction until something needs it.
struct Delayer<'a> {
    function: &'a Function,
    insts: &'a [Inst],
    out: Vec<Inst>,
    /// For each register, the place of its instruction while that is put off.
    makers: Vec<u32>,
    /// For each register, its reads that are still to be written.
    reads_left: Vec<u32>,
    is_written: Vec<bool>,
    /// For each instruction, whether a later one of the block reads its result.
    is_read: Vec<bool>,
    put_off: Vec<u32>,
    loads: Vec<u32>,
    /// The memories that `loads` read.
    loaded: u8,
    stack: Vec<u32>,
    /// Whether even loads from device memory wait, which leaves nothing to hide their latency.
    is_desperate: bool,
}

impl Delayer<'_> {
    fn set_maker(&mut self, at: u32, maker: u32) {
        let defs = self
            .function
            .operands(&self.insts[at as usize])
            .iter()
            .filter(|operand| operand.is_def());
        defs.for_each(|def| self.makers[def.value as usize] = maker);
    }

    /// Writes an instruction after what it needs.
    fn force(&mut self, at: u32) {
        self.stack.push(at);
        while let Some(&at) = self.stack.last() {
            let (inst, height) = (&self.insts[at as usize], self.stack.len());
            let makers = reads(self.function, inst)
                .rev()
                .map(|reg| self.makers[reg.index()]);
            self.stack
                .extend(makers.filter(|&maker| maker != NOT_PUT_OFF));
            if self.stack.len() == height {
                self.stack.pop();
                if !std::mem::replace(&mut self.is_written[at as usize], true) {
                    reads(self.function, inst).for_each(|reg| self.reads_left[reg.index()] -= 1);
                    self.set_maker(at, NOT_PUT_OFF);
                    self.out.push(*inst);
                }
            }
        }
    }

    fn force_all(&mut self, places: &[u32]) {
        for wanted in [false, true] {
            for &at in places {
                if self.is_read[at as usize] == wanted {
                    self.force(at);
                }
            }
        }
    }

    /// Whether the instruction can run at once, and then leaves fewer vector registers in use.
    fn frees(&self, inst: &Inst) -> bool {
        let mut gain = 0;
        for operand in self.function.operands(inst) {
            let Some(reg) = operand
                .reg()
                .filter(|&reg| self.function.bank(reg) != SCALAR)
            else {
                continue;
            };
            match operand.is_def() {
                true => gain -= 1,
                false if self.makers[reg.index()] != NOT_PUT_OFF => return false,
                false => gain += i32::from(self.reads_left[reg.index()] == 1),
            }
        }
        gain > 0
    }

    /// The place of the instruction that reads what this one leaves in `scc`.
    fn reader(&self, at: usize) -> Option<usize> {
        let mut after = self.insts[at + 1..].iter().take(16).enumerate();
        let (distance, next) = after.find(|(_, inst)| reads_scc(inst) || writes_scc(inst))?;
        reads_scc(next).then_some(at + 1 + distance)
    }

    fn visit(&mut self, at: usize) {
        let inst = &self.insts[at];
        let (order, format) = (Details::of(inst).order, operation(inst).map(Op::format));
        let reader = writes_scc(inst).then(|| self.reader(at)).flatten();
        let group = at..=reader.unwrap_or(at);
        // Arithmetic may pass a wait or an access, but nothing that could change `exec` or the mode.
        let stops_all = |inst: &Inst| {
            let is_passable = |op: Op| {
                !op.format().is_scalar_alu()
                    || matches!(op, Op::s_waitcnt | Op::s_waitcnt_vscnt | Op::s_barrier)
            };
            Details::of(inst).order == Order::Fixed && !operation(inst).is_some_and(is_passable)
        };
        if self.insts[group.clone()].iter().any(stops_all) {
            let all = std::mem::take(&mut self.put_off);
            self.force_all(&all);
        } else if is_held_by(Order::Load(self.loaded), order) {
            self.loaded = 0;
            std::mem::take(&mut self.loads)
                .into_iter()
                .for_each(|load| self.force(load));
        }
        let is_eager = !self.is_desperate && format.is_some_and(Format::is_vector_memory)
            || matches!(order, Order::Store(_) | Order::Fixed)
            || matches!(format, Some(Format::Mfma | Format::Wmma | Format::Smem));
        if reader.is_some() {
            for reg in self.insts[group.clone()]
                .iter()
                .flat_map(|inst| reads(self.function, inst))
            {
                if self.makers[reg.index()] != NOT_PUT_OFF {
                    self.force(self.makers[reg.index()]);
                }
            }
            group.for_each(|member| self.force(member as u32));
        } else if is_eager || self.frees(inst) {
            self.force(at as u32);
        } else {
            self.set_maker(at as u32, at as u32);
            self.put_off.push(at as u32);
            if let Order::Load(memories) = order {
                self.loads.push(at as u32);
                self.loaded |= memories;
            }
        }
    }

    fn delay(&mut self) {
        (self.is_written, self.is_read) =
            (vec![false; self.insts.len()], vec![false; self.insts.len()]);
        (self.loads, self.loaded) = (Vec::new(), 0);
        for at in 0..self.insts.len() {
            let makers = reads(self.function, &self.insts[at]).map(|reg| self.makers[reg.index()]);
            makers
                .filter(|&maker| maker != NOT_PUT_OFF)
                .for_each(|maker| self.is_read[maker as usize] = true);
            if !self.is_written[at] {
                self.visit(at);
            }
        }
    }
}

/// Gives the pressure afterwards, which is at most `pressure`.
pub fn relieve(function: &mut Function, pressure: u32, is_desperate: bool) -> u32 {
    let mut reads_left = vec![0; function.classes.len()];
    for block in &function.blocks {
        let copied = block
            .lane_successors
            .iter()
            .flat_map(|edge| &edge.copies)
            .map(|copy| copy.1);
        block
            .insts
            .iter()
            .flat_map(|inst| reads(function, inst))
            .chain(copied)
            .for_each(|reg| reads_left[reg.index()] += 1);
    }
    let mut delayer = Delayer {
        function,
        insts: &[],
        out: Vec::new(),
        makers: vec![NOT_PUT_OFF; reads_left.len()],
        reads_left,
        is_written: Vec::new(),
        is_read: Vec::new(),
        put_off: Vec::new(),
        loads: Vec::new(),
        loaded: 0,
        stack: Vec::new(),
        is_desperate,
    };
    let delay = |&label: &ferrocast_mir::Label| {
        delayer.insts = &delayer.function[label].insts;
        delayer.delay();
        (label, std::mem::take(&mut delayer.out))
    };
    let mut others: Vec<_> = function.order.iter().map(delay).collect();
    let mut exchange = |function: &mut Function| {
        others
            .iter_mut()
            .for_each(|(label, insts)| std::mem::swap(&mut function[*label].insts, insts))
    };
    exchange(function);
    let relieved = vector_pressure(function);
    if relieved >= pressure {
        exchange(function);
    }
    relieved.min(pressure)
}
