//! Gives the types, constants and attributes of one module their handles in another.

use crate::parallel::Extent;
use crate::{
    Attribute, AttributeList, CallSite, Const, ConstKind, ConstList, Constant, GlobalId, Indices,
    InlineAsm, MetaSource, Module, Namer, Op, Symbol, Type, TypeKind,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// The source has been verified, which bounds the depth of every recursion here.
pub struct Translator<'m> {
    pub from: &'m Module,
    pub into: &'m mut Module,
    /// What each source global has become, if anything.
    pub globals: &'m [Option<GlobalId>],
    known: Translations,
}

/// What the handles of the source have become so far.
#[derive(Default)]
pub(crate) struct Translations {
    types: Vec<Option<Type>>,
    constants: Vec<Option<Const>>,
    lists: Vec<Option<AttributeList>>,
    sites: Vec<Option<u32>>,
    /// The named structs of the destination, once a named struct has been met.
    structs: Option<FxHashMap<Symbol, Type>>,
    namer: Namer,
}

impl Translations {
    fn none(from: &Module) -> Self {
        Self {
            types: vec![None; from.types.count()],
            constants: vec![None; from.constants.count()],
            lists: vec![None; from.attributes.list_count()],
            sites: vec![None; from.call_sites.items().len()],
            ..Self::default()
        }
    }

    /// For a source that began as a copy of the destination, and so shares all its handles.
    pub fn of_copy(from: &Module, shared: Extent) -> Self {
        fn share<T>(table: &mut [Option<T>], count: u32, handle: impl Fn(u32) -> T) {
            for (at, entry) in (0..count).zip(table) {
                *entry = Some(handle(at));
            }
        }
        let mut known = Self::none(from);
        share(&mut known.types, shared.types, Type);
        share(&mut known.constants, shared.constants, Const);
        share(&mut known.lists, shared.attribute_lists, AttributeList);
        share(&mut known.sites, shared.call_sites, u32::from);
        known
    }
}

impl<'m> Translator<'m> {
    pub fn new(from: &'m Module, into: &'m mut Module, globals: &'m [Option<GlobalId>]) -> Self {
        Self::resume(from, into, globals, Translations::none(from))
    }

    pub(crate) fn resume(
        from: &'m Module,
        into: &'m mut Module,
        globals: &'m [Option<GlobalId>],
        known: Translations,
    ) -> Self {
        Self {
            from,
            into,
            globals,
            known,
        }
    }

    /// Lets go of the destination.
    pub(crate) fn suspend(self) -> Translations {
        self.known
    }

    /// Makes the named structs in `ty` those of `other`, as far as the two have one shape.
    pub fn unify(&mut self, ty: Type, other: Type) -> bool {
        if let Some(known) = self.known.types[ty.index()] {
            return known == other;
        }
        let (parts, other_parts) = (parts(self.from, ty), parts(self.into, other));
        use TypeKind::*;
        let has_same_head = match (self.from.types[ty], self.into.types[other]) {
            (Array { length: a, .. }, Array { length: b, .. }) => a == b,
            (Function { variadic: a, .. }, Function { variadic: b, .. }) => a == b,
            (
                Struct { packed, name, .. },
                Struct {
                    packed: other_packed,
                    name: other_name,
                    ..
                },
            ) => packed == other_packed && name.is_some() == other_name.is_some(),
            _ => return self.ty(ty) == other,
        };
        let is_same = has_same_head
            && parts.len() == other_parts.len()
            && (parts.iter().zip(other_parts)).all(|(&part, other)| self.unify(part, other));
        if is_same {
            self.known.types[ty.index()] = Some(other);
        }
        is_same
    }

    #[inline]
    pub fn ty(&mut self, ty: Type) -> Type {
        if let Some(known) = self.known.types[ty.index()] {
            return known;
        }
        let copy = self.copy_type(ty);
        *self.known.types[ty.index()].insert(copy)
    }

    fn copy_type(&mut self, ty: Type) -> Type {
        let mut parts = parts(self.from, ty);
        parts.iter_mut().for_each(|part| *part = self.ty(*part));
        let mut kind = self.from.types[ty];
        match &mut kind {
            TypeKind::Vector { element, .. } | TypeKind::Array { element, .. } => {
                *element = parts[0]
            }
            TypeKind::Struct { fields, .. } => *fields = self.into.types.list(&parts),
            TypeKind::Function {
                result, parameters, ..
            } => (*result, *parameters) = (parts[0], self.into.types.list(&parts[1..])),
            TypeKind::Target {
                name,
                types,
                integers,
            } => {
                (*name, *integers) = (self.symbol(*name), self.indices(*integers));
                *types = self.into.types.list(&parts);
            }
            _ => {}
        }
        match self.from.types.struct_name(ty) {
            Some(name) => self.identified_struct(name, kind, &parts),
            None => self.into.types.intern(kind),
        }
    }

