//! A function's own parameters and its result.

use super::{Fixed, check_convention, class_of, wide_mark};
use crate::convention::{Arguments, Piece, Place, VECTOR_ARGUMENTS, WORD_ARGUMENTS, result_units};
use crate::form::Op;
use crate::inst::{Base, Inst, Memory, RAX, RDI, mark};
use crate::select::emit::{WORD, vector};
use crate::select::{Outcome, Regs, Selector};
use ferrocast_ir::{AttributeKind, Intrinsic, Slot, Value};
use ferrocast_mir::Operand;

impl Selector<'_> {
    /// Takes the registers that no named parameter has, and stores them for `va_arg`.
    fn save_unnamed(&mut self, taken: Arguments, fixed: &mut Fixed) -> Outcome {
        let (words, area) = (WORD_ARGUMENTS.len() as u32, self.new_slot(176, 16)?);
        let store = |op, size, reg, offset| {
            Inst::new(op, size)
                .a(reg)
                .at(Memory::at(Base::Local).plus(area + offset))
        };
        for at in u32::from(taken.words)..words {
            let reg = self.new_reg(WORD);
            fixed.push(Operand::write(reg).fixed(WORD_ARGUMENTS[at as usize]));
            self.put(store(Op::MovM, 8, reg, 8 * at));
        }
        for unit in taken.vectors..VECTOR_ARGUMENTS {
            let reg = self.new_reg(vector(16));
            fixed.push(Operand::write(reg).fixed(unit));
            self.put(store(
                Op::MovupsM,
                16,
                reg,
                8 * words + 16 * u32::from(unit),
            ));
        }
        self.variadic = Some((taken, area));
        Ok(())
    }

    pub(in crate::select) fn parameters(&mut self) -> Outcome {
        let (global, body) = (&self.module[self.id], self.body);
        check_convention(global.function().expect("a function").convention)?;
        let (attributes, (result, _, is_variadic)) = (
            global.attributes,
            self.module
                .types
                .signature(global.value_type)
                .expect("a function"),
        );
        let (mut taken, mut fixed, mut marks) = (Arguments::new(is_variadic), Fixed::new(), 0);
        let result = self.leaves(result)?;
        if result_units(&self.pieces_of(&result)).is_none() {
            let address = self.new_reg(WORD);
            taken.place(Piece::Word);
            fixed.push(Operand::write(address).fixed(RDI));
            self.result_address = Some(address);
        }
        for (index, value) in body.parameters().enumerate() {
            if let Some((bytes, align)) = self.by_value(attributes, index)? {
                let memory = Memory::at(Base::Incoming).plus(taken.in_memory(bytes, align));
                let address = self.def(Inst::new(Op::Lea, 8).at(memory).marked(mark::REPEATABLE));
                self.define(value, &[address]);
                continue;
            }
            let leaves = self.leaves(self.ty(value))?;
            let (pieces, mut regs) = (self.pieces_of(&leaves), Regs::new());
            marks |= wide_mark(&pieces);
            for piece in pieces {
                regs.push(match self.place(&mut taken, attributes, index, piece) {
                    Place::Unit(unit) => {
                        let reg = self.new_reg(class_of(piece));
                        fixed.push(Operand::write(reg).fixed(unit));
                        reg
                    }
                    Place::Stack(offset) => {
                        let (op, size) = match piece {
                            Piece::Float => (Op::Movsd, 16),
                            Piece::Vector(bytes) => (Op::Movups, bytes),
                            _ => (Op::Mov, 8),
                        };
                        self.def(
                            Inst::new(op, size)
                                .at(Memory::at(Base::Incoming).plus(offset))
                                .marked(mark::REPEATABLE),
                        )
                    }
                });
            }
            if self
                .module
                .attributes
                .has_param(attributes, index, AttributeKind::StructRet)
            {
                self.result_address = Some(regs[0]);
            }
            self.incoming(
                value,
                &leaves,
                &regs,
                self.module
                    .attributes
                    .has_param(attributes, index, AttributeKind::ZeroExt),
            );
        }
        Self::check_stack(&taken)?;
        if is_variadic
            && body
                .instructions()
                .any(|value| self.module.intrinsic_of(body, value) == Some(Intrinsic::VaStart))
        {
            self.save_unnamed(taken, &mut fixed)?;
        }
        let entry = self
            .code
            .with_fixed(Inst::new(Op::Entry, 0).marked(marks), &fixed);
        self.code.blocks[self.label.index()].insert(0, entry);
        Ok(())
    }

    pub(in crate::select) fn ret(&mut self, value: Option<Value>) -> Outcome {
        let (mut fixed, mut marks) = (Fixed::new(), 0);
        if let Some(value) = value {
            let mut leaves = self.leaves(self.ty(value))?;
            let pieces = self.pieces_of(&leaves);
            if let Some(units) = result_units(&pieces) {
                let regs = self.outgoing(
                    value,
                    &leaves,
                    self.module[self.id].attributes,
                    Slot::Return,
                );
                fixed.extend(
                    regs.into_iter()
                        .zip(units)
                        .map(|(reg, unit)| Operand::read(reg).fixed(unit)),
                );
                marks = wide_mark(&pieces);
            } else {
                Self::lay_out(&mut leaves);
                let (regs, start, mut done) = (
                    self.regs(value),
                    Memory::at(Base::Reg(self.result_address.expect("a hidden parameter"))),
                    0,
                );
                for (kind, offset) in leaves {
                    let count = self.registers_of(kind).1;
                    self.store_leaf(
                        kind,
                        &regs[done..done + count],
                        start.plus(offset as u32),
                        0,
                    );
                    done += count;
                }
            }
        }
        fixed.extend(
            self.result_address
                .map(|address| Operand::read(address).fixed(RAX)),
        );
        self.put_with(Inst::new(Op::Return, 0).marked(marks), &fixed);
        Ok(())
    }
}
