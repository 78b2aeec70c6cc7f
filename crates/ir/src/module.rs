//! A module: its globals and the pools that they share.

use crate::{
    Attributes, Body, CallSite, Comdat, Const, ConstKind, Constants, DataLayout, Function, Global,
    GlobalId, GlobalKind, IndexLists, Inst, Intrinsic, Metadata, Op, Pool, Slot, Symbol, Symbols,
    Type, TypeKind, Types, Value, ValueKind,
};
use rustc_hash::FxHashMap;
use std::fmt::Write;
use std::ops::{Index, IndexMut};

#[derive(Clone, Default)]
pub struct Module {
    pub triple: String,
    pub layout: DataLayout,
    pub source_filename: Option<Symbol>,
    pub assembly: Symbol,
    pub comdats: Vec<Comdat>,
    pub symbols: Symbols,
    pub types: Types,
    pub constants: Constants,
    pub indices: IndexLists,
    pub attributes: Attributes,
    pub metadata: Metadata,
    pub call_sites: Pool<CallSite>,
    /// The order in which the source lists its globals, which handles need not follow.
    pub listing: Vec<GlobalId>,
    globals: Vec<Global>,
    by_name: FxHashMap<Symbol, GlobalId>,
    sync_scopes: Vec<Symbol>,
}

impl Index<GlobalId> for Module {
    type Output = Global;

    #[inline]
    fn index(&self, global: GlobalId) -> &Global {
        &self.globals[global.index()]
    }
}

impl IndexMut<GlobalId> for Module {
    #[inline]
    fn index_mut(&mut self, global: GlobalId) -> &mut Global {
        &mut self.globals[global.index()]
    }
}

impl Module {
    /// A copy in which every body is empty.
    pub fn without_code(&self) -> Self {
        let emptied = |global: &Global| match &global.kind {
            GlobalKind::Function(function) => Global {
                kind: GlobalKind::Function(Function {
                    body: function.body.as_ref().map(|_| Box::default()),
                    ..*function
                }),
                ..*global
            },
            _ => global.clone(),
        };
        Self {
            triple: self.triple.clone(),
            layout: self.layout.clone(),
            comdats: self.comdats.clone(),
            symbols: self.symbols.clone(),
            types: self.types.clone(),
            constants: self.constants.clone(),
            indices: self.indices.clone(),
            attributes: self.attributes.clone(),
            metadata: self.metadata.clone(),
            call_sites: self.call_sites.clone(),
            listing: self.listing.clone(),
            globals: self.globals.iter().map(emptied).collect(),
            by_name: self.by_name.clone(),
            sync_scopes: self.sync_scopes.clone(),
            ..*self
        }
    }

    /// The length of a table that is indexed by global.
    pub fn global_count(&self) -> usize {
        self.globals.len()
    }

    /// The globals that have not been removed.
    pub fn globals(&self) -> impl DoubleEndedIterator<Item = (GlobalId, &Global)> + Clone {
        let numbered = self.globals.iter().enumerate();
        numbered.filter_map(|(at, g)| (!g.is_removed()).then_some((GlobalId(at as u32), g)))
    }

    /// The globals in the order in which they are written: those of `listing`, then the others.
    pub fn listed_globals(&self) -> Vec<GlobalId> {
        let mut pending: Vec<bool> = self.globals.iter().map(|g| !g.is_removed()).collect();
        let all = (self.listing.iter().copied()).chain((0..pending.len() as u32).map(GlobalId));
        all.filter(|id| std::mem::take(&mut pending[id.index()]))
            .collect()
    }

    /// The functions that have a body.
    pub fn defined_functions(&self) -> Vec<GlobalId> {
        let defined = self.globals().filter(|(_, global)| global.body().is_some());
        defined.map(|(id, _)| id).collect()
    }

    /// Adds a global whose name is empty or not yet taken.
    pub fn add_global(&mut self, mut global: Global) -> GlobalId {
        let id = GlobalId(self.globals.len() as u32);
        let name = std::mem::take(&mut global.name);
        self.globals.push(global);
        self.rename(id, name);
        id
    }

