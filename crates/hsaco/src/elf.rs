//! Writes an image as ELF, relocatable or loadable. Everything is reserved and then written, in
//! the same order.

use crate::image::{Fixup, FixupKind, Image, Part, Placed};
use crate::{Error, Linkage, Module, System, link};
use object::elf::*;
use object::write::StringId;
use object::write::elf::{
    FileHeader, ProgramHeader, Rel, SectionHeader, SectionIndex, Sym, Writer,
};

const PAGE: u64 = 0x1000;
const PARTS: usize = Part::ALL.len();
const SEGMENTS: u32 = 7;
const DYNAMIC_ENTRIES: usize = 9;
const ENTRY_SIZE: u64 = 24;
const RELOCATION_NAMES: [&str; PARTS] = [
    "",
    ".rela.rodata",
    ".rela.text",
    ".rela.data.rel.ro",
    "",
    ".rela.data",
    "",
    "",
    "",
    ".rela.debug_info",
    ".rela.debug_line",
];

/// The tables of a loadable file. All but `.dynamic` have their offset for an address.
#[derive(Default)]
struct Dynamic {
    /// Indices into the image's symbols, with their names.
    symbols: Vec<(usize, StringId)>,
    relocation_count: usize,
    relocation_name: Option<StringId>,
    symbol_table: u64,
    hash: u64,
    strings: u64,
    relocations: u64,
    /// The offset and the address of `.dynamic`, which starts the writable segment.
    entries: (u64, u64),
}

#[derive(Default)]
struct Layout {
    sections: [Option<(SectionIndex, StringId)>; PARTS],
    offsets: [u64; PARTS],
    addresses: [u64; PARTS],
    /// The name and offset of each section's relocations.
    relocations: [Option<(StringId, usize)>; PARTS],
    /// Local ones first.
    symbols: Vec<(usize, Option<StringId>)>,
    dynamic: Option<Dynamic>,
}

pub(crate) fn write(module: &Module, mut image: Image, loadable: bool) -> Result<Vec<u8>, Error> {
    let names: Vec<_> = image
        .symbols
        .iter()
        .map(|symbol| symbol.name.clone())
        .collect();
    let mut bytes = Vec::new();
    let mut writer = Writer::new(object::Endianness::Little, true, &mut bytes);
    let mut layout = Layout::default();
    if loadable {
        layout.dynamic = Some(Dynamic {
            relocation_count: link::prepare(&mut image),
            ..Dynamic::default()
        });
    }
    layout.number_sections(&mut writer, &image);
    for local in [true, false] {
        for (index, symbol) in image.symbols.iter().enumerate() {
            if symbol.needed && local == (symbol.linkage == Linkage::Local) {
                layout.number_symbol(&mut writer, index, &names[index], local);
            }
        }
    }
    layout.reserve(&mut writer, &image);
    let relocations = if loadable {
        link::resolve(&mut image, &layout.addresses)?
    } else {
        Vec::new()
    };
    let header = writer.write_file_header(&file_header(module, loadable));
    header.map_err(|error| Error(error.to_string()))?;
    layout.write_content(&mut writer, &image, &relocations);
    layout.write_section_headers(&mut writer, &image);
    Ok(bytes)
}

fn file_header(module: &Module, loadable: bool) -> FileHeader {
    let (os_abi, abi_version) = match module.system {
        System::Hsa(version) => (64, version - 2),
        System::Pal => (65, 0),
        System::Mesa => (66, 0),
        System::Unknown => (0, 0),
    };
    let chip = &module.chip;
    let settings = match module.system {
        System::Hsa(_) => chip.xnack as u32 | (chip.sramecc as u32) << 2,
        // The older header has one bit for each, which is set if the feature may be on.
        _ => chip.xnack as u32 & 1 | (chip.sramecc as u32 & 1) << 1,
    };
    FileHeader {
        os_abi,
        abi_version,
        e_type: if loadable { ET_DYN } else { ET_REL },
        e_machine: EM_AMDGPU,
        e_entry: 0,
        e_flags: u32::from(chip.elf_machine) | settings << 8,
    }
}

