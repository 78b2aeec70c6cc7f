//! Links the texts on either side of a zero byte, as inputs and as a library. Whatever comes of
//! valid modules must be valid.

#![no_main]

use ferrocast_ir::{ReadOptions, verify};

libfuzzer_sys::fuzz_target!(|source: &[u8]| {
    let options = ReadOptions::default();
    let mut parts = source.split(|&byte| byte == 0);
    let first = parts.next().unwrap_or_default();
    let second = parts.next().unwrap_or(first);
    let read = |text| ferrocast_text::read(text, options).ok();
    let Some(mut module) = read(first).filter(|module| verify(module).is_ok()) else {
        return;
    };
    let mut user = module.clone();
    if ferrocast_link::link_libraries(&mut user, &[(second, options)]).is_ok() {
        verify(&user).unwrap();
    }
    if read(second).is_some_and(|other| ferrocast_link::link(&mut module, other).is_ok()) {
        verify(&module).unwrap();
    }
});
