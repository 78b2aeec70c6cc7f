//! Which types may be formed, and what type an operation yields. Readers and the verifier share it.

use crate::{Const, ConstKind, Indices, Module, POISON_LANE, Type, TypeKind, Types, Value, limits};

/// What is known of a type once all that it contains has been looked at.
#[derive(Clone, Copy, Default, Debug)]
pub struct TypeSummary {
    /// 1 for a type without parts; 0 while not yet computed.
    depth: u16,
    /// How many types its spelling names; an identified struct counts as one.
    spelled: u32,
    pub sized: bool,
    /// Whether its size depends on `vscale`.
    pub scalable: bool,
    /// Whether it holds a target type that cannot be in a variable, on the stack, or zero.
    pub never_global: bool,
    pub never_local: bool,
    pub has_no_zero: bool,
}

/// Summaries by type. A type that has one is within the limits, so recursion over it is safe.
#[derive(Clone, Default)]
pub struct TypeSummaries(Vec<TypeSummary>);

impl TypeSummaries {
    #[inline]
    pub fn of(&mut self, module: &Module, ty: Type) -> Result<TypeSummary, String> {
        self.within(module, ty, limits::NESTING)
    }

    /// The summary of a type that [`Self::of_all`] has seen.
    #[inline]
    pub fn known(&self, ty: Type) -> TypeSummary {
        self.0[ty.index()]
    }

    /// Summarizes every type of the module; an error comes with the type at fault.
    pub fn of_all(module: &Module) -> Result<Self, (Type, String)> {
        let mut summaries = Self::default();
        for ty in (0..module.types.count() as u32).map(Type) {
            summaries.of(module, ty).map_err(|message| (ty, message))?;
        }
        Ok(summaries)
    }

    #[inline]
    fn within(&mut self, module: &Module, ty: Type, room: usize) -> Result<TypeSummary, String> {
        match self.0.get(ty.index()) {
            Some(&known) if (1..=room).contains(&known.depth.into()) => Ok(known),
            _ => self.compute(module, ty, room),
        }
    }

    fn compute(&mut self, module: &Module, ty: Type, room: usize) -> Result<TypeSummary, String> {
        if room == 0 {
            return Err(limits::exceeded(
                "a type contains itself, or its nesting",
                limits::NESTING,
            ));
        }
        let types = &module.types;
        let mut summary = TypeSummary {
            depth: 1,
            spelled: 1,
            sized: true,
            ..TypeSummary::default()
        };
        for part in types.parts(ty) {
            let inner = self.within(module, part, room - 1)?;
            let spelled = if types.struct_name(part).is_some() {
                1
            } else {
                inner.spelled
            };
            summary.depth = summary.depth.max(inner.depth + 1);
            summary.spelled = summary.spelled.saturating_add(spelled);
            summary.sized &= inner.sized;
            summary.scalable |= inner.scalable;
            summary.never_global |= inner.never_global;
            summary.never_local |= inner.never_local;
        }
        if u64::from(summary.spelled) > limits::EXPANSION {
            return Err(limits::exceeded(
                "the number of members in a type",
                limits::EXPANSION,
            ));
        }
        match types[ty] {
            TypeKind::Vector { scalable, .. } => summary.scalable = scalable,
            TypeKind::Target { name, .. } => {
                let name = &module.symbols[name];
                summary.scalable = matches!(name, b"aarch64.svcount" | b"riscv.vector.tuple");
                let is_resource = name.starts_with(b"spirv.") || name.starts_with(b"dx.");
                let (is_barrier, is_test) = (
                    name == b"amdgcn.named.barrier",
                    name.starts_with(b"llvm.test."),
                );
                summary.sized = summary.scalable || is_resource || is_barrier || is_test;
                summary.never_global = !is_resource && !is_barrier;
                summary.never_local = !summary.sized || is_barrier;
                summary.has_no_zero =
                    !summary.scalable && (!name.starts_with(b"spirv.") || name.ends_with(b"Image"));
            }
            TypeKind::Void
            | TypeKind::Label
            | TypeKind::Metadata
            | TypeKind::Token
            | TypeKind::Opaque { .. }
            | TypeKind::Function { .. } => summary.sized = false,
            _ => {}
        }
        if self.0.len() <= ty.index() {
            self.0.resize(types.count(), TypeSummary::default());
        }
        self.0[ty.index()] = summary;
        Ok(summary)
    }
}

impl Types {
    pub fn checked_int(&mut self, bits: u64) -> Result<Type, String> {
        match bits {
            0 => Err("an integer type needs at least one bit".into()),
            1..=limits::INTEGER_BITS => Ok(self.int(bits as u32)),
            _ => Err(limits::exceeded(
                "the width of an integer type",
                limits::INTEGER_BITS,
            )),
        }
    }

    pub fn checked_vector(
        &mut self,
        element: Type,
        lanes: u64,
        scalable: bool,
    ) -> Result<Type, String> {
        use TypeKind::{Float, Int, Pointer, Target};
        if !matches!(
            self[element],
            Int(_) | Float(_) | Pointer(_) | Target { .. }
        ) {
            return Err("a vector's lanes must be integers, floats or pointers".into());
        }
        match lanes {
            0 => Err("a vector needs at least one lane".into()),
            1..=limits::LANES => Ok(self.intern(TypeKind::Vector {
                element,
                lanes: lanes as u32,
                scalable,
            })),
            _ => Err(limits::exceeded(
                "the number of lanes in a vector",
                limits::LANES,
            )),
        }
    }

