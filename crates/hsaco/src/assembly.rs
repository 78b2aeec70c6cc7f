//! Prints a module for `llvm-mc`.

use crate::image::{self, Image, Part};
use crate::*;
use ferrocast_gcn::{Inst, print_dual, print_with_symbol};
use std::fmt::{self, Write};

struct Printer<'a> {
    module: &'a Module,
    image: &'a Image<'a>,
    /// The spelling of each symbol.
    names: Vec<String>,
    /// What our own labels start with, and no symbol does.
    prefix: String,
    out: String,
}

pub(crate) fn print(module: &Module, image: &Image) -> Result<String, Error> {
    let mut prefix = String::from(".LBB");
    while module
        .symbols
        .iter()
        .any(|symbol| symbol.name.starts_with(prefix.as_bytes()))
    {
        prefix.push('_');
    }
    let names = module.symbols.iter().map(spell).collect::<Result<_, _>>()?;
    let out = String::with_capacity(6 * image.code_size as usize + 4096);
    let mut printer = Printer {
        module,
        image,
        names,
        prefix,
        out,
    };
    // Writing to a string cannot fail.
    let _ = printer.module();
    Ok(printer.out)
}

fn spell(symbol: &Symbol) -> Result<String, Error> {
    let name = &symbol.name;
    let looks_local = name.starts_with(b".L") && symbol.linkage != Linkage::Local;
    // `.amdhsa_kernel` does not read escapes.
    let is_kernel = matches!(
        symbol.definition,
        Definition::Function(Function {
            role: Role::Kernel(_),
            ..
        })
    );
    let text = str::from_utf8(name)
        .ok()
        .filter(|text| !(is_kernel && text.contains(['"', '\\'])))
        .filter(|text| !text.contains(char::is_control) && *text != "." && !looks_local);
    let text = text.ok_or_else(|| about(name, "assembly text cannot spell this name"))?;
    let is_plain = !name[0].is_ascii_digit()
        && name
            .iter()
            .all(|byte| byte.is_ascii_alphanumeric() || *byte == b'_');
    Ok(if is_plain {
        text.into()
    } else {
        format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
    })
}

struct Quoted<'a>(&'a [u8]);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_char('"')?;
        for &byte in self.0 {
            match byte {
                b' '..=b'~' if byte != b'"' && byte != b'\\' => f.write_char(byte.into())?,
                _ => write!(f, "\\{byte:03o}")?,
            }
        }
        f.write_char('"')
    }
}

