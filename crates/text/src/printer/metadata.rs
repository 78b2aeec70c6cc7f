//! Prints metadata. Only nodes that something printed refers to get a number and a definition.

use ferrocast_ir::schema::{Field, FieldType, Presence, Vocabulary};
use ferrocast_ir::{Attachments, ConstKind, DebugKind, Meta, Metadata, NamedMetadata, Shape, Type};

use super::Printer;
use crate::names::{ENCODINGS, Names, OPERATIONS};
use crate::reader::cursor::is_name_byte;

#[derive(Default)]
pub(super) struct NodeNumbers {
    /// One more than each node's number, or zero.
    numbers: Vec<u32>,
    order: Vec<Meta>,
}

impl NodeNumbers {
    /// Numbers `root` and all that it reaches, depth first.
    pub fn number(&mut self, pool: &Metadata, root: Meta) -> u32 {
        self.numbers.resize(pool.count(), 0);
        let mut stack = smallvec::SmallVec::<[Meta; 16]>::from_slice(&[root]);
        while let Some(node) = stack.pop() {
            if self.numbers[node.index()] == 0
                && matches!(pool.shape(node), Shape::Tuple | Shape::Debug(_))
            {
                self.order.push(node);
                self.numbers[node.index()] = self.order.len() as u32;
                stack.extend(pool.operands(node).iter().rev().copied());
            }
        }
        self.numbers[root.index()].wrapping_sub(1)
    }
}

