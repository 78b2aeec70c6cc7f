//! Improves selected code while it is still in SSA form.

mod cluster;
mod fuse;
mod merge;
mod sweep;

use crate::code::{ADDRESS, ASSEMBLY, BRANCH, CALL, Code, Details, operation};
use ferrocast_gcn::{Chip, Op, Traits};
use ferrocast_mir::{Inst, Opcode};

/// Marks an instruction that is about to be removed.
const GONE: Opcode = Opcode(0xffef);

fn reads_scc(inst: &Inst) -> bool {
    match operation(inst) {
        Some(op) => op.is(Traits::READS_SCC),
        None => inst.opcode == BRANCH && Details::of(inst).index == Op::s_cbranch_scc1 as u32,
    }
}

fn writes_scc(inst: &Inst) -> bool {
    operation(inst).map_or([ADDRESS, ASSEMBLY, CALL].contains(&inst.opcode), |op| {
        op.is(Traits::WRITES_SCC)
    })
}

pub fn tidy(code: &mut Code, chip: &Chip) {
    let uses = sweep::sweep(&mut code.function);
    fuse::fuse(code, chip, &uses);
    merge::merge_accesses(code, chip);
}

/// `vgprs` is how many vector registers the function may have.
pub fn schedule(code: &mut Code, vgprs: u32) {
    cluster::cluster_loads(&mut code.function, vgprs);
    sweep::share_conditions(&mut code.function);
}
