//! The optimization passes, and the order in which they run.
//!
//! Every pass takes valid IR and leaves valid IR, in time that is nearly linear in its size. What a
//! pass does not understand, it leaves alone. `standard` has the pipeline.

mod aggregates;
mod arrays;
mod attributes;
mod copying;
mod cost;
mod globals;
mod graph;
mod inline;
mod loops;
mod manager;
mod merging;
mod packing;
mod parameters;
mod passes;
mod pipeline;
mod regions;
mod slots;
mod spaces;
mod sroa;
mod standard;
mod threading;
mod waves;

pub use manager::{Observer, Unobserved};
pub use passes::pass_names;
pub use pipeline::{Pipeline, Setting};
