//! Variables outside functions.

use crate::constants::{Made, globals_in};
use crate::layout::Layouts;
use crate::unit::Unit;
use crate::words::{Id, MOST_WORDS};
use ferrocast_ir::{
    Const, ConstKind, Diagnostic, GlobalId, GlobalKind, Linkage, Module, ThreadLocal, Type,
};
use ferrocast_lower::Image;
use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{BuiltIn, Decoration, LinkageType, Op, StorageClass};

/// The most members that one instruction can list.
const MOST_MEMBERS: usize = MOST_WORDS - 3;

/// The bytes of the initializers that cannot be written member by member.
pub type Images = FxHashMap<GlobalId, Image>;

/// Constants nest no deeper than the readers allow.
fn is_listable(module: &Module, constant: Const) -> bool {
    let record = module.constants[constant];
    match record.kind {
        ConstKind::Expr { .. } => false,
        ConstKind::Bytes(_) | ConstKind::Splat(_) | ConstKind::Aggregate(_) => {
            module.types.member_count(record.ty) <= Some(MOST_MEMBERS as u64)
                && module
                    .parts(constant)
                    .iter()
                    .all(|&part| is_listable(module, part))
        }
        _ => true,
    }
}

/// Lists such as `llvm.used`, which are for the compiler.
fn is_directive(module: &Module, id: GlobalId) -> bool {
    matches!(module.name_of(id), b"llvm.used" | b"llvm.compiler.used")
        || &module.symbols[module[id].section] == b"llvm.metadata"
}

pub fn images(module: &mut Module, layouts: &Layouts) -> Result<Images, Diagnostic> {
    let mut images = Images::default();
    for id in (0..module.global_count() as u32).map(GlobalId) {
        let Some(initializer) = module[id]
            .variable()
            .and_then(|variable| variable.initializer)
        else {
            continue;
        };
        let is_typed =
            layouts.is_natural(module, module[id].value_type) && is_listable(module, initializer);
        if !is_typed && !is_directive(module, id) {
            let (image, origin) = (images.entry(id).or_default(), module[id].origin);
            image
                .add(module, initializer, 0)
                .map_err(|message| Diagnostic::new(origin, message))?;
        }
    }
    Ok(images)
}

