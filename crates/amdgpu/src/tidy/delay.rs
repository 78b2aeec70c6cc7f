//! Where vector registers are scarce, computes each value of a block as late as it can be.

use super::merge::is_held_by;
use super::pressure::{reads, vector_pressure};
use super::{reads_scc, writes_scc};
use crate::code::{Details, Order, SCALAR, operation};
use ferrocast_gcn::{Format, Op};
use ferrocast_mir::{Function, Inst};

fn is_matrix_product(inst: &Inst) -> bool {
    operation(inst).is_some_and(|op| matches!(op.format(), Format::Mfma | Format::Wmma))
}

/// Whether it is a step of a matrix product on a chip without matrix instructions for the type.
fn adds_product(inst: &Inst) -> bool {
    matches!(
        operation(inst),
        Some(Op::v_fma_f32 | Op::v_fmac_f32 | Op::v_fma_f64 | Op::v_pk_fma_f32)
    )
}

pub fn has_matrix_products(function: &Function) -> bool {
    function
        .blocks
        .iter()
        .flat_map(|block| &block.insts)
        .any(is_matrix_product)
}

const NOT_PUT_OFF: u32 = u32::MAX;

/// What is done besides putting off arithmetic and loads from shared memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Means {
    Nothing,
    /// Chains of matrix products advance together, so that they are soon done with the factors that
    /// they share.
    Interleaving,
    /// Even loads from device memory wait, which leaves nothing to hide their latency.
    LateLoads,
}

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
    /// Matrix products that are put off, each after how many of them lead up to it.
    products: Vec<(u32, u32)>,
    /// For each instruction, its place in such a chain, from 1.
    depths: Vec<u32>,
    means: Means,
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

    fn force_products(&mut self) {
        let mut products = std::mem::take(&mut self.products);
        products.sort_unstable();
        products.into_iter().for_each(|(_, at)| self.force(at));
    }

    /// The depth of the deepest product that an instruction reads and that is put off, or 0.
    fn depth_before(&self, inst: &Inst) -> u32 {
        let depths = reads(self.function, inst)
            .filter_map(|reg| self.depths.get(self.makers[reg.index()] as usize));
        depths.copied().max().unwrap_or(0)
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
        let is_matrix = is_matrix_product(inst);
        let waits = self.means == Means::Interleaving && (is_matrix || adds_product(inst));
        if !waits && !self.products.is_empty() && self.depth_before(inst) > 0 {
            self.force_products();
        }
        if self.insts[group.clone()].iter().any(stops_all) {
            self.force_products();
            let all = std::mem::take(&mut self.put_off);
            self.force_all(&all);
        } else if is_held_by(Order::Load(self.loaded), order) {
            self.loaded = 0;
            self.force_products();
            std::mem::take(&mut self.loads)
                .into_iter()
                .for_each(|load| self.force(load));
        }
        let is_eager = self.means != Means::LateLoads
            && format.is_some_and(Format::is_vector_memory)
            || matches!(order, Order::Store(_) | Order::Fixed)
            || format == Some(Format::Smem);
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
        } else if is_eager || !waits && (is_matrix || self.frees(inst)) {
            self.force(at as u32);
        } else {
            self.set_maker(at as u32, at as u32);
            self.put_off.push(at as u32);
            if waits {
                self.depths[at] = self.depth_before(inst) + 1;
                self.products.push((self.depths[at], at as u32));
            } else if let Order::Load(memories) = order {
                self.loads.push(at as u32);
                self.loaded |= memories;
            }
        }
    }

    fn delay(&mut self) {
        (self.is_written, self.is_read) =
            (vec![false; self.insts.len()], vec![false; self.insts.len()]);
        (self.loads, self.loaded) = (Vec::new(), 0);
        if self.means == Means::Interleaving {
            self.depths = vec![0; self.insts.len()];
        }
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
pub fn relieve(function: &mut Function, pressure: u32, means: Means) -> u32 {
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
        products: Vec::new(),
        depths: Vec::new(),
        means,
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
