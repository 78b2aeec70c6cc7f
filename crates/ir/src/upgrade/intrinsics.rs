//! Replaces the declarations of old intrinsics, and declares those that text only calls.

use rustc_hash::FxHashMap;

use super::calls::Rewriter;
use super::rules::{Rewrite, current_name, rule_for};
use crate::{
    Attribute, AttributeKind, Body, Diagnostic, GlobalId, Module, Op, Slot, Symbol, Type, Value,
};

/// The order in which LLVM meets the calls of old intrinsics, and so declares the new ones.
#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    /// In text: all calls of one intrinsic, then those of the next. The file lists `written`
    /// globals; the rest of the listing are intrinsics that it only calls.
    ByDeclaration { written: usize },
    /// In bitcode: all calls in one function, then those in the next.
    ByFunction,
}

#[derive(Clone, Copy)]
pub(super) struct Plan {
    pub rewrite: Rewrite,
    pub target: Option<GlobalId>,
    /// The old declaration's position among the others.
    position: usize,
}

/// The old intrinsics of one module. Making it declares all new ones, so that a module whose
/// bodies are read on demand gains no globals later.
pub struct Upgrades {
    plans: FxHashMap<GlobalId, Plan>,
    /// New declarations that stay only if they are called, and whether they are.
    tentative: FxHashMap<GlobalId, bool>,
    order: Order,
    keep_names: bool,
}

impl Upgrades {
    pub fn plan(module: &mut Module, order: Order, keep_names: bool) -> Result<Self, Diagnostic> {
        let mut upgrades = Self {
            plans: FxHashMap::default(),
            tentative: FxHashMap::default(),
            order,
            keep_names,
        };
        let mut rules = Vec::new();
        for id in module.listed_globals() {
            if module[id].function().is_some() && module[id].is_declaration() {
                rules.extend(rule_for(module, id).map(|rule| (id, rule)));
            }
        }
        // A new declaration may need the name of an old one.
        for (id, _) in rules.iter().filter(|(_, rule)| rule.target.is_some()) {
            module.rename(*id, Symbol::EMPTY);
        }
        let (listed, mut additions) = (module.listing.len(), FxHashMap::default());
        for (position, (old, rule)) in rules.into_iter().enumerate() {
            let mut plan = Plan {
                rewrite: rule.rewrite,
                target: None,
                position,
            };
            if let Some((name, signature)) = rule.target {
                let before = module.listing.len();
                plan.target =
                    Some(upgrades.declare_target(module, old, rule.rewrite, &name, signature)?);
                additions.insert(old, before..module.listing.len());
            }
            upgrades.plans.insert(old, plan);
        }
        // An intrinsic that is only called is upgraded as it is declared, before all others.
        if let Order::ByDeclaration { written } = order {
            let mut early = Vec::new();
            for id in &module.listing[written..listed] {
                early.push(*id);
                early.extend(&module.listing[additions.get(id).cloned().unwrap_or_default()]);
            }
            module.listing.splice(written..listed, early);
        }
        Ok(upgrades)
    }

    fn declare_target(
        &mut self,
        module: &mut Module,
        old: GlobalId,
        rewrite: Rewrite,
        name: &str,
        signature: Type,
    ) -> Result<GlobalId, Diagnostic> {
        if rewrite == Rewrite::Lifetime {
            // LLVM 22 leaves this unused declaration behind, so a faithful copy has it too.
            let stem = name.rsplit_once('.').map_or(name, |parts| parts.0);
            let signature = module.types.function(Type::VOID, &[Type::I64], false);
            let leftover = module.declare_function(&format!("{stem}.i64"), signature);
            module.listing.push(leftover);
        }
        let count = module.global_count();
        let target = declare(module, old, name, signature)?;
        if target.index() == count {
            let (attributes, pool) = (module[old].attributes, &mut module.attributes);
            let mut kept = pool.make_list(&[pool.set(attributes, Slot::Function)]);
            if name.starts_with("llvm.nvvm.barrier") {
                kept = pool.with(
                    kept,
                    Slot::Function,
                    Attribute::Flag(AttributeKind::Convergent),
                );
            }
            module[target].attributes = if rewrite == Rewrite::Rename {
                attributes
            } else {
                kept
            };
            self.tentative.insert(target, false);
        }
        if !rewrite.declares_on_use() {
            self.tentative.remove(&target);
        }
        if !rewrite.declares_on_use() || self.order != Order::ByFunction {
            module.listing.push(target);
        }
        Ok(target)
    }

    pub fn is_empty(&self) -> bool {
        self.plans.is_empty()
    }

