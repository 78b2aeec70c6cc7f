//! Tests of linking whole modules and libraries.

use ferrocast_ir::{Module, Origin, ReadOptions, verify};
use ferrocast_link::{link, link_libraries, needs_libraries};

fn read(text: &str) -> Module {
    let module = ferrocast_text::read(text.as_bytes(), ReadOptions::default()).unwrap();
    verify(&module).unwrap();
    module
}

/// The lines of a valid module, without the empty ones.
fn lines(module: &Module) -> Vec<String> {
    verify(module).unwrap();
    let text = String::from_utf8(ferrocast_text::print(module)).unwrap();
    let lines = text.lines().filter(|line| !line.is_empty());
    lines.map(|line| line.trim().to_owned()).collect()
}

fn linked(first: &str, second: &str) -> Result<Vec<String>, String> {
    let mut module = read(first);
    link(&mut module, read(second)).map_err(|error| error.to_string())?;
    Ok(lines(&module))
}

/// Links with the libraries as text and as bitcode, which must give the same.
fn with_libraries(text: &str, libraries: &[&str]) -> Vec<String> {
    let as_text = |library: &&str| library.as_bytes().to_vec();
    let as_bitcode = |library: &&str| ferrocast_bitcode::write(&read(library)).unwrap();
    let forms: [Vec<_>; 2] = [
        libraries.iter().map(as_text).collect(),
        libraries.iter().map(as_bitcode).collect(),
    ];
    let [first, second] = forms.map(|files| {
        let files: Vec<_> = files
            .iter()
            .map(|f| (&f[..], ReadOptions::default()))
            .collect();
        let mut module = read(text);
        link_libraries(&mut module, &files).unwrap();
        lines(&module)
    });
    assert_eq!(first, second);
    first
}

#[track_caller]
fn assert_has(lines: &[String], wanted: &[&str]) {
    for line in wanted {
        assert!(
            lines.iter().any(|found| found == line),
            "no `{line}` in {lines:#?}"
        );
    }
}

#[test]
fn a_copy_into_an_empty_module_is_faithful() {
    let source = r#"
        %pair = type { i32, %inner }
        %inner = type { <2 x half> }
        $f = comdat any
        @table = constant { ptr, i200, [2 x i8] } { ptr getelementptr (%pair, ptr @table, i64 1), i200 -5, [2 x i8] c"hi" }, section "s"
        @other = alias i8, ptr @table
        define i32 @f(ptr byval(%pair) %p, <2 x i32> %v) "key"="value" comdat gc "x" !mine !0 {
        start:
          %old = atomicrmw add ptr %p, i32 1 syncscope("block") acquire, !mine !0
          %s = shufflevector <2 x i32> %v, <2 x i32> splat (i32 3), <2 x i32> <i32 3, i32 0>
          %r = call i32 asm "nop", "=r"() [ "tag"(ptr blockaddress(@f, %end)) ]
          %x = extractvalue %pair poison, 1, 0
          br label %end
        end:
          ret i32 %r
        }
        !list = !{!0}
        !0 = distinct !{!0, ptr @f, !"text"}
    "#;
    // The destination's pools hold other things under the same handles.
    let mut module = read("%unused = type { i7 }\n!0 = !{i9 1, !\"a\"}");
    link(&mut module, read(source)).unwrap();
    let [mut found, mut expected] = [lines(&module), lines(&read(source))];
    found.retain(|line| !line.starts_with("%unused"));
    found.sort();
    expected.sort();
    assert_eq!(found, expected);
}

#[test]
fn the_stronger_linkage_wins_from_either_side() {
    let by_strength = [
        "@x = extern_weak global i32",
        "@x = external global i32",
        "@x = available_externally global i32 1",
        "@x = linkonce global i32 2",
        "@x = weak global i32 3",
        "@x = common global i32 0",
        "@x = common global i64 0",
        "@x = global i32 4",
    ];
    for (index, stronger) in by_strength.into_iter().enumerate() {
        for weaker in &by_strength[..index] {
            assert_eq!(linked(weaker, stronger).unwrap(), [stronger]);
            assert_eq!(linked(stronger, weaker).unwrap(), [stronger]);
        }
    }
    let first = "@x = weak global i32 1";
    assert_eq!(linked(first, "@x = weak global i32 2").unwrap(), [first]);
}

#[test]
fn conflicts_are_refused() {
    let flag =
        |rule, value| format!("!llvm.module.flags = !{{!{{i32 {rule}, !\"k\", i32 {value}}}}}");
    let triple = |name| format!("target triple = \"{name}\"");
    for (first, second, cause) in [
        ("@x = global i8 1", "@x = global i8 1", "defined in two"),
        (
            "@x = global i8 1",
            "@x = external addrspace(1) global i8",
            "address space 1",
        ),
        (
            "@x = appending global [1 x i8] c\"a\"",
            "@x = appending global [1 x i16] [i16 1]",
            "appended",
        ),
        (&flag(1, 1), &flag(1, 2), "module flag `k`"),
        (&flag(1, 1), &flag(7, 1), "module flag `k`"),
        (
            &triple("nvptx64-nvidia-cuda"),
            &triple("amdgcn-amd-amdhsa"),
            "cannot be linked",
        ),
    ] {
        let message = linked(first, second).unwrap_err();
        assert!(message.contains(cause), "{message}");
    }
    for (rule, kept) in [(2, 5), (7, 6), (8, 5)] {
        let lines = linked(&flag(rule, 5), &flag(rule, 6)).unwrap();
        assert_has(
            &lines,
            &[&format!("!0 = !{{i32 {rule}, !\"k\", i32 {kept}}}")],
        );
    }
}

