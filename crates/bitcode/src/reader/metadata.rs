//! Blocks of metadata. A first sweep gives every record its handle and a second its contents, so
//! that a node may refer to any other.

use std::ops::Range;

use ferrocast_ir::{Meta, MetaKind, NamedMetadata, Shape, Type};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::fields::{Fields, Text, lookup, unknown};
use super::old_debug_info::OldDebugInfo;
use super::stream::{Bits, Record, Scope};
use super::{Reader, Result, malformed};
use crate::codes::metadata;
use crate::debug_layouts::Layout;

#[derive(Clone, Copy)]
pub(super) enum Numbered {
    Node(Meta),
    /// The number and type of an argument or instruction.
    Local(u32, Type),
    /// A `DIArgList`: its part of [`MetadataTable::list_members`].
    List(u32, u32),
}

#[derive(Default)]
pub(super) struct MetadataTable {
    numbered: Vec<Numbered>,
    pub list_members: Vec<u64>,
    /// By their numbers in the file.
    kinds: FxHashMap<u64, MetaKind>,
    lists: FxHashMap<Text, usize>,
    pub old: OldDebugInfo,
}

impl MetadataTable {
    pub fn count(&self) -> usize {
        self.numbered.len()
    }

    /// Forgets the metadata of a function.
    pub fn truncate(&mut self, count: usize) {
        self.numbered.truncate(count);
    }

    #[inline]
    pub fn get(&self, number: u64) -> Result<Numbered> {
        lookup(&self.numbered, number, "metadata").copied()
    }

    #[inline]
    pub fn node(&self, number: u64) -> Result<Meta> {
        match self.get(number)? {
            Numbered::Node(node) => Ok(node),
            _ => malformed("metadata refers to a local value"),
        }
    }

    /// Here numbers count from one, and zero is `null`.
    #[inline]
    pub fn optional(&self, number: u64) -> Result<Meta> {
        (number.checked_sub(1)).map_or(Ok(Meta::NONE), |number| self.node(number))
    }
}

/// A record that waits for the second sweep.
struct Waiting {
    code: u32,
    /// The node that it defines, or the position of the named list that it extends.
    subject: Meta,
    operands: Range<usize>,
}

