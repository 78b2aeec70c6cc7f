//! Writes a module as a relocatable ELF object, with unwind tables.

use crate::data::Image;
use crate::encode::{Encoded, Target, encode, pad};
use crate::inst::{Base, Reference};
use crate::text::{DWARF_NUMBERS, Note, Text};
use crate::unit::{Contents, Output, Pool, Section, is_weak, symbol_name};
use ferrocast_ir::{
    Diagnostic, GlobalId, GlobalKind, Linkage, Module, Origin, ThreadLocal, Visibility,
};
use object::elf;
use object::write::{Comdat, Object, Relocation, SectionId, Symbol, SymbolId, SymbolSection};
use object::{
    Architecture, BinaryFormat, ComdatKind, Endianness, RelocationFlags, SectionFlags, SectionKind,
    SymbolFlags, SymbolKind, SymbolScope,
};
use rustc_hash::FxHashMap;

/// The record that all functions' unwind entries share: addresses are 32-bit distances, and on
/// entry the return address is on top of the stack.
const COMMON_ENTRY: [u8; 24] = [
    20, 0, 0, 0, 0, 0, 0, 0, 1, b'z', b'R', 0, 1, 0x78, 16, 1, 0x1b, 0x0c, 7, 8, 0x90, 1, 0, 0,
];

pub struct Elf {
    object: Object<'static>,
    sections: FxHashMap<Section, SectionId>,
    groups: Vec<(ferrocast_ir::Symbol, SectionId)>,
    symbols: Vec<Option<SymbolId>>,
    /// They wait until every symbol is defined.
    relocations: Vec<(SectionId, Relocation)>,
    pool: Option<SectionId>,
    unwinding: Option<SectionId>,
}

fn unsigned(bytes: &mut Vec<u8>, mut number: u32) {
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
}

/// A function's unwind entry, which is to start `start` bytes into its section.
fn unwind_entry(text: &Text, encoded: &Encoded, start: u32) -> Vec<u8> {
    let head = [0, start + 4, 0, encoded.bytes.len() as u32];
    let mut bytes: Vec<u8> = head.iter().flat_map(|word| word.to_le_bytes()).collect();
    bytes.push(0);
    let mut reached = 0;
    for (&note, &offset) in text.notes.iter().zip(&encoded.notes) {
        match offset - std::mem::replace(&mut reached, offset) {
            0 => {}
            near @ ..64 => bytes.push(0x40 | near as u8),
            far => bytes.extend([4].into_iter().chain(far.to_le_bytes())),
        }
        match note {
            Note::Frame(reg, depth) => {
                bytes.extend([0x0c, DWARF_NUMBERS[usize::from(reg)]]);
                unsigned(&mut bytes, depth);
            }
            Note::Saved(reg, depth) => {
                bytes.push(0x80 | DWARF_NUMBERS[usize::from(reg)]);
                unsigned(&mut bytes, depth / 8);
            }
            Note::Remember => bytes.push(0x0a),
            Note::Restore => bytes.push(0x0b),
        }
    }
    bytes.resize(bytes.len().next_multiple_of(4), 0);
    let length = bytes.len() as u32 - 4;
    bytes[..4].copy_from_slice(&length.to_le_bytes());
    bytes
}

impl Elf {
    pub fn new() -> Self {
        Self {
            object: Object::new(BinaryFormat::Elf, Architecture::X86_64, Endianness::Little),
            sections: FxHashMap::default(),
            groups: Vec::new(),
            symbols: Vec::new(),
            relocations: Vec::new(),
            pool: None,
            unwinding: None,
        }
    }

    fn add_section(&mut self, section: &Section) -> SectionId {
        let (read, write) = (elf::SHF_ALLOC, elf::SHF_ALLOC | elf::SHF_WRITE);
        let (sh_type, mut sh_flags) = match section.contents {
            Contents::Code => (elf::SHT_PROGBITS, read | elf::SHF_EXECINSTR),
            Contents::Constants => (elf::SHT_PROGBITS, read),
            Contents::Data => (elf::SHT_PROGBITS, write),
            Contents::Zeros => (elf::SHT_NOBITS, write),
            Contents::ThreadData => (elf::SHT_PROGBITS, write | elf::SHF_TLS),
            Contents::ThreadZeros => (elf::SHT_NOBITS, write | elf::SHF_TLS),
            Contents::Constructors => (elf::SHT_INIT_ARRAY, write),
            Contents::Destructors => (elf::SHT_FINI_ARRAY, write),
            Contents::Notes => (elf::SHT_NOTE, read),
        };
        let kind = match sh_type {
            elf::SHT_NOBITS => SectionKind::UninitializedData,
            elf::SHT_PROGBITS => SectionKind::Data,
            _ => SectionKind::Elf(sh_type),
        };
        let id = (self.object).add_section(Vec::new(), section.name.clone(), kind);
        if let Some(group) = section.group {
            sh_flags |= elf::SHF_GROUP;
            self.groups.push((group, id));
        }
        self.object.section_mut(id).flags = SectionFlags::Elf {
            sh_flags: sh_flags.into(),
        };
        id
    }

