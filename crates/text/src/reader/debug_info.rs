//! Debug-info nodes, read by the schema.

use ferrocast_ir::schema::{Field, FieldType, MAX_FIELDS, Presence, Vocabulary};
use ferrocast_ir::{DebugKind, Meta, Shape, Type};

use super::cursor::{Result, fail_at};
use super::{Reader, by_name};
use crate::names::{ENCODINGS, Names, OPERATIONS};

const DW_OP_CONSTS: u64 = 0x11;
const SUBPROGRAM_IS_DEFINITION: u64 = 8;

struct Fields {
    operands: [Meta; MAX_FIELDS],
    numbers: [u64; MAX_FIELDS],
    seen: u32,
    /// `spFlags`, as the older fields of a subprogram give it.
    old_flags: u64,
}

impl Reader<'_> {
    pub(super) fn debug_node(&mut self, slot: Option<Meta>, distinct: bool) -> Result<Meta> {
        let (start, name) = (self.cursor.at, self.cursor.metadata_name()?);
        let Some(kind) = by_name(DebugKind::from_name)(&name) else {
            return match &*name {
                b"DIExpression" => self.expression_node(slot),
                b"DIArgList" => fail_at(
                    start,
                    "`!DIArgList` may stand only at the start of a debug record",
                ),
                _ => fail_at(
                    start,
                    format!("`!{}` is not a kind of metadata node", name.escape_ascii()),
                ),
            };
        };
        let mut fields = Fields {
            operands: [Meta::NONE; MAX_FIELDS],
            numbers: [0; MAX_FIELDS],
            seen: 0,
            old_flags: SUBPROGRAM_IS_DEFINITION,
        };
        self.delimited(b'(', b')', |reader| reader.field(kind, &mut fields))?;
        for (index, field) in kind
            .fields()
            .iter()
            .enumerate()
            .filter(|(index, _)| fields.seen >> index & 1 == 0)
        {
            match field.presence {
                Presence::Required | Presence::NonNull => {
                    return fail_at(
                        start,
                        format!("`!{}` needs the field `{}`", kind.name(), field.name),
                    );
                }
                Presence::Default(value) => fields.numbers[index] = value.into(),
                _ if field.ty == FieldType::Flags(Vocabulary::SubprogramFlags) => {
                    fields.numbers[index] = fields.old_flags
                }
                _ => {}
            }
        }
        if let Some(fault) = fault(kind, distinct, &fields) {
            return fail_at(start, fault);
        }
        let count = kind.fields().len();
        Ok(self.store_node(
            slot,
            Shape::Debug(kind),
            distinct,
            &fields.operands[..count],
            &fields.numbers[..count],
        ))
    }

    fn field(&mut self, kind: DebugKind, fields: &mut Fields) -> Result<()> {
        let start = self.cursor.at;
        let Some(name) = self.cursor.eat_field() else {
            return self.cursor.expected("the name of a field");
        };
        let Some(index) = kind
            .fields()
            .iter()
            .position(|field| field.name.as_bytes() == name)
        else {
            let (mask, value) = match (kind, name) {
                (DebugKind::Subprogram, b"virtuality") => {
                    (3, self.named_number(Vocabulary::Virtuality)?)
                }
                (DebugKind::Subprogram, b"isLocal") => (4, self.boolean()? << 2),
                (DebugKind::Subprogram, b"isDefinition") => (8, self.boolean()? << 3),
                (DebugKind::Subprogram, b"isOptimized") => (16, self.boolean()? << 4),
                _ => {
                    return fail_at(
                        start,
                        format!("`!{}` has no field `{}`", kind.name(), name.escape_ascii()),
                    );
                }
            };
            fields.old_flags = fields.old_flags & !mask | value;
            return Ok(());
        };
        let field = &kind.fields()[index];
        if fields.seen >> index & 1 == 1 {
            return fail_at(start, format!("the field `{}` is given twice", field.name));
        }
        fields.seen |= 1 << index;
        if field.ty.is_operand() {
            fields.operands[index] = self.operand_field(kind, field)?;
            if field.presence == Presence::NonNull && fields.operands[index].is_none() {
                return fail_at(start, format!("the field `{}` cannot be null", field.name));
            }
        } else {
            fields.numbers[index] = self.number_field(field.ty)?;
        }
        Ok(())
    }

    fn operand_field(&mut self, kind: DebugKind, field: &Field) -> Result<Meta> {
        let at_number = matches!(self.cursor.peek(), b'0'..=b'9' | b'-');
        let constant = match field.ty {
            FieldType::Text => {
                let text = self.symbol()?;
                // Only a file's source tells the empty string from none.
                let absent = self.module.symbols[text].is_empty() && field.name != "source";
                return Ok(if absent {
                    Meta::NONE
                } else {
                    self.module.metadata.string(text)
                });
            }
            FieldType::Wide => {
                let (start, literal) = (self.cursor.at, self.integer_literal()?);
                let top_is_sign = literal
                    .words
                    .last()
                    .is_some_and(|top| (top >> 63 == 1) == literal.negative);
                let bits = literal.words.len() as u64 * 64 + u64::from(!top_is_sign);
                let ty = self
                    .module
                    .types
                    .checked_int(bits)
                    .or_else(|message| fail_at(start, message))?;
                self.module.wide_int(ty, &literal.words, literal.negative)
            }
            FieldType::Size if at_number => self.module.int(Type::I64, self.cursor.u64()?.into()),
            FieldType::Bound if at_number => {
                let (start, value) = (self.cursor.at, self.cursor.i64()?);
                if field.name == "count" && value < -1 {
                    return fail_at(start, "a count must be -1 or more");
                }
                self.module.signed_int(Type::I64, value.into())
            }
            _ if kind == DebugKind::GenericSubrange && at_number => {
                return Ok(self.module.metadata.intern(
                    Shape::Expression,
                    &[],
                    &[DW_OP_CONSTS, self.cursor.i64()? as u64],
                ));
            }
            _ if kind == DebugKind::Generic => {
                let elements = self.tuple_elements()?;
                return Ok(if elements.is_empty() {
                    Meta::NONE
                } else {
                    self.module.metadata.tuple(&elements)
                });
            }
            _ => return self.metadata_or_null(),
        };
        Ok(self.module.metadata.constant(constant))
    }

    fn number_field(&mut self, ty: FieldType) -> Result<u64> {
        let start = self.cursor.at;
        match ty {
            FieldType::Unsigned(bits) => self.cursor.at_most(u64::MAX >> (64 - bits)),
            FieldType::Signed => match i32::try_from(self.cursor.i64()?) {
                Ok(value) => Ok(i64::from(value) as u64),
                Err(_) => fail_at(start, "this number must fit in 32 bits"),
            },
            FieldType::Optional => Ok(self.cursor.u32()?.wrapping_add(1).into()),
            FieldType::Named(vocabulary) => self.named_number(vocabulary),
            FieldType::OptionalNamed(vocabulary) => Ok(self.named_number(vocabulary)? + 1),
            FieldType::Flags(vocabulary) => {
                let mut flags = self.named_number(vocabulary)?;
                while self.cursor.eat(b'|') {
                    flags |= self.named_number(vocabulary)?;
                }
                Ok(flags)
            }
            _ => self.boolean(),
        }
    }

    fn boolean(&mut self) -> Result<u64> {
        self.cursor.expect_known("`true` or `false`", |word| {
            (0..)
                .zip([&b"false"[..], b"true"])
                .find(|known| known.1 == word)
                .map(|known| known.0)
        })
    }

    fn named_number(&mut self, vocabulary: Vocabulary) -> Result<u64> {
        let (names, largest) = (Names::of(vocabulary), vocabulary.largest());
        if self.cursor.peek().is_ascii_digit() {
            return self.cursor.at_most(largest);
        }
        match self.cursor.eat_known(|word| names.number(word)) {
            Some(number) => Ok(number.into()),
            None => self.cursor.expected(&format!(
                "a constant such as `{}{}`",
                names.prefix, names.entries[1].0
            )),
        }
    }

    fn expression_node(&mut self, slot: Option<Meta>) -> Result<Meta> {
        let mut elements = Vec::new();
        self.delimited(b'(', b')', |reader| {
            let named = reader
                .cursor
                .eat_known(|word| OPERATIONS.number(word).or_else(|| ENCODINGS.number(word)));
            elements.push(named.map_or_else(|| reader.cursor.u64(), |number| Ok(number.into()))?);
            Ok(())
        })?;
        Ok(self.store_node(slot, Shape::Expression, false, &[], &elements))
    }
}

