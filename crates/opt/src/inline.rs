//! Decides which calls to inline.

mod splice;
pub mod wrappers;

use crate::cost::size_of;
use crate::manager::Function;
use ferrocast_analysis::underlying_object;
use ferrocast_ir::{
    AttributeKind, Body, ConstKind, Global, GlobalId, Intrinsic, Module, Op, Slot, Symbol,
    TailKind, Value,
};

/// The largest callee that is inlined without a special reason. Calls cost far more on a GPU.
const GPU_SIZE: usize = 550;
const CPU_SIZE: usize = 50;
/// How many times larger a callee may be if it is handed the address of a stack object.
const STACK_ARGUMENT_FACTOR: usize = 2;
/// Each link of a chain of single callers copies all that came before. So a chain is cut after this
/// many, and the pieces are joined in another round.
const MOST_LINKS: u8 = 8;

/// The driver of a portable target inlines too. So a function that stays in the module anyway is
/// copied only if it is small, or if that tells where its pointers point.
fn is_left_to_driver(f: &Function, call: Value, callee: GlobalId, size: usize) -> bool {
    let (module, body, arch) = (&*f.module, &*f.body, f.knowledge.arch);
    let is_telling = |&argument: &Value| {
        let space = module.types.space(module.type_of(body, argument));
        space.is_some() && [arch.flat_space(), arch.stack_space()].contains(&space)
    };
    arch.is_portable()
        && size > CPU_SIZE
        && !module[callee].linkage.is_discardable()
        && !module.arguments(body, call).iter().any(is_telling)
}

#[derive(Clone, Copy, Default)]
struct Callee {
    /// How often it is named, in code or in a constant.
    references: u32,
    /// Known once it has been visited, and only if it can be inlined.
    size: Option<usize>,
    /// The longest chain of single callers that has been moved into it.
    links: u8,
    sees_frame: bool,
}

pub struct Inliner {
    callees: Vec<Callee>,
    only_forced: bool,
    has_callees: bool,
    pub has_cut_a_chain: bool,
}

/// Whether a function is an intrinsic that tells one call's frame from another's.
fn sees_frame(module: &Module, id: GlobalId) -> bool {
    let families = ["local", "coro", "experimental", "icall", "sponentry"];
    let name = module
        .name_of(id)
        .strip_prefix(b"llvm.")
        .unwrap_or_default();
    module[id].intrinsic == Some(Intrinsic::Other)
        && (families
            .iter()
            .any(|family| name.starts_with(family.as_bytes()))
            || name.windows(7).any(|word| word == b"address"))
}

fn can_be_inlined(inliner: &Inliner, module: &Module, id: GlobalId, body: &Body) -> bool {
    let (global, has) = (&module[id], |kind| {
        module.attributes.has_function(module[id].attributes, kind)
    });
    let is_plain = global
        .function()
        .is_some_and(|f| f.gc == Symbol::EMPTY && f.prefix.or(f.prologue).is_none())
        && module
            .types
            .signature(global.value_type)
            .is_some_and(|signature| !signature.2)
        && ![
            AttributeKind::Naked,
            AttributeKind::PresplitCoroutine,
            AttributeKind::NoInline,
            AttributeKind::StrictFp,
            AttributeKind::NullPointerIsValid,
        ]
        .into_iter()
        .any(has);
    let is_portable = |block, value: Value| match body[value].op {
        Op::Alloca => {
            block == body.entry() && body.operand(value, 0).is_const() && body[value].detail < 64
        }
        Op::Call => {
            let (site, callee) = (
                module.call_site(&body[value]),
                module.as_global(body.callee(value)),
            );
            let forbids = |list| {
                [AttributeKind::ReturnsTwice, AttributeKind::NoDuplicate]
                    .into_iter()
                    .any(|kind| module.attributes.has_function(list, kind))
            };
            site.tail != TailKind::MustTail
                && !forbids(site.attributes)
                && callee.is_none_or(|callee| {
                    callee != id
                        && !forbids(module[callee].attributes)
                        && !inliner.sees_frame(module, callee)
                })
        }
        _ => true,
    };
    is_plain
        && !global.linkage.is_interposable()
        && !global.is_kernel()
        && body.order.iter().all(|&block| {
            body[block]
                .insts
                .iter()
                .all(|&value| is_portable(block, value))
        })
}

