//! The types and headings of functions.

use crate::function::wanted_pointees;
use crate::unit::Unit;
use crate::words::{Id, Operands, Section};
use ferrocast_ir::{AttributeKind, GlobalId, Linkage, Slot, Type};
use spirv::{Decoration, FunctionControl, FunctionParameterAttribute, LinkageType, Op};
use std::rc::Rc;

pub const MOST_PARAMETERS: usize = 255;

pub struct Signature {
    pub function: Id,
    pub result: Id,
    ty: Id,
    pub parameters: Vec<Parameter>,
}

#[derive(Clone, Copy)]
pub struct Parameter {
    pub ty: Id,
    /// What a pointer points to: what its attributes say, or else what the body first takes it for.
    pub pointee: Type,
}

impl Unit<'_> {
    /// A function without a body is imported on its first use.
    pub fn signature(&mut self, id: GlobalId) -> Rc<Signature> {
        if let Some(known) = &self.written[id.index()].signature {
            return known.clone();
        }
        let (module, global) = (self.module, &self.module[id]);
        let (result, types, is_variadic) = module
            .types
            .signature(global.value_type)
            .expect("a function");
        if is_variadic {
            self.refuse("OpenCL has no variadic functions other than `printf`");
        }
        self.limit("parameters", types.len(), MOST_PARAMETERS);
        let has_pointers = types.iter().any(|&ty| module.types.space(ty).is_some());
        let body = global.body().filter(|_| has_pointers);
        let wanted = body.map_or(Vec::new(), |body| wanted_pointees(self, body, types.len()));
        let parameter = |(at, &ty): (usize, &Type)| {
            let Some(space) = module.types.space(ty) else {
                return Parameter {
                    ty: self.ty(ty),
                    pointee: Type::VOID,
                };
            };
            let stated = |kind| {
                module
                    .attributes
                    .ty(global.attributes, Slot::Param(at), kind)
            };
            let pointee = (stated(AttributeKind::ByVal).or(stated(AttributeKind::StructRet)))
                .or(wanted.get(at).copied().filter(|&ty| ty != Type::VOID))
                .unwrap_or(Type::I8);
            let mut stored = self.stored(pointee);
            // OpenCL passes only structs by value.
            if stated(AttributeKind::ByVal).is_some() && !self.is_struct(pointee) {
                stored = self.structure(&[stored], false);
                return Parameter {
                    ty: self.pointer(space, stored),
                    pointee: Type::VOID,
                };
            }
            Parameter {
                ty: self.pointer(space, stored),
                pointee,
            }
        };
        let parameters: Vec<Parameter> = types.iter().enumerate().map(parameter).collect();
        let result = self.ty(result);
        let all: Operands = [result]
            .into_iter()
            .chain(parameters.iter().map(|p| p.ty))
            .collect();
        let ty = self.declare(Op::TypeFunction, &all);
        let signature = Rc::new(Signature {
            function: self.fresh(),
            result,
            ty,
            parameters,
        });
        self.written[id.index()].signature = Some(signature.clone());
        if global.is_declaration() {
            let mut declarations = std::mem::take(&mut self.declarations);
            self.write_heading(id, &signature, &mut declarations);
            declarations.put(Op::FunctionEnd, &[]);
            self.declarations = declarations;
        }
        signature
    }

    fn is_struct(&self, ty: Type) -> bool {
        matches!(self.module.types[ty], ferrocast_ir::TypeKind::Struct { .. })
            && self.layouts.is_natural(self.module, ty)
    }

    /// Gives the id of the first parameter, which the others follow.
    pub fn write_heading(&mut self, id: GlobalId, signature: &Signature, out: &mut Section) -> Id {
        let (module, global, own) = (self.module, &self.module[id], signature.function);
        let has = |kind| module.attributes.has_function(global.attributes, kind);
        // Intel's CPU runtime can mix up three lanes that all work-items pass alike in a real call.
        let takes_triple =
            || (module.types.parts(global.value_type)).any(|ty| module.types.lanes(ty) == Some(3));
        let control = match () {
            _ if has(AttributeKind::NoInline) && takes_triple() => FunctionControl::NONE,
            _ if has(AttributeKind::NoInline) => FunctionControl::DONT_INLINE,
            _ if has(AttributeKind::AlwaysInline) => FunctionControl::INLINE,
            _ => FunctionControl::NONE,
        };
        out.put(
            Op::Function,
            &[signature.result, own, control.bits(), signature.ty],
        );
        let name = module.name_of(id);
        self.name(own, name);
        let is_private =
            global.linkage.is_local() || global.linkage == Linkage::AvailableExternally;
        if global.is_declaration() {
            self.link(own, name, LinkageType::Import);
        } else if !global.is_kernel() && !is_private && !name.is_empty() {
            self.link(own, name, LinkageType::Export);
        }
        let first = self.several(signature.parameters.len() as u32);
        let types = module.types.parts(global.value_type);
        for (at, ty) in types.enumerate() {
            let (slot, target) = match at.checked_sub(1) {
                None => (Slot::Return, own),
                Some(at) => {
                    out.put(
                        Op::FunctionParameter,
                        &[signature.parameters[at].ty, first + at as u32],
                    );
                    (Slot::Param(at), first + at as u32)
                }
            };
            self.qualify(id, slot, ty, target);
        }
        first
    }

    fn qualify(&mut self, function: GlobalId, slot: Slot, ty: Type, target: Id) {
        use FunctionParameterAttribute::*;
        let (known, list) = (&self.module.attributes, self.module[function].attributes);
        let has = |kind| known.has(list, slot, kind);
        let qualifiers: &[_] = match slot {
            _ if crate::layout::is_integer(ty) => &[
                (AttributeKind::ZeroExt, Zext),
                (AttributeKind::SignExt, Sext),
            ],
            Slot::Param(_) if self.module.types.space(ty).is_some() => {
                let held = known.ty(list, slot, AttributeKind::ByVal);
                let align = known.int(list, slot, AttributeKind::Align);
                if let Some(bytes) = align.or(held.map(|ty| self.module.abi_align(ty))) {
                    self.align(target, bytes);
                }
                &[
                    (AttributeKind::ByVal, ByVal),
                    (AttributeKind::StructRet, Sret),
                    (AttributeKind::NoAlias, NoAlias),
                    (AttributeKind::ReadOnly, NoWrite),
                ]
            }
            _ => &[],
        };
        for &(_, qualifier) in qualifiers.iter().filter(|pair| has(pair.0)) {
            self.decorate(target, Decoration::FuncParamAttr, &[qualifier as u32]);
        }
    }
}
