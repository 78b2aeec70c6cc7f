//! Types. All but named structs are interned, so equal handles mean equal types.

use crate::{Indices, ListPool, Pool, Symbol, handle};
use std::ops::Index;

handle!(
    /// A type of one module.
    Type
);
handle!(
    /// An interned list of types.
    TypeList
);

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum FloatFormat {
    Half,
    BFloat,
    Single,
    Double,
    X87,
    Quad,
    DoubleDouble,
}

impl FloatFormat {
    pub const fn bits(self) -> u32 {
        match self {
            Self::Half | Self::BFloat => 16,
            Self::Single => 32,
            Self::Double => 64,
            Self::X87 => 80,
            Self::Quad | Self::DoubleDouble => 128,
        }
    }

    /// Bits of significand, counting the implicit one.
    pub const fn precision(self) -> u32 {
        match self {
            Self::Half => 11,
            Self::BFloat => 8,
            Self::Single => 24,
            Self::Double => 53,
            Self::X87 => 64,
            Self::Quad => 113,
            Self::DoubleDouble => 106,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum TypeKind {
    Void,
    Label,
    Metadata,
    Token,
    X86Amx,
    Int(u32),
    Float(FloatFormat),
    /// An opaque pointer into this address space.
    Pointer(u32),
    Vector {
        element: Type,
        lanes: u32,
        scalable: bool,
    },
    Array {
        element: Type,
        length: u64,
    },
    /// A literal struct has no name. An identified one has a name, which is empty if numbered.
    Struct {
        fields: TypeList,
        packed: bool,
        name: Option<Symbol>,
    },
    /// An identified struct that has no body.
    Opaque {
        name: Symbol,
    },
    Function {
        result: Type,
        parameters: TypeList,
        variadic: bool,
    },
    Target {
        name: Symbol,
        types: TypeList,
        integers: Indices,
    },
}

macro_rules! common_types {
    ($($number:literal $name:ident = $kind:expr,)*) => {
        impl Type {
            $(pub const $name: Self = Self($number);)*
        }
        const COMMON: &[TypeKind] = &[$($kind),*];
    };
}

common_types! {
    0 VOID = TypeKind::Void,
    1 LABEL = TypeKind::Label,
    2 METADATA = TypeKind::Metadata,
    3 TOKEN = TypeKind::Token,
    4 I1 = TypeKind::Int(1),
    5 I8 = TypeKind::Int(8),
    6 I16 = TypeKind::Int(16),
    7 I32 = TypeKind::Int(32),
    8 I64 = TypeKind::Int(64),
    9 I128 = TypeKind::Int(128),
    10 HALF = TypeKind::Float(FloatFormat::Half),
    11 BFLOAT = TypeKind::Float(FloatFormat::BFloat),
    12 FLOAT = TypeKind::Float(FloatFormat::Single),
    13 DOUBLE = TypeKind::Float(FloatFormat::Double),
    14 PTR = TypeKind::Pointer(0),
}

impl Type {
    /// The width of an integer or float that has a constant above.
    #[inline]
    pub(crate) fn common_bits(self) -> Option<u64> {
        const BITS: [u8; 10] = [1, 8, 16, 32, 64, 128, 16, 16, 32, 64];
        let bits = BITS.get(self.index().wrapping_sub(Self::I1.index()))?;
        Some((*bits).into())
    }
}

#[derive(Clone)]
pub struct Types {
    /// The pointers into the first few spaces, or `void` until they are asked for.
    pointers: [Type; 8],
    kinds: Pool<TypeKind>,
    lists: ListPool<Type>,
}

impl Default for Types {
    fn default() -> Self {
        let mut kinds = Pool::default();
        for &kind in COMMON {
            kinds.intern(kind);
        }
        Self {
            pointers: [Type::VOID; 8],
            kinds,
            lists: ListPool::default(),
        }
    }
}

impl Index<Type> for Types {
    type Output = TypeKind;

    #[inline]
    fn index(&self, ty: Type) -> &TypeKind {
        &self.kinds[ty.0]
    }
}

impl Index<TypeList> for Types {
    type Output = [Type];

    #[inline]
    fn index(&self, list: TypeList) -> &[Type] {
        self.lists.get(list.0)
    }
}

impl Types {
    pub fn count(&self) -> usize {
        self.kinds.items().len()
    }

    /// Interns any type but an identified struct.
    pub fn intern(&mut self, kind: TypeKind) -> Type {
        Type(self.kinds.intern(kind))
    }

    pub fn list(&mut self, types: &[Type]) -> TypeList {
        TypeList(self.lists.intern(types))
    }

    #[inline]
    pub fn int(&mut self, bits: u32) -> Type {
        match bits {
            1 => Type::I1,
            8 => Type::I8,
            16 => Type::I16,
            32 => Type::I32,
            64 => Type::I64,
            _ => self.intern(TypeKind::Int(bits)),
        }
    }

    #[inline]
    pub fn pointer(&mut self, space: u32) -> Type {
        match self.pointers.get(space as usize) {
            Some(&known) if known != Type::VOID => known,
            _ => self.intern_pointer(space),
        }
    }

    fn intern_pointer(&mut self, space: u32) -> Type {
        let ty = self.intern(TypeKind::Pointer(space));
        if let Some(known) = self.pointers.get_mut(space as usize) {
            *known = ty;
        }
        ty
    }

    pub fn vector(&mut self, element: Type, lanes: u32) -> Type {
        self.intern(TypeKind::Vector {
            element,
            lanes,
            scalable: false,
        })
    }

    pub fn array(&mut self, element: Type, length: u64) -> Type {
        self.intern(TypeKind::Array { element, length })
    }

    pub fn literal_struct(&mut self, fields: &[Type], packed: bool) -> Type {
        let fields = self.list(fields);
        self.intern(TypeKind::Struct {
            fields,
            packed,
            name: None,
        })
    }

    pub fn function(&mut self, result: Type, parameters: &[Type], variadic: bool) -> Type {
        let parameters = self.list(parameters);
        self.intern(TypeKind::Function {
            result,
            parameters,
            variadic,
        })
    }

    /// Makes an identified struct, opaque until [`Self::set_body`].
    pub fn identified_struct(&mut self, name: Symbol) -> Type {
        Type(self.kinds.push_distinct(TypeKind::Opaque { name }))
    }

    pub fn set_body(&mut self, identified: Type, fields: &[Type], packed: bool) {
        let kind = TypeKind::Struct {
            fields: self.list(fields),
            packed,
            name: self.struct_name(identified),
        };
        self.kinds.replace_distinct(identified.0, kind);
    }

    pub fn rename_struct(&mut self, identified: Type, new_name: Symbol) {
        let mut kind = self[identified];
        if let TypeKind::Opaque { name }
        | TypeKind::Struct {
            name: Some(name), ..
        } = &mut kind
        {
            *name = new_name;
            self.kinds.replace_distinct(identified.0, kind);
        }
    }

    /// The name of an identified struct.
    pub fn struct_name(&self, ty: Type) -> Option<Symbol> {
        match self[ty] {
            TypeKind::Struct { name, .. } => name,
            TypeKind::Opaque { name } => Some(name),
            _ => None,
        }
    }

    /// A vector's element type; any other type itself.
    #[inline]
    pub fn scalar(&self, ty: Type) -> Type {
        match self[ty] {
            TypeKind::Vector { element, .. } => element,
            _ => ty,
        }
    }

    /// `scalar`, or a vector of it if `shape` is a vector.
    pub fn with_scalar(&mut self, shape: Type, scalar: Type) -> Type {
        match self[shape] {
            TypeKind::Vector {
                lanes, scalable, ..
            } => self.intern(TypeKind::Vector {
                element: scalar,
                lanes,
                scalable,
            }),
            _ => scalar,
        }
    }

    #[inline]
    pub fn is_vector(&self, ty: Type) -> bool {
        matches!(self[ty], TypeKind::Vector { .. })
    }

    #[inline]
    pub fn is_aggregate(&self, ty: Type) -> bool {
        matches!(self[ty], TypeKind::Struct { .. } | TypeKind::Array { .. })
    }

    /// The lane count of a fixed-length vector.
    #[inline]
    pub fn lanes(&self, ty: Type) -> Option<u32> {
        match self[ty] {
            TypeKind::Vector {
                lanes,
                scalable: false,
                ..
            } => Some(lanes),
            _ => None,
        }
    }

    /// The width of a scalar integer.
    #[inline]
    pub fn int_bits(&self, ty: Type) -> Option<u32> {
        match self[ty] {
            TypeKind::Int(bits) => Some(bits),
            _ => None,
        }
    }

    /// The format of a scalar float.
    #[inline]
    pub fn float_format(&self, ty: Type) -> Option<FloatFormat> {
        match self[ty] {
            TypeKind::Float(format) => Some(format),
            _ => None,
        }
    }

    /// The address space of a scalar pointer.
    #[inline]
    pub fn space(&self, ty: Type) -> Option<u32> {
        match self[ty] {
            TypeKind::Pointer(space) => Some(space),
            _ => None,
        }
    }

    /// How many members a struct, array or fixed-length vector has.
    pub fn member_count(&self, ty: Type) -> Option<u64> {
        match self[ty] {
            TypeKind::Struct { fields, .. } => Some(self[fields].len() as u64),
            TypeKind::Array { length, .. } => Some(length),
            _ => self.lanes(ty).map(u64::from),
        }
    }

    /// The type of a struct's field, or of any element of an array or vector.
    #[inline]
    pub fn member(&self, ty: Type, index: u64) -> Option<Type> {
        match self[ty] {
            TypeKind::Struct { fields, .. } => self[fields].get(index as usize).copied(),
            TypeKind::Array { element, .. } | TypeKind::Vector { element, .. } => Some(element),
            _ => None,
        }
    }

    /// The types that this one is made of; a function's result comes first.
    pub fn parts(&self, ty: Type) -> impl Iterator<Item = Type> + Clone {
        let (first, list) = match self[ty] {
            TypeKind::Vector { element, .. } | TypeKind::Array { element, .. } => {
                (Some(element), TypeList(0))
            }
            TypeKind::Struct { fields: list, .. } | TypeKind::Target { types: list, .. } => {
                (None, list)
            }
            TypeKind::Function {
                result, parameters, ..
            } => (Some(result), parameters),
            _ => (None, TypeList(0)),
        };
        first.into_iter().chain(self[list].iter().copied())
    }

    /// A function type's result, parameters and whether more may follow.
    pub fn signature(&self, ty: Type) -> Option<(Type, &[Type], bool)> {
        match self[ty] {
            TypeKind::Function {
                result,
                parameters,
                variadic,
            } => Some((result, &self[parameters], variadic)),
            _ => None,
        }
    }
}
