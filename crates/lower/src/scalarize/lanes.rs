//! Operations on the lanes of vectors.

use super::{Scalarizer, Values};
use crate::Operation;
use ferrocast_ir::{
    Build, Flags, Inst, IntPredicate, Intrinsic, Op, Outcome, POISON_LANE, Type, Value,
};
use smallvec::SmallVec;

/// How a reduction joins two lanes.
pub fn reduction_step(which: Intrinsic) -> Option<Operation> {
    use Intrinsic::*;
    let op = match which {
        ReduceAdd => Op::Add,
        ReduceMul => Op::Mul,
        ReduceAnd => Op::And,
        ReduceOr => Op::Or,
        ReduceXor => Op::Xor,
        ReduceFAdd => Op::FAdd,
        ReduceFMul => Op::FMul,
        _ => {
            return Some(Operation::Intrinsic(match which {
                ReduceSMax => SMax,
                ReduceSMin => SMin,
                ReduceUMax => UMax,
                ReduceUMin => UMin,
                ReduceFMax => MaxNum,
                ReduceFMin => MinNum,
                ReduceFMaximum => Maximum,
                ReduceFMinimum => Minimum,
                _ => return None,
            }));
        }
    };
    Some(Operation::Plain(op))
}

impl Scalarizer<'_, '_> {
    /// A lane of a packed piece, found among the insertions that built it if it can be.
    fn lane_of_piece(&mut self, mut piece: Value, lane: u32) -> Value {
        for _ in 0..4 {
            if !self.b.body.is(piece, Op::InsertElement) {
                break;
            }
            match self.b.module.as_int(self.b.body.operand(piece, 2)) {
                Some(at) if at == lane.into() => return self.b.body.operand(piece, 1),
                Some(_) => piece = self.b.body.operand(piece, 0),
                None => break,
            }
        }
        self.b.extract_lane(piece, lane)
    }

    fn lane(&mut self, vector: Value, lane: u32) -> Value {
        let per_piece = self.packed_lanes(self.b.ty(vector));
        let at = (lane / per_piece) as usize;
        let piece = self.some_pieces(vector, at..at + 1)[0];
        if per_piece == 1 {
            piece
        } else {
            self.lane_of_piece(piece, lane % per_piece)
        }
    }

    pub(super) fn unpack(&mut self, vector: Type, pieces: Values) -> Values {
        match self.packed_lanes(vector) {
            1 => pieces,
            lanes => {
                let all = pieces
                    .into_iter()
                    .flat_map(|piece| (0..lanes).map(move |lane| (piece, lane)));
                all.map(|(piece, lane)| self.lane_of_piece(piece, lane))
                    .collect()
            }
        }
    }

    /// The lanes of a vector; a scalar is its own only lane.
    pub(super) fn lanes(&mut self, value: Value) -> Values {
        let pieces = self.pieces(value);
        self.unpack(self.b.ty(value), pieces)
    }

    /// The packed piece that `lanes` were extracted from, in order, whatever their types.
    fn common_source(&self, lanes: &[Value]) -> Option<Value> {
        let source_of = |(at, &lane): (usize, &Value)| {
            let (body, module) = (&*self.b.body, &*self.b.module);
            let mut lane = lane;
            for _ in 0..3 {
                if body.is(lane, Op::BitCast) {
                    lane = body.operand(lane, 0);
                }
            }
            let is_own = body.is(lane, Op::ExtractElement)
                && module.as_int(body.operand(lane, 1)) == Some(at as u128);
            is_own.then(|| body.operand(lane, 0))
        };
        let mut sources = lanes.iter().enumerate().map(source_of);
        let first = sources.next()??;
        let ty = self.b.ty(first);
        let fits = self.is_piece(ty) && self.packed_lanes(ty) as usize == lanes.len();
        (fits && sources.all(|source| source == Some(first))).then_some(first)
    }

    pub(super) fn pack(&mut self, vector: Type, lanes: &[Value]) -> Values {
        let (piece, per_piece) = self.piece_of(vector);
        if per_piece == 1 {
            return Values::from_slice(lanes);
        }
        let pack = |lanes: &[Value]| match self.common_source(lanes) {
            Some(source) => self.b.cast(Op::BitCast, source, piece),
            None => self.b.compose(piece, lanes),
        };
        lanes.chunks(per_piece as usize).map(pack).collect()
    }

    pub(super) fn define_lanes(&mut self, value: Value, lanes: &[Value]) -> Outcome {
        let pieces = self.pack(self.b.ty(value), lanes);
        self.define(value, &pieces)
    }

    /// An index of any width, in 32 bits.
    fn narrow_index(&mut self, mut index: Value) -> Value {
        if self.b.body.is(index, Op::ZExt) {
            index = self.b.body.operand(index, 0);
        }
        self.b.resize(index, Type::I32, false)
    }

