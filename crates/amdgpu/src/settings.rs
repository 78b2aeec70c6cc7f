//! What a function's calling convention and attributes ask for.

use crate::Result;
use crate::unit::Unit;
use ferrocast_gcn::Chip;
use ferrocast_hsaco::{FloatMode, Inputs, Stage};
use ferrocast_ir::{Convention, Diagnostic, GlobalId, Meta, Module};
use smallvec::SmallVec;

const LARGEST_GROUP: u32 = 1024;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Kernel,
    Shader(Stage),
    Callable,
}

pub struct Settings {
    pub kind: Kind,
    /// The most work-items in a group.
    pub group_size: u32,
    pub required_size: Option<[u32; 3]>,
    /// The vector registers that leave room for enough waves, AGPRs included.
    pub vgprs: u32,
    pub mode: FloatMode,
}

pub fn stated_numbers(module: &Module, id: GlobalId, key: &str) -> SmallVec<[u32; 3]> {
    let parts = module
        .string_attribute(id, key)
        .into_iter()
        .flat_map(|text| text.split(','));
    parts.map_while(|part| part.trim().parse().ok()).collect()
}

/// The operands of a function's metadata of this kind.
pub fn attached<'m>(module: &'m Module, id: GlobalId, kind: &str) -> &'m [Meta] {
    let metadata = &module.metadata;
    let node = metadata
        .find_kind(kind.as_bytes())
        .and_then(|kind| metadata.attachment(module[id].attachments, kind));
    node.and_then(|node| metadata.as_tuple(node))
        .unwrap_or_default()
}

pub fn numbers<const N: usize>(module: &Module, nodes: &[Meta]) -> Option<[u32; N]> {
    let number =
        |&node: &Meta| u32::try_from(module.as_int(module.metadata.as_const(node)?.into())?).ok();
    nodes
        .iter()
        .map(number)
        .collect::<Option<Vec<u32>>>()?
        .try_into()
        .ok()
}

pub fn group_size(module: &Module, id: GlobalId) -> u32 {
    let most = stated_numbers(module, id, "amdgpu-flat-work-group-size")
        .get(1)
        .copied();
    most.filter(|size| (1..=LARGEST_GROUP).contains(size))
        .unwrap_or(LARGEST_GROUP)
}

/// `None` for a convention that AMDGPU lacks or that is not supported.
pub fn kind(convention: Convention) -> Option<Kind> {
    Some(Kind::Shader(match convention.0 {
        0 | 8 | 9 => return Some(Kind::Callable),
        76 | 91 => return Some(Kind::Kernel),
        87 => Stage::Vertex,
        88 => Stage::Geometry,
        89 => Stage::Pixel {
            enabled: 0,
            allocated: 0,
        },
        90 => Stage::Compute(Inputs::default()),
        93 => Stage::Hull,
        _ => return None,
    }))
}

pub fn vgprs_for(chip: &Chip, group_size: u32, wanted_waves: u32) -> u32 {
    let simds = if chip.is_gfx11() && chip.cu_mode {
        2
    } else {
        4
    };
    let waves = group_size.div_ceil(chip.wave_size.into()).div_ceil(simds);
    let waves = waves.max(wanted_waves.min(chip.waves_per_simd.into()));
    let granule = u32::from(chip.vgpr_granule);
    (u32::from(chip.vgprs_per_simd) / waves / granule * granule)
        .min((chip.vgprs + chip.agprs).into())
}

/// The mode bits for a `denormal-fp-math` value, which names results first.
fn denormals(text: &str) -> u8 {
    let (results, inputs) = text.split_once(',').unwrap_or((text, text));
    let keeps = |mode: &str| u8::from(mode != "preserve-sign");
    keeps(inputs) | keeps(results) << 1
}

impl Settings {
    pub fn new(module: &Module, id: GlobalId, unit: &Unit) -> Result<Self> {
        let convention = module[id].function().expect("a function").convention;
        let Some(kind) = kind(convention) else {
            let message = format!(
                "calling convention {} is not supported on AMDGPU",
                convention.0
            );
            return Err(Diagnostic::new(module[id].origin, message));
        };
        let group_size = match kind {
            Kind::Callable if module[id].linkage.is_local() => unit.survey.largest_group,
            Kind::Shader(stage) if !matches!(stage, Stage::Compute(_)) => {
                unit.chip.wave_size.into()
            }
            _ => group_size(module, id),
        };
        let waves = stated_numbers(module, id, "amdgpu-waves-per-eu")
            .first()
            .copied();
        let waves = waves.filter(|_| kind != Kind::Callable && !unit.survey[id].makes_calls());
        let wide = module
            .string_attribute(id, "denormal-fp-math")
            .map_or(3, denormals);
        let flag = |key, default| {
            module
                .string_attribute(id, key)
                .map_or(default, |text| text == "true")
        };
        Ok(Self {
            kind,
            group_size,
            required_size: numbers(module, attached(module, id, "reqd_work_group_size")),
            vgprs: vgprs_for(&unit.chip, group_size, waves.unwrap_or(1)),
            mode: FloatMode {
                denormals_32: module
                    .string_attribute(id, "denormal-fp-math-f32")
                    .map_or(wide, denormals),
                denormals_16_64: wide,
                ieee: flag("amdgpu-ieee", !matches!(kind, Kind::Shader(_))),
                dx10_clamp: flag("amdgpu-dx10-clamp", true),
            },
        })
    }
}
