//! The relational functions, and the other builtins that are one core instruction.

use super::{Name, Numbers, find};
use crate::function::Writer;
use crate::layout::{is_float, is_number};
use crate::words::{Id, Operands};
use ferrocast_ir::{Type, Value};
use ferrocast_target::spirv::{CROSS_WORKGROUP, FUNCTION, GENERIC, WORKGROUP};
use spirv::{Capability, Decoration, Op};

#[derive(Clone, Copy)]
pub enum Instruction {
    /// A test of this many floats.
    Test(Op, usize),
    /// `OpAny` or `OpAll`, and whether it is of the sign bits.
    Fold(Op, bool),
    /// With this many operands, which are passed as they are.
    Plain(Op, usize, Capability),
    /// Of two integers, with two results. Clang returns those through a pointer that comes first.
    Extended(Op),
    Other(Op),
}

/// OpenCL's name, and SPIR-V's.
#[rustfmt::skip]
const TESTS: [(&str, &str, Op, usize); 20] = [
    ("isnan", "IsNan", Op::IsNan, 1),
    ("isinf", "IsInf", Op::IsInf, 1),
    ("isfinite", "IsFinite", Op::IsFinite, 1),
    ("isnormal", "IsNormal", Op::IsNormal, 1),
    ("signbit", "SignBitSet", Op::SignBitSet, 1),
    ("isordered", "Ordered", Op::Ordered, 2),
    ("isunordered", "Unordered", Op::Unordered, 2),
    ("isequal", "FOrdEqual", Op::FOrdEqual, 2),
    ("isnotequal", "FUnordNotEqual", Op::FUnordNotEqual, 2),
    ("isgreater", "FOrdGreaterThan", Op::FOrdGreaterThan, 2),
    ("isgreaterequal", "FOrdGreaterThanEqual", Op::FOrdGreaterThanEqual, 2),
    ("isless", "FOrdLessThan", Op::FOrdLessThan, 2),
    ("islessequal", "FOrdLessThanEqual", Op::FOrdLessThanEqual, 2),
    ("islessgreater", "FOrdNotEqual", Op::FOrdNotEqual, 2),
    ("", "LessOrGreater", Op::FOrdNotEqual, 2),
    ("", "FUnordEqual", Op::FUnordEqual, 2),
    ("", "FUnordGreaterThan", Op::FUnordGreaterThan, 2),
    ("", "FUnordGreaterThanEqual", Op::FUnordGreaterThanEqual, 2),
    ("", "FUnordLessThan", Op::FUnordLessThan, 2),
    ("", "FUnordLessThanEqual", Op::FUnordLessThanEqual, 2),
];

#[rustfmt::skip]
const OTHERS: [(&str, &str, Instruction); 32] = {
    use {Capability::*, Instruction::*};
    [
        ("any", "", Fold(Op::Any, true)),
        ("all", "", Fold(Op::All, true)),
        ("", "Any", Fold(Op::Any, false)),
        ("", "All", Fold(Op::All, false)),
        ("", "IAddCarry", Extended(Op::IAddCarry)),
        ("", "ISubBorrow", Extended(Op::ISubBorrow)),
        ("", "UMulExtended", Extended(Op::UMulExtended)),
        ("", "SMulExtended", Extended(Op::SMulExtended)),
        ("", "Dot", Other(Op::Dot)),
        ("", "Select", Other(Op::Select)),
        ("bit_reverse", "BitReverse", Other(Op::BitReverse)),
        ("get_fence", "", Other(Op::GenericPtrMemSemantics)),
        ("", "GenericCastToPtr", Other(Op::GenericCastToPtr)),
        ("", "ConvertPtrToU", Other(Op::ConvertPtrToU)),
        ("", "ConvertUToPtr", Other(Op::ConvertUToPtr)),
        ("", "Load", Other(Op::Load)),
        ("", "Store", Other(Op::Store)),
        ("", "SpecConstant", Other(Op::SpecConstant)),
        ("", "SpecConstantComposite", Other(Op::SpecConstantComposite)),
        ("", "ControlBarrier", Plain(Op::ControlBarrier, 3, Kernel)),
        ("", "MemoryBarrier", Plain(Op::MemoryBarrier, 2, Kernel)),
        ("", "BitCount", Plain(Op::BitCount, 1, Kernel)),
        ("", "VectorTimesScalar", Plain(Op::VectorTimesScalar, 2, Kernel)),
        ("", "FMod", Plain(Op::FMod, 2, Kernel)),
        ("", "SMod", Plain(Op::SMod, 2, Kernel)),
        ("bitfield_insert", "BitFieldInsert", Plain(Op::BitFieldInsert, 4, BitInstructions)),
        ("bitfield_extract_signed", "BitFieldSExtract", Plain(Op::BitFieldSExtract, 3, BitInstructions)),
        ("bitfield_extract_unsigned", "BitFieldUExtract", Plain(Op::BitFieldUExtract, 3, BitInstructions)),
        ("intel_sub_group_shuffle", "SubgroupShuffleINTEL", Plain(Op::SubgroupShuffleINTEL, 2, SubgroupShuffleINTEL)),
        ("intel_sub_group_shuffle_xor", "SubgroupShuffleXorINTEL", Plain(Op::SubgroupShuffleXorINTEL, 2, SubgroupShuffleINTEL)),
        ("intel_sub_group_shuffle_up", "SubgroupShuffleUpINTEL", Plain(Op::SubgroupShuffleUpINTEL, 3, SubgroupShuffleINTEL)),
        ("intel_sub_group_shuffle_down", "SubgroupShuffleDownINTEL", Plain(Op::SubgroupShuffleDownINTEL, 3, SubgroupShuffleINTEL)),
    ]
};