    fn section(&mut self, section: &Section) -> SectionId {
        if let Some(&id) = self.sections.get(section) {
            return id;
        }
        let id = self.add_section(section);
        self.sections.insert(section.clone(), id);
        id
    }

    fn symbol(&mut self, module: &Module, id: GlobalId) -> SymbolId {
        self.symbols.resize(module.global_count(), None);
        if let Some(symbol) = self.symbols[id.index()] {
            return symbol;
        }
        let symbol = self.object.add_symbol(Symbol {
            name: symbol_name(module, id),
            ..nameless(module[id].linkage.is_local())
        });
        self.symbols[id.index()] = Some(symbol);
        self.describe(module, id, symbol, false);
        symbol
    }

    fn describe(&mut self, module: &Module, id: GlobalId, symbol: SymbolId, is_defined: bool) {
        let global = &module[id];
        let kind = match global.kind {
            _ if global.thread_local != ThreadLocal::No => elf::STT_TLS,
            _ if !is_defined => elf::STT_NOTYPE,
            GlobalKind::IFunc(_) => elf::STT_GNU_IFUNC,
            _ if module.types.signature(global.value_type).is_some() => elf::STT_FUNC,
            _ => elf::STT_OBJECT,
        };
        let binding = match global.linkage {
            linkage if linkage.is_local() => elf::STB_LOCAL,
            linkage if is_weak(linkage) => elf::STB_WEAK,
            _ => elf::STB_GLOBAL,
        };
        let visibility = match global.visibility {
            Visibility::Default => elf::STV_DEFAULT,
            Visibility::Hidden => elf::STV_HIDDEN,
            Visibility::Protected => elf::STV_PROTECTED,
        };
        self.object.symbol_mut(symbol).flags = SymbolFlags::Elf {
            st_info: binding << 4 | kind,
            st_other: visibility,
        };
    }

    fn define(&mut self, module: &Module, id: GlobalId, place: (SymbolSection, u64), size: u64) {
        let symbol = self.symbol(module, id);
        self.describe(module, id, symbol, true);
        let symbol = self.object.symbol_mut(symbol);
        (symbol.section, symbol.value, symbol.size) = (place.0, place.1, size);
    }

    fn relocate(&mut self, place: (SectionId, u64), r_type: u32, to: (SymbolId, i64)) {
        let relocation = Relocation {
            offset: place.1,
            symbol: to.0,
            addend: to.1,
            flags: RelocationFlags::Elf { r_type },
        };
        self.relocations.push((place.0, relocation));
    }

    fn pool(&mut self) -> SectionId {
        let section = Section::plain(".rodata.constants", Contents::Constants);
        let id = self.pool.unwrap_or_else(|| self.add_section(&section));
        *self.pool.insert(id)
    }

    fn add_unwind_entry(&mut self, text: &Text, encoded: &Encoded, code: (SymbolId, i64)) {
        let section = self.unwinding.unwrap_or_else(|| {
            let id = self.add_section(&Section::plain(".eh_frame", Contents::Constants));
            self.object.append_section_data(id, &COMMON_ENTRY, 8);
            id
        });
        self.unwinding = Some(section);
        let start = self.object.section(section).data().len();
        let entry = unwind_entry(text, encoded, start as u32);
        self.object.append_section_data(section, &entry, 1);
        self.relocate((section, start as u64 + 8), elf::R_X86_64_PC32, code);
    }
}

fn nameless(is_local: bool) -> Symbol {
    Symbol {
        name: Vec::new(),
        value: 0,
        size: 0,
        kind: SymbolKind::Data,
        scope: if is_local {
            SymbolScope::Compilation
        } else {
            SymbolScope::Dynamic
        },
        weak: false,
        section: SymbolSection::Undefined,
        flags: SymbolFlags::None,
    }
}

