//! What older releases of LLVM spelled differently.

use ferrocast_ir::upgrade::data_layout;

use crate::{assert_prints, function};

#[test]
fn old_calls_become_present_ones() {
    for (declaration, call, wanted) in [
        (
            "void @llvm.memcpy.p0i8.p0i8.i32(i8*, i8*, i32, i32, i1)",
            "call void @llvm.memcpy.p0i8.p0i8.i32(i8* %p, i8* %p, i32 %i, i32 4, i1 true)",
            "call void @llvm.memcpy.p0.p0.i32(ptr align 4 %p, ptr align 4 %p, i32 %i, i1 true)",
        ),
        (
            "i32 @llvm.ctlz.i32(i32)",
            "%r = call i32 @llvm.ctlz.i32(i32 %i)",
            "%r = call i32 @llvm.ctlz.i32(i32 %i, i1 false)",
        ),
        (
            "void @llvm.var.annotation(i8*, i8*, i8*, i32)",
            "call void @llvm.var.annotation(i8* %p, i8* %p, i8* %p, i32 %i)",
            "call void @llvm.var.annotation.p0.p0(ptr %p, ptr %p, ptr %p, i32 %i, ptr null)",
        ),
        (
            "<8 x float> @llvm.amdgcn.wmma.f32.16x16x16.f16(<8 x half>, <8 x half>, <8 x float>)",
            "",
            "declare <8 x float> @llvm.amdgcn.wmma.f32.16x16x16.f16.v8f32.v8f16(<8 x half>, <8 x half>, <8 x float>)",
        ),
        (
            "void @llvm.nvvm.barrier0()",
            "call void @llvm.nvvm.barrier0()",
            "call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)",
        ),
        (
            "i32 @llvm.nvvm.rotate.b32(i32, i32)",
            "%r = call i32 @llvm.nvvm.rotate.b32(i32 %i, i32 3)",
            "%1 = call i32 @llvm.fshl.i32(i32 %i, i32 %i, i32 3)",
        ),
        (
            "float @llvm.nvvm.atomic.load.add.f32.p0f32(float*, float)",
            "call float @llvm.nvvm.atomic.load.add.f32.p0f32(float* %p, float %x)",
            "%1 = atomicrmw fadd ptr %p, float %x seq_cst, align 4",
        ),
        (
            "float @llvm.amdgcn.readfirstlane(float)",
            "%r = call float @llvm.amdgcn.readfirstlane(float %x)",
            "%r = call float @llvm.amdgcn.readfirstlane.f32(float %x)",
        ),
    ] {
        assert_prints(
            &format!("{}declare {declaration}", function(call)),
            &[wanted],
        );
    }
}

#[test]
fn an_intrinsic_needs_no_declaration() {
    let text = function(
        "call i32 @llvm.umax(i32 1, i32 2)\ncall <2 x i32> @llvm.umax(<2 x i32> %v, <2 x i32> %v)",
    );
    let wanted = [
        "declare i32 @llvm.umax.i32(i32, i32)",
        "declare <2 x i32> @llvm.umax.v2i32(<2 x i32>, <2 x i32>)",
    ];
    assert_prints(&text, &wanted);
}

#[test]
fn a_name_that_only_looks_overloaded_stays() {
    for name in [
        "amdgcn.permlane16.var",
        "nvvm.shfl.sync.down.f32",
        "aarch64.sve.fcvtzs.i32f16",
    ] {
        let declaration = format!("declare i32 @llvm.{name}(i32, i32, i32)");
        assert_prints(&declaration, &[&declaration]);
    }
}

#[test]
fn debug_intrinsics_become_records() {
    let call = "call void @llvm.dbg.value(\n  metadata i32 %i, metadata !0, metadata !DIExpression()), !dbg !0";
    let text =
        function(call) + "declare void @llvm.dbg.value(metadata, metadata, metadata)\n!0 = !{}";
    assert_prints(&text, &["#dbg_value(i32 %i, !0, !DIExpression(), !0)"]);
}

#[test]
fn annotations_become_attributes() {
    let text = r#"define void @k() { ret void }
        !nvvm.annotations = !{!{ptr @k, !"kernel", i32 1, !"maxntidy", i32 8}}"#;
    let wanted = [
        "define ptx_kernel void @k() #0 {",
        r#"attributes #0 = { "nvvm.maxntid"="1,8" }"#,
    ];
    assert_prints(text, &wanted);
}

#[test]
fn layouts_gain_what_their_targets_have() {
    for (triple, old, new) in [
        (
            "i686-pc-windows-msvc",
            "e-m:x-p:32:32-i64:64-f80:32-n8:16:32-S32",
            "e-m:x-p:32:32-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32-S32",
        ),
        (
            "amdgcn-amd-amdhsa",
            "e-A5-ni:7",
            "m:e-e-A5-ni:7:8:9-G1-p7:160:256:256:32-p8:128:128:128:48-p9:192:256:256:32",
        ),
        ("spir64-unknown-unknown", "e-i64:64", "e-i64:64-G1"),
        ("nvptx64-nvidia-cuda", "e-i64:64", "e-i64:64"),
        ("amdgcn-amd-amdhsa", "", ""),
    ] {
        assert_eq!(data_layout(triple, old), new);
        assert_eq!(data_layout(triple, new), new);
    }
}
