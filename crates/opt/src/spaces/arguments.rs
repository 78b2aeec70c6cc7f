//! Carries spaces from the arguments of calls to the parameters of internal functions.

use super::{Inference, Space};
use crate::waves::{Waves, callees_first};
use ferrocast_ir::{Const, GlobalId, Module, Op, Value};

#[derive(Default)]
struct Callee {
    /// How many of the functions that call it have not yet been visited.
    awaited: u32,
    last_recorded: Option<GlobalId>,
    /// Whether it can be reached in any other way than by a direct call.
    is_open: bool,
    spaces: Vec<Space>,
}

pub struct Arguments(Vec<Callee>);

impl Arguments {
    /// Also gives the order in which to visit the module's functions.
    pub fn callers_first(module: &Module) -> (Waves, Self) {
        let is_internal = |id: GlobalId| {
            module[id].linkage.is_local() && module[id].body().is_some() && !module[id].is_kernel()
        };
        if !module.globals().any(|(id, _)| is_internal(id)) {
            return (
                Waves::new(module.defined_functions(), |_| 0),
                Self(Vec::new()),
            );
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
        let mut order = callees_first(module).functions;
        order.reverse();
        let (mut depths, mut last_callers) = (vec![0; callees.len()], vec![None; callees.len()]);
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
                if let Some(id) = direct.filter(|&id| is_internal(id))
                    && last_callers[id.index()].replace(caller) != Some(caller)
                {
                    callees[id.index()].awaited += 1;
                    depths[id.index()] = depths[id.index()].max(depths[caller.index()] + 1);
                }
            }
        }
        (Waves::new(order, |id| depths[id.index()]), Self(callees))
    }

    /// What the callers that have been visited pass to a function.
    pub fn passed_to(&self, id: GlobalId) -> Passed {
        let callee = self.0.get(id.index());
        let known = callee.filter(|callee| !callee.is_open && callee.awaited == 0);
        Passed {
            incoming: known.map_or(Vec::new(), |callee| callee.spaces.clone()),
            outgoing: (!self.0.is_empty()).then(Vec::new),
        }
    }

    /// Takes note of the calls of a function that has been visited.
    pub fn record(&mut self, caller: GlobalId, passed: Passed) {
        for (id, spaces) in passed.outgoing.into_iter().flatten() {
            let Some(callee) = self.0.get_mut(id.index()).filter(|callee| !callee.is_open) else {
                continue;
            };
            if callee.last_recorded.replace(caller) != Some(caller) {
                callee.awaited -= 1;
            }
            let count = spaces.len().max(callee.spaces.len());
            callee.spaces.resize(count, Space::Any);
            for (known, space) in callee.spaces.iter_mut().zip(spaces) {
                *known = known.join(space);
            }
        }
    }
}

/// The spaces of the arguments that one function gets and gives.
pub struct Passed {
    /// Empty if they are not known.
    pub(super) incoming: Vec<Space>,
    /// For each call of an internal function, if the module has such.
    outgoing: Option<Vec<(GlobalId, Vec<Space>)>>,
}

impl Passed {
    /// The name of the pass. With `<callers>`, its result holds only for the module's own calls.
    pub fn pass_name(&self) -> &'static str {
        match (self.incoming.iter()).any(|space| matches!(space, Space::Only(_))) {
            true => "infer-address-spaces<callers>",
            false => "infer-address-spaces",
        }
    }

    pub(super) fn record_calls(&mut self, inference: &Inference) {
        let (module, body) = (&*inference.f.module, &*inference.f.body);
        let Some(outgoing) = &mut self.outgoing else {
            return;
        };
        // The callee may add to a null, and that is an address in no window.
        let space_of = |&argument: &Value| inference.space_of(argument).after_offset();
        for call in body
            .instructions()
            .filter(|&value| body[value].op == Op::Call)
        {
            let callee = module.direct_callee(body, call);
            if let Some(id) = callee.filter(|&id| module[id].linkage.is_local()) {
                outgoing.push((
                    id,
                    module.arguments(body, call).iter().map(space_of).collect(),
                ));
            }
        }
    }
}
