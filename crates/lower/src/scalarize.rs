//! Splits vectors and aggregates into pieces: scalars, and narrow lanes packed 32 bits at a time.

mod bits;
mod lanes;
mod memory;

pub use lanes::reduction_step;

use crate::{MOST_PARTS, Machine};
use ferrocast_ir::{Build, Diagnostic, Inst, Module, Op, Outcome, Rewriter, Type, TypeKind, Value};
use smallvec::SmallVec;
use std::ops::Range;

type Values = SmallVec<[Value; 8]>;

/// How many lanes of a vector type share each 32-bit register; 1 if they are not packed.
pub fn packed_lanes(module: &Module, ty: Type) -> u32 {
    match (module.types.scalar(ty), module.types.lanes(ty)) {
        (Type::I16 | Type::HALF | Type::BFLOAT, Some(lanes)) if lanes % 2 == 0 => 2,
        (Type::I8, Some(lanes)) if lanes % 4 == 0 => 4,
        _ => 1,
    }
}

/// The size of a value of some type. Both numbers saturate.
#[derive(Clone, Copy)]
struct Measure {
    pieces: u64,
    /// Counts each word of a wide integer, and empty members, which take time to walk over.
    weight: u64,
}

impl Measure {
    const ONE: Self = Self {
        pieces: 1,
        weight: 1,
    };

    fn times(self, count: u64) -> Self {
        Self {
            pieces: self.pieces.saturating_mul(count),
            weight: self.weight.saturating_mul(count),
        }
    }

    fn plus(self, other: Self) -> Self {
        Self {
            pieces: self.pieces.saturating_add(other.pieces),
            weight: self.weight.saturating_add(other.weight),
        }
    }
}

struct Scalarizer<'r, 'a> {
    b: &'r mut Rewriter<'a>,
    machine: &'r dyn Machine,
    uses: Vec<u32>,
    /// For each split value, its part of `store`.
    spans: Vec<Range<u32>>,
    store: Vec<Value>,
    /// Whether a split value's own instruction is still there.
    intact: Vec<bool>,
    /// By type; `None` until asked for.
    measures: Vec<Option<Measure>>,
    /// Each split phi and its new phis, which get their operands last.
    phis: Vec<(Value, Values)>,
}

#[inline]
pub fn is_compound(module: &Module, ty: Type) -> bool {
    ty > Type::PTR
        && matches!(
            module.types[ty],
            TypeKind::Vector { .. } | TypeKind::Array { .. } | TypeKind::Struct { .. }
        )
}

#[inline]
fn needs_splitting(b: &Rewriter, machine: &dyn Machine, value: Value) -> bool {
    let compound = |&value: &Value| is_compound(b.module, b.ty(value));
    (compound(&value) || b.body.operands(value).iter().any(compound))
        && !machine.keeps(b.module, b.body, value)
}

pub fn run(b: &mut Rewriter, machine: &dyn Machine) -> Result<bool, Diagnostic> {
    if !b
        .body
        .instructions()
        .any(|value| needs_splitting(b, machine, value))
    {
        return Ok(false);
    }
    let count = b.body.value_count();
    let mut scalarizer = Scalarizer {
        uses: b.body.use_counts(),
        b,
        machine,
        spans: vec![0..0; count],
        store: Vec::new(),
        intact: vec![true; count],
        measures: Vec::new(),
        phis: Vec::new(),
    };
    Rewriter::visit_within(
        &mut scalarizer,
        |s| s.b,
        0,
        |s, value| match needs_splitting(s.b, machine, value) {
            true => s.visit(value),
            false => Ok(Outcome::Keep),
        },
    )?;
    scalarizer.fill_phis();
    Ok(true)
}

impl Scalarizer<'_, '_> {
    fn packed_lanes(&self, ty: Type) -> u32 {
        match self.b.module.types.lanes(ty) {
            Some(lanes) if self.machine.has_vector(self.b.module, ty) => lanes,
            _ if self.machine.packs_lanes() => packed_lanes(self.b.module, ty),
            _ => 1,
        }
    }

