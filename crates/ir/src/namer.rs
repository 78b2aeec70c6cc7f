//! Finds free names for local globals and structs, which may share theirs with others.

use crate::{Global, GlobalId, GlobalKind, Module, Symbol, Symbols, Type};

/// Counts the suffixes that have been tried, so that many clashes take linear time.
#[derive(Default)]
pub struct Namer(u32);

impl Namer {
    /// `name` with a suffix that makes a string the module has never seen.
    pub fn variant(&mut self, symbols: &mut Symbols, name: Symbol) -> Symbol {
        loop {
            self.0 += 1;
            let candidate = [&symbols[name], format!(".{}", self.0).as_bytes()].concat();
            if symbols.find(&candidate).is_none() {
                return symbols.intern(candidate);
            }
        }
    }

    /// Adds an empty global for a definition or declaration to be copied into. If the name is
    /// taken, whichever of the two is local gets another.
    pub fn add(
        &mut self,
        module: &mut Module,
        name: &[u8],
        space: u32,
        is_local: bool,
    ) -> GlobalId {
        let mut name = module.symbols.intern(name);
        if let Some(holder) = module.global_named(name) {
            let variant = self.variant(&mut module.symbols, name);
            match is_local {
                true => name = variant,
                false => module.rename(holder, variant),
            }
        }
        let mut global = Global::new(name, Type::VOID, GlobalKind::Removed);
        global.space = space;
        module.add_global(global)
    }
}
