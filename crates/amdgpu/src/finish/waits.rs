//! Places `s_waitcnt` before the first touch of a register that a load may still write, and drops
//! waits that have nothing to wait for.
//!
//! Vector loads finish in order, and so do LDS accesses: a load has finished once its counter is
//! no more than the number of its kind that came after it. The others need a counter of zero.

use super::listing::Line;
use super::touches::{REGISTERS, Touches};
use crate::select::Selected;
use ferrocast_gcn::Op::*;
use ferrocast_gcn::{Chip, Format, Generation, Inst, Traits, Waits};
use ferrocast_hsaco::{Item, Role};

/// After so many visits a block is taken to start with everything outstanding.
const MOST_VISITS: u8 = 6;

const VM: usize = 0;
const LGKM: usize = 1;

/// In place of an operation's number: it finishes in any order.
const UNORDERED: u32 = u32::MAX;

/// The kinds of operation that may be outstanding, whether or not they write a register.
const ANY_VM: u8 = 1;
const ANY_LGKM: u8 = 2;
const SCALAR_LOAD: u8 = 4;
/// gfx11 counts these apart.
const STORE: u8 = 8;

#[derive(Clone, Copy)]
pub enum Step {
    Go,
    /// Before the line.
    Wait(Waits),
    /// The line is a wait, and this much of it is needed.
    Replace(Waits),
    /// The line is a label, and this follows it.
    AfterLabel(Waits),
    Drop,
}

/// What may be outstanding between blocks.
#[derive(Clone, Default, PartialEq)]
struct Summary {
    kinds: u8,
    /// Sorted: a register, a counter, and the count at which the register is written.
    loads: Vec<(u16, u8, u8)>,
}

impl Summary {
    /// Whether it grew.
    fn absorb(&mut self, other: &Self) -> bool {
        let mut all = Self {
            kinds: self.kinds | other.kinds,
            loads: [&self.loads[..], &other.loads].concat(),
        };
        all.loads.sort_unstable();
        all.loads.dedup_by_key(|load| (load.0, load.1));
        std::mem::replace(self, all) != *self
    }
}

struct Tracker<'a> {
    chip: &'a Chip,
    has_changing_loads: bool,
    kinds: u8,
    /// For each counter, operations are numbered from 1.
    issued: [u32; 2],
    /// For each register, the operation that it waits for, or 0.
    writers: Vec<[u32; 2]>,
    /// The registers that wait for something.
    waiting: Vec<u16>,
}

