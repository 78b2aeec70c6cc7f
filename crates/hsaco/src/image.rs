//! Places a module's code, data and descriptions in sections that have no addresses yet.

use crate::code::Encoded;
use crate::document::Node;
use crate::lines::{self, Row};
use crate::*;
use ferrocast_gcn::Chip;
use ferrocast_ir::parallel;
use object::elf::{STT_FUNC, STT_NOTYPE, STT_OBJECT, STT_SECTION};
use std::borrow::Cow;

/// The sections, in the order of their addresses.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Part {
    Note,
    ReadOnly,
    Text,
    Relocated,
    Got,
    Data,
    Zeroed,
    Config,
    DebugAbbreviations,
    DebugUnits,
    DebugLines,
}

impl Part {
    pub const ALL: [Part; 11] = {
        use Part::*;
        [
            Note,
            ReadOnly,
            Text,
            Relocated,
            Got,
            Data,
            Zeroed,
            Config,
            DebugAbbreviations,
            DebugUnits,
            DebugLines,
        ]
    };

    pub fn name(self) -> &'static str {
        [
            ".note",
            ".rodata",
            ".text",
            ".data.rel.ro",
            ".got",
            ".data",
            ".bss",
            ".AMDGPU.config",
            ".debug_abbrev",
            ".debug_info",
            ".debug_line",
        ][self as usize]
    }

    pub fn is_loaded(self) -> bool {
        self as u8 <= Part::Zeroed as u8
    }

    pub fn is_writable(self) -> bool {
        self.is_loaded() && self as u8 > Part::Text as u8
    }

    pub fn of(data: &Data) -> Part {
        match (data.constant, data.pointers.is_empty()) {
            (true, true) => Part::ReadOnly,
            (true, false) => Part::Relocated,
            (false, true) if data.bytes.iter().all(|&byte| byte == 0) => Part::Zeroed,
            (false, _) => Part::Data,
        }
    }
}

/// With the numbers of ELF's relocations.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum FixupKind {
    Absolute64 = 3,
    Relative64 = 5,
    Absolute32 = 6,
    GotLow = 8,
    GotHigh = 9,
    RelativeLow = 10,
    RelativeHigh = 11,
    /// The address at which the file is loaded, plus the addend.
    Rebase = 13,
}

#[derive(Clone, Copy)]
pub(crate) struct Fixup {
    pub at: u64,
    pub kind: FixupKind,
    /// An index into [`Image::symbols`].
    pub symbol: SymbolId,
    pub addend: i64,
}

#[derive(Default)]
pub(crate) struct Section {
    pub bytes: Vec<u8>,
    /// The size of `.bss`, which has no bytes.
    pub zeros: u64,
    /// Zero if the section is absent.
    pub alignment: u64,
    pub fixups: Vec<Fixup>,
}

impl Section {
    pub fn size(&self) -> u64 {
        self.bytes.len() as u64 + self.zeros
    }

    pub fn align(&mut self, alignment: u64, filler: u32) -> u64 {
        self.alignment = self.alignment.max(alignment);
        while !(self.bytes.len() as u64).is_multiple_of(alignment) {
            self.bytes.push(filler.to_le_bytes()[self.bytes.len() % 4]);
        }
        self.size()
    }

    fn words(&mut self, words: impl IntoIterator<Item = u32>) {
        self.bytes
            .extend(words.into_iter().flat_map(u32::to_le_bytes));
    }

    fn note(&mut self, owner: &str, kind: u32, content: &[u8]) {
        self.words([owner.len() as u32 + 1, content.len() as u32, kind]);
        self.bytes.extend(owner.bytes().chain([0]));
        self.align(4, 0);
        self.bytes.extend(content);
        self.align(4, 0);
    }
}

pub(crate) struct Placed<'a> {
    pub name: Cow<'a, [u8]>,
    pub linkage: Linkage,
    pub visibility: Visibility,
    pub kind: u8,
    pub place: Option<(Part, u64)>,
    pub size: u64,
    /// Whether it is defined or referred to.
    pub needed: bool,
    /// A function's code as it was encoded.
    pub code: Cow<'a, [Item]>,
}

