//! The data layout: sizes, alignments and byte order.

use crate::{Module, Type, TypeKind};
use rustc_hash::FxHashMap;
use std::sync::{Mutex, PoisonError};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
struct Alignment {
    /// `i`, `f` or `v`.
    class: u8,
    bits: u32,
    abi: u64,
    preferred: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct PointerLayout {
    pub space: u32,
    pub bits: u32,
    /// The width in which offsets are computed.
    pub index_bits: u32,
    abi: u64,
    preferred: u64,
}

#[derive(Debug)]
struct StructLayout {
    size: u64,
    align: u64,
    offsets: Vec<u64>,
}

#[derive(Debug)]
pub struct DataLayout {
    /// As written; empty if the module states none.
    pub text: String,
    /// The layout of the target, if it stands in for one that the module does not state.
    pub implied: &'static str,
    pub big_endian: bool,
    pub alloca_space: u32,
    pub program_space: u32,
    pub globals_space: u32,
    pub non_integral_spaces: Vec<u32>,
    pointers: Vec<PointerLayout>,
    alignments: Vec<Alignment>,
    aggregate: (u64, u64),
    structs: Mutex<FxHashMap<Type, StructLayout>>,
}

impl Default for DataLayout {
    fn default() -> Self {
        let natural = |class, bits: u32| Alignment {
            class,
            bits,
            abi: u64::from(bits / 8),
            preferred: u64::from(bits / 8),
        };
        let mut alignments = vec![natural(b'i', 8), natural(b'i', 16), natural(b'i', 32)];
        alignments.push(Alignment {
            abi: 4,
            ..natural(b'i', 64)
        });
        Self {
            text: String::new(),
            implied: "",
            big_endian: false,
            alloca_space: 0,
            program_space: 0,
            globals_space: 0,
            non_integral_spaces: Vec::new(),
            pointers: vec![PointerLayout {
                space: 0,
                bits: 64,
                index_bits: 64,
                abi: 8,
                preferred: 8,
            }],
            alignments,
            aggregate: (1, 8),
            structs: Mutex::default(),
        }
    }
}

impl Clone for DataLayout {
    fn clone(&self) -> Self {
        Self {
            text: self.text.clone(),
            non_integral_spaces: self.non_integral_spaces.clone(),
            pointers: self.pointers.clone(),
            alignments: self.alignments.clone(),
            structs: Mutex::default(),
            ..*self
        }
    }
}

/// An alignment that is written in bits, in bytes.
fn align_bytes(bits: u32) -> Option<u64> {
    (bits >= 8 && bits.is_power_of_two() && bits < 1 << 16).then_some(u64::from(bits / 8))
}

/// The ABI alignment and the preferred one, which defaults to it.
fn align_pair(fields: &[u32]) -> Option<(u64, u64)> {
    let abi = align_bytes(*fields.first()?)?;
    let preferred = fields.get(1).map_or(Some(abi), |&bits| align_bytes(bits))?;
    (preferred >= abi).then_some((abi, preferred))
}

impl DataLayout {
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut layout = Self {
            text: text.to_owned(),
            ..Self::default()
        };
        for item in text.split('-').filter(|_| !text.is_empty()) {
            if layout.apply(item).is_none() {
                return Err(format!("malformed data layout item `{item}`"));
            }
        }
        Ok(layout)
    }

