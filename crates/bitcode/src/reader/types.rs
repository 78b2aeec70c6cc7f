//! The table of types. A typed pointer becomes `ptr`, but what it pointed to is remembered.

use ferrocast_ir::{FloatFormat, Symbol, Type, TypeKind, TypeSummaries};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::fields::{Fields, address_space, lookup, unknown};
use super::stream::{Record, Scope};
use super::{Reader, Result, fail, malformed};
use crate::codes::ty;

/// A position in the file's table of types.
#[derive(Clone, Copy)]
pub(super) struct TypeId(u32);

struct TypeEntry {
    ty: Type,
    /// For a typed pointer, the number of its pointee. For a function type, where the numbers of
    /// its result and parameters begin in [`TypeTable::parts`].
    detail: u32,
}

const NO_DETAIL: u32 = u32::MAX;

#[derive(Default)]
pub(super) struct TypeTable {
    entries: Vec<TypeEntry>,
    parts: Vec<TypeId>,
    /// Identified structs that are used before their record.
    forward: FxHashMap<u64, Type>,
    names: FxHashSet<Symbol>,
    pub summaries: TypeSummaries,
}

impl TypeTable {
    #[inline]
    pub fn id(&self, number: u64) -> Result<TypeId> {
        lookup(&self.entries, number, "type").map(|_| TypeId(number as u32))
    }

    #[inline]
    pub fn get(&self, id: TypeId) -> Type {
        self.entries[id.0 as usize].ty
    }

    #[inline]
    pub fn next(&self, fields: &mut Fields) -> Result<Type> {
        Ok(lookup(&self.entries, fields.number()?, "type")?.ty)
    }

    #[inline]
    pub fn next_id(&self, fields: &mut Fields) -> Result<TypeId> {
        self.id(fields.number()?)
    }

    /// Part 0 of a function type is its result; the others are its parameters.
    #[inline]
    pub fn part(&self, function: TypeId, index: usize) -> TypeId {
        self.parts[self.entries[function.0 as usize].detail as usize + index]
    }
}