pub(crate) struct Image<'a> {
    pub sections: [Section; Part::ALL.len()],
    /// Those of the module, then descriptors and sections.
    pub symbols: Vec<Placed<'a>>,
    /// The size of `.text` without its padding.
    pub code_size: u64,
}

pub(crate) const S_NOP: u32 = 0xbf80_0000;
const S_CODE_END: u32 = 0xbf9f_0000;
const NOTE_ISA_NAME: u32 = 11;
const NOTE_METADATA: u32 = 32;
/// References are 32 bits apart at most.
const LARGEST_SECTION: u64 = 1 << 31;

/// What keeps the instruction prefetcher inside the code: an alignment, a count and a word.
pub(crate) fn end_padding(module: &Module) -> Option<(u64, usize, u32)> {
    match module.system {
        System::Mesa | System::Unknown => None,
        _ if module.chip.is_gfx11() => Some((128, 96, S_CODE_END)),
        _ => (module.chip.agprs > 0).then_some((64, 256, S_NOP)),
    }
}

pub(crate) fn alignment_of(function: &Function) -> u64 {
    if matches!(function.role, Role::Callable) {
        4
    } else {
        256
    }
}

pub(crate) fn document(module: &Module) -> Option<Node<'_>> {
    match module.system {
        System::Hsa(_) => Some(metadata::document(module)),
        System::Pal => Some(shader::pal_document(module)),
        System::Mesa | System::Unknown => None,
    }
}

impl Module {
    pub(crate) fn target(&self) -> String {
        let system = match self.system {
            System::Hsa(_) => "amd-amdhsa",
            System::Pal => "amd-amdpal",
            System::Mesa => "amd-mesa3d",
            System::Unknown => "unknown-unknown",
        };
        format!("amdgcn-{system}--{}", self.chip.target_id())
    }
}

impl<'a> Image<'a> {
    pub fn build(module: &'a Module) -> Result<Image<'a>, Error> {
        if let System::Hsa(version @ (..5 | 7..)) = module.system {
            return Err(Error(format!(
                "code object version {version} is not supported; 5 and 6 are"
            )));
        }
        let mut image = Image {
            sections: Default::default(),
            symbols: Vec::with_capacity(module.symbols.len() + 4),
            code_size: 0,
        };
        image.section(Part::Text).alignment = 4;
        let mut rows = Vec::new();
        let encode = |symbol: &'a Symbol| match &symbol.definition {
            Definition::Function(function) => Some(Encoded::new(&module.chip, &function.code)),
            _ => None,
        };
        let codes = parallel::map(module.threads, module.symbols.iter().collect(), encode);
        for (symbol, code) in module.symbols.iter().zip(codes) {
            let placed = image.place(module, symbol, code, &mut rows);
            image
                .symbols
                .push(placed.map_err(|error| about(&symbol.name, error))?);
        }
        for (index, symbol) in module.symbols.iter().enumerate() {
            match &symbol.definition {
                &Definition::Alias { target, offset } => {
                    image.place_alias(index, target, offset)?
                }
                Definition::Function(Function {
                    role: Role::Kernel(kernel),
                    ..
                }) if matches!(module.system, System::Hsa(_)) => {
                    image.add_descriptor(&module.chip, index, kernel);
                }
                _ => {}
            }
        }
        image.code_size = image.section(Part::Text).size();
        if let Some((alignment, count, word)) = end_padding(module) {
            image.section(Part::Text).align(alignment, word);
            image
                .section(Part::Text)
                .words(std::iter::repeat_n(word, count));
        }
        image.describe(module);
        image.add_lines(&module.files, &rows);
        for fixup in image.sections.iter().flat_map(|section| &section.fixups) {
            image.symbols[fixup.symbol.0 as usize].needed = true;
        }
        image.check_descriptor_names(module.symbols.len())?;
        Ok(image)
    }

