//! Where the registers of one bank are live.
//!
//! Positions count through the blocks in order. A block has one for its phis, three for each
//! instruction (uses, clobbers, defs) and one for the copies on its edges.

use crate::{Bank, Function, Inst, Kind, Label, Opcode, Reg};
use ferrocast_ir::Groups;
use std::cell::OnceCell;

pub const STEP: u32 = 3;
/// It is the product of blocks and registers, which only a limit keeps from being quadratic.
pub const MOST_LIVE: usize = 1 << 26;

/// A half-open range of positions.
pub type Segment = (u32, u32);

#[derive(Clone, Copy)]
pub struct Event {
    pub position: u32,
    rank: u32,
    /// Its index in the function's operands, unless it is a phi or a copy on an edge.
    pub operand: u32,
    pub is_def: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Place {
    pub start: u32,
    pub end: u32,
    /// The innermost loop around the block, or else an empty range.
    pub in_loop: Segment,
    pub depth: u32,
}

/// An instruction that clobbers, or has tuples, constraints, a copy or a repeatable def in the bank.
pub struct Special {
    pub inst: Inst,
    pub position: u32,
}

/// Blocks are known by rank, their index in the function's order.
pub struct Liveness {
    pub ranks: Vec<u32>,
    pub places: Vec<Place>,
    pub predecessors: Groups<u32>,
    /// The registers that are live into any block.
    crossing: Vec<Reg>,
    /// Only repairs need it.
    live_in: OnceCell<Groups<Reg>>,
    /// The registers that something defines.
    pub defined: Vec<Reg>,
    /// In order. Most instructions need no look but for the places of their registers.
    pub special: Vec<Special>,
    events: Groups<Event>,
    segments: Vec<Segment>,
    extents: Vec<(u32, u32)>,
}

fn mark_loops(places: &mut [Place], predecessors: &Groups<u32>) {
    let mut open: Vec<Segment> = Vec::new();
    for rank in 0..places.len() {
        let start = places[rank].start;
        while open.last().is_some_and(|inner| inner.1 <= start) {
            open.pop();
        }
        if let Some(&latch) = predecessors.get(rank).last()
            && latch as usize >= rank
        {
            open.push((start, places[latch as usize].end));
        }
        places[rank].in_loop = open.last().copied().unwrap_or_default();
        places[rank].depth = open.len() as u32;
    }
}

impl Liveness {
    /// Also marks each last use and dead def. `None` past [`MOST_LIVE`].
    pub fn new(function: &mut Function, bank: &Bank) -> Option<Self> {
        let mut ranks = vec![u32::MAX; function.blocks.len()];
        for (rank, label) in function.order.iter().enumerate() {
            ranks[label.index()] = rank as u32;
        }
        let (mut edges, mut places) = (
            Vec::with_capacity(2 * ranks.len()),
            Vec::with_capacity(ranks.len()),
        );
        let mut events = Vec::with_capacity(function.operands.len() / 2);
        let (mut position, mut special) = (0, Vec::with_capacity(function.operands.len() / 16));
        // The last place stands for what is no register.
        let banks = function
            .classes
            .iter()
            .map(|class| class.bank == bank.number);
        let (ours, others) = (Vec::from_iter(banks.chain([false])), function.classes.len());
        let is_ours = |reg: Reg| ours[reg.index()];
        for (rank, &label) in (0..).zip(&function.order) {
            let mut note = |reg: Reg, position, operand: usize, is_def| {
                let operand = operand as u32;
                events.push((
                    reg.0,
                    Event {
                        position,
                        rank,
                        operand,
                        is_def,
                    },
                ));
            };
            let (block, start) = (&function[label], position);
            (block.phis.iter())
                .filter(|&&phi| is_ours(phi))
                .for_each(|&phi| note(phi, start, usize::MAX, true));
            position += 1;
            for inst in &block.insts {
                let (mut defs, mut is_special) = (0..0, false);
                for (at, operand) in inst.range().zip(function.operands(inst)) {
                    if ours[operand.register_index_or(others)] {
                        is_special |= !operand.is_plain();
                        match operand.kind {
                            Kind::Use => note(Reg(operand.value), position, at, false),
                            _ => defs = if defs.is_empty() { at } else { defs.start }..at + 1,
                        }
                    }
                }
                is_special |= inst.clobbers != 0
                    || !defs.is_empty() && (inst.is_repeatable || inst.opcode == Opcode::COPY);
                if is_special {
                    special.push(Special {
                        inst: *inst,
                        position,
                    });
                }
                for (at, def) in defs.clone().zip(&function.operands[defs]) {
                    if def.is_def() && is_ours(Reg(def.value)) {
                        let delay = if def.is_early() { 0 } else { 2 };
                        note(Reg(def.value), position + delay, at, true);
                    }
                }
                position += STEP;
            }
            for edge in block.edges(bank.is_per_lane) {
                edges.push((ranks[edge.to.index()], rank));
                edge.copies
                    .iter()
                    .filter(|copy| is_ours(copy.1))
                    .for_each(|copy| note(copy.1, position, usize::MAX, false));
            }
            position += 1;
            places.push(Place {
                start,
                end: position,
                ..Place::default()
            });
        }
        let predecessors = Groups::new(places.len(), &edges);
        mark_loops(&mut places, &predecessors);
        let mut liveness = Self {
            ranks,
            special,
            places,
            predecessors,
            crossing: Vec::new(),
            live_in: OnceCell::new(),
            defined: Vec::with_capacity(function.classes.len()),
            events: Groups::new(function.classes.len(), &events),
            segments: Vec::with_capacity(events.len() / 2),
            extents: vec![(0, 0); function.classes.len()],
        };
        drop(events);
        liveness.trace(function)?;
        Some(liveness)
    }