    /// The destination's struct of this name if it agrees, or else a new one.
    fn identified_struct(&mut self, name: Symbol, kind: TypeKind, members: &[Type]) -> Type {
        let mut name = self.symbol(name);
        let types = &mut self.into.types;
        let structs = self.known.structs.get_or_insert_with(|| {
            let all = (0..types.count() as u32).map(Type);
            all.filter_map(|ty| Some((types.struct_name(ty)?, ty)))
                .collect()
        });
        let body = |kind| match kind {
            TypeKind::Struct { fields, packed, .. } => Some((fields, packed)),
            _ => None,
        };
        if let Some(&namesake) = structs.get(&name).filter(|_| name != Symbol::EMPTY) {
            if body(kind) == body(types[namesake]) {
                return namesake;
            }
            name = self.known.namer.variant(&mut self.into.symbols, name);
        }
        let copy = types.identified_struct(name);
        if let Some((_, packed)) = body(kind) {
            types.set_body(copy, members, packed);
        }
        structs.insert(name, copy);
        copy
    }

    pub fn indices(&mut self, list: Indices) -> Indices {
        self.into.indices.intern(&self.from.indices[list])
    }

    /// The `aux` of an instruction or expression, unless it is an access.
    #[inline]
    pub fn aux(&mut self, op: Op, aux: u32) -> u32 {
        match op {
            Op::GetElementPtr | Op::Alloca => self.ty(Type(aux)).0,
            Op::ShuffleVector | Op::ExtractValue | Op::InsertValue => self.indices(Indices(aux)).0,
            _ if op.is_call() => self.call_site(aux),
            _ => aux,
        }
    }

    fn call_site(&mut self, number: u32) -> u32 {
        if let Some(known) = self.known.sites[number as usize] {
            return known;
        }
        let site = self.from.call_sites[number];
        let mut bundles = self.from.indices[site.bundles].to_vec();
        for tag in bundles.iter_mut().step_by(2) {
            *tag = self.symbol(Symbol(*tag)).0;
        }
        let copy = CallSite {
            signature: self.ty(site.signature),
            attributes: self.attributes(site.attributes),
            bundles: self.into.indices.intern(&bundles),
            ..site
        };
        *self.known.sites[number as usize].insert(self.into.call_sites.intern(copy))
    }

    pub fn attributes(&mut self, list: AttributeList) -> AttributeList {
        if let Some(known) = self.known.lists[list.index()] {
            return known;
        }
        let pool = &self.from.attributes;
        let mut sets: SmallVec<[_; 16]> = pool.sets(list).into();
        for set in &mut sets {
            let mut items: SmallVec<[_; 8]> = pool.items(*set).into();
            for item in &mut items {
                match item {
                    Attribute::Type(_, ty) => *ty = self.ty(*ty),
                    Attribute::String(key, value) => {
                        (*key, *value) = (self.symbol(*key), self.symbol(*value));
                    }
                    _ => {}
                }
            }
            *set = self.into.attributes.make_set(&items);
        }
        *self.known.lists[list.index()].insert(self.into.attributes.make_list(&sets))
    }

    fn constant_list(&mut self, list: ConstList) -> Option<ConstList> {
        let members = self.from.constants[list].iter();
        let copies: Option<SmallVec<[Const; 8]>> = members.map(|&c| self.constant(c)).collect();
        Some(self.into.constants.list(&copies?))
    }

    fn copy_constant(&mut self, constant: Const) -> Option<Const> {
        let Constant { ty, mut kind } = self.from.constants[constant];
        let ty = self.ty(ty);
        match &mut kind {
            ConstKind::WideInt(words) => {
                return Some(self.into.wide_int(ty, &self.from.constants[*words], false));
            }
            ConstKind::Splat(lane) => *lane = self.constant(*lane)?,
            ConstKind::Aggregate(list) | ConstKind::PtrAuth(list) => {
                *list = self.constant_list(*list)?;
            }
            ConstKind::Bytes(bytes) => *bytes = self.symbol(*bytes),
            ConstKind::Global(id)
            | ConstKind::BlockAddress(id, _)
            | ConstKind::DsoLocalEquivalent(id)
            | ConstKind::NoCfi(id) => *id = self.globals[id.index()]?,
            ConstKind::Expr {
                op,
                aux,
                operands,
                in_range,
                ..
            } => {
                *aux = self.aux(*op, *aux);
                *operands = self.constant_list(*operands)?;
                *in_range = self.constant_list(*in_range)?;
            }
            ConstKind::InlineAsm(InlineAsm {
                text,
                constraints,
                signature,
                ..
            }) => {
                (*text, *constraints) = (self.symbol(*text), self.symbol(*constraints));
                *signature = self.ty(*signature);
            }
            ConstKind::Int(_)
            | ConstKind::Float(_)
            | ConstKind::Zero
            | ConstKind::Undef
            | ConstKind::Poison => {}
        }
        Some(self.into.constants.intern(ty, kind))
    }
}

impl MetaSource for Translator<'_> {
    #[inline]
    fn symbol(&mut self, symbol: Symbol) -> Symbol {
        match symbol {
            Symbol::EMPTY => symbol,
            _ => self.into.symbols.intern(&self.from.symbols[symbol]),
        }
    }

    /// `None` if the constant names a global that stays behind.
    #[inline]
    fn constant(&mut self, constant: Const) -> Option<Const> {
        if self.known.constants[constant.index()].is_none() {
            self.known.constants[constant.index()] = self.copy_constant(constant);
        }
        self.known.constants[constant.index()]
    }
}

fn parts(module: &Module, ty: Type) -> SmallVec<[Type; 8]> {
    module.types.parts(ty).collect()
}
