//! Constants. SPIR-V cannot freeze a value, so `undef` and `poison` are written as zeros.

use crate::types::container;
use crate::unit::Unit;
use crate::words::{Id, Operands};
use ferrocast_ir::{Const, ConstKind, GlobalId, Module, Type, TypeKind};
use ferrocast_lower::Reference;
use ferrocast_target::spirv::GENERIC;
use rustc_hash::FxHashSet;
use spirv::{Op, StorageClass};

#[derive(Clone, Copy, Default)]
pub struct Made {
    pub id: Id,
    /// Whether it holds an address, and so is only known when the module is loaded.
    pub is_late: bool,
}

/// The globals that a constant names.
pub fn globals_in(module: &Module, constant: Const) -> Vec<GlobalId> {
    let (mut pending, mut seen, mut found) = (vec![constant], FxHashSet::default(), Vec::new());
    while let Some(constant) = pending.pop() {
        found.extend(
            module
                .as_global(constant.into())
                .map(|id| module.aliased(id)),
        );
        let parts = module.parts(constant).iter();
        pending.extend(
            parts.filter(|&&part| module.as_splat_bits(part.into()).is_none() && seen.insert(part)),
        );
    }
    found
}

impl Unit<'_> {
    pub fn constant_of(&mut self, op: Op, ty: Id, operands: &[u32]) -> Id {
        self.intern(op, Some(ty), operands, 0).0
    }

    pub fn null(&mut self, ty: Id) -> Id {
        self.constant_of(Op::ConstantNull, ty, &[])
    }

    fn scalar(&mut self, ty: Id, bits: u32, value: u64) -> Id {
        let value = value & u64::MAX >> (64 - bits);
        let words = [value as u32, (value >> 32) as u32];
        self.constant_of(Op::Constant, ty, &words[..bits.div_ceil(32) as usize])
    }

    /// An integer of one of SPIR-V's widths.
    pub fn number(&mut self, bits: u32, value: u64) -> Id {
        let ty = self.int(bits);
        self.scalar(ty, bits, value)
    }

    pub fn word(&mut self, value: u32) -> Id {
        self.number(32, value.into())
    }

    /// A number of type `ty` with these bits, in every lane if that is a vector.
    pub fn splat(&mut self, ty: Type, value: u64) -> Id {
        let lane = self.module.types.scalar(ty);
        let (lane_type, bits) = (self.ty(lane), container(self.module.bit_size(lane) as u32));
        let one = self.scalar(lane_type, bits, value);
        let whole = self.ty(ty);
        self.repeat(whole, one, self.module.types.lanes(ty).unwrap_or(1))
    }

    /// The constant `lane` in each lane of `ty`, which is a vector unless there is only one.
    pub fn repeat(&mut self, ty: Id, lane: Id, lanes: u32) -> Id {
        match lanes {
            1 => lane,
            _ => self.constant_of(
                Op::ConstantComposite,
                ty,
                &Operands::from_elem(lane, lanes as usize),
            ),
        }
    }

    pub fn composite(&mut self, ty: Id, members: &[Made]) -> Made {
        let is_late = members.iter().any(|member| member.is_late);
        let op = if is_late {
            Op::SpecConstantComposite
        } else {
            Op::ConstantComposite
        };
        let ids: Operands = members.iter().map(|member| member.id).collect();
        Made {
            id: self.constant_of(op, ty, &ids),
            is_late,
        }
    }

    pub fn byte_array(&mut self, ty: Id, bytes: &[u8]) -> Id {
        let mut known = [0; 256];
        let id_of = |&byte: &u8| {
            if known[usize::from(byte)] == 0 {
                known[usize::from(byte)] = self.number(8, byte.into());
            }
            known[usize::from(byte)]
        };
        let members: Vec<Id> = bytes.iter().map(id_of).collect();
        self.constant_of(Op::ConstantComposite, ty, &members)
    }

    /// A constant that holds no expression.
    #[inline]
    pub fn constant(&mut self, constant: Const) -> Made {
        if self.constants[constant.index()].id == 0 {
            self.constants[constant.index()] = self.make(constant);
        }
        self.constants[constant.index()]
    }

    /// Constants nest no deeper than the readers allow.
    fn make(&mut self, constant: Const) -> Made {
        let module = self.module;
        let record = module.constants[constant];
        let (ty, shape) = (self.ty(record.ty), module.types[record.ty]);
        let id = match (record.kind, shape) {
            _ if ty == 0 => 0,
            (ConstKind::Int(1), TypeKind::Int(1)) => self.constant_of(Op::ConstantTrue, ty, &[]),
            (_, TypeKind::Int(1)) => self.constant_of(Op::ConstantFalse, ty, &[]),
            (ConstKind::Int(bits), TypeKind::Int(65..)) => {
                self.wide(ty, &[bits as u64, (bits >> 64) as u64])
            }
            (ConstKind::WideInt(words), _) => self.wide(ty, &module.constants[words]),
            (ConstKind::Int(bits) | ConstKind::Float(bits), _) => {
                self.splat(record.ty, bits as u64)
            }
            (ConstKind::Zero | ConstKind::Undef | ConstKind::Poison, _) => {
                match self.has_null(record.ty) {
                    true => self.null(ty),
                    false => self.constant_of(Op::Undef, ty, &[]),
                }
            }
            (ConstKind::Bytes(bytes), _) => self.byte_array(ty, &module.symbols[bytes]),
            (ConstKind::Splat(lane), TypeKind::Vector { lanes, .. }) => {
                let lane = self.constant(lane);
                return self.composite(ty, &vec![lane; lanes as usize]);
            }
            (ConstKind::Aggregate(members), _) => {
                let members: Vec<Made> = module.constants[members]
                    .iter()
                    .map(|&member| self.constant(member))
                    .collect();
                return self.composite(ty, &members);
            }
            (ConstKind::Global(global), TypeKind::Pointer(space)) => {
                return self.address(&Reference {
                    position: 0,
                    size: 0,
                    global,
                    addend: 0,
                    space,
                });
            }
            _ => self.refuse("SPIR-V has no constants of this kind"),
        };
        Made { id, is_late: false }
    }

    /// Images and samplers have no null. Types nest no deeper than the readers allow.
    fn has_null(&self, ty: Type) -> bool {
        match self.module.types[ty] {
            TypeKind::Target { .. } => self.image(ty).is_none() && !self.is_handle(ty, "Sampler"),
            _ => self.module.types.parts(ty).all(|part| self.has_null(part)),
        }
    }

    fn wide(&mut self, ty: Id, words: &[u64]) -> Id {
        let words: Operands = words.iter().map(|&word| self.number(64, word)).collect();
        self.constant_of(Op::ConstantComposite, ty, &words)
    }

    /// A variable's address plus a number, as a pointer to bytes.
    pub fn address(&mut self, reference: &Reference) -> Made {
        let global = self.module.aliased(reference.global);
        let (mut id, home) = (self.variable(global), self.module[global].space);
        let byte = self.ty(Type::I8);
        let mut apply = |unit: &mut Self, op: Op, space: u32, rest: &[Id]| {
            let ty = unit.pointer(space, byte);
            id = unit.constant_of(Op::SpecConstantOp, ty, &[&[op as u32, id], rest].concat());
        };
        apply(self, Op::Bitcast, home, &[]);
        if reference.addend != 0 {
            let bytes = self.number(self.environment.pointer_bits, reference.addend as u64);
            apply(self, Op::PtrAccessChain, home, &[bytes]);
        }
        match [home, reference.space].map(|space| self.storage_class(space)) {
            [from, to] if from == to => {}
            [
                StorageClass::CrossWorkgroup | StorageClass::Workgroup,
                StorageClass::Generic,
            ] => apply(self, Op::PtrCastToGeneric, GENERIC, &[]),
            [from, to] => {
                _ = self.refuse(format!(
                    "SPIR-V cannot cast a pointer from {from:?} to {to:?}"
                ))
            }
        }
        Made { id, is_late: true }
    }
}
