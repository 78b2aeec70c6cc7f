//! The layout of [`Op::DebugRecord`] instructions.
//!
//! The operands are the variable and its expression; for an assignment then its id, address and
//! address expression; and last the value, or the values of a `DIArgList`. A label has only its
//! `DILabel`. A value is a local, a constant, or metadata when there is none.

use crate::{Inst, Op, Type, Value, spelled_enum};

spelled_enum! {
    /// Spelled as after `#dbg_`.
    RecordKind {
        Value = "value",
        Declare = "declare",
        Assign = "assign",
        Label = "label",
        DeclareValue = "declare_value",
    }
}

const ARGUMENT_LIST: u8 = 1 << 7;

impl RecordKind {
    /// The position of an assignment's address.
    pub const ADDRESS: usize = 3;

    /// How many operands come before the values.
    pub fn fixed_operands(self) -> usize {
        match self {
            Self::Label => 1,
            Self::Assign => 5,
            _ => 2,
        }
    }

    /// Builds a record from its arguments in the order of text, without the location. `list`
    /// stands for the first if that is a `DIArgList`. `None` if they do not fit this kind.
    pub fn arrange(
        self,
        list: Option<&[Value]>,
        arguments: &[Value],
        operands: &mut Vec<Value>,
    ) -> Option<Inst> {
        let (values, fixed) = match list {
            None if self == Self::Label => (&[][..], arguments),
            None => arguments.split_at_checked(1)?,
            Some(_) if self == Self::Label => return None,
            Some(list) => (list, arguments),
        };
        let fits = |(index, operand): (usize, &Value)| {
            index == Self::ADDRESS || operand.as_meta().is_some()
        };
        if fixed.len() != self.fixed_operands() || !fixed.iter().enumerate().all(fits) {
            return None;
        }
        operands.clear();
        operands.extend(fixed.iter().chain(values));
        Some(Inst::debug_record(self, list.is_some()))
    }
}

impl Inst {
    pub fn debug_record(kind: RecordKind, has_argument_list: bool) -> Self {
        let list = if has_argument_list { ARGUMENT_LIST } else { 0 };
        Self::new(Op::DebugRecord, Type::VOID).with_detail(kind as u8 | list)
    }

    pub fn record_kind(&self) -> RecordKind {
        RecordKind::ALL[usize::from(self.detail & !ARGUMENT_LIST)]
    }

    /// Whether a debug record's values form a `DIArgList`.
    pub fn has_argument_list(&self) -> bool {
        self.detail & ARGUMENT_LIST != 0
    }
}
