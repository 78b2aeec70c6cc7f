//! Terms and their arena.

use crate::{FloatOp, Format, UBig};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::cell::RefCell;

/// A term is younger than its operands, so the order of handles is a topological one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub struct Term(pub(crate) u32);

/// An unknown function; without arguments, a variable.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub struct Symbol {
    pub(crate) number: u32,
    width: u32,
    is_marked: bool,
}

/// Division and shifts are total, as in SMT-LIB.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Op {
    Constant(u32),
    Apply(Symbol),
    Not,
    And,
    Or,
    Xor,
    /// Of any number of operands.
    Sum,
    Mul,
    UDiv,
    URem,
    Shl,
    LShr,
    AShr,
    Eq,
    Ult,
    Slt,
    Select,
    /// Of any number of operands, the least significant first.
    Concat,
    Extract {
        low: u32,
    },
    SignExtend,
    Float(FloatOp, Format),
}

pub(crate) type Operands = SmallVec<[Term; 3]>;

#[derive(Clone, PartialEq, Eq, Hash)]
struct Node {
    op: Op,
    width: u32,
    operands: Operands,
}

#[derive(Default)]
struct Arena {
    /// Each with whether a marked symbol occurs in it.
    nodes: Vec<(Node, bool)>,
    known: FxHashMap<Node, Term>,
    numbers: Vec<UBig>,
    known_numbers: FxHashMap<UBig, u32>,
    symbols: u32,
}

thread_local! {
    static ARENA: RefCell<Arena> = RefCell::default();
}

/// Runs `work` with an arena of its own. No term may enter or leave.
pub fn scope<T>(work: impl FnOnce() -> T) -> T {
    let outer = ARENA.take();
    let result = work();
    ARENA.set(outer);
    result
}

/// How many terms the arena holds.
pub fn term_count() -> usize {
    ARENA.with_borrow(|arena| arena.nodes.len())
}

pub(crate) fn mask(width: u32) -> UBig {
    match width {
        0..128 => ((1u128 << width) - 1).into(),
        _ => (UBig::ONE << width as usize) - UBig::ONE,
    }
}

impl Symbol {
    /// A mark shows in every term that the symbol occurs in; see [`Term::is_marked`].
    pub fn new(width: u32, is_marked: bool) -> Self {
        ARENA.with_borrow_mut(|arena| {
            arena.symbols += 1;
            Self {
                number: arena.symbols,
                width,
                is_marked,
            }
        })
    }

    /// Every application of one symbol must have arguments of the same widths.
    pub fn apply(self, arguments: &[Term]) -> Term {
        Term::intern(Op::Apply(self), self.width, arguments)
    }
}

impl Term {
    pub(crate) fn intern(op: Op, width: u32, operands: &[Self]) -> Self {
        debug_assert!(width > 0);
        let node = Node {
            op,
            width,
            operands: operands.into(),
        };
        ARENA.with_borrow_mut(|Arena { nodes, known, .. }| {
            *known.entry(node).or_insert_with_key(|node| {
                let is_marked = matches!(op, Op::Apply(symbol) if symbol.is_marked)
                    || operands.iter().any(|operand| nodes[operand.0 as usize].1);
                nodes.push((node.clone(), is_marked));
                Self(nodes.len() as u32 - 1)
            })
        })
    }

    /// The low `width` bits of `value`.
    pub fn constant(width: u32, value: impl Into<UBig>) -> Self {
        let value = value.into() & mask(width);
        let index = ARENA.with_borrow_mut(|arena| {
            *arena
                .known_numbers
                .entry(value)
                .or_insert_with_key(|value| {
                    arena.numbers.push(value.clone());
                    arena.numbers.len() as u32 - 1
                })
        });
        Self::intern(Op::Constant(index), width, &[])
    }

    pub fn truth(holds: bool) -> Self {
        Self::constant(1, u8::from(holds))
    }

    pub fn zero(width: u32) -> Self {
        Self::constant(width, 0u8)
    }

    pub fn ones(width: u32) -> Self {
        Self::constant(width, mask(width))
    }

    /// The number that has only this bit set.
    pub fn bit_at(width: u32, position: u32) -> Self {
        Self::constant(width, UBig::ONE << position as usize)
    }

    pub fn variable(width: u32) -> Self {
        Symbol::new(width, false).apply(&[])
    }

    /// A constant of this term's width.
    pub fn like(self, value: u64) -> Self {
        Self::constant(self.width(), value)
    }

    fn read<T>(self, look: impl FnOnce(&(Node, bool)) -> T) -> T {
        ARENA.with_borrow(|arena| look(&arena.nodes[self.0 as usize]))
    }

    pub fn op(self) -> Op {
        self.read(|(node, _)| node.op)
    }

    pub fn width(self) -> u32 {
        self.read(|(node, _)| node.width)
    }

    pub fn operands(self) -> SmallVec<[Self; 3]> {
        self.read(|(node, _)| node.operands.clone())
    }

    pub fn is_marked(self) -> bool {
        self.read(|node| node.1)
    }

    pub fn is_constant(self) -> bool {
        matches!(self.op(), Op::Constant(_))
    }

    pub fn value(self) -> Option<UBig> {
        let Op::Constant(index) = self.op() else {
            return None;
        };
        Some(ARENA.with_borrow(|arena| arena.numbers[index as usize].clone()))
    }

    /// The value of a constant that fits.
    pub fn small(self) -> Option<u64> {
        self.value()?.try_into().ok()
    }

    /// Whether this is the constant 0, or false.
    pub fn is_zero(self) -> bool {
        self.small() == Some(0)
    }

    /// Whether this is the constant with all bits set, or true.
    pub fn is_ones(self) -> bool {
        self.value()
            .is_some_and(|value| value == mask(self.width()))
    }
}
