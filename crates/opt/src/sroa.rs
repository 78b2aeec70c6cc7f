//! Scalar replacement: turns allocas into values.
//!
//! An alloca that is reached only at constant offsets is cut at the edge of every access. Each
//! piece becomes a variable, and an access that spans several is put together from them.

mod bulk;
mod choices;
mod pieces;
mod promote;
mod retype;
mod survey;

use crate::manager::Function;
pub use bulk::is_bytes;
use ferrocast_analysis::remove_dead_code;
use ferrocast_ir::{Cfg, Op};
use survey::Survey;

/// Choices nest, and expanding one copy can give another alloca's the shape that they lacked.
const MOST_ROUNDS: usize = 5;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    None,
    Done,
    /// The address of one alloca was kept in another, so more can be done after simplifying.
    Partial,
}

pub fn run(f: &mut Function) -> Progress {
    if !f.body[f.body.entry()]
        .insts
        .iter()
        .any(|&value| f.body[value].op == Op::Alloca)
    {
        return Progress::None;
    }
    let mut cfg = Cfg::new(f.body);
    let mut changed = f.body.remove_unreachable(&cfg);
    let mut survey = Survey::new(f.module, f.body, &cfg);
    for _ in 0..MOST_ROUNDS {
        if choices::split(f, &survey) {
            remove_dead_code(f.module, f.body, f.knowledge);
            cfg = Cfg::new(f.body);
        } else if !bulk::expand(f, &survey) {
            break;
        }
        (changed, survey) = (true, Survey::new(f.module, f.body, &cfg));
    }
    let frees_addresses = survey.frees_addresses();
    if !promote::run(f, &cfg, survey) {
        return if changed {
            Progress::Done
        } else {
            Progress::None
        };
    }
    if frees_addresses {
        Progress::Partial
    } else {
        Progress::Done
    }
}
