//! LLVM's C interface, loaded at run time and driven as a JIT front end drives it.
#![allow(unsafe_code, reason = "calls into a C library")]

use crate::compiler::{Compiled, Job, Product};
use crate::target::Target;
use anyhow::{Context, Result, bail, ensure};
use cpu_time::ThreadTime;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::ptr::{null, null_mut};

pub const VARIABLE: &str = "FERROCAST_LIBLLVM";
const VERSION: u32 = 22;
const EXTERNAL_LINKAGE: c_int = 0;
const LINK_ONCE_ODR_LINKAGE: c_int = 3;
const INTERNAL_LINKAGE: c_int = 8;
const AGGRESSIVE_CODE: c_int = 3;
const ASSEMBLY_FILE: c_int = 0;
const OBJECT_FILE: c_int = 1;

pub type Handle = *mut c_void;
pub type Text = *const c_char;

pub fn path() -> Result<PathBuf> {
    if let Some(path) = std::env::var_os(VARIABLE) {
        return Ok(path.into());
    }
    let names = [format!("llvm-config-{VERSION}"), "llvm-config".to_owned()];
    let answer = names
        .iter()
        .find_map(|name| Command::new(name).arg("--libfiles").output().ok());
    let answer = answer.with_context(|| {
        format!("LLVM {VERSION} is missing: put its `llvm-config` on PATH, or set {VARIABLE}")
    })?;
    Ok(String::from_utf8(answer.stdout)?.trim().into())
}

fn text_of(text: Text) -> String {
    // SAFETY: callers pass what LLVM gave them as a C string.
    unsafe { CStr::from_ptr(text) }
        .to_string_lossy()
        .into_owned()
}

/// LLVM writes a relocatable object, which only its linker makes loadable.
fn link_code_object(object: &[u8]) -> Result<Vec<u8>> {
    let start = |name: &str| {
        let mut command = Command::new(name);
        command.args(["-shared", "--threads=1", "/dev/stdin", "-o", "-"]);
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
    };
    let linker = start(&format!("ld.lld-{VERSION}")).or_else(|_| start("ld.lld"));
    let mut linker = linker.context("`ld.lld` is not on PATH")?;
    linker
        .stdin
        .take()
        .expect("it is piped")
        .write_all(object)?;
    let output = linker.wait_with_output()?;
    ensure!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(output.stdout)
}

pub struct Library(libloading::Library);

impl Library {
    pub fn load(short_pointers: bool) -> Result<Self> {
        // SAFETY: LLVM's initializers only register options.
        let this = Self(unsafe { libloading::Library::new(path()?) }?);
        let mut major = 0;
        call!(this, LLVMGetVersion(&mut major => *mut u32, null_mut() => Handle, null_mut() => Handle));
        ensure!(major == VERSION, "found LLVM {major}, not {VERSION}");
        call!(this, LLVMInitializeNVPTXTargetInfo());
        call!(this, LLVMInitializeNVPTXTarget());
        call!(this, LLVMInitializeNVPTXTargetMC());
        call!(this, LLVMInitializeNVPTXAsmPrinter());
        call!(this, LLVMInitializeAMDGPUTargetInfo());
        call!(this, LLVMInitializeAMDGPUTarget());
        call!(this, LLVMInitializeAMDGPUTargetMC());
        call!(this, LLVMInitializeAMDGPUAsmPrinter());
        call!(this, LLVMInitializeAMDGPUAsmParser());
        call!(this, LLVMInitializeSPIRVTargetInfo());
        call!(this, LLVMInitializeSPIRVTarget());
        call!(this, LLVMInitializeSPIRVTargetMC());
        call!(this, LLVMInitializeSPIRVAsmPrinter());
        call!(this, LLVMInitializeX86TargetInfo());
        call!(this, LLVMInitializeX86Target());
        call!(this, LLVMInitializeX86TargetMC());
        call!(this, LLVMInitializeX86AsmPrinter());
        call!(this, LLVMInitializeX86AsmParser());
        if short_pointers {
            let words = [c"llvm".as_ptr(), c"-nvptx-short-ptr".as_ptr()];
            call!(this, LLVMParseCommandLineOptions(2 => c_int, words.as_ptr() => *const Text, null() => Text));
        }
        Ok(this)
    }

