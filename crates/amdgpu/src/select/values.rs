//! The words that hold each value, and what is known of it.
//!
//! Bits above a value's width hold anything. Lanes of 8 or 16 bits are packed; other lanes and
//! members each start a word. A lone `i1` is a lane mask, and one inside anything is a word.

use super::{Outcome, Selector, Span};
use crate::build::{Term, Word, Words, ZERO};
use crate::flow::Level;
use crate::symbols::is_in_device_memory;
use ferrocast_analysis::{Address, Facts, binary_facts, intrinsic_facts, resize_facts};
use ferrocast_ir::{Const, ConstKind, GlobalId, Inst, MetaKind, Op, Type, TypeKind, Value, short};
use ferrocast_target::amdgpu::LOCAL;
use smallvec::smallvec;

impl<'a> Selector<'a> {
    pub(super) fn ty(&self, value: Value) -> Type {
        self.module.type_of(self.body, value)
    }

    pub(super) fn bits(&self, value: Value) -> u32 {
        match self.ty(value) {
            Type::I32 | Type::FLOAT => 32,
            Type::I64 | Type::DOUBLE => 64,
            ty => self.module.bit_size(ty) as u32,
        }
    }

    /// The bytes of each lane, if they are packed.
    pub(super) fn packed_size(&self, ty: Type) -> Option<u8> {
        match self.module.types[ty] {
            TypeKind::Vector {
                element: Type::I8, ..
            } => Some(1),
            TypeKind::Vector {
                element: Type::I16 | Type::HALF | Type::BFLOAT,
                ..
            } => Some(2),
            _ => None,
        }
    }

    /// Types nest no deeper than the readers allow, and legalization has bounded their sizes.
    pub(super) fn word_count(&mut self, ty: Type) -> usize {
        if ty <= Type::PTR {
            return self.module.bit_size(ty).div_ceil(32) as usize;
        }
        if !self.word_counts.contains_key(&ty) {
            let types = &self.module.types;
            let count = match (types[ty], self.packed_size(ty)) {
                (TypeKind::Vector { lanes, .. }, Some(size)) => {
                    (lanes as usize * usize::from(size)).div_ceil(4)
                }
                (TypeKind::Vector { element, lanes, .. }, _) => {
                    self.word_count(element).saturating_mul(lanes as usize)
                }
                (TypeKind::Array { element, length }, _) => {
                    self.word_count(element).saturating_mul(length as usize)
                }
                (TypeKind::Struct { fields, .. }, _) => types[fields]
                    .iter()
                    .map(|&field| self.word_count(field))
                    .fold(0, usize::saturating_add),
                (TypeKind::Int(_) | TypeKind::Float(_) | TypeKind::Pointer(_), _) => {
                    self.module.bit_size(ty).div_ceil(32) as usize
                }
                _ => 0,
            };
            self.word_counts.insert(ty, count.min(1 << 20) as u32);
        }
        self.word_counts[&ty] as usize
    }

    pub(super) fn define(&mut self, value: Value, words: &[Word]) -> Outcome {
        self.spans[value.index()] = Span {
            start: self.store.len() as u32,
            length: words.len() as u32,
        };
        short::extend(&mut self.store, words);
        Ok(())
    }

    /// Takes as many of the term's words as the value has.
    pub(super) fn define_term(&mut self, value: Value, term: impl Into<Term>) -> Outcome {
        let count = if self.body[value].ty == Type::I1 {
            2
        } else {
            self.word_count(self.body[value].ty)
        };
        self.define(value, &term.into().words[..count.min(2)])
    }

    /// Defines a value from the words that it has in memory or inside another.
    pub(super) fn define_stored(&mut self, value: Value, words: &[Word]) -> Outcome {
        if self.body[value].ty == Type::I1 {
            let mask = self.b.is_odd(words[0]);
            return self.define_term(value, mask);
        }
        self.define(value, words)
    }

    pub(super) fn held(&self, value: Value) -> &[Word] {
        let Span { start, length } = self.spans[value.index()];
        &self.store[start as usize..][..length as usize]
    }

