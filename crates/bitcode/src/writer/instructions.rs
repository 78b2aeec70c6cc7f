//! The record of each instruction.

use ferrocast_ir::{Body, Diagnostic, Flags, Inst, Op, Ordering, Symbol, TailKind, Type, Value};

use super::Writer;
use crate::codes::{METADATA_MARKER, alloca, call, function};
use crate::encodings::{
    FIRST_INT_PREDICATE, encode_binary, encode_cast, encode_flags, encode_signed,
};

/// Alignments are written as one more than their logarithm.
fn alignment(inst: &Inst) -> u64 {
    u64::from(inst.align().ilog2()) + 1
}

impl Writer<'_> {
    fn push_value(&mut self, value: Value) {
        let distance = self.locals.next.wrapping_sub(self.value_number(value));
        self.record.push(distance.into());
    }

    /// The type follows a value that is defined later.
    fn push_typed(&mut self, body: &Body, values: &[Value]) {
        for &value in values {
            self.push_value(value);
            if self.value_number(value) >= self.locals.next {
                self.push_type(body[value].ty);
            }
        }
    }

    /// Blocks, and the few values that are numbered from the start.
    fn push_absolute(&mut self, values: &[Value]) {
        for &value in values {
            self.record.push(self.value_number(value).into());
        }
    }

    /// Fills the record at hand, and returns its code.
    pub(super) fn instruction(&mut self, body: &Body, value: Value) -> Result<u32, Diagnostic> {
        let (inst, operands) = (&body[value], body.operands(value));
        let code = match inst.op {
            op if op.is_call() => return self.call(body, value),
            op if op.is_binary() || op == Op::ICmp || op == Op::FCmp => {
                self.push_typed(body, &operands[..1]);
                self.push_value(operands[1]);
                let (code, detail) = match op {
                    Op::ICmp => (
                        function::COMPARE,
                        FIRST_INT_PREDICATE + u64::from(inst.detail),
                    ),
                    Op::FCmp => (function::COMPARE, inst.detail.into()),
                    _ => (function::BINARY, encode_binary(op)),
                };
                self.record.push(detail);
                code
            }
            op if op.is_cast() => {
                self.push_typed(body, operands);
                self.push_type(inst.ty);
                self.record.push(encode_cast(op));
                function::CAST
            }
            Op::GetElementPtr => {
                self.record.push(encode_flags(inst.op, inst.flags));
                self.push_type(inst.element_type());
                self.push_typed(body, operands);
                return Ok(function::ADDRESS);
            }
            Op::Phi => {
                self.push_type(inst.ty);
                for (value, from) in body.incoming(value) {
                    let distance =
                        i64::from(self.locals.next) - i64::from(self.value_number(value));
                    self.record.push(encode_signed(distance));
                    self.push_absolute(&[from.into()]);
                }
                function::PHI
            }
            op if op.is_pure() => self.pure(body, inst, operands),
            Op::Alloca => self.alloca(body, inst, operands[0]),
            Op::Load | Op::Store | Op::AtomicRmw | Op::CmpXchg | Op::Fence => {
                self.access(body, inst, operands)
            }
            Op::VaArg => {
                self.push_type(self.module.type_of(body, operands[0]));
                self.push_value(operands[0]);
                self.push_type(inst.ty);
                function::VA_ARG
            }
            Op::Ret | Op::Br | Op::Switch | Op::IndirectBr | Op::Unreachable | Op::Resume => {
                self.terminator(body, inst.op, operands)
            }
            _ => self.exception(body, inst, operands)?,
        };
        if inst.flags != Flags::NONE {
            self.record.push(encode_flags(inst.op, inst.flags));
        }
        Ok(code)
    }

    fn pure(&mut self, body: &Body, inst: &Inst, operands: &[Value]) -> u32 {
        let (code, first, second, third) = match *operands {
            [condition, a, b] if inst.op == Op::Select => (function::SELECT, a, b, condition),
            [vector, lane, index] => (function::INSERT_ELEMENT, vector, lane, index),
            [a, b] if inst.op == Op::ShuffleVector => {
                let mask = self.mask(inst.ty, inst.indices());
                (function::SHUFFLE, a, b, mask.into())
            }
            _ => {
                self.push_typed(body, operands);
                if matches!(inst.op, Op::ExtractValue | Op::InsertValue) {
                    let path = self.module.indices[inst.indices()].iter();
                    self.record.extend(path.map(|&index| u64::from(index)));
                }
                self.record.extend((inst.op == Op::FNeg).then_some(0));
                return match inst.op {
                    Op::FNeg => function::UNARY,
                    Op::Freeze => function::FREEZE,
                    Op::ExtractValue => function::EXTRACT_VALUE,
                    Op::InsertValue => function::INSERT_VALUE,
                    _ => function::EXTRACT_ELEMENT,
                };
            }
        };
        self.push_typed(body, &[first]);
        self.push_value(second);
        self.push_typed(body, &[third]);
        code
    }

    fn alloca(&mut self, body: &Body, inst: &Inst, count: Value) -> u32 {
        self.push_type(inst.element_type());
        self.push_type(self.module.type_of(body, count));
        self.push_absolute(&[count]);
        let mark = |detail: u8, bit: u64| if inst.detail & detail != 0 { bit } else { 0 };
        let marks = mark(Inst::IN_ALLOCA, alloca::IN_ALLOCA)
            | mark(Inst::SWIFT_ERROR, alloca::SWIFT_ERROR)
            | alloca::HAS_TYPE;
        let (align, space) = (alignment(inst), self.module.types.space(inst.ty));
        (self.record).extend([
            align & 31 | marks | align >> 5 << 8,
            space.unwrap_or(0).into(),
        ]);
        function::ALLOCA
    }

    fn access(&mut self, body: &Body, inst: &Inst, operands: &[Value]) -> u32 {
        let (access, align) = (inst.access(), alignment(inst));
        let scope = match self.module.sync_scope_name(access.scope) {
            Symbol::EMPTY => 1,
            name if self.module.symbols[name] == *b"singlethread" => 0,
            name => self.sync_scopes.number(name) + 2,
        };
        let (volatile, ordering) = (u64::from(access.volatile), access.ordering as u64);
        let is_atomic = access.ordering != Ordering::NotAtomic;
        let plain = &[align, volatile, ordering, scope][..if is_atomic { 4 } else { 2 }];
        let (code, rest): (_, &[u64]) = match inst.op {
            Op::Load => {
                self.push_typed(body, operands);
                self.push_type(inst.ty);
                (
                    [function::LOAD, function::ATOMIC_LOAD][usize::from(is_atomic)],
                    plain,
                )
            }
            Op::Store => {
                self.push_typed(body, &[operands[1], operands[0]]);
                (
                    [function::STORE, function::ATOMIC_STORE][usize::from(is_atomic)],
                    plain,
                )
            }
            Op::AtomicRmw => {
                self.push_typed(body, operands);
                let operation = access.operation as u64;
                (
                    function::ATOMIC_RMW,
                    &[operation, volatile, ordering, scope, align],
                )
            }
            Op::CmpXchg => {
                self.push_typed(body, &operands[..2]);
                self.push_value(operands[2]);
                let (failure, weak) = (access.failure_ordering as u64, access.weak.into());
                (
                    function::CMPXCHG,
                    &[volatile, ordering, scope, failure, weak, align],
                )
            }
            _ => (function::FENCE, &[ordering, scope]),
        };
        self.record.extend(rest);
        code
    }

    fn terminator(&mut self, body: &Body, op: Op, operands: &[Value]) -> u32 {
        match (op, operands) {
            (Op::Br, &[condition, yes, no]) => {
                self.push_absolute(&[yes, no]);
                self.push_value(condition);
            }
            (Op::Br, _) => self.push_absolute(operands),
            (Op::Switch | Op::IndirectBr, _) => {
                self.push_type(self.module.type_of(body, operands[0]));
                self.push_value(operands[0]);
                self.push_absolute(&operands[1..]);
            }
            _ => self.push_typed(body, operands),
        }
        match op {
            Op::Ret => function::RET,
            Op::Br => function::BR,
            Op::Switch => function::SWITCH,
            Op::IndirectBr => function::INDIRECT_BR,
            Op::Resume => function::RESUME,
            _ => function::UNREACHABLE,
        }
    }

    /// Operands whose type the record does not otherwise give.
    fn push_extra(&mut self, body: &Body, inst: &Inst, values: &[Value]) -> Result<(), Diagnostic> {
        if !values.iter().all(|v| v.is_local() || v.is_const()) {
            let message = "bitcode cannot hold a label or metadata as such an operand";
            return Err(Diagnostic::new(inst.origin, message));
        }
        self.push_typed(body, values);
        Ok(())
    }

    fn exception(
        &mut self,
        body: &Body,
        inst: &Inst,
        operands: &[Value],
    ) -> Result<u32, Diagnostic> {
        if inst.op == Op::LandingPad {
            self.push_type(inst.ty);
            (self.record).extend([inst.detail.into(), operands.len() as u64]);
            for &clause in operands {
                let ty = self.module.types[self.module.type_of(body, clause)];
                (self.record).push(matches!(ty, ferrocast_ir::TypeKind::Array { .. }).into());
                self.push_typed(body, &[clause]);
            }
            return Ok(function::LANDING_PAD);
        }
        self.push_value(operands[0]);
        let rest = &operands[1..];
        if !matches!(inst.op, Op::CatchRet | Op::CleanupRet) {
            self.record.push(rest.len() as u64 - u64::from(inst.detail));
        }
        match inst.op {
            Op::CatchPad | Op::CleanupPad => self.push_extra(body, inst, rest)?,
            _ => self.push_absolute(rest),
        }
        Ok(match inst.op {
            Op::CatchPad => function::CATCH_PAD,
            Op::CleanupPad => function::CLEANUP_PAD,
            Op::CatchSwitch => function::CATCH_SWITCH,
            Op::CatchRet => function::CATCH_RET,
            _ => function::CLEANUP_RET,
        })
    }

    /// Writes the bundles of a call, and returns the operands that follow them.
    fn bundles<'b>(
        &mut self,
        body: &Body,
        inst: &Inst,
        mut operands: &'b [Value],
    ) -> Result<&'b [Value], Diagnostic> {
        let layout = &self.module.indices[self.module.call_site(inst).bundles];
        for &[tag, count] in layout.as_chunks().0 {
            self.record.push(self.bundle_tags.number(Symbol(tag)));
            for &operand in &operands[..count as usize] {
                if operand.as_meta().is_some() {
                    self.record.push(METADATA_MARKER);
                    self.push_value(operand);
                } else {
                    self.push_extra(body, inst, &[operand])?;
                }
            }
            self.emit(function::BUNDLE);
            operands = &operands[count as usize..];
        }
        Ok(operands)
    }

    fn call(&mut self, body: &Body, value: Value) -> Result<u32, Diagnostic> {
        let (module, inst) = (self.module, &body[value]);
        let (site, arguments) = (module.call_site(inst), module.arguments(body, value));
        let rest = self.bundles(body, inst, &body.operands(value)[arguments.len()..])?;
        let (blocks, callee) = rest.split_at(rest.len() - 1);
        let attributes = self.attribute_list(site.attributes, inst.origin)?;
        let convention = u64::from(site.convention.0);
        self.record.push(attributes);
        let code = match inst.op {
            Op::Invoke => {
                self.record.push(convention | call::INVOKE_HAS_TYPE);
                self.push_absolute(blocks);
                function::INVOKE
            }
            Op::CallBr => {
                self.record.push(convention << 1 | call::HAS_TYPE);
                self.push_absolute(&blocks[..1]);
                self.record.push(blocks.len() as u64 - 1);
                self.push_absolute(&blocks[1..]);
                function::CALL_BR
            }
            _ => {
                let tail = match site.tail {
                    TailKind::None => 0,
                    TailKind::Tail => call::TAIL,
                    TailKind::MustTail => call::TAIL | call::MUST_TAIL,
                    TailKind::NoTail => call::NO_TAIL,
                };
                let marks = convention << 1 | call::HAS_TYPE | tail;
                match encode_flags(Op::Call, inst.flags) {
                    0 => self.record.push(marks),
                    flags => self.record.extend([marks | call::HAS_FLAGS, flags]),
                }
                function::CALL
            }
        };
        self.push_type(site.signature);
        self.push_typed(body, callee);
        let parameters = module
            .types
            .signature(site.signature)
            .map_or(&[][..], |s| s.1);
        for (&argument, &ty) in arguments.iter().zip(parameters) {
            match ty {
                Type::LABEL => self.push_absolute(&[argument]),
                Type::METADATA => {
                    let number = self.described_number(argument) as u32;
                    self.record
                        .push(self.locals.next.wrapping_sub(number).into());
                }
                _ => self.push_value(argument),
            }
        }
        self.push_extra(body, inst, &arguments[parameters.len()..])?;
        Ok(code)
    }
}
