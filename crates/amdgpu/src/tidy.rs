//! Improves selected code while it is still in SSA form.

mod cluster;
mod conditions;
mod delay;
mod fuse;
mod merge;
mod pressure;
mod sweep;

pub use pressure::vector_pressure;

use crate::code::{ADDRESS, ASSEMBLY, BRANCH, CALL, Code, Details, operation};
use delay::Means;
use ferrocast_gcn::{Chip, Op, Traits};
use ferrocast_mir::{Inst, Opcode};

/// Marks an instruction that is about to be removed.
const GONE: Opcode = Opcode(0xffef);

/// With more than this in use, fewer waves fit on any chip.
const COMFORTABLE_VGPRS: u32 = 96;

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
pub fn schedule(code: &mut Code, chip: &Chip, vgprs: u32) {
    let mut pressure = pressure::vector_pressure(&code.function);
    if pressure > (vgprs * 3 / 4).min(COMFORTABLE_VGPRS) {
        pressure::sink(&mut code.function);
        pressure = delay::relieve(&mut code.function, pressure, Means::Nothing);
        if pressure > vgprs
            || pressure > vgprs * 3 / 4 && delay::has_matrix_products(&code.function)
        {
            pressure = delay::relieve(&mut code.function, pressure, Means::Interleaving);
        }
        if pressure > vgprs {
            pressure = delay::relieve(&mut code.function, pressure, Means::LateLoads);
        }
        let uses = sweep::sweep(&mut code.function);
        fuse::fuse(code, chip, &uses);
    }
    let function = &mut code.function;
    cluster::cluster_loads(function, vgprs.saturating_sub(pressure));
    conditions::share_conditions(function);
    conditions::prefer_vcc(function);
}
