//! The table of built-in attributes: spelling, bitcode number, payload and where each may stand.

/// What an attribute carries besides its name.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Payload {
    Flag,
    Type,
    Int,
    Range,
    RangeList,
}

const FUNCTION: u8 = 1;
const PARAM: u8 = 2;
const RETURN: u8 = 4;

macro_rules! attribute_kinds {
    ($($kind:ident $name:literal $code:literal $payload:ident ($places:expr),)*) => {
        /// A built-in attribute. The order is the one in which LLVM prints them.
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
        #[repr(u8)]
        pub enum AttributeKind { $($kind,)* }

        impl AttributeKind {
            pub const ALL: &[AttributeKind] = &[$(Self::$kind,)*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$kind => $name,)* }
            }

            pub fn from_name(name: impl AsRef<[u8]>) -> Option<Self> {
                match name.as_ref() { $(name if name == $name.as_bytes() => Some(Self::$kind),)* _ => None }
            }

            pub fn bitcode(self) -> u64 {
                match self { $(Self::$kind => $code,)* }
            }

            pub fn from_bitcode(code: u64) -> Option<Self> {
                match code { $($code => Some(Self::$kind),)* _ => None }
            }

            pub fn payload(self) -> Payload {
                match self { $(Self::$kind => Payload::$payload,)* }
            }

            fn places(self) -> u8 {
                match self { $(Self::$kind => $places,)* }
            }
        }
    };
}

const _: () = assert!(AttributeKind::ALL.len() <= u128::BITS as usize);

impl AttributeKind {
    /// This kind's bit in the mask of a set.
    pub const fn bit(self) -> u128 {
        1 << self as u8
    }

    pub fn fits_function(self) -> bool {
        self.places() & FUNCTION != 0
    }

    pub fn fits_param(self) -> bool {
        self.places() & PARAM != 0
    }

    pub fn fits_return(self) -> bool {
        self.places() & RETURN != 0
    }
}

