//! Calls and returns, and the few library functions that the interpreter supplies.

use crate::access::Use;
use crate::memory::Role;
use crate::thread::{Frame, Operands, Status, Thread};
use crate::{Cause, Datum, Interpreter, Result, Stop, undefined, unsupported};
use ferrocast_ir::{AttributeKind, GlobalId, Inst, Intrinsic, Op, Slot, Type};

const DEEPEST_CALL: usize = 100_000;

impl<'m> Interpreter<'m> {
    /// Enters a thread's outermost function.
    pub(crate) fn start(
        &mut self,
        thread: &mut Thread<'m>,
        function: GlobalId,
        arguments: &[Datum],
    ) -> Result<()> {
        let global = &self.module[function];
        let parameters = self
            .module
            .types
            .signature(global.value_type)
            .map_or(&[][..], |signature| signature.1);
        let mut suits = parameters.len() == arguments.len();
        for (&ty, argument) in parameters.iter().zip(arguments) {
            suits &= ty == argument.ty && self.shape(ty)?.leaves.len() == argument.lanes.len();
        }
        let entered = match suits {
            true => self.enter(thread, function, arguments.into()),
            false => undefined("the arguments do not match the function's parameters"),
        };
        entered.map_err(|stop| stop.at(global.origin))
    }

    pub(crate) fn allocate_in_frame(
        &mut self,
        frame: &mut Frame,
        ty: Type,
        size: u64,
        align: u64,
    ) -> Result<Datum> {
        let space = self.space(ty);
        self.spend(size / 64)?;
        let pointer = self.create_object(space, self.stack_space(space), size, align)?;
        frame.objects.push(pointer.object);
        Ok(Datum::scalar(ty, pointer))
    }

    fn enter(
        &mut self,
        thread: &mut Thread<'m>,
        function: GlobalId,
        arguments: Operands,
    ) -> Result<()> {
        let (module, global) = (self.module, &self.module[function]);
        let Some(body) = global.body() else {
            let name = module.symbols.text(global.name);
            return unsupported(format!("calling `@{name}`, which has no body"));
        };
        if thread.frames.len() == DEEPEST_CALL {
            return unsupported(format!("calls that nest more than {DEEPEST_CALL} deep"));
        }
        let values = vec![Datum::void(); body.value_count()];
        let mut frame = Frame {
            function,
            body,
            block: body.entry(),
            position: 0,
            values,
            objects: Vec::new(),
        };
        for (index, mut argument) in arguments
            .into_iter()
            .enumerate()
            .take(body.parameter_count())
        {
            let slot = Slot::Param(index);
            if let Some(ty) = module
                .attributes
                .ty(global.attributes, slot, AttributeKind::ByVal)
            {
                let align = module
                    .attributes
                    .int(global.attributes, slot, AttributeKind::Align);
                let size = module.alloc_size(ty);
                let bytes = self.access(&argument, size, 1, Use::Read)?.to_vec();
                argument = self.allocate_in_frame(
                    &mut frame,
                    argument.ty,
                    size,
                    align.unwrap_or(module.abi_align(ty)),
                )?;
                self.memory[argument.first().object].bytes = bytes;
            }
            self.apply_attributes(global.attributes, slot, &mut argument)?;
            frame.values[index] = argument;
        }
        thread.frames.push(frame);
        Ok(())
    }

    pub(crate) fn leave(&mut self, thread: &mut Thread<'m>, mut result: Datum) -> Result<()> {
        let frame = thread.frames.pop().expect("a running thread has a frame");
        frame
            .objects
            .iter()
            .for_each(|&object| self.memory.free(object));
        let attributes = self.module[frame.function].attributes;
        if self
            .module
            .attributes
            .has_function(attributes, AttributeKind::NoReturn)
        {
            return undefined("a `noreturn` function returns");
        }
        self.apply_attributes(attributes, Slot::Return, &mut result)?;
        if thread.frames.is_empty() {
            thread.status = Status::Finished(result);
            return Ok(());
        }
        self.finish_call(thread, result)
    }

    /// Gives the call that the thread stands at its result, and moves past it.
    pub(crate) fn finish_call(&mut self, thread: &mut Thread<'m>, mut result: Datum) -> Result<()> {
        let frame = thread.frame();
        let (call, inst) = (frame.current(), frame.inst());
        if result.ty != inst.ty || result.lanes.len() != self.shape(inst.ty)?.leaves.len() {
            return unsupported("a built-in function with this result type");
        }
        self.apply_attributes(
            self.module.call_site(inst).attributes,
            Slot::Return,
            &mut result,
        )?;
        self.apply_metadata(inst.attachments, &mut result)?;
        result.lanes = result
            .lanes
            .into_iter()
            .map(|lane| self.restrict(inst.flags, inst.ty, lane))
            .collect();
        frame.values[call.index()] = result;
        match (inst.op, frame.body.operands(call)) {
            (Op::Invoke, [.., normal, _, _]) => self.jump(frame, normal.block())?,
            _ => frame.position += 1,
        }
        Ok(())
    }

