//! Variables, functions and aliases, apart from bodies.

use super::{Check, Verifier};
use crate::{
    AttributeKind, ComdatSelection, Const, ConstKind, Convention, DllStorage, Function, Global,
    GlobalId, GlobalKind, Linkage, Type, TypeKind, UnnamedAddr, Variable, Visibility, limits,
};

impl Verifier<'_> {
    pub(super) fn global(&mut self, id: GlobalId) -> Check {
        let global = &self.module[id];
        self.linkage(global)?;
        match &global.kind {
            GlobalKind::Function(function) => self.function(global, function)?,
            GlobalKind::Variable(variable) => self.variable(global, variable)?,
            &GlobalKind::Alias(target) => self.alias(global, target)?,
            &GlobalKind::IFunc(resolver) => self.indirect_function(global, resolver)?,
            GlobalKind::Removed => {}
        }
        self.global_attachments(global)
    }

    fn linkage(&self, global: &Global) -> Check {
        let linkage = global.linkage;
        if global.is_declaration() {
            require!(
                matches!(linkage, Linkage::External | Linkage::ExternWeak),
                "a declaration cannot be `{}`",
                linkage.name()
            );
        } else {
            require!(
                linkage != Linkage::ExternWeak,
                "a definition cannot be `extern_weak`"
            );
        }
        require!(
            global.variable().is_some() || !matches!(linkage, Linkage::Appending | Linkage::Common),
            "only a variable can be `{}`",
            linkage.name()
        );
        let (is_visible, storage) = (global.visibility == Visibility::Default, global.dll_storage);
        require!(
            !linkage.is_local() || is_visible && storage == DllStorage::Default,
            "a local global has no visibility and no DLL storage"
        );
        let is_elsewhere = global.is_declaration() || linkage == Linkage::AvailableExternally;
        require!(
            storage != DllStorage::Import || is_elsewhere && is_visible && !global.dso_local,
            "`dllimport` is for what another library defines, with default visibility"
        );
        require!(
            storage != DllStorage::Export || global.visibility != Visibility::Hidden,
            "`dllexport` cannot be hidden"
        );
        if let Some(comdat) = global.comdat {
            require!(!is_elsewhere, "a declaration cannot be in a comdat");
            let comdat = self.module.comdats[comdat as usize];
            require!(
                linkage != Linkage::Private
                    || comdat.name != global.name
                    || comdat.selection == ComdatSelection::NoDeduplicate
                    || !self.module.triple.contains("windows"),
                "the global that names a comdat cannot be private on this target"
            );
        }
        Ok(())
    }

    fn variable(&mut self, global: &Global, variable: &Variable) -> Check {
        let (ty, summary) = (global.value_type, self.summary(global.value_type));
        require!(
            self.types.can_be_member(ty)
                && self.types[ty] != TypeKind::X86Amx
                && !summary.never_global,
            "a variable cannot have this type"
        );
        require!(!summary.scalable, "a variable cannot hold scalable vectors");
        require!(
            global.linkage != Linkage::Appending
                || matches!(self.types[ty], TypeKind::Array { .. }),
            "only an array can be `appending`"
        );
        let Some(initializer) = variable.initializer else {
            return Ok(());
        };
        require!(
            summary.sized,
            "a variable that is defined needs a type that has a size"
        );
        require!(
            self.module.constants[initializer].ty == ty,
            "the initializer must have the variable's type"
        );
        require!(
            global.linkage != Linkage::Common
                || self.module.is_zero(initializer)
                    && !variable.is_constant
                    && global.comdat.is_none(),
            "a `common` variable must be zero, not constant and in no comdat"
        );
        self.constant(initializer)?;
        self.special_variable(global, initializer)
    }

    /// The arrays that LLVM gives a meaning by their names.
    fn special_variable(&self, global: &Global, initializer: Const) -> Check {
        let element = self
            .types
            .member(global.value_type, 0)
            .unwrap_or(Type::VOID);
        let field = |index| self.types.member_at(element, &[index]);
        let fits = match &self.module.symbols[global.name] {
            b"llvm.used" | b"llvm.compiler.used" => {
                let is_named = |&member: &Const| {
                    self.base_global(member)
                        .is_some_and(|id| !self.module.name_of(id).is_empty())
                };
                let members = self.module.parts(initializer);
                self.is_pointer(element)
                    && self.types.member_count(global.value_type) == Some(members.len() as u64)
                    && members.iter().all(is_named)
            }
            b"llvm.global_ctors" | b"llvm.global_dtors" => {
                let is_pointer = |index| field(index).is_some_and(|ty| self.is_pointer(ty));
                field(0) == Some(Type::I32) && is_pointer(1) && is_pointer(2) && field(3).is_none()
            }
            _ => return Ok(()),
        };
        require!(fits, "this array has the wrong kind of members");
        require!(
            global.linkage == Linkage::Appending,
            "this array must be `appending`"
        );
        Ok(())
    }

    /// The global that a constant is computed from by casts and offsets.
    pub(super) fn base_global(&self, mut constant: Const) -> Option<GlobalId> {
        while let ConstKind::Expr { .. } = self.module.constants[constant].kind {
            constant = *self.module.parts(constant).first()?;
        }
        self.module.as_global(constant.into())
    }

    fn alias(&mut self, global: &Global, mut target: Const) -> Check {
        self.constant(target)?;
        let constant = self.module.constants[target];
        require!(
            self.types.space(constant.ty) == Some(global.space)
                && matches!(constant.kind, ConstKind::Global(_) | ConstKind::Expr { .. }),
            "an alias must name a global or an expression, in its own address space"
        );
        for _ in 0..limits::NESTING {
            let Some(base) = self.base_global(target).map(|id| &self.module[id]) else {
                return Ok(());
            };
            let is_copy = |global: &Global| global.linkage == Linkage::AvailableExternally;
            require!(
                !base.is_declaration() && is_copy(base) == is_copy(global),
                "an alias must name a definition"
            );
            let GlobalKind::Alias(next) = base.kind else {
                return Ok(());
            };
            require!(
                !base.linkage.is_interposable(),
                "an alias cannot name one that may be replaced"
            );
            target = next;
        }
        Err(limits::exceeded("aliases form a cycle, or their chain", limits::NESTING).into())
    }

    fn indirect_function(&mut self, global: &Global, resolver: Const) -> Check {
        self.constant(resolver)?;
        require!(
            global.linkage != Linkage::AvailableExternally,
            "an ifunc cannot be `available_externally`"
        );
        let resolves = self.base_global(resolver).is_some_and(|id| {
            let base = &self.module[id];
            let result = self.types.signature(base.value_type).map(|parts| parts.0);
            matches!(base.kind, GlobalKind::Alias(_))
                || base.function().is_some()
                    && !base.is_declaration()
                    && base.linkage != Linkage::AvailableExternally
                    && result.is_some_and(|ty| self.is_pointer(ty))
        });
        require!(
            resolves && self.types.space(self.module.constants[resolver].ty) == Some(global.space),
            "a resolver must be a defined function that returns a pointer"
        );
        Ok(())
    }

    fn function(&mut self, global: &Global, function: &Function) -> Check {
        let Some((result, parameters, variadic)) = self.types.signature(global.value_type) else {
            return Err("a function needs a function type".into());
        };
        for constant in [function.personality, function.prefix, function.prologue]
            .into_iter()
            .flatten()
        {
            self.constant(constant)?;
        }
        require!(
            function.personality.is_none() || !global.is_declaration(),
            "a declaration cannot have a personality"
        );
        if self
            .seen_lists
            .insert((global.attributes, global.value_type))
        {
            self.attribute_list(global.attributes, result, parameters)?;
        }
        let pool = &self.module.attributes;
        let all = pool
            .sets(global.attributes)
            .iter()
            .fold(0, |all, &set| all | pool.mask(set));
        let has = |kind: AttributeKind| all & kind.bit() != 0;
        require!(!has(AttributeKind::Builtin), "only a call can be `builtin`");
        require!(
            !has(AttributeKind::JumpTable) || global.unnamed_addr == UnnamedAddr::Global,
            "`jumptable` needs `unnamed_addr`"
        );
        require!(
            !parameters.contains(&Type::LABEL),
            "a parameter cannot be a label"
        );
        if let Some(intrinsic) = global.intrinsic {
            require!(global.is_declaration(), "an intrinsic cannot be defined");
            // Upgrading leaves an unused lifetime marker of an integer behind, as LLVM does.
            require!(
                !intrinsic.has_known_signature()
                    || intrinsic.is_lifetime_marker()
                    || intrinsic
                        .checked_overloads(self.module, global.value_type)
                        .is_some(),
                "this intrinsic cannot have this type"
            );
            return Ok(());
        }
        let is_special = |&ty: &Type| {
            matches!(
                self.types[ty],
                TypeKind::Metadata | TypeKind::Token | TypeKind::X86Amx
            )
        };
        require!(
            !is_special(&result) && !parameters.iter().any(is_special),
            "only an intrinsic takes or gives metadata, a token or `x86_amx`"
        );
        require!(
            !has(AttributeKind::ImmArg) && !has(AttributeKind::ElementType),
            "`immarg` and `elementtype` are for intrinsics"
        );
        let convention = function.convention;
        require!(
            result == Type::VOID
                || !matches!(
                    convention,
                    Convention::AMDGPU_KERNEL | Convention::SPIR_KERNEL
                ),
            "a kernel must return `void`"
        );
        require!(
            convention != Convention::AMDGPU_KERNEL
                || !has(AttributeKind::ByVal) && !has(AttributeKind::StructRet),
            "an AMDGPU kernel takes no `byval` or `sret`"
        );
        // Besides kernels: `fastcc`, `coldcc`, PTX device functions, Intel's OpenCL and shaders.
        let is_fixed =
            convention.is_kernel() || matches!(convention.0, 8 | 9 | 72 | 77 | 87..=90 | 93);
        require!(
            !variadic || !is_fixed,
            "this calling convention cannot be variadic"
        );
        Ok(())
    }
}
