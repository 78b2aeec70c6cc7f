//! What each function calls, and what it and its callees need from the launch.

use crate::builtins::{Builtin, Builtins, Input};
use crate::settings::group_size;
use ferrocast_analysis::Address;
use ferrocast_hsaco::{ALWAYS_HIDDEN, HIDDEN_ARGUMENTS};
use ferrocast_ir::{Body, ConstKind, GlobalId, GlobalKind, Groups, Module, Op, Value};
use ferrocast_target::amdgpu::LOCAL;
use std::ops::Index;

/// A bit for each [`Input`], one for LDS, and one for each optional hidden argument.
#[derive(Clone, Copy, PartialEq, Default)]
pub struct Needs(u32);

impl Needs {
    pub const ALL: Self = Self(u32::MAX);
    /// The LDS variables that callable functions use.
    const SHARED_LDS: u32 = 1 << 15;
    const FIRST_HIDDEN: usize = 16;

    pub fn has(self, input: Input) -> bool {
        self.0 >> input as u32 & 1 != 0
    }

    pub fn has_shared_lds(self) -> bool {
        self.0 & Self::SHARED_LDS != 0
    }

    fn hidden(wanted: impl Fn(&str, i64, i64) -> bool) -> u32 {
        let optional = (Self::FIRST_HIDDEN..).zip(&HIDDEN_ARGUMENTS[ALWAYS_HIDDEN..]);
        optional
            .map(|(bit, &(kind, start, size))| {
                u32::from(wanted(kind, start.into(), size.into())) << bit
            })
            .sum()
    }

    pub fn has_hidden(self, kind: &str) -> bool {
        self.0 & Self::hidden(|name, _, _| name == kind) != 0
    }
}

#[derive(Clone, Default)]
pub struct Summary {
    /// With those of its callees.
    pub needs: Needs,
    /// Those that have bodies, each once.
    pub callees: Vec<GlobalId>,
    is_defined: bool,
    pub calls_indirectly: bool,
    pub calls_outside: bool,
    /// The LDS variables that it names, each once.
    pub variables: Vec<GlobalId>,
}

impl Summary {
    pub fn makes_calls(&self) -> bool {
        !self.callees.is_empty() || self.calls_indirectly || self.calls_outside
    }
}

pub struct Survey {
    summaries: Vec<Summary>,
    /// The most work-items in a group of any function that can be entered from outside.
    pub largest_group: u32,
}

impl Index<GlobalId> for Survey {
    type Output = Summary;

    fn index(&self, id: GlobalId) -> &Summary {
        &self.summaries[id.index()]
    }
}

/// The optional hidden arguments that a function may read through `pointers`.
fn hidden_needs(module: &Module, body: &Body, pointers: &[Value]) -> u32 {
    // The libraries choose between two fields, and load the one that was chosen.
    let others = body.value_count();
    let (mut is_only_loaded, mut is_derived) = (vec![true; others + 1], vec![false; others + 1]);
    let place = |value: &Value| value.index().min(others);
    (pointers.iter()).for_each(|pointer| is_derived[pointer.index()] = true);
    for user in body.instructions() {
        let op = body[user].op;
        if op != Op::Load || module.store_size(body[user].ty) > 8 {
            (body.operands(user).iter()).for_each(|it| is_only_loaded[place(it)] = false);
        }
        is_derived[user.index()] |= op == Op::GetElementPtr
            && pointers
                .binary_search(&Address::of(module, body, user).base)
                .is_ok();
    }
    let (mut needs, within) = (0, |offset: i64, length: u64| {
        Needs::hidden(|_, start, size| {
            offset < start + size && start < offset.saturating_add(length as i64)
        })
    });
    for value in body.instructions() {
        for &operand in body.operands(value) {
            if !is_derived[place(&operand)] {
                continue;
            }
            let Address { base, offset } = Address::of(module, body, operand);
            needs |= match body[value].op {
                Op::GetElementPtr if Address::of(module, body, value).base == base => 0,
                Op::Load => within(offset, module.store_size(body[value].ty)),
                Op::Select | Op::Phi if is_only_loaded[value.index()] => within(offset, 8),
                _ => Needs::hidden(|_, _, _| true),
            };
        }
    }
    needs
}

