//! What a runtime or a driver must know to start a kernel or a shader.

/// What an entry point and everything that it calls need.
#[derive(Clone, Copy, Debug, Default)]
pub struct Resources {
    /// One more than the highest numbered SGPR. `vcc` and the like are added here.
    pub sgprs: u32,
    pub vgprs: u32,
    pub agprs: u32,
    pub uses_vcc: bool,
    /// Whether code sets or reads gfx900's `flat_scratch`.
    pub uses_flat_scratch: bool,
    /// Static LDS, in bytes.
    pub lds_size: u32,
    /// In bytes for each lane.
    pub scratch_size: u32,
    /// Whether the stack may outgrow `scratch_size`.
    pub dynamic_stack: bool,
    pub sgpr_spills: u32,
    pub vgpr_spills: u32,
    pub mode: FloatMode,
}

impl Resources {
    pub fn uses_scratch(&self) -> bool {
        self.scratch_size > 0 || self.dynamic_stack
    }
}

/// Rounding is always to nearest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FloatMode {
    /// Bit 0 keeps subnormal inputs, and bit 1 subnormal results.
    pub denormals_32: u8,
    pub denormals_16_64: u8,
    pub ieee: bool,
    pub dx10_clamp: bool,
}

impl Default for FloatMode {
    fn default() -> FloatMode {
        FloatMode {
            denormals_32: 3,
            denormals_16_64: 3,
            ieee: true,
            dx10_clamp: true,
        }
    }
}

/// What is in registers when a wave starts. The enabled SGPRs come in this order from `s0` on,
/// and on gfx900 the wave's scratch offset follows them if [`Resources::uses_scratch`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Inputs {
    /// Four SGPRs. Not with architected scratch.
    pub private_segment_buffer: bool,
    /// Two SGPRs, like the next four.
    pub dispatch_ptr: bool,
    pub queue_ptr: bool,
    pub kernarg_segment_ptr: bool,
    pub dispatch_id: bool,
    /// Not with architected scratch.
    pub flat_scratch_init: bool,
    /// Unused user SGPRs. gfx1100 in wave32 starts waves wrongly unless the user SGPRs and the
    /// work-group ids are at least 16.
    pub padding: u8,
    pub workgroup_id: [bool; 3],
    /// The last work-item id that is needed: 0 for x, 1 for y and 2 for z.
    pub last_work_item_id: u8,
}

impl Inputs {
    /// The SGPRs before the work-group ids.
    pub fn user_sgprs(&self) -> u32 {
        let pairs = [
            self.dispatch_ptr,
            self.queue_ptr,
            self.kernarg_segment_ptr,
            self.dispatch_id,
            self.flat_scratch_init,
        ];
        4 * u32::from(self.private_segment_buffer)
            + 2 * pairs.map(u32::from).iter().sum::<u32>()
            + u32::from(self.padding)
    }

    /// The same with the work-group ids.
    pub fn given_sgprs(&self) -> u32 {
        self.user_sgprs() + self.workgroup_id.map(u32::from).iter().sum::<u32>()
    }
}

/// The wave size and the work-group processor mode are the module's chip's.
#[derive(Clone, Debug, Default)]
pub struct Kernel {
    pub resources: Resources,
    pub inputs: Inputs,
    /// With the hidden arguments.
    pub kernarg_size: u32,
    pub kernarg_alignment: u32,
    /// Explicit ones, then hidden ones.
    pub arguments: Vec<Argument>,
    pub max_flat_workgroup_size: u32,
    pub required_workgroup_size: Option<[u32; 3]>,
    pub workgroup_size_hint: Option<[u32; 3]>,
    /// `amdgpu-max-num-workgroups`; zero where there is no limit.
    pub max_workgroups: [u32; 3],
    pub uniform_workgroup_size: bool,
    pub vector_type_hint: Option<String>,
    /// The version of OpenCL C, if that is the language.
    pub opencl_version: Option<[u32; 2]>,
}

