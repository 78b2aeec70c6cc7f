//! The table of numbered values, and the operands of instructions that refer to it.

use ferrocast_ir::{Const, Inst, Op, Type, Value};
use rustc_hash::FxHashMap;

use super::expressions::Composite;
use super::fields::{Fields, unknown};
use super::types::TypeId;
use super::{Reader, Result, fail, malformed};

#[derive(Clone, Copy)]
pub(super) struct Numbered {
    /// [`Value::NONE`] for a global or a composite constant that nothing has asked for yet.
    value: Value,
    /// The type as the file states it, which tells what an old pointer points to.
    stated: Option<TypeId>,
}

/// Globals, the module's constants, then the arguments, constants and results of one function.
#[derive(Default)]
pub(super) struct ValueTable {
    pub numbered: Vec<Numbered>,
    /// In the order of their numbers.
    pub composites: Vec<Composite>,
    pub composite_operands: Vec<u64>,
    /// The slots of results that are used before their instruction.
    pub forward: FxHashMap<u32, Value>,
    /// Set when a constant is refused only because no instruction can stand in for it.
    pub wanted_instruction: bool,
}

impl ValueTable {
    #[inline]
    pub fn count(&self) -> usize {
        self.numbered.len()
    }

    #[inline]
    pub fn known(&self, number: usize) -> Value {
        self.numbered[number].value
    }

    pub fn stated_type(&self, number: u32) -> Option<TypeId> {
        self.numbered.get(number as usize)?.stated
    }

    #[inline]
    pub fn push(&mut self, value: Value, stated: Option<TypeId>) {
        self.numbered.push(Numbered { value, stated });
    }

    pub fn settle(&mut self, number: usize, value: Value, stated: Option<TypeId>) {
        self.numbered[number] = Numbered { value, stated };
    }

    /// Forgets the values of a function.
    pub fn truncate(&mut self, count: usize) {
        self.numbered.truncate(count);
        while let Some(last) = self.composites.pop_if(|last| last.number >= count) {
            self.composite_operands.truncate(last.operands.start);
        }
    }
}

impl Reader<'_> {
    /// A value that has been defined.
    #[inline]
    pub(super) fn defined_value(&mut self, number: u64, depth: usize) -> Result<Value> {
        match self.values.numbered.get(number as usize) {
            Some(entry) if entry.value != Value::NONE => Ok(entry.value),
            Some(_) if number < self.globals.entries.len() as u64 => {
                Ok(self.global(number as usize)?.into())
            }
            Some(_) => self.composite(number as usize, depth),
            None => unknown("value", number),
        }
    }

    /// A value that has to stay a constant.
    pub(super) fn constant(&mut self, number: u64) -> Result<Const> {
        let block = self.locals.expansion_block.take();
        let value = self.defined_value(number, 0);
        self.locals.expansion_block = block;
        match value?.as_const() {
            Some(constant) => Ok(constant),
            None => malformed("a constant is needed, but a local value is given"),
        }
    }

    #[inline]
    pub(super) fn type_of(&self, value: Value) -> Type {
        self.module.type_of(&self.locals.body, value)
    }

    /// The number that an operand stands for. Writers subtract in 32 bits.
    #[inline]
    pub(super) fn absolute(&self, operand: u64) -> u32 {
        match self.version {
            0 => operand as u32,
            _ => (self.values.count() as u32).wrapping_sub(operand as u32),
        }
    }

    /// The value with this number, which may be defined later.
    #[inline]
    pub(super) fn numbered_value(&mut self, number: u32, ty: Type) -> Result<Value> {
        let value = match (number as usize) < self.values.count() {
            true => self.defined_value(number.into(), 0)?,
            false => self.forward_value(number, ty)?,
        };
        if self.type_of(value) != ty {
            return fail("an operand has the wrong type");
        }
        Ok(value)
    }

    fn forward_value(&mut self, number: u32, ty: Type) -> Result<Value> {
        if !self.module.types.can_be_member(ty) && ty != Type::TOKEN {
            return fail("an operand has a type that no instruction yields");
        }
        let slot = || self.locals.body.create(Inst::new(Op::Argument, ty), &[]);
        Ok(*self.values.forward.entry(number).or_insert_with(slot))
    }

    /// An operand whose type follows it only if it is defined later.
    #[inline]
    pub(super) fn typed_value(&mut self, fields: &mut Fields) -> Result<Value> {
        let number = self.absolute(fields.number()?);
        if (number as usize) < self.values.count() {
            return self.defined_value(number.into(), 0);
        }
        let ty = self.types.next(fields)?;
        self.numbered_value(number, ty)
    }

    /// Adds a [`Self::typed_value`] to the instruction's operands.
    #[inline]
    pub(super) fn typed_operand(&mut self, fields: &mut Fields) -> Result<Type> {
        let value = self.typed_value(fields)?;
        self.locals.operands.push(value);
        Ok(self.type_of(value))
    }

    /// Adds an operand whose type is known.
    #[inline]
    pub(super) fn operand(&mut self, fields: &mut Fields, ty: Type) -> Result<()> {
        let value = self.numbered_value(self.absolute(fields.number()?), ty)?;
        self.locals.operands.push(value);
        Ok(())
    }

    /// What the typed pointer with this number pointed to.
    pub(super) fn pointee_of_value(&self, number: u32) -> Option<Type> {
        if let Some(stated) = self.values.stated_type(number) {
            return Some(self.types.get(self.pointee(stated)?));
        }
        let value = self.values.numbered.get(number as usize)?.value.some()?;
        let (module, body) = (&self.module, &self.locals.body);
        match body.get(value) {
            None => Some(module[module.as_global(value)?].value_type),
            Some(inst) if inst.op == Op::Alloca => Some(inst.element_type()),
            Some(inst) if inst.op == Op::GetElementPtr => {
                let indices = body.operands(value).iter().skip(2).copied();
                module.indexed_type(inst.element_type(), indices)
            }
            Some(_) => None,
        }
    }
}
