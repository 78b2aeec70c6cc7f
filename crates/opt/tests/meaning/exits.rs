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

/// Sums that are made before a loop, from a parameter or a quotient, and read at various places.
fn early_sums(rng: &mut Rng) -> String {
    let (mut names, mut sums) = (vec!["%x".to_owned(), "%q".to_owned()], String::new());
    for number in 0..8 {
        let [left, right] = [(); 2].map(|()| &names[rng.usize(..names.len())]);
        let op = pick(rng, &["add", "xor", "mul"]);
        sums += &format!("%s{number} = {op} i64 {left}, {right}; ");
        names.push(format!("%s{number}"));
    }
    let [inside, next, yes, no, joined, last] = [(); 6].map(|()| &names[rng.usize(..names.len())]);
    format!(
        "define i64 @f(i64 %x, i64 %y) {{; entry:; %q = udiv i64 %y, 3; {sums}br label %loop; \
         loop:; %i = phi i64 [ 0, %entry ], [ %i1, %loop ]; %k = phi i64 [ 1, %entry ], [ {next}, %loop ]; \
         %t = add i64 %k, {inside}; %i1 = add i64 %i, 1; %goes = icmp ult i64 %i, 2; \
         br i1 %goes, label %loop, label %after; \
         after:; %odd = trunc i64 %t to i1; br i1 %odd, label %yes, label %no; \
         yes:; %a = sub i64 %t, {yes}; br label %end; \
         no:; %b = sub i64 {no}, %t; %zero = icmp eq i64 %b, 0; br i1 %zero, label %other, label %end; \
         other:; br label %end; \
         end:; %r = phi i64 [ %a, %yes ], [ %b, %no ], [ {joined}, %other ]; \
         %result = xor i64 %r, {last}; ret i64 %result; }}"
    )
}

#[test]
fn values_that_sink_past_a_loop_reach_all_their_uses() {
    check("sink", NVPTX, 300, early_sums, |old, new| {
        let before_the_loop = |text: &str| text.find("\nloop:");
        before_the_loop(new) < before_the_loop(old)
    });
}

/// A counter that steps in the header, before its test, and may start near the end of its range.
fn early_step(rng: &mut Rng) -> String {
    let predicate = pick(
        rng,
        &["ult", "ult", "ult", "slt", "slt", "ule", "sle", "ne"],
    );
    let (bound, step) = (
        pick(rng, &["%b", "127", "128", "255", "5"]),
        pick(rng, &["1", "1", "1", "1", "2", "-1"]),
    );
    let (read, result) = (
        pick(rng, &["%i", "%i", "%next"]),
        pick(rng, &["%i", "%sum", "%sum", "%next"]),
    );
    let targets = pick(
        rng,
        &[
            "label %body, label %end",
            "label %body, label %end",
            "label %end, label %body",
        ],
    );
    format!(
        "define i8 @f(i64 %x, i64 %y) {{; entry:; %a = trunc i64 %x to i8; %b = trunc i64 %y to i8; br label %loop; \
         loop:; %i = phi i8 [ %a, %entry ], [ %next, %body ]; %sum = phi i8 [ 0, %entry ], [ %new, %body ]; \
         %next = add i8 %i, {step}; %goes = icmp {predicate} i8 %i, {bound}; br i1 %goes, {targets}; \
         body:; %new = xor i8 %sum, {read}; br label %loop; end:; ret i8 {result}; }}"
    )
}

#[test]
fn a_step_promises_only_what_the_test_before_it_shows() {
    check("loop-rotate", NVPTX, 600, early_step, |_, new| {
        new.contains("add nuw") || new.contains("add nsw")
    });
}

#[test]
fn loops_that_crowd_one_exit_are_unrolled_within_a_budget() {
    const LOOPS: usize = 5000;
    fn generate(_: &mut Rng) -> String {
        let each = |text: &str| {
            let fill = |at: usize| {
                text.replace('$', &at.to_string())
                    .replace('#', &(at + 1).to_string())
            };
            Vec::from_iter((0..LOOPS).map(fill))
        };
        let loops = each(
            "before$:; br label %head$; head$:; %i$ = phi i64 [0, %before$], [%next$, %latch$]
             %sum$ = add i64 %i$, $; %found$ = icmp eq i64 %sum$, %key
             br i1 %found$, label %exit, label %latch$; latch$:; %next$ = add i64 %i$, 1
             %more$ = icmp ult i64 %next$, 2; br i1 %more$, label %head$, label %before#; ",
        );
        format!(
            "define i64 @f(i64 %a, i64 %b) {{; %key = and i64 %a, 127; br label %before0; {}
             before{LOOPS}:; ret i64 %b; exit:; %result = phi i64 {}; ret i64 %result; }}",
            loops.concat(),
            each("[%i$, %head$]").join(", "),
        )
    }
    check("loop-unroll,simplifycfg", NVPTX, 1, generate, |_, new| {
        (LOOPS / 4..LOOPS).contains(&new.matches(" = phi ").count())
    });
}
