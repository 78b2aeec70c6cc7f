//! Reads mnemonics and operands.

use super::{CHANNELS, EXPORT_TARGETS, INTERPOLATION_PARAMETERS, Place, SPECIAL_REGISTERS, places};
use crate::constant::{INLINE_FLOATS, inline_code, inline_value, width};
use crate::{
    Chip, Error, Extra, Flags, Format, Forms, Inst, Op, Operand, Slot, Traits, Type, Waits,
};
use rustc_apfloat::{Float, FloatConvert, ieee};

pub(super) type Parsed<T> = Result<T, String>;

/// Reads one instruction, without labels, symbols or expressions, and checks that it encodes.
pub fn parse(chip: &Chip, line: &str) -> Result<Inst, Error> {
    let line = line
        .split(';')
        .next()
        .and_then(|line| line.split("//").next())
        .unwrap_or_default()
        .trim();
    let inst =
        read(chip, line).map_err(|reason| Error(format!("cannot read `{line}`: {reason}")))?;
    crate::encode(chip, &inst)?;
    Ok(inst)
}

/// Splits at spaces and commas outside brackets.
fn words(text: &str) -> Vec<&str> {
    let mut depth = 0;
    let separates = |character: char| {
        match character {
            '(' | '[' => depth += 1,
            ')' | ']' => depth -= 1,
            _ => {}
        }
        depth == 0 && (character.is_whitespace() || character == ',' || character == '&')
    };
    text.split(separates)
        .filter(|word| !word.is_empty())
        .collect()
}

fn read(chip: &Chip, line: &str) -> Parsed<Inst> {
    let words = words(line);
    let (mnemonic, mut words) = words.split_first().ok_or("it is empty")?;
    let suffixes = ["_e64_dpp", "_dpp", "_sdwa", "_e32", "_e64", ""];
    let suffix = suffixes
        .into_iter()
        .find(|suffix| mnemonic.ends_with(suffix))
        .unwrap_or_default();
    let name = mnemonic[..mnemonic.len() - suffix.len()].to_ascii_lowercase();
    let op = Op::spelled(&name).find(|&op| chip.has(op));
    let op = op.ok_or_else(|| {
        format!(
            "{} has no instruction `{name}` that ferrocast knows",
            chip.name
        )
    })?;
    let mut parser = Parser {
        chip,
        inst: Inst::new(op, &[], &[]),
        widths: Vec::new(),
    };
    if suffix == "_sdwa" {
        parser.sdwa();
    }
    if op == Op::exp {
        let (target, rest) = words.split_first().ok_or("its target is missing")?;
        parser.inst.modifiers.extra = Extra::Export {
            target: export_target(target)?,
        };
        words = rest;
    }
    if op == Op::s_waitcnt && words.first().is_some_and(|word| word.contains('(')) {
        return Ok(parser.inst.with_offset(waits(chip, words)?));
    }
    if chip.is_gfx11() && op.format() == Format::Valu && op.is(Traits::WRITES_EXEC) {
        parser.inst.dst[0] = Operand::Exec;
    }
    // These flags decide which operands there are.
    parser.inst.modifiers.flags |=
        Flags::LDS.when(words.contains(&"lds")) | Flags::COMPR.when(words.contains(&"compr"));
    let returns = op.is(Traits::ATOMIC) && (words.contains(&"glc") || words.contains(&"sc0"));
    let mut words = words.iter();
    for place in places(chip, &parser.inst, returns) {
        match words.next() {
            Some(word) => parser.place(place, word)?,
            None if op == Op::s_endpgm || place == Place::ScalarOffset => {}
            None => return Err("an operand is missing".to_string()),
        }
    }
    words.try_for_each(|word| parser.modifier(word))?;
    parser.finish(returns, suffix)
}

pub(super) struct Parser<'a> {
    pub chip: &'a Chip,
    pub inst: Inst,
    /// The registers as written, to be checked once the modifiers are known.
    widths: Vec<(Place, u8)>,
}

