//! The stack, loads, stores, atomic operations and fences.

use super::Writer;
use super::operand::{Base, Class, Operand};
use super::tuples::Operands;
use crate::convention::Role;
use crate::select::Form;
use crate::signature::Declared;
use crate::text::Text;
use ferrocast_analysis::{alloca_size, has_fixed_size, underlying_object};
use ferrocast_ir::{Access, Block, Inst, MetaKind, Op, Ordering, RmwOp, Type, Value};
use ferrocast_target::nvptx::*;

/// The largest stack frame and alignment that the assembler takes.
const GREATEST_STACK_OBJECT: u64 = i32::MAX as u64;
const GREATEST_STACK_ALIGNMENT: u64 = 1 << 23;

pub fn space_suffix(space: u32) -> Option<&'static str> {
    Some(match space {
        GENERIC => "",
        GLOBAL => ".global",
        SHARED => ".shared",
        CONSTANT => ".const",
        LOCAL => ".local",
        CLUSTER => ".shared::cluster",
        PARAMETER => ".param",
        _ => return None,
    })
}

fn acquires(ordering: Ordering) -> bool {
    matches!(
        ordering,
        Ordering::Acquire | Ordering::AcqRel | Ordering::SeqCst
    )
}

fn releases(ordering: Ordering) -> bool {
    ordering >= Ordering::Release
}

