//! Calls of functions whose bodies are not looked into.
//!
//! A call that may write is an *event*. What it returns and writes is an unknown function of how
//! many events came before, so both functions see the same as long as their events match. Any other
//! call is an unknown function of its arguments and of the memory that it may read.

use super::{Call, LARGEST_COPIED_ARGUMENT, Observation};
use crate::run::Run;
use crate::run::access::{Address, Use};
use crate::run::memory::{Reach, Write};
use crate::run::promises::{is_within, passing};
use crate::run::variables::Role;
use crate::value::{Lane, Lanes, Tag, kinds};
use crate::{Obstacle, Result};
use ferrocast_ir::{AttributeKind, MemoryEffects, MemoryRegion, Op, Slot, TailKind, Type};
use ferrocast_smt::Term;
use ferrocast_target::{Behaviour, intrinsic_behaviour, intrinsic_range, launch_range};

/// What an unknown callee may do.
struct Conduct {
    effects: MemoryEffects,
    may_hang: bool,
    may_unwind: bool,
    may_free: bool,
    is_speculatable: bool,
    is_event: bool,
}

/// What a callee is given.
#[derive(Default)]
struct Handover {
    operands: Lanes,
    readable: Vec<Term>,
    writable: Vec<Term>,
}

impl<'a> Run<'a> {
    fn conduct(&self, call: &Call) -> Conduct {
        let (module, has) = (self.module, |kind| {
            call.has(self.module, Slot::Function, kind)
        });
        let [own, declared] = call.lists.map(|list| module.attributes.memory(list));
        let (arguments, behaviour) = (
            MemoryEffects::only(MemoryRegion::Argument),
            intrinsic_behaviour(&call.name),
        );
        let is_marker = call.name == "llvm.sideeffect"
            || call.name.starts_with("llvm.") && call.name.ends_with("trap");
        let effects = match behaviour {
            Some(Behaviour::Pure | Behaviour::Exchange) => MemoryEffects::NONE,
            Some(Behaviour::Read) => arguments.intersect(MemoryEffects::READ),
            Some(Behaviour::Update) => arguments,
            None if call.name == "llvm.sideeffect" => {
                MemoryEffects::only(MemoryRegion::Inaccessible).intersect(own)
            }
            None if is_marker => MemoryEffects::only(MemoryRegion::Inaccessible),
            None => own.intersect(declared),
        };
        let is_code = call.name.starts_with("asm ");
        let may_unwind = behaviour.is_none()
            && !has(AttributeKind::NoUnwind)
            && !is_code
            && !call.name.starts_with("llvm.");
        Conduct {
            effects,
            may_hang: behaviour.is_none() && !has(AttributeKind::WillReturn),
            may_unwind,
            may_free: effects.may_write()
                && behaviour.is_none()
                && !is_marker
                && !has(AttributeKind::NoFree)
                && !self.world.arch.is_gpu(),
            is_speculatable: behaviour == Some(Behaviour::Pure) || has(AttributeKind::Speculatable),
            is_event: effects.may_write()
                || behaviour == Some(Behaviour::Exchange)
                || behaviour.is_none() && has(AttributeKind::Convergent)
                || call.name.starts_with("asm true")
                || call.inst.op == Op::Invoke && may_unwind,
        }
    }

    fn hand_over(&mut self, call: &Call, conduct: &Conduct) -> Result<Handover> {
        let (module, mut handover) = (self.module, Handover::default());
        let access = conduct.effects.access(MemoryRegion::Argument);
        for (at, lanes) in call.arguments.iter().enumerate() {
            if let Some(ty) = call.copied_type(module, at) {
                let size = module.alloc_size(ty);
                if size > LARGEST_COPIED_ARGUMENT {
                    return Err(Obstacle::TooLarge);
                }
                let address = Address {
                    align: 1,
                    ..self.argument_address(call, at, 0)?
                };
                let place = self.locate(address, Term::constant(64, size), Use::Read);
                if size > 0 {
                    let bytes = self.read(self.state.memory, place, size as u32)?.bytes();
                    bytes
                        .iter()
                        .for_each(|&byte| self.leak(byte, Some("is stored")));
                    handover.operands.extend(bytes);
                }
                continue;
            }
            handover.operands.extend(lanes);
            let has = |kind| call.has(module, Slot::Param(at), kind);
            let is_kept = !call
                .lists
                .iter()
                .any(|&list| module.attributes.captures_nothing(list, at));
            for &pointer in lanes.iter().filter(|lane| lane.provenance.is_some()) {
                let object = self.choices.settled(pointer.object());
                if access != 0 && !has(AttributeKind::ReadNone) {
                    handover.readable.push(object);
                    let writes = access & Use::Write as u16 != 0 && !has(AttributeKind::ReadOnly);
                    handover.writable.extend(writes.then_some(object));
                }
                if is_kept && (conduct.effects.may_write() || call.inst.ty != Type::VOID) {
                    let doubt = match has(AttributeKind::Captures) {
                        true => Some("is captured in part"),
                        false => (!conduct.is_event).then_some("is passed to a call"),
                    };
                    self.leak(pointer, doubt);
                }
                let is_promised = [Tag::NoRead, Tag::NoWrite].map(|tag| pointer.source().has(tag));
                let is_promised = Term::any(is_promised)
                    | Term::truth(is_kept) & pointer.source().has(Tag::NoCapture);
                self.doubt(
                    is_promised,
                    "whether a callee keeps the promises of a parameter",
                );
                self.claim_about_parameter(pointer, is_promised);
            }
        }
        for (_, lanes) in call.bundles.iter().flat_map(|bundle| &bundle.1) {
            lanes.iter().for_each(|&lane| self.leak(lane, None));
            handover.operands.extend(lanes);
        }
        Ok(handover)
    }

