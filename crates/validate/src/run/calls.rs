//! Calls of functions whose bodies are not looked into.
//!
//! A call that may write is an *event*. What it returns and writes is an unknown function of how
//! many events came before, so both functions see the same as long as their events match. Any other
//! call is an unknown function of its arguments and of the memory that it may read.

use super::Run;
use super::access::{Address, Use};
use super::control::Frame;
use super::memory::{Moment, Reach, Write};
use super::promises::{is_within, unmodelled};
use super::variables::Role;
use crate::value::{Kind, Lane, Lanes, Provenance, Tag, kinds};
use crate::{Function, Obstacle, Result, objects};
use ferrocast_ir::{
    AttributeKind, AttributeList, ConstKind, GlobalId, Inst, MemoryEffects, MemoryRegion, Module,
    Op, Slot, TailKind, Type, Value,
};
use ferrocast_smt::Term;
use ferrocast_target::{Behaviour, intrinsic_behaviour, intrinsic_range, launch_range};

const DEEPEST_CALL: usize = 16;
const LARGEST_COPIED_ARGUMENT: u64 = 512;

pub struct Event {
    pub condition: Term,
    pub time: Term,
    /// The least and the greatest that `time` can be.
    pub period: (u32, u32),
    /// Events can match only if they have the same key.
    pub key: String,
    pub title: String,
    /// What the call says of its callee. The target may say less.
    pub promises: Vec<String>,
    pub operands: Lanes,
    /// The kinds of the first operands, for showing them.
    pub arguments: Vec<Kind>,
    pub memory: Moment,
    /// The memory that the event can see or change.
    pub reach: Reach,
}

/// A call that only reads. Two with the same `version` see the same memory.
pub struct Observation {
    pub key: String,
    pub arguments: Vec<Term>,
    pub version: Term,
    pub memory: Moment,
    pub reach: Reach,
}

pub struct Call<'a> {
    pub inst: &'a Inst,
    pub callee: Option<GlobalId>,
    pub name: String,
    /// The call's attributes and the callee's.
    pub lists: [AttributeList; 2],
    pub types: Vec<Type>,
    pub arguments: Vec<Lanes>,
    pub bundles: Vec<(String, Vec<(Type, Lanes)>)>,
}

impl Call<'_> {
    fn has(&self, module: &Module, slot: Slot, kind: AttributeKind) -> bool {
        self.lists
            .iter()
            .any(|&list| module.attributes.has(list, slot, kind))
    }

    pub fn parameter_int(&self, module: &Module, at: usize, kind: AttributeKind) -> Option<u64> {
        let stated = self
            .lists
            .iter()
            .filter_map(|&list| module.attributes.int(list, Slot::Param(at), kind));
        stated.max()
    }

    fn copied_type(&self, module: &Module, at: usize) -> Option<Type> {
        self.lists.iter().find_map(|&list| {
            module
                .attributes
                .ty(list, Slot::Param(at), AttributeKind::ByVal)
        })
    }
}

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

fn promises_of(module: &Module, call: &Call) -> Vec<String> {
    use AttributeKind::*;
    let list = call.lists[0];
    let of_value = [
        NoAlias,
        Captures,
        ReadNone,
        ReadOnly,
        WriteOnly,
        Returned,
        NoFree,
        Writable,
        DeadOnReturn,
        Initializes,
    ];
    let mut all = unmodelled(
        module,
        list,
        Slot::Function,
        &[NoUnwind, NoFree, NoSync, Speculatable, Memory],
    );
    for slot in (0..call.arguments.len())
        .map(Slot::Param)
        .chain([Slot::Return])
    {
        all.extend(unmodelled(module, list, slot, &of_value));
    }
    all
}

