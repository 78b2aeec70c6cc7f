//! The bytes of a constant in memory.

use ferrocast_analysis::offset_of;
use ferrocast_ir::{Const, ConstKind, GlobalId, Module, Op, Type, TypeKind, Value};

/// The most bytes that an initializer may reach with something other than zeros.
const GREATEST_SIZE: u64 = 1 << 28;

/// The address of a global, which only the loader knows.
#[derive(Clone, Copy)]
pub struct Reference {
    pub position: u64,
    pub size: u64,
    pub global: GlobalId,
    pub addend: i64,
    /// The address space that the address is given in.
    pub space: u32,
}

#[derive(Default)]
pub struct Image {
    /// Without the zeros at the end.
    pub bytes: Vec<u8>,
    /// In the order of their positions.
    pub references: Vec<Reference>,
}

impl Image {
    fn reach(&mut self, end: u64) -> Result<(), String> {
        if end > GREATEST_SIZE {
            return Err(format!(
                "an initializer is larger than the limit of {GREATEST_SIZE} bytes"
            ));
        }
        self.bytes.resize(self.bytes.len().max(end as usize), 0);
        Ok(())
    }

    fn put(&mut self, position: u64, bytes: &[u8]) -> Result<(), String> {
        self.reach(position.saturating_add(bytes.len() as u64))?;
        self.bytes[position as usize..][..bytes.len()].copy_from_slice(bytes);
        Ok(())
    }

    /// Constants nest no deeper than the readers allow.
    pub fn add(
        &mut self,
        module: &mut Module,
        constant: Const,
        position: u64,
    ) -> Result<(), String> {
        let (ty, kind) = (
            module.constants[constant].ty,
            module.constants[constant].kind,
        );
        let size = module.store_size(ty);
        match kind {
            ConstKind::Zero | ConstKind::Undef | ConstKind::Poison => Ok(()),
            ConstKind::Int(bits) | ConstKind::Float(bits) => {
                self.put(position, &bits.to_le_bytes()[..size as usize])
            }
            ConstKind::WideInt(words) => {
                let bytes = module.constants[words]
                    .iter()
                    .flat_map(|word| word.to_le_bytes());
                self.put(position, &bytes.take(size as usize).collect::<Vec<u8>>())
            }
            ConstKind::Bytes(bytes) => self.put(position, &module.symbols[bytes]),
            ConstKind::Splat(_) | ConstKind::Aggregate(_) => {
                self.add_members(module, constant, ty, position)
            }
            _ => {
                let (global, addend, space) = resolve(module, constant).ok_or(UNRESOLVED)?;
                let Some(global) = global else {
                    return self.put(
                        position,
                        &i128::from(addend).to_le_bytes()[..size.min(16) as usize],
                    );
                };
                self.references.push(Reference {
                    position,
                    size,
                    global,
                    addend,
                    space,
                });
                self.reach(position.saturating_add(size))
            }
        }
    }

    fn add_members(
        &mut self,
        module: &mut Module,
        whole: Const,
        ty: Type,
        position: u64,
    ) -> Result<(), String> {
        let lane_bits = module
            .types
            .is_vector(ty)
            .then(|| module.bit_size(module.types.scalar(ty)));
        for at in 0..module.types.member_count(ty).ok_or(UNRESOLVED)? {
            let member = module.member(whole, at).ok_or(UNRESOLVED)?;
            match lane_bits {
                Some(bits) if bits % 8 != 0 => {
                    let mut lane = Self::default();
                    lane.add(module, member, 0)?;
                    self.reach(position.saturating_add(module.store_size(ty)))?;
                    for bit in 0..bits.min(lane.bytes.len() as u64 * 8) {
                        let (set, to) = (
                            lane.bytes[bit as usize / 8] >> (bit % 8) & 1,
                            at * bits + bit,
                        );
                        self.bytes[(position + to / 8) as usize] |= set << (to % 8);
                    }
                }
                Some(bits) => self.add(module, member, position.saturating_add(at * bits / 8))?,
                None => self.add(
                    module,
                    member,
                    position.saturating_add(module.member_offset(ty, at)),
                )?,
            }
        }
        Ok(())
    }
}

const UNRESOLVED: &str = "an initializer can hold only numbers, and addresses plus constants";

/// A scalar expression as a global's address, if any, plus a number, and the address's space.
fn resolve(module: &Module, constant: Const) -> Option<(Option<GlobalId>, i64, u32)> {
    let (ty, kind) = (
        module.constants[constant].ty,
        module.constants[constant].kind,
    );
    let space = match module.types[ty] {
        TypeKind::Pointer(space) => space,
        TypeKind::Int(..=64) => 0,
        _ => return None,
    };
    let ConstKind::Expr {
        op, aux, operands, ..
    } = kind
    else {
        return match kind {
            ConstKind::Global(id) if module[id].intrinsic.is_none() => Some((Some(id), 0, space)),
            ConstKind::Int(bits) => Some((None, bits as i64, space)),
            ConstKind::Zero | ConstKind::Undef | ConstKind::Poison => Some((None, 0, space)),
            _ => None,
        };
    };
    let operands = &module.constants[operands];
    let (global, addend, inner_space) = resolve(module, operands[0])?;
    let rest: Vec<Value> = operands[1..]
        .iter()
        .map(|&operand| operand.into())
        .collect();
    let keeps_bits = module.bit_size(ty) == module.bit_size(module.constants[operands[0]].ty);
    let step = match op {
        Op::AddrSpaceCast if global.is_some() || addend == 0 && space.max(inner_space) <= 1 => {
            return Some((global, addend, space));
        }
        Op::PtrToInt | Op::IntToPtr if keeps_bits || global.is_none() && addend >= 0 => 0,
        Op::GetElementPtr => {
            offset_of(module, Type(aux), &rest)
                .filter(|offset| offset.scaled.is_empty())?
                .constant
        }
        Op::Add => module.as_signed(rest[0])? as i64,
        Op::Sub => (module.as_signed(rest[0])? as i64).wrapping_neg(),
        _ => return None,
    };
    Some((global, addend.wrapping_add(step), inner_space))
}
