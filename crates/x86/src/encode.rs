//! Machine code for one function.

#[cfg(test)]
mod tests;

use crate::form::{Class, NO_DIGIT, Op, Shape, note};
use crate::inst::{Base, Encoding, Inst, Memory, NONE, Reference, mark};
use crate::text::Text;
use ferrocast_ir::GlobalId;
use ferrocast_mir::Reg;
use ferrocast_target::x86::Features;

/// After this many rounds of lengthening jumps, all are made long.
const MOST_ROUNDS: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Target {
    /// What a relative memory operand names.
    Data(Base),
    Callee(GlobalId),
    /// The argument with which the runtime finds a thread's variable.
    ThreadIndex(GlobalId),
}

/// Four bytes that are to be the distance from them to `addend` past the target.
#[derive(Clone, Copy)]
pub struct Fixup {
    pub offset: u32,
    pub target: Target,
    pub addend: i64,
}

#[derive(Default)]
pub struct Encoded {
    pub bytes: Vec<u8>,
    pub fixups: Vec<Fixup>,
    /// The offset of each label, and of each note.
    pub labels: Vec<u32>,
    pub notes: Vec<u32>,
}

/// The registers in the fields `R`, `V` and `M`.
pub fn fields(inst: &Inst) -> [Reg; 3] {
    let Inst { d, a, b, c, .. } = *inst;
    match inst.op.form().shape {
        Shape::Rm => [d, NONE, b],
        Shape::Rvm | Shape::Acc | Shape::Rvmr | Shape::Rmv | Shape::Gather => [d, a, b],
        Shape::Mr | Shape::Scatter => [a, NONE, d],
        Shape::Mvr => [a, c, NONE],
        Shape::Vm => [NONE, d, b],
        Shape::M | Shape::Set => [NONE, NONE, d],
        Shape::Use | Shape::Plus => [NONE, NONE, b],
        Shape::Cmp | Shape::Pmc | Shape::Swap => [a, NONE, b],
        Shape::Bare | Shape::Pseudo => [NONE; 3],
    }
}

fn number(reg: Reg) -> u8 {
    if reg == NONE { 0 } else { reg.0 as u8 }
}

impl Encoded {
    fn fixup(&mut self, target: Target, addend: i64) {
        self.fixups.push(Fixup {
            offset: self.bytes.len() as u32,
            target,
            addend: addend - 4,
        });
        self.bytes.extend([0; 4]);
    }

    /// The bytes from ModRM on. A short offset counts steps of `unit`, and `tail` bytes follow.
    fn address(&mut self, field: u8, memory: &Memory, unit: i32, tail: usize) {
        let index = if memory.index == NONE {
            4
        } else {
            number(memory.index) & 7
        };
        let (indexing, offset) = (memory.scale << 6 | index << 3, memory.offset);
        let base = match memory.base {
            Base::Reg(base) => number(base) & 7,
            Base::Zero => {
                self.bytes.extend([field | 4, indexing | 5]);
                return self.bytes.extend(offset.to_le_bytes());
            }
            base => {
                self.bytes.push(field | 5);
                return self.fixup(Target::Data(base), i64::from(offset) - tail as i64);
            }
        };
        let short = i8::try_from(offset / unit)
            .ok()
            .filter(|_| offset % unit == 0);
        let mode = match short {
            Some(0) if base != 5 => 0,
            Some(_) => 0x40,
            None => 0x80,
        };
        match memory.index != NONE || base == 4 {
            true => self.bytes.extend([mode | field | 4, indexing | base]),
            false => self.bytes.push(mode | field | base),
        }
        match (mode, short) {
            (0, _) => {}
            (_, Some(short)) => self.bytes.push(short as u8),
            (_, None) => self.bytes.extend(offset.to_le_bytes()),
        }
    }

