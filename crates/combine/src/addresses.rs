//! Address arithmetic, and casts and comparisons of pointers.

use crate::Simplifier;
use ferrocast_analysis::{
    Address, Offset, address_step, cast_source, flatten_address, offset_of, signed,
};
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
        (inst.op == Op::PtrToInt).then_some(())?;
        let number = self.address_as_number(source)?;
        Some(self.resize(number, inst.ty, false))
    }

    /// Whether pointers of this type are numbers, to which offsets add in all their bits.
    fn is_plain_number(&self, pointer: Type) -> bool {
        let layout = &self.module.layout;
        self.module
            .types
            .space(self.module.types.scalar(pointer))
            .is_some_and(|space| {
                !layout.non_integral_spaces.contains(&space)
                    && layout.pointer(space).bits == layout.pointer(space).index_bits
            })
    }

    /// The bits of a pointer that was made from a number, and perhaps moved since.
    fn address_as_number(&mut self, pointer: Value) -> Option<Value> {
        let is_moved =
            address_step(self.module, self.body, pointer).is_some() && self.has_one_use(pointer);
        let base = if is_moved {
            self.body.operand(pointer, 0)
        } else {
            pointer
        };
        (self.body.is(base, Op::IntToPtr) && self.is_plain_number(self.ty(pointer)))
            .then_some(())?;
        let offset = match is_moved {
            true => offset_of(
                self.module,
                self.body[pointer].element_type(),
                &self.body.operands(pointer)[1..],
            )?,
            false => Offset::default(),
        };
        let bits = self.bits_type(self.ty(pointer));
        let mut number = self.resize(self.body.operand(base, 0), bits, false);
        for (index, stride) in offset.scaled {
            let index = self.resize(index, bits, true);
            let bytes = self.binary_imm(Op::Mul, index, stride.into());
            number = self.binary(Op::Add, number, bytes);
        }
        Some(self.binary_imm(Op::Add, number, offset.constant.into()))
    }

    /// Compares pointers in place of their bits, and numbers in place of the pointers made of them.
    pub(crate) fn compare_addresses(&mut self, value: Value) -> Option<Value> {
        let (predicate, sides) = (
            self.body[value].int_predicate(),
            [0, 1].map(|at| self.body.operand(value, at)),
        );
        let op = Some(self.body.get(sides[0])?.op)
            .filter(|op| matches!(op, Op::PtrToInt | Op::IntToPtr))?;
        let (a, ty) = (self.body.operand(sides[0], 0), self.ty(sides[0]));
        let b = match self.body.is(sides[1], op) {
            true => Some(self.body.operand(sides[1], 0)).filter(|&b| self.ty(b) == self.ty(a))?,
            false => sides[1]
                .as_const()
                .filter(|&constant| self.module.is_zero(constant))
                .map(|_| self.module.zero(self.ty(a)).into())?,
        };
        let (from, to) = (self.width(self.ty(a)), self.width(ty));
        let keeps_order = from == to || from < to && !predicate.is_signed();
        (keeps_order && self.is_plain_number(if op == Op::PtrToInt { self.ty(a) } else { ty }))
            .then(|| self.icmp(predicate, a, b))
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
