//! The collective functions of work-groups and subgroups.

use super::{Name, Numbers, find, is_unsigned};
use crate::function::{Scope, Writer};
use crate::layout::is_float;
use crate::words::{Id, Operands};
use ferrocast_ir::{Type, Value};
use spirv::{Capability, GroupOperation, Op};

/// The letters are the result and then each operand after the scope:
///
/// | letter | is |
/// |---|---|
/// | `=` | any numbers, of one type with the other `=` |
/// | `b` | a truth value |
/// | `w`, `m` | an integer, and a mask of four words |
/// | `g` | a group operation |
/// | `x` | a local id, of up to three integers |
/// | `c` | a cluster size, which may be missing |
#[derive(Clone, Copy)]
struct Instruction(Op, Capability, &'static str);

#[derive(Clone, Copy)]
pub struct Collective {
    instruction: Instruction,
    /// OpenCL's names say these two, where SPIR-V's take them as arguments.
    scope: Option<Scope>,
    operation: Option<GroupOperation>,
}

macro_rules! instructions {
    ($($capability:ident $types:literal: $($name:ident)*,)*) => {
        &[$($((stringify!($name), Instruction(Op::$name, Capability::$capability, $types)),)*)*]
    };
}

const INSTRUCTIONS: &[(&str, Instruction)] = instructions! {
    Groups "bb": GroupAll GroupAny,
    Groups "==x": GroupBroadcast,
    Groups "=g=": GroupIAdd GroupFAdd GroupFMin GroupUMin GroupSMin GroupFMax GroupUMax GroupSMax,
    GroupUniformArithmeticKHR "=g=": GroupIMulKHR GroupFMulKHR GroupBitwiseAndKHR GroupBitwiseOrKHR
        GroupBitwiseXorKHR,
    GroupUniformArithmeticKHR "bgb": GroupLogicalAndKHR GroupLogicalOrKHR GroupLogicalXorKHR,
    GroupNonUniform "b": GroupNonUniformElect,
    GroupNonUniformVote "bb": GroupNonUniformAll GroupNonUniformAny,
    GroupNonUniformVote "b=": GroupNonUniformAllEqual,
    GroupNonUniformBallot "==w": GroupNonUniformBroadcast,
    GroupNonUniformBallot "==": GroupNonUniformBroadcastFirst,
    GroupNonUniformBallot "mb": GroupNonUniformBallot,
    GroupNonUniformBallot "bm": GroupNonUniformInverseBallot,
    GroupNonUniformBallot "bmw": GroupNonUniformBallotBitExtract,
    GroupNonUniformBallot "wgm": GroupNonUniformBallotBitCount,
    GroupNonUniformBallot "wm": GroupNonUniformBallotFindLSB GroupNonUniformBallotFindMSB,
    GroupNonUniformShuffle "==w": GroupNonUniformShuffle GroupNonUniformShuffleXor,
    GroupNonUniformShuffleRelative "==w": GroupNonUniformShuffleUp GroupNonUniformShuffleDown,
    GroupNonUniformRotateKHR "==wc": GroupNonUniformRotateKHR,
    GroupNonUniformArithmetic "=g=c": GroupNonUniformIAdd GroupNonUniformFAdd GroupNonUniformIMul
        GroupNonUniformFMul GroupNonUniformSMin GroupNonUniformUMin GroupNonUniformFMin
        GroupNonUniformSMax GroupNonUniformUMax GroupNonUniformFMax GroupNonUniformBitwiseAnd
        GroupNonUniformBitwiseOr GroupNonUniformBitwiseXor,
    GroupNonUniformArithmetic "bgbc": GroupNonUniformLogicalAnd GroupNonUniformLogicalOr
        GroupNonUniformLogicalXor,
};

/// OpenCL's names after `work_group_` or `sub_group_`, and SPIR-V's after `Group`.
const SPELLINGS: [(&str, &str); 20] = [
    ("all", "All"),
    ("any", "Any"),
    ("broadcast", "Broadcast"),
    ("elect", "NonUniformElect"),
    ("non_uniform_all", "NonUniformAll"),
    ("non_uniform_any", "NonUniformAny"),
    ("non_uniform_all_equal", "NonUniformAllEqual"),
    ("non_uniform_broadcast", "NonUniformBroadcast"),
    ("broadcast_first", "NonUniformBroadcastFirst"),
    ("ballot", "NonUniformBallot"),
    ("inverse_ballot", "NonUniformInverseBallot"),
    ("ballot_bit_extract", "NonUniformBallotBitExtract"),
    ("ballot_find_lsb", "NonUniformBallotFindLSB"),
    ("ballot_find_msb", "NonUniformBallotFindMSB"),
    ("shuffle", "NonUniformShuffle"),
    ("shuffle_xor", "NonUniformShuffleXor"),
    ("shuffle_up", "NonUniformShuffleUp"),
    ("shuffle_down", "NonUniformShuffleDown"),
    ("rotate", "NonUniformRotateKHR"),
    ("clustered_rotate", "NonUniformRotateKHR"),
];

const BALLOT_COUNTS: [(&str, GroupOperation); 3] = [
    ("ballot_bit_count", GroupOperation::Reduce),
    ("ballot_inclusive_scan", GroupOperation::InclusiveScan),
    ("ballot_exclusive_scan", GroupOperation::ExclusiveScan),
];

/// The instruction's name after `Group`, for a reduction or a scan.
fn arithmetic(name: &str, numbers: &Numbers) -> Option<(String, GroupOperation)> {
    use GroupOperation::*;
    let kinds = [
        ("reduce_", Reduce),
        ("scan_inclusive_", InclusiveScan),
        ("scan_exclusive_", ExclusiveScan),
        ("clustered_reduce_", ClusteredReduce),
    ];
    let rest = name.strip_prefix("non_uniform_").unwrap_or(name);
    let (combiner, operation) = kinds
        .iter()
        .find_map(|&(prefix, kind)| Some((rest.strip_prefix(prefix)?, kind)))?;
    let (wrapping, ordered) = match is_float(numbers.first()?.lane) {
        true => ("F", "F"),
        false => ("I", if is_unsigned(numbers) { "U" } else { "S" }),
    };
    let (class, stem) = match combiner {
        "add" => (wrapping, "Add"),
        "mul" => (wrapping, "Mul"),
        "min" => (ordered, "Min"),
        "max" => (ordered, "Max"),
        _ => {
            let (class, bitwise) = combiner
                .strip_prefix("logical_")
                .map_or(("Bitwise", combiner), |rest| ("Logical", rest));
            (
                class,
                find(&[("and", "And"), ("or", "Or"), ("xor", "Xor")], bitwise)?,
            )
        }
    };
    let spelling = match stem {
        _ if rest != name || operation == ClusteredReduce => format!("NonUniform{class}{stem}"),
        "Add" | "Min" | "Max" => format!("{class}{stem}"),
        _ => format!("{class}{stem}KHR"),
    };
    Some((spelling, operation))
}

pub fn recognize(name: Name, numbers: &Numbers) -> Option<Collective> {
    let (spelling, scope, operation) = match name {
        Name::Spirv(name) => (name.strip_prefix("Group")?.to_owned(), None, None),
        Name::OpenCl(name) => {
            let (scope, name) = match name.split_once("_group_")? {
                ("work", name) => (Scope::Workgroup, name),
                ("sub", name) => (Scope::Subgroup, name),
                _ => return None,
            };
            match (find(&SPELLINGS, name), find(&BALLOT_COUNTS, name)) {
                (Some(spelling), _) => (spelling.to_owned(), Some(scope), None),
                (_, Some(count)) => (
                    "NonUniformBallotBitCount".to_owned(),
                    Some(scope),
                    Some(count),
                ),
                _ => arithmetic(name, numbers)
                    .map(|(spelling, operation)| (spelling, Some(scope), Some(operation)))?,
            }
        }
        Name::Intrinsic(_) => return None,
    };
    Some(Collective {
        instruction: find(INSTRUCTIONS, &format!("Group{spelling}"))?,
        scope,
        operation,
    })
}

impl Writer<'_, '_> {
    fn is_mask(&self, ty: Type) -> bool {
        self.module.types.scalar(ty) == Type::I32 && self.lanes(ty) == 4
    }

    pub(super) fn collective(
        &mut self,
        collective: Collective,
        ty: Type,
        arguments: &[Value],
    ) -> Option<Id> {
        let Instruction(op, mut capability, types) = collective.instruction;
        let ((&result, letters), mut arguments) =
            (types.as_bytes().split_first()?, arguments.iter().copied());
        let mut operands = Operands::from_slice(&[match collective.scope {
            Some(scope) => self.unit.word(scope as u32),
            None => self.integer(arguments.next()?, Type::I32)?,
        }]);
        for &letter in letters {
            if let (b'g', Some(operation)) = (letter, collective.operation) {
                operands.push(operation as u32);
                continue;
            }
            let Some(argument) = arguments.next() else {
                (letter == b'c').then_some(())?;
                break;
            };
            let own = self.type_of(argument);
            operands.push(match letter {
                b'=' => (self.has_numbers(own) && (result != b'=' || own == ty))
                    .then(|| self.id(argument))?,
                b'b' => self.condition(argument)?,
                b'm' => self.is_mask(own).then(|| self.id(argument))?,
                b'g' => self.literal(argument).filter(|&operation| operation <= 3)?,
                b'x' if arguments.len() > 0 => {
                    let axes = [argument].into_iter().chain(&mut arguments).take(3);
                    let axes = axes
                        .map(|axis| self.exactly(axis, own))
                        .collect::<Option<Operands>>()?;
                    let lane = self.unit.ty(own);
                    let vector = self.unit.vector(lane, axes.len() as u32);
                    self.emit(Op::CompositeConstruct, vector, &axes)
                }
                b'c' if !argument.is_const() => {
                    return Some(self.unit.refuse("the size of a cluster must be a constant"));
                }
                _ => self.has_integers(own).then(|| self.id(argument))?,
            });
        }
        arguments.next().is_none().then_some(())?;
        if letters.first() == Some(&b'g') && operands[1] == GroupOperation::ClusteredReduce as u32 {
            capability = Capability::GroupNonUniformClustered;
        }
        self.unit.need(capability);
        match result {
            b'b' => self.test(op, ty, &operands),
            b'm' if !self.is_mask(ty) => None,
            _ => self.has_numbers(ty).then(|| self.make(op, ty, &operands)),
        }
    }
}