    /// Everything before the opcode.
    fn prefixes(&mut self, inst: &Inst, encoding: Encoding, [r, v, m]: [u8; 3]) {
        let (form, index) = (inst.op.form(), number(inst.memory.index));
        let is_sized = form.classes.contains(&Class::Sized);
        let w = u8::from(
            form.is(note::W1)
                || is_sized && inst.size == 8
                || form.is(note::VW1) && encoding != Encoding::Legacy
                || form.is(note::EW1) && encoding == Encoding::Evex,
        );
        let (base, x) = match inst.memory.base {
            Base::Absent => (m, m >> 4),
            Base::Reg(base) => (number(base), index >> 3 & 1),
            _ => (0, index >> 3 & 1),
        };
        let extensions = (r >> 3 & 1) << 2 | x << 1 | base >> 3 & 1;
        let length = match form.is_packed() {
            true => inst.size / 32,
            false => form.is(note::L1).into(),
        };
        let last = w << 7 | (!v & 15) << 3 | form.prefix;
        match encoding {
            Encoding::Legacy => {
                if form.is(note::WORD) || is_sized && inst.size == 2 {
                    self.bytes.push(0x66);
                }
                let prefix = [0, 0x66, 0xf3, 0xf2][usize::from(form.prefix)];
                self.bytes.extend((prefix != 0).then_some(prefix));
                // Without a prefix, the byte registers 4 to 7 are the second bytes of 0 to 3.
                let is_byte = is_sized && inst.size == 1;
                let names_byte = is_byte && r >= 4 && form.digit == NO_DIGIT
                    || m >= 4 && (is_byte || form.memory_class() == Class::Exact(1));
                if w != 0 || extensions != 0 || names_byte {
                    self.bytes.push(0x40 | w << 3 | extensions);
                }
                let escapes: [&[u8]; 4] = [&[], &[0x0f], &[0x0f, 0x38], &[0x0f, 0x3a]];
                self.bytes.extend(escapes[usize::from(form.map)]);
            }
            Encoding::Vex if form.map == 1 && w == 0 && extensions & 3 == 0 => {
                self.bytes
                    .extend([0xc5, !extensions << 5 & 0x80 | last | length << 2]);
            }
            Encoding::Vex => {
                self.bytes
                    .extend([0xc4, !extensions << 5 | form.map, last | length << 2]);
            }
            Encoding::Evex => {
                let first = !extensions << 5 | !r & 16 | form.map;
                let modes = u8::from(inst.is(mark::ZEROING)) << 7
                    | length << 5
                    | u8::from(inst.is(mark::BROADCAST)) << 4
                    | (!(v | index) & 16) >> 1;
                self.bytes
                    .extend([0x62, first, last | 4, modes | number(inst.mask)]);
            }
        }
    }

    fn instruction(&mut self, inst: &Inst, features: Features) {
        let form = inst.op.form();
        let encoding = inst.encoding(features, inst.has_high_register());
        let [mut r, mut v, mut m] = fields(inst).map(number);
        if encoding == Encoding::Legacy {
            v = 0;
        }
        if form.digit != NO_DIGIT {
            r = form.digit;
        }
        if inst.has_memory() {
            m = 0;
        }
        self.bytes.extend(inst.is(mark::LOCK).then_some(0xf0));
        self.bytes
            .extend(Some(inst.memory.segment).filter(|&byte| byte != 0));
        self.prefixes(inst, encoding, [r, v, m]);
        let is_byte = form.is(note::BYTE) && inst.size == 1;
        let is_short = form.is(note::SHORT) && !is_byte && i8::try_from(inst.imm).is_ok();
        let mut immediate = inst.imm;
        let tail = if form.shape == Shape::Rvmr && encoding == Encoding::Vex {
            immediate = (number(inst.c) << 4).into();
            1
        } else if form.is(note::IMM) && !is_short {
            usize::from(inst.size.min(4))
        } else {
            usize::from(form.is(note::IB | note::IMM))
        };
        if inst.op == Op::MovI && !inst.has_memory() && (inst.size == 4 || !fits(immediate)) {
            self.bytes.push(0xb8 + (m & 7));
            return self
                .bytes
                .extend(&immediate.to_le_bytes()[..inst.size.into()]);
        }
        let opcode = form.opcode - u8::from(is_byte) + 2 * u8::from(is_short) + inst.cond;
        match form.shape {
            Shape::Plus => self.bytes.push(opcode + (m & 7)),
            Shape::Bare if form.digit == NO_DIGIT => self.bytes.push(opcode),
            _ if inst.has_memory() => {
                let unit = match encoding {
                    Encoding::Evex if form.is(note::LANEWISE) => form.lane,
                    Encoding::Evex => inst.memory_bytes(),
                    _ => 1,
                };
                self.bytes.push(opcode);
                self.address((r & 7) << 3, &inst.memory, unit.into(), tail);
            }
            _ => self.bytes.extend([opcode, 0xc0 | (r & 7) << 3 | m & 7]),
        }
        self.bytes.extend(&immediate.to_le_bytes()[..tail]);
    }

