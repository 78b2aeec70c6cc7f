//! Spellings, located errors and limits.

use ferrocast_ir::ReadOptions;

use crate::{assert_prints, assert_refused, function, printed, read};

const CLEAN: &str = "; A comment.
@g = global i32 7

define i32 @f(i32 %a) {
entry:
  %b = add i32 %a, 1 ; Another.
  ret i32 %b
}
";

#[test]
fn line_ends_marks_and_tabs_change_nothing() {
    for variant in [
        CLEAN.replace('\n', "\r\n"),
        format!("\u{feff}{CLEAN}"),
        CLEAN.replace(' ', "\t"),
        CLEAN.trim_end().to_owned(),
        format!("{CLEAN}; No line end."),
        CLEAN.replace("%a, 1", "%a /* été */,\n1"),
        CLEAN
            .replace("%b", "%\"b\"")
            .replace("@g", "@\"\\67\"")
            .replace("entry", "\"entry\""),
    ] {
        assert_eq!(printed(&variant), printed(CLEAN), "{variant}");
    }
}

#[test]
fn any_bytes_can_be_a_name() {
    let output = printed("@\"größe 1\" = global i8 0\n@\"7\" = global i8 1\n@0 = global i8 2");
    let expected =
        "@\"gr\\C3\\B6\\C3\\9Fe 1\" = global i8 0\n@\"7\" = global i8 1\n@0 = global i8 2\n";
    assert_eq!(output, expected);
    assert_eq!(printed(&output), output);
}

#[test]
fn floats_have_many_spellings() {
    for (constant, bits) in [
        ("float 1.5", 0x3FC0_0000),
        ("float 0x3FF7154760000000", 0x3FB8_AA3B),
        ("float f0x3FB8AA3B", 0x3FB8_AA3B),
        ("float -inf", 0xFF80_0000),
        ("float +qnan", 0x7FC0_0000),
        ("half 0xH3C00", 0x3C00),
        ("bfloat 0xR4000", 0x4000),
        ("double -0.0", 1 << 63),
        ("double 4.9406564584124654e-324", 1),
    ] {
        let text = format!("@g = global {constant}");
        for module in [read(&text).unwrap(), read(&printed(&text)).unwrap()] {
            let value = module
                .globals()
                .flat_map(|(_, g)| g.constants())
                .next()
                .unwrap();
            assert_eq!(module.as_splat_bits(value.into()), Some(bits), "{constant}");
        }
    }
}

#[test]
fn typed_pointers_become_opaque() {
    let text = "define void @f({ i8*, i32 }* %s, float addrspace(3)** %t, void (i32)* %g) {
        %a = load float addrspace(3)*, float addrspace(3)** %t
        call void %g(i32 1)
        ret void
    }";
    let header = "define void @f(ptr %s, ptr %t, ptr %g) {";
    assert_prints(
        text,
        &[header, "%a = load ptr addrspace(3), ptr %t, align 8"],
    );
}

#[test]
fn a_missing_target_comes_from_the_options() {
    let options = ReadOptions {
        triple: Some("amdgcn-amd-amdhsa"),
        default_layout: |_| Some("e-i64:64-A5"),
        ..ReadOptions::default()
    };
    let text = function("%slot = alloca i64\n%l = load i64, ptr %slot");
    let module = ferrocast_text::read(text.as_bytes(), options).unwrap();
    ferrocast_ir::verify(&module).unwrap();
    assert_eq!(module.clone().layout.alloca_space, 5);
    let output = String::from_utf8(ferrocast_text::print(&module)).unwrap();
    assert!(
        output.starts_with("target triple = \"amdgcn-amd-amdhsa\""),
        "{output}"
    );
    assert!(
        output.contains("%l = load i64, ptr %slot, align 8"),
        "{output}"
    );
}

#[test]
fn errors_point_at_their_cause() {
    for (body, cause) in [
        ("%a = §frobnicate i32 1", "expected an instruction"),
        ("%a = add i32 §%x, 1", "has type `float`"),
        ("%a = add i32 %i, §%nowhere", "never defined"),
        ("§%i = add i32 1, 1", "defined twice"),
        ("br label §%nowhere\nnext:", "never defined"),
        ("%a = zext §nsw i32 %i to i64", "expected"),
        ("%a = extractvalue { i8 } poison, §1", "no such member"),
        ("call void §@absent()", "never defined"),
        ("%a = add i32 1, 1, !note §!7", "never defined"),
    ] {
        assert_refused(&function(body), cause);
    }
    assert_refused("@g = global [2 x i8] §[i8 1]", "does not have 1 members");
    assert_refused("@g = global [1 x i8] c§\"a", "never closed");
    assert_refused("target datalayout = §\"e-q\"", "malformed data layout");
    assert_refused("§module$ asm \"\"", "expected `module`");
    assert_refused("define void @f() {§", "the end of the file");
}

#[test]
fn limits_are_named() {
    let deep = |open: &str, middle: &str, close: &str| {
        format!("{}{middle}{}", open.repeat(100_000), close.repeat(100_000))
    };
    let chain: String = (0..300)
        .map(|n| format!("%t{n} = type {{ %t{} }}\n", n + 1))
        .collect();
    for (text, limit) in [
        (
            format!("@g = external global {}", deep("[1 x ", "i8", "]")),
            "256",
        ),
        (
            format!("@g = global {}", deep("i8 add (i8 1, ", "i8 1", ")")),
            "256",
        ),
        (format!("!0 = {}", deep("!{", "", "}")), "256"),
        (format!("{chain}%t300 = type {{ i8 }}"), "256"),
        ("%own = type { %own }".to_owned(), "256"),
        ("@g = external global i65537".to_owned(), "65536"),
        ("@g = external global <65537 x i8>".to_owned(), "65536"),
        (format!("@g = global i64 {}", "9".repeat(20_001)), "20000"),
    ] {
        let message = read(&text).err().expect("it is refused").message;
        assert!(
            message.ends_with(&format!("exceeds the limit of {limit}")),
            "{message}"
        );
    }
}

#[test]
fn huge_arrays_and_numbers_of_values_cost_nothing() {
    let array = "@g = global [1000000000000 x i64] zeroinitializer\n";
    assert_eq!(printed(array), array);
    let text = function("%4000000000 = add i32 1, 2, !note !4000000000") + "!4000000000 = !{}";
    assert_prints(&text, &["%1 = add i32 1, 2, !note !0"]);
}

#[test]
fn a_kind_of_metadata_may_begin_like_dbg() {
    let line = r"ret void, !dbg\13 !0, !dbg-x !0, !dbg.y !0";
    assert_prints(
        &format!("define void @f() {{\n{line}\n}}\n!0 = !{{}}"),
        &[line],
    );
}
