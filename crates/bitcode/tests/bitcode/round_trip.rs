//! Text, our bitcode and LLVM's bitcode must all say the same.

use std::collections::BTreeSet;

use crate::{INPUTS, LLVM_14, from_bitcode, from_text, printed, written};

/// The lines of a module without the numbers of nodes, since equal nodes may be kept apart.
fn lines(text: &str) -> BTreeSet<String> {
    let without_numbers = |line: &str| {
        let pieces = line.split('!');
        let pieces = pieces.map(|piece| piece.trim_start_matches(|c: char| c.is_ascii_digit()));
        pieces.collect::<Vec<_>>().join("!")
    };
    let kept = text.lines().filter(|line| !line.contains("<stdin>"));
    kept.map(without_numbers).collect()
}

fn assert_same_lines(found: &str, expected: &str) {
    let (found, expected) = (lines(found), lines(expected));
    let differing: Vec<_> = found.symmetric_difference(&expected).collect();
    assert!(differing.is_empty(), "{differing:#?}");
}

#[test]
fn text_prints_as_it_was_written() {
    for (text, _) in INPUTS {
        assert_eq!(printed(&from_text(text)), text);
    }
}

#[test]
fn our_bitcode_reads_back_as_the_text() {
    for (text, _) in INPUTS {
        let bytes = written(&from_text(text));
        let copy = from_bitcode(&bytes);
        assert_same_lines(&printed(&copy), text);
        assert!(written(&copy) == bytes, "a second trip changes the file");
    }
}

#[test]
fn llvms_bitcode_reads_as_the_text() {
    for (text, bytes) in INPUTS {
        assert_same_lines(&printed(&from_bitcode(bytes)), text);
    }
}

#[test]
fn old_bitcode_is_upgraded() {
    let upgraded = include_str!("../old/llvm-14.upgraded.ll");
    assert_eq!(printed(&from_bitcode(LLVM_14)), upgraded);
}

#[test]
fn the_wrapper_header_and_padding_are_skipped() {
    let (_, bytes) = INPUTS[0];
    let header = [0x0B17_C0DE, 0, 24, bytes.len() as u32, 7, u32::MAX].map(u32::to_le_bytes);
    let wrapped = [header.as_flattened(), bytes, &[0xAA; 40]].concat();
    let padded = [bytes, &[0; 64]].concat();
    for file in [wrapped, padded] {
        assert!(ferrocast_bitcode::is_bitcode(&file));
        assert_eq!(printed(&from_bitcode(&file)), printed(&from_bitcode(bytes)));
    }
}

#[test]
fn metadata_that_names_a_removed_global_becomes_null() {
    let mut module = from_text("@gone = internal global i8 0\n!list = !{!0}\n!0 = !{ptr @gone}");
    module.remove_global(module.find_global("gone").unwrap());
    let expected = "!list = !{!0}\n\n!0 = !{null}\n";
    assert_eq!(printed(&module), expected);
    assert_eq!(printed(&from_bitcode(&written(&module))), expected);
}

#[test]
fn what_bitcode_cannot_hold_is_refused() {
    let module = from_text(r#"declare void @f() "a\00b""#);
    let error = ferrocast_bitcode::write(&module).unwrap_err();
    assert!(error.message.contains("zero byte"), "{error}");
}

#[test]
fn debug_info_without_a_version_is_left_out() {
    let module = from_text("define void @f() {\n  ret void, !dbg !0\n}\n!0 = !{}");
    let copy = printed(&from_bitcode(&written(&module)));
    assert_eq!(copy, "define void @f() {\n  ret void\n}\n");
}
