//! How parameters and results are declared.

use crate::Chip;
use crate::names::{PARAMETER_INFIX, RETURN_VALUE};
use crate::text::Text;
use crate::unit::Unit;
use ferrocast_analysis::has_fixed_size;
use ferrocast_ir::{
    AttributeKind, AttributeList, Diagnostic, Global, GlobalId, Module, Slot, Type, TypeKind,
};
use ferrocast_target::nvptx;

const GREATEST_ALIGNMENT: u64 = 128;
const GREATEST_SIZE: u64 = 1 << 16;

/// A `.param` variable: a scalar, or an array of bytes that holds the value as memory would.
#[derive(Clone, Copy)]
pub struct Declared {
    pub ty: Type,
    pub align: u64,
}

impl Declared {
    pub fn of(
        module: &mut Module,
        ty: Type,
        attributes: AttributeList,
        slot: Slot,
        is_kernel: bool,
    ) -> Result<Self, String> {
        let by_value = module.attributes.ty(attributes, slot, AttributeKind::ByVal);
        let held = by_value.unwrap_or(ty);
        let scalar = match module.types[held] {
            _ if by_value.is_some() => None,
            TypeKind::Int(bits @ ..=64) => {
                let least = if is_kernel { 8 } else { 32 };
                Some(module.types.int(bits.next_power_of_two().max(least)))
            }
            TypeKind::Pointer(_) => Some(ty),
            _ => matches!(ty, Type::FLOAT | Type::DOUBLE).then_some(ty),
        };
        if let Some(ty) = scalar {
            return Ok(Self {
                ty,
                align: module.store_size(ty),
            });
        }
        let is_data = !matches!(held, Type::LABEL | Type::METADATA | Type::TOKEN);
        if !is_data || !has_fixed_size(module, held) {
            return Err("PTX cannot pass a value of this type".to_owned());
        }
        if module.alloc_size(held) > GREATEST_SIZE {
            return Err(format!(
                "a parameter or result is larger than the limit of {GREATEST_SIZE} bytes"
            ));
        }
        let stated = |kind| module.attributes.int(attributes, slot, kind);
        let natural = module
            .abi_align(held)
            .max(by_value.and(stated(AttributeKind::Align)).unwrap_or(1));
        let align = stated(AttributeKind::AlignStack)
            .unwrap_or(natural)
            .min(GREATEST_ALIGNMENT);
        let ty = module.types.array(Type::I8, module.alloc_size(held).max(1));
        Ok(Self { ty, align })
    }

    pub fn is_scalar(self, module: &Module) -> bool {
        !module.types.is_aggregate(self.ty)
    }

    /// The declaration in a device function or call, around the name that `name` writes.
    pub fn write(self, module: &Module, out: &mut Text, name: impl FnOnce(&mut Text)) {
        if self.is_scalar(module) {
            return name(
                out.put(".param .b")
                    .number(module.bit_size(self.ty))
                    .put(" "),
            );
        }
        name(out.put(".param .align ").number(self.align).put(" .b8 "));
        out.put("[").number(module.alloc_size(self.ty)).put("]");
    }
}

/// The `.param` variables of a function or call. Further arguments of a variadic one are in a
/// buffer, whose address is a last parameter.
pub struct Signature {
    pub result: Option<Declared>,
    pub parameters: Vec<Declared>,
}

impl Signature {
    pub fn new(
        module: &mut Module,
        ty: Type,
        attributes: AttributeList,
        is_kernel: bool,
    ) -> Result<Self, String> {
        let (result, fixed, variadic) = module.types.signature(ty).ok_or("this is no function")?;
        if is_kernel && (variadic || result != Type::VOID) {
            return Err("a kernel must return void and cannot be variadic".to_owned());
        }
        let types: Vec<Type> = fixed
            .iter()
            .copied()
            .chain(variadic.then_some(Type::PTR))
            .collect();
        let count = fixed.len();
        let mut parameters = Vec::with_capacity(types.len());
        for (at, ty) in types.into_iter().enumerate() {
            let attributes = if at < count {
                attributes
            } else {
                AttributeList::EMPTY
            };
            parameters.push(Declared::of(
                module,
                ty,
                attributes,
                Slot::Param(at),
                is_kernel,
            )?);
        }
        let result = (result != Type::VOID)
            .then(|| Declared::of(module, result, attributes, Slot::Return, false));
        Ok(Self {
            result: result.transpose()?,
            parameters,
        })
    }

