//! Symbolic values: each scalar is its bits, whether it is poison, and where a pointer came from.

use crate::{Obstacle, Result, unsupported};
use ferrocast_ir::{FloatFormat, Module, Type, TypeKind};
use ferrocast_smt::{Format, Term};

const MOST_LANES: usize = 2048;
const WIDEST_INTEGER: u32 = 4096;

/// The object that a pointer is derived from, and the promises that were made about it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Provenance {
    pub object: Term,
    /// A bit for each [`Tag`].
    pub tags: Term,
}

/// What a parameter's attributes say of every pointer that is based on it.
#[derive(Clone, Copy)]
pub enum Tag {
    Argument,
    NoRead,
    NoWrite,
    NoCapture,
}

impl Provenance {
    pub const TAGS: u32 = 4;

    pub fn of(object: Term) -> Self {
        let tags = Term::zero(Self::TAGS);
        Self { object, tags }
    }

    pub fn has(self, tag: Tag) -> Term {
        ferrocast_smt::map_cases(self.tags, |tags| tags.bit(tag as u32))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Lane {
    pub bits: Term,
    pub poison: Term,
    pub provenance: Option<Provenance>,
}

/// Vectors and aggregates are flattened into their scalars, in order.
pub type Lanes = Vec<Lane>;

impl Lane {
    pub fn new(bits: Term, poison: Term) -> Self {
        Self {
            bits,
            poison,
            provenance: None,
        }
    }

    pub fn defined(bits: Term) -> Self {
        Self::new(bits, Term::truth(false))
    }

    pub fn poison(width: u32) -> Self {
        Self::new(Term::zero(width), Term::truth(true))
    }

    /// A result that is poison if any of its operands is.
    pub fn computed(bits: Term, operands: &[Self]) -> Self {
        Self::new(bits, Term::any(operands.iter().map(|lane| lane.poison)))
    }

    pub fn poison_if(mut self, condition: Term) -> Self {
        self.poison |= condition;
        self
    }

    pub fn with_bits(self, bits: Term) -> Self {
        Self { bits, ..self }
    }

    pub fn pointing_into(self, object: Term) -> Self {
        let tags = self.source().tags;
        let provenance = Some(Provenance { object, tags });
        Self { provenance, ..self }
    }

    pub fn source(self) -> Provenance {
        (self.provenance).unwrap_or_else(|| Provenance::of(crate::objects::nothing()))
    }

    pub fn object(self) -> Term {
        self.source().object
    }

    /// Whether it depends on `undef`, and so may differ from use to use.
    pub fn is_unsteady(self) -> bool {
        let is_marked = |source: Provenance| source.object.is_marked() || source.tags.is_marked();
        self.bits.is_marked() || self.poison.is_marked() || self.provenance.is_some_and(is_marked)
    }

    pub fn map(self, mut change: impl FnMut(Term) -> Term) -> Self {
        Self {
            bits: change(self.bits),
            poison: change(self.poison),
            provenance: self.provenance.map(|source| Provenance {
                object: change(source.object),
                tags: change(source.tags),
            }),
        }
    }

    pub fn select(condition: Term, yes: Self, no: Self) -> Self {
        let provenance = yes.provenance.or(no.provenance).map(|_| Provenance {
            object: condition.select(yes.object(), no.object()),
            tags: condition.select(yes.source().tags, no.source().tags),
        });
        Self {
            bits: condition.select(yes.bits, no.bits),
            poison: condition.select(yes.poison, no.poison),
            provenance,
        }
    }
}

pub fn select_lanes(condition: Term, yes: &[Lane], no: &[Lane]) -> Lanes {
    let pairs = yes.iter().zip(no);
    pairs
        .map(|(&yes, &no)| Lane::select(condition, yes, no))
        .collect()
}

/// A scalar stands for every lane.
pub fn lane_of(lanes: &[Lane], index: usize) -> Lane {
    *lanes.get(index).unwrap_or(&lanes[0])
}

/// Reads the same bits as lanes of another width. Poison spreads to each lane that it touches.
pub fn regroup(lanes: &[Lane], width: u32, big_endian: bool) -> Lanes {
    let mut lanes = lanes.to_vec();
    if big_endian {
        lanes.reverse();
    }
    let old = lanes[0].bits.width();
    let whole = Term::concat(&Vec::from_iter(lanes.iter().map(|lane| lane.bits)));
    let piece = |at: u32| {
        let (first, last) = (at * width / old, ((at + 1) * width - 1) / old);
        let touched = &lanes[first as usize..=last as usize];
        Lane::computed(whole.extract(at * width, width), touched)
    };
    let mut pieces: Lanes = (0..whole.width() / width).map(piece).collect();
    if big_endian {
        pieces.reverse();
    }
    pieces
}

pub fn swap_bytes(bits: Term) -> Term {
    let bytes = (0..bits.width() / 8).rev();
    Term::concat(&Vec::from_iter(bytes.map(|at| bits.extract(8 * at, 8))))
}

/// The type of a scalar, apart from any module.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Kind {
    Integer(u32),
    Float(Format),
    /// A float format whose arithmetic is not modelled.
    Exotic(FloatFormat),
    Pointer {
        space: u32,
        width: u32,
    },
}

impl Kind {
    /// Of a scalar, or of a vector's lanes.
    pub fn of(module: &Module, ty: Type) -> Result<Self> {
        Ok(match module.types[module.types.scalar(ty)] {
            TypeKind::Int(width @ ..=WIDEST_INTEGER) => Self::Integer(width),
            TypeKind::Float(FloatFormat::Half) => Self::Float(Format::Half),
            TypeKind::Float(FloatFormat::BFloat) => Self::Float(Format::BFloat),
            TypeKind::Float(FloatFormat::Single) => Self::Float(Format::Single),
            TypeKind::Float(FloatFormat::Double) => Self::Float(Format::Double),
            TypeKind::Float(FloatFormat::Quad) => Self::Float(Format::Quad),
            TypeKind::Float(format) => Self::Exotic(format),
            TypeKind::Pointer(space) if module.layout.pointer(space).index_bits <= 64 => {
                let width = module.layout.pointer(space).bits;
                Self::Pointer { space, width }
            }
            _ => {
                let name = ferrocast_text::type_to_string(module, ty);
                return unsupported(format!("the type `{name}`"));
            }
        })
    }

