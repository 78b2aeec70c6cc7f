//! The CUDA driver, loaded at run time.
#![allow(unsafe_code, reason = "calls into a C library")]

use super::Launch;
use anyhow::{Context, Result, ensure};
use std::ffi::{CString, c_char, c_int, c_void};
use std::ptr::null_mut;

const COMPUTE_CAPABILITY: [c_int; 2] = [75, 76];
const MOST_DYNAMIC_SHARED: c_int = 8;
const ERROR_LOG_AND_SIZE: [c_int; 2] = [5, 6];
const STACK_SIZE: c_int = 0;
/// The driver cannot work out what recursion needs, and gives a thread 1 KB.
const STACK_BYTES: usize = 4 << 10;

type Handle = *mut c_void;

/// Calls a function of the driver by name. Each argument is followed by its C type.
macro_rules! call {
    ($this:expr, $name:ident($($argument:expr => $ty:ty),*)) => {{
        let function: libloading::Symbol<extern "C" fn($($ty),*) -> c_int> =
            // SAFETY: the driver never changes a name's signature, and each use spells it.
            unsafe { $this.library.get(concat!(stringify!($name), "\0").as_bytes()) }?;
        let status = function($($argument),*);
        ensure!(status == 0, "{} gave CUDA error {status}", stringify!($name));
    }};
}

pub struct Driver {
    library: libloading::Library,
    /// Of the first GPU: 80 for `sm_80`.
    pub capability: c_int,
    module: Handle,
}

impl Driver {
    pub fn open() -> Result<Self> {
        // SAFETY: loading the driver only sets up its own state.
        let library = unsafe { libloading::Library::new("libcuda.so.1") };
        let mut driver = Self {
            library: library.context("the CUDA driver is missing")?,
            capability: 0,
            module: null_mut(),
        };
        driver.find_device()?;
        Ok(driver)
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
        call!(self, cuCtxSetLimit(STACK_SIZE => c_int, STACK_BYTES => usize));
        Ok(())
    }

    pub fn load(&mut self, ptx: Vec<u8>) -> Result<()> {
        let (text, mut log) = (CString::new(ptx)?, [0u8; 1024]);
        let mut values = [log.as_mut_ptr() as usize, log.len()];
        let mut load = || {
            call!(self, cuModuleLoadDataEx(
                &mut self.module => *mut Handle, text.as_ptr() => *const c_char, 2 => u32,
                ERROR_LOG_AND_SIZE.as_ptr() => *const c_int, values.as_mut_ptr() => *mut usize
            ));
            Ok(())
        };
        load().with_context(|| {
            String::from_utf8_lossy(&log)
                .trim_end_matches('\0')
                .replace('\n', " ")
        })
    }

    /// Launches a kernel of the loaded module `count` times, and gives the least nanoseconds.
    /// The buffers become what the first launch leaves.
    pub fn run(&self, launch: &Launch, count: u32, buffers: &mut [Vec<u8>]) -> Result<u64> {
        let (name, mut kernel) = (CString::new(&*launch.kernel)?, null_mut());
        call!(self, cuModuleGetFunction(&mut kernel => *mut Handle, self.module => Handle, name.as_ptr() => *const c_char));
        let shared = launch.dynamic_shared as c_int;
        call!(self, cuFuncSetAttribute(kernel => Handle, MOST_DYNAMIC_SHARED => c_int, shared => c_int));
        let (inputs, mut addresses) = (buffers.to_vec(), vec![0; buffers.len()]);
        for (address, bytes) in addresses.iter_mut().zip(&inputs) {
            call!(self, cuMemAlloc_v2(address => *mut u64, bytes.len().max(1) => usize));
        }
        let mut least = self.launch(kernel, launch, &inputs, &addresses)?;
        for (bytes, &address) in buffers.iter_mut().zip(&addresses) {
            call!(self, cuMemcpyDtoH_v2(bytes.as_mut_ptr() => *mut u8, address => u64, bytes.len() => usize));
        }
        for _ in 1..count {
            least = least.min(self.launch(kernel, launch, &inputs, &addresses)?);
        }
        for address in addresses {
            call!(self, cuMemFree_v2(address => u64));
        }
        call!(self, cuModuleUnload(self.module => Handle));
        Ok(least)
    }

    /// Fills the buffers and runs the kernel once. Gives the nanoseconds that it took.
    fn launch(
        &self,
        kernel: Handle,
        launch: &Launch,
        inputs: &[Vec<u8>],
        addresses: &[u64],
    ) -> Result<u64> {
        for (bytes, &address) in inputs.iter().zip(addresses) {
            call!(self, cuMemcpyHtoD_v2(address => u64, bytes.as_ptr() => *const u8, bytes.len() => usize));
        }
        let arguments: Vec<_> = launch
            .arguments
            .iter()
            .map(|argument| argument.resolved(addresses, 0))
            .collect();
        let pointers: Vec<*const u8> = arguments.iter().map(Vec::as_ptr).collect();
        let ([columns, rows, layers], [x, y, z]) = (launch.blocks, launch.threads);
        let (mut start, mut end, stream, mut milliseconds) =
            (null_mut(), null_mut(), null_mut(), 0.0);
        call!(self, cuEventCreate(&mut start => *mut Handle, 0 => u32));
        call!(self, cuEventCreate(&mut end => *mut Handle, 0 => u32));
        call!(self, cuEventRecord(start => Handle, stream => Handle));
        call!(self, cuLaunchKernel(
            kernel => Handle, columns => u32, rows => u32, layers => u32, x => u32, y => u32, z => u32,
            launch.dynamic_shared => u32, stream => Handle,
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
