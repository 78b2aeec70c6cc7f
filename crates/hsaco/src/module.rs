//! The description of a module: its symbols, their code and their data.

use crate::{Kernel, Shader};
use ferrocast_gcn::{Chip, Inst, Op};

#[derive(Clone, Debug)]
pub struct Module {
    pub chip: Chip,
    pub system: System,
    /// Definitions are laid out in this order.
    pub symbols: Vec<Symbol>,
    /// With none, there is no line table. The first is the compilation unit's.
    pub files: Vec<SourceFile>,
    /// The `amdhsa.printf` entries.
    pub printf_formats: Vec<String>,
    /// How many threads encode the functions.
    pub threads: usize,
}

/// The third part of the triple.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum System {
    /// With the code object version, 5 or 6.
    Hsa(u8),
    Pal,
    Mesa,
    /// As in `amdgcn--`. It is described like Mesa.
    Unknown,
}

#[derive(Clone, Debug)]
pub struct SourceFile {
    pub directory: String,
    pub name: String,
}

/// An index into [`Module::symbols`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SymbolId(pub u32);

#[derive(Clone, Debug)]
pub struct Symbol {
    /// Any bytes but zero, unique in the module.
    pub name: Vec<u8>,
    pub linkage: Linkage,
    pub visibility: Visibility,
    pub definition: Definition,
}

impl Symbol {
    /// Whether a linker would refuse a direct reference, so that it must go through the GOT.
    pub fn is_preemptible(&self) -> bool {
        self.linkage != Linkage::Local && self.visibility == Visibility::Default
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linkage {
    Local,
    Global,
    Weak,
}

/// In the order of ELF's numbers, without 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Visibility {
    Default = 0,
    Hidden = 2,
    Protected = 3,
}

#[derive(Clone, Debug)]
pub enum Definition {
    /// It is left out unless something refers to it.
    External,
    Function(Function),
    Data(Data),
    /// Another name for a place in a function or in data. The target is not an alias.
    Alias {
        target: SymbolId,
        offset: i64,
    },
}

#[derive(Clone, Debug)]
pub struct Function {
    pub role: Role,
    pub code: Vec<Item>,
}

#[derive(Clone, Debug)]
pub enum Role {
    Callable,
    Kernel(Box<Kernel>),
    Shader(Box<Shader>),
}

/// Labels are numbered from zero in each function. Gaps cost a little memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label(pub u32);

#[derive(Clone, Debug)]
pub enum Item {
    Inst(Inst),
    /// The two halves of a VOPD instruction.
    Pair(Box<[Inst; 2]>),
    Label(Label),
    /// `s_branch` or an `s_cbranch_*`, at any distance. A far one hops through `s_branch`es that
    /// are put on its way, so it needs no register and keeps `scc`.
    Branch {
        op: Op,
        target: Label,
    },
    /// `s_getpc_b64`, `s_add_u32` and `s_addc_u32`, which write an aligned pair of SGPRs and `scc`.
    Address {
        sgpr: u8,
        symbol: SymbolId,
        offset: i32,
        /// Gives the address of the symbol's GOT slot, to be read with `s_load_dwordx2`. The
        /// offset must be zero.
        got: bool,
    },
    /// The source position of what follows. `file` indexes [`Module::files`].
    Location {
        file: u32,
        line: u32,
        column: u32,
    },
}

#[derive(Clone, Debug)]
pub struct Data {
    /// Constants that hold pointers become `.data.rel.ro`, and variables without bytes `.bss`.
    pub constant: bool,
    /// In bytes, a power of two.
    pub alignment: u32,
    pub size: u64,
    /// The rest, up to `size`, is zero.
    pub bytes: Vec<u8>,
    /// In increasing order.
    pub pointers: Vec<Pointer>,
}

/// Eight bytes that hold the address of a symbol.
#[derive(Clone, Copy, Debug)]
pub struct Pointer {
    pub at: u64,
    pub symbol: SymbolId,
    pub offset: i64,
}
