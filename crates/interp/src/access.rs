//! Checked reads and writes of memory.

use crate::float::{self, Extreme};
use crate::memory::{Byte, Role};
use crate::{Datum, Interpreter, Result, Scalar, State, undefined, unsupported};
use dashu_int::IBig;
use ferrocast_ir::{Inst, Op, RmwOp, Type};
use rustc_apfloat::Round;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    Read,
    Write,
    /// A promise that the bytes can be accessed.
    Promise,
}

impl Interpreter<'_> {
    /// Checks a value that control flow or an address depends on.
    pub(crate) fn rely_on(&mut self, value: &Scalar, role: &str) -> Result<()> {
        match value.state {
            State::Poison => return undefined(format!("{role} is poison")),
            State::Undef => return undefined(format!("{role} is undef")),
            State::Chosen => self.followed_a_choice = true,
            _ => {}
        }
        Ok(())
    }

    pub(crate) fn access(
        &mut self,
        pointer: &Datum,
        size: u64,
        align: u64,
        purpose: Use,
    ) -> Result<&mut [Byte]> {
        if size == 0 {
            return Ok(&mut []);
        }
        self.rely_on(pointer.first(), "an address")?;
        let bad = |why: &str| {
            let verb = if purpose == Use::Write {
                "write"
            } else {
                "read"
            };
            undefined(format!("a {size}-byte {verb} {why}"))
        };
        let Some((object, offset)) = self.locate(pointer.first(), self.space(pointer.ty)) else {
            return bad(&format!(
                "at address {:#x}, where no object is",
                pointer.first().low()
            ));
        };
        let object = &mut self.memory[object];
        match object.role {
            Role::Freed => bad("of an object outside its lifetime"),
            // A dormant object holds poison, and may be read.
            Role::Dormant if purpose != Use::Read => bad("of an object outside its lifetime"),
            Role::Constant if purpose == Use::Write => bad("of a constant"),
            Role::External => unsupported("variables that are defined in another module"),
            _ if offset < 0 || offset + i128::from(size) > object.size.into() => bad(&format!(
                "at offset {offset} of an object of {} bytes",
                object.size
            )),
            _ if pointer.first().low() & u128::from(align - 1) != 0 => {
                bad(&format!("at offset {offset} is not aligned to {align}"))
            }
            _ => Ok(&mut object.bytes[offset as usize..][..size as usize]),
        }
    }

    pub(crate) fn load(&mut self, ty: Type, pointer: &Datum, align: u64) -> Result<Datum> {
        let shape = self.shape(ty)?;
        Ok(shape.decode(ty, self.access(pointer, shape.size, align, Use::Read)?))
    }

    pub(crate) fn store(&mut self, value: &Datum, pointer: &Datum, align: u64) -> Result<()> {
        let shape = self.shape(value.ty)?;
        shape.encode(
            &value.lanes,
            self.access(pointer, shape.size, align, Use::Write)?,
        );
        Ok(())
    }

    /// Threads take turns, so a plain read and write is atomic. A weak exchange never fails.
    pub(crate) fn atomic(&mut self, inst: &Inst, operands: &[Datum]) -> Result<Datum> {
        let (pointer, operand) = (&operands[0], &operands[1]);
        let mut old = self.load(operand.ty, pointer, inst.align())?;
        if inst.op == Op::CmpXchg {
            let equal = Scalar::new(old.first().bits == operand.first().bits);
            let equal = equal
                .depending_on(old.first())
                .depending_on(operand.first());
            self.rely_on(&equal, "the comparison of a cmpxchg")?;
            self.store(
                if equal.is_true() { &operands[2] } else { &old },
                pointer,
                inst.align(),
            )?;
            old.lanes.push(equal);
            return Ok(Datum { ty: inst.ty, ..old });
        }
        let pairs = old.lanes.iter().zip(&operand.lanes);
        let lanes =
            pairs.map(|(old, new)| self.modify(inst.access().operation, operand.ty, old, new));
        let new = Datum {
            ty: operand.ty,
            lanes: lanes.collect::<Result<_>>()?,
        };
        self.store(&new, pointer, inst.align())?;
        Ok(old)
    }

    fn modify(&self, operation: RmwOp, ty: Type, old: &Scalar, operand: &Scalar) -> Result<Scalar> {
        let (width, a, b) = (self.width(ty), &old.bits, &operand.bits);
        let arithmetic = |op| {
            Ok(float::arithmetic(
                op,
                self.format(ty)?,
                old,
                operand,
                Round::NearestTiesToEven,
            ))
        };
        let extreme = |kind, largest| {
            Ok(float::extreme(
                kind,
                largest,
                self.format(ty)?,
                old,
                operand,
            ))
        };
        let exact = match operation {
            RmwOp::Xchg => return Ok(operand.clone()),
            RmwOp::FAdd => return arithmetic(Op::FAdd),
            RmwOp::FSub => return arithmetic(Op::FSub),
            RmwOp::FMax => return extreme(Extreme::Num, true),
            RmwOp::FMin => return extreme(Extreme::Num, false),
            RmwOp::FMaximum => return extreme(Extreme::KeepNan, true),
            RmwOp::FMinimum => return extreme(Extreme::KeepNan, false),
            RmwOp::Add => a + b,
            RmwOp::Sub => a - b,
            RmwOp::And => a & b,
            RmwOp::Nand => !(a & b),
            RmwOp::Or => a | b,
            RmwOp::Xor => a ^ b,
            RmwOp::Max => old.signed(width).max(operand.signed(width)),
            RmwOp::Min => old.signed(width).min(operand.signed(width)),
            RmwOp::UMax => a.max(b).clone(),
            RmwOp::UMin => a.min(b).clone(),
            RmwOp::UIncWrap if a >= b => IBig::ZERO,
            RmwOp::UIncWrap => a + 1,
            RmwOp::UDecWrap if a.is_zero() || a > b => b.clone(),
            RmwOp::UDecWrap => a - 1,
            RmwOp::USubCond if a < b => a.clone(),
            RmwOp::USubCond | RmwOp::USubSat => (a - b).max(IBig::ZERO),
        };
        Ok(Scalar::wrapped(exact, width)
            .depending_on(old)
            .depending_on(operand))
    }
}
