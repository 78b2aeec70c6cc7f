//! The inputs of a function, and what its own attributes promise.

use super::Run;
use super::float::flushing;
use super::promises::{passing, unmodelled};
use super::variables::Role;
use crate::objects::{self, home_of_variable};
use crate::value::{Kind, Lane, Lanes, Provenance, Tag, kinds};
use crate::world::Known;
use crate::{Function, Result, unsupported};
use ferrocast_ir::{AttributeKind, Slot};
use ferrocast_smt::Term;
use ferrocast_target::Arch;

/// One lane of an argument.
#[derive(Clone, Copy)]
pub struct Input {
    pub lane: Lane,
    pub kind: Kind,
    pub is_undef: Term,
    role: Option<Role>,
}

/// The promises of a definition that no run is checked against.
fn unchecked_promises(function: Function) -> Vec<String> {
    use AttributeKind::*;
    let (module, list) = (function.module, function.attributes);
    let of_function = [
        WillReturn,
        NoUnwind,
        NoFree,
        NoSync,
        NoRecurse,
        MustProgress,
        Speculatable,
    ];
    let of_value = [
        NoAlias,
        ByVal,
        ByRef,
        StructRet,
        Returned,
        Writable,
        DeadOnReturn,
        DeadOnUnwind,
        Initializes,
        NoFree,
    ];
    let mut all = unmodelled(module, list, Slot::Function, &of_function);
    all.extend(flushing(module, list).map(|[key, mode]| {
        format!(
            "`{}={}`",
            module.symbols.text(key),
            module.symbols.text(mode)
        )
    }));
    all.extend(unmodelled(module, list, Slot::Return, &of_value));
    for at in 0..function.body.parameter_count() {
        all.extend(unmodelled(module, list, Slot::Param(at), &of_value));
        if !module.attributes.captures_nothing(list, at) {
            all.extend(unmodelled(module, list, Slot::Param(at), &[Captures]));
        }
    }
    all
}

