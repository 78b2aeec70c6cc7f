//! What the HSA runtime reads about each kernel.

use crate::document::Node;
use crate::{Argument, Definition, Function, Kernel, Module, Role};
use ferrocast_gcn::Chip;

pub(crate) fn document(module: &Module) -> Node<'_> {
    let kernels = module
        .symbols
        .iter()
        .filter_map(|symbol| match &symbol.definition {
            Definition::Function(Function {
                role: Role::Kernel(kernel),
                ..
            }) => Some(describe(&module.chip, &symbol.name, kernel)),
            _ => None,
        });
    let formats: Vec<Node> = module.printf_formats.iter().map(Node::text).collect();
    Node::map([
        ("amdhsa.kernels", Some(Node::List(kernels.collect()))),
        (
            "amdhsa.printf",
            (!formats.is_empty()).then_some(Node::List(formats)),
        ),
        ("amdhsa.target", Some(Node::text(module.target()))),
        ("amdhsa.version", Some(Node::numbers(&[1, 2]))),
    ])
}

fn describe<'a>(chip: &Chip, name: &'a [u8], kernel: &'a Kernel) -> Node<'a> {
    let resources = kernel.resources.with_inputs(chip, &kernel.inputs);
    let name = String::from_utf8_lossy(name);
    let number = |number| Some(Node::Number(number));
    let unless_zero = |value| number(value).filter(|_| value != 0);
    let arguments: Vec<Node> = kernel.arguments.iter().map(argument).collect();
    Node::map([
        (
            ".agpr_count",
            number(resources.agprs).filter(|_| chip.agprs > 0),
        ),
        (".args", Some(Node::List(arguments))),
        (".group_segment_fixed_size", number(resources.lds_size)),
        (
            ".kernarg_segment_align",
            number(kernel.kernarg_alignment.max(4)),
        ),
        (".kernarg_segment_size", number(kernel.kernarg_size)),
        (
            ".language",
            kernel.opencl_version.map(|_| Node::text("OpenCL C")),
        ),
        (
            ".language_version",
            kernel.opencl_version.map(|version| Node::numbers(&version)),
        ),
        (
            ".max_flat_workgroup_size",
            number(kernel.max_flat_workgroup_size),
        ),
        (
            ".max_num_workgroups_x",
            unless_zero(kernel.max_workgroups[0]),
        ),
        (
            ".max_num_workgroups_y",
            unless_zero(kernel.max_workgroups[1]),
        ),
        (
            ".max_num_workgroups_z",
            unless_zero(kernel.max_workgroups[2]),
        ),
        (".name", Some(Node::text(name.clone()))),
        (
            ".private_segment_fixed_size",
            number(resources.scratch_size),
        ),
        (
            ".reqd_workgroup_size",
            kernel
                .required_workgroup_size
                .map(|size| Node::numbers(&size)),
        ),
        (".sgpr_count", number(resources.total_sgprs(chip))),
        (".sgpr_spill_count", number(resources.sgpr_spills)),
        (".symbol", Some(Node::text(name + ".kd"))),
        (
            ".uniform_work_group_size",
            unless_zero(kernel.uniform_workgroup_size.into()),
        ),
        (
            ".uses_dynamic_stack",
            Some(Node::Flag(resources.dynamic_stack)),
        ),
        (
            ".vec_type_hint",
            kernel.vector_type_hint.as_ref().map(Node::text),
        ),
        (".vgpr_count", number(resources.total_vgprs())),
        (".vgpr_spill_count", number(resources.vgpr_spills)),
        (".wavefront_size", number(chip.wave_size.into())),
        (
            ".workgroup_processor_mode",
            number((!chip.cu_mode).into()).filter(|_| chip.is_gfx11()),
        ),
        (
            ".workgroup_size_hint",
            kernel.workgroup_size_hint.map(|size| Node::numbers(&size)),
        ),
    ])
}

fn argument(argument: &Argument) -> Node<'_> {
    let if_set = |flag: bool| flag.then_some(Node::Flag(true));
    Node::map([
        (".access", argument.access.map(Node::text)),
        (".actual_access", argument.actual_access.map(Node::text)),
        (".address_space", argument.address_space.map(Node::text)),
        (".is_const", if_set(argument.is_const)),
        (".is_pipe", if_set(argument.is_pipe)),
        (".is_restrict", if_set(argument.is_restrict)),
        (".is_volatile", if_set(argument.is_volatile)),
        (".name", argument.name.as_ref().map(Node::text)),
        (".offset", Some(Node::Number(argument.offset))),
        (
            ".pointee_align",
            argument.pointee_alignment.map(Node::Number),
        ),
        (".size", Some(Node::Number(argument.size))),
        (".type_name", argument.type_name.as_ref().map(Node::text)),
        (".value_kind", Some(Node::text(argument.value_kind))),
    ])
}