    pub fn section(&mut self, part: Part) -> &mut Section {
        &mut self.sections[part as usize]
    }

    fn place(
        &mut self,
        module: &Module,
        symbol: &'a Symbol,
        code: Option<Result<Encoded<'a>, Error>>,
        rows: &mut Vec<Row>,
    ) -> Result<Placed<'a>, Error> {
        if symbol.name.is_empty() || symbol.name.contains(&0) {
            return Err(Error(
                "a symbol's name cannot be empty or hold a zero".into(),
            ));
        }
        let mut placed = Placed {
            name: Cow::Borrowed(&symbol.name),
            linkage: symbol.linkage,
            visibility: symbol.visibility,
            kind: STT_NOTYPE,
            place: None,
            size: 0,
            needed: !matches!(symbol.definition, Definition::External),
            code: Cow::Borrowed(&[]),
        };
        match &symbol.definition {
            Definition::External | Definition::Alias { .. } => {}
            Definition::Function(function) => {
                check_role(module, &symbol.name, &function.role).map_err(Error)?;
                let text = self.section(Part::Text);
                let start = text.align(alignment_of(function), S_NOP);
                let code = code.expect("each function has been encoded")?;
                code.append_to(text, rows);
                placed.code = code.items;
                (placed.kind, placed.place, placed.size) =
                    (STT_FUNC, Some((Part::Text, start)), text.size() - start);
            }
            Definition::Data(data) => {
                (placed.kind, placed.place, placed.size) =
                    (STT_OBJECT, Some(self.place_data(data)?), data.size);
            }
        }
        Ok(placed)
    }

    fn place_data(&mut self, data: &Data) -> Result<(Part, u64), Error> {
        let (part, alignment) = (Part::of(data), u64::from(data.alignment.max(1)));
        let section = self.section(part);
        let start = section.size().next_multiple_of(alignment);
        let end = start.saturating_add(data.size);
        section.alignment = section.alignment.max(alignment);
        if part == Part::Zeroed && end < 1 << 48 {
            section.zeros = end;
        } else if end < LARGEST_SECTION {
            section.bytes.resize(start as usize, 0);
            section.bytes.extend(&data.bytes);
            section.bytes.resize(end as usize, 0);
        } else {
            return Err(Error("the data is too large".into()));
        }
        for pointer in &data.pointers {
            let at = start + pointer.at;
            section.bytes[at as usize..][..8].fill(0);
            section.fixups.push(Fixup {
                at,
                kind: FixupKind::Absolute64,
                symbol: pointer.symbol,
                addend: pointer.offset,
            });
        }
        Ok((part, start))
    }

    fn place_alias(&mut self, index: usize, target: SymbolId, offset: i64) -> Result<(), Error> {
        let Placed {
            kind,
            place: Some((part, start)),
            size,
            ..
        } = self.symbols[target.0 as usize]
        else {
            return Err(about(
                &self.symbols[index].name,
                "an alias must name a definition",
            ));
        };
        let alias = &mut self.symbols[index];
        (alias.kind, alias.place) = (kind, Some((part, start.wrapping_add_signed(offset))));
        alias.size = size.saturating_sub(offset as u64);
        Ok(())
    }

    fn add_descriptor(&mut self, chip: &Chip, index: usize, kernel: &Kernel) {
        let (code, section) = (
            &mut self.symbols[index],
            &mut self.sections[Part::ReadOnly as usize],
        );
        let start = section.align(descriptor::SIZE, 0);
        section.words(descriptor::encode(chip, kernel, code.size));
        section.fixups.push(Fixup {
            at: start + descriptor::ENTRY_FIELD,
            kind: FixupKind::Relative64,
            symbol: SymbolId(index as u32),
            addend: descriptor::ENTRY_FIELD as i64,
        });
        let placed = Placed {
            name: Cow::Owned([&code.name[..], b".kd"].concat()),
            kind: STT_OBJECT,
            place: Some((Part::ReadOnly, start)),
            size: descriptor::SIZE,
            code: Cow::Borrowed(&[]),
            ..*code
        };
        // The descriptor holds a distance, so nothing may take the code's place.
        if code.visibility == Visibility::Default {
            code.visibility = Visibility::Protected;
        }
        self.symbols.push(placed);
    }

    fn check_descriptor_names(&self, own: usize) -> Result<(), Error> {
        let (own, added) = self.symbols.split_at(own);
        let mut suspects = own
            .iter()
            .filter(|symbol| symbol.needed && symbol.name.ends_with(b".kd"));
        match suspects.find(|symbol| added.iter().any(|added| added.name == symbol.name)) {
            Some(symbol) => Err(about(&symbol.name, "a kernel's descriptor has this name")),
            None => Ok(()),
        }
    }

    fn describe(&mut self, module: &Module) {
        if !matches!(module.system, System::Hsa(_)) {
            self.section(Part::Note)
                .note("AMD", NOTE_ISA_NAME, module.target().as_bytes());
        }
        if let Some(document) = document(module) {
            let mut packed = Vec::new();
            document.pack(&mut packed);
            self.section(Part::Note)
                .note("AMDGPU", NOTE_METADATA, &packed);
        } else {
            self.section(Part::Config).alignment = 1;
            self.section(Part::Config)
                .words(shader::mesa_config(module));
        }
    }

    fn add_lines(&mut self, files: &[SourceFile], rows: &[Row]) {
        let Some(main) = files.first() else {
            return;
        };
        let (table, address_field) = lines::table(files, rows, self.code_size);
        for (part, bytes) in [
            (Part::DebugAbbreviations, lines::ABBREVIATIONS.to_vec()),
            (Part::DebugUnits, lines::unit(main, self.code_size as u32)),
            (Part::DebugLines, table),
        ] {
            *self.section(part) = Section {
                bytes,
                alignment: 1,
                ..Section::default()
            };
        }
        let [text, abbreviations, table] = [Part::Text, Part::DebugAbbreviations, Part::DebugLines]
            .map(|part| {
                self.symbols.push(Placed {
                    name: Cow::Borrowed(b""),
                    linkage: Linkage::Local,
                    visibility: Visibility::Default,
                    kind: STT_SECTION,
                    place: Some((part, 0)),
                    size: 0,
                    needed: true,
                    code: Cow::Borrowed(&[]),
                });
                SymbolId(self.symbols.len() as u32 - 1)
            });
        for (part, at, kind, symbol) in [
            (
                Part::DebugUnits,
                lines::ABBREVIATIONS_FIELD,
                FixupKind::Absolute32,
                abbreviations,
            ),
            (
                Part::DebugUnits,
                lines::TABLE_FIELD,
                FixupKind::Absolute32,
                table,
            ),
            (
                Part::DebugUnits,
                lines::ADDRESS_FIELD,
                FixupKind::Absolute64,
                text,
            ),
            (Part::DebugLines, address_field, FixupKind::Absolute64, text),
        ] {
            self.section(part).fixups.push(Fixup {
                at,
                kind,
                symbol,
                addend: 0,
            });
        }
    }
}

fn check_role(module: &Module, name: &[u8], role: &Role) -> Result<(), String> {
    match (role, module.system) {
        (Role::Callable, _) => Ok(()),
        _ if str::from_utf8(name).is_err() => Err("an entry point's name must be UTF-8".into()),
        (Role::Kernel(_), System::Mesa) => {
            Err("kernels are not supported for Mesa; shaders are".into())
        }
        (Role::Shader(_), System::Hsa(_)) => Err("HSA has kernels, and no shaders".into()),
        (Role::Kernel(kernel), _) if kernel.inputs.user_sgprs() > 16 => {
            Err("it needs more than 16 user SGPRs".into())
        }
        (Role::Kernel(kernel), _) => kernel.resources.check(&module.chip),
        (Role::Shader(shader), _) => shader.resources.check(&module.chip),
    }
}
