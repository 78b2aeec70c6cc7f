//! Bitcasts between vectors of different shapes, on a little-endian machine.

use super::{Scalarizer, Values};
use ferrocast_ir::{Build, Op, Outcome, Type, Value};

impl Scalarizer<'_, '_> {
    pub(super) fn bitcast(&mut self, value: Value, source: Value) -> Outcome {
        let pieces = self.pieces(source);
        let pieces = self.recast(self.b.ty(source), pieces, self.b.ty(value));
        self.define(value, &pieces)
    }

    /// The pieces of a value of type `to` that has the same bits as these.
    pub(super) fn recast(&mut self, from: Type, pieces: Values, to: Type) -> Values {
        let (old, (new, _)) = (self.piece_of(from).0, self.piece_of(to));
        let (old_bits, new_bits) = (self.b.module.bit_size(old), self.b.module.bit_size(new));
        let pair = self.b.module.types.vector(Type::I32, 2);
        let mut result = Values::new();
        match (old_bits, new_bits) {
            _ if old_bits == new_bits => {
                result.extend(pieces.iter().map(|&piece| self.retype(piece, new)))
            }
            (32, 64) => {
                for halves in pieces.chunks(2) {
                    let halves = [halves[0], halves[1]].map(|half| self.retype(half, Type::I32));
                    let both = self.b.compose(pair, &halves);
                    result.push(self.b.reinterpret(both, new));
                }
            }
            (64, 32) => {
                for piece in pieces {
                    let both = self.b.reinterpret(piece, pair);
                    for at in 0..2 {
                        let half = self.b.extract_lane(both, at);
                        result.push(self.retype(half, new));
                    }
                }
            }
            _ => result = self.regroup(&pieces, old_bits, new, new_bits),
        }
        result
    }

    /// Sees through an earlier bitcast, as front ends make long chains of them.
    fn retype(&mut self, mut piece: Value, to: Type) -> Value {
        if self.b.body.is(piece, Op::BitCast)
            && self.is_piece(self.b.ty(self.b.body.operand(piece, 0)))
        {
            piece = self.b.body.operand(piece, 0);
        }
        self.b.reinterpret(piece, to)
    }

    /// Cuts a run of pieces into ones of another width with shifts.
    fn regroup(&mut self, pieces: &[Value], old_bits: u64, new: Type, new_bits: u64) -> Values {
        let [old_int, new_int] =
            [old_bits, new_bits].map(|bits| self.b.module.types.int(bits as u32));
        // Bytes that are poison must not spoil their neighbours when this is only a way to memory.
        let to_int = |&piece: &Value| {
            let frozen = if piece.is_const() {
                self.b.unary(Op::Freeze, piece)
            } else {
                piece
            };
            self.retype(frozen, old_int)
        };
        let sources: Values = pieces.iter().map(to_int).collect();
        let mut result = Values::new();
        for start in (0..sources.len() as u64 * old_bits).step_by(new_bits as usize) {
            let mut sum = self.b.int(new_int, 0);
            for at in start / old_bits..=(start + new_bits - 1) / old_bits {
                let skipped = start.saturating_sub(at * old_bits);
                let part = self
                    .b
                    .binary_imm(Op::LShr, sources[at as usize], skipped.into());
                let part = self.b.resize(part, new_int, false);
                let part =
                    self.b
                        .binary_imm(Op::Shl, part, (at * old_bits + skipped - start).into());
                sum = self.b.binary(Op::Or, sum, part);
            }
            result.push(self.b.reinterpret(sum, new));
        }
        result
    }
}
