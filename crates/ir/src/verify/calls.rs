//! Calls: arguments, inline assembly, intrinsics, operand bundles and `musttail`.

use super::operations::wrong_operands;
use super::{Check, Verifier};
use crate::{
    AttributeKind, Body, CallSite, ConstKind, Global, GlobalId, InlineAsm, Intrinsic, Op, Slot,
    TailKind, Type, TypeKind, Value,
};

/// Bundles of which a call may have only one.
const UNIQUE_BUNDLES: [&str; 10] = [
    "deopt",
    "funclet",
    "gc-transition",
    "cfguardtarget",
    "preallocated",
    "gc-live",
    "clang.arc.attachedcall",
    "ptrauth",
    "kcfi",
    "convergencectrl",
];

impl Verifier<'_> {
    pub(super) fn call(
        &mut self,
        function: &Global,
        body: &Body,
        call: Value,
        types: &[Type],
    ) -> Check {
        let (module, inst, callee) = (self.module, &body[call], body.callee(call));
        let site = module.call_site(inst);
        let Some((result, parameters, variadic)) = self.types.signature(site.signature) else {
            return Err("a call needs a function type".into());
        };
        let (callee_type, types) = (types[types.len() - 1], &types[..types.len() - 1]);
        require!(self.is_pointer(callee_type), "the callee must be a pointer");
        let labels = types
            .iter()
            .rev()
            .take_while(|&&ty| ty == Type::LABEL)
            .count();
        let types = &types[..types.len() - labels];
        let bundled = module.indices[site.bundles].iter().skip(1).step_by(2);
        let count = types.len().checked_sub(bundled.sum::<u32>() as usize);
        let has_targets = match inst.op {
            Op::Call => labels == 0,
            Op::Invoke => labels == 2,
            _ => labels > 0,
        };
        let Some(count) = count.filter(|_| has_targets && !types.contains(&Type::LABEL)) else {
            return Err(wrong_operands(inst.op));
        };
        let arguments = &body.operands(call)[..count];
        let passes = |((&expected, &found), argument): ((&Type, &Type), &Value)| {
            expected == found || expected == Type::METADATA && argument.is_local()
        };
        require!(
            result == inst.ty
                && (count == parameters.len() || variadic && count > parameters.len())
                && parameters.iter().zip(types).zip(arguments).all(passes),
            "the arguments and result do not fit the called type"
        );
        if variadic || !std::mem::replace(&mut self.seen_sites[inst.aux as usize], true) {
            let all = [parameters, &types[parameters.len()..count]].concat();
            self.attribute_list(site.attributes, result, &all)?;
        }
        if site.bundles != crate::Indices::EMPTY {
            self.bundles(site, &body.operands(call)[count..], &types[count..])?;
        }
        if site.tail == TailKind::MustTail {
            self.must_tail(function, site)?;
        }
        match module.const_kind(callee) {
            Some(&ConstKind::Global(id))
                if module[id].intrinsic.is_some() && module[id].function().is_some() =>
            {
                return self.intrinsic_call(id, body, call, arguments);
            }
            Some(ConstKind::InlineAsm(assembly)) => {
                if self.seen_assembly.insert((assembly.constraints, inst.aux)) || labels > 0 {
                    let labels = if inst.op == Op::CallBr { labels - 1 } else { 0 };
                    self.assembly(assembly, site, labels)?;
                }
                require!(
                    assembly.signature == site.signature,
                    "the assembly has another type"
                );
            }
            _ => {
                require!(inst.op != Op::CallBr, "`callbr` must call inline assembly");
                callee
                    .as_const()
                    .map_or(Ok(()), |callee| self.constant(callee))?;
            }
        }
        require!(
            !parameters.contains(&Type::METADATA) && !types[..count].contains(&Type::METADATA),
            "only an intrinsic takes metadata"
        );
        require!(
            module.as_global(callee).is_some()
                || result != Type::TOKEN && !parameters.contains(&Type::TOKEN),
            "only an intrinsic takes or gives a token"
        );
        Ok(())
    }

    fn intrinsic_call(&self, id: GlobalId, body: &Body, call: Value, arguments: &[Value]) -> Check {
        let (module, inst) = (self.module, &body[call]);
        let (callee, name) = (&module[id], module.name_of(id).escape_ascii());
        require!(
            callee.value_type == module.call_site(inst).signature,
            "`@{name}` is declared with another type"
        );
        let intrinsic = callee.intrinsic.unwrap_or(Intrinsic::Other);
        require!(
            inst.op == Op::Call || matches!(intrinsic, Intrinsic::Other | Intrinsic::DoNothing),
            "`@{name}` cannot be invoked"
        );
        let sets = module.attributes.sets(callee.attributes).iter().skip(2);
        let marked = sets.enumerate().filter_map(|(index, &set)| {
            (module.attributes.mask(set) & AttributeKind::ImmArg.bit() != 0).then_some(index)
        });
        for index in marked.chain(intrinsic.immediate_arguments()) {
            let kind = arguments
                .get(index)
                .and_then(|&argument| module.const_kind(argument));
            require!(
                matches!(
                    kind,
                    Some(ConstKind::Int(_) | ConstKind::WideInt(_) | ConstKind::Float(_))
                ),
                "argument {} of `@{name}` must be a constant number",
                index + 1
            );
        }
        let at_most =
            |index: usize, most| module.as_int(arguments[index]).is_some_and(|n| n <= most);
        let lane_bits = |ty| self.types.int_bits(self.types.scalar(ty)).unwrap_or(0);
        let first = arguments
            .first()
            .map_or(Type::VOID, |&a| module.type_of(body, a));
        let same_lanes = |a, b| self.types.vector_shape(a) == self.types.vector_shape(b);
        use Intrinsic::*;
        let fits = match intrinsic {
            Prefetch => at_most(1, 1) && at_most(2, 3) && at_most(3, 1),
            IsFpClass => at_most(1, 1023),
            BSwap => lane_bits(inst.ty) % 16 == 0,
            SCmp | UCmp => lane_bits(inst.ty) >= 2 && same_lanes(inst.ty, first),
            LRound | LLRound | LRint | LLRint | FpToSiSat | FpToUiSat => same_lanes(inst.ty, first),
            Ldexp => same_lanes(first, module.type_of(body, arguments[1])),
            PowI => {
                let exponent = module.type_of(body, arguments[1]);
                self.is_integer(exponent) || same_lanes(first, exponent)
            }
            Frexp => self
                .types
                .member(inst.ty, 1)
                .is_some_and(|ty| same_lanes(first, ty)),
            PtrMask => {
                let mask = module.type_of(body, arguments[1]);
                let space = self.types.space(self.types.scalar(first)).unwrap_or(0);
                same_lanes(first, mask)
                    && lane_bits(mask) == module.layout.pointer(space).index_bits
            }
            ReduceFAdd | ReduceFMul | ReduceFMax | ReduceFMin | ReduceFMaximum | ReduceFMinimum => {
                self.holds_floats(inst.ty)
            }
            _ if (ReduceAdd..=ReduceUMin).contains(&intrinsic) => self.is_integer(inst.ty),
            MaskedGather => same_lanes(inst.ty, first),
            MaskedScatter => same_lanes(first, module.type_of(body, arguments[1])),
            LifetimeStart | LifetimeEnd => {
                intrinsic
                    .checked_overloads(module, callee.value_type)
                    .is_some()
                    && (body.is(arguments[0], Op::Alloca) || module.is_poison(arguments[0]))
            }
            NoAliasScopeDecl => {
                let scopes = arguments[0]
                    .as_meta()
                    .and_then(|list| module.metadata.as_tuple(list));
                scopes.is_some_and(|scopes| scopes.len() == 1)
            }
            _ => true,
        };
        require!(fits, "`@{name}` cannot take these arguments");
        Ok(())
    }

    /// Compares the constraints of inline assembly with the call.
    fn assembly(&self, assembly: &InlineAsm, site: &CallSite, targets: usize) -> Check {
        let (result, parameters, variadic) = self
            .types
            .signature(site.signature)
            .expect("checked by the caller");
        require!(!variadic, "inline assembly cannot be variadic");
        let text = &self.module.symbols[assembly.constraints];
        let (mut outputs, mut inputs, mut labels, mut stage) = (0, 0, 0, 0);
        for constraint in text
            .split(|&byte| byte == b',')
            .filter(|_| !text.is_empty())
        {
            let (own_stage, is_indirect) = match constraint {
                [] | [b'=' | b'~' | b'!'] => return Err("a constraint is empty".into()),
                [b'=', second, ..] => (0, *second == b'*'),
                [b'!', ..] => (2, false),
                [b'~', ..] => (3, false),
                [first, ..] => (1, *first == b'*'),
            };
            require!(
                own_stage >= stage || (own_stage, stage) == (1, 2),
                "constraints must list outputs, then inputs and labels, then clobbers"
            );
            stage = own_stage;
            if own_stage == 1 || is_indirect {
                let attributes = &self.module.attributes;
                require!(
                    attributes.has_param(site.attributes, inputs, AttributeKind::ElementType)
                        == is_indirect,
                    "exactly the operands of indirect constraints need `elementtype`"
                );
                inputs += 1;
            }
            outputs += u64::from(own_stage == 0 && !is_indirect);
            labels += usize::from(own_stage == 2);
        }
        let results = match self.types[result] {
            TypeKind::Void => Some(0),
            TypeKind::Struct { .. } => self.types.member_count(result).filter(|&count| count > 1),
            _ => Some(1),
        };
        require!(
            results == Some(outputs),
            "the output constraints do not fit the result"
        );
        require!(
            inputs == parameters.len(),
            "the input constraints do not fit the arguments"
        );
        require!(
            labels == targets,
            "the label constraints do not fit the indirect targets"
        );
        Ok(())
    }

    fn bundles(&self, site: &CallSite, mut operands: &[Value], mut types: &[Type]) -> Check {
        let mut seen = 0u32;
        for bundle in self.module.indices[site.bundles].chunks_exact(2) {
            let (tag, count) = (
                self.module.symbols.text(crate::Symbol(bundle[0])),
                bundle[1] as usize,
            );
            let bit = UNIQUE_BUNDLES
                .iter()
                .position(|&name| name == tag)
                .map_or(0, |at| 1 << at);
            require!(seen & bit == 0, "a call may have only one `{tag}` bundle");
            seen |= bit;
            let fits = match (&*tag, &types[..count]) {
                ("kcfi", [Type::I32]) | ("ptrauth", [Type::I32, Type::I64]) => {
                    self.is_integer_constant(operands[0])
                }
                ("funclet" | "preallocated" | "convergencectrl", found) => *found == [Type::TOKEN],
                ("cfguardtarget", found) => found.len() == 1,
                (tag, _) => !matches!(tag, "kcfi" | "ptrauth"),
            };
            require!(fits, "the `{tag}` bundle has the wrong operands");
            (operands, types) = (&operands[count..], &types[count..]);
        }
        Ok(())
    }

    fn must_tail(&self, function: &Global, site: &CallSite) -> Check {
        const PASSING: [AttributeKind; 9] = {
            use AttributeKind::*;
            [
                StructRet,
                ByVal,
                InAlloca,
                InReg,
                SwiftSelf,
                SwiftAsync,
                SwiftError,
                Preallocated,
                ByRef,
            ]
        };
        // `tailcc` and `swifttailcc` let the callee take other arguments.
        let is_flexible = matches!(site.convention.0, 18 | 20);
        require!(
            function
                .function()
                .is_some_and(|f| f.convention == site.convention),
            "`musttail` needs the caller's calling convention"
        );
        let signatures = [function.value_type, site.signature].map(|ty| self.types.signature(ty));
        let [Some(caller), Some(callee)] = signatures else {
            return Ok(());
        };
        require!(
            caller.0 == callee.0 && caller.2 == callee.2 && !(is_flexible && caller.2),
            "`musttail` needs the caller's result, and to be variadic only if that may be"
        );
        let attributes = &self.module.attributes;
        let passes_alike = |index| {
            let find = |list, kind| attributes.find(list, Slot::Param(index), kind);
            (PASSING.iter())
                .all(|&kind| find(function.attributes, kind) == find(site.attributes, kind))
        };
        require!(
            is_flexible
                || caller.1.len() != callee.1.len()
                || (0..caller.1.len()).all(passes_alike),
            "`musttail` must pass its arguments as the caller's are passed"
        );
        Ok(())
    }
}
