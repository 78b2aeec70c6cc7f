//! Globals and the values of constants.

use crate::memory::{Byte, Role};
use crate::{Datum, Interpreter, Result, Scalar, unsupported};
use dashu_int::IBig;
use ferrocast_ir::{Const, ConstKind, Constant, Global, GlobalId, GlobalKind, Inst, Linkage};

/// The same number on every GPU target.
pub const WORKGROUP_SPACE: u32 = 3;
pub const MOST_DYNAMIC_SHARED: u64 = 1 << 20;

impl Interpreter<'_> {
    pub(crate) fn create_globals(&mut self) -> Result<()> {
        if self.arch.is_gpu() {
            self.dynamic_shared = self.create_object(WORKGROUP_SPACE, WORKGROUP_SPACE, 0, 1024)?;
            self.memory.skip(MOST_DYNAMIC_SHARED);
        }
        for (id, global) in self.module.globals() {
            self.globals[id.index()] = self
                .create_global(id, global)
                .map_err(|stop| stop.at(global.origin))?;
        }
        for (id, global) in self.module.globals() {
            self.initialize(id).map_err(|stop| stop.at(global.origin))?;
        }
        Ok(())
    }

    fn create_global(&mut self, id: GlobalId, global: &Global) -> Result<Scalar> {
        let (role, size) = match &global.kind {
            _ if global.linkage == Linkage::ExternWeak => return Ok(Scalar::new(0)),
            GlobalKind::Function(_) => (Role::Function(id), 0),
            GlobalKind::Variable(variable) => {
                let role = match variable.initializer {
                    None if self.arch.is_gpu() && global.space == WORKGROUP_SPACE => {
                        return Ok(self.dynamic_shared.clone());
                    }
                    None => Role::External,
                    Some(_) if variable.is_constant => Role::Constant,
                    Some(_) => Role::Variable,
                };
                (role, self.module.alloc_size(global.value_type))
            }
            // An alias is evaluated where it is used.
            _ => return Ok(Scalar::POISON),
        };
        let align = global
            .align
            .unwrap_or_else(|| self.module.preferred_align(global.value_type));
        let pointer = self.create_object(
            global.space,
            self.heap_space(global.space),
            size,
            align.max(1),
        )?;
        self.memory[pointer.object].role = role;
        Ok(pointer)
    }

    pub(crate) fn initialize(&mut self, id: GlobalId) -> Result<()> {
        let Some(initializer) = self.module[id]
            .variable()
            .and_then(|variable| variable.initializer)
        else {
            return Ok(());
        };
        let object = self.globals[id.index()].object;
        match self.module.constants[initializer].kind {
            ConstKind::Zero => self.memory[object].bytes.fill(Byte::defined(0)),
            ConstKind::Undef => self.memory[object].bytes.fill(Byte::UNINITIALIZED),
            _ => {
                let value = self.constant(initializer)?;
                self.shape(value.ty)?
                    .encode(&value.lanes, &mut self.memory[object].bytes);
            }
        }
        Ok(())
    }

    /// The value of any constant of the module.
    pub fn constant(&mut self, root: Const) -> Result<Datum> {
        if let Some(value) = &self.constants[root.index()] {
            return Ok(value.clone());
        }
        let module = self.module;
        // Each constant with how many of its parts have been looked at.
        let mut path = vec![(root, 0)];
        while let Some((constant, next)) = path.pop() {
            let parts = match module
                .as_global(constant.into())
                .map(|global| &module[global].kind)
            {
                Some(GlobalKind::Alias(target)) => std::slice::from_ref(target),
                _ => module.parts(constant),
            };
            match parts.get(next) {
                _ if path.len() > self.constants.len() => return unsupported("a cycle of aliases"),
                Some(part) if self.constants[part.index()].is_some() => {
                    path.push((constant, next + 1))
                }
                Some(&part) => path.extend([(constant, next + 1), (part, 0)]),
                None => {
                    let parts = parts
                        .iter()
                        .filter_map(|part| self.constants[part.index()].clone())
                        .collect();
                    self.constants[constant.index()] =
                        Some(self.build(module.constants[constant], parts)?);
                }
            }
        }
        Ok(self.constants[root.index()]
            .clone()
            .expect("the root is built last"))
    }

    fn build(&mut self, Constant { ty, kind }: Constant, parts: Vec<Datum>) -> Result<Datum> {
        let module = self.module;
        let lanes = match kind {
            ConstKind::Int(bits) | ConstKind::Float(bits) => {
                return Ok(Datum::scalar(ty, Scalar::new(bits)));
            }
            ConstKind::WideInt(words) => {
                let words = module.constants[words].iter().rev();
                let bits = words.fold(IBig::ZERO, |high, &word| high << 64 | IBig::from(word));
                return Ok(Datum::scalar(ty, Scalar::new(bits)));
            }
            ConstKind::Zero => return self.filled(ty, |_| Scalar::new(0)),
            ConstKind::Undef => return self.filled(ty, Scalar::undef),
            ConstKind::Poison => return self.filled(ty, |_| Scalar::POISON),
            ConstKind::Splat(_) => return self.filled(ty, |_| parts[0].first().clone()),
            ConstKind::Aggregate(_) => parts.into_iter().flat_map(|part| part.lanes).collect(),
            ConstKind::Bytes(bytes) => module.symbols[bytes]
                .iter()
                .map(|&byte| Scalar::new(byte))
                .collect(),
            ConstKind::Global(_) if !parts.is_empty() => parts[0].lanes.clone(),
            ConstKind::Global(global)
            | ConstKind::DsoLocalEquivalent(global)
            | ConstKind::NoCfi(global)
                if !self.globals[global.index()].is_poison() =>
            {
                return Ok(Datum::scalar(ty, self.globals[global.index()].clone()));
            }
            ConstKind::Expr {
                op,
                flags,
                detail,
                aux,
                ..
            } => {
                let inst = Inst::new(op, ty)
                    .with_flags(flags)
                    .with_detail(detail)
                    .with_aux(aux);
                return self.operate(&inst, &parts);
            }
            ConstKind::InlineAsm(_) => return unsupported("inline assembly"),
            _ => return unsupported("block addresses, signed pointers and indirect functions"),
        };
        Ok(Datum { ty, lanes })
    }
}
