//! What can be known about a function: its loops, the effects of its instructions, which
//! addresses may overlap, and the bits and bounds of its integers.
//!
//! Every query answers in bounded time, and says "unknown" rather than search further.

mod address;
mod alias;
mod alignment;
mod contents;
mod effects;
mod facts;
mod files;
mod hints;
mod liveness;
mod loops;
mod poison;
mod transfer;

pub use address::*;
pub use alias::*;
pub use alignment::*;
pub use contents::*;
pub use effects::*;
pub use facts::*;
pub use files::*;
pub use hints::*;
pub use liveness::*;
pub use loops::*;
pub use poison::*;
pub use transfer::*;
