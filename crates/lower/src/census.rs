//! Finds in one sweep which steps of legalization a function needs at all.

use crate::holds_expression;
use crate::scalarize::is_compound;
use ferrocast_ir::{Body, ConstKind, Module, Op, Type, Value};

#[derive(Default)]
pub struct Census {
    /// For constant expressions, bulk transfers, atomic updates or debug records.
    pub needs_first_round: bool,
    pub has_compounds: bool,
    pub has_wide_integers: bool,
}

impl Census {
    pub fn of(module: &Module, body: &Body) -> Self {
        let mut census = Self::default();
        for parameter in body.parameters() {
            census.note_type(module, body[parameter].ty);
        }
        for &block in &body.order {
            for &value in &body[block].insts {
                census.note(module, body, value);
            }
        }
        census
    }

    #[inline]
    pub fn note(&mut self, module: &Module, body: &Body, value: Value) {
        self.note_type(module, body[value].ty);
        self.needs_first_round |= match body[value].op {
            Op::Call => (module.intrinsic_of(body, value)).is_some_and(|which| which.is_bulk()),
            op => matches!(op, Op::AtomicRmw | Op::CmpXchg | Op::DebugRecord),
        };
        for constant in body.operands(value).iter().map(|it| it.const_or_false()) {
            let record = &module.constants[constant];
            self.note_type(module, record.ty);
            if !matches!(record.kind, ConstKind::Int(_) | ConstKind::Float(_)) {
                self.needs_first_round |= holds_expression(module, constant);
            }
        }
    }

    #[inline]
    fn note_type(&mut self, module: &Module, ty: Type) {
        if ty > Type::PTR || ty == Type::I128 {
            self.has_wide_integers |= module.types.int_bits(ty) > Some(64);
            self.has_compounds |= is_compound(module, ty);
        }
    }
}
