//! Copies metadata from one module to another, without recursion.

use smallvec::SmallVec;

use super::{Attachments, Meta, Metadata, Shape};
use crate::{Const, Symbol};

/// Translates the leaves of a metadata graph into the destination module.
pub trait MetaSource {
    fn symbol(&mut self, symbol: Symbol) -> Symbol;

    /// `None` turns the reference into `null`, as suits a global that was not linked.
    fn constant(&mut self, constant: Const) -> Option<Const>;
}

/// Remembers what was copied from one source pool, so that shared nodes stay shared.
#[derive(Default)]
pub struct MetaImporter {
    copies: Vec<Meta>,
    unfilled: Vec<Meta>,
}

impl MetaImporter {
    /// Copies `root` and everything it refers to.
    pub fn import(
        &mut self,
        into: &mut Metadata,
        from: &Metadata,
        root: Meta,
        leaves: &mut impl MetaSource,
    ) -> Meta {
        let copy = self.handle(into, from, root, leaves);
        while let Some(node) = self.unfilled.pop() {
            let operands: SmallVec<[Meta; 16]> = from
                .operands(node)
                .iter()
                .map(|&operand| self.handle(into, from, operand, leaves))
                .collect();
            let (shape, distinct) = (from.shape(node), from.is_distinct(node));
            into.define(
                self.copies[node.index()],
                shape,
                distinct,
                &operands,
                from.numbers(node),
            );
        }
        copy
    }

    pub fn import_attachments(
        &mut self,
        into: &mut Metadata,
        from: &Metadata,
        list: Attachments,
        leaves: &mut impl MetaSource,
    ) -> Attachments {
        let items: SmallVec<[_; 8]> = (from.attachments(list).iter())
            .map(|&(kind, node)| {
                (
                    into.kind(from.kind_name(kind)),
                    self.import(into, from, node, leaves),
                )
            })
            .collect();
        into.make_attachments(&items)
    }

    fn handle(
        &mut self,
        into: &mut Metadata,
        from: &Metadata,
        meta: Meta,
        leaves: &mut impl MetaSource,
    ) -> Meta {
        // A lazily read source grows as its bodies are decoded.
        if self.copies.len() <= meta.index() {
            self.copies.resize(from.count(), Meta::NONE);
        }
        if self.copies[meta.index()].is_none() {
            self.copies[meta.index()] = match from.shape(meta) {
                Shape::Null => Meta::NONE,
                Shape::String(text) => into.string(leaves.symbol(text)),
                Shape::Const(value) => leaves
                    .constant(value)
                    .map_or(Meta::NONE, |value| into.constant(value)),
                Shape::Tuple | Shape::Expression | Shape::Debug(_) => {
                    self.unfilled.push(meta);
                    into.reserve()
                }
            };
        }
        self.copies[meta.index()]
    }
}
