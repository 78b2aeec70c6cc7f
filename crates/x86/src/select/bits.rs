//! Bitcasts, which move bits among general, vector and mask registers.

use super::picks::{Pick, Picks};
use super::{Outcome, Regs, Selector};
use crate::form::Op;
use crate::inst::Inst;
use crate::shape::{Kind, Shape};
use ferrocast_ir::{Op as Ir, Value};
use ferrocast_mir::Reg;

impl Selector<'_> {
    pub(super) fn word_to_vector(&mut self, word: Reg, bytes: u8) -> Reg {
        self.one(if bytes <= 4 { Op::Movd } else { Op::Movq }, 16, word)
    }

    pub(super) fn mask_of_words(&mut self, shape: Shape, words: &[Reg]) -> Regs {
        if self.has_masks {
            let regs = words
                .iter()
                .map(|&word| self.one(Op::KmovqIn, 8, word))
                .collect();
            return self.redivide(regs, self.usual_mask(shape.count), shape);
        }
        // Each lane takes the piece of the word that has its bit, and tests that.
        let pieces = Shape::filling(shape.lane.min(4), shape.size);
        let (width, each) = (
            usize::from(pieces.bits()),
            usize::from(shape.lane / pieces.lane),
        );
        let part = |start: usize| {
            let (word, bit) = (self.word_to_vector(words[start / 64], 8), |at: usize| {
                start % 64 + at / each
            });
            let spread = self.arrange(Picks::new(pieces.lane, shape.size, |at| {
                Pick::new(word, bit(at) / width)
            }));
            let bits = self.lanes_of(pieces, |at| 1 << (bit(at) % width));
            let own = self.two(Op::Pand, shape.size, spread, bits);
            self.two(Op::Pcmpeqb.for_lane(pieces.lane), shape.size, own, bits)
        };
        (0..shape.count as usize)
            .step_by(shape.per_part())
            .map(part)
            .collect()
    }

    pub(super) fn words_of_mask(&mut self, mut shape: Shape, regs: &[Reg]) -> Regs {
        let mut regs = Regs::from_slice(regs);
        if self.has_masks || shape.lane == 2 {
            let bytes = self.shape(1, shape.count);
            (regs, shape) = (self.redivide(regs, shape, bytes), bytes);
        }
        let op = match shape.lane {
            _ if self.has_masks => {
                return regs
                    .into_iter()
                    .map(|reg| self.one(Op::KmovqOut, 8, reg))
                    .collect();
            }
            1 => Op::Pmovmskb,
            4 => Op::Movmskps,
            _ => Op::Movmskpd,
        };
        let (count, mut words) = (shape.per_part(), Regs::new());
        for (start, reg) in (0..).step_by(count).zip(regs) {
            let bits = self.def_below(Inst::new(op, shape.size).b(reg), count as u32);
            if start % 64 == 0 {
                words.push(bits);
                continue;
            }
            let raised = self.one_imm(Op::ShlI, 8, bits, (start % 64) as u8);
            words[start / 64] = self.two(Op::Or, 8, words[start / 64], raised);
        }
        words
    }

    /// The bytes of a float or vector, and of each of its registers.
    fn extent(kind: Kind) -> Option<(u32, u8)> {
        match kind {
            Kind::Float(bytes) => Some((bytes.into(), 16)),
            Kind::Vector(shape) => Some((shape.bytes(), shape.size)),
            _ => None,
        }
    }

    fn words_of(&mut self, value: Value) -> Regs {
        let kind = self.kind_of(value);
        if let Kind::Mask(count) = kind {
            let shape = self.natural_mask(&[value], count);
            let regs = self.mask_regs(value, shape);
            return self.words_of_mask(shape, &regs);
        }
        // This is how the words of a wide integer are put together.
        if let Kind::Vector(shape @ Shape { lane: 8, .. }) = kind
            && self.body.is(value, Ir::InsertElement)
        {
            let (rest, mut lanes) = self.inserted_lanes(value, shape.count);
            if let Some(rest) = rest.as_const() {
                for (at, lane) in (0..)
                    .zip(&mut lanes)
                    .filter(|(_, lane)| **lane == Value::NONE)
                {
                    *lane = self.constant_lane(rest, at);
                }
            }
            if lanes
                .iter()
                .all(|&lane| lane != Value::NONE && self.kind_of(lane) == Kind::Int(64))
            {
                return lanes.into_iter().map(|lane| self.reg(lane)).collect();
            }
        }
        let regs = self.regs(value);
        let Some((bytes, size)) = Self::extent(kind) else {
            return regs;
        };
        let (lane, size) = (if bytes <= 4 { 4 } else { 8 }, u32::from(size));
        (0..bytes)
            .step_by(8)
            .map(|start| self.lane_to_word(regs[(start / size) as usize], lane, start % size / 8))
            .collect()
    }

    pub(super) fn bitcast(&mut self, value: Value) -> Outcome {
        let source = self.body.operand(value, 0);
        let (from, to) = (self.kind_of(source), self.kind_of(value));
        let regs = match (to, Self::extent(to)) {
            _ if from == to => self.regs(source),
            _ if from == Kind::List || to == Kind::List => return Err(self.unsupported(value)),
            (_, Some(_)) if Self::extent(from).is_some() => self.regs(source),
            (_, Some((bytes, size))) => {
                let words = self.words_of(source);
                let pieces: Regs = words
                    .into_iter()
                    .map(|word| self.word_to_vector(word, bytes.min(8) as u8))
                    .collect();
                self.regroup(&pieces, bytes, 8, size)
            }
            (Kind::Mask(count), _) => {
                let words = self.words_of(source);
                self.mask_of_words(self.usual_mask(count), &words)
            }
            _ => self.words_of(source),
        };
        self.define(value, &regs);
        Ok(())
    }
}
