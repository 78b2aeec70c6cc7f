use crate::{NVPTX, X86, check, has_fewer, pick};
use fastrand::Rng;

const PREDICATES: [&str; 10] = [
    "eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge",
];

/// Two loops, of which the second is bounded by what the first leaves.
fn counted_loops(rng: &mut Rng) -> String {
    let ty = pick(rng, &["i32", "i64"]);
    let cast = if ty == "i32" { "trunc" } else { "bitcast" };
    let mut text = format!(
        "define {ty} @f(i64 %x, i64 %y) {{; start0:; %a = {cast} i64 %x to {ty}; %n0 = {cast} i64 %y to {ty}; br label %loop0; "
    );
    for at in 0..2 {
        let (step, lead) = (
            pick(rng, &[1, 1, 2, 3, -1, -2, -5]),
            pick(rng, &[0, 1, -1, 7]),
        );
        let own = [
            &PREDICATES[1..4],
            &PREDICATES[4..6],
            &PREDICATES[6..8],
            &PREDICATES[8..],
            &PREDICATES[..],
        ];
        let predicates = pick(rng, &own);
        let (predicate, tested) = (
            pick(rng, predicates),
            pick(rng, &["i", "next", "next", "ahead"]),
        );
        let (first, bound) = if rng.u32(..4) == 0 {
            ("0".to_owned(), (step * rng.i32(1..30)).to_string())
        } else {
            ("%a".to_owned(), format!("%n{at}"))
        };
        let mut targets = [format!("%loop{at}"), format!("%start{}", at + 1)];
        targets.rotate_left(usize::from(rng.u32(..4) == 0));
        text += &format!(
            "loop{at}:; %i{at} = phi {ty} [ {first}, %start{at} ], [ %next{at}, %loop{at} ]; \
             %sum{at} = phi {ty} [ {}, %start{at} ], [ %more{at}, %loop{at} ]; \
             %thrice{at} = mul {ty} %sum{at}, 3; %more{at} = add {ty} %thrice{at}, %i{at}; \
             %next{at} = add {ty} %i{at}, {step}; %ahead{at} = add {ty} %i{at}, {lead}; \
             %n{} = add {ty} %i{at}, 9; %test{at} = icmp {predicate} {ty} %{tested}{at}, {bound}; \
             br i1 %test{at}, label {}, label {}, !llvm.loop !0; start{}:; ",
            ["1", "%more0"][at],
            at + 1,
            targets[0],
            targets[1],
            at + 1,
        );
        text += &if at == 0 {
            "br label %loop1; ".to_owned()
        } else {
            format!("ret {ty} %more1; }}; ")
        };
    }
    text + &format!(
        "!0 = distinct !{{!0, !1}}; !1 = !{{!\"llvm.loop.unroll.count\", i32 {}}}",
        rng.u32(2..6)
    )
}

#[test]
fn unrolled_loops_end_where_they_did() {
    let runs_ahead = |old: &str, new: &str| has_fewer("icmp sgt", new, old);
    check("loop-unroll", NVPTX, 300, counted_loops, runs_ahead);
}

