//! Adds to a module what a thread has added to its copy.

use crate::translate::Translations;
use crate::{
    Attachments, Body, Const, Function, Global, GlobalId, GlobalKind, Indices, Meta, MetaSource,
    Module, Op, Shape, Translator, Type, ValueKind,
};
use smallvec::SmallVec;

/// How far the pools of a module reach.
#[derive(Clone, Copy)]
pub struct Extent {
    pub globals: u32,
    pub types: u32,
    pub(crate) constants: u32,
    pub(crate) attribute_lists: u32,
    pub(crate) call_sites: u32,
    index_lists: u32,
    nodes: u32,
    attachments: u32,
}

impl Extent {
    pub fn of(module: &Module) -> Self {
        Self {
            globals: module.global_count() as u32,
            types: module.types.count() as u32,
            constants: module.constants.count() as u32,
            attribute_lists: module.attributes.list_count() as u32,
            call_sites: module.call_sites.items().len() as u32,
            index_lists: module.indices.count() as u32,
            nodes: module.metadata.count() as u32,
            attachments: module.metadata.attachments_count() as u32,
        }
    }

    /// A measure of what a copy costs.
    pub fn entries(self) -> usize {
        (4 * self.globals + self.types + self.constants + self.nodes) as usize
    }
}

/// What the handles of one pool have become. Those before `first` stay as they are.
struct Table {
    first: u32,
    handles: Vec<u32>,
}

impl Table {
    fn from(first: u32) -> Self {
        let handles = Vec::new();
        Self { first, handles }
    }

    #[inline]
    fn get(&self, handle: u32) -> u32 {
        let place = handle.wrapping_sub(self.first) as usize;
        self.handles.get(place).copied().unwrap_or(handle)
    }

    fn next(&self) -> u32 {
        self.first + self.handles.len() as u32
    }

    fn moves_any(&self) -> bool {
        !self.handles.is_empty()
    }

    fn push(&mut self, handle: u32) {
        match self.moves_any() || handle != self.first {
            true => self.handles.push(handle),
            false => self.first += 1,
        }
    }

    fn extend(&mut self, end: u32, mut translate: impl FnMut(u32) -> u32) {
        (self.next()..end).for_each(|handle| self.push(translate(handle)));
    }
}

pub struct Joiner<'m> {
    copy: &'m Module,
    /// What each global of the copy is in the module. The caller adds the new ones.
    pub globals: Vec<Option<GlobalId>>,
    known: Translations,
    types: Table,
    constants: Table,
    call_sites: Table,
    index_lists: Table,
    nodes: Table,
    attachments: Table,
    sync_scopes: Table,
}

impl<'m> Joiner<'m> {
    /// `shared` is the extent of the module when it was copied.
    pub fn new(copy: &'m Module, shared: Extent) -> Self {
        Self {
            copy,
            globals: (0..shared.globals).map(|id| Some(GlobalId(id))).collect(),
            known: Translations::of_copy(copy, shared),
            types: Table::from(shared.types),
            constants: Table::from(shared.constants),
            call_sites: Table::from(shared.call_sites),
            index_lists: Table::from(shared.index_lists),
            nodes: Table::from(shared.nodes),
            attachments: Table::from(shared.attachments),
            sync_scopes: Table::from(1),
        }
    }

