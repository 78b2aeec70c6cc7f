//! Blocks of constants. Those that are made of no other value are decoded at once.

use ferrocast_ir::{Const, ConstKind, FloatFormat, InlineAsm, Type, TypeKind, Value, low_mask};

use super::expressions::Composite;
use super::fields::Fields;
use super::stream::{Record, Scope};
use super::types::TypeId;
use super::{Reader, Result, malformed};
use crate::codes::constant;

impl Reader<'_> {
    pub(super) fn constant_block(&mut self, mut scope: Scope, record: &mut Record) -> Result<()> {
        let (mut stated, mut ty) = (None, Type::I32);
        while let Some(code) = self.stream.next_record(&mut scope, record)? {
            let mut fields = record.fields();
            if code == constant::SET_TYPE {
                let id = self.types.next_id(&mut fields)?;
                (stated, ty) = (Some(id), self.types.get(id));
                if !self.module.types.can_be_member(ty) && ty != Type::TOKEN {
                    return malformed("a constant has a type that has no values");
                }
            } else if let Some(leaf) = self.leaf(code, ty, stated, fields)? {
                self.values.push(leaf.into(), stated);
            } else {
                let values = &mut self.values;
                let start = values.composite_operands.len();
                values.composite_operands.extend(fields.0);
                values.composites.push(Composite {
                    number: values.count(),
                    code,
                    ty,
                    operands: start..values.composite_operands.len(),
                });
                values.push(Value::NONE, stated);
            }
        }
        Ok(())
    }

    #[inline]
    fn leaf(
        &mut self,
        code: u32,
        ty: Type,
        stated: Option<TypeId>,
        mut fields: Fields,
    ) -> Result<Option<Const>> {
        let module = &mut self.module;
        Ok(Some(match (code, module.types[module.types.scalar(ty)]) {
            (constant::ZERO, _) => module.zero(ty),
            (constant::UNDEF, _) => module.undef(ty),
            (constant::POISON, _) => module.poison(ty),
            (constant::INTEGER, TypeKind::Int(_)) => module.signed_int(ty, fields.signed()?.into()),
            (constant::WIDE_INTEGER, TypeKind::Int(_)) => {
                module.wide_int(ty, &fields.words(), false)
            }
            (constant::FLOAT, TypeKind::Float(format)) => {
                let (first, second) = (u128::from(fields.number()?), u128::from(fields.or_zero()));
                let bits = match format {
                    FloatFormat::X87 => first << 16 | second & 0xffff,
                    _ => second << 64 | first,
                };
                module.float_bits(ty, bits & low_mask(format.bits()))
            }
            (constant::INTEGER | constant::WIDE_INTEGER | constant::FLOAT, _) => {
                return malformed("a number has a type of another kind");
            }
            (constant::STRING | constant::C_STRING, _) => {
                let mut bytes = fields.text();
                bytes.extend((code == constant::C_STRING).then_some(0));
                let string = module.bytes(&bytes);
                if module.constants[string].ty != ty {
                    return malformed("a string does not have its type");
                }
                string
            }
            (constant::DATA, _) => self.data(ty, fields)?,
            (
                constant::FIRST_ASSEMBLY
                | constant::SECOND_ASSEMBLY
                | constant::THIRD_ASSEMBLY
                | constant::ASSEMBLY,
                _,
            ) => self.assembly(code, stated, fields)?,
            _ => return Ok(None),
        }))
    }

    fn data(&mut self, ty: Type, fields: Fields) -> Result<Const> {
        let module = &mut self.module;
        let (TypeKind::Array { element, .. } | TypeKind::Vector { element, .. }) = module.types[ty]
        else {
            return malformed("a list of numbers is neither an array nor a vector");
        };
        if module.types.member_count(ty) != Some(fields.len() as u64) {
            return malformed("a list of numbers does not have the length of its type");
        }
        let numbers = fields.0.iter().map(|&number| u128::from(number));
        let members: Vec<Const> = match module.types[element] {
            TypeKind::Int(..=64) => numbers.map(|number| module.int(element, number)).collect(),
            TypeKind::Float(format) if format.bits() <= 64 => numbers
                .map(|bits| module.float_bits(element, bits & low_mask(format.bits())))
                .collect(),
            _ => return malformed("a list of numbers has elements of another kind"),
        };
        Ok(module.aggregate(ty, &members))
    }

    fn assembly(&mut self, code: u32, stated: Option<TypeId>, mut fields: Fields) -> Result<Const> {
        let signature = match (code, stated) {
            (constant::ASSEMBLY, _) => self.types.next(&mut fields)?,
            (_, Some(pointer)) => self.types.get(self.implied_type(pointer)?),
            _ => Type::VOID,
        };
        if self.module.types.signature(signature).is_none() {
            return malformed("inline assembly has no function type");
        }
        let marks = fields.number()?;
        let assembly = InlineAsm {
            text: self.symbol(fields.counted()?),
            constraints: self.symbol(fields.counted()?),
            signature,
            side_effects: marks & 1 != 0,
            align_stack: marks & 2 != 0,
            intel_dialect: marks & 4 != 0,
            can_unwind: marks & 8 != 0,
        };
        Ok((self.module.constants).intern(Type::PTR, ConstKind::InlineAsm(assembly)))
    }
}
