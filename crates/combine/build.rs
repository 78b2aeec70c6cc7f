//! Turns the rules into matchers.

use std::error::Error;
use std::path::Path;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    let code = ferrocast_rules::generate(&ferrocast_rules::all()?);
    Ok(std::fs::write(
        Path::new(&std::env::var("OUT_DIR")?).join("matchers.rs"),
        code,
    )?)
}
