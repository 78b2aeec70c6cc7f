//! The probes of what only x86-64 has: long vectors, shuffles of every kind, idioms that are one
//! instruction, pointers of two sizes and arguments on the stack.

use super::{Domain, Probe, arithmetic, movement};
use crate::types::{Lane, Ty, pick};
use fastrand::Rng;

const INTEGERS: [Lane; 4] = [Lane::Int(8), Lane::Int(16), Lane::Int(32), Lane::Int(64)];
/// Those that fill one or two of the widest registers, or part of the last.
const LONG_TYPES: [Ty; 15] = [
    Lane::Int(1).times(16),
    Lane::Int(1).times(32),
    Lane::Int(1).times(70),
    Lane::Int(8).times(16),
    Lane::Int(8).times(32),
    Lane::Int(8).times(72),
    Lane::Int(16).times(16),
    Lane::Int(16).times(32),
    Lane::Int(32).times(16),
    Lane::Int(32).times(21),
    Lane::Int(64).times(11),
    Lane::Half.times(16),
    Lane::Float.times(16),
    Lane::Float.times(27),
    Lane::Double.times(13),
];
const SHUFFLE_ROUNDS: usize = 24;
const MASKS_IN_PROBE: usize = 8;

pub fn add(probes: &mut Vec<Probe>) {
    for ty in LONG_TYPES {
        arithmetic::add(probes, ty);
        movement::add(probes, ty);
    }
    for bytes in [8, 16, 32, 64, 128] {
        for lane in INTEGERS.into_iter().chain([Lane::Int(1), Lane::Float]) {
            let ty = lane.times(bytes / lane.bits().div_ceil(8));
            if ty.lanes > 1 && ty.lanes <= 64 {
                shuffles(probes, ty);
                insertions(probes, ty);
            }
        }
    }
    for lanes in [2, 4, 7, 8, 16, 32] {
        for lane in INTEGERS {
            idioms(probes, lane.times(lanes));
        }
        for lane in [Lane::Float, Lane::Double] {
            float_idioms(probes, lane.times(lanes));
            gathers(probes, lane.times(lanes));
        }
    }
    for lane in [Lane::Float, Lane::Double] {
        float_idioms(probes, lane.times(1));
    }
    short_pointers(probes);
    long_calls(probes);
}

/// Lanes that follow one of the usual patterns, at some grain, with a few left open.
fn mask(rng: &mut Rng, from: u32, count: u32, per_block: u32) -> String {
    let (grain, kind, range) = (
        pick(rng, &[1, 1, 1, 2, 4]),
        rng.u32(..10),
        pick(rng, &[from, 2 * from]),
    );
    let (block, offset, step) = ((per_block / grain).max(2), rng.u32(..from), rng.u32(2..5));
    let (side, table) = ((from / grain).max(1), [(); 64].map(|()| rng.u32(..1 << 16)));
    let gaps = pick(rng, &[0, 0, 20, 60]);
    let lane = |at: u32| {
        let (group, start) = (at / grain, at / grain / block * block);
        let (within, any) = (group - start, table[group as usize % 64]);
        let source = match kind {
            0 => group + offset,
            1 => group * step + offset % step,
            2 => group / 2 + group % 2 * side + offset % 2 * side / 2,
            3 => group + any % 2 * side,
            4 => start + table[within as usize] % block + table[within as usize] / 256 % 2 * side,
            5 => start + within / 2 + within % 2 * side + offset % 2 * block / 2,
            6 => start + (within + offset) % block + (within + offset % block) / block * side,
            7 => {
                if group % step == 0 {
                    group / step
                } else {
                    side
                }
            }
            8 => offset,
            _ => any,
        };
        match rng.u32(..100) < gaps {
            true => "i32 poison".to_owned(),
            false => format!("i32 {}", (source * grain + at % grain) % range),
        }
    };
    (0..count).map(lane).collect::<Vec<_>>().join(", ")
}

fn shuffles(probes: &mut Vec<Probe>, ty: Ty) {
    let mut rng = Rng::with_seed(u64::from(ty.bits()) << 8 | u64::from(ty.lanes));
    for round in 0..SHUFFLE_ROUNDS {
        let count = pick(&mut rng, &[2, 2, 2, 1, 3, 4]) * ty.lanes / 2;
        let (result, mut code) = (ty.lane.times(count.max(2)), String::new());
        let (lanes, size) = (result.lanes, result.padded().store_size());
        let wide = if result == result.padded() {
            "bitcast"
        } else {
            "sext"
        };
        for at in 0..MASKS_IN_PROBE.min(256 / size) {
            let other = pick(&mut rng, &["$b", "$b", "$b", "$a", "zeroinitializer"]);
            code += &format!(
                "%mixed#.{at} = shufflevector {ty} $a, {ty} {other}, <{lanes} x i32> <{}>
                %wide#.{at} = {wide} {result} %mixed#.{at} to {padded}
                %at#.{at} = getelementptr i8, ptr $d, i32 {}
                store {padded} %wide#.{at}, ptr %at#.{at}, align 1\n",
                mask(&mut rng, ty.lanes, lanes, 128 / ty.lane.bits().max(8)),
                at * size,
                padded = result.padded(),
            );
        }
        let all = Lane::Int(8).times(256);
        let code = format!("{code}%r# = load {all}, ptr $d, align 16");
        probes.push(Probe::new(
            &format!("shuffles {round}"),
            &[ty, ty],
            &[all],
            code,
        ));
    }
}

