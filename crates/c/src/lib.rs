//! The functions of `include/ferrocast.h`, which documents them and what their pointers must be.

#![allow(unsafe_code, clippy::missing_safety_doc)]

use ferrocast::{Compiler, Diagnostic, Emit, Level, Options, Source};
use std::borrow::Cow;
use std::ffi::{CStr, c_char};
use std::ptr::{null, null_mut};

#[cfg(panic = "abort")]
const _: () = {
    #[deprecated = "in this profile a bug ends the host process; build with `--profile library`"]
    const ABORTS: () = ();
    ABORTS
};

const FAST_MATH: u32 = 1;
const CONTRACT: u32 = 2;
const FLUSH_TO_ZERO: u32 = 4;
const NO_LINE_INFO: u32 = 8;
const LEVELS: [Level; 4] = [Level::O0, Level::O1, Level::O2, Level::O3];
const KINDS: [Emit; 5] = [
    Emit::Assembly,
    Emit::Object,
    Emit::Relocatable,
    Emit::LlvmIr,
    Emit::LlvmBitcode,
];

#[repr(C)]
pub struct CSource {
    name: *const c_char,
    bytes: *const u8,
    size: usize,
}

#[repr(C)]
pub struct COptions {
    size: usize,
    target: *const c_char,
    cpu: *const c_char,
    features: *const c_char,
    level: u32,
    emit: u32,
    flags: u32,
}

#[repr(C)]
pub struct CResult {
    bytes: *const u8,
    size: usize,
    error: *const u8,
    message: *const u8,
    file: *const u8,
    line: usize,
    column: usize,
    /// What the pointers point to. C does not see it.
    storage: Vec<Vec<u8>>,
}

impl CResult {
    fn empty() -> Self {
        Self {
            bytes: null(),
            size: 0,
            error: null(),
            message: null(),
            file: null(),
            line: 0,
            column: 0,
            storage: Vec::new(),
        }
    }

    fn keep(&mut self, bytes: impl Into<Vec<u8>>) -> *const u8 {
        let mut bytes = bytes.into();
        bytes.push(0);
        let start = bytes.as_ptr();
        self.storage.push(bytes);
        start
    }

    fn of_output(bytes: Vec<u8>) -> Self {
        let mut result = Self::empty();
        (result.size, result.bytes) = (bytes.len(), result.keep(bytes));
        result
    }

    fn of_error(error: Diagnostic) -> Self {
        let mut result = Self::empty();
        result.error = result.keep(error.to_string());
        result.message = result.keep(error.message);
        result.file = error.file.map_or(null(), |file| result.keep(file));
        (result.line, result.column) = error.position.map_or((0, 0), |at| (at.line, at.column));
        result
    }

    fn of_misuse(message: &str) -> Self {
        let mut result = Self::empty();
        result.error = result.keep(format!("error: {message}"));
        result.message = result.keep(message);
        result
    }
}

unsafe fn string<'a>(text: *const c_char) -> Option<Cow<'a, str>> {
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_string_lossy())
}

unsafe fn slice<'a, T>(start: *const T, count: usize) -> Result<&'a [T], &'static str> {
    match count {
        0 => Ok(&[]),
        _ if start.is_null() => Err("a pointer is NULL, and its size is not 0"),
        _ => Ok(unsafe { std::slice::from_raw_parts(start, count) }),
    }
}

type Named<'a> = (Cow<'a, str>, &'a [u8]);

unsafe fn read_sources<'a>(
    start: *const CSource,
    count: usize,
) -> Result<Vec<Named<'a>>, &'static str> {
    let read = |source: &CSource| unsafe {
        Ok((
            string(source.name).unwrap_or("<input>".into()),
            slice(source.bytes, source.size)?,
        ))
    };
    unsafe { slice(start, count) }?.iter().map(read).collect()
}

unsafe fn read_options(given: *const COptions) -> Result<Options<'static>, &'static str> {
    let mut options = Options::default();
    if given.is_null() {
        return Ok(options);
    }
    if unsafe { given.cast::<usize>().read() } != size_of::<COptions>() {
        return Err("the options do not start from this version's FERROCAST_OPTIONS_INIT");
    }
    let given = unsafe { &*given };
    if given.flags & !(FAST_MATH | CONTRACT | FLUSH_TO_ZERO | NO_LINE_INFO) != 0 {
        return Err("`flags` has an unknown bit");
    }
    [options.target, options.cpu, options.features] = [given.target, given.cpu, given.features]
        .map(|text| unsafe { string(text) }.map(Cow::into_owned));
    options.level = *LEVELS
        .get(given.level as usize)
        .ok_or("`level` is not from 0 to 3")?;
    options.emit = *KINDS.get(given.emit as usize).ok_or("`emit` is unknown")?;
    options.fast_math = given.flags & FAST_MATH != 0;
    options.contract = given.flags & CONTRACT != 0;
    options.flush_to_zero = given.flags & FLUSH_TO_ZERO != 0;
    options.line_info = given.flags & NO_LINE_INFO == 0;
    Ok(options)
}

#[unsafe(no_mangle)]
pub extern "C" fn ferrocast_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrocast_compiler_new(
    libraries: *const CSource,
    count: usize,
) -> *mut Compiler {
    let Ok(libraries) = (unsafe { read_sources(libraries, count) }) else {
        return null_mut();
    };
    let mut compiler = Compiler::new();
    for (name, bytes) in libraries {
        compiler.add_library(name, bytes);
    }
    Box::into_raw(Box::new(compiler))
}

#[unsafe(no_mangle)]
pub extern "C" fn ferrocast_compiler_free(_compiler: Option<Box<Compiler>>) {}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrocast_compile(
    compiler: Option<&Compiler>,
    sources: *const CSource,
    count: usize,
    options: *const COptions,
) -> Box<CResult> {
    let compile = || {
        let (named, options) = unsafe { (read_sources(sources, count)?, read_options(options)?) };
        let sources = Vec::from_iter(named.iter().map(|(name, bytes)| Source::new(name, bytes)));
        let outcome = compiler
            .unwrap_or(&Compiler::new())
            .compile(&sources, &options);
        Ok(outcome.map_or_else(CResult::of_error, CResult::of_output))
    };
    Box::new(compile().unwrap_or_else(CResult::of_misuse))
}

#[unsafe(no_mangle)]
pub extern "C" fn ferrocast_result_free(_result: Option<Box<CResult>>) {}