    /// Rewrites the calls in the body of `function`.
    pub fn apply(
        &mut self,
        module: &mut Module,
        function: GlobalId,
        body: &mut Body,
    ) -> Result<(), Diagnostic> {
        let mut calls: Vec<(Value, GlobalId, Plan)> = Vec::new();
        for value in body
            .instructions()
            .filter(|&value| body[value].op.is_call())
        {
            let callee = module.as_global(body.callee(value));
            calls
                .extend(callee.and_then(|callee| Some((value, callee, *self.plans.get(&callee)?))));
        }
        if calls.is_empty() {
            return Ok(());
        }
        // In text LLVM meets the last call first, unless the callee was a forward reference.
        let is_forward = |callee: GlobalId| {
            self.order == Order::ByFunction || module[callee].origin > module[function].origin
        };
        let mut turns: Vec<_> = (0isize..).zip(calls).collect();
        turns.sort_by_key(|&(index, (_, callee, plan))| {
            (
                plan.position,
                if is_forward(callee) { index } else { -index },
            )
        });

        let mut rewriter = Rewriter::new(module, body, self.keep_names);
        for (_, (call, callee, plan)) in turns {
            let inst = rewriter.body[call];
            let is_plain = inst.op == Op::Call || plan.rewrite == Rewrite::Rename;
            let fits = is_plain
                && rewriter.module.call_site(&inst).signature == rewriter.module[callee].value_type;
            let Some(called) = fits.then(|| rewriter.rewrite(call, plan)).flatten() else {
                return Err(Diagnostic::new(
                    inst.origin,
                    "this call of an old intrinsic cannot be upgraded",
                ));
            };
            if let Some(target) = called
                && let Some(used @ false) = self.tentative.get_mut(&target)
            {
                *used = true;
                rewriter.module.listing.push(target);
            }
        }
        rewriter.finish();
        Ok(())
    }

    /// Removes the old declarations, once every body has been rewritten.
    pub fn finish(self, module: &mut Module) {
        let unused = self
            .tentative
            .into_iter()
            .filter(|&(_, used)| !used)
            .map(|(id, _)| id);
        for id in self.plans.into_keys().chain(unused) {
            module.remove_global(id);
        }
    }
}

/// Declares the intrinsic that takes the place of `old`, unless the module already does.
pub(super) fn declare(
    module: &mut Module,
    old: GlobalId,
    name: &str,
    signature: Type,
) -> Result<GlobalId, Diagnostic> {
    let (count, origin) = (module.global_count(), module[old].origin);
    let id = module.declare_function(name, signature);
    if module[id].value_type != signature || module[id].function().is_none() {
        return Err(Diagnostic::new(
            origin,
            format!("this needs `@{name}`, which is declared with another type"),
        ));
    }
    if id.index() == count {
        module[id].origin = origin;
    }
    Ok(id)
}

/// Declares each of `undeclared` once for every signature that it is called with.
pub(super) fn declare_from_calls(
    module: &mut Module,
    undeclared: &[GlobalId],
) -> Result<(), Diagnostic> {
    if undeclared.is_empty() {
        return Ok(());
    }
    let mut names = FxHashMap::default();
    for &id in undeclared {
        names.insert(id, module.symbols.text(module[id].name).into_owned());
        module.remove_global(id);
    }
    let mut calls = Vec::new();
    for function in module.listed_globals() {
        let Some(body) = module[function].body() else {
            continue;
        };
        for call in body
            .instructions()
            .filter(|&value| body[value].op.is_call())
        {
            if let Some(stub) = module
                .as_global(body.callee(call))
                .filter(|stub| names.contains_key(stub))
            {
                calls.push((
                    stub,
                    function,
                    call,
                    module.call_site(&body[call]).signature,
                ));
            }
        }
    }
    calls.reverse();
    calls.sort_by_key(|call| &names[&call.0]);
    let mut declared = FxHashMap::default();
    for (stub, function, call, signature) in calls {
        let id = match declared.get(&(stub, signature)) {
            Some(&id) => id,
            None => declare(
                module,
                stub,
                &name_for_call(module, &names[&stub], signature),
                signature,
            )?,
        };
        if declared.insert((stub, signature), id).is_none() {
            module.listing.push(id);
        }
        let callee = module.address_of(id);
        let body = module[function]
            .function_mut()
            .and_then(|function| function.body.as_mut());
        *body
            .expect("it has calls")
            .operands_mut(call)
            .last_mut()
            .expect("a callee") = callee.into();
    }
    Ok(())
}

fn name_for_call(module: &Module, written: &str, signature: Type) -> String {
    // Without a declaration, what stands in place of the suffixes does not matter.
    let stem = [".f", ".d", ".ptr"]
        .iter()
        .find_map(|end| written.strip_suffix(end));
    if let Some(name) = current_name(module, stem.unwrap_or(written), signature) {
        return name;
    }
    // Which types are overloaded is unknown here. LLVM finds the intrinsic by prefix and mends the rest.
    match (
        module.find_global(written),
        module.types.signature(signature),
    ) {
        (Some(other), Some((result, parameters, _))) if module[other].value_type != signature => {
            module.intrinsic_name(&written["llvm.".len()..], &[&[result], parameters].concat())
        }
        _ => written.to_owned(),
    }
}
