//! Gives the text reader any bytes, and writes back and rereads whatever it accepts.

#![no_main]

#[allow(dead_code)]
#[path = "../../crates/bitcode/tests/bitcode/survival.rs"]
mod survival;

libfuzzer_sys::fuzz_target!(|source: &[u8]| {
    survival::text(source);
});
