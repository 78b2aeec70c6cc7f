//! Calls, and the events that they leave.

mod claims;
mod unknown;

use super::Run;
use super::control::Frame;
use super::memory::{Moment, Reach, Write};
use crate::value::{Kind, Lane, Lanes, Provenance, kinds};
use crate::{Function, Obstacle, Result, objects};
use ferrocast_ir::{
    AttributeKind, AttributeList, ConstKind, GlobalId, Inst, Module, Op, Slot, Type, Value,
};
use ferrocast_smt::Term;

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
    /// What holds of the callee without being said.
    pub granted: Vec<String>,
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
        let (mut unwinds, before) = (Term::truth(false), self.state.path);
        let mut result = match self.known_call(&call)? {
            Some(result) => {
                // An intrinsic that only computes touches no memory, and returns.
                let intrinsic = call.callee.and_then(|id| module[id].intrinsic);
                if !intrinsic.is_some_and(|which| which.is_pure()) {
                    self.claim_promises(&call, call.promises(module), before);
                }
                result
            }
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
        self.discard_locals(count);
        self.with_fast_math(call.inst, result).map(Some)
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
            granted: Vec::new(),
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
