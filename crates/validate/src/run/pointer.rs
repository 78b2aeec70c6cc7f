//! Addresses: bounds, `getelementptr`, comparisons and casts.

use super::Run;
use super::variables::Role;
use crate::integer::{is_cut, overflows};
use crate::objects::{self, HOME_BITS, NUMBER_BITS};
use crate::value::{Kind, Lane, Provenance, Tag};
use crate::{Result, unsupported};
use ferrocast_ir::{AttributeKind, Flags, Inst, Op, Type, TypeKind};
use ferrocast_smt::{Term, cases, map_cases};
use ferrocast_target::{Cast, WindowNull};

impl Run<'_> {
    pub(super) fn null_is_valid(&self, space: u32) -> bool {
        let kind = AttributeKind::NullPointerIsValid;
        self.world.arch.null_is_valid(space)
            || self
                .module
                .attributes
                .has_function(self.function.attributes, kind)
    }

    pub(super) fn is_scalable(&self, ty: Type) -> bool {
        let (mut pending, mut seen) = (vec![ty], rustc_hash::FxHashSet::default());
        while let Some(ty) = pending.pop() {
            if matches!(
                self.module.types[ty],
                TypeKind::Vector { scalable: true, .. } | TypeKind::Target { .. }
            ) {
                return true;
            }
            pending.extend(
                self.module
                    .types
                    .parts(ty)
                    .filter(|&part| seen.insert(part)),
            );
        }
        false
    }

    /// Whether an object can lie there: it does not wrap, hold null or fill half the space.
    pub(super) fn is_placed(&self, start: Term, size: Term, space: u32) -> Term {
        let width = self.module.layout.pointer(space).index_bits;
        let (start, narrow) = (start.zext(width), size.zext(width));
        let fits = !size.extract(width - 1, 65 - width).is_nonzero() & narrow.ule(!start);
        fits & (Term::truth(self.null_is_valid(space)) | start.is_nonzero())
    }

    /// In the width of an index.
    pub fn offset(&self, pointer: Lane, space: u32) -> Term {
        let start = self.world.start(pointer.object(), space);
        pointer.bits.zext(start.width()) - start
    }

    /// Whether `length` bytes from the pointer on are inside its object. `length` has 64 bits.
    pub(super) fn is_inside(&self, pointer: Lane, space: u32, length: Term) -> Term {
        let world = self.world;
        let is_placed = map_cases(pointer.object(), |case| match world.known(case) {
            Some(known) if known.space == space && known.size.is_constant() => Term::truth(true),
            _ if objects::is_nothing(case).is_ones() => Term::truth(false),
            _ => self.is_placed(world.start(case, space), world.size(case), space),
        });
        let (offset, size) = (
            self.offset(pointer, space).zext(64),
            world.size(pointer.object()),
        );
        is_placed & length.ule(size) & offset.ule(size - length)
    }

    /// An object that other code names with arbitrary bits, as seen from `space`.
    pub(super) fn foreign_object(&mut self, bits: Term, space: u32, lent: &[Term]) -> Term {
        let object = objects::foreign(bits, &self.leaked(lent));
        self.in_space(object, space)
    }

    pub(super) fn in_space(&self, object: Term, space: u32) -> Term {
        if objects::is_cluster(self.world.arch, space) {
            return objects::settle_in_cluster(object);
        }
        let home = objects::window(self.world.arch, space);
        home.map_or(object, |home| objects::settle_in(object, home))
    }

    /// A pointer that is only an address may point into whatever lies there.
    pub(super) fn wild(&mut self, address: Lane, space: u32) -> Lane {
        let flat = address.bits.zext(64) + self.world.window_base(space);
        let raw = self.world.unknown("object at", &[flat], objects::WIDTH + 1);
        let object = self.foreign_object(raw.zext(objects::WIDTH), space, &[]);
        const _: () = assert!(Tag::Argument as u32 == 0);
        let tags = raw.sign().zext(Provenance::TAGS);
        let pointer = Lane {
            provenance: Some(Provenance { object, tags }),
            ..address
        };
        match self.null_is_valid(space) {
            true => pointer,
            false => Lane::select(
                address.bits.is_nonzero(),
                pointer,
                address.pointing_into(self.nothing_in(space)),
            ),
        }
    }

    fn nothing_in(&self, space: u32) -> Term {
        let home = objects::window(self.world.arch, space).unwrap_or(Term::zero(HOME_BITS));
        objects::name(home, Term::zero(NUMBER_BITS), false)
    }

    pub(super) fn null(&mut self, zero: Lane, space: u32) -> Lane {
        let pointer = self.wild(zero, space);
        let source = Provenance::of(pointer.object());
        Lane {
            provenance: Some(source),
            ..pointer
        }
    }

    pub(super) fn element_address(
        &mut self,
        inst: &Inst,
        space: u32,
        operands: &[Lane],
    ) -> Result<Lane> {
        let (module, mut ty, mut pointer) = (self.module, inst.element_type(), operands[0]);
        if self.is_scalable(ty) {
            return unsupported("scalable vectors");
        }
        let (width, has) = (module.layout.pointer(space).index_bits, |flag| {
            inst.flags.has(flag)
        });
        let (mut total, no_length) = (Term::zero(width), Term::zero(64));
        for (position, index) in operands[1..].iter().enumerate() {
            let (container, cut) = (ty, index.bits.sext(width));
            let is_field =
                position > 0 && matches!(module.types[container], TypeKind::Struct { .. });
            let field = if is_field {
                index.bits.small().unwrap_or(0)
            } else {
                0
            };
            if position > 0 {
                ty = module
                    .types
                    .member(container, field)
                    .or(module.types.parts(container).next())
                    .unwrap_or(ty);
            }
            let (count, stride) = match is_field {
                true => (
                    cut.like(1),
                    cut.like(module.member_offset(container, field)),
                ),
                false => (cut, cut.like(module.alloc_size(ty))),
            };
            let (step, low, old) = (count * stride, pointer.bits.zext(width), pointer);
            pointer.bits = match old.bits.width() - width {
                0 => low + step,
                high => Term::concat(&[low + step, old.bits.extract(width, high)]),
            };
            pointer.poison |= index.poison;
            for (flag, signed) in [(Flags::NUW, false), (Flags::NUSW, true)] {
                if has(flag) {
                    let is_long = index.bits.width() > width;
                    pointer.poison |= Term::truth(is_long)
                        & is_cut(index.bits, width.min(index.bits.width()), signed);
                    pointer.poison |= overflows(Op::Mul, count, stride, signed);
                }
            }
            if has(Flags::NUW) {
                pointer.poison |= overflows(Op::Add, low, step, false);
            }
            // Within an object nothing wraps.
            if has(Flags::INBOUNDS) && !step.is_zero() {
                let stays = self.is_inside(old, space, no_length)
                    & self.is_inside(pointer, space, no_length);
                pointer.poison |= step.is_nonzero() & !stays;
            } else if has(Flags::NUSW) && !step.is_zero() {
                let wraps = (low + step).ult(low) ^ step.sign();
                pointer.poison |= wraps | overflows(Op::Add, total, step, true);
            }
            total = total + step;
        }
        Ok(pointer)
    }

    fn doubt_stack_address(&mut self, object: Term) {
        let is_own = self.has_role(object, Role::Stack) | self.has_role(object, Role::Copy);
        self.doubt(is_own, "where a local object lies");
    }

    /// Only what looks at addresses needs to know that objects do not overlap.
    pub(super) fn compare_addresses(&mut self, a: Lane, b: Lane) {
        let (first, second) = (a.object(), b.object());
        let is_nothing = objects::is_nothing(first) | objects::is_nothing(second);
        if first == second || is_nothing.is_ones() {
            return;
        }
        let are_alive = self.state.path & self.is_alive(first) & self.is_alive(second);
        self.world
            .assume(are_alive.implies(self.world.are_apart(first, second)));
        self.doubt_stack_address(first);
        self.doubt_stack_address(second);
        let is_view = self.world.is_view(first) | self.world.is_view(second);
        self.doubt(is_view, "whether two objects may overlap");
    }

    fn expose(&mut self, pointer: Lane) {
        let object = pointer.object();
        self.leak(pointer, Some("becomes an integer"));
        self.fault(
            pointer.source().has(Tag::NoCapture) & !pointer.poison,
            "a `captures(none)` pointer becomes an integer",
        );
        self.doubt(
            pointer.source().has(Tag::NoCapture) & pointer.poison,
            "whether poison can be captured",
        );
        if objects::is_local(object).is_zero() && !self.exposed.contains(&object) {
            for &other in self.exposed.iter().rev().take(8) {
                let are_alive = self.state.path & self.is_alive(object) & self.is_alive(other);
                self.world
                    .assume(are_alive.implies(self.world.are_apart(object, other)));
            }
            self.exposed.push(object);
        }
    }

    pub(super) fn pointer_cast(
        &mut self,
        op: Op,
        source: Lane,
        from: Kind,
        to: Kind,
    ) -> Result<Lane> {
        let resized = Lane::new(source.bits.zext(to.width()), source.poison);
        Ok(match (from, to) {
            (Kind::Pointer { space: from, .. }, Kind::Pointer { space, width }) => {
                self.cast_space(source, from, space, width)?
            }
            (_, Kind::Pointer { space, .. }) => {
                self.doubt(Term::truth(true), "which object an `inttoptr` points into");
                self.wild(resized, space)
            }
            _ if op == Op::PtrToAddr => {
                self.doubt_stack_address(source.object());
                resized
            }
            _ => {
                self.expose(source);
                resized
            }
        })
    }

    /// States that an object of the window `inner` lies wholly inside it, and so inside `outer`.
    fn assume_in_window(&self, object: Term, inner: u32, outer: u32) {
        let world = self.world;
        for case in cases(object) {
            let (size, start) = (world.size(case), world.start(case, outer));
            let own = world.start(case, inner);
            let moved = own.zext(64) + world.window_base(inner) - world.window_base(outer);
            let fits = start.equals(moved.low_bits(start.width()))
                & self.is_placed(own, size, inner)
                & self.is_placed(start, size, outer);
            // The program chooses the size of a variable, and may ask for more than there is.
            let is_chosen = world.known(case).is_some_and(|known| !known.is_view);
            let is_modest = size.ult(Term::bit_at(64, own.width().clamp(3, 64) - 2));
            let applies = objects::is_in_window(world.arch, case, inner)
                & Term::truth(!objects::is_nothing(case).is_ones())
                & (is_modest | Term::truth(!is_chosen));
            world.assume(applies.implies(fits));
        }
    }

    fn cast_space(&mut self, pointer: Lane, from: u32, to: u32, width: u32) -> Result<Lane> {
        let (arch, bits) = (self.world.arch, pointer.bits);
        let cast = arch.cast(from, to);
        let moved = || {
            (bits.zext(64) + self.world.window_base(from) - self.world.window_base(to))
                .low_bits(width.min(64))
        };
        // Where nothing else says what null is in a window, it is where the arithmetic takes it.
        let null_inside = |null, own: u32, outer: u32| match null {
            WindowNull::AllOnes => Some(Term::ones(own)),
            WindowNull::Unspecified if own < outer => Some(self.world.unknown(
                "null",
                &[Term::constant(32, from.max(to))],
                own,
            )),
            _ => None,
        };
        if matches!(cast, Cast::IntoWindow(_) | Cast::OutOfWindow(_))
            && (from.max(to) >= 1 << HOME_BITS || width.max(bits.width()) > 64)
        {
            return unsupported(format!("a cast from address space {from} to {to}"));
        }
        Ok(match cast {
            Cast::SameBits => pointer.with_bits(bits.zext(width)),
            Cast::SignExtend => pointer.with_bits(bits.sext(width)),
            Cast::KeepLow { bits: kept } => pointer.with_bits(bits.zext(kept).zext(width)),
            Cast::OutOfWindow(null) => {
                self.assume_in_window(pointer.object(), from, to);
                let is_null = null_inside(null, bits.width(), width)
                    .map_or(Term::truth(false), |null| bits.equals(null));
                let moved = moved();
                self.doubt(
                    is_null & self.world.size(pointer.object()).is_nonzero(),
                    "a null that is derived from an object",
                );
                pointer.with_bits(is_null.select(moved.like(0), moved))
            }
            Cast::IntoWindow(null) => {
                self.assume_in_window(pointer.object(), to, from);
                let (is_null, is_within) = (
                    !bits.is_nonzero(),
                    objects::is_in_window(arch, pointer.object(), to),
                );
                let inside = null_inside(null, width, bits.width());
                let address = inside.map_or(moved(), |null| is_null.select(null, moved()));
                let object = is_within.select(pointer.object(), self.nothing_in(to));
                pointer
                    .with_bits(address)
                    .pointing_into(object)
                    .poison_if(!is_within & !is_null)
            }
            Cast::Opaque => {
                self.doubt(
                    Term::truth(true),
                    format!("a cast from address space {from} to {to}"),
                );
                pointer.with_bits(
                    self.world
                        .unknown(&format!("cast {from} {to}"), &[bits], width),
                )
            }
        })
    }
}
