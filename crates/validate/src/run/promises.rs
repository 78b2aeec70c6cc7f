//! Attributes and metadata that promise something.

use super::Run;
use super::access::is_aligned;
use crate::Result;
use crate::ieee::Float;
use crate::value::{Kind, Lane};
use ferrocast_ir::{
    Attribute, AttributeKind, AttributeList, Inst, Meta, MetaKind, Module, Shape, Slot,
};
use ferrocast_smt::Term;
use std::fmt::Write;

/// The metadata whose promises about other accesses are not modelled.
const ALIASING: [MetaKind; 6] = [
    MetaKind::TBAA,
    MetaKind::ALIAS_SCOPE,
    MetaKind::NOALIAS,
    MetaKind::INVARIANT_LOAD,
    MetaKind::INVARIANT_GROUP,
    MetaKind::NOALIAS_ADDRSPACE,
];

/// Whether a value lies in a half-open interval that may wrap.
pub fn is_within(value: Term, lower: Term, upper: Term) -> Term {
    (value - lower).ult(upper - lower)
}

/// The attributes of one slot that are promises, but not about a value, by name.
pub fn unmodelled(
    module: &Module,
    list: AttributeList,
    slot: Slot,
    kinds: &[AttributeKind],
) -> Vec<String> {
    let items = module
        .attributes
        .items(module.attributes.set(list, slot))
        .iter();
    let name = |item: &Attribute| {
        let kind = item.kind().filter(|kind| kinds.contains(kind))?;
        Some(match *item {
            Attribute::Type(_, ty) => format!("{}({} bytes)", kind.name(), module.alloc_size(ty)),
            Attribute::Int(_, number) => format!("{}({number})", kind.name()),
            Attribute::Initializes(from, to) => format!("initializes(({from}, {to}))"),
            _ => kind.name().to_owned(),
        })
    };
    let place = |name| match slot {
        Slot::Param(at) => format!("`{name}` on parameter {at}"),
        _ => format!("`{name}`"),
    };
    items.filter_map(name).map(place).collect()
}

/// The attributes that say how the result and each of `count` arguments lie in registers.
pub fn passing(module: &Module, lists: &[AttributeList], count: usize) -> Vec<[bool; 3]> {
    use AttributeKind::*;
    let has = |slot, kind| {
        lists
            .iter()
            .any(|&list| module.attributes.has(list, slot, kind))
    };
    let slots = (0..count).map(Slot::Param).chain([Slot::Return]);
    slots
        .map(|slot| [SignExt, ZeroExt, InReg].map(|kind| has(slot, kind)))
        .collect()
}

