//! Instructions other than calls. Each reader leaves its operands in `Reader::operands`.

use ferrocast_ir::{
    Access, Const, Flags, FloatPredicate, Inst, IntPredicate, Op, Ordering, RmwOp, TailKind, Type,
    TypeKind, Value,
};
use smallvec::SmallVec;

use super::cursor::{Result, fail_at};
use super::{Reader, by_name};

impl Reader<'_> {
    #[inline(always)]
    pub(super) fn instruction(&mut self) -> Result<Inst> {
        let start = self.cursor.at;
        let Some(op) = self.cursor.eat_known(by_name(Op::from_name)) else {
            if self.cursor.eat_text("#dbg_") {
                return self.debug_record();
            }
            let tail = self
                .cursor
                .expect_known("an instruction", by_name(TailKind::from_name))?;
            self.cursor.expect_word("call")?;
            return self.call(Op::Call, tail);
        };
        if op.is_call() {
            return self.call(op, TailKind::None);
        }
        let flags = self.flags(op);
        let inst = match op {
            _ if op.is_binary() => Inst::new(op, self.two_operands()?),
            _ if op.is_cast() => self.cast(op)?,
            Op::FNeg | Op::Freeze => Inst::new(op, self.operand()?),
            Op::ICmp | Op::FCmp => self.comparison(op)?,
            Op::Select => {
                self.operand()?;
                let ty = self.next_operand()?;
                self.next_operand()?;
                Inst::new(op, ty)
            }
            Op::GetElementPtr => self.address()?,
            Op::ExtractElement | Op::InsertElement | Op::ShuffleVector => {
                self.vector_operation(start, op)?
            }
            Op::ExtractValue | Op::InsertValue => self.aggregate_operation(op)?,
            Op::Phi => self.phi()?,
            Op::Alloca => self.alloca()?,
            Op::Load | Op::Store => self.load_or_store(start, op)?,
            Op::AtomicRmw | Op::CmpXchg | Op::Fence => self.atomic(start, op)?,
            Op::VaArg => {
                self.operand()?;
                self.cursor.expect(b',')?;
                Inst::new(op, self.ty()?)
            }
            Op::Ret | Op::Br | Op::Switch | Op::IndirectBr | Op::Unreachable | Op::Resume => {
                self.terminator(op)?;
                Inst::new(op, Type::VOID)
            }
            Op::Argument => return fail_at(start, "expected an instruction"),
            _ => self.exception_handling(op)?,
        };
        Ok(inst.with_flags(flags))
    }

    /// The flags that `op` may carry.
    #[inline(always)]
    pub(super) fn flags(&mut self, op: Op) -> Flags {
        let (allowed, mut flags) = (op.allowed_flags(), Flags::NONE);
        if allowed == Flags::NONE {
            return flags;
        }
        loop {
            // No type begins as a flag does, so two letters tell whether to look.
            let flag = match self.cursor.rest() {
                [b'n' | b'e' | b'r' | b'a' | b'c' | b's', ..]
                | [b'd', b'i', ..]
                | [b'i', b'n', ..]
                | [b'f', b'a', ..] => self
                    .cursor
                    .eat_known(|word| flag_named(word).filter(|&flag| allowed.has(flag))),
                _ => None,
            };
            let Some(flag) = flag else { break };
            flags |= flag;
        }
        flags
    }

    #[inline(always)]
    pub(super) fn operand(&mut self) -> Result<Type> {
        let (value, ty) = self.typed_value()?;
        self.operands.push(value);
        Ok(ty)
    }

    #[inline]
    fn next_operand(&mut self) -> Result<Type> {
        self.cursor.expect(b',')?;
        self.operand()
    }

    pub(super) fn label_operand(&mut self) -> Result<()> {
        self.label().map(|block| self.operands.push(block))
    }

    /// Steps over a comma, unless it introduces the instruction's metadata.
    #[inline(always)]
    fn more(&mut self) -> bool {
        let before = self.cursor.at;
        let more = self.cursor.eat(b',') && self.cursor.peek() != b'!';
        if !more {
            self.cursor.at = before;
        }
        more
    }

    #[inline]
    fn two_operands(&mut self) -> Result<Type> {
        let ty = self.operand()?;
        self.cursor.expect(b',')?;
        let second = self.value(ty)?;
        self.operands.push(second);
        Ok(ty)
    }

    fn cast(&mut self, op: Op) -> Result<Inst> {
        self.operand()?;
        self.cursor.expect_word("to")?;
        Ok(Inst::new(op, self.ty()?))
    }

    fn comparison(&mut self, op: Op) -> Result<Inst> {
        let predicate = match op {
            Op::ICmp => self
                .cursor
                .expect_known("a predicate", by_name(IntPredicate::from_name))?
                as u8,
            _ => self
                .cursor
                .expect_known("a predicate", by_name(FloatPredicate::from_name))?
                as u8,
        };
        let compared = self.two_operands()?;
        Ok(Inst::new(op, self.module.types.with_scalar(compared, Type::I1)).with_detail(predicate))
    }

    fn address(&mut self) -> Result<Inst> {
        let source = self.ty()?;
        let base = self.next_operand()?;
        let mut ty = base;
        while self.more() {
            let index = self.operand()?;
            ty = self.module.types.address_type(ty, [index].into_iter());
        }
        Ok(Inst::new(Op::GetElementPtr, ty).with_aux(source.0))
    }

    fn vector_operation(&mut self, start: usize, op: Op) -> Result<Inst> {
        let vector = self.operand()?;
        self.next_operand()?;
        Ok(match op {
            Op::ExtractElement => Inst::new(op, self.module.types.scalar(vector)),
            Op::InsertElement => self.next_operand().map(|_| Inst::new(op, vector))?,
            _ => {
                self.cursor.expect(b',')?;
                let mask = self.typed_constant()?;
                let (ty, mask) = self.shuffle(start, vector, mask)?;
                Inst::new(op, ty).with_aux(mask)
            }
        })
    }

    /// The result type and `aux` of a shuffle.
    pub(super) fn shuffle(
        &mut self,
        start: usize,
        vector: Type,
        mask: Const,
    ) -> Result<(Type, u32)> {
        match self.module.shuffle_parts(vector, mask) {
            Some((ty, lanes)) => Ok((ty, lanes.0)),
            None => fail_at(
                start,
                "a shuffle takes two vectors and a constant vector of `i32`",
            ),
        }
    }

    fn aggregate_operation(&mut self, op: Op) -> Result<Inst> {
        let aggregate = self.operand()?;
        if op == Op::InsertValue {
            self.next_operand()?;
        }
        self.cursor.expect(b',')?;
        let start = self.cursor.at;
        let mut path: SmallVec<[u32; 4]> = SmallVec::new();
        path.push(self.cursor.u32()?);
        while self.more() {
            path.push(self.cursor.u32()?);
        }
        let Some(member) = self.module.types.member_at(aggregate, &path) else {
            return fail_at(
                start,
                format!("`{}` has no such member", self.spell(aggregate)),
            );
        };
        let ty = if op == Op::InsertValue {
            aggregate
        } else {
            member
        };
        Ok(Inst::new(op, ty).with_aux(self.module.indices.intern(&path).0))
    }

    fn phi(&mut self) -> Result<Inst> {
        let ty = self.ty()?;
        let mut more = self.cursor.peek() == b'[';
        while more {
            self.cursor.expect(b'[')?;
            let value = self.value(ty)?;
            self.cursor.expect(b',')?;
            let block = self.block_name()?;
            self.cursor.expect(b']')?;
            self.operands.extend([value, block]);
            more = self.more();
        }
        Ok(Inst::new(Op::Phi, ty))
    }

    fn alloca(&mut self) -> Result<Inst> {
        let mut marks = if self.cursor.eat_word("inalloca") {
            Inst::IN_ALLOCA
        } else {
            0
        };
        marks |= if self.cursor.eat_word("swifterror") {
            Inst::SWIFT_ERROR
        } else {
            0
        };
        let (start, allocated) = (self.cursor.at, self.ty()?);
        let (mut align, mut space) = (None, None);
        while self.more() {
            if self.cursor.eat_word("align") {
                align = Some(self.alignment()?);
            } else if self.cursor.at_word("addrspace") {
                space = self.address_space()?;
            } else if self.operands.is_empty() && align.is_none() && space.is_none() {
                self.operand()?;
            } else {
                return self.cursor.expected("`align`, `addrspace` or metadata");
            }
        }
        if self.operands.is_empty() {
            self.operands.push(self.module.int(Type::I32, 1).into());
        }
        let align = match align {
            Some(bytes) => bytes,
            None => self
                .require_size(allocated, start)
                .map(|()| self.module.preferred_align(allocated))?,
        };
        let inst = Inst::new(Op::Alloca, self.module.types.pointer(space.unwrap_or(0)))
            .with_aux(allocated.0);
        Ok(inst.with_detail(align.trailing_zeros() as u8 | marks))
    }

    #[inline]
    fn stated_alignment(&mut self) -> Result<Option<u64>> {
        if let Some((b", align ", [digit @ (b'1' | b'2' | b'4' | b'8'), b',' | b'\n', ..])) =
            self.cursor.rest().split_first_chunk()
        {
            self.cursor.advance(9);
            return Ok(Some((digit - b'0').into()));
        }
        if !self.more() {
            return Ok(None);
        }
        self.cursor.expect_word("align")?;
        self.alignment().map(Some)
    }

    fn scope_and_ordering(&mut self, access: &mut Access) -> Result<()> {
        let start = self.cursor.at;
        let name = if self.cursor.eat_word("syncscope") {
            self.parenthesized(Self::symbol)?
        } else {
            self.module
                .symbols
                .intern(if self.cursor.eat_word("singlethread") {
                    "singlethread"
                } else {
                    ""
                })
        };
        let Some(scope) = self.module.sync_scope(name) else {
            return fail_at(
                start,
                ferrocast_ir::limits::exceeded("the number of synchronization scopes", u8::MAX),
            );
        };
        access.scope = scope;
        access.ordering = self.ordering()?;
        Ok(())
    }

    fn ordering(&mut self) -> Result<Ordering> {
        self.cursor
            .expect_known("an atomic ordering", by_name(Ordering::from_name))
    }

    fn load_or_store(&mut self, start: usize, op: Op) -> Result<Inst> {
        let atomic = self.cursor.eat_word("atomic");
        let mut access = Access {
            volatile: self.cursor.eat_word("volatile"),
            ..Access::PLAIN
        };
        let accessed = if op == Op::Load {
            self.ty()?
        } else {
            self.operand()?
        };
        self.next_operand()?;
        if atomic {
            self.scope_and_ordering(&mut access)?;
        }
        let align = match self.stated_alignment()? {
            Some(bytes) => bytes,
            None if atomic => {
                return fail_at(start, "an atomic load or store must state its alignment");
            }
            None => self
                .require_size(accessed, start)
                .map(|()| self.module.abi_align(accessed))?,
        };
        let ty = if op == Op::Load { accessed } else { Type::VOID };
        Ok(Inst::new(op, ty).with_align(align).with_aux(access.pack()))
    }

    fn atomic(&mut self, start: usize, op: Op) -> Result<Inst> {
        let mut access = Access::PLAIN;
        if op == Op::Fence {
            self.scope_and_ordering(&mut access)?;
            return Ok(Inst::new(op, Type::VOID).with_aux(access.pack()));
        }
        access.weak = op == Op::CmpXchg && self.cursor.eat_word("weak");
        access.volatile = self.cursor.eat_word("volatile");
        if op == Op::AtomicRmw {
            access.operation = self
                .cursor
                .expect_known("an atomic operation", by_name(RmwOp::from_name))?;
        }
        self.operand()?;
        let accessed = self.next_operand()?;
        self.require_size(accessed, start)?;
        let mut ty = accessed;
        if op == Op::CmpXchg {
            self.next_operand()?;
            ty = self
                .module
                .types
                .literal_struct(&[accessed, Type::I1], false);
        }
        self.scope_and_ordering(&mut access)?;
        if op == Op::CmpXchg {
            access.failure_ordering = self.ordering()?;
        }
        let natural = self
            .module
            .store_size(accessed)
            .clamp(1, 1 << 32)
            .next_power_of_two();
        let align = self.stated_alignment()?.unwrap_or(natural);
        Ok(Inst::new(op, ty).with_align(align).with_aux(access.pack()))
    }

    fn terminator(&mut self, op: Op) -> Result<()> {
        match op {
            Op::Ret => {
                let ty = self.type_or_void()?;
                if ty != Type::VOID {
                    self.value(ty).map(|value| self.operands.push(value))?;
                }
            }
            Op::Br if self.cursor.at_word("label") => self.label_operand()?,
            Op::Br => {
                self.operand()?;
                for _ in 0..2 {
                    self.cursor.expect(b',')?;
                    self.label_operand()?;
                }
            }
            Op::Switch => {
                self.operand()?;
                self.cursor.expect(b',')?;
                self.label_operand()?;
                self.cursor.expect(b'[')?;
                while !self.cursor.eat(b']') {
                    self.operand()?;
                    self.cursor.expect(b',')?;
                    self.label_operand()?;
                }
            }
            Op::IndirectBr => {
                self.operand()?;
                self.cursor.expect(b',')?;
                self.delimited(b'[', b']', Self::label_operand)?;
            }
            Op::Resume => drop(self.operand()?),
            _ => {}
        }
        Ok(())
    }

    fn exception_handling(&mut self, op: Op) -> Result<Inst> {
        if op == Op::LandingPad {
            return self.landing_pad();
        }
        let returns = matches!(op, Op::CatchRet | Op::CleanupRet);
        self.cursor
            .expect_word(if returns { "from" } else { "within" })?;
        let pad: Value = self.value(Type::TOKEN)?;
        self.operands.push(pad);
        let mut inst = Inst::new(op, if returns { Type::VOID } else { Type::TOKEN });
        match op {
            Op::CatchPad | Op::CleanupPad => self.delimited(b'[', b']', Self::extra_operand)?,
            Op::CatchRet => {
                self.cursor.expect_word("to")?;
                self.label_operand()?;
            }
            _ => {
                if op == Op::CatchSwitch {
                    self.delimited(b'[', b']', Self::label_operand)?;
                }
                self.cursor.expect_word("unwind")?;
                if self.cursor.eat_word("to") {
                    self.cursor.expect_word("caller")?;
                } else {
                    self.label_operand()?;
                    inst.detail = u8::from(op == Op::CatchSwitch);
                }
            }
        }
        Ok(inst)
    }

    fn landing_pad(&mut self) -> Result<Inst> {
        let inst = Inst::new(Op::LandingPad, self.ty()?)
            .with_detail(self.cursor.eat_word("cleanup").into());
        loop {
            let (start, is_filter) = (self.cursor.at, self.cursor.eat_word("filter"));
            if !is_filter && !self.cursor.eat_word("catch") {
                return Ok(inst);
            }
            let ty = self.operand()?;
            if is_filter != matches!(self.module.types[ty], TypeKind::Array { .. }) {
                return fail_at(
                    start,
                    "a `filter` takes an array, and a `catch` anything else",
                );
            }
        }
    }
}

fn flag_named(word: &[u8]) -> Option<Flags> {
    Some(match word {
        b"nuw" => Flags::NUW,
        b"nsw" => Flags::NSW,
        b"exact" => Flags::EXACT,
        b"disjoint" => Flags::DISJOINT,
        b"nneg" => Flags::NNEG,
        b"samesign" => Flags::SAMESIGN,
        b"inbounds" => Flags::INBOUNDS | Flags::NUSW,
        b"nusw" => Flags::NUSW,
        b"fast" => Flags::FAST,
        b"reassoc" => Flags::REASSOC,
        b"nnan" => Flags::NNAN,
        b"ninf" => Flags::NINF,
        b"nsz" => Flags::NSZ,
        b"arcp" => Flags::ARCP,
        b"contract" => Flags::CONTRACT,
        b"afn" => Flags::AFN,
        _ => return None,
    })
}
