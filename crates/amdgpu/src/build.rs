//! Builds machine instructions from 32-bit words. It knows the chip and nothing of the IR.
//!
//! An operation runs on the scalar unit if it can and all its operands are scalar. Constants are
//! folded, repeats within a block are shared, and what nothing uses is swept up afterwards.

mod bytes;
mod conversion;
mod division;
mod float;
mod integer;
mod masks;
mod operands;
mod wide;

use crate::code::{ADDRESS, BOUNDARY, Code, Details, Order, SCALAR, Special, VECTOR};
use bytes::Makeup;
use ferrocast_gcn::{Bank, Chip, Extra, Flags, Format, Generation, Modifiers, Op, Traits, Type};
use ferrocast_ir::{GlobalId, Meta, short};
use ferrocast_mir::{Class, Inst, Label, Opcode, Operand, Reg, Unit};
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;
use std::hash::Hash;

pub use float::Accuracy;
pub use integer::{Logic, Shift};
pub use operands::{commuted, constant_bus};

/// How many instructions back a result is still shared. Further would hold registers too long.
const REUSE_DISTANCE: u32 = 96;

/// Past this many entries, a table of things to share drops the stale ones, to stay in the cache.
const MOST_REMEMBERED: usize = 8 * REUSE_DISTANCE as usize;

fn remember<K: Hash + Eq, V>(table: &mut FxHashMap<K, (V, u32)>, key: K, value: V, clock: u32) {
    if table.len() >= MOST_REMEMBERED {
        table.retain(|_, entry| clock - entry.1 < REUSE_DISTANCE);
    }
    table.insert(key, (value, clock));
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Word {
    Undefined,
    Constant(u32),
    Scalar(Reg),
    Vector(Reg),
    /// It stands for as many registers as its operand has.
    Special(Special),
}

pub const ZERO: Word = Word::Constant(0);
pub const ONES: Word = Word::Constant(u32::MAX);
pub const EXEC: Word = Word::Special(Special::Exec);

impl Word {
    pub fn is_vector(self) -> bool {
        matches!(self, Self::Vector(_))
    }

    pub fn constant(self) -> Option<u32> {
        match self {
            Self::Constant(bits) => Some(bits),
            Self::Undefined => Some(0),
            _ => None,
        }
    }

    pub fn reg(self) -> Option<Reg> {
        match self {
            Self::Scalar(reg) | Self::Vector(reg) => Some(reg),
            _ => None,
        }
    }
}

impl From<u32> for Word {
    fn from(bits: u32) -> Self {
        Self::Constant(bits)
    }
}

pub type Words = SmallVec<[Word; 4]>;

/// A value of one or two words, with the sign changes that float instructions make for free.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Term {
    pub words: [Word; 2],
    pub neg: bool,
    pub abs: bool,
}

impl Term {
    pub const fn pair(low: Word, high: Word) -> Self {
        Self {
            words: [low, high],
            neg: false,
            abs: false,
        }
    }

    pub fn of(words: &[Word]) -> Self {
        let word = |at: usize| words.get(at).copied().unwrap_or(Word::Undefined);
        Self::pair(word(0), word(1))
    }

    pub const fn wide(bits: u64) -> Self {
        Self::pair(
            Word::Constant(bits as u32),
            Word::Constant((bits >> 32) as u32),
        )
    }

    pub fn low(self) -> Word {
        self.words[0]
    }

    pub fn high(self) -> Word {
        self.words[1]
    }

    pub fn is_vector(self) -> bool {
        self.low().is_vector() || self.high().is_vector()
    }

    pub fn constant(self) -> Option<u64> {
        Some(u64::from(self.low().constant()?) | u64::from(self.high().constant()?) << 32)
    }

    pub fn magnitude(self) -> Self {
        Self {
            neg: false,
            abs: true,
            ..self
        }
    }
}

impl std::ops::Neg for Term {
    type Output = Self;

    fn neg(self) -> Self {
        Self {
            neg: !self.neg,
            ..self
        }
    }
}

impl From<Word> for Term {
    fn from(word: Word) -> Self {
        Self::pair(word, Word::Undefined)
    }
}

impl From<u32> for Term {
    fn from(bits: u32) -> Self {
        Word::Constant(bits).into()
    }
}

impl From<f32> for Term {
    fn from(number: f32) -> Self {
        number.to_bits().into()
    }
}

impl From<f64> for Term {
    fn from(number: f64) -> Self {
        Self::wide(number.to_bits())
    }
}

