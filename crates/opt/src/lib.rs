//! The optimization passes, and the order in which they run.
//!
//! Every pass takes valid IR and leaves valid IR, in time that is nearly linear in its size. What a
//! pass does not understand, it leaves alone.

mod manager;
mod passes;
mod pipeline;

pub use manager::{Observer, Unobserved};
pub use passes::pass_names;
pub use pipeline::Pipeline;