fn present<'a>(image: &'a Image) -> impl Iterator<Item = (usize, Part, &'a crate::image::Section)> {
    let all = Part::ALL.into_iter().zip(&image.sections);
    all.filter(|(_, section)| section.alignment != 0)
        .map(|(part, section)| (part as usize, part, section))
}

impl Layout {
    fn number_sections(&mut self, writer: &mut Writer, image: &Image) {
        writer.reserve_null_section_index();
        if let Some(dynamic) = &mut self.dynamic {
            writer.reserve_dynsym_section_index();
            writer.reserve_hash_section_index();
            writer.reserve_dynstr_section_index();
            writer.reserve_section_index();
            dynamic.relocation_name = Some(writer.add_section_name(b".rela.dyn"));
            writer.reserve_null_dynamic_symbol_index();
            writer.require_dynstr();
        }
        for (index, part, section) in present(image) {
            let name = writer.add_section_name(part.name().as_bytes());
            self.sections[index] = Some((writer.reserve_section_index(), name));
            if self.dynamic.is_some() && part == Part::Text {
                writer.reserve_dynamic_section_index();
            } else if self.dynamic.is_none() && !section.fixups.is_empty() {
                writer.reserve_section_index();
                self.relocations[index] = Some((
                    writer.add_section_name(RELOCATION_NAMES[index].as_bytes()),
                    0,
                ));
            }
        }
        writer.reserve_symtab_section_index();
        writer.reserve_strtab_section_index();
        writer.reserve_shstrtab_section_index();
        writer.reserve_null_symbol_index();
    }