    fn symbol_address(&mut self, global: GlobalId) -> Words {
        let space = self.module[global].space;
        if space == LOCAL
            && let Some(address) = self.unit.lds.address(self.module, self.id, global)
        {
            return smallvec![address.into()];
        }
        if !is_in_device_memory(space) || self.module[global].intrinsic.is_some() {
            self.problem = Some(format!(
                "`{}` has no address on AMDGPU",
                self.module.symbols.text(self.module[global].name)
            ));
        }
        let key = (self.b.before_loop.unwrap_or(self.b.block), global);
        let is_indirect = self.unit.symbols[global.index()].is_preemptible();
        let address = self.symbol_addresses.entry(key).or_insert_with(|| {
            self.b
                .outside_loops(|b| b.symbol_address(global, is_indirect))
        });
        Words::from_slice(&address.words)
    }

    fn constant(&mut self, constant: Const) -> Words {
        let record = self.module.constants[constant];
        let count = self.word_count(record.ty);
        let mut words: Words = match record.kind {
            ConstKind::Int(bits) | ConstKind::Float(bits) => (0..count.min(4))
                .map(|at| ((bits >> (32 * at)) as u32).into())
                .collect(),
            ConstKind::WideInt(words) => self.module.constants[words]
                .iter()
                .flat_map(|&bits| Term::wide(bits).words)
                .collect(),
            ConstKind::Zero => Words::new(),
            ConstKind::Undef | ConstKind::Poison => smallvec![Word::Undefined; count],
            ConstKind::Bytes(bytes) => self.module.symbols[bytes]
                .iter()
                .map(|&byte| u32::from(byte).into())
                .collect(),
            ConstKind::Splat(_) | ConstKind::Aggregate(_) => {
                let members = self
                    .module
                    .types
                    .lanes(record.ty)
                    .map_or(self.module.parts(constant).len(), |lanes| lanes as usize);
                let parts = self.module.parts(constant).iter().cycle().take(members);
                let words: Words = parts.flat_map(|&part| self.constant(part)).collect();
                match self.packed_size(record.ty) {
                    Some(size) => words
                        .chunks(4 / usize::from(size))
                        .map(|lanes| self.b.pack(lanes, size))
                        .collect(),
                    None => words,
                }
            }
            _ => {
                let Address { base, offset } = Address::of(self.module, self.body, constant.into());
                match self
                    .module
                    .as_global(base)
                    .map(|global| self.symbol_address(global))
                    .as_deref()
                {
                    Some(&[word]) => smallvec![self.b.add(word, (offset as u32).into())],
                    Some(pair) => Words::from_slice(
                        &self
                            .b
                            .add_wide(Term::of(pair), Term::wide(offset as u64))
                            .words,
                    ),
                    None => {
                        self.problem = Some("AMDGPU has no constants of this kind".to_owned());
                        Words::new()
                    }
                }
            }
        };
        words.resize(count, ZERO);
        words
    }

    /// The words that a value has in memory or inside another.
    pub(super) fn words(&mut self, value: Value) -> Words {
        match value.as_const() {
            Some(constant) => self.constant(constant),
            None if !value.is_local() => Words::new(),
            None if self.body[value].ty == Type::I1 && !self.has_escaped[value.index()] => {
                let mask = self.mask(value);
                smallvec![self.b.zero_or_one(mask)]
            }
            None => short::copy(self.held(value)),
        }
    }

    /// The first two words of a value.
    pub(super) fn pair(&mut self, value: Value) -> Term {
        match self.body.get(value) {
            Some(inst) if inst.ty != Type::I1 => Term::of(self.held(value)),
            _ => match (self.ty(value), self.module.as_splat_bits(value)) {
                (Type::I32 | Type::FLOAT, Some(bits)) => (bits as u32).into(),
                (Type::I64 | Type::DOUBLE, Some(bits)) => Term::wide(bits as u64),
                _ => Term::of(&self.words(value)),
            },
        }
    }

    pub(super) fn word(&mut self, value: Value) -> Word {
        self.pair(value).low()
    }

