//! Code objects: their segments, relocations, metadata and kernel descriptors.

use super::step::Step;
use crate::memory::from_bytes;
use crate::{Error, Result};
use ferrocast_gcn::Chip;
use object::read::elf::{ElfFile64, FileHeader, ProgramHeader};
use object::{LittleEndian as LE, Object, ObjectSymbol, ObjectSymbolTable, elf};
use rmpv::Value;
use std::cell::OnceCell;
use std::ops::Range;

/// Where an image is loaded. The low half is large, so that a lost carry is caught.
pub(super) const IMAGE_BASE: u64 = 0x7e00_ffff_e000;
const LARGEST_IMAGE: u64 = 1 << 28;
const HSA_ABI: u8 = 64;
const METADATA_NOTE: u32 = 32;
const ABSOLUTE_64: u32 = 3;
const RELATIVE_64: u32 = 13;

pub(super) struct Mapping {
    pub range: Range<u64>,
    pub is_writable: bool,
    is_code: bool,
}

/// A loaded and relocated `.hsaco`.
pub struct CodeObject {
    pub kernels: Vec<Kernel>,
    pub(super) chip: Chip,
    pub(super) image: Vec<u8>,
    pub(super) mappings: Vec<Mapping>,
    /// By dword of the image. Each is decoded when it first runs.
    steps: Vec<OnceCell<Box<Step>>>,
}

/// An argument as the metadata lists it.
pub struct Parameter {
    pub kind: String,
    pub offset: usize,
    pub size: usize,
}

pub struct Kernel {
    pub name: String,
    /// Those that the host passes, and then the hidden ones.
    pub parameters: Vec<Parameter>,
    pub is_opencl: bool,
    pub most_threads: u32,
    pub required_threads: Option<[u32; 3]>,
    pub(super) descriptor: Descriptor,
}

/// The 64 bytes from which the hardware starts a wave.
pub(super) struct Descriptor {
    pub address: u64,
    pub entry: u64,
    pub lds_size: u32,
    pub scratch_size: u32,
    pub kernarg_size: u32,
    /// `COMPUTE_PGM_RSRC1` to `COMPUTE_PGM_RSRC3`.
    pub resources: [u32; 3],
    pub properties: u32,
}

fn malformed(why: impl std::fmt::Display) -> Error {
    Error::unreadable(format!("the code object cannot be loaded: {why}"))
}

impl CodeObject {
    pub fn load(bytes: &[u8]) -> Result<Self> {
        let file = ElfFile64::<LE>::parse(bytes).map_err(malformed)?;
        let header = file.elf_header();
        if (
            header.e_machine(LE),
            header.e_type(LE),
            header.e_ident.os_abi,
        ) != (elf::EM_AMDGPU, elf::ET_DYN, HSA_ABI)
        {
            return Err(malformed("it is no shared object for AMD's HSA runtime"));
        }
        let chip = Chip::ALL
            .into_iter()
            .find(|chip| chip.elf_machine == header.e_flags(LE) as u8);
        let mut this = Self {
            kernels: Vec::new(),
            chip: chip.ok_or_else(|| malformed("its chip is unknown"))?,
            image: Vec::new(),
            mappings: Vec::new(),
            steps: Vec::new(),
        };
        let mut metadata = Value::Nil;
        for segment in file.elf_program_headers() {
            if segment.p_type(LE) == elf::PT_LOAD {
                let data = segment
                    .data(LE, bytes)
                    .map_err(|()| malformed("it is cut short"))?;
                this.map(
                    segment.p_vaddr(LE),
                    segment.p_memsz(LE),
                    data,
                    segment.p_flags(LE),
                )?;
            } else if let Some(mut notes) = segment.notes(LE, bytes).map_err(malformed)? {
                while let Some(note) = notes.next().map_err(malformed)? {
                    if note.name() == b"AMDGPU" && note.n_type(LE) == METADATA_NOTE {
                        metadata = rmpv::decode::read_value(&mut note.desc()).map_err(malformed)?;
                    }
                }
            }
        }
        this.relocate(&file)?;
        let kernels = metadata["amdhsa.kernels"].as_array();
        for entry in kernels.ok_or_else(|| malformed("it has no metadata"))? {
            let kernel = this.kernel(&file, entry)?;
            if kernel.descriptor.is_wave32() != (this.chip.wave_size == 32) {
                if !this.kernels.is_empty() || kernel.descriptor.is_wave32() {
                    return Err(malformed(
                        "its wave sizes do not suit the chip or each other",
                    ));
                }
                this.chip = this
                    .chip
                    .with_features("+wavefrontsize64")
                    .map_err(malformed)?;
            }
            this.kernels.push(kernel);
        }
        this.steps.resize_with(this.image.len() / 4, OnceCell::new);
        Ok(this)
    }