    pub(crate) fn execute_call(&mut self, thread: &mut Thread<'m>, inst: &Inst) -> Result<()> {
        let (module, frame) = (self.module, thread.frame());
        let (call, site) = (frame.current(), module.call_site(inst));
        let pointer = self.evaluate(frame, frame.body.callee(call))?;
        self.rely_on(pointer.first(), "a callee")?;
        let target = self.locate(pointer.first(), self.space(pointer.ty));
        let Some((Role::Function(callee), 0)) =
            target.map(|(object, offset)| (self.memory[object].role, offset))
        else {
            return undefined("the callee is not a function");
        };
        let global = &module[callee];
        if global.value_type != site.signature {
            return undefined("a call's type differs from its callee's");
        }
        let mut arguments = self.evaluate_all(frame, module.arguments(frame.body, call))?;
        for (index, argument) in arguments.iter_mut().enumerate() {
            self.apply_attributes(site.attributes, Slot::Param(index), argument)?;
        }
        let name = str::from_utf8(module.name_of(callee)).unwrap_or_default();
        let is_empty = |one: &Datum| one.lanes.is_empty() && module.types.is_aggregate(one.ty);
        let result = match global.intrinsic {
            // Nothing has checked the signatures of these.
            Some(Intrinsic::Other) if arguments.iter().any(is_empty) => {
                return unsupported(format!("`{name}` with an empty argument"));
            }
            Some(Intrinsic::Other) if let Some(name) = name.strip_prefix("llvm.amdgcn.") => {
                return self.amdgcn_call(thread, name, inst, arguments);
            }
            Some(Intrinsic::Other) if let Some(name) = name.strip_prefix("llvm.spv.") => {
                return self.spv_call(thread, name, inst, arguments);
            }
            Some(Intrinsic::Other) => match name.strip_prefix("llvm.nvvm.") {
                Some(name) => return self.nvvm_call(thread, name, inst, arguments),
                None => self.unlisted_intrinsic(name, inst, &arguments)?,
            },
            Some(intrinsic) => self.intrinsic(frame, intrinsic, inst, &arguments)?,
            None => match self
                .library_call(name, inst.ty, &arguments)
                .filter(|_| global.body().is_none())
            {
                Some(function) => function(self, inst.ty, &arguments)?,
                None => return self.enter(thread, callee, arguments),
            },
        };
        self.finish_call(thread, result)
    }

    fn library_call(
        &self,
        name: &str,
        ty: Type,
        arguments: &[Datum],
    ) -> Option<LibraryFunction<'m>> {
        let takes_scalar = matches!(arguments, [argument] if argument.lanes.len() == 1);
        Some(match name {
            "malloc" if takes_scalar && self.module.types.space(ty).is_some() => Self::malloc,
            "free" if takes_scalar => Self::free,
            "abort" | "__assertfail" | "__assert_fail" => {
                |_, _, _| Err(Stop::new(Cause::Trap, "a failed assertion or `abort`"))
            }
            _ => return None,
        })
    }

    fn malloc(&mut self, ty: Type, arguments: &[Datum]) -> Result<Datum> {
        let (space, size) = (self.space(ty), arguments[0].first());
        self.rely_on(size, "the size of an allocation")?;
        let pointer = self.create_object(space, self.heap_space(space), size.low() as u64, 16)?;
        self.memory[pointer.object].role = Role::Heap;
        Ok(Datum::scalar(ty, pointer))
    }

    fn free(&mut self, _: Type, arguments: &[Datum]) -> Result<Datum> {
        let pointer = arguments[0].first();
        self.rely_on(pointer, "a freed pointer")?;
        match self.locate(pointer, self.space(arguments[0].ty)) {
            Some((object, 0)) if self.memory[object].role == Role::Heap => self.memory.free(object),
            _ if pointer.is_true() => {
                return undefined("freeing something that `malloc` did not give");
            }
            _ => {}
        }
        Ok(Datum::void())
    }
}

type LibraryFunction<'m> = fn(&mut Interpreter<'m>, Type, &[Datum]) -> Result<Datum>;
