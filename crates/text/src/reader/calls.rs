//! Calls, inline assembly and debug records.

use ferrocast_ir::{
    AttributeSet, CallSite, ConstKind, Flags, Indices, InlineAsm, Inst, Op, RecordKind, Shape,
    TailKind, Type, Value, upgrade,
};
use smallvec::SmallVec;

use super::attributes::Context;
use super::cursor::{Result, fail_at};
use super::{Reader, by_name};

enum Callee {
    Value(Value),
    /// Its signature is that of the call, which is read later.
    Assembly(InlineAsm),
}

impl Reader<'_> {
    pub(super) fn call(&mut self, op: Op, tail: TailKind) -> Result<Inst> {
        let start = self.cursor.at;
        let flags = self.flags(op);
        let convention = self.convention()?;
        let mut sets: SmallVec<[_; 16]> =
            SmallVec::from_slice(&[AttributeSet::EMPTY, self.value_attributes()?]);
        let space = self
            .address_space()?
            .unwrap_or(self.module.layout.program_space);
        let written = self.type_or_void()?;
        let callee = self.callee(space)?;
        if let Callee::Value(callee) = callee
            && written == Type::VOID
            && let Some(global) = self.module.as_global(callee)
            && upgrade::is_debug_intrinsic(self.module.name_of(global))
            && op == Op::Call
        {
            return self.debug_intrinsic(start, global);
        }
        let signature = self.arguments(written, tail, &mut sets)?;
        let groups;
        (sets[0], groups) = self.function_attributes(Context::Call)?;
        let bundles = self.bundles()?;
        if op != Op::Call {
            self.cursor.expect_word("to")?;
            self.label_operand()?;
            if op == Op::Invoke {
                self.cursor.expect_word("unwind")?;
                self.label_operand()?;
            } else {
                self.delimited(b'[', b']', Self::label_operand)?;
            }
        }
        self.operands.push(match callee {
            Callee::Value(value) => value,
            Callee::Assembly(assembly) => self
                .module
                .constants
                .intern(
                    Type::PTR,
                    ConstKind::InlineAsm(InlineAsm {
                        signature,
                        ..assembly
                    }),
                )
                .into(),
        });
        if let Some(function) = self.locals.function.filter(|_| groups != Indices::EMPTY) {
            self.groups.uses.push((function, Value::NONE, groups));
        }
        let attributes = self.module.attributes.make_list(&sets);
        let site = self.module.call_sites.intern(CallSite {
            signature,
            attributes,
            convention,
            tail,
            bundles,
        });
        let result = self
            .module
            .types
            .signature(signature)
            .map_or(written, |parts| parts.0);
        if flags != Flags::NONE && !self.module.types.takes_fast_math(result) {
            return fail_at(start, "fast-math flags need a floating-point result");
        }
        Ok(Inst::new(op, result).with_flags(flags).with_aux(site))
    }

    fn callee(&mut self, space: u32) -> Result<Callee> {
        if !self.cursor.eat_word("asm") {
            let pointer = self.module.types.pointer(space);
            return self.value(pointer).map(Callee::Value);
        }
        let [side_effects, align_stack, intel_dialect, can_unwind] =
            ["sideeffect", "alignstack", "inteldialect", "unwind"]
                .map(|word| self.cursor.eat_word(word));
        let text = self.symbol()?;
        self.cursor.expect(b',')?;
        let constraints = self.symbol()?;
        let signature = Type::VOID;
        Ok(Callee::Assembly(InlineAsm {
            text,
            constraints,
            signature,
            side_effects,
            align_stack,
            intel_dialect,
            can_unwind,
        }))
    }

    /// Reads the arguments and returns the signature: `written`, or one that returns it.
    fn arguments(
        &mut self,
        written: Type,
        tail: TailKind,
        sets: &mut SmallVec<[AttributeSet; 16]>,
    ) -> Result<Type> {
        let (start, base) = (self.cursor.at, self.type_stack.len());
        self.delimited(b'(', b')', |reader| {
            if tail == TailKind::MustTail && reader.cursor.eat_text("...") {
                return if reader.cursor.peek() == b')' {
                    Ok(())
                } else {
                    reader.cursor.expected("`)`")
                };
            }
            let ty = reader.ty()?;
            reader.type_stack.push(ty);
            sets.push(if ty == Type::METADATA {
                AttributeSet::EMPTY
            } else {
                reader.value_attributes()?
            });
            reader.argument(ty).map(|value| reader.operands.push(value))
        })?;
        let Some((_, parameters, variadic)) = self.module.types.signature(written) else {
            return self.signature(start, written, base, false);
        };
        let given = &self.type_stack[base..];
        if !given.starts_with(parameters) || given.len() > parameters.len() && !variadic {
            return fail_at(
                start,
                format!("these arguments do not fit `{}`", self.spell(written)),
            );
        }
        self.type_stack.truncate(base);
        Ok(written)
    }

    /// A local that is passed as metadata is the operand itself; the signature tells them apart.
    #[inline]
    pub(super) fn argument(&mut self, ty: Type) -> Result<Value> {
        if ty != Type::METADATA {
            return self.value(ty);
        }
        let value = self.metadata_or_value()?;
        Ok(value.as_const().map_or(value, |constant| {
            self.module.metadata.constant(constant).into()
        }))
    }

    fn metadata_or_value(&mut self) -> Result<Value> {
        match self.cursor.peek() {
            b'!' => Ok(self.metadata()?.into()),
            _ => Ok(self.typed_value()?.0),
        }
    }

    /// An operand of a bundle or pad, where no signature could mark a local as metadata.
    pub(super) fn extra_operand(&mut self) -> Result<()> {
        let (start, ty) = (self.cursor.at, self.ty()?);
        let value = self.argument(ty)?;
        if ty == Type::METADATA && value.as_meta().is_none() {
            return fail_at(
                start,
                "a local passed as metadata is supported only as a call's argument",
            );
        }
        self.operands.push(value);
        Ok(())
    }

    fn bundles(&mut self) -> Result<Indices> {
        if self.cursor.peek() != b'[' {
            return Ok(Indices::EMPTY);
        }
        let (start, mut layout) = (self.cursor.at, Vec::new());
        self.delimited(b'[', b']', |reader| {
            let (tag, before) = (reader.symbol()?, reader.operands.len());
            reader.delimited(b'(', b')', Self::extra_operand)?;
            layout.extend([tag.0, (reader.operands.len() - before) as u32]);
            Ok(())
        })?;
        if layout.is_empty() {
            return fail_at(start, "a list of operand bundles cannot be empty");
        }
        Ok(self.module.indices.intern(&layout))
    }

    /// The arguments of a debug record or intrinsic. Those of a leading `!DIArgList` come apart.
    fn debug_arguments(&mut self, are_typed: bool) -> Result<(Option<Vec<Value>>, Vec<Value>)> {
        let (mut list, mut arguments) = (None, Vec::new());
        self.delimited(b'(', b')', |reader| {
            let is_metadata = !are_typed || reader.cursor.eat_word("metadata");
            if is_metadata
                && arguments.is_empty()
                && list.is_none()
                && reader.cursor.eat_text("!DIArgList")
            {
                let values = list.insert(Vec::new());
                return reader.delimited(b'(', b')', |reader| {
                    reader.typed_value().map(|typed| values.push(typed.0))
                });
            }
            reader
                .metadata_or_value()
                .map(|value| arguments.push(value))
        })?;
        Ok((list, arguments))
    }

    /// Reads what follows `#dbg_`.
    pub(super) fn debug_record(&mut self) -> Result<Inst> {
        let start = self.cursor.at;
        let kind = self
            .cursor
            .expect_known("a kind of debug record", by_name(RecordKind::from_name))?;
        let (list, mut arguments) = self.debug_arguments(false)?;
        let location = arguments.pop().and_then(Value::as_meta);
        let is_node = |&meta: &_| !matches!(self.module.metadata.shape(meta), Shape::String(_));
        match (
            location.filter(is_node),
            kind.arrange(list.as_deref(), &arguments, &mut self.operands),
        ) {
            (Some(location), Some(mut inst)) => {
                inst.location = location;
                Ok(inst)
            }
            _ => fail_at(start, "this debug record has the wrong operands"),
        }
    }

    /// Reads a call of an `llvm.dbg` intrinsic as the record that replaced it.
    fn debug_intrinsic(&mut self, start: usize, callee: ferrocast_ir::GlobalId) -> Result<Inst> {
        let (list, arguments) = self.debug_arguments(true)?;
        self.function_attributes(Context::Call)?;
        match upgrade::debug_intrinsic(
            &mut self.module,
            callee,
            list.as_deref(),
            &arguments,
            &mut self.operands,
        ) {
            Some(inst) => Ok(inst),
            None => fail_at(start, "this debug intrinsic has the wrong arguments"),
        }
    }
}
