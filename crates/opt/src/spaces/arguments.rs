//! Carries spaces from the arguments of calls to the parameters of internal functions.

use super::{Inference, Space};
use crate::inline::callees_first;
use ferrocast_ir::{Const, GlobalId, Module, Op, Value};

#[derive(Default)]
struct Callee {
    /// The functions that call it and have not yet been visited.
    awaited: Vec<GlobalId>,
    /// Whether it can be reached in any other way than by a direct call.
    is_open: bool,
    spaces: Vec<Space>,
}

pub struct Arguments(Vec<Callee>);

impl Arguments {
    /// Also gives the order in which to visit the module's functions.
    pub fn callers_first(module: &Module) -> (Vec<GlobalId>, Self) {
        let is_internal = |id: GlobalId| {
            module[id].linkage.is_local() && module[id].body().is_some() && !module[id].is_kernel()
        };
        if !module.globals().any(|(id, _)| is_internal(id)) {
            return (module.defined_functions(), Self(Vec::new()));
        }
        let callee = |at| Callee {
            is_open: !is_internal(GlobalId(at)),
            ..Callee::default()
        };
        let mut callees: Vec<Callee> = (0..module.global_count() as u32).map(callee).collect();
        let parts = (0..module.constants.count() as u32)
            .flat_map(|at| module.parts(Const(at)))
            .copied();
        let held = module.globals().flat_map(|(_, global)| global.constants());
        for id in parts
            .chain(held)
            .filter_map(|constant| module.as_global(constant.into()))
        {
            callees[id.index()].is_open = true;
        }
        let mut order = callees_first(module);
        for (caller, body) in order
            .iter()
            .filter_map(|&id| Some((id, module[id].body()?)))
        {
            for user in body.instructions() {
                let direct = body
                    .is(user, Op::Call)
                    .then(|| module.direct_callee(body, user))
                    .flatten();
                let others = &body.operands(user)
                    [..body.operands(user).len() - usize::from(direct.is_some())];
                others
                    .iter()
                    .filter_map(|&operand| module.as_global(operand))
                    .for_each(|id| callees[id.index()].is_open = true);
                if let Some(callee) = direct.map(|id| &mut callees[id.index()])
                    && callee.awaited.last() != Some(&caller)
                {
                    callee.awaited.push(caller);
                }
            }
        }
        order.reverse();
        (order, Self(callees))
    }

    /// The name of the pass. With `<callers>`, its result holds only for the module's own calls.
    pub fn pass_name(&self, id: GlobalId) -> &'static str {
        let is_known = |callee: &Callee| {
            !callee.is_open
                && callee.awaited.is_empty()
                && callee
                    .spaces
                    .iter()
                    .any(|space| matches!(space, Space::Only(_)))
        };
        if self.0.get(id.index()).is_some_and(is_known) {
            "infer-address-spaces<callers>"
        } else {
            "infer-address-spaces"
        }
    }

    pub(super) fn passed_to(&mut self, id: GlobalId) -> Vec<Space> {
        let callee = self
            .0
            .get_mut(id.index())
            .filter(|callee| !callee.is_open && callee.awaited.is_empty());
        callee
            .map(|callee| std::mem::take(&mut callee.spaces))
            .unwrap_or_default()
    }

    pub(super) fn record_calls(&mut self, inference: &Inference) {
        let (module, body) = (&*inference.f.module, &*inference.f.body);
        let calls = body
            .instructions()
            .take_while(|_| !self.0.is_empty())
            .filter(|&value| body[value].op == Op::Call);
        for (call, id) in
            Vec::from_iter(calls.filter_map(|call| Some((call, module.direct_callee(body, call)?))))
        {
            let Some(callee) = self.0.get_mut(id.index()).filter(|callee| !callee.is_open) else {
                continue;
            };
            callee.awaited.pop_if(|caller| *caller == inference.f.id);
            let arguments = module.arguments(body, call);
            callee
                .spaces
                .resize(arguments.len().max(callee.spaces.len()), Space::Any);
            // The callee may add to a null, and that is an address in no window.
            let space_of = |argument: Value| inference.space_of(argument).after_offset();
            for (known, &argument) in callee.spaces.iter_mut().zip(arguments) {
                *known = known.join(space_of(argument));
            }
        }
    }
}
