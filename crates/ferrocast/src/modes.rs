//! Writes a caller's options into the IR, where the passes and the back ends look for them.

use crate::Options;
use ferrocast_ir::{Attribute, Body, Flags, GlobalId, Meta, Module, Op, Slot, Type, Value};
use ferrocast_target::Arch;

fn each_body(module: &mut Module, mut change: impl FnMut(&mut Module, &mut Body)) {
    for id in module.defined_functions() {
        let mut body = module.take_body(id).expect("a defined function");
        change(module, &mut body);
        module.put_body(id, body);
    }
}

pub fn relax_arithmetic(module: &mut Module, options: &Options) {
    let flags = match (options.fast_math, options.contract) {
        (true, _) => Flags::FAST,
        (false, true) => Flags::CONTRACT,
        (false, false) => return,
    };
    each_body(module, |module, body| {
        for value in Vec::from_iter(body.instructions()) {
            let computes = match body[value].op {
                Op::FNeg | Op::FAdd | Op::FSub | Op::FMul | Op::FDiv | Op::FRem | Op::FCmp => true,
                Op::Call => {
                    module.intrinsic_of(body, value).is_some()
                        && module
                            .types
                            .float_format(module.types.scalar(body[value].ty))
                            .is_some()
                }
                _ => false,
            };
            body[value].flags |= flags.when(computes);
        }
    });
}

pub fn flush_to_zero(module: &mut Module) {
    match Arch::of_triple(&module.triple) {
        // libdevice asks for the mode, and has other code for it.
        Arch::Nvptx => override_flag(module, "nvvm-reflect-ftz", 1),
        Arch::Amdgpu => {}
        _ => return,
    }
    let mode = Attribute::String(
        module.symbols.intern("denormal-fp-math-f32"),
        module.symbols.intern("preserve-sign,preserve-sign"),
    );
    for id in module.defined_functions() {
        module[id].attributes = module
            .attributes
            .with(module[id].attributes, Slot::Function, mode);
    }
}

fn override_flag(module: &mut Module, name: &str, value: u64) {
    const FLAGS: &str = "llvm.module.flags";
    const OVERRIDE: u64 = 4;
    let [behaviour, value] = [OVERRIDE, value].map(|number| {
        let constant = module.int(Type::I32, number.into());
        module.metadata.constant(constant)
    });
    let key = module.metadata.string(module.symbols.intern(name));
    let mut flags = module.metadata.named(FLAGS).to_vec();
    flags.retain(|&flag| module.metadata.operand(flag, 1) != key);
    flags.push(module.metadata.tuple(&[behaviour, key, value]));
    *module.metadata.named_mut(FLAGS.as_bytes()) = flags;
}

pub fn drop_lines(module: &mut Module) {
    each_body(module, |_, body| {
        for at in 0..body.order.len() {
            let block = body.order[at];
            let mut kept: Vec<Value> = std::mem::take(&mut body[block].insts);
            kept.retain(|&value| body[value].op != Op::DebugRecord);
            kept.iter()
                .for_each(|&value| body[value].location = Meta::NONE);
            body[block].insts = kept;
        }
    });
    let described = module.metadata.kind(b"dbg");
    for id in (0..module.global_count() as u32).map(GlobalId) {
        let attachments = module[id].attachments;
        module[id].attachments = module
            .metadata
            .retain_attachments(attachments, |kind, _| kind != described);
    }
}
