//! Evaluates operations whose operands are all constants.

pub mod float;
pub mod integer;

use crate::{
    Const, ConstKind, Flags, FloatFormat, Inst, Intrinsic, Module, Op, POISON_LANE, Type, TypeKind,
    Value, low_mask, sign_extend,
};
use smallvec::SmallVec;

type Consts = SmallVec<[Const; 8]>;

/// Larger constant aggregates are not taken apart, so that one instruction costs bounded time.
const MOST_MEMBERS: u64 = 1024;

impl Module {
    /// The constant that an instruction with these operands may be replaced by.
    #[inline]
    pub fn fold(&mut self, inst: &Inst, operands: &[Value]) -> Option<Const> {
        if !operands.iter().all(|operand| operand.is_const()) {
            return None;
        }
        self.fold_constants(inst, operands)
    }

    fn fold_constants(&mut self, inst: &Inst, operands: &[Value]) -> Option<Const> {
        let operands: Consts = operands.iter().filter_map(|v| v.as_const()).collect();
        match inst.op {
            Op::Call => {
                let (callee, arguments) = operands.split_last()?;
                let which = self[self.as_global((*callee).into())?].intrinsic?;
                if !which.is_lanewise() || arguments.is_empty() {
                    return None;
                }
                if let Some((op, signed)) = which.checked_operation() {
                    return self.fold_checked(inst.ty, op, signed, arguments);
                }
                self.fold_lanes(inst.ty, arguments, |module, ty, lane| {
                    module.fold_intrinsic(which, ty, lane)
                })
            }
            Op::BitCast => self.reinterpret(operands[0], inst.ty),
            Op::ExtractElement | Op::InsertElement | Op::ShuffleVector => {
                self.fold_vector(inst, &operands)
            }
            Op::ExtractValue => {
                let path: SmallVec<[u32; 4]> = self.indices[inst.indices()].into();
                (path.iter()).try_fold(operands[0], |whole, &at| self.member(whole, at.into()))
            }
            Op::InsertValue => {
                let path: SmallVec<[u32; 4]> = self.indices[inst.indices()].into();
                self.with_member(operands[0], &path, operands[1])
            }
            Op::GetElementPtr => None,
            Op::Select if !self.types.is_vector(self.constants[operands[0]].ty) => {
                self.fold_scalar(inst, inst.ty, &operands)
            }
            op if op.is_pure() => self.fold_lanes(inst.ty, &operands, |module, ty, lane| {
                module.fold_scalar(inst, ty, lane)
            }),
            _ => None,
        }
    }

    /// Every member of a constant struct, array or vector.
    pub fn members(&mut self, whole: Const) -> Option<SmallVec<[Const; 8]>> {
        let count = self.types.member_count(self.constants[whole].ty)?;
        (count <= MOST_MEMBERS).then_some(())?;
        (0..count).map(|at| self.member(whole, at)).collect()
    }

    fn with_member(&mut self, whole: Const, path: &[u32], member: Const) -> Option<Const> {
        let Some((&first, rest)) = path.split_first() else {
            return Some(member);
        };
        let mut members = self.members(whole)?;
        let slot = members.get_mut(first as usize)?;
        *slot = self.with_member(*slot, rest, member)?;
        Some(self.aggregate(self.constants[whole].ty, &members))
    }

    fn fold_lanes(
        &mut self,
        ty: Type,
        operands: &[Const],
        scalar: impl Fn(&mut Self, Type, &[Const]) -> Option<Const>,
    ) -> Option<Const> {
        if !self.types.is_vector(ty) {
            return scalar(self, ty, operands);
        }
        let element = self.types.scalar(ty);
        let lane = |module: &mut Self, at: u64| {
            let pick = |&operand: &Const| match module.types.is_vector(module.constants[operand].ty)
            {
                true => module.member(operand, at),
                false => Some(operand),
            };
            let lane: Consts = operands.iter().map(pick).collect::<Option<_>>()?;
            scalar(module, element, &lane)
        };
        let varies =
            |&operand: &Const| matches!(self.constants[operand].kind, ConstKind::Aggregate(_));
        if !operands.iter().any(varies) {
            let every = lane(self, 0)?;
            return Some(self.splat(ty, every));
        }
        let lanes = 0..self.types.lanes(ty)?.into();
        let lanes: Consts = lanes.map(|at| lane(self, at)).collect::<Option<_>>()?;
        Some(self.aggregate(ty, &lanes))
    }