/// Blocks that compare one value with constants, and lead to later ones or to a phi.
fn chained_tests(rng: &mut Rng) -> String {
    let (count, mut entries) = (rng.usize(2..6), Vec::new());
    let mut text = "define i64 @f(i64 %x, i64 %y) {; %s = and i64 %x, 7; br label %b0; ".to_owned();
    for at in 0..count {
        let mut target = |rng: &mut Rng| match rng.usize(at + 1..count + 2) {
            next if next < count => format!("label %b{next}"),
            _ => {
                entries.push(format!("[ {}, %b{at} ]", at / 2));
                "label %end".to_owned()
            }
        };
        let (a, b) = (rng.u32(..4), rng.u32(4..9));
        let (predicate, join) = pick(
            rng,
            &[
                ("eq", "or i1 %p#, %q#"),
                ("ne", "and i1 %p#, %q#"),
                ("eq", "select i1 %p#, i1 true, i1 %q#"),
                ("ne", "select i1 %p#, i1 %q#, i1 false"),
                ("ne", "or i1 %p#, %q#"),
            ],
        );
        let own = match rng.u32(..3) {
            0 => format!(
                "switch i64 %s, {} [ i64 {a}, {} i64 {b}, {} ]",
                target(rng),
                target(rng),
                target(rng)
            ),
            1 => format!(
                "%p# = icmp {predicate} i64 %s, {a}; br i1 %p#, {}, {}",
                target(rng),
                target(rng)
            ),
            _ => format!(
                "%p# = icmp {predicate} i64 %s, {a}; %q# = icmp {predicate} i64 {}, {b}; %r# = {join}; br i1 %r#, {}, {}",
                pick(rng, &["%s", "%s", "%y"]),
                target(rng),
                target(rng)
            ),
        };
        let effect = pick(rng, &["", "", "store volatile i64 #, ptr @g; "]);
        text += &format!("b#:; {effect}{own}; ").replace('#', &at.to_string());
    }
    text + &format!(
        "end:; %r = phi i64 {}; %l = load i64, ptr @g; %h = shl i64 %l, 8; %t = or i64 %r, %h; ret i64 %t; }}; @g = global i64 9",
        entries.join(", ")
    )
}

#[test]
fn gathered_cases_lead_where_they_did() {
    for target in [X86, NVPTX] {
        check("simplifycfg", target, 300, chained_tests, |old, new| {
            has_fewer("icmp", old, new)
        });
    }
}

/// Three ways into one block, which start with different effects and end alike but for details.
fn similar_endings(rng: &mut Rng) -> String {
    let op = pick(rng, &["add", "sub", "mul"]);
    let mut text = "@g = global i64 9; @h = global i64 1; define i64 @f(i64 %x, i64 %y) {; %s = and i64 %y, 3; \
                    switch i64 %s, label %b0 [ i64 1, label %b1 i64 2, label %b2 ]; ".to_owned();
    let stores = rng.bool();
    for at in 0..3 {
        let mut rarely = |odd, usual| if rng.u32(..8) == 0 { odd } else { usual };
        let (other, op, place) = (rarely("%y", "%x"), rarely("xor", op), rarely("@h", "@g"));
        let flags = if op == "xor" {
            ""
        } else {
            pick(rng, &["", "nsw", "nuw nsw"])
        };
        let mut own = format!(
            "b#:; %e# = atomicrmw add ptr @h, i64 # monotonic; %v# = {op} {flags} i64 %e#, {other}; "
        );
        if stores {
            own += &format!(
                "store i64 {}, ptr {place}; ",
                pick(rng, &["%y", "4", "%v#"])
            );
        }
        text += &(own + "br label %end; ").replace('#', &at.to_string());
    }
    text + "end:; %r = phi i64 [ %v0, %b0 ], [ %v1, %b1 ], [ %v2, %b2 ]; %l = load i64, ptr @g; \
            %k = load i64, ptr @h; %t = xor i64 %r, %l; %u = xor i64 %t, %k; ret i64 %u; }"
}

#[test]
fn sunk_instructions_keep_only_shared_flags() {
    check("simplifycfg", X86, 400, similar_endings, |old, new| {
        has_fewer("nsw", old, new)
    });
}

#[test]
fn distant_edges_from_one_block_bring_the_same_members() {
    fn generate(_: &mut Rng) -> String {
        let each =
            |text: &str| String::from_iter((1..80).map(|at| text.replace('$', &at.to_string())));
        format!(
            "define i64 @f(i64 %a, i64 %b) {{; entry:; %slot = alloca i64; store i64 %b, ptr %slot
             %whole = load {{i64}}, ptr %slot; switch i64 %a, label %join [i64 0, label %join {}]; {}
             join:; %met = phi {{i64}} [%whole, %entry], {} [%whole, %entry]
             %result = extractvalue {{i64}} %met, 0; ret i64 %result; }}",
            each("i64 $, label %case$ "),
            each("case$:; br label %join; "),
            each("[{i64 $}, %case$], "),
        )
    }
    check("split-aggregate-phis", NVPTX, 1, generate, |old, new| {
        has_fewer("phi {", old, new)
    });
}
