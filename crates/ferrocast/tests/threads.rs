//! The output and the errors do not depend on the number of threads.

use ferrocast::{Diagnostic, Emit, Options, Source};

/// Enough for every stage to use several threads.
const KERNELS: usize = 420;

/// Each copy makes the passes add constants, types, metadata and declarations of its own, and names
/// globals, nodes and attribute groups that come before and after it.
const PAIR: &str = r#"
define internal i32 @helper$N(ptr $GENERIC %p, i32 %x) #0 {
  %old = atomicrmw add ptr $GENERIC %p, i32 %x $SCOPE monotonic, !note$M !3
  %wide = zext i32 %old to i$W
  %turned = call i$W @llvm.bitreverse.i$W(i$W %wide)
  %high = lshr i$W %turned, 9
  %r = trunc i$W %high to i32
  ret i32 %r
}

define $KERNEL void @kernel$N(ptr $GLOBAL %data, i32 %n) !dbg !1$N {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %sum = phi <$L x float> [ zeroinitializer, %entry ], [ %more, %loop ]
  %at = getelementptr <$L x float>, ptr $GLOBAL %data, i32 %i
  %item = load <$L x float>, ptr $GLOBAL %at, align 4, !dbg !2$N
  %scaled = fmul <$L x float> %item, splat (float $N.5)
  %more = fadd <$L x float> %sum, %scaled
  %next = add nsw i32 %i, 1
  %again = icmp slt i32 %next, %n
  br i1 %again, label %loop, label %done
done:
  %pair = shufflevector <$L x float> %more, <$L x float> poison, <2 x i32> <i32 1, i32 0>
  store <2 x float> %pair, ptr $GLOBAL %data
  %pointer = $CAST ptr $GLOBAL %data to ptr $GENERIC
  %own = call i32 @helper$N(ptr $GENERIC %pointer, i32 $N) #1
  %other = call i32 @helper$O(ptr $GENERIC %pointer, i32 %own)
  %small = icmp ult i32 %other, $N
  %least = select i1 %small, i32 %other, i32 $N
  %part = udiv i32 %least, 7
  %number = uitofp i32 %part to float
  %rest = frem float %number, 3.0
  %slot = getelementptr float, ptr $GLOBAL %data, i32 $N
  store float %rest, ptr $GLOBAL %slot
  ret void
}
"#;

const NODES: &str = r#"
!1$N = distinct !DISubprogram(name: "k", file: !3$N, spFlags: DISPFlagDefinition, unit: !0)
!2$N = !DILocation(line: $N, scope: !1$N)
!3$N = !DIFile(filename: "$M.c", directory: "")
"#;

const END: &str = r#"
attributes #0 = { noinline }
attributes #1 = { nounwind }
!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!1}
!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !2, emissionKind: LineTablesOnly)
!1 = !{i32 2, !"Debug Info Version", i32 3}
!2 = !DIFile(filename: "all.c", directory: "")
!3 = !{}
"#;

