//! Recognizes the declarations of old intrinsics, and says what becomes of their calls.

use crate::{GlobalId, Intrinsic, Module, Op, RmwOp, Type, TypeKind, is_type_suffix};

/// What becomes of a call. "The new intrinsic" is the [`Rule::target`].
#[derive(Clone, Copy, PartialEq, Debug)]
pub(super) enum Rewrite {
    /// Only the callee changes.
    Rename,
    /// A call of the new intrinsic, with zero for the arguments that it has gained.
    Extend,
    /// The alignment, which is argument `align`, becomes an attribute of the `pointers`.
    MoveAlignment {
        align: usize,
        pointers: &'static [usize],
    },
    Lifetime,
    /// A plain call of the new intrinsic, with bit casts where types have changed.
    Call,
    ApproximateCall,
    /// A 64-bit count of bits, cut to 32 bits; the temporary has this name.
    CountBits(&'static str),
    HalfToFloat,
    Absolute,
    Rotate,
    Barrier0,
    BarrierReduction,
    Atomic(RmwOp),
    Cast(Op),
    GlobalLoad,
    /// No call may be left: it has become a debug record, or has no upgrade.
    Gone,
}

pub(super) struct Rule {
    pub rewrite: Rewrite,
    /// The name and signature of the intrinsic that takes over.
    pub target: Option<(String, Type)>,
}

impl Rewrite {
    /// Whether LLVM declares the new intrinsic only once it meets a call.
    pub fn declares_on_use(self) -> bool {
        !matches!(
            self,
            Self::Rename | Self::Extend | Self::MoveAlignment { .. }
        )
    }
}

/// An old declaration.
struct Old<'m> {
    module: &'m mut Module,
    result: Type,
    parameters: Vec<Type>,
}

pub(super) fn rule_for(module: &mut Module, id: GlobalId) -> Option<Rule> {
    let (intrinsic, signature) = (module[id].intrinsic?, module[id].value_type);
    let name = str::from_utf8(module.name_of(id)).ok()?.to_owned();
    let opaque_name = without_pointee_types(&name);
    let (result, parameters, variadic) = module.types.signature(signature)?;
    let mut old = Old {
        result,
        parameters: parameters.to_vec(),
        module,
    };
    let stem = &opaque_name["llvm.".len()..];
    let intrinsic = if opaque_name == name {
        intrinsic
    } else {
        Intrinsic::of_function(opaque_name.as_bytes())?
    };
    let rule = match stem.split_once('.') {
        _ if variadic => None,
        _ if super::is_debug_intrinsic(name.as_bytes()) => old.expand(Rewrite::Gone),
        Some(("nvvm", stem)) => old.nvvm(stem),
        _ => old.generic(intrinsic, stem),
    };
    rule.or_else(|| {
        let mangled = current_name(old.module, &opaque_name, signature).unwrap_or(opaque_name);
        (mangled != name).then_some(Rule {
            rewrite: Rewrite::Rename,
            target: Some((mangled, signature)),
        })
    })
}

/// The name with the suffixes that this signature calls for, if they are known.
pub(super) fn current_name(module: &Module, name: &str, signature: Type) -> Option<String> {
    match Intrinsic::of_function(name.as_bytes())? {
        Intrinsic::Other => super::overloads::overloaded_name(module, name, signature),
        intrinsic => mangled_name(module, intrinsic, signature),
    }
}

/// The name that `intrinsic` has with this signature, if it may have it.
pub(super) fn mangled_name(
    module: &Module,
    intrinsic: Intrinsic,
    signature: Type,
) -> Option<String> {
    let overloads = intrinsic.checked_overloads(module, signature)?;
    // An unnamed struct is mangled by a number of LLVM's choosing.
    let is_spelled = |&ty: &Type| {
        module
            .types
            .struct_name(ty)
            .is_none_or(|name| !module.symbols[name].is_empty())
    };
    overloads
        .iter()
        .all(is_spelled)
        .then(|| module.intrinsic_name(intrinsic.name(), &overloads))
}

/// Turns suffixes such as `p1i8` and `v4p0s_struct.as` into `p1` and `v4p0`.
fn without_pointee_types(name: &str) -> String {
    let digits = |text: &str| text.bytes().take_while(u8::is_ascii_digit).count();
    if !(name.as_bytes().windows(2)).any(|pair| pair[0] == b'p' && pair[1].is_ascii_digit()) {
        return name.to_owned();
    }
    let (mut kept, mut in_struct_name) = (Vec::new(), false);
    for piece in name.split('.') {
        let lanes = piece
            .trim_start_matches("nx")
            .strip_prefix('v')
            .map_or(piece, |rest| &rest[digits(rest)..]);
        let pointee = lanes
            .strip_prefix('p')
            .filter(|rest| digits(rest) > 0)
            .map(|rest| &rest[digits(rest)..]);
        if let Some(pointee) = pointee {
            in_struct_name = pointee.contains("s_");
            kept.push(&piece[..piece.len() - pointee.len()]);
        } else if !in_struct_name || is_type_suffix(piece) {
            kept.push(piece);
        }
    }
    kept.join(".")
}