    /// Adds the copy's entries up to `extent` in their order, unused ones too. `undefined` finds the
    /// nodes that are only reserved. `None` if there would be too many synchronization scopes.
    pub fn advance(
        &mut self,
        module: &mut Module,
        extent: Extent,
        mut undefined: impl FnMut(&mut Module, Meta) -> Meta,
    ) -> Option<()> {
        let (copy, known) = (self.copy, std::mem::take(&mut self.known));
        let mut to = Translator::resume(copy, module, &self.globals, known);
        let constant = |to: &mut Translator, at| to.constant(at).expect("every global has a place");
        self.types.extend(extent.types, |at| to.ty(Type(at)).0);
        (self.constants).extend(extent.constants, |at| constant(&mut to, Const(at)).0);
        (self.call_sites).extend(extent.call_sites, |at| to.aux(Op::Call, at));
        (self.index_lists).extend(extent.index_lists, |at| to.indices(Indices(at)).0);
        for node in (self.nodes.next()..extent.nodes).map(Meta) {
            let shape = match copy.metadata.shape(node) {
                Shape::Null => {
                    self.nodes.push(undefined(to.into, node).0);
                    continue;
                }
                Shape::String(text) => Shape::String(to.symbol(text)),
                Shape::Const(value) => Shape::Const(constant(&mut to, value)),
                shape => shape,
            };
            // A new node refers only to earlier ones and, if it is distinct, to itself.
            let (from, into) = (&copy.metadata, &mut to.into.metadata);
            let own = from.is_distinct(node).then(|| into.reserve());
            if let Some(own) = own {
                self.nodes.push(own.0);
            }
            let parts = from.operands(node).iter();
            let parts: SmallVec<[_; 8]> = parts.map(|part| Meta(self.nodes.get(part.0))).collect();
            match own {
                Some(own) => into.define(own, shape, true, &parts, from.numbers(node)),
                None => (self.nodes).push(into.intern(shape, &parts, from.numbers(node)).0),
            }
        }
        self.known = to.suspend();
        self.attachments.extend(extent.attachments, |at| {
            let (from, into) = (&copy.metadata, &mut module.metadata);
            let items = from
                .attachments(Attachments(at))
                .iter()
                .map(|&(kind, node)| {
                    (
                        into.kind(from.kind_name(kind)),
                        Meta(self.nodes.get(node.0)),
                    )
                });
            let items: SmallVec<[_; 8]> = items.collect();
            into.make_attachments(&items).0
        });
        for &name in &copy.sync_scopes()[self.sync_scopes.next() as usize - 1..] {
            let name = module.symbols.intern(&copy.symbols[name]);
            self.sync_scopes.push(module.sync_scope(name)?.into());
        }
        Some(())
    }

    pub fn global(&self, id: GlobalId) -> GlobalId {
        self.globals[id.index()].expect("every global has a place")
    }

    pub fn index_list(&self, list: Indices) -> Indices {
        Indices(self.index_lists.get(list.0))
    }

    /// Gives a function of the module all that the copy says of it, but for its body.
    pub fn describe_function(&mut self, module: &mut Module, id: GlobalId) {
        let (global, place) = (&self.copy[id], self.global(id));
        let function = global.function().expect("a function");
        let known = std::mem::take(&mut self.known);
        let mut to = Translator::resume(self.copy, module, &self.globals, known);
        let mut described = Global {
            kind: GlobalKind::Function(Function {
                body: None,
                gc: to.symbol(function.gc),
                ..*function
            }),
            name: to.symbol(global.name),
            value_type: to.ty(global.value_type),
            section: to.symbol(global.section),
            partition: to.symbol(global.partition),
            attributes: to.attributes(global.attributes),
            attachments: Attachments(self.attachments.get(global.attachments.0)),
            ..*global
        };
        (described.constants_mut())
            .for_each(|constant| constant.0 = self.constants.get(constant.0));
        self.known = to.suspend();
        module[place] = described;
    }

    /// Makes a body of the copy one of the module, with the garbage, which passes may sweep over.
    pub fn translate(&self, body: &mut Body) {
        let of_instructions = [
            &self.types,
            &self.call_sites,
            &self.index_lists,
            &self.nodes,
            &self.attachments,
            &self.sync_scopes,
        ];
        if of_instructions.into_iter().any(Table::moves_any) {
            self.translate_instructions(body);
        }
        if self.constants.moves_any() || self.nodes.moves_any() {
            self.translate_operands(body);
        }
    }

    fn translate_instructions(&self, body: &mut Body) {
        for inst in body.all_instructions_mut() {
            inst.ty.0 = self.types.get(inst.ty.0);
            inst.location.0 = self.nodes.get(inst.location.0);
            inst.attachments.0 = self.attachments.get(inst.attachments.0);
            inst.aux = match inst.op {
                Op::GetElementPtr | Op::Alloca => self.types.get(inst.aux),
                Op::ShuffleVector | Op::ExtractValue | Op::InsertValue => {
                    self.index_lists.get(inst.aux)
                }
                op if op.is_call() => self.call_sites.get(inst.aux),
                op if (Op::Load..=Op::Fence).contains(&op) && inst.access().scope != 0 => {
                    let mut access = inst.access();
                    access.scope = self.sync_scopes.get(access.scope.into()) as u16;
                    access.pack()
                }
                _ => inst.aux,
            };
        }
    }

    fn translate_operands(&self, body: &mut Body) {
        for operand in body.all_operands_mut() {
            *operand = match operand.kind() {
                ValueKind::Const(constant) => Const(self.constants.get(constant.0)).into(),
                ValueKind::Meta(node) => Meta(self.nodes.get(node.0)).into(),
                ValueKind::Local(_) | ValueKind::Block(_) => continue,
            };
        }
    }
}
