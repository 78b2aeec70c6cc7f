//! Prints functions, variables, aliases and comdats.

use ferrocast_ir::{
    Body, Const, Global, GlobalId, GlobalKind, Linkage, Slot, Symbol, ThreadLocal, UnnamedAddr,
    Variable, Visibility,
};

use super::Printer;
use super::labels::{Label, Labels};

impl Printer<'_> {
    pub(super) fn comdats(&mut self) {
        let module = self.module;
        let mut unprinted = vec![true; module.comdats.len()];
        let used = self.globals.iter().filter_map(|&id| module[id].comdat);
        let used: Vec<u32> = used
            .filter(|&index| std::mem::take(&mut unprinted[index as usize]))
            .collect();
        self.paragraph(used, |printer, index| {
            let comdat = module.comdats[index as usize];
            printer.label("$", Label::Name(comdat.name));
            printer.text(" = comdat ");
            printer.text(comdat.selection.name());
        });
    }

    /// Prints each part after a space.
    fn linkage(&mut self, global: &Global) {
        let words = [
            (
                global.linkage != Linkage::External
                    || global.variable().is_some() && global.is_declaration(),
                global.linkage.name(),
            ),
            (
                global.dso_local && !global.is_implicitly_dso_local(),
                "dso_local",
            ),
            (
                global.visibility != Visibility::Default,
                global.visibility.name(),
            ),
            (
                !global.dll_storage.name().is_empty(),
                global.dll_storage.name(),
            ),
        ];
        for (_, word) in words.into_iter().filter(|word| word.0) {
            self.text(" ");
            self.text(word);
        }
    }

    fn named_string(&mut self, separator: &str, word: &str, text: Symbol) {
        if text != Symbol::EMPTY {
            self.text(separator);
            self.keyword(word);
            self.quoted_symbol(text);
        }
    }

    fn placement(&mut self, global: &Global, separator: &str) {
        self.named_string(separator, "section", global.section);
        self.named_string(separator, "partition", global.partition);
        if let Some(variable) = global.variable() {
            if let Some(model) =
                Variable::CODE_MODELS.get(usize::from(variable.code_model).wrapping_sub(1))
            {
                self.text(&format!(", code_model \"{model}\""));
            }
            for (bit, flag) in Variable::SANITIZER_FLAGS.into_iter().enumerate() {
                if variable.sanitizer >> bit & 1 == 1 {
                    self.text(&format!(", {flag}"));
                }
            }
        }
        if let Some(index) = global.comdat {
            let name = self.module.comdats[index as usize].name;
            self.text(separator);
            self.text("comdat");
            if name != global.name || name == Symbol::EMPTY {
                self.label("($", Label::Name(name));
                self.text(")");
            }
        }
        if let Some(bytes) = global.align {
            self.text(separator);
            self.text("align ");
            self.number(bytes);
        }
    }

    pub(super) fn variable_or_alias(&mut self, id: GlobalId) {
        let global = &self.module[id];
        self.global_name(id);
        self.text(" =");
        self.linkage(global);
        match global.thread_local {
            ThreadLocal::No => self.text(" "),
            ThreadLocal::GeneralDynamic => self.text(" thread_local "),
            model => self.text(&format!(" thread_local({}) ", model.name())),
        }
        self.keyword(global.unnamed_addr.name());
        match global.kind {
            GlobalKind::Variable(variable) => {
                if global.space != 0 {
                    self.address_space("", global.space);
                    self.text(" ");
                }
                self.text_if(variable.externally_initialized, "externally_initialized ");
                self.text(if variable.is_constant {
                    "constant "
                } else {
                    "global "
                });
                match variable.initializer {
                    Some(initializer) => self.typed_constant(initializer),
                    None => self.ty(global.value_type),
                }
            }
            GlobalKind::Alias(target) => self.indirect_symbol("alias ", global, target),
            GlobalKind::IFunc(target) => self.indirect_symbol("ifunc ", global, target),
            _ => {}
        }
        self.placement(global, ", ");
        self.attachments(global.attachments, ", ");
        self.attribute_group(global.attributes);
    }

    fn indirect_symbol(&mut self, word: &str, global: &Global, target: Const) {
        self.text(word);
        self.ty(global.value_type);
        self.text(", ");
        self.typed_constant(target);
    }

    pub(super) fn function(&mut self, id: GlobalId) {
        let (module, global) = (self.module, &self.module[id]);
        let (Some(function), Some((result, parameters, variadic))) =
            (global.function(), module.types.signature(global.value_type))
        else {
            return;
        };
        match global.body() {
            Some(body) => {
                self.labels = Labels::new(module, body);
                self.text("define");
            }
            None => {
                self.text("declare");
                self.attachments(global.attachments, " ");
            }
        }
        self.linkage(global);
        self.convention(function.convention);
        self.attributes(global.attributes, Slot::Return);
        self.text(" ");
        self.ty(result);
        self.text(" ");
        self.global_name(id);
        self.list(
            "(",
            parameters.iter().enumerate(),
            "",
            |printer, (index, &ty)| {
                printer.ty(ty);
                printer.attributes(global.attributes, Slot::Param(index));
                if global.body().is_some() {
                    printer.label(" %", printer.labels.values[index]);
                }
            },
        );
        self.close_parameters(parameters.len(), variadic);
        self.text_if(global.unnamed_addr != UnnamedAddr::No, " ");
        self.text(global.unnamed_addr.name());
        if global.space != 0 || module.layout.program_space != 0 {
            self.address_space(" ", global.space);
        }
        self.attribute_group(global.attributes);
        self.placement(global, " ");
        self.named_string(" ", "gc", function.gc);
        for (word, constant) in [
            (" prefix ", function.prefix),
            (" prologue ", function.prologue),
            (" personality ", function.personality),
        ] {
            if let Some(constant) = constant {
                self.text(word);
                self.typed_constant(constant);
            }
        }
        if let Some(body) = global.body() {
            self.attachments(global.attachments, " ");
            self.body(body);
        }
    }

    fn body(&mut self, body: &Body) {
        self.text(" {\n");
        for (position, &block) in body.order.iter().enumerate() {
            if position > 0 || body[block].name != Symbol::EMPTY {
                self.label(
                    if position > 0 { "\n" } else { "" },
                    self.labels.blocks[block.index()],
                );
                self.text(":\n");
            }
            for &value in &body[block].insts {
                self.statement(body, value);
            }
        }
        self.text("}");
    }
}
