//! What a target's own intrinsics do, whether or not their declarations say so.

use crate::{Arch, nvptx, spirv};

/// What calling an intrinsic does besides giving its result.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Behaviour {
    /// Nothing; it may run anywhere, any number of times.
    Pure,
    /// It exchanges values with other threads, and touches no memory.
    Exchange,
    /// It reads memory through its pointer arguments.
    Read,
    /// It touches memory through its pointer arguments, and keeps no pointer.
    Update,
}

/// The families of `llvm.nvvm.` intrinsics that only compute, by the first word of the name.
#[rustfmt::skip]
const NVVM_ARITHMETIC: &[&str] = &[
    "add", "bmsk", "ceil", "cos", "d2f", "d2i", "d2ll", "d2ui", "d2ull", "div", "ex2", "f2bf16",
    "f2h", "f2i", "f2ll", "f2tf32", "f2ui", "f2ull", "fabs", "ff2bf16x2", "ff2f16x2", "floor",
    "flo", "fma", "fmax", "fmin", "fns", "fshl", "fshr", "i2d", "i2f", "idp2a", "idp4a", "isspacep",
    "lg2", "ll2d", "ll2f", "lohi", "mul", "mul24", "mulhi", "neg", "prmt", "rcp", "round", "rsqrt",
    "sad", "saturate", "sext", "sin", "sqrt", "trunc", "ui2d", "ui2f", "ull2d", "ull2f", "zext",
];

/// The special registers that change while a thread runs.
const NVVM_VOLATILE_REGISTERS: &[&str] = &["clock", "globaltimer", "pm", "smid", "warpid"];

/// The families of `llvm.amdgcn.` intrinsics that only compute or tell the shape of a launch.
#[rustfmt::skip]
const AMDGCN_PURE: &[&str] = &[
    "alignbyte", "class", "cos", "cvt", "dispatch", "div", "exp2", "fdot2", "fma", "fmed3", "fmul",
    "fract", "frexp", "implicitarg", "kernarg", "ldexp", "log", "mul", "mulhi", "perm", "queue",
    "rcp", "rsq", "sbfe", "sdot2", "sdot4", "sdot8", "sin", "sqrt", "trig", "ubfe", "udot2",
    "udot4", "udot8", "wavefrontsize", "workgroup", "workitem",
];

fn special_register(name: &str) -> Option<&str> {
    name.strip_prefix("llvm.nvvm.read.ptx.sreg.")
}

/// `None` means that only the declaration's attributes can be relied on.
pub fn intrinsic_behaviour(name: &str) -> Option<Behaviour> {
    if let Some(register) = special_register(name) {
        let changes = NVVM_VOLATILE_REGISTERS
            .iter()
            .any(|r| register.starts_with(r));
        return (!changes).then_some(Behaviour::Pure);
    }
    if space_query(name).is_some() {
        return Some(Behaviour::Pure);
    }
    if let Some(rest) = name.strip_prefix("llvm.amdgcn.") {
        return match rest.split('.').next()? {
            "ballot" | "mfma" | "readfirstlane" | "readlane" | "wmma" => Some(Behaviour::Exchange),
            family => AMDGCN_PURE.contains(&family).then_some(Behaviour::Pure),
        };
    }
    match name.strip_prefix("llvm.nvvm.")?.split('.').next()? {
        "shfl" | "vote" | "match" | "redux" | "activemask" | "elect" | "mma" => {
            Some(Behaviour::Exchange)
        }
        "ldg" | "ldu" => Some(Behaviour::Read),
        "atomic" => Some(Behaviour::Update),
        family => NVVM_ARITHMETIC.contains(&family).then_some(Behaviour::Pure),
    }
}

/// The least and greatest result of an intrinsic that reports the shape of a launch.
pub fn intrinsic_range(name: &str) -> Option<(i64, i64)> {
    const MOST_BLOCKS: i64 = i32::MAX as i64;
    if name.starts_with("llvm.amdgcn.workitem.id.") {
        return Some((0, 1023));
    }
    Some(match special_register(name)? {
        "tid.x" | "tid.y" => (0, 1023),
        "tid.z" => (0, 63),
        "ntid.x" | "ntid.y" => (1, 1024),
        "ntid.z" => (1, 64),
        "ctaid.x" => (0, MOST_BLOCKS - 1),
        "ctaid.y" | "ctaid.z" => (0, 65534),
        "nctaid.x" => (1, MOST_BLOCKS),
        "nctaid.y" | "nctaid.z" => (1, 65535),
        "laneid" => (0, 31),
        "warpsize" => (32, 32),
        _ => return None,
    })
}

