//! Tests of reading and writing bitcode.

mod assembled;
mod lazy;
mod mutation;
mod round_trip;
mod survival;

use ferrocast_ir::{Module, ReadOptions, verify};

/// Modules that use the whole IR between them, as text and as LLVM 22 assembled that text.
const INPUTS: [(&str, &[u8]); 4] = {
    macro_rules! input {
        ($name:literal) => {
            (
                include_str!(concat!("../inputs/", $name, ".ll")),
                include_bytes!(concat!("../inputs/", $name, ".bc")),
            )
        };
    }
    [
        input!("instructions"),
        input!("globals"),
        input!("exceptions"),
        input!("debug_info"),
    ]
};

const LLVM_14: &[u8] = include_bytes!("../old/llvm-14.bc");

fn from_text(text: &str) -> Module {
    let module = ferrocast_text::read(text.as_bytes(), ReadOptions::default()).unwrap();
    verify(&module).unwrap();
    module
}

fn from_bitcode(bytes: &[u8]) -> Module {
    let module = ferrocast_bitcode::read(bytes, ReadOptions::default()).unwrap();
    verify(&module).unwrap();
    module
}

fn printed(module: &Module) -> String {
    String::from_utf8(ferrocast_text::print(module)).unwrap()
}

fn written(module: &Module) -> Vec<u8> {
    ferrocast_bitcode::write(module).unwrap()
}