/// What is wrong with a node whose fields are each well formed.
fn fault(kind: DebugKind, distinct: bool, fields: &Fields) -> Option<&'static str> {
    let has = |name| {
        kind.field(name)
            .is_some_and(|index| fields.seen >> index & 1 == 1)
    };
    let number = |name| kind.field(name).map_or(0, |index| fields.numbers[index]);
    Some(match kind {
        DebugKind::CompileUnit | DebugKind::AssignId if !distinct => {
            "this kind of node must be `distinct`"
        }
        DebugKind::Subprogram if !distinct && number("spFlags") & SUBPROGRAM_IS_DEFINITION != 0 => {
            "a subprogram that is a definition must be `distinct`"
        }
        DebugKind::CompileUnit if has("language") == has("sourceLanguageName") => {
            "a compile unit needs either `language` or `sourceLanguageName`"
        }
        DebugKind::CompileUnit if has("language") && has("sourceLanguageVersion") => {
            "`sourceLanguageVersion` goes with `sourceLanguageName`"
        }
        DebugKind::File if has("checksum") != has("checksumkind") => {
            "`checksum` and `checksumkind` go together"
        }
        DebugKind::GlobalVariable if has("name") && fields.operands[0].is_none() => {
            "a variable's name cannot be empty"
        }
        _ => return None,
    })
}