const INTRINSICS: [(&str, Instruction); 4] = [
    (
        "spv.generic.cast.to.ptr.explicit",
        Instruction::Other(Op::GenericCastToPtrExplicit),
    ),
    ("spv.fdot", Instruction::Other(Op::Dot)),
    ("spv.any", Instruction::Fold(Op::Any, false)),
    ("spv.all", Instruction::Fold(Op::All, false)),
];

pub fn recognize(name: Name, numbers: &Numbers) -> Option<Instruction> {
    let tests = TESTS
        .iter()
        .map(|row| (row.0, row.1, Instruction::Test(row.2, row.3)));
    let mut rows = tests.chain(OTHERS);
    let row = match name {
        Name::Intrinsic(stem) => return find(&INTRINSICS, stem),
        Name::OpenCl("dot") => {
            return is_float(numbers.first()?.lane).then_some(Instruction::Other(Op::Dot));
        }
        Name::OpenCl("") | Name::Spirv("") => None,
        Name::OpenCl(name) => rows.find(|row| row.0 == name),
        Name::Spirv(name) => {
            rows.find(|row| !row.1.is_empty() && Some(row.1) == name.split('_').next())
        }
    };
    row.map(|row| row.2)
}

impl Writer<'_, '_> {
    pub(super) fn named_instruction(
        &mut self,
        instruction: Instruction,
        ty: Type,
        arguments: &[Value],
    ) -> Option<Id> {
        let (&first, rest) = arguments.split_first()?;
        let own = self.type_of(first);
        match instruction {
            Instruction::Test(op, count) => {
                (arguments.len() == count
                    && self.has_floats(own)
                    && self.lanes(own) == self.lanes(ty))
                .then_some(())?;
                let operands = arguments
                    .iter()
                    .map(|&argument| self.exactly(argument, own))
                    .collect::<Option<Operands>>()?;
                self.test(op, ty, &operands)
            }
            Instruction::Fold(op, is_of_signs) => {
                (rest.is_empty() && self.lanes(ty) == 1).then_some(())?;
                let lanes = if is_of_signs && self.has_integers(own) {
                    let (bools, operands) = (
                        self.shaped(own, Type::I1),
                        [self.id(first), self.unit.splat(own, 0)],
                    );
                    self.emit(Op::SLessThan, bools, &operands)
                } else {
                    self.condition(first)?
                };
                self.test(
                    if self.lanes(own) == 1 {
                        Op::CopyObject
                    } else {
                        op
                    },
                    ty,
                    &[lanes],
                )
            }
            Instruction::Plain(op, count, capability) => {
                let is_barrier = matches!(op, Op::ControlBarrier | Op::MemoryBarrier);
                let are_numbers = arguments
                    .iter()
                    .all(|&argument| self.has_numbers(self.type_of(argument)));
                (arguments.len() == count && are_numbers && is_barrier == (ty == Type::VOID))
                    .then_some(())?;
                self.unit.need(capability);
                let operands = self.ids(arguments);
                Some(if is_barrier {
                    self.perform(op, &operands)
                } else {
                    self.make(op, ty, &operands)
                })
            }
            Instruction::Extended(op) => {
                let &[ref place @ .., x, y] = arguments else {
                    return None;
                };
                let half = Some(self.type_of(x)).filter(|&half| self.has_integers(half))?;
                let (operands, field) = ([self.id(x), self.exactly(y, half)?], self.unit.ty(half));
                let pair = self.unit.structure(&[field; 2], false);
                let both = self.emit(op, pair, &operands);
                match *place {
                    [] => (self.unit.ty(ty) == pair).then_some(both),
                    [pointer] if ty == Type::VOID && self.space_of(pointer).is_some() => {
                        let pointer = self.pointing_to(pointer, pair);
                        Some(self.perform(Op::Store, &[pointer, both]))
                    }
                    _ => None,
                }
            }
            Instruction::Other(op @ (Op::SpecConstant | Op::SpecConstantComposite)) => {
                self.specialization(op, ty, arguments)
            }
            Instruction::Other(op) if self.space_of(first).is_some() => {
                self.on_pointer(op, ty, first, rest)
            }
            Instruction::Other(op) => match (op, rest) {
                (Op::Dot, &[other]) if is_float(ty) && self.lane_type(first) == ty => {
                    let operands = [self.id(first), self.exactly(other, own)?];
                    Some(self.make(if own == ty { Op::FMul } else { op }, ty, &operands))
                }
                (Op::Select, &[yes, no]) if self.lanes(own) == self.lanes(ty) => {
                    let operands = [
                        self.condition(first)?,
                        self.exactly(yes, ty)?,
                        self.exactly(no, ty)?,
                    ];
                    Some(self.make(op, ty, &operands))
                }
                (Op::BitReverse, []) if self.has_integers(ty) => {
                    self.exactly(first, ty).map(|id| self.mirror(id, ty, 1))
                }
                (Op::ConvertUToPtr, []) if self.module.types.space(ty).is_some() => self
                    .integer(first, self.unit.size_type())
                    .map(|number| self.make(op, ty, &[number])),
                _ => None,
            },
        }
    }

