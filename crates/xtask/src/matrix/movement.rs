//! The probes that move values: through lanes, branches, calls and memory.

use super::{Domain, Probe};
use crate::types::{LANE_COUNTS, Lane, Ty};

pub fn add(probes: &mut Vec<Probe>, ty: Ty) {
    choices(probes, ty);
    calls(probes, ty);
    memory(probes, ty);
    if ty.lanes > 1 {
        lanes(probes, ty);
    } else if ty == ty.padded() && ty.bits() <= 64 {
        atomics(probes, ty);
    }
    if ty.lanes == 1 && ty.lane.is_int() {
        addresses(probes, ty);
    }
    if ty == Ty::I32 {
        bulk_memory(probes);
    }
}

fn choices(probes: &mut Vec<Probe>, ty: Ty) {
    let select = |name, by: Ty| {
        Probe::new(
            name,
            &[ty, ty, by],
            &[ty],
            format!("%r# = select {by} $c, {ty} $a, {ty} $b"),
        )
    };
    probes.push(select("select", Ty::BOOL));
    if ty.lanes > 1 {
        probes.push(select("select lanes", ty.of_int(1)));
    }
    probes.push(Probe::new(
        "freeze",
        &[ty],
        &[ty],
        format!("%r# = freeze {ty} $a"),
    ));
    // The two phis exchange their values, which takes a parallel copy.
    let exchange = format!(
        "br label %before#
        before#:
        br label %loop#
        loop#:
        %r# = phi {ty} [ $a, %before# ], [ %s#, %loop# ]
        %s# = phi {ty} [ $b, %before# ], [ %r#, %loop# ]
        %turn# = phi i32 [ 0, %before# ], [ %next#, %loop# ]
        %next# = add i32 %turn#, 1
        %again# = icmp ult i32 %turn#, $c
        br i1 %again#, label %loop#, label %after#
        after#:"
    );
    probes.push(
        Probe::new("phi", &[ty, ty, Ty::I32], &[ty, ty], exchange).restrict(2, Domain::Below(3)),
    );
    if ty.lanes == 1 && ty.lane.is_int() {
        let edges = ty.lane.edges();
        let case = |(index, &edge)| {
            format!(
                "{ty} {}, label %case#.{}\n",
                ty.lane.literal(edge),
                index % 2
            )
        };
        let cases: String = edges.iter().skip(1).enumerate().map(case).collect();
        let code = format!(
            "switch {ty} $a, label %other# [ {cases} ]
            case#.0:
            br label %after#
            case#.1:
            br label %after#
            other#:
            br label %after#
            after#:
            %r# = phi i32 [ 7, %case#.0 ], [ 8, %case#.1 ], [ 9, %other# ]"
        );
        probes.push(Probe::new("switch", &[ty], &[Ty::I32], code));
    }
}

fn calls(probes: &mut Vec<Probe>, ty: Ty) {
    let extensions: &[&str] = if ty.lanes == 1 && ty.lane.is_int() {
        &["", "signext", "zeroext"]
    } else {
        &[""]
    };
    for extension in extensions {
        let code = format!(
            "%r# = call {extension} {ty} @second({ty} {extension} $a, {ty} {extension} $b)"
        );
        let callee = format!(
            "define {extension} {ty} @second({ty} {extension} %x, {ty} {extension} %y) noinline {{ ret {ty} %y }}"
        );
        probes.push(
            Probe::new(&format!("call {extension}"), &[ty, ty], &[ty], code).with_globals(callee),
        );
    }
    let record = format!("{{ i8, [2 x {ty}] }}");
    let build = format!(
        "%one# = insertvalue {record} zeroinitializer, {ty} $a, 1, 0
        %both# = insertvalue {record} %one#, {ty} $b, 1, 1"
    );
    let take =
        format!("%r# = extractvalue {record} %got#, 1, 0\n%s# = extractvalue {record} %got#, 1, 1");
    let pass = format!("{build}\n%got# = call {record} @same({record} %both#)\n{take}");
    let callee = format!("define {record} @same({record} %x) noinline {{ ret {record} %x }}");
    probes.push(Probe::new("call aggregate", &[ty, ty], &[ty, ty], pass).with_globals(callee));
    let copy = format!(
        "{build}
        %slot# = alloca {record}
        store {record} %both#, ptr %slot#
        %got# = call {record} @drain(ptr byval({record}) %slot#)
        %kept# = load {record}, ptr %slot#
        %r# = extractvalue {record} %got#, 1, 0
        %s# = extractvalue {record} %kept#, 1, 1"
    );
    let callee = format!(
        "define {record} @drain(ptr byval({record}) %x) noinline {{
        %old = load {record}, ptr %x
        store {record} zeroinitializer, ptr %x
        ret {record} %old
        }}"
    );
    probes.push(Probe::new("call byval", &[ty, ty], &[ty, ty], copy).with_globals(callee));
    if ty.lanes == 1 || ty == ty.padded() {
        let probe = Probe::new(
            "kernel parameter",
            &[ty],
            &[ty],
            format!("%r# = freeze {ty} %given"),
        );
        probes.push(Probe {
            parameters: format!(", i8 %before, {ty} %given"),
            ..probe
        });
    }
}

