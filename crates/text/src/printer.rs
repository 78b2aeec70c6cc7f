//! Prints a module: the order of its parts, and the names of its types and globals.

mod attributes;
mod constants;
mod globals;
mod instructions;
mod labels;
mod metadata;
mod types;

use ferrocast_ir::{AttributeSet, Const, GlobalId, GlobalKind, Module, Symbol, Type};
use rustc_hash::FxHashMap;

use crate::reader::cursor::is_name_byte;
use labels::{Label, Labeller, Labels};

/// The module as text.
pub fn print(module: &Module) -> Vec<u8> {
    let mut printer = Printer::new(module);
    printer.module();
    printer.out
}

/// A constant with its type, such as `i32 -7`.
pub fn constant_to_string(module: &Module, constant: Const) -> String {
    let mut printer = Printer::new(module);
    printer.typed_constant(constant);
    String::from_utf8_lossy(&printer.out).into_owned()
}

/// The spelling of a type.
pub fn type_to_string(module: &Module, ty: Type) -> String {
    let mut printer = Printer::new(module);
    printer.ty(ty);
    String::from_utf8_lossy(&printer.out).into_owned()
}

struct Printer<'m> {
    module: &'m Module,
    out: Vec<u8>,
    globals: Vec<GlobalId>,
    unnamed_globals: FxHashMap<GlobalId, u32>,
    structs: FxHashMap<Type, Label>,
    /// Those of the function being printed.
    labels: Labels,
    /// Those of the functions that a `blockaddress` has named.
    other_labels: FxHashMap<GlobalId, Labels>,
    nodes: metadata::NodeNumbers,
    groups: Vec<AttributeSet>,
    group_numbers: FxHashMap<AttributeSet, usize>,
}

impl<'m> Printer<'m> {
    fn new(module: &'m Module) -> Self {
        // Numbers must rise through the file, which lists one kind of global after another.
        let mut globals = module.listed_globals();
        globals.sort_by_key(|&id| match module[id].kind {
            GlobalKind::Variable(_) => 0,
            GlobalKind::Alias(_) => 1,
            GlobalKind::IFunc(_) => 2,
            _ => 3,
        });
        let unnamed = globals
            .iter()
            .copied()
            .filter(|&id| module[id].name == Symbol::EMPTY);
        let types = (0..module.types.count() as u32).map(Type);
        let structs: Vec<_> = types
            .filter_map(|ty| Some((ty, module.types.struct_name(ty)?)))
            .collect();
        let mut labeller = Labeller::new(module, structs.iter().map(|named| named.1));
        Self {
            module,
            out: Vec::new(),
            unnamed_globals: unnamed.zip(0..).collect(),
            globals,
            structs: structs
                .iter()
                .map(|&(ty, name)| (ty, labeller.label(name)))
                .collect(),
            labels: Labels::default(),
            other_labels: FxHashMap::default(),
            nodes: Default::default(),
            groups: Vec::new(),
            group_numbers: FxHashMap::default(),
        }
    }

    fn module(&mut self) {
        let module = self.module;
        self.header();
        self.struct_definitions();
        self.comdats();
        let globals = std::mem::take(&mut self.globals);
        let (others, functions) =
            globals.split_at(globals.partition_point(|&id| module[id].function().is_none()));
        self.paragraph(others, |printer, &id| printer.variable_or_alias(id));
        for &node in module.metadata.named.iter().flat_map(|list| &list.operands) {
            self.nodes.number(&module.metadata, node);
        }
        for &id in functions {
            self.paragraph([id], Self::function);
        }
        self.attribute_groups();
        self.paragraph(&module.metadata.named, Self::named_list);
        self.node_definitions();
    }

