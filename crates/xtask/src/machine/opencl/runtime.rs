//! The first OpenCL device, through the loader's library.
#![allow(unsafe_code, reason = "calls into a C library")]

use super::{Build, Launch};
use crate::machine::Pointee;
use anyhow::{Context, Result, bail, ensure};
use std::ffi::{CString, c_char, c_void};
use std::ptr::{null, null_mut};

type Handle = *mut c_void;

const ALL_DEVICES: u64 = 0xffff_ffff;
const DEVICE_DESCRIPTIONS: [u32; 2] = [0x102b, 0x102d];
const PROFILING: u64 = 2;
const BUILD_LOG: u32 = 0x1183;
const USE_HOST_POINTER: u64 = 1 | 8;
const RGBA_OF_FLOATS: [u32; 2] = [0x10b5, 0x10de];
const IMAGE_2D: usize = 0x10f1;
const CLAMP_TO_EDGE: u32 = 0x1131;
const NEAREST: u32 = 0x1140;
const START_AND_END: [u32; 2] = [0x1282, 0x1283];

const KEPT_PROGRAMS: usize = 4;
const IMAGE_WIDTH: usize = 128;
const LOCAL_ARGUMENT_SIZE: usize = 32 << 10;
/// As far as a 32-bit index of 16-byte elements reaches.
const MARGIN: usize = 1 << 36;

/// Calls a function by name. Each argument is followed by its C type. With `new`, the function
/// gives a handle and takes a place for its status.
macro_rules! call {
    (@raw $this:expr, $name:ident($($argument:expr => $ty:ty),*) -> $result:ty) => {{
        let function: libloading::Symbol<extern "C" fn($($ty),*) -> $result> =
            // SAFETY: OpenCL never changes a name's signature, and each use spells it.
            unsafe { $this.library.get(concat!(stringify!($name), "\0").as_bytes()) }?;
        function($($argument),*)
    }};
    (new $this:expr, $name:ident($($argument:expr => $ty:ty),*)) => {{
        let mut status = 0;
        let handle = call!(@raw $this, $name($($argument => $ty,)* &mut status => *mut i32) -> Handle);
        ensure!(status == 0, "{} gave OpenCL error {status}", stringify!($name));
        handle
    }};
    ($this:expr, $name:ident($($argument:expr => $ty:ty),*)) => {{
        let status = call!(@raw $this, $name($($argument => $ty),*) -> i32);
        ensure!(status == 0, "{} gave OpenCL error {status}", stringify!($name));
    }};
}

/// A buffer amid untouched zeros, so that a guessed launch that strays does the same every time.
struct Surrounded(*mut u8, usize);

impl Surrounded {
    fn new(bytes: &[u8]) -> Result<Self> {
        let (access, kind) = (
            libc::PROT_READ | libc::PROT_WRITE,
            libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE,
        );
        // SAFETY: this asks for new memory.
        let start = unsafe { libc::mmap(null_mut(), 2 * MARGIN, access, kind, -1, 0) };
        ensure!(
            start != libc::MAP_FAILED,
            "cannot reserve addresses for a buffer"
        );
        let this = Self(start.cast::<u8>().wrapping_add(MARGIN), bytes.len());
        // SAFETY: the destination is inside the new memory.
        unsafe { this.0.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        Ok(this)
    }
}

impl Drop for Surrounded {
    fn drop(&mut self) {
        // SAFETY: this is the memory that `new` asked for, and no kernel is running.
        unsafe { libc::munmap(self.0.wrapping_sub(MARGIN).cast(), 2 * MARGIN) };
    }
}

pub struct Runtime {
    library: libloading::Library,
    device: Handle,
    context: Handle,
    queue: Handle,
    sampler: Handle,
    /// The one in use is last.
    programs: Vec<(Vec<u8>, Build, Handle)>,
}

fn text_of(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes)
        .split('\0')
        .next()
        .unwrap_or_default()
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
}