fn insertions(probes: &mut Vec<Probe>, ty: Ty) {
    let (mut rng, lane) = (Rng::with_seed(ty.bits().into()), ty.scalar());
    for (round, start) in [
        "$a",
        "$a",
        "$a",
        "poison",
        "poison",
        "poison",
        "zeroinitializer",
    ]
    .into_iter()
    .enumerate()
    {
        let (mut code, mut last) = (String::new(), start.to_owned());
        let mut places: Vec<u32> = (0..ty.lanes).chain([0]).collect();
        rng.shuffle(&mut places);
        places.truncate([1, 3, usize::MAX][round % 3]);
        for (step, at) in places.into_iter().enumerate() {
            let scalar = if round % 2 == 0 {
                "$b"
            } else {
                pick(&mut rng, &["$b", "$c"])
            };
            code +=
                &format!("%step#.{step} = insertelement {ty} {last}, {lane} {scalar}, i32 {at}\n");
            last = format!("%step#.{step}");
        }
        code += &format!(
            "%r# = bitcast {ty} {last} to {ty}\n%s# = extractelement {ty} $a, i32 {}",
            rng.u32(..ty.lanes)
        );
        probes.push(Probe::new(
            &format!("insertions {round}"),
            &[ty, lane, lane],
            &[ty, lane],
            code,
        ));
    }
}

fn idioms(probes: &mut Vec<Probe>, ty: Ty) {
    let (bits, suffix) = (ty.lane.bits(), ty.suffix());
    let mut add = |name: String, result: Ty, code: String| {
        probes.push(Probe::new(&name, &[ty, ty], &[result], code))
    };
    for narrow in INTEGERS.into_iter().filter(|lane| lane.bits() < bits) {
        let (to, top) = (narrow.times(ty.lanes), narrow.mask());
        let ranges = [
            ("signed", "smin", !(top >> 1), top >> 1),
            ("unsigned", "smin", 0, top),
            ("umin", "umin", 0, top),
            ("near", "smin", 0, top + 1),
        ];
        for (name, upper, least, most) in ranges {
            add(
                format!("clamp {name} {narrow}"),
                to,
                format!(
                    "%raised# = call {ty} @llvm.smax.{suffix}({ty} $a, {ty} {})
                %within# = call {ty} @llvm.{upper}.{suffix}({ty} %raised#, {ty} {})
                %r# = trunc {ty} %within# to {to}",
                    ty.splat(least),
                    ty.splat(most)
                ),
            );
        }
        for [left, right] in [["zext"; 2], ["sext"; 2], ["zext", "sext"]] {
            let both = format!(
                "%p# = trunc {ty} $a to {to}\n%q# = trunc {ty} $b to {to}\n%x# = {left} {to} %p# to {ty}\n%y# = {right} {to} %q# to {ty}"
            );
            let (one, width) = (ty.splat(1), ty.splat(narrow.bits().into()));
            let name = format!("{left} {right} {narrow}");
            add(
                format!("product {name}"),
                ty,
                format!("{both}\n%r# = mul {ty} %x#, %y#"),
            );
            add(
                format!("high product {name}"),
                to,
                format!(
                    "{both}\n%z# = mul {ty} %x#, %y#\n%high# = lshr {ty} %z#, {width}\n%r# = trunc {ty} %high# to {to}"
                ),
            );
            add(
                format!("mean {name}"),
                to,
                format!(
                    "{both}\n%sum# = add {ty} %x#, %y#\n%z# = add {ty} %sum#, {one}\n%half# = lshr {ty} %z#, {one}\n%r# = trunc {ty} %half# to {to}"
                ),
            );
        }
    }
    for op in ["shl", "lshr", "ashr"] {
        let code = format!(
            "%all# = shufflevector {ty} $b, {ty} poison, {} zeroinitializer\n%r# = {op} {ty} $a, %all#",
            ty.of_int(32)
        );
        probes.push(
            Probe::new(&format!("uniform {op}"), &[ty, ty], &[ty], code)
                .restrict(1, Domain::Below(bits)),
        );
    }
    // Masks of two widths meet, and choose among lanes of a third.
    let (mask, other) = (ty.of_int(1), ty.of_int(if bits == 16 { 64 } else { 16 }));
    let code = format!(
        "%first# = icmp ule {ty} $a, $b
        %second# = icmp sgt {other} $c, zeroinitializer
        %both# = select {mask} %first#, {mask} %second#, {mask} zeroinitializer
        %either# = xor {mask} %both#, %second#
        %r# = select {mask} %either#, {ty} zeroinitializer, {ty} $b
        %s# = bitcast {mask} %both# to i{}",
        ty.lanes
    );
    probes.push(Probe::new(
        "masks",
        &[ty, ty, other],
        &[ty, Lane::Int(ty.lanes).times(1)],
        code,
    ));
}

