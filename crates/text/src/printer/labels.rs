//! Unique spellings for things whose names may be missing or repeated.

use ferrocast_ir::{Body, Module, Symbol, Type};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Label {
    /// For something that was deleted, which a valid module does not mention.
    Missing,
    Number(u32),
    Name(Symbol),
    Suffixed(Symbol, u32),
}

pub(super) fn suffixed(module: &Module, name: Symbol, suffix: u32) -> Vec<u8> {
    [
        &module.symbols[name],
        b".",
        itoa::Buffer::new().format(suffix).as_bytes(),
    ]
    .concat()
}

/// Labels the members of one namespace. The first to ask for a name keeps it.
pub(super) struct Labeller<'m> {
    module: &'m Module,
    /// Every name in the namespace, and whether it has been handed out.
    taken: FxHashMap<Symbol, bool>,
    next_number: u32,
    last_suffix: u32,
}

impl<'m> Labeller<'m> {
    pub fn new(module: &'m Module, names: impl Iterator<Item = Symbol>) -> Self {
        let taken = names
            .filter(|&name| name != Symbol::EMPTY)
            .map(|name| (name, false))
            .collect();
        Self {
            module,
            taken,
            next_number: 0,
            last_suffix: 0,
        }
    }

    pub fn label(&mut self, name: Symbol) -> Label {
        if name == Symbol::EMPTY {
            self.next_number += 1;
            return Label::Number(self.next_number - 1);
        }
        if self.taken.insert(name, true) != Some(true) {
            return Label::Name(name);
        }
        loop {
            self.last_suffix += 1;
            let candidate = self
                .module
                .symbols
                .find(suffixed(self.module, name, self.last_suffix));
            if !candidate.is_some_and(|symbol| self.taken.contains_key(&symbol)) {
                return Label::Suffixed(name, self.last_suffix);
            }
        }
    }
}

/// The labels of one body, by handle.
#[derive(Default)]
pub(super) struct Labels {
    pub values: Vec<Label>,
    pub blocks: Vec<Label>,
}

impl Labels {
    pub fn new(module: &Module, body: &Body) -> Self {
        let value_names = body
            .parameters()
            .chain(body.instructions())
            .map(|value| body.name(value));
        let mut labeller = Labeller::new(
            module,
            value_names.chain(body.order.iter().map(|&block| body[block].name)),
        );
        let mut values = vec![Label::Missing; body.value_count()];
        let mut blocks = vec![Label::Missing; body.blocks.len()];
        for parameter in body.parameters() {
            values[parameter.index()] = labeller.label(body.name(parameter));
        }
        for &block in &body.order {
            blocks[block.index()] = labeller.label(body[block].name);
            for &value in body[block]
                .insts
                .iter()
                .filter(|&&value| body[value].ty != Type::VOID)
            {
                values[value.index()] = labeller.label(body.name(value));
            }
        }
        Self { values, blocks }
    }
}