impl Old<'_> {
    fn expand(&self, rewrite: Rewrite) -> Option<Rule> {
        Some(Rule {
            rewrite,
            target: None,
        })
    }

    /// A rule whose target is a target-independent intrinsic, if that may have this signature.
    fn call(
        &mut self,
        rewrite: Rewrite,
        intrinsic: Intrinsic,
        result: Type,
        parameters: &[Type],
    ) -> Option<Rule> {
        let signature = self.module.types.function(result, parameters, false);
        Some(Rule {
            rewrite,
            target: Some((mangled_name(self.module, intrinsic, signature)?, signature)),
        })
    }

    fn call_named(
        &mut self,
        rewrite: Rewrite,
        stem: &str,
        overloads: &[Type],
        result: Type,
        parameters: &[Type],
    ) -> Option<Rule> {
        let signature = self.module.types.function(result, parameters, false);
        Some(Rule {
            rewrite,
            target: Some((self.module.intrinsic_name(stem, overloads), signature)),
        })
    }

    fn generic(&mut self, intrinsic: Intrinsic, stem: &str) -> Option<Rule> {
        use Intrinsic::*;
        let (result, mut parameters) = (self.result, self.parameters.clone());
        let (align, pointers): (usize, &[usize]) = match (intrinsic, parameters.len()) {
            (Ctlz | Cttz, 1) | (ObjectSize, 2 | 3) => {
                parameters.resize(if intrinsic == ObjectSize { 4 } else { 2 }, Type::I1);
                return self.call(Rewrite::Extend, intrinsic, result, &parameters);
            }
            (LifetimeStart | LifetimeEnd, 2) => {
                return self.call(Rewrite::Lifetime, intrinsic, result, &parameters[1..]);
            }
            (MemCpy | MemMove, 5) => (3, &[0, 1]),
            (MemSet, 5) => (3, &[0]),
            (MaskedLoad | MaskedGather, 4) => (1, &[0]),
            (MaskedStore | MaskedScatter, 4) => (2, &[1]),
            (Other, 4)
                if stem.starts_with("var.annotation") || stem.starts_with("ptr.annotation") =>
            {
                let (stem, overloads) = (
                    &stem[.."var.annotation".len()],
                    [parameters[0], parameters[1]],
                );
                parameters.push(parameters[1]);
                return self.call_named(Rewrite::Extend, stem, &overloads, result, &parameters);
            }
            (Other, 2) if stem == "coro.end" => return self.expand(Rewrite::Gone),
            (Other, 2) if stem.starts_with("experimental.vector.partial.reduce.add") => {
                let (stem, overloads) = ("vector.partial.reduce.add", [result, parameters[1]]);
                return self.call_named(Rewrite::Rename, stem, &overloads, result, &parameters);
            }
            (Other, _) => {
                let operation = stem
                    .strip_prefix("experimental.vector.reduce.")?
                    .trim_start_matches("v2.");
                let intrinsic =
                    Intrinsic::of_function(format!("llvm.vector.reduce.{operation}").as_bytes())?;
                // The first form of these two ignored its start value.
                let changed =
                    matches!(intrinsic, ReduceFAdd | ReduceFMul) && !stem.contains(".v2.");
                return self
                    .call(Rewrite::Rename, intrinsic, result, &parameters)
                    .filter(|_| !changed);
            }
            _ => return None,
        };
        parameters.remove(align);
        self.call(
            Rewrite::MoveAlignment { align, pointers },
            intrinsic,
            result,
            &parameters,
        )
    }

    fn nvvm(&mut self, stem: &str) -> Option<Rule> {
        use Intrinsic::*;
        let (result, parameters) = (self.result, self.parameters.clone());
        let is_pointer = |ty: Type| self.module.types.space(ty).is_some();
        let has_prefix = |prefixes: &[&str]| prefixes.iter().any(|prefix| stem.starts_with(prefix));
        match (stem, &parameters[..]) {
            ("brev32" | "brev64", _) => self.call(Rewrite::Extend, BitReverse, result, &parameters),
            ("popc.i", _) => self.call(Rewrite::Extend, CtPop, result, &parameters),
            ("clz.i", &[ty]) => self.call(Rewrite::Extend, Ctlz, result, &[ty, Type::I1]),
            ("clz.ll", &[ty]) => self.call(Rewrite::CountBits("ctlz"), Ctlz, ty, &[ty, Type::I1]),
            ("popc.ll", &[ty]) => self.call(Rewrite::CountBits("ctpop"), CtPop, ty, &[ty]),
            ("max.s" | "max.i" | "max.ll", _) => {
                self.call(Rewrite::Rename, SMax, result, &parameters)
            }
            ("min.s" | "min.i" | "min.ll", _) => {
                self.call(Rewrite::Rename, SMin, result, &parameters)
            }
            ("max.us" | "max.ui" | "max.ull", _) => {
                self.call(Rewrite::Rename, UMax, result, &parameters)
            }
            ("min.us" | "min.ui" | "min.ull", _) => {
                self.call(Rewrite::Rename, UMin, result, &parameters)
            }
            ("abs.i" | "abs.ll", &[ty @ (Type::I32 | Type::I64)]) if ty == result => {
                self.expand(Rewrite::Absolute)
            }
            ("h2f", [Type::I16]) => self.call_named(
                Rewrite::HalfToFloat,
                "convert.from.fp16",
                &[result],
                result,
                &parameters,
            ),
            ("tanh.approx.f32", _) => {
                self.call(Rewrite::ApproximateCall, Tanh, result, &parameters)
            }
            (
                "fabs.f" | "fabs.d" | "fabs.ftz.f" | "ex2.approx.f" | "ex2.approx.d"
                | "ex2.approx.ftz.f" | "ex2.approx.f16x2",
                _,
            ) => {
                let stem = format!("nvvm.{}", stem.rsplit_once('.')?.0);
                self.call_named(Rewrite::Call, &stem, &[result], result, &parameters)
            }
            ("rotate.b32" | "rotate.b64", [_, _]) | ("swap.lo.hi.b64", [_]) => {
                self.call(Rewrite::Rotate, FShl, result, &[result; 3])
            }
            ("rotate.right.b64", [_, _]) => self.call(Rewrite::Rotate, FShr, result, &[result; 3]),
            ("bitcast.f2i" | "bitcast.i2f" | "bitcast.ll2d" | "bitcast.d2ll", [_]) => {
                self.expand(Rewrite::Cast(Op::BitCast))
            }
            (_, &[ty])
                if has_prefix(&["ptr."])
                    && stem.contains("gen.")
                    && !stem.contains("param")
                    && ty != result =>
            {
                self.expand(Rewrite::Cast(Op::AddrSpaceCast))
            }
            (_, &[pointer, _]) if is_pointer(pointer) && has_prefix(&["ldg.global."]) => {
                self.expand(Rewrite::GlobalLoad)
            }
            (_, [_, _]) if has_prefix(&["atomic.load.add.f32", "atomic.load.add.f64"]) => {
                self.expand(Rewrite::Atomic(RmwOp::FAdd))
            }
            (_, [_, _]) if has_prefix(&["atomic.load.inc.32"]) => {
                self.expand(Rewrite::Atomic(RmwOp::UIncWrap))
            }
            (_, [_, _]) if has_prefix(&["atomic.load.dec.32"]) => {
                self.expand(Rewrite::Atomic(RmwOp::UDecWrap))
            }
            _ if has_prefix(&["bar"]) => self.barrier(stem),
            _ if has_prefix(&["abs.", "neg.", "fma.rn.", "fmax.", "fmin."]) => self.bfloat(stem),
            _ => None,
        }
    }

    fn barrier(&mut self, stem: &str) -> Option<Rule> {
        let (rewrite, form, parameters): (_, _, &[Type]) = match (stem, &self.parameters[..]) {
            ("barrier0", []) => (Rewrite::Barrier0, "aligned.all", &[Type::I32]),
            ("barrier.n" | "bar.sync", [Type::I32]) => (Rewrite::Call, "aligned.all", &[Type::I32]),
            ("barrier", [Type::I32, Type::I32]) => {
                (Rewrite::Call, "aligned.count", &[Type::I32; 2])
            }
            ("barrier.sync", [Type::I32]) => (Rewrite::Call, "all", &[Type::I32]),
            ("barrier.sync.cnt", [Type::I32, Type::I32]) => {
                (Rewrite::Call, "count", &[Type::I32; 2])
            }
            ("barrier0.popc" | "barrier0.and" | "barrier0.or", [Type::I32])
                if self.result == Type::I32 =>
            {
                let operation = &stem["barrier0.".len()..];
                let result = if operation == "popc" {
                    Type::I32
                } else {
                    Type::I1
                };
                let stem = format!("nvvm.barrier.cta.red.{operation}.aligned.all");
                return self.call_named(
                    Rewrite::BarrierReduction,
                    &stem,
                    &[],
                    result,
                    &[Type::I32, Type::I1],
                );
            }
            _ => return None,
        };
        let rule = self.call_named(
            rewrite,
            &format!("nvvm.barrier.cta.sync.{form}"),
            &[],
            Type::VOID,
            parameters,
        );
        rule.filter(|_| self.result == Type::VOID)
    }

    /// These took integers before LLVM had `bfloat`.
    fn bfloat(&mut self, stem: &str) -> Option<Rule> {
        let ty = match stem.rsplit_once('.')?.1 {
            "bf16" => Type::BFLOAT,
            "bf16x2" => self.module.types.vector(Type::BFLOAT, 2),
            _ => return None,
        };
        let parameters = vec![ty; self.parameters.len()];
        match self.module.types[self.result] {
            _ if stem.starts_with("abs.") => {
                self.call_named(Rewrite::Call, "nvvm.fabs", &[ty], ty, &parameters)
            }
            TypeKind::Int(_) => {
                self.call_named(Rewrite::Call, &format!("nvvm.{stem}"), &[], ty, &parameters)
            }
            _ => None,
        }
    }
}