impl Run<'_> {
    /// Refuses a target that is called differently, or makes a promise which is not modelled.
    pub fn compare_signatures(&self, target: Function) -> Result<()> {
        let shape = |function: Function| {
            let (result, parameters, is_variadic) = function.signature();
            let types = parameters.iter().chain([&result]);
            let kinds: Result<Vec<_>> = types.map(|&ty| kinds(function.module, ty)).collect();
            let copies = (0..parameters.len()).map(|at| {
                function
                    .module
                    .attributes
                    .has_param(function.attributes, at, AttributeKind::ByVal)
            });
            let passing = passing(function.module, &[function.attributes], parameters.len());
            Ok((kinds?, is_variadic, Vec::from_iter(copies), passing))
        };
        if shape(self.function)? != shape(target)? {
            return unsupported("a change of signature");
        }
        let made = unchecked_promises(self.function);
        match unchecked_promises(target)
            .iter()
            .find(|promise| !made.contains(promise))
        {
            Some(promise) => unsupported(format!("the added attribute {promise}")),
            None => Ok(()),
        }
    }

    fn pointer_input(
        &mut self,
        at: usize,
        mut lane: Lane,
        space: u32,
    ) -> Result<(Lane, Option<Role>)> {
        let (module, list, world) = (self.module, self.function.attributes, self.world);
        let arch = world.arch;
        if let Some(ty) = module
            .attributes
            .ty(list, Slot::Param(at), AttributeKind::ByVal)
        {
            let align = module
                .attributes
                .int(list, Slot::Param(at), AttributeKind::Align);
            let known = Known {
                start: world.aligned_address(space, align.unwrap_or(module.abi_align(ty))),
                space,
                size: Term::constant(64, module.alloc_size(ty)),
                is_writable: Term::truth(true),
                is_view: false,
            };
            if module.alloc_size(ty) >> (lane.bits.width().clamp(3, 64) - 2) != 0 {
                return Err(crate::Obstacle::TooLarge);
            }
            self.assume_placed(&known);
            let start = Lane::defined(known.start);
            let object = world.create(None, home_of_variable(arch, space, true), true, known)?;
            return Ok((start.pointing_into(object), Some(Role::Copy)));
        }
        // A kernel's launcher has only global memory to give.
        let is_from_host =
            module[self.function.id].is_kernel() && matches!(arch, Arch::Nvptx | Arch::Amdgpu);
        let home = objects::window(arch, space)
            .or((is_from_host || arch.flat_space() != Some(space))
                .then(|| home_of_variable(arch, space, false)))
            .filter(|_| !objects::is_cluster(arch, space));
        let is_exclusive = module
            .attributes
            .has_param(list, at, AttributeKind::NoAlias);
        let (object, role) = match home {
            // A local has a constant name, and so a known home.
            Some(home) if is_exclusive => {
                let known = Known {
                    start: Term::variable(lane.bits.width()),
                    space,
                    size: Term::variable(62).zext(64),
                    is_writable: Term::variable(1),
                    is_view: true,
                };
                (world.create(None, home, true, known)?, Some(Role::View))
            }
            _ => {
                world.doubt(Term::truth(is_exclusive), "`noalias` on a generic pointer");
                let object = objects::foreign(Term::variable(objects::WIDTH), &[]);
                (
                    home.map_or(self.in_space(object, space), |home| {
                        objects::settle_in(object, home)
                    }),
                    None,
                )
            }
        };
        // With the offset as the unknown, no bounds check has a subtraction for the solver to undo.
        let start = world.start(object, space);
        if start.width() == lane.bits.width() {
            lane.bits = start + lane.bits;
        }
        if !self.null_is_valid(space) {
            world.assume(lane.bits.is_nonzero() | !world.size(object).is_nonzero());
        }
        Ok((lane.pointing_into(object), role))
    }

    /// Arguments for both functions, as this one's attributes describe them.
    pub fn make_inputs(&mut self) -> Result<Vec<Vec<Input>>> {
        let mut inputs = Vec::new();
        for (at, &ty) in self.function.signature().1.iter().enumerate() {
            let is_defined = (self.module.attributes).has_param(
                self.function.attributes,
                at,
                AttributeKind::NoUndef,
            );
            let maybe = |is_possible| {
                if is_possible {
                    Term::variable(1)
                } else {
                    Term::truth(false)
                }
            };
            let mut lanes = Vec::new();
            for kind in kinds(self.module, ty)? {
                let lane = Lane::new(Term::variable(kind.width()), maybe(!is_defined));
                let (lane, role) = match kind {
                    Kind::Pointer { space, .. } => self.pointer_input(at, lane, space)?,
                    _ => (lane, None),
                };
                let is_undef =
                    maybe(self.plan.undef_inputs && !is_defined && role != Some(Role::Copy));
                lanes.push(Input {
                    lane,
                    kind,
                    is_undef,
                    role,
                });
            }
            inputs.push(lanes);
        }
        Ok(inputs)
    }

    fn tags_of_parameter(&self, at: usize) -> Term {
        let (attributes, list) = (&self.module.attributes, self.function.attributes);
        let has = |kind| attributes.has_param(list, at, kind);
        let tags = [
            (Tag::Argument, true),
            (
                Tag::NoRead,
                has(AttributeKind::ReadNone) || has(AttributeKind::WriteOnly),
            ),
            (
                Tag::NoWrite,
                has(AttributeKind::ReadNone) || has(AttributeKind::ReadOnly),
            ),
            (Tag::NoCapture, attributes.captures_nothing(list, at)),
        ];
        let bits = tags.map(|(tag, is_set)| u8::from(is_set) << tag as u8);
        Term::constant(Provenance::TAGS, bits.iter().sum::<u8>())
    }

    fn receive(&mut self, at: usize, inputs: &[Input]) -> Lanes {
        use AttributeKind::*;
        let (module, list, tags) = (
            self.module,
            self.function.attributes,
            self.tags_of_parameter(at),
        );
        let mut lanes = Lanes::new();
        for input in inputs {
            let mut lane = input.lane;
            lane.provenance = lane.provenance.map(|source| Provenance { tags, ..source });
            if !input.is_undef.is_zero() {
                let undef = Lane::new(self.choices.undef(lane.bits.width()), lane.poison);
                lane = Lane::select(input.is_undef, undef, lane);
            }
            if let Some(role) = input.role {
                self.add_local(lane.object(), role, true);
            }
            if [Dereferenceable, DereferenceableOrNull, NoFree]
                .iter()
                .any(|&kind| module.attributes.has_param(list, at, kind))
            {
                self.lasting.push(lane.object());
            }
            lanes.push(lane);
        }
        let relied_on = [
            ByRef,
            StructRet,
            InAlloca,
            Writable,
            DeadOnReturn,
            DeadOnUnwind,
            Initializes,
        ];
        for promise in unmodelled(module, list, Slot::Param(at), &relied_on) {
            self.doubt(Term::truth(true), promise);
        }
        let kinds = Vec::from_iter(inputs.iter().map(|input| input.kind));
        self.apply_attributes(&[list], Slot::Param(at), &kinds, &mut lanes);
        lanes
    }

    pub fn start(&mut self, inputs: &[Vec<Input>]) -> Result<()> {
        let (function, list) = (self.function, self.function.attributes);
        let arguments = (inputs.iter().enumerate())
            .map(|(at, lanes)| self.receive(at, lanes))
            .collect();
        let first_alloca = self.local_count();
        let mut result = self.run_body(function, arguments)?;
        self.pop_locals(first_alloca);
        let kinds = kinds(self.module, function.signature().0)?;
        self.apply_attributes(&[list], Slot::Return, &kinds, &mut result);
        for lane in result.iter().filter(|lane| lane.provenance.is_some()) {
            self.fault(
                !lane.poison & lane.source().has(Tag::NoCapture),
                "a `captures(none)` pointer is returned",
            );
            self.doubt(
                self.has_role(lane.object(), Role::Stack),
                "a returned pointer to a local object",
            );
        }
        let has = |kind| Term::truth(self.module.attributes.has_function(list, kind));
        self.world.doubt(
            has(AttributeKind::WillReturn) & !self.running,
            "`willreturn`",
        );
        self.fault(
            has(AttributeKind::NoReturn),
            "a `noreturn` function returns",
        );
        self.doubt_unread_constants();
        self.result = result;
        Ok(())
    }
}
