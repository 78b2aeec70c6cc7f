//! Writes a module as AT&T assembly.

use crate::data::Image;
use crate::form::Op;
use crate::inst::{Base, Reference};
use crate::print::{CONDITIONS, instruction};
use crate::text::{DWARF_NUMBERS, Note, Text};
use crate::unit::{Contents, Output, Pool, Section, is_weak, symbol_name};
use ferrocast_ir::{Diagnostic, GlobalId, GlobalKind, Linkage, Module, ThreadLocal, Visibility};
use std::fmt::Write;

const POOL: &str = ".L.pool";

#[derive(Default)]
pub struct Assembly {
    /// Each character stands for the byte of its number, since names need not be UTF-8.
    text: String,
    is_defined: Vec<bool>,
}

macro_rules! line {
    ($self:ident, $($pieces:tt)*) => {{ _ = writeln!($self.text, $($pieces)*); }};
}

/// A name that an assembler reads back as these bytes.
fn quoted(name: &[u8]) -> String {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"_.".contains(byte);
    let is_word = name.len() > 1 || name.first().is_some_and(u8::is_ascii_alphabetic);
    let starts_number = matches!(name, [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..]);
    if name.iter().all(is_plain) && is_word && !starts_number {
        return name.iter().map(|&byte| char::from(byte)).collect();
    }
    let mut text = String::from('"');
    for &byte in name {
        match byte {
            b'"' | b'\\' => text.extend(['\\', byte.into()]),
            b'\n' => text += "\\n",
            _ => text.push(byte.into()),
        }
    }
    text + "\""
}

fn name_of(module: &Module, id: GlobalId) -> String {
    quoted(&symbol_name(module, id))
}

impl Assembly {
    fn enter(&mut self, module: &Module, section: &Section, align: u64) {
        let (flags, kind) = match section.contents {
            Contents::Code => ("ax", "progbits"),
            Contents::Constants => ("a", "progbits"),
            Contents::Data => ("aw", "progbits"),
            Contents::Zeros => ("aw", "nobits"),
            Contents::ThreadData => ("awT", "progbits"),
            Contents::ThreadZeros => ("awT", "nobits"),
            Contents::Constructors => ("aw", "init_array"),
            Contents::Destructors => ("aw", "fini_array"),
            Contents::Notes => ("a", "note"),
        };
        let name = quoted(&section.name);
        match section.group.map(|group| quoted(&module.symbols[group])) {
            Some(group) => line!(
                self,
                "\t.section\t{name},\"{flags}G\",@{kind},{group},comdat"
            ),
            None => line!(self, "\t.section\t{name},\"{flags}\",@{kind}"),
        }
        line!(self, "\t.p2align\t{}", align.ilog2());
    }

    fn declare(&mut self, module: &Module, id: GlobalId) {
        let (global, name) = (&module[id], name_of(module, id));
        if is_weak(global.linkage) {
            line!(self, "\t.weak\t{name}");
        } else if !global.linkage.is_local() {
            line!(self, "\t.globl\t{name}");
        }
        if global.visibility != Visibility::Default {
            line!(self, "\t.{}\t{name}", global.visibility.name());
        }
    }

    fn define(&mut self, module: &Module, id: GlobalId) -> String {
        self.is_defined.resize(module.global_count(), false);
        self.is_defined[id.index()] = true;
        self.declare(module, id);
        let (global, name) = (&module[id], name_of(module, id));
        let kind = match global.kind {
            GlobalKind::IFunc(_) => "gnu_indirect_function",
            _ if module.types.signature(global.value_type).is_some() => "function",
            _ if global.thread_local != ThreadLocal::No => "tls_object",
            _ => "object",
        };
        line!(self, "\t.type\t{name},@{kind}");
        name
    }

    fn bytes(&mut self, bytes: &[u8]) {
        for row in bytes.chunks(32) {
            self.text += "\t.ascii\t\"";
            for &byte in row {
                match byte {
                    b' '..=b'~' if !b"\"\\".contains(&byte) => self.text.push(byte.into()),
                    _ => _ = write!(self.text, "\\{byte:03o}"),
                }
            }
            self.text += "\"\n";
        }
    }

    fn note(&mut self, note: Note) {
        let number = |reg: u8| DWARF_NUMBERS[usize::from(reg)];
        match note {
            Note::Frame(reg, depth) => line!(self, "\t.cfi_def_cfa {}, {depth}", number(reg)),
            Note::Saved(reg, depth) => line!(self, "\t.cfi_offset {}, -{depth}", number(reg)),
            Note::Remember => line!(self, "\t.cfi_remember_state"),
            Note::Restore => line!(self, "\t.cfi_restore_state"),
        }
    }

