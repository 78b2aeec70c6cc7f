//! Instructions other than calls. Each reader leaves its operands in `Locals::operands`.

use ferrocast_ir::{
    Access, Block, FloatPredicate, Inst, IntPredicate, Op, Ordering, RmwOp, Symbol, Type, TypeKind,
    Value, limits,
};
use smallvec::SmallVec;

use super::fields::{Fields, address_space, alignment, lookup, unknown};
use super::{Reader, Result, fail, malformed};
use crate::codes::{alloca, function};
use crate::encodings::{BINARY, CASTS, FIRST_INT_PREDICATE, decode_flags};

impl Reader<'_> {
    #[inline]
    pub(super) fn instruction(&mut self, code: u32, mut fields: Fields) -> Result<Inst> {
        let fields = &mut fields;
        let inst = match code {
            function::CALL | function::INVOKE | function::CALL_BR => {
                return self.call(code, fields);
            }
            function::BINARY => {
                let ty = self.two_operands(fields)?;
                Inst::new(self.binary_operation(fields.number()?, ty)?, ty)
            }
            function::UNARY => {
                let ty = self.typed_operand(fields)?;
                Inst::new(fields.choice(&[Op::FNeg], "unary operation")?, ty)
            }
            function::CAST => {
                self.typed_operand(fields)?;
                let ty = self.result_type(fields)?;
                Inst::new(fields.choice(&CASTS, "cast")?, ty)
            }
            function::COMPARE => {
                let ty = self.two_operands(fields)?;
                self.comparison(ty, fields.number()?)?
            }
            function::SELECT => {
                let ty = self.two_operands(fields)?;
                self.typed_operand(fields)?;
                self.locals.operands.rotate_right(1);
                Inst::new(Op::Select, ty)
            }
            function::PHI => self.phi(fields)?,
            function::FREEZE => Inst::new(Op::Freeze, self.typed_operand(fields)?),
            function::ADDRESS => return self.address(fields),
            function::EXTRACT_ELEMENT | function::INSERT_ELEMENT | function::SHUFFLE => {
                self.vector_operation(code, fields)?
            }
            function::EXTRACT_VALUE => self.aggregate_operation(Op::ExtractValue, fields)?,
            function::INSERT_VALUE => self.aggregate_operation(Op::InsertValue, fields)?,
            function::ALLOCA => self.alloca(fields)?,
            function::LOAD | function::ATOMIC_LOAD | function::STORE | function::ATOMIC_STORE => {
                self.load_or_store(code, fields)?
            }
            function::ATOMIC_RMW | function::OLD_ATOMIC_RMW | function::CMPXCHG => {
                self.atomic(code, fields)?
            }
            function::FENCE => {
                let mut access = Access::PLAIN;
                self.ordering_and_scope(&mut access, fields)?;
                Inst::new(Op::Fence, Type::VOID).with_aux(access.pack())
            }
            function::VA_ARG => {
                let list = self.types.next(fields)?;
                self.operand(fields, list)?;
                Inst::new(Op::VaArg, self.result_type(fields)?)
            }
            function::LANDING_PAD..=function::CATCH_SWITCH => self.exception(code, fields)?,
            _ => Inst::new(self.terminator(code, fields)?, Type::VOID),
        };
        let bits = fields.or_zero();
        let is_meaningless = bits != 0
            && matches!(inst.op, Op::Select | Op::Phi)
            && !self.module.types.takes_fast_math(inst.ty);
        Ok(inst.with_flags(decode_flags(inst.op, bits).when(!is_meaningless)))
    }

    #[inline]
    fn result_type(&mut self, fields: &mut Fields) -> Result<Type> {
        let id = self.types.next_id(fields)?;
        self.locals.stated_type = Some(id);
        match self.types.get(id) {
            ty if self.module.types.can_be_member(ty) || ty == Type::TOKEN => Ok(ty),
            _ => fail("an instruction cannot yield a value of this type"),
        }
    }

    #[inline]
    fn two_operands(&mut self, fields: &mut Fields) -> Result<Type> {
        let ty = self.typed_operand(fields)?;
        self.operand(fields, ty).map(|()| ty)
    }

    #[inline]
    fn holds_floats(&self, ty: Type) -> bool {
        let types = &self.module.types;
        types.float_format(types.scalar(ty)).is_some()
    }

    #[inline]
    pub(super) fn binary_operation(&self, number: u64, ty: Type) -> Result<Op> {
        match *lookup(&BINARY, number, "binary operation")? {
            (_, Some(op)) if self.holds_floats(ty) => Ok(op),
            (op, _) => Ok(op),
        }
    }

    #[inline]
    pub(super) fn comparison(&mut self, compared: Type, predicate: u64) -> Result<Inst> {
        let (op, detail) = match predicate.checked_sub(FIRST_INT_PREDICATE) {
            Some(at) => (Op::ICmp, *lookup(IntPredicate::ALL, at, "predicate")? as u8),
            None => (
                Op::FCmp,
                *lookup(FloatPredicate::ALL, predicate, "predicate")? as u8,
            ),
        };
        Ok(Inst::new(op, self.module.types.with_scalar(compared, Type::I1)).with_detail(detail))
    }

    fn phi(&mut self, fields: &mut Fields) -> Result<Inst> {
        let (ty, home) = (self.result_type(fields)?, self.locals.finished_blocks);
        let mut on_edges = rustc_hash::FxHashMap::default();
        while fields.len() >= 2 {
            let operand = match self.version {
                0 => fields.number()?,
                _ => fields.signed()? as u64,
            };
            let (number, from) = (self.absolute(operand), self.block(fields.number()?)?);
            let is_pending = (self.globals.entries.len()..self.values.count())
                .contains(&(number as usize))
                && self.values.known(number as usize) == Value::NONE;
            let value = match is_pending {
                true => match on_edges.get(&from) {
                    Some(&value) => value,
                    None => self.constant_on_edge(number, ty, (from, Block(home)))?,
                },
                false => self.numbered_value(number, ty)?,
            };
            on_edges.extend((is_pending && value.is_local()).then_some((from, value)));
            self.locals.operands.extend([value, from.into()]);
        }
        Ok(Inst::new(Op::Phi, ty))
    }

    /// A constant that may turn into instructions, which then need a block on the edge.
    fn constant_on_edge(&mut self, number: u32, ty: Type, edge: (Block, Block)) -> Result<Value> {
        let known = self.locals.edge_blocks.get(&edge).copied();
        let block = known.unwrap_or_else(|| self.locals.body.new_block());
        let names = self.locals.temporaries.clone();
        if known.is_none() {
            self.locals.body[block].name = self.temporary_name("phi.constexpr");
        }
        self.locals.expansion_block = Some(block);
        let value = self.numbered_value(number, ty)?;
        if self.locals.body[block].insts.is_empty() {
            self.locals.body.blocks.pop();
            self.locals.temporaries = names;
        } else {
            self.locals.edge_blocks.insert(edge, block);
        }
        Ok(value)
    }

    fn address(&mut self, fields: &mut Fields) -> Result<Inst> {
        let flags = decode_flags(Op::GetElementPtr, fields.number()?);
        let (source, mut ty) = (self.types.next(fields)?, self.typed_operand(fields)?);
        while !fields.is_empty() {
            let index = self.typed_operand(fields)?;
            ty = self.module.types.address_type(ty, [index].into_iter());
        }
        let inst = Inst::new(Op::GetElementPtr, ty).with_aux(source.0);
        Ok(inst.with_flags(flags))
    }

    fn vector_operation(&mut self, code: u32, fields: &mut Fields) -> Result<Inst> {
        let vector = self.typed_operand(fields)?;
        let lane = self.module.types.scalar(vector);
        let inst = match code {
            function::EXTRACT_ELEMENT => Inst::new(Op::ExtractElement, lane),
            function::INSERT_ELEMENT => {
                self.operand(fields, lane)?;
                Inst::new(Op::InsertElement, vector)
            }
            _ => {
                self.operand(fields, vector)?;
                let mask = self.typed_value(fields)?;
                return self.shuffle(vector, mask);
            }
        };
        self.typed_operand(fields).map(|_| inst)
    }

    pub(super) fn shuffle(&mut self, vector: Type, mask: Value) -> Result<Inst> {
        match (mask.as_const()).and_then(|mask| self.module.shuffle_parts(vector, mask)) {
            Some((ty, lanes)) => {
                self.spend(self.module.indices[lanes].len() / 16)?;
                Ok(Inst::new(Op::ShuffleVector, ty).with_aux(lanes.0))
            }
            None => fail("a shuffle takes two vectors and a constant vector of `i32`"),
        }
    }

    fn aggregate_operation(&mut self, op: Op, fields: &mut Fields) -> Result<Inst> {
        let aggregate = self.typed_operand(fields)?;
        if op == Op::InsertValue {
            self.typed_operand(fields)?;
        }
        let mut path: SmallVec<[u32; 4]> = SmallVec::new();
        while path.is_empty() || !fields.is_empty() {
            path.push(fields.u32()?);
        }
        let ty = match self.module.types.member_at(aggregate, &path) {
            Some(_) if op == Op::InsertValue => aggregate,
            Some(member) => member,
            None => return fail("an aggregate has no such member"),
        };
        Ok(Inst::new(op, ty).with_aux(self.module.indices.intern(&path).0))
    }

    fn alloca(&mut self, fields: &mut Fields) -> Result<Inst> {
        let (mut allocated, count_type) = (self.types.next_id(fields)?, self.types.next(fields)?);
        let count = self.numbered_value(fields.u32()?, count_type)?;
        self.locals.operands.push(count);
        let marks = fields.number()?;
        if marks & alloca::HAS_TYPE == 0 {
            allocated = self.implied_type(allocated)?;
        }
        let allocated = self.types.get(allocated);
        let align = match alignment(marks & 31 | marks >> 8 << 5)? {
            Some(bytes) => bytes,
            None => {
                (self.require_size(allocated)).map(|()| self.module.preferred_align(allocated))?
            }
        };
        let space = fields.optional().map(address_space).transpose()?;
        let space = space.unwrap_or(self.module.layout.alloca_space);
        let mut inst = Inst::new(Op::Alloca, self.module.types.pointer(space)).with_align(align);
        inst.detail |= Inst::IN_ALLOCA * u8::from(marks & alloca::IN_ALLOCA != 0);
        inst.detail |= Inst::SWIFT_ERROR * u8::from(marks & alloca::SWIFT_ERROR != 0);
        Ok(inst.with_aux(allocated.0))
    }

    fn ordering_and_scope(&mut self, access: &mut Access, fields: &mut Fields) -> Result<()> {
        access.ordering = fields.choice(Ordering::ALL, "atomic ordering")?;
        if access.ordering == Ordering::NotAtomic {
            return malformed("an atomic operation has no ordering");
        }
        let name = match fields.index()? {
            0 => self.module.symbols.intern("singlethread"),
            1 => Symbol::EMPTY,
            scope => self.sync_scopes.get(scope).copied().unwrap_or_default(),
        };
        let Some(scope) = self.module.sync_scope(name) else {
            let what = "the number of synchronization scopes";
            return fail(limits::exceeded(what, u8::MAX));
        };
        access.scope = scope;
        Ok(())
    }

    fn load_or_store(&mut self, code: u32, fields: &mut Fields) -> Result<Inst> {
        self.typed_operand(fields)?;
        let is_atomic = code == function::ATOMIC_LOAD || code == function::ATOMIC_STORE;
        let (inst, accessed) = if code == function::LOAD || code == function::ATOMIC_LOAD {
            if fields.len() == if is_atomic { 4 } else { 2 } {
                return fail("a load without a type, from before LLVM 3.7, is not supported");
            }
            let ty = self.result_type(fields)?;
            (Inst::new(Op::Load, ty), ty)
        } else {
            let ty = self.typed_operand(fields)?;
            self.locals.operands.swap(0, 1);
            (Inst::new(Op::Store, Type::VOID), ty)
        };
        let align = match alignment(fields.number()?)? {
            Some(bytes) => bytes,
            None => (self.require_size(accessed)).map(|()| self.module.abi_align(accessed))?,
        };
        let mut access = Access {
            volatile: fields.number()? != 0,
            ..Access::PLAIN
        };
        if is_atomic {
            self.ordering_and_scope(&mut access, fields)?;
        }
        Ok(inst.with_align(align).with_aux(access.pack()))
    }

    fn atomic(&mut self, code: u32, fields: &mut Fields) -> Result<Inst> {
        let pointer = self.absolute(fields.clone().number()?);
        self.typed_operand(fields)?;
        let next = self.absolute(fields.clone().number()?);
        let accessed = if code != function::OLD_ATOMIC_RMW || (next as usize) < self.values.count()
        {
            self.typed_operand(fields)?
        } else if let Some(pointee) = self.pointee_of_value(pointer) {
            self.operand(fields, pointee).map(|()| pointee)?
        } else {
            return fail("the type of an old `atomicrmw` is unknown");
        };
        let (mut access, mut inst) = (Access::PLAIN, Inst::new(Op::AtomicRmw, accessed));
        self.require_size(accessed)?;
        if code == function::CMPXCHG {
            self.operand(fields, accessed)?;
            let pair = (self.module.types).literal_struct(&[accessed, Type::I1], false);
            inst = Inst::new(Op::CmpXchg, pair);
        } else {
            access.operation = fields.choice(RmwOp::ALL, "atomic operation")?;
        }
        access.volatile = fields.number()? != 0;
        self.ordering_and_scope(&mut access, fields)?;
        if code == function::CMPXCHG {
            access.failure_ordering = fields.choice(Ordering::ALL, "atomic ordering")?;
            access.weak = fields.number()? != 0;
        }
        let size = self.module.store_size(accessed).clamp(1, limits::ALIGNMENT);
        let align = alignment(fields.or_zero())?.unwrap_or(size.next_power_of_two());
        Ok(inst.with_align(align).with_aux(access.pack()))
    }

    fn remaining_blocks(&mut self, fields: &mut Fields) -> Result<()> {
        (0..fields.len()).try_for_each(|_| self.block_operand(fields))
    }

    #[inline]
    fn terminator(&mut self, code: u32, fields: &mut Fields) -> Result<Op> {
        Ok(match code {
            function::RET if fields.is_empty() => Op::Ret,
            function::RET => self.typed_operand(fields).map(|_| Op::Ret)?,
            function::RESUME => self.typed_operand(fields).map(|_| Op::Resume)?,
            function::UNREACHABLE => Op::Unreachable,
            function::BR if fields.len() == 1 => self.block_operand(fields).map(|()| Op::Br)?,
            function::BR => {
                let mut targets = fields.take(2)?;
                self.operand(fields, Type::I1)?;
                self.remaining_blocks(&mut targets).map(|()| Op::Br)?
            }
            function::SWITCH => {
                let ty = self.types.next(fields)?;
                self.operand(fields, ty)?;
                self.block_operand(fields)?;
                while !fields.is_empty() {
                    let case = self.constant(fields.number()?)?;
                    self.locals.operands.push(case.into());
                    self.block_operand(fields)?;
                }
                Op::Switch
            }
            function::INDIRECT_BR => {
                let ty = self.types.next(fields)?;
                self.operand(fields, ty)?;
                self.remaining_blocks(fields).map(|()| Op::IndirectBr)?
            }
            _ => return unknown("instruction record", code),
        })
    }

    fn exception(&mut self, code: u32, fields: &mut Fields) -> Result<Inst> {
        if code == function::LANDING_PAD {
            return self.landing_pad(fields);
        }
        self.operand(fields, Type::TOKEN)?;
        Ok(match code {
            function::CLEANUP_RET => {
                self.remaining_blocks(&mut fields.take(fields.len().min(1))?)?;
                Inst::new(Op::CleanupRet, Type::VOID)
            }
            function::CATCH_RET => {
                self.block_operand(fields)?;
                Inst::new(Op::CatchRet, Type::VOID)
            }
            function::CATCH_SWITCH => {
                self.remaining_blocks(&mut fields.counted()?)?;
                let unwinds = fields.len().min(1);
                self.remaining_blocks(&mut fields.take(unwinds)?)?;
                Inst::new(Op::CatchSwitch, Type::TOKEN).with_detail(unwinds as u8)
            }
            _ => {
                for _ in 0..fields.number()? {
                    self.typed_operand(fields)?;
                }
                match code {
                    function::CATCH_PAD => Inst::new(Op::CatchPad, Type::TOKEN),
                    _ => Inst::new(Op::CleanupPad, Type::TOKEN),
                }
            }
        })
    }

    fn landing_pad(&mut self, fields: &mut Fields) -> Result<Inst> {
        let inst = Inst::new(Op::LandingPad, self.result_type(fields)?);
        let is_cleanup = fields.number()? != 0;
        // Nothing may stand before a landing pad, so its clauses must stay constants.
        self.locals.expansion_block = None;
        for _ in 0..fields.number()? {
            let (is_filter, ty) = (fields.number()? != 0, self.typed_operand(fields)?);
            if is_filter != matches!(self.module.types[ty], TypeKind::Array { .. }) {
                return fail("a `filter` takes an array, and a `catch` anything else");
            }
        }
        Ok(inst.with_detail(is_cleanup.into()))
    }
}
