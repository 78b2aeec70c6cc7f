//! The file's outer blocks, and the records of the module block.

use ferrocast_ir::{Comdat, ComdatSelection, Symbol, Value, limits, upgrade};

use super::fields::{Fields, lookup, unknown};
use super::stream::{Entry, Record, Scope};
use super::{Reader, Result, fail, malformed};
use crate::codes::{self, block, identification, module, name};

/// The bitcode within a file, which may have a wrapper header.
pub(super) fn unwrap(source: &[u8]) -> Result<&[u8]> {
    if source.len() > limits::FILE_SIZE {
        let what = "the file's size in bytes";
        return fail(limits::exceeded(what, limits::FILE_SIZE));
    }
    let word = |at: usize| Some(u32::from_le_bytes(*source.get(at..)?.first_chunk()?) as usize);
    let wrapped = || source.get(word(8)?..)?.get(..word(12)?);
    let bytes = match source.starts_with(&codes::WRAPPER_MAGIC) {
        true => wrapped(),
        false => Some(source),
    };
    match bytes {
        Some(bytes) if bytes.starts_with(&codes::MAGIC) => Ok(bytes),
        Some(_) => fail("this is not LLVM bitcode"),
        None => malformed("the wrapper header points outside the file"),
    }
}

#[derive(Default)]
struct Header {
    triple: String,
    layout: String,
    /// Where the names of globals and the positions of bodies are, if the file says.
    names: Option<usize>,
    /// What the file's offsets count from.
    base: usize,
    /// Blocks of metadata, which may name any global and so wait until all have their names.
    metadata: Vec<(usize, Scope)>,
    /// The next global that may own a body.
    next_owner: usize,
}

impl Header {
    fn position(&self, words: u64) -> usize {
        let bits = usize::try_from(words.saturating_mul(32)).unwrap_or(usize::MAX);
        bits.saturating_add(self.base)
    }
}

impl<'a> Reader<'a> {
    pub(super) fn file(&mut self, is_lazy: bool) -> Result<()> {
        let (mut file, mut record) = (self.stream.file_scope(), Record::default());
        let (mut header, mut found) = (Header::default(), None);
        // Archivers and linkers leave padding after the last block.
        while self.stream.bits.at + 64 < file.end {
            let mut scope = match self.stream.next(&mut file, &mut record)? {
                Entry::Block(scope) => scope,
                _ if found.is_some() => break,
                _ => return malformed("the file does not begin with a block"),
            };
            match scope.id {
                block::IDENTIFICATION => {
                    header.base = record.start - 32;
                    self.identification(&mut scope, &mut record)?;
                }
                block::MODULE if found.is_some() => {
                    return fail("a bitcode file with several modules is not supported");
                }
                block::MODULE => found = Some((self.stream.bits.at, scope.clone())),
                block::STRING_TABLE => {
                    self.stream.next_record(&mut scope, &mut record)?;
                    self.string_table = &self.stream.bits.bytes[record.blob.clone()];
                }
                _ => {}
            }
            self.stream.skip(&scope);
        }
        let Some((start, scope)) = found else {
            return malformed("the file holds no module");
        };
        (self.stream.bits.at, self.module_scope) = (start, scope);
        self.module_block(&mut header, &mut record, is_lazy)?;
        let layout = upgrade::data_layout(&header.triple, &header.layout);
        (self.options).set_target(&mut self.module, &header.triple, &layout)?;
        if !is_lazy {
            self.name_every_global()?;
        }
        for (start, scope) in header.metadata {
            self.stream.bits.at = start;
            self.metadata_block(scope, &mut record)?;
        }
        Ok(())
    }

    fn identification(&mut self, scope: &mut Scope, record: &mut Record) -> Result<()> {
        while let Some(code) = self.stream.next_record(scope, record)? {
            if code == identification::EPOCH && record.fields().number()? != 0 {
                return unknown("bitcode epoch", record.operands[0]);
            }
        }
        Ok(())
    }

    fn module_block(
        &mut self,
        header: &mut Header,
        record: &mut Record,
        is_lazy: bool,
    ) -> Result<()> {
        loop {
            // A function's record is read again if it is needed; here its name and linkage will do.
            record.brief = Some((module::FUNCTION, if self.version < 2 { 4 } else { 6 }));
            let entry = self.stream.next(&mut self.module_scope, record);
            record.brief = None;
            let scope = match entry? {
                Entry::End => return Ok(()),
                Entry::Block(scope) => scope,
                Entry::Record(code) => {
                    self.module_record(code, record, header)?;
                    continue;
                }
            };
            match scope.id {
                block::INFO => self.stream.block_info(&scope, record)?,
                block::TYPES => self.type_block(scope, record)?,
                block::ATTRIBUTE_GROUPS => self.attribute_groups(scope, record)?,
                block::ATTRIBUTE_LISTS => self.attribute_lists(scope, record)?,
                block::CONSTANTS => self.constant_block(scope, record)?,
                block::METADATA_KINDS => self.metadata_kinds(scope, record)?,
                block::BUNDLE_TAGS => self.bundle_tags = self.strings(scope, record)?,
                block::SYNC_SCOPES => self.sync_scopes = self.strings(scope, record)?,
                block::NAMES => self.global_names(scope, record, None)?,
                block::METADATA => {
                    header.metadata.push((self.stream.bits.at, scope.clone()));
                    self.stream.skip(&scope);
                }
                // Going straight to the index leaves the pages of unused bodies untouched.
                block::FUNCTION if is_lazy && let Some(start) = header.names => {
                    let names = (self.stream).enter_at(&self.module_scope, start, block::NAMES)?;
                    return self.global_names(names, record, Some(header));
                }
                block::FUNCTION => {
                    self.globals
                        .note_body(&mut header.next_owner, record.start)?;
                    self.stream.skip(&scope);
                }
                _ => self.stream.skip(&scope),
            }
        }
    }

