//! Takes from libraries the definitions that a module lacks, and those that they lack in turn.

use ferrocast_bitcode::{LazyModule, is_bitcode};
use ferrocast_ir::{
    Const, Diagnostic, DllStorage, Global, GlobalId, Linkage, Module, Namer, ReadOptions, Value,
    Visibility, verify,
};

use crate::copy::{Copier, Plan, linkable};
use crate::module_flags::FLAGS;

/// A library that is used at all brings these along.
const INITIALIZERS: [&[u8]; 2] = [b"llvm.global_ctors", b"llvm.global_dtors"];

/// Defines what `module` only declares, from bitcode or text libraries, as internal globals.
///
/// The module's own definitions come first, then those of the first library that has the name.
/// No library is opened if nothing could come from it.
pub fn link_libraries(
    module: &mut Module,
    libraries: &[(&[u8], ReadOptions)],
) -> Result<(), Diagnostic> {
    if libraries.is_empty() {
        return Ok(());
    }
    let missing = module.globals().filter(|(_, g)| is_missing(module, g));
    let missing: Vec<GlobalId> = missing.map(|(id, _)| id).collect();
    if missing.is_empty() {
        return Ok(());
    }
    let sources = load(module, &missing, libraries)?;
    let mut selection = Selection {
        plans: sources.iter().map(Plan::new).collect(),
        seen: (sources.iter().map(|s| vec![false; s.constants.count()])).collect(),
        sources: &sources,
        module,
        namer: Namer::default(),
        pending: Vec::new(),
        is_used: vec![false; sources.len()],
    };
    for target in missing {
        selection.supply(target)?;
    }
    while let Some((library, id)) = selection.pending.pop() {
        selection.follow(library, id)?;
    }
    let plans = selection.plans;
    for (source, plan) in sources.iter().zip(&plans) {
        if !plan.copied.is_empty() {
            copy_descriptions(&mut Copier::run(source, module, plan)?);
        }
        for id in &plan.copied {
            internalize(&mut module[plan.globals[id.index()].expect("it was bound")]);
        }
    }
    Ok(())
}

/// Whether a library could add anything to `module`; if not, its file need not even be read.
pub fn needs_libraries(module: &Module) -> bool {
    (module.globals()).any(|(_, global)| is_missing(module, global))
}

/// Dynamic shared memory is declared as an empty array that the launch defines, not a library.
fn is_missing(module: &Module, global: &Global) -> bool {
    const SHARED: u32 = 3;
    let is_dynamic =
        || global.space == SHARED && module.types.member_count(global.value_type) == Some(0);
    global.is_declaration() && global.intrinsic.is_none() && !is_dynamic()
}

fn internalize(global: &mut Global) {
    if global.is_declaration() || global.linkage == Linkage::Appending {
        return;
    }
    if global.linkage != Linkage::Private {
        global.linkage = Linkage::Internal;
    }
    (global.visibility, global.dll_storage) = (Visibility::Default, DllStorage::Default);
    global.dso_local = true;
}

fn definition(module: &Module, name: &[u8]) -> Option<GlobalId> {
    linkable(module, name).filter(|&id| !module[id].is_declaration())
}

enum Library<'a> {
    Bitcode(LazyModule<'a>),
    Text(Box<Module>),
}

/// Reads at least what will be taken: a module for each library that has to be opened. It is not
/// inlined, so that a module without libraries pays nothing for its large frame.
#[inline(never)]
fn load(
    module: &Module,
    missing: &[GlobalId],
    libraries: &[(&[u8], ReadOptions)],
) -> Result<Vec<Module>, Diagnostic> {
    let mut wanted: Vec<Box<[u8]>> = missing
        .iter()
        .map(|&id| module.name_of(id).into())
        .collect();
    // Each library, and how many of its globals have been searched for further needs.
    let mut opened: Vec<(Library, usize)> = Vec::new();
    while let Some(name) = wanted.pop() {
        for (index, &(bytes, options)) in libraries.iter().enumerate() {
            if index == opened.len() {
                let library = match is_bitcode(bytes) {
                    true => Library::Bitcode(LazyModule::open(bytes, options)?),
                    false => Library::Text(Box::new(ferrocast_text::read(bytes, options)?)),
                };
                opened.push((library, 0));
            }
            let (library, searched) = &mut opened[index];
            let loaded = match library {
                Library::Text(text) if definition(text, &name).is_some() => &**text,
                Library::Text(_) => continue,
                Library::Bitcode(lazy) => {
                    if !lazy.load(&name)? {
                        continue;
                    }
                    for name in INITIALIZERS {
                        lazy.load(name)?;
                    }
                    lazy.loaded()
                }
            };
            for id in (*searched as u32..loaded.global_count() as u32).map(GlobalId) {
                // A definition yields to that of an earlier library.
                let is_open = !loaded[id].linkage.is_local() && loaded[id].intrinsic.is_none();
                let name = loaded.name_of(id);
                if is_open
                    && (index > 0 || is_missing(loaded, &loaded[id]))
                    && definition(module, name).is_none()
                {
                    wanted.push(name.into());
                }
            }
            *searched = loaded.global_count();
            break;
        }
    }
    opened.retain(|&(_, searched)| searched > 0);
    let mut sources = Vec::with_capacity(opened.len());
    for (library, _) in opened {
        sources.push(match library {
            Library::Bitcode(lazy) => lazy.finish()?,
            Library::Text(text) => *text,
        });
        verify(&sources[sources.len() - 1])?;
    }
    Ok(sources)
}