    pub(super) fn reach(&mut self, is_open: bool, lent: &[Term], through_leaks: &[Term]) -> Reach {
        let mut objects = if is_open {
            self.leaked(through_leaks)
        } else {
            Vec::new()
        };
        objects.extend(lent.iter().map(|&object| (Term::truth(true), object)));
        Reach { is_open, objects }
    }

    fn doubt_call(&mut self, call: &Call, conduct: &Conduct, address: Option<Lane>) {
        use AttributeKind::*;
        let (module, name) = (self.module, &call.name);
        let is_allocator = [AllocKind, AllocSize]
            .iter()
            .any(|&kind| call.has(module, Slot::Function, kind));
        let is_special = is_allocator
            || call.has(module, Slot::Return, NoAlias)
            || !call.bundles.is_empty()
            || call.inst.op == Op::Invoke
            || address.is_none() && intrinsic_range(name).is_none() && !self.is_plain_event(name)
            || address.is_some() && crate::run::library::is_reserved(name);
        self.doubt(Term::truth(is_special), format!("what `{name:.60}` does"));
        // Such calls may be moved past each other, or dropped.
        let is_movable =
            conduct.is_event && !conduct.may_hang && conduct.effects != MemoryEffects::ANY;
        self.doubt(
            Term::truth(is_movable),
            format!("the order of calls such as `{name:.60}`"),
        );
        self.claim_effects(conduct.effects);
        let is_indirect = address.is_some() && call.callee.is_none();
        self.doubt(Term::truth(is_indirect), "the callee of an indirect call");
        let subject = self.state.time;
        self.note_aliasing_metadata(call.inst, subject);
    }

    fn is_plain_event(&self, name: &str) -> bool {
        name == "llvm.trap" || name == "llvm.sideeffect" || name.starts_with("llvm.nvvm.bar")
    }

    pub(super) fn unknown_call(
        &mut self,
        call: &Call,
        address: Option<Lane>,
        unwinds: &mut Term,
    ) -> Result<Lanes> {
        let (module, conduct) = (self.module, self.conduct(call));
        self.doubt_call(call, &conduct, address);
        let mut handover = self.hand_over(call, &conduct)?;
        let site = module.call_site(call.inst);
        let types: Result<Vec<_>> = call
            .types
            .iter()
            .chain([&call.inst.ty])
            .map(|&ty| kinds(module, ty))
            .collect();
        let types = types?;
        let tags = Vec::from_iter(call.bundles.iter().map(|bundle| &bundle.0));
        let name = if address.is_some() { "" } else { &call.name };
        let widths = Vec::from_iter(handover.operands.iter().map(|lane| lane.bits.width()));
        let passing = passing(module, &call.lists, call.arguments.len());
        let key = format!(
            "{name} {types:?} {} {passing:?} {tags:?} {widths:?}",
            site.convention.0
        );
        if let Some(address) = address {
            let address = self.require_defined(address, "a callee is poison or undef");
            self.fault(
                !address.bits.is_nonzero() & Term::truth(!self.null_is_valid(0)),
                "null is called",
            );
            handover.operands.push(Lane::defined(address.bits));
        }
        let mut promises = call.promises(module);
        let is_on_stack = |&object: &Term| !self.has_role(object, Role::Stack).is_zero();
        if matches!(site.tail, TailKind::Tail | TailKind::MustTail)
            && handover.readable.iter().any(is_on_stack)
        {
            self.doubt(
                Term::truth(true),
                "a `tail` call that is given a local object",
            );
            promises.push("`tail`".to_owned());
        }
        let elsewhere =
            [MemoryRegion::Other, MemoryRegion::Errno].map(|region| conduct.effects.access(region));
        let (elsewhere, lent) = (elsewhere[0] | elsewhere[1], handover.readable.clone());
        let seen = self.reach(
            elsewhere != 0 || conduct.is_event && conduct.may_unwind,
            &lent,
            &lent,
        );
        if !conduct.is_event {
            self.claim_promises(call, promises, self.state.path);
            return self.quiet_call(call, &conduct, key, &handover, seen);
        }
        let (time, title) = (self.state.time, format!("a call of `{:.60}`", call.name));
        let mut visible = seen.clone();
        if conduct.may_unwind {
            visible.objects.extend(self.views());
        }
        self.record(key, title, promises, handover.operands, visible);
        let by_value =
            (0..call.types.len()).take_while(|&at| call.copied_type(module, at).is_none());
        let granted = self.granted(call);
        let event = self.events.last_mut().expect("it was recorded");
        event.granted = granted;
        event.arguments = by_value.flat_map(|at| types[at].clone()).collect();
        let reach = self.reach(
            elsewhere & Use::Write as u16 != 0,
            &handover.writable,
            &lent,
        );
        if reach.is_open || !reach.objects.is_empty() {
            let leaked = self.leaked(&lent);
            self.write(Write::Clobber {
                time,
                reach,
                leaked,
            });
        }
        if conduct.may_free {
            self.frees.push((self.state.path, time));
        }
        if address.is_some() || conduct.may_hang {
            let returns =
                self.world.unknown("returns", &[time], 1) & Term::truth(call.name != "llvm.trap");
            let throws = !returns
                & Term::truth(conduct.may_unwind)
                & self.world.unknown("unwinds", &[time], 1);
            self.fault(
                Term::truth(!conduct.may_hang) & !returns & !throws,
                "a `willreturn` call does not return",
            );
            *unwinds = throws & Term::truth(call.inst.op == Op::Invoke);
            self.running &= !(self.state.path & !returns & !*unwinds);
        }
        let result = self.arbitrary("result", &[time], call.inst.ty, &lent)?;
        self.with_fast_math(call.inst, result)
    }