impl<'a> Run<'a> {
    fn gather(&mut self, frame: &mut Frame<'a>, value: Value) -> Result<Call<'a>> {
        let (module, body) = (self.module, frame.body);
        let (inst, callee) = (&body[value], module.direct_callee(body, value));
        let (site, arguments) = (module.call_site(inst), module.arguments(body, value));
        let (mut rest, mut bundles) = (body.operands(value)[arguments.len()..].iter(), Vec::new());
        for bundle in module.indices[site.bundles].chunks_exact(2) {
            let mut operands = Vec::new();
            for &operand in rest.by_ref().take(bundle[1] as usize) {
                operands.push((module.type_of(body, operand), self.operand(frame, operand)?));
            }
            bundles.push((
                module
                    .symbols
                    .text(ferrocast_ir::Symbol(bundle[0]))
                    .into_owned(),
                operands,
            ));
        }
        let mut name = match (callee, module.const_kind(body.callee(value))) {
            (Some(id), _) => module.symbols.text(module[id].name).into_owned(),
            (_, Some(ConstKind::InlineAsm(code))) => {
                let [text, constraints] =
                    [code.text, code.constraints].map(|one| module.symbols.text(one));
                format!("asm {} {text:?} {constraints:?}", code.side_effects)
            }
            _ => String::new(),
        };
        for meta in arguments.iter().filter_map(|argument| argument.as_meta()) {
            let text = module
                .metadata
                .as_string(meta)
                .map(|text| module.symbols.text(text));
            name.extend([" ", &text.unwrap_or_default()]);
        }
        Ok(Call {
            inst,
            callee,
            name,
            lists: [
                site.attributes,
                callee.map_or(AttributeList::EMPTY, |id| module[id].attributes),
            ],
            types: arguments
                .iter()
                .map(|&one| module.type_of(body, one))
                .collect(),
            arguments: self.operands(frame, arguments)?,
            bundles,
        })
    }

    pub(super) fn call(&mut self, frame: &mut Frame<'a>, value: Value) -> Result<Lanes> {
        Ok(self.invoke(frame, value)?.0)
    }

    /// Gives the result, and whether an `invoke` unwinds.
    pub(super) fn invoke(&mut self, frame: &mut Frame<'a>, value: Value) -> Result<(Lanes, Term)> {
        let (module, mut call) = (self.module, self.gather(frame, value)?);
        for (at, lanes) in call.arguments.iter_mut().enumerate() {
            self.apply_attributes(
                &call.lists,
                Slot::Param(at),
                &kinds(module, call.types[at])?,
                lanes,
            );
        }
        let mut unwinds = Term::truth(false);
        let mut result = match self.known_call(&call)? {
            Some(result) => result,
            None => {
                let callee = frame.body.callee(value);
                let is_code = matches!(module.const_kind(callee), Some(ConstKind::InlineAsm(_)));
                let is_intrinsic = call.callee.is_some_and(|id| module[id].intrinsic.is_some());
                let address = (!is_code && !is_intrinsic)
                    .then(|| self.operand(frame, callee))
                    .transpose()?;
                self.unknown_call(&call, address.map(|lanes| lanes[0]), &mut unwinds)?
            }
        };
        let (path, kinds) = (self.state.path, kinds(module, call.inst.ty)?);
        self.state.path &= !unwinds;
        self.fault(
            Term::truth(call.has(module, Slot::Function, AttributeKind::NoReturn)),
            "a `noreturn` call returns",
        );
        let is_returned = |&at: &usize| {
            call.has(module, Slot::Param(at), AttributeKind::Returned)
                && call.types[at] == call.inst.ty
        };
        if let Some(at) = (0..call.arguments.len()).find(is_returned) {
            result = call.arguments[at].clone();
        }
        self.apply_metadata(call.inst, &kinds, &mut result)?;
        self.apply_attributes(&call.lists, Slot::Return, &kinds, &mut result);
        self.state.path = path;
        Ok((result, unwinds))
    }

    fn known_call(&mut self, call: &Call<'a>) -> Result<Option<Lanes>> {
        let (module, Some(id)) = (self.module, call.callee) else {
            return Ok(None);
        };
        if let Some(which) = module[id].intrinsic {
            return self.intrinsic(which, call);
        }
        let Some(body) = module[id].body() else {
            return self.library_call(call);
        };
        let is_plain = call.inst.op == Op::Call
            && call.bundles.is_empty()
            && call.arguments.len() == body.parameter_count();
        if !(self.plan.follows_calls && is_plain)
            || module[id].linkage.is_interposable()
            || self.stack.contains(&id)
        {
            self.doubt(Term::truth(true), format!("what `@{}` does", call.name));
            return Ok(None);
        }
        if self.stack.len() == DEEPEST_CALL {
            return Err(Obstacle::TooLarge);
        }
        let (count, mut arguments) = (self.local_count(), call.arguments.clone());
        for (at, argument) in arguments.iter_mut().enumerate() {
            if let Some(ty) = call.copied_type(module, at) {
                argument[0] = self.copy_argument(self.argument_address(call, at, 0)?, ty)?;
            }
            self.doubt(
                Term::truth(call.has(module, Slot::Param(at), AttributeKind::NoAlias)),
                "`noalias` in a callee",
            );
        }
        let result = self.run_body(Function::new(module, id).expect("it has a body"), arguments)?;
        self.pop_locals(count);
        self.with_fast_math(call.inst, result).map(Some)
    }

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

    /// A callee might break what the target, but not the source, promises of a parameter.
    fn claim_about_parameter(&mut self, pointer: Lane, is_promised: Term) {
        if !is_promised.is_zero() {
            self.claims.push(super::Claim {
                condition: self.state.path & is_promised,
                name: "the attributes of a parameter that is passed on".to_owned(),
                subject: Term::concat(&[pointer.source().tags, pointer.object()]),
            });
        }
    }

    fn reach(&mut self, is_open: bool, lent: &[Term], through_leaks: &[Term]) -> Reach {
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
            || address.is_some() && super::library::is_reserved(name);
        self.doubt(Term::truth(is_special), format!("what `{name:.60}` does"));
        // Such calls may be moved past each other, or dropped.
        let is_movable =
            conduct.is_event && !conduct.may_hang && conduct.effects != MemoryEffects::ANY;
        self.doubt(
            Term::truth(is_movable),
            format!("the order of calls such as `{name:.60}`"),
        );
        let allowed = module.attributes.memory(self.function.attributes);
        if allowed.intersect(conduct.effects) != conduct.effects {
            let what = "whether a callee keeps the promises of `memory`";
            self.claim(
                self.state.path,
                format!("{what} ({})", allowed.0),
                self.state.time,
                what,
            );
        }
        let is_indirect = address.is_some() && call.callee.is_none();
        self.doubt(Term::truth(is_indirect), "the callee of an indirect call");
        let subject = self.state.time;
        self.note_aliasing_metadata(call.inst, subject);
    }

    fn is_plain_event(&self, name: &str) -> bool {
        name == "llvm.trap" || name == "llvm.sideeffect" || name.starts_with("llvm.nvvm.bar")
    }

    fn unknown_call(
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
        let key = format!("{name} {types:?} {} {tags:?} {widths:?}", site.convention.0);
        if let Some(address) = address {
            let address = self.require_defined(address, "a callee is poison or undef");
            self.fault(
                !address.bits.is_nonzero() & Term::truth(!self.null_is_valid(0)),
                "null is called",
            );
            handover.operands.push(Lane::defined(address.bits));
        }
        let mut promises = promises_of(module, call);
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
            for promise in promises {
                self.claims.push(super::Claim {
                    condition: self.state.path,
                    name: format!("{promise} on a call of `{}`", call.name),
                    subject: Term::truth(true),
                });
            }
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
        self.events.last_mut().expect("it was recorded").arguments =
            by_value.flat_map(|at| types[at].clone()).collect();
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
            let (memory, version) = (self.state.memory, Term::variable(super::TIME_BITS));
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
            let state = super::State {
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
            .filter(|own| self.side == super::Side::Source && own.0 <= limits.1);
        for (least, greatest) in own.into_iter().chain([limits]) {
            let [lower, upper] = [least, greatest + 1].map(|end| lane.bits.like(end as u64));
            self.world.assume(is_within(lane.bits, lower, upper));
        }
        lane.poison = Term::truth(false);
    }

    /// A value that other code makes up from `arguments`.
    pub(super) fn arbitrary(
        &mut self,
        name: &str,
        arguments: &[Term],
        ty: Type,
        lent: &[Term],
    ) -> Result<Lanes> {
        let mut lanes = Lanes::new();
        for (at, kind) in kinds(self.module, ty)?.into_iter().enumerate() {
            let unknown = |part: &str, width| {
                self.world
                    .unknown(&format!("{name} {at} {part}"), arguments, width)
            };
            let mut lane = Lane::new(unknown("bits", kind.width()), unknown("poison", 1));
            if let Kind::Pointer { space, .. } = kind {
                let (object, tags) = (
                    unknown("object", objects::WIDTH),
                    unknown("based", 1).zext(Provenance::TAGS),
                );
                let object = self.foreign_object(object, space, lent);
                lane.provenance = Some(Provenance { object, tags });
                let is_odd = !lane.bits.is_nonzero() & self.world.size(object).is_nonzero();
                self.doubt(is_odd, "a null that is derived from an object");
            }
            lanes.push(lane);
        }
        Ok(lanes)
    }

    fn record(
        &mut self,
        key: String,
        title: String,
        promises: Vec<String>,
        operands: Lanes,
        reach: Reach,
    ) {
        let (time, period) = (self.state.time, self.state.period);
        self.events.push(Event {
            condition: self.here(),
            time,
            period,
            key,
            title,
            promises,
            operands,
            arguments: Vec::new(),
            memory: self.state.memory,
            reach,
        });
        self.state.time = time + time.like(1);
        self.state.period = (period.0 + 1, period.1 + 1);
    }

    /// An event that is no call. If it `is_fence`, other threads may read and write memory.
    pub(super) fn synchronize(&mut self, key: String, operands: Lanes, is_fence: bool) {
        let (time, reach) = (self.state.time, self.reach(is_fence, &[], &[]));
        let title = format!("`{}`", key.split(' ').next().unwrap_or_default());
        self.record(key, title, Vec::new(), operands, reach.clone());
        if is_fence {
            let leaked = reach.objects.clone();
            self.write(Write::Clobber {
                time,
                reach,
                leaked,
            });
        }
    }

    pub(super) fn landing_pad(&mut self, ty: Type) -> Result<Lanes> {
        self.arbitrary("exception", &[self.state.time], ty, &[])
    }

    pub(super) fn resume(&mut self, exception: Lanes) {
        let mut reach = self.reach(true, &[], &[]);
        reach.objects.extend(self.views());
        let key = format!(
            "resume {:?}",
            Vec::from_iter(exception.iter().map(|lane| lane.bits.width()))
        );
        self.record(key, "`resume`".to_owned(), Vec::new(), exception, reach);
    }
}
