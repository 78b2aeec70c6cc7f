//! Address-space inference: accesses through a flat pointer use the space that it must be in.
//!
//! Each pointer that an access needs is computed a second time, in its own space. The flat one
//! stays for its other uses, so no pointer makes a round trip that it did not make before.

mod arguments;
mod rewrite;

pub use arguments::{Arguments, Passed};

use crate::manager::Function;
use crate::parameters::read_only_parameters;
use ferrocast_analysis::underlying_object;
use ferrocast_ir::{AttributeKind, ConstKind, Groups, Op, Value};
use ferrocast_target::{Arch, Cast, amdgpu, nvptx};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Space {
    /// Null or undefined, or not known yet: it agrees with any space.
    Any,
    Only(u32),
    Flat,
}

impl Space {
    /// An offset from null is an address that no window holds.
    fn after_offset(self) -> Self {
        if self == Self::Any { Self::Flat } else { self }
    }

    fn join(self, other: Self) -> Self {
        match (self, other) {
            (Self::Any, space) | (space, Self::Any) => space,
            _ if self == other => self,
            _ => Self::Flat,
        }
    }
}

struct Inference<'i, 'a> {
    f: &'i mut Function<'a>,
    flat: u32,
    /// What every caller passes; empty if that is not known.
    passed: Vec<Space>,
    spaces: Vec<Space>,
}

/// The operands whose space a pointer shares.
fn sources(f: &Function, value: Value) -> impl Iterator<Item = usize> + use<> {
    let range = match f.body[value].op {
        Op::GetElementPtr => 0..1,
        Op::Select => 1..3,
        Op::Phi => 0..f.body[value].operand_count as usize,
        Op::Call if rewrite::keeps_window(f, value) => 0..1,
        _ => 0..0,
    };
    range.step_by(if f.body[value].op == Op::Phi { 2 } else { 1 })
}

impl Inference<'_, '_> {
    fn space_in_type(&self, value: Value) -> Option<u32> {
        self.f
            .module
            .types
            .space(self.f.module.type_of(self.f.body, value))
    }

    fn cast_from(&self, source: Value) -> Space {
        let is_usable = |&space: &u32| {
            self.f.knowledge.arch.cast(space, self.flat) != Cast::Opaque
                && (self.f.knowledge.arch, space) != (Arch::Nvptx, nvptx::PARAMETER)
        };
        self.space_in_type(source)
            .filter(is_usable)
            .map_or(Space::Flat, Space::Only)
    }

    /// The pointer whose bits an `inttoptr` gives back. The result has its address, and so is in
    /// its space, but it may be of another object.
    fn behind_number(&self, value: Value) -> Option<Value> {
        let (module, body) = (&*self.f.module, &*self.f.body);
        let number = body
            .is(value, Op::IntToPtr)
            .then(|| body.operand(value, 0))?;
        let source = body
            .is(number, Op::PtrToInt)
            .then(|| body.operand(number, 0))?;
        let keeps_bits = module.bit_size(body[number].ty) >= module.bit_size(body[value].ty);
        (keeps_bits
            && self
                .f
                .knowledge
                .arch
                .cast(self.space_in_type(source)?, self.flat)
                == Cast::SameBits)
            .then_some(source)
    }

    /// Constants nest no deeper than the readers allow.
    fn space_of(&self, value: Value) -> Space {
        let module = &*self.f.module;
        match module.const_kind(value) {
            None => self
                .spaces
                .get(value.index())
                .copied()
                .unwrap_or(Space::Flat),
            Some(ConstKind::Zero | ConstKind::Undef | ConstKind::Poison) => Space::Any,
            Some(&ConstKind::Expr {
                op: Op::AddrSpaceCast,
                operands,
                ..
            }) => self.cast_from(module.constants[operands][0].into()),
            Some(&ConstKind::Expr {
                op: Op::GetElementPtr,
                operands,
                ..
            }) => self
                .space_of(module.constants[operands][0].into())
                .after_offset(),
            Some(&ConstKind::Global(id))
                if self.f.knowledge.arch == Arch::Nvptx && module[id].variable().is_some() =>
            {
                Space::Only(nvptx::GLOBAL)
            }
            Some(_) => Space::Flat,
        }
    }

