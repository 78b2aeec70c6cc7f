//! Global and local variables: their addresses, first contents, lifetimes and leaks.

use super::access::{Address, Use};
use super::control::Frame;
use super::memory::{Content, Place, Write};
use super::{Run, Side};
use crate::objects::{self, home_of_variable, same};
use crate::value::{Lane, Lanes};
use crate::world::{Known, Offer};
use crate::{Obstacle, Result, unsupported};
use ferrocast_ir::{
    Body, Const, GlobalId, GlobalKind, Intrinsic, Linkage, Op, Type, UnnamedAddr, Value,
};
use ferrocast_smt::{Term, cases, map_cases};
use rustc_hash::{FxHashMap, FxHashSet};

const LARGEST_INITIALIZER: u64 = 2048;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Stack,
    /// A `byval` parameter.
    Copy,
    /// What a `noalias` parameter reaches. The caller sees it afterwards.
    View,
}

struct Local {
    object: Term,
    role: Role,
    /// The condition on which other code may know its address.
    leaked: Term,
    /// The locals whose addresses have been stored in it.
    holds: Vec<usize>,
}

#[derive(Default)]
pub struct Variables {
    locals: Vec<Local>,
    numbers: FxHashMap<Term, usize>,
    globals: FxHashMap<Term, GlobalId>,
    initializers: FxHashMap<Term, Content>,
    /// The allocas that are dead until a marker starts their lifetime, by function.
    marked: FxHashMap<GlobalId, FxHashSet<Value>>,
}

