//! Walks the blocks in order, keeping each value where the plan has it as far as that is possible.
//!
//! A value that is ever reloaded is stored right after each of its defs, so taking a unit from a
//! value costs nothing on the spot.

mod edges;
mod entry;
mod instruction;
mod planned;
mod spills;

use crate::liveness::{Liveness, MOST_LIVE, Place, STEP};
use crate::plan::Plan;
use crate::{
    Allocation, Bank, Class, Function, Inst, Kind, Label, Opcode, Operand, Reg, Unit, Units,
};
use ferrocast_ir::{Meta, limits};

const NOBODY: Reg = Reg(u32::MAX);

/// Where a value is, or how to get it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Location {
    Unit(Unit),
    /// The spill slot of the strand that this register stands for.
    Slot(Reg),
    /// By repeating the instruction that defines it.
    Repeat(Reg),
}

struct Assigner<'a> {
    function: &'a mut Function,
    bank: &'a Bank<'a>,
    allowed: Units,
    liveness: &'a Liveness,
    plan: Plan,
    /// The only def of each register that has a repeatable one.
    repeats: Vec<Option<Inst>>,
    holders: [Reg; 256],
    held: Units,
    homes: Vec<Option<Unit>>,
    /// Per strand, the unit that it had last.
    recent: Vec<Option<Unit>>,
    /// The units that the instruction at hand reads or writes.
    locked: Units,
    /// The units that it overwrites.
    doomed: Units,
    /// The bytes of the bank's widest register.
    widest: u8,
    first_new_operand: usize,
    is_reloaded: Vec<bool>,
    /// Per register, the rank of the latest block that it was found to be live into.
    entered: Vec<u32>,
    /// Per register: the block for which its next use was found, and that use.
    next_uses: Vec<(u32, u32)>,
    spills: spills::Spills,
    /// The values in units as each block starts and ends, by rank.
    entries: Vec<Vec<(Reg, Unit)>>,
    exits: Vec<Vec<(Reg, Unit)>>,
    /// Where the registers that have no planned unit are used or defined, in order.
    crowding: Vec<u32>,
    used: Units,
    place: Place,
    position: u32,
    location: Meta,
    out: Vec<Inst>,
}

#[derive(Debug)]
pub enum Refusal {
    OutOfRegisters,
    TooMuchLive,
}

impl From<Refusal> for String {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::OutOfRegisters => {
                "one instruction needs more registers than the function may have".to_owned()
            }
            Refusal::TooMuchLive => limits::exceeded(
                "the number of values live into each block, summed over the blocks,",
                MOST_LIVE,
            ),
        }
    }
}

