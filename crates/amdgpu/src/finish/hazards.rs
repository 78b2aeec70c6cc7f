//! Keeps apart the instructions whose dependence the hardware does not see.
//!
//! Each instruction that leaves a hazard is remembered until it is harmless. Time is counted in wait
//! states on gfx9, and in vector instructions on gfx11.

use super::listing::Line;
use super::touches::{EXEC, FIRST_VGPR, M0, Run, Touches, UNNAMED};
use super::waits::ends_flow;
use ferrocast_gcn::Op::{self, *};
use ferrocast_gcn::{Chip, Extra, Format, Inst, Select, Traits, Waits};
use ferrocast_hsaco::{Item, Label};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// The immediate of `s_waitcnt_depctr` that waits for all vector results.
const VECTOR_RESULTS: i32 = 0x0fff;

#[derive(Clone, Copy, PartialEq)]
enum Engine {
    Scalar,
    Memory,
    Vector,
    /// It writes a part of a register.
    Partial,
    Transcendental,
    Dot,
    /// With its passes, and the wait states until its result can be touched.
    Matrix(u8, u8),
}

fn matrix(op: Op) -> Engine {
    let (name, is_wide) = (op.name(), op.descriptor().dst[0].dwords > 4);
    let is_single = name.ends_with("_f32");
    let passes = match name {
        _ if op.format() == Format::Wmma => return Engine::Matrix(0, 1),
        _ if name.ends_with("_f64") => {
            return if is_wide {
                Engine::Matrix(8, 18)
            } else {
                Engine::Matrix(4, 9)
            };
        }
        _ if name.contains("_4x4x") => 2,
        _ if name.contains("_32x32x") => {
            if is_single || name.contains("_2b_") {
                16
            } else {
                8
            }
        }
        _ => {
            if is_single || is_wide {
                8
            } else {
                4
            }
        }
    };
    Engine::Matrix(passes, passes + 3 - u8::from(is_single))
}

/// The bits of `op_sel` that move a result away from the low end of its register.
fn destination_selectors(op: Op) -> u8 {
    match op {
        v_cvt_sr_fp8_f32 | v_cvt_sr_bf8_f32 => 0b1100,
        _ => 0b1000,
    }
}

fn engine(inst: &Inst) -> Engine {
    match (inst.op.format(), inst.modifiers.extra) {
        (Format::Mfma | Format::Wmma, _) => matrix(inst.op),
        (format, _) if format.is_scalar_alu() => Engine::Scalar,
        (format, _) if !format.is_vector_alu() => Engine::Memory,
        _ if inst.op.is(Traits::TRANSCENDENTAL) => Engine::Transcendental,
        _ if inst.op.name().starts_with("v_dot") => Engine::Dot,
        (_, Extra::Sdwa { dst, .. }) if dst != Select::Dword => Engine::Partial,
        (Format::Valu, _) if inst.modifiers.op_sel & destination_selectors(inst.op) != 0 => {
            Engine::Partial
        }
        _ => Engine::Vector,
    }
}

impl Engine {
    fn is_vector(self) -> bool {
        !matches!(self, Self::Scalar | Self::Memory)
    }