    /// The space of a pointer that is computed from no other.
    fn assumed_space(&self, value: Value, is_read_only: &[bool]) -> Space {
        let (module, body, arch) = (&*self.f.module, &*self.f.body, self.f.knowledge.arch);
        // What the host hands to a kernel can only point to global memory.
        let is_launched = module[self.f.id].is_kernel()
            && (arch == Arch::Amdgpu || arch == Arch::Nvptx && !module.triple.ends_with("-nvcl"));
        let is_copied = |parameter: Value| {
            [AttributeKind::ByVal, AttributeKind::ByRef]
                .into_iter()
                .any(|kind| {
                    module.attributes.has_param(
                        module[self.f.id].attributes,
                        parameter.index(),
                        kind,
                    )
                })
        };
        let is_from_host = match body[value].op {
            Op::AddrSpaceCast => return self.cast_from(body.operand(value, 0)),
            Op::IntToPtr => {
                return self
                    .behind_number(value)
                    .map_or(Space::Flat, |source| self.cast_from(source));
            }
            Op::Alloca if arch == Arch::Nvptx => return Space::Only(nvptx::LOCAL),
            Op::Argument
                if !is_copied(value)
                    && let Some(&space @ Space::Only(_)) = self.passed.get(value.index()) =>
            {
                return space;
            }
            Op::Argument => is_launched && !is_copied(value),
            Op::Load if arch == Arch::Amdgpu => {
                self.space_in_type(body.address(value)) == Some(amdgpu::CONSTANT)
            }
            Op::Load => {
                let object = underlying_object(module, body, body.address(value));
                is_launched && is_read_only.get(object.index()) == Some(&true) && is_copied(object)
            }
            _ => false,
        };
        if is_from_host {
            Space::Only(nvptx::GLOBAL)
        } else {
            Space::Flat
        }
    }

    fn solve(&mut self, pointers: &[Value]) {
        let (is_read_only, mut edges) = (read_only_parameters(self.f), Vec::new());
        for &value in pointers {
            let before = edges.len();
            edges.extend(sources(self.f, value).map(|at| (self.f.body.operand(value, at), value)));
            edges.extend(
                self.behind_number(value)
                    .filter(|&source| self.space_in_type(source) == Some(self.flat))
                    .map(|source| (source, value)),
            );
            self.spaces[value.index()] = if edges.len() > before {
                Space::Any
            } else {
                self.assumed_space(value, &is_read_only)
            };
        }
        let local_edges: Vec<(u32, Value)> = edges
            .iter()
            .filter(|edge| edge.0.is_local())
            .map(|&(source, user)| (source.index() as u32, user))
            .collect();
        let users = Groups::new(self.spaces.len(), &local_edges);
        edges.reverse();
        while let Some((source, user)) = edges.pop() {
            let mut incoming = self.space_of(source);
            if source.is_const() && self.f.body[user].op == Op::GetElementPtr {
                incoming = incoming.after_offset();
            }
            let joined = self.spaces[user.index()].join(incoming);
            if std::mem::replace(&mut self.spaces[user.index()], joined) != joined {
                edges.extend(users.get(user.index()).iter().map(|&next| (user, next)));
            }
        }
    }
}

pub fn run(f: &mut Function, passed: &mut Passed) -> bool {
    let Some(flat) = f
        .knowledge
        .arch
        .flat_space()
        .filter(|_| f.has_plain_edges())
    else {
        return false;
    };
    let flat_type = f.module.types.pointer(flat);
    let is_flat = |value: &Value| f.module.type_of(f.body, *value) == flat_type;
    let pointers: Vec<Value> = f
        .body
        .parameters()
        .chain(f.body.instructions())
        .filter(is_flat)
        .collect();
    if pointers.is_empty()
        && !f.body.instructions().any(|value| {
            f.body[value].op >= Op::Load
                && f.body
                    .operands(value)
                    .iter()
                    .rev()
                    .skip(usize::from(f.body[value].op == Op::Call))
                    .any(is_flat)
        })
    {
        return false;
    }
    let mut inference = Inference {
        spaces: vec![Space::Flat; f.body.value_count()],
        passed: passed.incoming.clone(),
        f,
        flat,
    };
    inference.solve(&pointers);
    passed.record_calls(&inference);
    rewrite::run(&mut inference)
}
