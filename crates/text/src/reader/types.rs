//! Types. A typed pointer reads as an opaque one.

use ferrocast_ir::{FloatFormat, Symbol, Type, TypeKind, TypeSummaries, limits};
use rustc_hash::FxHashMap;

use super::Reader;
use super::cursor::{Name, Result, fail_at};
use super::spellings::Spellings;
use crate::type_to_string;

#[derive(Clone)]
struct NamedType {
    ty: Type,
    defined: bool,
    /// Of the definition, or until then of the first use.
    offset: usize,
}

#[derive(Clone, Default)]
pub(super) struct TypeScope<'a> {
    named: FxHashMap<Name<'a>, NamedType>,
    /// Literal structs as last spelled, newest first. Some front ends repeat long ones on every line.
    recent_structs: [(&'a [u8], Type); 8],
    recent: Spellings,
    summaries: TypeSummaries,
    /// Bounds what aliases can build. It is kept apart because it may meet structs before their bodies.
    alias_summaries: TypeSummaries,
    /// What the last typed pointer pointed to, which an old `byval` leaves unsaid.
    pub pointee: Option<Type>,
}

impl<'a> Reader<'a> {
    /// A type that a value may have.
    #[inline(always)]
    pub(super) fn ty(&mut self) -> Result<Type> {
        let start = self.cursor.at;
        match self.type_or_void()? {
            Type::VOID => fail_at(start, "only a function's result may be `void`"),
            ty => Ok(ty),
        }
    }

    pub(super) fn type_or_void(&mut self) -> Result<Type> {
        let common = match self.cursor.rest() {
            [b'i', b'3', b'2', b' ' | b',', ..] => Some((Type::I32, 3)),
            [b'i', b'6', b'4', b' ' | b',', ..] => Some((Type::I64, 3)),
            [b'f', b'l', b'o', b'a', b't', b' ' | b',', ..] => Some((Type::FLOAT, 5)),
            [b'i', b'8', b' ' | b',', ..] => Some((Type::I8, 2)),
            [b'i', b'1', b' ', ..] => Some((Type::I1, 2)),
            [b'p', b't', b'r', b' ', b'%' | b'@' | b'n', ..] | [b'p', b't', b'r', b',', ..] => {
                Some((Type::PTR, 3))
            }
            [b'i', b'1', b'6', b' ' | b',', ..] => Some((Type::I16, 3)),
            [b'v', b'o', b'i', b'd', b' ', ..] => Some((Type::VOID, 4)),
            [b'h', b'a', b'l', b'f', b' ' | b',', ..] => Some((Type::HALF, 4)),
            rest => rest
                .first_chunk()
                .and_then(|text| self.types.recent.find(text)),
        };
        let ty = match common {
            Some((ty, length)) => {
                self.cursor.advance(length);
                ty
            }
            None => self.unseen_type()?,
        };
        match self.cursor.peek() {
            b'*' | b'(' | b'a' => self.type_suffixes(ty),
            _ => Ok(ty),
        }
    }

    /// The same, keeping a short spelling in mind.
    fn unseen_type(&mut self) -> Result<Type> {
        let (text, ty) = (self.cursor.rest(), self.unsuffixed_type()?);
        let length = text.len() - self.cursor.rest().len();
        self.types.recent.note(text[..length].trim_ascii_end(), ty);
        Ok(ty)
    }

    fn unsuffixed_type(&mut self) -> Result<Type> {
        let start = self.cursor.at;
        match self.cursor.peek() {
            b'{' => return self.literal_struct(),
            b'<' => return self.nested(Self::vector_or_packed_struct),
            b'[' => return self.nested(Self::array_type),
            b'%' => return self.named_type(),
            b'i' if self.cursor.peek_at(1).is_ascii_digit() => {
                let (bits, end) = self.cursor.digits(start + 1);
                self.cursor.advance(end - start);
                let ty = self.module.types.checked_int(bits.unwrap_or(u64::MAX));
                return ty.or_else(|message| fail_at(start, message));
            }
            _ => {}
        }
        let word = self.cursor.peek_word();
        self.cursor.advance(word.len());
        let types = &mut self.module.types;
        Ok(match word {
            b"ptr" => return self.opaque_pointer(),
            b"void" => Type::VOID,
            b"float" => Type::FLOAT,
            b"double" => Type::DOUBLE,
            b"half" => Type::HALF,
            b"bfloat" => Type::BFLOAT,
            b"label" => Type::LABEL,
            b"metadata" => Type::METADATA,
            b"token" => Type::TOKEN,
            b"x86_fp80" => types.intern(TypeKind::Float(FloatFormat::X87)),
            b"fp128" => types.intern(TypeKind::Float(FloatFormat::Quad)),
            b"ppc_fp128" => types.intern(TypeKind::Float(FloatFormat::DoubleDouble)),
            b"x86_amx" => types.intern(TypeKind::X86Amx),
            b"x86_mmx" => types.vector(Type::I64, 1),
            b"target" => return self.nested(|reader| reader.parenthesized(Self::target_type)),
            _ => {
                self.cursor.at = start;
                return self.cursor.expected("a type");
            }
        })
    }

    fn opaque_pointer(&mut self) -> Result<Type> {
        let space = self.address_space()?.unwrap_or(0);
        if self.cursor.peek() == b'*' {
            return self.cursor.fail("`ptr*` is not a type; write `ptr`");
        }
        Ok(self.module.types.pointer(space))
    }

    fn type_suffixes(&mut self, mut ty: Type) -> Result<Type> {
        loop {
            let start = self.cursor.at;
            if self.cursor.peek() == b'(' {
                ty = self.nested(|reader| reader.function_type(ty))?;
                continue;
            }
            let space = self.address_space()?;
            if space.is_none() && self.cursor.peek() != b'*' {
                return Ok(ty);
            }
            self.cursor.expect(b'*')?;
            if matches!(ty, Type::VOID | Type::LABEL | Type::METADATA | Type::TOKEN) {
                return fail_at(start, format!("nothing can point to `{}`", self.spell(ty)));
            }
            self.types.pointee = Some(ty);
            ty = self.module.types.pointer(space.unwrap_or(0));
        }
    }

    #[inline]
    pub(super) fn address_space(&mut self) -> Result<Option<u32>> {
        if !self.cursor.eat_word("addrspace") {
            return Ok(None);
        }
        self.parenthesized(|reader| {
            let (start, layout) = (reader.cursor.at, &reader.module.layout);
            if reader.cursor.peek() != b'"' {
                return Ok(Some(reader.cursor.at_most(limits::ADDRESS_SPACE)? as u32));
            }
            match reader.cursor.raw_string()? {
                b"A" => Ok(Some(layout.alloca_space)),
                b"G" => Ok(Some(layout.globals_space)),
                b"P" => Ok(Some(layout.program_space)),
                _ => fail_at(start, "a symbolic address space is \"A\", \"G\" or \"P\""),
            }
        })
    }

    fn function_type(&mut self, result: Type) -> Result<Type> {
        let (start, base, mut variadic) = (self.cursor.at, self.type_stack.len(), false);
        self.delimited(b'(', b')', |reader| {
            if variadic {
                return reader.cursor.expected("`)`");
            }
            variadic = reader.cursor.eat_text("...");
            if !variadic {
                let parameter = reader.ty()?;
                reader.type_stack.push(parameter);
            }
            Ok(())
        })?;
        self.signature(start, result, base, variadic)
    }

    /// The function type whose parameters are on the type stack from `base` on, which it pops.
    pub(super) fn signature(
        &mut self,
        start: usize,
        result: Type,
        base: usize,
        variadic: bool,
    ) -> Result<Type> {
        let ty = self
            .module
            .types
            .checked_function(result, &self.type_stack[base..], variadic);
        self.type_stack.truncate(base);
        ty.or_else(|message| fail_at(start, message))
    }

    fn member_type(&mut self) -> Result<Type> {
        let (start, ty) = (self.cursor.at, self.ty()?);
        if !self.module.types.can_be_member(ty) {
            return fail_at(
                start,
                format!(
                    "`{}` cannot be a member of a struct or array",
                    self.spell(ty)
                ),
            );
        }
        Ok(ty)
    }

    /// Pushes the fields on the type stack, and returns where they begin.
    fn struct_fields(&mut self) -> Result<usize> {
        let base = self.type_stack.len();
        self.delimited(b'{', b'}', |reader| {
            reader
                .member_type()
                .map(|field| reader.type_stack.push(field))
        })?;
        Ok(base)
    }

    fn struct_type(&mut self, packed: bool) -> Result<Type> {
        let base = self.struct_fields()?;
        let ty = self
            .module
            .types
            .literal_struct(&self.type_stack[base..], packed);
        self.type_stack.truncate(base);
        Ok(ty)
    }

    fn literal_struct(&mut self) -> Result<Type> {
        let (start, rest) = (self.cursor.at, self.cursor.rest());
        let repeats = |&(text, _): &(&[u8], Type)| {
            rest.get(text.len().wrapping_sub(1)) == Some(&b'}') && rest.starts_with(text)
        };
        if let Some(index) = self.types.recent_structs.iter().position(repeats) {
            let (text, ty) = self.types.recent_structs[index];
            self.types.recent_structs.swap(index, index / 2);
            self.cursor.advance(text.len());
            return Ok(ty);
        }
        let ty = self.nested(|reader| reader.struct_type(false))?;
        let text = rest[..self.cursor.at - start].trim_ascii_end();
        // A comment after the brace could end in a brace too, and go on differently next time.
        if memchr::memchr(b';', text).is_none() {
            self.types.recent_structs.rotate_right(1);
            self.types.recent_structs[0] = (text, ty);
        }
        Ok(ty)
    }

    fn vector_or_packed_struct(&mut self) -> Result<Type> {
        let start = self.cursor.at;
        self.cursor.advance(1);
        let ty = if self.cursor.peek() == b'{' {
            self.struct_type(true)?
        } else {
            let scalable = self.cursor.eat_word("vscale");
            if scalable {
                self.cursor.expect(b'x')?;
            }
            let lanes = self.cursor.u64()?;
            self.cursor.expect(b'x')?;
            let element = self.ty()?;
            let ty = self.module.types.checked_vector(element, lanes, scalable);
            ty.or_else(|message| fail_at(start, message))?
        };
        self.cursor.expect(b'>')?;
        Ok(ty)
    }

    fn array_type(&mut self) -> Result<Type> {
        self.cursor.advance(1);
        let length = self.cursor.u64()?;
        self.cursor.expect(b'x')?;
        let element = self.member_type()?;
        if self.module.types[element] == TypeKind::X86Amx {
            return self.cursor.fail("an array cannot hold `x86_amx`");
        }
        self.cursor.expect(b']')?;
        Ok(self.module.types.array(element, length))
    }

    fn target_type(&mut self) -> Result<Type> {
        let name = self.symbol()?;
        let (mut types, mut integers) = (Vec::new(), Vec::new());
        while self.cursor.eat(b',') {
            if self.cursor.peek().is_ascii_digit() || !integers.is_empty() {
                integers.push(self.cursor.u32()?);
            } else {
                types.push(self.type_or_void()?);
            }
        }
        let (types, integers) = (
            self.module.types.list(&types),
            self.module.indices.intern(&integers),
        );
        Ok(self.module.types.intern(TypeKind::Target {
            name,
            types,
            integers,
        }))
    }

    fn named_type(&mut self) -> Result<Type> {
        let offset = self.cursor.at;
        let name = self.cursor.name(1)?;
        Ok(self.identified_struct(name, offset).ty)
    }

    fn identified_struct(&mut self, name: Name<'a>, offset: usize) -> &mut NamedType {
        self.types.named.entry(name).or_insert_with_key(|name| {
            let symbol = match name {
                Name::Text(text) => self.module.symbols.intern(text),
                Name::Number(_) => Symbol::EMPTY,
            };
            NamedType {
                ty: self.module.types.identified_struct(symbol),
                defined: false,
                offset,
            }
        })
    }

    pub(super) fn type_definition(&mut self) -> Result<()> {
        let offset = self.cursor.at;
        let name = self.cursor.name(1)?;
        self.cursor.expect(b'=')?;
        self.cursor.expect_word("type")?;
        if self
            .types
            .named
            .get(&name)
            .is_some_and(|known| known.defined)
        {
            return fail_at(offset, format!("the type `%{name}` is defined twice"));
        }
        let mut after_angle = self.cursor;
        let packed = after_angle.eat(b'<') && after_angle.peek() == b'{';
        let opaque = self.cursor.eat_word("opaque");
        if !opaque && !packed && self.cursor.peek() != b'{' {
            let ty = self.ty()?;
            self.types
                .alias_summaries
                .of(&self.module, ty)
                .or_else(|message| fail_at(offset, message))?;
            return match self.types.named.insert(
                name,
                NamedType {
                    ty,
                    defined: true,
                    offset,
                },
            ) {
                Some(_) => fail_at(
                    offset,
                    "only a struct type may be used before its definition",
                ),
                None => Ok(()),
            };
        }
        let entry = self.identified_struct(name, offset);
        (entry.defined, entry.offset) = (true, offset);
        let ty = entry.ty;
        if !opaque {
            if packed {
                self.cursor = after_angle;
            }
            let base = self.struct_fields()?;
            if packed {
                self.cursor.expect(b'>')?;
            }
            self.module
                .types
                .set_body(ty, &self.type_stack[base..], packed);
            self.type_stack.truncate(base);
        }
        Ok(())
    }

    /// Fails unless `ty` has a size here, as it must when its alignment is left to the layout.
    pub(super) fn require_size(&mut self, ty: Type, offset: usize) -> Result<()> {
        match self.types.summaries.of(&self.module, ty) {
            Ok(summary) if summary.sized => Ok(()),
            Ok(_) => fail_at(offset, format!("the type `{}` has no size", self.spell(ty))),
            Err(message) => fail_at(offset, message),
        }
    }

    pub(super) fn finish_types(&mut self) -> Result<()> {
        let undefined = self.types.named.iter().filter(|(_, entry)| !entry.defined);
        if let Some((name, entry)) = undefined.min_by_key(|(_, entry)| entry.offset) {
            return fail_at(entry.offset, format!("the type `%{name}` is never defined"));
        }
        TypeSummaries::of_all(&self.module)
            .map(drop)
            .or_else(|(ty, message)| {
                let culprits = self.types.named.values().filter(|entry| entry.ty == ty);
                fail_at(
                    culprits.map(|entry| entry.offset).min().unwrap_or(0),
                    message,
                )
            })
    }

    /// A type's spelling, for messages.
    pub(super) fn spell(&self, ty: Type) -> String {
        type_to_string(&self.module, ty)
    }
}