/// `seen` says for each constant which function last met it.
fn summarize(module: &Module, id: GlobalId, builtins: &Builtins, seen: &mut [u32]) -> Summary {
    let (body, mut summary) = (
        module[id].body().expect("a defined function"),
        Summary {
            is_defined: true,
            ..Summary::default()
        },
    );
    let (mut pointers, mut constants) = (Vec::new(), Vec::new());
    for value in body.instructions() {
        let operands = body.operands(value).iter().map(|it| it.const_or_false());
        constants.extend(operands.filter(|constant| seen[constant.index()] != id.0));
        while let Some(constant) = constants.pop() {
            if std::mem::replace(&mut seen[constant.index()], id.0) == id.0 {
                continue;
            }
            match module.constants[constant].kind {
                ConstKind::Global(global) => match module[global].kind {
                    GlobalKind::Variable(_) if module[global].space == LOCAL => {
                        summary.variables.push(global)
                    }
                    _ => {}
                },
                ConstKind::Splat(lane) => constants.push(lane),
                _ => constants.extend(module.parts(constant)),
            }
        }
        if body[value].op != Op::Call {
            continue;
        }
        let callee = body.callee(value);
        match module.as_global(callee) {
            Some(callee) if module[callee].body().is_some() => summary.callees.push(callee),
            Some(callee) if module[callee].intrinsic.is_some() => {
                if let Some(Builtin::Input(input)) = builtins[callee] {
                    summary.needs.0 |= 1 << input as u32;
                    pointers.extend((input == Input::HiddenArguments).then_some(value));
                }
            }
            Some(callee) if module[callee].function().is_some() => summary.calls_outside = true,
            _ => {
                summary.calls_indirectly |=
                    !matches!(module.const_kind(callee), Some(ConstKind::InlineAsm(_)))
            }
        }
    }
    summary.callees.sort_unstable();
    summary.callees.dedup();
    if !pointers.is_empty() {
        pointers.sort_unstable();
        summary.needs.0 |= hidden_needs(module, body, &pointers);
    }
    if !module[id].is_kernel() && !summary.variables.is_empty() {
        summary.needs.0 |= Needs::SHARED_LDS;
    }
    if summary.calls_indirectly || summary.calls_outside {
        summary.needs = Needs::ALL;
    }
    summary
}

impl Survey {
    /// `None` for a function of another module.
    pub fn needs_of_defined(&self, id: GlobalId) -> Option<Needs> {
        self.summaries
            .get(id.index())
            .filter(|summary| summary.is_defined)
            .map(|summary| summary.needs)
    }

    pub fn new(module: &Module, builtins: &Builtins) -> Self {
        let mut summaries = vec![Summary::default(); module.global_count()];
        let (mut seen, mut calls) = (vec![u32::MAX; module.constants.count()], Vec::new());
        let mut changed = module.defined_functions();
        for &id in &changed {
            summaries[id.index()] = summarize(module, id, builtins, &mut seen);
            calls.extend(
                summaries[id.index()]
                    .callees
                    .iter()
                    .map(|callee| (callee.0, id)),
            );
        }
        let visible = changed
            .iter()
            .filter(|&&id| module[id].is_kernel() || !module[id].linkage.is_local());
        let largest_group = visible
            .map(|&id| group_size(module, id))
            .max()
            .unwrap_or(1024);
        let callers = Groups::new(summaries.len(), &calls);
        while let Some(id) = changed.pop() {
            let needs = summaries[id.index()].needs;
            for &caller in callers.get(id.index()) {
                let own = &mut summaries[caller.index()].needs;
                if own.0 | needs.0 != own.0 {
                    own.0 |= needs.0;
                    changed.push(caller);
                }
            }
        }
        Self {
            summaries,
            largest_group,
        }
    }
}
