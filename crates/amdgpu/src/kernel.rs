//! Lays out a kernel's arguments and describes them for the runtime.

use crate::builtins::Input;
use crate::settings::{Settings, attached, numbers, stated_numbers};
use crate::unit::Unit;
use ferrocast_hsaco::{Argument, Kernel, System};
use ferrocast_ir::{AttributeKind, Body, GlobalId, Module, Slot, Type, TypeKind, Value};
use ferrocast_target::amdgpu::LOCAL;

/// The most bytes of explicit arguments; a scalar load's offset reaches no further.
const LARGEST_SEGMENT: u64 = 1 << 19;

const SPACES: [&str; 6] = [
    "generic", "global", "region", "local", "constant", "private",
];

fn value_kind(base_type: &str, space: Option<u32>, is_pipe: bool) -> &'static str {
    match (base_type, space) {
        _ if is_pipe => "pipe",
        _ if base_type.starts_with("image") && base_type.ends_with("_t") => "image",
        ("sampler_t", _) => "sampler",
        ("queue_t", _) => "queue",
        (_, Some(LOCAL)) => "dynamic_shared_pointer",
        (_, Some(_)) => "global_buffer",
        (_, None) => "by_value",
    }
}

fn describe_argument(module: &Module, body: &Body, id: GlobalId, at: usize, ty: Type) -> Argument {
    let text = |kind| {
        let symbol = module
            .metadata
            .as_string(*attached(module, id, kind).get(at)?)?;
        Some(module.symbols.text(symbol).into_owned())
    };
    let has = |kind| module.attributes.has_param(module[id].attributes, at, kind);
    let (qualifiers, base_type) = (
        text("kernel_arg_type_qual").unwrap_or_default(),
        text("kernel_arg_base_type"),
    );
    let is = |qualifier| qualifiers.split(' ').any(|word| word == qualifier);
    let space = module
        .types
        .space(ty)
        .filter(|_| !module.types.is_vector(ty));
    let value_kind = value_kind(&base_type.unwrap_or_default(), space, is("pipe"));
    let is_pointer = matches!(value_kind, "global_buffer" | "dynamic_shared_pointer");
    let own_name = module
        .symbols
        .text(body.name(Value::local(at)))
        .into_owned();
    let stated_alignment =
        module
            .attributes
            .int(module[id].attributes, Slot::Param(at), AttributeKind::Align);
    let access = text("kernel_arg_access_qual");
    let is_alone = space.is_some() && has(AttributeKind::NoAlias);
    Argument {
        name: text("kernel_arg_name")
            .or(Some(own_name))
            .filter(|name| !name.is_empty()),
        type_name: text("kernel_arg_type"),
        value_kind,
        address_space: space
            .filter(|_| is_pointer)
            .and_then(|space| SPACES.get(space as usize).copied()),
        pointee_alignment: (space == Some(LOCAL)).then(|| stated_alignment.unwrap_or(1) as u32),
        access: ["read_only", "write_only", "read_write"]
            .into_iter()
            .find(|&name| access.as_deref() == Some(name)),
        actual_access: match is_alone {
            true if has(AttributeKind::ReadOnly) || has(AttributeKind::ReadNone) => {
                Some("read_only")
            }
            true if has(AttributeKind::WriteOnly) => Some("write_only"),
            _ => None,
        },
        is_const: is("const"),
        is_restrict: is("restrict"),
        is_volatile: is("volatile"),
        is_pipe: is("pipe"),
        ..Argument::default()
    }
}

fn type_hint(module: &Module, id: GlobalId) -> Option<String> {
    let &[example, is_signed] = attached(module, id, "vec_type_hint") else {
        return None;
    };
    let ty = module.constants[module.metadata.as_const(example)?].ty;
    let sign = if numbers(module, &[is_signed])? == [0] {
        "u"
    } else {
        ""
    };
    let (sign, name) = match module.types[module.types.scalar(ty)] {
        TypeKind::Int(bits @ (8 | 16 | 32 | 64)) => (
            sign,
            ["char", "short", "int", "long"][bits.ilog2() as usize - 3],
        ),
        TypeKind::Float(format) => (
            "",
            *["half", "float", "double"].get(format.bits().ilog2() as usize - 4)?,
        ),
        _ => return None,
    };
    let lanes = module.types.lanes(ty).map(|lanes| lanes.to_string());
    Some(format!("{sign}{name}{}", lanes.unwrap_or_default()))
}

/// Gives the description, without inputs and resources, and where the hidden arguments start.
pub fn describe(
    module: &Module,
    body: &Body,
    (id, settings): (GlobalId, &Settings),
    unit: &Unit,
) -> Result<(Kernel, u32), String> {
    let version = module
        .metadata
        .named("opencl.ocl.version")
        .first()
        .and_then(|&node| module.metadata.as_tuple(node));
    let groups = stated_numbers(module, id, "amdgpu-max-num-workgroups");
    let mut kernel = Kernel {
        kernarg_alignment: 4,
        max_flat_workgroup_size: settings.group_size,
        required_workgroup_size: settings.required_size,
        workgroup_size_hint: numbers(module, attached(module, id, "work_group_size_hint")),
        max_workgroups: groups
            .into_inner()
            .unwrap_or_default()
            .map(|most| if most == u32::MAX { 0 } else { most }),
        uniform_workgroup_size: module.string_attribute(id, "uniform-work-group-size")
            == Some("true"),
        vector_type_hint: type_hint(module, id),
        opencl_version: version.and_then(|nodes| numbers(module, nodes)),
        ..Kernel::default()
    };
    // Without a system, nine words about the launch come first.
    let (start, mut end) = (
        if unit.system == System::Unknown {
            36
        } else {
            0
        },
        0u64,
    );
    for (at, parameter) in body.parameters().enumerate() {
        let in_place =
            module
                .attributes
                .ty(module[id].attributes, Slot::Param(at), AttributeKind::ByRef);
        let stated =
            module
                .attributes
                .int(module[id].attributes, Slot::Param(at), AttributeKind::Align);
        let ty = in_place.unwrap_or(body[parameter].ty);
        let align = in_place.and(stated).unwrap_or_else(|| module.abi_align(ty));
        let (offset, size) = (end.next_multiple_of(align), module.alloc_size(ty));
        end = offset.saturating_add(size);
        if end > LARGEST_SEGMENT {
            return Err(format!(
                "a kernel's arguments are larger than the limit of {LARGEST_SEGMENT} bytes"
            ));
        }
        kernel.kernarg_alignment = kernel.kernarg_alignment.max(align as u32);
        kernel.arguments.push(Argument {
            offset: start + offset as u32,
            size: size as u32,
            ..describe_argument(module, body, id, at, ty)
        });
    }
    kernel.kernarg_size = start + end.next_multiple_of(4) as u32;
    let needs = unit.survey[id].needs;
    let has_lds_argument = kernel
        .arguments
        .iter()
        .any(|argument| argument.pointee_alignment.is_some());
    let is_needed = |kind: &str| match kind {
        "hidden_dynamic_lds_size" => has_lds_argument || unit.lds.size(id).1,
        "hidden_printf_buffer" => !module.metadata.named("llvm.printf.fmts").is_empty(),
        // These chips have registers for the apertures.
        "hidden_private_base" | "hidden_shared_base" => false,
        _ => needs.has_hidden(kind),
    };
    let hidden = if needs.has(Input::HiddenArguments) {
        kernel.add_hidden_arguments(is_needed)
    } else {
        0
    };
    Ok((kernel, hidden))
}
