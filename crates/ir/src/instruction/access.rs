//! What a load, store or atomic operation says besides its operands.

use crate::spelled_enum;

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