    fn number_symbol<'a>(
        &mut self,
        writer: &mut Writer<'a>,
        index: usize,
        name: &'a [u8],
        local: bool,
    ) {
        writer.reserve_symbol_index(None);
        self.symbols
            .push((index, (!name.is_empty()).then(|| writer.add_string(name))));
        if let (Some(dynamic), false) = (&mut self.dynamic, local) {
            writer.reserve_dynamic_symbol_index();
            dynamic
                .symbols
                .push((index, writer.add_dynamic_string(name)));
        }
    }

    /// Each segment's addresses run ahead of its offsets by more pages than the last one's.
    fn reserve(&mut self, writer: &mut Writer, image: &Image) {
        writer.reserve_file_header();
        if let Some(dynamic) = &mut self.dynamic {
            writer.reserve_program_headers(SEGMENTS);
            dynamic.symbol_table = writer.reserve_dynsym() as u64;
            let count = dynamic.symbols.len() as u32 + 1;
            dynamic.hash = writer.reserve_hash(count, count) as u64;
            dynamic.strings = writer.reserve_dynstr() as u64;
            dynamic.relocations = writer.reserve_relocations(dynamic.relocation_count, true) as u64;
        }
        let (page, mut lead) = (page_size(image), 0);
        for (index, part, section) in present(image) {
            self.offsets[index] =
                writer.reserve(section.bytes.len(), section.alignment as usize) as u64;
            let Some(dynamic) = self.dynamic.as_mut().filter(|_| part.is_loaded()) else {
                continue;
            };
            lead += if part == Part::Text { page } else { 0 };
            self.addresses[index] = self.offsets[index] + lead;
            if part == Part::Text {
                lead += page;
                let offset = writer.reserve_dynamic(DYNAMIC_ENTRIES) as u64;
                dynamic.entries = (offset, offset + lead);
            }
        }
        writer.reserve_symtab();
        writer.reserve_strtab();
        for (section, relocations) in image.sections.iter().zip(&mut self.relocations) {
            if let Some((_, offset)) = relocations {
                *offset = writer.reserve_relocations(section.fixups.len(), true);
            }
        }
        writer.reserve_shstrtab();
        writer.reserve_section_headers();
    }

    fn symbol(&self, symbol: &Placed, name: Option<StringId>) -> Sym {
        let binding = match symbol.linkage {
            Linkage::Local => STB_LOCAL,
            Linkage::Global => STB_GLOBAL,
            Linkage::Weak => STB_WEAK,
        };
        Sym {
            name,
            section: symbol
                .place
                .and_then(|(part, _)| self.sections[part as usize])
                .map(|section| section.0),
            st_info: binding << 4 | symbol.kind,
            st_other: symbol.visibility as u8,
            st_shndx: SHN_UNDEF,
            st_value: link::address_of(symbol, &self.addresses).unwrap_or(0),
            st_size: symbol.size,
        }
    }

    fn write_content(&self, writer: &mut Writer, image: &Image, relocations: &[Fixup]) {
        if let Some(dynamic) = &self.dynamic {
            self.write_segments(writer, image, dynamic);
            writer.write_null_dynamic_symbol();
            for &(index, name) in &dynamic.symbols {
                writer.write_dynamic_symbol(&self.symbol(&image.symbols[index], Some(name)));
            }
            let count = dynamic.symbols.len() as u32 + 1;
            writer.write_hash(count, count, |number| {
                let (index, _) = dynamic.symbols[number.checked_sub(1)? as usize];
                Some(hash(&image.symbols[index].name))
            });
            writer.write_dynstr();
            write_relocations(
                writer,
                relocations,
                &numbers(image, dynamic.symbols.iter().map(|symbol| symbol.0)),
            );
        }
        for (index, part, section) in present(image) {
            writer.pad_until(self.offsets[index] as usize);
            writer.write(&section.bytes);
            if let (Some(dynamic), Part::Text) = (&self.dynamic, part) {
                write_dynamic_entries(writer, dynamic);
            }
        }
        writer.write_null_symbol();
        for &(index, name) in &self.symbols {
            writer.write_symbol(&self.symbol(&image.symbols[index], name));
        }
        writer.write_strtab();
        let numbers = numbers(image, self.symbols.iter().map(|symbol| symbol.0));
        for section in image
            .sections
            .iter()
            .filter(|section| !section.fixups.is_empty())
        {
            write_relocations(writer, &section.fixups, &numbers);
        }
        writer.write_shstrtab();
    }

    fn write_segments(&self, writer: &mut Writer, image: &Image, dynamic: &Dynamic) {
        let end = |index: usize| self.offsets[index] + image.sections[index].bytes.len() as u64;
        let last = |wanted: fn(Part) -> bool| {
            present(image)
                .filter(|entry| wanted(entry.1))
                .last()
                .map(|entry| entry.0)
        };
        let (note, text, page) = (Part::Note as usize, Part::Text as usize, page_size(image));
        let read_only_end = end(last(|part| part == Part::ReadOnly).unwrap_or(note));
        let entries_end = dynamic.entries.0 + 16 * DYNAMIC_ENTRIES as u64;
        let writable_end = last(Part::is_writable).map_or(entries_end, end);
        let zeros = image.sections[Part::Zeroed as usize].zeros;
        let place = |index: usize| (self.offsets[index], self.addresses[index]);
        writer.write_align_program_headers();
        for (p_type, p_flags, (p_offset, p_vaddr), end, zeros, p_align) in [
            (PT_PHDR, PF_R, (64, 64), 64 + 56 * u64::from(SEGMENTS), 0, 8),
            (PT_LOAD, PF_R, (0, 0), read_only_end, 0, page),
            (PT_LOAD, PF_R | PF_X, place(text), end(text), 0, page),
            (
                PT_LOAD,
                PF_R | PF_W,
                dynamic.entries,
                writable_end,
                zeros,
                page,
            ),
            (PT_DYNAMIC, PF_R | PF_W, dynamic.entries, entries_end, 0, 8),
            (PT_GNU_STACK, PF_R | PF_W, (0, 0), 0, 0, 0),
            (PT_NOTE, PF_R, place(note), end(note), 0, 4),
        ] {
            let p_filesz = end - p_offset;
            writer.write_program_header(&ProgramHeader {
                p_type,
                p_flags,
                p_offset,
                p_vaddr,
                p_paddr: p_vaddr,
                p_filesz,
                p_memsz: p_filesz + zeros,
                p_align,
            });
        }
    }

    fn write_section_headers(&self, writer: &mut Writer, image: &Image) {
        writer.write_null_section_header();
        if let Some(dynamic) = &self.dynamic {
            writer.write_dynsym_section_header(dynamic.symbol_table, 1);
            writer.write_hash_section_header(dynamic.hash);
            writer.write_dynstr_section_header(dynamic.strings);
            let symbols = writer.dynsym_index();
            writer.write_section_header(&SectionHeader {
                name: dynamic.relocation_name,
                sh_type: SHT_RELA,
                sh_flags: SHF_ALLOC.into(),
                sh_addr: dynamic.relocations,
                sh_offset: dynamic.relocations,
                sh_size: ENTRY_SIZE * dynamic.relocation_count as u64,
                sh_link: symbols.0,
                sh_info: 0,
                sh_addralign: 8,
                sh_entsize: ENTRY_SIZE,
            });
        }
        for (index, part, section) in present(image) {
            let (sh_type, flags) = match part {
                Part::Note => (SHT_NOTE, SHF_ALLOC),
                Part::Text => (SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR),
                Part::Zeroed => (SHT_NOBITS, SHF_ALLOC | SHF_WRITE),
                _ if part.is_writable() => (SHT_PROGBITS, SHF_ALLOC | SHF_WRITE),
                _ => (SHT_PROGBITS, if part.is_loaded() { SHF_ALLOC } else { 0 }),
            };
            writer.write_section_header(&SectionHeader {
                name: self.sections[index].map(|section| section.1),
                sh_type,
                sh_flags: flags.into(),
                sh_addr: self.addresses[index],
                sh_offset: self.offsets[index],
                sh_size: section.size(),
                sh_link: 0,
                sh_info: 0,
                sh_addralign: section.alignment,
                sh_entsize: 0,
            });
            if let (Some(dynamic), Part::Text) = (&self.dynamic, part) {
                writer.write_dynamic_section_header(dynamic.entries.1);
            }
            if let (Some((name, offset)), Some((own, _))) =
                (self.relocations[index], self.sections[index])
            {
                let symbols = writer.symtab_index();
                writer.write_relocation_section_header(
                    name,
                    own,
                    symbols,
                    offset,
                    section.fixups.len(),
                    true,
                );
            }
        }
        let locals = self
            .symbols
            .iter()
            .filter(|symbol| image.symbols[symbol.0].linkage == Linkage::Local);
        writer.write_symtab_section_header(locals.count() as u32 + 1);
        writer.write_strtab_section_header();
        writer.write_shstrtab_section_header();
    }
}

