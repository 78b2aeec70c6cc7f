//! The intrinsics that are known only by name, x86's own among them. The verifier has not checked
//! their signatures.

use super::{Regs, Selector};
use crate::form::{Class, Op, Shape, note};
use crate::inst::{Base, Inst, Memory};
use crate::prepare::{CURRENT_ROUNDING, MULTIPLY_HIGH};
use crate::shape::Kind;
use ferrocast_ir::{Type, Value};
use ferrocast_mir::Reg;
use ferrocast_target::x86::Features;
use smallvec::SmallVec;

/// These give their first argument.
const IDENTITIES: [&str; 8] = [
    "threadlocal.address",
    "launder.invariant.group",
    "strip.invariant.group",
    "ssa.copy",
    "arithmetic.fence",
    "annotation",
    "ptr.annotation",
    "preserve.union.access.index",
];
const WITHOUT_CODE: [&str; 5] = [
    "fake.use",
    "var.annotation",
    "codeview.annotation",
    "pseudoprobe",
    "clear_cache",
];

fn has_stem(name: &[u8], stem: &str) -> bool {
    name.strip_prefix(stem.as_bytes())
        .is_some_and(|rest| matches!(rest, [] | [b'.', ..]))
}

impl Selector<'_> {
    /// A value in one register of a class, for an instruction of this size.
    fn operand_of(&mut self, value: Value, class: Class, size: u8) -> Option<Reg> {
        match (self.kind_of(value), class.is_vector()) {
            (Kind::Vector(shape), true) if shape.bytes() == class.bytes(size).max(16).into() => {
                let regs = self.regs(value);
                Some(self.regroup(&regs, shape.bytes(), shape.size, 64)[0])
            }
            (Kind::Int(bits), false) if bits == u32::from(class.bytes(size)) * 8 => {
                Some(self.reg(value))
            }
            _ => None,
        }
    }

    /// The bytes of an instruction's vectors, or else of its general registers.
    fn size_for(&mut self, op: Op, call: Value, arguments: &[Value]) -> Option<u8> {
        let bytes = |value: &Value| match (self.kind_of(*value), op.form().is_packed()) {
            (Kind::Vector(shape), true) => shape.bytes(),
            (Kind::Int(bits), false) => bits / 8,
            _ => 0,
        };
        let size = arguments.iter().take(1).chain([&call]).map(bytes).max()?;
        match size {
            16 | 32 | 64 if op.form().is_packed() => {
                Some(size as u8).filter(|&size| size > 16 || !op.form().is(note::WIDE))
            }
            4 | 8 if !op.form().is_packed() => Some(size as u8),
            _ => {
                (!op.form().is_packed() && !op.form().classes.contains(&Class::Sized)).then_some(16)
            }
        }
    }

    /// Gives an instruction the operands that the first arguments are, and takes those away.
    fn with_operands(&mut self, mut inst: Inst, arguments: &mut &[Value]) -> Option<Inst> {
        let form = inst.op.form();
        // The field that each argument fills, as an index of `a`, `b` and `c`, and its class.
        let fields: &[(usize, usize)] = match form.shape {
            Shape::Bare => &[],
            Shape::Use => {
                let pointer = *arguments.split_off_first()?;
                self.module.types.space(self.ty(pointer))?;
                return Some(inst.at(self.address(pointer)));
            }
            Shape::Rm => &[(1, 1)],
            Shape::Mr => &[(0, 1)],
            Shape::Rmv => &[(1, 1), (0, 2)],
            Shape::Rvm if arguments.len() == 1 => &[(1, 2)],
            Shape::Rvm if (Op::Vpermb..=Op::Vpermq).contains(&inst.op) => &[(1, 2), (0, 1)],
            Shape::Rvm
                if (Op::Psllw..=Op::Vpsravq).contains(&inst.op)
                    && self.ty(*arguments.get(1)?) == Type::I32 =>
            {
                let [x, count] = *std::mem::take(arguments) else {
                    return None;
                };
                let x = self.operand_of(x, form.classes[1], inst.size)?;
                if let Some(count) = self.module.as_int(count) {
                    return Some(
                        Inst::new(inst.op.plus(1), inst.size)
                            .b(x)
                            .imm(count.min(255) as i64),
                    );
                }
                let count = self.reg(count);
                return Some(inst.a(x).b(self.word_to_vector(count, 4)));
            }
            Shape::Rvm => &[(0, 1), (1, 2)],
            Shape::Rvmr => &[(0, 1), (1, 2), (2, 2)],
            Shape::Acc => &[(2, 0), (0, 1), (1, 2)],
            _ => return None,
        };
        for &(field, class) in fields {
            let reg = self.operand_of(
                *arguments.split_off_first()?,
                form.classes[class],
                inst.size,
            )?;
            *[&mut inst.a, &mut inst.b, &mut inst.c][field] = reg;
        }
        if form.shape == Shape::Rvm && fields.len() == 1 {
            inst.a = inst.b;
        }
        if form.is(note::IB) {
            inst.imm = (self.module.as_int(*arguments.split_off_first()?)? as u8).into();
        }
        if inst.op == Op::Insertps && inst.imm >> 6 != 0 {
            // In memory, where the operand may end up, only the first lane can be named.
            (inst.b, inst.imm) = (
                self.bytes_from(inst.b, inst.imm as u32 >> 6 << 2, 4),
                inst.imm & 63,
            );
        }
        let is_comparison = (Op::Cmpps..=Op::Cmpsd).contains(&inst.op);
        (!is_comparison || inst.imm < if self.has(Features::AVX) { 32 } else { 8 }).then_some(inst)
    }

    fn with_mask(&mut self, inst: Inst, old: Value, mask: Value) -> Option<Inst> {
        let (class, bits) = (
            inst.op.form().classes[0],
            self.module.bit_size(self.ty(mask)),
        );
        let mask = match self.kind_of(mask) {
            Kind::Int(..=64) if self.known(mask) == Some(-1) => return Some(inst),
            Kind::Int(..=64) => {
                let word = self.reg(mask);
                self.one(Op::KmovqIn, 8, word)
            }
            Kind::Mask(_) if self.has_masks && bits <= 64 => self.reg(mask),
            _ => return None,
        };
        let reg = self.operand_of(old, class, inst.size)?;
        Some(self.merging(inst.mask(mask), old, reg))
    }

    fn one_instruction(
        &mut self,
        name: &[u8],
        call: Value,
        mut arguments: &[Value],
    ) -> Option<Regs> {
        let mut choices = Op::for_intrinsic(name);
        let op = match self.kind_of(call) {
            Kind::Vector(shape) if has_stem(name, "avx512.mask.compress") => {
                Op::Vpcompressb.for_lane(shape.lane)
            }
            Kind::Vector(shape) if has_stem(name, "avx512.mask.expand") => {
                Op::Vpexpandb.for_lane(shape.lane)
            }
            _ => choices
                .clone()
                .find(|op| self.has(op.form().feature))
                .or(choices.next())?,
        };
        let size = self.size_for(op, call, arguments)?;
        let mut inst = self.with_operands(Inst::new(op, size), &mut arguments)?;
        if let [old, mask, rest @ ..] = arguments {
            (inst, arguments) = (self.with_mask(inst, *old, *mask)?, rest);
        }
        if arguments.len() > 1
            || arguments
                .iter()
                .any(|&mode| self.module.as_int(mode) != Some(CURRENT_ROUNDING))
        {
            return None;
        }
        if let Some(missing) = self
            .code
            .features
            .first_missing(inst.needs(inst.encoding(self.code.features, false)))
        {
            self.failure = Some(format!(
                "`llvm.x86.{}` needs the feature `{missing}`",
                String::from_utf8_lossy(name)
            ));
        }
        let (form, kind) = (op.form(), self.kind_of(call));
        let bytes = u32::from(form.classes[0].bytes(size));
        match (kind, form.classes[0].is_vector()) {
            _ if matches!(form.shape, Shape::Bare | Shape::Use) => {
                (kind == Kind::Void).then(|| {
                    self.put(inst);
                    Regs::new()
                })
            }
            (Kind::Vector(shape), true) if shape.bytes() == bytes.max(16) => {
                let reg = self.def(inst);
                Some(self.regroup(&[reg], shape.bytes(), shape.bytes() as u8, shape.size))
            }
            (Kind::Int(bits), false) if bits == bytes * 8 => {
                Some(Regs::from_slice(&[self.def(inst)]))
            }
            _ => None,
        }
    }

    /// `ptest` and its kin, whose names say which flags they ask about.
    fn flag_test(&mut self, name: &[u8], arguments: &[Value]) -> Option<Reg> {
        use crate::inst::cond;
        let mut words = str::from_utf8(name).ok()?.split('.').skip(1);
        let (stem, lanes) = (words.next()?, words.next());
        let (op, flags) = match (stem.split_at_checked(5)?, lanes) {
            (("ptest", flags), _) => (Op::Ptest, flags),
            (("vtest", flags), Some("ps")) => (Op::Vtestps, flags),
            (("vtest", flags), Some("pd")) => (Op::Vtestpd, flags),
            _ => return None,
        };
        let holds = [("z", cond::EQUAL), ("c", cond::BELOW), ("nzc", cond::ABOVE)]
            .into_iter()
            .find(|own| own.0 == flags)?
            .1;
        let (&[x, y], size) = (arguments, if name.ends_with(b".256") { 32 } else { 16 }) else {
            return None;
        };
        let (x, y) = (
            self.operand_of(x, Class::Part(0), size)?,
            self.operand_of(y, Class::Part(0), size)?,
        );
        self.put(Inst::new(op, size).a(x).b(y));
        Some(self.def_below(Inst::new(Op::SetWide, 4).cond(holds), 1))
    }

    /// Those whose result is one word.
    fn named_word(&mut self, name: &[u8], result: Type, arguments: &[Value]) -> Option<Reg> {
        let (is, incoming) = (|stem| has_stem(name, stem), Memory::at(Base::Incoming));
        let types: SmallVec<[Type; 4]> = arguments
            .iter()
            .map(|&argument| self.ty(argument))
            .collect();
        let is_own_frame = arguments
            .first()
            .is_some_and(|&depth| self.module.as_int(depth) == Some(0));
        Some(match (result, &types[..]) {
            (Type::I64, [Type::I64, Type::I64])
                if let Some(signed) = MULTIPLY_HIGH
                    .iter()
                    .position(|own| own.as_bytes()["llvm.".len()..] == *name) =>
            {
                let (x, y) = (self.reg(arguments[0]), self.reg(arguments[1]));
                self.in_pair(Inst::new(Op::Mul.plus(signed), 8).b(y), x, None)[1]
            }
            (Type::I64, []) if is("x86.rdtsc") => self.cycle_count(),
            (Type::PTR, []) if is("thread.pointer") => self.thread_pointer(),
            (Type::PTR, []) if is("addressofreturnaddress") => {
                self.def(Inst::new(Op::Lea, 8).at(incoming.plus(-8i32 as u32)))
            }
            (Type::PTR, [_]) if is("returnaddress") && is_own_frame => {
                self.load_word(8, incoming.plus(-8i32 as u32), 0)
            }
            (Type::PTR, [_]) if is("frameaddress") && is_own_frame => {
                self.code.demands.wants_frame_pointer = true;
                self.def(Inst::new(Op::Lea, 8).at(incoming.plus(-16i32 as u32)))
            }
            (Type::PTR, [Type::PTR, Type::I32 | Type::I64]) if is("load.relative") => {
                let (base, index) = (self.reg(arguments[0]), self.extended(arguments[1], true, 8));
                let offset = self.def(Inst::new(Op::Movsl, 8).at(Memory {
                    index,
                    ..Memory::at(Base::Reg(base))
                }));
                self.two(Op::Sum, 8, offset, base)
            }
            (Type::I32, _) => return self.flag_test(name.strip_prefix(b"x86.")?, arguments),
            _ => return None,
        })
    }

    pub(super) fn named(&mut self, call: Value, arguments: &[Value]) -> Option<Regs> {
        let name: SmallVec<[u8; 48]> = self
            .module
            .name_of(self.module.direct_callee(self.body, call)?)
            .strip_prefix(b"llvm.")?
            .into();
        let (is, result) = (|stem: &str| has_stem(&name, stem), self.ty(call));
        if let Some(own) = name.strip_prefix(b"x86.")
            && let Some(regs) = self.one_instruction(own, call, arguments)
        {
            return Some(regs);
        }
        match *arguments {
            [first, ..] if self.ty(first) == result && IDENTITIES.into_iter().any(is) => {
                Some(self.regs(first))
            }
            _ if result == Type::VOID && WITHOUT_CODE.into_iter().any(is) => Some(Regs::new()),
            [pointer, mask, data] if is("masked.expandload") && self.ty(data) == result => {
                self.packed_access(true, [data, pointer, mask])
            }
            [data, pointer, mask] if is("masked.compressstore") && result == Type::VOID => {
                self.packed_access(false, [data, pointer, mask])
            }
            _ => Some(Regs::from_slice(&[
                self.named_word(&name, result, arguments)?
            ])),
        }
    }
}