struct Target {
    triple: &'static str,
    cpu: Option<&'static str>,
    /// The convention of kernels, two address spaces, the cast between them, and a scope.
    words: [&'static str; 5],
}

#[rustfmt::skip]
const TARGETS: [Target; 4] = [
    Target { triple: "nvptx64-nvidia-cuda", cpu: Some("sm_80"),
        words: ["ptx_kernel", "addrspace(1)", "", "addrspacecast", "syncscope(\"block\")"] },
    Target { triple: "amdgcn-amd-amdhsa", cpu: Some("gfx1100"),
        words: ["amdgpu_kernel", "addrspace(1)", "", "addrspacecast", "syncscope(\"agent\")"] },
    Target { triple: "spirv64", cpu: None,
        words: ["spir_kernel", "addrspace(1)", "addrspace(4)", "addrspacecast", "syncscope(\"device\")"] },
    Target { triple: "x86_64-unknown-linux-gnu", cpu: Some("x86-64-v3"),
        words: ["", "", "", "bitcast", "syncscope(\"singlethread\")"] },
];

fn module(target: &Target) -> String {
    let copies = |template: &str| {
        let copy = |at: usize| {
            // What is new late in the module is new to more than one thread.
            let (scope, late) = (target.words[4], at * 8 / KERNELS);
            let numbers = [
                ("$N", 100 + at),
                ("$O", 100 + at * 37 % KERNELS),
                ("$M", late),
                ("$W", 40 + late),
                ("$L", 2 + late % 3),
            ];
            let text = template.replace("$SCOPE", if late > 2 { scope } else { "" });
            (numbers.iter()).fold(text, |text, (hole, it)| text.replace(hole, &it.to_string()))
        };
        (0..KERNELS).map(copy).collect::<String>()
    };
    let holes = ["$KERNEL", "$GLOBAL", "$GENERIC", "$CAST"].into_iter();
    let text = copies(PAIR) + &copies(NODES) + END;
    (holes.zip(target.words)).fold(text, |text, (hole, word)| text.replace(hole, word))
}

/// What one thread makes of a module, once more threads are seen to make the same.
fn compile(ir: &str, target: &Target, emit: Emit) -> Result<Vec<u8>, String> {
    let [one, two, five] = [1, 2, 5].map(|threads| {
        let mut options = Options::default();
        (options.target, options.cpu) = (Some(target.triple.into()), target.cpu.map(String::from));
        (options.emit, options.threads) = (emit, threads);
        let compiled = ferrocast::compile(&[Source::new("many.ll", ir.as_bytes())], &options);
        compiled.map_err(|error: Diagnostic| error.to_string())
    });
    assert!(one == two && one == five, "{}, {emit:?}", target.triple);
    one
}

#[test]
fn every_target_writes_the_same_bytes() {
    for target in &TARGETS {
        let ir = module(target);
        let object = (target.cpu != Some("sm_80")).then_some(Emit::Object);
        for emit in [Emit::Assembly, Emit::LlvmBitcode]
            .into_iter()
            .chain(object)
        {
            assert!(compile(&ir, target, emit).unwrap().len() > 100 * KERNELS);
        }
    }
}

#[test]
fn the_first_of_several_faults_is_reported() {
    let (target, ir) = (&TARGETS[0], module(&TARGETS[0]));
    for (fault, cause) in [
        ("%part = udiv i32 %missing, 7", "is never defined"),
        ("%part = udiv i32 %part, 7", "does not dominate"),
        (
            "%part = call i32 @llvm.nvvm.unheard.of(i32 %least)",
            "is not supported",
        ),
    ] {
        let middle = ir.find("@kernel400(").unwrap();
        let (head, tail) = ir.split_at(middle);
        let broken = head.to_owned() + &tail.replace("%part = udiv i32 %least, 7", fault);
        let line = broken[..broken.find(fault).unwrap()].lines().count();
        let message = compile(&broken, target, Emit::Assembly).unwrap_err();
        assert!(
            message.starts_with(&format!("many.ll:{line}:")) && message.contains(cause),
            "{message}"
        );
    }
    let twice = ir.replace("@kernel500(", "@kernel100(");
    assert!(
        compile(&twice, target, Emit::Assembly)
            .unwrap_err()
            .contains("defined twice")
    );
}

#[test]
fn text_that_cannot_be_cut_between_functions_is_read_in_order() {
    let (target, ir) = (&TARGETS[3], module(&TARGETS[3]));
    let plain = compile(&ir, target, Emit::Object).unwrap();
    let hidden = ir.replace(
        "\ndone:",
        "\n/*\ndefine void @hidden() { ret void }\n*/\ndone:",
    );
    assert!(compile(&hidden, target, Emit::Object).unwrap() == plain);
    let late_type =
        ir.replace("getelementptr float,", "getelementptr %late,") + "%late = type { float }";
    assert!(compile(&late_type, target, Emit::Object).unwrap() == plain);
    let between = ir.replace(
        "define internal i32 @helper200(",
        "@between = global i32 1\ndefine internal i32 @helper200(",
    );
    assert!(compile(&between, target, Emit::Object).unwrap().len() > plain.len());
}

/// What makes a function with a parameter `%out` worth a thread of its own.
fn ballast() -> String {
    "store volatile i32 0, ptr %out\n".repeat(20_000)
}

#[test]
fn a_variable_gets_the_alignment_that_merged_accesses_need() {
    let kernel = |name| {
        format!(
            "define ptx_kernel void @{name}(ptr %out, float %x) {{
               {}
               store float %x, ptr addrspace(3) @tile
               store float %x, ptr addrspace(3) getelementptr (i8, ptr addrspace(3) @tile, i64 4)
               ret void
             }}\n",
            ballast()
        )
    };
    let tile = "@tile = internal addrspace(3) global [2 x float] undef, align 4\n";
    let ir = [tile, &kernel("first"), &kernel("second")].concat();
    let ptx = String::from_utf8(compile(&ir, &TARGETS[0], Emit::Assembly).unwrap()).unwrap();
    assert!(ptx.contains("st.shared.v2") && ptx.contains(".align 8 .b8 tile[8]"));
}

#[test]
fn gathered_cases_are_in_the_order_of_their_numbers() {
    let function = |name, [first, second]: [u32; 2]| {
        format!(
            "define void @{name}(ptr %out, i32 %x) {{
               {}
               %next = add i32 %x, 1
               %one = icmp eq i32 %next, {first}
               %other = icmp eq i32 %next, {second}
               %either = or i1 %one, %other
               br i1 %either, label %found, label %done
             found:
               store volatile i32 1, ptr %out
               br label %done
             done:
               ret void
             }}\n",
            ballast()
        )
    };
    let ir = function("falling", [2010, 1005]) + &function("rising", [1005, 2010]);
    let text = String::from_utf8(compile(&ir, &TARGETS[3], Emit::LlvmIr).unwrap()).unwrap();
    let cases = text
        .lines()
        .filter_map(|line| line.trim().strip_prefix("i32 ")?.get(..4));
    assert_eq!(Vec::from_iter(cases), ["1004", "2009", "1004", "2009"]);
}
