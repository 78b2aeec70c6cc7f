//! The intermediate representation: everything that LLVM IR can say, in flat arrays.
//!
//! A [`Module`] owns pools of interned types, constants, strings, attributes and metadata, so
//! equal handles mean equal things. Each function's [`Body`] owns its instructions and operands.
//! There are no use lists: a pass records replacements in a [`Substitution`] and sweeps once.

mod attributes;
mod body;
mod build;
mod cfg;
mod constants;
mod debug_record;
mod diagnostic;
mod dominators;
mod edit;
pub mod fold;
mod globals;
mod instruction;
mod intrinsic;
mod layout;
pub mod limits;
mod metadata;
mod module;
mod namer;
pub mod parallel;
mod pool;
mod rewriter;
pub mod short;
mod signature;
mod spelling;
mod substitution;
mod translate;
mod types;
mod typing;
pub mod upgrade;
mod value;
mod verify;

pub use attributes::*;
pub use body::*;
pub use build::*;
pub use cfg::*;
pub use constants::*;
pub use debug_record::*;
pub use diagnostic::*;
pub use dominators::*;
pub use globals::*;
pub use instruction::*;
pub use intrinsic::*;
pub use layout::*;
pub use metadata::*;
pub use module::*;
pub use namer::*;
pub use pool::*;
pub use rewriter::*;
pub use substitution::*;
pub use translate::Translator;
pub use types::*;
pub use typing::*;
pub use value::*;
pub use verify::{verify, verify_on};