/// An operation, and all about an instruction that is not a source.
#[derive(Clone, Copy)]
pub struct Request<'w> {
    pub op: Op,
    pub modifiers: Modifiers,
    pub order: Order,
    /// The words of the first result, where the operation does not fix their number.
    pub width: Option<usize>,
    /// The source whose registers the result takes.
    pub tied: Option<usize>,
    /// What the result holds where the instruction does not write it.
    pub old: &'w [Word],
    /// What the instruction reads from fixed scalar registers.
    pub implicit: (Unit, &'w [Word]),
    /// Whether the result must lie apart from the sources.
    pub is_early: bool,
}

impl From<Op> for Request<'_> {
    fn from(op: Op) -> Self {
        let mut modifiers = Modifiers::default();
        if op.format() == Format::Vop3p && !op.is(Traits::MIXED) {
            modifiers.op_sel_hi = 0b111;
        }
        Self {
            op,
            modifiers,
            order: Order::Free,
            width: None,
            tied: None,
            old: &[],
            implicit: (0, &[]),
            is_early: false,
        }
    }
}

impl<'w> Request<'w> {
    pub fn offset(mut self, offset: i32) -> Self {
        self.modifiers.offset = offset;
        self
    }

    pub fn flags(mut self, flags: Flags) -> Self {
        self.modifiers.flags |= flags;
        self
    }

    pub fn extra(mut self, extra: Extra) -> Self {
        self.modifiers.extra = extra;
        self
    }

    pub fn order(self, order: Order) -> Self {
        Self { order, ..self }
    }

    pub fn over(self, old: &'w [Word]) -> Self {
        Self { old, ..self }
    }
}

pub fn request<'w>(op: Op) -> Request<'w> {
    op.into()
}

type Operands = SmallVec<[Operand; 12]>;

pub struct Builder<'a> {
    pub chip: &'a Chip,
    pub code: Code,
    pub block: Label,
    pub location: Meta,
    /// The finished block before the outermost loop, where scalar constants are made.
    pub before_loop: Option<Label>,
    /// Whether `float` subnormals are flushed, and the mode bits to go back to if so.
    pub flushing_mode: Option<u8>,
    /// An operation that was asked for, and that the chip lacks.
    pub missing: Option<Op>,
    clock: u32,
    /// For each register, how many of its low bits may be set.
    widths: Vec<u8>,
    results: FxHashMap<(Op, [Word; 3]), (Word, u32)>,
    /// Copies of tuples, by whether they are in vector registers.
    tuples: FxHashMap<(bool, Words), (Words, u32)>,
    hoisted: FxHashMap<(Label, Words), Words>,
    makeups: FxHashMap<Reg, (Makeup, u32)>,
    /// For a word that is 0 or 1, the mask that it was made from.
    booleans: FxHashMap<Reg, Term>,
    /// For a mask that a scalar comparison made, that comparison.
    tests: FxHashMap<Reg, (Op, Term, Term)>,
}

impl<'a> Builder<'a> {
    /// With room for a function of `size` IR instructions.
    pub fn new(chip: &'a Chip, size: usize) -> Self {
        let mut code = Code::new();
        code.function.operands.reserve(5 * size + 64);
        code.function.classes.reserve(2 * size + 64);
        Self {
            chip,
            code,
            block: Label(0),
            location: Meta::NONE,
            before_loop: None,
            flushing_mode: None,
            missing: None,
            clock: 0,
            booleans: FxHashMap::default(),
            widths: Vec::with_capacity(2 * size + 64),
            results: FxHashMap::with_capacity_and_hasher(size.min(112), FxBuildHasher),
            tuples: FxHashMap::default(),
            hoisted: FxHashMap::default(),
            makeups: FxHashMap::default(),
            tests: FxHashMap::default(),
        }
    }

    /// Goes on in a block, which comes next in the function.
    pub fn enter(&mut self, block: Label) {
        self.block = block;
        self.code.function.order.push(block);
        self.forget();
    }

    /// Shares nothing that was made so far.
    pub fn forget(&mut self) {
        self.clock += REUSE_DISTANCE + 1;
        // A table that is cleared need not grow, but clearing takes as long as it is large.
        if self.results.len() * 4 > self.results.capacity() {
            self.results.clear();
        }
    }

    /// Forgets which other registers a word was made from.
    pub fn forget_origin(&mut self, word: Word) {
        if let Some(reg) = word.reg() {
            self.makeups.remove(&reg);
            self.booleans.remove(&reg);
        }
    }

    /// Builds scalar instructions before the loops around the present block, if there are any.
    pub fn outside_loops<T>(&mut self, build: impl FnOnce(&mut Self) -> T) -> T {
        let Some(before) = self.before_loop else {
            return build(self);
        };
        let here = std::mem::replace(&mut self.block, before);
        let terminator = self.code.function[before].insts.pop();
        let made = build(self);
        self.code.function[before].insts.extend(terminator);
        self.block = here;
        made
    }

