//! How a value of each type lies in registers.

use ferrocast_ir::{FloatFormat, Module, Type, TypeKind};
use ferrocast_target::x86::Features;

/// Lanes in order over registers of one size. What lies beyond the last lane is anything.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Shape {
    /// The bytes of a lane.
    pub lane: u8,
    pub count: u32,
    /// The bytes of a register.
    pub size: u8,
}

impl Shape {
    pub fn new(lane: u8, count: u32, widest: u8) -> Self {
        let bytes = (u64::from(lane) * u64::from(count)).next_power_of_two();
        let size = bytes.clamp(16, widest.into()) as u8;
        Self { lane, count, size }
    }

    /// One full register.
    pub fn filling(lane: u8, size: u8) -> Self {
        let count = (size / lane).into();
        Self { lane, count, size }
    }

    pub fn bytes(self) -> u32 {
        u32::from(self.lane) * self.count
    }

    pub fn parts(self) -> usize {
        self.bytes().div_ceil(self.size.into()) as usize
    }

    pub fn per_part(self) -> usize {
        (self.size / self.lane).into()
    }

    pub fn bits(self) -> u8 {
        self.lane * 8
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Kind {
    Void,
    /// An integer or pointer of this many bits, in 64-bit words. The bits above hold anything,
    /// but the low byte of an `i1` is 0 or 1.
    Int(u32),
    /// This many bytes at the start of a vector register.
    Float(u8),
    Vector(Shape),
    /// This many booleans, divided as the lanes of some vector are. Each part is a mask register
    /// where there are those, and otherwise has lanes of all ones or all zeros.
    Mask(u32),
    /// An aggregate or an unusual vector: its members one after another.
    List,
    Unsupported,
}

/// The bytes of the registers that arithmetic uses.
pub fn widest(features: Features) -> u8 {
    match features {
        _ if features.has(Features::AVX512) => 64,
        _ if features.has(Features::AVX2) => 32,
        _ => 16,
    }
}

impl Kind {
    pub fn of(module: &Module, ty: Type, widest: u8) -> Self {
        match module.types[ty] {
            TypeKind::Void => Self::Void,
            TypeKind::Int(bits) => Self::Int(bits),
            TypeKind::Pointer(space) => match module.layout.pointer(space) {
                layout if layout.bits != layout.index_bits => Self::Unsupported,
                layout if matches!(layout.bits, 32 | 64) => Self::Int(layout.bits),
                _ => Self::Unsupported,
            },
            TypeKind::Float(FloatFormat::X87 | FloatFormat::DoubleDouble) => Self::Unsupported,
            TypeKind::Float(format) => Self::Float((format.bits() / 8) as u8),
            TypeKind::Vector {
                scalable: false,
                element,
                lanes,
            } => match Self::of(module, element, widest) {
                _ if lanes == 1 || u64::from(lanes) > ferrocast_lower::MOST_PARTS => Self::List,
                Self::Int(1) => Self::Mask(lanes),
                Self::Int(bits @ (8 | 16 | 32 | 64)) => {
                    Self::Vector(Shape::new((bits / 8) as u8, lanes, widest))
                }
                Self::Float(lane @ ..=8) => Self::Vector(Shape::new(lane, lanes, widest)),
                _ => Self::List,
            },
            TypeKind::Array { .. } | TypeKind::Struct { .. } => Self::List,
            _ => Self::Unsupported,
        }
    }

    pub fn is_packed(self) -> bool {
        matches!(self, Self::Vector(_) | Self::Mask(_))
    }
}