impl Run<'_> {
    /// States that an object neither holds null nor wraps around.
    pub(super) fn assume_placed(&mut self, known: &Known) {
        let is_placed = self.is_placed(known.start, known.size, known.space);
        self.world.assume(match known.size.is_constant() {
            true => is_placed,
            false => {
                let is_modest = known
                    .size
                    .ult(Term::bit_at(64, known.start.width().min(64) - 2));
                is_modest.implies(is_placed)
            }
        });
    }

    pub(super) fn global_address(&mut self, id: GlobalId) -> Result<Lane> {
        let (module, global) = (self.module, &self.module[id]);
        let name = match module.name_of(id) {
            [] => format!("@{}", id.0),
            name => format!("@{}", String::from_utf8_lossy(name)),
        };
        if global.linkage == Linkage::ExternWeak
            || matches!(global.kind, GlobalKind::Alias(_) | GlobalKind::IFunc(_))
        {
            return unsupported("a global that the linker may redirect");
        }
        let least = global
            .variable()
            .map_or(1, |_| module.alloc_size(global.value_type));
        let is_sized = global.variable().is_none()
            || !global.is_declaration() && !global.linkage.is_interposable();
        if least >> (module.layout.pointer(global.space).index_bits.clamp(3, 62) - 2) != 0 {
            return Err(Obstacle::TooLarge);
        }
        let natural = global
            .variable()
            .map_or(1, |_| module.abi_align(global.value_type));
        let align = global.align.unwrap_or(natural);
        let is_writable = global
            .variable()
            .is_some_and(|variable| !variable.is_constant);
        self.world.declare(
            &name,
            format!("{least} {is_sized} {align} {is_writable} {}", global.space),
        )?;
        let object = match self.world.named(&name) {
            Some(object) => object,
            None => {
                let size = if is_sized {
                    Term::constant(64, least)
                } else {
                    Term::variable(61).zext(64)
                };
                let known = Known {
                    start: self.world.aligned_address(global.space, align),
                    space: global.space,
                    size,
                    is_writable: Term::truth(is_writable),
                    // Such variables may share their memory with others.
                    is_view: global.unnamed_addr == UnnamedAddr::Global && !is_writable
                        || least == 0,
                };
                self.world.assume(size.like(least).ule(size));
                self.world
                    .assume(self.is_placed(known.start, size, global.space));
                let home = home_of_variable(self.world.arch, global.space, false);
                let object = self.world.create(Some(&name), home, false, known)?;
                self.world.publish(object);
                object
            }
        };
        self.variables.globals.insert(object, id);
        if self.world.compares_modules
            && let Some(content) = self.initializer(object)?
        {
            let mut bytes = content.bytes();
            bytes.iter_mut().for_each(|byte| {
                *byte = byte.map(|term| if term.is_marked() { term.like(0) } else { term })
            });
            let terms = bytes
                .iter()
                .map(|byte| (byte.bits, byte.poison, byte.object()));
            self.world.declare(
                &format!("the initializer of {name}"),
                format!("{:?}", Vec::from_iter(terms)),
            )?;
        }
        Ok(Lane::defined(self.world.known(object).expect("it exists").start).pointing_into(object))
    }

    fn fixed_initializer(&self, object: Term) -> Option<Const> {
        let global = &self.module[*self.variables.globals.get(&object)?];
        let variable = global.variable()?;
        let is_fixed = variable.is_constant
            && !variable.externally_initialized
            && !global.linkage.is_interposable();
        variable.initializer.filter(|_| is_fixed)
    }

    /// The content of a constant that is small enough.
    fn initializer(&mut self, object: Term) -> Result<Option<Content>> {
        let Some(constant) = self.fixed_initializer(object) else {
            return Ok(None);
        };
        let ty = self.module.constants[constant].ty;
        if !(1..=LARGEST_INITIALIZER).contains(&self.module.store_size(ty)) {
            return match self.world.compares_modules && self.module.store_size(ty) > 0 {
                true => Err(Obstacle::TooLarge),
                false => Ok(None),
            };
        }
        if !self.variables.initializers.contains_key(&object) {
            // Comparing modules asks again for each constant that this one points to.
            if self.nested_initializers == 8 {
                return Err(Obstacle::TooLarge);
            }
            self.nested_initializers += 1;
            let lanes = self.constant(constant)?;
            self.nested_initializers -= 1;
            let mut bytes = self.encode(ty, &lanes)?.bytes();
            let padding = self.undef_content(1).bytes()[0];
            bytes.resize(self.module.alloc_size(ty) as usize, padding);
            self.variables
                .initializers
                .insert(object, Content::of_bytes(&bytes));
        }
        Ok(self.variables.initializers.get(&object).cloned())
    }

    pub(super) fn initial_content(&mut self, place: Place, size: u32) -> Result<Content> {
        let mut joined: Option<Content> = None;
        for object in cases(place.object) {
            let content = match (self.role(object), self.initializer(object)?) {
                (Some(Role::Stack), _) => self.undef_content(size),
                (_, Some(whole)) => {
                    let start = self.world.known(object).expect("it is a global").start;
                    let is_stepped = size.is_power_of_two()
                        && u64::from(size) <= place.align
                        && whole.size() % size == 0
                        && (size == 1 || start.low_bits(size.ilog2()).is_zero());
                    self.spend(whole.window_cost(place.offset, size, is_stepped))?;
                    whole.window(place.offset, size, if is_stepped { size } else { 1 })
                }
                _ => self.foreign_content(None, Place { object, ..place }, size, &[]),
            };
            joined = Some(match joined {
                Some(other) => Content::select(same(place.object, object), &content, &other),
                None => content,
            });
        }
        Ok(joined.expect("there is a case"))
    }

    /// Doubts the reads of constants whose content was taken to be arbitrary.
    pub(super) fn doubt_unread_constants(&mut self) {
        let objects = FxHashSet::from_iter(self.initial_bytes.iter().map(|byte| byte.0.object));
        let globals = self.variables.globals.keys().copied();
        for constant in globals.filter(|&object| self.fixed_initializer(object).is_some()) {
            let is_read = Term::any(objects.iter().map(|&object| same(object, constant)));
            self.world.doubt(
                is_read,
                "the content of a large or indirectly reached constant",
            );
        }
    }

    pub(super) fn add_local(&mut self, object: Term, role: Role, is_alive: bool) {
        let variables = &mut self.variables;
        variables.numbers.insert(object, variables.locals.len());
        self.state
            .alive
            .resize(variables.locals.len(), Term::truth(true));
        self.state.alive.push(Term::truth(is_alive));
        variables.locals.push(Local {
            object,
            role,
            leaked: Term::truth(false),
            holds: Vec::new(),
        });
    }

    pub fn role(&self, object: Term) -> Option<Role> {
        Some(self.variables.locals[*self.variables.numbers.get(&object)?].role)
    }

    /// What the `noalias` parameters reach, as objects of a [`super::Reach`].
    pub fn views(&self) -> impl Iterator<Item = (Term, Term)> {
        let views = self
            .variables
            .locals
            .iter()
            .filter(|local| local.role == Role::View);
        views.map(|view| (Term::truth(true), view.object))
    }

    pub fn locals(&self) -> Vec<(Term, Role)> {
        (self
            .variables
            .locals
            .iter()
            .map(|local| (local.object, local.role)))
        .collect()
    }

    pub fn has_role(&self, object: Term, role: Role) -> Term {
        map_cases(object, |case| Term::truth(self.role(case) == Some(role)))
    }

    fn has_lifetime_marker(&mut self, frame: &Frame, alloca: Value) -> bool {
        let (module, body) = (self.module, frame.body);
        let marked = self
            .variables
            .marked
            .entry(frame.function.id)
            .or_insert_with(|| {
                let starts = |&call: &Value| {
                    module.intrinsic_of(body, call) == Some(Intrinsic::LifetimeStart)
                };
                let pointers = body.instructions().filter(starts);
                pointers
                    .filter_map(|call| module.arguments(body, call).last().copied())
                    .collect()
            });
        marked.contains(&alloca)
    }

    /// The target's alloca that this one of the source is most likely to have become.
    fn take_offer(&self, body: &Body, alloca: Value, known: &Known) -> Option<Term> {
        let (inst, name) = (&body[alloca], &self.module.symbols[body.name(alloca)]);
        let is_akin = |offer: &Offer| {
            offer.origin == inst.origin && !self.world.compares_modules
                || !name.is_empty() && offer.name == name
        };
        let suits = |offer: &Offer| {
            let theirs = self.world.known(offer.object).expect("it exists");
            (theirs.size, theirs.space) == (known.size, known.space) && offer.align >= inst.align()
        };
        let is_unclaimed = |offer: &Offer| {
            let mut allocas = body
                .instructions()
                .filter(|&value| body[value].op == Op::Alloca);
            !allocas.any(|other| {
                body[other].origin == offer.origin
                    || !offer.name.is_empty() && self.module.symbols[body.name(other)] == offer.name
            })
        };
        let mut offers = self.world.offers.borrow_mut();
        let akin = offers
            .iter()
            .position(|offer| is_akin(offer) && suits(offer));
        let at = akin.or_else(|| {
            offers
                .iter()
                .position(|offer| suits(offer) && is_unclaimed(offer))
        })?;
        Some(offers.remove(at).object)
    }

    pub(super) fn alloca(&mut self, frame: &Frame, value: Value, count: Lane) -> Result<Lanes> {
        let (body, inst) = (frame.body, &frame.body[value]);
        let space = self
            .module
            .types
            .space(inst.ty)
            .expect("it gives a pointer");
        let count = self
            .require_defined(count, "the size of an alloca is poison or undef")
            .bits;
        let element = Term::constant(64, self.module.alloc_size(inst.element_type()));
        crate::value::parts(self.module, inst.ty)?;
        if self.is_scalable(inst.element_type()) {
            return unsupported("scalable vectors");
        }
        let known = Known {
            start: self.world.aligned_address(space, inst.align()),
            space,
            size: count.zext(64) * element,
            is_writable: Term::truth(true),
            is_view: false,
        };
        let room = Term::bit_at(64, known.start.width().clamp(3, 64) - 2);
        let is_huge = room.udiv(element).ule(count.zext(64));
        if is_huge.is_ones() {
            return Err(Obstacle::TooLarge);
        }
        self.doubt(is_huge, "an alloca that exhausts the address space");
        let offered = (self.side == Side::Source).then(|| self.take_offer(body, value, &known));
        let object = match offered.flatten() {
            Some(object) => object,
            None => {
                self.assume_placed(&known);
                let home = home_of_variable(self.world.arch, space, true);
                self.world.create(None, home, true, known)?
            }
        };
        if self.side == Side::Target {
            self.world.offers.borrow_mut().push(Offer {
                object,
                align: inst.align(),
                origin: inst.origin,
                name: self.module.symbols[body.name(value)].to_vec(),
            });
        }
        let is_alive = !self.has_lifetime_marker(frame, value);
        self.add_local(object, Role::Stack, is_alive);
        if !is_alive {
            self.wipe(object, false);
        }
        let start = self.world.known(object).expect("it exists").start;
        Ok(vec![Lane::defined(start).pointing_into(object)])
    }

    /// Makes the copy that a callee's `byval` parameter points to.
    pub(super) fn copy_argument(&mut self, address: Address, ty: Type) -> Result<Lane> {
        let (space, size) = (
            address.space,
            Term::constant(64, self.module.alloc_size(ty)),
        );
        if self.module.alloc_size(ty) >> (address.pointer.bits.width().clamp(3, 64) - 2) != 0 {
            return Err(Obstacle::TooLarge);
        }
        let align = address.align.max(self.module.abi_align(ty));
        let from = self.locate(
            Address {
                align: 1,
                ..address
            },
            size,
            Use::Read,
        );
        let start = self.world.aligned_address(space, align);
        let known = Known {
            start,
            space,
            size,
            is_writable: Term::truth(true),
            is_view: false,
        };
        self.assume_placed(&known);
        let object = self.world.create(
            None,
            home_of_variable(self.world.arch, space, true),
            true,
            known,
        )?;
        self.add_local(object, Role::Stack, true);
        self.copy(
            Place {
                object,
                offset: size.like(0),
                align,
            },
            size,
            from,
        );
        Ok(Lane::defined(start).pointing_into(object))
    }

    pub(super) fn mark_lifetime(&mut self, pointer: Lane, starts: bool) {
        let object = self.choices.settled(pointer.object());
        if self.role(object) != Some(Role::Stack) {
            let is_odd = !pointer.poison & !objects::is_nothing(object);
            return self.claim(
                self.state.path & is_odd,
                "a lifetime marker".to_owned(),
                pointer.bits,
                "a lifetime marker",
            );
        }
        self.state
            .alive
            .resize(self.variables.locals.len(), Term::truth(true));
        self.state.alive[self.variables.numbers[&object]] = Term::truth(starts);
        self.wipe(object, starts);
    }

    /// Fills an alloca with `undef` if it is alive, and else with poison.
    fn wipe(&mut self, object: Term, is_alive: bool) {
        let (offset, align) = (Term::zero(64), 1);
        let byte = (!is_alive).then(|| Lane::poison(8));
        self.write(Write::Fill(
            Place {
                object,
                offset,
                align,
            },
            Term::ones(64),
            byte,
        ));
    }

    pub(super) fn local_count(&self) -> usize {
        self.variables.locals.len()
    }

    /// Ends the lifetimes of the locals that were made since there were `count`.
    pub(super) fn pop_locals(&mut self, count: usize) {
        self.state.alive.resize(count, Term::truth(true));
        self.state
            .alive
            .resize(self.local_count(), Term::truth(false));
    }

    /// The same, where a caller goes on and may still have their addresses.
    pub(super) fn discard_locals(&mut self, count: usize) {
        self.pop_locals(count);
        for at in count..self.local_count() {
            self.wipe(self.variables.locals[at].object, false);
        }
    }

    pub(super) fn is_alive(&self, object: Term) -> Term {
        map_cases(object, |case| match self.variables.numbers.get(&case) {
            Some(&at) => self
                .state
                .alive
                .get(at)
                .copied()
                .unwrap_or(Term::truth(true)),
            None if case.is_constant() || self.frees.is_empty() => Term::truth(true),
            None => {
                let is_freed = |&(when, time): &(Term, Term)| {
                    when & self.world.unknown("freed", &[time, case], 1)
                };
                let is_kept = Term::any(self.lasting.iter().map(|&own| same(own, case)));
                is_kept | !Term::any(self.frees.iter().map(is_freed))
            }
        })
    }

    /// The locals that `object` may be, by number.
    fn local_cases(&self, object: Term) -> Vec<usize> {
        let numbers = cases(object).into_iter();
        numbers
            .filter_map(|case| self.variables.numbers.get(&case).copied())
            .collect()
    }

    /// Lets other code know an address. `doubt` says how, if an optimizer could tell that it cannot.
    pub(super) fn leak(&mut self, pointer: Lane, doubt: Option<&str>) {
        let Some(source) = pointer.provenance else {
            return;
        };
        for at in self.local_cases(source.object) {
            let is_it = same(source.object, self.variables.locals[at].object);
            let is_it = self.choices.settled(is_it);
            self.variables.locals[at].leaked |= self.state.path & is_it;
            if let Some(how) = doubt {
                self.doubt(is_it, format!("a local object whose address {how}"));
            }
        }
    }

    /// Notes that a pointer is stored in `holder`.
    pub(super) fn hold(&mut self, pointer: Lane, holder: Term) {
        let Some(source) = pointer.provenance else {
            return;
        };
        let private = self.has_role(holder, Role::Stack) | self.has_role(holder, Role::Copy);
        if !private.is_ones() {
            return self.leak(pointer, Some("is stored"));
        }
        let held = self.local_cases(source.object);
        for at in self.local_cases(holder) {
            let holds = &mut self.variables.locals[at].holds;
            holds.extend(Vec::from_iter(
                held.iter().filter(|one| !holds.contains(one)),
            ));
        }
    }

    /// Pointers to the locals whose addresses may be stored in `holder`.
    pub(super) fn held_by(&self, holder: Term) -> Lanes {
        let locals = &self.variables.locals;
        let held = self
            .local_cases(holder)
            .into_iter()
            .flat_map(|at| &locals[at].holds);
        held.map(|&at| Lane::poison(1).pointing_into(locals[at].object))
            .collect()
    }

    /// The locals that other code may know, each with the condition. It is shown the `lent` ones.
    pub(super) fn leaked(&mut self, lent: &[Term]) -> Vec<(Term, Term)> {
        let count = self.local_count();
        let mut pending = Vec::from_iter(lent.iter().flat_map(|&object| self.local_cases(object)));
        pending.extend((0..count).filter(|&at| !self.variables.locals[at].leaked.is_zero()));
        let mut is_held = vec![false; count];
        while let Some(holder) = pending.pop() {
            for held in self.variables.locals[holder].holds.clone() {
                if !std::mem::replace(&mut is_held[held], true) {
                    self.variables.locals[held].leaked |= self.state.path;
                    self.doubt(Term::truth(true), "a local object whose address is stored");
                    pending.push(held);
                }
            }
        }
        let known = self
            .variables
            .locals
            .iter()
            .filter(|local| !local.leaked.is_zero());
        known.map(|local| (local.leaked, local.object)).collect()
    }

    /// Whether more than one alloca of this run could be what the other function calls by a name.
    pub fn has_ambiguous_leaks(&self) -> Term {
        let stack = Vec::from_iter(
            self.variables
                .locals
                .iter()
                .filter(|local| local.role == Role::Stack),
        );
        Term::truth(stack.len() > 1) & Term::any(stack.iter().map(|local| local.leaked))
    }
}