/// Decides what each global of the libraries becomes.
struct Selection<'m> {
    module: &'m mut Module,
    sources: &'m [Module],
    plans: Vec<Plan>,
    /// For each library, the constants that have been searched for globals.
    seen: Vec<Vec<bool>>,
    namer: Namer,
    /// Copied globals whose uses have not been followed, with their libraries.
    pending: Vec<(usize, GlobalId)>,
    /// For each library, whether it defines anything for the module.
    is_used: Vec<bool>,
}

impl Selection<'_> {
    /// Looks for the definition of a global that the module lacks, and says if there is one.
    fn supply(&mut self, target: GlobalId) -> Result<bool, Diagnostic> {
        let name = self.module.name_of(target);
        let mut sources = self.sources.iter().enumerate();
        let found = sources.find_map(|(at, source)| Some((at, definition(source, name)?)));
        let Some((library, id)) = found.filter(|_| self.module[target].intrinsic.is_none()) else {
            return Ok(false);
        };
        let is_first = !std::mem::replace(&mut self.is_used[library], true);
        self.take(library, id, target)?;
        for name in INITIALIZERS.into_iter().filter(|_| is_first) {
            if let Some(id) = definition(&self.sources[library], name) {
                let space = self.sources[library][id].space;
                let list = linkable(self.module, name);
                let list = list.unwrap_or_else(|| self.namer.add(self.module, name, space, false));
                self.take(library, id, list)?;
            }
        }
        Ok(true)
    }

    fn take(&mut self, library: usize, id: GlobalId, target: GlobalId) -> Result<(), Diagnostic> {
        self.plans[library].bind(&self.sources[library], id, self.module, target)?;
        self.plans[library].copied.push(id);
        self.pending.push((library, id));
        Ok(())
    }

    /// Binds a global that something taken from `library` uses.
    fn need(&mut self, library: usize, id: GlobalId) -> Result<(), Diagnostic> {
        if self.plans[library].globals[id.index()].is_some() {
            return Ok(());
        }
        let source = &self.sources[library];
        let (global, name) = (&source[id], source.name_of(id));
        let is_local = global.linkage.is_local() || name.is_empty();
        let target = match linkable(self.module, name).filter(|_| !is_local) {
            Some(target) => target,
            None => {
                let target = self.namer.add(self.module, name, global.space, is_local);
                if is_local {
                    self.module[target].linkage = Linkage::Internal;
                }
                if is_local || !self.supply(target)? {
                    return self.take(library, id, target);
                }
                target
            }
        };
        self.plans[library].bind(source, id, self.module, target)
    }

    fn follow(&mut self, library: usize, id: GlobalId) -> Result<(), Diagnostic> {
        let source = &self.sources[library];
        let mut constants: Vec<Const> = source[id].constants().collect();
        if let Some(body) = source[id].body() {
            let described = |operand: &Value| source.metadata.as_const(operand.as_meta()?);
            let operands = body.instructions().flat_map(|value| body.operands(value));
            constants.extend(operands.filter_map(|v| v.as_const().or_else(|| described(v))));
        }
        while let Some(constant) = constants.pop() {
            if std::mem::replace(&mut self.seen[library][constant.index()], true) {
                continue;
            }
            match source.constants[constant].kind.named_global() {
                Some(used) => self.need(library, used)?,
                None => constants.extend(source.parts(constant)),
            }
        }
        Ok(())
    }
}

/// Copies the module-level metadata that describes what was taken.
fn copy_descriptions(copier: &mut Copier) {
    let from = copier.translator.from;
    for &node in from.metadata.named("nvvm.annotations") {
        let subject = from.metadata.as_const(from.metadata.operand(node, 0));
        let subject = subject.and_then(|constant| from.as_global(constant.into()));
        if subject.is_some_and(|id| copier.translator.globals[id.index()].is_some()) {
            let copy = copier.node(node);
            copier.metadata.named_mut(b"nvvm.annotations").push(copy);
        }
    }
    let units = from.metadata.named("llvm.dbg.cu");
    for &unit in units {
        let copy = copier.node(unit);
        copier.metadata.named_mut(b"llvm.dbg.cu").push(copy);
    }
    let version = "Debug Info Version";
    let known = copier.translator.into.symbols.find(version);
    if units.is_empty() || known.is_some_and(|key| copier.metadata.module_flag(key).is_some()) {
        return;
    }
    for &flag in from.metadata.named(FLAGS) {
        if from.metadata.as_string(from.metadata.operand(flag, 1)) == from.symbols.find(version) {
            let copy = copier.node(flag);
            copier.metadata.named_mut(FLAGS.as_bytes()).push(copy);
        }
    }
}