/// The words are those of AMD's metadata.
#[derive(Clone, Debug, Default)]
pub struct Argument {
    pub name: Option<String>,
    pub type_name: Option<String>,
    pub offset: u32,
    pub size: u32,
    /// Such as `by_value`, `global_buffer`, `dynamic_shared_pointer`, `image` or `sampler`.
    pub value_kind: &'static str,
    /// `global`, `constant`, `local`, `generic`, `private` or `region`.
    pub address_space: Option<&'static str>,
    pub pointee_alignment: Option<u32>,
    /// `read_only`, `write_only` or `read_write`.
    pub access: Option<&'static str>,
    pub actual_access: Option<&'static str>,
    pub is_const: bool,
    pub is_restrict: bool,
    pub is_volatile: bool,
    pub is_pipe: bool,
}

/// The bytes that the hidden arguments take, from the next multiple of 8 after the explicit ones.
pub const HIDDEN_SIZE: u32 = 256;

/// The hidden arguments: their kind, their offset in the block, and their size. The first
/// [`ALWAYS_HIDDEN`] are listed whenever the block is used, and the others where they are needed.
pub const HIDDEN_ARGUMENTS: [(&str, u32, u32); 23] = [
    ("hidden_block_count_x", 0, 4),
    ("hidden_block_count_y", 4, 4),
    ("hidden_block_count_z", 8, 4),
    ("hidden_group_size_x", 12, 2),
    ("hidden_group_size_y", 14, 2),
    ("hidden_group_size_z", 16, 2),
    ("hidden_remainder_x", 18, 2),
    ("hidden_remainder_y", 20, 2),
    ("hidden_remainder_z", 22, 2),
    ("hidden_global_offset_x", 40, 8),
    ("hidden_global_offset_y", 48, 8),
    ("hidden_global_offset_z", 56, 8),
    ("hidden_grid_dims", 64, 2),
    ("hidden_printf_buffer", 72, 8),
    ("hidden_hostcall_buffer", 80, 8),
    ("hidden_multigrid_sync_arg", 88, 8),
    ("hidden_heap_v1", 96, 8),
    ("hidden_default_queue", 104, 8),
    ("hidden_completion_action", 112, 8),
    ("hidden_dynamic_lds_size", 120, 4),
    ("hidden_private_base", 192, 4),
    ("hidden_shared_base", 196, 4),
    ("hidden_queue_ptr", 200, 8),
];
pub const ALWAYS_HIDDEN: usize = 13;

impl Kernel {
    /// Appends the block of hidden arguments after `kernarg_size`, and returns its offset.
    /// `needed` is asked about the kind of each optional one.
    pub fn add_hidden_arguments(&mut self, needed: impl Fn(&str) -> bool) -> u32 {
        let base = self.kernarg_size.next_multiple_of(8);
        for (index, (value_kind, offset, size)) in HIDDEN_ARGUMENTS.into_iter().enumerate() {
            if index < ALWAYS_HIDDEN || needed(value_kind) {
                self.arguments.push(Argument {
                    offset: base + offset,
                    size,
                    value_kind,
                    ..Argument::default()
                });
            }
        }
        self.kernarg_size = base + HIDDEN_SIZE;
        self.kernarg_alignment = self.kernarg_alignment.max(8);
        base
    }
}

/// An entry point of the `amdpal` and `mesa3d` triples.
#[derive(Clone, Copy, Debug)]
pub struct Shader {
    pub stage: Stage,
    pub resources: Resources,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// With the user SGPRs that the compiler itself asks for, and the system values.
    Compute(Inputs),
    /// With `SPI_PS_INPUT_ENA` and `SPI_PS_INPUT_ADDR`.
    Pixel {
        enabled: u32,
        allocated: u32,
    },
    Vertex,
    Geometry,
    Hull,
}
