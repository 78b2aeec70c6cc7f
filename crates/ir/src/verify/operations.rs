//! The operand and result types of the operations that instructions and constants share.

use super::{Check, Verifier};
use crate::{Flags, FloatPredicate, Inst, IntPredicate, Op, POISON_LANE, Type, TypeKind, Value};

impl Verifier<'_> {
    /// Checks an operation for which [`Op::is_pure`] holds. `types` are those of its operands.
    #[inline(always)]
    pub(super) fn operation(&self, inst: &Inst, operands: &[Value], types: &[Type]) -> Check {
        let (op, result) = (inst.op, inst.ty);
        match (op, types) {
            (_, &[left, right]) if op.is_binary() => {
                require!(
                    left == result && right == result,
                    "the operands and result of `{}` must have one type",
                    op.name()
                );
                if op.is_int_binary() {
                    require!(
                        self.holds_integers(result),
                        "`{}` takes integers",
                        op.name()
                    );
                } else {
                    require!(self.holds_floats(result), "`{}` takes floats", op.name());
                }
            }
            (_, &[from]) if op.is_cast() => {
                require!(
                    self.can_cast(op, from, result),
                    "`{}` cannot convert between these types",
                    op.name()
                );
            }
            (Op::FNeg, &[ty]) => {
                require!(ty == result && self.holds_floats(ty), "`fneg` takes floats");
            }
            (Op::Freeze, &[ty]) => {
                require!(
                    ty == result && self.types.can_be_member(ty),
                    "`freeze` cannot take a value of this type"
                );
            }
            (Op::ICmp | Op::FCmp, &[left, right]) => self.comparison(inst, left, right)?,
            (Op::Select, &[condition, first, second]) => {
                require!(
                    first == result && second == result,
                    "both choices of `select` must have one type"
                );
                require!(
                    self.types.can_be_member(result),
                    "`select` cannot choose between values of this type"
                );
                require!(
                    condition == Type::I1 || self.is_mask_of(condition, result),
                    "the condition of `select` must be `i1`, or one `i1` for each lane"
                );
            }
            (Op::GetElementPtr, [_, ..]) => self.address(inst, operands, types)?,
            (Op::ExtractValue, &[aggregate]) => {
                require!(
                    self.member(inst, aggregate) == Some(result),
                    "the aggregate has no such member"
                );
            }
            (Op::InsertValue, &[aggregate, member]) => {
                require!(
                    aggregate == result && self.member(inst, aggregate) == Some(member),
                    "the inserted value must have the type of the member that it replaces"
                );
            }
            _ => self.vector_operation(inst, types)?,
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn flags(&self, inst: &Inst) -> Check {
        if inst.flags == Flags::NONE {
            return Ok(());
        }
        require!(
            inst.op.allowed_flags().has(inst.flags),
            "`{}` cannot carry these flags",
            inst.op.name()
        );
        require!(
            !matches!(inst.op, Op::Select | Op::Phi | Op::Call)
                || self.types.takes_fast_math(inst.ty),
            "fast-math flags need a floating-point result"
        );
        Ok(())
    }

    fn member(&self, inst: &Inst, aggregate: Type) -> Option<Type> {
        let path = &self.module.indices[inst.indices()];
        (self.types.member_at(aggregate, path)).filter(|_| !path.is_empty())
    }

    fn is_mask_of(&self, mask: Type, shape: Type) -> bool {
        self.types.scalar(mask) == Type::I1
            && self.types.vector_shape(mask) == self.types.vector_shape(shape)
    }

    fn comparison(&self, inst: &Inst, left: Type, right: Type) -> Check {
        require!(left == right, "compared values must have one type");
        let predicates = if inst.op == Op::ICmp {
            require!(
                self.holds_integers(left) || self.holds_pointers(left),
                "`icmp` takes integers or pointers"
            );
            IntPredicate::ALL.len()
        } else {
            require!(self.holds_floats(left), "`fcmp` takes floats");
            FloatPredicate::ALL.len()
        };
        require!(usize::from(inst.detail) < predicates, "unknown predicate");
        require!(
            self.is_mask_of(inst.ty, left),
            "a comparison gives one `i1` for each lane"
        );
        Ok(())
    }

    fn can_cast(&self, op: Op, from: Type, to: Type) -> bool {
        use TypeKind::{Float, Int, Pointer};
        let types = self.types;
        let same_shape = types.vector_shape(from) == types.vector_shape(to);
        match (op, types[types.scalar(from)], types[types.scalar(to)]) {
            (Op::BitCast, Pointer(old), Pointer(new)) => {
                let shape = |ty| types.vector_shape(ty).unwrap_or((1, false));
                old == new && shape(from) == shape(to)
            }
            (Op::BitCast, ..) => {
                let size = |ty| {
                    matches!(
                        types[types.scalar(ty)],
                        Int(_) | Float(_) | TypeKind::X86Amx
                    )
                    .then(|| (self.module.bit_size(ty), self.summary(ty).scalable))
                };
                size(from).is_some() && size(from) == size(to)
            }
            _ if !same_shape => false,
            (Op::Trunc, Int(old), Int(new)) => old > new,
            (Op::ZExt | Op::SExt, Int(old), Int(new)) => old < new,
            (Op::FpTrunc, Float(old), Float(new)) => old.bits() > new.bits(),
            (Op::FpExt, Float(old), Float(new)) => old.bits() < new.bits(),
            (Op::FpToUi | Op::FpToSi, Float(_), Int(_))
            | (Op::UiToFp | Op::SiToFp, Int(_), Float(_))
            | (Op::PtrToInt, Pointer(_), Int(_))
            | (Op::IntToPtr, Int(_), Pointer(_)) => true,
            (Op::PtrToAddr, Pointer(space), Int(bits)) => {
                self.module.layout.pointer(space).index_bits == bits
            }
            (Op::AddrSpaceCast, Pointer(old), Pointer(new)) => old != new,
            _ => false,
        }
    }

    fn address(&self, inst: &Inst, operands: &[Value], types: &[Type]) -> Check {
        let (source, base) = (inst.element_type(), types[0]);
        require!(
            self.holds_pointers(base),
            "the base of `getelementptr` must be a pointer"
        );
        let summary = self.summary(source);
        require!(
            summary.sized,
            "`getelementptr` cannot step over a type without a size"
        );
        require!(
            !summary.scalable || !matches!(self.types[source], TypeKind::Struct { .. }),
            "`getelementptr` cannot step into a struct that holds scalable vectors"
        );
        let mut shape = self.types.vector_shape(base);
        for &index in &types[1..] {
            require!(
                self.holds_integers(index),
                "the indices of `getelementptr` must be integers"
            );
            if let Some(own) = self.types.vector_shape(index) {
                require!(
                    *shape.get_or_insert(own) == own,
                    "the vectors in a `getelementptr` must have the same lanes"
                );
            }
        }
        let inner = operands.iter().skip(2).copied();
        require!(
            self.module.indexed_type(source, inner).is_some(),
            "these indices do not lead into the type; a field's must be a constant `i32`"
        );
        require!(
            self.types.scalar(inst.ty) == self.types.scalar(base)
                && self.types.vector_shape(inst.ty) == shape,
            "`getelementptr` gives a pointer like its base, for each lane"
        );
        Ok(())
    }

    fn vector_operation(&self, inst: &Inst, types: &[Type]) -> Check {
        let (result, lane) = (inst.ty, |ty| self.types.scalar(ty));
        match (inst.op, types) {
            (Op::ExtractElement, &[vector, index]) => {
                require!(
                    self.types.is_vector(vector)
                        && self.is_integer(index)
                        && result == lane(vector),
                    "`extractelement` takes a vector and an integer"
                );
            }
            (Op::InsertElement, &[vector, value, index]) => {
                require!(
                    self.types.is_vector(vector)
                        && self.is_integer(index)
                        && value == lane(vector)
                        && result == vector,
                    "`insertelement` takes a vector, a value of its lanes' type and an integer"
                );
            }
            (Op::ShuffleVector, &[first, second]) => {
                let mask = &self.module.indices[inst.indices()];
                let (lanes, scalable) = self.types.vector_shape(first).unwrap_or_default();
                require!(
                    lanes != 0
                        && first == second
                        && lane(result) == lane(first)
                        && self.types.vector_shape(result) == Some((mask.len() as u32, scalable)),
                    "`shufflevector` takes two vectors of one type, and a mask like its result"
                );
                let bound = if scalable { 1 } else { 2 * lanes };
                require!(
                    mask.iter().all(|&at| at < bound || at == POISON_LANE),
                    "this shuffle's mask names a lane that does not exist"
                );
            }
            _ => return Err(wrong_operands(inst.op)),
        }
        Ok(())
    }
}

pub(super) fn wrong_operands(op: Op) -> super::Fault {
    super::fault(format_args!("`{}` has the wrong operands", op.name()))
}