    pub fn reserve_globals(&mut self, more: usize) {
        self.globals.reserve(more);
        self.by_name.reserve(more);
    }

    /// Gives a global a name that is empty or not yet taken.
    pub fn rename(&mut self, id: GlobalId, name: Symbol) {
        let old = std::mem::replace(&mut self[id].name, name);
        if old != Symbol::EMPTY {
            self.by_name.remove(&old);
        }
        if name != Symbol::EMPTY {
            self.by_name.insert(name, id);
        }
        self[id].intrinsic = Intrinsic::of_function(&self.symbols[name]);
    }

    /// Deletes a global that nothing uses.
    pub fn remove_global(&mut self, id: GlobalId) {
        self.rename(id, Symbol::EMPTY);
        self[id].kind = GlobalKind::Removed;
    }

    pub fn global_named(&self, name: Symbol) -> Option<GlobalId> {
        self.by_name.get(&name).copied()
    }

    pub fn find_global(&self, name: impl AsRef<[u8]>) -> Option<GlobalId> {
        self.global_named(self.symbols.find(name)?)
    }

    /// The global at the end of a chain of aliases, or the alias where the chain is too long.
    pub fn aliased(&self, id: GlobalId) -> GlobalId {
        let next = |&id: &GlobalId| match self[id].kind {
            GlobalKind::Alias(target) => self.as_global(target.into()),
            _ => None,
        };
        std::iter::successors(Some(id), next)
            .take(64)
            .last()
            .unwrap_or(id)
    }

    #[inline]
    pub fn name_of(&self, id: GlobalId) -> &[u8] {
        &self.symbols[self[id].name]
    }

    /// The value of a function's string attribute, if it has that and it is UTF-8.
    pub fn string_attribute(&self, id: GlobalId, key: &str) -> Option<&str> {
        let key = self.symbols.find(key)?;
        let value = (self.attributes).string(self[id].attributes, Slot::Function, key)?;
        str::from_utf8(&self.symbols[value]).ok()
    }

    /// Whether a global is a list of constructors or destructors that is not empty.
    pub fn lists_constructors(&self, id: GlobalId) -> bool {
        let list = self[id]
            .variable()
            .and_then(|variable| variable.initializer);
        matches!(
            self.name_of(id),
            b"llvm.global_ctors" | b"llvm.global_dtors"
        ) && list.is_some_and(|list| !self.is_zero(list))
    }

    pub fn address_of(&mut self, id: GlobalId) -> Const {
        let ty = self.types.pointer(self[id].space);
        self.constants.intern(ty, ConstKind::Global(id))
    }

    /// Lends out a function's body, so that it and the pools can change together.
    pub fn take_body(&mut self, id: GlobalId) -> Option<Box<Body>> {
        self[id].function_mut()?.body.take()
    }

    pub fn put_body(&mut self, id: GlobalId, body: Box<Body>) {
        self[id].function_mut().expect("a function").body = Some(body);
    }

    /// The number of a synchronization scope; the empty name is 0. `None` if there are too many.
    pub fn sync_scope(&mut self, name: Symbol) -> Option<u16> {
        if name == Symbol::EMPTY {
            return Some(0);
        }
        let known = self.sync_scopes.iter().position(|&scope| scope == name);
        let index = known.unwrap_or(self.sync_scopes.len());
        let number = u8::try_from(index + 1).ok()?;
        if known.is_none() {
            self.sync_scopes.push(name);
        }
        Some(number.into())
    }

    /// The names of the scopes from 1 on.
    pub fn sync_scopes(&self) -> &[Symbol] {
        &self.sync_scopes
    }

    pub fn sync_scope_name(&self, scope: u16) -> Symbol {
        let index = usize::from(scope).checked_sub(1);
        index.map_or(Symbol::EMPTY, |index| self.sync_scopes[index])
    }

    #[inline]
    pub fn type_of(&self, body: &Body, value: Value) -> Type {
        match value.kind() {
            ValueKind::Local(_) => body[value].ty,
            ValueKind::Const(constant) => self.constants[constant].ty,
            ValueKind::Block(_) => Type::LABEL,
            ValueKind::Meta(_) => Type::METADATA,
        }
    }

