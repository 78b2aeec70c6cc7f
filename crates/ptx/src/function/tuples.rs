//! Values of several registers, and the lanes within one register.

use super::Writer;
use super::operand::{Class, Operand};
use crate::select::Form;
use ferrocast_ir::{Const, ConstKind, Inst, Op, Type, TypeKind, Value};
use ferrocast_lower::packed_lanes;
use smallvec::SmallVec;

pub type Operands = SmallVec<[Operand; 8]>;

impl Writer<'_> {
    pub(super) fn tuple(&mut self, members: &[Operand]) -> Operand {
        self.members.extend_from_slice(members);
        Operand::Tuple(
            (self.members.len() - members.len()) as u32,
            members.len() as u32,
        )
    }

    /// Anything but a tuple is its own only member.
    pub(super) fn members_of(&self, operand: Operand) -> Operands {
        match operand {
            Operand::Tuple(start, count) => self.members[start as usize..][..count as usize].into(),
            _ => Operands::from_slice(&[operand]),
        }
    }

    /// The type and number of the registers that a vector or a wide scalar is in.
    pub(super) fn pieces(&mut self, ty: Type) -> (Type, u32) {
        match self.module.types[ty] {
            _ if Class::of(self.module, ty).is_some() => (ty, 1),
            TypeKind::Vector { element, lanes, .. } => match packed_lanes(self.module, ty) {
                1 => (element, lanes),
                packed => (Type::I32, lanes / packed),
            },
            TypeKind::Int(_) | TypeKind::Float(_) => {
                (Type::I64, self.module.bit_size(ty).div_ceil(64) as u32)
            }
            _ => (ty, 1),
        }
    }

    /// Constants nest no deeper than the readers allow.
    pub(super) fn constant_tuple(&mut self, constant: Const) -> Operand {
        let record = self.module.constants[constant];
        let (piece, count) = self.pieces(record.ty);
        let is_blank = matches!(
            record.kind,
            ConstKind::Zero | ConstKind::Undef | ConstKind::Poison
        );
        let members: Option<Operands> = if piece == record.ty {
            let count = self.module.types.member_count(record.ty);
            let members: Option<Vec<Const>> = count.and_then(|count| {
                (0..count)
                    .map(|at| self.module.member(constant, at))
                    .collect()
            });
            members.map(|members| {
                members
                    .into_iter()
                    .map(|member| self.raw(member.into()))
                    .collect()
            })
        } else if is_blank {
            Some(Operands::from_elem(Operand::Integer(0), count as usize))
        } else {
            let words = self.module.types.vector(piece, count);
            let words = match record.kind {
                _ if words == record.ty => Some(constant),
                ConstKind::Int(bits) => {
                    return self
                        .tuple(&[bits, bits >> 64].map(|word| Operand::Integer(word as i64)));
                }
                _ => self.module.reinterpret(constant, words),
            };
            let members = words.and_then(|words| self.module.members(words));
            members.map(|members| {
                members
                    .into_iter()
                    .map(|member| self.raw(member.into()))
                    .collect()
            })
        };
        if members.is_none() {
            self.refuse("PTX has no constants of this type");
        }
        self.tuple(&members.unwrap_or_default())
    }

    /// Gives `value` new registers for all its pieces.
    pub(super) fn result_pieces(&mut self, value: Value) -> Operand {
        let ty = self.body[value].ty;
        let (piece, count) = self.pieces(ty);
        if piece == ty {
            return self.result(value);
        }
        let class = self.class(piece);
        let registers: Operands = (0..count).map(|_| self.fresh(class).into()).collect();
        let tuple = self.tuple(&registers);
        *self.places[value.index()].insert(tuple)
    }

    fn path(&mut self, inst: &Inst, index: Option<&Value>) -> SmallVec<[u32; 4]> {
        if matches!(inst.op, Op::ExtractValue | Op::InsertValue) {
            return self.module.indices[inst.indices()].into();
        }
        index
            .and_then(|&index| self.module.as_int(index))
            .map(|lane| lane as u32)
            .into_iter()
            .collect()
    }

    fn slot(&mut self, op: Op, tuple: Operand, index: u32) -> Option<usize> {
        match tuple {
            Operand::Tuple(start, count) if index < count => return Some((start + index) as usize),
            _ => self.refuse_operation(op),
        }
        None
    }

    pub(super) fn extract(&mut self, value: Value, inst: &Inst, operands: &[Value]) {
        let (whole, path) = (self.ty(operands[0]), self.path(inst, operands.get(1)));
        let is_packed = packed_lanes(self.module, whole) > 1;
        match path[..] {
            [] => return self.refuse_operation(inst.op),
            [lane] if is_packed => return self.extract_packed(value, operands[0], lane),
            _ => {}
        }
        let mut place = self.raw(operands[0]);
        for index in path {
            let Some(slot) = self.slot(inst.op, place, index) else {
                return;
            };
            place = self.members[slot];
        }
        self.places[value.index()] = Some(place);
    }

    fn extract_packed(&mut self, value: Value, vector: Value, lane: u32) {
        let word = self.register(vector).into();
        if self.body[value].ty == Type::I8 {
            self.is_clean[value.index()] = true;
            let selector = Operand::Integer((0x4440 | lane).into());
            return self.define(value, &["prmt.b32"], &[word, Operand::Integer(0), selector]);
        }
        // Both halves come out at once, and the other one is usually wanted next.
        let halves = match self.unpacked {
            Some((last, halves)) if last == vector => halves,
            _ => {
                let halves = [(); 2].map(|()| self.fresh(Class::B16).into());
                let tuple = self.tuple(&halves);
                self.emit(&["mov.b32"], &[tuple, word]);
                halves
            }
        };
        self.unpacked = Some((vector, halves));
        self.places[value.index()] = Some(halves[lane as usize & 1]);
    }

    pub(super) fn insert(&mut self, value: Value, inst: &Inst, operands: &[Value]) {
        match self.forms[value.index()] {
            Form::Lanes => return self.pack(value, operands),
            Form::RoundedPair => {
                let (low, high) = (self.source(operands[0]), self.source(operands[1]));
                let format = self.float_suffix(inst.ty);
                return self.define(value, &["cvt.rn", format, ".f32"], &[high, low]);
            }
            _ => {}
        }
        let path = self.path(inst, operands.get(2));
        match path[..] {
            [] => return self.refuse_operation(inst.op),
            [lane] if packed_lanes(self.module, inst.ty) > 1 => {
                return self.insert_packed(value, operands, lane);
            }
            _ => {}
        }
        let (mut whole, member) = (self.raw(operands[0]), self.raw(operands[1]));
        // A chain of insertions shares its storage, which keeps it linear.
        let is_own = operands[0].is_const()
            || self.body.is(operands[0], inst.op) && self.plan.uses[operands[0].index()] == 1;
        if !is_own {
            whole = self.tuple(&self.members_of(whole));
        }
        self.places[value.index()] = Some(whole);
        for (depth, &index) in path.iter().enumerate() {
            let Some(slot) = self.slot(inst.op, whole, index) else {
                return;
            };
            whole = if depth + 1 == path.len() {
                member
            } else {
                self.tuple(&self.members_of(self.members[slot]))
            };
            self.members[slot] = whole;
        }
    }

    fn insert_packed(&mut self, value: Value, operands: &[Value], lane: u32) {
        let (word, new) = (self.register(operands[0]), self.register(operands[1]));
        let selector = match new.0 {
            Class::B16 => [0x3254, 0x5410][lane as usize & 1],
            _ => [0x3214, 0x3240, 0x3410, 0x4210][lane as usize & 3],
        };
        let new = self.reclass(new.into(), Class::B32);
        self.define(
            value,
            &["prmt.b32"],
            &[word.into(), new, Operand::Integer(selector)],
        );
    }

    pub(super) fn join_bytes(&mut self, low: Operand, high: Operand) -> Operand {
        self.compute(
            Class::B32,
            &["prmt.b32"],
            &[low, high, Operand::Integer(0x3340)],
        )
    }

    fn pack(&mut self, value: Value, lanes: &[Value]) {
        if lanes.len() == 2 {
            let halves = [lanes[0], lanes[1]].map(|lane| self.register(lane).into());
            let halves = self.tuple(&halves);
            return self.define(value, &["mov.b32"], &[halves]);
        }
        let bytes: Operands = lanes.iter().map(|&lane| self.raw(lane)).collect();
        let (low, high) = (
            self.join_bytes(bytes[0], bytes[1]),
            self.join_bytes(bytes[2], bytes[3]),
        );
        self.define(value, &["prmt.b32"], &[low, high, Operand::Integer(0x5410)]);
    }

    pub(super) fn bitcast(&mut self, value: Value, source: Value) {
        let (from, to) = (
            self.pieces(self.ty(source)),
            self.pieces(self.body[value].ty),
        );
        let (place, classes) = (
            self.raw(source),
            [from.0, to.0].map(|piece| self.class(piece)),
        );
        let members = self.members_of(place);
        match (from.1, to.1, classes) {
            (old, new, [a, b]) if old == new && a == b => {
                let is_scalar = to.0 == self.body[value].ty;
                self.places[value.index()] = Some(if is_scalar {
                    members[0]
                } else {
                    self.tuple(&members)
                });
            }
            (2, 1, [Class::B32, Class::B64]) => {
                let halves =
                    [members[0], members[1]].map(|half| self.in_register(half, Class::B32).into());
                let halves = self.tuple(&halves);
                self.define(value, &["mov.b64"], &[halves]);
            }
            (1, 2, [Class::B64, Class::B32]) => {
                let (whole, halves) = (
                    self.in_register(members[0], Class::B64),
                    self.result_pieces(value),
                );
                self.emit(&["mov.b64"], &[halves, whole.into()]);
            }
            _ => self.refuse_operation(Op::BitCast),
        }
    }
}
