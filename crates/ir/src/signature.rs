//! The signatures of the intrinsics in [`Intrinsic`], for the verifier and for mangling names.

use smallvec::SmallVec;

use crate::{Intrinsic, Module, Type, TypeKind};

impl Intrinsic {
    /// The result, a colon and the parameters, one character each.
    ///
    /// Capitals are overloaded: `I` integers, `F` floats (both also as vectors), `N` a scalar
    /// integer, `P` a pointer, `Q` pointers, `V` a vector, `A` anything. A digit repeats an
    /// overload; `e` is a lane of the first and `m` an `i1` for each of its lanes. The rest are
    /// fixed: `v` void, `b` i1, `c` i8, `w` i32, `l` i64, `d` double, `p` ptr, `t` metadata. A
    /// result of two characters is a struct, and `!` marks an argument that must be a constant.
    fn pattern(self) -> Option<&'static str> {
        use Intrinsic::*;
        Some(match self {
            Abs | Ctlz | Cttz => "I:0b!",
            SMax | SMin | UMax | UMin | SAddSat | UAddSat | SSubSat | USubSat | SShlSat
            | UShlSat | Expect => "I:00",
            SCmp | UCmp => "I:I1",
            BitReverse | BSwap | CtPop => "I:0",
            FShl | FShr => "I:000",
            SAddOverflow | UAddOverflow | SSubOverflow | USubOverflow | SMulOverflow
            | UMulOverflow => "Im:00",
            FAbs | Sqrt | Floor | Ceil | Trunc | Rint | NearbyInt | Round | RoundEven
            | Canonicalize | Sin | Cos | Tan | Tanh | Exp | Exp2 | Exp10 | Log | Log2 | Log10 => {
                "F:0"
            }
            CopySign | MinNum | MaxNum | Minimum | Maximum | MinimumNum | MaximumNum | Pow => {
                "F:00"
            }
            Fma | FMulAdd => "F:000",
            LRound | LLRound | LRint | LLRint | FpToSiSat | FpToUiSat => "I:F",
            PowI | Ldexp => "F:0I",
            Frexp => "FI:0",
            IsFpClass => "m:Fw!",
            PtrMask => "Q:0I",
            ExpectWithProbability => "I:00d!",
            ReduceAdd | ReduceMul | ReduceAnd | ReduceOr | ReduceXor | ReduceSMax | ReduceSMin
            | ReduceUMax | ReduceUMin | ReduceFMax | ReduceFMin | ReduceFMaximum
            | ReduceFMinimum => "e:V",
            ReduceFAdd | ReduceFMul => "e:eV",
            IsConstant => "b:A",
            ObjectSize => "N:Pb!b!b!",
            MemCpy | MemCpyInline | MemMove => "v:PPNb!",
            MemSet | MemSetInline => "v:PcNb!",
            MaskedLoad => "V:Pm0",
            MaskedStore => "v:VPm",
            MaskedGather => "V:Qm0",
            MaskedScatter => "v:VQm",
            LifetimeStart | LifetimeEnd | StackRestore | VaStart | VaEnd => "v:P",
            InvariantStart => "p:l!P",
            InvariantEnd => "v:pl!P",
            NoAliasScopeDecl => "v:t",
            Assume => "v:b",
            DoNothing | SideEffect | Trap | DebugTrap => "v:",
            Prefetch => "v:Pw!w!w!",
            StackSave => "P:",
            VaCopy => "v:P0",
            UbsanTrap => "v:c!",
            ReadCycleCounter | ReadSteadyCounter => "l:",
            Other => return None,
        })
    }

    pub fn has_known_signature(self) -> bool {
        self.pattern().is_some()
    }

    /// The arguments that must be constants.
    pub fn immediate_arguments(self) -> impl Iterator<Item = usize> {
        let parameters = self
            .pattern()
            .and_then(|pattern| pattern.split_once(':'))
            .map_or("", |parts| parts.1);
        parameters
            .match_indices('!')
            .enumerate()
            .map(|(earlier, (at, _))| at - earlier - 1)
    }

    /// The overloaded types, if this intrinsic may have `signature`.
    pub(crate) fn checked_overloads(
        self,
        module: &Module,
        signature: Type,
    ) -> Option<SmallVec<[Type; 4]>> {
        let types = &module.types;
        let (pattern, (result, parameters, variadic)) =
            (self.pattern()?, types.signature(signature)?);
        let mut actual: SmallVec<[Type; 8]> = match (pattern.find(':')?, types[result]) {
            (1, _) => SmallVec::from_slice(&[result]),
            (
                _,
                TypeKind::Struct {
                    fields,
                    packed: false,
                    name: None,
                },
            ) if types[fields].len() == 2 => types[fields].into(),
            _ => return None,
        };
        actual.extend_from_slice(parameters);
        let letters = pattern.bytes().filter(u8::is_ascii_alphanumeric);
        if variadic || letters.clone().count() != actual.len() {
            return None;
        }
        let mut pairs = letters.zip(actual.iter().copied());
        let overloads: SmallVec<[Type; 4]> = pairs
            .clone()
            .filter(|pair| pair.0.is_ascii_uppercase())
            .map(|pair| pair.1)
            .collect();
        let fits = |(letter, ty): (u8, Type)| match letter {
            b'I' => types.int_bits(types.scalar(ty)).is_some(),
            b'F' => types.float_format(types.scalar(ty)).is_some(),
            b'N' => types.int_bits(ty).is_some(),
            b'P' => types.space(ty).is_some(),
            b'Q' => types.space(types.scalar(ty)).is_some(),
            b'V' => types.is_vector(ty),
            b'0'..=b'9' => ty == overloads[usize::from(letter - b'0')],
            b'e' => ty == types.scalar(overloads[0]),
            b'm' => {
                types.scalar(ty) == Type::I1
                    && types.vector_shape(ty) == types.vector_shape(overloads[0])
            }
            b'v' => ty == Type::VOID,
            b'b' => ty == Type::I1,
            b'c' => ty == Type::I8,
            b'w' => ty == Type::I32,
            b'l' => ty == Type::I64,
            b'd' => ty == Type::DOUBLE,
            b'p' => ty == Type::PTR,
            b't' => ty == Type::METADATA,
            _ => true,
        };
        pairs.all(fits).then_some(overloads)
    }
}