    fn apply(&mut self, item: &str) -> Option<()> {
        if let Some(style) = item.strip_prefix("m:") {
            return ["e", "l", "m", "o", "x", "w", "a"]
                .contains(&style)
                .then_some(());
        }
        let letters = item.bytes().take_while(u8::is_ascii_alphabetic).count();
        let (key, rest) = item.split_at(letters);
        let number = |(at, field): (usize, &str)| match field {
            "" if at == 0 => Some(0),
            _ => field.parse().ok().filter(|&number: &u32| number < 1 << 24),
        };
        let fields: smallvec::SmallVec<[u32; 8]> = rest
            .split(':')
            .enumerate()
            .map(number)
            .collect::<Option<_>>()?;
        match (key, &fields[..]) {
            ("e" | "E", _) if rest.is_empty() => self.big_endian = key == "E",
            ("S" | "Fi" | "Fn", &[bits]) if bits == 0 || align_bytes(bits).is_some() => {}
            ("s", _) => {}
            ("A", &[space]) => self.alloca_space = space,
            ("P", &[space]) => self.program_space = space,
            ("G", &[space]) => self.globals_space = space,
            ("n", widths) if !widths.contains(&0) => {}
            ("ni", [0, spaces @ ..]) if !spaces.contains(&0) => {
                self.non_integral_spaces.extend(spaces);
            }
            ("a", [0, 0]) => self.aggregate = (1, 1),
            ("a", &[0, 0, preferred]) => self.aggregate = (1, align_bytes(preferred)?),
            ("a", [0, aligns @ ..]) => self.aggregate = align_pair(aligns)?,
            ("i" | "f" | "v", &[bits @ (1..), ref aligns @ ..]) => {
                let (class, (abi, preferred)) = (key.as_bytes()[0], align_pair(aligns)?);
                self.alignments
                    .retain(|old| (old.class, old.bits) != (class, bits));
                self.alignments.push(Alignment {
                    class,
                    bits,
                    abi,
                    preferred,
                });
                self.alignments.sort_by_key(|entry| entry.bits);
            }
            ("p" | "pu" | "pe" | "pue" | "peu", &[space, bits @ (1..), ref rest @ ..]) => {
                let (abi, preferred) = align_pair(rest)?;
                let index_bits = rest.get(2).copied().unwrap_or(bits);
                if !(1..=bits).contains(&index_bits) {
                    return None;
                }
                if key != "p" {
                    self.non_integral_spaces.push(space);
                }
                self.pointers.retain(|old| old.space != space);
                self.pointers.push(PointerLayout {
                    space,
                    bits,
                    index_bits,
                    abi,
                    preferred,
                });
                self.pointers.sort_by_key(|entry| entry.space);
            }
            _ => return None,
        }
        Some(())
    }

    /// A space that the layout does not mention is laid out as space 0.
    #[inline]
    pub fn pointer(&self, space: u32) -> &PointerLayout {
        let found = self.pointers.iter().find(|entry| entry.space == space);
        found.unwrap_or(&self.pointers[0])
    }

    fn scalar_alignment(&self, class: u8, bits: u64) -> (u64, u64) {
        let mut entries = self.alignments.iter().filter(|entry| entry.class == class);
        let found = if class == b'i' {
            let found = entries.clone().find(|entry| u64::from(entry.bits) >= bits);
            found.or_else(|| entries.next_back())
        } else {
            entries.find(|entry| u64::from(entry.bits) == bits)
        };
        let natural = bits.div_ceil(8).next_power_of_two();
        found.map_or((natural, natural), |entry| (entry.abi, entry.preferred))
    }
}

fn round_up(size: u64, align: u64) -> u64 {
    size.saturating_add(align - 1) & !(align - 1)
}

/// Sizes saturate; that of a scalable vector is its minimum, and that of an unsized type is 0.
impl Module {
    /// The bits of a value, without padding at its end.
    #[inline]
    pub fn bit_size(&self, ty: Type) -> u64 {
        match ty.common_bits() {
            Some(bits) => bits,
            None => self.uncommon_bit_size(ty),
        }
    }

    fn uncommon_bit_size(&self, ty: Type) -> u64 {
        match self.types[ty] {
            TypeKind::Int(bits) => bits.into(),
            TypeKind::Float(format) => format.bits().into(),
            TypeKind::Pointer(space) => self.layout.pointer(space).bits.into(),
            TypeKind::Vector { element, lanes, .. } => self.bit_size(element) * u64::from(lanes),
            TypeKind::Array { .. } | TypeKind::Struct { .. } => {
                self.store_size(ty).saturating_mul(8)
            }
            TypeKind::X86Amx => 8192,
            TypeKind::Target { .. } => self.target_shape(ty).0,
            _ => 0,
        }
    }

    /// The bytes that a store of this type may write.
    #[inline]
    pub fn store_size(&self, ty: Type) -> u64 {
        match ty.common_bits() {
            Some(bits) => bits.div_ceil(8),
            None => self.uncommon_store_size(ty),
        }
    }

    fn uncommon_store_size(&self, ty: Type) -> u64 {
        match self.types[ty] {
            TypeKind::Array { element, length } => self.alloc_size(element).saturating_mul(length),
            TypeKind::Struct { .. } => self.struct_layout(ty, |layout| layout.size),
            _ => self.bit_size(ty).div_ceil(8),
        }
    }

    /// The distance in bytes between the elements of an array.
    pub fn alloc_size(&self, ty: Type) -> u64 {
        match self.types[ty] {
            TypeKind::Int(8) => 1,
            TypeKind::Array { .. } => self.store_size(ty),
            _ => round_up(self.store_size(ty), self.abi_align(ty)),
        }
    }

