//! The reader's state, and the two ways to drive it.
//!
//! Opening a file notes where each global's record and body lie. A global enters the module when
//! something first names it, and its definition is read after that, so the work is proportional to
//! what is asked for. Reading a whole module is asking for everything.

mod attributes;
mod calls;
mod constants;
mod debug_info;
mod expressions;
mod fields;
mod function;
mod globals;
mod instructions;
mod metadata;
mod module;
mod old_debug_info;
mod stream;
mod types;
mod values;

use std::hash::BuildHasher;

use ferrocast_ir::{Diagnostic, Module, ReadOptions, Symbol, limits, upgrade};
use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

use stream::{Record, Scope, Stream};

/// Why the file is refused. It is boxed twice to keep results as small as a word.
struct Fault(Box<Box<str>>);

type Result<T> = std::result::Result<T, Fault>;

impl From<String> for Fault {
    #[cold]
    fn from(message: String) -> Self {
        Self(Box::new(message.into()))
    }
}

#[cold]
fn fail<T>(message: impl Into<String>) -> Result<T> {
    Err(message.into().into())
}

#[cold]
fn malformed<T>(what: &str) -> Result<T> {
    fail(format!("malformed bitcode: {what}"))
}

/// Reads a whole module, and upgrades what older releases of LLVM wrote differently.
pub fn read(source: &[u8], options: ReadOptions) -> std::result::Result<Module, Diagnostic> {
    let mut reader = Reader::open(source, options, false)?;
    reader.located(Reader::load_named_globals)?;
    reader.finish()
}

/// A bitcode file from which only the definitions that are asked for are decoded.
pub struct LazyModule<'a> {
    reader: Box<Reader<'a>>,
    /// The globals that other modules can link to, by name.
    exports: HashTable<u32>,
}

impl<'a> LazyModule<'a> {
    pub fn open(
        source: &'a [u8],
        options: ReadOptions<'a>,
    ) -> std::result::Result<Self, Diagnostic> {
        let mut reader = Reader::open(source, options, true)?;
        reader.located(Reader::load_named_globals)?;
        let hash = |&index: &u32| FxBuildHasher.hash_one(reader.global_name(index as usize));
        let exported = (0..).zip(&reader.globals.entries);
        let exported = exported.filter(|(_, entry)| entry.is_exported);
        let mut exports = HashTable::with_capacity(exported.clone().count());
        for (index, _) in exported {
            let name = reader.global_name(index as usize);
            let same = |&other: &u32| reader.global_name(other as usize) == name;
            exports.entry(hash(&index), same, hash).or_insert(index);
        }
        Ok(Self { reader, exports })
    }

    /// Decodes the definition of `name` and all that it uses; `false` if the file exports none.
    pub fn load(&mut self, name: &[u8]) -> std::result::Result<bool, Diagnostic> {
        let same = |&index: &u32| self.reader.global_name(index as usize) == name;
        let Some(&index) = self.exports.find(FxBuildHasher.hash_one(name), same) else {
            return Ok(false);
        };
        self.reader.located(|reader| {
            reader.global(index as usize)?;
            reader.load_named_globals()
        })?;
        Ok(true)
    }

    /// What has been loaded so far, with old intrinsics still as the file has them.
    pub fn loaded(&self) -> &Module {
        &self.reader.module
    }

    /// A module of what has been loaded.
    pub fn finish(self) -> std::result::Result<Module, Diagnostic> {
        self.reader.finish()
    }
}

struct Reader<'a> {
    stream: Stream<'a>,
    options: ReadOptions<'a>,
    module: Module,
    module_scope: Scope,
    /// Lent to each function, to save allocations.
    record: Record,
    /// 0 numbers operands from the start and 1 from their user; 2 also has a string table.
    version: u64,
    string_table: &'a [u8],
    has_typed_pointers: bool,
    types: types::TypeTable,
    attributes: attributes::AttributeTable,
    globals: globals::GlobalTable,
    values: values::ValueTable,
    metadata: metadata::MetadataTable,
    locals: function::Locals,
    bundle_tags: Vec<Symbol>,
    sync_scopes: Vec<Symbol>,
    /// What is left for the things that a few bits can ask for any number of.
    allowance: u64,
}

impl<'a> Reader<'a> {
    fn open(
        source: &'a [u8],
        options: ReadOptions<'a>,
        is_lazy: bool,
    ) -> std::result::Result<Box<Self>, Diagnostic> {
        let bytes = module::unwrap(source).map_err(|f| Diagnostic::new(options.start, *f.0))?;
        let mut reader = Box::new(Self {
            stream: Stream::new(bytes),
            options,
            module: Module::default(),
            module_scope: Scope::default(),
            record: Record::default(),
            version: 0,
            string_table: &[],
            has_typed_pointers: false,
            types: Default::default(),
            attributes: Default::default(),
            globals: Default::default(),
            values: Default::default(),
            metadata: Default::default(),
            locals: Default::default(),
            bundle_tags: Vec::new(),
            sync_scopes: Vec::new(),
            allowance: limits::BITCODE_EXPANSION + 8 * bytes.len() as u64,
        });
        reader.located(|reader| reader.file(is_lazy))?;
        Ok(reader)
    }

    fn located(
        &mut self,
        step: impl FnOnce(&mut Self) -> Result<()>,
    ) -> std::result::Result<(), Diagnostic> {
        step(self).map_err(|Fault(message)| {
            let bits = self.stream.bits;
            let byte = (bits.at / 8).min(bits.bytes.len());
            let function = self.locals.function.map(|id| self.module.name_of(id));
            let within = function.map_or(String::new(), |name| {
                format!("in `@{}`, ", name.escape_ascii())
            });
            let message = format!("{message} ({within}near byte {byte})");
            Diagnostic::new(self.options.start, message)
        })
    }

    fn spend(&mut self, amount: usize) -> Result<()> {
        let Some(rest) = self.allowance.checked_sub(amount as u64) else {
            let what = "what the file expands to, beyond one item for each bit,";
            return fail(limits::exceeded(what, limits::BITCODE_EXPANSION));
        };
        self.allowance = rest;
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> std::result::Result<Module, Diagnostic> {
        self.finish_old_debug_info();
        upgrade::bitcode_module(&mut self.module, self.options.keep_names)?;
        Ok(self.module)
    }
}
