//! Opcodes, and what each one's operands are.

use crate::{Flags, spelled_enum};

spelled_enum! {
    /// What an instruction does. Operands are in the order of LLVM's text unless noted.
    Op {
        Add = "add",
        Sub = "sub",
        Mul = "mul",
        UDiv = "udiv",
        SDiv = "sdiv",
        URem = "urem",
        SRem = "srem",
        Shl = "shl",
        LShr = "lshr",
        AShr = "ashr",
        And = "and",
        Or = "or",
        Xor = "xor",
        FAdd = "fadd",
        FSub = "fsub",
        FMul = "fmul",
        FDiv = "fdiv",
        FRem = "frem",
        FNeg = "fneg",
        Trunc = "trunc",
        ZExt = "zext",
        SExt = "sext",
        FpTrunc = "fptrunc",
        FpExt = "fpext",
        FpToUi = "fptoui",
        FpToSi = "fptosi",
        UiToFp = "uitofp",
        SiToFp = "sitofp",
        PtrToInt = "ptrtoint",
        PtrToAddr = "ptrtoaddr",
        IntToPtr = "inttoptr",
        BitCast = "bitcast",
        AddrSpaceCast = "addrspacecast",
        /// `detail` is an [`IntPredicate`].
        ICmp = "icmp",
        /// `detail` is a [`FloatPredicate`].
        FCmp = "fcmp",
        Select = "select",
        Freeze = "freeze",
        /// `aux` is the source element type.
        GetElementPtr = "getelementptr",
        ExtractElement = "extractelement",
        InsertElement = "insertelement",
        /// Two operands; `aux` is the mask, as [`Indices`]. A scalable mask has one entry a lane.
        ShuffleVector = "shufflevector",
        /// `aux` is the path, as [`Indices`].
        ExtractValue = "extractvalue",
        /// `aux` is the path, as [`Indices`].
        InsertValue = "insertvalue",
        /// Operands alternate value and block, one pair for each incoming edge.
        Phi = "phi",
        /// The operand is the count; `aux` is the allocated type and `detail` the alignment.
        Alloca = "alloca",
        /// Like the four that follow: `aux` is an [`Access`] and `detail` the alignment.
        Load = "load",
        /// The value, then the address.
        Store = "store",
        AtomicRmw = "atomicrmw",
        CmpXchg = "cmpxchg",
        Fence = "fence",
        /// Arguments, bundle operands, then the callee; `aux` is a [`CallSite`] of the module.
        Call = "call",
        VaArg = "va_arg",
        /// Operands are the clauses (a filter has array type); `detail` is 1 for `cleanup`.
        LandingPad = "landingpad",
        /// The parent pad, then the arguments.
        CatchPad = "catchpad",
        /// The parent pad, then the arguments.
        CleanupPad = "cleanuppad",
        /// A `#dbg_` record, which stands before the instruction that it is attached to.
        DebugRecord = "#dbg",
        /// A parameter. Parameters are a body's first values and stand in no block.
        Argument = "argument",
        Ret = "ret",
        /// One block, or a condition and two blocks.
        Br = "br",
        /// The value, the default block, then each case's constant and block.
        Switch = "switch",
        Unreachable = "unreachable",
        IndirectBr = "indirectbr",
        /// As a call, with the normal and unwind blocks just before the callee.
        Invoke = "invoke",
        /// As a call, with the default and indirect blocks just before the callee.
        CallBr = "callbr",
        Resume = "resume",
        /// The parent pad, the handlers, and the unwind block if `detail` is 1.
        CatchSwitch = "catchswitch",
        CatchRet = "catchret",
        CleanupRet = "cleanupret",
    }
}

impl Op {
    #[inline]
    pub fn is_int_binary(self) -> bool {
        self <= Self::Xor
    }

    #[inline]
    pub fn is_binary(self) -> bool {
        self <= Self::FRem
    }

    #[inline]
    pub fn is_cast(self) -> bool {
        (Self::Trunc..=Self::AddrSpaceCast).contains(&self)
    }

    /// Whether the result depends on the operands alone. A division may still trap.
    #[inline]
    pub fn is_pure(self) -> bool {
        self <= Self::InsertValue
    }

    #[inline]
    pub fn is_division(self) -> bool {
        (Self::UDiv..=Self::SRem).contains(&self)
    }

    #[inline]
    pub fn is_terminator(self) -> bool {
        self >= Self::Ret
    }

    #[inline]
    pub fn is_call(self) -> bool {
        matches!(self, Self::Call | Self::Invoke | Self::CallBr)
    }

    /// Whether a constant expression may have this operation.
    pub fn is_constant_operation(self) -> bool {
        use Op::*;
        matches!(self, Add | Sub | Xor | Trunc)
            || (PtrToInt..=AddrSpaceCast).contains(&self)
            || (GetElementPtr..=ShuffleVector).contains(&self)
    }

    /// The flags that an instruction may carry; fast-math flags also need a floating-point type.
    #[inline]
    pub fn allowed_flags(self) -> Flags {
        use Op::*;
        match self {
            Add | Sub | Mul | Shl | Trunc => Flags::NUW | Flags::NSW,
            UDiv | SDiv | LShr | AShr => Flags::EXACT,
            Or => Flags::DISJOINT,
            ZExt | UiToFp => Flags::NNEG,
            ICmp => Flags::SAMESIGN,
            GetElementPtr => Flags::INBOUNDS | Flags::NUSW | Flags::NUW,
            FAdd | FSub | FMul | FDiv | FRem | FNeg | FpTrunc | FpExt | FCmp | Select | Phi
            | Call => Flags::FAST,
            _ => Flags::NONE,
        }
    }

    #[inline]
    pub fn is_commutative(self) -> bool {
        use Op::*;
        matches!(self, Add | Mul | And | Or | Xor | FAdd | FMul)
    }
}