    fn is_matrix(self) -> bool {
        matches!(self, Self::Matrix(..))
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Cause {
    Written,
    /// A store or a matrix product still reads the registers.
    StillRead,
    /// A hardware register was set.
    Setting,
}

#[derive(Clone, Copy)]
struct Hazard {
    cause: Cause,
    op: Op,
    engine: Engine,
    run: Run,
    age: u8,
    /// The age at which it is harmless to anything.
    lifetime: u8,
}

type Hazards = SmallVec<[Hazard; 8]>;

/// An instruction that is about to issue.
#[derive(Clone, Copy)]
struct Next<'a> {
    inst: &'a Inst,
    engine: Engine,
    touches: &'a Touches,
}

impl Hazard {
    /// The age that it must have before gfx9 reads `run`.
    fn before_read(&self, is_cdna: bool, next: Next, run: Run) -> u8 {
        let (op, is_dpp) = (
            next.inst.op,
            matches!(next.inst.modifiers.extra, Extra::Dpp { .. }),
        );
        let reads_lane = matches!(op, v_readlane_b32 | v_readfirstlane_b32);
        if self.engine == Engine::Scalar {
            return u8::from(run.position == UNNAMED);
        }
        if run.first < FIRST_VGPR {
            return match op {
                _ if op.format().is_vector_memory() => 5,
                v_div_fmas_f32 | v_div_fmas_f64 if run.position == UNNAMED => 4,
                v_readlane_b32 | v_writelane_b32 if run.position == 1 => 4,
                _ => 2 * u8::from(is_cdna && next.engine.is_vector()),
            };
        }
        let is_sum =
            run.position == 2 && (run.first, run.count) == (self.run.first, self.run.count);
        let own = match self.engine {
            _ if !is_cdna => 0,
            Engine::Matrix(passes, _) if is_sum && next.engine.is_matrix() && op == self.op => {
                if passes == 2 || op == v_mfma_f64_4x4x4_4b_f64 {
                    passes
                } else {
                    0
                }
            }
            Engine::Matrix(_, latency) => latency,
            Engine::Dot if op == self.op && is_sum => 0,
            Engine::Dot => 3,
            _ if next.engine.is_matrix() => 2,
            Engine::Transcendental => {
                u8::from(next.engine.is_vector() && next.engine != Engine::Transcendental)
            }
            Engine::Partial => next.engine.is_vector().into(),
            _ => reads_lane.into(),
        };
        own.max(2 * u8::from(is_dpp))
    }

    /// The age that it must have before gfx9 writes the same registers.
    fn before_write(&self, is_cdna: bool, next: Next) -> u8 {
        match self.engine {
            Engine::Partial => (is_cdna && next.engine.is_vector()).into(),
            _ if next.engine.is_matrix() => 0,
            Engine::Matrix(..) => self.lifetime,
            Engine::Dot if next.inst.op != self.op => self.lifetime,
            _ => 0,
        }
    }

    /// A fused product of `double`s waits for a matrix product of them, whatever their registers.
    fn before_issue(&self, next: Next) -> u8 {
        let clashes = matches!(next.inst.op, v_fma_f64 | v_fmac_f64)
            && self.engine.is_matrix()
            && self.op.name().ends_with("_f64");
        2 * u8::from(clashes)
    }

    fn on_gfx9(&self, is_cdna: bool, next: Next) -> u8 {
        let overwrites = || {
            next.touches
                .writes()
                .iter()
                .any(|run| run.overlaps(self.run))
        };
        match self.cause {
            Cause::Setting => {
                2 * u8::from(matches!(
                    next.inst.op,
                    s_getreg_b32 | s_setreg_b32 | s_setreg_imm32_b32
                ))
            }
            Cause::StillRead if self.engine.is_matrix() && next.engine.is_matrix() => 0,
            Cause::StillRead if next.engine.is_vector() && overwrites() => self.lifetime,
            Cause::StillRead => 0,
            // Only inline assembly writes `exec` from the vector unit.
            Cause::Written if self.run.first == EXEC => self.lifetime,
            Cause::Written => {
                let reads = next
                    .touches
                    .reads()
                    .iter()
                    .filter(|run| run.overlaps(self.run));
                let read = reads
                    .map(|&run| self.before_read(is_cdna, next, run))
                    .max()
                    .unwrap_or(0);
                let written = match self.before_write(is_cdna, next) {
                    age @ 1.. if overwrites() => age,
                    _ => 0,
                };
                read.max(written).max(self.before_issue(next))
            }
        }
    }

    fn on_gfx11(&self, next: Next) -> u8 {
        let mut reads = next
            .touches
            .reads()
            .iter()
            .filter(|run| run.overlaps(self.run));
        let is_hit = match self.engine {
            Engine::Transcendental => next.engine.is_vector() && reads.next().is_some(),
            Engine::Matrix(..) => next.engine.is_matrix() && reads.any(|run| run.position < 2),
            _ => matches!(
                next.inst.op,
                v_permlane16_b32 | v_permlanex16_b32 | v_permlane64_b32
            ),
        };
        self.lifetime * u8::from(is_hit)
    }
}

pub struct Spacer<'a> {
    chip: &'a Chip,
    lines: &'a [Line],
    touches: &'a [Touches],
    open: Hazards,
    /// What branches bring to the labels ahead.
    arriving: FxHashMap<Label, Hazards>,
    /// The lines of the labels behind.
    passed: FxHashMap<Label, usize>,
    /// The lines of the run of loads that a page fault would start again, and whether they are scalar.
    clause: (SmallVec<[usize; 16]>, bool),
}

