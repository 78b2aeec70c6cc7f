//! Writes a module as LLVM 22 would.
//!
//! Types, attributes and the like get their numbers as the records that use them are written.
//! Their tables must come first in the file, so those records wait in a stream of their own.

mod attributes;
mod constants;
mod debug_info;
mod function;
mod globals;
mod instructions;
mod metadata;
mod stream;
mod types;

use std::hash::Hash;

use ferrocast_ir::{Diagnostic, GlobalId, Meta, Module, Symbol, upgrade};
use rustc_hash::FxHashMap;

use crate::codes::{MAGIC, block, identification, module};
use stream::Stream;

/// The bitcode of a module that has passed `ferrocast_ir::verify`.
pub fn write(module: &Module) -> Result<Vec<u8>, Diagnostic> {
    upgrade::refuse_old_objective_c(module)?;
    // LLVM would drop it too, but may fail on it first: nothing has ever checked it.
    if !module.has_debug_version() && has_debug_info(module) {
        let mut stripped = module.clone();
        stripped.strip_debug_info();
        return write_as_it_is(&stripped);
    }
    write_as_it_is(module)
}

fn has_debug_info(module: &Module) -> bool {
    let mut bodies = module.globals().filter_map(|(_, global)| global.body());
    let is_debug_node = |node| module.metadata.debug_kind(Meta(node)).is_some();
    (0..module.metadata.count() as u32).any(is_debug_node)
        || bodies.any(|body| body.instructions().any(|v| body[v].location.is_some()))
}

fn write_as_it_is(module: &Module) -> Result<Vec<u8>, Diagnostic> {
    let mut writer = Writer::new(module);
    writer.number_globals();
    writer.number_metadata();
    writer.global_records()?;
    writer.constant_block(0);
    writer.metadata_block();
    for id in writer.globals.clone() {
        if let Some(body) = module[id].body() {
            writer.function_block(id, body)?;
        }
    }
    Ok(writer.finish())
}

/// Numbers things in the order in which they are first asked for.
struct Numbering<T> {
    items: Vec<T>,
    numbers: FxHashMap<T, u64>,
}

impl<T> Default for Numbering<T> {
    fn default() -> Self {
        Self {
            items: Vec::new(),
            numbers: FxHashMap::default(),
        }
    }
}

impl<T: Copy + Eq + Hash> Numbering<T> {
    fn number(&mut self, item: T) -> u64 {
        *self.numbers.entry(item).or_insert_with(|| {
            self.items.push(item);
            self.items.len() as u64 - 1
        })
    }

    fn get(&self, item: T) -> Option<u64> {
        self.numbers.get(&item).copied()
    }
}

struct Writer<'m> {
    module: &'m Module,
    /// Copies of the module's types and constants, which gain those that only bitcode needs.
    pools: Module,
    /// The contents of the module block that follow its tables.
    out: Stream,
    /// The operands of the record at hand.
    record: Vec<u64>,
    string_table: Vec<u8>,
    globals: Vec<GlobalId>,
    global_numbers: Vec<u64>,
    types: types::TypeTable,
    attributes: attributes::AttributeTable,
    constants: constants::ConstantTable,
    metadata: metadata::MetadataTable,
    locals: function::Locals,
    comdats: Numbering<u32>,
    sections: Numbering<Symbol>,
    collectors: Numbering<Symbol>,
    bundle_tags: Numbering<Symbol>,
    sync_scopes: Numbering<Symbol>,
}

impl<'m> Writer<'m> {
    fn new(module: &'m Module) -> Self {
        let mut pools = Module::default();
        (pools.types, pools.constants) = (module.types.clone(), module.constants.clone());
        Self {
            module,
            pools,
            out: Stream::new(stream::WIDTH),
            record: Vec::new(),
            string_table: Vec::new(),
            globals: module.listed_globals(),
            global_numbers: vec![0; module.global_count()],
            types: Default::default(),
            attributes: Default::default(),
            constants: Default::default(),
            metadata: Default::default(),
            locals: Default::default(),
            comdats: Default::default(),
            sections: Default::default(),
            collectors: Default::default(),
            bundle_tags: Default::default(),
            sync_scopes: Default::default(),
        }
    }

    /// Writes the record at hand, and starts the next.
    fn emit(&mut self, code: u32) {
        self.out.record(code, &self.record);
        self.record.clear();
    }

    fn finish(mut self) -> Vec<u8> {
        let module = self.module;
        let mut file = Stream::new(2);
        file.fixed(u32::from_le_bytes(MAGIC).into(), 32);
        file.enter(block::IDENTIFICATION);
        let producer = concat!("ferrocast ", env!("CARGO_PKG_VERSION"));
        file.text(identification::PRODUCER, &[], producer.as_bytes());
        file.record(identification::EPOCH, &[0]);
        file.leave();

        file.enter(block::MODULE);
        file.record(module::VERSION, &[2]);
        self.types.write(module, &self.pools, &mut file);
        self.attributes.write(&mut file);
        // LLVM infers a missing layout from the triple, but would upgrade these to just `G1`.
        let is_upgraded = ["amdgcn", "spir"]
            .iter()
            .any(|start| module.triple.starts_with(start));
        let implied = if is_upgraded {
            module.layout.implied
        } else {
            ""
        };
        let layout = [&module.layout.text, implied].concat();
        for (code, text) in [
            (module::TRIPLE, module.triple.as_bytes()),
            (module::LAYOUT, layout.as_bytes()),
            (module::ASSEMBLY, &module.symbols[module.assembly]),
        ] {
            if !text.is_empty() {
                file.text(code, &[], text);
            }
        }
        if let Some(name) = module.source_filename {
            file.text(module::SOURCE_FILENAME, &[], &module.symbols[name]);
        }
        self.name_tables(&mut file);
        self.metadata_kinds(&mut file);
        file.append(self.out);
        file.leave();

        file.enter(block::STRING_TABLE);
        file.blob(1, &[], &self.string_table);
        file.leave();
        file.into_bytes()
    }

    /// Comdats, sections, collectors, bundle tags and synchronization scopes.
    fn name_tables(&mut self, file: &mut Stream) {
        let symbols = &self.module.symbols;
        for index in std::mem::take(&mut self.comdats.items) {
            let comdat = self.module.comdats[index as usize];
            let [offset, length] = self.table_string(comdat.name);
            let selection = comdat.selection as u64 + 1;
            file.record(module::COMDAT, &[offset, length, selection]);
        }
        let strings = |file: &mut Stream, code: u32, table: &Numbering<Symbol>| {
            for &name in &table.items {
                file.text(code, &[], &symbols[name]);
            }
        };
        strings(file, module::SECTION, &self.sections);
        strings(file, module::GC, &self.collectors);
        if !self.bundle_tags.items.is_empty() {
            file.enter(block::BUNDLE_TAGS);
            strings(file, 1, &self.bundle_tags);
            file.leave();
        }
        file.enter(block::SYNC_SCOPES);
        file.text(1, &[], b"singlethread");
        file.text(1, &[], b"");
        strings(file, 1, &self.sync_scopes);
        file.leave();
    }

    /// The offset and length of `name` in the string table.
    fn table_string(&mut self, name: Symbol) -> [u64; 2] {
        let (offset, text) = (self.string_table.len(), &self.module.symbols[name]);
        self.string_table.extend_from_slice(text);
        [offset as u64, text.len() as u64]
    }
}