    /// The type of a vector's pieces, and how many lanes each holds.
    fn piece_of(&mut self, vector: Type) -> (Type, u32) {
        let (element, lanes) = (
            self.b.module.types.scalar(vector),
            self.packed_lanes(vector),
        );
        (
            if lanes == 1 {
                element
            } else {
                self.b.module.types.vector(element, lanes)
            },
            lanes,
        )
    }

    /// Whether values of this type are their own only piece.
    fn is_piece(&self, ty: Type) -> bool {
        let lanes = self.packed_lanes(ty);
        !is_compound(self.b.module, ty) || lanes > 1 && self.b.module.types.lanes(ty) == Some(lanes)
    }

    fn count(&mut self, ty: Type) -> u64 {
        self.measure(ty).pieces
    }

    /// Types nest no deeper than the readers allow.
    fn measure(&mut self, ty: Type) -> Measure {
        if let Some(&Some(known)) = self.measures.get(ty.index()) {
            return known;
        }
        let measure = match self.b.module.types[ty] {
            TypeKind::Vector { scalable: true, .. } => Measure::ONE.times(u64::MAX),
            TypeKind::Vector { element, lanes, .. } => {
                let each = self.measure(element);
                Measure {
                    pieces: (lanes / self.packed_lanes(ty)).into(),
                    ..each.times((lanes / packed_lanes(self.b.module, ty)).into())
                }
            }
            TypeKind::Array { element, length } => self.measure(element).times(length),
            TypeKind::Struct { fields, .. } => {
                let fields = self.b.module.types[fields].to_vec();
                fields
                    .into_iter()
                    .fold(Measure::ONE.times(0), |sum, field| {
                        sum.plus(self.measure(field))
                    })
            }
            TypeKind::Int(bits) => Measure {
                pieces: 1,
                weight: bits.div_ceil(64).into(),
            },
            _ => Measure::ONE,
        };
        let length = self.measures.len().max(ty.index() + 1);
        self.measures.resize(length, None);
        *self.measures[ty.index()].insert(Measure {
            weight: measure.weight.max(1),
            ..measure
        })
    }

    fn member_types(&self, aggregate: Type) -> SmallVec<[Type; 8]> {
        let types = &self.b.module.types;
        let members = 0..types.member_count(aggregate).unwrap_or(0);
        members
            .filter_map(|at| types.member(aggregate, at))
            .collect()
    }

    /// Which pieces of an aggregate the member at an instruction's path is.
    fn member_range(&mut self, mut ty: Type, inst: &Inst) -> Range<usize> {
        let path: SmallVec<[u32; 4]> = self.b.module.indices[inst.indices()].into();
        let mut start = 0;
        for index in path {
            let member = self
                .b
                .module
                .types
                .member(ty, index.into())
                .expect("a verified path");
            let members = self.b.module.types.member_count(ty).unwrap_or(0);
            let kind = self.b.module.types[ty];
            start += match kind {
                TypeKind::Struct { fields, .. }
                    if self.count(ty) != members || self.has_empty(fields) =>
                {
                    let before = self.b.module.types[fields][..index as usize].to_vec();
                    before.into_iter().map(|field| self.count(field)).sum()
                }
                _ => self.count(member) * u64::from(index),
            };
            ty = member;
        }
        start as usize..(start + self.count(ty)) as usize
    }

    fn has_empty(&self, fields: ferrocast_ir::TypeList) -> bool {
        // Only aggregates can be empty, and the common types, which are numbered first, are none.
        let fields = &self.b.module.types[fields];
        fields
            .iter()
            .any(|&field| field > Type::PTR && self.b.module.types.is_aggregate(field))
    }

    /// Extracts the pieces of a value that exists whole.
    fn take_apart(&mut self, value: Value, pieces: &mut Values) {
        let ty = self.b.ty(value);
        if self.is_piece(ty) {
            return pieces.push(value);
        }
        if self.b.module.types.is_aggregate(ty) {
            for at in 0..self.b.module.types.member_count(ty).unwrap_or(0) {
                let member = self.b.extract_value(value, &[at as u32]);
                self.take_apart(member, pieces);
            }
            return;
        }
        let ((piece, lanes), count) = (self.piece_of(ty), self.count(ty) as u32);
        if lanes == 1 || value.is_const() {
            let all: Values = (0..count * lanes)
                .map(|at| self.b.extract_lane(value, at))
                .collect();
            return pieces.extend(self.pack(ty, &all));
        }
        let words = self.b.module.types.vector(Type::I32, count);
        let words = self.b.cast(Op::BitCast, value, words);
        for at in 0..count {
            let word = self.b.extract_lane(words, at);
            pieces.push(self.b.cast(Op::BitCast, word, piece));
        }
    }

