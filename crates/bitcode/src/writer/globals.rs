//! The records of functions, variables and aliases.

use ferrocast_ir::{Const, Diagnostic, Function, Global, GlobalKind, Symbol, Variable};

use super::{Numbering, Writer};
use crate::codes::module;
use crate::encodings::encode_linkage;

/// Zero for no name; the others count from one.
fn optional(table: &mut Numbering<Symbol>, name: Symbol) -> u64 {
    match name {
        Symbol::EMPTY => 0,
        _ => table.number(name) + 1,
    }
}

impl Writer<'_> {
    pub(super) fn number_globals(&mut self) {
        for (number, id) in (0..).zip(&self.globals) {
            self.global_numbers[id.index()] = number;
        }
        for id in self.globals.clone() {
            for constant in self.module[id].constants() {
                self.number_constant(constant);
            }
        }
    }

    pub(super) fn global_records(&mut self) -> Result<(), Diagnostic> {
        for id in self.globals.clone() {
            let global = &self.module[id];
            let name = self.table_string(global.name);
            self.record.extend(name);
            self.push_type(global.value_type);
            let code = match &global.kind {
                GlobalKind::Function(function) => self.function_record(global, function)?,
                GlobalKind::Variable(variable) => self.variable_record(global, variable)?,
                GlobalKind::Alias(target) => self.alias_record(module::ALIAS, global, *target),
                GlobalKind::IFunc(target) => self.alias_record(module::IFUNC, global, *target),
                GlobalKind::Removed => unreachable!("removed globals are not listed"),
            };
            self.emit(code);
        }
        Ok(())
    }

    fn optional_constant(&self, constant: Option<Const>) -> u64 {
        constant.map_or(0, |constant| self.constant_number(constant) + 1)
    }

    /// Alignment, section and visibility.
    fn push_placement(&mut self, global: &Global) {
        let align = global.align.map_or(0, |bytes| bytes.ilog2() + 1);
        let section = optional(&mut self.sections, global.section);
        (self.record).extend([align.into(), section, global.visibility as u64]);
    }

    fn push_storage_and_comdat(&mut self, global: &Global) {
        let comdat = (global.comdat).map_or(0, |index| self.comdats.number(index) + 1);
        self.record.extend([global.dll_storage as u64, comdat]);
    }

    fn push_partition(&mut self, global: &Global) {
        let partition = self.table_string(global.partition);
        self.record.extend(partition);
    }

    fn function_record(&mut self, global: &Global, function: &Function) -> Result<u32, Diagnostic> {
        let attributes = self.attribute_list(global.attributes, global.origin)?;
        self.record.extend([
            function.convention.0.into(),
            function.body.is_none().into(),
            encode_linkage(global.linkage),
            attributes,
        ]);
        self.push_placement(global);
        self.record.extend([
            optional(&mut self.collectors, function.gc),
            global.unnamed_addr as u64,
        ]);
        self.record.push(self.optional_constant(function.prologue));
        self.push_storage_and_comdat(global);
        let constants = [function.prefix, function.personality].map(|c| self.optional_constant(c));
        self.record.extend(constants);
        (self.record).extend([u64::from(global.dso_local), global.space.into()]);
        self.push_partition(global);
        Ok(module::FUNCTION)
    }

    fn variable_record(&mut self, global: &Global, variable: &Variable) -> Result<u32, Diagnostic> {
        const HAS_TYPE: u64 = 2;
        let initializer = self.optional_constant(variable.initializer);
        self.record.extend([
            u64::from(global.space) << 2 | HAS_TYPE | u64::from(variable.is_constant),
            initializer,
            encode_linkage(global.linkage),
        ]);
        self.push_placement(global);
        self.record.extend([
            global.thread_local as u64,
            global.unnamed_addr as u64,
            variable.externally_initialized.into(),
        ]);
        self.push_storage_and_comdat(global);
        let attributes = self.attribute_list(global.attributes, global.origin)?;
        self.record.extend([attributes, global.dso_local.into()]);
        self.push_partition(global);
        (self.record).extend([variable.sanitizer, variable.code_model].map(u64::from));
        Ok(module::VARIABLE)
    }

    fn alias_record(&mut self, code: u32, global: &Global, target: Const) -> u32 {
        let target = self.constant_number(target);
        self.record.extend([
            global.space.into(),
            target,
            encode_linkage(global.linkage),
            global.visibility as u64,
        ]);
        if code == module::ALIAS {
            self.record.extend([
                global.dll_storage as u64,
                global.thread_local as u64,
                global.unnamed_addr as u64,
            ]);
        }
        self.record.push(global.dso_local.into());
        self.push_partition(global);
        code
    }
}