    fn trace(&mut self, function: &mut Function) -> Option<()> {
        #[derive(Clone, Copy)]
        struct Marks {
            defines: u32,
            enters: u32,
            leaves: u32,
        }
        let unmarked = Marks {
            defines: u32::MAX,
            enters: u32::MAX,
            leaves: u32::MAX,
        };
        let mut marks = vec![unmarked; self.places.len()];
        let (mut entering, mut touched, mut entries) = (Vec::new(), Vec::new(), 0);
        for reg in 0..function.classes.len() as u32 {
            let mut events = self.events.get(reg as usize);
            if !events.iter().any(|event| event.is_def) {
                continue;
            }
            self.defined.push(Reg(reg));
            let first = self.segments.len();
            // The usual register is defined once, and used only after that in the same block.
            if let [def, uses @ ..] = events
                && let Some(last) = uses.last()
                && def.is_def
                && def.rank == last.rank
                && uses.iter().all(|event| !event.is_def)
            {
                self.segments.push((def.position, last.position + 1));
                self.extents[reg as usize] = (first as u32, first as u32 + 1);
                if let Some(operand) = function.operands.get_mut(last.operand as usize) {
                    operand.set_last(true);
                }
                continue;
            }
            touched.clear();
            for run in events.chunk_by(|one, next| one.rank == next.rank) {
                let rank = run[0].rank as usize;
                touched.push(rank);
                if run.iter().any(|event| event.is_def) {
                    marks[rank].defines = reg;
                }
                if !run[0].is_def {
                    marks[rank].enters = reg;
                    entering.push(rank);
                }
            }
            self.crossing.extend(entering.first().map(|_| Reg(reg)));
            while let Some(rank) = entering.pop() {
                entries += 1;
                for &from in self.predecessors.get(rank) {
                    let marks = &mut marks[from as usize];
                    marks.leaves = reg;
                    if marks.defines != reg && marks.enters != reg {
                        marks.enters = reg;
                        entering.push(from as usize);
                        touched.push(from as usize);
                    }
                }
            }
            (entries <= MOST_LIVE).then_some(())?;
            let bounds = |(low, high): (usize, usize), &rank| (low.min(rank), high.max(rank));
            let (low, high) = touched.iter().fold((usize::MAX, 0), bounds);
            if high - low < 16 * touched.len() {
                touched.clear();
                let is_touched = |marks: Marks| marks.defines == reg || marks.enters == reg;
                touched.extend((low..=high).filter(|&rank| is_touched(marks[rank])));
            } else {
                touched.sort_unstable();
            }

            let mut close = |segment: Segment, last_operand: u32| {
                if let Some(operand) = function.operands.get_mut(last_operand as usize) {
                    operand.set_last(true);
                }
                match self.segments[first..].last_mut() {
                    Some(previous) if previous.1 >= segment.0 => previous.1 = segment.1,
                    _ => self.segments.push(segment),
                }
            };
            for &rank in &touched {
                let place = self.places[rank];
                let mut open = (marks[rank].enters == reg).then_some((place.start, place.start));
                let mut last_operand = u32::MAX;
                while let [event, rest @ ..] = events
                    && event.rank as usize == rank
                {
                    if event.is_def
                        && let Some(segment) = open.take()
                    {
                        close(segment, last_operand);
                    }
                    // An early def also keeps the instruction's other defs away.
                    let is_early = event.is_def && (event.position - place.start) % STEP == 1;
                    let end = event.position + if is_early { STEP } else { 1 };
                    open = Some((open.map_or(event.position, |open| open.0), end));
                    (last_operand, events) = (event.operand, rest);
                }
                let segment = open.expect("a touched block has an event or is entered");
                match marks[rank].leaves == reg {
                    true => close((segment.0, place.end), u32::MAX),
                    false => close(segment, last_operand),
                }
            }
            self.extents[reg as usize] = (first as u32, self.segments.len() as u32);
        }
        Some(())
    }

