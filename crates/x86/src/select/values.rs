//! The registers of the IR's values, and the members of aggregates.

use super::emit::{BITS, WORD, vector};
use super::{Outcome, Regs, Selector};
use crate::shape::{Kind, Shape};
use ferrocast_ir::{FloatFormat, Op as Ir, Type, TypeKind, Value, short};
use ferrocast_lower::MOST_PARTS;
use ferrocast_mir::{Class, Label, Reg};
use smallvec::SmallVec;
use std::ops::Range;

/// A phi with more edges gets a table.
pub const MOST_SEARCHED: usize = 16;

/// The scalars and vectors that a type is made of, each with its offset in memory.
pub type Leaves = SmallVec<[(Kind, u64); 2]>;

impl Selector<'_> {
    #[inline]
    pub(super) fn kind(&mut self, ty: Type) -> Kind {
        match self.kinds.get(ty.index()) {
            Some(&Some(known)) => known,
            _ => self.classify(ty),
        }
    }

    #[cold]
    fn classify(&mut self, ty: Type) -> Kind {
        self.kinds
            .resize(self.kinds.len().max(ty.index() + 1), None);
        *self.kinds[ty.index()].insert(Kind::of(self.module, ty, self.widest))
    }

    pub(super) fn ty(&self, value: Value) -> Type {
        self.module.type_of(self.body, value)
    }

    pub(super) fn kind_of(&mut self, value: Value) -> Kind {
        self.kind(self.ty(value))
    }

    /// The width of a scalar.
    pub(super) fn bits_of(&mut self, value: Value) -> u32 {
        match self.kind_of(value) {
            Kind::Int(bits) => bits,
            _ => self.module.bit_size(self.ty(value)) as u32,
        }
    }

    pub(super) fn shape(&self, lane: u8, count: u32) -> Shape {
        Shape::new(lane, count, self.widest)
    }

    fn refusal(&self, ty: Type) -> String {
        let what = match self.module.types.float_format(ty) {
            Some(FloatFormat::X87) => "`x86_fp80`",
            Some(_) => "`ppc_fp128`",
            None => "a value of this type",
        };
        format!("{what} is not supported on x86-64")
    }

    pub(super) fn check_types(&mut self, value: Value, operands: &[Value]) -> Outcome {
        let constants = operands.iter().filter(|operand| operand.is_const());
        for &each in constants.chain([&value]) {
            if matches!(self.kind_of(each), Kind::Unsupported | Kind::List) {
                self.count_registers(self.ty(each))?;
            }
        }
        Ok(())
    }

    /// Types nest no deeper than the readers allow.
    fn add_leaves(
        &mut self,
        ty: Type,
        offset: u64,
        left: &mut u64,
        leaves: &mut Leaves,
    ) -> Outcome {
        let kind = self.kind(ty);
        *left = (left.checked_sub(self.registers_of(kind).1.max(1) as u64))
            .ok_or("a value has too many scalars; keep it in memory")?;
        match kind {
            Kind::Void => {}
            Kind::Unsupported => return Err(self.refusal(ty)),
            Kind::List => {
                for at in 0..self.module.types.member_count(ty).unwrap_or(0) {
                    let member = self.module.types.member(ty, at).expect("a member");
                    let step = match self.module.types.is_vector(ty) {
                        true => at * self.module.alloc_size(member),
                        false => self.module.member_offset(ty, at),
                    };
                    self.add_leaves(member, offset + step, left, leaves)?;
                }
            }
            _ => leaves.push((kind, offset)),
        }
        Ok(())
    }

    pub(super) fn leaves(&mut self, ty: Type) -> Outcome<Leaves> {
        let mut leaves = Leaves::new();
        self.add_leaves(ty, 0, &mut (4 * MOST_PARTS), &mut leaves)?;
        Ok(leaves)
    }

    /// The class of a leaf's registers, and how many it has.
    pub(super) fn registers_of(&self, kind: Kind) -> (Class, usize) {
        match kind {
            Kind::Int(bits) => (WORD, bits.div_ceil(64) as usize),
            Kind::Float(_) => (vector(16), 1),
            Kind::Vector(shape) => (vector(shape.size), shape.parts()),
            Kind::Mask(count) => {
                let shape = self.usual_mask(count);
                (
                    if self.has_masks {
                        BITS
                    } else {
                        vector(shape.size)
                    },
                    shape.parts(),
                )
            }
            _ => (WORD, 0),
        }
    }

    pub(super) fn define(&mut self, value: Value, regs: &[Reg]) {
        let lane = match self.kind_of(value) {
            Kind::Mask(count) => self.usual_mask(count).lane,
            _ => 0,
        };
        self.define_mask(value, regs, lane);
    }

    pub(super) fn define_mask(&mut self, value: Value, regs: &[Reg], lane: u8) {
        let record = &mut self.records[value.index()];
        (record.start, record.count, record.lane) =
            (self.store.len() as u32, regs.len() as u32, lane);
        short::extend(&mut self.store, regs);
    }

    pub(super) fn span(&self, value: Value) -> Range<usize> {
        let record = &self.records[value.index()];
        record.start as usize..(record.start + record.count) as usize
    }

    /// A mask comes in its usual division.
    pub(super) fn regs(&mut self, value: Value) -> Regs {
        match (value.as_const(), self.kind_of(value)) {
            (_, Kind::Mask(count)) => self.mask_regs(value, self.usual_mask(count)),
            (Some(constant), _) => self.constant(constant),
            (None, _) => match self.records[value.index()].slot {
                Some(slot) => Regs::from_slice(&[self.slot_address(slot)]),
                None => short::copy(&self.store[self.span(value)]),
            },
        }
    }

    /// The register of a scalar.
    pub(super) fn reg(&mut self, value: Value) -> Reg {
        match self.records.get(value.index()) {
            Some(record) if record.count == 1 => self.store[record.start as usize],
            _ => self.regs(value)[0],
        }
    }

    /// The operands of a value that is made by `op`.
    pub(super) fn made_by<const N: usize>(&self, value: Value, op: Ir) -> Option<[Value; N]> {
        self.body
            .is(value, op)
            .then(|| self.body.operands(value).try_into().ok())?
    }

    /// Whether a value is made in the loop at hand, so that making it again undoes no hoisting.
    pub(super) fn is_near(&self, value: Value) -> bool {
        let home = self.homes[value.index()];
        home == self.block || self.loops.innermost(home) == self.loops.innermost(self.block)
    }

    /// Whether only one instruction reads a value, in the block that makes it.
    pub(super) fn is_private(&self, value: Value) -> bool {
        self.uses.get(value.index()) == Some(&1) && self.homes[value.index()] == self.block
    }

    pub(super) fn declare_phi(&mut self, phi: Value) -> Outcome {
        let mut regs = Regs::new();
        for (kind, _) in self.leaves(self.ty(phi))? {
            let (class, count) = self.registers_of(kind);
            regs.extend((0..count).map(|_| self.new_reg(class)));
        }
        self.code.function[Label(self.homes[phi.index()].0)]
            .phis
            .extend_from_slice(&regs);
        self.define(phi, &regs);
        if self.body.incoming(phi).len() > MOST_SEARCHED {
            self.incoming.extend(
                self.body
                    .incoming(phi)
                    .map(|(value, from)| ((phi, from), value)),
            );
        }
        Ok(())
    }

    fn count_registers(&mut self, ty: Type) -> Outcome<usize> {
        if let Some(&count) = self.counts.get(&ty) {
            return Ok(count);
        }
        let leaves = self.leaves(ty)?;
        let count = leaves.iter().map(|leaf| self.registers_of(leaf.0).1).sum();
        Ok(*self.counts.entry(ty).or_insert(count))
    }

    /// Which registers of a list the member at a path has.
    fn member_range(&mut self, mut ty: Type, path: &[u32]) -> Outcome<Range<usize>> {
        let mut start = 0;
        for &index in path {
            let is_uniform = !matches!(self.module.types[ty], TypeKind::Struct { .. });
            let (members, each) = if is_uniform {
                (index.min(1), index as usize)
            } else {
                (index, 1)
            };
            for at in 0..members {
                let before = self
                    .module
                    .types
                    .member(ty, at.into())
                    .expect("a verified path");
                start += each * self.count_registers(before)?;
            }
            ty = self
                .module
                .types
                .member(ty, index.into())
                .expect("a verified path");
        }
        Ok(start..start + self.count_registers(ty)?)
    }

    pub(super) fn extract_member(&mut self, value: Value, list: Value, path: &[u32]) -> Outcome {
        let range = self.member_range(self.ty(list), path)?;
        let regs = match list.is_local() {
            true => Regs::from_slice(&self.store[self.span(list)][range]),
            false => Regs::from_slice(&self.regs(list)[range]),
        };
        self.define(value, &regs);
        Ok(())
    }

    pub(super) fn insert_member(&mut self, value: Value, path: &[u32]) -> Outcome {
        let [list, member] = [0, 1].map(|at| self.body.operand(value, at));
        let (range, new) = (self.member_range(self.ty(list), path)?, self.regs(member));
        // The only reader takes over the storage, which keeps a chain of insertions small.
        if self.is_private(list) {
            self.records[value.index()] = self.records[list.index()];
        } else {
            let regs = self.regs(list);
            self.define(value, &regs);
        }
        let span = self.span(value);
        self.store[span][range].copy_from_slice(&new);
        Ok(())
    }

    /// `extractvalue`, `insertvalue` or `freeze`.
    pub(super) fn member(&mut self, value: Value) -> Outcome {
        let (inst, source) = (self.body[value], self.body.operand(value, 0));
        if inst.op == Ir::Freeze {
            let (regs, lane) = match self.kind_of(source) {
                Kind::Mask(count) => {
                    let shape = self.natural_mask(&[source], count);
                    (self.mask_regs(source, shape), shape.lane)
                }
                _ => (self.regs(source), 0),
            };
            self.define_mask(value, &regs, lane);
            return Ok(());
        }
        let path: SmallVec<[u32; 4]> = self.module.indices[inst.indices()].into();
        match inst.op {
            Ir::ExtractValue => self.extract_member(value, source, &path),
            _ => self.insert_member(value, &path),
        }
    }
}
