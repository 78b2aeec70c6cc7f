//! Checks that a module is well formed, so that nothing after it has to.
//!
//! Each constant, attribute list and metadata node is checked once, when it is first met.
//! Two things are allowed that a reader of the IR might not expect, both as in LLVM: code that the
//! entry does not reach may use any value, even its own, and a value that is only described (by a
//! debug record or as a metadata argument) need not dominate the description.

/// Returns the formatted message as a [`Fault`] unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::verify::fault(format_args!($($message)+)));
        }
    };
}

mod attributes;
mod body;
mod calls;
mod constants;
mod exceptions;
mod globals;
mod instructions;
mod metadata;
mod operations;

pub(crate) use attributes::misfit_attributes;
use rustc_hash::FxHashSet;

use crate::parallel::{self, Threads};
use crate::{
    AttributeList, Diagnostic, GlobalId, Meta, Module, Origin, Type, TypeSummaries, TypeSummary,
    Types,
};

/// Fewer instructions are checked before another thread has got going.
const LEAST_SHARE: usize = 10_000;

/// What is wrong; whoever knows where adds that.
type Fault = Box<str>;
type Check<T = ()> = Result<T, Fault>;

#[cold]
fn fault(message: std::fmt::Arguments) -> Fault {
    message.to_string().into()
}

/// Finds the first fault in `module`, if it has one.
pub fn verify(module: &Module) -> Result<(), Diagnostic> {
    verify_on(module, Threads::One)
}

pub fn verify_on(module: &Module, threads: Threads) -> Result<(), Diagnostic> {
    let start = module.globals().next();
    let start = start.map_or(Origin::UNKNOWN, |(_, global)| global.origin);
    let summaries =
        TypeSummaries::of_all(module).map_err(|(_, message)| Diagnostic::new(start, message))?;
    let mut verifier = Verifier {
        module,
        types: &module.types,
        summaries,
        extents: vec![Default::default(); module.constants.count()],
        seen_nodes: vec![false; module.metadata.count()],
        unchecked_nodes: Vec::new(),
        seen_sites: vec![false; module.call_sites.items().len()],
        seen_lists: FxHashSet::default(),
        seen_assembly: FxHashSet::default(),
        places: Vec::new(),
    };
    for (id, global) in module.globals() {
        (verifier.global(id)).map_err(|fault| verifier.locate(id, global.origin, &fault))?;
    }
    let functions = module.defined_functions();
    let size = |&id: &GlobalId| module[id].body().map_or(0, |body| body.value_count());
    let shares = functions.iter().map(size).sum::<usize>() / LEAST_SHARE;
    match threads.up_to(shares.min(functions.len())) {
        1 => verifier.bodies(&functions)?,
        count => {
            let parts = Vec::from_iter(functions.chunks(functions.len().div_ceil(count)));
            let verdicts = parallel::map(count, parts, |part| verifier.clone().bodies(part));
            verdicts.into_iter().collect::<Result<(), _>>()?;
        }
    }
    for list in &module.metadata.named {
        verifier.named_list(list).map_err(|fault| {
            let origin = Some(list.origin).filter(|&origin| origin != Origin::UNKNOWN);
            let message = format!("{fault} (in `!{}`)", list.name.escape_ascii());
            Diagnostic::new(origin.unwrap_or(start), message)
        })?;
    }
    Ok(())
}

#[derive(Clone)]
struct Verifier<'m> {
    module: &'m Module,
    types: &'m Types,
    summaries: TypeSummaries,
    /// By constant; all zero until it has been checked.
    extents: Vec<constants::Extent>,
    seen_nodes: Vec<bool>,
    unchecked_nodes: Vec<Meta>,
    seen_sites: Vec<bool>,
    seen_lists: FxHashSet<(AttributeList, Type)>,
    seen_assembly: FxHashSet<(crate::Symbol, u32)>,
    /// By local value of the body at hand.
    places: Vec<body::Place>,
}

impl Verifier<'_> {
    fn bodies(&mut self, functions: &[GlobalId]) -> Result<(), Diagnostic> {
        functions.iter().try_for_each(|&id| {
            let global = &self.module[id];
            (self.body(id, global.body().expect("a definition"))).map_err(|(origin, fault)| {
                let known = Some(origin).filter(|&origin| origin != Origin::UNKNOWN);
                self.locate(id, known.unwrap_or(global.origin), &fault)
            })
        })
    }

    fn locate(&self, id: GlobalId, origin: Origin, fault: &str) -> Diagnostic {
        let message = match self.module.symbols.text(self.module[id].name) {
            name if name.is_empty() => format!("{fault} (in an unnamed global)"),
            name => format!("{fault} (in `@{name}`)"),
        };
        Diagnostic::new(origin, message)
    }

    #[inline]
    fn summary(&self, ty: Type) -> TypeSummary {
        self.summaries.known(ty)
    }

    #[inline]
    fn is_pointer(&self, ty: Type) -> bool {
        self.types.space(ty).is_some()
    }

    #[inline]
    fn is_integer(&self, ty: Type) -> bool {
        self.types.int_bits(ty).is_some()
    }

    #[inline]
    fn holds_pointers(&self, ty: Type) -> bool {
        self.is_pointer(self.types.scalar(ty))
    }

    #[inline]
    fn holds_integers(&self, ty: Type) -> bool {
        self.is_integer(self.types.scalar(ty))
    }

    #[inline]
    fn holds_floats(&self, ty: Type) -> bool {
        self.types.float_format(self.types.scalar(ty)).is_some()
    }
}