    fn quiet_call(
        &mut self,
        call: &Call,
        conduct: &Conduct,
        key: String,
        handover: &Handover,
        reach: Reach,
    ) -> Result<Lanes> {
        let (mut operands, mut arguments) = (handover.operands.clone(), Vec::new());
        let is_vague = Term::any(
            operands
                .iter()
                .map(|lane| lane.poison | Term::truth(lane.is_unsteady())),
        );
        self.doubt(
            is_vague,
            format!("what `{:.60}` makes of poison or undef", call.name),
        );
        self.choices.settle(&mut operands);
        for lane in operands {
            let hidden = |term: Term| lane.poison.select(term.like(0), term);
            arguments.extend([lane.poison, hidden(lane.bits)]);
            arguments.extend(lane.provenance.map(|source| hidden(source.object)));
        }
        let key = format!("{key} {}", arguments.len());
        if conduct.effects.may_read() {
            let (memory, version) = (self.state.memory, Term::variable(crate::run::TIME_BITS));
            if conduct.effects.access(MemoryRegion::Inaccessible) != 0 {
                arguments.push(self.state.time);
            }
            self.doubt(
                Term::truth(!reach.objects.is_empty()),
                format!("what `{:.60}` reads", call.name),
            );
            self.observations.push(Observation {
                key: key.clone(),
                arguments: arguments.clone(),
                version,
                memory,
                reach,
            });
            arguments.push(version);
        }
        if !conduct.is_speculatable {
            self.fault(
                self.world.unknown(&format!("traps {key}"), &arguments, 1),
                "a call is undefined",
            );
        }
        if conduct.may_hang || conduct.may_unwind {
            let halts = !self.world.unknown(&format!("returns {key}"), &arguments, 1);
            let state = crate::run::State {
                path: self.here() & halts,
                ..self.state.clone()
            };
            self.halts.push((state, conduct.may_unwind));
            self.running &= !(self.state.path & halts);
        }
        let mut result = self.arbitrary(&key, &arguments, call.inst.ty, &handover.readable)?;
        self.assume_launch_shape(&call.name, &mut result);
        self.with_fast_math(call.inst, result)
    }

    /// A register that tells a thread its place holds a number within the target's limits.
    fn assume_launch_shape(&mut self, name: &str, result: &mut [Lane]) {
        let (module, list) = (self.module, self.function.attributes);
        let (Some(limits), [lane]) = (intrinsic_range(name), result) else {
            return;
        };
        let stated = |key: &str| {
            let value =
                module
                    .attributes
                    .string(list, Slot::Function, module.symbols.find(key)?)?;
            str::from_utf8(&module.symbols[value]).ok()
        };
        let own = launch_range(name, stated)
            .filter(|own| self.side == crate::run::Side::Source && own.0 <= limits.1);
        for (least, greatest) in own.into_iter().chain([limits]) {
            let [lower, upper] = [least, greatest + 1].map(|end| lane.bits.like(end as u64));
            self.world.assume(is_within(lane.bits, lower, upper));
        }
        lane.poison = Term::truth(false);
    }
}
