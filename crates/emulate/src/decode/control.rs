//! Decodes branches, calls and the instructions that manage the stack.

use super::{Decoder, Symbol, require, unknown};
use crate::instruction::{Call, Op, Passed};
use crate::types::{Space, Type};
use crate::{Error, Result};

impl Decoder<'_, '_> {
    pub(super) fn control(&mut self, name: &str) -> Result<Op> {
        self.ignore(&["uni"]);
        Ok(match name {
            "bra" => Op::Branch(self.scope.use_label(self.tokens.take()?)),
            "brx" => {
                self.needs("idx")?;
                self.input(Type::B32)?;
                Op::BranchIndexed(self.scope.use_label(self.tokens.take()?))
            }
            "call" => Op::Call(Box::new(self.call()?)),
            "ret" => Op::Return,
            "exit" => Op::Exit,
            "trap" => Op::Trap,
            "alloca" => {
                let ty = self.next_type()?;
                self.operands(ty, &[ty])?;
                let align = if self.has_operand() {
                    self.tokens.integer()?
                } else {
                    8
                };
                require(align.is_power_of_two() && align <= 1 << 23, "bad alignment")?;
                self.inputs.push(self.scope.constant(align));
                Op::Allocate
            }
            "stacksave" => {
                let ty = self.next_type()?;
                self.output(ty).map(|()| Op::SaveStack)?
            }
            "stackrestore" => {
                let ty = self.next_type()?;
                self.input(ty).map(|()| Op::RestoreStack)?
            }
            _ => return unknown(),
        })
    }

    fn call(&mut self) -> Result<Call> {
        let results = self.passed_list()?;
        let is_indirect = matches!(
            self.scope.lookup(self.tokens.peek())?,
            Symbol::Register { .. }
        );
        let callee = self.source(Type::B64)?;
        self.separator()?;
        let arguments = self.passed_list()?;
        if is_indirect {
            let prototype = self.scope.lookup(self.tokens.take()?)?;
            require(
                matches!(prototype, Symbol::Prototype),
                "an indirect call needs a prototype",
            )?;
        }
        Ok(Call {
            callee,
            arguments,
            results,
        })
    }

    fn passed_list(&mut self) -> Result<Vec<Passed>> {
        let mut list = Vec::new();
        if !self.tokens.eat("(") {
            return Ok(list);
        }
        while !self.tokens.eat(")") {
            list.push(if self.tokens.at_number() {
                Passed::Cell(self.source(Type::B64)?)
            } else {
                match self.scope.lookup(self.tokens.take()?)? {
                    Symbol::Register { slot, .. } => Passed::Cell(slot),
                    Symbol::Frame {
                        space: Space::Param,
                        offset,
                        size,
                    } => Passed::Frame { offset, size },
                    _ => {
                        return Err(Error::unreadable(
                            "only registers and parameters can be passed",
                        ));
                    }
                }
            });
            self.separator()?;
        }
        self.separator().map(|()| list)
    }
}