impl Assigner<'_> {
    #[inline]
    fn is_ours(&self, operand: Operand) -> bool {
        operand
            .reg()
            .is_some_and(|reg| self.function.bank(reg) == self.bank.number)
    }

    #[inline]
    fn is_undefined(&self, reg: Reg) -> bool {
        self.liveness.segments(reg).is_empty()
    }

    #[inline]
    fn settle(&mut self, reg: Reg, unit: Unit) {
        self.holders[usize::from(unit)] = reg;
        self.held.insert(unit);
        self.used.insert(unit);
        self.homes[reg.index()] = Some(unit);
        self.recent[self.plan.strands[reg.index()].index()] = Some(unit);
    }

    #[inline]
    fn release(&mut self, reg: Reg) {
        if let Some(unit) = self.homes[reg.index()].take() {
            self.holders[usize::from(unit)] = NOBODY;
            self.held.remove(unit);
        }
    }

    fn release_all(&mut self) {
        for unit in std::mem::take(&mut self.held).iter() {
            let reg = std::mem::replace(&mut self.holders[usize::from(unit)], NOBODY);
            self.homes[reg.index()] = None;
        }
    }

    fn snapshot(&self) -> Vec<(Reg, Unit)> {
        let mut held = Vec::with_capacity(self.held.count());
        for unit in self.held.iter() {
            held.push((self.holders[usize::from(unit)], unit));
        }
        held
    }

    fn source(&mut self, reg: Reg) -> Location {
        match self.homes[reg.index()] {
            Some(unit) => Location::Unit(unit),
            None if self.repeats[reg.index()].is_some() => Location::Repeat(reg),
            None => {
                self.is_reloaded[reg.index()] = true;
                Location::Slot(self.plan.strands[reg.index()])
            }
        }
    }

    fn operand_at(&mut self, location: Location, kind: Kind) -> Operand {
        match location {
            Location::Unit(unit) => {
                self.used.insert(unit);
                Operand::new(kind, NOBODY.0).fixed(unit)
            }
            Location::Slot(strand) => Operand::new(Kind::Slot, strand.0).fixed(self.bank.number),
            Location::Repeat(_) => unreachable!("a repeat is no operand"),
        }
    }

    /// Moves `bytes`. The operands name `reg`, which tells their bank.
    fn emit_move(&mut self, to: Location, from: Location, reg: Reg, bytes: u8) {
        let mut inst = match (to, from) {
            (Location::Unit(unit), Location::Repeat(reg)) => {
                let original = self.repeats[reg.index()].expect("it is repeatable");
                let mut operands = smallvec::SmallVec::<[Operand; 8]>::from_slice(
                    self.function.operands(&original),
                );
                for def in operands.iter_mut().filter(|operand| operand.is_def()) {
                    *def = Operand::write(reg).fixed(unit);
                }
                self.used.insert(unit);
                self.function.create(original, &operands)
            }
            _ => self.create_pair(Opcode::MOVE, to, from, reg, bytes),
        };
        inst.location = self.location;
        self.out.push(inst);
    }

    fn create_pair(
        &mut self,
        opcode: Opcode,
        to: Location,
        from: Location,
        reg: Reg,
        bytes: u8,
    ) -> Inst {
        let mut operands = [
            self.operand_at(to, Kind::Def),
            self.operand_at(from, Kind::Use),
        ];
        for operand in operands
            .iter_mut()
            .filter(|operand| operand.kind != Kind::Slot)
        {
            operand.value = reg.0;
        }
        self.function
            .create(Inst::new(opcode, bytes.into()), &operands)
    }

    /// Puts a copy of `reg` in a unit that holds nothing of value.
    fn fetch(&mut self, reg: Reg, unit: Unit) {
        self.used.insert(unit);
        if !self.is_undefined(reg) {
            let from = self.source(reg);
            self.emit_move(
                Location::Unit(unit),
                from,
                reg,
                self.function.classes[reg.index()].bytes,
            );
        }
    }

    /// When the value is next needed, as a position that may be beyond the function's end.
    fn urgency(&mut self, reg: Reg) -> u32 {
        let (block, known) = self.next_uses[reg.index()];
        if block == self.place.end && known >= self.position {
            return known;
        }
        let (first, end) = self.place.in_loop;
        let next = self.liveness.next_use(reg, self.position);
        let is_carried = || self.liveness.segments(reg)[0].0 < first;
        let again = || {
            self.liveness
                .next_use(reg, first)
                .filter(|&at| at < end && is_carried())
        };
        let urgency = match next {
            Some(at) if at < end || end == 0 => at,
            _ => match again() {
                Some(at) => end + (at - first),
                None => self.liveness.end() * 2 + next.unwrap_or(self.liveness.end()),
            },
        };
        self.next_uses[reg.index()] = (self.place.end, urgency);
        urgency
    }

    /// How little it costs to take a unit from its holder.
    fn dispensability(&mut self, unit: Unit) -> u64 {
        let reg = self.holders[usize::from(unit)];
        let distance = u64::from(self.urgency(reg) - self.position);
        match (self.repeats[reg.index()], self.plan.units[reg.index()]) {
            (Some(_), _) => distance * 4,
            (None, Some(_)) if !self.is_reloaded[reg.index()] => distance,
            _ => distance * 2,
        }
    }

    /// A free unit for `reg` outside `barred`: at best one that the plan will not want back.
    fn free_unit(&self, reg: Reg, barred: Units) -> Option<Unit> {
        let taken = self.held | barred;
        if let Some(unit) = self.plan.units[reg.index()].filter(|&unit| !taken.has(unit)) {
            return Some(unit);
        }
        let recent = self.recent[self.plan.strands[reg.index()].index()]
            .filter(|&unit| self.allowed.has(unit));
        let free = || {
            recent
                .iter()
                .chain(self.bank.order)
                .copied()
                .filter(|&unit| !taken.has(unit))
        };
        let first = free().next()?;
        let (now, segments) = (self.position + 2, self.liveness.segments(reg));
        let current = segments.get(segments.partition_point(|segment| segment.1 <= now));
        let horizons = [
            current.map(|segment| segment.1),
            self.liveness.next_use(reg, now).map(|at| at + 1),
        ];
        let lasting = |end: u32| free().find(|&unit| self.plan.occupancy.is_free(unit, (now, end)));
        Some(
            horizons
                .into_iter()
                .flatten()
                .find_map(lasting)
                .unwrap_or(first),
        )
    }

    /// A unit for `reg` outside `barred`, taken from another value if need be.
    fn take_unit(&mut self, reg: Reg, barred: Units) -> Result<Unit, Refusal> {
        if let Some(unit) = self.free_unit(reg, barred) {
            return Ok(unit);
        }
        let candidates = (self.held & self.allowed & !barred).iter();
        let unit = candidates
            .max_by_key(|&unit| self.dispensability(unit))
            .ok_or(Refusal::OutOfRegisters)?;
        self.release(self.holders[usize::from(unit)]);
        Ok(unit)
    }

    /// Empties a unit. Its value moves to a free one that is neither locked nor barred, if any.
    fn vacate(&mut self, unit: Unit, barred: Units) {
        let reg = self.holders[usize::from(unit)];
        if reg == NOBODY {
            return;
        }
        let is_cheap = self.repeats[reg.index()].is_some();
        let refuge = self
            .free_unit(reg, barred | self.locked)
            .filter(|_| !is_cheap);
        refuge
            .into_iter()
            .for_each(|refuge| self.fetch(reg, refuge));
        self.release(reg);
        refuge
            .into_iter()
            .for_each(|refuge| self.settle(reg, refuge));
    }

    /// Gives the order of the blocks with the new ones among them.
    fn walk_all(&mut self) -> Result<Vec<Label>, Refusal> {
        let (liveness, count) = (self.liveness, self.function.classes.len());
        self.repeats = vec![None; count];
        let insts = liveness.special.iter().map(|special| &special.inst);
        for inst in insts.filter(|inst| inst.is_repeatable) {
            let operands = self.function.operands(inst).iter();
            for reg in operands
                .filter(|it| it.is_def())
                .filter_map(|def| def.reg())
            {
                let mut events = liveness.events(reg).iter().filter(|event| event.is_def);
                self.repeats[reg.index()] = events.nth(1).is_none().then_some(*inst);
            }
        }
        (self.homes, self.recent) = (vec![None; count], vec![None; count]);
        (self.entered, self.next_uses) = (vec![u32::MAX; count], vec![(0, 0); count]);
        (0..liveness.places.len()).try_for_each(|rank| self.walk(rank))?;
        self.release_all();
        self.location = Meta::NONE;
        Ok(self.resolve_edges())
    }

    fn walk(&mut self, rank: usize) -> Result<(), Refusal> {
        let label = self.function.order[rank];
        self.place = self.liveness.places[rank];
        self.position = self.place.start;
        let follows_on = self.follows_on(rank);
        self.enter(rank, follows_on);
        let entry = if follows_on {
            Vec::new()
        } else {
            self.snapshot()
        };
        self.entries.push(entry);
        self.position += 1;
        // Most blocks get no new instruction, and are then not copied.
        let (insts, mut copied) = (std::mem::take(&mut self.function[label].insts), 0);
        for (at, inst) in insts.iter().enumerate() {
            let before = self.out.len();
            self.location = inst.location;
            self.instruction(inst)?;
            if self.out.len() > before {
                self.out
                    .splice(before..before, insts[copied..at].iter().copied());
                copied = at;
            }
            self.position += STEP;
        }
        self.function[label].insts = match self.out.is_empty() {
            true => insts,
            false => [&self.out, &insts[copied..]].concat(),
        };
        self.out.clear();
        let goes_on = self.last_follower(rank) == Some(rank + 1);
        let exit = if goes_on { Vec::new() } else { self.snapshot() };
        self.exits.push(exit);
        Ok(())
    }

    /// The last of a block's successors, if they all follow on from it.
    fn last_follower(&self, rank: usize) -> Option<usize> {
        let edges = self.function[self.function.order[rank]].edges(self.bank.is_per_lane);
        let mut ranks = edges.iter().map(|edge| self.liveness.rank(edge.to));
        ranks.try_fold(0, |last, to| self.follows_on(to).then_some(to.max(last)))
    }

    /// Whether a block takes its values where an earlier one leaves them: it has no other way in,
    /// and no phi.
    fn follows_on(&self, rank: usize) -> bool {
        let phis = &self.function[self.function.order[rank]].phis;
        matches!(*self.liveness.predecessors.get(rank), [from] if (from as usize) < rank)
            && phis
                .iter()
                .all(|&phi| self.function.bank(phi) != self.bank.number)
    }
}

