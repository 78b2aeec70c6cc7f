//! Where each variable lies in a workgroup's LDS.
//!
//! Those that callable functions use come first, at one address in every kernel that reaches such
//! a function. Then come the kernel's own, and last the memory whose size the launch chooses.

use crate::Result;
use crate::survey::Survey;
use crate::symbols::alignment;
use ferrocast_gcn::Chip;
use ferrocast_ir::{Diagnostic, GlobalId, Module};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;

#[derive(Default)]
pub struct Layout {
    shared: FxHashMap<GlobalId, u64>,
    /// By kernel and variable.
    own: FxHashMap<(GlobalId, GlobalId), u64>,
    /// Each kernel's static size, and whether more follows.
    sizes: FxHashMap<GlobalId, (u64, bool)>,
}

fn size(module: &Module, variable: GlobalId) -> u64 {
    module.alloc_size(module[variable].value_type)
}

fn is_dynamic(module: &Module, variable: GlobalId) -> bool {
    module[variable].is_declaration() && size(module, variable) == 0
}

/// Places the static ones of `variables` from `end` on, and gives the new end.
fn place(
    module: &Module,
    variables: &mut [GlobalId],
    mut end: u64,
    mut note: impl FnMut(GlobalId, u64),
) -> u64 {
    variables.sort_unstable_by_key(|&id| (Reverse(alignment(module, id)), id));
    for &id in variables.iter().filter(|&&id| !is_dynamic(module, id)) {
        let start = end.next_multiple_of(alignment(module, id));
        note(id, start);
        end = start + size(module, id).min(1 << 32);
    }
    end
}

impl Layout {
    pub fn new(module: &Module, survey: &Survey, chip: &Chip) -> Result<Self> {
        let (kernels, others): (Vec<_>, Vec<_>) = module
            .defined_functions()
            .into_iter()
            .partition(|&id| module[id].is_kernel());
        let mut shared: Vec<GlobalId> = others
            .iter()
            .flat_map(|&id| survey[id].variables.iter().copied())
            .collect();
        shared.sort_unstable();
        shared.dedup();
        let mut layout = Self::default();
        let shared_size = place(module, &mut shared, 0, |id, start| {
            _ = layout.shared.insert(id, start)
        });
        shared.retain(|&id| is_dynamic(module, id));
        let mut common_end = shared_size;
        for &kernel in &kernels {
            let (shares, mut own) = (
                survey[kernel].needs.has_shared_lds(),
                survey[kernel].variables.clone(),
            );
            own.retain(|id| !shares || !layout.shared.contains_key(id));
            let start = if shares { shared_size } else { 0 };
            let mut end = place(module, &mut own, start, |id, start| {
                _ = layout.own.insert((kernel, id), start)
            });
            let dynamic = own.iter().find(|&&id| is_dynamic(module, id));
            end = end.next_multiple_of(dynamic.map_or(1, |&id| alignment(module, id)));
            layout.sizes.insert(kernel, (end, dynamic.is_some()));
            common_end = common_end.max(if shares { end } else { 0 });
        }
        // A callable function finds dynamic memory at one address, whichever kernel called it.
        let dynamic = module
            .globals()
            .filter(|(id, global)| global.variable().is_some() && is_dynamic(module, *id));
        common_end = common_end.next_multiple_of(
            dynamic
                .map(|(id, _)| alignment(module, id))
                .max()
                .unwrap_or(1),
        );
        layout
            .shared
            .extend(shared.iter().map(|&id| (id, common_end)));
        for kernel in kernels {
            if !shared.is_empty() && survey[kernel].needs.has_shared_lds() {
                layout.sizes.insert(kernel, (common_end, true));
            }
            let (bytes, limit) = (layout.sizes[&kernel].0, chip.lds_size);
            if bytes > limit.into() {
                let message = format!(
                    "the kernel needs {bytes} bytes of LDS, and {} has {limit}",
                    chip.name
                );
                return Err(Diagnostic::new(module[kernel].origin, message));
            }
        }
        for id in others {
            layout.sizes.insert(
                id,
                (
                    if shared.is_empty() {
                        shared_size
                    } else {
                        common_end
                    },
                    false,
                ),
            );
        }
        Ok(layout)
    }

    /// The static bytes of a function's workgroup, and whether it uses more after them.
    pub fn size(&self, function: GlobalId) -> (u32, bool) {
        let (bytes, is_dynamic) = self.sizes[&function];
        (bytes as u32, is_dynamic)
    }

    pub fn address(&self, module: &Module, function: GlobalId, variable: GlobalId) -> Option<u32> {
        if module[variable].variable().is_some() && is_dynamic(module, variable) {
            return Some(self.size(function).0);
        }
        self.own
            .get(&(function, variable))
            .or_else(|| self.shared.get(&variable))
            .map(|&start| start as u32)
    }
}
