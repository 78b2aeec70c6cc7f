//! Prints instructions.

use ferrocast_ir::{
    Body, Inst, Op, Ordering, RecordKind, Slot, Symbol, Type, TypeKind, Value, ValueKind,
};

use super::Printer;
use super::labels::Label;

impl Printer<'_> {
    pub(super) fn statement(&mut self, body: &Body, value: Value) {
        let inst = &body[value];
        if inst.op == Op::DebugRecord {
            return self.debug_record(body, value);
        }
        self.text("  ");
        if inst.ty != Type::VOID {
            self.value(value);
            self.text(" = ");
        }
        if inst.op.is_call() {
            self.keyword(self.module.call_site(inst).tail.name());
        }
        self.text(inst.op.name());
        if inst.op == Op::FCmp
            || !inst.flags.has_any(ferrocast_ir::Flags::FAST)
            || self.module.types.takes_fast_math(inst.ty)
        {
            self.flags(inst.op, inst.flags);
        }
        self.operands(body, value);
        if inst.location.is_some() {
            self.text(", !dbg ");
            self.metadata(inst.location);
        }
        self.attachments(inst.attachments, ", ");
        self.text("\n");
    }

    fn value(&mut self, value: Value) {
        let label =
            |labels: &[Label], index: usize| labels.get(index).copied().unwrap_or(Label::Missing);
        match value.kind() {
            ValueKind::Local(_) => self.label("%", label(&self.labels.values, value.index())),
            ValueKind::Block(block) => self.label("%", label(&self.labels.blocks, block.index())),
            ValueKind::Const(constant) => self.constant(constant),
            ValueKind::Meta(meta) => self.metadata(meta),
        }
    }

    fn typed(&mut self, before: &str, body: &Body, value: Value) {
        self.text(before);
        self.ty(self.module.type_of(body, value));
        self.text(" ");
        self.value(value);
    }

    fn typed_list(&mut self, open: &str, body: &Body, values: &[Value], close: &str) {
        self.list(open, values, close, |printer, &value| {
            printer.typed("", body, value)
        });
    }

    fn type_after(&mut self, before: &str, ty: Type) {
        self.text(before);
        self.ty(ty);
    }

    fn operands(&mut self, body: &Body, value: Value) {
        let (inst, operands) = (&body[value], body.operands(value));
        match (inst.op, operands) {
            (op, &[first, second]) if op.is_binary() || matches!(op, Op::ICmp | Op::FCmp) => {
                match op {
                    Op::ICmp => self.text(&format!(" {}", inst.int_predicate().name())),
                    Op::FCmp => self.text(&format!(" {}", inst.float_predicate().name())),
                    _ => {}
                }
                self.typed(" ", body, first);
                self.text(", ");
                self.value(second);
            }
            (op, &[source]) if op.is_cast() || op == Op::VaArg => {
                self.typed(" ", body, source);
                self.type_after(if op == Op::VaArg { ", " } else { " to " }, inst.ty);
            }
            (Op::GetElementPtr, _) => {
                self.type_after(" ", inst.element_type());
                self.typed_list(", ", body, operands, "");
            }
            (Op::ShuffleVector, _) => {
                self.typed_list(" ", body, operands, "");
                self.shuffle_mask(inst.ty, inst.indices());
            }
            (Op::ExtractValue | Op::InsertValue, _) => {
                self.typed_list(" ", body, operands, "");
                self.list(
                    ", ",
                    self.module.indices[inst.indices()].iter().copied(),
                    "",
                    Self::number,
                );
            }
            (Op::Phi, _) => {
                self.type_after(" ", inst.ty);
                self.list(" ", operands.chunks(2), "", |printer, pair| {
                    printer.list("[ ", pair.iter().copied(), " ]", Self::value)
                });
            }
            (Op::Alloca, &[count]) => self.alloca(body, inst, count),
            (Op::Load | Op::Store | Op::AtomicRmw | Op::CmpXchg | Op::Fence, _) => {
                self.access(body, inst, operands)
            }
            (op, [.., _]) if op.is_call() => self.call(body, value),
            (Op::Ret, []) => self.text(" void"),
            (Op::Switch, [_, _, cases @ ..]) => {
                self.typed_list(" ", body, &operands[..2], " [");
                for case in cases.chunks(2) {
                    self.typed_list("\n    ", body, case, "");
                }
                self.text("\n  ]");
            }
            (Op::IndirectBr, &[address, ref targets @ ..]) => {
                self.typed(" ", body, address);
                self.typed_list(", [", body, targets, "]");
            }
            (Op::LandingPad, clauses) => self.landing_pad(body, inst, clauses),
            (
                Op::CatchPad | Op::CleanupPad | Op::CatchSwitch | Op::CatchRet | Op::CleanupRet,
                &[pad, ref rest @ ..],
            ) => {
                self.funclet(body, inst, pad, rest);
            }
            (_, []) => {}
            _ => self.typed_list(" ", body, operands, ""),
        }
    }

    fn alloca(&mut self, body: &Body, inst: &Inst, count: Value) {
        self.text_if(inst.detail & Inst::IN_ALLOCA != 0, " inalloca");
        self.text_if(inst.detail & Inst::SWIFT_ERROR != 0, " swifterror");
        self.type_after(" ", inst.element_type());
        if self.module.as_int(count) != Some(1) || self.module.type_of(body, count) != Type::I32 {
            self.typed(", ", body, count);
        }
        self.text(", align ");
        self.number(inst.align());
        if let Some(space @ 1..) = self.module.types.space(inst.ty) {
            self.address_space(", ", space);
        }
    }

    fn access(&mut self, body: &Body, inst: &Inst, operands: &[Value]) {
        let access = inst.access();
        self.text_if(
            matches!(inst.op, Op::Load | Op::Store) && access.ordering != Ordering::NotAtomic,
            " atomic",
        );
        self.text_if(access.weak, " weak");
        self.text_if(access.volatile, " volatile");
        match inst.op {
            Op::Load => self.list(" ", [inst.ty], ",", Self::ty),
            Op::AtomicRmw => self.list(" ", [access.operation.name()], "", Self::text),
            _ => {}
        }
        if inst.op != Op::Fence {
            self.typed_list(" ", body, operands, "");
        }
        if access.scope != 0 {
            self.list(
                " syncscope(",
                [self.module.sync_scope_name(access.scope)],
                ")",
                Self::quoted_symbol,
            );
        }
        for ordering in [access.ordering, access.failure_ordering] {
            self.text_if(ordering != Ordering::NotAtomic, " ");
            self.text(ordering.name());
        }
        if inst.op != Op::Fence {
            self.text(", align ");
            self.number(inst.align());
        }
    }

    fn call(&mut self, body: &Body, call: Value) {
        let (module, operands) = (self.module, body.operands(call));
        let (site, callee, arguments) = (
            module.call_site(&body[call]),
            body.callee(call),
            module.arguments(body, call),
        );
        let (result, parameters, variadic) =
            module
                .types
                .signature(site.signature)
                .unwrap_or((body[call].ty, &[], false));
        self.convention(site.convention);
        self.attributes(site.attributes, Slot::Return);
        let space = module
            .types
            .space(module.type_of(body, callee))
            .unwrap_or(0);
        if space != 0 || module.layout.program_space != 0 {
            self.address_space(" ", space);
        }
        self.type_after(" ", if variadic { site.signature } else { result });
        self.text(" ");
        self.value(callee);
        self.list(
            "(",
            arguments.iter().enumerate(),
            "",
            |printer, (index, &argument)| {
                printer.text_if(
                    parameters.get(index) == Some(&Type::METADATA) && argument.as_meta().is_none(),
                    "metadata ",
                );
                printer.ty(module.type_of(body, argument));
                printer.attributes(site.attributes, Slot::Param(index));
                printer.text(" ");
                printer.value(argument);
            },
        );
        // Only a variadic caller can make such a call, and it forwards what it was given.
        self.close_parameters(
            arguments.len(),
            variadic && site.tail == ferrocast_ir::TailKind::MustTail,
        );
        self.attribute_group(site.attributes);

        let (bundles, mut rest) = (
            &module.indices[site.bundles],
            &operands[arguments.len()..operands.len() - 1],
        );
        if !bundles.is_empty() {
            self.list(" [ ", bundles.chunks_exact(2), " ]", |printer, bundle| {
                let inputs;
                (inputs, rest) = rest.split_at(bundle[1] as usize);
                printer.quoted_symbol(Symbol(bundle[0]));
                printer.typed_list("(", body, inputs, ")");
            });
        }
        if let [normal, others @ ..] = rest {
            self.typed("\n          to ", body, *normal);
            match body[call].op {
                Op::Invoke => self.typed_list(" unwind ", body, others, ""),
                _ => self.typed_list(" [", body, others, "]"),
            }
        }
    }

    fn landing_pad(&mut self, body: &Body, inst: &Inst, clauses: &[Value]) {
        self.type_after(" ", inst.ty);
        self.text_if(inst.detail == 1, "\n          cleanup");
        for &clause in clauses {
            let is_filter = matches!(
                self.module.types[self.module.type_of(body, clause)],
                TypeKind::Array { .. }
            );
            self.typed(
                if is_filter {
                    "\n          filter "
                } else {
                    "\n          catch "
                },
                body,
                clause,
            );
        }
    }

    fn funclet(&mut self, body: &Body, inst: &Inst, pad: Value, rest: &[Value]) {
        self.text(if matches!(inst.op, Op::CatchRet | Op::CleanupRet) {
            " from "
        } else {
            " within "
        });
        self.value(pad);
        let unwind = match inst.op {
            Op::CatchRet => return self.typed_list(" to ", body, rest, ""),
            Op::CleanupRet => rest,
            Op::CatchSwitch => {
                let (handlers, unwind) =
                    rest.split_at(rest.len().saturating_sub(inst.detail.into()));
                self.typed_list(" [", body, handlers, "]");
                unwind
            }
            _ => return self.typed_list(" [", body, rest, "]"),
        };
        self.typed_list(
            " unwind ",
            body,
            unwind,
            if unwind.is_empty() { "to caller" } else { "" },
        );
    }

    fn debug_record(&mut self, body: &Body, record: Value) {
        let (inst, kind) = (&body[record], body[record].record_kind());
        let (fixed, values) = body.operands(record).split_at(kind.fixed_operands());
        let operand = |printer: &mut Self, &value: &Value| match value.kind() {
            ValueKind::Meta(meta) => printer.metadata(meta),
            // A record does not keep its value alive.
            ValueKind::Local(_) if printer.labels.values[value.index()] == Label::Missing => {
                printer.list("", [body[value].ty], " poison", Self::ty);
            }
            _ => printer.typed("", body, value),
        };
        self.list("    #dbg_", [kind.name()], "(", Self::text);
        if inst.has_argument_list() {
            self.list("!DIArgList(", values, "), ", operand);
        } else if kind != RecordKind::Label {
            self.list("", values, ", ", operand);
        }
        self.list("", fixed, ", ", operand);
        self.metadata(inst.location);
        self.text(")\n");
    }
}
