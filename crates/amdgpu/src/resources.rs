//! Adds what callees need to what each function needs itself.

use crate::unit::Unit;
use ferrocast_hsaco::Resources;
use ferrocast_ir::{GlobalId, Groups};

/// What a function of another module may use: all that a group of 1024 allows.
fn unknown_callee(unit: &Unit) -> Resources {
    Resources {
        sgprs: unit.chip.sgprs.into(),
        vgprs: crate::settings::vgprs_for(&unit.chip, 1024, 1),
        uses_vcc: true,
        ..Resources::default()
    }
}

fn include(own: &mut Resources, callee: &Resources) {
    own.sgprs = own.sgprs.max(callee.sgprs);
    own.vgprs = own.vgprs.max(callee.vgprs);
    own.agprs = own.agprs.max(callee.agprs);
    own.uses_vcc |= callee.uses_vcc;
    own.dynamic_stack |= callee.dynamic_stack;
}

/// `own` has each function, whether it is callable, and what its own code needs.
pub fn with_callees(
    unit: &Unit,
    own: &[(GlobalId, bool, Resources)],
) -> Vec<(GlobalId, Resources)> {
    let mut totals = vec![Resources::default(); unit.symbols.len()];
    let (mut waiting, mut calls) = (vec![0; totals.len()], Vec::new());
    // An indirect or recursive call may reach any callable function, to any depth.
    let mut any = Resources {
        dynamic_stack: true,
        ..Resources::default()
    };
    for &(id, is_callable, resources) in own {
        totals[id.index()] = resources;
        waiting[id.index()] = unit.survey[id].callees.len();
        calls.extend(unit.survey[id].callees.iter().map(|callee| (callee.0, id)));
        if is_callable {
            include(&mut any, &resources);
            any.scratch_size = any.scratch_size.max(resources.scratch_size);
        }
        if unit.survey[id].calls_outside {
            include(&mut any, &unknown_callee(unit));
        }
    }
    let callers = Groups::new(totals.len(), &calls);
    let total = |totals: &[Resources], id: GlobalId, is_recursive: bool| {
        let (summary, mut total, mut deepest) = (&unit.survey[id], totals[id.index()], 0);
        let is_open = is_recursive || summary.calls_indirectly || summary.calls_outside;
        for callee in summary
            .callees
            .iter()
            .map(|callee| &totals[callee.index()])
            .chain(is_open.then_some(&any))
        {
            include(&mut total, callee);
            deepest = deepest.max(callee.scratch_size);
        }
        total.scratch_size = total.scratch_size.saturating_add(deepest);
        total
    };
    let mut ready: Vec<GlobalId> = own
        .iter()
        .map(|entry| entry.0)
        .filter(|id| waiting[id.index()] == 0)
        .collect();
    while let Some(id) = ready.pop() {
        totals[id.index()] = total(&totals, id, false);
        for &caller in callers.get(id.index()) {
            waiting[caller.index()] -= 1;
            ready.extend((waiting[caller.index()] == 0).then_some(caller));
        }
    }
    let finish = |&(id, ..): &(GlobalId, bool, Resources)| match waiting[id.index()] {
        0 => (id, totals[id.index()]),
        _ => (id, total(&totals, id, true)),
    };
    own.iter().map(finish).collect()
}