impl Tracker<'_> {
    fn count(&self, register: usize, counter: usize) -> Option<u8> {
        let most = Waits::none(self.chip);
        let writer = Some(self.writers[register][counter]).filter(|&writer| writer != 0)?;
        Some(
            self.issued[counter]
                .saturating_sub(writer)
                .min(u32::from([most.vm, most.lgkm][counter]) - 1) as u8,
        )
    }

    fn expect(&mut self, register: usize, counter: usize, writer: u32) {
        if self.writers[register] == [0; 2] {
            self.waiting.push(register as u16);
        }
        self.writers[register][counter] = writer;
    }

    fn start(&mut self, summary: &Summary) {
        self.waiting
            .drain(..)
            .for_each(|register| self.writers[usize::from(register)] = [0; 2]);
        (self.kinds, self.issued) = (summary.kinds, [256; 2]);
        for &(register, counter, count) in &summary.loads {
            self.expect(
                register.into(),
                counter.into(),
                if count == 0 {
                    UNORDERED
                } else {
                    256 - u32::from(count)
                },
            );
        }
    }

    fn summary(&self) -> Summary {
        let loads = |&register: &u16| {
            [VM, LGKM].map(|counter| {
                Some((
                    register,
                    counter as u8,
                    self.count(register.into(), counter)?,
                ))
            })
        };
        Summary {
            kinds: self.kinds,
            loads: self.waiting.iter().flat_map(loads).flatten().collect(),
        }
    }

    fn wait(&mut self, waits: Waits) {
        let counts = [waits.vm, waits.lgkm];
        self.kinds &= !((ANY_VM * u8::from(waits.vm == 0))
            | ((ANY_LGKM | SCALAR_LOAD) * u8::from(waits.lgkm == 0)));
        let (writers, issued, most) = (&mut self.writers, self.issued, Waits::none(self.chip));
        self.waiting.retain(|&register| {
            let own = &mut writers[usize::from(register)];
            for counter in [VM, LGKM] {
                if counts[counter] < [most.vm, most.lgkm][counter]
                    && issued[counter].saturating_sub(own[counter]) >= counts[counter].into()
                {
                    own[counter] = 0;
                }
            }
            *own != [0; 2]
        });
    }

    /// Leaves out the counters that are known to be zero.
    fn useful(&self, waits: Waits) -> Waits {
        let none = Waits::none(self.chip);
        Waits {
            vm: if self.kinds & ANY_VM == 0 {
                none.vm
            } else {
                waits.vm
            },
            lgkm: if self.kinds & ANY_LGKM == 0 {
                none.lgkm
            } else {
                waits.lgkm
            },
            exp: waits.exp,
        }
    }

    fn needed(&self, inst: Option<&Inst>, touches: &Touches) -> Waits {
        let mut waits = Waits::none(self.chip);
        if !self.waiting.is_empty() {
            for register in touches
                .reads()
                .iter()
                .chain(touches.writes())
                .flat_map(|run| run.numbers())
            {
                if self.writers[register] != [0; 2] {
                    waits.vm = waits.vm.min(self.count(register, VM).unwrap_or(u8::MAX));
                    waits.lgkm = waits
                        .lgkm
                        .min(self.count(register, LGKM).unwrap_or(u8::MAX));
                }
            }
        }
        match inst.map(|inst| inst.op) {
            Some(s_setpc_b64) => (waits.vm, waits.lgkm) = (0, 0),
            Some(s_barrier) if self.chip.generation == Generation::Gfx9 => {
                (waits.vm, waits.lgkm) = (0, 0)
            }
            // A store, ours or another wave's, could overtake a scalar load.
            Some(op)
                if self.has_changing_loads
                    && self.kinds & SCALAR_LOAD != 0
                    && (op == s_barrier
                        || op.format().is_vector_memory()
                            && op.is(Traits::STORE | Traits::ATOMIC)) =>
            {
                waits.lgkm = 0;
            }
            _ => {}
        }
        self.useful(waits)
    }

    fn issue(&mut self, counter: usize, is_ordered: bool, touches: &Touches) {
        self.kinds |= [ANY_VM, ANY_LGKM][counter];
        self.issued[counter] += u32::from(is_ordered);
        for register in touches.writes().iter().flat_map(|run| run.numbers()) {
            self.expect(
                register,
                counter,
                if is_ordered {
                    self.issued[counter]
                } else {
                    UNORDERED
                },
            );
        }
    }

    fn run(&mut self, inst: &Inst, touches: &Touches) {
        let format = inst.op.format();
        if format.is_vector_memory() {
            let moves_data = inst.op.is(Traits::LOAD | Traits::STORE | Traits::ATOMIC);
            let is_store =
                self.chip.is_gfx11() && touches.writes().is_empty() && !inst.op.is(Traits::LOAD);
            self.kinds |= STORE * u8::from(is_store);
            if !(is_store && moves_data) {
                self.issue(VM, moves_data && format != Format::Flat, touches);
            }
        }
        match (format, inst.op) {
            (Format::Ds, _) => self.issue(LGKM, true, touches),
            (Format::Smem, _) => {
                self.issue(LGKM, false, touches);
                self.kinds |= SCALAR_LOAD;
            }
            (Format::Flat, _) | (_, s_sendmsg | s_sendmsg_rtn_b32 | s_sendmsg_rtn_b64) => {
                self.issue(LGKM, false, touches)
            }
            // The callee waits as it starts and as it ends.
            (_, s_swappc_b64) => self.start(&Summary {
                kinds: STORE,
                loads: Vec::new(),
            }),
            _ => {}
        }
    }

    fn step(&mut self, item: &Item, touches: &Touches) -> Step {
        let (inst, none) = (
            if let Item::Inst(inst) = item {
                Some(inst)
            } else {
                None
            },
            Waits::none(self.chip),
        );
        match inst {
            Some(inst) if inst.op == s_waitcnt => {
                let waits = self.useful(Waits::from_immediate(self.chip, inst.modifiers.offset));
                self.wait(waits);
                return if waits == none {
                    Step::Drop
                } else {
                    Step::Replace(waits)
                };
            }
            Some(inst)
                if inst.op == s_waitcnt_vscnt
                    && inst.modifiers.offset == 0
                    && touches.reads().is_empty() =>
            {
                let step = if self.kinds & STORE == 0 {
                    Step::Drop
                } else {
                    Step::Go
                };
                self.kinds &= !STORE;
                return step;
            }
            _ => {}
        }
        let waits = if self.kinds & !STORE == 0 {
            none
        } else {
            self.needed(inst, touches)
        };
        if waits != none {
            self.wait(waits);
        }
        inst.into_iter().for_each(|inst| self.run(inst, touches));
        if waits == none {
            Step::Go
        } else {
            Step::Wait(waits)
        }
    }
}

