use crate::{NVPTX, X86, check, has_fewer, pick};
use fastrand::Rng;

const TYPES: [(&str, usize); 8] = [
    ("i8", 1),
    ("i16", 2),
    ("i32", 4),
    ("float", 4),
    ("<2 x i16>", 4),
    ("i64", 8),
    ("ptr", 8),
    ("<2 x i32>", 8),
];

/// Copies and fields that pass through three allocas in a loop. One byte of the input is poison.
fn copies(rng: &mut Rng) -> String {
    let shape = pick(
        rng,
        &["[16 x i8]", "{ i32, float, ptr }", "[2 x i64]", "<4 x i32>"],
    );
    let mut text = format!(
        "@in = global [16 x i8] zeroinitializer, align 16; @out = global [16 x i8] zeroinitializer, align 16; \
         define <16 x i8> @f(i64 %x, i64 %y) {{; entry:; \
         %a = alloca {shape}, align 16; %b = alloca {shape}, align 16; %c = alloca {shape}, align 16; \
         store i64 %x, ptr @in; store i64 %y, ptr getelementptr (i8, ptr @in, i64 8); \
         store i8 poison, ptr getelementptr (i8, ptr @in, i64 {}); ",
        rng.usize(..16)
    );
    let copy = |to: &str, from: &str, size: usize| {
        format!(
            "call void @llvm.memcpy.p0.p0.i64(ptr align {size} {to}, ptr align {size} {from}, i64 {size}, i1 false); "
        )
    };
    text += &copy("%a", "@in", 16);
    text += "store i64 %y, ptr %b; %b8 = getelementptr i8, ptr %b, i64 8; store i64 3, ptr %b8; ";
    let first = pick(rng, &["%a", "%b"]);
    text += &copy("%c", first, 16);
    text += "br label %loop; loop:; %i = phi i32 [ 0, %entry ], [ %next, %latch ]; ";
    for at in 0..6 {
        if at == 3 {
            text += "%odd = trunc i64 %x to i1; br i1 %odd, label %side, label %latch; side:; ";
        }
        let (ty, size) = pick(rng, &TYPES);
        let mut places = ["%a", "%b", "%c"];
        rng.shuffle(&mut places);
        let [to, from] = [0, 1].map(|end| {
            let offset = rng.usize(..16 / size) * size;
            format!(
                "%p{end}# = getelementptr i8, ptr {}, i64 {offset}; ",
                places[end]
            )
        });
        let step = match rng.u32(..6) {
            0 => format!(
                "{to}{from}%v# = load {ty}, ptr %p1#, align 1; store {ty} %v#, ptr %p0#, align 1; "
            ),
            1 => to + &from + &copy("%p0#", "%p1#", size),
            2 => copy(places[0], places[1], 16),
            _ => String::new(),
        };
        text += &step.replace('#', &at.to_string());
    }
    text += "br label %latch; latch:; %next = add i32 %i, 1; %more = icmp ult i32 %next, 2; \
             br i1 %more, label %loop, label %end; end:; ";
    let last = pick(rng, &["%a", "%b", "%c"]);
    text + &copy("@out", last, 16)
        + "%r = load <16 x i8>, ptr @out; ret <16 x i8> %r; }; declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)"
}

#[test]
fn a_poison_byte_spoils_no_other_in_a_copy() {
    let promotes = |old: &str, new: &str| has_fewer("alloca", old, new);
    check("sroa", X86, 400, copies, promotes);
    check(
        "sroa",
        ("powerpc64-unknown-linux-gnu", ""),
        100,
        copies,
        promotes,
    );
    check("sroa,load-store-vectorizer", NVPTX, 200, copies, promotes);
    check("default<O3>", NVPTX, 200, copies, promotes);
}