impl Printer<'_> {
    fn module(&mut self) -> fmt::Result {
        let module = self.module;
        if let System::Hsa(_) | System::Pal = module.system {
            writeln!(self.out, "\t.amdgcn_target \"{}\"", module.target())?;
        }
        if let System::Hsa(version) = module.system {
            writeln!(self.out, "\t.amdhsa_code_object_version {version}")?;
        }
        for (file, number) in module.files.iter().zip(1..) {
            let [directory, name] =
                [&file.directory, &file.name].map(|text| Quoted(lines::spelling(text).as_bytes()));
            writeln!(self.out, "\t.file {number} {directory} {name}")?;
        }
        writeln!(self.out, "\t.text\n{}text:", self.prefix)?;
        for (index, symbol) in module.symbols.iter().enumerate() {
            if let Definition::Function(function) = &symbol.definition {
                self.function(index, function)?;
            }
        }
        if let Some((alignment, count, word)) = image::end_padding(module) {
            writeln!(
                self.out,
                "\t.p2alignl {}, {word:#x}\n\t.fill {count}, 4, {word:#x}",
                alignment.ilog2()
            )?;
        }
        for (index, symbol) in module.symbols.iter().enumerate() {
            match symbol.definition {
                Definition::Data(ref data) => self.data(index, data)?,
                Definition::Alias { target, offset } => {
                    self.attributes(index)?;
                    let (name, size) = (&self.names[index], self.image.symbols[index].size);
                    writeln!(
                        self.out,
                        "\t.set {name}, {}{offset:+}\n\t.size {name}, {size}",
                        self.names[target.0 as usize]
                    )?;
                }
                Definition::External if self.image.symbols[index].needed => {
                    self.attributes(index)?
                }
                _ => {}
            }
        }
        self.descriptors()?;
        self.debug_unit()?;
        self.description()
    }

    fn attributes(&mut self, index: usize) -> fmt::Result {
        let (symbol, name) = (&self.module.symbols[index], &self.names[index]);
        match symbol.visibility {
            Visibility::Default => {}
            Visibility::Hidden => writeln!(self.out, "\t.hidden {name}")?,
            Visibility::Protected => writeln!(self.out, "\t.protected {name}")?,
        }
        match symbol.linkage {
            Linkage::Local => Ok(()),
            Linkage::Global => writeln!(self.out, "\t.globl {name}"),
            Linkage::Weak => writeln!(self.out, "\t.weak {name}"),
        }
    }

    fn begin(&mut self, index: usize, alignment: u64, kind: &str) -> fmt::Result {
        self.attributes(index)?;
        let (name, size) = (&self.names[index], self.image.symbols[index].size);
        writeln!(
            self.out,
            "\t.p2align {}\n\t.type {name},@{kind}\n\t.size {name}, {size}\n{name}:",
            alignment.ilog2()
        )
    }

    fn function(&mut self, index: usize, function: &Function) -> fmt::Result {
        self.out.push('\n');
        self.begin(index, image::alignment_of(function), "function")?;
        let (chip, mut location) = (&self.module.chip, None);
        for item in self.image.symbols[index].code.iter() {
            match *item {
                Item::Label(label) => writeln!(self.out, "{}{index}_{}:", self.prefix, label.0)?,
                Item::Location { file, line, column } => location = Some((file + 1, line, column)),
                _ => {
                    if let Some((file, line, column)) = location.take() {
                        writeln!(self.out, "\t.loc {file} {line} {column}")?;
                    }
                }
            }
            match *item {
                Item::Label(_) | Item::Location { .. } => {}
                Item::Inst(ref inst) => self.instruction(inst, None),
                Item::Pair(ref pair) => {
                    self.out.push('\t');
                    print_dual(chip, &pair[0], &pair[1], &mut self.out);
                    self.out.push('\n');
                }
                Item::Branch { op, target } => {
                    self.instruction(
                        &Inst::new(op, &[], &[]),
                        Some(format!("{}{index}_{}", self.prefix, target.0)),
                    );
                }
                Item::Address {
                    sgpr,
                    symbol,
                    offset,
                    got,
                } => {
                    let [first, low, high] = code::address_sequence(sgpr);
                    let kind = if got { "gotpcrel32" } else { "rel32" };
                    self.instruction(&first, None);
                    for (inst, half, distance) in [(low, "lo", 4), (high, "hi", 12)] {
                        let addend = i64::from(offset) + distance;
                        self.instruction(
                            &inst,
                            Some(format!("{}@{kind}@{half}{addend:+}", self.operand(symbol))),
                        );
                    }
                }
                Item::Absolute { sgpr, symbol, high } => {
                    let operand = format!(
                        "{}@abs32@{}",
                        self.operand(symbol),
                        if high { "hi" } else { "lo" }
                    );
                    self.instruction(&code::absolute_move(sgpr), Some(operand));
                }
            }
        }
        Ok(())
    }

    /// Quotes keep a name from being read as a register or a modifier.
    fn operand(&self, symbol: SymbolId) -> String {
        let name = &self.names[symbol.0 as usize];
        let starts = [
            "s", "v", "a", "m0", "exec", "null", "ttmp", "flat_", "xnack", "lds_", "lit", "neg",
            "off", "tba", "tma", "pc", "private_", "pops_",
        ];
        if starts.iter().any(|start| name.starts_with(start)) {
            format!("\"{name}\"")
        } else {
            name.clone()
        }
    }

    fn instruction(&mut self, inst: &Inst, symbol: Option<String>) {
        self.out.push('\t');
        match symbol {
            Some(symbol) => print_with_symbol(&self.module.chip, inst, &symbol, &mut self.out),
            None => ferrocast_gcn::print(&self.module.chip, inst, &mut self.out),
        }
        self.out.push('\n');
    }

    fn section(&mut self, part: Part) -> fmt::Result {
        let flags = match part {
            Part::Zeroed => "\"aw\",@nobits",
            _ if part.is_writable() => "\"aw\",@progbits",
            _ if part.is_loaded() => "\"a\",@progbits",
            _ => "\"\",@progbits",
        };
        writeln!(self.out, "\n\t.section {},{flags}", part.name())
    }

    fn data(&mut self, index: usize, data: &Data) -> fmt::Result {
        self.section(Part::of(data))?;
        self.begin(index, data.alignment.max(1).into(), "object")?;
        let mut at = 0;
        for pointer in &data.pointers {
            self.bytes(&data.bytes, at, pointer.at)?;
            writeln!(
                self.out,
                "\t.quad {}{:+}",
                self.names[pointer.symbol.0 as usize], pointer.offset
            )?;
            at = pointer.at + 8;
        }
        self.bytes(&data.bytes, at, data.size)
    }

    /// Beyond their end, the bytes are zeros.
    fn bytes(&mut self, bytes: &[u8], from: u64, to: u64) -> fmt::Result {
        let clip = |at: u64| at.min(bytes.len() as u64) as usize;
        let given = &bytes[clip(from)..clip(to)];
        let length = given
            .iter()
            .rposition(|&byte| byte != 0)
            .map_or(0, |last| last + 1);
        for line in given[..length].chunks(32) {
            writeln!(self.out, "\t.ascii {}", Quoted(line))?;
        }
        match to - from - length as u64 {
            0 => Ok(()),
            zeros => writeln!(self.out, "\t.zero {zeros}"),
        }
    }

    fn descriptors(&mut self) -> fmt::Result {
        for (index, symbol) in self.module.symbols.iter().enumerate() {
            if let (
                Definition::Function(Function {
                    role: Role::Kernel(kernel),
                    ..
                }),
                System::Hsa(_),
            ) = (&symbol.definition, self.module.system)
            {
                self.section(Part::ReadOnly)?;
                writeln!(
                    self.out,
                    "\t.p2align 6\n\t.amdhsa_kernel {}",
                    self.names[index]
                )?;
                descriptor::print(
                    &self.module.chip,
                    kernel,
                    self.image.symbols[index].size,
                    &mut self.out,
                );
                self.out.push_str("\t.end_amdhsa_kernel\n");
            }
        }
        Ok(())
    }

    /// The assembler makes the line table itself, from `.loc`.
    fn debug_unit(&mut self) -> fmt::Result {
        if self.module.files.is_empty() {
            return Ok(());
        }
        let (prefix, unit) = (
            self.prefix.clone(),
            &self.image.sections[Part::DebugUnits as usize].bytes,
        );
        self.section(Part::DebugAbbreviations)?;
        writeln!(
            self.out,
            "{prefix}abbreviations:\n\t.ascii {}",
            Quoted(&lines::ABBREVIATIONS)
        )?;
        self.section(Part::DebugLines)?;
        writeln!(self.out, "{prefix}lines:")?;
        self.section(Part::DebugUnits)?;
        let mut at = 0;
        for (field, size, label) in [
            (lines::ABBREVIATIONS_FIELD, 4, "abbreviations"),
            (lines::TABLE_FIELD, 4, "lines"),
            (lines::ADDRESS_FIELD, 8, "text"),
        ] {
            self.bytes(unit, at, field)?;
            writeln!(self.out, "\t.{size}byte {prefix}{label}")?;
            at = field + size;
        }
        self.bytes(unit, at, unit.len() as u64)
    }

    fn description(&mut self) -> fmt::Result {
        let is_hsa = matches!(self.module.system, System::Hsa(_));
        if !is_hsa {
            writeln!(self.out, "\t.amd_amdgpu_isa \"{}\"", self.module.target())?;
        }
        if let Some(document) = image::document(self.module) {
            let directive = if is_hsa {
                "amdgpu_metadata"
            } else {
                "amdgpu_pal_metadata"
            };
            write!(self.out, "\n\t.{directive}\n---")?;
            document.print(0, &mut self.out);
            return writeln!(self.out, "\n...\n\t.end_{directive}");
        }
        self.section(Part::Config)?;
        for pair in shader::mesa_config(self.module).chunks(2) {
            writeln!(self.out, "\t.long {:#x}, {:#x}", pair[0], pair[1])?;
        }
        Ok(())
    }
}
