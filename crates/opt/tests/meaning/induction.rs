use crate::{NVPTX, X86, check, has_fewer, pick};
use fastrand::Rng;

const FLAGS: [&str; 5] = ["", "nsw", "nsw", "nuw", "nuw nsw"];

/// A short loop that hashes a chain of operations on two counters and on what does not change.
fn chains(rng: &mut Rng) -> String {
    let (start, step) = (
        pick(rng, &["0", "%a", "-2", "2147483646"]),
        pick(rng, &["1", "-3", "%b"]),
    );
    let mut text = format!(
        "define i64 @f(i64 %x, i64 %y) {{; entry:; %a = trunc i64 %x to i32; %b = trunc i64 %y to i32; \
         %base = inttoptr i64 %y to ptr; br label %loop; loop:; \
         %n = phi i32 [ 0, %entry ], [ %m, %loop ]; %hash = phi i64 [ 0, %entry ], [ %next, %loop ]; \
         %i = phi i32 [ {start}, %entry ], [ %i1, %loop ]; %v0 = phi i32 [ {}, %entry ], [ %j1, %loop ]; \
         %i1 = add {} i32 %i, {step}; %j1 = add {} i32 %v0, {}; ",
        pick(rng, &[start, start, "5"]),
        pick(rng, &FLAGS),
        pick(rng, &FLAGS),
        pick(rng, &[step, step, "2"]),
    );
    let length = rng.usize(3..7);
    let (widening, mut op) = (rng.usize(..3), "add");
    for at in 0..length {
        let (ty, others) = match at < widening {
            true => ("i32", ["%a", "%b", "%b", "%i", "3"]),
            false => ("i64", ["%x", "%y", "%y", "%x", "7"]),
        };
        if rng.bool() {
            op = pick(
                rng,
                &["add", "add", "mul", "mul", "mul", "sub", "shl", "xor"],
            );
        }
        let other = if op == "shl" {
            pick(rng, &["2", "31"])
        } else {
            pick(rng, &others)
        };
        let flags = if op == "xor" { "" } else { pick(rng, &FLAGS) };
        let own = match at == widening {
            true => format!(
                "{} i32 %v{at} to i64",
                pick(rng, &["sext", "zext", "zext nneg"])
            ),
            false if op != "shl" && rng.bool() => format!("{op} {flags} {ty} {other}, %v{at}"),
            false => format!("{op} {flags} {ty} %v{at}, {other}"),
        };
        text += &format!("%v{} = {own}; ", at + 1);
    }
    let term = pick(rng, &["%bits", &format!("%v{length}")]).to_owned();
    text + &format!(
        "%p = getelementptr i8, ptr %base, i64 %v{length}; %q = getelementptr i8, ptr %p, i64 %x; \
         %bits = ptrtoint ptr %q to i64; %mixed = mul i64 %hash, 31; %next = xor i64 %mixed, {term}; \
         %m = add i32 %n, 1; %more = icmp ult i32 %m, 4; br i1 %more, label %loop, label %end; \
         end:; ret i64 %next; }}"
    )
}

fn in_loop(word: &str, text: &str) -> usize {
    text.split_once("\nloop:").unwrap().1.matches(word).count()
}

#[test]
fn new_variables_equal_the_products() {
    for target in [X86, NVPTX] {
        check("loop-reduce", target, 400, chains, |old, new| {
            in_loop("mul", new) < in_loop("mul", old)
        });
    }
}

#[test]
fn merged_variables_keep_only_shared_flags() {
    check("indvars", X86, 300, chains, |old, new| {
        in_loop("phi", new) < in_loop("phi", old)
    });
}

#[test]
fn regrouped_trees_keep_their_value() {
    check("reassociate", X86, 300, chains, |old, new| {
        in_loop(" = ", new) < in_loop(" = ", old)
    });
}