pub fn ends_flow(item: &Item) -> bool {
    matches!(
        item,
        Item::Branch { op: s_branch, .. }
            | Item::Inst(Inst {
                op: s_endpgm | s_setpc_b64,
                ..
            })
    )
}

/// Gives what to do at each line.
pub fn place(chip: &Chip, selected: &Selected, lines: &[Line], touches: &[Touches]) -> Vec<Step> {
    // A stretch runs from one label to the next.
    let (mut starts, mut stretch_of) = (vec![0], vec![0; selected.code.function.blocks.len() + 1]);
    for (at, line) in lines.iter().enumerate() {
        if let Item::Label(label) = line.item {
            stretch_of[label.0 as usize] = starts.len();
            starts.push(at);
        }
    }
    let count = starts.len();
    starts.push(lines.len());
    let mut entries = vec![Summary::default(); count];
    entries[0].kinds = if matches!(selected.role, Role::Callable) {
        u8::MAX
    } else {
        0
    };
    let (mut is_stale, mut visits, mut steps) = (
        vec![true; count],
        vec![0u8; count],
        vec![Step::Go; lines.len()],
    );
    let has_changing_loads = selected.has_changing_loads;
    let mut tracker = Tracker {
        chip,
        has_changing_loads,
        kinds: 0,
        issued: [0; 2],
        writers: vec![[0; 2]; REGISTERS],
        waiting: Vec::new(),
    };
    let everything = Waits {
        vm: 0,
        lgkm: 0,
        ..Waits::none(chip)
    };
    while is_stale.contains(&true) {
        for stretch in 0..count {
            if !std::mem::take(&mut is_stale[stretch]) || visits[stretch] > MOST_VISITS {
                continue;
            }
            visits[stretch] += 1;
            let (range, gives_up) = (
                starts[stretch]..starts[stretch + 1],
                visits[stretch] > MOST_VISITS,
            );
            tracker.start(&if gives_up {
                Summary {
                    kinds: STORE,
                    loads: Vec::new(),
                }
            } else {
                entries[stretch].clone()
            });
            let mut pass_to = |next: usize, tracker: &Tracker| {
                is_stale[next] |= entries[next].absorb(&tracker.summary())
            };
            for at in range.clone() {
                steps[at] = tracker.step(&lines[at].item, &touches[at]);
                if let Item::Branch { target, .. } = lines[at].item {
                    pass_to(stretch_of[target.0 as usize], &tracker);
                }
            }
            if gives_up {
                steps[range.start] = Step::AfterLabel(everything);
            }
            if stretch + 1 < count
                && !lines[range]
                    .last()
                    .is_some_and(|line| ends_flow(&line.item))
            {
                pass_to(stretch + 1, &tracker);
            }
        }
    }
    steps
}