impl Parser<'_> {
    fn finish(self, returns: bool, suffix: &str) -> Parsed<Inst> {
        let Parser {
            chip,
            mut inst,
            widths,
        } = self;
        let format = inst.op.format();
        for (place, written) in widths {
            let expected = match place {
                Place::Dst(index) => inst.dst_dwords(chip, index),
                // gfx9 does not say how many coordinates an image has.
                Place::Src(0) if format == Format::Mimg && !chip.is_gfx11() => written,
                Place::Src(index) => inst.src_dwords(chip, index),
                _ => 1,
            };
            if written != expected {
                return Err(format!(
                    "an operand has {written} registers instead of {expected}"
                ));
            }
        }
        if returns {
            inst.modifiers.flags = inst.modifiers.flags.without(Flags::GLC);
            match format {
                Format::Smem => inst.dst[0] = inst.src[2],
                Format::Mubuf | Format::Mimg => inst.dst[0] = inst.src[1],
                _ => {}
            }
        }
        inst.modifiers.extra = match (format, inst.modifiers.extra) {
            (Format::Mtbuf, Extra::None) => Extra::BufferFormat(1),
            (Format::Ldsdir, Extra::None) => Extra::Attribute {
                index: 0,
                channel: 0,
                wait: 0,
            },
            (_, extra) => extra,
        };
        let short = format == Format::Valu && crate::binary::is_short(chip, &inst);
        if suffix == "_e32" && !short {
            return Err("it does not fit 32 bits".to_string());
        }
        Ok(inst.with_flags(
            Flags::LONG
                .when(short && suffix.starts_with("_e64") && chip.forms(inst.op).has(Forms::LONG)),
        ))
    }

    fn place(&mut self, place: Place, word: &str) -> Parsed<()> {
        let descriptor = self.inst.op.descriptor();
        match place {
            Place::Dst(index) => {
                self.inst.dst[index] = self.operand(place, word, descriptor.dst[index], 3)?
            }
            Place::Src(index) => self.source(index, word)?,
            Place::Immediate => self.inst.modifiers.offset = immediate(word)?,
            Place::ScalarOffset => match integer(word) {
                Ok(offset) => self.inst.modifiers.offset = offset,
                Err(_) => self.source(1, word)?,
            },
            Place::Attribute => {
                let parts = word
                    .strip_prefix("attr")
                    .and_then(|rest| rest.split_once('.'));
                let (index, channel) = parts.ok_or_else(|| unknown(word))?;
                let channel = position(&CHANNELS, channel)? as u8;
                self.inst.modifiers.extra = Extra::Attribute {
                    index: integer(index)?,
                    channel,
                    wait: 0,
                };
            }
        }
        Ok(())
    }

    fn source(&mut self, index: usize, mut word: &str) -> Parsed<()> {
        let minus = word
            .strip_prefix('-')
            .filter(|rest| !rest.starts_with(|c: char| c.is_ascii_digit()));
        if let Some(inner) = call(word, "neg").or(minus) {
            self.inst.modifiers.neg |= 1 << index;
            word = inner;
        }
        let bars = word
            .strip_prefix('|')
            .and_then(|rest| rest.strip_suffix('|'));
        if let Some(inner) = call(word, "abs").or(bars) {
            self.inst.modifiers.abs |= 1 << index;
            word = inner;
        }
        if let Some(inner) = call(word, "sext") {
            if let Extra::Sdwa { sign_extend, .. } = self.sdwa() {
                *sign_extend |= 1 << index;
            }
            word = inner;
        }
        if let Some(inner) = call(word, "lit") {
            self.inst.modifiers.flags |= Flags::LITERAL;
            word = inner;
        }
        self.inst.src[index] = self.operand(
            Place::Src(index),
            word,
            self.inst.op.descriptor().src[index],
            index,
        )?;
        Ok(())
    }

    fn operand(
        &mut self,
        place: Place,
        word: &str,
        slot: Slot,
        half_bit: usize,
    ) -> Parsed<Operand> {
        if word == "off" {
            return Ok(Operand::None);
        }
        if word.starts_with(|c: char| c == '-' || c.is_ascii_digit()) {
            return constant(word, slot.ty);
        }
        if self.inst.op == Op::v_interp_mov_f32 && place == Place::Src(0) {
            return Ok(Operand::imm(
                position(&INTERPOLATION_PARAMETERS, word)? as u32
            ));
        }
        if let Some(&(operand, one, two)) = SPECIAL_REGISTERS.iter().find(|entry| {
            word == entry.1 || word == entry.2 || Some(word) == entry.1.strip_prefix("src_")
        }) {
            if one != two {
                self.widths.push((place, if word == one { 1 } else { 2 }));
            }
            return Ok(operand);
        }
        self.inst.modifiers.op_sel |= u8::from(word.ends_with(".h")) << half_bit;
        let name = word
            .strip_suffix(".h")
            .or(word.strip_suffix(".l"))
            .unwrap_or(word);
        let (bank, range) = name.split_at(
            name.find(|c: char| !c.is_ascii_alphabetic())
                .ok_or_else(|| unknown(word))?,
        );
        let range = range
            .strip_prefix('[')
            .and_then(|rest| rest.strip_suffix(']'))
            .unwrap_or(range);
        let (first, last) = range.split_once(':').unwrap_or((range, range));
        let (first, last): (u8, u8) = (integer(first)?, integer(last)?);
        let count = last.checked_sub(first).and_then(|more| more.checked_add(1));
        self.widths
            .push((place, count.ok_or_else(|| unknown(word))?));
        match bank {
            "s" => Ok(Operand::Sgpr(first)),
            "v" => Ok(Operand::Vgpr(first)),
            "a" | "acc" => Ok(Operand::Agpr(first)),
            "ttmp" => Ok(Operand::Ttmp(first)),
            _ => Err(unknown(word)),
        }
    }
}

pub(super) fn unknown(word: &str) -> String {
    format!("`{word}` is not understood")
}

