//! Casts.

use super::Writer;
use super::memory::space_suffix;
use super::operand::{Class, Operand};
use ferrocast_ir::{Inst, Op, Type, Value};
use ferrocast_target::nvptx::{CLUSTER, GENERIC, LOCAL, PARAMETER, SHARED};

impl Writer<'_> {
    pub(super) fn cast(&mut self, value: Value, inst: &Inst, source: Value) {
        let (from, to) = (self.ty(source), inst.ty);
        let signed = matches!(inst.op, Op::SExt | Op::FpToSi | Op::SiToFp);
        let flush = if from == Type::FLOAT || to == Type::FLOAT {
            self.flush(Type::FLOAT)
        } else {
            ""
        };
        let parts = match inst.op {
            Op::Trunc | Op::ZExt | Op::SExt => return self.resize(value, inst, source),
            Op::BitCast => return self.bitcast(value, source),
            Op::AddrSpaceCast => return self.cast_address(value, source),
            Op::FpTrunc => {
                let flush = if to == Type::BFLOAT { "" } else { flush };
                [
                    "cvt.rn",
                    flush,
                    self.float_suffix(to),
                    self.float_suffix(from),
                ]
            }
            Op::FpExt if from == Type::BFLOAT => ["cvt", "", ".f32", ".bf16"],
            Op::FpExt => ["cvt", flush, self.float_suffix(to), self.float_suffix(from)],
            Op::FpToSi | Op::FpToUi => [
                "cvt.rzi",
                flush,
                self.class(to).integer(signed),
                self.float_suffix(from),
            ],
            Op::SiToFp | Op::UiToFp => [
                "cvt.rn",
                "",
                self.float_suffix(to),
                self.class(from).integer(signed),
            ],
            _ => {
                let place = self.source(source);
                return self.places[value.index()] = Some(place);
            }
        };
        let source = self.register(source);
        self.define(value, &parts, &[source.into()]);
    }

    fn resize(&mut self, value: Value, inst: &Inst, source: Value) {
        let (from, signed) = (self.ty(source), inst.op == Op::SExt);
        // Legalization pads wide integers to whole words and back, and never reads the padding.
        if Class::of(self.module, inst.ty).is_none() && self.pieces(from) == self.pieces(inst.ty) {
            return self.alias(value, source);
        }
        let (old, new) = (self.class(from), self.class(inst.ty));
        self.is_clean[value.index()] = inst.op == Op::ZExt;
        let operand = if inst.op == Op::Trunc {
            self.source(source)
        } else {
            self.extended(source, signed)
        };
        match operand {
            _ if old == Class::Predicate => {
                let choice = [
                    Operand::Integer(if signed { -1 } else { 1 }),
                    Operand::Integer(0),
                    operand,
                ];
                self.define(value, &["selp", new.bits()], &choice);
            }
            _ if old == new => self.places[value.index()] = Some(operand),
            _ if new == Class::Predicate => {
                self.places[value.index()] = Some(self.reclass(operand, new))
            }
            _ => {
                let operand = self.in_register(operand, old).into();
                self.define(
                    value,
                    &["cvt", new.integer(signed), old.integer(signed)],
                    &[operand],
                );
            }
        }
    }

    fn cast_address(&mut self, value: Value, source: Value) {
        let (from, to, class) = (self.space(source), self.space(value), self.class_of(value));
        let place = match (from, to, self.raw(source)) {
            (PARAMETER, LOCAL, variable @ Operand::Variable(_)) => {
                self.compute(class, &["mov", class.integer(false)], &[variable])
            }
            (GENERIC, ..) | (_, GENERIC, _) | (SHARED, CLUSTER, _) | (CLUSTER, SHARED, _) => {
                let pointer = self.register(source).into();
                let generic = self.cross_window(pointer, from, "cvta");
                let pointer = self.cross_window(generic, to, "cvta.to");
                self.reclass(pointer, class)
            }
            _ => return self.refuse(format!("PTX has no cast from address space {from} to {to}")),
        };
        self.places[value.index()] = Some(place);
    }

    /// Converts between the generic space and another, at the width of a generic pointer.
    pub(super) fn cross_window(&mut self, pointer: Operand, space: u32, name: &str) -> Operand {
        match space {
            GENERIC => return pointer,
            PARAMETER => self.require("a generic pointer to a parameter", 70, 77),
            CLUSTER => self.require("cluster memory", 90, 78),
            _ => {}
        }
        let (class, suffix) = (self.class(Type::PTR), space_suffix(space));
        if suffix.is_none() {
            self.refuse(format!(
                "PTX has no generic pointers into address space {space}"
            ));
        }
        let pointer = self.reclass(pointer, class);
        self.compute(
            class,
            &[name, suffix.unwrap_or(""), class.integer(false)],
            &[pointer],
        )
    }
}
