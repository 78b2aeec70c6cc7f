//! The binary as scripts and build systems see it: statuses, messages and the files it leaves.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

const BINARY: &str = env!("CARGO_BIN_EXE_ferrocast");
const KERNEL: &str = r#"target triple = "nvptx64-nvidia-cuda"
define ptx_kernel void @scale(ptr %out, i32 %n) {
  %twice = add i32 %n, %n ; A comment.
  %real = uitofp nneg i32 %twice to float
  store float %real, ptr %out
  ret void
}
"#;

struct Folder(tempfile::TempDir);

struct Done {
    status: Option<i32>,
    output: Vec<u8>,
    messages: String,
}

impl Folder {
    /// It holds `kernel.ll`.
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.write("kernel.ll", KERNEL);
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(self.0.path()).unwrap();
        let mut names: Vec<_> = entries
            .map(|entry| entry.unwrap().file_name().display().to_string())
            .collect();
        names.sort();
        names
    }

    fn run_program(&self, program: &Path, arguments: &str, input: &[u8]) -> Done {
        let mut child = Command::new(program)
            .args(arguments.split_whitespace())
            .current_dir(self.0.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        child.stdin.take().unwrap().write_all(input).unwrap();
        let done = child.wait_with_output().unwrap();
        Done {
            status: done.status.code(),
            output: done.stdout,
            messages: String::from_utf8(done.stderr).unwrap(),
        }
    }

    fn run(&self, arguments: &str) -> Done {
        self.pipe(arguments, "")
    }

    fn pipe(&self, arguments: &str, input: impl AsRef<[u8]>) -> Done {
        self.run_program(BINARY.as_ref(), arguments, input.as_ref())
    }
}

impl Done {
    #[track_caller]
    fn bytes(self) -> Vec<u8> {
        assert_eq!((self.status, &*self.messages), (Some(0), ""));
        self.output
    }

    #[track_caller]
    fn text(self) -> String {
        String::from_utf8(self.bytes()).unwrap()
    }

    #[track_caller]
    fn assert_fails(self, status: i32, cause: &str) {
        assert_eq!(self.status, Some(status), "{}", self.messages);
        assert!(self.messages.contains(cause), "{}", self.messages);
        assert_eq!(self.output, b"");
    }
}

#[test]
fn wrong_usage_has_status_2() {
    let folder = Folder::new();
    for (arguments, cause) in [
        ("", "a command is missing"),
        ("assemble kernel.ll", "unknown command `assemble`"),
        ("compile", "an input file is missing"),
        ("compile kernel.ll -O7", "-O7"),
        ("compile kernel.ll --threads 0", "0"),
        ("compile kernel.ll -o", "-o"),
        ("opt kernel.ll -frobnicate", "unknown option `-frobnicate`"),
        ("opt kernel.ll kernel.ll", "kernel.ll"),
        ("opt kernel.ll -O2 -passes=sroa", "not both"),
        ("llc kernel.ll -filetype=exe", "`exe`"),
    ] {
        folder.run(arguments).assert_fails(2, cause);
    }
}

#[test]
fn what_cannot_be_done_has_status_1() {
    let folder = Folder::new();
    folder.write(
        "bare.ll",
        "define i32 @main() {\n  %q = udiv i32 1, 0\n  ret i32 %q\n}",
    );
    folder.write("cut.bc", &folder.run("opt kernel.ll").bytes()[..100]);
    for (arguments, cause) in [
        (
            "compile absent.ll",
            "absent.ll: error: cannot read the file",
        ),
        ("compile kernel.ll --link absent.bc", "absent.bc: error:"),
        ("compile cut.bc", "cut.bc: error:"),
        ("compile bare.ll", "names no target"),
        ("compile kernel.ll --cpu sm_7", "`sm_7`"),
        ("compile kernel.ll --cpu sm_90 --features +ptx60", "+ptx78"),
        ("compile kernel.ll --target riscv64", "`riscv64`"),
        ("compile kernel.ll kernel.ll", "scale"),
        (
            "compile kernel.ll -o absent/out.ptx",
            "cannot write the file",
        ),
        ("opt kernel.ll -passes=sroa,frobnicate", "`frobnicate`"),
        ("run bare.ll", "bare.ll:2:3: error:"),
    ] {
        folder.run(arguments).assert_fails(1, cause);
    }
}