    fn header(&mut self) {
        let module = self.module;
        let lines = [
            (
                "source_filename = ",
                module.source_filename.map(|name| &module.symbols[name]),
            ),
            (
                "target datalayout = ",
                Some(module.layout.text.as_bytes()).filter(|text| !text.is_empty()),
            ),
            (
                "target triple = ",
                Some(module.triple.as_bytes()).filter(|text| !text.is_empty()),
            ),
        ];
        self.paragraph(
            lines
                .into_iter()
                .filter_map(|(key, text)| Some((key, text?))),
            |printer, (key, text)| {
                printer.text(key);
                printer.quoted(text);
            },
        );
        self.paragraph(
            module.symbols[module.assembly].split_inclusive(|&byte| byte == b'\n'),
            |printer, line| {
                printer.text("module asm ");
                printer.quoted(line.strip_suffix(b"\n").unwrap_or(line));
            },
        );
    }

    /// Prints each item on a line, after an empty line if there is any.
    fn paragraph<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        mut line: impl FnMut(&mut Self, T),
    ) {
        for (index, item) in items.into_iter().enumerate() {
            if index == 0 && !self.out.is_empty() {
                self.text("\n");
            }
            line(self, item);
            self.text("\n");
        }
    }

    fn list<T>(
        &mut self,
        open: &str,
        items: impl IntoIterator<Item = T>,
        close: &str,
        mut each: impl FnMut(&mut Self, T),
    ) {
        self.text(open);
        for (index, item) in items.into_iter().enumerate() {
            if index > 0 {
                self.text(", ");
            }
            each(self, item);
        }
        self.text(close);
    }

    fn text(&mut self, text: &str) {
        self.out.extend_from_slice(text.as_bytes());
    }

    fn text_if(&mut self, condition: bool, text: &str) {
        if condition {
            self.text(text);
        }
    }

    /// `word` and a space, unless it is empty.
    fn keyword(&mut self, word: &str) {
        self.text(word);
        self.text_if(!word.is_empty(), " ");
    }

    fn number(&mut self, number: impl itoa::Integer) {
        self.text(itoa::Buffer::new().format(number));
    }

    fn escaped(&mut self, bytes: &[u8], is_plain: impl Fn(usize, u8) -> bool) {
        const DIGITS: &[u8; 16] = b"0123456789ABCDEF";
        for (index, &byte) in bytes.iter().enumerate() {
            if is_plain(index, byte) {
                self.out.push(byte);
            } else {
                self.out.extend([
                    b'\\',
                    DIGITS[usize::from(byte >> 4)],
                    DIGITS[usize::from(byte & 15)],
                ]);
            }
        }
    }

    fn quoted(&mut self, bytes: &[u8]) {
        self.text("\"");
        self.escaped(bytes, |_, byte| {
            matches!(byte, b' '..=b'~') && byte != b'"' && byte != b'\\'
        });
        self.text("\"");
    }

    fn quoted_symbol(&mut self, symbol: Symbol) {
        self.quoted(&self.module.symbols[symbol]);
    }

    /// A name without its sigil, in quotes if it needs them.
    fn name(&mut self, name: &[u8]) {
        let is_plain = |&byte: &u8| is_name_byte(byte) && byte != b'$';
        if name.first().is_some_and(|first| !first.is_ascii_digit()) && name.iter().all(is_plain) {
            self.out.extend_from_slice(name);
        } else {
            self.quoted(name);
        }
    }

    fn label(&mut self, sigil: &str, label: Label) {
        self.text(sigil);
        match label {
            Label::Missing => self.text("<missing>"),
            Label::Number(number) => self.number(number),
            Label::Name(name) => self.name(&self.module.symbols[name]),
            Label::Suffixed(name, suffix) => {
                self.name(&labels::suffixed(self.module, name, suffix))
            }
        }
    }

    fn global_name(&mut self, id: GlobalId) {
        let label = match self.module[id].name {
            Symbol::EMPTY => self
                .unnamed_globals
                .get(&id)
                .map_or(Label::Missing, |&number| Label::Number(number)),
            name => Label::Name(name),
        };
        self.label("@", label);
    }
}