    pub fn compile(&self, job: &Job, product: Product) -> Result<Compiled> {
        let libraries = job
            .libraries
            .iter()
            .map(std::fs::read)
            .collect::<Result<Vec<_>, _>>()?;
        let start = ThreadTime::now();
        let context = call!(self, LLVMContextCreate() -> Handle);
        let text = if product == Product::Nothing {
            let read = |source: &String| self.read_text(context, source).map(drop);
            job.sources.iter().try_for_each(read).map(|()| Vec::new())
        } else {
            let machine = self.machine(job, product)?;
            let module = self.link(context, machine, job, &libraries);
            let text =
                module.and_then(|module| self.finish(module, machine, job.target(), product));
            call!(self, LLVMDisposeTargetMachine(machine => Handle));
            text
        };
        let cpu_time = start.elapsed();
        call!(self, LLVMContextDispose(context => Handle));
        let is_code = matches!(product, Product::PlainCode | Product::OptimizedCode);
        let (text, object) = match job.target() {
            Target::X86 if is_code => (String::new(), text?),
            Target::Amdgpu if is_code => (String::new(), link_code_object(&text?)?),
            Target::Spirv if is_code => (String::new(), text?),
            _ => (String::from_utf8(text?)?, Vec::new()),
        };
        Ok(Compiled {
            text,
            object,
            cpu_time,
        })
    }

    fn machine(&self, job: &Job, product: Product) -> Result<Handle> {
        let [triple, cpu, features] =
            [&job.triple, &job.cpu, &job.features].map(|text| CString::new(&**text));
        let (triple, cpu, features) = (triple?, cpu?, features?);
        let (mut target, mut message) = (null_mut(), null());
        let failed = call!(self, LLVMGetTargetFromTriple(
            triple.as_ptr() => Text, &mut target => *mut Handle, &mut message => *mut Text
        ) -> c_int);
        ensure!(failed == 0, "{}", text_of(message));
        let level = if product == Product::PlainCode {
            0
        } else {
            AGGRESSIVE_CODE
        };
        Ok(call!(self, LLVMCreateTargetMachine(
            target => Handle, triple.as_ptr() => Text, cpu.as_ptr() => Text,
            features.as_ptr() => Text, level => c_int, 0 => c_int, 0 => c_int
        ) -> Handle))
    }

    fn read_text(&self, context: Handle, source: &str) -> Result<Handle> {
        let buffer = call!(self, LLVMCreateMemoryBufferWithMemoryRangeCopy(
            source.as_ptr() => *const u8, source.len() => usize, c"input".as_ptr() => Text
        ) -> Handle);
        let (mut module, mut message) = (null_mut(), null());
        let failed = call!(self, LLVMParseIRInContext2(
            context => Handle, buffer => Handle, &mut module => *mut Handle, &mut message => *mut Text
        ) -> c_int);
        call!(self, LLVMDisposeMemoryBuffer(buffer => Handle));
        if failed == 0 {
            Ok(module)
        } else {
            bail!(text_of(message))
        }
    }

    /// Leaves function bodies in `bytes`, which must outlive the module.
    fn read_library(&self, context: Handle, bytes: &[u8]) -> Result<Handle> {
        let buffer = call!(self, LLVMCreateMemoryBufferWithMemoryRange(
            bytes.as_ptr() => *const u8, bytes.len() => usize, c"library".as_ptr() => Text, 0 => c_int
        ) -> Handle);
        let mut module = null_mut();
        let failed = call!(self, LLVMGetBitcodeModuleInContext2(
            context => Handle, buffer => Handle, &mut module => *mut Handle
        ) -> c_int);
        ensure!(failed == 0, "cannot read a library");
        Ok(module)
    }

    fn relink(&self, module: Handle, old: c_int, new: c_int, keep: &[Handle]) -> Result<()> {
        for function in self.definitions(module)? {
            if call!(self, LLVMGetLinkage(function => Handle) -> c_int) == old
                && !keep.contains(&function)
            {
                call!(self, LLVMSetLinkage(function => Handle, new => c_int));
            }
        }
        Ok(())
    }

