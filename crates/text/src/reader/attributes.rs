//! Attributes, and the numbered groups that a file defines after it has used them.

use ferrocast_ir::{
    Attribute, AttributeKind, AttributeList, AttributeRange, AttributeSet, CAPTURE_COMPONENTS,
    CallSite, GlobalId, Indices, MemoryEffects, MemoryRegion, Payload, Slot, Symbol, Value, limits,
    sign_extend, upgrade,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::cursor::{Result, fail_at};
use super::{Reader, by_name};
use crate::names::{ALLOC_KINDS, FLOAT_CLASSES, MEMORY_ACCESSES, MEMORY_REGIONS, Names};

#[derive(Clone, Default)]
pub(super) struct Groups {
    defined: FxHashMap<u32, Vec<Attribute>>,
    /// A global, a call in it or [`Value::NONE`] for the global itself, and the groups it names.
    pub uses: Vec<(GlobalId, Value, Indices)>,
}

/// Where function attributes stand.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Context {
    /// `align` is left to the caller, as the global's own alignment.
    Global,
    Call,
    Group,
}

impl Reader<'_> {
    /// The attributes of a parameter or return value.
    #[inline(always)]
    pub(super) fn value_attributes(&mut self) -> Result<AttributeSet> {
        match self.cursor.peek() {
            b'a'..=b'z' | b'"' => self.some_value_attributes(),
            _ => Ok(AttributeSet::EMPTY),
        }
    }

    fn some_value_attributes(&mut self) -> Result<AttributeSet> {
        self.attribute_items.clear();
        loop {
            if self.cursor.peek() == b'"' {
                self.string_attribute()?;
            } else if self.cursor.eat_word("noundef") {
                self.attribute_items
                    .push(Attribute::Flag(AttributeKind::NoUndef));
            } else if !self.cursor.peek().is_ascii_lowercase() {
                return Ok(self.finish_set());
            } else if let Some(kind) = self.cursor.eat_known(by_name(AttributeKind::from_name)) {
                self.attribute(kind, Context::Call)?;
            } else if self.cursor.eat_word("nocapture") {
                self.attribute_items
                    .push(Attribute::Int(AttributeKind::Captures, 0));
            } else {
                return Ok(self.finish_set());
            }
        }
    }

    fn finish_set(&mut self) -> AttributeSet {
        match self.attribute_items[..] {
            [] => AttributeSet::EMPTY,
            _ => self.module.attributes.make_set(&self.attribute_items),
        }
    }

    /// The attributes written in place, and the numbers of the groups named among them.
    pub(super) fn function_attributes(
        &mut self,
        context: Context,
    ) -> Result<(AttributeSet, Indices)> {
        self.attribute_items.clear();
        let mut groups: SmallVec<[u32; 2]> = SmallVec::new();
        let mut old_effects = MemoryEffects::ANY;
        loop {
            match self.cursor.peek() {
                b'"' => self.string_attribute()?,
                b'#' if context != Context::Group && self.cursor.peek_at(1).is_ascii_digit() => {
                    groups.push(self.cursor.sigil_number()?);
                }
                b'a'..=b'z' if context != Context::Global || !self.cursor.at_word("align") => {
                    if let Some(effects) = self
                        .cursor
                        .eat_known(by_name(upgrade::old_memory_attribute))
                    {
                        old_effects = old_effects.intersect(effects);
                    } else if let Some(kind) =
                        self.cursor.eat_known(by_name(AttributeKind::from_name))
                    {
                        self.attribute(kind, context)?;
                    } else if self.cursor.eat_word("denormal_fpenv") {
                        self.denormal_environment()?;
                    } else {
                        break;
                    }
                }
                _ => break,
            }
        }
        if old_effects != MemoryEffects::ANY {
            self.attribute_items.push(Attribute::memory(old_effects));
        }
        Ok((self.finish_set(), self.module.indices.intern(&groups)))
    }

    fn string_attribute(&mut self) -> Result<()> {
        let key = self.symbol()?;
        let value = if self.cursor.eat(b'=') {
            self.symbol()?
        } else {
            Symbol::EMPTY
        };
        self.attribute_items.push(Attribute::String(key, value));
        Ok(())
    }

    /// The newer spelling of the two `"denormal-fp-math"` attributes.
    fn denormal_environment(&mut self) -> Result<()> {
        let mode = |word: &[u8]| match word {
            b"ieee" => Some("ieee"),
            b"preservesign" => Some("preserve-sign"),
            b"positivezero" => Some("positive-zero"),
            b"dynamic" => Some("dynamic"),
            _ => None,
        };
        self.delimited(b'(', b')', |reader| {
            let key = if reader.cursor.eat_text("float:") {
                "denormal-fp-math-f32"
            } else {
                "denormal-fp-math"
            };
            let output = reader.cursor.expect_known("a denormal mode", mode)?;
            let input = if reader.cursor.eat(b'|') {
                reader.cursor.expect_known("a denormal mode", mode)?
            } else {
                output
            };
            let symbols = &mut reader.module.symbols;
            let item = Attribute::String(
                symbols.intern(key),
                symbols.intern(format!("{output},{input}")),
            );
            reader.attribute_items.push(item);
            Ok(())
        })
    }

    /// Reads what follows the name of an attribute.
    fn attribute(&mut self, kind: AttributeKind, context: Context) -> Result<()> {
        let item = match kind.payload() {
            Payload::Flag => Attribute::Flag(kind),
            Payload::Type => match self.types.pointee {
                Some(pointee) if self.cursor.peek() != b'(' => Attribute::Type(kind, pointee),
                _ => Attribute::Type(kind, self.parenthesized(Self::type_or_void)?),
            },
            Payload::Int => Attribute::Int(kind, self.attribute_number(kind, context)?),
            Payload::Range => Attribute::Range(self.parenthesized(Self::range)?),
            Payload::RangeList => {
                let (start, before) = (self.cursor.at, self.attribute_items.len());
                self.delimited(b'(', b')', |reader| {
                    reader.parenthesized(Self::initialized_interval)
                })?;
                return if self.attribute_items.len() == before {
                    fail_at(start, "expected an interval")
                } else {
                    Ok(())
                };
            }
        };
        self.attribute_items.push(item);
        Ok(())
    }

    fn initialized_interval(&mut self) -> Result<()> {
        let start = self.cursor.i64()?;
        self.cursor.expect(b',')?;
        self.attribute_items
            .push(Attribute::Initializes(start, self.cursor.i64()?));
        Ok(())
    }

    pub(super) fn alignment(&mut self) -> Result<u64> {
        let start = self.cursor.at;
        let bytes = if self.cursor.peek() == b'(' {
            self.parenthesized(|reader| reader.cursor.u64())?
        } else {
            self.cursor.u64()?
        };
        match bytes {
            _ if !bytes.is_power_of_two() => fail_at(start, "an alignment must be a power of two"),
            ..=limits::ALIGNMENT => Ok(bytes),
            _ => fail_at(start, limits::exceeded("this alignment", limits::ALIGNMENT)),
        }
    }

    fn attribute_number(&mut self, kind: AttributeKind, context: Context) -> Result<u64> {
        use AttributeKind::*;
        match kind {
            Align | AlignStack => {
                if context == Context::Group {
                    self.cursor.eat(b'=');
                }
                return self.alignment();
            }
            UwTable if self.cursor.peek() != b'(' => return Ok(2),
            _ => {}
        }
        self.parenthesized(|reader| {
            let (start, cursor) = (reader.cursor.at, &mut reader.cursor);
            match kind {
                UwTable if cursor.eat_word("sync") => Ok(1),
                UwTable => cursor.expect_word("async").map(|()| 2),
                AllocSize | VScaleRange => {
                    let first = cursor.u32()?;
                    let absent = if kind == AllocSize { u32::MAX } else { first };
                    let second = if cursor.eat(b',') {
                        cursor.u32()?
                    } else {
                        absent
                    };
                    Ok(u64::from(first) << 32 | u64::from(second))
                }
                AllocKind => {
                    cursor
                        .raw_string()?
                        .split(|&byte| byte == b',')
                        .try_fold(0, |all, word| {
                            ALLOC_KINDS.number(word).map_or_else(
                                || fail_at(start, "unknown `allockind`"),
                                |bit| Ok(all | u64::from(bit)),
                            )
                        })
                }
                Memory => reader.memory_effects(),
                Captures => reader.captures(),
                NoFpClass if cursor.peek().is_ascii_digit() => cursor.u64(),
                NoFpClass => {
                    let mut classes = 0;
                    while classes == 0 || reader.cursor.peek() != b')' {
                        classes |= reader.named("a floating-point class", &FLOAT_CLASSES)?;
                    }
                    Ok(classes.into())
                }
                _ => match cursor.u64()? {
                    0 => fail_at(
                        start,
                        format!("`{}` needs a number above zero", kind.name()),
                    ),
                    bytes => Ok(bytes),
                },
            }
        })
    }

    pub(super) fn named(&mut self, what: &str, names: &Names) -> Result<u32> {
        self.cursor.expect_known(what, |word| names.number(word))
    }

    fn memory_effects(&mut self) -> Result<u64> {
        let (mut effects, mut seen_region) = (MemoryEffects::NONE, false);
        loop {
            let (start, region) = (self.cursor.at, self.cursor.eat_field());
            let access =
                self.named("`none`, `read`, `write` or `readwrite`", &MEMORY_ACCESSES)? as u16;
            effects = match region.map(|word| MEMORY_REGIONS.number(word)) {
                Some(Some(region)) => {
                    effects.with_access(MemoryRegion::ALL[region as usize], access)
                }
                Some(None) => return fail_at(start, "unknown kind of memory"),
                None if seen_region => return fail_at(start, "the default access must come first"),
                None => MemoryEffects(MemoryEffects::READ.0 * access),
            };
            seen_region |= region.is_some();
            if !self.cursor.eat(b',') {
                return Ok(effects.0.into());
            }
        }
    }

    fn captures(&mut self) -> Result<u64> {
        let component = |word: &[u8]| match word {
            b"none" => Some(0),
            _ => CAPTURE_COMPONENTS
                .iter()
                .find(|entry| entry.0.as_bytes() == word)
                .map(|entry| entry.1),
        };
        // What escapes otherwise, and what escapes through the return value.
        let (mut parts, mut current) = ([None::<u64>; 2], 0);
        loop {
            let start = self.cursor.at;
            if current == 0 && self.cursor.eat_text("ret:") {
                current = 1;
            }
            let bits = self.cursor.expect_known("what is captured", component)?;
            if parts[current].is_some_and(|before| before == 0 || bits == 0) {
                return fail_at(start, "`none` must stand alone");
            }
            *parts[current].get_or_insert(0) |= bits;
            if !self.cursor.eat(b',') {
                let other = parts[0].unwrap_or(0);
                return Ok(other << 4 | parts[1].unwrap_or(other));
            }
        }
    }

    fn range(&mut self) -> Result<AttributeRange> {
        let (start, ty) = (self.cursor.at, self.ty()?);
        let Some(bits) = self.module.types.int_bits(ty) else {
            return fail_at(start, "a range must have an integer type");
        };
        let lower = self.range_bound(bits)?;
        self.cursor.expect(b',')?;
        let upper = self.range_bound(bits)?;
        if lower == upper && lower != 0 {
            return fail_at(
                start,
                "only the empty range, from 0 to 0, may have equal bounds",
            );
        }
        Ok(AttributeRange { bits, lower, upper })
    }

    fn range_bound(&mut self, bits: u32) -> Result<i128> {
        let (start, text) = (self.cursor.at, self.cursor.peek_number());
        let text = str::from_utf8(text).unwrap_or_default();
        let value = match (text.parse::<i128>(), text.parse::<u128>()) {
            (Ok(value), _)
                if bits >= 128 || matches!(value >> bits, 0) || value >> (bits - 1) == -1 =>
            {
                value
            }
            (_, Ok(value)) if bits == 128 => value as i128,
            _ => {
                return fail_at(
                    start,
                    format!("expected an integer of at most {} bits", bits.min(128)),
                );
            }
        };
        self.cursor.advance(text.len());
        Ok(sign_extend(value as u128, bits.min(128)))
    }

    pub(super) fn attribute_group(&mut self) -> Result<()> {
        self.cursor.expect_word("attributes")?;
        if self.cursor.peek() != b'#' {
            return self.cursor.expected("`#` and a number");
        }
        let number = self.cursor.sigil_number()?;
        self.cursor.expect(b'=')?;
        self.cursor.expect(b'{')?;
        let (set, _) = self.function_attributes(Context::Group)?;
        if !self.cursor.eat(b'}') {
            return self.cursor.expected("an attribute or `}`");
        }
        self.groups
            .defined
            .entry(number)
            .or_default()
            .extend(self.module.attributes.items(set));
        Ok(())
    }

    /// As in LLVM, a group that is never defined is empty.
    pub(super) fn apply_attribute_groups(&mut self) {
        let module = &mut self.module;
        let mut merged: FxHashMap<(AttributeList, Indices), AttributeList> = FxHashMap::default();
        for &(global, call, groups) in &self.groups.uses {
            let site = module[global]
                .body()
                .and_then(|body| body.get(call))
                .map(|inst| *module.call_site(inst));
            let own = site.map_or(module[global].attributes, |site| site.attributes);
            let attributes = *merged.entry((own, groups)).or_insert_with(|| {
                let pool = &mut module.attributes;
                let mut items = pool.items(pool.set(own, Slot::Function)).to_vec();
                items.extend(
                    module.indices[groups]
                        .iter()
                        .filter_map(|number| self.groups.defined.get(number))
                        .flatten(),
                );
                let set = pool.make_set(&items);
                pool.with_set(own, Slot::Function, set)
            });
            if let Some(site) = site {
                let aux = module.call_sites.intern(CallSite { attributes, ..site });
                if let Some(body) = module[global]
                    .function_mut()
                    .and_then(|function| function.body.as_mut())
                {
                    body[call].aux = aux;
                }
            } else {
                let align = module
                    .attributes
                    .int(attributes, Slot::Function, AttributeKind::Align);
                module[global].align = align.or(module[global].align);
                module[global].attributes =
                    module
                        .attributes
                        .without(attributes, Slot::Function, AttributeKind::Align);
            }
        }
    }
}