impl Reader<'_> {
    pub(super) fn metadata_kinds(&mut self, mut scope: Scope, record: &mut Record) -> Result<()> {
        while let Some(code) = self.stream.next_record(&mut scope, record)? {
            if code == metadata::KIND {
                self.metadata_kind(record.fields())?;
            }
        }
        Ok(())
    }

    fn metadata_kind(&mut self, mut fields: Fields) -> Result<()> {
        let number = fields.number()?;
        if fields.is_empty() {
            return malformed("a kind of metadata has no name");
        }
        let kind = self.module.metadata.kind(&fields.text());
        self.metadata.kinds.insert(number, kind);
        Ok(())
    }

    pub(super) fn metadata_block(&mut self, mut scope: Scope, record: &mut Record) -> Result<()> {
        let (mut waiting, mut operands) = (Vec::new(), Vec::<u64>::new());
        let mut list = None;
        while let Some(code) = self.stream.next_record(&mut scope, record)? {
            let subject = match code {
                metadata::NAME => {
                    list = Some(self.named_list(record.fields().text())?);
                    continue;
                }
                metadata::NAMED_LIST => match list.take() {
                    Some(position) => Meta(position as u32),
                    None => return malformed("a named list of metadata has no name"),
                },
                metadata::GLOBAL_ATTACHMENT => Meta::NONE,
                _ if self.metadata_leaf(code, record)? => continue,
                _ => {
                    let node = self.module.metadata.reserve();
                    self.metadata.numbered.push(Numbered::Node(node));
                    node
                }
            };
            let start = operands.len();
            operands.extend(&record.operands);
            waiting.push(Waiting {
                code,
                subject,
                operands: start..operands.len(),
            });
        }
        for record in waiting {
            let fields = Fields(&operands[record.operands]);
            self.metadata_contents(record.code, record.subject, fields)?;
        }
        Ok(())
    }

    fn named_list(&mut self, name: Text) -> Result<usize> {
        if name.is_empty() {
            return malformed("a named list of metadata has no name");
        }
        let (lists, origin) = (&mut self.module.metadata.named, self.options.start);
        Ok(*self.metadata.lists.entry(name).or_insert_with_key(|name| {
            lists.push(NamedMetadata {
                name: name[..].into(),
                operands: Vec::new(),
                origin,
            });
            lists.len() - 1
        }))
    }

    /// Reads a record if it refers to no node.
    fn metadata_leaf(&mut self, code: u32, record: &Record) -> Result<bool> {
        let mut fields = record.fields();
        let numbered = match code {
            metadata::INDEX_OFFSET | metadata::INDEX => return Ok(true),
            metadata::KIND => return self.metadata_kind(fields).map(|()| true),
            metadata::STRINGS => return self.metadata_strings(record).map(|()| true),
            metadata::OLD_STRING => {
                let text = self.symbol(fields);
                Numbered::Node(self.module.metadata.string(text))
            }
            metadata::VALUE => {
                let (ty, number) = (self.types.next(&mut fields)?, fields.u32()?);
                let is_local = number as usize >= self.values.count()
                    || self.values.known(number as usize).is_local();
                if is_local && self.locals.function.is_some() {
                    Numbered::Local(number, ty)
                } else {
                    self.values.wanted_instruction = false;
                    let constant = match self.constant(number.into()) {
                        // Metadata only describes, so it can do without the value.
                        Err(_) if self.values.wanted_instruction => self.module.poison(ty),
                        constant => constant?,
                    };
                    Numbered::Node(self.module.metadata.constant(constant))
                }
            }
            metadata::ARGUMENT_LIST => {
                let members = &mut self.metadata.list_members;
                let start = members.len() as u32;
                members.extend(fields.0);
                Numbered::List(start, members.len() as u32)
            }
            _ => return Ok(false),
        };
        self.metadata.numbered.push(numbered);
        Ok(true)
    }

    /// The blob holds every length and then, from an offset on, every character.
    fn metadata_strings(&mut self, record: &Record) -> Result<()> {
        let mut fields = record.fields();
        let (count, offset) = (fields.number()?, fields.index()?);
        let blob = &self.stream.bits.bytes[record.blob.clone()];
        let (bytes, mut characters) = blob.split_at_checked(offset).unwrap_or_default();
        let mut lengths = Bits { bytes, at: 0 };
        for _ in 0..count {
            let length = usize::try_from(lengths.variable(6)).unwrap_or(usize::MAX);
            let text = characters.split_off(..length);
            let Some(text) = text.filter(|_| lengths.at <= bytes.len() * 8) else {
                return malformed("the strings of metadata are cut short");
            };
            let symbol = self.module.symbols.intern(text);
            let string = self.module.metadata.string(symbol);
            self.metadata.numbered.push(Numbered::Node(string));
        }
        Ok(())
    }

    fn metadata_contents(&mut self, code: u32, subject: Meta, mut fields: Fields) -> Result<()> {
        match code {
            metadata::TUPLE | metadata::DISTINCT_TUPLE => {
                let elements = self.tuple_elements(fields)?;
                let distinct = code == metadata::DISTINCT_TUPLE;
                (self.module.metadata).define(subject, Shape::Tuple, distinct, &elements, &[]);
            }
            metadata::NAMED_LIST => {
                for &number in fields.0 {
                    let node = self.attached_node(number)?;
                    (self.module.metadata.named[subject.index()].operands).push(node);
                }
            }
            metadata::GLOBAL_ATTACHMENT => {
                let (global, items) = (fields.index()?, self.attachments(fields)?);
                let attachments = self.module.metadata.make_attachments(&items);
                self.globals.attachments.insert(global, attachments);
            }
            metadata::EXPRESSION => {
                let version = fields.number()? >> 1;
                let elements = self.current_expression(version, fields.0)?;
                (self.module.metadata).define(subject, Shape::Expression, false, &[], &elements);
            }
            _ => match Layout::of_code(code) {
                Some(layout) => self.debug_node(subject, &layout, fields.0)?,
                None => return unknown("metadata record", code),
            },
        }
        Ok(())
    }

    pub(super) fn tuple_elements(&self, fields: Fields) -> Result<SmallVec<[Meta; 8]>> {
        let element = |&number: &u64| self.metadata.optional(number);
        fields.0.iter().map(element).collect()
    }

    fn attached_node(&self, number: u64) -> Result<Meta> {
        let node = self.metadata.node(number)?;
        match self.module.metadata.shape(node) {
            Shape::String(_) | Shape::Const(_) => malformed("a metadata node is needed"),
            _ => Ok(node),
        }
    }

    /// Pairs of a kind and a node.
    pub(super) fn attachments(&self, fields: Fields) -> Result<SmallVec<[(MetaKind, Meta); 4]>> {
        let item = |&[kind, node]: &[u64; 2]| match self.metadata.kinds.get(&kind) {
            Some(&kind) => Ok((kind, self.attached_node(node)?)),
            None => unknown("kind of metadata", kind),
        };
        fields.0.as_chunks().0.iter().map(item).collect()
    }
}
