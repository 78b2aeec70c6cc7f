//! Runs an x86-64 object on this machine, in a child process that is free to crash.
#![allow(unsafe_code, reason = "runs machine code")]

use super::Workload;
use anyhow::{Context, Result, bail, ensure};
use ferrocast_target::x86::Features;
use iced_x86::{CpuidFeature, Decoder, DecoderOptions};
use object::{
    Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget, SectionKind, elf,
};
use std::collections::HashMap;
use std::sync::LazyLock;

/// Seconds of processor time after which a kernel hangs.
const PATIENCE: u64 = 5;
const PAGE: usize = 4096;
/// An address, and then a jump to it.
const STUB: [u8; 16] = [
    0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0x25, 0xf2, 0xff, 0xff, 0xff, 0, 0,
];

/// The extensions that each level adds, as the psABI lists them and the decoder names them.
const LEVELS: [(&str, &[CpuidFeature]); 4] = {
    use CpuidFeature::*;
    [
        (
            "x86-64",
            &[
                INTEL8086,
                INTEL186,
                INTEL286,
                INTEL386,
                INTEL486,
                X64,
                CMOV,
                MULTIBYTENOP,
                PAUSE,
                TSC,
                CLFSH,
                SSE,
                SSE2,
            ],
        ),
        (
            "x86-64-v2",
            &[SSE3, SSSE3, SSE4_1, SSE4_2, POPCNT, CMPXCHG16B],
        ),
        (
            "x86-64-v3",
            &[AVX, AVX2, FMA, F16C, BMI1, BMI2, LZCNT, MOVBE],
        ),
        (
            "x86-64-v4",
            &[AVX512F, AVX512VL, AVX512BW, AVX512DQ, AVX512CD],
        ),
    ]
};

/// The processors between the levels, by the level below and what they add to it.
const BETWEEN: [(&str, usize, &[CpuidFeature]); 3] = {
    use CpuidFeature::*;
    [
        ("core2", 0, &[SSE3, SSSE3]),
        ("penryn", 0, &[SSE3, SSSE3, SSE4_1]),
        ("sandybridge", 1, &[AVX]),
    ]
};

pub fn runs_here(cpu: &str) -> bool {
    Features::of_host()
        .zip(Features::of_cpu(cpu))
        .is_some_and(|(host, wanted)| host.has(wanted))
}

/// Decodes all the code, and finds any instruction that the processor lacks.
pub fn check_features(object: &[u8], cpu: &str) -> Result<()> {
    let own = LEVELS
        .iter()
        .position(|level| level.0 == cpu)
        .map(|level| (cpu, level, &[][..]));
    let (_, level, more) = own
        .or(BETWEEN.into_iter().find(|other| other.0 == cpu))
        .with_context(|| format!("the extensions of `{cpu}` are not listed"))?;
    let has = |feature| {
        more.contains(feature)
            || LEVELS[..=level]
                .iter()
                .any(|level| level.1.contains(feature))
    };
    for section in object::File::parse(object)?
        .sections()
        .filter(|section| section.kind() == SectionKind::Text)
    {
        for inst in Decoder::new(64, section.data()?, DecoderOptions::NONE) {
            ensure!(
                !inst.is_invalid(),
                "there is no instruction at {:#x}",
                inst.ip()
            );
            ensure!(
                inst.cpuid_features().iter().all(has),
                "{cpu} lacks {:?}",
                inst.code()
            );
        }
    }
    Ok(())
}

