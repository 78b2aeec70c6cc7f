//! Functions, variables and aliases. Each enters the module when something first names it.

use ferrocast_ir::{
    Attachments, Attribute, AttributeKind, Const, Convention, DllStorage, Function, Global,
    GlobalId, GlobalKind, Slot, Symbol, ThreadLocal, Type, UnnamedAddr, Variable, Visibility,
};
use rustc_hash::FxHashMap;

use super::fields::{Fields, address_space, alignment, lookup, lookup_optional, unknown};
use super::stream::Record;
use super::types::TypeId;
use super::{Reader, Result, malformed};
use crate::codes::module;
use crate::encodings::decode_linkage;

/// Its first parameter was passed by value without saying so.
const X86_INTERRUPT: Convention = Convention(83);

pub(super) struct GlobalEntry {
    /// Where its record begins.
    record: u32,
    /// Where its body begins; zero if it has none.
    pub body: usize,
    /// The start and length of its name, in the string table or in [`GlobalTable::names`].
    pub name: (u32, u32),
    has_body: bool,
    /// Whether it is a definition that other modules can link to.
    pub is_exported: bool,
}

/// A global of the module whose definition is still in the file.
struct Unfinished {
    index: usize,
    id: GlobalId,
    ty: TypeId,
    /// One more than the value number of each of its [`Global::constants_mut`], or zero.
    constants: [u64; 3],
}

#[derive(Default)]
pub(super) struct GlobalTable {
    pub entries: Vec<GlobalEntry>,
    pub names: Vec<u8>,
    pub sections: Vec<Symbol>,
    pub collectors: Vec<Symbol>,
    /// The metadata of globals other than function definitions, by value number.
    pub attachments: FxHashMap<usize, Attachments>,
    unfinished: Vec<Unfinished>,
    record: Record,
}

impl GlobalTable {
    /// Bodies come in the order of the functions that have one.
    pub fn note_body(&mut self, next_owner: &mut usize, start: usize) -> Result<()> {
        while let Some(entry) = self.entries.get_mut(*next_owner) {
            *next_owner += 1;
            if entry.has_body {
                entry.body = start;
                return Ok(());
            }
        }
        malformed("there are more bodies than functions")
    }
}