    fn put_together(&mut self, ty: Type, pieces: &mut &[Value]) -> Value {
        if self.b.module.types.is_aggregate(ty) {
            let members = self.member_types(ty).into_iter();
            let members: Values = members
                .map(|member| self.put_together(member, pieces))
                .collect();
            return self.b.compose(ty, &members);
        }
        let own = pieces
            .split_off(..self.count(ty) as usize)
            .expect("enough pieces");
        if self.is_piece(ty) {
            return own[0];
        }
        if self.packed_lanes(ty) == 1 {
            return self.b.compose(ty, own);
        }
        // One poison lane must not spoil those that share its word.
        let to_word = |&piece: &Value| {
            let frozen = self.b.unary(Op::Freeze, piece);
            self.b.cast(Op::BitCast, frozen, Type::I32)
        };
        let words: Values = own.iter().map(to_word).collect();
        let vector = self.b.module.types.vector(Type::I32, words.len() as u32);
        let words = self.b.compose(vector, &words);
        self.b.cast(Op::BitCast, words, ty)
    }

    fn span(&self, value: Value) -> Option<Range<usize>> {
        let span = self.spans.get(value.index())?;
        (!span.is_empty() || !self.intact[value.index()])
            .then_some(span.start as usize..span.end as usize)
    }

    fn pieces(&mut self, value: Value) -> Values {
        if let Some(span) = self.span(value) {
            return Values::from_slice(&self.store[span]);
        }
        let mut pieces = Values::new();
        self.take_apart(value, &mut pieces);
        pieces
    }

    fn some_pieces(&mut self, value: Value, range: Range<usize>) -> Values {
        match self.span(value) {
            Some(span) => Values::from_slice(&self.store[span][range]),
            None => Values::from_slice(&self.pieces(value)[range]),
        }
    }

    fn record(&mut self, value: Value, pieces: &[Value]) {
        let start = self.store.len() as u32;
        self.store.extend_from_slice(pieces);
        self.spans[value.index()] = start..self.store.len() as u32;
    }

    /// Lets pieces stand for the visited instruction.
    fn define(&mut self, value: Value, pieces: &[Value]) -> Outcome {
        if self.is_piece(self.b.ty(value)) {
            return Outcome::Replace(pieces[0]);
        }
        if self.machine.holds(self.b.module, self.b.ty(value)) {
            return Outcome::Replace(self.put_together(self.b.ty(value), &mut &pieces[..]));
        }
        self.record(value, pieces);
        self.intact[value.index()] = false;
        Outcome::Remove
    }

    /// Defines `value` as `source` with some pieces changed. The last user of a value takes over
    /// its storage, which keeps a chain of insertions linear.
    fn define_changed(
        &mut self,
        value: Value,
        source: Value,
        at: usize,
        changed: &[Value],
    ) -> Outcome {
        if let Some(span) = self.span(source).filter(|_| self.uses[source.index()] == 1) {
            self.store[span][at..at + changed.len()].copy_from_slice(changed);
            self.spans[value.index()] = self.spans[source.index()].clone();
            self.intact[value.index()] = false;
            return Outcome::Remove;
        }
        let mut pieces = self.pieces(source);
        pieces[at..at + changed.len()].copy_from_slice(changed);
        self.define(value, &pieces)
    }

    /// Leaves an instruction as it is, with whole operands.
    fn keep_whole(&mut self, value: Value) -> Outcome {
        for at in 0..self.b.body.operands(value).len() {
            let operand = self.b.body.operand(value, at);
            if self.intact.get(operand.index()) == Some(&false) {
                let pieces = self.pieces(operand);
                self.b.body.operands_mut(value)[at] =
                    self.put_together(self.b.ty(operand), &mut &pieces[..]);
            }
        }
        if self.is_piece(self.b.ty(value)) || self.machine.holds(self.b.module, self.b.ty(value)) {
            return Outcome::Keep;
        }
        self.b.placed.push(value);
        let pieces = self.pieces(value);
        self.record(value, &pieces);
        Outcome::Remove
    }

