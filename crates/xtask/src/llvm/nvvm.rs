//! NVIDIA's libNVVM, the LLVM that Numba uses, loaded at run time.
#![allow(unsafe_code, reason = "calls into a C library")]

use super::library::{Handle, Text};
use crate::compiler::{Compiled, Job};
use anyhow::{Result, ensure};
use cpu_time::ThreadTime;
use std::ffi::{CString, c_int};
use std::path::Path;
use std::ptr::{null, null_mut};

pub struct Nvvm(libloading::Library);

impl Nvvm {
    pub fn load(path: &Path) -> Result<Self> {
        // SAFETY: its initializers only register options.
        Ok(Self(unsafe { libloading::Library::new(path) }?))
    }

    /// Gives optimized PTX.
    pub fn compile(&self, job: &Job) -> Result<Compiled> {
        let libraries: Result<Vec<_>, _> = job.libraries.iter().map(std::fs::read).collect();
        let chip = CString::new(job.cpu.replace("sm_", "-arch=compute_"))?;
        let (libraries, start, mut program) = (libraries?, ThreadTime::now(), null_mut());
        let mut status = call!(self, nvvmCreateProgram(&mut program => *mut Handle) -> c_int);
        for text in &job.sources {
            status |= call!(self, nvvmAddModuleToProgram(
                program => Handle, text.as_ptr() => *const u8, text.len() => usize, null() => Text
            ) -> c_int);
        }
        for bytes in &libraries {
            status |= call!(self, nvvmLazyAddModuleToProgram(
                program => Handle, bytes.as_ptr() => *const u8, bytes.len() => usize, null() => Text
            ) -> c_int);
        }
        let mut size = 0;
        status |= call!(self, nvvmCompileProgram(program => Handle, 1 => c_int, &chip.as_ptr() => &Text) -> c_int);
        status |= call!(self, nvvmGetCompiledResultSize(program => Handle, &mut size => &mut usize) -> c_int);
        let mut ptx = vec![0; size + 1];
        status |= call!(self, nvvmGetCompiledResult(program => Handle, ptx.as_mut_ptr() => *mut u8) -> c_int);
        let cpu_time = start.elapsed();
        call!(self, nvvmDestroyProgram(&mut program => *mut Handle) -> c_int);
        ensure!(status == 0, "libNVVM refuses it");
        Ok(Compiled {
            text: String::from_utf8(ptx)?.trim_end_matches('\0').into(),
            object: Vec::new(),
            cpu_time,
        })
    }
}