attribute_kinds! {
    AllocAlign "allocalign" 80 Flag (PARAM),
    AllocPtr "allocptr" 81 Flag (PARAM),
    AlwaysInline "alwaysinline" 2 Flag (FUNCTION),
    Builtin "builtin" 35 Flag (FUNCTION),
    Cold "cold" 36 Flag (FUNCTION),
    Convergent "convergent" 43 Flag (FUNCTION),
    CoroDestroyOnlyWhenComplete "coro_only_destroy_when_complete" 90 Flag (FUNCTION),
    CoroElideSafe "coro_elide_safe" 98 Flag (FUNCTION),
    DeadOnReturn "dead_on_return" 103 Flag (PARAM),
    DeadOnUnwind "dead_on_unwind" 91 Flag (PARAM),
    DisableSanitizerInstrumentation "disable_sanitizer_instrumentation" 78 Flag (FUNCTION),
    FnRetThunkExtern "fn_ret_thunk_extern" 84 Flag (FUNCTION),
    Hot "hot" 72 Flag (FUNCTION),
    HybridPatchable "hybrid_patchable" 95 Flag (FUNCTION),
    ImmArg "immarg" 60 Flag (PARAM),
    InReg "inreg" 5 Flag (PARAM | RETURN),
    InlineHint "inlinehint" 4 Flag (FUNCTION),
    JumpTable "jumptable" 40 Flag (FUNCTION),
    MinSize "minsize" 6 Flag (FUNCTION),
    MustProgress "mustprogress" 70 Flag (FUNCTION),
    Naked "naked" 7 Flag (FUNCTION),
    Nest "nest" 8 Flag (PARAM),
    NoAlias "noalias" 9 Flag (PARAM | RETURN),
    NoBuiltin "nobuiltin" 10 Flag (FUNCTION),
    NoCallback "nocallback" 71 Flag (FUNCTION),
    NoCfCheck "nocf_check" 56 Flag (FUNCTION),
    NoCreateUndefOrPoison "nocreateundeforpoison" 105 Flag (FUNCTION),
    NoDivergenceSource "nodivergencesource" 100 Flag (FUNCTION),
    NoDuplicate "noduplicate" 12 Flag (FUNCTION),
    NoExt "noext" 99 Flag (PARAM | RETURN),
    NoFree "nofree" 62 Flag (FUNCTION | PARAM),
    NoImplicitFloat "noimplicitfloat" 13 Flag (FUNCTION),
    NoInline "noinline" 14 Flag (FUNCTION),
    NoMerge "nomerge" 66 Flag (FUNCTION),
    NoProfile "noprofile" 73 Flag (FUNCTION),
    NoRecurse "norecurse" 48 Flag (FUNCTION),
    NoRedZone "noredzone" 16 Flag (FUNCTION),
    NoReturn "noreturn" 17 Flag (FUNCTION),
    NoSanitizeBounds "nosanitize_bounds" 79 Flag (FUNCTION),
    NoSanitizeCoverage "nosanitize_coverage" 76 Flag (FUNCTION),
    NoSync "nosync" 63 Flag (FUNCTION),
    NoUndef "noundef" 68 Flag (PARAM | RETURN),
    NoUnwind "nounwind" 18 Flag (FUNCTION),
    NonLazyBind "nonlazybind" 15 Flag (FUNCTION),
    NonNull "nonnull" 39 Flag (PARAM | RETURN),
    NullPointerIsValid "null_pointer_is_valid" 67 Flag (FUNCTION),
    OptForFuzzing "optforfuzzing" 57 Flag (FUNCTION),
    OptDebug "optdebug" 88 Flag (FUNCTION),
    OptSize "optsize" 19 Flag (FUNCTION),
    OptNone "optnone" 37 Flag (FUNCTION),
    PresplitCoroutine "presplitcoroutine" 83 Flag (FUNCTION),
    ReadNone "readnone" 20 Flag (PARAM),
    ReadOnly "readonly" 21 Flag (PARAM),
    Returned "returned" 22 Flag (PARAM),
    ReturnsTwice "returns_twice" 23 Flag (FUNCTION),
    SignExt "signext" 24 Flag (PARAM | RETURN),
    SafeStack "safestack" 44 Flag (FUNCTION),
    SanitizeAddress "sanitize_address" 30 Flag (FUNCTION),
    SanitizeAllocToken "sanitize_alloc_token" 104 Flag (FUNCTION),
    SanitizeHwAddress "sanitize_hwaddress" 55 Flag (FUNCTION),
    SanitizeMemTag "sanitize_memtag" 64 Flag (FUNCTION),
    SanitizeMemory "sanitize_memory" 32 Flag (FUNCTION),
    SanitizeNumericalStability "sanitize_numerical_stability" 93 Flag (FUNCTION),
    SanitizeRealtime "sanitize_realtime" 96 Flag (FUNCTION),
    SanitizeRealtimeBlocking "sanitize_realtime_blocking" 97 Flag (FUNCTION),
    SanitizeThread "sanitize_thread" 31 Flag (FUNCTION),
    SanitizeType "sanitize_type" 101 Flag (FUNCTION),
    ShadowCallStack "shadowcallstack" 58 Flag (FUNCTION),
    SkipProfile "skipprofile" 85 Flag (FUNCTION),
    Speculatable "speculatable" 53 Flag (FUNCTION),
    SpeculativeLoadHardening "speculative_load_hardening" 59 Flag (FUNCTION),
    StackProtect "ssp" 26 Flag (FUNCTION),
    StackProtectReq "sspreq" 27 Flag (FUNCTION),
    StackProtectStrong "sspstrong" 28 Flag (FUNCTION),
    StrictFp "strictfp" 54 Flag (FUNCTION),
    SwiftAsync "swiftasync" 75 Flag (PARAM),
    SwiftError "swifterror" 47 Flag (PARAM),
    SwiftSelf "swiftself" 46 Flag (PARAM),
    WillReturn "willreturn" 61 Flag (FUNCTION),
    Writable "writable" 89 Flag (PARAM),
    WriteOnly "writeonly" 52 Flag (PARAM),
    ZeroExt "zeroext" 34 Flag (PARAM | RETURN),
    ByRef "byref" 69 Type (PARAM),
    ByVal "byval" 3 Type (PARAM),
    ElementType "elementtype" 77 Type (PARAM),
    InAlloca "inalloca" 38 Type (PARAM),
    Preallocated "preallocated" 65 Type (FUNCTION | PARAM),
    StructRet "sret" 29 Type (PARAM),
    Align "align" 1 Int (PARAM | RETURN),
    AllocKind "allockind" 82 Int (FUNCTION),
    AllocSize "allocsize" 51 Int (FUNCTION),
    Captures "captures" 102 Int (PARAM),
    Dereferenceable "dereferenceable" 41 Int (PARAM | RETURN),
    DereferenceableOrNull "dereferenceable_or_null" 42 Int (PARAM | RETURN),
    Memory "memory" 86 Int (FUNCTION),
    NoFpClass "nofpclass" 87 Int (PARAM | RETURN),
    AlignStack "alignstack" 25 Int (FUNCTION | PARAM | RETURN),
    UwTable "uwtable" 33 Int (FUNCTION),
    VScaleRange "vscale_range" 74 Int (FUNCTION),
    Range "range" 92 Range (PARAM | RETURN),
    Initializes "initializes" 94 RangeList (PARAM),
}