/// A callee whose mode is `dynamic` is right in whichever its caller has.
fn shares_denormal_modes(module: &Module, callee: GlobalId, caller: GlobalId) -> bool {
    let [own, given] =
        [callee, caller].map(|id| module.attributes.set(module[id].attributes, Slot::Function));
    if own == given {
        return true;
    }
    let modes = |id: GlobalId| {
        let stated = |key| {
            let text = module.string_attribute(id, key)?;
            Some(<[&str; 2]>::from(
                text.split_once(',').unwrap_or((text, text)),
            ))
        };
        let general = stated("denormal-fp-math").unwrap_or(["ieee"; 2]);
        [general, stated("denormal-fp-math-f32").unwrap_or(general)]
            .into_iter()
            .flatten()
    };
    modes(callee)
        .zip(modes(caller))
        .all(|(own, given)| own == given || own == "dynamic")
}

impl Inliner {
    pub fn new(module: &Module, only_forced: bool) -> Self {
        let mut callees = vec![Callee::default(); module.global_count()];
        let is_callable =
            |(_, global): (_, &Global)| global.body().is_some() && !global.is_kernel();
        if !module.globals().any(is_callable) {
            return Self {
                callees,
                only_forced,
                has_callees: false,
                has_cut_a_chain: false,
            };
        }
        for (id, _) in module.globals() {
            callees[id.index()].sees_frame = sees_frame(module, id);
        }
        let mut count = |value: Value| {
            module
                .as_global(value)
                .inspect(|id| callees[id.index()].references += 1)
        };
        for body in module.globals().filter_map(|(_, global)| global.body()) {
            body.each_constant(|constant| _ = count(constant.into()));
        }
        for constant in (0..module.constants.count() as u32).map(ferrocast_ir::Const) {
            if !matches!(
                module.constants[constant].kind,
                ConstKind::Int(_) | ConstKind::Float(_)
            ) {
                module
                    .parts(constant)
                    .iter()
                    .for_each(|&part| _ = count(part.into()));
            }
        }
        let is_named = |(id, global): (GlobalId, &Global)| {
            global.body().is_some() && callees[id.index()].references > 0
        };
        Self {
            has_callees: module.globals().any(is_named),
            callees,
            only_forced,
            has_cut_a_chain: false,
        }
    }

    pub fn has_one_caller(&self, module: &Module, id: GlobalId) -> bool {
        module[id].linkage.is_discardable()
            && self
                .callees
                .get(id.index())
                .is_some_and(|callee| callee.references == 1)
    }

    /// Whether any function with a body is named at all.
    pub fn has_callees(&self) -> bool {
        self.has_callees
    }

    fn sees_frame(&self, module: &Module, id: GlobalId) -> bool {
        let known = self.callees.get(id.index());
        known.map_or_else(|| sees_frame(module, id), |callee| callee.sees_frame)
    }

    pub fn is_named(&self, id: GlobalId) -> bool {
        self.callees[id.index()].references > 0
    }

    /// Whether the function is likely to end up in its only caller, to be optimized there.
    pub fn will_dissolve(&self, f: &Function) -> bool {
        self.has_one_caller(f.module, f.id) && self.callees[f.id.index()].size.is_some()
    }

    /// Whether some call of a measured function may be left in place.
    pub fn may_stay_called(&self, id: GlobalId) -> bool {
        let callee = self.callees[id.index()];
        callee.references > 0 && callee.size.is_none_or(|size| size > CPU_SIZE)
    }

    /// Makes a function available to its callers, as it is now.
    pub fn measure(&mut self, f: &Function) {
        let size = || {
            f.body
                .instructions()
                .map(|value| size_of(f.module, f.body, value))
                .sum()
        };
        let is_called = self.is_named(f.id);
        self.callees[f.id.index()].size =
            (is_called && f.has_plain_edges() && can_be_inlined(self, f.module, f.id, f.body))
                .then(size);
    }

