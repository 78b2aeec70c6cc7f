//! Which of the IR's types SPIR-V has, as values and in memory.

use ferrocast_ir::{Module, Type, TypeKind};
use std::cell::RefCell;

#[derive(Clone, Copy)]
struct Layout {
    is_value: bool,
    /// The alignment of the SPIR-V type, if OpenCL lays that out as the module lays out this one.
    align: Option<u64>,
}

#[derive(Default)]
pub struct Layouts(RefCell<Vec<Option<Layout>>>);

pub fn is_vector_length(lanes: u32) -> bool {
    matches!(lanes, 2 | 3 | 4 | 8 | 16)
}

/// An integer or float of one of SPIR-V's widths. A `bfloat` is kept in an integer.
pub fn is_number(ty: Type) -> bool {
    (Type::I8..=Type::I64).contains(&ty) || (Type::HALF..=Type::DOUBLE).contains(&ty)
}

pub fn is_float(ty: Type) -> bool {
    matches!(ty, Type::HALF | Type::FLOAT | Type::DOUBLE)
}

pub fn is_integer(ty: Type) -> bool {
    (Type::I8..=Type::I64).contains(&ty)
}

/// Whether a type is one of SPIR-V's vectors. Other vectors are arrays there.
pub fn is_vector(module: &Module, ty: Type) -> bool {
    let lane = module.types.scalar(ty);
    module.types.lanes(ty).is_some_and(is_vector_length) && (is_number(lane) || lane == Type::I1)
}

impl Layouts {
    /// Whether instructions can work on whole values of a type.
    #[inline]
    pub fn is_value(&self, module: &Module, ty: Type) -> bool {
        ty <= Type::PTR && ty != Type::I128 || self.of(module, ty).is_value
    }

    /// Whether a type has the same bytes in memory as its SPIR-V type.
    #[inline]
    pub fn is_natural(&self, module: &Module, ty: Type) -> bool {
        self.of(module, ty).align.is_some()
    }

    /// Whether a load or store can move a type as it is.
    #[inline]
    pub fn is_accessible(&self, module: &Module, ty: Type) -> bool {
        is_number(ty) || self.is_value(module, ty) && self.is_natural(module, ty)
    }

    #[inline]
    fn of(&self, module: &Module, ty: Type) -> Layout {
        if let Some(&Some(known)) = self.0.borrow().get(ty.index()) {
            return known;
        }
        self.study(module, ty)
    }

    /// Types nest no deeper than the readers allow.
    fn study(&self, module: &Module, ty: Type) -> Layout {
        // The size and alignment that OpenCL gives.
        let (is_value, natural) = match module.types[ty] {
            TypeKind::Int(bits) if !is_number(ty) => (bits <= 64, None),
            TypeKind::Int(_) | TypeKind::Float(_) | TypeKind::Pointer(_) => {
                let size = module.store_size(ty);
                (true, (size <= 8).then_some((size, size)))
            }
            TypeKind::Target { .. } => (true, Some((module.alloc_size(ty), module.abi_align(ty)))),
            TypeKind::Vector { element, lanes, .. } if is_vector(module, ty) => {
                let size = module.store_size(element) * u64::from(lanes.next_power_of_two());
                (true, (element != Type::I1).then_some((size, size)))
            }
            TypeKind::Vector { scalable: true, .. } => (false, None),
            TypeKind::Vector { element, lanes, .. } => {
                (false, self.row(module, element, lanes.into()))
            }
            TypeKind::Array { element, length } => (
                self.is_value(module, element),
                self.row(module, element, length),
            ),
            TypeKind::Struct { fields, packed, .. } => {
                let is_value = module.types[fields]
                    .iter()
                    .all(|&field| self.is_value(module, field));
                (is_value, self.record(module, ty, packed))
            }
            _ => (true, None),
        };
        let align = natural.filter(|&(size, _)| size == module.alloc_size(ty));
        let layout = Layout {
            is_value,
            align: align.map(|(_, align)| align),
        };
        let mut known = self.0.borrow_mut();
        known.resize(module.types.count(), None);
        *known[ty.index()].insert(layout)
    }

    fn row(&self, module: &Module, element: Type, length: u64) -> Option<(u64, u64)> {
        let align = self.of(module, element).align.filter(|_| length > 0)?;
        Some((module.alloc_size(element).checked_mul(length)?, align))
    }

    fn record(&self, module: &Module, ty: Type, packed: bool) -> Option<(u64, u64)> {
        let (mut end, mut greatest) = (0u64, 1);
        for (at, field) in (0..).zip(module.types.parts(ty)) {
            let own = self.of(module, field).align?;
            let align = if packed { 1 } else { own };
            let start = end.checked_next_multiple_of(align)?;
            (start == module.member_offset(ty, at)).then_some(())?;
            (end, greatest) = (
                start.checked_add(module.alloc_size(field))?,
                greatest.max(align),
            );
        }
        Some((end.checked_next_multiple_of(greatest)?, greatest))
    }
}
