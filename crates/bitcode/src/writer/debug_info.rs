//! Debug nodes, written by their layouts.

use ferrocast_ir::schema::FieldType;
use ferrocast_ir::{DebugKind, Meta};

use super::Writer;
use crate::debug_layouts::{LANGUAGE_IS_NAME, Layout, POINTER_AUTHENTICATION, SPECIAL};

impl Writer<'_> {
    pub(super) fn debug_node(&mut self, kind: DebugKind, node: Meta) -> u32 {
        let (pool, layout) = (&self.module.metadata, Layout::of_kind(kind));
        let flag = (layout.packed_flag()).map_or(0, |name| pool.number_field(node, name));
        (self.record).push(u64::from(pool.is_distinct(node)) | layout.version | flag << 1);
        for &field in layout.fields {
            let index = usize::from(field);
            self.record.push(match field {
                SPECIAL => 0,
                _ => match kind.fields()[index].ty {
                    ty if ty.is_operand() => self.metadata.optional(pool.operand(node, index)),
                    FieldType::OptionalNamed(_) => {
                        (pool.number(node, index) as u32).wrapping_sub(1).into()
                    }
                    _ => pool.number(node, index),
                },
            });
        }
        self.special_fields(kind, node);
        layout.code
    }

    /// Adds the words of an integer field, and returns their count and its width.
    fn push_wide_field(&mut self, node: Meta, name: &str) -> (u64, u64) {
        let (pool, before) = (&self.module.metadata, self.record.len());
        let constant = pool.as_const(pool.field(node, name));
        let constant = constant.unwrap_or_else(|| self.pools.int(ferrocast_ir::Type::I64, 0));
        let bits = self.push_words(constant);
        ((self.record.len() - before) as u64, bits.into())
    }

    fn special_fields(&mut self, kind: DebugKind, node: Meta) {
        let pool = &self.module.metadata;
        let number = |name| pool.number_field(node, name);
        match kind {
            DebugKind::Location => self.record[3] = self.metadata.number(pool.field(node, "scope")),
            DebugKind::Generic => self.push_nodes(pool.operands(pool.field(node, "operands"))),
            DebugKind::Enumerator => self.record[1] = self.push_wide_field(node, "value").1,
            DebugKind::FixedPointType => {
                for name in ["numerator", "denominator"] {
                    let position = self.record.len();
                    let (words, bits) = self.push_wide_field(node, name);
                    self.record.insert(position, words << 32 | bits);
                }
            }
            DebugKind::File if pool.field(node, "source").is_none() => drop(self.record.pop()),
            DebugKind::DerivedType => {
                let parts = POINTER_AUTHENTICATION.map(|(name, shift, _)| number(name) << shift);
                self.record[14] = parts.into_iter().sum();
            }
            DebugKind::CompileUnit => {
                self.record[1] = match number("sourceLanguageName") {
                    0 => number("language"),
                    name => name | LANGUAGE_IS_NAME,
                };
            }
            DebugKind::Label => self.record[6] = number("coroSuspendIdx").wrapping_sub(1),
            _ => {}
        }
    }
}
