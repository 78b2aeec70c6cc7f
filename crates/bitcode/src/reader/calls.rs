//! Calls, operand bundles and debug records.

use ferrocast_ir::{
    Attribute, AttributeKind, AttributeList, CallSite, ConstKind, Flags, GlobalId, Indices, Inst,
    Op, RecordKind, Slot, TailKind, Type, Value, upgrade,
};
use smallvec::SmallVec;

use super::fields::{Fields, lookup};
use super::globals::convention;
use super::metadata::Numbered;
use super::types::TypeId;
use super::{Reader, Result, fail, malformed};
use crate::codes::{METADATA_MARKER, call, function};
use crate::encodings::decode_flags;

type Arguments = SmallVec<[Value; 8]>;

impl Reader<'_> {
    #[inline]
    pub(super) fn call(&mut self, code: u32, fields: &mut Fields) -> Result<Inst> {
        let mut attributes = self.attribute_list(fields.number()?)?;
        let marks = fields.number()?;
        let (mut flags, mut tail, mut blocks) = (Flags::NONE, TailKind::None, Arguments::new());
        let (op, number, has_type) = match code {
            function::INVOKE => (Op::Invoke, marks, marks & call::INVOKE_HAS_TYPE),
            function::CALL_BR => (Op::CallBr, marks >> 1, marks & call::HAS_TYPE),
            _ => (Op::Call, marks >> 1, marks & call::HAS_TYPE),
        };
        if op == Op::Call {
            tail = tail_kind(marks);
            if marks & call::HAS_FLAGS != 0 {
                flags = decode_flags(op, fields.number()?);
            }
        } else {
            blocks.push(self.block(fields.number()?)?.into());
            let others = match op {
                Op::Invoke => fields.take(1)?,
                _ => fields.counted()?,
            };
            for &other in others.0 {
                blocks.push(self.block(other)?.into());
            }
        }
        if has_type == 0 {
            return fail("a call without a type, from before LLVM 3.7, is not supported");
        }
        let (ty, callee) = (self.types.next_id(fields)?, self.typed_value(fields)?);
        let signature = self.types.get(ty);
        let Some((result, parameters, variadic)) = self.module.types.signature(signature) else {
            return malformed("a call's type is no function type");
        };
        let count = parameters.len();
        if parameters.first() == Some(&Type::METADATA)
            && let Some(global) = self.module.as_global(callee)
            && upgrade::is_debug_intrinsic(self.module.name_of(global))
            && (op, result) == (Op::Call, Type::VOID)
        {
            return self.debug_intrinsic(global, ty, fields.take(count)?);
        }
        let numbers = self.arguments(ty, count, variadic, fields)?;
        if self.has_typed_pointers {
            attributes = self.with_pointee_types(attributes, callee, ty, count, &numbers)?;
        }
        let locals = &mut self.locals;
        let mut bundles = Indices::EMPTY;
        if !locals.bundles.is_empty() {
            bundles = (self.module.indices).intern(&std::mem::take(&mut locals.bundles));
            locals.operands.append(&mut locals.bundle_operands);
        }
        locals.operands.extend_from_slice(&blocks);
        locals.operands.push(callee);
        locals.stated_type = Some(self.types.part(ty, 0));
        let site = self.module.call_sites.intern(CallSite {
            signature,
            attributes,
            convention: convention(number & 1023)?,
            tail,
            bundles,
        });
        Ok(Inst::new(op, result).with_flags(flags).with_aux(site))
    }

    /// Returns the value number of each argument.
    #[inline]
    fn arguments(
        &mut self,
        ty: TypeId,
        count: usize,
        variadic: bool,
        fields: &mut Fields,
    ) -> Result<SmallVec<[u32; 8]>> {
        let mut numbers = SmallVec::new();
        while numbers.len() < count || variadic && !fields.is_empty() {
            let number = self.absolute(fields.clone().number()?);
            numbers.push(number);
            if numbers.len() > count {
                self.typed_operand(fields)?;
                continue;
            }
            match self.types.get(self.types.part(ty, numbers.len())) {
                Type::LABEL => self.block_operand(fields)?,
                Type::METADATA => {
                    fields.optional();
                    let value = self.metadata_argument(number.into())?;
                    self.locals.operands.push(value);
                }
                parameter => self.operand(fields, parameter)?,
            }
        }
        match fields.is_empty() {
            true => Ok(numbers),
            false => malformed("a call has too many arguments"),
        }
    }

    /// Adds the attributes that say what typed pointers used to say.
    fn with_pointee_types(
        &mut self,
        mut list: AttributeList,
        callee: Value,
        ty: TypeId,
        count: usize,
        numbers: &[u32],
    ) -> Result<AttributeList> {
        let pointee = |reader: &Self, index: usize| match index < count {
            true => Some((reader.types).get(reader.pointee(reader.types.part(ty, index + 1))?)),
            false => reader.pointee_of_value(*numbers.get(index)?),
        };
        if self.attributes.lacks_types {
            list = self.with_implied_types(list, pointee)?;
        }
        let needy = match self.module.const_kind(callee) {
            Some(ConstKind::InlineAsm(assembly)) => {
                indirect_operands(&self.module.symbols[assembly.constraints])
            }
            Some(&ConstKind::Global(id)) if self.module[id].intrinsic.is_some() => {
                upgrade::argument_with_element_type(self.module.name_of(id))
                    .into_iter()
                    .collect()
            }
            _ => return Ok(list),
        };
        for index in needy {
            let kind = AttributeKind::ElementType;
            if !self.module.attributes.has_param(list, index, kind)
                && let Some(ty) = pointee(self, index)
            {
                self.spend(numbers.len())?;
                let item = Attribute::Type(kind, ty);
                list = self.module.attributes.with(list, Slot::Param(index), item);
            }
        }
        Ok(list)
    }

    pub(super) fn bundle(&mut self, mut fields: Fields) -> Result<()> {
        let tag = *lookup(&self.bundle_tags, fields.number()?, "bundle tag")?;
        let before = self.locals.bundle_operands.len();
        while !fields.is_empty() {
            let value = if fields.0[0] == METADATA_MARKER {
                let number = self.absolute(fields.take(2)?.0[1]);
                self.metadata.node(number.into())?.into()
            } else {
                self.typed_value(&mut fields)?
            };
            self.locals.bundle_operands.push(value);
        }
        let count = self.locals.bundle_operands.len() - before;
        self.locals.bundles.extend([tag.0, count as u32]);
        Ok(())
    }

    /// A local that is passed as metadata is the operand itself.
    fn metadata_argument(&mut self, number: u64) -> Result<Value> {
        match self.metadata.get(number)? {
            Numbered::Node(node) => Ok(node.into()),
            Numbered::Local(value, ty) => self.numbered_value(value, ty),
            Numbered::List(..) => malformed("a `DIArgList` is not at the start of a debug record"),
        }
    }

    /// In a debug record a constant, too, stands for itself.
    fn described_value(&mut self, number: u64) -> Result<Value> {
        let value = self.metadata_argument(number)?;
        let constant = (value.as_meta()).and_then(|node| self.module.metadata.as_const(node));
        Ok(constant.map_or(value, Value::from))
    }

    /// The values of the `DIArgList` with this number, if it is one.
    fn argument_list(&mut self, number: u64) -> Result<Option<Arguments>> {
        let Numbered::List(start, end) = self.metadata.get(number)? else {
            return Ok(None);
        };
        self.spend((end - start) as usize)?;
        let mut values = Arguments::new();
        for index in start..end {
            let value = self.described_value(self.metadata.list_members[index as usize])?;
            if value.as_meta().is_some() {
                return malformed("a `DIArgList` holds something that is no value");
            }
            values.push(value);
        }
        Ok(Some(values))
    }

    fn debug_intrinsic(&mut self, callee: GlobalId, ty: TypeId, fields: Fields) -> Result<Inst> {
        let list = self.argument_list(self.absolute(fields.0[0]).into())?;
        let mut arguments = Arguments::new();
        for (index, &operand) in fields.0.iter().enumerate().skip(list.is_some().into()) {
            let number = self.absolute(operand);
            arguments.push(match self.types.get(self.types.part(ty, index + 1)) {
                Type::METADATA => self.described_value(number.into())?,
                parameter => self.numbered_value(number, parameter)?,
            });
        }
        let (module, operands) = (&mut self.module, &mut self.locals.operands);
        match upgrade::debug_intrinsic(module, callee, list.as_deref(), &arguments, operands) {
            Some(inst) => Ok(inst),
            None => fail("a debug intrinsic has the wrong arguments"),
        }
    }

    /// A record follows the instruction that it stands before.
    pub(super) fn debug_record(&mut self, code: u32, mut fields: Fields) -> Result<()> {
        self.last_instruction()?;
        self.locals.expansion_block = None;
        let location = self.metadata.node(fields.number()?)?;
        let mut arguments = Arguments::new();
        let mut list = None;
        for _ in 0..if code == function::DEBUG_LABEL { 1 } else { 2 } {
            arguments.push(self.metadata.node(fields.number()?)?.into());
        }
        if code == function::DEBUG_PLAIN_VALUE {
            arguments.insert(0, self.typed_value(&mut fields)?);
        } else if code != function::DEBUG_LABEL {
            let number = fields.number()?;
            list = self.argument_list(number)?;
            if list.is_none() {
                arguments.insert(0, self.described_value(number)?);
            }
        }
        if let &[id, expression, address] = fields.0 {
            for number in [id, address, expression] {
                arguments.push(self.described_value(number)?);
            }
        }
        let kind = match code {
            function::DEBUG_DECLARE => RecordKind::Declare,
            function::DEBUG_ASSIGN => RecordKind::Assign,
            function::DEBUG_LABEL => RecordKind::Label,
            function::DEBUG_DECLARE_VALUE => RecordKind::DeclareValue,
            _ => RecordKind::Value,
        };
        let locals = &mut self.locals;
        let Some(mut inst) = kind.arrange(list.as_deref(), &arguments, &mut locals.operands) else {
            return malformed("a debug record has the wrong operands");
        };
        (inst.location, inst.origin) = (location, self.options.start);
        let record = locals.body.create(inst, &locals.operands);
        let insts = &mut locals.body[locals.last_block].insts;
        insts.insert(insts.len() - 1, record);
        Ok(())
    }
}

fn tail_kind(marks: u64) -> TailKind {
    match marks {
        _ if marks & call::NO_TAIL != 0 => TailKind::NoTail,
        _ if marks & call::MUST_TAIL != 0 => TailKind::MustTail,
        _ if marks & call::TAIL != 0 => TailKind::Tail,
        _ => TailKind::None,
    }
}

/// The arguments of inline assembly that are addresses of its operands.
fn indirect_operands(constraints: &[u8]) -> Vec<usize> {
    let is_indirect = |constraint: &[u8]| matches!(constraint, [b'*', ..] | [b'=', b'*', ..]);
    let has_argument = |constraint: &&[u8]| {
        is_indirect(constraint) || !matches!(constraint, [] | [b'=' | b'~' | b'!', ..])
    };
    let arguments = constraints.split(|&byte| byte == b',').filter(has_argument);
    let indirect = arguments.enumerate().filter(|(_, text)| is_indirect(text));
    indirect.map(|(index, _)| index).collect()
}
