//! Puts constants in registers. What is undefined is zero.

use super::emit::{WORD, class_of};
use super::{Regs, Selector};
use crate::code::{Constant, GENERAL, MASK};
use crate::form::Op;
use crate::inst::{Base, Inst, Memory, mark};
use crate::shape::{Kind, Shape};
use ferrocast_ir::{Const, ConstKind, Value, sign_extend};
use ferrocast_mir::{Label, Reg};
use smallvec::SmallVec;

impl Selector<'_> {
    /// The bits of a scalar constant that is a plain number.
    pub(super) fn plain_bits(&self, value: Value) -> Option<u128> {
        match *self.module.const_kind(value)? {
            ConstKind::Int(bits) | ConstKind::Float(bits) => Some(bits),
            ConstKind::Zero | ConstKind::Undef | ConstKind::Poison => Some(0),
            _ => None,
        }
    }

    /// A scalar constant of at most 64 bits, with its sign; but a true `i1` is 1.
    pub(super) fn known(&mut self, value: Value) -> Option<i64> {
        let bits = self.plain_bits(value)?;
        match self.kind_of(value) {
            Kind::Int(1) => Some(bits as i64),
            Kind::Int(width @ ..=64) => Some(sign_extend(bits, width) as i64),
            _ => None,
        }
    }

    /// The same if it fits an instruction.
    pub(super) fn immediate(&mut self, value: Value) -> Option<i64> {
        self.known(value)
            .filter(|&number| i32::try_from(number).is_ok())
    }

    pub(super) fn number(&mut self, number: i64) -> Reg {
        let inst = Inst::new(Op::Number, 8)
            .imm(number)
            .marked(mark::REPEATABLE);
        let is_short = number >> 32 == 0 || number >> 31 == -1;
        let reg = if is_short {
            self.def(inst)
        } else {
            self.invariant(inst)
        };
        self.zeros_from[reg.index()] = 64 - number.leading_zeros() as u8;
        reg
    }

    /// The result of an instruction that reads no register and leaves the flags alone. A few of
    /// each bank are made before the loop at hand.
    pub(super) fn invariant(&mut self, inst: Inst) -> Reg {
        let (inst, class) = (inst.marked(mark::REPEATABLE), class_of(&inst));
        let Some(above) = self.before_loop else {
            return if class == WORD {
                self.def(inst)
            } else {
                self.def_once(inst)
            };
        };
        // The key differs from any that the block above makes for itself.
        let key = (inst, Label(!above.0));
        if let Some(&reg) = self.shared.get(&key) {
            return reg;
        }
        let most = match class.bank {
            GENERAL | MASK => 4,
            _ if self.has_masks => 16,
            _ => 7,
        };
        let hoisted = self.hoisted.entry((above, class.bank)).or_default();
        if *hoisted == most {
            return self.def_once(inst);
        }
        *hoisted += 1;
        self.def_before_loop(inst, above)
    }

    /// Makes an instruction that leaves the flags alone at the end of the block above a loop.
    pub(super) fn def_before_loop(&mut self, inst: Inst, above: Label) -> Reg {
        let key = (inst, Label(!above.0));
        if let Some(&reg) = self.shared.get(&key) {
            return reg;
        }
        let reg = self.new_reg(class_of(&inst));
        let block = &mut self.code.blocks[above.index()];
        let ends_in_pair = block.last().is_some_and(|last| last.op == Op::Branch);
        block.insert(block.len() - 1 - usize::from(ends_in_pair), inst.d(reg));
        self.shared.insert(key, reg);
        reg
    }

    pub(super) fn zeros(&mut self, size: u8) -> Reg {
        self.invariant(Inst::new(Op::Zeros, size))
    }

    /// A vector register of 16, 32 or 64 bytes.
    pub(super) fn bytes(&mut self, given: &[u8]) -> Reg {
        let size = given.len() as u8;
        if given.iter().all(|&byte| byte == 0) {
            return self.zeros(size);
        }
        if given.iter().all(|&byte| byte == 0xff) && size <= self.widest {
            return self.invariant(Inst::new(Op::Ones, size));
        }
        let memory = self.pooled(given);
        self.invariant(Inst::new(Op::Movups, size).at(memory).marked(mark::ALIGNED))
    }

    /// Where these bytes are among the module's constants.
    pub(super) fn pooled(&mut self, given: &[u8]) -> Memory {
        let (mut bytes, size) = ([0; 64], given.len() as u8);
        bytes[..given.len()].copy_from_slice(given);
        let constants = &mut self.code.constants;
        let number = *self
            .constant_numbers
            .entry((bytes, size))
            .or_insert_with(|| {
                constants.push(Constant { bytes, size });
                constants.len() as u32 - 1
            });
        Memory::at(Base::Constant(number))
    }

    /// A register whose lanes are what `lane` gives for their numbers.
    pub(super) fn lanes_of(&mut self, shape: Shape, lane: impl Fn(usize) -> u64) -> Reg {
        let (mut bytes, width) = ([0; 64 + 8], usize::from(shape.lane));
        for at in 0..shape.per_part() {
            bytes[at * width..][..8].copy_from_slice(&lane(at).to_le_bytes());
        }
        self.bytes(&bytes[..shape.size.into()])
    }

    pub(super) fn splat(&mut self, shape: Shape, bits: u64) -> Reg {
        self.lanes_of(shape, |_| bits)
    }

    pub(super) fn constant_lane(&mut self, vector: Const, at: u32) -> Value {
        self.module
            .member(vector, at.into())
            .expect("expressions were expanded")
            .into()
    }

    fn constant_vector(&mut self, constant: Const, shape: Shape) -> Regs {
        let value = Value::from(constant);
        if let Some(bits) = self.plain_bits(value).or(self.module.as_splat_bits(value)) {
            return Regs::from_elem(self.splat(shape, bits as u64), shape.parts());
        }
        let lanes: SmallVec<[Value; 16]> = (0..shape.count)
            .map(|at| self.constant_lane(constant, at))
            .collect();
        let part = |lanes: &[Value]| {
            let bits = lanes
                .iter()
                .map(|&lane| self.plain_bits(lane).map(|bits| bits as u64));
            match bits.collect::<Option<SmallVec<[u64; 16]>>>() {
                Some(bits) => self.lanes_of(shape, |at| bits.get(at).copied().unwrap_or(0)),
                None => self.build_part(shape, None, lanes),
            }
        };
        lanes.chunks(shape.per_part()).map(part).collect()
    }

    /// Constants nest no deeper than the readers allow.
    pub(super) fn constant(&mut self, constant: Const) -> Regs {
        let (value, ty) = (Value::from(constant), self.module.constants[constant].ty);
        let reg = match (self.kind(ty), self.plain_bits(value)) {
            (Kind::Vector(shape), _) => return self.constant_vector(constant, shape),
            (Kind::List, _) => {
                let mut regs = Regs::new();
                for at in 0..self.module.types.member_count(ty).unwrap_or(0) {
                    let member = self.constant_lane(constant, at as u32);
                    regs.extend(self.regs(member));
                }
                return regs;
            }
            (Kind::Float(_), Some(bits)) => self.bytes(&bits.to_le_bytes()),
            (Kind::Int(..=64), Some(bits)) => self.number(bits as i64),
            (Kind::Int(width), Some(bits)) => {
                let word = |at: u32| bits.checked_shr(at * 64).unwrap_or(0) as i64;
                return (0..width.div_ceil(64))
                    .map(|at| self.number(word(at)))
                    .collect();
            }
            _ => match self.module.constants[constant].kind {
                ConstKind::WideInt(words) => {
                    let words = self.module.constants[words].to_vec();
                    return words
                        .into_iter()
                        .map(|word| self.number(word as i64))
                        .collect();
                }
                ConstKind::Global(id)
                | ConstKind::NoCfi(id)
                | ConstKind::DsoLocalEquivalent(id) => self.global_address(id),
                _ => {
                    self.failure = Some("this kind of constant is not supported on x86-64".into());
                    self.new_reg(WORD)
                }
            },
        };
        Regs::from_slice(&[reg])
    }
}
