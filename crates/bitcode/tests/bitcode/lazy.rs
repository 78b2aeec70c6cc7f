//! Reading on demand.

use ferrocast_bitcode::LazyModule;
use ferrocast_ir::{Module, ReadOptions, verify};

use crate::{LLVM_14, from_bitcode, printed, written};

fn load(bytes: &[u8], name: &str) -> Module {
    let mut lazy = LazyModule::open(bytes, ReadOptions::default()).unwrap();
    assert!(lazy.load(name.as_bytes()).unwrap());
    let module = lazy.finish().unwrap();
    verify(&module).unwrap();
    module
}

fn names(module: &Module) -> Vec<String> {
    let mut names: Vec<_> = (module.globals())
        .map(|(_, global)| module.symbols.text(global.name).into_owned())
        .collect();
    names.sort();
    names
}

/// LLVM's files have an index of bodies, and ours do not.
fn both_kinds() -> [Vec<u8>; 2] {
    [LLVM_14.to_vec(), written(&from_bitcode(LLVM_14))]
}

#[test]
fn only_what_a_definition_uses_is_loaded() {
    for bytes in both_kinds() {
        assert_eq!(
            names(&load(&bytes, "main")),
            ["head", "main", "peek", "second"]
        );
        assert_eq!(names(&load(&bytes, "second")), ["head", "second"]);
    }
}

#[test]
fn a_body_is_the_same_as_when_all_are_read() {
    let body = |text: &str| {
        let start = text.find("define void @fill").unwrap();
        let lines = text[start..].lines().skip(1);
        lines.take_while(|&line| line != "}").collect::<String>()
    };
    for bytes in both_kinds() {
        let (part, whole) = (load(&bytes, "fill"), from_bitcode(&bytes));
        assert_eq!(body(&printed(&part)), body(&printed(&whole)));
    }
}

#[test]
fn local_and_unknown_names_are_not_found() {
    let mut lazy = LazyModule::open(LLVM_14, ReadOptions::default()).unwrap();
    for name in ["peek", "absent", "llvm.dbg.value", ""] {
        assert!(!lazy.load(name.as_bytes()).unwrap(), "{name}");
    }
    assert_eq!(lazy.loaded().global_count(), 0);
}