    pub fn symbol_address(&mut self, symbol: GlobalId, is_indirect: bool) -> Term {
        let (address, mut operands) = (self.new_words(false, 2), Operands::new());
        self.push_tuple(&mut operands, &address, |reg, _| Operand::write(reg));
        self.append(
            ADDRESS,
            Details {
                index: self.code.symbols.len() as u32,
                ..Details::default()
            },
            &operands,
        );
        self.code.symbols.push((symbol, is_indirect));
        let load = Request {
            is_early: true,
            ..request(Op::s_load_dwordx2).order(Order::Load(0))
        };
        Term::of(&if is_indirect {
            self.emit(load, &[&address])
        } else {
            address
        })
    }

    pub fn boundary(&mut self) {
        self.append(
            BOUNDARY,
            Details {
                order: Order::Fixed,
                ..Details::default()
            },
            &[],
        );
    }

    pub fn is_cdna(&self) -> bool {
        self.chip.generation == Generation::Gfx94
    }

    pub fn new_word(&mut self, is_vector: bool) -> Word {
        let reg = self
            .code
            .function
            .new_reg(Class::new(if is_vector { VECTOR } else { SCALAR }, 4));
        self.widths.push(32);
        if is_vector {
            Word::Vector(reg)
        } else {
            Word::Scalar(reg)
        }
    }

    #[inline]
    pub fn new_words(&mut self, is_vector: bool, count: usize) -> Words {
        match count {
            0 => Words::new(),
            1 => Words::from_buf_and_len([self.new_word(is_vector); 4], 1),
            _ => (0..count).map(|_| self.new_word(is_vector)).collect(),
        }
    }

    pub fn width(&self, word: Word) -> u32 {
        match word {
            Word::Constant(bits) => 32 - bits.leading_zeros(),
            _ => word.reg().map_or(32, |reg| self.widths[reg.index()].into()),
        }
    }

    /// Notes that the bits of a result from `width` on are clear.
    pub fn narrowed(&mut self, word: Word, width: u32) -> Word {
        if let Some(reg) = word.reg() {
            self.widths[reg.index()] = self.width(word).min(width) as u8;
        }
        word
    }

    pub fn append(&mut self, opcode: Opcode, details: Details, operands: &[Operand]) -> &mut Inst {
        let mut inst = Inst::new(opcode, details.pack());
        inst.location = self.location;
        self.clock += 1;
        self.code.function.append(self.block, inst, operands);
        self.code.function[self.block]
            .insts
            .last_mut()
            .expect("just added")
    }

    /// Adds the operands of a tuple, whose words are all constants or all of one bank.
    pub fn push_tuple(
        &self,
        operands: &mut impl Extend<Operand>,
        words: &[Word],
        each: impl Fn(Reg, usize) -> Operand,
    ) {
        let alignment = match words {
            [] => return operands.extend([Operand::physical(Special::Absent as u32)]),
            [Word::Special(special), ..] => {
                return operands.extend([Operand::physical(*special as u32)]);
            }
            [word] => {
                let constant = || Operand::immediate(word.constant().unwrap_or(0));
                return operands.extend([word.reg().map_or_else(constant, |reg| each(reg, 0))]);
            }
            [Word::Vector(_), ..] => 1 + u8::from(self.chip.aligned_vgprs),
            [_, _] => 2,
            _ => 4,
        };
        operands.extend(words.iter().enumerate().map(|(at, word)| {
            let operand = match word.reg() {
                Some(reg) => each(reg, at),
                None => Operand::immediate(word.constant().unwrap_or(0)),
            };
            if at == 0 {
                operand.aligned(alignment)
            } else {
                operand.following()
            }
        }));
    }

    /// Whether a result is in vector registers, and how many words it has.
    #[inline]
    fn result_shape(&self, request: &Request, at: usize) -> (bool, usize) {
        match request.op.descriptor().dst[at] {
            slot if !slot.is_present() => (false, 0),
            slot if slot.ty == Type::Mask => (false, self.chip.mask_dwords().into()),
            slot => (
                slot.bank != Bank::Scalar,
                request.width.unwrap_or(slot.dwords.into()),
            ),
        }
    }

    /// The result of the usual instruction, which has one word of it. `None` makes no register.
    #[inline]
    fn new_lone_result(&mut self, request: &Request) -> Option<Word> {
        match (self.result_shape(request, 0), self.result_shape(request, 1)) {
            ((is_vector, 1), (_, 0)) => Some(self.new_word(is_vector)),
            _ => None,
        }
    }

    #[inline]
    fn details(&mut self, request: &Request, results: u8, sources: usize) -> Details {
        if !self.chip.has(request.op) {
            self.missing = Some(request.op);
        }
        Details {
            index: self.code.add_modifiers(request.modifiers),
            results,
            sources: sources as u8,
            order: request.order,
        }
    }

