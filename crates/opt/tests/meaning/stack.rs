use crate::{NVPTX, check, has_fewer, pick};
use fastrand::Rng;

/// Accesses of two allocas and a global through selects, a phi and a chosen index.
fn chosen_addresses(rng: &mut Rng) -> String {
    let mut text = "@g = global [2 x i64] [i64 5, i64 6]; \
        define i64 @peek(ptr readonly captures(none) %p) {; %v = load i64, ptr %p; ret i64 %v; }; \
        define i64 @f(i64 %x, i64 %y) {; entry:; %a = alloca [2 x i64]; %b = alloca [2 x i64]; \
        %a1 = getelementptr i64, ptr %a, i64 1; %b1 = getelementptr i64, ptr %b, i64 1; \
        store i64 %x, ptr %a; store i64 %y, ptr %b; store i64 1, ptr %a1; store i64 2, ptr %b1; \
        %c = trunc i64 %x to i1; %d = trunc i64 %y to i1; %i = zext i1 %d to i64; \
        %nowhere = select i1 %c, ptr @g, ptr null; %s0 = add i64 0, 0; "
        .to_owned();
    let object = |rng: &mut Rng| pick(rng, &["%a", "%a", "%b", "%b", "@g", "%nowhere"]);
    text += &format!(
        "%p = select i1 %c, ptr {}, ptr {}; %q = select i1 %d, ptr %p, ptr {}; %e = getelementptr i64, ptr %a, i64 %i; \
         br i1 %c, label %side, label %join; side:; store i64 7, ptr %b1; br label %join; \
         join:; %m = phi ptr [ {}, %side ], [ {}, %entry ]; \
         %m1 = getelementptr i64, ptr %m, i64 1; %q1 = getelementptr i64, ptr %q, i64 1; ",
        object(rng),
        object(rng),
        object(rng),
        object(rng),
        object(rng),
    );
    for at in 0..5 {
        let pointer = pick(
            rng,
            &[
                "%a",
                "%b1",
                "%p",
                "%q",
                "%q1",
                "%e",
                if at == 0 { "%m1" } else { "%a1" },
                if at < 2 { "%m" } else { "%b" },
            ],
        );
        text += &match rng.u32(..8) {
            0 | 1 => format!("store i64 %s{at}, ptr {pointer}; %v{at} = add i64 1, 1; "),
            2 => format!("%v{at} = call i64 @peek(ptr %b); "),
            _ => format!("%v{at} = load i64, ptr {pointer}; "),
        };
        text += &format!(
            "%t{at} = mul i64 %s{at}, 31; %s{} = add i64 %t{at}, %v{at}; ",
            at + 1
        );
    }
    text + "ret i64 %s5; }"
}

#[test]
fn split_choices_read_what_they_did() {
    check("dce,sroa", NVPTX, 400, chosen_addresses, |old, new| {
        has_fewer("alloca", old, new)
    });
}

/// Three allocas that are started, written and read before, in and after a loop with two exits.
fn scattered_accesses(rng: &mut Rng) -> String {
    let (mut places, mut loads) = ([const { String::new() }; 6], 0);
    for slot in ["%a", "%b", "%c"] {
        let (mut at, is_marked) = (rng.usize(..6), rng.bool());
        places[at] += if is_marked {
            format!("call void @llvm.lifetime.start.p0(ptr {slot}); ")
        } else {
            String::new()
        }
        .as_str();
        places[at] += &format!("store i64 {}, ptr {slot}; ", rng.u32(..1000));
        for _ in 0..rng.u32(1..3) {
            (at, loads) = (rng.usize(at.saturating_sub(1)..6).min(at + 1), loads + 1);
            places[at] += &format!(
                "%v{loads} = load i64, ptr {slot}; %w{loads} = add i64 %v{loads}, 1; store i64 %w{loads}, ptr {slot}; call void @note(i64 %v{loads}); "
            );
        }
    }
    let [first, header, middle, latch, exit, last] = places;
    format!(
        "@g = global i64 0; define void @note(i64 noundef %v) {{; %o = load i64, ptr @g; %m = mul i64 %o, 31; %n = add i64 %m, %v; store i64 %n, ptr @g; ret void; }}; \
         define i64 @f(i64 %x, i64 %y) {{; entry:; %a = alloca i64; %b = alloca [2 x i64]; %c = alloca i64; %stop = and i64 %x, 3; {first}br label %header; \
         header:; %i = phi i64 [ 0, %entry ], [ %next, %latch ]; {header}%early = icmp eq i64 %i, %stop; br i1 %early, label %exit, label %middle; \
         middle:; {middle}br label %latch; latch:; {latch}%next = add i64 %i, 1; %again = icmp ult i64 %next, 3; br i1 %again, label %header, label %exit; \
         exit:; {exit}{last}%r = load i64, ptr @g; ret i64 %r; }}"
    )
}

#[test]
fn allocas_share_memory_only_when_apart() {
    check(
        "stack-coloring",
        NVPTX,
        600,
        scattered_accesses,
        |old, new| has_fewer("alloca", old, new),
    );
}
