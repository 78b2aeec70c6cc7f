//! The operations that a rule can name.

/// How the types of an operation's result and arguments are related.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Typing {
    /// All are one integer type.
    Integer,
    /// All are one float type.
    Float,
    CompareIntegers,
    CompareFloats,
    Select,
    /// From a float or an integer, to a float or an integer.
    Cast {
        from_float: bool,
        to_float: bool,
    },
    /// A number of its argument's type that the analyses give. It bounds the argument, or has
    /// only bits set that are zero, or one, in it; of a poison argument it says nothing.
    Fact,
    /// A number of any integer type that depends only on the argument's type.
    Measure,
    /// Whether the analyses know something of the argument.
    Test,
}

#[derive(Debug, PartialEq)]
pub struct Operation {
    pub name: &'static str,
    pub typing: Typing,
    pub arity: usize,
    /// The Rust expression by which matchers know the instruction; empty if it is none.
    pub key: &'static str,
}

macro_rules! operations {
    ($($typing:expr, $arity:literal: $($name:literal $key:expr),*;)*) => {
        const OPERATIONS: &[Operation] = &[$($(Operation { name: $name, typing: $typing, arity: $arity, key: $key },)*)*];
    };
}

macro_rules! key {
    ($function:ident $kind:ident::$name:ident) => {
        concat!(
            "Key::",
            stringify!($function),
            "(",
            stringify!($kind),
            "::",
            stringify!($name),
            ")"
        )
    };
}

const fn cast(from_float: bool, to_float: bool) -> Typing {
    Typing::Cast {
        from_float,
        to_float,
    }
}

operations! {
    Typing::Integer, 2: "add" key!(op Op::Add), "sub" key!(op Op::Sub), "mul" key!(op Op::Mul),
        "udiv" key!(op Op::UDiv), "sdiv" key!(op Op::SDiv), "urem" key!(op Op::URem), "srem" key!(op Op::SRem),
        "shl" key!(op Op::Shl), "lshr" key!(op Op::LShr), "ashr" key!(op Op::AShr),
        "and" key!(op Op::And), "or" key!(op Op::Or), "xor" key!(op Op::Xor),
        "smin" key!(call Call::SMin), "smax" key!(call Call::SMax), "umin" key!(call Call::UMin), "umax" key!(call Call::UMax);
    Typing::Integer, 1: "ctpop" key!(call Call::CtPop), "bswap" key!(call Call::BSwap), "freeze" key!(op Op::Freeze),
        // `llvm.abs` that is never poison, and the count of trailing zeros of a constant.
        "abs" key!(call Call::Abs), "ctz" "";
    Typing::Integer, 3: "fshl" key!(call Call::FShl), "fshr" key!(call Call::FShr);
    Typing::Float, 1: "fneg" key!(op Op::FNeg), "fabs" key!(call Call::FAbs);
    Typing::Float, 2: "fadd" key!(op Op::FAdd), "fsub" key!(op Op::FSub), "fmul" key!(op Op::FMul), "fdiv" key!(op Op::FDiv);
    Typing::CompareIntegers, 2: "eq" key!(icmp Icmp::Eq), "ne" key!(icmp Icmp::Ne),
        "ult" key!(icmp Icmp::Ult), "ule" key!(icmp Icmp::Ule), "ugt" key!(icmp Icmp::Ugt), "uge" key!(icmp Icmp::Uge),
        "slt" key!(icmp Icmp::Slt), "sle" key!(icmp Icmp::Sle), "sgt" key!(icmp Icmp::Sgt), "sge" key!(icmp Icmp::Sge);
    Typing::CompareFloats, 2: "foeq" key!(fcmp Fcmp::Oeq), "fone" key!(fcmp Fcmp::One), "ford" key!(fcmp Fcmp::Ord),
        "folt" key!(fcmp Fcmp::Olt), "fole" key!(fcmp Fcmp::Ole), "fogt" key!(fcmp Fcmp::Ogt), "foge" key!(fcmp Fcmp::Oge),
        "fueq" key!(fcmp Fcmp::Ueq), "fune" key!(fcmp Fcmp::Une), "funo" key!(fcmp Fcmp::Uno),
        "fult" key!(fcmp Fcmp::Ult), "fule" key!(fcmp Fcmp::Ule), "fugt" key!(fcmp Fcmp::Ugt), "fuge" key!(fcmp Fcmp::Uge);
    Typing::Select, 3: "select" key!(op Op::Select);
    cast(false, false), 1: "trunc" key!(op Op::Trunc), "zext" key!(op Op::ZExt), "sext" key!(op Op::SExt);
    cast(false, true), 1: "uitofp" key!(op Op::UiToFp), "sitofp" key!(op Op::SiToFp);
    cast(true, false), 1: "fptoui" key!(op Op::FpToUi), "fptosi" key!(op Op::FpToSi);
    cast(true, true), 1: "fpext" key!(op Op::FpExt), "fptrunc" key!(op Op::FpTrunc);
    Typing::Fact, 1: "zeros" "", "ones" "", "least_unsigned" "", "most_unsigned" "", "least_signed" "", "most_signed" "";
    // The bits of a lane; those of a float's significand; the least signed integer of the result.
    Typing::Measure, 1: "width" "", "precision" "", "sign_bit" "";
    // It is neither poison nor undef.
    Typing::Test, 1: "defined" "";
}

impl Operation {
    pub fn named(name: &str) -> Option<&'static Self> {
        OPERATIONS.iter().find(|operation| operation.name == name)
    }

    pub fn is_commutative(&self) -> bool {
        [
            "add", "mul", "and", "or", "xor", "smin", "smax", "umin", "umax", "eq", "ne", "fadd",
            "fmul",
        ]
        .contains(&self.name)
    }

    /// For a cast among integers or among floats, whether the result is the wider type.
    pub fn widens(&self) -> Option<bool> {
        match self.name {
            "zext" | "sext" | "fpext" => Some(true),
            "trunc" | "fptrunc" => Some(false),
            _ => None,
        }
    }
}
