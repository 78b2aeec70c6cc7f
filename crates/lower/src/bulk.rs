//! Expands `memcpy`, `memmove` and `memset` into loads and stores.

use crate::Machine;
use ferrocast_ir::{
    Access, AttributeKind, Build, Flags, Inst, IntPredicate, Intrinsic, Op, Outcome, Rewriter,
    Slot, Type, Value, align_at,
};
use ferrocast_target::Arch;
use smallvec::SmallVec;

/// Longer transfers become loops.
const MOST_ACCESSES: u64 = 32;

#[derive(Clone, Copy)]
struct Transfer {
    destination: Value,
    /// An address, or the byte to fill with.
    source: Value,
    is_fill: bool,
    /// Of both addresses, but no more than one access moves.
    align: u64,
    access: u32,
}

pub fn expand(b: &mut Rewriter, arch: Arch, machine: &dyn Machine, call: Value) -> Outcome {
    let Some(which) = b
        .module
        .intrinsic_of(b.body, call)
        .filter(|which| which.is_bulk())
    else {
        return Outcome::Keep;
    };
    if machine.keeps(b.module, b.body, call) {
        return Outcome::Keep;
    }
    let (operands, attributes) = (
        b.operands(call),
        b.module.call_site(&b.body[call]).attributes,
    );
    let align_of = |at| {
        b.module
            .attributes
            .int(attributes, Slot::Param(at), AttributeKind::Align)
            .unwrap_or(1)
    };
    let is_fill = which.is_memory_fill();
    let transfer = Transfer {
        destination: operands[0],
        source: operands[1],
        is_fill,
        align: align_of(0)
            .min(align_of(usize::from(!is_fill)))
            .min(machine.widest_access()),
        access: Access {
            volatile: b.module.as_int(operands[3]) != Some(0),
            ..Access::PLAIN
        }
        .pack(),
    };
    let length = b.resize(operands[2], Type::I64, false);
    match b.module.as_int(length).map(|bytes| bytes as u64) {
        Some(bytes) if bytes / transfer.align <= MOST_ACCESSES => transfer.unrolled(b, 0, bytes),
        _ if which == Intrinsic::MemMove => transfer.overlapping(b, arch, length),
        known => {
            let zero = b.int(Type::I64, 0);
            let bulk = b.binary_imm(Op::And, length, -i128::from(transfer.align));
            transfer.forward(b, zero, bulk, transfer.align);
            match known {
                Some(bytes) => transfer.unrolled(b, bytes - bytes % transfer.align, bytes),
                None if transfer.align > 1 => transfer.forward(b, bulk, length, 1),
                None => {}
            }
        }
    }
    Outcome::Remove
}

fn moved_by(b: &mut Rewriter, pointer: Value, bytes: Value) -> Value {
    if b.module.as_int(bytes) == Some(0) {
        return pointer;
    }
    let ty = b.offset_type(b.ty(pointer));
    let bytes = b.resize(bytes, ty, false);
    b.ptr_add(pointer, bytes, Flags::NONE)
}

impl Transfer {
    fn read(self, b: &mut Rewriter, offset: Value, size: u64) -> Value {
        let word = b.module.types.int(size.min(4) as u32 * 8);
        let ty = if size > 4 {
            b.module.types.vector(word, size as u32 / 4)
        } else {
            word
        };
        if !self.is_fill {
            let address = moved_by(b, self.source, offset);
            return b.insert(
                Inst::new(Op::Load, ty)
                    .with_align(size)
                    .with_aux(self.access),
                &[address],
            );
        }
        let byte = b.resize(self.source, word, false);
        let filled = if size > 1 {
            b.binary_imm(Op::Mul, byte, 0x0101_0101)
        } else {
            byte
        };
        if size > 4 {
            b.compose(ty, &vec![filled; size as usize / 4])
        } else {
            filled
        }
    }

    fn write(self, b: &mut Rewriter, offset: Value, size: u64, value: Value) {
        let address = moved_by(b, self.destination, offset);
        let inst = Inst::new(Op::Store, Type::VOID)
            .with_align(size)
            .with_aux(self.access);
        b.insert(inst, &[value, address]);
    }

    /// Reads everything before it writes anything, so the two ranges may overlap.
    fn unrolled(self, b: &mut Rewriter, mut start: u64, end: u64) {
        let mut pieces = SmallVec::<[_; 8]>::new();
        while start < end {
            let size = align_at(self.align, start).min(1 << (end - start).ilog2());
            let offset = b.int(Type::I64, start.into());
            pieces.push((offset, size, self.read(b, offset, size)));
            start += size;
        }
        for (offset, size, value) in pieces {
            self.write(b, offset, size, value);
        }
    }

    /// Moves `size` bytes at each offset from `first`, in steps of `step`, until `stop`.
    fn stepping(self, b: &mut Rewriter, [first, step, stop]: [Value; 3], size: u64) {
        let any = b.icmp(IntPredicate::Ne, first, stop);
        b.when(any, [], |b| {
            b.repeat([first], |b, [offset]| {
                let value = self.read(b, offset, size);
                self.write(b, offset, size, value);
                let next = b.binary(Op::Add, offset, step);
                ([next], b.icmp(IntPredicate::Ne, next, stop))
            });
            []
        });
    }

    fn forward(self, b: &mut Rewriter, start: Value, end: Value, size: u64) {
        let step = b.int(Type::I64, size.into());
        self.stepping(b, [start, step, end], size);
    }

    fn overlapping(self, b: &mut Rewriter, arch: Arch, length: Value) {
        let flat = b.module.types.pointer(arch.flat_space().unwrap_or(0));
        let is_same_space = b.ty(self.destination) == b.ty(self.source);
        let [to, from] = [self.destination, self.source].map(|pointer| match is_same_space {
            true => pointer,
            false => b.cast(Op::AddrSpaceCast, pointer, flat),
        });
        let backwards = b.icmp(IntPredicate::Ugt, to, from);
        let last = b.binary_imm(Op::Add, length, -1);
        let [zero, one, minus_one] = [0, 1, -1].map(|number| b.int(Type::I64, number));
        let choices = [(last, zero), (minus_one, one), (minus_one, length)];
        let bounds = choices.map(|(down, up)| b.select(backwards, down, up));
        self.stepping(b, bounds, 1);
    }
}