    #[inline]
    pub fn call_site(&self, call: &Inst) -> &CallSite {
        &self.call_sites[call.aux]
    }

    /// A call's arguments, without bundle operands, blocks and callee.
    #[inline]
    pub fn arguments<'b>(&self, body: &'b Body, call: Value) -> &'b [Value] {
        let operands = body.operands(call);
        let bundles = &self.indices[self.call_site(&body[call]).bundles];
        let mut end = operands.len() - 1;
        if body[call].op != Op::Call {
            while end > 0 && operands[end - 1].as_block().is_some() {
                end -= 1;
            }
        }
        &operands[..end - bundles.iter().skip(1).step_by(2).sum::<u32>() as usize]
    }

    /// The function that a call names, if it is called with its own signature.
    #[inline]
    pub fn direct_callee(&self, body: &Body, call: Value) -> Option<GlobalId> {
        let id = self.as_global(body.callee(call))?;
        let matches = self[id].value_type == self.call_site(&body[call]).signature;
        (matches && self[id].function().is_some()).then_some(id)
    }

    /// The intrinsic that `value` is a call of.
    #[inline]
    pub fn intrinsic_of(&self, body: &Body, value: Value) -> Option<Intrinsic> {
        if !body.is(value, Op::Call) {
            return None;
        }
        self[self.as_global(body.callee(value))?].intrinsic
    }

    /// The function of this name, declared with `signature` if there is none.
    pub fn declare_function(&mut self, name: &str, signature: Type) -> GlobalId {
        let name = self.symbols.intern(name);
        self.global_named(name).unwrap_or_else(|| {
            let mut global =
                Global::new(name, signature, GlobalKind::Function(Function::default()));
            global.space = self.layout.program_space;
            self.add_global(global)
        })
    }

    /// `llvm.STEM`, followed by the suffix of each overloaded type.
    pub fn intrinsic_name(&self, stem: &str, overloads: &[Type]) -> String {
        let mut name = String::with_capacity(stem.len() + 24);
        name.push_str("llvm.");
        name.push_str(stem);
        for &ty in overloads {
            name.push('.');
            self.write_type_suffix(ty, &mut name)
                .expect("a string takes any text");
        }
        name
    }

    fn write_type_suffix(&self, ty: Type, out: &mut String) -> std::fmt::Result {
        use crate::FloatFormat::{BFloat, DoubleDouble};
        match self.types[ty] {
            TypeKind::Int(bits) => write!(out, "i{bits}"),
            TypeKind::Float(BFloat) => write!(out, "bf16"),
            TypeKind::Float(DoubleDouble) => write!(out, "ppcf128"),
            TypeKind::Float(format) => write!(out, "f{}", format.bits()),
            TypeKind::Pointer(space) => write!(out, "p{space}"),
            TypeKind::Vector {
                element,
                lanes,
                scalable,
            } => {
                write!(out, "{}v{lanes}", if scalable { "nx" } else { "" })?;
                self.write_type_suffix(element, out)
            }
            TypeKind::Array { element, length } => {
                write!(out, "a{length}")?;
                self.write_type_suffix(element, out)
            }
            TypeKind::Struct {
                name: Some(name), ..
            }
            | TypeKind::Opaque { name } => write!(out, "s_{}s", self.symbols.text(name)),
            TypeKind::Struct { fields, .. } => {
                write!(out, "sl_")?;
                for &field in &self.types[fields] {
                    self.write_type_suffix(field, out)?;
                }
                write!(out, "s")
            }
            TypeKind::Target {
                name,
                types,
                integers,
            } => {
                write!(out, "t{}", self.symbols.text(name))?;
                for &parameter in &self.types[types] {
                    write!(out, "_")?;
                    self.write_type_suffix(parameter, out)?;
                }
                for integer in &self.indices[integers] {
                    write!(out, "_{integer}")?;
                }
                write!(out, "t")
            }
            TypeKind::X86Amx => write!(out, "x86amx"),
            TypeKind::Metadata => write!(out, "Metadata"),
            _ => write!(out, "isVoid"),
        }
    }
}
