//! A decoded instruction, with the registers that it touches and what it computes.

use super::access::Transfer;
use super::arithmetic::Rule;
use super::hazards::Unit;
use super::scalar::ScalarRule;
use super::wave::{EXEC, FIRST_VGPR, M0, VCC, index_of};
use ferrocast_gcn::{Chip, Decoded, Flags, Format, Inst, Op, Traits};
use smallvec::SmallVec;
use std::ops::Range;

/// The `slot` of a register that no operand names.
pub const IMPLICIT: u8 = 4;
/// The `slot` of a destination that is also read.
pub const ACCUMULATED: u8 = 5;

/// Consecutive registers, numbered as by [`index_of`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Span {
    pub first: u16,
    pub count: u8,
    /// Which source or destination it is.
    pub slot: u8,
}

impl Span {
    pub fn registers(self) -> Range<usize> {
        usize::from(self.first)..usize::from(self.first) + usize::from(self.count)
    }
}

pub enum Action {
    Scalar(ScalarRule),
    /// For both halves of a dual instruction.
    Vector(Rule, Option<Rule>),
    AcrossLanes,
    Matrix,
    Memory(Transfer),
    Image,
    Nothing,
    Unknown,
}

pub struct Step {
    pub inst: Inst,
    pub second: Option<Inst>,
    pub size: u64,
    pub action: Action,
    pub unit: Unit,
    pub reads: SmallVec<[Span; 6]>,
    pub writes: SmallVec<[Span; 3]>,
    /// Whether it does more than wait or advise the scheduler.
    pub does_work: bool,
}

impl Step {
    pub fn decode(chip: &Chip, bytes: &[u8]) -> Result<Self, ferrocast_gcn::Error> {
        // The decoder lacks gfx11's form of image instructions that names each address register.
        let Some(mut words) = bytes
            .first_chunk::<12>()
            .copied()
            .filter(|words| chip.is_gfx11() && words[3] >> 2 == 0x3c && words[0] & 1 == 1)
        else {
            return Ok(Self::new(chip, ferrocast_gcn::decode(chip, bytes)?));
        };
        words[0] &= !1;
        let mut step = Self::new(chip, ferrocast_gcn::decode(chip, &words)?);
        let others = usize::from(std::mem::replace(&mut step.reads[0].count, 1)) - 1;
        let named = words[8..].iter().take(others);
        step.reads.extend(named.map(|&number| Span {
            first: FIRST_VGPR as u16 + u16::from(number),
            count: 1,
            slot: 0,
        }));
        step.size += 4;
        Ok(step)
    }

    fn new(chip: &Chip, Decoded { inst, second, size }: Decoded) -> Self {
        let name = inst.op.name();
        let hints = [
            "s_nop",
            "s_wait",
            "s_delay_alu",
            "s_clause",
            "s_set_inst_prefetch",
        ];
        let mut step = Self {
            inst,
            second,
            size: size as u64,
            action: action(&inst, second.as_ref()).unwrap_or(Action::Unknown),
            unit: Unit::of(&inst),
            reads: SmallVec::new(),
            writes: SmallVec::new(),
            does_work: !hints.iter().any(|hint| name.starts_with(hint)),
        };
        for inst in [Some(inst), second].iter().flatten() {
            step.add_registers(chip, inst);
        }
        step
    }

    fn add_registers(&mut self, chip: &Chip, inst: &Inst) {
        let span = |operand, count, slot: usize| {
            Some(Span {
                first: index_of(operand)? as u16,
                count,
                slot: slot as u8,
            })
        };
        let implicit = |first: usize, count| Span {
            first: first as u16,
            count,
            slot: IMPLICIT,
        };
        let (op, mask) = (inst.op, chip.mask_dwords());
        self.reads.extend(
            (0..4).filter_map(|slot| span(inst.src[slot], inst.src_dwords(chip, slot), slot)),
        );
        self.writes.extend(
            (0..2).filter_map(|slot| span(inst.dst[slot], inst.dst_dwords(chip, slot), slot)),
        );
        if op.is(Traits::READS_DESTINATION) && !op.is(Traits::LOAD) {
            self.reads.extend(span(
                inst.dst[0],
                inst.dst_dwords(chip, 0),
                ACCUMULATED.into(),
            ));
        }
        self.reads
            .extend(op.is(Traits::READS_VCC).then(|| implicit(VCC, mask)));
        self.reads
            .extend((op.is(Traits::READS_M0) || inst.has(Flags::LDS)).then(|| implicit(M0, 1)));
        self.writes
            .extend(op.is(Traits::WRITES_EXEC).then(|| implicit(EXEC, mask)));
        if matches!(op, Op::v_swap_b32 | Op::v_swap_b16) {
            self.writes.extend(span(inst.src[0], 1, 1));
        }
    }

    /// The same with other operands, for instructions that index the registers.
    pub fn rewritten(&self, chip: &Chip, inst: Inst) -> Self {
        let mut step = Self::new(
            chip,
            Decoded {
                inst,
                second: None,
                size: self.size as usize,
            },
        );
        step.reads.extend(
            self.reads
                .iter()
                .copied()
                .filter(|span| span.slot == IMPLICIT),
        );
        step
    }

    pub fn text(&self, chip: &Chip) -> String {
        let mut text = String::new();
        match &self.second {
            Some(second) => ferrocast_gcn::print_dual(chip, &self.inst, second, &mut text),
            None => ferrocast_gcn::print(chip, &self.inst, &mut text),
        }
        text
    }
}

fn action(inst: &Inst, second: Option<&Inst>) -> Option<Action> {
    let op = inst.op;
    let caches = [
        "buffer_wb",
        "buffer_inv",
        "buffer_gl",
        "s_dcache",
        "s_gl1_inv",
    ];
    if matches!(op, Op::v_nop | Op::ds_nop | Op::v_pipeflush | Op::v_clrexcp)
        || caches.iter().any(|stem| op.name().starts_with(stem))
    {
        return Some(Action::Nothing);
    }
    Some(match op.format() {
        _ if super::lanes::moves_across(op) => Action::AcrossLanes,
        format if format.is_scalar_alu() => Action::Scalar(ScalarRule::of(op)?),
        Format::Valu | Format::Vop3p => {
            let second =
                second.map(|inst| Rule::of(inst.op).expect("all dual operations are known"));
            Action::Vector(Rule::of(op)?, second)
        }
        Format::Mfma | Format::Wmma => Action::Matrix,
        Format::Mimg => Action::Image,
        _ if inst.has(Flags::GDS | Flags::TFE) => return None,
        _ => Action::Memory(Transfer::of(inst)?),
    })
}
