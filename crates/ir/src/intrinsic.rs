//! The target-independent intrinsics that the compiler understands.

use crate::{Op, Type, Types, spelled_enum};
use smallvec::{SmallVec, smallvec};

spelled_enum! {
    /// Spelled without `llvm.` and without the suffixes that name overloaded types.
    Intrinsic {
        Abs = "abs",
        SMax = "smax",
        SMin = "smin",
        UMax = "umax",
        UMin = "umin",
        SCmp = "scmp",
        UCmp = "ucmp",
        BitReverse = "bitreverse",
        BSwap = "bswap",
        CtPop = "ctpop",
        Ctlz = "ctlz",
        Cttz = "cttz",
        FShl = "fshl",
        FShr = "fshr",
        SAddSat = "sadd.sat",
        UAddSat = "uadd.sat",
        SSubSat = "ssub.sat",
        USubSat = "usub.sat",
        SShlSat = "sshl.sat",
        UShlSat = "ushl.sat",
        SAddOverflow = "sadd.with.overflow",
        UAddOverflow = "uadd.with.overflow",
        SSubOverflow = "ssub.with.overflow",
        USubOverflow = "usub.with.overflow",
        SMulOverflow = "smul.with.overflow",
        UMulOverflow = "umul.with.overflow",
        FAbs = "fabs",
        CopySign = "copysign",
        Sqrt = "sqrt",
        Fma = "fma",
        FMulAdd = "fmuladd",
        MinNum = "minnum",
        MaxNum = "maxnum",
        Minimum = "minimum",
        Maximum = "maximum",
        MinimumNum = "minimumnum",
        MaximumNum = "maximumnum",
        Floor = "floor",
        Ceil = "ceil",
        Trunc = "trunc",
        Rint = "rint",
        NearbyInt = "nearbyint",
        Round = "round",
        RoundEven = "roundeven",
        LRound = "lround",
        LLRound = "llround",
        LRint = "lrint",
        LLRint = "llrint",
        Canonicalize = "canonicalize",
        Sin = "sin",
        Cos = "cos",
        Tan = "tan",
        Tanh = "tanh",
        Exp = "exp",
        Exp2 = "exp2",
        Exp10 = "exp10",
        Log = "log",
        Log2 = "log2",
        Log10 = "log10",
        Pow = "pow",
        PowI = "powi",
        Ldexp = "ldexp",
        Frexp = "frexp",
        IsFpClass = "is.fpclass",
        FpToSiSat = "fptosi.sat",
        FpToUiSat = "fptoui.sat",
        PtrMask = "ptrmask",
        Expect = "expect",
        ExpectWithProbability = "expect.with.probability",
        ReduceAdd = "vector.reduce.add",
        ReduceMul = "vector.reduce.mul",
        ReduceAnd = "vector.reduce.and",
        ReduceOr = "vector.reduce.or",
        ReduceXor = "vector.reduce.xor",
        ReduceSMax = "vector.reduce.smax",
        ReduceSMin = "vector.reduce.smin",
        ReduceUMax = "vector.reduce.umax",
        ReduceUMin = "vector.reduce.umin",
        ReduceFAdd = "vector.reduce.fadd",
        ReduceFMul = "vector.reduce.fmul",
        ReduceFMax = "vector.reduce.fmax",
        ReduceFMin = "vector.reduce.fmin",
        ReduceFMaximum = "vector.reduce.fmaximum",
        ReduceFMinimum = "vector.reduce.fminimum",
        IsConstant = "is.constant",
        ObjectSize = "objectsize",
        MemCpy = "memcpy",
        MemCpyInline = "memcpy.inline",
        MemMove = "memmove",
        MemSet = "memset",
        MemSetInline = "memset.inline",
        MaskedLoad = "masked.load",
        MaskedStore = "masked.store",
        MaskedGather = "masked.gather",
        MaskedScatter = "masked.scatter",
        LifetimeStart = "lifetime.start",
        LifetimeEnd = "lifetime.end",
        InvariantStart = "invariant.start",
        InvariantEnd = "invariant.end",
        NoAliasScopeDecl = "experimental.noalias.scope.decl",
        Assume = "assume",
        DoNothing = "donothing",
        SideEffect = "sideeffect",
        Prefetch = "prefetch",
        StackSave = "stacksave",
        StackRestore = "stackrestore",
        VaStart = "va_start",
        VaEnd = "va_end",
        VaCopy = "va_copy",
        Trap = "trap",
        DebugTrap = "debugtrap",
        UbsanTrap = "ubsantrap",
        ReadCycleCounter = "readcyclecounter",
        ReadSteadyCounter = "readsteadycounter",
        /// Any other function whose name starts with `llvm.`, such as a target's own.
        Other = "",
    }
}

