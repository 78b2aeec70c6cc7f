//! Promises about calls that no run is checked against. The target may make only the source's.

use super::Call;
use crate::run::promises::unmodelled;
use crate::run::{Claim, Run};
use crate::value::Lane;
use ferrocast_ir::{AttributeKind, AttributeList, MemoryEffects, Module, Op, Slot};
use ferrocast_smt::Term;

impl Call<'_> {
    /// What the call itself says of its callee.
    pub(super) fn promises(&self, module: &Module) -> Vec<String> {
        self.promises_in(module, self.lists[0])
    }

    fn promises_in(&self, module: &Module, list: AttributeList) -> Vec<String> {
        use AttributeKind::*;
        let of_function = [NoUnwind, NoFree, NoSync, Speculatable, Memory];
        let of_value = [
            NoAlias,
            Captures,
            ReadNone,
            ReadOnly,
            WriteOnly,
            Returned,
            NoFree,
            Writable,
            DeadOnReturn,
            Initializes,
        ];
        let mut all = unmodelled(module, list, Slot::Function, &of_function);
        for slot in (0..self.arguments.len())
            .map(Slot::Param)
            .chain([Slot::Return])
        {
            all.extend(unmodelled(module, list, slot, &of_value));
        }
        all
    }
}

impl Run<'_> {
    /// What a call need not promise, because its callee or its caller does.
    pub(super) fn granted(&self, call: &Call) -> Vec<String> {
        use AttributeKind::*;
        let inherited: &[_] = match call.inst.op {
            Op::Invoke => &[NoSync],
            _ => &[NoSync, NoUnwind],
        };
        let mut all = call.promises_in(self.module, call.lists[1]);
        all.extend(unmodelled(
            self.module,
            self.function.attributes,
            Slot::Function,
            inherited,
        ));
        all
    }

    /// For a call that is no event, and is made on `condition`.
    pub(super) fn claim_promises(
        &mut self,
        call: &Call,
        mut promises: Vec<String>,
        condition: Term,
    ) {
        if promises.is_empty() {
            return;
        }
        // Two modules may declare the callee differently.
        if !self.world.compares_modules {
            let granted = self.granted(call);
            promises.retain(|promise| !granted.contains(promise));
        }
        let arguments = call.arguments.iter().flatten().map(|lane| lane.bits);
        let subject = Term::concat(&Vec::from_iter(arguments.chain([Term::truth(true)])));
        self.claims.extend(promises.iter().map(|promise| Claim {
            condition,
            name: format!("{promise} on a call of `{}`", call.name),
            subject,
        }));
    }

    /// Something with these effects might break what the function's `memory` promises.
    pub(in crate::run) fn claim_effects(&mut self, effects: MemoryEffects) {
        let allowed = self.module.attributes.memory(self.function.attributes);
        if allowed.intersect(effects) != effects {
            let what =
                "whether a callee or a volatile or atomic access keeps the promises of `memory`";
            let name = format!("{what} ({})", allowed.0);
            self.claim(self.state.path, name, self.state.time, what);
        }
    }

    /// A callee might break what the target, but not the source, promises of a parameter.
    pub(in crate::run) fn claim_about_parameter(&mut self, pointer: Lane, is_promised: Term) {
        if !is_promised.is_zero() {
            self.claims.push(Claim {
                condition: self.state.path & is_promised,
                name: "the attributes of a parameter that is passed on".to_owned(),
                subject: Term::concat(&[pointer.source().tags, pointer.object()]),
            });
        }
    }
}