    fn fold_vector(&mut self, inst: &Inst, operands: &[Const]) -> Option<Const> {
        let lanes = self.types.lanes(self.constants[operands[0]].ty)?;
        if inst.op == Op::ShuffleVector {
            let (mask, element) = (
                self.indices[inst.indices()].to_vec(),
                self.types.scalar(inst.ty),
            );
            let pick = |&lane: &u32| match lane {
                POISON_LANE => Some(self.poison(element)),
                _ => self.member(operands[(lane / lanes) as usize], (lane % lanes).into()),
            };
            let picked: Consts = mask.iter().map(pick).collect::<Option<_>>()?;
            return Some(self.aggregate(inst.ty, &picked));
        }
        let index = Value::from(*operands.last()?);
        if self.is_undefined(index) || self.as_int(index)? >= lanes.into() {
            return Some(self.poison(inst.ty));
        }
        let index = self.as_int(index)? as u32;
        match inst.op {
            Op::ExtractElement => self.member(operands[0], index.into()),
            _ => self.with_member(operands[0], &[index], operands[1]),
        }
    }

    /// A scalar's bits. `undef` may be any value, so it is taken to be 0.
    fn scalar_bits(&self, constant: Const) -> Option<u128> {
        match self.constants[constant].kind {
            ConstKind::Int(bits) | ConstKind::Float(bits) => Some(bits),
            ConstKind::Undef if self.bit_size(self.constants[constant].ty) <= 128 => Some(0),
            _ => None,
        }
    }

    fn int_or_poison(&mut self, ty: Type, value: Option<u128>) -> Const {
        match value {
            Some(value) => self.int(ty, value),
            None => self.poison(ty),
        }
    }

    fn fold_scalar(&mut self, inst: &Inst, ty: Type, operands: &[Const]) -> Option<Const> {
        let (op, first) = (inst.op, self.constants[operands[0]]);
        match (op, first.kind) {
            (Op::Freeze, ConstKind::Undef | ConstKind::Poison) => return Some(self.zero(ty)),
            (Op::Freeze, ConstKind::Aggregate(_) | ConstKind::Expr { .. }) => return None,
            (Op::Freeze, _) => return Some(operands[0]),
            (Op::Select, ConstKind::Int(1)) => return Some(operands[1]),
            (Op::Select, ConstKind::Int(_) | ConstKind::Undef) => return Some(operands[2]),
            (Op::Select, ConstKind::Poison) => return Some(self.poison(ty)),
            (Op::Select, _) => return None,
            _ if operands.iter().any(|&c| self.is_poison(c.into())) => {
                return Some(self.poison(ty));
            }
            (Op::Trunc | Op::IntToPtr | Op::PtrToInt | Op::AddrSpaceCast, ConstKind::Undef)
                if inst.flags == Flags::NONE
                    && (op == Op::AddrSpaceCast
                        || self.bit_size(ty) <= self.bit_size(first.ty)) =>
            {
                return Some(self.undef(ty));
            }
            (Op::PtrToInt | Op::PtrToAddr, ConstKind::Zero) | (Op::IntToPtr, ConstKind::Int(0)) => {
                return Some(self.zero(ty));
            }
            (Op::ICmp, ConstKind::Zero) if operands[0] == operands[1] => {
                return Some(Const::bool(integer::compare(inst.int_predicate(), 0, 0, 1)));
            }
            _ => {}
        }
        let a = self.scalar_bits(operands[0])?;
        let b = operands.get(1).map_or(Some(0), |&b| self.scalar_bits(b))?;
        match self.types[first.ty] {
            TypeKind::Int(bits) => self.fold_int(inst, ty, a, b, bits),
            TypeKind::Float(format) => self.fold_float(inst, ty, a, b, format),
            _ => None,
        }
    }

    fn fold_int(&mut self, inst: &Inst, ty: Type, a: u128, b: u128, bits: u32) -> Option<Const> {
        let (op, flags) = (inst.op, inst.flags);
        let result = match op {
            Op::ICmp => Some(integer::compare(inst.int_predicate(), a, b, bits).into()),
            Op::Trunc | Op::ZExt | Op::SExt => {
                let to = self.types.int_bits(ty).filter(|&to| to <= 128)?;
                integer::resize(op, flags, a, bits, to)
            }
            Op::UiToFp | Op::SiToFp => {
                let signed = op == Op::SiToFp;
                let value = if signed {
                    sign_extend(a, bits) as u128
                } else {
                    a
                };
                let result = float::from_int(self.types.float_format(ty)?, value, signed)?;
                return Some(self.float_bits(ty, result));
            }
            _ if op.is_int_binary() => integer::binary(op, flags, a, b, bits),
            _ => return None,
        };
        Some(self.int_or_poison(ty, result))
    }

    fn fold_float(
        &mut self,
        inst: &Inst,
        ty: Type,
        a: u128,
        b: u128,
        format: FloatFormat,
    ) -> Option<Const> {
        let result = match inst.op {
            Op::FCmp => {
                return float::compare(inst.float_predicate(), format, a, b).map(Const::bool);
            }
            Op::FpToUi | Op::FpToSi => {
                let width = self.types.int_bits(ty).filter(|&width| width <= 128)?;
                let (value, fits) = float::to_int(format, a, width, inst.op == Op::FpToSi)?;
                return Some(self.int_or_poison(ty, fits.then_some(value)));
            }
            Op::FNeg if format == FloatFormat::DoubleDouble => return None,
            Op::FNeg => a ^ 1 << (format.bits() - 1),
            Op::FpTrunc | Op::FpExt => float::convert(format, self.types.float_format(ty)?, a)?.0,
            op => float::binary(op, format, a, b)?,
        };
        Some(self.float_bits(ty, result))
    }