impl Printer<'_> {
    pub(super) fn metadata(&mut self, meta: Meta) {
        let pool = &self.module.metadata;
        match pool.shape(meta) {
            Shape::Null => self.text("null"),
            Shape::String(text) => self.list("!", [text], "", Self::quoted_symbol),
            Shape::Const(constant) if self.module.is_dangling(constant) => self.text("null"),
            Shape::Const(constant) => self.typed_constant(constant),
            Shape::Expression => self.expression(pool.numbers(meta)),
            Shape::Tuple | Shape::Debug(_) => {
                let number = self.nodes.number(pool, meta);
                self.list("!", [number], "", Self::number);
            }
        }
    }

    fn metadata_name(&mut self, name: &[u8]) {
        self.text("!");
        self.escaped(name, |index, byte| {
            is_name_byte(byte) && (index > 0 || !byte.is_ascii_digit())
        });
    }

    pub(super) fn attachments(&mut self, list: Attachments, separator: &str) {
        let pool = &self.module.metadata;
        for &(kind, node) in pool.attachments(list) {
            self.text(separator);
            self.metadata_name(pool.kind_name(kind));
            self.text(" ");
            self.metadata(node);
        }
    }

    pub(super) fn named_list(&mut self, list: &NamedMetadata) {
        self.metadata_name(&list.name);
        self.list(" = !{", list.operands.iter().copied(), "}", Self::metadata);
    }

    pub(super) fn node_definitions(&mut self) {
        let pool = &self.module.metadata;
        let order = std::mem::take(&mut self.nodes.order);
        self.paragraph(order, |printer, node| {
            printer.metadata(node);
            printer.text(if pool.is_distinct(node) {
                " = distinct !"
            } else {
                " = !"
            });
            match pool.debug_kind(node) {
                Some(kind) => printer.debug_node(kind, node),
                None => printer.list(
                    "{",
                    pool.operands(node).iter().copied(),
                    "}",
                    Self::metadata,
                ),
            }
        });
    }

    fn debug_node(&mut self, kind: DebugKind, node: Meta) {
        let (module, pool) = (self.module, &self.module.metadata);
        let is_shown = |&(index, field): &(usize, &Field)| match (field.presence, field.ty) {
            (Presence::Default(value), _) => {
                pool.number(node, index) != value.into() || field.ty == FieldType::Bool
            }
            // The two fields must come together, even if the checksum is empty.
            _ if field.name == "checksum" => pool.number_field(node, "checksumkind") != 0,
            _ if field.name == "language" => pool.number_field(node, "sourceLanguageName") == 0,
            (Presence::Elided, FieldType::Size) => {
                let size = pool.operand(node, index);
                size.is_some() && !pool.as_const(size).is_some_and(|size| module.is_zero(size))
            }
            (Presence::Elided, _) => {
                pool.operand(node, index).is_some() || pool.number(node, index) != 0
            }
            _ => true,
        };
        self.text(kind.name());
        self.list(
            "(",
            kind.fields().iter().enumerate().filter(is_shown),
            ")",
            |printer, (index, field)| {
                printer.text(field.name);
                printer.text(": ");
                if field.ty.is_operand() {
                    printer.operand_field(node, field.ty, pool.operand(node, index));
                } else {
                    printer.number_field(field.ty, pool.number(node, index));
                }
            },
        );
    }

    fn operand_field(&mut self, node: Meta, ty: FieldType, operand: Meta) {
        let (module, pool) = (self.module, &self.module.metadata);
        let integer =
            pool.as_const(operand)
                .filter(|&constant| match module.constants[constant].kind {
                    ConstKind::Int(_) | ConstKind::WideInt(_) => {
                        ty == FieldType::Wide || module.constants[constant].ty == Type::I64
                    }
                    _ => false,
                });
        match (ty, integer) {
            (FieldType::Text, _) => self.quoted_symbol(pool.as_string(operand).unwrap_or_default()),
            (FieldType::Size, Some(size)) => self.integer(size, false),
            (FieldType::Bound | FieldType::Wide, Some(value)) => {
                self.integer(value, pool.number_field(node, "isUnsigned") == 0)
            }
            _ if pool.debug_kind(node) == Some(DebugKind::Generic) => {
                self.list(
                    "{",
                    pool.operands(operand).iter().copied(),
                    "}",
                    Self::metadata,
                );
            }
            _ => self.metadata(operand),
        }
    }

    fn number_field(&mut self, ty: FieldType, value: u64) {
        match ty {
            FieldType::Bool => self.text(if value == 0 { "false" } else { "true" }),
            FieldType::Signed => self.number(value as i64),
            FieldType::Optional => self.number(value - 1),
            FieldType::Named(vocabulary) => self.named(Names::of(vocabulary), value),
            FieldType::OptionalNamed(vocabulary) => self.named(Names::of(vocabulary), value - 1),
            FieldType::Flags(vocabulary) if value != 0 => self.debug_flags(vocabulary, value),
            _ => self.number(value),
        }
    }

    fn named(&mut self, names: &Names, value: u64) {
        match names.name(value) {
            Some(name) => self.list(names.prefix, [name], "", Self::text),
            None => self.number(value),
        }
    }

    fn debug_flags(&mut self, vocabulary: Vocabulary, mut bits: u64) {
        // Access and inheritance are two-bit fields; every other flag is one bit.
        let fields: &[u64] = if vocabulary == Vocabulary::Flags {
            &[3, 3 << 16]
        } else {
            &[]
        };
        while bits != 0 {
            let lowest = 1 << bits.trailing_zeros();
            let mask = fields
                .iter()
                .copied()
                .find(|mask| mask & lowest != 0)
                .unwrap_or(lowest);
            self.named(Names::of(vocabulary), bits & mask);
            bits &= !mask;
            self.text_if(bits != 0, " | ");
        }
    }

    fn expression(&mut self, elements: &[u64]) {
        const CONVERT: u64 = 0x1001;
        let (mut operation, mut arguments) = (0, 0);
        self.list("!DIExpression(", elements, ")", |printer, &element| {
            if arguments == 0 {
                (operation, arguments) =
                    (element, ferrocast_ir::schema::expression_arguments(element));
                return printer.named(&OPERATIONS, element);
            }
            arguments -= 1;
            if operation == CONVERT && arguments == 0 {
                printer.named(&ENCODINGS, element)
            } else {
                printer.number(element)
            }
        });
    }
}