fn memory(probes: &mut Vec<Probe>, ty: Ty) {
    let places = [
        ("generic", 0, "%base# = getelementptr i8, ptr $d, i32 0"),
        (
            "global",
            1,
            "%base# = addrspacecast ptr $d to ptr addrspace(1)",
        ),
        (
            "shared",
            3,
            "%base# = getelementptr [160 x i8], ptr addrspace(3) @tile, i32 %thread",
        ),
        (
            "local",
            5,
            "%slot# = alloca [160 x i8], align 16\n%base# = addrspacecast ptr %slot# to ptr addrspace(5)",
        ),
    ];
    for (name, space, place) in places {
        for align in [1, 2, 4, 16] {
            if space != 0 && align < 16 {
                continue;
            }
            let (pointer, volatile) = (
                format!("ptr addrspace({space})"),
                if align == 2 { "" } else { "volatile" },
            );
            let code = format!(
                "{place}
                %at# = getelementptr i8, {pointer} %base#, i32 {align}
                store {volatile} {ty} $a, {pointer} %at#, align {align}
                %r# = load {volatile} {ty}, {pointer} %at#, align {align}"
            );
            let tile =
                "@tile = internal addrspace(3) global [40960 x i8] undef, align 16".to_owned();
            probes.push(
                Probe::new(
                    &format!("store load {name} align {align}"),
                    &[ty],
                    &[ty],
                    code,
                )
                .with_globals(tile),
            );
        }
    }
    for space in [1, 4] {
        let mut edges = ty.lane.edges().into_iter().cycle();
        let entries =
            [(); 5].map(|()| format!("{ty} {}", ty.literal(|| edges.next().unwrap_or(0))));
        let table = format!(
            "@table = addrspace({space}) constant [5 x {ty}] [{}]",
            entries.join(", ")
        );
        let code = format!(
            "%at# = getelementptr {ty}, ptr addrspace({space}) @table, i32 $a
            %r# = load {ty}, ptr addrspace({space}) %at#"
        );
        let probe = Probe::new(
            &format!("table {space} {}", ty.suffix()),
            &[Ty::I32],
            &[ty],
            code,
        );
        probes.push(probe.restrict(0, Domain::Below(5)).with_globals(table));
    }
}

fn lanes(probes: &mut Vec<Probe>, ty: Ty) {
    let (lane, inside) = (ty.scalar(), Domain::Below(ty.lanes));
    for index in [8, 32, 64].map(|bits| Lane::Int(bits).times(1)) {
        let extract = format!("%r# = extractelement {ty} $a, {index} $b");
        probes.push(
            Probe::new(
                &format!("extractelement {index}"),
                &[ty, index],
                &[lane],
                extract,
            )
            .restrict(1, inside),
        );
        let insert = format!("%r# = insertelement {ty} $a, {lane} $b, {index} $c");
        probes.push(
            Probe::new(
                &format!("insertelement {index}"),
                &[ty, lane, index],
                &[ty],
                insert,
            )
            .restrict(2, inside),
        );
    }
    for result in LANE_COUNTS[1..].iter().map(|&lanes| ty.lane.times(lanes)) {
        let mut sources =
            (0..).map(|lane: u32| (lane * lane + 3 * lane / 2 + result.lanes) % (2 * ty.lanes));
        let mask = result
            .of_int(32)
            .literal(|| sources.next().unwrap_or(0).into());
        let code = format!(
            "%r# = shufflevector {ty} $a, {ty} $b, {} {mask}",
            result.of_int(32)
        );
        probes.push(Probe::new(
            &format!("shufflevector {}", result.lanes),
            &[ty, ty],
            &[result],
            code,
        ));
    }
    if ty != ty.padded() {
        return;
    }
    let (mask, suffix, count) = (ty.of_int(1), ty.suffix(), ty.lanes);
    let mut places = (0..count).rev();
    let reversed = ty.of_int(32).literal(|| places.next().unwrap_or(0).into());
    let scattered = format!(
        "%each# = getelementptr {lane}, ptr $d, {} {reversed}",
        ty.of_int(32)
    );
    for (store, load, pointer, overload, setup) in [
        (
            "store",
            "load",
            "ptr align 16 $d".to_owned(),
            "p0".to_owned(),
            "",
        ),
        (
            "scatter",
            "gather",
            format!("<{count} x ptr> align 1 %each#"),
            format!("v{count}p0"),
            &*scattered,
        ),
    ] {
        let code = format!(
            "{setup}
            store {ty} $a, ptr $d, align 16
            %r# = call {ty} @llvm.masked.{load}.{suffix}.{overload}({pointer}, {mask} $c, {ty} $b)
            call void @llvm.masked.{store}.{suffix}.{overload}({ty} $b, {pointer}, {mask} $c)
            %s# = load {ty}, ptr $d, align 16"
        );
        probes.push(Probe::new(
            &format!("masked {load} {store}"),
            &[ty, ty, mask],
            &[ty, ty],
            code,
        ));
    }
}