impl Run<'_> {
    pub(super) fn require_all_defined(&mut self, lanes: &mut [Lane]) {
        for lane in lanes {
            *lane = self.require_defined(*lane, "a `noundef` value is poison or undef");
        }
    }

    pub(super) fn require_dereferenceable(
        &mut self,
        lane: &mut Lane,
        kind: Kind,
        size: u64,
        or_null: bool,
    ) {
        let Kind::Pointer { space, .. } = kind else {
            return;
        };
        *lane = self.require_defined(*lane, "a `dereferenceable` pointer is poison or undef");
        let holds =
            self.is_inside(*lane, space, Term::constant(64, size)) & self.is_alive(lane.object());
        let is_excused = Term::truth(size == 0) | Term::truth(or_null) & !lane.bits.is_nonzero();
        self.fault(!holds & !is_excused, "a `dereferenceable` pointer is not");
    }

    fn restrict(&mut self, attribute: Attribute, kind: Kind, lane: &mut Lane) {
        let bits = lane.bits;
        lane.poison |= match (attribute, kind) {
            (Attribute::Flag(AttributeKind::NonNull), _) => !bits.is_nonzero(),
            (Attribute::Int(AttributeKind::Align, align), _) => !is_aligned(bits, align),
            (Attribute::Int(AttributeKind::NoFpClass, classes), Kind::Float(format)) => {
                Float { bits, format }.is_in(classes)
            }
            (Attribute::Int(AttributeKind::NoFpClass, classes), _) => {
                self.doubt(Term::truth(true), "`nofpclass` of this float format");
                self.world.unknown(&format!("class {classes}"), &[bits], 1)
            }
            (Attribute::Range(range), _) => {
                let end = |end: i128| Term::constant(128, end as u128).sext(bits.width());
                !is_within(bits, end(range.lower), end(range.upper))
            }
            _ => return,
        };
    }

    /// Applies what several lists, such as a call's and its callee's, say of one value.
    pub(super) fn apply_attributes(
        &mut self,
        lists: &[AttributeList],
        slot: Slot,
        kinds: &[Kind],
        lanes: &mut [Lane],
    ) {
        let attributes = &self.module.attributes;
        let items = lists
            .iter()
            .flat_map(|&list| attributes.items(attributes.set(list, slot)));
        let is_copied = lists
            .iter()
            .any(|&list| attributes.has(list, slot, AttributeKind::ByVal));
        for &item in items.clone() {
            // The alignment of a `byval` parameter is that of the copy.
            if !(is_copied && item.kind() == Some(AttributeKind::Align)) {
                for (lane, &kind) in lanes.iter_mut().zip(kinds) {
                    self.restrict(item, kind, lane);
                }
            }
        }
        for &item in items {
            match (item, &mut *lanes) {
                (Attribute::Flag(AttributeKind::NoUndef), lanes) => self.require_all_defined(lanes),
                (Attribute::Int(AttributeKind::Dereferenceable, size), [lane]) => {
                    self.require_dereferenceable(lane, kinds[0], size, false);
                }
                (Attribute::Int(AttributeKind::DereferenceableOrNull, size), [lane]) => {
                    self.require_dereferenceable(lane, kinds[0], size, true);
                }
                _ => {}
            }
        }
    }

    pub(super) fn numbers_of(&mut self, node: Meta) -> Result<Vec<Term>> {
        let (metadata, mut numbers) = (&self.module.metadata, Vec::new());
        for constant in metadata
            .operands(node)
            .iter()
            .filter_map(|&one| metadata.as_const(one))
        {
            numbers.extend(self.constant(constant)?.iter().map(|lane| lane.bits));
        }
        Ok(numbers)
    }

    /// All but `!noundef`, which comes after every way to poison.
    pub(super) fn apply_metadata(
        &mut self,
        inst: &Inst,
        kinds: &[Kind],
        lanes: &mut [Lane],
    ) -> Result<()> {
        use MetaKind as M;
        for &(which, node) in self.module.metadata.attachments(inst.attachments) {
            if ![
                M::NONNULL,
                M::ALIGN,
                M::RANGE,
                M::DEREFERENCEABLE,
                M::DEREFERENCEABLE_OR_NULL,
            ]
            .contains(&which)
            {
                continue;
            }
            let numbers = self.numbers_of(node)?;
            let first = numbers
                .first()
                .and_then(|number| number.small())
                .unwrap_or(1);
            for (lane, &kind) in lanes.iter_mut().zip(kinds) {
                match which {
                    M::NONNULL => lane.poison |= !lane.bits.is_nonzero(),
                    M::ALIGN => lane.poison |= !is_aligned(lane.bits, first),
                    M::RANGE => {
                        let pairs = numbers.chunks_exact(2);
                        lane.poison |=
                            !Term::any(pairs.map(|ends| is_within(lane.bits, ends[0], ends[1])));
                    }
                    _ => {
                        self.require_dereferenceable(lane, kind, first, which != M::DEREFERENCEABLE)
                    }
                }
            }
        }
        Ok(())
    }

    /// Tells nodes apart: by their handles within a module, and by their first parts across two.
    fn fingerprint(&self, root: Meta) -> String {
        if !self.world.compares_modules {
            return format!("{root:?}");
        }
        let (metadata, mut nodes, mut text) = (&self.module.metadata, vec![root], String::new());
        for at in 0..64 {
            let Some(&node) = nodes.get(at) else { break };
            _ = match metadata.shape(node) {
                Shape::String(name) => write!(text, "{} ", self.module.symbols.text(name)),
                Shape::Const(constant) => {
                    write!(text, "{:?} ", self.module.as_int(constant.into()))
                }
                _ => write!(text, "({}) ", metadata.operands(node).len()),
            };
            nodes.extend(metadata.operands(node));
        }
        text
    }

    pub(super) fn note_aliasing_metadata(&mut self, inst: &Inst, address: Term) {
        let metadata = &self.module.metadata;
        for &(which, node) in metadata.attachments(inst.attachments) {
            if ALIASING.contains(&which) {
                let what = format!("`!{}`", String::from_utf8_lossy(metadata.kind_name(which)));
                let name = format!("{what} {}", self.fingerprint(node));
                self.claim(self.state.path, name, address, &what);
            }
        }
    }
}
