//! Takes single lanes out of vectors, and puts them in.

use super::picks::{Pick, Picks};
use super::{Outcome, Regs, Selector};
use crate::form::Op;
use crate::inst::{Base, Inst, Memory};
use crate::shape::{Kind, Shape};
use ferrocast_ir::{Op as Ir, POISON_LANE, Type, Value};
use ferrocast_mir::Reg;
use ferrocast_target::x86::Features;
use smallvec::SmallVec;

/// Scalars for the lanes of a vector; [`Value::NONE`] leaves one as it is.
type Lanes = SmallVec<[Value; 16]>;

impl Selector<'_> {
    /// A lane in a general register, with anything above it.
    pub(super) fn lane_to_word(&mut self, reg: Reg, lane: u8, at: u32) -> Reg {
        let start = at * u32::from(lane);
        let (block, at) = (
            self.bytes_from(reg, start & !15, 16),
            start % 16 / u32::from(lane),
        );
        let take = |op, reg| Inst::new(op, 16).a(reg);
        match (lane, at, self.has(Features::SSE41)) {
            (2, ..) => self.def_below(Inst::new(Op::Pextrw, 16).b(block).imm(at.into()), 16),
            (1, _, true) | (_, 1.., true) => self.def_below(
                take(Op::Pextrb.for_lane(lane), block).imm(at.into()),
                u32::from(lane) * 8,
            ),
            _ => {
                let first = self.bytes_from(block, start % 16, lane.into());
                self.def_below(
                    take(if lane == 8 { Op::MovqOut } else { Op::MovdOut }, first),
                    u32::from(lane.max(4)) * 8,
                )
            }
        }
    }

    /// A scalar in the register that a lane is made from. A boolean fills its word.
    fn lane_source(&mut self, scalar: Value) -> Reg {
        if self.ty(scalar) == Type::I1 {
            self.extended(scalar, true, 8)
        } else {
            self.reg(scalar)
        }
    }

    fn in_first_lane(&mut self, scalar: Value, lane: u8) -> Reg {
        match (self.lane_source(scalar), self.kind_of(scalar)) {
            (reg, Kind::Float(_)) => reg,
            (word, _) => self.word_to_vector(word, lane),
        }
    }

    /// One register with a scalar in every lane.
    pub(super) fn broadcast(&mut self, shape: Shape, scalar: Value) -> Reg {
        let is_boolean = self.ty(scalar) == Type::I1;
        if self.has(Features::AVX2)
            && !is_boolean
            && let Some(memory) = self.memory_of(scalar)
        {
            return self
                .def(Inst::new(Op::Vpbroadcastb.for_lane(shape.lane), shape.size).at(memory));
        }
        if self.has_masks && matches!(self.kind_of(scalar), Kind::Int(_)) {
            let word = self.lane_source(scalar);
            return self.one(Op::VpbroadcastbG.for_lane(shape.lane), shape.size, word);
        }
        let first = self.in_first_lane(scalar, shape.lane);
        self.arrange(Picks::new(shape.lane, shape.size, |_| Pick::new(first, 0)))
    }

    /// The scalar that a shuffle of an insertion puts in every lane.
    pub(super) fn splatted(&self, value: Value) -> Option<Value> {
        let [source, _] = self.made_by(value, Ir::ShuffleVector)?;
        let [_, scalar, index] = self.made_by(source, Ir::InsertElement)?;
        let (index, count) = (
            self.module.as_int(index)?,
            self.module.types.lanes(self.ty(source))?,
        );
        let mut mask = self.module.indices[self.body[value].indices()].iter();
        (index < count.into() && mask.all(|&lane| lane == POISON_LANE || index == lane.into()))
            .then_some(scalar)
    }

    fn insert_in_block(&mut self, block: Reg, lane: u8, at: usize, scalar: Value) -> Reg {
        let (op, has_all) = (Op::Pinsrb.for_lane(lane), self.has(Features::SSE41));
        match self.kind_of(scalar) {
            Kind::Int(_) if has_all || lane == 2 => {
                let word = self.lane_source(scalar);
                self.two_imm(op, 16, [block, word], at as u8)
            }
            Kind::Float(4) if has_all => {
                let float = self.reg(scalar);
                self.two_imm(Op::Insertps, 16, [block, float], (at as u8) << 4)
            }
            _ => {
                let first = self.in_first_lane(scalar, lane);
                self.arrange(Picks::new(lane, 16, |place| {
                    if place == at {
                        Pick::new(first, 0)
                    } else {
                        Pick::new(block, place)
                    }
                }))
            }
        }
    }

    fn build_block(&mut self, lane: u8, old: Option<Reg>, lanes: &[Value]) -> Reg {
        if old.is_none() && !self.has(Features::SSE41) && !lanes.contains(&Value::NONE) {
            let pieces: Regs = lanes
                .iter()
                .map(|&scalar| self.in_first_lane(scalar, lane))
                .collect();
            return self.regroup(&pieces, 16, lane, 16)[0];
        }
        let mut block = old;
        for (at, &scalar) in lanes
            .iter()
            .enumerate()
            .filter(|(_, scalar)| **scalar != Value::NONE)
        {
            block = Some(match block {
                None if at == 0 => self.in_first_lane(scalar, lane),
                _ => {
                    let old = block.unwrap_or_else(|| self.zeros(16));
                    self.insert_in_block(old, lane, at, scalar)
                }
            });
        }
        block.unwrap_or_else(|| self.zeros(16))
    }

    /// One register of a vector. Without `old`, the lanes that are not given hold anything.
    pub(super) fn build_part(&mut self, shape: Shape, old: Option<Reg>, lanes: &[Value]) -> Reg {
        let old = old.filter(|_| lanes.contains(&Value::NONE));
        let mut given = lanes
            .iter()
            .copied()
            .filter(|&scalar| scalar != Value::NONE);
        let Some(first) = given.next() else {
            return old.unwrap_or_else(|| self.zeros(shape.size));
        };
        let is_beyond_block = lanes
            .iter()
            .skip(usize::from(16 / shape.lane))
            .any(|&scalar| scalar != Value::NONE);
        if given.clone().all(|other| other == first)
            && (is_beyond_block || old.is_none() && given.next().is_some())
        {
            let all = self.broadcast(shape, first);
            let Some(old) = old else { return all };
            let pick = |at| {
                lanes.get(at).map_or(Pick::ANY, |&scalar| {
                    Pick::new(if scalar == first { all } else { old }, at)
                })
            };
            return self.arrange(Picks::new(shape.lane, shape.size, pick));
        }
        let mut blocks = Picks::new(16, shape.size, |_| Pick::ANY);
        for (at, own) in lanes.chunks(usize::from(16 / shape.lane)).enumerate() {
            blocks.all[at] = if own.iter().all(|&scalar| scalar == Value::NONE) {
                old.map_or(Pick::ANY, |old| Pick::new(old, at))
            } else {
                let old = old
                    .filter(|_| own.contains(&Value::NONE))
                    .map(|old| self.bytes_from(old, at as u32 * 16, 16));
                Pick::new(self.build_block(shape.lane, old, own), 0)
            };
        }
        self.arrange(blocks)
    }

    /// Lets an insertion do the work of the one before it, if nothing else reads that.
    pub(super) fn absorb_insertion(&mut self, value: Value) {
        let source = self.body.operand(value, 0);
        let is_fixed = |value| {
            self.body.is(value, Ir::InsertElement)
                && self.module.as_int(self.body.operand(value, 2)).is_some()
        };
        if is_fixed(value)
            && is_fixed(source)
            && self.uses[source.index()] == 1
            && self.homes[source.index()] == self.homes[value.index()]
        {
            self.records[source.index()].is_absorbed = self.kind_of(value).is_packed();
        }
    }

    /// The vector that a chain of insertions starts from, and what the chain puts in.
    pub(super) fn inserted_lanes(&self, mut value: Value, count: u32) -> (Value, Lanes) {
        let mut lanes = Lanes::from_elem(Value::NONE, count as usize);
        while let Some([source, scalar, index]) = self.made_by(value, Ir::InsertElement)
            && let Some(index) = self.module.as_int(index)
        {
            if let Some(lane @ &mut Value::NONE) = lanes.get_mut(index.min(count.into()) as usize) {
                *lane = scalar;
            }
            value = source;
            if !self
                .records
                .get(source.index())
                .is_some_and(|record| record.is_absorbed)
            {
                break;
            }
        }
        (value, lanes)
    }

    /// Stores a vector on the stack. Gives where it is, and where the lane at `index` is.
    fn in_memory(&mut self, shape: Shape, regs: &[Reg], index: Value) -> Outcome<[Memory; 2]> {
        let bytes = shape.bytes().next_power_of_two();
        if self.scratch.1 < bytes {
            self.scratch = (self.new_slot(bytes.into(), 16)?, bytes);
        }
        let start = Memory::at(Base::Local).plus(self.scratch.0);
        self.store_leaf(Kind::Vector(shape), regs, start, 0);
        let bits = self
            .bits_of(index)
            .min(shape.count.next_power_of_two().ilog2());
        let index = self.reg(index);
        let index = self.one_imm(Op::AndI, 4, index, (1 << bits) - 1);
        Ok([
            start,
            Memory {
                index,
                scale: shape.lane.ilog2() as u8,
                ..start
            },
        ])
    }

    /// A vector's registers; those of a mask have lanes of all ones or all zeros.
    fn as_lanes(&mut self, vector: Value) -> Option<(Shape, Regs)> {
        match self.kind_of(vector) {
            Kind::Vector(shape) => Some((shape, self.regs(vector))),
            Kind::Mask(count) => {
                let shape = self.natural_mask(&[vector], count);
                Some((shape, self.mask_as_lanes(vector, shape)))
            }
            _ => None,
        }
    }

    /// `None` if the index is no constant. One that is out of range gives poison, for which any lane does.
    fn fixed_index(&self, vector: Value, index: Value) -> Option<u32> {
        let count = self.module.types.lanes(self.ty(vector))?;
        Some((self.module.as_int(index)? % u128::from(count)) as u32)
    }

    fn fixed_lane(&mut self, vector: Value, shape: Shape, at: u32, kind: Kind) -> Reg {
        let (start, size) = (at * u32::from(shape.lane), u32::from(shape.size));
        if let Some([words]) = self.made_by(vector, Ir::BitCast)
            && kind == Kind::Int(64)
            && matches!(self.kind_of(words), Kind::Int(_))
        {
            return self.regs(words)[at as usize];
        }
        if start > 0
            && let Some(memory) = self.memory_of(vector)
        {
            return self.load_leaf(kind, memory.plus(start), 0)[0];
        }
        let reg = if vector.is_local() {
            self.store[self.span(vector)][(start / size) as usize]
        } else {
            self.regs(vector)[(start / size) as usize]
        };
        match kind {
            Kind::Float(lane) => self.bytes_from(reg, start % size, lane.into()),
            _ => self.lane_to_word(reg, shape.lane, at % shape.per_part() as u32),
        }
    }

    pub(super) fn extract_element(&mut self, value: Value) -> Outcome {
        let ([vector, index], kind) = (
            [0, 1].map(|at| self.body.operand(value, at)),
            self.kind_of(value),
        );
        let reg = match (self.kind_of(vector), self.fixed_index(vector, index)) {
            (Kind::Vector(shape), Some(at)) => self.fixed_lane(vector, shape, at, kind),
            (Kind::Mask(count), Some(at)) => {
                let shape = self.natural_mask(&[vector], count);
                let (part, bit) = (
                    self.mask_regs(vector, shape)[at as usize / shape.per_part()],
                    at as usize % shape.per_part(),
                );
                let word = self.words_of_mask(Shape::filling(shape.lane, shape.size), &[part])[0];
                if bit == 0 {
                    word
                } else {
                    self.one_imm(Op::ShrI, 8, word, bit as u8)
                }
            }
            (_, Some(at)) => return self.extract_member(value, vector, &[at]),
            (_, None) => {
                let (shape, regs) = self
                    .as_lanes(vector)
                    .ok_or_else(|| self.unsupported(value))?;
                let place = self.in_memory(shape, &regs, index)?[1];
                self.load_leaf(kind, place, 0)[0]
            }
        };
        let reg = if kind == Kind::Int(1) {
            self.low_bit(reg)
        } else {
            reg
        };
        self.define(value, &[reg]);
        Ok(())
    }

    pub(super) fn insert_element(&mut self, value: Value) -> Outcome {
        if self.records[value.index()].is_absorbed {
            return Ok(());
        }
        let [mut vector, scalar, index] = [0, 1, 2].map(|at| self.body.operand(value, at));
        let (fixed, mut lanes) = (self.fixed_index(value, index), Lanes::new());
        match (self.kind_of(value), fixed) {
            (Kind::List, Some(at)) => return self.insert_member(value, &[at]),
            (Kind::Vector(Shape { count, .. }) | Kind::Mask(count), Some(_)) => {
                (vector, lanes) = self.inserted_lanes(value, count)
            }
            _ => {}
        }
        let (shape, old) = self
            .as_lanes(vector)
            .ok_or_else(|| self.unsupported(value))?;
        let (is_mask, is_empty) = (
            self.ty(scalar) == Type::I1,
            self.module.is_undefined(vector),
        );
        let regs = if fixed.is_some() {
            // Every lane of a mask must be all ones or all zeros, even one that is undefined.
            let part =
                |(lanes, old)| self.build_part(shape, (is_mask || !is_empty).then_some(old), lanes);
            lanes.chunks(shape.per_part()).zip(old).map(part).collect()
        } else {
            let ([start, place], reg) = (
                self.in_memory(shape, &old, index)?,
                self.lane_source(scalar),
            );
            let kind = if is_mask {
                Kind::Int(shape.bits().into())
            } else {
                self.kind_of(scalar)
            };
            self.store_leaf(kind, &[reg], place, 0);
            self.load_leaf(Kind::Vector(shape), start, 0)
        };
        if is_mask {
            self.define_from_lanes(value, shape, regs)
        } else {
            self.define(value, &regs)
        }
        Ok(())
    }
}