    pub fn abi_align(&self, ty: Type) -> u64 {
        self.alignment(ty).0
    }

    pub fn preferred_align(&self, ty: Type) -> u64 {
        self.alignment(ty).1
    }

    fn alignment(&self, ty: Type) -> (u64, u64) {
        let layout = &self.layout;
        match self.types[ty] {
            TypeKind::Int(bits) => layout.scalar_alignment(b'i', bits.into()),
            TypeKind::Float(format) => layout.scalar_alignment(b'f', format.bits().into()),
            TypeKind::Vector { .. } => layout.scalar_alignment(b'v', self.bit_size(ty)),
            TypeKind::Pointer(space) => {
                let pointer = layout.pointer(space);
                (pointer.abi, pointer.preferred)
            }
            TypeKind::Target { .. } => self.target_shape(ty).1,
            TypeKind::Array { element, .. } => self.alignment(element),
            TypeKind::Struct { packed, .. } => {
                let (own, (abi, preferred)) =
                    (self.struct_layout(ty, |own| own.align), layout.aggregate);
                (if packed { 1 } else { own.max(abi) }, own.max(preferred))
            }
            TypeKind::X86Amx => (64, 64),
            _ => (1, 1),
        }
    }

    /// The bits and alignments of a target type, which are those of the type that it is kept as.
    fn target_shape(&self, ty: Type) -> (u64, (u64, u64)) {
        let vector = |bits| (bits, self.layout.scalar_alignment(b'v', bits));
        let TypeKind::Target {
            name,
            types,
            integers,
        } = self.types[ty]
        else {
            return (0, (1, 1));
        };
        match (
            &self.symbols[name],
            &self.types[types],
            &self.indices[integers],
        ) {
            (b"aarch64.svcount", ..) => vector(16),
            (b"amdgcn.named.barrier", ..) => vector(128),
            (b"riscv.vector.tuple", &[part], &[count]) => {
                vector(self.bit_size(part).max(64).saturating_mul(count.into()))
            }
            (b"spirv.Padding" | b"dx.Padding", _, &[bytes]) => (u64::from(bytes) * 8, (1, 1)),
            (b"spirv.Type", _, &[_, size, align]) if size > 0 && align > 0 => {
                let unit = self.layout.scalar_alignment(b'i', align.into());
                (u64::from(size) * 8, unit)
            }
            (b"spirv.Type" | b"llvm.test.vectorelement", ..) => (32, self.alignment(Type::I32)),
            _ => (self.bit_size(Type::PTR), self.alignment(Type::PTR)),
        }
    }

    /// `read` holds the lock, so it must ask for no other layout.
    fn struct_layout<T>(&self, ty: Type, read: impl FnOnce(&StructLayout) -> T) -> T {
        let cache = || {
            let structs = self.layout.structs.lock();
            structs.unwrap_or_else(PoisonError::into_inner)
        };
        if let Some(known) = cache().get(&ty) {
            return read(known);
        }
        let layout = self.lay_out(ty);
        read(cache().entry(ty).or_insert(layout))
    }

    fn lay_out(&self, ty: Type) -> StructLayout {
        let TypeKind::Struct { fields, packed, .. } = self.types[ty] else {
            panic!("only a struct has a struct layout");
        };
        let (mut size, mut align, mut offsets) = (0, 1, Vec::new());
        for &field in &self.types[fields] {
            let field_align = if packed { 1 } else { self.abi_align(field) };
            size = round_up(size, field_align);
            offsets.push(size);
            size = size.saturating_add(self.alloc_size(field));
            align = align.max(field_align);
        }
        StructLayout {
            size: round_up(size, align),
            align,
            offsets,
        }
    }

    /// The last field of a struct that starts at this byte or before it.
    pub fn field_at(&self, ty: Type, offset: u64) -> Option<u64> {
        let count = |layout: &StructLayout| layout.offsets.partition_point(|&at| at <= offset);
        (self.struct_layout(ty, count) as u64).checked_sub(1)
    }

    /// The byte offset of a member of a struct or array, or of a lane that is whole bytes.
    pub fn member_offset(&self, ty: Type, index: u64) -> u64 {
        match self.types[ty] {
            TypeKind::Struct { .. } => {
                self.struct_layout(ty, |layout| layout.offsets[index as usize])
            }
            TypeKind::Array { element, .. } => self.alloc_size(element).wrapping_mul(index),
            _ => self.store_size(self.types.scalar(ty)).wrapping_mul(index),
        }
    }
}