fn float_idioms(probes: &mut Vec<Probe>, ty: Ty) {
    let mask = ty.of_int(1);
    for predicate in ["olt", "ogt", "ole", "ule", "uge", "ult", "one"] {
        let code = format!(
            "%holds# = fcmp {predicate} {ty} $a, $b
            %r# = select {mask} %holds#, {ty} $a, {ty} $b
            %s# = select {mask} %holds#, {ty} $b, {ty} $a"
        );
        probes.push(Probe::new(
            &format!("extreme {predicate}"),
            &[ty, ty],
            &[ty, ty],
            code,
        ));
    }
    // Small integers give the same result whether or not the product is rounded.
    let small = ty.of_int(8);
    for (name, sum) in [
        ("add", "fadd contract TYPE %p#, %z#"),
        ("subtract", "fsub contract TYPE %p#, %z#"),
        ("subtract from", "fsub contract TYPE %z#, %p#"),
    ] {
        for factor in ["%x#", "%negated#"] {
            let code = format!(
                "%x# = sitofp {small} $a to {ty}
                %y# = sitofp {small} $b to {ty}
                %z# = sitofp {small} $c to {ty}
                %negated# = fneg {ty} %x#
                %p# = fmul contract {ty} {factor}, %y#
                %r# = {}",
                sum.replace("TYPE", &ty.to_string())
            );
            probes.push(Probe::new(
                &format!(
                    "contract {name} {} {}",
                    factor.trim_matches(['%', '#']),
                    ty.lane
                ),
                &[small; 3],
                &[ty],
                code,
            ));
        }
    }
}

fn gathers(probes: &mut Vec<Probe>, ty: Ty) {
    let (mask, long, suffix, count, lane) =
        (ty.of_int(1), ty.of_int(64), ty.suffix(), ty.lanes, ty.lane);
    for (bits, widening) in [(8, "sext"), (32, "sext"), (32, "zext"), (64, "bitcast")] {
        let index = ty.of_int(bits);
        let pointers = format!("<{count} x ptr> align 1 %each#, {mask} $c");
        let code = format!(
            "store {ty} $a, ptr $d, align 16
            %long# = {widening} {index} $b to {long}
            %each# = getelementptr {lane}, ptr $d, {long} %long#
            %r# = call {ty} @llvm.masked.gather.{suffix}.v{count}p0({pointers}, {ty} $a)
            call void @llvm.masked.scatter.{suffix}.v{count}p0({ty} $a, {pointers})
            %s# = load {ty}, ptr $d, align 16"
        );
        let name = format!("gather {widening} {bits}");
        probes.push(
            Probe::new(&name, &[ty, index, mask], &[ty, ty], code)
                .restrict(1, Domain::Below(count)),
        );
    }
}

fn short_pointers(probes: &mut Vec<Probe>) {
    let long = Lane::Int(64).times(1);
    for (from, to) in [
        (270, 0),
        (271, 0),
        (270, 272),
        (271, 272),
        (0, 270),
        (272, 271),
        (270, 271),
    ] {
        let [old, new] = [from, to].map(|space| format!("ptr addrspace({space})"));
        let code = format!(
            "%start# = inttoptr i64 $a to {old}
            %moved# = getelementptr i16, {old} %start#, i64 $b
            %cast# = addrspacecast {old} %moved# to {new}
            %r# = ptrtoint {new} %cast# to i64"
        );
        probes.push(Probe::new(
            &format!("pointer {from} {to}"),
            &[long, long],
            &[long],
            code,
        ));
    }
}

/// More arguments than there are registers, all live across another call.
fn long_calls(probes: &mut Vec<Probe>) {
    for ty in [
        Lane::Int(8).times(1),
        Lane::Int(128).times(1),
        Lane::Int(32).times(8),
        Lane::Int(16).times(32),
        Lane::Int(1).times(16),
    ] {
        let list =
            |each: &dyn Fn(usize) -> String| (0..11).map(each).collect::<Vec<_>>().join(", ");
        let steps: String = (1..11)
            .map(|at| {
                format!(
                    "%sum{at} = call {ty} @mix({ty} %sum{}, {ty} %x{at})\n",
                    at - 1
                )
            })
            .collect();
        let globals = format!(
            "define {ty} @mix({ty} %x, {ty} %y) noinline {{
            %square = mul {ty} %x, %x
            %z = sub {ty} %y, %square
            ret {ty} %z
            }}
            define {ty} @many({}) noinline {{
            %sum0 = add {ty} %x0, %x10
            {steps}ret {ty} %sum10
            }}",
            list(&|at| format!("{ty} %x{at}, i32 %gap{at}"))
        );
        let code = format!(
            "%r# = call {ty} @many({})",
            list(&|at| format!("{ty} {}, i32 {at}", ["$a", "$b", "$b"][at % 3]))
        );
        probes.push(Probe::new("many arguments", &[ty, ty], &[ty], code).with_globals(globals));
    }
}