    /// Whether a struct or array may have a member of this type.
    pub fn can_be_member(&self, ty: Type) -> bool {
        self.is_first_class(ty) && !matches!(ty, Type::LABEL | Type::METADATA | Type::TOKEN)
    }

    /// Whether a value may have this type.
    pub fn is_first_class(&self, ty: Type) -> bool {
        !matches!(self[ty], TypeKind::Void | TypeKind::Function { .. })
    }

    pub fn checked_function(
        &mut self,
        result: Type,
        parameters: &[Type],
        variadic: bool,
    ) -> Result<Type, String> {
        if matches!(
            self[result],
            TypeKind::Function { .. } | TypeKind::Label | TypeKind::Metadata
        ) {
            return Err("a function cannot return a function, a label or metadata".into());
        }
        if !parameters.iter().all(|&ty| self.is_first_class(ty)) {
            return Err("a parameter cannot be `void` or a function".into());
        }
        Ok(self.function(result, parameters, variadic))
    }

    /// A vector's lane count and whether it is scalable; `None` for any other type.
    #[inline]
    pub fn vector_shape(&self, ty: Type) -> Option<(u32, bool)> {
        match self[ty] {
            TypeKind::Vector {
                lanes, scalable, ..
            } => Some((lanes, scalable)),
            _ => None,
        }
    }

    /// The member that an `extractvalue` path leads to.
    #[inline]
    pub fn member_at(&self, aggregate: Type, path: &[u32]) -> Option<Type> {
        path.iter()
            .try_fold(aggregate, |ty, &index| match self[ty] {
                TypeKind::Struct { fields, .. } => self[fields].get(index as usize).copied(),
                TypeKind::Array { element, length } => {
                    (u64::from(index) < length).then_some(element)
                }
                _ => None,
            })
    }

    /// The result of a `getelementptr` whose operands have these types: a vector if any is one.
    #[inline]
    pub fn address_type(&mut self, base: Type, mut indices: impl Iterator<Item = Type>) -> Type {
        match indices.find(|&ty| self.is_vector(ty)) {
            Some(shape) if !self.is_vector(base) && self.space(base).is_some() => {
                self.with_scalar(shape, base)
            }
            _ => base,
        }
    }

    /// Whether an instruction of this result type may carry fast-math flags.
    pub fn takes_fast_math(&self, mut ty: Type) -> bool {
        if let TypeKind::Struct {
            fields, name: None, ..
        } = self[ty]
        {
            match self[fields] {
                [first, ref rest @ ..] if rest.iter().all(|&field| field == first) => ty = first,
                _ => return false,
            }
        }
        while let TypeKind::Array { element, .. } = self[ty] {
            ty = element;
        }
        self.float_format(self.scalar(ty)).is_some()
    }
}

impl Module {
    /// The type that a `getelementptr` reaches; `indices` leaves out the first, which only scales.
    pub fn indexed_type(
        &self,
        source: Type,
        indices: impl IntoIterator<Item = Value>,
    ) -> Option<Type> {
        indices
            .into_iter()
            .try_fold(source, |ty, index| match self.types[ty] {
                TypeKind::Struct { .. } => {
                    let index_type = self.constants[index.as_const()?].ty;
                    let scalable = matches!(self.types.vector_shape(index_type), Some((_, true)));
                    let fits = self.types.scalar(index_type) == Type::I32 && !scalable;
                    self.types
                        .member(ty, self.as_splat_bits(index).filter(|_| fits)? as u64)
                }
                _ => self.types.member(ty, 0),
            })
    }

    /// The result type and lanes of a shuffle of `vector`; `None` if it or the mask is invalid.
    pub fn shuffle_parts(&mut self, vector: Type, mask: Const) -> Option<(Type, Indices)> {
        let lanes = self
            .shuffle_mask(mask)
            .filter(|_| self.types.is_vector(vector))?;
        let ty = (self.types).with_scalar(self.constants[mask].ty, self.types.scalar(vector));
        Some((ty, self.indices.intern(&lanes)))
    }

    fn shuffle_mask(&self, mask: Const) -> Option<Vec<u32>> {
        let constant = self.constants[mask];
        let (lanes, _) = self.types.vector_shape(constant.ty)?;
        let lane = |kind: ConstKind| match kind {
            ConstKind::Zero => Some(0),
            ConstKind::Undef | ConstKind::Poison => Some(POISON_LANE),
            ConstKind::Int(index) => Some(index as u32).filter(|&index| index != POISON_LANE),
            _ => None,
        };
        match constant.kind {
            _ if self.types.scalar(constant.ty) != Type::I32 => None,
            ConstKind::Aggregate(list) => self.constants[list]
                .iter()
                .map(|&c| lane(self.constants[c].kind))
                .collect(),
            ConstKind::Splat(each) => Some(vec![lane(self.constants[each].kind)?; lanes as usize]),
            kind => Some(vec![lane(kind)?; lanes as usize]),
        }
    }
}
