//! What must hold of any input. The mutation test and the fuzz targets share it.

use ferrocast_bitcode::LazyModule;
use ferrocast_ir::{Diagnostic, Module, ReadOptions, verify};

/// Printing a constant that is spelled in millions of parts only slows the search down.
const LONGEST_TEXT: usize = 1 << 20;

fn valid(read: Result<Module, Diagnostic>) -> Result<Module, Diagnostic> {
    read.and_then(|module| verify(&module).map(|()| module))
}

/// A module that is accepted must be accepted again from both of the forms that we write.
fn rewrite(module: &Module) {
    let text = ferrocast_text::print(module);
    if text.len() > LONGEST_TEXT {
        return;
    }
    let refused = |form: &str, error: Diagnostic| {
        let text = String::from_utf8_lossy(&text);
        panic!(
            "our own {form} is refused at {:?}: {error}\n{text}",
            error.origin
        )
    };
    if let Err(error) = valid(ferrocast_text::read(&text, ReadOptions::default())) {
        refused("text", error);
    }
    if let Ok(bytes) = ferrocast_bitcode::write(module)
        && let Err(error) = valid(ferrocast_bitcode::read(&bytes, ReadOptions::default()))
    {
        refused("bitcode", error);
    }
}

/// Says whether the text is a valid module.
pub fn text(source: &[u8]) -> bool {
    valid(ferrocast_text::read(source, ReadOptions::default()))
        .inspect(rewrite)
        .is_ok()
}

/// Says whether the bitcode is a valid module. It is also read on demand, as a library is.
pub fn bitcode(source: &[u8]) -> bool {
    let whole = ferrocast_bitcode::read(source, ReadOptions::default());
    let names = whole
        .iter()
        .flat_map(|module| module.globals().map(|(id, _)| module.name_of(id)));
    let part = LazyModule::open(source, ReadOptions::default()).and_then(|mut lazy| {
        for name in names.step_by(2).chain([&b"main"[..]]) {
            lazy.load(name)?;
        }
        lazy.finish()
    });
    drop(valid(part));
    valid(whole).inspect(rewrite).is_ok()
}
