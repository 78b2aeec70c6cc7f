//! Instructions: opcodes, flags and the small records that qualify them.

use crate::{Attachments, AttributeList, Indices, Meta, Origin, Type};

/// Declares a fieldless enum with each variant's spelling in LLVM IR.
#[macro_export]
macro_rules! spelled_enum {
    ($(#[$doc:meta])* $name:ident { $($(#[$note:meta])* $variant:ident = $spelling:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
        #[repr(u8)]
        pub enum $name {
            $($(#[$note])* $variant,)*
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $spelling,)*
                }
            }

            pub fn from_name(name: impl AsRef<[u8]>) -> Option<Self> {
                match name.as_ref() {
                    $(name if name == $spelling.as_bytes() => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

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

/// Promises about an instruction's operands or result, and licences to approximate it.
/// Dropping any of them is always sound.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
pub struct Flags(pub u16);

impl Flags {
    pub const NONE: Self = Self(0);
    pub const NUW: Self = Self(1);
    pub const NSW: Self = Self(1 << 1);
    pub const EXACT: Self = Self(1 << 2);
    pub const DISJOINT: Self = Self(1 << 3);
    pub const NNEG: Self = Self(1 << 4);
    pub const SAMESIGN: Self = Self(1 << 5);
    /// Always set together with [`Self::NUSW`], which it implies.
    pub const INBOUNDS: Self = Self(1 << 6);
    pub const NUSW: Self = Self(1 << 7);
    pub const REASSOC: Self = Self(1 << 8);
    pub const NNAN: Self = Self(1 << 9);
    pub const NINF: Self = Self(1 << 10);
    pub const NSZ: Self = Self(1 << 11);
    pub const ARCP: Self = Self(1 << 12);
    pub const CONTRACT: Self = Self(1 << 13);
    pub const AFN: Self = Self(1 << 14);
    pub const FAST: Self = Self(0x7f00);
    /// The flags whose violation gives poison.
    pub const POISONING: Self = Self(0xff | Self::NNAN.0 | Self::NINF.0);

    /// Whether all of `other` is set.
    #[inline]
    pub const fn has(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }

    /// Whether any of `other` is set.
    #[inline]
    pub const fn has_any(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    #[inline]
    pub const fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    /// These flags if `condition` holds, else none.
    #[inline]
    pub const fn when(self, condition: bool) -> Self {
        if condition { self } else { Self::NONE }
    }
}

impl std::ops::BitOr for Flags {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl std::ops::BitAnd for Flags {
    type Output = Self;

    #[inline]
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl std::ops::BitOrAssign for Flags {
    #[inline]
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

spelled_enum! {
    IntPredicate {
        Eq = "eq",
        Ne = "ne",
        Ugt = "ugt",
        Uge = "uge",
        Ult = "ult",
        Ule = "ule",
        Sgt = "sgt",
        Sge = "sge",
        Slt = "slt",
        Sle = "sle",
    }
}

impl IntPredicate {
    /// The predicate that holds exactly when this one does not.
    pub fn inverse(self) -> Self {
        use IntPredicate::*;
        [Ne, Eq, Ule, Ult, Uge, Ugt, Sle, Slt, Sge, Sgt][self as usize]
    }

    /// The predicate that says the same of swapped operands.
    pub fn swapped(self) -> Self {
        use IntPredicate::*;
        [Eq, Ne, Ult, Ule, Ugt, Uge, Slt, Sle, Sgt, Sge][self as usize]
    }

    pub fn is_signed(self) -> bool {
        self >= Self::Sgt
    }

    pub fn is_equality(self) -> bool {
        self <= Self::Ne
    }

    /// The same ordering, of unsigned operands.
    pub fn unsigned(self) -> Self {
        Self::ALL[self as usize - if self.is_signed() { 4 } else { 0 }]
    }
}

spelled_enum! {
    /// As a number, its bits say on which outcomes it holds: equal, greater, less, unordered.
    FloatPredicate {
        False = "false",
        Oeq = "oeq",
        Ogt = "ogt",
        Oge = "oge",
        Olt = "olt",
        Ole = "ole",
        One = "one",
        Ord = "ord",
        Uno = "uno",
        Ueq = "ueq",
        Ugt = "ugt",
        Uge = "uge",
        Ult = "ult",
        Ule = "ule",
        Une = "une",
        True = "true",
    }
}

impl FloatPredicate {
    pub fn inverse(self) -> Self {
        Self::ALL[self as usize ^ 15]
    }

    pub fn swapped(self) -> Self {
        let bits = self as usize;
        Self::ALL[bits & 9 | (bits & 2) << 1 | (bits & 4) >> 1]
    }
}

spelled_enum! {
    Ordering {
        NotAtomic = "",
        Unordered = "unordered",
        Monotonic = "monotonic",
        Acquire = "acquire",
        Release = "release",
        AcqRel = "acq_rel",
        SeqCst = "seq_cst",
    }
}

spelled_enum! {
    RmwOp {
        Xchg = "xchg",
        Add = "add",
        Sub = "sub",
        And = "and",
        Nand = "nand",
        Or = "or",
        Xor = "xor",
        Max = "max",
        Min = "min",
        UMax = "umax",
        UMin = "umin",
        FAdd = "fadd",
        FSub = "fsub",
        FMax = "fmax",
        FMin = "fmin",
        UIncWrap = "uinc_wrap",
        UDecWrap = "udec_wrap",
        USubCond = "usub_cond",
        USubSat = "usub_sat",
        FMaximum = "fmaximum",
        FMinimum = "fminimum",
    }
}

/// How a load, store, atomic operation or fence touches memory. A plain access packs to 0.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Access {
    pub volatile: bool,
    pub weak: bool,
    pub ordering: Ordering,
    pub failure_ordering: Ordering,
    pub operation: RmwOp,
    /// See [`crate::Module::sync_scope`]; 0 is the whole system.
    pub scope: u16,
}

impl Access {
    pub const PLAIN: Self = Self {
        volatile: false,
        weak: false,
        ordering: Ordering::NotAtomic,
        failure_ordering: Ordering::NotAtomic,
        operation: RmwOp::Xchg,
        scope: 0,
    };

    pub const fn pack(self) -> u32 {
        self.volatile as u32
            | (self.weak as u32) << 1
            | (self.ordering as u32) << 2
            | (self.failure_ordering as u32) << 5
            | (self.operation as u32) << 8
            | (self.scope as u32) << 16
    }

    pub const fn unpack(bits: u32) -> Self {
        Self {
            volatile: bits & 1 != 0,
            weak: bits & 2 != 0,
            ordering: Ordering::ALL[bits as usize >> 2 & 7],
            failure_ordering: Ordering::ALL[bits as usize >> 5 & 7],
            operation: RmwOp::ALL[bits as usize >> 8 & 0xff],
            scope: (bits >> 16) as u16,
        }
    }
}

spelled_enum! {
    TailKind {
        None = "",
        Tail = "tail",
        MustTail = "musttail",
        NoTail = "notail",
    }
}

/// A calling convention, by LLVM's number.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
pub struct Convention(pub u32);

impl Convention {
    pub const C: Self = Self(0);
    pub const FAST: Self = Self(8);
    pub const PTX_KERNEL: Self = Self(71);
    pub const PTX_DEVICE: Self = Self(72);
    pub const SPIR_FUNCTION: Self = Self(75);
    pub const SPIR_KERNEL: Self = Self(76);
    pub const AMDGPU_KERNEL: Self = Self(91);

    pub fn is_kernel(self) -> bool {
        matches!(
            self,
            Self::PTX_KERNEL | Self::SPIR_KERNEL | Self::AMDGPU_KERNEL
        )
    }
}

/// What a call says besides its operands.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct CallSite {
    pub signature: Type,
    pub attributes: AttributeList,
    pub convention: Convention,
    pub tail: TailKind,
    /// For each operand bundle, its tag (a [`crate::Symbol`]) and how many operands it has.
    pub bundles: Indices,
}

impl CallSite {
    pub fn plain(signature: Type) -> Self {
        Self {
            signature,
            attributes: AttributeList::EMPTY,
            convention: Convention::C,
            tail: TailKind::None,
            bundles: Indices::EMPTY,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Inst {
    pub op: Op,
    /// A predicate, or an alignment as a power of two; see [`Op`].
    pub detail: u8,
    pub flags: Flags,
    /// The result's type.
    pub ty: Type,
    /// A type, path, mask, access or call site; see [`Op`].
    pub aux: u32,
    /// With the next field, where the body keeps the operands. Only the body sets them.
    pub first_operand: u32,
    pub operand_count: u32,
    /// The `!dbg` location.
    pub location: Meta,
    /// All other metadata.
    pub attachments: Attachments,
    pub origin: Origin,
}

const _: () = assert!(size_of::<Inst>() == 32);

impl Inst {
    /// In the `detail` of an alloca, above the alignment.
    pub const IN_ALLOCA: u8 = 1 << 6;
    /// In the `detail` of an alloca, above the alignment.
    pub const SWIFT_ERROR: u8 = 1 << 7;

    #[inline]
    pub const fn new(op: Op, ty: Type) -> Self {
        Self {
            op,
            detail: 0,
            flags: Flags::NONE,
            ty,
            aux: 0,
            first_operand: 0,
            operand_count: 0,
            location: Meta::NONE,
            attachments: Attachments::NONE,
            origin: Origin::UNKNOWN,
        }
    }

    #[inline]
    pub const fn with_flags(self, flags: Flags) -> Self {
        Self { flags, ..self }
    }

    #[inline]
    pub const fn with_detail(self, detail: u8) -> Self {
        Self { detail, ..self }
    }

    #[inline]
    pub const fn with_aux(self, aux: u32) -> Self {
        Self { aux, ..self }
    }

    /// With an alignment in bytes, which is a power of two.
    #[inline]
    pub const fn with_align(self, bytes: u64) -> Self {
        self.with_detail(bytes.trailing_zeros() as u8)
    }

    /// With the source position of `other`.
    #[inline]
    pub const fn at(self, other: &Self) -> Self {
        Self {
            location: other.location,
            origin: other.origin,
            ..self
        }
    }

    /// The alignment in bytes of an alloca or memory access.
    #[inline]
    pub const fn align(&self) -> u64 {
        1 << (self.detail & 63)
    }

    #[inline]
    pub const fn access(&self) -> Access {
        Access::unpack(self.aux)
    }

    /// Whether this is a load or store that is neither volatile nor atomic.
    #[inline]
    pub fn is_plain_access(&self) -> bool {
        matches!(self.op, Op::Load | Op::Store) && self.aux == 0
    }

    #[inline]
    pub const fn int_predicate(&self) -> IntPredicate {
        IntPredicate::ALL[self.detail as usize]
    }

    #[inline]
    pub const fn float_predicate(&self) -> FloatPredicate {
        FloatPredicate::ALL[self.detail as usize]
    }

    /// The allocated type of an alloca, or the source element type of a `getelementptr`.
    #[inline]
    pub const fn element_type(&self) -> Type {
        Type(self.aux)
    }

    /// The path of an aggregate operation, or the mask of a shuffle.
    #[inline]
    pub const fn indices(&self) -> Indices {
        Indices(self.aux)
    }
}
