//! Metadata definitions, references and attachments.

use ferrocast_ir::{Inst, Meta, MetaKind, Module, NamedMetadata, Shape};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Reader;
use super::cursor::{Result, fail_at};
use super::numbering::Numbering;

#[derive(Clone, Default)]
pub(super) struct MetadataScope {
    /// Each numbered node, and where it was first mentioned.
    numbered: Numbering<(Meta, u32)>,
    /// How many of them are not yet defined.
    undefined: usize,
    lists: FxHashMap<Box<[u8]>, usize>,
}

impl MetadataScope {
    /// The node of this number, which is mentioned at this offset.
    #[inline]
    pub fn node(&mut self, module: &mut Module, (number, offset): (u32, u32)) -> Meta {
        if let Some((node, _)) = self.numbered.get(number) {
            return node;
        }
        let node = module.metadata.reserve();
        self.numbered.insert(number, (node, offset));
        self.undefined += 1;
        node
    }

    /// Each node's number and first mention.
    pub fn numbers(&self) -> FxHashMap<Meta, (u32, u32)> {
        let entries = self.numbered.iter();
        entries
            .map(|(number, (node, offset))| (node, (number, offset)))
            .collect()
    }
}

impl Reader<'_> {
    #[inline]
    fn numbered_node(&mut self) -> Result<Meta> {
        let (offset, number) = (self.cursor.at as u32, self.cursor.sigil_number()?);
        Ok(self.metadata.node(&mut self.module, (number, offset)))
    }

    /// A reference to a node, or a node written in place.
    #[inline]
    pub(super) fn node(&mut self) -> Result<Meta> {
        if self.cursor.peek() == b'!' && self.cursor.peek_at(1).is_ascii_digit() {
            return self.numbered_node();
        }
        self.nested(|reader| reader.node_contents(None, false))
    }

    /// A node, a string or a typed constant.
    pub(super) fn metadata(&mut self) -> Result<Meta> {
        if self.cursor.peek() != b'!' {
            let constant = self.typed_constant()?;
            return Ok(self.module.metadata.constant(constant));
        }
        let mut after_mark = self.cursor;
        after_mark.advance(1);
        if after_mark.peek() != b'"' {
            return self.node();
        }
        self.cursor = after_mark;
        let text = self.symbol()?;
        Ok(self.module.metadata.string(text))
    }

    pub(super) fn metadata_or_null(&mut self) -> Result<Meta> {
        if self.cursor.eat_word("null") {
            Ok(Meta::NONE)
        } else {
            self.metadata()
        }
    }

    pub(super) fn tuple_elements(&mut self) -> Result<SmallVec<[Meta; 8]>> {
        let mut elements = SmallVec::new();
        self.delimited(b'{', b'}', |reader| {
            reader
                .metadata_or_null()
                .map(|element| elements.push(element))
        })?;
        Ok(elements)
    }

    /// Reads a node's contents into `slot`, or into an interned node if there is none.
    fn node_contents(&mut self, slot: Option<Meta>, distinct: bool) -> Result<Meta> {
        if self.cursor.at_metadata_name() {
            return self.debug_node(slot, distinct);
        }
        if !self.cursor.eat(b'!') {
            return self.cursor.expected("a metadata node");
        }
        let elements = self.tuple_elements()?;
        Ok(self.store_node(slot, Shape::Tuple, distinct, &elements, &[]))
    }

    pub(super) fn store_node(
        &mut self,
        slot: Option<Meta>,
        shape: Shape,
        distinct: bool,
        operands: &[Meta],
        numbers: &[u64],
    ) -> Meta {
        let pool = &mut self.module.metadata;
        let Some(node) = slot else {
            return pool.intern(shape, operands, numbers);
        };
        pool.define(node, shape, distinct, operands, numbers);
        node
    }

    pub(super) fn metadata_definition(&mut self) -> Result<()> {
        if self.cursor.at_metadata_name() {
            return self.named_list();
        }
        let (offset, node) = (self.cursor.at, self.numbered_node()?);
        if self.module.metadata.shape(node) != Shape::Null {
            return fail_at(offset, "this metadata is defined twice");
        }
        self.cursor.expect(b'=')?;
        let distinct = self.cursor.eat_word("distinct");
        self.metadata.undefined -= 1;
        self.node_contents(Some(node), distinct).map(drop)
    }

    fn named_list(&mut self) -> Result<()> {
        let origin = self.origin(self.cursor.at);
        let name: Box<[u8]> = self.cursor.metadata_name()?.into();
        self.cursor.expect(b'=')?;
        self.cursor.expect(b'!')?;
        let lists = &mut self.module.metadata.named;
        let index = *self.metadata.lists.entry(name).or_insert_with_key(|name| {
            lists.push(NamedMetadata {
                name: name.clone(),
                origin,
                operands: Vec::new(),
            });
            lists.len() - 1
        });
        self.delimited(b'{', b'}', |reader| {
            reader
                .node()
                .map(|node| reader.module.metadata.named[index].operands.push(node))
        })
    }

    /// Reads `!kind !node`.
    #[inline]
    pub(super) fn attachment(&mut self) -> Result<(MetaKind, Meta)> {
        let kind = if self.cursor.eat_text("!dbg ") {
            MetaKind::DBG
        } else if self.cursor.eat_text("!tbaa ") {
            MetaKind::TBAA
        } else {
            self.module.metadata.kind(&self.cursor.metadata_name()?)
        };
        Ok((kind, self.node()?))
    }

    pub(super) fn instruction_attachments(&mut self, inst: &mut Inst) -> Result<()> {
        let mut items: SmallVec<[(MetaKind, Meta); 4]> = SmallVec::new();
        while self.cursor.eat(b',') {
            match self.attachment()? {
                (MetaKind::DBG, node) => inst.location = node,
                item => items.push(item),
            }
        }
        if items.len() > 1 {
            // The last of each kind stays.
            items.reverse();
            items.sort_by_key(|item| item.0);
            items.dedup_by_key(|item| item.0);
        }
        if !items.is_empty() {
            inst.attachments = self.module.metadata.make_attachments(&items);
        }
        Ok(())
    }

    pub(super) fn finish_metadata(&self) -> Result<()> {
        if self.metadata.undefined == 0 {
            return Ok(());
        }
        let undefined = self
            .metadata
            .numbered
            .iter()
            .filter(|(_, (node, _))| self.module.metadata.shape(*node) == Shape::Null);
        match undefined
            .map(|(number, (_, offset))| (offset, number))
            .min()
        {
            Some((offset, number)) => {
                fail_at(offset as usize, format!("`!{number}` is never defined"))
            }
            None => Ok(()),
        }
    }
}
