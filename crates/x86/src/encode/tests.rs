//! Every row of the table, in each of its encodings, against `llvm-mc`.

use super::Encoded;
use crate::form::{ALL, Class, Op, Shape, note};
use crate::inst::{Base, Encoding, Inst, Memory, NONE, mark};
use crate::print;
use ferrocast_mir::Reg;
use ferrocast_target::x86::Features;
use std::io::Write;
use std::process::{Command, Stdio};

fn sizes(op: Op) -> &'static [u8] {
    let form = op.form();
    match () {
        _ if form.is(note::WIDEST) => &[64],
        _ if form.is(note::WIDE) => &[32, 64],
        _ if form.is_packed() => &[16, 32, 64],
        _ if form.is(note::BYTE) => &[1, 2, 4, 8],
        _ if op == Op::Movsl => &[8],
        _ if form.classes.contains(&Class::Sized) => &[4, 8],
        _ => &[8],
    }
}

/// An instruction with registers from `first` on, and with memory if that is given.
fn filled(op: Op, size: u8, first: u32, memory: Option<Memory>, is_legacy: bool) -> Inst {
    use Shape::*;
    let form = op.form();
    let [x, y, z] = std::array::from_fn(|at| match form.classes[at] {
        Class::Mask => Reg(1 + at as u32),
        class if class.is_vector() => Reg(first + at as u32),
        _ => Reg(first % 16 + at as u32),
    });
    let or_memory = |reg| if memory.is_some() { NONE } else { reg };
    let inst = Inst::new(op, size)
        .at(memory.unwrap_or(Memory::ABSENT))
        .imm(first.into());
    let inst = match form.shape {
        Rm => inst.d(x).b(or_memory(y)),
        Vm => inst.d(if is_legacy { y } else { x }).b(or_memory(y)),
        Rvm | Acc => inst.d(x).a(y).b(or_memory(z)),
        Rvmr => inst
            .d(x)
            .a(y)
            .b(or_memory(z))
            .c(Reg(if is_legacy { 0 } else { 3 })),
        Rmv => inst.d(x).b(or_memory(y)).a(z),
        Mr => inst.d(or_memory(x)).a(y),
        Mvr => inst.c(y).a(z),
        M | Set => inst.d(or_memory(x)),
        Use | Plus => inst.b(or_memory(x)),
        Cmp => inst.a(x).b(or_memory(y)),
        Pmc | Swap => inst.b(or_memory(x)).a(y),
        Gather if form.is(note::HAS_VEX) => inst.d(x).a(y),
        Gather => inst.d(x).mask(Reg(1)),
        Scatter => inst.a(x).mask(Reg(1)),
        Bare | Pseudo => inst,
    };
    inst.cond(if form.is(note::CC) { 12 } else { 0 })
}

fn samples() -> Vec<(Inst, Features)> {
    let near = Memory::at(Base::Reg(Reg(13))).plus(128);
    let indexed = Memory {
        index: Reg(14),
        scale: 2,
        ..Memory::at(Base::Reg(Reg(4))).plus(1001)
    };
    let mut samples = Vec::new();
    for op in ALL.into_iter().filter(|op| {
        op.form()
            .is(note::HAS_LEGACY | note::HAS_VEX | note::HAS_EVEX)
    }) {
        let form = op.form();
        let memories: &[Option<Memory>] = match form.shape {
            Shape::Bare | Shape::Plus => &[None],
            Shape::Gather | Shape::Scatter => &[Some(Memory {
                index: Reg(14),
                ..near
            })],
            _ if form.is(note::NOMEM) => &[None],
            _ if form.is(note::ONLYMEM) || form.shape == Shape::Swap => {
                &[Some(near), Some(indexed)]
            }
            _ => &[None, Some(near), Some(indexed)],
        };
        for (features, first) in [
            (Features::SSE2, 5),
            (Features::SSE2, 9),
            (Features::V4, 5),
            (Features::V4, 9),
            (Features::V4, 25),
        ] {
            for (&size, &memory) in sizes(op)
                .iter()
                .flat_map(|size| memories.iter().map(move |memory| (size, memory)))
            {
                let is_legacy =
                    Inst::new(op, size).encoding(features, first > 15) == Encoding::Legacy;
                let inst = filled(op, size, first, memory, is_legacy);
                let exists = match inst.encoding(features, inst.has_high_register()) {
                    Encoding::Legacy => size <= 16,
                    Encoding::Vex => true,
                    Encoding::Evex => form.is(note::HAS_EVEX),
                };
                if exists {
                    samples.push((inst, features));
                }
                if exists
                    && form.is(note::BROADCASTS)
                    && form.is(note::HAS_EVEX)
                    && memory.is_some()
                    && first > 15
                {
                    samples.push((inst.mask(Reg(5)).marked(mark::BROADCAST), features));
                }
            }
        }
    }
    samples
}

/// What `llvm-mc` prints for each instruction.
fn llvm_mc(flags: &[&str], input: String) -> Vec<String> {
    let mut child = Command::new("llvm-mc-22")
        .arg("-triple=x86_64")
        .args(flags)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .expect("llvm-mc-22 is installed");
    let mut pipe = child.stdin.take().unwrap();
    std::thread::spawn(move || pipe.write_all(input.as_bytes()));
    let done = child.wait_with_output().unwrap();
    assert!(done.status.success());
    let text = String::from_utf8(done.stdout).unwrap();
    text.lines()
        .filter(|line| line.starts_with('\t'))
        .map(String::from)
        .collect()
}

/// Both sides go through the disassembler, since some instructions have two encodings.
#[test]
#[ignore = "needs LLVM 22; CI runs it"]
fn the_bytes_say_what_the_assembly_says() {
    let (samples, mut bytes, mut text) = (samples(), String::new(), String::new());
    for (inst, features) in &samples {
        let mut encoded = Encoded::default();
        encoded.instruction(inst, *features);
        bytes.extend(encoded.bytes.iter().map(|byte| format!("{byte:#x} ")));
        text += &(print::instruction(inst, *features, &|_| unreachable!()) + "\n");
    }
    let assembled = llvm_mc(&["-show-encoding"], text.clone());
    let theirs = assembled
        .iter()
        .filter_map(|line| line.split_once("encoding: ["))
        .map(|line| line.1.replace(']', "\n"));
    let [ours, theirs] = [bytes, theirs.collect()].map(|bytes| llvm_mc(&["-disassemble"], bytes));
    let plain = |line: &String| {
        line.split('#')
            .next()
            .unwrap()
            .replace("{evex}", "")
            .trim()
            .to_owned()
    };
    let differing = ours
        .iter()
        .zip(&theirs)
        .filter(|(ours, theirs)| plain(ours) != plain(theirs));
    assert_eq!(differing.take(20).collect::<Vec<_>>(), []);
    assert!(ours.len() == theirs.len() && ours.len() >= samples.len() && samples.len() > 5000);
}
