//! Calls of functions and of intrinsics.

use super::Writer;
use super::operand::Operand;
use super::tuples::Operands;
use crate::convention::CALL;
use crate::nvvm::{Part, Passing, Template};
use crate::signature::Declared;
use ferrocast_ir::{ConstKind, Flags, GlobalId, Inst, Intrinsic, Type, Value};
use ferrocast_lower::{Machine, Operation};
use ferrocast_target::nvptx::LOCAL;
use std::sync::Arc;

impl Writer<'_> {
    pub(super) fn call(&mut self, value: Value, inst: &Inst) {
        let (callee, arguments) = (
            self.body.callee(value),
            self.module.arguments(self.body, value),
        );
        if let Some(&ConstKind::InlineAsm(assembly)) = self.module.const_kind(callee) {
            return self.inline_assembly(value, assembly, arguments);
        }
        let id = self
            .module
            .as_global(callee)
            .expect("the convention leaves only intrinsics");
        let done = match self.module[id].intrinsic {
            Some(Intrinsic::Other) if self.module.name_of(id).starts_with(CALL.as_bytes()) => {
                return self.call_function(arguments);
            }
            Some(Intrinsic::Other) | None => return self.call_template(value, id, arguments),
            Some(which) if which.is_pure() => {
                self.pure_intrinsic(value, which, inst.flags, arguments)
            }
            Some(which) => self.machine_intrinsic(value, which, arguments),
        };
        if done.is_none() {
            let name = self.module.symbols.text(self.module[id].name);
            self.refuse(format!(
                "PTX has no `{name}`; a library such as libdevice may have a function for it"
            ));
        }
    }

    fn pure_intrinsic(
        &mut self,
        value: Value,
        which: Intrinsic,
        flags: Flags,
        arguments: &[Value],
    ) -> Option<()> {
        let ty = self.body[value].ty;
        self.unit
            .chip
            .supports(self.module, Operation::Intrinsic(which), flags, ty)
            .then_some(())?;
        match self.module.types.int_bits(ty) {
            Some(_) => self.integer_intrinsic(value, which, arguments),
            None => self.float_intrinsic(value, which, arguments),
        }
    }

    fn machine_intrinsic(
        &mut self,
        value: Value,
        which: Intrinsic,
        arguments: &[Value],
    ) -> Option<()> {
        match which {
            Intrinsic::Trap | Intrinsic::UbsanTrap => self.emit(&["trap"], &[]),
            Intrinsic::DebugTrap => self.emit(&["brkpt"], &[]),
            Intrinsic::ReadCycleCounter | Intrinsic::ReadSteadyCounter => {
                let result = self.result(value);
                self.out.put("\tmov.u64 ");
                self.print(result);
                self.out.put(if which == Intrinsic::ReadCycleCounter {
                    ", %clock64;\n"
                } else {
                    ", %globaltimer;\n"
                });
            }
            Intrinsic::StackSave => {
                self.require("`llvm.stacksave`", 52, 73);
                let class = self.class_of(value);
                let mut top = self.compute(class, &["stacksave", class.integer(false)], &[]);
                if self.space(value) != LOCAL {
                    top = self.cross_window(top, LOCAL, "cvta");
                }
                self.places[value.index()] = Some(top);
            }
            Intrinsic::StackRestore => {
                self.require("`llvm.stackrestore`", 52, 73);
                let (class, mut top) = (
                    self.class_of(arguments[0]),
                    self.register(arguments[0]).into(),
                );
                if self.space(arguments[0]) != LOCAL {
                    top = self.cross_window(top, LOCAL, "cvta.to");
                }
                self.emit(&["stackrestore", class.integer(false)], &[top]);
            }
            _ => return None,
        }
        Some(())
    }

    fn call_function(&mut self, operands: &[Value]) {
        let (callee, arguments) = (operands[0], &operands[2..]);
        let result = (operands[1] != callee).then_some(operands[1]);
        let is_direct = self.module.types.space(self.ty(callee)).is_some();
        let prototype = (!is_direct).then(|| self.prototype(result, arguments));
        let target = if is_direct {
            Operand::Variable(callee)
        } else {
            self.register(callee).into()
        };
        self.out
            .put(if is_direct { "\tcall.uni " } else { "\tcall " });
        if let Some(result) = result {
            self.out.put("(");
            self.print(Operand::Variable(result));
            self.out.put("), ");
        }
        self.print(target);
        self.out.put(", (");
        for (at, &argument) in arguments.iter().enumerate() {
            self.out.put(if at == 0 { "" } else { ", " });
            self.print(Operand::Variable(argument));
        }
        self.out.put(")");
        if let Some(prototype) = prototype {
            self.out.put(", ");
            self.print(prototype);
        }
        self.out.put(";\n");
    }

    fn prototype(&mut self, result: Option<Value>, arguments: &[Value]) -> Operand {
        let label = self.new_label();
        self.print(label);
        self.out.put(": .callprototype ");
        for (variables, after) in [(result.as_slice(), ") _ "), (arguments, ");\n")] {
            self.out.put("(");
            for (at, &variable) in variables.iter().enumerate() {
                let declared = Declared {
                    ty: self.body[variable].element_type(),
                    align: self.body[variable].align(),
                };
                declared.write(
                    self.module,
                    self.out.put(if at == 0 { "" } else { ", " }),
                    |out| _ = out.put("_"),
                );
            }
            self.out.put(after);
        }
        label
    }

    fn template(&mut self, id: GlobalId) -> Result<Arc<Template>, String> {
        if let Some(known) = self.templates.get(&id) {
            return Ok(known.clone());
        }
        let template = Arc::new(Template::find(self.module, id, &mut self.chip)?);
        self.templates.insert(id, template.clone());
        Ok(template)
    }

    fn call_template(&mut self, value: Value, id: GlobalId, arguments: &[Value]) {
        let template = match self.template(id) {
            Ok(_) if self.module.direct_callee(self.body, value).is_none() => {
                return self.refuse("this call does not have the type of its intrinsic");
            }
            Ok(template) => template,
            Err(message) => return self.refuse(message),
        };
        let ty = self.body[value].ty;
        let mut operands = Operands::new();
        if self.module.types.is_aggregate(ty) {
            operands.extend(
                template
                    .results
                    .iter()
                    .map(|&class| self.fresh(class).into()),
            );
            self.places[value.index()] = Some(self.tuple(&operands));
        } else if ty != Type::VOID {
            operands.push(self.result(value));
        }
        for (&argument, passing) in arguments.iter().zip(&template.parameters) {
            operands.push(match passing {
                Passing::Any => self.source(argument),
                Passing::Register => self.register(argument).into(),
                Passing::Literal if argument.is_const() => self.raw(argument),
                Passing::Literal => {
                    return self.refuse("an argument of this intrinsic must be a constant");
                }
            });
        }
        let is_zero = |at: usize| operands[at] == Operand::Integer(0);
        if let Some((_, refusal)) = template.forbidden.as_ref().filter(|it| !is_zero(it.0)) {
            return self.refuse(refusal);
        }
        self.out.put("\t");
        let mut parts = template.parts.iter();
        while let Some(part) = parts.next() {
            match part {
                Part::Text(text) => _ = self.out.put(text),
                Part::Operand(at) => self.print(operands[*at]),
                Part::Optional { flag, length } if is_zero(*flag) => _ = parts.nth(length - 1),
                Part::Optional { .. } => {}
            }
        }
        self.out.put(if self.out.0.ends_with(b"; }") {
            "\n"
        } else {
            ";\n"
        });
    }
}