impl Runtime {
    pub fn open() -> Result<Self> {
        let path = std::env::var_os("FERROCAST_LIBOPENCL").unwrap_or("libOpenCL.so.1".into());
        // SAFETY: loading the loader only sets up its own state.
        let library = unsafe { libloading::Library::new(path) }?;
        let [mut platform, device, context, queue, sampler] = [null_mut(); 5];
        let mut this = Self {
            library,
            device,
            context,
            queue,
            sampler,
            programs: Vec::new(),
        };
        call!(this, clGetPlatformIDs(1 => u32, &mut platform => *mut Handle, null_mut() => Handle));
        call!(this, clGetDeviceIDs(platform => Handle, ALL_DEVICES => u64, 1 => u32, &mut this.device => *mut Handle, null_mut() => Handle));
        this.context = call!(new this, clCreateContext(
            null_mut() => Handle, 1 => u32, &this.device => *const Handle, null_mut() => Handle, null_mut() => Handle
        ));
        this.queue = call!(new this, clCreateCommandQueue(this.context => Handle, this.device => Handle, PROFILING => u64));
        this.sampler = call!(new this, clCreateSampler(this.context => Handle, 0 => u32, CLAMP_TO_EDGE => u32, NEAREST => u32));
        Ok(this)
    }

    pub fn describe(&self) -> Result<String> {
        let mut texts = Vec::new();
        for item in DEVICE_DESCRIPTIONS {
            let mut text = [0; 1024];
            call!(self, clGetDeviceInfo(self.device => Handle, item => u32, text.len() => usize, text.as_mut_ptr() => *mut u8, null_mut() => Handle));
            texts.push(text_of(&text));
        }
        Ok(texts.join(", "))
    }

    pub fn build(&mut self, module: Vec<u8>, how: Build) -> Result<()> {
        if let Some(at) = self
            .programs
            .iter()
            .position(|kept| kept.0 == module && kept.1 == how)
        {
            self.programs[at..].rotate_left(1);
            return Ok(());
        }
        let options = match how {
            Build::Usual => c"-cl-std=CL3.0",
            Build::Exact => c"-cl-std=CL3.0 -cl-fp32-correctly-rounded-divide-sqrt",
            Build::Unoptimized => {
                c"-cl-std=CL3.0 -cl-fp32-correctly-rounded-divide-sqrt -cl-opt-disable"
            }
        };
        let program = call!(new self, clCreateProgramWithIL(self.context => Handle, module.as_ptr() => *const u8, module.len() => usize));
        let status = call!(@raw self, clBuildProgram(
            program => Handle, 1 => u32, &self.device => *const Handle, options.as_ptr() => *const c_char,
            null_mut() => Handle, null_mut() => Handle
        ) -> i32);
        if status != 0 {
            let mut log = vec![0; 1 << 20];
            call!(self, clGetProgramBuildInfo(
                program => Handle, self.device => Handle, BUILD_LOG => u32, log.len() => usize,
                log.as_mut_ptr() => *mut u8, null_mut() => Handle
            ));
            call!(self, clReleaseProgram(program => Handle));
            // The log starts with what went well.
            let log = text_of(&log);
            bail!(
                "{:.400}",
                &log[log.rfind("Exception").or(log.find("error")).unwrap_or(0)..]
            );
        }
        if self.programs.len() == KEPT_PROGRAMS {
            call!(self, clReleaseProgram(self.programs.remove(0).2 => Handle));
        }
        self.programs.push((module, how, program));
        Ok(())
    }

    fn memory_object(&self, host: &Surrounded, is_image: bool) -> Result<Handle> {
        if !is_image {
            return Ok(
                call!(new self, clCreateBuffer(self.context => Handle, USE_HOST_POINTER => u64, host.1 => usize, host.0 => *mut u8)),
            );
        }
        let description = [
            IMAGE_2D,
            IMAGE_WIDTH,
            host.1 / 16 / IMAGE_WIDTH,
            0,
            0,
            0,
            0,
            0,
            0,
        ];
        Ok(call!(new self, clCreateImage(
            self.context => Handle, USE_HOST_POINTER => u64, RGBA_OF_FLOATS.as_ptr() => *const u32,
            description.as_ptr() => *const usize, host.0 => *mut u8
        )))
    }

