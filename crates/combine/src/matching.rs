//! What the matchers that are generated from the rules call.

use crate::Simplifier;
use ferrocast_analysis::{is_well_defined, mask};
use ferrocast_ir::fold::float;
use ferrocast_ir::{
    Body, Build, Flags, FloatPredicate, IntPredicate, Intrinsic, Module, Op, Type, TypeKind, Value,
};

#[allow(unused_variables, unused_parens, irrefutable_let_patterns, clippy::all)]
mod generated {
    use super::{Key, Lanes, Matcher, Node};
    use crate::Simplifier;
    use crate::evaluate::{self, cut};
    use crate::firing::Step;
    use ferrocast_ir::{Flags, Type};
    use ferrocast_ir::{FloatPredicate as Fcmp, IntPredicate as Icmp, Intrinsic as Call, Op};

    include!(concat!(env!("OUT_DIR"), "/matchers.rs"));
}

type Matcher = fn(&mut Simplifier, &Node, Lanes, [Key; 3], [Option<u64>; 3]) -> bool;

/// An opcode with its predicate or intrinsic.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Key(u16);

impl Key {
    /// Of what no rule matches.
    pub const NONE: Self = Self::op(Op::Argument);

    const fn new(op: Op, detail: u8) -> Self {
        Self(op as u16 | (detail as u16) << 8)
    }

    pub fn parts(self) -> (Op, u8) {
        (Op::ALL[usize::from(self.0 & 0xff)], (self.0 >> 8) as u8)
    }

    const fn op(op: Op) -> Self {
        Self::new(op, 0)
    }

    const fn icmp(predicate: IntPredicate) -> Self {
        Self::new(Op::ICmp, predicate as u8)
    }

    const fn fcmp(predicate: FloatPredicate) -> Self {
        Self::new(Op::FCmp, predicate as u8)
    }

    const fn call(which: Intrinsic) -> Self {
        Self::new(Op::Call, which as u8)
    }

    #[inline]
    pub fn of(module: &Module, body: &Body, value: Value) -> Self {
        let inst = &body[value];
        match inst.op {
            Op::Call => module
                .intrinsic_of(body, value)
                .map_or(Self::NONE, Self::call),
            // Rules work lane by lane, so a vector needs a vector of conditions.
            Op::Select
                if module.types.is_vector(inst.ty)
                    && module.type_of(body, body.operand(value, 0)) == Type::I1 =>
            {
                Self::NONE
            }
            op => Self::new(op, inst.detail),
        }
    }
}

pub fn is_common_width(bits: u32) -> bool {
    generated::WIDTHS.contains(&bits)
}

pub struct Node {
    operands: [Value; 3],
    flags: Flags,
    ty: Type,
}

/// A scalar or vector type, and what its lanes are.
#[derive(Clone, Copy)]
pub struct Lanes {
    pub ty: Type,
    /// 0 for anything but an integer of at most 64 bits, or a float that rules apply to.
    pub bits: u32,
    has_floats: bool,
}

impl Lanes {
    #[inline]
    pub fn of(module: &Module, ty: Type) -> Self {
        let (bits, has_floats) = match module.types[module.types.scalar(ty)] {
            TypeKind::Int(bits @ ..=64) => (bits, false),
            TypeKind::Float(format) if format.bits() <= 64 => (format.bits(), true),
            _ => (0, false),
        };
        Self {
            ty,
            bits,
            has_floats,
        }
    }

    /// The width of the lanes, if the analyses know such integers.
    #[inline]
    pub fn integer_bits(self) -> Option<u32> {
        (self.bits != 0 && !self.has_floats).then_some(self.bits)
    }

    #[inline]
    fn is_integer(self) -> bool {
        !self.has_floats && is_common_width(self.bits)
    }

    fn is_float(self) -> bool {
        self.has_floats
    }
}

impl Simplifier<'_> {
    /// Whether a rule matches, which then leaves its replacement in `self.firing`.
    #[inline]
    pub(crate) fn match_rules(&mut self, value: Value) -> bool {
        let Some(matcher) = generated::matcher(self.slots[value.index()].key) else {
            return false;
        };
        let root = self.node(value);
        let keys = root.operands.map(|operand| self.key(operand));
        let constants = root.operands.map(|operand| self.matched_constant(operand));
        matcher(
            self,
            &root,
            Lanes::of(self.module, root.ty),
            keys,
            constants,
        )
    }

    #[inline]
    fn key(&self, value: Value) -> Key {
        self.slots
            .get(value.index())
            .map_or(Key::NONE, |slot| slot.key)
    }

    #[inline(never)]
    fn node(&self, value: Value) -> Node {
        let (inst, operands) = (&self.body[value], self.body.operands(value));
        Node {
            operands: std::array::from_fn(|at| operands.get(at).copied().unwrap_or(Value::NONE)),
            flags: inst.flags,
            ty: inst.ty,
        }
    }

    /// The bits that every lane of a constant has.
    #[inline]
    pub(crate) fn constant(&self, value: Value) -> Option<u64> {
        if value.is_const() {
            self.splat_bits(value)
        } else {
            None
        }
    }

    #[inline(never)]
    fn splat_bits(&self, value: Value) -> Option<u64> {
        self.module.as_splat_bits(value)?.try_into().ok()
    }

    #[inline(never)]
    pub(crate) fn lanes_of(&self, value: Value) -> Lanes {
        Lanes::of(self.module, self.ty(value))
    }

    fn is_integer(&self, value: Value, number: i64) -> bool {
        self.lanes_of(value)
            .integer_bits()
            .is_some_and(|bits| self.matched_constant(value) == Some(number as u64 & mask(bits)))
    }

    fn is_float(&self, value: Value, number: f64) -> bool {
        let is_number = |bits: u64| {
            let format = self
                .module
                .types
                .float_format(self.module.types.scalar(self.ty(value)));
            format
                .and_then(|format| float::to_f64(format, bits.into()))
                .map(f64::to_bits)
                == Some(number.to_bits())
        };
        self.matched_constant(value).is_some_and(is_number)
    }

    fn precision(&self, ty: Type) -> i64 {
        self.module
            .types
            .float_format(self.module.types.scalar(ty))
            .map_or(0, |format| format.precision().into())
    }

    fn zeros(&mut self, value: Value, bits: u32) -> u64 {
        self.facts(value, bits).zeros
    }

    fn ones(&mut self, value: Value, bits: u32) -> u64 {
        self.facts(value, bits).ones
    }

    fn least_unsigned(&mut self, value: Value, bits: u32) -> u64 {
        self.facts(value, bits).unsigned(bits).0
    }

    fn most_unsigned(&mut self, value: Value, bits: u32) -> u64 {
        self.facts(value, bits).unsigned(bits).1
    }

    fn least_signed(&mut self, value: Value, bits: u32) -> u64 {
        self.facts(value, bits).min as u64 & mask(bits)
    }

    fn most_signed(&mut self, value: Value, bits: u32) -> u64 {
        self.facts(value, bits).max as u64 & mask(bits)
    }

    fn defined(&self, value: Value, _bits: u32) -> u64 {
        self.is_defined(value).into()
    }

    pub(crate) fn is_defined(&self, value: Value) -> bool {
        is_well_defined(self.module, self.body, self.aliasing.attributes, value)
    }
}