#[test]
fn an_error_shows_its_place() {
    let folder = Folder::new();
    let broken = KERNEL.replace("%n, %n", "%n, %m");
    for variant in [
        broken.replace('\n', "\r\n"),
        format!("\u{feff}{broken}"),
        broken,
    ] {
        folder.write("broken.ll", variant);
        let messages = folder.run("compile kernel.ll broken.ll").messages;
        let lines: Vec<&str> = messages.lines().collect();
        assert!(
            lines[0].starts_with("broken.ll:3:24: error: "),
            "{messages}"
        );
        assert_eq!(
            lines[1..],
            [
                "  %twice = add i32 %n, %m ; A comment.",
                "                       ^"
            ]
        );
    }
}

#[test]
fn a_failure_keeps_the_old_output_and_leaves_nothing() {
    let folder = Folder::new();
    folder.write("unreadable.ll", "define");
    folder.write(
        "late.ll",
        format!("{KERNEL}@counter = thread_local global i32 0"),
    );
    folder.write("old", "precious");
    let before = folder.names();
    for command in [
        "compile unreadable.ll",
        "compile late.ll",
        "llc late.ll",
        "opt unreadable.ll",
    ] {
        for output in ["old", "new"] {
            folder
                .run(&format!("{command} -o {output}"))
                .assert_fails(1, ": error: ");
        }
    }
    assert_eq!(
        (folder.read("old"), folder.names()),
        ("precious".to_owned(), before.clone())
    );
    folder.run("compile kernel.ll -o old").bytes();
    assert!(folder.read("old").contains(".entry scale("));
    assert_eq!(folder.names(), before);
}

#[test]
fn line_ends_marks_and_tabs_give_the_same_code() {
    let folder = Folder::new();
    let clean = folder.run("compile kernel.ll").text();
    for variant in [
        KERNEL.replace('\n', "\r\n"),
        format!("\u{feff}{KERNEL}"),
        KERNEL.replace(' ', "\t"),
        KERNEL.trim_end().to_owned(),
        KERNEL.replace("%twice", "%\"doppelte Größe\""),
    ] {
        assert_eq!(
            folder.pipe("compile -", &variant).text(),
            clean,
            "{variant}"
        );
    }
}

#[test]
fn stages_join_through_pipes_and_keep_flags() {
    let folder = Folder::new();
    let bitcode = folder.pipe("opt", KERNEL).bytes();
    assert!(bitcode.starts_with(b"BC\xc0\xde"));
    assert!(
        folder
            .pipe("opt -S", &bitcode)
            .text()
            .contains("uitofp nneg i32 %twice")
    );
    assert_eq!(
        folder.pipe("llc", &bitcode).text(),
        folder.pipe("llc", KERNEL).text()
    );
}

#[test]
fn the_name_of_the_output_chooses_its_form() {
    let folder = Folder::new();
    for command in [
        "compile kernel.ll -o out.ll",
        "compile kernel.ll -o out.bc",
        "llc kernel.ll",
    ] {
        assert_eq!(folder.run(command).text(), "");
    }
    assert!(
        folder
            .read("out.ll")
            .contains("define ptx_kernel void @scale(")
    );
    assert!(fs::read(folder.path("out.bc")).unwrap().starts_with(b"BC"));
    assert!(folder.read("kernel.s").contains(".entry scale("));
}

#[test]
fn flags_are_spelled_as_llvm_spells_them() {
    let folder = Folder::new();
    for flags in [
        "-mcpu=sm_86 -mattr=+ptx80",
        "--mcpu sm_86 --mattr=+ptx80 -global-isel=0",
    ] {
        let code = folder.pipe(&format!("llc {flags}"), KERNEL).text();
        assert!(code.contains(".version 8.0\n.target sm_86\n"), "{code}");
    }
}

#[test]
fn reports_show_passes_and_functions() {
    let folder = Folder::new();
    let words = |done: &Done, last: &str| -> Vec<String> {
        let line = done.messages.lines().find(|line| line.ends_with(last));
        line.unwrap().split_whitespace().map(String::from).collect()
    };
    let slot = "define i32 @f(i32 %x) {\n %p = alloca [3 x i32]\n store i32 %x, ptr %p\n \
                %y = load i32, ptr %p\n ret i32 %y\n}";
    let done = folder.pipe("opt -S -stats -passes=sroa,sroa", slot);
    assert_eq!(words(&done, "sroa"), ["-3", "2", "1", "sroa"]);

    let done = folder.pipe("compile - -O0 --target nvptx64 --stats --time-passes", slot);
    let code = String::from_utf8(done.output.clone()).unwrap();
    let is_instruction = |line: &&str| line.ends_with(';') && !line.starts_with("\t.");
    let usage = words(&done, " f");
    assert_eq!(
        usage[0],
        code.lines().filter(is_instruction).count().to_string()
    );
    assert_eq!(usage[3], "12");
    assert_eq!(words(&done, "read and link")[1], "1");
}

