//! Makes a failing case small, by edits after which it still is well defined and fails alike.

use crate::case::{Case, Failure, Subject, Trial, kernel_of};
use crate::compiler;
use ferrocast_ir::{
    Block, Body, Cfg, ConstKind, Flags, GlobalId, Intrinsic, Module, Op, Substitution, Type, Value,
};

const MOST_ATTEMPTS: u32 = 4000;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Edit {
    /// Removes this many stores and calls without a result.
    RemoveEffects(usize),
    KeepEdge(usize),
    UseOperand(usize),
    UseConstant(u128),
    DropFlags,
}

const EDITS: [Edit; 11] = [
    Edit::RemoveEffects(32),
    Edit::RemoveEffects(6),
    Edit::KeepEdge(0),
    Edit::KeepEdge(1),
    Edit::RemoveEffects(1),
    Edit::UseConstant(0),
    Edit::UseOperand(0),
    Edit::UseOperand(1),
    Edit::UseOperand(2),
    Edit::UseConstant(1),
    Edit::DropFlags,
];

struct Shrinker<'s> {
    subject: &'s mut Subject,
    trial: Trial,
    failure: Failure,
    attempts: u32,
}

pub fn shrink(subject: &mut Subject, trial: Trial, failure: Failure) -> (Trial, Failure) {
    let mut shrinker = Shrinker {
        subject,
        trial,
        failure,
        attempts: 0,
    };
    loop {
        shrinker.drop_threads();
        if EDITS.map(|edit| shrinker.sweep(edit)) == [false; EDITS.len()] {
            return (shrinker.trial, shrinker.failure);
        }
    }
}

impl Shrinker<'_> {
    fn accept(&mut self, case: Case) -> bool {
        self.attempts += 1;
        let Ok(Some(trial)) = case.into_trial() else {
            return false;
        };
        match trial.check_stage(self.subject, self.failure.stage) {
            Err(failure)
                if failure.symptom == self.failure.symptom
                    && matches!(trial.shows_addresses(), Ok(false)) =>
            {
                (self.trial, self.failure) = (trial, failure);
                true
            }
            _ => false,
        }
    }

    fn drop_threads(&mut self) {
        let (case, thread) = (self.trial.case.clone(), self.failure.thread.unwrap_or(0));
        for kept in [&case.inputs[thread..=thread], &case.inputs[..=thread]] {
            if kept.len() < case.inputs.len()
                && self.accept(Case {
                    inputs: kept.to_vec(),
                    ..case.clone()
                })
            {
                return;
            }
        }
    }

    /// Tries an edit everywhere, from the last instruction up. Gives whether any was kept.
    fn sweep(&mut self, edit: Edit) -> bool {
        let mut module = compiler::read(&self.trial.case.ir).expect("it has been run");
        let mut has_shrunk = false;
        for function in module.defined_functions().into_iter().rev() {
            // The compiler is given assembly in place of these, which no edit reaches.
            if module.name_of(function).starts_with(b"assembly.") {
                continue;
            }
            let sites: Vec<Value> = module[function]
                .body()
                .map_or(Vec::new(), |body| body.instructions().collect());
            let stride = if let Edit::RemoveEffects(count) = edit {
                count
            } else {
                1
            };
            for site in sites.into_iter().rev().step_by(stride) {
                let is_present = module[function]
                    .body()
                    .is_some_and(|body| body.instructions().any(|v| v == site));
                if !is_present || self.attempts >= MOST_ATTEMPTS {
                    continue;
                }
                let mut candidate = module.clone();
                if !edit.apply(&mut candidate, function, site) {
                    continue;
                }
                if self.accept(Case {
                    ir: compiler::print(&candidate),
                    ..self.trial.case.clone()
                }) {
                    (module, has_shrunk) = (candidate, true);
                }
            }
        }
        has_shrunk
    }
}

impl Edit {
    fn apply(self, module: &mut Module, function: GlobalId, site: Value) -> bool {
        let mut body = module.take_body(function).expect("the site is in it");
        let has_changed = self.apply_in(module, &mut body, site);
        if has_changed {
            body.drop_unreachable();
            merge_blocks(&mut body);
            remove_dead_code(module, &mut body);
        }
        module.put_body(function, body);
        let kernel = kernel_of(module).expect("it has been run");
        while has_changed && remove_unused_globals(module, kernel) {}
        has_changed
    }