    fn on_pointer(&mut self, op: Op, ty: Type, pointer: Value, rest: &[Value]) -> Option<Id> {
        let is_generic = self.space_of(pointer) == Some(GENERIC);
        Some(match op {
            Op::GenericCastToPtr | Op::GenericCastToPtrExplicit if is_generic => {
                let space = self
                    .module
                    .types
                    .space(ty)
                    .filter(|&space| matches!(space, FUNCTION | CROSS_WORKGROUP | WORKGROUP))?;
                let operands = [self.id(pointer), self.unit.storage_class(space) as u32];
                self.make(
                    op,
                    ty,
                    &operands[..1 + usize::from(op != Op::GenericCastToPtr)],
                )
            }
            Op::GenericPtrMemSemantics if is_generic && ty == Type::I32 => {
                let pointer = self.slot(pointer).id;
                let semantics = self.make(op, ty, &[pointer]);
                self.with_number(Op::ShiftRightLogical, ty, semantics, 8)
            }
            Op::ConvertPtrToU if crate::layout::is_integer(ty) => {
                let pointer = self.slot(pointer).id;
                self.make(op, ty, &[pointer])
            }
            Op::Load | Op::Store => {
                let (value, access) = rest.split_at_checked(usize::from(op == Op::Store))?;
                let moved = value.first().map_or(ty, |&value| self.type_of(value));
                self.unit
                    .layouts
                    .is_accessible(self.module, moved)
                    .then_some(())?;
                let moved = self.unit.ty(moved);
                let mut operands = Operands::from_slice(&[self.pointing_to(pointer, moved)]);
                operands.extend(self.ids(value));
                let access = access
                    .iter()
                    .map(|&word| self.literal(word))
                    .collect::<Option<Operands>>()?;
                // The mask says whether an alignment follows.
                let count = access
                    .first()
                    .map_or(0, |&mask| 1 + (mask as usize >> 1 & 1));
                operands.extend_from_slice(
                    access
                        .get(..count)
                        .filter(|access| access.first() < Some(&8))?,
                );
                if op == Op::Load {
                    self.emit(op, moved, &operands)
                } else {
                    self.perform(op, &operands)
                }
            }
            _ => return None,
        })
    }

    /// A constant that the host may replace, or a composite of such constants.
    fn specialization(&mut self, op: Op, ty: Type, arguments: &[Value]) -> Option<Id> {
        let own = self.unit.ty(ty);
        if op == Op::SpecConstantComposite {
            let members = self.ids(arguments);
            let is_constant = |(&argument, id): (&Value, &Id)| {
                argument.is_const() || self.unit.specializations.contains(id)
            };
            let fits = |(at, &argument): (usize, &Value)| {
                self.module.types.member(ty, at as u64) == Some(self.type_of(argument))
            };
            (self.module.types.member_count(ty)? == arguments.len() as u64).then_some(())?;
            (arguments.iter().zip(&members).all(is_constant)
                && arguments.iter().enumerate().all(fits))
            .then_some(())?;
            let id = self.unit.constant_of(op, own, &members);
            self.unit.specializations.insert(id);
            return Some(id);
        }
        let &[number, usual] = arguments else {
            return None;
        };
        let (number, bits) = (self.literal(number)?, self.module.as_splat_bits(usual)?);
        let words = [bits as u32, (bits >> 32) as u32];
        let (op, words) = match ty {
            Type::I1 => (
                if bits == 0 {
                    Op::SpecConstantFalse
                } else {
                    Op::SpecConstantTrue
                },
                &words[..0],
            ),
            _ if is_number(ty) && self.type_of(usual) == ty => (
                op,
                &words[..self.module.store_size(ty).div_ceil(4) as usize],
            ),
            _ => return None,
        };
        let (id, is_new) = self.unit.intern(op, Some(own), words, number);
        if is_new {
            self.unit.decorate(id, Decoration::SpecId, &[number]);
            self.unit.specializations.insert(id);
        }
        Some(id)
    }
}
