//! Adds to a module what a thread has added to its copy.

use ferrocast_ir::{
    Attachments, Body, Const, GlobalId, Meta, MetaSource, Module, Shape, Type, Value, ValueKind,
};
use ferrocast_link::{Translations, Translator};
use smallvec::SmallVec;

/// How far the pools of a module reach.
#[derive(Clone, Copy)]
pub struct Extent {
    globals: u32,
    types: u32,
    constants: u32,
    nodes: u32,
}

impl Extent {
    pub fn of(module: &Module) -> Self {
        Self {
            globals: module.global_count() as u32,
            types: module.types.count() as u32,
            constants: module.constants.count() as u32,
            nodes: module.metadata.count() as u32,
        }
    }

    pub fn entries(self) -> usize {
        (4 * self.globals + self.types + self.constants + self.nodes) as usize
    }
}

pub struct Joiner<'m> {
    copy: &'m Module,
    /// Handles within this mean the same in the copy as in the module.
    shared: Extent,
    shared_attachments: usize,
    joined: Extent,
    pub globals: Vec<Option<GlobalId>>,
    /// What each node beyond the shared ones has become.
    nodes: Vec<Meta>,
    translations: Translations,
}

impl<'m> Joiner<'m> {
    /// `module` is still as it was when it was copied.
    pub fn new(copy: &'m Module, module: &Module) -> Self {
        let shared = Extent::of(module);
        Self {
            copy,
            shared,
            shared_attachments: module.metadata.attachment_list_count(),
            joined: shared,
            globals: (0..shared.globals).map(|id| Some(GlobalId(id))).collect(),
            nodes: Vec::new(),
            translations: Translations::of_copy(copy, module),
        }
    }

    /// Adds the copy's entries up to `extent`, unused ones too, and translates a body.
    pub fn advance(
        &mut self,
        module: &mut Module,
        extent: Extent,
        mut body: Option<Box<Body>>,
    ) -> Option<Box<Body>> {
        let (copy, start) = (self.copy, std::mem::replace(&mut self.joined, extent));
        let mut declared = Vec::new();
        for global in (start.globals..extent.globals).map(|id| &copy[GlobalId(id)]) {
            let name = module.symbols.intern(&copy.symbols[global.name]);
            self.globals.push(module.global_named(name).or_else(|| {
                let mut declaration = global.clone();
                declaration.name = name;
                declared.push(module.add_global(declaration));
                declared.last().copied()
            }));
        }
        let (globals, known) = (
            std::mem::take(&mut self.globals),
            std::mem::take(&mut self.translations),
        );
        let mut translator = Translator::resume(copy, module, &globals, known);
        (start.types..extent.types).for_each(|ty| _ = translator.ty(Type(ty)));
        (start.constants..extent.constants).for_each(|at| _ = translator.constant(Const(at)));
        for id in declared {
            translator.into[id].value_type = translator.ty(translator.into[id].value_type);
            translator.into[id].attributes = translator.attributes(translator.into[id].attributes);
        }
        (start.nodes..extent.nodes).for_each(|node| self.add_node(&mut translator, Meta(node)));
        if let Some(body) = &mut body {
            self.translate(&mut translator, body);
        }
        self.translations = translator.suspend();
        self.globals = globals;
        body
    }

    fn node(&self, node: Meta) -> Meta {
        let place = node.0.checked_sub(self.shared.nodes);
        place.map_or(node, |place| self.nodes[place as usize])
    }

    /// A new node refers only to earlier ones and, if it is distinct, to itself.
    fn add_node(&mut self, translator: &mut Translator, node: Meta) {
        let from = &self.copy.metadata;
        let shape = match from.shape(node) {
            Shape::String(text) => Shape::String(translator.symbol(text)),
            Shape::Const(value) => Shape::Const(translator.constant(value).expect("a constant")),
            shape => shape,
        };
        let into = &mut translator.into.metadata;
        let reserved = from.is_distinct(node).then(|| into.reserve());
        self.nodes.extend(reserved);
        let operands = from.operands(node).iter().map(|&part| self.node(part));
        let operands: SmallVec<[Meta; 8]> = operands.collect();
        match reserved {
            Some(own) => into.define(own, shape, true, &operands, from.numbers(node)),
            None => (self.nodes).push(into.intern(shape, &operands, from.numbers(node))),
        }
    }

    fn attachments(&self, module: &mut Module, list: Attachments) -> Attachments {
        if list.index() < self.shared_attachments {
            return list;
        }
        let items = self.copy.metadata.attachments(list).iter();
        let items: SmallVec<[_; 8]> = items.map(|&(kind, node)| (kind, self.node(node))).collect();
        module.metadata.make_attachments(&items)
    }

    /// Covers the garbage too, which passes may sweep over.
    fn translate(&self, translator: &mut Translator, body: &mut Body) {
        for value in (0..body.value_count()).map(Value::local) {
            let inst = &mut body[value];
            inst.ty = translator.ty(inst.ty);
            inst.aux = translator.aux(inst.op, inst.aux);
            inst.location = self.node(inst.location);
            inst.attachments = self.attachments(translator.into, inst.attachments);
        }
        for operand in body.all_operands_mut() {
            *operand = match operand.kind() {
                ValueKind::Const(constant) if constant.0 >= self.shared.constants => {
                    (translator.constant(constant).expect("a constant")).into()
                }
                ValueKind::Meta(node) if *operand != Value::NONE => self.node(node).into(),
                _ => continue,
            };
        }
    }
}
