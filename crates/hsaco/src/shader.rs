//! The register values that graphics drivers take from a compiler: PAL's metadata and Mesa's list.

use crate::document::Node;
use crate::{Definition, Module, Role, Shader, Stage};
use ferrocast_gcn::Chip;

/// Register numbers, which Mesa multiplies by four. `RSRC2` follows each stage's `RSRC1`.
const DISPATCH_INITIATOR: u32 = 0x2e00;
const COMPUTE_TMPRING_SIZE: u32 = 0x2e18;
const PS_INPUT_ENA: u32 = 0xa1b3;
const PS_INPUT_ADDR: u32 = 0xa1b4;
const PS_IN_CONTROL: u32 = 0xa1b6;
const SPI_TMPRING_SIZE: u32 = 0xa1ba;
const SHADER_STAGES_EN: u32 = 0xa2d5;
/// Not registers: Mesa reads statistics under these numbers.
const SPILLED_SGPRS: u32 = 1;
const SPILLED_VGPRS: u32 = 2;

struct StageFacts {
    key: &'static str,
    rsrc1: u32,
    /// gfx11's bits in it, for loads that return in order and for work-group processor mode.
    ordered: u32,
    wgp: u32,
    /// The register and the bit that ask for waves of 32 lanes.
    wave32: (u32, u32),
}

fn facts(stage: Stage) -> StageFacts {
    let (key, rsrc1, ordered, wgp, wave32) = match stage {
        Stage::Compute(_) => (
            ".cs",
            0x2e12,
            3 << 30,
            1 << 29,
            (DISPATCH_INITIATOR, 1 << 15),
        ),
        Stage::Geometry => (".gs", 0x2c8a, 1 << 25, 1 << 27, (SHADER_STAGES_EN, 1 << 22)),
        Stage::Hull => (".hs", 0x2d0a, 1 << 24, 1 << 26, (SHADER_STAGES_EN, 1 << 21)),
        Stage::Pixel { .. } => (".ps", 0x2c0a, 1 << 25, 0, (PS_IN_CONTROL, 1 << 15)),
        Stage::Vertex => (".vs", 0x2c4a, 1 << 27, 0, (SHADER_STAGES_EN, 1 << 23)),
    };
    StageFacts {
        key,
        rsrc1,
        ordered,
        wgp,
        wave32,
    }
}

/// Away from HSA, a kernel is a compute shader.
fn shaders(module: &Module) -> impl Iterator<Item = (&[u8], Shader)> {
    module.symbols.iter().filter_map(|symbol| {
        let Definition::Function(function) = &symbol.definition else {
            return None;
        };
        let mut shader = match &function.role {
            Role::Callable => return None,
            Role::Kernel(kernel) => Shader {
                stage: Stage::Compute(kernel.inputs),
                resources: kernel.resources,
            },
            Role::Shader(shader) => **shader,
        };
        if let Stage::Compute(inputs) = shader.stage {
            shader.resources = shader.resources.with_inputs(&module.chip, &inputs);
        }
        Some((symbol.name.as_slice(), shader))
    })
}

fn rsrc2(chip: &Chip, shader: &Shader) -> u32 {
    let resources = &shader.resources;
    match shader.stage {
        Stage::Compute(inputs) => {
            resources.compute_rsrc2(&inputs) | resources.lds_size.div_ceil(512) << 15
        }
        Stage::Pixel { .. } => {
            resources
                .lds_size
                .div_ceil(if chip.is_gfx11() { 1024 } else { 512 })
                << 8
        }
        _ => 0,
    }
}

fn pixel_inputs(stage: Stage) -> Vec<(u32, u32)> {
    match stage {
        Stage::Pixel { enabled, allocated } => {
            vec![(PS_INPUT_ENA, enabled), (PS_INPUT_ADDR, allocated)]
        }
        _ => Vec::new(),
    }
}

/// The words of the `.AMDGPU.config` section.
pub(crate) fn mesa_config(module: &Module) -> Vec<u32> {
    let (chip, mut registers) = (&module.chip, Vec::new());
    for (_, shader) in shaders(module) {
        let (resources, first) = (&shader.resources, facts(shader.stage).rsrc1);
        let block = if chip.is_gfx11() { 256 } else { 1024 };
        let ring = (resources.scratch_size * u32::from(chip.wave_size)).div_ceil(block) << 12;
        let second = (first + 1, rsrc2(chip, &shader));
        if let Stage::Compute(_) = shader.stage {
            registers.extend([
                (first, resources.compute_rsrc1(chip)),
                second,
                (COMPUTE_TMPRING_SIZE, ring),
            ]);
        } else {
            registers.extend([
                (first, resources.register_blocks(chip)),
                (SPI_TMPRING_SIZE, ring),
            ]);
        }
        if let Stage::Pixel { .. } = shader.stage {
            registers.push(second);
        }
        registers.extend(pixel_inputs(shader.stage));
        registers.extend([
            (SPILLED_SGPRS, resources.sgpr_spills),
            (SPILLED_VGPRS, resources.vgpr_spills),
        ]);
    }
    registers
        .into_iter()
        .flat_map(|(register, value)| [4 * register, value])
        .collect()
}

/// A pipeline has one shader for each stage. Of several, the last is described.
pub(crate) fn pal_document(module: &Module) -> Node<'_> {
    let (chip, mut stages, mut registers) = (&module.chip, Vec::new(), Vec::<(u32, u32)>::new());
    for key in [".cs", ".gs", ".hs", ".ps", ".vs"] {
        let last = shaders(module)
            .filter(|(_, shader)| facts(shader.stage).key == key)
            .last();
        let Some((name, shader)) = last else {
            continue;
        };
        let (resources, facts) = (&shader.resources, facts(shader.stage));
        let modes = match (chip.is_gfx11(), chip.cu_mode) {
            (false, _) => 0,
            (true, true) => facts.ordered,
            (true, false) => facts.ordered | facts.wgp,
        };
        let mut own = pixel_inputs(shader.stage);
        own.push((facts.rsrc1, resources.rsrc1(chip) | modes));
        own.push((
            facts.rsrc1 + 1,
            rsrc2(chip, &shader) | u32::from(resources.uses_scratch()),
        ));
        own.extend((chip.wave_size == 32).then_some(facts.wave32));
        for (register, value) in own {
            match registers.binary_search_by_key(&register, |entry| entry.0) {
                Ok(index) => registers[index].1 |= value,
                Err(index) => registers.insert(index, (register, value)),
            }
        }
        let stage = vec![
            (
                ".entry_point",
                Node::text(format!("_amdgpu_{}_main", &key[1..])),
            ),
            (
                ".entry_point_symbol",
                Node::Text(String::from_utf8_lossy(name)),
            ),
            (
                ".scratch_memory_size",
                Node::Number(resources.scratch_size.next_multiple_of(16)),
            ),
            (
                ".sgpr_count",
                Node::Number(resources.total_sgprs(chip).max(1)),
            ),
            (".vgpr_count", Node::Number(resources.total_vgprs().max(1))),
        ];
        stages.push((key, Node::Map(stage)));
    }
    let pipeline = vec![
        (".hardware_stages", Node::Map(stages)),
        (".registers", Node::Registers(registers)),
    ];
    Node::Map(vec![(
        "amdpal.pipelines",
        Node::List(vec![Node::Map(pipeline)]),
    )])
}
