//! Address arithmetic, and casts and comparisons of pointers.

use crate::Simplifier;
use ferrocast_analysis::{Address, address_step, cast_source, flatten_address, signed};
use ferrocast_ir::{AttributeKind, Build, Flags, Linkage, Op, Type, Value};
use ferrocast_target::CastPair;
use smallvec::SmallVec;

/// How deep into an offset a constant is looked for.
const MOST_DEPTH: u32 = 6;
/// Larger constants fit no instruction's offset field.
const GREATEST_OFFSET: u64 = 1 << 23;

/// How a part of an offset reaches the offset's width.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Extension {
    None,
    Signed,
    Unsigned,
}

/// A part of an offset: `value`, extended, times `scale`.
#[derive(Clone, Copy)]
struct Term {
    value: Value,
    extension: Extension,
    scale: i64,
}

impl Simplifier<'_> {
    pub(crate) fn address(&mut self, gep: Value) -> Option<Value> {
        let (inst, base) = (self.body[gep], self.body.operand(gep, 0));
        if self
            .body
            .operands(gep)
            .iter()
            .any(|&operand| self.module.is_poison(operand))
        {
            return Some(self.poison(inst.ty));
        }
        let (_, bytes) = address_step(self.module, self.body, gep)?;
        let inner = address_step(self.module, self.body, base)
            .and_then(|(start, bytes)| Some((start, bytes?)));
        match (bytes, inner) {
            (Some(0), _) => return Some(base),
            (Some(outer), Some((start, inner))) => {
                return Some(self.ptr_offset(start, outer.wrapping_add(inner)));
            }
            _ if !self.settings.lowers_addresses => return None,
            _ => {}
        }
        if let flat @ Some(_) = flatten_address(self, gep) {
            return flat;
        }
        let &[_, offset] = self.body.operands(gep) else {
            return None;
        };
        if bytes.is_some()
            || inst.element_type() != Type::I8
            || self.lanes_of(offset).integer_bits().is_none()
        {
            return None;
        }
        let whole = Term {
            value: offset,
            extension: Extension::None,
            scale: 1,
        };
        let own = Some(self.constant_in(whole, MOST_DEPTH))
            .filter(|own| own.unsigned_abs() < GREATEST_OFFSET)
            .unwrap_or(0);
        if own == 0 && inner.is_none() {
            return None;
        }
        let (mut pointer, inherited) = inner.unwrap_or((base, 0));
        match own {
            0 => pointer = self.ptr_add(pointer, offset, Flags::NONE),
            _ => self.add_variable_parts(&mut pointer, whole, MOST_DEPTH),
        }
        Some(self.ptr_offset(pointer, own.wrapping_add(inherited)))
    }

    /// The terms whose sum a term is. An extension passes an operation only if that cannot wrap.
    fn summands(&self, term: Term) -> Option<SmallVec<[Term; 2]>> {
        let (inst, operands) = (self.body.get(term.value)?, self.body.operands(term.value));
        let is_exact = match term.extension {
            Extension::None => true,
            Extension::Signed => inst.flags.has(Flags::NSW),
            Extension::Unsigned => inst.flags.has(Flags::NUW),
        };
        let scaled = |at: usize, factor: i64| Term {
            value: operands[at],
            scale: term.scale.wrapping_mul(factor),
            ..term
        };
        let extended = |extension| Term {
            value: operands[0],
            extension,
            ..term
        };
        Some(match inst.op {
            Op::Add | Op::Sub if is_exact => [
                scaled(0, 1),
                scaled(1, if inst.op == Op::Add { 1 } else { -1 }),
            ]
            .into(),
            Op::Or if inst.flags.has(Flags::DISJOINT) => [scaled(0, 1), scaled(1, 1)].into(),
            Op::Mul if is_exact => [scaled(0, self.extended_constant(scaled(1, 1))?)][..].into(),
            Op::Shl if is_exact => [scaled(
                0,
                1 << self.constant(operands[1]).filter(|&places| places < 63)?,
            )][..]
                .into(),
            Op::SExt if term.extension != Extension::Unsigned => {
                [extended(Extension::Signed)][..].into()
            }
            Op::ZExt => {
                let has = |flag| {
                    self.body
                        .get(operands[0])
                        .is_some_and(|source| source.flags.has(flag))
                };
                let is_signed = inst.flags.has(Flags::NNEG) && has(Flags::NSW) && !has(Flags::NUW);
                [extended(if is_signed {
                    Extension::Signed
                } else {
                    Extension::Unsigned
                })][..]
                    .into()
            }
            _ => return None,
        })
    }

    fn extended_constant(&self, term: Term) -> Option<i64> {
        let number = self.constant(term.value)?;
        Some(if term.extension == Extension::Unsigned {
            number as i64
        } else {
            signed(number, self.lanes_of(term.value).bits)
        })
    }

    /// Of `x ^ C`, the bits of `C` that are zero in `x` and so are only added, and the others.
    fn swizzle(&mut self, term: Term) -> Option<(u64, u64)> {
        let constant = self
            .body
            .is(term.value, Op::Xor)
            .then(|| self.constant(self.body.operand(term.value, 1)))??;
        let bits = self.lanes_of(term.value).integer_bits()?;
        let added = constant
            & self.facts(self.body.operand(term.value, 0), bits).zeros
            & ferrocast_analysis::mask(bits - 1);
        Some((added, constant ^ added))
    }

    fn constant_in(&mut self, term: Term, depth: u32) -> i64 {
        if let Some(number) = self
            .extended_constant(term)
            .or_else(|| Some(self.swizzle(term)?.0 as i64))
        {
            return number.wrapping_mul(term.scale);
        }
        let summands = self
            .summands(term)
            .filter(|_| depth > 0)
            .unwrap_or_default();
        summands.into_iter().fold(0, |sum, summand| {
            sum.wrapping_add(self.constant_in(summand, depth - 1))
        })
    }

    /// Moves `pointer` by all of a term but what [`Self::constant_in`] finds.
    fn add_variable_parts(&mut self, pointer: &mut Value, mut term: Term, depth: u32) {
        if self.extended_constant(term).is_some() {
            return;
        }
        let has_constant = self.constant_in(term, depth) != 0;
        if let Some((_, rest)) = self.swizzle(term).filter(|_| has_constant) {
            term.value = self.binary_imm(Op::Xor, self.body.operand(term.value, 0), rest.into());
        } else if let Some(summands) = self.summands(term).filter(|_| has_constant) {
            return summands
                .into_iter()
                .for_each(|summand| self.add_variable_parts(pointer, summand, depth - 1));
        }
        let ty = self.offset_type(self.ty(*pointer));
        let wide = self.resize(term.value, ty, term.extension == Extension::Signed);
        let bytes = self.binary_imm(Op::Mul, wide, term.scale.into());
        *pointer = self.ptr_add(*pointer, bytes, Flags::NONE);
    }

    pub(crate) fn pointer_cast(&mut self, cast: Value) -> Option<Value> {
        let (inst, source) = (self.body[cast], self.body.operand(cast, 0));
        let space = |value| {
            self.module
                .types
                .space(self.module.types.scalar(self.ty(value)))
        };
        if inst.op == Op::AddrSpaceCast {
            let first = cast_source(self.module, self.body, source)?;
            return match self.aliasing.knowledge.arch.cast_pair(
                space(first)?,
                space(source)?,
                space(cast)?,
            ) {
                CastPair::Direct => Some(self.cast(Op::AddrSpaceCast, first, inst.ty)),
                CastPair::Poison => Some(self.poison(inst.ty)),
                CastPair::Both => None,
            };
        }
        let is_integral = |space| !self.module.layout.non_integral_spaces.contains(&space);
        if inst.op != Op::PtrToInt
            || !self.body.is(source, Op::IntToPtr)
            || !space(source).is_some_and(is_integral)
        {
            return None;
        }
        let bits = self.bits_type(self.ty(source));
        let number = self.resize(self.body.operand(source, 0), bits, false);
        Some(self.resize(number, inst.ty, false))
    }

    fn is_never_null(&self, pointer: Value, space: u32) -> bool {
        let attributes = self.aliasing.attributes;
        let may_be_there = self.aliasing.knowledge.arch.null_is_valid(space)
            || self
                .module
                .attributes
                .has_function(attributes, AttributeKind::NullPointerIsValid);
        match self.body.get(pointer).map(|inst| inst.op) {
            Some(Op::Argument) => self.module.attributes.has_param(
                attributes,
                pointer.index(),
                AttributeKind::NonNull,
            ),
            Some(op) => op == Op::Alloca && !may_be_there,
            None => {
                let global = self.module.as_global(pointer).map(|id| &self.module[id]);
                !may_be_there
                    && global.is_some_and(|global| {
                        global.linkage != Linkage::ExternWeak
                            && global.attachments.is_none()
                            && (global.variable().is_some() || global.function().is_some())
                    })
            }
        }
    }

    pub(crate) fn compare_pointers(&mut self, value: Value) -> Option<Value> {
        let (predicate, a, b) = (
            self.body[value].int_predicate(),
            self.body.operand(value, 0),
            self.body.operand(value, 1),
        );
        let space = self
            .module
            .types
            .space(self.ty(a))
            .filter(|_| predicate.is_equality())?;
        let [left, right] = [a, b].map(|pointer| Address::of(self.module, self.body, pointer));
        let are_equal = match b.as_const() {
            _ if left.base == right.base => left.offset == right.offset,
            Some(null) if self.module.is_zero(null) && self.is_never_null(a, space) => false,
            _ => return None,
        };
        Some(self.number(
            Type::I1,
            (are_equal == (predicate == ferrocast_ir::IntPredicate::Eq)).into(),
        ))
    }
}
