//! A module's words as text, which `spirv-as` turns back into them.

use crate::words::{Id, instructions};
use rustc_hash::FxHashMap;
use spirv::*;
use std::fmt::{Debug, Write};

/// A letter for each operand, of which the last repeats:
///
/// | letter | operand |
/// |---|---|
/// | `t`, `r`, `i` | the result's type, the result, another id |
/// | `n`, `s` | a number, a string |
/// | `k` | a constant of the result's type |
/// | `c` | the cases of a switch |
/// | a capital | a name from one of the specification's lists; see [`Printer::named`] |
fn grammar(op: Op) -> &'static [u8] {
    use Op::*;
    match op {
        Capability => b"C",
        Extension => b"s",
        ExtInstImport | String => b"rs",
        MemoryModel => b"AM",
        EntryPoint => b"Eisi",
        ExecutionMode => b"iXn",
        Source => b"Ln",
        Name => b"is",
        Line => b"in",
        Decorate => b"iD",
        TypeInt | TypeFloat => b"rn",
        TypeVector => b"rin",
        TypePointer => b"rSi",
        TypeImage => b"riInnnnFQ",
        TypePipe => b"rQ",
        Constant | SpecConstant => b"trk",
        ConstantSampler => b"trWnT",
        SpecConstantOp => b"trOi",
        Variable => b"trSi",
        GenericCastToPtrExplicit => b"triS",
        Function => b"trUi",
        ExtInst => b"triBi",
        Load => b"triYn",
        Store => b"iiYn",
        CopyMemorySized => b"iiiYn",
        LifetimeStart | LifetimeStop => b"in",
        CompositeExtract => b"trin",
        CompositeInsert | VectorShuffle => b"triin",
        ImageRead | ImageSampleExplicitLod => b"triiPi",
        ImageWrite => b"iiiPi",
        Switch => b"iic",
        Branch | BranchConditional | Return | ReturnValue | Unreachable | FunctionEnd | NoLine
        | AtomicStore | AtomicFlagClear | ControlBarrier | MemoryBarrier | GroupWaitEvents => b"i",
        Label => b"r",
        _ if is_among(op, TypeVoid, TypePipe) => b"ri",
        GroupNonUniformBallotBitCount => b"triGi",
        _ if is_among(op, GroupIAdd, GroupSMax)
            || is_among(op, GroupNonUniformIAdd, GroupNonUniformLogicalXor)
            || is_among(op, GroupIMulKHR, GroupLogicalXorKHR) =>
        {
            b"triGi"
        }
        _ => b"tri",
    }
}

fn is_among(op: Op, first: Op, last: Op) -> bool {
    (first as u32..=last as u32).contains(&(op as u32))
}

#[derive(Default)]
struct Printer {
    out: String,
    /// Whether each number type is a float, and its width.
    numbers: FxHashMap<Id, (bool, u32)>,
    /// The results that are 64-bit integers.
    wide: rustc_hash::FxHashSet<Id>,
}

pub fn print(sections: &[Vec<u32>]) -> Vec<u8> {
    let mut printer = Printer::default();
    printer.put(format_args!(
        "; SPIR-V\n; Version: 1.{}\n; Generator: ferrocast\n",
        sections[0][1] >> 8 & 0xff
    ));
    for (op, operands) in sections[1..]
        .iter()
        .flat_map(|section| instructions(section))
    {
        printer.instruction(op, operands);
    }
    printer.out.into_bytes()
}

impl Printer {
    fn put(&mut self, text: std::fmt::Arguments) {
        self.out.write_fmt(text).expect("a string takes any text");
    }

    fn instruction(&mut self, op: Op, operands: &[u32]) {
        let mut letters = grammar(op);
        if let Some(at) = letters.iter().position(|&letter| letter == b'r') {
            self.put(format_args!("%{} = ", operands[at]));
            if at == 1 && self.numbers.get(&operands[0]) == Some(&(false, 64)) {
                self.wide.insert(operands[1]);
            }
        }
        if matches!(op, Op::TypeInt | Op::TypeFloat) {
            self.numbers
                .insert(operands[0], (op == Op::TypeFloat, operands[1]));
        }
        self.put(format_args!("Op{op:?}"));
        let mut rest = operands;
        while let Some(&word) = rest.first() {
            let (letter, mut taken) = (letters[0], 1);
            letters = &letters[usize::from(letters.len() > 1)..];
            match letter {
                b'r' => {}
                b't' | b'i' => self.put(format_args!(" %{word}")),
                b'n' => self.put(format_args!(" {word}")),
                b's' => taken = self.string(rest),
                b'k' => taken = self.constant(self.numbers[&operands[0]], rest),
                b'c' => {
                    taken = 1 + self.constant(
                        (
                            false,
                            if self.wide.contains(&operands[0]) {
                                64
                            } else {
                                32
                            },
                        ),
                        rest,
                    );
                    self.put(format_args!(" %{}", rest[taken - 1]));
                }
                _ => letters = self.named(letter, word).unwrap_or(letters),
            }
            rest = &rest[taken..];
        }
        self.out.push('\n');
    }

    /// Gives how many words it took.
    fn string(&mut self, words: &[u32]) -> usize {
        let bytes: Vec<u8> = words
            .iter()
            .flat_map(|word| word.to_le_bytes())
            .take_while(|&byte| byte != 0)
            .collect();
        let text = String::from_utf8_lossy(&bytes)
            .replace('\\', "\\\\")
            .replace('"', "\\\"");
        self.put(format_args!(" \"{text}\""));
        bytes.len() / 4 + 1
    }

