//! Loads, stores and atomic operations.

use super::emit::WORD;
use super::{Outcome, Regs, Selector};
use crate::form::Op;
use crate::inst::{Inst, Memory, RAX, cond, mark};
use crate::shape::{Kind, Shape};
use ferrocast_ir::{Op as Ir, Ordering, RmwOp, Value, sign_extend};
use ferrocast_mir::{Operand, Reg};

/// The bytes that the word at `at` of an integer has in memory, rounded up to one access.
fn word_bytes(bits: u32, at: u32) -> u8 {
    (bits - at * 64).min(64).div_ceil(8).next_power_of_two() as u8
}

fn marks_of(inst: &ferrocast_ir::Inst) -> u8 {
    let volatile = if inst.is_plain_access() {
        0
    } else {
        mark::VOLATILE
    };
    volatile | if inst.align() >= 16 { mark::ALIGNED } else { 0 }
}

/// Where each register of a vector starts, and how many bytes it holds.
fn extents(shape: Shape) -> impl Iterator<Item = (u32, u32)> {
    let starts = (0..shape.bytes()).step_by(shape.size.into());
    starts.map(move |start| (start, (shape.bytes() - start).min(shape.size.into())))
}

impl Selector<'_> {
    pub(super) fn load_word(&mut self, bytes: u8, memory: Memory, marks: u8) -> Reg {
        let inst = match bytes {
            1 => Inst::new(Op::Movzb, 4),
            2 => Inst::new(Op::Movzw, 4),
            _ => Inst::new(Op::Mov, bytes),
        };
        self.def_below(inst.at(memory).marked(marks), u32::from(bytes) * 8)
    }

    /// Reads exactly this many bytes, which fit one register.
    pub(super) fn load_bytes(&mut self, bytes: u32, memory: Memory, marks: u8) -> Reg {
        let first = 1u32 << bytes.ilog2();
        let load = |op, size| Inst::new(op, size).at(memory).marked(marks);
        let low = match first {
            1 | 2 => {
                let word = self.load_word(first as u8, memory, marks);
                self.one(Op::Movd, 16, word)
            }
            4 => self.def(load(Op::Movss, 16)),
            8 => self.def(load(Op::Movsd, 16)),
            _ => self.def(load(Op::Movups, first as u8)),
        };
        if first == bytes {
            return low;
        }
        let high = self.load_bytes(bytes - first, memory.plus(first), marks);
        self.join(low, high, first as u8)
    }

    pub(super) fn store_bytes(&mut self, reg: Reg, bytes: u32, memory: Memory, marks: u8) {
        let first = 1u32 << bytes.ilog2();
        let store = match first {
            1 | 2 => Inst::new(Op::MovM, first as u8).a(self.lane_to_word(reg, first as u8, 0)),
            4 => Inst::new(Op::MovssM, 16).a(reg),
            8 => Inst::new(Op::MovsdM, 16).a(reg),
            _ => Inst::new(Op::MovupsM, first as u8).a(reg),
        };
        self.put(store.at(memory).marked(marks));
        if first < bytes {
            let rest = self.bytes_from(reg, first, first);
            self.store_bytes(rest, bytes - first, memory.plus(first), marks);
        }
    }

    pub(super) fn load_leaf(&mut self, kind: Kind, memory: Memory, marks: u8) -> Regs {
        match kind {
            Kind::Int(bits) => (0..bits.div_ceil(64))
                .map(|at| self.load_word(word_bytes(bits, at), memory.plus(at * 8), marks))
                .collect(),
            Kind::Float(bytes) => Regs::from_slice(&[self.load_bytes(bytes.into(), memory, marks)]),
            Kind::Vector(shape) => extents(shape)
                .map(|(start, bytes)| self.load_bytes(bytes, memory.plus(start), marks))
                .collect(),
            Kind::Mask(count) => {
                let words = self.load_leaf(Kind::Int(count), memory, marks);
                self.mask_of_words(self.usual_mask(count), &words)
            }
            _ => Regs::new(),
        }
    }

    pub(super) fn store_leaf(&mut self, kind: Kind, regs: &[Reg], memory: Memory, marks: u8) {
        match kind {
            Kind::Int(bits) => {
                for (at, &reg) in (0..).zip(regs) {
                    let store = Inst::new(Op::MovM, word_bytes(bits, at)).a(reg);
                    self.put(store.at(memory.plus(at * 8)).marked(marks));
                }
            }
            Kind::Float(bytes) => self.store_bytes(regs[0], bytes.into(), memory, marks),
            Kind::Vector(shape) => {
                for ((start, bytes), &reg) in extents(shape).zip(regs) {
                    self.store_bytes(reg, bytes, memory.plus(start), marks);
                }
            }
            Kind::Mask(count) => {
                let words = self.words_of_mask(self.usual_mask(count), regs);
                self.store_leaf(Kind::Int(count), &words, memory, marks);
            }
            _ => {}
        }
    }

    /// Where a loaded value can still be read.
    pub(super) fn memory_of(&mut self, value: Value) -> Option<Memory> {
        let [pointer] = self.made_by(value, Ir::Load)?;
        let is_current = self.records[value.index()].epoch == self.epoch;
        (is_current && self.body[value].is_plain_access()).then(|| self.address(pointer))
    }

    fn check_access(&mut self, access: Value, kind: Kind) -> Outcome {
        let inst = self.body[access];
        let is_indivisible = match kind {
            Kind::List => return Err(self.unsupported(access)),
            Kind::Vector(shape) => {
                matches!(shape.bytes(), 2 | 4 | 8) && inst.align() >= shape.bytes().into()
            }
            _ => true,
        };
        match is_indivisible || inst.access().ordering == Ordering::NotAtomic {
            true => Ok(()),
            false => {
                Err("an atomic access must be of at most 8 bytes and aligned to its size".into())
            }
        }
    }

    pub(super) fn load(&mut self, load: Value) -> Outcome {
        let kind = self.kind_of(load);
        self.check_access(load, kind)?;
        let memory = self.address(self.body.address(load));
        let regs = self.load_leaf(kind, memory, marks_of(&self.body[load]));
        self.define(load, &regs);
        Ok(())
    }

    pub(super) fn store(&mut self, store: Value) -> Outcome {
        let (inst, value) = (self.body[store], self.body.operand(store, 0));
        let (kind, marks) = (self.kind_of(value), marks_of(&inst));
        self.check_access(store, kind)?;
        let memory = self.address(self.body.address(store));
        let bytes = match kind {
            Kind::Int(bits @ ..=64) => word_bytes(bits, 0),
            Kind::Float(bytes @ ..=8) => bytes,
            _ => 0,
        };
        let number = self.plain_bits(value).filter(|_| bytes != 0);
        let number = number.map(|bits| sign_extend(bits, u32::from(bytes) * 8));
        if let Some(Ok(number)) = number.map(i32::try_from) {
            self.put(
                Inst::new(Op::MovI, bytes)
                    .at(memory)
                    .imm(number.into())
                    .marked(marks),
            );
        } else {
            let regs = self.regs(value);
            self.store_leaf(kind, &regs, memory, marks);
        }
        if inst.access().ordering == Ordering::SeqCst {
            self.put(Inst::new(Op::Mfence, 0));
        }
        Ok(())
    }

    pub(super) fn atomic(&mut self, value: Value) -> Outcome {
        let (inst, operands) = (self.body[value], self.body.operands(value));
        if inst.op == Ir::Fence {
            let is_full = inst.access().ordering == Ordering::SeqCst;
            self.put(Inst::new(if is_full { Op::Mfence } else { Op::Opaque }, 0));
            return Ok(());
        }
        let size = (self.bits_of(operands[1]) / 8) as u8;
        let (memory, first) = (self.address(operands[0]), self.reg(operands[1]));
        let locked = |op| Inst::new(op, size).at(memory).marked(mark::LOCK);
        if inst.op == Ir::CmpXchg {
            let (new, old) = (self.reg(operands[2]), self.new_reg(WORD));
            let fixed = [
                Operand::read(first).fixed(RAX),
                Operand::write(old).fixed(RAX),
            ];
            self.put_with(locked(Op::Cmpxchg).a(new), &fixed);
            let swapped = self.set(cond::EQUAL);
            self.define(value, &[old, swapped]);
            return Ok(());
        }
        let old = self.def(match inst.access().operation {
            RmwOp::Add => locked(Op::Xadd).a(first),
            _ => Inst::new(Op::Xchg, size).at(memory).a(first),
        });
        self.define(value, &[old]);
        Ok(())
    }
}