impl Writer<'_> {
    /// Whether nothing changes what a load reads while the kernel runs.
    fn is_invariant(&self, load: Value) -> bool {
        let (module, attachments) = (&*self.module, self.body[load].attachments);
        let object = underlying_object(module, self.body, self.body.address(load));
        let variable = module
            .as_global(object)
            .and_then(|id| module[id].variable());
        variable.is_some_and(|variable| variable.is_constant)
            || (module
                .metadata
                .attachment(attachments, MetaKind::INVARIANT_LOAD))
            .is_some()
    }

    pub(super) fn alloca(&mut self, block: Block, value: Value, inst: &Inst) {
        let (variable, ty) = (Operand::Variable(value), inst.element_type());
        self.places[value.index()] = Some(variable);
        let role = Role::of(self.module, self.body, value);
        if role == Some(Role::Passed) {
            let outer = std::mem::take(&mut self.out);
            self.print(variable);
            let name = std::mem::replace(&mut self.out, outer);
            let declared = Declared {
                ty,
                align: inst.align(),
            };
            declared.write(self.module, self.out.put("\t"), |out: &mut Text| {
                _ = out.put(name.0)
            });
            self.out.put(";\n");
        }
        if role.is_some() {
            return;
        }
        if !has_fixed_size(self.module, ty) || inst.align() > GREATEST_STACK_ALIGNMENT {
            return self.refuse("PTX cannot put a value of this type or alignment on the stack");
        }
        match alloca_size(self.module, self.body, value) {
            Some(size) if size > GREATEST_STACK_OBJECT => {
                self.refuse(format!(
                    "an alloca is larger than the limit of {GREATEST_STACK_OBJECT} bytes"
                ));
            }
            Some(size) if block == self.body.entry() => {
                self.stack_bytes = self.stack_bytes.next_multiple_of(inst.align()) + size;
                std::mem::swap(&mut self.out, &mut self.prologue);
                self.out
                    .put("\t.local .align ")
                    .number(inst.align())
                    .put(" .b8 ");
                self.print(variable);
                self.out.put("[").number(size.max(1)).put("];\n");
                std::mem::swap(&mut self.out, &mut self.prologue);
            }
            _ => self.dynamic_alloca(value, inst),
        }
    }

    fn dynamic_alloca(&mut self, value: Value, inst: &Inst) {
        self.require(
            "an alloca of unknown size or outside the entry block",
            52,
            73,
        );
        let (class, count) = (
            self.class(inst.ty),
            self.extended(self.body.operand(value, 0), false),
        );
        let factors = [
            self.reclass(count, class),
            Operand::Integer(self.module.alloc_size(inst.element_type()) as i64),
        ];
        let size = self.compute(class, &["mul.lo", class.integer(false)], &factors);
        let align = Operand::Integer(inst.align().max(8) as i64);
        self.places[value.index()] =
            Some(self.compute(class, &["alloca", class.integer(false)], &[size, align]));
    }

    /// The address of an access, and the space that it is in.
    fn address(&mut self, access: Value) -> (Operand, u32) {
        let pointer = self.body.address(access);
        let offset = match self.forms[access.index()] {
            Form::Access { offset, .. } => offset,
            _ => 0,
        };
        let (base, space) = match self.raw(pointer) {
            Operand::Variable(variable) if self.variable_space(variable) != GENERIC => {
                (Base::Variable(variable), self.variable_space(variable))
            }
            _ => (Base::Register(self.register(pointer)), self.space(pointer)),
        };
        match space {
            CLUSTER => self.require("cluster memory", 90, 78),
            CONSTANT if self.body[access].op != Op::Load => {
                self.refuse("constant memory cannot be written")
            }
            _ if space_suffix(space).is_none() => {
                self.refuse(format!("PTX cannot access address space {space}"))
            }
            _ => {}
        }
        (Operand::Memory(base, offset), space)
    }

    fn scope(&mut self, access: Access) -> &'static str {
        match &self.module.symbols[self.module.sync_scope_name(access.scope)] {
            b"" => ".sys",
            b"device" => ".gpu",
            b"block" | b"singlethread" => ".cta",
            b"cluster" => {
                self.require("the cluster scope", 90, 78);
                ".cluster"
            }
            other => {
                let name = String::from_utf8_lossy(other);
                self.refuse(format!("PTX has no synchronization scope \"{name}\""));
                ""
            }
        }
    }

    pub(super) fn fence(&mut self, access: Access) {
        let scope = self.scope(access);
        match self.unit.chip.sm {
            70.. if access.ordering == Ordering::SeqCst => self.emit(&["fence.sc", scope], &[]),
            70.. => self.emit(&["fence.acq_rel", scope], &[]),
            _ => self.emit(
                &["membar", if scope == ".gpu" { ".gl" } else { scope }],
                &[],
            ),
        }
    }

    /// Writes an atomic instruction with its ordering, which older chips get from fences.
    fn ordered(&mut self, op: Op, access: Access, write: impl FnOnce(&mut Self, [&str; 2])) {
        let strongest = access.ordering.max(access.failure_ordering);
        let acquires =
            op != Op::Store && (acquires(access.ordering) || acquires(access.failure_ordering));
        let releases = op != Op::Load && releases(access.ordering);
        let (scope, sm) = (self.scope(access), self.unit.chip.sm);
        let fence = Access {
            ordering: strongest,
            ..access
        };
        if strongest == Ordering::SeqCst || sm < 70 && releases {
            self.fence(fence);
        }
        let modifiers = match (acquires, releases && strongest != Ordering::SeqCst) {
            _ if sm < 70 && matches!(op, Op::Load | Op::Store) => [".volatile", ""],
            _ if sm < 70 => ["", if sm < 60 { "" } else { scope }],
            (false, false) => [".relaxed", scope],
            (true, false) => [".acquire", scope],
            (false, true) => [".release", scope],
            (true, true) => [".acq_rel", scope],
        };
        write(self, modifiers);
        if sm < 70 && acquires {
            self.fence(fence);
        }
    }

    pub(super) fn transfer(&mut self, value: Value, inst: &Inst) {
        let (address, space) = self.address(value);
        let stored = (inst.op == Op::Store).then(|| self.body.operand(value, 0));
        let (ty, signed) = match self.forms[value.index()] {
            Form::Access {
                narrow: Some(narrow),
                ..
            } => narrow,
            _ => (self.ty(stored.unwrap_or(value)), false),
        };
        let (piece, count) = self.pieces(ty);
        let class = self.class(piece);
        let element = match piece {
            Type::I8 => [".u8", ".s8"][usize::from(signed)],
            _ if ty != inst.ty && stored.is_none() => class.integer(signed),
            _ => class.bits(),
        };
        let shape = match count {
            1 => "",
            2 => ".v2",
            4 => ".v4",
            _ => return self.refuse_operation(inst.op),
        };
        let data = match stored {
            None => self.result_pieces(value),
            Some(stored) => self.stored(stored, class),
        };
        let data = if count == 1 {
            self.members_of(data)[0]
        } else {
            data
        };
        self.is_clean[value.index()] = !signed;
        let (name, operands) = if stored.is_some() {
            ("st", [address, data])
        } else {
            ("ld", [data, address])
        };
        let (access, suffix) = (inst.access(), space_suffix(space).unwrap_or(""));
        let is_shared = matches!(space, GENERIC | GLOBAL | SHARED | CLUSTER);
        if is_shared && access.ordering != Ordering::NotAtomic {
            return self.ordered(inst.op, access, |this, [order, scope]| {
                this.emit(&[name, order, scope, suffix, shape, element], &operands);
            });
        }
        let modifiers = match space {
            _ if access.volatile && is_shared => [".volatile", suffix],
            GLOBAL if stored.is_none() && self.unit.chip.sm >= 32 && self.is_invariant(value) => {
                [suffix, ".nc"]
            }
            _ => [suffix, ""],
        };
        self.emit(
            &[name, modifiers[0], modifiers[1], shape, element],
            &operands,
        );
    }

    fn stored(&mut self, value: Value, class: Class) -> Operand {
        match self.raw(value) {
            tuple @ Operand::Tuple(..) => {
                let members = self.members_of(tuple).into_iter();
                let registers: Operands = members
                    .map(|member| self.in_register(member, class).into())
                    .collect();
                self.tuple(&registers)
            }
            literal @ Operand::Integer(_) if self.ty(value) != Type::I8 => literal,
            other => self.in_register(other, class).into(),
        }
    }

    pub(super) fn atomic(&mut self, value: Value, inst: &Inst, operands: &[Value]) {
        let ((address, space), access, ty) =
            (self.address(value), inst.access(), self.ty(operands[1]));
        if !matches!(space, GENERIC | GLOBAL | SHARED | CLUSTER) {
            return self.refuse(format!(
                "PTX has no atomic operations in address space {space}"
            ));
        }
        let class = self.class(ty);
        let operation = match access.operation {
            _ if inst.op == Op::CmpXchg => [".cas", class.bits()],
            RmwOp::Xchg => [".exch", class.bits()],
            RmwOp::Add => [".add", class.integer(false)],
            RmwOp::And => [".and", class.bits()],
            RmwOp::Or => [".or", class.bits()],
            RmwOp::Xor => [".xor", class.bits()],
            RmwOp::Max | RmwOp::UMax => [".max", class.integer(access.operation == RmwOp::Max)],
            RmwOp::Min | RmwOp::UMin => [".min", class.integer(access.operation == RmwOp::Min)],
            RmwOp::UIncWrap => [".inc", ".u32"],
            RmwOp::UDecWrap => [".dec", ".u32"],
            RmwOp::FAdd => [
                if class == Class::B16 {
                    ".add.noftz"
                } else {
                    ".add"
                },
                self.float_suffix(ty),
            ],
            _ => return self.refuse_operation(inst.op),
        };
        let mut place = self.fresh(class).into();
        let mut all = Operands::from_slice(&[place, address]);
        all.extend(operands[1..].iter().map(|&operand| self.source(operand)));
        self.ordered(inst.op, access, |this, [order, scope]| {
            let space = space_suffix(space).unwrap_or("");
            this.emit(
                &["atom", order, scope, space, operation[0], operation[1]],
                &all,
            );
        });
        if inst.op == Op::CmpXchg {
            let swapped = self.compute(
                Class::Predicate,
                &["setp.eq", class.bits()],
                &[place, all[2]],
            );
            place = self.tuple(&[place, swapped]);
        }
        self.places[value.index()] = Some(place);
    }
}