    fn fold_intrinsic(&mut self, which: Intrinsic, ty: Type, arguments: &[Const]) -> Option<Const> {
        if matches!(which, Intrinsic::Expect | Intrinsic::ExpectWithProbability) {
            return Some(arguments[0]);
        }
        if self.is_poison(arguments[0].into()) {
            return Some(self.poison(ty));
        }
        let bits = arguments.iter().map(|&argument| self.scalar_bits(argument));
        let bits: SmallVec<[u128; 3]> = bits.collect::<Option<_>>()?;
        match (self.types[self.constants[arguments[0]].ty], self.types[ty]) {
            (TypeKind::Int(width), TypeKind::Int(..=128)) => {
                let result = integer::intrinsic(which, &bits, width)?;
                Some(self.int_or_poison(ty, result))
            }
            (TypeKind::Float(format), TypeKind::Int(width @ ..=128))
                if matches!(which, Intrinsic::FpToSiSat | Intrinsic::FpToUiSat) =>
            {
                let signed = which == Intrinsic::FpToSiSat;
                Some(self.int(ty, float::to_int(format, bits[0], width, signed)?.0))
            }
            (TypeKind::Float(format), TypeKind::Float(_)) => {
                Some(self.float_bits(ty, float::intrinsic(which, format, &bits)?))
            }
            _ => None,
        }
    }

    fn fold_checked(
        &mut self,
        ty: Type,
        op: Op,
        signed: bool,
        arguments: &[Const],
    ) -> Option<Const> {
        let (a, b) = (
            self.as_int(arguments[0].into())?,
            self.as_int(arguments[1].into())?,
        );
        let int = self.constants[arguments[0]].ty;
        let bits = self.types.int_bits(int)?;
        let result = self.int(int, integer::binary(op, Flags::NONE, a, b, bits)?);
        let (unsigned_wrap, signed_wrap) = integer::wraps(op, a, b, bits);
        let wrapped = Const::bool(if signed { signed_wrap } else { unsigned_wrap });
        Some(self.aggregate(ty, &[result, wrapped]))
    }

    /// The constant of type `to` that has the same bits.
    pub fn reinterpret(&mut self, constant: Const, to: Type) -> Option<Const> {
        let source = self.constants[constant];
        match source.kind {
            _ if source.ty == to => return Some(constant),
            _ if self.types[to] == TypeKind::X86Amx => return None,
            kind @ (ConstKind::Undef | ConstKind::Poison) => {
                return Some(self.constants.intern(to, kind));
            }
            _ if self.is_zero(constant) => return Some(self.zero(to)),
            _ => {}
        }
        let (from_lane, to_lane) = (self.types.scalar(source.ty), self.types.scalar(to));
        let (from_bits, to_bits) = (self.bit_size(from_lane), self.bit_size(to_lane));
        let is_pair = |ty| self.types.float_format(ty) == Some(FloatFormat::DoubleDouble);
        if from_bits.max(to_bits) > 128 || is_pair(from_lane) || is_pair(to_lane) {
            return None;
        }
        let mut lanes = match self.types.is_vector(source.ty) {
            true => self.members(constant)?,
            false => Consts::from_slice(&[constant]),
        };
        // In memory order the first lane holds the high bits on a big-endian machine.
        if self.layout.big_endian {
            lanes.reverse();
        }
        let mut result = Consts::new();
        for start in (0..lanes.len() as u64 * from_bits).step_by(to_bits as usize) {
            let (mut value, mut poison) = (0, false);
            for at in start / from_bits..=(start + to_bits - 1) / from_bits {
                let (lane, lane_start) = (lanes[at as usize], at * from_bits);
                if self.is_poison(lane.into()) {
                    poison = true;
                } else if lane_start < start {
                    value |= self.scalar_bits(lane)? >> (start - lane_start);
                } else {
                    value |= self.scalar_bits(lane)? << (lane_start - start);
                }
            }
            result.push(match self.types[to_lane] {
                _ if poison => self.poison(to_lane),
                TypeKind::Float(_) => self.float_bits(to_lane, value & low_mask(to_bits as u32)),
                TypeKind::Int(_) => self.int(to_lane, value),
                _ => return None,
            });
        }
        if self.layout.big_endian {
            result.reverse();
        }
        match self.types.is_vector(to) {
            true => Some(self.aggregate(to, &result)),
            false => Some(result[0]),
        }
    }
}