impl Reader<'_> {
    pub(super) fn note_global(&mut self, code: u32, record: &Record) -> Result<()> {
        let (mut fields, mut name) = (record.fields(), (0, 0));
        if self.version >= 2 {
            let length = self.table_string(&mut fields)?.len();
            name = (record.operands[0] as u32, length as u32);
        }
        let (is_defined, linkage) = match (code, fields.0) {
            (module::FUNCTION, &[_, _, is_declared, linkage, ..]) => (is_declared == 0, linkage),
            (module::VARIABLE, &[_, _, initializer, linkage, ..]) => (initializer != 0, linkage),
            (module::OLD_ALIAS, &[_, _, linkage, ..]) | (_, &[_, _, _, linkage, ..]) => {
                (true, linkage)
            }
            _ => return malformed("a record has too few operands"),
        };
        let Ok(start) = u32::try_from(record.start) else {
            return malformed("a global lies too far into the file");
        };
        self.globals.entries.push(GlobalEntry {
            record: start,
            body: 0,
            name,
            has_body: is_defined && code == module::FUNCTION,
            is_exported: is_defined && !decode_linkage(linkage).is_some_and(|l| l.is_local()),
        });
        Ok(())
    }

    pub(super) fn global_name(&self, index: usize) -> &[u8] {
        let (start, length) = self.globals.entries[index].name;
        let names = match self.version {
            2 => self.string_table,
            _ => &self.globals.names,
        };
        &names[start as usize..][..length as usize]
    }

    pub(super) fn name_every_global(&mut self) -> Result<()> {
        self.module.reserve_globals(self.globals.entries.len());
        (0..self.globals.entries.len()).try_for_each(|index| self.global(index).map(drop))
    }

    /// Reads the definitions of the globals that have been named, and of those that they name.
    pub(super) fn load_named_globals(&mut self) -> Result<()> {
        while !self.globals.unfinished.is_empty() {
            for global in std::mem::take(&mut self.globals.unfinished) {
                self.define(global)?;
            }
        }
        Ok(())
    }

    /// The address of the global with this value number.
    pub(super) fn global(&mut self, index: usize) -> Result<Const> {
        if let Some(address) = self.values.known(index).as_const() {
            return Ok(address);
        }
        let mut record = std::mem::take(&mut self.globals.record);
        let start = self.globals.entries[index].record as usize;
        let code = (self.stream).record_at(&self.module_scope, start, &mut record)?;
        let mut fields = Fields(&record.operands[if self.version >= 2 { 2 } else { 0 }..]);

        let name = super::fields::Text::from_slice(self.global_name(index));
        let name = self.name(&name)?;
        if self.module.global_named(name).is_some() {
            return malformed("two globals have one name");
        }
        let mut global = Global::new(name, Type::VOID, GlobalKind::Removed);
        let written = self.types.next_id(&mut fields)?;
        let (ty, constants) = match code {
            module::FUNCTION => self.function_record(&mut global, written, fields)?,
            module::VARIABLE => self.variable_record(&mut global, written, fields)?,
            _ => self.alias_record(code, &mut global, written, fields)?,
        };
        self.globals.record = record;
        global.value_type = self.types.get(ty);
        global.origin = self.options.start;
        if global.linkage.is_local() {
            (global.visibility, global.dll_storage) = (Visibility::Default, DllStorage::Default);
        }
        global.dso_local |= global.is_implicitly_dso_local();

        let id = self.module.add_global(global);
        self.module.listing.push(id);
        self.globals.unfinished.push(Unfinished {
            index,
            id,
            ty,
            constants,
        });
        let address = self.module.address_of(id);
        self.values.settle(index, address.into(), None);
        Ok(address)
    }

    fn define(&mut self, global: Unfinished) -> Result<()> {
        let Unfinished { index, id, ty, .. } = global;
        let numbers = global.constants.into_iter().filter(|&number| number != 0);
        for (position, number) in numbers.enumerate() {
            let constant = self.constant(number - 1)?;
            if let Some(slot) = self.module[id].constants_mut().nth(position) {
                *slot = constant;
            }
        }
        if let Some(&attachments) = self.globals.attachments.get(&index) {
            self.module[id].attachments = attachments;
        }
        let entry = &self.globals.entries[index];
        if entry.has_body {
            self.body(id, ty, entry.body)?;
        }
        Ok(())
    }

    fn function_record(
        &mut self,
        global: &mut Global,
        written: TypeId,
        mut fields: Fields,
    ) -> Result<(TypeId, [u64; 3])> {
        let ty = self.pointee(written).unwrap_or(written);
        let Some((_, parameters, _)) = self.module.types.signature(self.types.get(ty)) else {
            return malformed("a function's type is no function type");
        };
        let count = parameters.len();
        let mut function = Function {
            convention: convention(fields.number()?)?,
            is_deferred: fields.number()? == 0,
            ..Function::default()
        };
        linkage(global, &mut fields)?;
        global.attributes = self.attribute_list(fields.number()?)?;
        if self.attributes.lacks_types {
            global.attributes = self.with_implied_types(global.attributes, |reader, index| {
                let parameter = (index < count).then(|| reader.types.part(ty, index + 1))?;
                Some(reader.types.get(reader.pointee(parameter)?))
            })?;
        }
        if function.convention == X86_INTERRUPT
            && let Some(frame) = (count > 0).then(|| self.types.part(ty, 1))
            && let Some(frame) = self.pointee(frame)
        {
            let by_value = Attribute::Type(AttributeKind::ByVal, self.types.get(frame));
            let pool = &mut self.module.attributes;
            if !pool.has_param(global.attributes, 0, AttributeKind::ByVal) {
                global.attributes = pool.with(global.attributes, Slot::Param(0), by_value);
            }
        }
        self.placement(global, &mut fields)?;
        let collector = lookup_optional(&self.globals.collectors, fields.or_zero(), "collector")?;
        function.gc = collector.unwrap_or_default();
        global.unnamed_addr = choice(UnnamedAddr::ALL, &mut fields, "kind of address")?;
        let prologue = fields.or_zero();
        self.storage_and_comdat(global, &mut fields)?;
        let constants @ [prefix, personality] = [fields.or_zero(), fields.or_zero()];
        [function.prefix, function.personality] = constants.map(placeholder);
        function.prologue = placeholder(prologue);
        global.dso_local = fields.or_zero() == 1;
        let space = fields.optional().map(address_space).transpose()?;
        global.space = space.unwrap_or(self.module.layout.program_space);
        self.partition(global, &mut fields)?;
        global.kind = GlobalKind::Function(function);
        Ok((ty, [personality, prefix, prologue]))
    }

    fn variable_record(
        &mut self,
        global: &mut Global,
        mut ty: TypeId,
        mut fields: Fields,
    ) -> Result<(TypeId, [u64; 3])> {
        let (marks, initializer) = (fields.number()?, fields.number()?);
        global.space = address_space(marks >> 2)?;
        if marks & 2 == 0 {
            global.space = self.module.types.space(self.types.get(ty)).unwrap_or(0);
            ty = self.implied_type(ty)?;
        }
        linkage(global, &mut fields)?;
        self.placement(global, &mut fields)?;
        global.thread_local = choice(ThreadLocal::ALL, &mut fields, "TLS model")?;
        global.unnamed_addr = choice(UnnamedAddr::ALL, &mut fields, "kind of address")?;
        let externally_initialized = fields.or_zero() != 0;
        self.storage_and_comdat(global, &mut fields)?;
        global.attributes = self.attribute_list(fields.or_zero())?;
        global.dso_local = fields.or_zero() == 1;
        self.partition(global, &mut fields)?;
        let (sanitizer, code_model) = (fields.or_zero() as u8 & 15, fields.or_zero());
        lookup_optional(&Variable::CODE_MODELS, code_model, "code model")?;
        global.kind = GlobalKind::Variable(Variable {
            initializer: placeholder(initializer),
            is_constant: marks & 1 == 1,
            externally_initialized,
            code_model: code_model as u8,
            sanitizer,
        });
        Ok((ty, [initializer, 0, 0]))
    }

    fn alias_record(
        &mut self,
        code: u32,
        global: &mut Global,
        mut ty: TypeId,
        mut fields: Fields,
    ) -> Result<(TypeId, [u64; 3])> {
        if code == module::OLD_ALIAS {
            global.space = self.module.types.space(self.types.get(ty)).unwrap_or(0);
            ty = self.implied_type(ty)?;
        } else {
            global.space = address_space(fields.number()?)?;
        }
        let target = fields.number()?.saturating_add(1);
        linkage(global, &mut fields)?;
        global.visibility = choice(Visibility::ALL, &mut fields, "visibility")?;
        global.kind = GlobalKind::IFunc(Const::FALSE);
        if code != module::IFUNC {
            global.kind = GlobalKind::Alias(Const::FALSE);
            global.dll_storage = choice(DllStorage::ALL, &mut fields, "DLL storage class")?;
            global.thread_local = choice(ThreadLocal::ALL, &mut fields, "TLS model")?;
            global.unnamed_addr = choice(UnnamedAddr::ALL, &mut fields, "kind of address")?;
        }
        global.dso_local = fields.or_zero() == 1;
        self.partition(global, &mut fields)?;
        Ok((ty, [target, 0, 0]))
    }

    /// Alignment, section and visibility.
    fn placement(&self, global: &mut Global, fields: &mut Fields) -> Result<()> {
        global.align = alignment(fields.number()?)?;
        let section = lookup_optional(&self.globals.sections, fields.number()?, "section")?;
        global.section = section.unwrap_or_default();
        global.visibility = choice(Visibility::ALL, fields, "visibility")?;
        Ok(())
    }

    fn storage_and_comdat(&self, global: &mut Global, fields: &mut Fields) -> Result<()> {
        global.dll_storage = choice(DllStorage::ALL, fields, "DLL storage class")?;
        let number = fields.or_zero();
        let comdat = lookup_optional(&self.module.comdats, number, "comdat")?;
        global.comdat = comdat.map(|_| number as u32 - 1);
        Ok(())
    }

    fn partition(&mut self, global: &mut Global, fields: &mut Fields) -> Result<()> {
        match fields.0 {
            [] | [_] => {}
            [_, 0, ..] => drop(fields.take(2)?),
            _ => global.partition = self.table_symbol(fields)?,
        }
        Ok(())
    }
}

/// Keeps the place of a constant that [`Reader::define`] reads.
fn placeholder(number: u64) -> Option<Const> {
    (number != 0).then_some(Const::FALSE)
}

fn choice<T: Copy>(table: &[T], fields: &mut Fields, what: &str) -> Result<T> {
    lookup(table, fields.or_zero(), what).copied()
}

fn linkage(global: &mut Global, fields: &mut Fields) -> Result<()> {
    let number = fields.number()?;
    global.linkage = decode_linkage(number).map_or_else(|| unknown("linkage", number), Ok)?;
    Ok(())
}

pub(super) fn convention(number: u64) -> Result<Convention> {
    match number {
        ..1024 => Ok(Convention(number as u32)),
        _ => unknown("calling convention", number),
    }
}