/// Whether a piece of an intrinsic's name spells a type, such as `i32`, `v4f16` or `p3`.
pub fn is_type_suffix(piece: &str) -> bool {
    let digit = piece.bytes().position(|byte| byte.is_ascii_digit());
    digit.is_some_and(|at| matches!(&piece[..at], "i" | "f" | "bf" | "p" | "v" | "nxv" | "ppcf"))
}

/// Whether `piece` spells one type exactly. Some stems end in pieces such as `i32f16` or `f4e`.
pub fn is_one_type(piece: &str) -> bool {
    let lane = piece.strip_prefix("nx").unwrap_or(piece).strip_prefix('v');
    let lane = lane.map_or(piece, |rest| {
        rest.trim_start_matches(|c: char| c.is_ascii_digit())
    });
    let width = lane.trim_start_matches(|c: char| c.is_ascii_lowercase());
    is_type_suffix(piece) && width.bytes().all(|byte| byte.is_ascii_digit())
}

impl Intrinsic {
    /// What a function of this name is; `None` if it is no intrinsic.
    pub fn of_function(name: &[u8]) -> Option<Self> {
        let mut stem = str::from_utf8(name.strip_prefix(b"llvm.")?).unwrap_or_default();
        while let Some((rest, last)) = stem.rsplit_once('.')
            && (is_type_suffix(last)
                || ["fp128", "half", "bfloat", "float", "double"].contains(&last))
        {
            stem = rest;
        }
        Some(Self::from_name(stem).unwrap_or(Self::Other))
    }

    /// Whether the result depends on the arguments alone, and a call can never trap.
    #[inline]
    pub fn is_pure(self) -> bool {
        self <= Self::ReduceFMinimum
    }

    /// Whether each lane of the result comes from the same lane of the vector arguments.
    pub fn is_lanewise(self) -> bool {
        self <= Self::ExpectWithProbability
    }

    /// Whether the first two arguments may swap.
    pub fn is_commutative(self) -> bool {
        use Intrinsic::*;
        matches!(
            self,
            SMax | SMin
                | UMax
                | UMin
                | SAddSat
                | UAddSat
                | SAddOverflow
                | UAddOverflow
                | SMulOverflow
                | UMulOverflow
                | Fma
                | FMulAdd
                | MinNum
                | MaxNum
                | Minimum
                | Maximum
                | MinimumNum
                | MaximumNum
        )
    }

    /// The operation whose overflow this reports, and whether it is signed.
    pub fn checked_operation(self) -> Option<(Op, bool)> {
        Some(match self {
            Self::SAddOverflow => (Op::Add, true),
            Self::UAddOverflow => (Op::Add, false),
            Self::SSubOverflow => (Op::Sub, true),
            Self::USubOverflow => (Op::Sub, false),
            Self::SMulOverflow => (Op::Mul, true),
            Self::UMulOverflow => (Op::Mul, false),
            _ => return None,
        })
    }

    /// The types that the name of a declaration with this signature ends in.
    pub fn overloads(
        self,
        types: &Types,
        result: Type,
        parameters: &[Type],
    ) -> SmallVec<[Type; 3]> {
        use Intrinsic::*;
        match self {
            SCmp | UCmp | LRound | LLRound | LRint | LLRint | FpToSiSat | FpToUiSat
            | ObjectSize | MaskedLoad | MaskedGather => smallvec![result, parameters[0]],
            PowI | Ldexp | PtrMask | MaskedStore | MaskedScatter => parameters[..2].into(),
            Frexp => smallvec![parameters[0], types.member(result, 1).unwrap_or(result)],
            ReduceFAdd | ReduceFMul | InvariantStart => smallvec![parameters[1]],
            InvariantEnd => smallvec![parameters[2]],
            MemCpy | MemCpyInline | MemMove => parameters[..3].into(),
            MemSet | MemSetInline => smallvec![parameters[0], parameters[2]],
            StackSave => smallvec![result],
            Assume | NoAliasScopeDecl | UbsanTrap => smallvec![],
            _ => parameters.iter().copied().take(1).collect(),
        }
    }

    /// Whether this copies memory; the arguments are destination, source, length and volatility.
    pub fn is_memory_transfer(self) -> bool {
        matches!(self, Self::MemCpy | Self::MemCpyInline | Self::MemMove)
    }

    /// Whether this fills memory; the arguments are destination, byte, length and volatility.
    pub fn is_memory_fill(self) -> bool {
        matches!(self, Self::MemSet | Self::MemSetInline)
    }

    /// Whether this copies or fills memory.
    #[inline]
    pub fn is_bulk(self) -> bool {
        self.is_memory_transfer() || self.is_memory_fill()
    }

    pub fn is_lifetime_marker(self) -> bool {
        matches!(self, Self::LifetimeStart | Self::LifetimeEnd)
    }
}