    fn is_wanted(&self, f: &Function, call: Value) -> Option<GlobalId> {
        let (module, body) = (&*f.module, &*f.body);
        let (id, site) = (
            module.direct_callee(body, call)?,
            module.call_site(&body[call]),
        );
        let size = self.callees.get(id.index())?.size.filter(|_| id != f.id)?;
        let has = |kind| {
            [site.attributes, module[id].attributes]
                .into_iter()
                .any(|list| module.attributes.has_function(list, kind))
        };
        let special = AttributeKind::InAlloca.bit()
            | AttributeKind::Preallocated.bit()
            | AttributeKind::SwiftError.bit();
        let mut sets = module.attributes.sets(module[id].attributes).iter();
        if has(AttributeKind::NoInline)
            || site.tail == TailKind::MustTail
            || site.bundles.0 != 0
            || sets.any(|&set| module.attributes.mask(set) & special != 0)
        {
            return None;
        }
        if !self.only_forced && is_left_to_driver(f, call, id, size) {
            return None;
        }
        if has(AttributeKind::AlwaysInline) || self.only_forced {
            return has(AttributeKind::AlwaysInline).then_some(id);
        }
        let agree = |key| module.string_attribute(id, key) == module.string_attribute(f.id, key);
        let is_gpu = f.knowledge.arch.is_gpu();
        let sees_stack = || {
            module
                .arguments(body, call)
                .iter()
                .any(|&argument| body.is(underlying_object(module, body, argument), Op::Alloca))
        };
        // A portable target's driver inlines too, but only we can tell where generic pointers point.
        let takes_generic = || {
            let space = |&argument: &Value| module.types.space(module.type_of(body, argument));
            module
                .arguments(body, call)
                .iter()
                .map(space)
                .any(|space| space == f.knowledge.arch.flat_space())
        };
        let is_eager = is_gpu && (!f.knowledge.arch.is_portable() || takes_generic());
        let limit = if is_eager { GPU_SIZE } else { CPU_SIZE };
        let is_small = size <= limit || size <= limit * STACK_ARGUMENT_FACTOR && sees_stack();
        let is_compatible = || {
            shares_denormal_modes(module, id, f.id)
                && (is_gpu || agree("target-features") && agree("target-cpu"))
        };
        ((is_small || self.has_one_caller(module, id)) && is_compatible()).then_some(id)
    }

    /// `allowance` is how many instructions may still be added.
    pub fn run(&mut self, f: &mut Function, allowance: &mut usize) -> bool {
        if !self.has_callees {
            return false;
        }
        let mut chosen = Vec::new();
        for call in f
            .body
            .instructions()
            .filter(|&value| f.body[value].op == Op::Call)
        {
            let Some(id) = self.is_wanted(f, call) else {
                continue;
            };
            let callee = f.module[id].body().expect("a measured function");
            let is_last = self.has_one_caller(f.module, id);
            let links = if is_last {
                self.callees[id.index()].links + 1
            } else {
                0
            };
            if links > MOST_LINKS && self.has_one_caller(f.module, f.id) {
                self.has_cut_a_chain = true;
                continue;
            }
            // Moving the only copy adds nothing, but takes time.
            let Some(left) = allowance.checked_sub(callee.size() / if is_last { 8 } else { 1 })
            else {
                continue;
            };
            *allowance = left;
            let own = &mut self.callees[f.id.index()].links;
            *own = links.max(*own).min(MOST_LINKS);
            self.callees[id.index()].references = self.callees[id.index()]
                .references
                .saturating_sub(u32::from(is_last));
            for named in callee
                .instructions()
                .filter(|&value| !is_last && callee[value].op == Op::Call)
                .filter_map(|value| f.module.as_global(callee.callee(value)))
            {
                self.callees
                    .get_mut(named.index())
                    .into_iter()
                    .for_each(|named| named.references += 1);
            }
            chosen.push((call, id));
        }
        let is_possible = !chosen.is_empty() && f.has_plain_edges();
        if is_possible {
            splice::all(f, &chosen);
        }
        is_possible
    }
}