#[test]
fn locals_give_way_and_stay_apart() {
    let first = "@x = internal global i8 1\n@y = internal global i8 2\n@a = global [2 x ptr] [ptr @x, ptr @y]";
    let second =
        "@x = internal global i8 3\n@y = global i8 4\n@b = global [2 x ptr] [ptr @x, ptr @y]";
    let expected = [
        "@x = internal global i8 1",
        "@y.1 = internal global i8 2",
        "@a = global [2 x ptr] [ptr @x, ptr @y.1]",
        "@y = global i8 4",
        "@b = global [2 x ptr] [ptr @x.2, ptr @y]",
        "@x.2 = internal global i8 3",
    ];
    assert_eq!(linked(first, second).unwrap(), expected);
}

#[test]
fn arrays_append_and_comdats_are_kept_once() {
    let module = |value| {
        format!(
            "$c = comdat any\n@c = global i8 {value}, comdat\n@l = appending global [1 x i16] [i16 {value}]"
        )
    };
    let expected = [
        "$c = comdat any",
        "@c = global i8 1, comdat",
        "@l = appending global [2 x i16] [i16 1, i16 2]",
    ];
    assert_eq!(linked(&module(1), &module(2)).unwrap(), expected);
}

#[test]
fn structs_of_one_shape_become_one_type_and_others_do_not() {
    let first =
        "%mine = type { i32 }\n%same = type { i8 }\ndeclare %mine @f()\n@a = global %same poison";
    let second = "%yours = type { i32 }\n%same = type { i16 }\n@b = global %same poison
        define %yours @f() { ret %yours poison }";
    let lines = linked(first, second).unwrap();
    let wanted = [
        "define %mine @f() {",
        "%same.1 = type { i16 }",
        "@b = global %same.1 poison",
    ];
    assert_has(&lines, &wanted);
}

const CALLER: &str = "declare i32 @a()\ndefine i32 @k() {\n%r = call i32 @a()\nret i32 %r\n}";

#[test]
fn libraries_give_what_is_needed_in_any_order() {
    let first = "declare i32 @b()\n@t = private constant i32 1\n@far = external global i8
        define i32 @a() { %r = call i32 @b()\nret i32 %r }
        define weak hidden ptr @c() { load i8, ptr @far\nret ptr @t }
        define void @unused() { ret void }";
    let second = "declare ptr @c()\ndeclare void @absent()\n@t = private constant i32 2
        define i32 @b() { call ptr @c()\n%r = load i32, ptr @t\nret i32 %r }
        define void @also_unused() { call void @absent()\nret void }";
    for libraries in [[first, second], [second, first]] {
        let lines = with_libraries(CALLER, &libraries);
        let wanted = [
            "define i32 @k() {",
            "define internal i32 @a() {",
            "define internal i32 @b() {",
            "define internal ptr @c() {",
            "@far = external global i8",
            "@t = private constant i32 2",
            "%r = load i32, ptr @t, align 4",
            "@t.1 = private constant i32 1",
            "ret ptr @t.1",
        ];
        assert_has(&lines, &wanted);
        assert!(
            !lines
                .iter()
                .any(|line| line.contains("unused") || line.contains("absent"))
        );
    }
}

#[test]
fn the_module_comes_first_and_then_the_earlier_library() {
    let module = format!("{CALLER}\n@own = global i32 0");
    let first = "@shared = global i32 1";
    let second = "@own = global i32 2\n@shared = global i32 2
        define i32 @a() { load i32, ptr @own\n%r = load i32, ptr @shared\nret i32 %r }";
    let lines = with_libraries(&module, &[first, second]);
    assert_eq!(
        lines[..2],
        ["@own = global i32 0", "@shared = internal global i32 1"]
    );
    assert!(lines[2].starts_with("define"));
}

#[test]
fn a_used_library_brings_its_constructors() {
    let library = |name| {
        format!(
            "@llvm.global_ctors = appending global [1 x {{ i32, ptr, ptr }}] [{{ i32, ptr, ptr }} {{ i32 1, ptr @start.{name}, ptr null }}]
            define internal void @start.{name}() {{ ret void }}
            define i32 @{name}() {{ ret i32 0 }}"
        )
    };
    let text = with_libraries(CALLER, &[&library("z"), &library("a")]).join("\n");
    assert!(
        text.contains("i32 1, ptr @start.a") && !text.contains("start.z"),
        "{text}"
    );
}

#[test]
fn libraries_are_not_opened_without_need() {
    let options = ReadOptions {
        start: Origin(1000),
        ..ReadOptions::default()
    };
    let broken = [(&b"  nonsense"[..], options)];
    let mut module = read("declare void @llvm.trap()\n@s = external addrspace(3) global [0 x i8]");
    assert!(!needs_libraries(&module));
    assert_eq!(link_libraries(&mut module, &broken), Ok(()));

    let mut module = read(CALLER);
    assert!(needs_libraries(&module));
    assert_eq!(
        link_libraries(&mut module, &broken).unwrap_err().origin,
        Origin(1002)
    );
}

#[test]
fn an_invalid_library_is_refused() {
    let library = b"define i32 @a() { ret void }";
    let result = link_libraries(&mut read(CALLER), &[(library, ReadOptions::default())]);
    assert!(result.unwrap_err().message.contains("(in `@a`)"));
}