    fn apply_in(self, module: &mut Module, body: &mut Body, site: Value) -> bool {
        let (inst, block) = (body[site], body.homes()[site.index()]);
        let replacement = match self {
            Self::RemoveEffects(count) => {
                let is_effect = |&value: &Value| {
                    body[value].ty == Type::VOID && !body[value].op.is_terminator()
                };
                let earlier = body.instructions().rev().skip_while(|&value| value != site);
                let doomed: Vec<Value> = earlier.take(2 * count - 1).filter(is_effect).collect();
                body.retain(|value| !doomed.contains(&value));
                return !doomed.is_empty();
            }
            Self::KeepEdge(index) => {
                let targets = body.distinct_successors(block);
                let applies = inst.op.is_terminator() && targets.len() > 1;
                if applies {
                    body.keep_only_edge(block, Some(targets[index]));
                }
                return applies;
            }
            Self::DropFlags => return std::mem::take(&mut body[site].flags) != Flags::NONE,
            Self::UseOperand(index) => match body.operands(site).get(index) {
                // A phi's operand need not dominate the phi's users.
                Some(operand) if inst.op == Op::Phi && operand.is_local() => return false,
                Some(&operand) if module.type_of(body, operand) == inst.ty => operand,
                _ => return false,
            },
            Self::UseConstant(bits) => match module.types.scalar(inst.ty) {
                lane if module.types.int_bits(lane).is_some() => module.int(inst.ty, bits).into(),
                lane if bits != 0 || lane == Type::VOID || module.types.space(lane).is_some() => {
                    return false;
                }
                _ => module.zero(inst.ty).into(),
            },
        };
        // Without these, all threads would write one record, in an order that only a device knows.
        if matches!(&module.symbols[body.name(site)], b"thread" | b"out") {
            return false;
        }
        let mut substitution = Substitution::default();
        substitution.replace(site, replacement);
        substitution.apply(body);
        body.retain(|value| value != site);
        true
    }
}

/// Joins each block to the one before it, where that is the only way in and out.
fn merge_blocks(body: &mut Body) {
    let (cfg, mut substitution) = (Cfg::new(body), Substitution::default());
    for &block in &cfg.order {
        while !body[block].insts.is_empty()
            && let [next] = body.successors(block).collect::<Vec<Block>>()[..]
            && cfg.predecessors(next).len() == 1
        {
            let phis = body.phis(next).len();
            let insts = std::mem::take(&mut body[next].insts);
            insts[..phis]
                .iter()
                .for_each(|&phi| substitution.replace(phi, body.operand(phi, 0)));
            body[block].insts.pop();
            body[block].insts.extend(&insts[phis..]);
            body.order.retain(|&kept| kept != next);
            body.move_outgoing_edges(next, block);
        }
    }
    substitution.apply(body);
}

fn remove_dead_code(module: &Module, body: &mut Body) {
    let is_needed = |&value: &Value| {
        let is_pure_call = module
            .intrinsic_of(body, value)
            .is_some_and(Intrinsic::is_pure);
        !(body[value].op <= Op::Load || is_pure_call)
    };
    let mut pending: Vec<Value> = body.instructions().filter(is_needed).collect();
    let mut is_live = vec![false; body.value_count()];
    while let Some(value) = pending.pop() {
        if value.is_local() && !std::mem::replace(&mut is_live[value.index()], true) {
            pending.extend(body.operands(value));
        }
    }
    body.retain(|value| is_live[value.index()]);
}

/// Gives whether there were any, apart from `root`.
pub fn remove_unused_globals(module: &mut Module, root: GlobalId) -> bool {
    let mut pending = Vec::new();
    for (_, global) in module.globals() {
        pending.extend(global.variable().and_then(|variable| variable.initializer));
        if let Some(body) = global.body() {
            let operands = body.instructions().flat_map(|value| body.operands(value));
            pending.extend(operands.filter_map(|operand| operand.as_const()));
        }
    }
    let mut is_used = vec![false; module.global_count()];
    while let Some(constant) = pending.pop() {
        pending.extend(module.parts(constant));
        if let ConstKind::Global(global) = module.constants[constant].kind {
            is_used[global.index()] = true;
        }
    }
    let unused = module
        .globals()
        .filter(|&(id, _)| !is_used[id.index()] && id != root);
    let unused: Vec<GlobalId> = unused.map(|(id, _)| id).collect();
    unused.iter().for_each(|&id| module.remove_global(id));
    !unused.is_empty()
}
