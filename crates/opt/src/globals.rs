//! Removes the globals that nothing needs.

use ferrocast_ir::{Const, GlobalId, Meta, Module};

struct Marker {
    is_live: Vec<bool>,
    /// How many globals are not yet known to be live.
    doubtful: usize,
    is_seen: Vec<bool>,
    globals: Vec<GlobalId>,
    constants: Vec<Const>,
}

impl Marker {
    fn global(&mut self, id: GlobalId) {
        if !std::mem::replace(&mut self.is_live[id.index()], true) {
            self.globals.push(id);
            self.doubtful -= 1;
        }
    }

    #[inline]
    fn constant(&mut self, constant: Const) {
        if !self.is_seen[constant.index()] {
            self.is_seen[constant.index()] = true;
            self.constants.push(constant);
        }
    }
}

/// Whether more than declarations could go.
pub fn has_discardable(module: &Module) -> bool {
    (module.globals()).any(|(_, global)| global.linkage.is_discardable() && !global.is_kernel())
}

pub fn remove_unused(module: &mut Module) -> bool {
    let (is_live, is_seen) = (
        Vec::from_iter(
            (0..module.global_count() as u32).map(|at| module[GlobalId(at)].is_removed()),
        ),
        vec![false; module.constants.count()],
    );
    let mut marker = Marker {
        is_live,
        doubtful: module.globals().count(),
        is_seen,
        globals: Vec::new(),
        constants: Vec::new(),
    };
    let mut groups = vec![Vec::new(); module.comdats.len()];
    for (id, global) in module.globals() {
        global
            .comdat
            .into_iter()
            .for_each(|comdat| groups[comdat as usize].push(id));
        if !global.is_declaration() && (!global.linkage.is_discardable() || global.is_kernel()) {
            marker.global(id);
        }
    }
    (0..module.metadata.count() as u32)
        .filter_map(|at| module.metadata.as_const(Meta(at)))
        .for_each(|constant| marker.constant(constant));
    while marker.doubtful > 0 {
        if let Some(constant) = marker.constants.pop() {
            match module.constants[constant].kind.named_global() {
                Some(id) => marker.global(id),
                None => module
                    .parts(constant)
                    .iter()
                    .for_each(|&part| marker.constant(part)),
            }
        } else if let Some(id) = marker.globals.pop() {
            module[id]
                .constants_mut()
                .for_each(|constant| marker.constant(*constant));
            module[id]
                .comdat
                .into_iter()
                .flat_map(|comdat| std::mem::take(&mut groups[comdat as usize]))
                .for_each(|member| marker.global(member));
            if let Some(body) = module[id].body() {
                body.each_constant(|constant| marker.constant(constant));
            }
        } else {
            break;
        }
    }
    let dead: Vec<GlobalId> = module
        .globals()
        .map(|(id, _)| id)
        .filter(|id| !marker.is_live[id.index()])
        .collect();
    dead.iter().for_each(|&id| module.remove_global(id));
    !dead.is_empty()
}