impl Reader<'_> {
    /// What a typed pointer pointed to.
    pub(super) fn pointee(&self, pointer: TypeId) -> Option<TypeId> {
        let entry = &self.types.entries[pointer.0 as usize];
        self.module.types.space(entry.ty)?;
        self.types.id(entry.detail.into()).ok()
    }

    /// The pointee that an old record relies on instead of stating a type.
    pub(super) fn implied_type(&self, pointer: TypeId) -> Result<TypeId> {
        match self.pointee(pointer) {
            Some(pointee) => Ok(pointee),
            None => malformed("a record needs a typed pointer"),
        }
    }

    pub(super) fn require_size(&mut self, ty: Type) -> Result<()> {
        match self.types.summaries.of(&self.module, ty)?.sized {
            true => Ok(()),
            false => malformed("a type that has no size is used where one is needed"),
        }
    }

    pub(super) fn type_block(&mut self, mut scope: Scope, record: &mut Record) -> Result<()> {
        let mut name = Symbol::EMPTY;
        while let Some(code) = self.stream.next_record(&mut scope, record)? {
            let mut fields = record.fields();
            let mut detail = NO_DETAIL;
            let ty = match code {
                ty::COUNT => continue,
                ty::NAME => {
                    name = self.name(&fields.text())?;
                    continue;
                }
                ty::TYPED_POINTER => {
                    detail = fields.u32()?;
                    self.has_typed_pointers = true;
                    self.module.types.pointer(address_space(fields.or_zero())?)
                }
                ty::FUNCTION => {
                    detail = self.types.parts.len() as u32;
                    self.function_type(fields)?
                }
                ty::NAMED_STRUCT | ty::OPAQUE => {
                    self.identified_struct(code, std::mem::take(&mut name), fields)?
                }
                ty::TARGET => self.target_type(std::mem::take(&mut name), fields)?,
                _ => self.plain_type(code, fields)?,
            };
            self.types.entries.push(TypeEntry { ty, detail });
        }
        if !self.types.forward.is_empty() {
            return malformed("a type is used before its definition, but is no named struct");
        }
        self.types.summaries = TypeSummaries::of_all(&self.module).map_err(|fault| fault.1)?;
        Ok(())
    }

    fn plain_type(&mut self, code: u32, mut fields: Fields) -> Result<Type> {
        let types = &mut self.module.types;
        Ok(match code {
            ty::VOID => Type::VOID,
            ty::LABEL => Type::LABEL,
            ty::METADATA => Type::METADATA,
            ty::TOKEN => Type::TOKEN,
            ty::HALF => Type::HALF,
            ty::BFLOAT => Type::BFLOAT,
            ty::FLOAT => Type::FLOAT,
            ty::DOUBLE => Type::DOUBLE,
            ty::X87 => types.intern(TypeKind::Float(FloatFormat::X87)),
            ty::QUAD => types.intern(TypeKind::Float(FloatFormat::Quad)),
            ty::DOUBLE_DOUBLE => types.intern(TypeKind::Float(FloatFormat::DoubleDouble)),
            ty::AMX => types.intern(TypeKind::X86Amx),
            ty::MMX => types.vector(Type::I64, 1),
            ty::INTEGER => types.checked_int(fields.number()?)?,
            ty::POINTER => types.pointer(address_space(fields.number()?)?),
            ty::VECTOR => {
                let (lanes, element) = (fields.number()?, self.types.next(&mut fields)?);
                types.checked_vector(element, lanes, fields.or_zero() != 0)?
            }
            ty::ARRAY => {
                let length = fields.number()?;
                let element = self.members(fields.take(1)?)?[0];
                self.module.types.array(element, length)
            }
            ty::LITERAL_STRUCT => {
                let (packed, members) = (fields.number()? != 0, self.members(fields)?);
                self.module.types.literal_struct(&members, packed)
            }
            _ => return unknown("type record", code),
        })
    }

    fn type_list(&mut self, numbers: Fields) -> SmallVec<[Type; 8]> {
        let (table, types) = (&mut self.types, &mut self.module.types);
        let resolve = |&number: &u64| match table.entries.get(number as usize) {
            Some(entry) => entry.ty,
            None => *(table.forward.entry(number))
                .or_insert_with(|| types.identified_struct(Symbol::EMPTY)),
        };
        numbers.0.iter().map(resolve).collect()
    }

    fn members(&mut self, numbers: Fields) -> Result<SmallVec<[Type; 8]>> {
        let members = self.type_list(numbers);
        if !(members.iter()).all(|&ty| self.module.types.can_be_member(ty)) {
            return fail("a struct or array cannot have a member of this type");
        }
        Ok(members)
    }

    fn function_type(&mut self, mut fields: Fields) -> Result<Type> {
        let variadic = fields.number()? != 0;
        let types = self.type_list(fields);
        let Some((&result, parameters)) = types.split_first() else {
            return malformed("a function type has no result");
        };
        let numbers = fields.0.iter().map(|&number| TypeId(number as u32));
        self.types.parts.extend(numbers);
        Ok((self.module.types).checked_function(result, parameters, variadic)?)
    }

    fn identified_struct(&mut self, code: u32, name: Symbol, mut fields: Fields) -> Result<Type> {
        if name != Symbol::EMPTY && !self.types.names.insert(name) {
            return malformed("two structs have one name");
        }
        let packed = fields.number()? != 0;
        let members = self.members(fields)?;
        let types = &mut self.module.types;
        let early = (self.types.forward).remove(&(self.types.entries.len() as u64));
        let ty = early.unwrap_or_else(|| types.identified_struct(name));
        if code == ty::NAMED_STRUCT {
            types.set_body(ty, &members, packed);
        }
        types.rename_struct(ty, name);
        Ok(ty)
    }

    fn target_type(&mut self, name: Symbol, mut fields: Fields) -> Result<Type> {
        let types = self.type_list(fields.counted()?);
        let integers = (0..fields.len()).map(|_| fields.u32());
        let kind = TypeKind::Target {
            name,
            types: self.module.types.list(&types),
            integers: (self.module.indices).intern(&integers.collect::<Result<Vec<_>>>()?),
        };
        Ok(self.module.types.intern(kind))
    }
}