impl<'a> Spacer<'a> {
    pub fn new(chip: &'a Chip, lines: &'a [Line], touches: &'a [Touches]) -> Self {
        Self {
            chip,
            lines,
            touches,
            open: Hazards::new(),
            arriving: FxHashMap::default(),
            passed: FxHashMap::default(),
            clause: Default::default(),
        }
    }

    fn next(&self, at: usize) -> Option<Next<'a>> {
        let inst = match &self.lines[at].item {
            Item::Inst(inst) => inst,
            Item::Pair(pair) => &pair[0],
            _ => return None,
        };
        Some(Next {
            inst,
            engine: engine(inst),
            touches: &self.touches[at],
        })
    }

    fn elapse(&mut self, time: u8) {
        self.open.retain(|hazard| {
            hazard.age += time;
            hazard.age < hazard.lifetime
        });
    }

    pub fn wait(&mut self, counts: Waits, items: &mut Vec<Item>) {
        items.push(Item::Inst(
            Inst::new(s_waitcnt, &[], &[]).with_offset(counts.immediate(self.chip)),
        ));
        self.pass_wait();
    }

    fn pass_wait(&mut self) {
        self.clause.0.clear();
        self.elapse(u8::from(!self.chip.is_gfx11()));
    }

    /// The time that a hazard lacks if `next` issues after so much `delay`.
    fn lack(&self, hazard: &Hazard, next: Next, delay: u8) -> u8 {
        let needed = if self.chip.is_gfx11() {
            hazard.on_gfx11(next)
        } else {
            hazard.on_gfx9(self.chip.agprs > 0, next)
        };
        needed.saturating_sub(hazard.age + delay)
    }

    /// The time that a hazard lacks if the wave branches to the line `start` now, or to any code.
    fn lack_at(&self, hazard: &Hazard, start: Option<usize>) -> u8 {
        let is_gfx9 = !self.chip.is_gfx11();
        let (mut delay, mut most) = (u8::from(is_gfx9), 0);
        for at in start
            .into_iter()
            .flat_map(|start| start..self.lines.len().min(start + 32))
        {
            match self.next(at) {
                _ if matches!(self.lines[at].item, Item::Label(_)) => {}
                Some(next)
                    if hazard.age + delay < hazard.lifetime
                        && !matches!(next.inst.op, s_swappc_b64 | s_setpc_b64) =>
                {
                    most = most.max(self.lack(hazard, next, delay));
                    // A wait may have been dropped.
                    delay +=
                        u8::from(next.inst.op != s_waitcnt && (is_gfx9 || next.engine.is_vector()));
                }
                _ => break,
            }
        }
        most.max(hazard.lifetime.saturating_sub(hazard.age + delay))
    }

    fn make_room(&mut self, lack: impl Fn(&Self, &Hazard) -> u8, items: &mut Vec<Item>) {
        let mut command =
            |op, immediate| items.push(Item::Inst(Inst::new(op, &[], &[]).with_offset(immediate)));
        if self.chip.is_gfx11()
            && self
                .open
                .iter()
                .any(|hazard| hazard.engine == Engine::Transcendental && lack(self, hazard) > 0)
        {
            command(s_waitcnt_depctr, VECTOR_RESULTS);
            self.open
                .retain(|hazard| hazard.engine != Engine::Transcendental);
        }
        let mut missing = self
            .open
            .iter()
            .map(|hazard| lack(self, hazard))
            .max()
            .unwrap_or(0);
        while missing > 0 {
            let time = missing.min(8);
            command(
                if self.chip.is_gfx11() { v_nop } else { s_nop },
                i32::from(time) - 1,
            );
            self.clause.0.clear();
            self.elapse(time);
            missing -= time;
        }
    }

    /// A run of loads that may be started again must not overwrite what it reads, nor hold a store.
    fn break_clause(&mut self, at: usize, next: Next, items: &mut Vec<Item>) {
        let (is_scalar, format) = (next.inst.op.format() == Format::Smem, next.inst.op.format());
        if self.clause.1 != is_scalar || !(is_scalar || format.is_vector_memory()) {
            self.clause = (SmallVec::new(), is_scalar);
        }
        let clash = |a: usize, b: usize| {
            self.touches[a].writes().iter().any(|&written| {
                self.touches[b]
                    .reads()
                    .iter()
                    .any(|read| read.overlaps(written))
            })
        };
        let members = &self.clause.0;
        let is_unsafe = || {
            next.inst.op.is(Traits::STORE | Traits::ATOMIC)
                || clash(at, at)
                || members
                    .iter()
                    .any(|&other| clash(at, other) || clash(other, other))
        };
        if !members.is_empty() && (members.len() == 16 || is_unsafe()) {
            items.push(Item::Inst(Inst::new(s_nop, &[], &[])));
            self.pass_wait();
        }
        if (is_scalar || format.is_vector_memory()) && !next.touches.writes().is_empty() {
            self.clause.0.push(at);
        }
    }

    fn remember(
        &mut self,
        Next {
            inst,
            engine,
            touches,
        }: Next,
    ) {
        let (is_gfx11, is_cdna, op) = (self.chip.is_gfx11(), self.chip.agprs > 0, inst.op);
        let mut add = |cause, run, lifetime| {
            self.open.extend((lifetime > 0).then_some(Hazard {
                cause,
                op,
                engine,
                run,
                age: 0,
                lifetime,
            }))
        };
        for &run in touches.writes() {
            let lifetime = match engine {
                Engine::Transcendental if is_gfx11 => 6,
                Engine::Matrix(_, latency) => latency,
                _ if is_gfx11 => u8::from(engine.is_vector() && run.first == EXEC),
                Engine::Scalar => u8::from(run.first == M0),
                Engine::Memory => 0,
                _ if run.first < FIRST_VGPR => 5,
                Engine::Dot => 3,
                _ => 2,
            };
            add(Cause::Written, run, lifetime);
        }
        if is_gfx11 {
            return;
        }
        for &run in touches.reads() {
            match (engine, run.position) {
                (Engine::Matrix(passes, _), 2) => add(Cause::StillRead, run, passes - 1),
                (Engine::Memory, 1) if run.count > 2 && op.format().is_vector_memory() => {
                    add(Cause::StillRead, run, 1 + u8::from(is_cdna))
                }
                _ => {}
            }
        }
        if matches!(op, s_setreg_b32 | s_setreg_imm32_b32) {
            add(Cause::Setting, Run::default(), 2);
        }
    }

    fn issue(&mut self, at: usize, next: Next, items: &mut Vec<Item>) {
        match next.inst.op {
            _ if self.open.is_empty() => {}
            s_swappc_b64 | s_setpc_b64 => {
                self.make_room(|this, hazard| this.lack_at(hazard, None), items)
            }
            _ => self.make_room(|this, hazard| this.lack(hazard, next, 0), items),
        }
        if self.chip.replays_loads() && (next.engine == Engine::Memory || !self.clause.0.is_empty())
        {
            self.break_clause(at, next, items);
        }
        let format = next.inst.op.format();
        if self.chip.is_gfx11() && (format.is_vector_memory() || format == Format::Ds) {
            self.open
                .retain(|hazard| hazard.engine != Engine::Transcendental);
        }
        self.elapse(u8::from(!self.chip.is_gfx11() || next.engine.is_vector()));
        self.remember(next);
    }

    /// Writes what must come before the line, which is written next.
    pub fn admit(&mut self, at: usize, items: &mut Vec<Item>) {
        match (self.next(at), &self.lines[at].item) {
            (Some(next), _) => self.issue(at, next, items),
            (_, Item::Label(label)) => {
                self.passed.insert(*label, at);
                self.open
                    .extend(self.arriving.remove(label).unwrap_or_default());
            }
            (_, Item::Branch { target, .. }) => {
                let start = self.passed.get(target).copied();
                // Hazards are settled here if too many would pile up at the label.
                let is_crowded =
                    self.open.len() + self.arriving.get(target).map_or(0, Hazards::len) > 64;
                if start.is_some() || is_crowded {
                    self.make_room(|this, hazard| this.lack_at(hazard, start), items);
                }
                self.pass_wait();
                if start.is_none() && !self.open.is_empty() {
                    self.arriving
                        .entry(*target)
                        .or_default()
                        .extend_from_slice(&self.open);
                }
            }
            _ => self.pass_wait(),
        }
        if ends_flow(&self.lines[at].item) {
            self.open.clear();
        }
    }
}
