//! Constants that are made of other values, decoded when they are first used.
//!
//! An expression that LLVM no longer has as a constant becomes instructions before each use.

use std::ops::Range;

use ferrocast_ir::{
    Block, Const, ConstKind, Constant, Flags, GlobalId, Inst, Op, Type, TypeKind, Value, limits,
};
use smallvec::SmallVec;

use super::attributes::range;
use super::fields::{Fields, unknown};
use super::{Reader, Result, fail, malformed};
use crate::codes::constant;
use crate::encodings::{CASTS, decode_flags};

#[derive(Clone)]
pub(super) struct Composite {
    pub number: usize,
    pub code: u32,
    pub ty: Type,
    pub operands: Range<usize>,
}

type Parts = SmallVec<[Value; 8]>;

fn constants(parts: &[Value]) -> Option<SmallVec<[Const; 8]>> {
    parts.iter().map(|part| part.as_const()).collect()
}

impl Reader<'_> {
    #[inline(never)]
    pub(super) fn composite(&mut self, number: usize, depth: usize) -> Result<Value> {
        if depth == limits::NESTING {
            let what = "a constant contains itself, or its nesting";
            return fail(limits::exceeded(what, limits::NESTING));
        }
        if depth == 0 && !self.locals.expanded.is_empty() {
            self.locals.expanded = Default::default();
        }
        if let Some(&value) = self.locals.expanded.get(&number) {
            return Ok(value);
        }
        let table = &self.values;
        let position = table.composites.partition_point(|c| c.number < number);
        let Composite {
            code, ty, operands, ..
        } = table.composites[position].clone();
        let operands: SmallVec<[u64; 8]> = table.composite_operands[operands].into();
        self.spend(operands.len())?;
        let value = self.decode_composite(code, ty, Fields(&operands), depth + 1)?;
        if self.type_of(value) != ty {
            return malformed("a constant does not have its type");
        }
        if value.is_const() {
            let stated = self.values.stated_type(number as u32);
            self.values.settle(number, value, stated);
        } else {
            self.locals.expanded.insert(number, value);
        }
        Ok(value)
    }

    fn parts(&mut self, numbers: &[u64], depth: usize) -> Result<Parts> {
        let part = |&number: &u64| {
            // A later function has other values under the same numbers.
            let is_local = number < self.values.count() as u64
                && self.values.known(number as usize).is_local();
            match is_local {
                true => malformed("a constant is made of a local value"),
                false => self.defined_value(number, depth),
            }
        };
        numbers.iter().map(part).collect()
    }

    fn decode_composite(
        &mut self,
        code: u32,
        ty: Type,
        mut fields: Fields,
        depth: usize,
    ) -> Result<Value> {
        let (inst, parts) = match (code, fields.0) {
            (constant::AGGREGATE, members) => {
                let members = self.parts(members, depth)?;
                return self.aggregate(ty, &members);
            }
            (
                constant::PLAIN_ADDRESS
                | constant::INBOUNDS_ADDRESS
                | constant::INDEX_RANGE_ADDRESS
                | constant::RANGE_ADDRESS
                | constant::ADDRESS,
                _,
            ) => return self.address_expression(code, fields, depth),
            (constant::BINARY, &[opcode, left, right, ..]) => {
                let op = self.binary_operation(opcode, ty)?;
                let flags = decode_flags(op, fields.0.get(3).copied().unwrap_or(0));
                let parts = self.parts(&[left, right], depth)?;
                (Inst::new(op, ty).with_flags(flags), parts)
            }
            (constant::UNARY, &[0, operand]) => {
                (Inst::new(Op::FNeg, ty), self.parts(&[operand], depth)?)
            }
            (constant::CAST, &[_, _, operand]) => {
                let op = fields.choice(&CASTS, "cast")?;
                (Inst::new(op, ty), self.parts(&[operand], depth)?)
            }
            (constant::SELECT, &[_, _, _]) => {
                (Inst::new(Op::Select, ty), self.parts(fields.0, depth)?)
            }
            (constant::EXTRACT_ELEMENT, &[_, vector, index] | &[_, vector, _, index]) => {
                let parts = self.parts(&[vector, index], depth)?;
                (Inst::new(Op::ExtractElement, ty), parts)
            }
            (constant::INSERT_ELEMENT, &[vector, lane, index] | &[vector, lane, _, index]) => {
                let parts = self.parts(&[vector, lane, index], depth)?;
                (Inst::new(Op::InsertElement, ty), parts)
            }
            (constant::SHUFFLE, &[first, second, mask])
            | (constant::RESIZING_SHUFFLE, &[_, first, second, mask]) => {
                let mut parts = self.parts(&[first, second, mask], depth)?;
                let inst = self.shuffle(self.type_of(parts[0]), parts[2])?;
                if self.module.is_zero(parts[2].as_const().expect("a mask"))
                    && let Some(lane) = self.inserted_first_lane(parts[0])
                {
                    return Ok(self.module.splat(inst.ty, lane).into());
                }
                parts.truncate(2);
                (inst, parts)
            }
            (constant::COMPARE, &[_, left, right, predicate]) => {
                let parts = self.parts(&[left, right], depth)?;
                (self.comparison(self.type_of(parts[0]), predicate)?, parts)
            }
            _ => return self.about_global(code, ty, fields, depth).map(Value::from),
        };
        match constants(&parts) {
            Some(operands) if inst.op.is_constant_operation() => Ok(match inst.op {
                op if op.is_cast() => self.module.cast_expr(op, ty, operands[0]),
                op => (self.module).expr(op, inst.ty, inst.flags, inst.aux, &operands),
            }
            .into()),
            _ => self.expand(inst, &parts, "constexpr"),
        }
    }

    /// What a constant `insertelement` puts in lane 0. Scalable splats are written through one.
    fn inserted_first_lane(&self, vector: Value) -> Option<Const> {
        let (module, vector) = (&self.module, vector.as_const()?);
        let Constant { ty, kind } = module.constants[vector];
        let is_insertion = matches!(
            kind,
            ConstKind::Expr {
                op: Op::InsertElement,
                ..
            }
        );
        let &[_, lane, index] = module.parts(vector) else {
            return None;
        };
        let fits = module.constants[lane].ty == module.types.scalar(ty);
        (is_insertion && fits && module.as_int(index.into()) == Some(0)).then_some(lane)
    }

    fn expand(&mut self, mut inst: Inst, operands: &[Value], name: &'static str) -> Result<Value> {
        let Some(block) = self.locals.expansion_block else {
            self.values.wanted_instruction = true;
            return fail(format!(
                "`{}` is no longer a constant expression, and no instruction can stand here",
                inst.op.name()
            ));
        };
        self.spend(limits::ABBREVIATION as usize)?;
        inst.origin = self.options.start;
        let value = self.locals.body.append(block, inst, operands);
        let name = self.temporary_name(name);
        self.locals.body.set_name(value, name);
        Ok(value)
    }

    fn aggregate(&mut self, ty: Type, members: &[Value]) -> Result<Value> {
        let types = &self.module.types;
        let fits = |(index, &member)| types.member(ty, index) == Some(self.type_of(member));
        if types.member_count(ty) != Some(members.len() as u64) || !(0..).zip(members).all(fits) {
            return malformed("an aggregate's members do not fit its type");
        }
        if let Some(members) = constants(members) {
            return Ok(self.module.aggregate(ty, &members).into());
        }
        let mut whole = self.module.poison(ty).into();
        for (index, &member) in (0u32..).zip(members) {
            whole = if let TypeKind::Vector { .. } = self.module.types[ty] {
                let operands = [
                    whole,
                    member,
                    self.module.int(Type::I32, index.into()).into(),
                ];
                self.expand(Inst::new(Op::InsertElement, ty), &operands, "constexpr.ins")?
            } else {
                let path = self.module.indices.intern(&[index]);
                let inst = Inst::new(Op::InsertValue, ty).with_aux(path.0);
                self.expand(inst, &[whole, member], "constexpr.ins")?
            };
        }
        Ok(whole)
    }

    fn address_expression(&mut self, code: u32, mut fields: Fields, depth: usize) -> Result<Value> {
        let has_flags = code >= constant::INDEX_RANGE_ADDRESS;
        let source = (has_flags || fields.len() % 2 == 1).then(|| self.types.next(&mut fields));
        let marks = match code {
            // The other bits named an index that stays in range, which LLVM has dropped too.
            constant::INDEX_RANGE_ADDRESS => fields.number()? & 1,
            _ if has_flags => fields.number()?,
            _ => (code == constant::INBOUNDS_ADDRESS).into(),
        };
        let mut in_range = Vec::new();
        if code == constant::RANGE_ADDRESS {
            let bits = fields.number()?;
            self.module.types.checked_int(bits)?;
            let bounds = range(bits as u32, &mut fields)?;
            in_range.extend([bounds.lower as i64, bounds.upper as i64]);
        }
        let (pairs @ [[base_type, _], ..], []) = fields.0.as_chunks() else {
            return malformed("a constant address has the wrong number of operands");
        };
        let source = source.unwrap_or_else(|| {
            let pointee = self.implied_type(self.types.id(*base_type)?)?;
            Ok(self.types.get(pointee))
        })?;
        let numbers: SmallVec<[u64; 8]> = pairs.iter().map(|pair| pair[1]).collect();
        let parts = self.parts(&numbers, depth)?;
        let flags: Flags = decode_flags(Op::GetElementPtr, marks);
        let is_fixed = !self.types.summaries.of(&self.module, source)?.scalable;
        if let Some(operands) = constants(&parts).filter(|_| is_fixed) {
            let address = (self.module).address_expr(source, flags, &in_range, &operands);
            return Ok(address.into());
        }
        let types: SmallVec<[Type; 8]> = parts.iter().map(|&part| self.type_of(part)).collect();
        let ty = (self.module.types).address_type(types[0], types[1..].iter().copied());
        let inst = Inst::new(Op::GetElementPtr, ty).with_aux(source.0);
        self.expand(inst.with_flags(flags), &parts, "constexpr")
    }

    fn about_global(&mut self, code: u32, ty: Type, fields: Fields, depth: usize) -> Result<Const> {
        let kind = match (code, fields.0) {
            (constant::BLOCK_ADDRESS, &[_, function, block]) if block < 1 << 30 => {
                ConstKind::BlockAddress(self.global_operand(function)?, Block(block as u32))
            }
            (constant::DSO_LOCAL_EQUIVALENT, &[_, global]) => {
                ConstKind::DsoLocalEquivalent(self.global_operand(global)?)
            }
            (constant::NO_CFI, &[_, global]) => ConstKind::NoCfi(self.global_operand(global)?),
            (constant::OLD_SIGNED_POINTER, [_, _, _, _])
            | (constant::SIGNED_POINTER, [_, _, _, _, _]) => {
                let Some(mut parts) = constants(&self.parts(fields.0, depth)?) else {
                    return malformed("a signed pointer is not made of constants");
                };
                parts.resize(5, self.module.zero(Type::PTR));
                ConstKind::PtrAuth(self.module.constants.list(&parts))
            }
            _ => return unknown("this form of constant record", code),
        };
        if self.module.types.space(ty).is_none() {
            return malformed("an address is not a pointer");
        }
        Ok(self.module.constants.intern(ty, kind))
    }

    pub(super) fn global_operand(&mut self, number: u64) -> Result<GlobalId> {
        if number >= self.globals.entries.len() as u64 {
            return unknown("global", number);
        }
        let address = self.global(number as usize)?;
        Ok((self.module.as_global(address.into())).expect("the address of a global"))
    }
}
