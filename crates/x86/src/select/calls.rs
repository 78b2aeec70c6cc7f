//! Calls, and where the convention puts the values that they pass.

mod entry;

use super::emit::{WORD, vector};
use super::values::Leaves;
use super::{Outcome, Regs, Selector};
use crate::convention::{Arguments, Piece, Place, result_units, widest_passed};
use crate::form::Op;
use crate::frame::LARGEST;
use crate::inst::{Base, Inst, Memory, RAX, RCX, RDI, RSI, Reference, mark};
use crate::shape::{Kind, Shape};
use ferrocast_ir::{
    AttributeKind, AttributeList, Convention, Op as Ir, Slot, TailKind, Type, Value,
};
use ferrocast_mir::{Class, Operand, Reg};
use smallvec::SmallVec;

type Pieces = SmallVec<[Piece; 4]>;
type Fixed = SmallVec<[Operand; 16]>;

const SYSTEM_V: Convention = Convention(78);
/// Its functions keep more registers than ours do, so they can be called but not defined.
const COLD: Convention = Convention(9);
/// Takes the argument that is marked `nest`.
const R10: u8 = 10;
/// A longer `byval` argument is copied by `rep movsb`.
const LONGEST_UNROLLED: u64 = 256;

fn class_of(piece: Piece) -> Class {
    match piece {
        Piece::Float => vector(16),
        Piece::Vector(bytes) => vector(bytes),
        _ => WORD,
    }
}

fn wide_mark(pieces: &[Piece]) -> u8 {
    if pieces
        .iter()
        .any(|piece| matches!(piece, Piece::Vector(32..)))
    {
        mark::PASSES_WIDE
    } else {
        0
    }
}

fn check_convention(convention: Convention) -> Outcome {
    match convention {
        Convention::C | Convention::FAST | SYSTEM_V => Ok(()),
        Convention(number) => Err(format!(
            "calling convention {number} is not supported on x86-64"
        )),
    }
}