    fn map(&mut self, start: u64, size: u64, data: &[u8], flags: u32) -> Result<()> {
        if start.saturating_add(size) > LARGEST_IMAGE || data.len() as u64 > size {
            return Err(malformed("a segment is too large"));
        }
        // A load may be widened up to its alignment.
        let end = (start + size).next_multiple_of(64);
        self.image.resize(self.image.len().max(end as usize), 0);
        self.image[start as usize..][..data.len()].copy_from_slice(data);
        self.mappings.push(Mapping {
            range: IMAGE_BASE + start..IMAGE_BASE + end,
            is_writable: flags & elf::PF_W != 0,
            is_code: flags & elf::PF_X != 0,
        });
        Ok(())
    }

    fn relocate(&mut self, file: &ElfFile64<LE>) -> Result<()> {
        for (offset, relocation) in file.dynamic_relocations().into_iter().flatten() {
            let target = match (relocation.flags(), relocation.target()) {
                (
                    object::RelocationFlags::Elf {
                        r_type: RELATIVE_64,
                    },
                    _,
                ) => 0,
                (
                    object::RelocationFlags::Elf {
                        r_type: ABSOLUTE_64,
                    },
                    object::RelocationTarget::Symbol(index),
                ) => {
                    let symbols = file
                        .dynamic_symbol_table()
                        .ok_or_else(|| malformed("it has no symbols"))?;
                    let symbol = symbols.symbol_by_index(index).map_err(malformed)?;
                    if symbol.is_undefined() {
                        let name = symbol.name().unwrap_or_default();
                        return Err(malformed(format!("`{name}` is not defined")));
                    }
                    symbol.address()
                }
                (kind, _) => {
                    return Err(malformed(format!("the runtime has no relocation {kind:?}")));
                }
            };
            let value = (IMAGE_BASE + target).wrapping_add_signed(relocation.addend());
            let place = self
                .image
                .get_mut(offset as usize..)
                .and_then(<[u8]>::first_chunk_mut);
            *place.ok_or_else(|| malformed("a relocation is outside the image"))? =
                value.to_le_bytes();
        }
        Ok(())
    }

