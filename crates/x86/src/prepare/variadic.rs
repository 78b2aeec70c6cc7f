//! Reads the next argument of a `va_list`.

use crate::convention::{VECTOR_ARGUMENTS, WORD_ARGUMENTS};
use ferrocast_ir::{Build, Diagnostic, Flags, IntPredicate, Op, Outcome, Rewriter, Type, Value};

pub fn next_argument(b: &mut Rewriter, value: Value) -> Result<Outcome, Diagnostic> {
    let (inst, list) = (b.body[value], b.body.operand(value, 0));
    let words_end = 8 * WORD_ARGUMENTS.len() as i128;
    // Which counter of the list it uses, its step and its limit.
    let (counter, step, end) = match inst.ty {
        Type::FLOAT | Type::DOUBLE => (4, 16, words_end + 16 * i128::from(VECTOR_ARGUMENTS)),
        Type::I8 | Type::I16 | Type::I32 | Type::I64 | Type::PTR => (0, 8, words_end),
        _ => {
            let message = "`va_arg` reads only pointers, and numbers of up to 64 bits";
            return Err(Diagnostic::new(inst.origin, message));
        }
    };
    let [counter, overflow, saved] = [counter, 8, 16].map(|offset| b.ptr_offset(list, offset));
    let taken = b.load(Type::I32, counter, 4);
    let [in_memory, area] = [overflow, saved].map(|field| b.load(Type::PTR, field, 8));
    let is_saved = b.icmp_imm(IntPredicate::Ult, taken, end);
    let (more, further) = (
        b.binary_imm(Op::Add, taken, step),
        b.ptr_offset(in_memory, 8),
    );
    let (more, further) = (
        b.select(is_saved, more, taken),
        b.select(is_saved, in_memory, further),
    );
    b.store(more, counter, 4);
    b.store(further, overflow, 8);
    let offset = b.resize(taken, Type::I64, false);
    let in_area = b.ptr_add(area, offset, Flags::NONE);
    let address = b.select(is_saved, in_area, in_memory);
    Ok(Outcome::Replace(b.load(inst.ty, address, 1)))
}