    /// Gives how many words it took.
    fn constant(&mut self, (is_float, width): (bool, u32), words: &[u32]) -> usize {
        let count = width.div_ceil(32) as usize;
        let bits = words[..count]
            .iter()
            .rfold(0, |bits, &word| bits << 32 | u64::from(word));
        match width {
            _ if !is_float => self.put(format_args!(" {bits}")),
            32 if f32::from_bits(bits as u32).is_normal() => {
                self.put(format_args!(" {:?}", f32::from_bits(bits as u32)))
            }
            64 if f64::from_bits(bits).is_normal() => {
                self.put(format_args!(" {:?}", f64::from_bits(bits)))
            }
            _ => self.hexadecimal_float(bits, width),
        }
        count
    }

    /// Infinities and NaNs are written as if their exponent were one more ordinary one.
    fn hexadecimal_float(&mut self, bits: u64, width: u32) {
        let fraction_bits = [10, 23, 52][width as usize / 32];
        let bias = (1i64 << (width - fraction_bits - 2)) - 1;
        let sign = if bits >> (width - 1) == 1 { "-" } else { "" };
        let magnitude = bits & ((1 << (width - 1)) - 1);
        if magnitude == 0 {
            return self.put(format_args!(" {sign}0.0"));
        }
        let raised = fraction_bits.saturating_sub(magnitude.ilog2());
        let exponent = ((magnitude >> fraction_bits) as i64).max(1) - bias - i64::from(raised);
        let digits = fraction_bits.div_ceil(4) as usize;
        let fraction = (magnitude << raised & ((1 << fraction_bits) - 1))
            << (4 * digits as u32 - fraction_bits);
        self.put(format_args!(" {sign}0x1.{fraction:0digits$x}p{exponent:+}"));
    }

    fn name(&mut self, value: Option<impl Debug>) {
        self.put(format_args!(
            " {:?}",
            value.expect("only known values are written")
        ));
    }

    /// The names are those of the bits from the lowest up.
    fn mask(&mut self, word: u32, names: &str) {
        let set: Vec<&str> = (0..)
            .zip(names.split(' '))
            .filter(|(bit, _)| word >> bit & 1 == 1)
            .map(|pair| pair.1)
            .collect();
        self.put(format_args!(
            " {}",
            if word == 0 {
                "None".to_owned()
            } else {
                set.join("|")
            }
        ));
    }

    /// Gives the grammar of what follows, where the name decides that.
    fn named(&mut self, letter: u8, word: u32) -> Option<&'static [u8]> {
        match letter {
            b'A' => self.name(AddressingModel::from_u32(word)),
            b'B' => {
                use OpenclStd100Op::*;
                self.name(OpenclStd100Op::from_u32(word));
                return match OpenclStd100Op::from_u32(word)? {
                    vloadn | vload_halfn | vloada_halfn => Some(b"iin"),
                    vstore_half_r | vstore_halfn_r | vstorea_halfn_r => Some(b"iiiR"),
                    _ => None,
                };
            }
            b'C' => self.name(Capability::from_u32(word)),
            b'D' => {
                self.name(Decoration::from_u32(word));
                return Some(match Decoration::from_u32(word)? {
                    Decoration::BuiltIn => b"V",
                    Decoration::LinkageAttributes => b"sK",
                    Decoration::FuncParamAttr => b"Z",
                    Decoration::FPRoundingMode => b"R",
                    Decoration::FPFastMathMode => b"H",
                    _ => b"n",
                });
            }
            b'E' => self.name(ExecutionModel::from_u32(word)),
            b'F' => self.name(ImageFormat::from_u32(word)),
            b'G' => self.name(GroupOperation::from_u32(word)),
            b'H' => self.mask(word, "NotNaN NotInf NSZ AllowRecip Fast"),
            b'I' => self.put(format_args!(" {}", ["1D", "2D", "3D", "Cube", "Rect", "Buffer"][word as usize])),
            b'K' => self.name(LinkageType::from_u32(word)),
            b'L' => self.name(SourceLanguage::from_u32(word)),
            b'M' => self.name(MemoryModel::from_u32(word)),
            b'O' => self.name(Op::from_u32(word)),
            b'P' => self.mask(word, "Bias Lod Grad ConstOffset Offset ConstOffsets Sample MinLod MakeTexelAvailable MakeTexelVisible NonPrivateTexel VolatileTexel SignExtend ZeroExtend Nontemporal"),
            b'Q' => self.name(AccessQualifier::from_u32(word)),
            b'R' => self.name(FPRoundingMode::from_u32(word)),
            b'S' => self.name(StorageClass::from_u32(word)),
            b'T' => self.name(SamplerFilterMode::from_u32(word)),
            b'U' => self.mask(word, "Inline DontInline"),
            b'V' => self.name(BuiltIn::from_u32(word)),
            b'W' => self.name(SamplerAddressingMode::from_u32(word)),
            b'X' => self.name(ExecutionMode::from_u32(word)),
            b'Y' => self.mask(word, "Volatile Aligned Nontemporal"),
            _ => self.name(FunctionParameterAttribute::from_u32(word)),
        }
        None
    }
}