/// Pointers into one array that start near each other, some with promises that do not hold.
fn neighbours(rng: &mut Rng) -> String {
    let (mut starts, mut phis, mut steps) = (String::new(), String::new(), String::new());
    for at in 0..3 {
        let [first, later] = [(); 2].map(|()| pick(rng, &["", "", "inbounds", "nuw"]));
        let (base, offset) = (
            pick(rng, &["%low", "%low", "%high"]),
            pick(rng, &[0, 3, 8, -9, 70]),
        );
        let (element, step) = (
            pick(rng, &["i8", "i8", "i8", "i16"]),
            pick(rng, &["2", "2", "2", "%n", "-40"]),
        );
        starts += &format!("%s{at} = getelementptr {first} i8, ptr {base}, i64 {offset}; ");
        phis += &format!("%p{at} = phi ptr [ %s{at}, %entry ], [ %q{at}, %loop ]; ");
        steps += &format!("%q{at} = getelementptr {later} {element}, ptr %p{at}, i64 {step}; ");
    }
    let read = pick(rng, &["%p0", "%p1", "%p2", "%q0", "%q1", "%q2"]);
    format!(
        "define i64 @f(i64 %x, i64 %y) {{; entry:; %array = alloca [64 x i8]; %far = and i64 %x, 15; \
         %low = getelementptr i8, ptr %array, i64 %far; %high = getelementptr i8, ptr %low, i64 32; \
         %count = and i64 %y, 3; {starts}br label %loop; \
         loop:; %n = phi i64 [ 0, %entry ], [ %m, %loop ]; {phis}{steps}%m = add i64 %n, 1; \
         %goes = icmp ult i64 %n, %count; br i1 %goes, label %loop, label %end; \
         end:; %to = ptrtoint ptr {read} to i64; %from = ptrtoint ptr %array to i64; \
         %distance = sub i64 %to, %from; ret i64 %distance; }}"
    )
}

#[test]
fn pointers_that_share_a_variable_keep_their_places() {
    check("indvars", NVPTX, 400, neighbours, |old, new| {
        has_fewer("phi ptr", old, new)
    });
}

/// A small loop whose address has a narrow sum for an index. The sum may wrap where no flag forbids.
fn narrow_index(rng: &mut Rng) -> String {
    let [inner, outer] = [(); 2].map(|()| pick(rng, &["nsw", "nsw", "nuw nsw", "nuw", ""]));
    let (first, second) = (
        pick(rng, &["%a", "%b", "3"]),
        pick(rng, &["%b", "%a", "%i", "-5"]),
    );
    let extension = pick(rng, &["sext", "sext", "zext", "zext nneg"]);
    let (scaling, element) = (pick(rng, &["shl", "mul", "xor"]), pick(rng, &["i8", "i32"]));
    let index = pick(rng, &["%wide", "%scaled"]);
    format!(
        "@byte = global i8 1; define i64 @f(i64 %x, i64 %y) {{; entry:; %a = trunc i64 %x to i32; \
         %b = trunc i64 %y to i32; %base = inttoptr i64 %y to ptr; br label %loop; \
         loop:; %i = phi i32 [ -1, %entry ], [ %j, %loop ]; %hash = phi i64 [ 0, %entry ], [ %next, %loop ]; \
         %part = add {inner} i32 {first}, %i; %sum = add {outer} i32 %part, {second}; \
         %wide = {extension} i32 %sum to i64; %scaled = {scaling} i64 %wide, 3; \
         %at = getelementptr {element}, ptr %base, i64 {index}; %bits = ptrtoint ptr %at to i64; \
         %next = add i64 %hash, %bits; %step = load i8, ptr @byte; %by = zext i8 %step to i32; \
         %j = add i32 %i, %by; %goes = icmp slt i32 %j, 2; br i1 %goes, label %loop, label %end; \
         end:; ret i64 %next; }}"
    )
}

#[test]
fn an_index_is_split_only_where_its_sum_cannot_wrap() {
    check("reassociate", X86, 600, narrow_index, |old, new| {
        has_fewer("getelementptr", new, old)
    });
}
