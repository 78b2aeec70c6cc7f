//! The `llvm.amdgcn` intrinsics that read other lanes of a wave.
//!
//! They name no lanes, so the active ones are all that have not finished. Where those wait at
//! different places the interpreter cannot tell which of them run together, and stops.

use crate::grid::site;
use crate::thread::{Operands, Status, Thread};
use crate::{Datum, Interpreter, Result, Scalar, State, unsupported};

#[derive(Clone, Copy)]
pub enum Crossing {
    Ballot,
    FirstLane,
    NamedLane,
    Pull,
    Swizzle,
    Dpp,
    /// From the same sixteen lanes, or with 16 from their neighbours.
    Sixteen(usize),
}

impl Crossing {
    pub fn of(stem: &[&str], arguments: usize) -> Option<Self> {
        Some(match (stem, arguments) {
            (["ballot"], 1) => Self::Ballot,
            (["readfirstlane"], 1) => Self::FirstLane,
            (["readlane"], 2) => Self::NamedLane,
            (["ds", "bpermute"], 2) => Self::Pull,
            (["ds", "swizzle"], 2) => Self::Swizzle,
            (["update", "dpp"], 6) => Self::Dpp,
            (["permlane16"], 6) => Self::Sixteen(0),
            (["permlanex16"], 6) => Self::Sixteen(16),
            _ => return None,
        })
    }

    fn result(self, lane: usize, own: &Operands, wave: &[Option<Operands>]) -> Result<Datum> {
        let number = |at: usize| own[at].first().low() as usize;
        let read = |source: usize, at: usize| Some(wave.get(source)?.as_ref()?[at].clone());
        let filled = |at: usize, state| Datum {
            ty: own[at].ty,
            lanes: own[at]
                .lanes
                .iter()
                .map(|_| Scalar::new(0).with_state(state))
                .collect(),
        };
        let zero = |at: usize| filled(at, State::Defined);
        Ok(match self {
            Self::Ballot => {
                let votes = wave
                    .iter()
                    .enumerate()
                    .filter_map(|(lane, own)| Some((lane, own.as_ref()?[0].first())));
                let add = |sum: Scalar, (lane, vote): (usize, &Scalar)| {
                    Scalar::new(sum.low() | vote.low() << lane)
                        .depending_on(&sum)
                        .depending_on(vote)
                };
                Datum::scalar(own[0].ty, votes.fold(Scalar::new(0), add))
            }
            Self::FirstLane => wave.iter().flatten().next().unwrap_or(own)[0].clone(),
            Self::NamedLane => read(number(1), 0).unwrap_or_else(|| filled(0, State::Chosen)),
            Self::Pull => read(number(0) / 4 % wave.len(), 1).unwrap_or_else(|| zero(1)),
            Self::Swizzle => {
                let pattern = number(1);
                let source = match pattern >> 14 & 3 {
                    0 | 1 => lane & 32 | (lane & pattern | pattern >> 5) & 31 ^ pattern >> 10 & 31,
                    2 => lane / 4 * 4 + (pattern >> (lane % 4 * 2) & 3),
                    _ => return unsupported("this pattern of `llvm.amdgcn.ds.swizzle`"),
                };
                read(source, 0).unwrap_or_else(|| zero(0))
            }
            Self::Dpp => {
                let is_enabled =
                    number(3) >> (lane / 16) & 1 == 1 && number(4) >> (lane % 16 / 4) & 1 == 1;
                match dpp_source(number(2), lane)?.and_then(|source| read(source, 1)) {
                    Some(value) if is_enabled => value,
                    None if is_enabled && number(5) == 1 => zero(0),
                    _ => own[0].clone(),
                }
            }
            Self::Sixteen(other) => {
                let selector = number(2 + lane % 16 / 8) >> (lane % 8 * 4) & 15;
                let source = (lane / 16 * 16) ^ other | selector;
                read(source, 1).unwrap_or_else(|| filled(0, State::Chosen))
            }
        })
    }
}

fn dpp_source(control: usize, lane: usize) -> Result<Option<usize>> {
    let (start, at, count) = (lane / 16 * 16, lane % 16, control % 16);
    let in_row = match control {
        0..=0xff => Some(at / 4 * 4 + (control >> (at % 4 * 2) & 3)),
        0x101..=0x10f => Some(at + count).filter(|&at| at < 16),
        0x111..=0x11f => at.checked_sub(count),
        0x121..=0x12f => Some((at + 16 - count) % 16),
        0x140 => Some(15 - at),
        0x141 => Some(at / 8 * 8 + 7 - at % 8),
        0x142 => return Ok(start.checked_sub(1)),
        0x143 => return Ok((lane > 31).then_some(31)),
        0x150..=0x15f => Some(count),
        0x160..=0x16f => Some(at ^ count),
        _ => return unsupported("this control of `llvm.amdgcn.update.dpp`"),
    };
    Ok(in_row.map(|at| start + at))
}

impl<'m> Interpreter<'m> {
    /// Completes the operation that a wave's threads wait at, once all of them have stopped.
    pub(crate) fn cross_lanes(&mut self, wave: &mut [Thread<'m>]) -> Result<()> {
        let Some(first) = wave
            .iter()
            .position(|thread| matches!(thread.status, Status::InWave(..)))
        else {
            return Ok(());
        };
        if wave
            .iter()
            .any(|thread| matches!(thread.status, Status::Ready))
        {
            return Ok(());
        }
        let (place, inst) = (site(&wave[first]), wave[first].frame().inst());
        let mut operands = vec![None; self.wave_size as usize];
        let mut kind = Crossing::Ballot;
        for (thread, slot) in wave.iter().zip(&mut operands) {
            match &thread.status {
                Status::Finished(_) => {}
                Status::InWave(crossing, arguments) if site(thread) == place => {
                    (kind, *slot) = (*crossing, Some(arguments.clone()))
                }
                _ => {
                    return unsupported("operations across the lanes of a wave that has diverged")
                        .map_err(|stop| stop.at(inst.origin));
                }
            }
        }
        for (lane, thread) in wave.iter_mut().enumerate() {
            let Some(own) = &operands[lane] else { continue };
            let mut result = kind
                .result(lane, own, &operands)
                .map_err(|stop| stop.at(inst.origin))?;
            if let Crossing::Ballot = kind {
                let votes = result.first();
                result = Datum::scalar(
                    inst.ty,
                    Scalar::wrapped(votes.bits.clone(), self.width(inst.ty)).depending_on(votes),
                );
            }
            thread.status = Status::Ready;
            self.finish_call(thread, result)
                .map_err(|stop| stop.at(inst.origin))?;
        }
        Ok(())
    }
}