    fn check_size(&mut self, value: Value, origin: ferrocast_ir::Origin) -> Result<(), Diagnostic> {
        let ty = self.b.ty(value);
        if ty <= Type::PTR || self.measure(ty).weight <= MOST_PARTS {
            return Ok(());
        }
        let message = match self.b.module.types[ty] {
            TypeKind::Vector { scalable: true, .. } => {
                "this target has no scalable vectors".to_owned()
            }
            _ => format!(
                "a value has more scalars than the limit of {MOST_PARTS}; keep it in memory"
            ),
        };
        Err(Diagnostic::new(origin, message))
    }

    fn visit(&mut self, value: Value) -> Result<Outcome, Diagnostic> {
        let (inst, operands) = (self.b.body[value], self.b.operands(value));
        for &involved in operands.iter().chain([&value]) {
            self.check_size(involved, inst.origin)?;
        }
        if self.machine.takes_whole(self.b.module, self.b.body, value) {
            return Ok(Outcome::Keep);
        }
        let is_piece = self.is_piece(inst.ty);
        Ok(match inst.op {
            Op::ExtractValue
                if self.span(operands[0]).is_none() && is_piece && operands[0].is_local() =>
            {
                Outcome::Keep
            }
            Op::ExtractValue => {
                let range = self.member_range(self.b.ty(operands[0]), &inst);
                let pieces = self.some_pieces(operands[0], range);
                self.define(value, &pieces)
            }
            Op::InsertValue => {
                let (at, member) = (
                    self.member_range(inst.ty, &inst).start,
                    self.pieces(operands[1]),
                );
                self.define_changed(value, operands[0], at, &member)
            }
            Op::Phi | Op::Freeze if is_piece => Outcome::Keep,
            Op::Phi => {
                let any = self.b.poison(inst.ty);
                let mut phis = self.pieces(any);
                for phi in &mut phis {
                    *phi = self
                        .b
                        .body
                        .create(Inst::new(Op::Phi, self.b.ty(*phi)).at(&inst), &[]);
                    self.b.placed.push(*phi);
                }
                self.phis.push((value, phis.clone()));
                self.define(value, &phis)
            }
            Op::Freeze => {
                let pieces = self.pieces(operands[0]).into_iter();
                let frozen: Values = pieces
                    .map(|piece| self.b.unary(Op::Freeze, piece))
                    .collect();
                self.define(value, &frozen)
            }
            Op::Select if !self.b.module.types.is_vector(self.b.ty(operands[0])) => {
                let pairs = self
                    .pieces(operands[1])
                    .into_iter()
                    .zip(self.pieces(operands[2]));
                let chosen: Values = pairs
                    .map(|(yes, no)| self.b.select(operands[0], yes, no))
                    .collect();
                self.define(value, &chosen)
            }
            Op::Load | Op::Store => self.access(value),
            Op::BitCast => self.bitcast(value, operands[0]),
            Op::ExtractElement | Op::InsertElement | Op::ShuffleVector => {
                self.rearrange(value, &operands)
            }
            Op::Call => self.call(value, &operands),
            op if op.is_pure() => self.lanewise(value, &operands),
            _ => self.keep_whole(value),
        })
    }

    fn fill_phis(&mut self) {
        for (old, phis) in std::mem::take(&mut self.phis) {
            let incoming: Vec<_> = self.b.body.incoming(old).collect();
            let mut columns = Vec::with_capacity(incoming.len());
            for (value, from) in incoming {
                let from = self.b.block_ending(from);
                let end = self.b.resume_before_end(from);
                columns.push((self.pieces(value), from));
                self.b.leave(end);
            }
            for (at, phi) in phis.into_iter().enumerate() {
                let operands: Values = columns
                    .iter()
                    .flat_map(|(pieces, from)| [pieces[at], (*from).into()])
                    .collect();
                self.b.body.set_operands(phi, &operands);
            }
        }
    }
}