    pub(super) fn rearrange(&mut self, value: Value, operands: &[Value]) -> Outcome {
        let (inst, vector) = (self.b.body[value], operands[0]);
        let count = self
            .b
            .module
            .types
            .lanes(self.b.ty(vector))
            .expect("a fixed-length vector");
        if inst.op == Op::ShuffleVector {
            let (mask, element) = (
                self.b.module.indices[inst.indices()].to_vec(),
                self.b.module.types.scalar(inst.ty),
            );
            let all: Values = self
                .lanes(vector)
                .into_iter()
                .chain(self.lanes(operands[1]))
                .collect();
            let pick = |lane| {
                if lane == POISON_LANE {
                    self.b.poison(element)
                } else {
                    all[lane as usize]
                }
            };
            let lanes: Values = mask.into_iter().map(pick).collect();
            return self.define_lanes(value, &lanes);
        }
        let index = operands[operands.len() - 1];
        match (inst.op, self.b.module.as_int(index)) {
            (_, Some(lane)) if lane >= count.into() => {
                let poison = self.b.poison(inst.ty);
                let pieces = self.pieces(poison);
                self.define(value, &pieces)
            }
            (Op::ExtractElement, Some(lane)) => Outcome::Replace(self.lane(vector, lane as u32)),
            (Op::ExtractElement, None) => {
                let (lanes, index) = (self.lanes(vector), self.narrow_index(index));
                let choose = |chosen, (at, &lane)| {
                    let is_this = self.b.icmp_imm(IntPredicate::Eq, index, at as i128);
                    self.b.select(is_this, lane, chosen)
                };
                Outcome::Replace(lanes.iter().enumerate().skip(1).fold(lanes[0], choose))
            }
            (_, Some(lane)) => {
                let per_piece = self.packed_lanes(inst.ty) as usize;
                let (at, mut piece) = (lane as usize / per_piece, operands[1]);
                if per_piece > 1 {
                    let old = self.some_pieces(vector, at..at + 1);
                    let mut lanes = self.unpack(inst.ty, old);
                    lanes[lane as usize % per_piece] = piece;
                    piece = self.pack(inst.ty, &lanes)[0];
                }
                self.define_changed(value, vector, at, &[piece])
            }
            (_, None) => {
                let (mut lanes, index) = (self.lanes(vector), self.narrow_index(index));
                for (at, lane) in lanes.iter_mut().enumerate() {
                    let is_this = self.b.icmp_imm(IntPredicate::Eq, index, at as i128);
                    *lane = self.b.select(is_this, operands[1], *lane);
                }
                self.define_lanes(value, &lanes)
            }
        }
    }

    fn apply(&mut self, operation: Operation, inst: Inst, operands: &[Value]) -> Value {
        match operation {
            Operation::Plain(op) => self.b.insert(Inst { op, ..inst }, operands),
            Operation::Intrinsic(which) => {
                self.b.intrinsic_with(which, inst.flags, inst.ty, operands)
            }
        }
    }

    /// Does an operation on each lane, or on each packed piece where the machine can.
    pub(super) fn lanewise(&mut self, value: Value, operands: &[Value]) -> Outcome {
        let inst = self.b.body[value];
        let operation = match self.b.module.intrinsic_of(self.b.body, value) {
            Some(which) => Operation::Intrinsic(which),
            None => Operation::Plain(inst.op),
        };
        // An intrinsic with two results gives a struct of two vectors.
        let results: SmallVec<[Type; 8]> = match self.b.module.types.is_vector(inst.ty) {
            true => SmallVec::from_slice(&[inst.ty]),
            false => self.member_types(inst.ty),
        };
        let (piece, per_piece) = self.piece_of(results[0]);
        let is_packed = per_piece > 1
            && operands
                .iter()
                .all(|&operand| self.b.ty(operand) == inst.ty)
            && self
                .machine
                .supports(self.b.module, operation, inst.flags, piece);
        let split = |&operand: &Value| {
            if is_packed {
                self.pieces(operand)
            } else {
                self.lanes(operand)
            }
        };
        let columns: SmallVec<[Values; 3]> = operands.iter().map(split).collect();
        let scalars: SmallVec<[Type; 2]> = results
            .iter()
            .map(|&ty| self.b.module.types.scalar(ty))
            .collect();
        let ty = match scalars[..] {
            _ if is_packed => piece,
            [only] => only,
            _ => self.b.module.types.literal_struct(&scalars, false),
        };
        let mut outputs = Values::new();
        for at in 0..columns.iter().map(|column| column.len()).max().unwrap_or(0) {
            let row: Values = columns
                .iter()
                .map(|column| column[at.min(column.len() - 1)])
                .collect();
            outputs.push(self.apply(operation, Inst { ty, ..inst }, &row));
        }
        if is_packed {
            return self.define(value, &outputs);
        }
        if results.len() == 1 {
            return self.define_lanes(value, &outputs);
        }
        let mut pieces = Values::new();
        for (field, vector) in (0..).zip(results) {
            let lanes: Values = outputs
                .iter()
                .map(|&pair| self.b.extract_value(pair, &[field]))
                .collect();
            pieces.extend(self.pack(vector, &lanes));
        }
        self.define(value, &pieces)
    }

    pub(super) fn call(&mut self, value: Value, operands: &[Value]) -> Outcome {
        use Intrinsic::*;
        let inst = self.b.body[value];
        let arguments = &operands[..self.b.module.arguments(self.b.body, value).len()];
        let Some(which) = self.b.module.intrinsic_of(self.b.body, value) else {
            return self.keep_whole(value);
        };
        if let Some(step) = reduction_step(which) {
            // A start value, where there is one, is the first argument.
            let lanes: Values = arguments
                .iter()
                .flat_map(|&argument| self.lanes(argument))
                .collect();
            let each = Inst::new(Op::Call, inst.ty).with_flags(inst.flags & Flags::FAST);
            let join = |sum, &lane| self.apply(step, each, &[sum, lane]);
            return Outcome::Replace(lanes[1..].iter().fold(lanes[0], join));
        }
        match which {
            MaskedLoad | MaskedStore | MaskedGather | MaskedScatter => {
                self.masked_access(value, which, arguments)
            }
            IsConstant => Outcome::Replace(self.b.int(Type::I1, 0)),
            _ if which.is_lanewise() && self.b.module.types.is_vector(self.b.ty(arguments[0])) => {
                self.lanewise(value, arguments)
            }
            _ => self.keep_whole(value),
        }
    }
}
