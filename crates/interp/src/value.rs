//! Run-time values.

use crate::memory::ObjectId;
use dashu_int::IBig;
use ferrocast_ir::{FloatFormat, Type};
use smallvec::{SmallVec, smallvec};

/// How much the IR says about a scalar's bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Defined,
    /// Some NaN of this format; its sign and payload are open.
    Nan(FloatFormat),
    /// Computed from something open, such as `undef` or frozen poison. Other bits may be allowed.
    Chosen,
    /// `undef` itself, or memory that was never written.
    Undef,
    Poison,
}

impl State {
    /// The less defined of two states.
    pub(crate) fn worst(self, other: Self) -> Self {
        let rank = |state| match state {
            Self::Defined => 0,
            Self::Nan(_) => 1,
            Self::Chosen => 2,
            Self::Undef => 3,
            Self::Poison => 4,
        };
        if rank(other) > rank(self) {
            other
        } else {
            self
        }
    }

    /// The state of a result that is computed from an operand in this state.
    pub(crate) fn computed(self) -> Self {
        match self {
            Self::Nan(_) => Self::Defined,
            Self::Undef => Self::Chosen,
            _ => self,
        }
    }
}

/// An integer, a float or a pointer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Scalar {
    /// Never negative, and no wider than the type.
    pub bits: IBig,
    pub state: State,
    /// The object that a pointer is derived from.
    pub(crate) object: ObjectId,
}

impl Scalar {
    pub const POISON: Self = Self {
        bits: IBig::ZERO,
        state: State::Poison,
        object: ObjectId::NONE,
    };

    pub fn new(bits: impl Into<IBig>) -> Self {
        Self {
            bits: bits.into(),
            state: State::Defined,
            object: ObjectId::NONE,
        }
    }

    /// Garbage rather than zero, so that code which depends on it is noticed.
    pub fn undef(width: u32) -> Self {
        Self::wrapped(IBig::from(u128::MAX / 255 * 0xa5), width).with_state(State::Undef)
    }

    /// The low `width` bits of a number in two's complement.
    pub fn wrapped(value: IBig, width: u32) -> Self {
        match i128::try_from(&value) {
            Ok(small) if (1..=128).contains(&width) => {
                Self::new(small as u128 & u128::MAX >> (128 - width))
            }
            _ => Self::new(value & ones(width)),
        }
    }

    pub fn is_poison(&self) -> bool {
        self.state == State::Poison
    }

    /// The low 128 bits.
    pub fn low(&self) -> u128 {
        u128::try_from(&self.bits)
            .unwrap_or_else(|_| (&self.bits & ones(128)).try_into().unwrap_or(0))
    }

    pub fn signed(&self, width: u32) -> IBig {
        match width {
            1..=128 => ((self.low() << (128 - width)) as i128 >> (128 - width)).into(),
            _ if self.bits > ones(width - 1) => &self.bits - (IBig::ONE << width as usize),
            _ => self.bits.clone(),
        }
    }

    pub(crate) fn is_true(&self) -> bool {
        !self.bits.is_zero()
    }

    pub(crate) fn with_state(self, state: State) -> Self {
        Self { state, ..self }
    }

    /// This result, given that it was computed from `operand`.
    pub(crate) fn depending_on(self, operand: &Self) -> Self {
        let state = self.state.worst(operand.state.computed());
        self.with_state(state)
    }

    pub(crate) fn poison_if(self, condition: bool) -> Self {
        if condition { Self::POISON } else { self }
    }
}

pub(crate) fn ones(width: u32) -> IBig {
    match width {
        0..128 => ((1u128 << width) - 1).into(),
        _ => (IBig::ONE << width as usize) - 1,
    }
}

pub(crate) type Lanes = SmallVec<[Scalar; 1]>;

/// A value of any type. Vectors and aggregates are flattened into their scalars, in order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Datum {
    pub ty: Type,
    pub lanes: Lanes,
}

impl Datum {
    pub fn scalar(ty: Type, scalar: Scalar) -> Self {
        Self {
            ty,
            lanes: smallvec![scalar],
        }
    }

    pub fn void() -> Self {
        Self {
            ty: Type::VOID,
            lanes: Lanes::new(),
        }
    }

    pub(crate) fn first(&self) -> &Scalar {
        &self.lanes[0]
    }

    /// A scalar stands for every lane.
    pub(crate) fn lane(&self, index: usize) -> &Scalar {
        self.lanes.get(index).unwrap_or(&self.lanes[0])
    }
}
