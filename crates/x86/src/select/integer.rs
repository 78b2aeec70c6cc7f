//! Scalar integer arithmetic.

use super::address::SIGNED_SPACE;
use super::emit::{WORD, size_of};
use super::{Outcome, Regs, Selector};
use crate::form::Op;
use crate::inst::{Base, Inst, Memory, RAX, RCX, RDX, cond};
use crate::shape::Kind;
use ferrocast_ir::{Flags, Intrinsic, Op as Ir, Value};
use ferrocast_mir::{Operand, Reg};
use ferrocast_target::x86::Features;

impl Selector<'_> {
    /// Extends the low `bits` of a register to `size` bytes.
    pub(super) fn extend(&mut self, reg: Reg, bits: u32, signed: bool, size: u8) -> Reg {
        let (zeros_from, full) = (u32::from(self.zeros_from[reg.index()]), u32::from(size) * 8);
        if bits >= full || zeros_from + u32::from(signed) <= bits {
            return reg;
        }
        let widen = |op| Inst::new(op, 4).b(reg);
        match (bits, signed) {
            (1, true) => {
                let wide = self.extend(reg, 1, false, size);
                self.one(Op::Neg, size, wide)
            }
            (1 | 8, false) => self.def_below(widen(Op::Movzb), bits),
            (16, false) => self.def_below(widen(Op::Movzw), bits),
            (32, false) => self.def(widen(Op::Mov)),
            (..32, false) => self.def_below(widen(Op::AndI).imm((1 << bits) - 1), bits),
            (8, true) => self.one(Op::Movsb, size, reg),
            (16, true) => self.one(Op::Movsw, size, reg),
            (32, true) => self.def_once(Inst::new(Op::Movsl, size).b(reg)),
            _ => {
                let raised = self.one_imm(Op::ShlI, size, reg, full - bits);
                self.one_imm(
                    if signed { Op::SarI } else { Op::ShrI },
                    size,
                    raised,
                    full - bits,
                )
            }
        }
    }

    pub(super) fn extended(&mut self, value: Value, signed: bool, size: u8) -> Reg {
        let (reg, bits) = (self.reg(value), self.bits_of(value));
        self.extend(reg, bits, signed, size)
    }

    pub(super) fn low_bit(&mut self, reg: Reg) -> Reg {
        match self.zeros_from[reg.index()] {
            ..=1 => reg,
            _ => self.def_below(Inst::new(Op::AndI, 4).b(reg).imm(1), 1),
        }
    }

    pub(super) fn integer_cast(&mut self, cast: Value, to: u32) -> Outcome {
        let (inst, source) = (self.body[cast], self.body.operand(cast, 0));
        let Kind::Int(from) = self.kind_of(source) else {
            return Err(self.unsupported(cast));
        };
        let signed = match inst.op {
            Ir::AddrSpaceCast => self.space_of(source) == SIGNED_SPACE,
            op => op == Ir::SExt,
        };
        let mut regs = self.regs(source);
        // A wide integer is only ever padded to whole words, whose last bits then hold anything.
        if to > from && to <= 64 {
            regs[0] = self.extend(regs[0], from, signed, size_of(to));
        } else if to == 1 {
            regs[0] = self.low_bit(regs[0]);
        } else if to.div_ceil(64) > from.div_ceil(64) {
            return Err(self.unsupported(cast));
        }
        self.define(cast, &regs[..to.div_ceil(64) as usize]);
        Ok(())
    }

    pub(super) fn sum(&mut self, size: u8, x: Value, y: Value) -> Reg {
        for (base, other) in [(x, y), (y, x)] {
            if let Some(number) = self.immediate(other) {
                let base = self.reg(base);
                return self.one_imm(Op::SumI, size, base, number);
            }
            if let Some([_, by]) = self.made_by(other, Ir::Shl)
                && matches!(self.known(by), Some(1..=3))
                && self.is_private(other)
            {
                let mut memory = Memory::at(Base::Reg(self.reg(base)));
                self.scale_index(other, &mut memory);
                return self.def(Inst::new(Op::Lea, size).at(memory));
            }
        }
        let (x, y) = (self.reg(x), self.reg(y));
        self.two(Op::Sum, size, x, y)
    }

    pub(super) fn multiply(&mut self, size: u8, x: Reg, by: i64) -> Reg {
        match by {
            1 => x,
            // Addresses that were flattened apart often scale one index alike.
            2.. if by.count_ones() == 1 => {
                self.def_once(Inst::new(Op::ShlI, size).b(x).imm(by.ilog2().into()))
            }
            3 | 5 | 9 => {
                let memory = Memory {
                    index: x,
                    scale: by.ilog2() as u8,
                    ..Memory::at(Base::Reg(x))
                };
                self.def(Inst::new(Op::Lea, size).at(memory))
            }
            _ if i32::try_from(by).is_ok() => self.one_imm(Op::ImulI, size, x, by),
            _ => {
                let by = self.number(by);
                self.two(Op::Imul, size, x, by)
            }
        }
    }

    /// One of the operations whose next row takes an immediate.
    fn arithmetic(&mut self, op: Op, size: u8, x: Value, y: Value) -> Reg {
        let x = self.reg(x);
        match self.immediate(y) {
            Some(number) => self.one_imm(op.plus(1), size, x, number),
            None => {
                let y = self.reg(y);
                self.two(op, size, x, y)
            }
        }
    }

    /// `x`, if the value is `op x, constant`.
    fn with_constant(&mut self, value: Value, op: Ir, constant: i64) -> Option<Value> {
        let [x, y] = self.made_by(value, op)?;
        (self.known(y) == Some(constant) && self.is_private(value)).then_some(x)
    }

    fn and(&mut self, bits: u32, x: Value, y: Value) -> Reg {
        let size = size_of(bits);
        if let Some(mask) = self.plain_bits(y).filter(|&mask| mask <= u32::MAX.into()) {
            let (x, width) = (self.reg(x), 128 - mask.leading_zeros());
            return match mask {
                0xff | 0xffff | 0xffff_ffff => self.extend(x, width, false, 8),
                _ => self.def_below(Inst::new(Op::AndI, 4).b(x).imm((mask as i32).into()), width),
            };
        }
        if bits > 1 && self.has(Features::BMI) {
            for (x, y) in [(x, y), (y, x)] {
                if let Some(inverted) = self.with_constant(x, Ir::Xor, -1) {
                    let (a, b) = (self.reg(inverted), self.reg(y));
                    return self.two(Op::Andn, size, a, b);
                }
                if self.with_constant(x, Ir::Add, -1) == Some(y) {
                    let b = self.reg(y);
                    return self.one(Op::Blsr, size, b);
                }
            }
        }
        self.arithmetic(Op::And, size, x, y)
    }

    fn by_count(&mut self, op: Op, size: u8, x: Reg, count: Reg) -> Reg {
        let fixed = [Operand::read(count).fixed(RCX)];
        let inst = self.code.with_fixed(Inst::new(op, size).b(x), &fixed);
        self.def(inst)
    }

    fn shift(&mut self, op: Ir, bits: u32, x: Value, mut by: Value) -> Reg {
        let size = size_of(bits);
        let (old, new, x) = match op {
            Ir::Shl => (Op::Shl, Op::Shlx, self.reg(x)),
            Ir::LShr => (Op::Shr, Op::Shrx, self.extended(x, false, size)),
            _ => (Op::Sar, Op::Sarx, self.extended(x, true, size)),
        };
        let last = i64::from(size) * 8 - 1;
        if let Some(by) = self.plain_bits(by).map(|by| by as i64 & last) {
            let inst = Inst::new(old.plus(1), size).b(x).imm(by);
            return match op {
                Ir::Shl if by == 1 => self.two(Op::Sum, size, x, x),
                Ir::Shl if size == 8 => self.def_once(inst),
                Ir::LShr => self.def_below(inst, bits.saturating_sub(by as u32)),
                _ => self.def(inst),
            };
        }
        // The processor reads only the last five or six bits of a count.
        by = self
            .with_constant(by, Ir::And, last)
            .filter(|_| bits >= 8)
            .unwrap_or(by);
        let count = if bits < 8 {
            self.extended(by, false, 4)
        } else {
            self.reg(by)
        };
        match self.has(Features::BMI2) {
            true => self.two(new, size, count, x),
            false => self.by_count(old, size, x, count),
        }
    }

    /// An instruction on `rax` and perhaps `rdx`. Gives what it leaves in those two.
    pub(super) fn in_pair(&mut self, inst: Inst, low: Reg, high: Option<Reg>) -> [Reg; 2] {
        let results = [(); 2].map(|()| self.new_reg(WORD));
        let fixed = [
            Operand::write(results[0]).fixed(RAX),
            Operand::write(results[1]).fixed(RDX),
            Operand::read(low).fixed(RAX),
            Operand::read(high.unwrap_or(low)).fixed(RDX),
        ];
        self.put_with(inst, &fixed[..3 + usize::from(high.is_some())]);
        results
    }

    fn divide(&mut self, op: Ir, size: u8, x: Value, y: Value) -> Reg {
        let signed = matches!(op, Ir::SDiv | Ir::SRem);
        let [x, y] = [x, y].map(|value| self.extended(value, signed, size));
        let division = Inst::new(if signed { Op::Idiv } else { Op::Div }, size).b(y);
        let high = if signed {
            self.new_reg(WORD)
        } else {
            self.number(0)
        };
        if signed {
            let spread = Inst::new(if size == 8 { Op::Cqto } else { Op::Cltd }, 0);
            self.put_with(
                spread,
                &[Operand::read(x).fixed(RAX), Operand::write(high).fixed(RDX)],
            );
        }
        self.in_pair(division, x, Some(high))[usize::from(matches!(op, Ir::URem | Ir::SRem))]
    }

    pub(super) fn integer(&mut self, value: Value, bits: u32) -> Reg {
        let (inst, size) = (self.body[value], size_of(bits));
        let [mut x, mut y] = [0, 1].map(|at| self.body.operand(value, at));
        if inst.op.is_commutative() && x.is_const() {
            (x, y) = (y, x);
        }
        match (inst.op, self.known(y)) {
            (Ir::Add, _) => self.sum(size, x, y),
            (Ir::Or, _) if inst.flags.has(Flags::DISJOINT) && bits > 1 => self.sum(size, x, y),
            (Ir::Sub, _) if self.known(x) == Some(0) => {
                let y = self.reg(y);
                self.one(Op::Neg, size, y)
            }
            (Ir::Sub, _) => self.arithmetic(Op::Sub, size, x, y),
            (Ir::Mul, Some(by)) => {
                let x = self.reg(x);
                self.multiply(size, x, by)
            }
            (Ir::Mul, None) => {
                let (x, y) = (self.reg(x), self.reg(y));
                self.two(Op::Imul, size, x, y)
            }
            (Ir::And, _) => self.and(bits, x, y),
            (Ir::Or, _) => self.arithmetic(Op::Or, size, x, y),
            (Ir::Xor, Some(-1)) => {
                let x = self.reg(x);
                self.one(Op::Not, size, x)
            }
            (Ir::Xor, _) => self.arithmetic(Op::Xor, size, x, y),
            (Ir::Shl | Ir::LShr | Ir::AShr, _) => self.shift(inst.op, bits, x, y),
            (op, _) => self.divide(op, size, x, y),
        }
    }

    fn rotate(&mut self, is_left: bool, bits: u32, x: Reg, by: Value) -> Reg {
        let (op, size) = (if is_left { Op::Rol } else { Op::Ror }, (bits / 8) as u8);
        let Some(by) = self.plain_bits(by).map(|by| by as u32 % bits) else {
            let count = self.reg(by);
            return self.by_count(op, size, x, count);
        };
        match size >= 4 && self.has(Features::BMI2) {
            true => self.one_imm(
                Op::Rorx,
                size,
                x,
                if is_left { (bits - by) % bits } else { by },
            ),
            false => self.one_imm(op.plus(1), size, x, by),
        }
    }

    fn count_zeros(&mut self, is_leading: bool, bits: u32, mut x: Reg, may_be_zero: bool) -> Reg {
        let size = size_of(bits);
        let is_full = bits == u32::from(size) * 8;
        if !is_full {
            let stop = self.number(1 << bits);
            x = self.two(Op::Or, size, x, stop);
        }
        let (count, search) = if is_leading {
            (Op::Lzcnt, Op::Bsr)
        } else {
            (Op::Tzcnt, Op::Bsf)
        };
        if self.has(count.form().feature) {
            return self.def_below(Inst::new(count, size).b(x), 7);
        }
        let of_zero = self.number(if is_leading { 2 * bits - 1 } else { bits }.into());
        let mut place = self.one(search, size, x);
        self.zeros_from[place.index()] = 64;
        if may_be_zero && is_full {
            place = self.def(Inst::new(Op::Cmov, 4).a(place).b(of_zero).cond(cond::EQUAL));
        }
        if is_leading {
            self.one_imm(Op::XorI, 4, place, bits - 1)
        } else {
            place
        }
    }

    fn checked(&mut self, op: Ir, signed: bool, size: u8, x: Value, y: Value) -> Regs {
        let result = match op {
            Ir::Add => self.arithmetic(Op::Add, size, x, y),
            Ir::Sub => self.arithmetic(Op::Sub, size, x, y),
            _ => match (self.reg(x), self.reg(y)) {
                (x, y) if signed => self.two(Op::Imul, size, x, y),
                (x, y) => self.in_pair(Inst::new(Op::Mul, size).b(y), x, None)[0],
            },
        };
        Regs::from_slice(&[
            result,
            self.set(if signed { cond::OVERFLOW } else { cond::BELOW }),
        ])
    }

    pub(super) fn integer_intrinsic(
        &mut self,
        which: Intrinsic,
        bits: u32,
        arguments: &[Value],
    ) -> Option<Regs> {
        use Intrinsic::*;
        if let Some((op, signed)) = which.checked_operation() {
            return Some(self.checked(op, signed, (bits / 8) as u8, arguments[0], arguments[1]));
        }
        let (x, size) = (self.reg(arguments[0]), size_of(bits));
        let reg = match which {
            CtPop => self.def_below(Inst::new(Op::Popcnt, size).b(x), 7),
            Ctlz | Cttz => {
                let may_be_zero = self.known(arguments[1]) == Some(0);
                self.count_zeros(which == Ctlz, bits, x, may_be_zero)
            }
            BSwap if bits == 16 => self.one_imm(Op::RolI, 2, x, 8),
            BSwap => self.one(Op::Bswap, size, x),
            FShl | FShr => self.rotate(which == FShl, bits, x, arguments[2]),
            Abs => {
                let negated = self.one(Op::Neg, size, x);
                self.def(Inst::new(Op::Cmov, size).a(negated).b(x).cond(cond::SIGN))
            }
            _ => return None,
        };
        Some(Regs::from_slice(&[reg]))
    }
}