    pub fn width(self) -> u32 {
        match self {
            Self::Integer(width) | Self::Pointer { width, .. } => width,
            Self::Float(format) => format.width(),
            Self::Exotic(format) => format.bits(),
        }
    }
}

/// A scalar or a vector inside a value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Part {
    pub kind: Kind,
    pub lanes: u32,
    /// In bytes, when the value is in memory.
    pub offset: u64,
}

pub fn parts(module: &Module, ty: Type) -> Result<Vec<Part>> {
    let (mut parts, mut pending, mut cost) = (Vec::new(), vec![(ty, 0u64)], 0u64);
    while let Some((ty, offset)) = pending.pop() {
        let count = module.types.member_count(ty);
        cost = cost.saturating_add(count.unwrap_or(0));
        if cost > MOST_LANES as u64 {
            return Err(Obstacle::TooLarge);
        }
        match module.types[ty] {
            TypeKind::Void | TypeKind::Metadata => {}
            TypeKind::Vector { scalable: true, .. } => return unsupported("scalable vectors"),
            TypeKind::Array { .. } | TypeKind::Struct { .. } => {
                for index in (0..count.unwrap_or(0)).rev() {
                    let member = module.types.member(ty, index).expect("it is in range");
                    pending.push((member, offset + module.member_offset(ty, index)));
                }
            }
            _ => parts.push(Part {
                kind: Kind::of(module, ty)?,
                lanes: module.types.lanes(ty).unwrap_or(1),
                offset,
            }),
        }
    }
    Ok(parts)
}

/// The kind of each lane.
pub fn kinds(module: &Module, ty: Type) -> Result<Vec<Kind>> {
    let lanes = |part: Part| std::iter::repeat_n(part.kind, part.lanes as usize);
    Ok(parts(module, ty)?.into_iter().flat_map(lanes).collect())
}
