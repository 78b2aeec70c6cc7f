//! What a triple says about the consumer of a module.

use ferrocast_ir::Module;

/// The minor version for a triple that names none.
const USUAL_VERSION: u32 = 4;

#[derive(Clone, Copy)]
pub struct Environment {
    pub pointer_bits: u32,
    /// The minor version: 4 for SPIR-V 1.4.
    pub version: u32,
}

impl Environment {
    pub fn of(module: &Module) -> Result<Self, String> {
        let triple = &module.triple;
        let arch = triple.split('-').next().unwrap_or_default();
        let (pointer_bits, suffix) = match arch {
            "spir" => (32, ""),
            "spir64" => (64, ""),
            _ if let Some(suffix) = arch.strip_prefix("spirv32") => (32, suffix),
            _ => (64, arch.trim_start_matches("spirv64")),
        };
        let version = match suffix.as_bytes() {
            [] => USUAL_VERSION,
            [b'v', b'1', b'.', minor @ b'0'..=b'6'] => u32::from(minor - b'0'),
            _ => {
                return Err(format!(
                    "`{triple}` names no SPIR-V version from 1.0 to 1.6"
                ));
            }
        };
        if triple.contains("-vulkan") {
            return Err(format!(
                "`{triple}` is for Vulkan shaders, which are not supported"
            ));
        }
        let fits = |space| {
            let pointer = module.layout.pointer(space);
            pointer.bits == pointer_bits && pointer.index_bits == pointer_bits
        };
        if module.layout.big_endian || !(0..=6).all(fits) {
            return Err(format!(
                "`{triple}` needs a little-endian data layout with {pointer_bits}-bit pointers"
            ));
        }
        Ok(Self {
            pointer_bits,
            version,
        })
    }
}
