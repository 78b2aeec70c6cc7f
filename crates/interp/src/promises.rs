//! Attributes and metadata that promise something about one value.

use crate::access::Use;
use crate::{Datum, Interpreter, Result, Scalar, State, float, undefined};
use ferrocast_ir::{Attachments, Attribute, AttributeKind, AttributeList, Meta, MetaKind, Slot};

fn poison_unless(value: &mut Datum, holds: impl Fn(&Scalar) -> bool) {
    value
        .lanes
        .iter_mut()
        .filter(|lane| !holds(lane))
        .for_each(|lane| *lane = Scalar::POISON);
}

fn require_defined(value: &Datum) -> Result<()> {
    if value
        .lanes
        .iter()
        .any(|lane| matches!(lane.state, State::Poison | State::Undef))
    {
        return undefined("a value that is marked `noundef` is poison or undef");
    }
    Ok(())
}

/// Whether a value lies in a half-open interval that may wrap.
fn is_within(value: &Scalar, lower: &Scalar, upper: &Scalar) -> bool {
    let (above, below) = (value.bits >= lower.bits, value.bits < upper.bits);
    if lower.bits <= upper.bits {
        above && below
    } else {
        above || below
    }
}

impl Interpreter<'_> {
    pub(crate) fn apply_attributes(
        &mut self,
        list: AttributeList,
        slot: Slot,
        value: &mut Datum,
    ) -> Result<()> {
        let attributes = &self.module.attributes;
        for &attribute in attributes.items(attributes.set(list, slot)) {
            match attribute {
                Attribute::Flag(AttributeKind::NonNull) => poison_unless(value, Scalar::is_true),
                Attribute::Int(AttributeKind::Align, align)
                    if !attributes.has(list, slot, AttributeKind::ByVal) =>
                {
                    poison_unless(value, |lane| lane.low().is_multiple_of(align.into()));
                }
                Attribute::Int(AttributeKind::NoFpClass, classes) => {
                    let format = self.format(value.ty)?;
                    poison_unless(value, |lane| {
                        u64::from(float::class(format, lane)) & classes == 0
                    });
                }
                Attribute::Range(range) => {
                    let [lower, upper] = [range.lower, range.upper]
                        .map(|end| Scalar::wrapped(end.into(), range.bits));
                    poison_unless(value, |lane| is_within(lane, &lower, &upper));
                }
                Attribute::Int(AttributeKind::DereferenceableOrNull, _)
                    if !value.first().is_true() => {}
                Attribute::Int(
                    AttributeKind::Dereferenceable | AttributeKind::DereferenceableOrNull,
                    size,
                ) => {
                    self.access(value, size, 1, Use::Promise)?;
                }
                _ => {}
            }
        }
        if attributes.has(list, slot, AttributeKind::NoUndef) {
            require_defined(value)
        } else {
            Ok(())
        }
    }

    pub(crate) fn apply_metadata(
        &mut self,
        attachments: Attachments,
        value: &mut Datum,
    ) -> Result<()> {
        let metadata = &self.module.metadata;
        for &(kind, node) in metadata.attachments(attachments) {
            if kind == MetaKind::NONNULL {
                poison_unless(value, Scalar::is_true);
            } else if kind == MetaKind::ALIGN {
                let numbers = self.numbers(node)?;
                poison_unless(value, |lane| {
                    numbers
                        .iter()
                        .all(|align| lane.low().is_multiple_of(align.low()))
                });
            } else if kind == MetaKind::RANGE {
                let ends = self.numbers(node)?;
                poison_unless(value, |lane| {
                    ends.chunks_exact(2)
                        .any(|pair| is_within(lane, &pair[0], &pair[1]))
                });
            }
        }
        match metadata.attachment(attachments, MetaKind::NOUNDEF) {
            Some(_) => require_defined(value),
            None => Ok(()),
        }
    }

    fn numbers(&mut self, node: Meta) -> Result<Vec<Scalar>> {
        let metadata = &self.module.metadata;
        let mut numbers = Vec::new();
        for constant in metadata
            .operands(node)
            .iter()
            .filter_map(|&operand| metadata.as_const(operand))
        {
            numbers.extend(self.constant(constant)?.lanes);
        }
        Ok(numbers)
    }
}