impl Unit<'_> {
    pub fn define_exported_variables(&mut self) -> Result<(), Diagnostic> {
        let module = self.module;
        for (id, global) in module.globals() {
            if global.is_declaration()
                || global.linkage.is_discardable()
                || is_directive(module, id)
            {
                continue;
            }
            match global.kind {
                GlobalKind::Function(_) => continue,
                GlobalKind::Variable(_) if global.linkage == Linkage::Appending => {
                    self.refuse("SPIR-V has no appending variables, such as lists of constructors")
                }
                GlobalKind::Variable(_) => self.variable(id),
                _ => self.refuse("SPIR-V cannot export an alias or an ifunc"),
            };
            self.check(global.origin)?;
        }
        Ok(())
    }

    /// Defines a variable on its first use, after those that its initializer names.
    pub fn variable(&mut self, wanted: GlobalId) -> Id {
        if self.written[wanted.index()].pointee != 0 {
            return self.written[wanted.index()].id;
        }
        let (mut pending, mut open) = (vec![(wanted, false)], FxHashSet::default());
        while let Some((id, is_ready)) = pending.pop() {
            let Some(variable) = self.module[id].variable() else {
                return self.refuse(
                    "OpenCL has no pointers to functions, nor aliases of a part of a variable",
                );
            };
            if is_ready {
                self.define(id);
                if self.check(self.module[id].origin).is_err() {
                    return 0;
                }
            } else if self.written[id.index()].pointee == 0 {
                if !open.insert(id) {
                    return self
                        .refuse("in SPIR-V an initializer cannot lead back to its own variable");
                }
                let named = variable
                    .initializer
                    .map_or(Vec::new(), |value| globals_in(self.module, value));
                pending.push((id, true));
                pending.extend(named.iter().map(|&named| (named, false)));
                self.written[id.index()].mentions = named;
            }
        }
        self.written[wanted.index()].id
    }

    fn define(&mut self, id: GlobalId) {
        let (module, images) = (self.module, self.images);
        let (global, name) = (&module[id], module.name_of(id));
        let variable = global.variable().expect("a variable");
        let class = self.storage_class(global.space);
        let problem = match class {
            _ if name.starts_with(b"__spirv_BuiltIn") => {
                "is a built-in variable that is unknown, or is not simply loaded"
            }
            _ if global.thread_local != ThreadLocal::No => {
                "is thread-local, which no OpenCL variable is"
            }
            StorageClass::Function | StorageClass::Generic => {
                "must be in the global, constant or local address space"
            }
            _ => "",
        };
        if !problem.is_empty() {
            self.refuse(format!("`@{}` {problem}", String::from_utf8_lossy(name)));
        }
        let is_imported = global.is_declaration() || global.linkage == Linkage::AvailableExternally;
        let initializer = variable.initializer.filter(|&value| {
            !is_imported
                && (class == StorageClass::UniformConstant || !module.is_undefined(value.into()))
        });
        let (pointee, value) = match (initializer, images.get(&id)) {
            (Some(_), Some(image)) => {
                self.pieces(image, module.alloc_size(global.value_type).max(1))
            }
            _ => (
                self.stored(global.value_type),
                initializer.map(|value| self.constant(value).id),
            ),
        };
        let (ty, own) = (self.pointer(global.space, pointee), self.fresh());
        self.globals
            .put_both(Op::Variable, &[ty, own, class as u32], value.as_slice());
        (
            self.written[id.index()].id,
            self.written[id.index()].pointee,
        ) = (own, pointee);
        self.name(own, name);
        let is_sized = !matches!(
            module.types[global.value_type],
            ferrocast_ir::TypeKind::Opaque { .. }
        );
        let usual = if is_sized {
            module.preferred_align(global.value_type)
        } else {
            1
        };
        self.align(own, global.align.unwrap_or(usual));
        if variable.is_constant {
            self.decorate(own, Decoration::Constant, &[]);
        }
        if is_imported {
            self.link(own, name, LinkageType::Import);
        } else if !global.linkage.is_local() && !name.is_empty() {
            self.link(own, name, LinkageType::Export);
        }
    }

    /// An image as a packed struct of bytes and addresses. Gives its type and its value.
    fn pieces(&mut self, image: &Image, size: u64) -> (Id, Option<Id>) {
        let (mut types, mut values, mut done) = (Vec::new(), Vec::new(), 0);
        for reference in image.references.iter().map(Some).chain([None]) {
            let end = reference.map_or(image.bytes.len(), |reference| reference.position as usize);
            for bytes in image.bytes[done..end].chunks(MOST_MEMBERS) {
                let ty = self.bytes(bytes.len() as u64);
                types.push(ty);
                values.push(Made {
                    id: self.byte_array(ty, bytes),
                    is_late: false,
                });
            }
            if let Some(reference) = reference {
                let byte = self.ty(Type::I8);
                types.push(self.pointer(reference.space, byte));
                values.push(self.address(reference));
                done = end + reference.size as usize;
            }
        }
        if size > image.bytes.len() as u64 {
            let ty = self.bytes(size - image.bytes.len() as u64);
            types.push(ty);
            values.push(Made {
                id: self.null(ty),
                is_late: false,
            });
        }
        if let ([ty], [value]) = (&types[..], &values[..]) {
            return (*ty, Some(value.id));
        }
        let ty = self.structure(&types, true);
        (ty, Some(self.composite(ty, &values).id))
    }

    /// A built-in variable, whose type is `ty`.
    pub fn input(&mut self, which: BuiltIn, ty: Id) -> Id {
        if let Some(&(_, id)) = self.inputs.iter().find(|input| input.0 == which) {
            return id;
        }
        let class = StorageClass::Input as u32;
        let (pointer, id) = (self.declare(Op::TypePointer, &[class, ty]), self.fresh());
        self.globals.put(Op::Variable, &[pointer, id, class]);
        self.inputs.push((which, id));
        // Runtimes that translate to LLVM IR find the variable by this name.
        let name = format!("__spirv_BuiltIn{which:?}");
        self.name(id, name.as_bytes());
        self.link(id, name.as_bytes(), LinkageType::Import);
        self.decorate(id, Decoration::Constant, &[]);
        self.decorate(id, Decoration::BuiltIn, &[which as u32]);
        id
    }
}