    /// Anything whose length does not depend on where it is.
    fn fixed(&mut self, inst: &Inst, features: Features) {
        match (inst.op, inst.memory.base) {
            (Op::Call | Op::TailCall, Base::Symbol(callee, Reference::Direct)) => {
                self.bytes
                    .push(if inst.op == Op::Call { 0xe8 } else { 0xe9 });
                self.fixup(Target::Callee(callee), 0);
            }
            // Linkers know this sequence by its length, which the spare prefixes give it.
            (Op::ThreadLocal, Base::Symbol(variable, _)) => {
                self.bytes.extend([0x66, 0x48, 0x8d, 0x3d]);
                self.fixup(Target::ThreadIndex(variable), 0);
                self.bytes.extend([0x66, 0x66, 0x48, 0xe8]);
                self.fixup(Target::Callee(GlobalId(inst.imm as u32)), 0);
            }
            _ => self.instruction(inst, features),
        }
    }
}

pub fn fits(number: i64) -> bool {
    i32::try_from(number).is_ok()
}

pub fn pad(bytes: &mut Vec<u8>, mut count: usize) {
    const NOPS: [&[u8]; 8] = [
        &[0x90],
        &[0x66, 0x90],
        &[0x0f, 0x1f, 0],
        &[0x0f, 0x1f, 0x40, 0],
        &[0x0f, 0x1f, 0x44, 0, 0],
        &[0x66, 0x0f, 0x1f, 0x44, 0, 0],
        &[0x0f, 0x1f, 0x80, 0, 0, 0, 0],
        &[0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
    ];
    while count > 0 {
        let nop = NOPS[count.min(NOPS.len()) - 1];
        bytes.extend(nop);
        count -= nop.len();
    }
}

/// A label, note or jump, which stands before byte `at` of the fixed instructions.
struct Joint<'a> {
    inst: &'a Inst,
    at: u32,
    length: u32,
    /// Where it ends in the finished code.
    end: u32,
}

/// Makes each jump as short as its distance allows, and gives the labels their offsets.
fn relax(joints: &mut [Joint], labels: &mut [u32]) {
    for round in 0.. {
        let mut added = 0;
        for joint in joints.iter_mut() {
            if joint.inst.op == Op::Label {
                let start = joint.at + added;
                joint.length = start.next_multiple_of(joint.inst.size.into()) - start;
                labels[joint.inst.imm as usize] = start + joint.length;
            }
            added += joint.length;
            joint.end = joint.at + added;
        }
        let mut has_grown = false;
        let is_short = |joint: &&mut Joint| joint.inst.op != Op::Label && joint.length == 2;
        for jump in joints.iter_mut().filter(is_short) {
            let distance = i64::from(labels[jump.inst.imm as usize]) - i64::from(jump.end);
            if round == MOST_ROUNDS || i8::try_from(distance).is_err() {
                (jump.length, has_grown) = (5 + u32::from(jump.inst.op == Op::Branch), true);
            }
        }
        if !has_grown {
            return;
        }
    }
}

pub fn encode(text: &Text) -> Encoded {
    let (mut encoded, mut joints) = (Encoded::default(), Vec::new());
    encoded.bytes.reserve(text.insts.len() * 6);
    for inst in &text.insts {
        let length = match inst.op {
            Op::Label | Op::FrameNote => 0,
            Op::Jump | Op::Branch => 2,
            _ => {
                encoded.fixed(inst, text.features);
                continue;
            }
        };
        let at = encoded.bytes.len() as u32;
        joints.push(Joint {
            inst,
            at,
            length,
            end: 0,
        });
    }
    encoded.labels.resize(text.label_count as usize, 0);
    relax(&mut joints, &mut encoded.labels);
    for fixup in &mut encoded.fixups {
        let before = &joints[..joints.partition_point(|joint| joint.at <= fixup.offset)];
        fixup.offset += before.last().map_or(0, |joint| joint.end - joint.at);
    }
    let (mut bytes, mut done) = (
        Vec::with_capacity(encoded.bytes.len() + 8 * joints.len()),
        0,
    );
    for joint in &joints {
        bytes.extend(&encoded.bytes[done..joint.at as usize]);
        done = joint.at as usize;
        let inst = joint.inst;
        let distance = || encoded.labels[inst.imm as usize].wrapping_sub(joint.end);
        match (inst.op, joint.length) {
            (Op::Label, length) => pad(&mut bytes, length as usize),
            (Op::FrameNote, _) => encoded.notes.push(joint.end),
            (Op::Jump, 2) => bytes.extend([0xeb, distance() as u8]),
            (_, 2) => bytes.extend([0x70 + inst.cond, distance() as u8]),
            (op, _) => {
                match op {
                    Op::Jump => bytes.push(0xe9),
                    _ => bytes.extend([0x0f, 0x80 + inst.cond]),
                }
                bytes.extend(distance().to_le_bytes());
            }
        }
    }
    bytes.extend(&encoded.bytes[done..]);
    Encoded { bytes, ..encoded }
}