fn atomics(probes: &mut Vec<Probe>, ty: Ty) {
    let ops: &[&str] = match ty.lane.is_int() {
        true => &[
            "xchg",
            "add",
            "sub",
            "and",
            "nand",
            "or",
            "xor",
            "max",
            "min",
            "umax",
            "umin",
            "uinc_wrap",
            "udec_wrap",
            "usub_cond",
            "usub_sat",
        ],
        false => &[
            "xchg", "fadd", "fsub", "fmax", "fmin", "fmaximum", "fminimum",
        ],
    };
    let size = ty.store_size();
    let places = [
        (
            "generic",
            "ptr",
            format!("%at# = getelementptr i8, ptr $d, i32 {}", 3 * size),
        ),
        (
            "shared",
            "ptr addrspace(3)",
            format!("%at# = getelementptr {ty}, ptr addrspace(3) @cells, i32 %thread"),
        ),
        ("local", "ptr", format!("%at# = alloca {ty}")),
    ];
    for (name, pointer, place) in places {
        let mut add = |op: &str, operands: &[Ty], code: String| {
            let code = format!(
                "{place}\nstore {ty} $a, {pointer} %at#\n{code}\n%s# = load {ty}, {pointer} %at#"
            );
            let cells =
                format!("@cells = internal addrspace(3) global [256 x {ty}] undef, align 8");
            probes.push(
                Probe::new(&format!("{op} {name}"), operands, &[ty, ty], code).with_globals(cells),
            );
        };
        // In global memory the hardware's `float` addition flushes subnormals, which CUDA documents.
        for op in ops
            .iter()
            .filter(|&&op| (op, ty.lane, name) != ("fadd", Lane::Float, "generic"))
        {
            let code = format!("%r# = atomicrmw {op} {pointer} %at#, {ty} $b monotonic");
            add(&format!("atomicrmw {op}"), &[ty, ty], code);
        }
        let ordered = format!(
            "%r# = load atomic {ty}, {pointer} %at# monotonic, align {size}
            store atomic {ty} $b, {pointer} %at# monotonic, align {size}"
        );
        add("atomic load store", &[ty, ty], ordered);
        if ty.lane.is_int() {
            let exchange = format!(
                "%pair# = cmpxchg {pointer} %at#, {ty} $b, {ty} $c monotonic monotonic
                %old# = extractvalue {{ {ty}, i1 }} %pair#, 0
                %won# = extractvalue {{ {ty}, i1 }} %pair#, 1
                %mark# = sext i1 %won# to {ty}
                %r# = xor {ty} %old#, %mark#"
            );
            add("cmpxchg", &[ty; 3], exchange);
        }
    }
}

/// Only distances are stored, since each machine puts its buffers elsewhere.
fn addresses(probes: &mut Vec<Probe>, ty: Ty) {
    let long = Lane::Int(64).times(1);
    let step = format!(
        "%at# = getelementptr {{ i8, [3 x i32] }}, ptr %inputs, {ty} $a, i32 1, {ty} $b
        %far# = ptrtoint ptr %at# to i64
        %near# = ptrtoint ptr %inputs to i64
        %r# = sub i64 %far#, %near#"
    );
    probes.push(Probe::new("getelementptr", &[ty, ty], &[long], step));
    for space in [0, 3] {
        let pointer = format!("ptr addrspace({space})");
        let code = format!(
            "%first# = inttoptr {ty} $a to {pointer}
            %second# = inttoptr {ty} $b to {pointer}
            %s# = icmp ult {pointer} %first#, %second#
            %least# = select i1 %s#, {pointer} %first#, {pointer} %second#
            %r# = ptrtoint {pointer} %least# to {ty}"
        );
        probes.push(Probe::new(
            &format!("inttoptr {space}"),
            &[ty, ty],
            &[ty, Ty::BOOL],
            code,
        ));
    }
}

fn bulk_memory(probes: &mut Vec<Probe>) {
    let (bytes, length) = (Lane::Int(64).times(8), Ty::I32);
    for align in [1, 4, 16] {
        let (low, high) = (
            format!("ptr align {align} $d"),
            format!("ptr align {align} %high#"),
        );
        for (name, call) in [
            ("memset", format!("memset.p0.i32({high}, i8 %byte#")),
            (
                "memcpy",
                format!("memcpy.p0.p0.i32({high}, ptr align {align} %in"),
            ),
            ("memmove up", format!("memmove.p0.p0.i32({high}, {low}")),
            ("memmove down", format!("memmove.p0.p0.i32({low}, {high}")),
        ] {
            let code = format!(
                "store {bytes} $a, ptr $d, align 16
                %byte# = load i8, ptr %in
                %high# = getelementptr i8, ptr $d, i32 {align}
                call void @llvm.{call}, i32 $b, i1 false)
                %r# = load {bytes}, ptr $d, align 16"
            );
            let probe = Probe::new(
                &format!("{name} align {align}"),
                &[bytes, length],
                &[bytes],
                code,
            );
            probes.push(probe.restrict(1, Domain::Below(65)));
        }
    }
}
