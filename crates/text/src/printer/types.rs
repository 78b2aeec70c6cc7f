//! Prints types.

use ferrocast_ir::{FloatFormat, Type, TypeKind, TypeList};

use super::Printer;

impl Printer<'_> {
    pub(super) fn ty(&mut self, ty: Type) {
        let module = self.module;
        match module.types[ty] {
            TypeKind::Void => self.text("void"),
            TypeKind::Label => self.text("label"),
            TypeKind::Metadata => self.text("metadata"),
            TypeKind::Token => self.text("token"),
            TypeKind::X86Amx => self.text("x86_amx"),
            TypeKind::Int(bits) => {
                self.text("i");
                self.number(bits);
            }
            TypeKind::Float(format) => self.text(match format {
                FloatFormat::Half => "half",
                FloatFormat::BFloat => "bfloat",
                FloatFormat::Single => "float",
                FloatFormat::Double => "double",
                FloatFormat::X87 => "x86_fp80",
                FloatFormat::Quad => "fp128",
                FloatFormat::DoubleDouble => "ppc_fp128",
            }),
            TypeKind::Pointer(0) => self.text("ptr"),
            TypeKind::Pointer(space) => self.address_space("ptr ", space),
            TypeKind::Vector {
                element,
                lanes,
                scalable,
            } => {
                self.sequence(
                    if scalable { "<vscale x " } else { "<" },
                    lanes.into(),
                    element,
                    ">",
                );
            }
            TypeKind::Array { element, length } => self.sequence("[", length, element, "]"),
            TypeKind::Struct {
                fields,
                packed,
                name: None,
            } => self.fields(fields, packed),
            TypeKind::Struct { .. } | TypeKind::Opaque { .. } => self.label("%", self.structs[&ty]),
            TypeKind::Function {
                result,
                parameters,
                variadic,
            } => {
                self.ty(result);
                self.list(" (", &module.types[parameters], "", |printer, &ty| {
                    printer.ty(ty)
                });
                self.close_parameters(module.types[parameters].len(), variadic);
            }
            TypeKind::Target {
                name,
                types,
                integers,
            } => {
                self.text("target(");
                self.quoted_symbol(name);
                for &parameter in &module.types[types] {
                    self.text(", ");
                    self.ty(parameter);
                }
                for &integer in &module.indices[integers] {
                    self.text(", ");
                    self.number(integer);
                }
                self.text(")");
            }
        }
    }

    pub(super) fn close_parameters(&mut self, count: usize, variadic: bool) {
        self.text_if(variadic && count > 0, ", ");
        self.text(if variadic { "...)" } else { ")" });
    }

    pub(super) fn address_space(&mut self, before: &str, space: u32) {
        self.text(before);
        self.text("addrspace(");
        self.number(space);
        self.text(")");
    }

    fn sequence(&mut self, open: &str, length: u64, element: Type, close: &str) {
        self.text(open);
        self.number(length);
        self.text(" x ");
        self.ty(element);
        self.text(close);
    }

    fn fields(&mut self, fields: TypeList, packed: bool) {
        let fields = &self.module.types[fields];
        let (open, close) = if fields.is_empty() {
            ("{", "}")
        } else {
            ("{ ", " }")
        };
        self.text_if(packed, "<");
        self.list(open, fields, close, |printer, &ty| printer.ty(ty));
        self.text_if(packed, ">");
    }

    pub(super) fn struct_definitions(&mut self) {
        let types = &self.module.types;
        let identified = (0..types.count() as u32)
            .map(Type)
            .filter(|&ty| types.struct_name(ty).is_some());
        self.paragraph(identified, |printer, ty| {
            printer.ty(ty);
            printer.text(" = type ");
            match types[ty] {
                TypeKind::Struct { fields, packed, .. } => printer.fields(fields, packed),
                _ => printer.text("opaque"),
            }
        });
    }
}