    /// The blocks whose starts a register's life covers, but for those that have it as a phi.
    /// `ranks` has for each position the first block that starts there or later.
    fn entered_by(&self, reg: Reg, ranks: &[u32]) -> impl DoubleEndedIterator<Item = u32> + Clone {
        let rank_from = move |position: u32| ranks[position as usize] as usize;
        let is_phi_of = move |rank: usize| {
            let (events, start) = (self.events(reg), self.places[rank].start);
            let first = events.get(events.partition_point(|event| event.position < start));
            first.is_some_and(|event| event.position == start)
        };
        let is_phi = |event: &Event| event.is_def && event.operand == u32::MAX;
        let may_be_phi = self.events(reg).iter().any(is_phi);
        (self.segments(reg).iter())
            .flat_map(move |&(start, end)| rank_from(start)..rank_from(end))
            .filter(move |&rank| !(may_be_phi && is_phi_of(rank)))
            .map(|rank| rank as u32)
    }

    /// In order, and without the block's phis.
    pub fn live_in(&self, rank: usize) -> &[Reg] {
        let group = || {
            let mut ranks = Vec::with_capacity(self.end() as usize + 1);
            for (rank, place) in (0..).zip(&self.places) {
                ranks.resize(place.start as usize + 1, rank);
            }
            ranks.resize(self.end() as usize + 1, self.places.len() as u32);
            let pairs = |&reg: &Reg| self.entered_by(reg, &ranks).map(move |rank| (rank, reg));
            Groups::of_pairs(self.places.len(), self.crossing.iter().flat_map(pairs))
        };
        self.live_in.get_or_init(group).get(rank)
    }

    #[inline]
    pub fn rank(&self, label: Label) -> usize {
        self.ranks[label.index()] as usize
    }

    /// In order. There are none if nothing defines the register.
    #[inline]
    pub fn segments(&self, reg: Reg) -> &[Segment] {
        let (first, end) = self.extents[reg.index()];
        &self.segments[first as usize..end as usize]
    }

    /// Every use and def, in order.
    #[inline]
    pub fn events(&self, reg: Reg) -> &[Event] {
        self.events.get(reg.index())
    }

    pub fn end(&self) -> u32 {
        self.places.last().map_or(0, |place| place.end)
    }

    /// The first use at or after a position.
    pub fn next_use(&self, reg: Reg, position: u32) -> Option<u32> {
        let events = self.events(reg);
        let later = &events[events.partition_point(|event| event.position < position)..];
        later
            .iter()
            .find(|event| !event.is_def)
            .map(|event| event.position)
    }

    /// Roughly how often the register is touched at run time.
    pub fn weight(&self, reg: Reg) -> f32 {
        let of =
            |event: &Event| (1u32 << (3 * self.places[event.rank as usize].depth.min(8))) as f32;
        self.events(reg).iter().map(of).sum()
    }

    /// The most registers that are live at once.
    pub fn pressure(&self) -> usize {
        let mut changes = vec![0i32; self.end() as usize + 1];
        for &(start, end) in &self.segments {
            changes[start as usize] += 1;
            changes[end as usize] -= 1;
        }
        let live = changes.iter().scan(0, |live, change| {
            *live += change;
            Some(*live)
        });
        live.max().unwrap_or(0) as usize
    }
}
