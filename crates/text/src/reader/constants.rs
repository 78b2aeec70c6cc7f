//! Constants and constant expressions.

use ferrocast_ir::{Const, ConstKind, Flags, FloatFormat, Op, Type, TypeKind, limits};

use super::cursor::{Result, fail_at};
use super::{Reader, by_name, floats};

/// An integer literal in two's complement; the words beyond those given repeat the sign.
pub(super) struct Literal {
    pub words: Vec<u64>,
    pub negative: bool,
}

impl Reader<'_> {
    pub(super) fn typed_constant(&mut self) -> Result<Const> {
        let ty = self.ty()?;
        self.constant(ty)
    }

    pub(super) fn constant(&mut self, ty: Type) -> Result<Const> {
        let start = self.cursor.at;
        match (self.cursor.peek(), self.module.types[ty]) {
            (b'0'..=b'9' | b'-', TypeKind::Int(_)) => self.integer(ty),
            (b'0'..=b'9' | b'-' | b'+', TypeKind::Float(format)) => self.float(ty, format),
            (b'f', TypeKind::Float(format)) if self.cursor.peek_at(1) == b'0' => {
                self.float(ty, format)
            }
            (b'u' | b's', TypeKind::Int(_)) if self.cursor.peek_at(1) == b'0' => self.integer(ty),
            (b'@', _) => self.global_address(ty),
            (b'{' | b'[' | b'<', _) => self.nested(|reader| reader.aggregate(ty)),
            _ => {
                let constant = self.keyword_constant(ty)?;
                match self.module.constants[constant].ty {
                    found if found == ty => Ok(constant),
                    found => self.mismatch(start, "this constant", found, ty),
                }
            }
        }
    }

    #[cold]
    pub(super) fn mismatch<T>(
        &self,
        offset: usize,
        what: &str,
        found: Type,
        expected: Type,
    ) -> Result<T> {
        let (found, expected) = (self.spell(found), self.spell(expected));
        fail_at(
            offset,
            format!("{what} has type `{found}`, but `{expected}` is expected"),
        )
    }

    #[cold]
    fn no_constant<T>(&mut self, start: usize, ty: Type) -> Result<T> {
        self.cursor.at = start;
        self.cursor
            .expected(&format!("a constant of type `{}`", self.spell(ty)))
    }

    #[inline]
    fn integer(&mut self, ty: Type) -> Result<Const> {
        let negative = self.cursor.peek() == b'-';
        if let (Some(magnitude), end) = self.cursor.digits(self.cursor.at + usize::from(negative)) {
            self.cursor.advance(end - self.cursor.at);
            let value = i128::from(magnitude);
            return Ok(self
                .module
                .signed_int(ty, if negative { -value } else { value }));
        }
        let literal = self.integer_literal()?;
        Ok(self.module.wide_int(ty, &literal.words, literal.negative))
    }

    fn number_text(&mut self) -> Result<&str> {
        let text = self.cursor.peek_number();
        if text.len() > limits::LITERAL_LENGTH {
            return self.cursor.fail(limits::exceeded(
                "the length of a number",
                limits::LITERAL_LENGTH,
            ));
        }
        self.cursor.advance(text.len());
        Ok(str::from_utf8(text).unwrap_or_default())
    }

    pub(super) fn integer_literal(&mut self) -> Result<Literal> {
        let (start, text) = (self.cursor.at, self.number_text()?);
        let (digits, radix) = match text.as_bytes() {
            [b'u' | b's', b'0', b'x', digits @ ..] => (digits, 16),
            [b'-', digits @ ..] | digits => (digits, 10),
        };
        let mut words = vec![0];
        for &digit in if digits.is_empty() { b"?" } else { digits } {
            let Some(mut carry) = char::from(digit).to_digit(radix).map(u128::from) else {
                return fail_at(start, "expected an integer");
            };
            for word in &mut words {
                carry += u128::from(*word) * u128::from(radix);
                (*word, carry) = (carry as u64, carry >> 64);
            }
            words.extend((carry != 0).then_some(carry as u64));
        }
        let negative = text.starts_with(['-', 's']) && words != [0];
        if negative && radix == 16 {
            // The highest bit that is set counts as the sign.
            let top = words.last_mut().expect("there is a word");
            *top |= u64::MAX << top.ilog2();
        } else if negative {
            let mut carry = true;
            for word in &mut words {
                (*word, carry) = (!*word).overflowing_add(carry.into());
            }
        }
        Ok(Literal { words, negative })
    }

    fn float(&mut self, ty: Type, format: FloatFormat) -> Result<Const> {
        let (start, negative) = (self.cursor.at, self.cursor.peek() == b'-');
        let bits = match self.number_text()? {
            "+qnan" | "-qnan" => floats::nan(format, negative, true, 0),
            text @ ("+nan" | "-nan" | "+snan" | "-snan") => {
                let quiet = !text.ends_with("snan");
                let payload = self.parenthesized(|reader| {
                    let digits = reader.number_text()?.strip_prefix("0x");
                    Ok(floats::hexadecimal(digits.unwrap_or_default()))
                })?;
                payload.and_then(|payload| floats::nan(format, negative, quiet, payload))
            }
            text => floats::parse(text, format),
        };
        Ok(self
            .module
            .float_bits(ty, bits.or_else(|refusal| fail_at(start, refusal))?))
    }

    fn aggregate(&mut self, ty: Type) -> Result<Const> {
        let (start, base) = (self.cursor.at, self.const_stack.len());
        let (open, close, packed) = match self.module.types[ty] {
            TypeKind::Struct { packed, .. } => (b'{', b'}', packed),
            TypeKind::Array { .. } => (b'[', b']', false),
            TypeKind::Vector {
                scalable: false, ..
            } => (b'<', b'>', false),
            _ => return self.no_constant(start, ty),
        };
        if packed && !self.cursor.eat(b'<') || self.cursor.peek() != open {
            return self.no_constant(start, ty);
        }
        self.delimited(open, close, |reader| {
            let (member_start, found) = (reader.cursor.at, reader.ty()?);
            match reader
                .module
                .types
                .member(ty, (reader.const_stack.len() - base) as u64)
            {
                Some(expected) if expected != found => {
                    reader.mismatch(member_start, "this member", found, expected)
                }
                _ => reader
                    .constant(found)
                    .map(|member| reader.const_stack.push(member)),
            }
        })?;
        if packed {
            self.cursor.expect(b'>')?;
        }
        let members = &self.const_stack[base..];
        if self.module.types.member_count(ty) != Some(members.len() as u64) {
            return fail_at(
                start,
                format!(
                    "`{}` does not have {} members",
                    self.spell(ty),
                    members.len()
                ),
            );
        }
        // LLVM reads `[]` as poison.
        let constant = if members.is_empty() && open == b'[' {
            self.module.poison(ty)
        } else {
            self.module.aggregate(ty, members)
        };
        self.const_stack.truncate(base);
        Ok(constant)
    }

    /// A constant that begins with a word. The caller checks its type.
    pub(super) fn keyword_constant(&mut self, ty: Type) -> Result<Const> {
        let (start, word) = (self.cursor.at, self.cursor.peek_word());
        self.cursor.advance(word.len());
        let has_values = self.module.types.can_be_member(ty) || ty == Type::TOKEN;
        match word {
            b"true" => Ok(Const::TRUE),
            b"false" => Ok(Const::FALSE),
            b"undef" if has_values => Ok(self.module.undef(ty)),
            b"poison" if has_values => Ok(self.module.poison(ty)),
            b"zeroinitializer" if has_values => Ok(self.module.zero(ty)),
            b"null" if self.module.types.space(ty).is_some() => Ok(self.module.zero(ty)),
            b"none" => Ok(self.module.zero(Type::TOKEN)),
            b"c" => Ok(self.module.bytes(&self.cursor.string()?)),
            b"splat" if self.module.types.is_vector(ty) => {
                let lane = self.nested(|reader| reader.parenthesized(Self::typed_constant))?;
                let (found, expected) =
                    (self.module.constants[lane].ty, self.module.types.scalar(ty));
                if found != expected {
                    return self.mismatch(start, "this lane", found, expected);
                }
                Ok(self.module.splat(ty, lane))
            }
            b"blockaddress" => {
                let (function, block) = self.parenthesized(Self::block_of_function)?;
                self.about_global(
                    start,
                    ty,
                    function,
                    ConstKind::BlockAddress(function, block),
                )
            }
            b"dso_local_equivalent" => {
                let global = self.global_reference(None)?;
                self.about_global(start, ty, global, ConstKind::DsoLocalEquivalent(global))
            }
            b"no_cfi" => {
                let global = self.global_reference(None)?;
                self.about_global(start, ty, global, ConstKind::NoCfi(global))
            }
            b"ptrauth" => self.nested(|reader| reader.signed_pointer(start)),
            _ => match by_name(Op::from_name)(word) {
                Some(op) => self.nested(|reader| reader.expression(start, op)),
                None => self.no_constant(start, ty),
            },
        }
    }

    /// A pointer into the address space of `global`, which the verifier confirms once it is known.
    fn about_global(
        &mut self,
        start: usize,
        ty: Type,
        global: ferrocast_ir::GlobalId,
        kind: ConstKind,
    ) -> Result<Const> {
        if self.module.types.space(ty).is_none() {
            let found = self.module.types.pointer(self.module[global].space);
            return self.mismatch(start, "this constant", found, ty);
        }
        Ok(self.module.constants.intern(ty, kind))
    }

    fn constant_list(&mut self) -> Result<Vec<Const>> {
        let mut list = Vec::new();
        self.delimited(b'(', b')', |reader| {
            reader.typed_constant().map(|item| list.push(item))
        })?;
        Ok(list)
    }

    fn signed_pointer(&mut self, start: usize) -> Result<Const> {
        let mut parts = self.constant_list()?;
        if !(2..=5).contains(&parts.len()) {
            return fail_at(start, "`ptrauth` takes two to five operands");
        }
        for ty in [Type::I64, Type::PTR, Type::PTR]
            .into_iter()
            .skip(parts.len() - 2)
        {
            parts.push(self.module.zero(ty));
        }
        let kind = ConstKind::PtrAuth(self.module.constants.list(&parts));
        Ok(self
            .module
            .constants
            .intern(self.module.constants[parts[0]].ty, kind))
    }

    fn expression(&mut self, start: usize, op: Op) -> Result<Const> {
        if !op.is_constant_operation() {
            return fail_at(
                start,
                format!(
                    "`{}` is not a constant expression since LLVM 21; use an instruction",
                    op.name()
                ),
            );
        }
        let flags = self.flags(op);
        if op == Op::GetElementPtr {
            return self.address_expression(flags);
        }
        if op.is_cast() {
            self.cursor.expect(b'(')?;
            let operand = self.typed_constant()?;
            self.cursor.expect_word("to")?;
            let ty = self.ty()?;
            self.cursor.expect(b')')?;
            return Ok(self.module.cast_expr(op, ty, operand));
        }
        let operands = self.constant_list()?;
        let type_of = |constant: Const| self.module.constants[constant].ty;
        match (op, &operands[..]) {
            (Op::ShuffleVector, &[first, second, mask]) => {
                let (ty, mask) = self.shuffle(start, type_of(first), mask)?;
                Ok(self.module.expr(op, ty, flags, mask, &[first, second]))
            }
            (Op::ExtractElement, &[vector, _]) => Ok(self.module.expr(
                op,
                self.module.types.scalar(type_of(vector)),
                flags,
                0,
                &operands,
            )),
            (Op::InsertElement, &[first, _, _]) | (Op::Add | Op::Sub | Op::Xor, &[first, _]) => {
                Ok(self.module.expr(op, type_of(first), flags, 0, &operands))
            }
            _ => fail_at(
                start,
                format!("`{}` has the wrong number of operands", op.name()),
            ),
        }
    }

    fn address_expression(&mut self, flags: Flags) -> Result<Const> {
        let mut in_range = Vec::new();
        if self.cursor.eat_word("inrange") {
            self.cursor.expect(b'(')?;
            in_range.push(self.cursor.i64()?);
            self.cursor.expect(b',')?;
            in_range.push(self.cursor.i64()?);
            if in_range[0] >= in_range[1] {
                return self.cursor.fail("`inrange` must end after it starts");
            }
            self.cursor.expect(b')')?;
        }
        self.cursor.expect(b'(')?;
        let source = self.ty()?;
        self.cursor.expect(b',')?;
        let mut operands = vec![self.typed_constant()?];
        while self.cursor.eat(b',') {
            operands.push(self.typed_constant()?);
        }
        self.cursor.expect(b')')?;
        Ok(self
            .module
            .address_expr(source, flags, &in_range, &operands))
    }
}
