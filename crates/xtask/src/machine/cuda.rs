//! Runs PTX on a GPU, through the CUDA driver loaded at run time.
#![allow(unsafe_code, reason = "calls into a C library")]

use super::{Run, Workload};
use anyhow::{Context, Result, ensure};
use ferrocast_target::nvptx;
use std::ffi::{CString, c_char, c_int, c_void};
use std::ptr::null_mut;

const DRIVER: &str = if cfg!(windows) {
    "nvcuda.dll"
} else {
    "libcuda.so.1"
};
const COMPUTE_CAPABILITY: [c_int; 2] = [75, 76];
const MOST_DYNAMIC_SHARED: c_int = 8;

type Handle = *mut c_void;

/// Calls a function of the driver by name. Each argument is followed by its C type.
macro_rules! call {
    ($this:expr, $name:ident($($argument:expr => $ty:ty),*)) => {{
        let function: libloading::Symbol<extern "C" fn($($ty),*) -> c_int> =
            // SAFETY: the driver never changes a name's signature, and each use spells it.
            unsafe { $this.driver.get(concat!(stringify!($name), "\0").as_bytes()) }?;
        let status = function($($argument),*);
        ensure!(status == 0, "{} gave CUDA error {status}", stringify!($name));
    }};
}

/// The first GPU, for use on one thread.
pub struct Gpu {
    driver: libloading::Library,
    /// 80 for `sm_80`.
    capability: c_int,
}

impl Gpu {
    pub fn open() -> Result<Self> {
        // SAFETY: loading the driver only sets up its own state.
        let driver = unsafe { libloading::Library::new(DRIVER) };
        let mut gpu = Self {
            driver: driver.context("no GPU: the CUDA driver is missing")?,
            capability: 0,
        };
        gpu.find_device().context("no GPU")?;
        Ok(gpu)
    }

    fn find_device(&mut self) -> Result<()> {
        call!(self, cuInit(0 => u32));
        let (mut device, mut context) = (0, null_mut());
        call!(self, cuDeviceGet(&mut device => *mut c_int, 0 => c_int));
        for attribute in COMPUTE_CAPABILITY {
            let mut digit = 0;
            call!(self, cuDeviceGetAttribute(&mut digit => *mut c_int, attribute => c_int, device => c_int));
            self.capability = 10 * self.capability + digit;
        }
        call!(self, cuDevicePrimaryCtxRetain(&mut context => *mut Handle, device => c_int));
        call!(self, cuCtxSetCurrent(context => Handle));
        Ok(())
    }

    pub fn runs(&self, cpu: &str) -> bool {
        let wanted = cpu
            .trim_matches(|c: char| !c.is_ascii_digit())
            .parse::<c_int>();
        wanted.is_ok_and(|wanted| {
            wanted == self.capability || wanted < self.capability && !cpu.ends_with('a')
        })
    }

    /// Why this GPU cannot run a workload that is compiled for `cpu`, if it cannot.
    pub fn obstacle(&self, cpu: &str, workload: &Workload) -> Option<String> {
        if !self.runs(cpu) {
            return Some(format!("the GPU is sm_{}", self.capability));
        }
        let has_constants = workload
            .buffers
            .iter()
            .any(|buffer| buffer.space == nvptx::CONSTANT);
        has_constants.then(|| "CUDA has no buffers in constant memory".to_owned())
    }

    /// The cost is that of the fastest of `launches`. A faulting kernel spoils all later runs.
    pub fn run(&self, ptx: &str, workload: &Workload, launches: u32) -> Result<Run> {
        let (text, name) = (CString::new(ptx)?, CString::new(&*workload.kernel)?);
        let (mut module, mut kernel) = (null_mut(), null_mut());
        call!(self, cuModuleLoadData(&mut module => *mut Handle, text.as_ptr() => *const c_char));
        call!(self, cuModuleGetFunction(&mut kernel => *mut Handle, module => Handle, name.as_ptr() => *const c_char));
        let shared = workload.grid.dynamic_shared as c_int;
        call!(self, cuFuncSetAttribute(kernel => Handle, MOST_DYNAMIC_SHARED => c_int, shared => c_int));
        let mut addresses = vec![0; workload.buffers.len()];
        for (address, buffer) in addresses.iter_mut().zip(&workload.buffers) {
            call!(self, cuMemAlloc_v2(address => *mut u64, buffer.bytes.len() => usize));
        }
        // Module variables keep their values, so only the first launch gives the results.
        let mut cost = self.launch(kernel, workload, &addresses)?;
        let mut buffers: Vec<_> = workload
            .buffers
            .iter()
            .map(|buffer| buffer.bytes.clone())
            .collect();
        for (bytes, &address) in buffers.iter_mut().zip(&addresses) {
            call!(self, cuMemcpyDtoH_v2(bytes.as_mut_ptr() => *mut u8, address => u64, bytes.len() => usize));
        }
        for _ in 1..launches {
            cost = cost.min(self.launch(kernel, workload, &addresses)?);
        }
        for address in addresses {
            call!(self, cuMemFree_v2(address => u64));
        }
        call!(self, cuModuleUnload(module => Handle));
        Ok(Run {
            buffers,
            printed: Vec::new(),
            cost,
        })
    }

    /// Fills the buffers and runs the kernel once. Gives the nanoseconds that it took.
    fn launch(&self, kernel: Handle, workload: &Workload, addresses: &[u64]) -> Result<u64> {
        for (buffer, &address) in workload.buffers.iter().zip(addresses) {
            let bytes = &buffer.bytes;
            call!(self, cuMemcpyHtoD_v2(address => u64, bytes.as_ptr() => *const u8, bytes.len() => usize));
        }
        let arguments: Vec<_> = workload
            .arguments
            .iter()
            .map(|argument| argument.resolved(addresses, 0))
            .collect();
        let pointers: Vec<*const u8> = arguments.iter().map(Vec::as_ptr).collect();
        let ([columns, rows, layers], [x, y, z]) = (workload.grid.blocks, workload.grid.threads);
        let (mut start, mut end, stream, mut milliseconds) =
            (null_mut(), null_mut(), null_mut(), 0.0);
        call!(self, cuEventCreate(&mut start => *mut Handle, 0 => u32));
        call!(self, cuEventCreate(&mut end => *mut Handle, 0 => u32));
        call!(self, cuEventRecord(start => Handle, stream => Handle));
        call!(self, cuLaunchKernel(
            kernel => Handle, columns => u32, rows => u32, layers => u32, x => u32, y => u32, z => u32,
            workload.grid.dynamic_shared => u32, stream => Handle,
            pointers.as_ptr() => *const *const u8, null_mut() => Handle
        ));
        call!(self, cuEventRecord(end => Handle, stream => Handle));
        call!(self, cuCtxSynchronize());
        call!(self, cuEventElapsedTime(&mut milliseconds => *mut f32, start => Handle, end => Handle));
        call!(self, cuEventDestroy_v2(start => Handle));
        call!(self, cuEventDestroy_v2(end => Handle));
        Ok((milliseconds * 1e6) as u64)
    }
}
