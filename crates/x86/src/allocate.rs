//! States each instruction's constraints in the machine IR, and has its registers allocated.

use crate::code::{Code, GENERAL, MASK, VECTOR};
use crate::form::{ALL, Op, Shape, note};
use crate::inst::{Encoding, Inst, NONE, R11, RBP, mark};
use ferrocast_mir::{self as mir, Allocation, Bank, Opcode, Operand, Unit, Units};
use ferrocast_target::x86::Features;
use smallvec::SmallVec;

/// Those that a call destroys come first, and the frame pointer last.
const GENERAL_ORDER: [Unit; 15] = [0, 1, 2, 6, 7, 8, 9, 10, 11, 3, 14, 15, 12, 13, RBP];
pub const CALLEE_SAVED: [Unit; 6] = [RBP, 15, 14, 13, 12, 3];
const CALLER_SAVED: u64 = 0b1111_1100_0111;
const VECTOR_ORDER: [Unit; 32] = {
    let (mut order, mut at) = ([0; 32], 0);
    while at < order.len() {
        order[at] = at as Unit;
        at += 1;
    }
    order
};

pub struct Allocated {
    /// What the payload of each instruction of the machine IR is an index of. Its operands are
    /// the registers of [`Inst::uses`] that exist, then `d`, then the fixed ones.
    pub insts: Vec<Inst>,
    pub banks: [Allocation; 3],
    /// The bytes of the widest vector register.
    pub widest: u8,
    pub has_frame_pointer: bool,
}

/// Which of [`Inst::uses`] the result overwrites.
fn overwritten(inst: &Inst, is_legacy: bool) -> Option<usize> {
    match inst.op.form().shape {
        _ if inst.op == Op::Sum => inst.has_memory().then_some(0),
        Shape::Rvm | Shape::Rvmr if is_legacy => Some(0),
        Shape::Swap => Some(0),
        Shape::Vm if is_legacy => Some(1),
        Shape::M | Shape::Plus => Some(1),
        Shape::Pseudo if inst.op == Op::Opaque => (inst.b != NONE).then_some(1),
        Shape::Rvmr | Shape::Pseudo => None,
        _ => (inst.c != NONE).then_some(2),
    }
}

fn constrain(code: &Code, inst: &Inst, operands: &mut SmallVec<[Operand; 16]>) {
    use Shape::*;
    let form = inst.op.form();
    let is_legacy = inst.encoding(code.features, false) == Encoding::Legacy;
    let (tie, mut partner) = (overwritten(inst, is_legacy), None);
    for (place, reg) in inst.uses().into_iter().enumerate() {
        if reg == NONE {
            continue;
        }
        let may_be_memory = place == 1
            && !form.is(note::NOMEM)
            && matches!(form.shape, Rm | Rvm | Acc | Rvmr | Rmv | Use | Cmp | Pmc)
            && inst.memory_bytes() <= code.function.classes[reg.index()].bytes;
        partner = partner.or((tie == Some(place)).then_some(operands.len()));
        operands.push(match Operand::read(reg) {
            read if may_be_memory => read.or_slot(),
            read if place == 2 && form.shape == Rvmr && is_legacy => read.fixed(0),
            // The epilogue restores no value in it.
            read if inst.op == Op::TailCall => read.fixed(R11),
            read => read,
        });
    }
    if inst.d != NONE {
        operands.push(match (Operand::write(inst.d), partner) {
            (write, Some(partner)) => write.tied(partner),
            (write, None) if inst.op == Op::Allocate => write.early(),
            (write, None) => write,
        });
    }
    if inst.fixed_count > 0 {
        operands.extend_from_slice(code.fixed_operands(inst));
    }
}

/// Moves the instructions into the machine IR. Gives them, and whether all could name the upper
/// sixteen vector registers.
pub fn lower(code: &mut Code) -> (Vec<Inst>, bool) {
    let mut insts = Vec::with_capacity(code.blocks.iter().map(Vec::len).sum());
    let (mut operands, mut reaches_all) = (SmallVec::new(), code.features.has(Features::AVX512));
    code.function.operands.reserve(insts.capacity() * 3);
    for rank in 0..code.function.order.len() {
        let label = code.function.order[rank];
        let block = std::mem::take(&mut code.blocks[label.index()]);
        code.function[label].insts.reserve(block.len());
        for inst in block {
            let form = inst.op.form();
            reaches_all = reaches_all && (form.is(note::HAS_EVEX) || !form.uses_vectors());
            operands.clear();
            let mut head = mir::Inst::new(Opcode(inst.op as u16), insts.len() as u64);
            if inst.op == Op::Copy {
                head.opcode = Opcode::COPY;
                operands.extend([Operand::write(inst.d), Operand::read(inst.b)]);
            } else {
                constrain(code, &inst, &mut operands);
            }
            head.clobbers = matches!(inst.op, Op::Call | Op::ThreadLocal).into();
            head.is_repeatable = inst.is(mark::REPEATABLE);
            code.function.append(label, head, &operands);
            insts.push(inst);
        }
    }
    (insts, reaches_all)
}

/// `checks` has the independent checker follow each bank.
pub fn run(code: &mut Code, checks: bool) -> Result<Allocated, String> {
    let (insts, reaches_all) = lower(code);
    let checks = checks || mir::is_checked_anyway(&code.function);
    let before = checks.then(|| code.function.operands.clone());
    let vectors = code.function.classes.iter().filter(|c| c.bank == VECTOR);
    let widest = vectors.map(|class| class.bytes).max().unwrap_or(16);
    let mut allocate = |number, order: &[Unit], clobbered: u64| {
        let bank = Bank {
            number,
            order,
            clobbers: &[Units::of_bits(clobbered)],
            is_per_lane: false,
            can_swap: number == GENERAL,
        };
        let found = mir::allocate(&mut code.function, &bank)?;
        if let Some(before) = &before {
            mir::check(before, &code.function, &bank)?;
        }
        Ok::<_, String>(found)
    };
    let count = if reaches_all { 32 } else { 16 };
    let vector = allocate(VECTOR, &VECTOR_ORDER[..count], (1 << count) - 1)?;
    // `k0` cannot be a write mask.
    let mask = allocate(MASK, &VECTOR_ORDER[1..8], 0xff)?;
    let demands = &code.demands;
    let has_frame_pointer = demands.wants_frame_pointer
        || demands.is_dynamic
        || demands.local_align.max(demands.outgoing_align) > 16
        || widest > 16 && vector.spill_bytes > 16;
    let order = &GENERAL_ORDER[..GENERAL_ORDER.len() - usize::from(has_frame_pointer)];
    let general = allocate(GENERAL, order, CALLER_SAVED)?;
    Ok(Allocated {
        insts,
        banks: [general, vector, mask],
        widest,
        has_frame_pointer,
    })
}

pub struct Names;

impl mir::Names for Names {
    fn bank(&self, bank: u8) -> &str {
        ["gpr", "vec", "mask"][usize::from(bank)]
    }

    fn instruction(&self, inst: &mir::Inst) -> (String, String) {
        let op = ALL[usize::from(inst.opcode.0)];
        (op.names().0.to_owned(), String::new())
    }

    fn physical(&self, number: u32) -> String {
        number.to_string()
    }
}