    /// Makes an instruction with these results. An empty tuple is an absent operand.
    pub fn emit_into(&mut self, request: Request, results: [&[Word]; 2], sources: &[&[Word]]) {
        if let Some(operands) = self.usual_operands(&request, results, sources) {
            let details = self.details(&request, 1, sources.len());
            self.append(
                Opcode(request.op as u16),
                details,
                &operands[..=sources.len()],
            );
            return;
        }
        let (given, mut sources) = (sources, SmallVec::<[Words; 4]>::new());
        for &words in given {
            sources.push(short::copy(words));
        }
        let request = self.legalize(request, &mut sources);
        let mut tied = request.tied;
        let count = match results {
            [first, []] => u8::from(!first.is_empty()),
            _ => 2,
        };
        let details = self.details(&request, count, sources.len());
        if !request.old.is_empty() {
            tied = Some(sources.len());
            let old = self.in_bank(request.old, results[0][0].is_vector());
            sources.push(old);
        }
        let implicit = match request.implicit {
            (_, []) => Words::new(),
            (unit, words) => self.for_unit(words, unit),
        };
        let length = |words: &Words| {
            if matches!(words.first(), Some(Word::Special(_))) {
                1
            } else {
                words.len().max(1)
            }
        };
        let tied = tied.map(|tied| {
            results[0].len() + results[1].len() + sources[..tied].iter().map(length).sum::<usize>()
        });
        let mut operands = Operands::new();
        for words in &results[..details.results.into()] {
            self.push_tuple(&mut operands, words, |reg, at| match tied {
                Some(first) => Operand::write(reg).tied(first + at),
                None if request.is_early => Operand::write(reg).early(),
                None => Operand::write(reg),
            });
        }
        for words in &sources {
            self.push_tuple(&mut operands, words, |reg, _| Operand::read(reg));
        }
        if !implicit.is_empty() {
            self.push_tuple(&mut operands, &implicit, |reg, at| {
                Operand::read(reg).fixed(request.implicit.0 + at as u8)
            });
        }
        self.append(Opcode(request.op as u16), details, &operands);
    }

    /// Gives both results.
    pub fn emit_both<'w>(
        &mut self,
        request: impl Into<Request<'w>>,
        sources: &[&[Word]],
    ) -> [Words; 2] {
        let request = request.into();
        let mut new = |at| {
            let (is_vector, count) = self.result_shape(&request, at);
            self.new_words(is_vector, count)
        };
        let (first, second) = (new(0), new(1));
        self.emit_into(request, [&first, &second], sources);
        [first, second]
    }

    pub fn emit<'w>(&mut self, request: impl Into<Request<'w>>, sources: &[&[Word]]) -> Words {
        let [first, _] = self.emit_both(request, sources);
        first
    }

    /// An instruction that has no operand and keeps its place.
    pub fn command(&mut self, op: Op, immediate: i32) {
        self.emit(request(op).offset(immediate).order(Order::Fixed), &[]);
    }

    /// An operation on single words whose result depends on them alone.
    pub fn op(&mut self, op: Op, sources: &[Word]) -> Word {
        let mut key = (op, [Word::Undefined; 3]);
        key.1[..sources.len()].copy_from_slice(sources);
        if let Some(&(word, made)) = self.results.get(&key)
            && self.clock - made < REUSE_DISTANCE
        {
            return word;
        }
        let tuples = [&key.1[0..1], &key.1[1..2], &key.1[2..3]];
        let word = self.emit(op, &tuples[..sources.len()])[0];
        remember(&mut self.results, key, word, self.clock);
        word
    }

    /// Takes as many words of each term as the operation reads, and gives both results.
    pub fn alu_both<'w>(&mut self, request: impl Into<Request<'w>>, terms: &[Term]) -> [Term; 2] {
        let mut request = request.into();
        let slots = &request.op.descriptor().src;
        let mut sources: [&[Word]; 3] = [&[]; 3];
        for (at, term) in terms.iter().enumerate() {
            let count = if slots[at].ty == Type::Mask {
                self.chip.mask_dwords()
            } else {
                slots[at].dwords
            };
            sources[at] = &term.words[..count.into()];
            request.modifiers.neg |= u8::from(term.neg) << at;
            request.modifiers.abs |= u8::from(term.abs) << at;
        }
        if let Some(word) = self.new_lone_result(&request) {
            self.emit_into(request, [&[word], &[]], &sources[..terms.len()]);
            return [word.into(), Word::Undefined.into()];
        }
        let results = self.emit_both(request, &sources[..terms.len()]);
        [Term::of(&results[0]), Term::of(&results[1])]
    }

    pub fn alu<'w>(&mut self, request: impl Into<Request<'w>>, terms: &[Term]) -> Term {
        self.alu_both(request, terms)[0]
    }
}