/// The same within a kernel, whose string attributes `stated` gives.
pub fn launch_range<'a>(
    name: &str,
    stated: impl Fn(&str) -> Option<&'a str>,
) -> Option<(i64, i64)> {
    if name.starts_with("llvm.amdgcn.workitem.id.") {
        let most = stated("amdgpu-flat-work-group-size")?.split_once(',')?.1;
        return Some((
            0,
            i64::from(most.trim().parse::<u16>().ok()?.checked_sub(1)?),
        ));
    }
    let (register, axis) = special_register(name)?.split_once('.')?;
    let axis = ["x", "y", "z"].iter().position(|&name| name == axis)?;
    let sizes = |key| {
        let numbers = stated(key)?
            .split(',')
            .map(|size| size.trim().parse::<u16>().ok().filter(|&size| size > 0));
        numbers
            .map(|size| size.map(i64::from))
            .take(3)
            .collect::<Option<Vec<i64>>>()
    };
    let (least, greatest) = match register {
        "tid" | "ntid" => match sizes("nvvm.reqntid") {
            Some(exact) => exact.get(axis).map_or((1, 1), |&size| (size, size)),
            // Only the product is bounded.
            None => (1, sizes("nvvm.maxntid")?.iter().product()),
        },
        _ => return None,
    };
    Some(if register == "tid" {
        (0, greatest - 1)
    } else {
        (least, greatest)
    })
}

/// An intrinsic that asks which window a flat pointer is in.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum SpaceQuery {
    /// Gives whether the pointer is in this space.
    Test(u32),
    /// Gives the pointer in the space of the result, or null if it is not in that space.
    CastOrNull,
}

pub fn space_query(name: &str) -> Option<SpaceQuery> {
    Some(SpaceQuery::Test(match name {
        "llvm.nvvm.isspacep.global" => nvptx::GLOBAL,
        "llvm.nvvm.isspacep.shared" | "llvm.amdgcn.is.shared" => nvptx::SHARED,
        "llvm.nvvm.isspacep.shared.cluster" => nvptx::CLUSTER,
        "llvm.nvvm.isspacep.const" => nvptx::CONSTANT,
        "llvm.nvvm.isspacep.local" | "llvm.amdgcn.is.private" => nvptx::LOCAL,
        _ => {
            let is_cast = name.starts_with("llvm.spv.generic.cast.to.ptr.explicit");
            return is_cast.then_some(SpaceQuery::CastOrNull);
        }
    }))
}

/// Whether a target's intrinsic takes its first argument, a pointer, in any space.
pub fn rewritable_pointers(name: &str) -> bool {
    let families = [
        "llvm.amdgcn.flat.atomic.fmin",
        "llvm.amdgcn.flat.atomic.fmax",
        "llvm.amdgcn.load.to.lds",
    ];
    families.iter().any(|family| name.starts_with(family))
}

/// Whether an intrinsic takes each lane from its second argument where that of its third has the
/// sign bit set, and else from its first.
pub fn is_blend(name: &[u8]) -> bool {
    let families = [
        "sse41.pblendvb",
        "sse41.blendvp",
        "avx.blendv.p",
        "avx2.pblendvb",
    ];
    (name.strip_prefix(b"llvm.x86.")).is_some_and(|rest| {
        families
            .iter()
            .any(|family| rest.starts_with(family.as_bytes()))
    })
}

impl Arch {
    /// The space that the memory of an alloca is in, whatever its pointer's type says.
    pub fn stack_space(self) -> Option<u32> {
        match self {
            Self::Nvptx | Self::Amdgpu => Some(nvptx::LOCAL),
            Self::SpirvKernel => Some(spirv::FUNCTION),
            _ => None,
        }
    }
}