    pub(super) fn mask(&mut self, value: Value) -> Term {
        if !value.is_local() {
            return Term::boolean(value == Const::TRUE.into());
        }
        let held = Term::of(self.held(value));
        if self.has_escaped[value.index()] {
            return self.b.is_odd(held.low());
        }
        if self.flow.levels[value.index()] != Level::Divergent {
            self.b.mark_uniform(held);
        }
        held
    }

    /// A value's instruction, if its operands still hold what they did when it ran.
    pub(super) fn source(&self, value: Value) -> Option<(&'a Inst, &'a [Value])> {
        let inst = self
            .body
            .get(value)
            .filter(|_| !self.has_escaped[value.index()])?;
        Some((inst, self.body.operands(value)))
    }

    pub(super) fn is_used_once(&self, value: Value) -> bool {
        self.uses.get(value.index()) == Some(&1)
    }

    /// Of an integer of at most 64 bits.
    pub(super) fn facts(&self, value: Value) -> Facts {
        match (self.facts.get(value.index()), self.module.as_int(value)) {
            (Some(&facts), _) => facts,
            (_, Some(number)) => Facts::constant(number as u64, self.bits(value)),
            _ => Facts::unknown(self.bits(value)),
        }
    }

    pub(super) fn greatest(&self, value: Value) -> u64 {
        self.facts(value).unsigned(self.bits(value)).1
    }

    fn stated_range(&self, inst: &Inst, bits: u32) -> Option<Facts> {
        let metadata = &self.module.metadata;
        let bound = |node| self.module.as_int(metadata.as_const(node)?.into());
        let &[lower, upper] =
            metadata.as_tuple(metadata.attachment(inst.attachments, MetaKind::RANGE)?)?
        else {
            return None;
        };
        Some(Facts::interval(
            bound(lower)? as u64,
            bound(upper)? as u64,
            bits,
        ))
    }

    /// Works out a value's facts from its operands'.
    pub(super) fn learn(&mut self, value: Value) {
        let (inst, operands) = (&self.body[value], self.body.operands(value));
        let TypeKind::Int(bits @ 1..=64) = self.module.types[inst.ty] else {
            return;
        };
        let is_small =
            |operand: Value| matches!(self.module.types[self.ty(operand)], TypeKind::Int(..=64));
        let known = match inst.op {
            op if op.is_int_binary() => Some(binary_facts(
                op,
                inst.flags,
                self.facts(operands[0]),
                self.facts(operands[1]),
                bits,
            )),
            Op::Trunc | Op::ZExt | Op::SExt if is_small(operands[0]) => Some(resize_facts(
                inst.op,
                inst.flags,
                self.facts(operands[0]),
                self.bits(operands[0]),
                bits,
            )),
            Op::Select => Some(self.facts(operands[1]).or(self.facts(operands[2]))),
            Op::Call
                if operands.len() == 3
                    && operands[..2]
                        .iter()
                        .all(|&operand| self.ty(operand) == inst.ty) =>
            {
                let which = self
                    .module
                    .intrinsic_of(self.body, value)
                    .filter(|which| which.is_lanewise());
                which.map(|which| {
                    intrinsic_facts(
                        which,
                        self.facts(operands[0]),
                        self.facts(operands[1]),
                        bits,
                    )
                })
            }
            Op::Load | Op::Call => self.stated_range(inst, bits),
            _ => None,
        };
        self.facts[value.index()] = known.unwrap_or(Facts::unknown(bits));
    }

    /// Lanes that have left a loop keep their vector registers, but the others overwrite the scalars.
    pub(super) fn prepare_escape(&mut self, value: Value) {
        let mut words = self.words(value);
        for word in words
            .iter_mut()
            .filter(|word| matches!(word, Word::Scalar(_)))
        {
            *word = self.b.copy(*word, true);
        }
        self.escaping
            .last_mut()
            .expect("it is in a divergent loop")
            .push((value, words));
    }

    pub(super) fn escape(&mut self) {
        for (value, words) in self.escaping.pop().expect("a divergent loop has begun") {
            words.iter().for_each(|&word| self.b.forget_origin(word));
            self.has_escaped[value.index()] = true;
            _ = self.define(value, &words);
        }
    }
}
