//! Prints attributes and their groups.

use ferrocast_ir::{
    Attribute, AttributeKind, AttributeList, AttributeSet, CAPTURE_COMPONENTS, Convention,
    MemoryEffects, MemoryRegion, Slot, Symbol,
};

use super::Printer;
use crate::names::{
    ALLOC_KINDS, CALLING_CONVENTIONS, FLOAT_CLASSES, MEMORY_ACCESSES, MEMORY_REGIONS, Names,
};

impl Printer<'_> {
    /// Prints each attribute in a slot after a space.
    pub(super) fn attributes(&mut self, list: AttributeList, slot: Slot) {
        self.attribute_set(self.module.attributes.set(list, slot), false);
    }

    /// Prints a reference to the group that holds the function's attributes, if it has any.
    pub(super) fn attribute_group(&mut self, list: AttributeList) {
        let set = self.module.attributes.set(list, Slot::Function);
        if set != AttributeSet::EMPTY {
            let number = *self.group_numbers.entry(set).or_insert_with(|| {
                self.groups.push(set);
                self.groups.len() - 1
            });
            self.text(" #");
            self.number(number);
        }
    }

    pub(super) fn attribute_groups(&mut self) {
        let groups = std::mem::take(&mut self.groups);
        self.paragraph(groups.into_iter().enumerate(), |printer, (number, set)| {
            printer.text("attributes #");
            printer.number(number);
            printer.text(" = {");
            printer.attribute_set(set, true);
            printer.text(" }");
        });
    }

    /// Prints a space and the convention, unless it is the default.
    pub(super) fn convention(&mut self, convention: Convention) {
        match (convention.0, CALLING_CONVENTIONS.name(convention.0.into())) {
            (0, _) => {}
            (_, Some(name)) => self.text(&format!(" {name}")),
            (number, None) => self.text(&format!(" cc {number}")),
        }
    }

    fn attribute_set(&mut self, set: AttributeSet, in_group: bool) {
        let module = self.module;
        let mut items = module.attributes.items(set).to_vec();
        items.sort_by_key(|item| match *item {
            Attribute::String(key, _) => Some(&module.symbols[key]),
            _ => None,
        });
        for run in items.chunk_by(|a, b| {
            matches!(
                (a, b),
                (Attribute::Initializes(..), Attribute::Initializes(..))
            )
        }) {
            self.text(" ");
            self.text(run[0].kind().map_or("", AttributeKind::name));
            match run[0] {
                Attribute::Flag(_) => {}
                Attribute::Int(kind, value) => self.text(&payload(kind, value, in_group)),
                Attribute::Type(_, ty) => self.list("(", [ty], ")", Self::ty),
                Attribute::Range(range) => self.text(&format!(
                    "(i{} {}, {})",
                    range.bits, range.lower, range.upper
                )),
                Attribute::Initializes(..) => self.list("(", run, ")", |printer, item| {
                    if let Attribute::Initializes(start, end) = *item {
                        printer.list("(", [start, end], ")", Self::number);
                    }
                }),
                Attribute::String(key, value) => {
                    self.quoted_symbol(key);
                    if value != Symbol::EMPTY {
                        self.text("=");
                        self.quoted_symbol(value);
                    }
                }
            }
        }
    }
}

/// What follows the name of an attribute that carries a number.
fn payload(kind: AttributeKind, value: u64, in_group: bool) -> String {
    let (high, low) = (value >> 32, value as u32);
    match kind {
        AttributeKind::Align | AttributeKind::AlignStack if in_group => format!("={value}"),
        AttributeKind::Align => format!(" {value}"),
        AttributeKind::UwTable => if value == 1 { "(sync)" } else { "" }.into(),
        AttributeKind::AllocSize if low == u32::MAX => format!("({high})"),
        AttributeKind::AllocSize | AttributeKind::VScaleRange => format!("({high},{low})"),
        AttributeKind::AllocKind => format!("(\"{}\")", bit_names(&ALLOC_KINDS, value).join(",")),
        AttributeKind::NoFpClass => format!("({})", bit_names(&FLOAT_CLASSES, value).join(" ")),
        AttributeKind::Memory => format!("({})", memory(MemoryEffects(value as u16))),
        AttributeKind::Captures => match (value >> 4 & 15, value & 15) {
            (other, returned) if other == returned => format!("({})", captured(other)),
            (0, returned) => format!("(ret: {})", captured(returned)),
            (other, returned) => format!("({}, ret: {})", captured(other), captured(returned)),
        },
        _ => format!("({value})"),
    }
}

/// Covers `bits` with the first masks that fit.
fn cover<'n>(masks: impl Iterator<Item = (&'n str, u64)>, mut bits: u64) -> Vec<&'n str> {
    let mut fits = |mask: u64| {
        let fits = bits & mask == mask;
        bits &= if fits { !mask } else { u64::MAX };
        fits
    };
    masks
        .filter(|&(_, mask)| fits(mask))
        .map(|(name, _)| name)
        .collect()
}

fn bit_names(names: &Names, bits: u64) -> Vec<&'static str> {
    cover(
        names
            .entries
            .iter()
            .map(|&(name, mask)| (name, mask.into())),
        bits,
    )
}

fn captured(components: u64) -> String {
    let names = cover(CAPTURE_COMPONENTS.into_iter(), components);
    if names.is_empty() {
        "none".into()
    } else {
        names.join(", ")
    }
}

fn memory(effects: MemoryEffects) -> String {
    let access = |region| {
        MEMORY_ACCESSES
            .name(effects.access(region).into())
            .unwrap_or_default()
    };
    let default = access(MemoryRegion::Other);
    let mut parts: Vec<String> = (MEMORY_REGIONS.entries.iter())
        .map(|&(name, region)| (name, access(MemoryRegion::ALL[region as usize])))
        .filter(|&(_, access)| access != default)
        .map(|(name, access)| format!("{name}: {access}"))
        .collect();
    if default != "none" || parts.is_empty() {
        parts.insert(0, default.into());
    }
    parts.join(", ")
}