/// Memory that a child process shares, followed by a page that nothing may touch.
struct Mapping(&'static mut [u8]);

impl Mapping {
    fn new(size: usize) -> Result<Self> {
        let size = size.next_multiple_of(PAGE);
        let (all, shared) = (
            libc::PROT_READ | libc::PROT_WRITE | libc::PROT_EXEC,
            libc::MAP_SHARED | libc::MAP_ANONYMOUS,
        );
        // SAFETY: the pages are new, and are only reached through this value.
        unsafe {
            let start = libc::mmap(std::ptr::null_mut(), size + PAGE, all, shared, -1, 0);
            ensure!(
                start != libc::MAP_FAILED,
                "{}",
                std::io::Error::last_os_error()
            );
            libc::mprotect(start.add(size), PAGE, libc::PROT_NONE);
            Ok(Self(std::slice::from_raw_parts_mut(start.cast(), size)))
        }
    }

    fn address(&self, offset: usize) -> u64 {
        (self.0.as_ptr() as usize + offset) as u64
    }

    fn write(&mut self, offset: usize, bytes: &[u8]) {
        self.0[offset..][..bytes.len()].copy_from_slice(bytes);
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: these are the pages that `new` mapped.
        unsafe { libc::munmap(self.0.as_mut_ptr().cast(), self.0.len() + PAGE) };
    }
}

/// The address of a function of the C library or of the compiler's runtime.
fn outside(name: &str) -> Result<u64> {
    static LIBRARIES: LazyLock<Vec<libloading::Library>> = LazyLock::new(|| {
        // SAFETY: the system's own libraries are safe to load.
        ["libm.so.6", "libgcc_s.so.1"]
            .into_iter()
            .filter_map(|file| unsafe { libloading::Library::new(file) }.ok())
            .collect()
    });
    // SAFETY: only the address is taken.
    let found = LIBRARIES
        .iter()
        .find_map(|library| unsafe { library.get::<*const u8>(name.as_bytes()) }.ok());
    Ok(*found.with_context(|| format!("`{name}` is not defined"))? as u64)
}

/// Whether the code before a displacement is a `mov`, a `test` or one of the eight plain operations,
/// after a REX prefix. Only these may have a relocation that lets a linker rewrite them.
fn may_be_relaxed(code: &[u8]) -> bool {
    matches!(code, [.., 0x40..=0x4f, opcode, _] if matches!(opcode, 0x8b | 0x85) || opcode & !0x38 == 3)
}

/// Links an object in memory, and gives the address of a function.
fn load(object: &[u8], entry: &str) -> Result<(Mapping, u64)> {
    let file = object::File::parse(object)?;
    let (mut starts, mut end) = (HashMap::new(), STUB.len() * (file.symbols().count() + 1));
    for section in file.sections() {
        // Stores near code would have the processor fetch it anew.
        let start = end.next_multiple_of((section.align() as usize).max(
            if section.kind() == SectionKind::Metadata {
                1
            } else {
                PAGE
            },
        ));
        starts.insert(section.index(), start);
        end = start + section.size() as usize;
    }
    let (mut image, mut addresses) = (Mapping::new(end)?, HashMap::new());
    for symbol in file.symbols() {
        let stub = STUB.len() * symbol.index().0;
        let own = symbol
            .section_index()
            .map(|section| image.address(starts[&section]) + symbol.address());
        image.write(stub, &STUB);
        let real = own.map_or_else(|| outside(symbol.name()?), Ok)?;
        image.write(stub, &real.to_le_bytes());
        addresses.insert(
            symbol.index(),
            (
                real,
                own.unwrap_or(image.address(stub + 8)),
                image.address(stub),
            ),
        );
    }
    for section in file.sections() {
        image.write(starts[&section.index()], section.data()?);
        for (offset, relocation) in section.relocations() {
            let (RelocationTarget::Symbol(symbol), RelocationFlags::Elf { r_type }) =
                (relocation.target(), relocation.flags())
            else {
                bail!("a relocation names no symbol")
            };
            let (place, (real, near, slot)) = (
                starts[&section.index()] + offset as usize,
                addresses[&symbol],
            );
            let here = image.address(place);
            let (value, bytes) = match r_type {
                elf::R_X86_64_64 => (real, 8),
                elf::R_X86_64_PC32 | elf::R_X86_64_PLT32 => (near.wrapping_sub(here), 4),
                elf::R_X86_64_REX_GOTPCRELX => {
                    ensure!(
                        may_be_relaxed(&image.0[..place]),
                        "a linker would corrupt the reader of a GOT slot at {offset:#x}"
                    );
                    (slot.wrapping_sub(here), 4)
                }
                _ => bail!("relocation {r_type} is not supported"),
            };
            image.write(
                place,
                &value.wrapping_add_signed(relocation.addend()).to_le_bytes()[..bytes],
            );
        }
    }
    let entry = file
        .symbol_by_name(entry)
        .with_context(|| format!("there is no `{entry}`"))?;
    Ok((image, addresses[&entry.index()].0))
}

/// Calls `kernel(inputs, outputs, word)` once for each thread, and gives the outputs.
pub fn run(object: &[u8], workload: &Workload) -> Result<Vec<u8>> {
    let (_image, entry) = load(object, &workload.kernel)?;
    let [inputs, outputs] = [0, 1].map(|at| &workload.buffers[at].bytes);
    let start = inputs.len().next_multiple_of(PAGE);
    let mut buffers = Mapping::new(start + outputs.len())?;
    buffers.write(0, inputs);
    buffers.write(start, outputs);
    let word = match &workload.arguments[2..] {
        [] => 0,
        [word] => u32::from_le_bytes(word.bytes[..].try_into()?),
        _ => bail!("the kernel has too many parameters"),
    };
    let mut status = 0;
    // SAFETY: only the child runs the code, and it calls nothing that takes a lock.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::setrlimit(
                libc::RLIMIT_CPU,
                &libc::rlimit {
                    rlim_cur: PATIENCE,
                    rlim_max: PATIENCE,
                },
            );
            libc::setrlimit(
                libc::RLIMIT_CORE,
                &libc::rlimit {
                    rlim_cur: 0,
                    rlim_max: 0,
                },
            );
            let kernel: extern "C" fn(u64, u64, u32) = std::mem::transmute(entry as usize);
            (0..workload.grid.threads[0])
                .for_each(|_| kernel(buffers.address(0), buffers.address(start), word));
            libc::_exit(0);
        }
        ensure!(
            child > 0 && libc::waitpid(child, &mut status, 0) == child,
            "{}",
            std::io::Error::last_os_error()
        );
    }
    ensure!(status == 0, "signal {}", libc::WTERMSIG(status));
    let (written, beyond) = buffers.0[start..].split_at(outputs.len());
    ensure!(
        beyond.iter().all(|&byte| byte == 0) && buffers.0.starts_with(inputs),
        "it writes outside its output"
    );
    Ok(written.to_vec())
}