/// Gives every operand of the bank its unit, and inserts the moves, spills and reloads.
pub fn allocate(function: &mut Function, bank: &Bank) -> Result<Allocation, Refusal> {
    let bytes = |class: &Class| class.bytes * u8::from(class.bank == bank.number);
    let widest = function.classes.iter().map(bytes).fold(0, u8::max);
    if widest == 0 {
        return Ok(Allocation::default());
    }
    let liveness = Liveness::new(function, bank).ok_or(Refusal::TooMuchLive)?;
    let plan = Plan::new(function, bank, &liveness);
    let count = function.classes.len();
    let unplanned = liveness
        .defined
        .iter()
        .filter(|reg| plan.units[reg.index()].is_none());
    let mut crowding: Vec<u32> = unplanned
        .flat_map(|&reg| liveness.events(reg))
        .map(|event| event.position)
        .collect();
    crowding.sort_unstable();
    let mut assigner = Assigner {
        first_new_operand: function.operands.len(),
        widest,
        doomed: Units::NONE,
        function,
        bank,
        allowed: plan.allowed,
        liveness: &liveness,
        plan,
        repeats: Vec::new(),
        holders: [NOBODY; 256],
        held: Units::NONE,
        homes: Vec::new(),
        recent: Vec::new(),
        locked: Units::NONE,
        is_reloaded: vec![false; count],
        entered: Vec::new(),
        next_uses: Vec::new(),
        spills: spills::Spills::default(),
        entries: Vec::new(),
        exits: Vec::new(),
        crowding,
        used: Units::NONE,
        place: Place::default(),
        position: 0,
        location: Meta::NONE,
        out: Vec::new(),
    };
    let order = match assigner.plan_is_enough() {
        true => assigner.follow_plan(),
        false => assigner.walk_all()?,
    };
    let spill_bytes = assigner.finish_spills(order);
    Ok(Allocation {
        used: assigner.used,
        spill_bytes,
    })
}