#[test]
fn bisection_stops_the_passes_that_are_printed() {
    let done = Folder::new()
        .run("opt -S -passes=dce,instcombine -opt-bisect-limit=1 -print-after-all kernel.ll");
    assert!(done.messages.contains("running pass (1) dce on @scale"));
    assert!(done.messages.contains("IR Dump After dce on @scale"));
    assert!(done.messages.contains("NOT running pass (2) instcombine"));
    assert!(
        String::from_utf8(done.output)
            .unwrap()
            .contains("add i32 %n, %n")
    );
}

#[test]
fn help_lists_passes_targets_and_chips() {
    let folder = Folder::new();
    for command in ["opt --help", "llc -help"] {
        let help = folder.run(command).text();
        for word in ["instcombine", "infer-address-spaces", "nvptx64", "sm_90a"] {
            assert!(help.contains(word), "{help}");
        }
    }
}

#[cfg(unix)]
#[test]
fn a_link_named_opt_or_llc_is_that_command() {
    let folder = Folder::new();
    for (name, arguments) in [
        ("opt", "-S -passes=instcombine kernel.ll"),
        ("llc", "kernel.ll -o -"),
    ] {
        std::os::unix::fs::symlink(BINARY, folder.path(name)).unwrap();
        let linked = folder
            .run_program(&folder.path(name), arguments, b"")
            .text();
        assert!(linked.contains("scale("));
        assert_eq!(linked, folder.run(&format!("{name} {arguments}")).text());
    }
}

#[cfg(unix)]
#[test]
fn new_output_takes_the_place_and_the_mode_of_the_old() {
    use std::os::unix::fs::PermissionsExt;
    let folder = Folder::new();
    folder.write("out", "old");
    fs::set_permissions(folder.path("out"), fs::Permissions::from_mode(0o640)).unwrap();
    let reader = fs::File::open(folder.path("out")).unwrap();
    folder.run("compile kernel.ll -o out").bytes();
    assert!(folder.read("out").contains(".entry scale("));
    assert_eq!(folder.names(), ["kernel.ll", "out"]);
    let mode = fs::metadata(folder.path("out"))
        .unwrap()
        .permissions()
        .mode();
    assert_eq!(mode & 0o777, 0o640);
    assert_eq!(std::io::read_to_string(reader).unwrap(), "old");
}

#[cfg(unix)]
#[test]
fn output_goes_through_a_link() {
    let folder = Folder::new();
    folder.write("real", "old");
    std::os::unix::fs::symlink("real", folder.path("link")).unwrap();
    folder.run("compile kernel.ll -o link").bytes();
    assert!(folder.path("link").is_symlink());
    assert!(folder.read("real").contains(".entry scale("));
}

#[test]
fn what_ptx_lacks_is_refused_at_its_line() {
    let folder = Folder::new();
    for (line, cause) in [
        (
            "@s = addrspace(3) global i32 1",
            "cannot have an initializer",
        ),
        ("@t = thread_local global i32 0", "thread-local"),
        ("@own = global ptr @own", "refer to each other"),
        (
            "define void @f(ptr addrspace(4) %p) { store i8 0, ptr addrspace(4) %p ret void }",
            "cannot be written",
        ),
        (
            "define void @f() { fence syncscope(\"agent\") acquire ret void }",
            "\"agent\"",
        ),
        (
            "define void @f() { call void @llvm.nvvm.frobnicate() ret void }",
            "llvm.nvvm.frobnicate",
        ),
        (
            "define void @f() { call void asm \"\", \"x\"(i32 0) ret void }",
            "constraint `x`",
        ),
        (
            "define void @f() { call ptx_kernel void @scale(ptr null, i32 0) ret void }",
            "kernel",
        ),
        (
            "define double @f(double %x) { %y = call double @llvm.sin.f64(double %x) ret double %y }",
            "libdevice",
        ),
    ] {
        let done = folder.pipe("compile -O0 -", format!("{KERNEL}{line}"));
        assert!(
            done.messages.starts_with("<stdin>:8:"),
            "{line}: {}",
            done.messages
        );
        done.assert_fails(1, cause);
    }
}

