//! Taking vectors and aggregates apart, and putting them together.

use super::Writer;
use crate::words::{Id, Operands};
use ferrocast_ir::{Inst, Op, POISON_LANE, Type, Value};
use spirv::Op as Spv;

impl Writer<'_, '_> {
    pub(super) fn rearrange(&mut self, inst: &Inst, operands: &[Value]) -> Id {
        let (module, whole) = (self.module, self.id(operands[0]));
        let mut all = Operands::from_slice(&[whole]);
        if matches!(inst.op, Op::InsertElement | Op::InsertValue) {
            all.insert(0, self.id(operands[1]));
        }
        let op = if all.len() == 1 {
            Spv::CompositeExtract
        } else {
            Spv::CompositeInsert
        };
        match inst.op {
            Op::ShuffleVector => {
                let lane = |&lane: &u32| if lane == POISON_LANE { 0 } else { lane };
                all.push(self.id(operands[1]));
                all.extend(module.indices[inst.indices()].iter().map(lane));
                return self.make(Spv::VectorShuffle, inst.ty, &all);
            }
            Op::ExtractValue | Op::InsertValue => {
                all.extend_from_slice(&module.indices[inst.indices()])
            }
            _ => {
                let (index, lanes) = (
                    operands[operands.len() - 1],
                    self.lanes(self.type_of(operands[0])),
                );
                match module.as_int(index) {
                    // A lane beyond the end gives poison, so any lane will do.
                    Some(lane) => all.push(lane.min((lanes - 1).into()) as u32),
                    None => {
                        all.reverse();
                        all.push(self.resize(index, Type::I32, false));
                        let op = if all.len() == 2 {
                            Spv::VectorExtractDynamic
                        } else {
                            Spv::VectorInsertDynamic
                        };
                        return self.make(op, inst.ty, &all);
                    }
                }
            }
        }
        self.make(op, inst.ty, &all)
    }

    /// A value with the lanes of `shape`. A scalar is repeated.
    pub fn spread(&mut self, value: Value, shape: Type) -> Id {
        let (id, ty, lanes) = (self.id(value), self.type_of(value), self.lanes(shape));
        if self.lanes(ty) == lanes {
            return id;
        }
        let vector = self.shaped(shape, ty);
        match value.is_const() {
            true => self.unit.repeat(vector, id, lanes),
            false => self.emit(
                Spv::CompositeConstruct,
                vector,
                &Operands::from_elem(id, lanes as usize),
            ),
        }
    }
}