impl Selector<'_> {
    /// The lanes in which a vector or mask is passed: in our registers, and in the ABI's.
    fn passed_shapes(&self, kind: Kind) -> Option<[Shape; 2]> {
        let (lane, count) = match kind {
            Kind::Vector(shape) => (shape.lane, shape.count),
            Kind::Mask(count) => ((16 / count.next_power_of_two()).max(1) as u8, count),
            _ => return None,
        };
        Some([
            self.shape(lane, count),
            Shape::new(lane, count, widest_passed(self.code.features)),
        ])
    }

    fn pieces_of(&self, leaves: &Leaves) -> Pieces {
        let mut pieces = Pieces::new();
        for &(kind, _) in leaves {
            match (kind, self.passed_shapes(kind)) {
                (_, Some([_, passed])) => {
                    pieces.extend((0..passed.parts()).map(|_| Piece::Vector(passed.size)))
                }
                (Kind::Int(65..=128), _) => pieces.extend([Piece::LowWord, Piece::HighWord]),
                (Kind::Int(bits), _) => pieces.extend((0..bits.div_ceil(64)).map(|_| Piece::Word)),
                (Kind::Float(16), _) => pieces.push(Piece::Vector(16)),
                _ => pieces.push(Piece::Float),
            }
        }
        pieces
    }

    /// A register for each piece of a value.
    fn outgoing(
        &mut self,
        value: Value,
        leaves: &Leaves,
        attributes: AttributeList,
        slot: Slot,
    ) -> Regs {
        let has = |kind| self.module.attributes.has(attributes, slot, kind);
        let (signed, unsigned) = (has(AttributeKind::SignExt), has(AttributeKind::ZeroExt));
        if (signed || unsigned)
            && let Kind::Int(..32) = self.kind_of(value)
        {
            return Regs::from_slice(&[self.extended(value, signed, 4)]);
        }
        let (regs, mut passed, mut done) = (self.regs(value), Regs::new(), 0);
        for &(kind, _) in leaves {
            let mut own = Regs::from_slice(&regs[done..][..self.registers_of(kind).1]);
            done += own.len();
            if let Some([ours, theirs]) = self.passed_shapes(kind) {
                if let Kind::Mask(count) = kind {
                    own = self.redivide(own, self.usual_mask(count), ours);
                    own = self.lanes_of_mask(ours, own);
                }
                own = self.regroup(&own, ours.bytes(), ours.size, theirs.size);
            }
            passed.extend(own);
        }
        passed
    }

    /// Defines a value by a register for each piece. Only the lowest bit of a boolean counts, unless
    /// it `is_extended`.
    fn incoming(&mut self, value: Value, leaves: &Leaves, mut passed: &[Reg], is_extended: bool) {
        let mut regs = Regs::new();
        for &(kind, _) in leaves {
            let shapes = self.passed_shapes(kind);
            let count = shapes.map_or(self.registers_of(kind).1, |shapes| shapes[1].parts());
            let mut own = Regs::from_slice(
                passed
                    .split_off(..count)
                    .expect("a register for each piece"),
            );
            if let Some([ours, theirs]) = shapes {
                own = self.regroup(&own, ours.bytes(), theirs.size, ours.size);
                if let Kind::Mask(count) = kind {
                    own = self.low_bits(ours, own);
                    own = self.redivide(own, ours, self.usual_mask(count));
                }
            } else if kind == Kind::Int(1) && !is_extended {
                own[0] = self.low_bit(own[0]);
            }
            regs.extend(own);
        }
        self.define(value, &regs);
    }

    /// Moves apart the leaves of a result in memory that would overlap, and gives their end.
    fn lay_out(leaves: &mut Leaves) -> u64 {
        leaves.iter_mut().fold(0, |end, (kind, offset)| {
            *offset = end.max(*offset);
            *offset
                + u64::from(match *kind {
                    Kind::Int(bits) | Kind::Mask(bits) if bits <= 64 => {
                        bits.div_ceil(8).next_power_of_two()
                    }
                    Kind::Int(bits) | Kind::Mask(bits) => bits.div_ceil(64) * 8,
                    Kind::Vector(shape) => shape.bytes(),
                    Kind::Float(bytes) => bytes.into(),
                    _ => 0,
                })
        })
    }

    /// The bytes and alignment of an argument that is passed by value in memory.
    fn by_value(&self, attributes: AttributeList, index: usize) -> Outcome<Option<(u64, u64)>> {
        use AttributeKind::*;
        let (all, slot) = (&self.module.attributes, Slot::Param(index));
        if let Some(kind) = [InAlloca, Preallocated, SwiftSelf, SwiftError, SwiftAsync]
            .into_iter()
            .find(|&kind| all.has(attributes, slot, kind))
        {
            return Err(format!("`{}` is not supported on x86-64", kind.name()));
        }
        let align = all.int(attributes, slot, Align);
        Ok(all.ty(attributes, slot, ByVal).map(|ty| {
            (
                self.module.alloc_size(ty),
                align.unwrap_or(self.module.abi_align(ty)),
            )
        }))
    }

    fn place(
        &self,
        taken: &mut Arguments,
        attributes: AttributeList,
        index: usize,
        piece: Piece,
    ) -> Place {
        let is_chain = piece == Piece::Word
            && self
                .module
                .attributes
                .has_param(attributes, index, AttributeKind::Nest);
        if is_chain {
            Place::Unit(R10)
        } else {
            taken.place(piece)
        }
    }

    fn check_stack(taken: &Arguments) -> Outcome {
        if taken.stack_bytes.max(taken.stack_align) > LARGEST {
            Err(format!("arguments have at most {LARGEST} bytes"))
        } else {
            Ok(())
        }
    }

    pub(super) fn copy_bytes(&mut self, to: Memory, from: Value, bytes: u64) {
        if bytes <= LONGEST_UNROLLED {
            let (from, size) = (self.address(from), 1u32 << bytes.clamp(1, 16).ilog2());
            for offset in (0..bytes as u32)
                .step_by(size as usize)
                .map(|offset| offset.min(bytes as u32 - size))
            {
                let kind = if size == 16 {
                    Kind::Float(16)
                } else {
                    Kind::Int(size * 8)
                };
                let regs = self.load_leaf(kind, from.plus(offset), 0);
                self.store_leaf(kind, &regs, to.plus(offset), 0);
            }
            return;
        }
        let regs = [
            self.def(Inst::new(Op::Lea, 8).at(to)),
            self.reg(from),
            self.number(bytes as i64),
        ];
        let mut fixed = Fixed::new();
        for (reg, unit) in regs.into_iter().zip([RDI, RSI, RCX]) {
            fixed.extend([
                Operand::read(reg).fixed(unit),
                Operand::write(self.new_reg(WORD)).fixed(unit),
            ]);
        }
        self.put_with(Inst::new(Op::MovsbRepeated, 0), &fixed);
    }

    /// Whether a call can take the place of the return that follows it.
    pub(super) fn is_tail_call(&mut self, call: Value, terminator: Value) -> bool {
        let (body, inst) = (self.body, self.body[call]);
        if inst.op != Ir::Call || !body.is(terminator, Ir::Ret) || self.result_address.is_some() {
            return false;
        }
        let (site, own) = (
            *self.module.call_site(&inst),
            self.module[self.id].attributes,
        );
        let extends_alike = |kind| {
            !self.module.attributes.has_return(own, kind)
                || self.module.attributes.has_return(site.attributes, kind)
        };
        let is_marked = site.tail == TailKind::MustTail
            || site.tail == TailKind::Tail
                && self.module.string_attribute(self.id, "disable-tail-calls") != Some("true");
        let is_plain =
            self.module.intrinsic_of(body, call).is_none() && self.assembly_of(call).is_none();
        if !(is_marked
            && is_plain
            && [AttributeKind::SignExt, AttributeKind::ZeroExt]
                .into_iter()
                .all(extends_alike)
            && body
                .operands(terminator)
                .iter()
                .all(|&result| result == call))
        {
            return false;
        }
        let is_variadic = self
            .module
            .types
            .signature(site.signature)
            .is_some_and(|signature| signature.2);
        let mut taken = Arguments::new(is_variadic);
        for (index, &argument) in self.module.arguments(body, call).iter().enumerate() {
            let (Ok(leaves), Ok(None)) = (
                self.leaves(self.ty(argument)),
                self.by_value(site.attributes, index),
            ) else {
                return false;
            };
            self.pieces_of(&leaves)
                .into_iter()
                .for_each(|piece| _ = taken.place(piece));
        }
        // A variadic `musttail` call would have to hand on the unnamed arguments.
        taken.stack_bytes == 0
            && !(is_variadic && site.tail == TailKind::MustTail)
            && self
                .leaves(inst.ty)
                .is_ok_and(|leaves| result_units(&self.pieces_of(&leaves)).is_some())
    }

    fn check_call(&self, call: Value, is_tail: bool) -> Outcome {
        let site = self.module.call_site(&self.body[call]);
        let declared = self
            .module
            .as_global(self.body.callee(call))
            .map_or(AttributeList::EMPTY, |id| self.module[id].attributes);
        let refusal = if site.tail == TailKind::MustTail && !is_tail {
            "a `musttail` call with arguments or a result in memory"
        } else if self.module.arguments(self.body, call).len() + 1 != self.body.operands(call).len()
        {
            "a call with an operand bundle"
        } else if [site.attributes, declared].iter().any(|&list| {
            self.module
                .attributes
                .has_function(list, AttributeKind::ReturnsTwice)
        }) {
            "a call that returns twice, such as `setjmp`,"
        } else {
            return if site.convention == COLD {
                Ok(())
            } else {
                check_convention(site.convention)
            };
        };
        Err(format!("{refusal} is not supported on x86-64"))
    }

    /// Stores the arguments that go in memory, and adds the others to `fixed`. Gives the call's marks.
    fn arguments(&mut self, call: Value, taken: &mut Arguments, fixed: &mut Fixed) -> Outcome<u8> {
        let (own, mut marks) = (self.module.call_site(&self.body[call]).attributes, 0);
        let declared = self
            .module
            .direct_callee(self.body, call)
            .map(|id| self.module[id].attributes);
        for (index, &argument) in self.module.arguments(self.body, call).iter().enumerate() {
            // What the callee says of passing a parameter holds where the call says nothing.
            let speaks = |list| {
                [
                    AttributeKind::ByVal,
                    AttributeKind::SignExt,
                    AttributeKind::ZeroExt,
                    AttributeKind::Nest,
                ]
                .into_iter()
                .any(|kind| self.module.attributes.has_param(list, index, kind))
            };
            let attributes = declared
                .filter(|&list| speaks(list) && !speaks(own))
                .unwrap_or(own);
            if let Some((bytes, align)) = self.by_value(attributes, index)? {
                let to = Memory::at(Base::Outgoing).plus(taken.in_memory(bytes, align));
                self.copy_bytes(to, argument, bytes);
                continue;
            }
            let leaves = self.leaves(self.ty(argument))?;
            let pieces = self.pieces_of(&leaves);
            marks |= wide_mark(&pieces);
            for (piece, reg) in pieces.into_iter().zip(self.outgoing(
                argument,
                &leaves,
                attributes,
                Slot::Param(index),
            )) {
                let (op, size, offset) = match (self.place(taken, attributes, index, piece), piece)
                {
                    (Place::Unit(unit), _) => {
                        fixed.push(Operand::read(reg).fixed(unit));
                        continue;
                    }
                    (Place::Stack(offset), Piece::Float) => (Op::MovsdM, 16, offset),
                    (Place::Stack(offset), Piece::Vector(bytes)) => (Op::MovupsM, bytes, offset),
                    (Place::Stack(offset), _) => (Op::MovM, 8, offset),
                };
                self.put(
                    Inst::new(op, size)
                        .a(reg)
                        .at(Memory::at(Base::Outgoing).plus(offset)),
                );
            }
        }
        Self::check_stack(taken)?;
        Ok(marks)
    }

    pub(super) fn call_function(&mut self, call: Value, is_tail: bool) -> Outcome {
        self.check_call(call, is_tail)?;
        let (site, callee) = (
            *self.module.call_site(&self.body[call]),
            self.body.callee(call),
        );
        let is_variadic = self
            .module
            .types
            .signature(site.signature)
            .is_some_and(|signature| signature.2);
        let (mut taken, mut fixed, mut leaves) = (
            Arguments::new(is_variadic),
            Fixed::new(),
            self.leaves(self.ty(call))?,
        );
        let pieces = self.pieces_of(&leaves);
        let (units, mut slot) = (result_units(&pieces), 0);
        if units.is_none() {
            let align = self
                .module
                .abi_align(self.ty(call))
                .min(if self.code.demands.is_dynamic { 16 } else { 64 });
            slot = self.new_slot(
                Self::lay_out(&mut leaves).max(self.module.alloc_size(self.ty(call))),
                align,
            )?;
            taken.place(Piece::Word);
            fixed.push(Operand::read(self.slot_address(slot)).fixed(RDI));
        }
        let marks = self.arguments(call, &mut taken, &mut fixed)? | wide_mark(&pieces);
        let mut inst = Inst::new(if is_tail { Op::TailCall } else { Op::Call }, 0).marked(marks);
        match self
            .module
            .as_global(callee)
            .filter(|&id| self.module[id].variable().is_none())
        {
            Some(id) => inst.memory = Memory::at(Base::Symbol(id, Reference::Direct)),
            None => {
                inst.b = self.extended(
                    callee,
                    self.space_of(callee) == super::address::SIGNED_SPACE,
                    8,
                )
            }
        }
        if is_variadic {
            fixed.push(Operand::read(self.number(taken.vectors.into())).fixed(RAX));
        }
        if is_tail {
            self.put_with(inst, &fixed);
            return Ok(());
        }
        let demands = &mut self.code.demands;
        demands.has_calls = true;
        demands.outgoing_bytes = demands.outgoing_bytes.max(taken.stack_bytes);
        demands.outgoing_align = demands.outgoing_align.max(taken.stack_align);
        let Some(units) = units else {
            self.put_with(inst, &fixed);
            let start = Memory::at(Base::Local).plus(slot);
            let regs: Regs = leaves
                .into_iter()
                .flat_map(|(kind, offset)| self.load_leaf(kind, start.plus(offset as u32), 0))
                .collect();
            self.define(call, &regs);
            return Ok(());
        };
        let regs: Regs = pieces
            .iter()
            .map(|&piece| self.new_reg(class_of(piece)))
            .collect();
        fixed.extend(
            regs.iter()
                .zip(units)
                .map(|(&reg, unit)| Operand::write(reg).fixed(unit)),
        );
        self.put_with(inst, &fixed);
        let is_extended = self.ty(call) == Type::I1
            && self
                .module
                .attributes
                .has_return(site.attributes, AttributeKind::ZeroExt);
        self.incoming(call, &leaves, &regs, is_extended);
        Ok(())
    }
}