    fn kernel(&self, file: &ElfFile64<LE>, entry: &Value) -> Result<Kernel> {
        let missing = |key: &str| malformed(format!("a kernel's metadata has no `{key}`"));
        let text = |map: &Value, key: &str| {
            map[key]
                .as_str()
                .map(str::to_owned)
                .ok_or_else(|| missing(key))
        };
        let number = |map: &Value, key: &str| map[key].as_u64().ok_or_else(|| missing(key));
        let symbol = text(entry, ".symbol")?;
        let found = file
            .dynamic_symbols()
            .find(|known| known.name() == Ok(&symbol));
        let offset = found
            .ok_or_else(|| malformed(format!("`{symbol}` is not exported")))?
            .address();
        let bytes = self
            .image
            .get(offset as usize..)
            .and_then(<[u8]>::first_chunk::<64>);
        let bytes = bytes.ok_or_else(|| malformed("a descriptor is outside the image"))?;
        let word = |at: usize| from_bytes(&bytes[at..at + 4]) as u32;
        let descriptor = Descriptor {
            address: IMAGE_BASE + offset,
            entry: (IMAGE_BASE + offset).wrapping_add(from_bytes(&bytes[16..24])),
            lds_size: word(0),
            scratch_size: word(4),
            kernarg_size: word(8),
            resources: [word(48), word(52), word(44)],
            properties: word(56),
        };
        if !offset.is_multiple_of(64) || !descriptor.entry.is_multiple_of(256) {
            return Err(malformed(format!("`{symbol}` or its code is misaligned")));
        }
        for (key, value) in [
            (".group_segment_fixed_size", descriptor.lds_size),
            (".private_segment_fixed_size", descriptor.scratch_size),
            (".kernarg_segment_size", descriptor.kernarg_size),
            (
                ".wavefront_size",
                if descriptor.is_wave32() { 32 } else { 64 },
            ),
        ] {
            // The metadata rounds the size of the arguments up to whole dwords.
            if number(entry, key)?.next_multiple_of(4) != u64::from(value).next_multiple_of(4) {
                return Err(malformed(format!("`{symbol}` and its `{key}` disagree")));
            }
        }
        let mut parameters = Vec::new();
        for argument in entry[".args"].as_array().into_iter().flatten() {
            let (offset, size) = (number(argument, ".offset")?, number(argument, ".size")?);
            if offset.saturating_add(size) > descriptor.kernarg_size.into() {
                return Err(malformed("an argument lies outside its segment"));
            }
            parameters.push(Parameter {
                kind: text(argument, ".value_kind")?,
                offset: offset as usize,
                size: size as usize,
            });
        }
        let required = &entry[".reqd_workgroup_size"];
        Ok(Kernel {
            name: text(entry, ".name")?,
            parameters,
            is_opencl: entry[".language"].is_str(),
            most_threads: number(entry, ".max_flat_workgroup_size")? as u32,
            required_threads: required
                .is_array()
                .then(|| [0, 1, 2].map(|axis: usize| required[axis].as_u64().unwrap_or(0) as u32)),
            descriptor,
        })
    }

    pub(super) fn step_at(&self, address: u64) -> Result<&Step> {
        let offset = address.wrapping_sub(IMAGE_BASE) as usize;
        let cell = self
            .steps
            .get(offset / 4)
            .filter(|_| offset.is_multiple_of(4));
        if let Some(step) = cell.and_then(OnceCell::get) {
            return Ok(step);
        }
        let is_code = |mapping: &Mapping| mapping.is_code && mapping.range.contains(&address);
        let Some(cell) = cell.filter(|_| self.mappings.iter().any(is_code)) else {
            return Err(Error::fault(format!(
                "a wave jumps to {address:#x}, which is not code"
            )));
        };
        let step = Step::decode(&self.chip, &self.image[offset..]);
        let step = step.map_err(|error| Error::unreadable(format!("at {offset:#x}: {error}")))?;
        Ok(cell.get_or_init(|| Box::new(step)))
    }
}

impl Kernel {
    pub fn wave_size(&self) -> u32 {
        if self.descriptor.is_wave32() { 32 } else { 64 }
    }

    /// The LDS address at which a launch's dynamic part starts.
    pub fn dynamic_shared_address(&self) -> u64 {
        self.descriptor.lds_size.into()
    }
}

impl Descriptor {
    fn is_wave32(&self) -> bool {
        self.properties >> 10 & 1 == 1
    }

    pub fn has_dynamic_stack(&self) -> bool {
        self.properties >> 11 & 1 == 1
    }

    /// How many SGPRs, VGPRs and AGPRs a wave may name.
    pub fn registers(&self, chip: &Chip) -> [u16; 3] {
        let granule = if chip.agprs > 0 || chip.wave_size == 32 {
            8
        } else {
            4
        };
        let vector = ((self.resources[0] & 63) as u16 + 1) * granule;
        let scalar = match chip.is_gfx11() {
            true => chip.sgprs.into(),
            false => ((self.resources[0] >> 6 & 15) as u16 + 1) * 8,
        };
        let plain = match chip.agprs {
            0 => vector,
            _ => vector.min(((self.resources[2] & 63) as u16 + 1) * 4),
        };
        [scalar, plain, vector - plain]
    }
}