    fn instructions(&mut self, module: &Module, id: GlobalId, text: &Text) {
        let spell = |base| match base {
            Base::Symbol(id, Reference::Direct) => name_of(module, id),
            Base::Symbol(id, Reference::Got) => name_of(module, id) + "@GOTPCREL",
            Base::Symbol(id, Reference::ThreadSlot) => name_of(module, id) + "@GOTTPOFF",
            Base::Table(table) => format!(".L.table.{}.{table}", id.0),
            _ => POOL.to_owned(),
        };
        for inst in &text.insts {
            let (label, symbol) = (format_args!(".L.{}.{}", id.0, inst.imm), inst.memory.base);
            match inst.op {
                Op::Label if inst.size > 1 => {
                    line!(self, "\t.p2align\t{}\n{label}:", inst.size.ilog2())
                }
                Op::Label => line!(self, "{label}:"),
                Op::FrameNote => self.note(text.notes[inst.imm as usize]),
                Op::Jump => line!(self, "\tjmp\t{label}"),
                Op::Branch => line!(self, "\tj{}\t{label}", CONDITIONS[usize::from(inst.cond)]),
                Op::Call => line!(self, "\tcall\t{}@PLT", spell(symbol)),
                Op::TailCall => line!(self, "\tjmp\t{}@PLT", spell(symbol)),
                Op::ThreadLocal => {
                    let finder = name_of(module, GlobalId(inst.imm as u32));
                    line!(
                        self,
                        "\t.byte\t0x66\n\tleaq\t{}@TLSGD(%rip), %rdi",
                        spell(symbol)
                    );
                    line!(self, "\t.byte\t0x66, 0x66, 0x48\n\tcall\t{finder}@PLT");
                }
                _ => line!(self, "\t{}", instruction(inst, text.features, &spell)),
            }
        }
    }
}

impl Output for Assembly {
    fn function(&mut self, module: &Module, id: GlobalId, text: &Text, align: u64) {
        let global = &module[id];
        self.enter(
            module,
            &Section::of(module, global, ".text", Contents::Code),
            align,
        );
        let name = self.define(module, id);
        line!(self, "{name}:\n\t.cfi_startproc");
        self.instructions(module, id, text);
        line!(self, "\t.cfi_endproc\n\t.size\t{name}, .-{name}");
        for (number, labels) in text.tables.iter().enumerate() {
            let section = Section::usual(module, global, ".rodata", Contents::Constants);
            let table = format!(".L.table.{}.{number}", id.0);
            self.enter(module, &section, 4);
            line!(self, "{table}:");
            for label in labels {
                line!(self, "\t.long\t.L.{}.{label}-{table}", id.0);
            }
        }
        self.text.push('\n');
    }

    fn data(&mut self, module: &Module, id: Option<GlobalId>, section: &Section, image: &Image) {
        self.enter(module, section, image.align);
        if let Some(id) = id {
            let name = self.define(module, id);
            line!(self, "\t.size\t{name}, {}\n{name}:", image.size);
        }
        let mut done = 0;
        for pointer in &image.pointers {
            self.bytes(&image.bytes[done..pointer.offset as usize]);
            done = pointer.offset as usize + usize::from(pointer.bytes);
            let width = if pointer.bytes == 8 { "quad" } else { "long" };
            let target = name_of(module, pointer.target);
            let less = if pointer.is_relative { "-." } else { "" };
            line!(self, "\t.{width}\t{target}{less}{:+}", pointer.addend);
        }
        match image.bytes.is_empty() {
            true => line!(self, "\t.zero\t{}", image.size),
            false => self.bytes(&image.bytes[done..]),
        }
    }

    fn common(&mut self, module: &Module, id: GlobalId, image: &Image) {
        let name = self.define(module, id);
        line!(self, "\t.comm\t{name},{},{}", image.size, image.align);
    }

    fn alias(&mut self, module: &Module, id: GlobalId, target: GlobalId, offset: i64) {
        let name = self.define(module, id);
        line!(
            self,
            "\t.set\t{name}, {}{offset:+}",
            name_of(module, target)
        );
    }

    fn finish(&mut self, module: &Module, pool: &Pool) -> Result<Vec<u8>, Diagnostic> {
        if !pool.bytes.is_empty() {
            self.enter(
                module,
                &Section::plain(".rodata", Contents::Constants),
                Pool::ALIGN,
            );
            line!(self, "{POOL}:");
            self.bytes(&pool.bytes);
        }
        for (id, global) in module.globals() {
            let is_special =
                global.linkage == Linkage::ExternWeak || global.visibility != Visibility::Default;
            if is_special && self.is_defined.get(id.index()) != Some(&true) {
                self.declare(module, id);
            }
        }
        line!(self, "\t.section\t\".note.GNU-stack\",\"\",@progbits");
        Ok(self.text.chars().map(|byte| byte as u8).collect())
    }
}
