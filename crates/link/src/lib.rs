//! Joins modules: [`link`] takes all of another, [`link_libraries`] only what is needed.
//!
//! Both first decide which global of the destination each source global becomes, and then copy
//! the chosen definitions. What they add is verified first, so a valid module stays valid. After
//! an error the destination is half linked and good only for dropping.

mod copy;
mod libraries;
mod module_flags;
mod whole;

pub use libraries::{link_libraries, needs_libraries};
pub use whole::link;
