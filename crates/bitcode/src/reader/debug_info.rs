//! Debug nodes, read by their layouts.

use ferrocast_ir::schema::{FieldType, MAX_FIELDS, Presence};
use ferrocast_ir::{DebugKind, Meta, Shape, Symbol, Type};

use super::fields::Fields;
use super::{Reader, Result, malformed};
use crate::debug_layouts::{LANGUAGE_IS_NAME, Layout, POINTER_AUTHENTICATION, SPECIAL};

/// The kind of fixed-point type that has a numerator and a denominator.
const RATIONAL: u64 = 2;

/// A debug node that is being put together.
pub(super) struct Node {
    kind: DebugKind,
    operands: [Meta; MAX_FIELDS],
    numbers: [u64; MAX_FIELDS],
}

impl Node {
    fn position(&self, name: &str) -> usize {
        self.kind.field(name).expect("a field of the schema")
    }

    pub fn operand(&mut self, name: &str) -> &mut Meta {
        &mut self.operands[self.position(name)]
    }

    pub fn number(&mut self, name: &str) -> &mut u64 {
        &mut self.numbers[self.position(name)]
    }
}

impl Reader<'_> {
    pub(super) fn debug_node(&mut self, slot: Meta, layout: &Layout, record: &[u64]) -> Result<()> {
        let kind = layout.kind;
        let mut node = Node {
            kind,
            operands: [Meta::NONE; MAX_FIELDS],
            numbers: [0; MAX_FIELDS],
        };
        Fields(record).number()?;
        let record = self.current_record(slot, layout, record, &mut node)?;
        let (marks, rest) = (record[0], &record[1..]);
        let sizes_are_nodes = marks
            & if kind == DebugKind::CompositeType {
                4
            } else {
                2
            }
            != 0;
        for (position, &field) in layout.fields.iter().enumerate() {
            if field == SPECIAL {
                continue;
            }
            let (index, field) = (usize::from(field), &kind.fields()[usize::from(field)]);
            match (rest.get(position).copied(), field.presence) {
                (Some(number), _) if field.ty == FieldType::Size && !sizes_are_nodes => {
                    node.operands[index] = self.number_node(number);
                }
                (Some(number), _) if field.ty.is_operand() => {
                    let operand = self.metadata.optional(number)?;
                    // Only a file's source tells the empty string from none.
                    let is_empty = self.module.metadata.as_string(operand) == Some(Symbol::EMPTY);
                    if !is_empty || field.ty != FieldType::Text || field.name == "source" {
                        node.operands[index] = operand;
                    }
                }
                (Some(number), _) => node.numbers[index] = narrowed(field.ty, number),
                (None, Presence::Default(number)) => node.numbers[index] = number.into(),
                (None, _) => {}
            }
        }
        if let Some(name) = layout.packed_flag() {
            *node.number(name) = marks >> 1 & 1;
        }
        self.special_fields(&mut node, layout, rest)?;
        let distinct = marks & 1 == 1
            || matches!(kind, DebugKind::CompileUnit | DebugKind::AssignId)
            || kind == DebugKind::Subprogram && *node.number("spFlags") & 8 != 0;
        self.check_fields(&node)?;
        let count = kind.fields().len();
        let (operands, numbers) = (&node.operands[..count], &node.numbers[..count]);
        (self.module.metadata).define(slot, Shape::Debug(kind), distinct, operands, numbers);
        Ok(())
    }

    /// What text makes sure of by its grammar.
    fn check_fields(&self, node: &Node) -> Result<()> {
        let (module, pool) = (&self.module, &self.module.metadata);
        for (index, field) in node.kind.fields().iter().enumerate() {
            let (operand, number) = (node.operands[index], node.numbers[index]);
            let integer = pool
                .as_const(operand)
                .and_then(|c| module.as_signed(c.into()));
            let is_fine = match field.ty {
                FieldType::Named(names) => number <= names.largest(),
                FieldType::OptionalNamed(names) => number <= names.largest() + 1,
                FieldType::Unsigned(bits) => number <= u64::MAX >> (64 - bits),
                _ if operand.is_none() => field.presence != Presence::NonNull,
                FieldType::Text => pool.as_string(operand).is_some(),
                FieldType::Bound if field.name == "count" => integer.is_none_or(|n| n >= -1),
                _ => true,
            };
            if !is_fine {
                let (kind, field) = (node.kind.name(), field.name);
                return malformed(&format!("`!{kind}` has an impossible `{field}`"));
            }
        }
        Ok(())
    }

    pub(super) fn number_node(&mut self, number: u64) -> Meta {
        let constant = self.module.int(Type::I64, number.into());
        self.module.metadata.constant(constant)
    }

    fn wide_node(&mut self, bits: u64, words: Fields) -> Result<Meta> {
        let ty = self.module.types.checked_int(bits)?;
        let constant = self.module.wide_int(ty, &words.words(), false);
        Ok(self.module.metadata.constant(constant))
    }

    fn special_fields(&mut self, node: &mut Node, layout: &Layout, record: &[u64]) -> Result<()> {
        let mut tail = Fields(record.get(layout.fields.len()..).unwrap_or_default());
        let first = record.first().copied().unwrap_or(0);
        match layout.kind {
            DebugKind::Location => {
                let scope = Fields(record).take(3)?.0[2];
                *node.operand("scope") = self.metadata.node(scope)?;
            }
            DebugKind::Generic if !tail.is_empty() => {
                let elements = self.tuple_elements(tail)?;
                *node.operand("operands") = self.module.metadata.tuple(&elements);
            }
            DebugKind::Enumerator => *node.operand("value") = self.wide_node(first, tail)?,
            DebugKind::FixedPointType if *node.number("kind") == RATIONAL => {
                for name in ["numerator", "denominator"] {
                    let sizes = tail.number()?;
                    let words = tail.take((sizes >> 32) as usize)?;
                    *node.operand(name) = self.wide_node(sizes & 0xffff_ffff, words)?;
                }
            }
            DebugKind::DerivedType if let Some(&packed @ 1..) = record.get(13) => {
                for (name, shift, width) in POINTER_AUTHENTICATION {
                    *node.number(name) = packed >> shift & ((1 << width) - 1);
                }
            }
            DebugKind::CompileUnit if first & LANGUAGE_IS_NAME != 0 => {
                *node.number("sourceLanguageName") = first & 0xffff;
            }
            DebugKind::CompileUnit => {
                *node.number("language") = first & 0xffff;
                *node.number("sourceLanguageVersion") = 0;
            }
            DebugKind::Label if let Some(&index @ ..0xffff_ffff) = record.get(5) => {
                *node.number("coroSuspendIdx") = index + 1;
            }
            DebugKind::File if *node.number("checksumkind") == 0 => {
                *node.operand("checksum") = Meta::NONE;
            }
            DebugKind::File if node.operand("checksum").is_none() => {
                *node.number("checksumkind") = 0;
            }
            _ => {}
        }
        Ok(())
    }
}

/// A number as the schema keeps it.
fn narrowed(ty: FieldType, number: u64) -> u64 {
    match ty {
        FieldType::Unsigned(bits) => number & u64::MAX >> (64 - bits),
        FieldType::Signed => i64::from(number as i32) as u64,
        FieldType::Bool => (number != 0).into(),
        FieldType::OptionalNamed(_) => (number as u32).wrapping_add(1).into(),
        _ => number & u64::from(u32::MAX),
    }
}