pub(super) fn position(names: &[&str], word: &str) -> Parsed<usize> {
    names
        .iter()
        .position(|name| *name == word)
        .ok_or_else(|| unknown(word))
}

/// The argument of `name(argument)`.
fn call<'a>(word: &'a str, name: &str) -> Option<&'a str> {
    word.strip_prefix(name)?
        .strip_prefix('(')?
        .strip_suffix(')')
        .map(str::trim)
}

pub(super) fn integer<T: TryFrom<i128>>(word: &str) -> Parsed<T> {
    let word = word.trim();
    let (sign, digits) = word
        .strip_prefix('-')
        .map_or((1, word), |digits| (-1, digits));
    let (radix, digits) = match digits.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (16, digits),
        Some(("0b", digits)) => (2, digits),
        Some(_) if digits.starts_with('0') => (8, digits),
        _ => (10, digits),
    };
    let magnitude = u64::from_str_radix(digits, radix).map_err(|_| unknown(word))?;
    T::try_from(sign * i128::from(magnitude)).map_err(|_| format!("`{word}` is out of range"))
}

fn constant(word: &str, ty: Type) -> Parsed<Operand> {
    let width = width(ty);
    let bits = match integer::<i128>(word) {
        Ok(value) if !(-1 << (width - 1)..1 << width).contains(&value) => {
            return Err(format!("`{word}` is out of range"));
        }
        // A literal of a `double` is written as its high half.
        Ok(value @ 0..=0xffff_ffff)
            if ty == Type::F64 && inline_code(value as u64, ty).is_none() =>
        {
            (value as u64) << 32
        }
        Ok(value) => value as u64 & (u64::MAX >> (64 - width)),
        Err(_) => {
            let value: f64 = word.parse().map_err(|_| unknown(word))?;
            let double = ieee::Double::from_bits(value.to_bits().into());
            match ty {
                _ if word == "0.15915494" || value == INLINE_FLOATS[8] => inline_value(248, ty),
                Type::F16 | Type::F16x2 => FloatConvert::<ieee::Half>::convert(double, &mut false)
                    .value
                    .to_bits() as u64,
                Type::B16 | Type::Bf16 | Type::Bf16x2 => {
                    return Err(format!("write the bits of `{word}`"));
                }
                _ if width == 64 => value.to_bits(),
                _ => (value as f32).to_bits().into(),
            }
        }
    };
    Operand::imm64(bits).ok_or_else(|| format!("`{word}` does not fit a literal"))
}

fn immediate(word: &str) -> Parsed<i32> {
    let Some(arguments) = call(word, "hwreg") else {
        return integer(word);
    };
    const REGISTERS: [(&str, i32); 14] = [
        ("MODE", 1),
        ("STATUS", 2),
        ("TRAPSTS", 3),
        ("HW_ID", 4),
        ("GPR_ALLOC", 5),
        ("LDS_ALLOC", 6),
        ("IB_STS", 7),
        ("SH_MEM_BASES", 15),
        ("XCC_ID", 20),
        ("FLAT_SCR_LO", 20),
        ("FLAT_SCR_HI", 21),
        ("HW_ID1", 23),
        ("HW_ID2", 24),
        ("SHADER_CYCLES", 29),
    ];
    let arguments: Vec<&str> = arguments.split(',').map(str::trim).collect();
    let named = REGISTERS
        .iter()
        .find(|entry| Some(entry.0) == arguments[0].strip_prefix("HW_REG_"));
    let register = named.map_or_else(|| integer(arguments[0]), |entry| Ok(entry.1))?;
    match (register, &arguments[1..]) {
        (0..64, []) => Ok(register | 31 << 11),
        (0..64, [first, count]) => match (integer(first)?, integer(count)?) {
            (first @ 0..32i32, count @ 1..=32i32) => Ok(register | first << 6 | (count - 1) << 11),
            _ => Err(unknown(word)),
        },
        _ => Err(unknown(word)),
    }
}

fn waits(chip: &Chip, words: &[&str]) -> Parsed<i32> {
    let mut waits = Waits::none(chip);
    for word in words {
        let counters = [
            ("vmcnt", &mut waits.vm),
            ("expcnt", &mut waits.exp),
            ("lgkmcnt", &mut waits.lgkm),
        ];
        let found = counters
            .into_iter()
            .find_map(|(name, counter)| Some((call(word, name)?, counter)));
        let (count, counter) = found.ok_or_else(|| unknown(word))?;
        *counter = integer::<u8>(count)?.min(*counter);
    }
    Ok(waits.immediate(chip))
}

fn export_target(word: &str) -> Parsed<u8> {
    let number = |&(name, first, count): &(&str, u8, u8)| match word.strip_prefix(name)? {
        "" if count == 1 => Some(first),
        digits => digits
            .parse()
            .ok()
            .filter(|&index: &u8| index < count)
            .map(|index| first + index),
    };
    EXPORT_TARGETS
        .iter()
        .find_map(number)
        .ok_or_else(|| unknown(word))
}
