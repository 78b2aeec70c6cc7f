//! What an object file and an assembly file have in common: names, sections and constants.

use crate::code::Constant;
use crate::data::Image;
use crate::text::Text;
use ferrocast_ir::{ComdatSelection, Diagnostic, Global, GlobalId, Linkage, Module, Symbol};
use rustc_hash::FxHashMap;

/// The constants that code reads, each aligned to its size.
#[derive(Default)]
pub struct Pool {
    pub bytes: Vec<u8>,
    offsets: FxHashMap<([u8; 64], u8), u32>,
}

impl Pool {
    pub const ALIGN: u64 = 64;

    pub fn place(&mut self, constant: &Constant) -> u32 {
        let key = (constant.bytes, constant.size);
        *self.offsets.entry(key).or_insert_with(|| {
            let start = self.bytes.len().next_multiple_of(constant.size.into());
            self.bytes.resize(start, 0);
            self.bytes.extend(&constant.bytes[..constant.size.into()]);
            start as u32
        })
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Contents {
    Code,
    Constants,
    Data,
    Zeros,
    ThreadData,
    ThreadZeros,
    Constructors,
    Destructors,
    Notes,
}

impl Contents {
    pub fn is_zeros(self) -> bool {
        matches!(self, Self::Zeros | Self::ThreadZeros)
    }

    /// What linkers take a section of this name for.
    pub fn of_name(name: &[u8]) -> Option<Self> {
        let families: [(&[u8], Self); 8] = [
            (b".text", Self::Code),
            (b".data", Self::Data),
            (b".bss", Self::Zeros),
            (b".tdata", Self::ThreadData),
            (b".tbss", Self::ThreadZeros),
            (b".init_array", Self::Constructors),
            (b".fini_array", Self::Destructors),
            (b".note", Self::Notes),
        ];
        let is_member = |rest: &[u8]| matches!(rest, [] | [b'.', ..]);
        let mut families = families.into_iter();
        let found = families.find(|family| name.strip_prefix(family.0).is_some_and(is_member));
        found.map(|family| family.1)
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Section {
    pub name: Vec<u8>,
    pub contents: Contents,
    /// The name of the comdat with which the linker keeps or drops it.
    pub group: Option<Symbol>,
}

impl Section {
    pub fn plain(name: &str, contents: Contents) -> Self {
        Self {
            name: name.into(),
            contents,
            group: None,
        }
    }

    /// The usual section of this name, or the global's own if it is in a comdat.
    pub fn usual(module: &Module, global: &Global, name: &str, contents: Contents) -> Self {
        let comdat = global.comdat.map(|index| &module.comdats[index as usize]);
        let comdat = comdat.filter(|comdat| comdat.selection != ComdatSelection::NoDeduplicate);
        Self {
            group: comdat.map(|comdat| comdat.name),
            ..Self::plain(name, contents)
        }
    }

    /// The same, unless the global names another.
    pub fn of(module: &Module, global: &Global, name: &str, contents: Contents) -> Self {
        let mut section = Self::usual(module, global, name, contents);
        if global.section != Symbol::EMPTY {
            section.name = module.symbols[global.section].into();
        }
        section
    }
}

/// Whether `.L` and this name could be one of the labels that we make up.
fn is_like_own_label(name: &[u8]) -> bool {
    matches!(name, [b'.', b'0'..=b'9', ..] | b".pool")
        || name.starts_with(b".table.")
        || name.starts_with(b".unnamed.")
}

/// The name of a global's symbol. One that starts with `.L` stays out of symbol tables.
pub fn symbol_name(module: &Module, id: GlobalId) -> Vec<u8> {
    match (module.name_of(id), module[id].linkage) {
        (name, Linkage::Private) if name.is_empty() || is_like_own_label(name) => {
            format!(".L.unnamed.{}", id.0).into()
        }
        ([], _) => format!("__unnamed_{}", id.0).into(),
        ([1, exact @ ..], _) => exact.into(),
        (name, Linkage::Private) => [b".L", name].concat(),
        (name, _) => name.into(),
    }
}

pub fn is_weak(linkage: Linkage) -> bool {
    use Linkage::*;
    matches!(
        linkage,
        LinkOnce | LinkOnceOdr | Weak | WeakOdr | ExternWeak
    )
}

/// Where definitions go. Functions are aligned for their loops.
pub trait Output {
    fn function(&mut self, module: &Module, id: GlobalId, text: &Text, align: u64);

    /// Bytes that are no variable, such as a list of constructors, have no `id`.
    fn data(&mut self, module: &Module, id: Option<GlobalId>, section: &Section, image: &Image);

    fn common(&mut self, module: &Module, id: GlobalId, image: &Image);

    /// Comes after the definition of `target`.
    fn alias(&mut self, module: &Module, id: GlobalId, target: GlobalId, offset: i64);

    fn finish(&mut self, module: &Module, pool: &Pool) -> Result<Vec<u8>, Diagnostic>;
}