    pub fn of_function(module: &mut Module, id: GlobalId) -> Result<Self, Diagnostic> {
        let origin = module[id].origin;
        let function = &module[module.aliased(id)];
        Self::new(
            module,
            function.value_type,
            function.attributes,
            function.is_kernel(),
        )
        .map_err(|message| Diagnostic::new(origin, message))
    }
}

/// A function's linkage, name and parameters.
pub fn write_heading(
    module: &mut Module,
    id: GlobalId,
    unit: &Unit,
    out: &mut Text,
) -> Result<(), Diagnostic> {
    let signature = Signature::of_function(module, id)?;
    let (function, name) = (&module[id], &unit.names[id.index()]);
    out.put(unit.linkage(module, id));
    out.put(if function.is_kernel() {
        ".entry "
    } else {
        ".func "
    });
    if let Some(result) = signature.result {
        result.write(module, out.put("("), |out| _ = out.put(RETURN_VALUE));
        out.put(") ");
    }
    out.put(name).put("(");
    for (at, &declared) in signature.parameters.iter().enumerate() {
        out.put(if at == 0 { "\n\t" } else { ",\n\t" });
        let write_name = |out: &mut Text| _ = out.put(name).put(PARAMETER_INFIX).number(at);
        if function.is_kernel() && declared.is_scalar(module) {
            write_kernel_scalar(module, function, at, declared.ty, out);
            write_name(out);
        } else {
            declared.write(module, out, write_name);
        }
    }
    out.put(if signature.parameters.is_empty() {
        ")\n"
    } else {
        "\n)\n"
    });
    Ok(())
}

/// OpenCL's driver reads from the declaration how to pass each argument.
fn write_kernel_scalar(module: &Module, kernel: &Global, at: usize, ty: Type, out: &mut Text) {
    let is_float = module.types.float_format(ty).is_some();
    out.put(if is_float { ".param .f" } else { ".param .u" })
        .number(module.bit_size(ty));
    if let Some(space) = module.types.space(ty) {
        let align = module
            .attributes
            .int(kernel.attributes, Slot::Param(at), AttributeKind::Align);
        out.put(match space {
            nvptx::GLOBAL => " .ptr .global",
            nvptx::SHARED => " .ptr .shared",
            nvptx::CONSTANT => " .ptr .const",
            nvptx::LOCAL => " .ptr .local",
            _ => " .ptr",
        });
        out.put(" .align ").number(align.unwrap_or(1));
    }
    out.put(" ");
}

/// The attributes that bound a launch: directive, first chip, first PTX version, most numbers.
const BOUNDS: [(&str, &str, u32, u32, usize); 6] = [
    ("nvvm.maxntid", ".maxntid ", 0, 0, 3),
    ("nvvm.reqntid", ".reqntid ", 0, 0, 3),
    ("nvvm.minctasm", ".minnctapersm ", 0, 0, 1),
    ("nvvm.maxnreg", ".maxnreg ", 0, 0, 1),
    ("nvvm.cluster_dim", ".reqnctapercluster ", 90, 78, 3),
    ("nvvm.maxclusterrank", ".maxclusterrank ", 90, 78, 1),
];

pub fn write_launch_bounds(
    module: &Module,
    kernel: GlobalId,
    chip: &mut Chip,
    out: &mut Text,
) -> Result<(), String> {
    let value_of = |key| module.string_attribute(kernel, key);
    for (key, directive, sm, ptx, most) in BOUNDS {
        // PTX refuses a limit beside an exact size, and older chips have no clusters to bound.
        let is_needless =
            key == "nvvm.maxntid" && value_of("nvvm.reqntid").is_some() || chip.sm < sm;
        let Some(value) = value_of(key).filter(|_| !is_needless) else {
            continue;
        };
        chip.require(key, sm, ptx)?;
        let numbers: Option<Vec<u32>> = value
            .split(',')
            .map(|part| part.trim().parse().ok())
            .collect();
        let numbers = numbers.filter(|numbers| numbers.len() <= most);
        let numbers = numbers.ok_or_else(|| format!("\"{key}\" takes at most {most} numbers"))?;
        if key == "nvvm.cluster_dim" {
            out.put(".explicitcluster\n");
        }
        if !numbers.contains(&0) {
            for (at, number) in numbers.into_iter().enumerate() {
                out.put(if at == 0 { directive } else { ", " })
                    .number(number);
            }
            out.put("\n");
        }
    }
    Ok(())
}