    /// Leaves the results in `buffers`, and gives the nanoseconds that the kernel took.
    pub fn launch(&self, launch: &Launch, buffers: &mut [Vec<u8>]) -> Result<u64> {
        let (program, name) = (
            self.programs.last().context("nothing is built")?.2,
            CString::new(&*launch.kernel)?,
        );
        let kernel =
            call!(new self, clCreateKernel(program => Handle, name.as_ptr() => *const c_char));
        let hosts = buffers
            .iter()
            .map(|bytes| Surrounded::new(bytes))
            .collect::<Result<Vec<_>>>()?;
        let objects = hosts
            .iter()
            .zip(&launch.images)
            .map(|(host, &is_image)| self.memory_object(host, is_image));
        let objects = objects.collect::<Result<Vec<Handle>>>()?;
        for (index, argument) in (0..).zip(&launch.arguments) {
            let handle =
                |handle: &Handle| (size_of::<Handle>(), std::ptr::from_ref(handle).cast::<u8>());
            let (size, value) = match argument.pointers[..] {
                [] => (argument.bytes.len(), argument.bytes.as_ptr()),
                [(_, Pointee::Buffer(buffer))] => handle(&objects[buffer]),
                [(_, Pointee::Sampler)] => handle(&self.sampler),
                [(_, Pointee::Shared(_))] => (LOCAL_ARGUMENT_SIZE, null()),
                _ => bail!("OpenCL cannot pass pointers inside an argument"),
            };
            call!(self, clSetKernelArg(kernel => Handle, index => u32, size => usize, value => *const u8));
        }
        let (local, mut event) = (launch.threads.map(|count| count as usize), null_mut());
        let start = cpu_time::ProcessTime::now();
        let global = [0, 1, 2].map(|axis| local[axis] * launch.blocks[axis] as usize);
        call!(self, clEnqueueNDRangeKernel(
            self.queue => Handle, kernel => Handle, 3 => u32, null_mut() => Handle, global.as_ptr() => *const usize,
            local.as_ptr() => *const usize, 0 => u32, null_mut() => Handle, &mut event => *mut Handle
        ));
        call!(self, clFinish(self.queue => Handle));
        let computing = start.elapsed().as_nanos() as u64;
        for ((bytes, &object), &is_image) in buffers.iter_mut().zip(&objects).zip(&launch.images) {
            self.read(object, is_image, bytes)?;
        }
        let mut times = [0; 2];
        for (time, item) in times.iter_mut().zip(START_AND_END) {
            call!(self, clGetEventProfilingInfo(event => Handle, item => u32, 8 => usize, time => *mut u64, null_mut() => Handle));
        }
        call!(self, clReleaseEvent(event => Handle));
        call!(self, clReleaseKernel(kernel => Handle));
        for object in objects {
            call!(self, clReleaseMemObject(object => Handle));
        }
        // The clock also runs while other processes do.
        Ok(computing.min(times[1] - times[0]))
    }

    fn read(&self, object: Handle, is_image: bool, bytes: &mut [u8]) -> Result<()> {
        if is_image {
            let (origin, region) = ([0; 3], [IMAGE_WIDTH, bytes.len() / 16 / IMAGE_WIDTH, 1]);
            call!(self, clEnqueueReadImage(
                self.queue => Handle, object => Handle, 1 => u32, origin.as_ptr() => *const usize, region.as_ptr() => *const usize,
                0 => usize, 0 => usize, bytes.as_mut_ptr() => *mut u8, 0 => u32, null_mut() => Handle, null_mut() => Handle
            ));
        } else {
            call!(self, clEnqueueReadBuffer(
                self.queue => Handle, object => Handle, 1 => u32, 0 => usize, bytes.len() => usize,
                bytes.as_mut_ptr() => *mut u8, 0 => u32, null_mut() => Handle, null_mut() => Handle
            ));
        }
        Ok(())
    }
}