    fn definitions(&self, module: Handle) -> Result<Vec<Handle>> {
        let mut definitions = Vec::new();
        let mut function = call!(self, LLVMGetFirstFunction(module => Handle) -> Handle);
        while !function.is_null() {
            if call!(self, LLVMIsDeclaration(function => Handle) -> c_int) == 0 {
                definitions.push(function);
            }
            function = call!(self, LLVMGetNextFunction(function => Handle) -> Handle);
        }
        Ok(definitions)
    }

    fn link(
        &self,
        context: Handle,
        machine: Handle,
        job: &Job,
        libraries: &[Vec<u8>],
    ) -> Result<Handle> {
        let triple = CString::new(&*job.triple)?;
        let retarget = |module: Handle| -> Result<Handle> {
            let layout = call!(self, LLVMCreateTargetDataLayout(machine => Handle) -> Handle);
            call!(self, LLVMSetTarget(module => Handle, triple.as_ptr() => Text));
            call!(self, LLVMSetModuleDataLayout(module => Handle, layout => Handle));
            call!(self, LLVMDisposeTargetData(layout => Handle));
            Ok(module)
        };
        let module = retarget(self.read_text(context, &job.sources[0])?)?;
        let add = |other: Handle| -> Result<()> {
            let failed = call!(self, LLVMLinkModules2(module => Handle, retarget(other)? => Handle) -> c_int);
            ensure!(failed == 0, "cannot link");
            Ok(())
        };
        for source in &job.sources[1..] {
            add(self.read_text(context, source)?)?;
        }
        // The linker takes a `linkonce_odr` function only if it is needed.
        let own = self.definitions(module)?;
        for bytes in libraries {
            let library = self.read_library(context, bytes)?;
            self.relink(library, EXTERNAL_LINKAGE, LINK_ONCE_ODR_LINKAGE, &[])?;
            add(library)?;
        }
        self.relink(module, LINK_ONCE_ODR_LINKAGE, INTERNAL_LINKAGE, &own)?;
        Ok(module)
    }

    fn finish(
        &self,
        module: Handle,
        machine: Handle,
        target: Target,
        product: Product,
    ) -> Result<Vec<u8>> {
        let passes = match product {
            Product::OptimizedIr | Product::OptimizedCode => c"default<O3>",
            _ if target == Target::Nvptx => c"verify,nvvm-reflect",
            // tinygrad's `alloca`s for AMD fail the verifier until they are optimized away.
            Product::LinkedIr => c"no-op-module",
            _ => c"verify",
        };
        let options = call!(self, LLVMCreatePassBuilderOptions() -> Handle);
        call!(self, LLVMPassBuilderOptionsSetSLPVectorization(options => Handle, 1 => c_int));
        let error = call!(self, LLVMRunPasses(
            module => Handle, passes.as_ptr() => Text, machine => Handle, options => Handle
        ) -> Handle);
        call!(self, LLVMDisposePassBuilderOptions(options => Handle));
        if !error.is_null() {
            bail!(text_of(
                call!(self, LLVMGetErrorMessage(error => Handle) -> Text)
            ));
        }
        if matches!(product, Product::LinkedIr | Product::OptimizedIr) {
            let printed = call!(self, LLVMPrintModuleToString(module => Handle) -> Text);
            let text = text_of(printed);
            call!(self, LLVMDisposeMessage(printed => Text));
            return Ok(text.into_bytes());
        }
        let (mut buffer, mut message) = (null_mut(), null());
        let kind = if target == Target::Nvptx {
            ASSEMBLY_FILE
        } else {
            OBJECT_FILE
        };
        let failed = call!(self, LLVMTargetMachineEmitToMemoryBuffer(
            machine => Handle, module => Handle, kind => c_int,
            &mut message => *mut Text, &mut buffer => *mut Handle
        ) -> c_int);
        if failed != 0 {
            bail!(text_of(message));
        }
        let start = call!(self, LLVMGetBufferStart(buffer => Handle) -> *const u8);
        let size = call!(self, LLVMGetBufferSize(buffer => Handle) -> usize);
        // SAFETY: these are the bounds of a buffer that is still alive.
        let bytes = unsafe { std::slice::from_raw_parts(start, size) }.to_vec();
        call!(self, LLVMDisposeMemoryBuffer(buffer => Handle));
        Ok(bytes)
    }
}
