//! The SPIR-V type of each of the IR's types.
//!
//! An integer of an odd width is in the next wider one, whose upper bits hold anything. One of over
//! 64 bits is its words. A vector that SPIR-V lacks is an array. A pointer that is inside another
//! type, or is returned, points to bytes.

use crate::layout::{is_vector, is_vector_length};
use crate::unit::Unit;
use crate::words::{Id, Operands};
use ferrocast_ir::{FloatFormat, Type, TypeKind};
use ferrocast_target::spirv as space;
use spirv::{AccessQualifier, Capability, Decoration, Dim, Op, StorageClass};

const MOST_FIELDS: usize = 16_383;

/// The operands of an image type that say how it is addressed.
#[derive(Clone, Copy)]
pub struct Image {
    pub dim: Dim,
    pub is_arrayed: bool,
    pub is_multisampled: bool,
}

/// The width of the integer that holds one of this width.
pub fn container(bits: u32) -> u32 {
    bits.next_power_of_two().max(8)
}

impl Unit<'_> {
    pub fn declare(&mut self, op: Op, operands: &[u32]) -> Id {
        self.intern(op, None, operands, 0).0
    }

    /// The type of a value.
    #[inline]
    pub fn ty(&mut self, ty: Type) -> Id {
        if self.value_types[ty.index()] == 0 {
            self.value_types[ty.index()] = self.translate(ty);
        }
        self.value_types[ty.index()]
    }

    /// The type of memory that holds a `ty`: its own if that has the same layout, and else bytes.
    #[inline]
    pub fn stored(&mut self, ty: Type) -> Id {
        match ty {
            // A device without `half` arithmetic can still have pointers to it.
            Type::HALF => self.half(),
            _ if crate::layout::is_number(ty) || self.layouts.is_natural(self.module, ty) => {
                self.ty(ty)
            }
            _ => self.bytes(self.module.alloc_size(ty).max(1)),
        }
    }

    fn half(&mut self) -> Id {
        self.has_half = true;
        self.declare(Op::TypeFloat, &[16])
    }

    pub fn bytes(&mut self, length: u64) -> Id {
        let byte = self.ty(Type::I8);
        self.array(byte, length)
    }

    pub fn int(&mut self, bits: u32) -> Id {
        self.ty([Type::I8, Type::I16, Type::I32, Type::I64][bits.ilog2() as usize - 3])
    }

    /// The IR's type for `size_t`.
    pub fn size_type(&self) -> Type {
        if self.environment.pointer_bits == 32 {
            Type::I32
        } else {
            Type::I64
        }
    }

    /// `lane` itself for one lane.
    pub fn vector(&mut self, lane: Id, lanes: u32) -> Id {
        if lanes > 4 {
            self.need(Capability::Vector16);
        }
        if lanes == 1 {
            lane
        } else {
            self.declare(Op::TypeVector, &[lane, lanes])
        }
    }

    pub fn array(&mut self, element: Id, length: u64) -> Id {
        if length == 0 {
            return self.structure(&[], false);
        }
        let length = self.number(if length >> 32 == 0 { 32 } else { 64 }, length);
        self.declare(Op::TypeArray, &[element, length])
    }

    pub fn structure(&mut self, fields: &[Id], is_packed: bool) -> Id {
        self.limit("fields in a struct", fields.len(), MOST_FIELDS);
        let (id, is_new) = self.intern(Op::TypeStruct, None, fields, is_packed.into());
        if is_new && is_packed {
            self.decorate(id, Decoration::CPacked, &[]);
        }
        id
    }

    pub fn storage_class(&mut self, space: u32) -> StorageClass {
        match space {
            space::FUNCTION => StorageClass::Function,
            // 5 and 6 are global memory that is known to be on the device, or on the host.
            space::CROSS_WORKGROUP | 5 | 6 => StorageClass::CrossWorkgroup,
            space::UNIFORM_CONSTANT => StorageClass::UniformConstant,
            space::WORKGROUP => StorageClass::Workgroup,
            space::GENERIC => {
                self.need(Capability::GenericPointer);
                StorageClass::Generic
            }
            _ => {
                self.refuse(format!("OpenCL has no address space {space}"));
                StorageClass::Function
            }
        }
    }

    #[inline]
    pub fn pointer(&mut self, space: u32, pointee: Id) -> Id {
        if let Some(&known) = self.pointer_types.get(&(space, pointee)) {
            return known;
        }
        let class = self.storage_class(space);
        let id = self.declare(Op::TypePointer, &[class as u32, pointee]);
        self.pointer_types.insert((space, pointee), id);
        id
    }

    /// Types nest no deeper than the readers allow.
    fn translate(&mut self, ty: Type) -> Id {
        let types = &self.module.types;
        match types[ty] {
            TypeKind::Void => self.declare(Op::TypeVoid, &[]),
            TypeKind::Int(1) => self.declare(Op::TypeBool, &[]),
            TypeKind::Int(bits @ ..=64) => {
                match container(bits) {
                    8 => self.need(Capability::Int8),
                    16 => self.need(Capability::Int16),
                    64 => self.need(Capability::Int64),
                    _ => {}
                }
                self.declare(Op::TypeInt, &[container(bits), 0])
            }
            TypeKind::Int(bits) => match (self.ty(Type::I64), bits.div_ceil(64)) {
                (word, count) if is_vector_length(count) => self.vector(word, count),
                (word, count) => self.array(word, count.into()),
            },
            TypeKind::Float(FloatFormat::Half) => self.half(),
            TypeKind::Float(FloatFormat::BFloat) => self.ty(Type::I16),
            TypeKind::Float(FloatFormat::Single) => self.declare(Op::TypeFloat, &[32]),
            TypeKind::Float(FloatFormat::Double) => {
                self.need(Capability::Float64);
                self.declare(Op::TypeFloat, &[64])
            }
            TypeKind::Float(_) => self.refuse("SPIR-V has no floats of more than 64 bits"),
            TypeKind::Pointer(space) => {
                let byte = self.ty(Type::I8);
                self.pointer(space, byte)
            }
            TypeKind::Vector { scalable: true, .. } => {
                self.refuse("SPIR-V has no scalable vectors")
            }
            TypeKind::Vector { element, lanes, .. } => match self.ty(element) {
                lane if is_vector(self.module, ty) => self.vector(lane, lanes),
                lane => self.array(lane, lanes.into()),
            },
            TypeKind::Array { element, length } => {
                let element = self.ty(element);
                self.array(element, length)
            }
            TypeKind::Struct { fields, packed, .. } => {
                let fields: Operands = types[fields].iter().map(|&field| self.ty(field)).collect();
                self.structure(&fields, packed)
            }
            TypeKind::Target { .. } => self.handle(ty),
            _ => self.refuse("SPIR-V has no values of this type"),
        }
    }

    /// The name of a target type after `spirv.`, and its integers.
    fn handle_parts(&self, ty: Type) -> Option<(&[u8], &[u32])> {
        let TypeKind::Target { name, integers, .. } = self.module.types[ty] else {
            return None;
        };
        Some((
            self.module.symbols[name].strip_prefix(b"spirv.")?,
            &self.module.indices[integers],
        ))
    }

    pub fn is_handle(&self, ty: Type, name: &str) -> bool {
        self.handle_parts(ty)
            .is_some_and(|parts| parts.0 == name.as_bytes())
    }

    /// Of an image or a sampled image.
    pub fn image(&self, ty: Type) -> Option<Image> {
        match self.handle_parts(ty)? {
            (
                b"Image" | b"SampledImage",
                &[
                    dim @ (0..=2 | 5),
                    0..=2,
                    arrayed @ 0..=1,
                    multisampled @ 0..=1,
                    0,
                    0,
                    0..=2,
                ],
            ) => Some(Image {
                dim: Dim::from_u32(dim)?,
                is_arrayed: arrayed == 1,
                is_multisampled: multisampled == 1,
            }),
            _ => None,
        }
    }

    fn handle(&mut self, ty: Type) -> Id {
        let module = self.module;
        let TypeKind::Target { name, integers, .. } = module.types[ty] else {
            unreachable!("only target types are handles")
        };
        let integers = &module.indices[integers];
        if let Some(image) = self.image(ty) {
            self.need(Capability::ImageBasic);
            match image.dim {
                Dim::Dim1D => self.need(Capability::Sampled1D),
                Dim::DimBuffer => self.need(Capability::SampledBuffer),
                _ => {}
            }
            if integers[6] == AccessQualifier::ReadWrite as u32 {
                self.need(Capability::ImageReadWrite);
            }
            let texel = self.ty(Type::VOID);
            let image = self.declare(Op::TypeImage, &[&[texel], integers].concat());
            return match self.is_handle(ty, "Image") {
                true => image,
                false => self.declare(Op::TypeSampledImage, &[image]),
            };
        }
        let (op, capability) = match (&module.symbols[name], integers) {
            (b"spirv.Sampler", []) => (Op::TypeSampler, Capability::ImageBasic),
            (b"spirv.Event", []) => (Op::TypeEvent, Capability::Kernel),
            (b"spirv.DeviceEvent", []) => (Op::TypeDeviceEvent, Capability::DeviceEnqueue),
            (b"spirv.Queue", []) => (Op::TypeQueue, Capability::DeviceEnqueue),
            (b"spirv.ReserveId", []) => (Op::TypeReserveId, Capability::Pipes),
            (b"spirv.Pipe", [0..=2]) => (Op::TypePipe, Capability::Pipes),
            _ => {
                let name = module.symbols.text(name);
                return self.refuse(format!("this `{name}` is not one of OpenCL's types"));
            }
        };
        self.need(capability);
        self.declare(op, integers)
    }
}