    fn module_record(&mut self, code: u32, record: &Record, header: &mut Header) -> Result<()> {
        let mut fields = record.fields();
        match code {
            module::FUNCTION
            | module::VARIABLE
            | module::ALIAS
            | module::OLD_ALIAS
            | module::IFUNC => {
                if self.values.count() != self.globals.entries.len() {
                    return malformed("a global comes after the constants");
                }
                self.note_global(code, record)?;
                self.values.push(Value::NONE, None);
            }
            module::VERSION if !self.globals.entries.is_empty() => {
                return malformed("the version comes after a global");
            }
            module::VERSION => match fields.number()? {
                version @ ..=2 => self.version = version,
                version => return unknown("module version", version),
            },
            module::TRIPLE => header.triple = fields.utf8()?,
            module::LAYOUT => header.layout = fields.utf8()?,
            module::ASSEMBLY => {
                let mut text = fields.text();
                if text.last().is_some_and(|&last| last != b'\n') {
                    text.push(b'\n');
                }
                self.module.assembly = self.module.symbols.intern(text);
            }
            module::SOURCE_FILENAME => self.module.source_filename = Some(self.symbol(fields)),
            module::SECTION => {
                let section = self.symbol(fields);
                self.globals.sections.push(section);
            }
            module::GC => {
                let collector = self.symbol(fields);
                self.globals.collectors.push(collector);
            }
            module::COMDAT => self.comdat(fields)?,
            module::NAMES_OFFSET => header.names = Some(header.position(fields.number()?)),
            _ => {}
        }
        Ok(())
    }

    fn comdat(&mut self, mut fields: Fields) -> Result<()> {
        let name = (self.version >= 2).then(|| self.table_string(&mut fields));
        let name = name.transpose()?;
        let selection = fields.number()?.wrapping_sub(1);
        let comdat = Comdat {
            selection: *lookup(ComdatSelection::ALL, selection, "comdat selection")?,
            name: match name {
                Some(name) => self.name(name)?,
                None => self.name(&fields.counted()?.text())?,
            },
        };
        self.module.comdats.push(comdat);
        Ok(())
    }

    pub(super) fn symbol(&mut self, characters: Fields) -> Symbol {
        self.module.symbols.intern(characters.text())
    }

    /// The name of a value, struct or comdat.
    pub(super) fn name(&mut self, text: &[u8]) -> Result<Symbol> {
        match text.contains(&0) {
            true => malformed("a name contains a zero byte"),
            false => Ok(self.module.symbols.intern(text)),
        }
    }

    /// The part of the string table that an offset and a length name.
    pub(super) fn table_string(&mut self, fields: &mut Fields) -> Result<&'a [u8]> {
        let (offset, length) = (fields.index()?, fields.index()?);
        match (self.string_table.get(offset..)).and_then(|rest| rest.get(..length)) {
            Some(text) => self.spend(length).map(|()| text),
            None => malformed("a name lies outside the string table"),
        }
    }

    pub(super) fn table_symbol(&mut self, fields: &mut Fields) -> Result<Symbol> {
        let text = self.table_string(fields)?;
        Ok(self.module.symbols.intern(text))
    }

    fn strings(&mut self, mut scope: Scope, record: &mut Record) -> Result<Vec<Symbol>> {
        let mut strings = Vec::new();
        while self.stream.next_record(&mut scope, record)?.is_some() {
            strings.push(self.symbol(record.fields()));
        }
        Ok(strings)
    }

    /// With `index`, also takes the positions of the bodies from here.
    fn global_names(
        &mut self,
        mut scope: Scope,
        record: &mut Record,
        index: Option<&Header>,
    ) -> Result<()> {
        let table = &mut self.globals;
        while let Some(code) = self.stream.next_record(&mut scope, record)? {
            if code != name::VALUE && code != name::FUNCTION {
                continue;
            }
            let mut fields = record.fields();
            let Some(entry) = table.entries.get_mut(fields.index()?) else {
                return malformed("a name is given to something that is no global");
            };
            if code == name::FUNCTION {
                let offset = fields.number()?;
                entry.body = index.map_or(entry.body, |header| header.position(offset));
            }
            if self.version < 2 {
                entry.name = (table.names.len() as u32, fields.len() as u32);
                table.names.extend(fields.0.iter().map(|&byte| byte as u8));
            }
        }
        Ok(())
    }
}
