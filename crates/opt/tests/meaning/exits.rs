use crate::{NVPTX, check, pick};
use fastrand::Rng;

/// Two nested loops that test at the top and may leave early. Their values are read behind exits
/// of their own, and behind exits that several edges share.
fn nested_loops(rng: &mut Rng) -> String {
    let [outer, inner] = [(); 2].map(|()| pick(rng, &["3", "%few", "%few"]));
    let mut leave = |otherwise: &str, targets: &[&str]| match rng.bool() {
        true => format!("br label %{otherwise}"),
        false => format!(
            "br i1 %odd, label %{}, label %{otherwise}",
            pick(rng, targets)
        ),
    };
    let (from_body, from_after) = (
        leave("latch", &["after", "early", "end"]),
        leave("step", &["early", "end"]),
    );
    let read = pick(rng, &["%k", "%w", "%j"]);
    let last = pick(rng, &["%sum", "%t", "%i"]);
    format!(
        "define i64 @f(i64 %x, i64 %y) {{; entry:; %few = and i64 %y, 7; br label %outer; \
         outer:; %i = phi i64 [ 0, %entry ], [ %i1, %step ]; %sum = phi i64 [ %x, %entry ], [ %new, %step ]; \
         %t = mul i64 %sum, 3; %bit = and i64 %t, 12; %odd = icmp eq i64 %bit, 4; \
         %goes = icmp ult i64 %i, {outer}; br i1 %goes, label %before, label %end; \
         before:; br label %inner; \
         inner:; %j = phi i64 [ 0, %before ], [ %j1, %latch ]; %k = phi i64 [ %t, %before ], [ %mixed, %latch ]; \
         %w = add i64 %k, %i; %stays = icmp ult i64 %j, {inner}; br i1 %stays, label %body, label %after; \
         body:; %mixed = mul i64 %w, 31; {from_body}; \
         latch:; %j1 = add i64 %j, 1; br label %inner; \
         after:; %new = xor i64 {read}, %sum; {from_after}; \
         step:; %i1 = add i64 %i, 1; br label %outer; \
         early:; %lost = sub i64 {read}, %t; ret i64 %lost; \
         end:; ret i64 {last}; }}"
    )
}

#[test]
fn values_that_leave_a_rotated_loop_are_those_of_its_last_round() {
    check("loop-rotate", NVPTX, 200, nested_loops, |old, new| {
        new.matches("icmp").count() > old.matches("icmp").count()
    });
}

#[test]
fn values_that_leave_an_unrolled_loop_are_those_of_its_last_round() {
    check("loop-unroll", NVPTX, 200, nested_loops, |old, new| {
        new.matches("mul").count() > old.matches("mul").count()
    });
}