fn page_size(image: &Image) -> u64 {
    image
        .sections
        .iter()
        .map(|section| section.alignment)
        .fold(PAGE, u64::max)
}

/// For each symbol of the image, its number in a table that lists these.
fn numbers(image: &Image, listed: impl Iterator<Item = usize>) -> Vec<u32> {
    let mut numbers = vec![0; image.symbols.len()];
    for (index, number) in listed.zip(1..) {
        numbers[index] = number;
    }
    numbers
}

fn write_relocations(writer: &mut Writer, fixups: &[Fixup], numbers: &[u32]) {
    writer.write_align_relocation();
    for fixup in fixups {
        let r_sym = if fixup.kind == FixupKind::Rebase {
            0
        } else {
            numbers[fixup.symbol.0 as usize]
        };
        writer.write_relocation(
            true,
            &Rel {
                r_offset: fixup.at,
                r_sym,
                r_type: fixup.kind as u32,
                r_addend: fixup.addend,
            },
        );
    }
}

fn write_dynamic_entries(writer: &mut Writer, dynamic: &Dynamic) {
    writer.write_align_dynamic();
    let entries: [_; DYNAMIC_ENTRIES] = [
        (DT_RELA, dynamic.relocations),
        (DT_RELASZ, ENTRY_SIZE * dynamic.relocation_count as u64),
        (DT_RELAENT, ENTRY_SIZE),
        (DT_SYMTAB, dynamic.symbol_table),
        (DT_SYMENT, ENTRY_SIZE),
        (DT_STRTAB, dynamic.strings),
        (DT_STRSZ, writer.dynstr_len() as u64),
        (DT_HASH, dynamic.hash),
        (DT_NULL, 0),
    ];
    for (tag, value) in entries {
        writer.write_dynamic(tag, value);
    }
}