impl Output for Elf {
    fn function(&mut self, module: &Module, id: GlobalId, text: &Text, align: u64) {
        let (global, encoded) = (&module[id], encode(text));
        let section = self.section(&Section::of(module, global, ".text", Contents::Code));
        let (end, mut gap) = (self.object.section(section).data().len(), Vec::new());
        pad(&mut gap, end.next_multiple_of(align as usize) - end);
        self.object.append_section_data(section, &gap, 1);
        let start = (self.object).append_section_data(section, &encoded.bytes, align);
        let size = encoded.bytes.len() as u64;
        self.define(module, id, (SymbolSection::Section(section), start), size);
        let code = self.object.section_symbol(section);
        self.add_unwind_entry(text, &encoded, (code, start as i64));
        let mut tables = Vec::new();
        for labels in &text.tables {
            let own = Section::usual(module, global, ".rodata", Contents::Constants);
            let own = self.section(&own);
            let first = (self.object).append_section_data(own, &vec![0; labels.len() * 4], 4);
            for (offset, &label) in (0..).step_by(4).zip(labels) {
                let addend = start + u64::from(encoded.labels[label as usize]) + offset;
                self.relocate(
                    (own, first + offset),
                    elf::R_X86_64_PC32,
                    (code, addend as i64),
                );
            }
            tables.push((self.object.section_symbol(own), first as i64));
        }
        for fixup in &encoded.fixups {
            let mut named = |id, r_type| (r_type, (self.symbol(module, id), 0));
            let (r_type, (symbol, offset)) = match fixup.target {
                Target::Callee(id) => named(id, elf::R_X86_64_PLT32),
                Target::ThreadIndex(id) => named(id, elf::R_X86_64_TLSGD),
                Target::Data(Base::Symbol(id, reference)) => match reference {
                    Reference::Direct => named(id, elf::R_X86_64_PC32),
                    Reference::Got => named(id, elf::R_X86_64_REX_GOTPCRELX),
                    Reference::ThreadSlot => named(id, elf::R_X86_64_GOTTPOFF),
                },
                Target::Data(Base::Table(number)) => (elf::R_X86_64_PC32, tables[number as usize]),
                Target::Data(_) => {
                    let pool = self.pool();
                    (elf::R_X86_64_PC32, (self.object.section_symbol(pool), 0))
                }
            };
            let place = (section, start + u64::from(fixup.offset));
            self.relocate(place, r_type, (symbol, offset + fixup.addend));
        }
    }

    fn data(&mut self, module: &Module, id: Option<GlobalId>, section: &Section, image: &Image) {
        let (own, align) = (self.section(section), image.align);
        let start = if section.contents.is_zeros() {
            self.object.append_section_bss(own, image.size, align)
        } else if image.bytes.is_empty() {
            (self.object).append_section_data(own, &vec![0; image.size as usize], align)
        } else {
            self.object.append_section_data(own, &image.bytes, align)
        };
        if let Some(id) = id {
            self.define(module, id, (SymbolSection::Section(own), start), image.size);
        }
        for pointer in &image.pointers {
            let r_type = match (pointer.is_relative, pointer.bytes) {
                (false, 8) => elf::R_X86_64_64,
                (false, _) => elf::R_X86_64_32,
                (true, 8) => elf::R_X86_64_PC64,
                (true, _) if module[pointer.target].function().is_some() => elf::R_X86_64_PLT32,
                (true, _) => elf::R_X86_64_PC32,
            };
            let target = (self.symbol(module, pointer.target), pointer.addend);
            self.relocate((own, start + pointer.offset), r_type, target);
        }
    }

    fn common(&mut self, module: &Module, id: GlobalId, image: &Image) {
        debug_assert_eq!(module[id].linkage, Linkage::Common);
        self.define(module, id, (SymbolSection::Common, image.align), image.size);
    }

    fn alias(&mut self, module: &Module, id: GlobalId, target: GlobalId, offset: i64) {
        let target = self.symbol(module, target);
        let target = self.object.symbol(target);
        let place = (target.section, target.value.wrapping_add_signed(offset));
        let size = match module.types.signature(module[id].value_type) {
            Some(_) => target.size,
            None => module.alloc_size(module[id].value_type),
        };
        self.define(module, id, place, size);
    }

    fn finish(&mut self, module: &Module, pool: &Pool) -> Result<Vec<u8>, Diagnostic> {
        if let Some(section) = self.pool {
            (self.object).append_section_data(section, &pool.bytes, Pool::ALIGN);
        }
        let name = b".note.GNU-stack".into();
        (self.object).add_section(Vec::new(), name, SectionKind::Other);
        let mut groups = std::mem::take(&mut self.groups);
        groups.sort_by_key(|member| member.0);
        for members in groups.chunk_by(|one, next| one.0 == next.0) {
            let (name, first) = members[0];
            let namesake = module.global_named(name);
            let symbol = match namesake.filter(|&id| module[id].linkage != Linkage::Private) {
                Some(id) => self.symbol(module, id),
                None => self.object.add_symbol(Symbol {
                    name: module.symbols[name].into(),
                    section: SymbolSection::Section(first),
                    ..nameless(true)
                }),
            };
            self.object.add_comdat(Comdat {
                kind: ComdatKind::Any,
                symbol,
                sections: members.iter().map(|member| member.1).collect(),
            });
        }
        let mut relocations = std::mem::take(&mut self.relocations).into_iter();
        let added = relocations.try_for_each(|(at, each)| self.object.add_relocation(at, each));
        (added.and_then(|()| self.object.write()))
            .map_err(|error| Diagnostic::new(Origin::UNKNOWN, error.to_string()))
    }
}