#[test]
fn amdgpu_refuses_code_that_nothing_would_run() {
    let folder = Folder::new();
    let command = "compile --target amdgcn-amd-amdhsa --cpu gfx942 -";
    let list = |name: &str| {
        format!(
            "@llvm.global_{name} = appending global [1 x {{ i32, ptr, ptr }}] \
             [{{ i32, ptr, ptr }} {{ i32 1, ptr @start, ptr null }}]\ndeclare void @start()"
        )
    };
    let function = |data: &str| format!("define void @f() {data} i32 1 {{ ret void }}");
    for (text, cause) in [
        (list("ctors"), "constructors"),
        (list("dtors"), "destructors"),
        (function("prefix"), "prefix"),
        (function("prologue"), "prologue"),
    ] {
        let done = folder.pipe(command, text);
        assert!(done.messages.starts_with("<stdin>:1:"), "{}", done.messages);
        done.assert_fails(1, cause);
    }
    let empty = "@llvm.global_ctors = appending global [0 x { i32, ptr, ptr }] zeroinitializer";
    for harmless in [empty, "declare void @f() prefix i32 1"] {
        assert!(folder.pipe(command, harmless).text().contains("gfx942"));
    }
}

#[test]
fn huge_values_are_refused_by_a_named_limit() {
    let folder = Folder::new();
    let doubling: String = (0..200)
        .map(|n| format!("%t{n} = type {{ %t{0}, %t{0} }}\n", n + 1))
        .collect();
    let copy = |ty: &str| {
        format!(
            "define void @f(ptr %p) {{ %v = load {ty}, ptr %p store {ty} %v, ptr %p ret void }}"
        )
    };
    for (text, limit) in [
        (copy("[100000000 x i8]"), "16384"),
        (copy("[4000000000 x {}]"), "16384"),
        (copy("<4096 x i4096>"), "16384"),
        (
            format!("{doubling}%t200 = type {{}}\n{}", copy("%t0")),
            "16384",
        ),
        (copy("i65536"), "4096"),
        (
            "@g = global [9000000000 x [9000000000 x i8]] undef".to_owned(),
            "281474976710656",
        ),
    ] {
        let done = folder.pipe("compile -O0 -", format!("{KERNEL}{text}"));
        done.assert_fails(1, &format!("the limit of {limit}"));
    }
}

/// `@src` and `@tgt` of one instruction each.
fn pair(ty: &str, source: &str, target: &str) -> String {
    let define = |name, instruction| {
        format!("define {ty} @{name}({ty} noundef %x) {{\n%r = {instruction}\nret {ty} %r\n}}\n")
    };
    define("src", source) + &define("tgt", target)
}

#[test]
fn check_tells_its_verdict_by_its_status() {
    let folder = Folder::new();
    for (ty, source, target, status, words) in [
        ("i8", "mul i8 %x, 2", "shl i8 %x, 1", 0, "@tgt: proved"),
        (
            "i8",
            "sdiv i8 %x, 2",
            "ashr i8 %x, 1",
            3,
            "replayed in the interpreter",
        ),
        (
            "i64",
            "sdiv exact i64 %x, 2",
            "ashr i64 %x, 1",
            4,
            "install Z3",
        ),
    ] {
        let done = folder.pipe("check - --solver none", pair(ty, source, target));
        let output = String::from_utf8(done.output).unwrap();
        assert_eq!(done.status, Some(status), "{output}");
        assert!(output.contains(words), "{output}");
    }
    folder
        .run("check kernel.ll")
        .assert_fails(1, "@src and @tgt");
    folder
        .run("check kernel.ll --timeout 0")
        .assert_fails(2, "positive");
    folder
        .run("check kernel.ll --solver ./absent")
        .assert_fails(2, "no solver");
}

#[cfg(unix)]
#[test]
fn a_solver_that_fails_proves_nothing() {
    let ir = pair("i64", "sdiv exact i64 %x, 2", "ashr i64 %x, 1");
    for solver in ["false", "cat"] {
        let done = Folder::new().pipe(&format!("check - --solver {solver}"), &ir);
        assert_eq!(done.status, Some(4), "{solver}");
    }
}

#[test]
fn validation_leaves_what_rests_on_other_functions_undecided() {
    let ir = "define i8 @inner(i8 %x) {\n%r = add i8 %x, 0\nret i8 %r\n}
        define i8 @outer(i8 %x) {\n%r = call i8 @inner(i8 %x)\nret i8 %r\n}";
    let arguments = "opt -passes=instcombine,inline -disable-output --validate=verbose";
    let done = Folder::new().pipe(&format!("{arguments} --solver none -"), ir);
    assert_eq!(done.status, Some(0));
    for line in [
        "instcombine on @inner: proved\n",
        "inline on @outer: undecided",
        "2 changes: 1 proved, 0 proved within bounds, 1 undecided\n",
    ] {
        assert!(done.messages.contains(line), "{}", done.messages);
    }
}
