//! One instruction in AT&T syntax.

use crate::encode::{fields, fits};
use crate::form::{Class, Op, Shape, note};
use crate::inst::{Base, Encoding, Inst, Memory, NONE, mark};
use ferrocast_mir::Reg;
use ferrocast_target::x86::Features;
use smallvec::SmallVec;

pub const CONDITIONS: [&str; 16] = [
    "o", "no", "b", "ae", "e", "ne", "be", "a", "s", "ns", "p", "np", "l", "ge", "le", "g",
];

fn general(number: u32, bytes: u8) -> String {
    const STEMS: [&str; 8] = ["ax", "cx", "dx", "bx", "sp", "bp", "si", "di"];
    let width = bytes.ilog2() as usize;
    match STEMS.get(number as usize) {
        None => format!("%r{number}{}", ["b", "w", "d", ""][width]),
        Some(stem) if bytes == 1 => format!("%{}l", stem.trim_end_matches('x')),
        Some(stem) => format!("%{}{stem}", ["", "", "e", "r"][width]),
    }
}

fn register(reg: Reg, class: Class, size: u8) -> String {
    match (class, class.bytes(size)) {
        (Class::Mask, _) => format!("%k{}", reg.0),
        (Class::Part(_), 64) => format!("%zmm{}", reg.0),
        (Class::Part(_), 32) => format!("%ymm{}", reg.0),
        (Class::Part(_) | Class::Xmm(_), _) => format!("%xmm{}", reg.0),
        (Class::Word(_), bytes) => general(reg.0, bytes.max(4)),
        (_, bytes) => general(reg.0, bytes),
    }
}

fn address(inst: &Inst, name: &dyn Fn(Base) -> String) -> String {
    let (memory, form) = (&inst.memory, inst.op.form());
    let segment = match memory.segment {
        Memory::FS => "%fs:",
        Memory::GS => "%gs:",
        _ => "",
    };
    let index = match (memory.index, form.shape) {
        (NONE, _) => String::new(),
        (index, Shape::Gather | Shape::Scatter) => register(index, form.classes[1], inst.size),
        (index, _) => general(index.0, 8),
    };
    let scaled = match memory.index {
        NONE => index,
        _ => format!(",{index},{}", 1 << memory.scale),
    };
    let place = match (memory.base, memory.offset) {
        (Base::Reg(base), 0) => format!("({}{scaled})", general(base.0, 8)),
        (Base::Reg(base), offset) => format!("{offset}({}{scaled})", general(base.0, 8)),
        (Base::Zero, offset) if scaled.is_empty() => offset.to_string(),
        (Base::Zero, offset) => format!("{offset}({scaled})"),
        (base, 0) => format!("{}(%rip)", name(base)),
        (base, offset) => format!("{}{offset:+}(%rip)", name(base)),
    };
    match inst.is(mark::BROADCAST) {
        true => format!("{segment}{place}{{1to{}}}", inst.size / form.lane),
        false => format!("{segment}{place}"),
    }
}

fn mnemonic(inst: &Inst, encoding: Encoding) -> String {
    let (form, (plain, extended)) = (inst.op.form(), inst.op.names());
    let lead = match inst.op {
        _ if inst.is(mark::LOCK) => "lock ",
        _ if form.is(note::VEX) => "{vex} ",
        Op::MovsbRepeated => "rep ",
        _ => "",
    };
    let (mark, stem) = match encoding {
        Encoding::Evex if !extended.is_empty() => ("", extended),
        Encoding::Vex | Encoding::Evex if form.is(note::HAS_LEGACY) => ("v", plain),
        _ if inst.op == Op::MovI && inst.size == 8 && !fits(inst.imm) => ("", "movabs"),
        _ => ("", plain),
    };
    let condition = match form.is(note::CC) {
        true => CONDITIONS[usize::from(inst.cond)],
        false => "",
    };
    let suffix = match form.is(note::SIZED) {
        true => ["b", "w", "l", "q"][inst.size.ilog2() as usize],
        false => "",
    };
    format!("{lead}{mark}{stem}{condition}{suffix}")
}

/// `name` spells what a relative address is counted from.
pub fn instruction(inst: &Inst, features: Features, name: &dyn Fn(Base) -> String) -> String {
    use Shape::*;
    let form = inst.op.form();
    let encoding = inst.encoding(features, inst.has_high_register());
    let [r, v, m] = fields(inst);
    // In Intel's order, with the class of each place. `None` is the place that may be memory.
    let places: &[(Option<Reg>, usize)] = match (form.shape, encoding == Encoding::Legacy) {
        (Rvm, true) => &[(Some(r), 0), (None, 2)],
        (Rvmr, true) => &[(Some(r), 0), (None, 2), (Some(Reg(0)), 2)],
        (Rvm | Acc, _) => &[(Some(r), 0), (Some(v), 1), (None, 2)],
        (Rvmr, _) => &[(Some(r), 0), (Some(v), 1), (None, 2), (Some(inst.c), 2)],
        (Rmv, _) => &[(Some(r), 0), (None, 1), (Some(v), 2)],
        (Gather, _) if v != NONE => &[(Some(r), 0), (None, 1), (Some(v), 0)],
        (Rm | Cmp | Gather, _) => &[(Some(r), 0), (None, 1)],
        (Mr | Pmc | Swap, _) => &[(None, 0), (Some(r), 1)],
        (Scatter, _) => &[(None, 1), (Some(r), 0)],
        (Mvr, _) => &[(None, 0), (Some(v), 1), (Some(r), 2)],
        (Vm, false) => &[(Some(v), 0), (None, 1)],
        (Vm | M | Set | Use | Plus, _) => &[(None, 0)],
        (Bare | Pseudo, _) => &[],
    };
    let spell = |&(reg, place): &(Option<Reg>, usize)| match reg {
        None if inst.has_memory() => address(inst, name),
        _ => register(reg.unwrap_or(m), form.classes[place], inst.size),
    };
    let mut operands: SmallVec<[String; 5]> = places.iter().map(spell).collect();
    if inst.mask != NONE {
        let zeroing = if inst.is(mark::ZEROING) { " {z}" } else { "" };
        operands[0] += &format!(" {{%k{}}}{zeroing}", inst.mask.0);
    }
    if form.is(note::STAR) {
        operands[0].insert(0, '*');
    }
    if form.is(note::CL) {
        operands.push("%cl".to_owned());
    } else if form.is(note::IB) {
        operands.push(format!("${}", inst.imm as u8));
    } else if form.is(note::IMM) {
        operands.push(format!("${}", inst.imm));
    }
    operands.reverse();
    let gap = if operands.is_empty() { "" } else { "\t" };
    format!("{}{gap}{}", mnemonic(inst, encoding), operands.join(", "))
}
