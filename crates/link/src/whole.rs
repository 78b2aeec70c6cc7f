//! Links all of one module into another, by the rules of each global's linkage.

use ferrocast_ir::{
    Comdat, ComdatSelection, Diagnostic, Global, GlobalId, Linkage, Module, Namer, Origin,
    UnnamedAddr, Visibility, verify,
};
use rustc_hash::FxHashMap;

use crate::copy::{Copier, Plan, linkable, refusal};
use crate::module_flags::{self, FLAGS};

/// Adds everything in `source` to `module`.
pub fn link(module: &mut Module, source: Module) -> Result<(), Diagnostic> {
    verify(&source)?;
    join_targets(module, &source)?;
    let known_comdats = module.comdats.len() as u32;
    let comdats = join_comdats(module, &source);
    let (mut plan, mut namer) = (Plan::new(&source), Namer::default());
    let mut shared = Vec::new();
    // Locals come last, so that they cannot take a name that another global needs.
    let (locals, others): (Vec<_>, Vec<_>) =
        (source.listed_globals().into_iter()).partition(|&id| source[id].linkage.is_local());
    for id in others.into_iter().chain(locals) {
        let (global, name) = (&source[id], source.name_of(id));
        let is_local = global.linkage.is_local();
        let comdat = global.comdat.map(|index| comdats[index as usize]);
        let (target, is_copied) = match linkable(module, name).filter(|_| !is_local) {
            Some(target) => {
                shared.push((target, Agreement::of(&module[target], global)));
                let is_repeat = comdat.is_some_and(|index| index < known_comdats)
                    && comdat == module[target].comdat;
                let repeated = comdat.filter(|_| is_repeat);
                (target, prevails(module, target, &source, id, repeated)?)
            }
            None => (namer.add(module, name, global.space, is_local), true),
        };
        plan.bind(&source, id, module, target)?;
        plan.copied.extend(is_copied.then_some(id));
    }
    copy_named_metadata(&mut Copier::run(&source, module, &plan)?)?;
    for &id in &plan.copied {
        let target = plan.globals[id.index()].expect("it was bound");
        module[target].comdat = source[id].comdat.map(|index| comdats[index as usize]);
    }
    for (target, agreement) in shared {
        agreement.apply(&mut module[target]);
    }
    Ok(())
}

fn join_targets(module: &mut Module, source: &Module) -> Result<(), Diagnostic> {
    let architecture = |module: &Module| module.triple.split('-').next().map(str::to_owned);
    if module.triple.is_empty() {
        module.triple.clone_from(&source.triple);
    } else if !source.triple.is_empty() && architecture(module) != architecture(source) {
        let first = source.globals().next();
        return Err(Diagnostic::new(
            first.map_or(Origin::UNKNOWN, |(_, global)| global.origin),
            format!(
                "a module for `{}` cannot be linked into one for `{}`",
                source.triple, module.triple
            ),
        ));
    }
    if module.layout.text.is_empty() && !source.layout.text.is_empty() {
        module.layout = source.layout.clone();
    }
    Ok(())
}

/// The index in `module` of each comdat of `source`.
fn join_comdats(module: &mut Module, source: &Module) -> Vec<u32> {
    let names = module.comdats.iter().map(|comdat| comdat.name);
    let mut by_name: FxHashMap<_, u32> = names.zip(0..).collect();
    let join = |comdat: &Comdat| {
        let name = module.symbols.intern(&source.symbols[comdat.name]);
        *by_name.entry(name).or_insert_with(|| {
            module.comdats.push(Comdat { name, ..*comdat });
            module.comdats.len() as u32 - 1
        })
    };
    source.comdats.iter().map(join).collect()
}

/// Whether `id` of the source takes the place of its namesake; both may be in `comdat`.
fn prevails(
    module: &Module,
    target: GlobalId,
    source: &Module,
    id: GlobalId,
    comdat: Option<u32>,
) -> Result<bool, Diagnostic> {
    let strength = |global: &Global| match global.linkage {
        Linkage::ExternWeak => 0,
        _ if global.is_declaration() => 1,
        Linkage::AvailableExternally => 2,
        Linkage::LinkOnce | Linkage::LinkOnceOdr => 3,
        Linkage::Weak | Linkage::WeakOdr => 4,
        Linkage::Common => 5,
        _ => 6,
    };
    let (old, new) = (&module[target], &source[id]);
    match comdat.map(|index| module.comdats[index as usize].selection) {
        Some(ComdatSelection::Any) => return Ok(false),
        Some(ComdatSelection::NoDeduplicate) | None => {}
        Some(other) => {
            let what = format!(
                "is in two `{}` comdats, which is not supported",
                other.name()
            );
            return Err(refusal(source, id, &what));
        }
    }
    match (strength(old), strength(new)) {
        _ if new.linkage == Linkage::Appending || old.linkage == Linkage::Appending => {
            Ok(!new.is_declaration())
        }
        (6, 6) => Err(refusal(source, id, "is defined in two of the inputs")),
        (5, 5) => Ok(source.alloc_size(new.value_type) > module.alloc_size(old.value_type)),
        (old, new) => Ok(new > old),
    }
}

/// What a global must allow for because either module relies on it.
struct Agreement {
    visibility: Visibility,
    unnamed_addr: UnnamedAddr,
    common_align: Option<u64>,
    /// Two declarations disagree on whether the variable is constant.
    is_written: bool,
}

impl Agreement {
    fn of(first: &Global, second: &Global) -> Self {
        let both = [first, second];
        let any_visibility = |wanted| both.iter().any(|global| global.visibility == wanted);
        let any_address = |wanted| both.iter().any(|global| global.unnamed_addr == wanted);
        let are_common = both.iter().all(|global| global.linkage == Linkage::Common);
        let is_mutable = |global: &&Global| global.variable().is_some_and(|v| !v.is_constant);
        Self {
            visibility: ([Visibility::Hidden, Visibility::Protected].into_iter())
                .find(|&wanted| any_visibility(wanted))
                .unwrap_or(Visibility::Default),
            unnamed_addr: ([UnnamedAddr::No, UnnamedAddr::Local].into_iter())
                .find(|&wanted| any_address(wanted))
                .unwrap_or(UnnamedAddr::Global),
            common_align: first.align.max(second.align).filter(|_| are_common),
            is_written: both.iter().all(|g| g.is_declaration()) && both.iter().any(is_mutable),
        }
    }

    fn apply(self, global: &mut Global) {
        (global.visibility, global.unnamed_addr) = (self.visibility, self.unnamed_addr);
        global.dso_local |= global.is_implicitly_dso_local();
        global.align = self.common_align.or(global.align);
        if let ferrocast_ir::GlobalKind::Variable(variable) = &mut global.kind {
            variable.is_constant &= !self.is_written;
        }
    }
}

fn copy_named_metadata(copier: &mut Copier) -> Result<(), Diagnostic> {
    let names = copier.metadata.named.iter().map(|list| list.name.clone());
    let positions: FxHashMap<_, usize> = names.zip(0..).collect();
    for list in &copier.translator.from.metadata.named {
        let mut copy = list.clone();
        for node in &mut copy.operands {
            *node = copier.node(*node);
        }
        match positions.get(&list.name) {
            Some(_) if *list.name == *FLAGS.as_bytes() => module_flags::merge(copier, &copy)?,
            Some(&position) => (copier.metadata.named[position].operands).extend(copy.operands),
            None => copier.metadata.named.push(copy),
        }
    }
    Ok(())
}
