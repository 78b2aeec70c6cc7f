//! Modules that read well and are not valid, each with the place and cause of its fault.

use crate::{assert_refused, function, printed};

#[test]
fn types_must_fit() {
    for (body, cause) in [
        ("§%a = add float %x, %x", "`add`"),
        ("§%a = fadd i32 %i, %i", "`fadd`"),
        ("§%a = trunc i32 %i to i64", "`trunc`"),
        ("§%a = bitcast i32 %i to double", "`bitcast`"),
        ("§%a = addrspacecast ptr %p to ptr", "`addrspacecast`"),
        ("§%a = select i32 %i, i32 1, i32 2", "`select`"),
        ("§%a = load i32, i32 %i", "`load`"),
        (
            "§%a = getelementptr { i8 }, ptr %p, i32 0, i32 %i",
            "do not lead into the type",
        ),
        (
            "§%a = shufflevector <2 x i32> %v, <2 x i32> %v, <1 x i32> <i32 4>",
            "a lane that does not exist",
        ),
        ("§%a = select nnan i1 %c, i32 1, i32 2", "flags"),
        ("§ret i32 1\nnext:", "result type"),
        (
            "§switch i32 %i, label %n [i32 1, label %n i32 1, label %n]\nn:",
            "case",
        ),
    ] {
        assert_refused(&function(body), cause);
    }
}

#[test]
fn definitions_must_dominate_their_uses() {
    let diamond = |join: &str| {
        function(&format!(
            "entry: br i1 %c, label %side, label %join\nside: %a = add i32 %i, 1\nbr label %join\njoin: {join}"
        ))
    };
    for (join, cause) in [
        ("§%b = add i32 %a, 1", "dominate"),
        ("§%b = add i32 %b, 1", "dominate"),
        ("§%b = phi i32 [%a, %entry], [%a, %side]", "dominate"),
        ("§%b = phi i32 [%a, %side]", "phi"),
        ("§%b = phi i32 [%a, %side], [0, %join]", "phi"),
        (
            "%z = add i32 1, 1\n§%b = phi i32 [%a, %side], [0, %entry]",
            "phi",
        ),
        ("§br label %entry\nrest:", "entry block"),
    ] {
        assert_refused(&diamond(join), cause);
    }
    printed(&diamond("%b = phi i32 [%a, %side], [0, %entry]"));
    printed(&diamond("ret void\nunreached: %b = add i32 %b, %a"));
}

#[test]
fn atomics_need_fitting_orderings_and_types() {
    for (body, cause) in [
        (
            "§%a = load atomic i32, ptr %p release, align 4",
            "cannot be `release`",
        ),
        (
            "§store atomic i32 1, ptr %p acquire, align 4",
            "cannot be `acquire`",
        ),
        ("§%a = load atomic i24, ptr %p acquire, align 4", "atomic"),
        ("§%a = atomicrmw fadd ptr %p, i32 1 monotonic", "atomicrmw"),
        (
            "§%a = cmpxchg ptr %p, i32 0, i32 1 seq_cst release",
            "a failed `cmpxchg`",
        ),
        ("§fence monotonic", "fence"),
    ] {
        assert_refused(&function(body), cause);
    }
}

#[test]
fn calls_must_fit_their_callees() {
    for (body, cause) in [
        (
            "§call i32 @llvm.ctlz.i32(i32 %i, i1 %c)",
            "must be a constant",
        ),
        (
            "§call void @llvm.lifetime.start.p0(ptr %p)",
            "cannot take these arguments",
        ),
        ("§call i32 asm \"\", \"r\"(i32 %i)", "output constraints"),
        ("§call void %p(i32 nonnull %i)", "`nonnull` does not apply"),
        (
            "§call void %p() [\"deopt\"(), \"deopt\"()]",
            "only one `deopt`",
        ),
        ("§%a = load i32, ptr %p, !range !{i32 1}", "`!range`"),
        (
            "§#dbg_value(i32 %i, !\"name\", !DIExpression(), !{})",
            "debug record",
        ),
    ] {
        assert_refused(&function(body), cause);
    }
}

#[test]
fn globals_must_agree_with_themselves() {
    for (text, cause) in [
        ("§declare i32 @llvm.sqrt.i32(i32)", "intrinsic"),
        ("§declare void @f(i8 zeroext signext)", "exclude each other"),
        ("§declare void @f() optnone", "needs `noinline`"),
        ("§declare internal void @f()", "cannot be `internal`"),
        ("§@g = common global i32 1", "common"),
        ("§@a = alias i8, ptr @a", "alias"),
        (
            "§!llvm.module.flags = !{!{i32 9, !\"k\", i32 1}}",
            "cannot be merged",
        ),
    ] {
        assert_refused(text, cause);
    }
}
