//! The `llvm.nvvm` intrinsics that are one PTX instruction.
//!
//! A row is a name pattern, a signature, the instruction, and the first chip and PTX version.
//! In a pattern, `(a|b=c)` is `a` or `b`, and `<1>` in the instruction is then `a` or `c`; type
//! suffixes may follow the name. A signature is `results:parameters`, one letter each:
//!
//! | letter | operand |
//! |---|---|
//! | `p` `h` `r` `l` | a predicate, or 16, 32 or 64 bits; in a register if the letter is a capital |
//! | `f` `d` | a float or a double |
//! | `n` | a constant |
//! | `a` | a pointer; `<s>` is the space of the first one |
//! | `x` | one type for all; `<t>` `<b>` `<u>` `<i>` spell it as float, bits, unsigned, signed |
//!
//! In an instruction, `$2` is an operand, results first, and `?3(text)` is left out where the
//! constant `$3` is zero.

#[rustfmt::skip]
pub const WITH_TENSOR_MEMORY: &[&str] = &[
    "sm_100a", "sm_100f", "sm_101a", "sm_101f", "sm_103a", "sm_103f", "sm_110a", "sm_110f",
];

/// Parts of instructions that later chips do not inherit, and the chips that have them.
#[rustfmt::skip]
pub const SPECIFIC: &[(&str, &[&str])] = &[
    ("wgmma.", &["sm_90a"]),
    ("setmaxnreg.", &[
        "sm_90a", "sm_100a", "sm_100f", "sm_101a", "sm_101f", "sm_103a", "sm_103f", "sm_110a",
        "sm_110f", "sm_120a", "sm_120f", "sm_121a", "sm_121f",
    ]),
    (".tile::", WITH_TENSOR_MEMORY),
    (".im2col::w", WITH_TENSOR_MEMORY),
];

#[rustfmt::skip]
pub const ROWS: &[(&str, &str, &str, u32, u32)] = &[
    // Special registers.
    ("read.ptx.sreg.(tid|ntid|ctaid|nctaid).(x|y|z|w)", "r:", "mov.u32 $0, %<1>.<2>", 0, 0),
    ("read.ptx.sreg.(laneid|warpid|nwarpid|smid|nsmid|gridid|clock|pm0|pm1|pm2|pm3)", "r:", "mov.u32 $0, %<1>", 0, 0),
    ("read.ptx.sreg.warpsize", "r:", "mov.u32 $0, WARP_SZ", 0, 0),
    ("read.ptx.sreg.lanemask.(eq|le|lt|ge|gt)", "r:", "mov.u32 $0, %lanemask_<1>", 0, 0),
    ("read.ptx.sreg.(clock64|globaltimer)", "l:", "mov.u64 $0, %<1>", 0, 0),
    ("read.ptx.sreg.globaltimer.lo", "r:", "mov.u32 $0, %globaltimer_lo", 30, 0),
    ("read.ptx.sreg.envreg(|1|2)(0|1|2|3|4|5|6|7|8|9)", "r:", "mov.b32 $0, %envreg<1><2>", 0, 0),
    ("read.ptx.sreg.envreg(30|31)", "r:", "mov.b32 $0, %envreg<1>", 0, 0),
    ("read.ptx.sreg.(total|dynamic)_smem_size", "r:", "mov.u32 $0, %<1>_smem_size", 0, 41),
    ("read.ptx.sreg.aggr_smem_size", "r:", "mov.u32 $0, %aggr_smem_size", 90, 81),
    ("read.ptx.sreg.(clusterid|nclusterid|cluster.ctaid=cluster_ctaid|cluster.nctaid=cluster_nctaid).(x|y|z|w)", "r:", "mov.u32 $0, %<1>.<2>", 90, 78),
    ("read.ptx.sreg.cluster.(ctarank|nctarank)", "r:", "mov.u32 $0, %cluster_<1>", 90, 78),
    ("is_explicit_cluster", "p:", "mov.pred $0, %is_explicit_cluster", 90, 78),

    // Floating-point arithmetic.
    ("(add|mul|div).(rn|rz|rm|rp)(.ftz|).f", "f:ff", "<1>.<2><3>.f32 $0, $1, $2", 0, 0),
    ("(add|mul|div).(rn|rz|rm|rp).d", "d:dd", "<1>.<2>.f64 $0, $1, $2", 0, 0),
    ("add.(rn|rz|rm|rp)(.ftz|).sat.f", "f:ff", "add.<1><2>.sat.f32 $0, $1, $2", 0, 0),
    ("fma.(rn|rz|rm|rp)(.ftz|)(.sat|).f", "f:fff", "fma.<1><2><3>.f32 $0, $1, $2, $3", 0, 0),
    ("fma.(rn|rz|rm|rp).d", "d:ddd", "fma.<1>.f64 $0, $1, $2, $3", 0, 0),
    ("fma.rn(.ftz|)(.sat|).(f16|f16x2)", "x:xxx", "fma.rn<1><2><t> $0, $1, $2, $3", 53, 42),
    ("fma.rn(.ftz|).relu.(f16|f16x2)", "x:xxx", "fma.rn<1>.relu<t> $0, $1, $2, $3", 80, 70),
    ("fma.rn(.relu|).(bf16|bf16x2)", "x:xxx", "fma.rn<1><t> $0, $1, $2, $3", 80, 70),
    ("(rcp|sqrt).(rn|rz|rm|rp|approx)(.ftz|).f", "f:f", "<1>.<2><3>.f32 $0, $1", 0, 0),
    ("(rcp|sqrt).(rn|rz|rm|rp).d", "d:d", "<1>.<2>.f64 $0, $1", 0, 0),
    ("sqrt.f", "f:f", "sqrt.rn.f32 $0, $1", 0, 0),
    ("rcp.approx.ftz.d", "d:d", "rcp.approx.ftz.f64 $0, $1", 0, 0),
    ("rsqrt.approx(.ftz|).d", "d:d", "rsqrt.approx<1>.f64 $0, $1", 0, 40),
    ("(rsqrt|ex2|lg2|sin|cos).approx(.ftz|)(.f|)", "f:f", "<1>.approx<2>.f32 $0, $1", 0, 0),
    ("ex2.approx.(f16|f16x2|v2f16)", "x:x", "ex2.approx<t> $0, $1", 75, 70),
    ("ex2.approx.ftz.(bf16|v2bf16)", "x:x", "ex2.approx.ftz<t> $0, $1", 90, 78),
    ("div.(approx|full)(.ftz|)(.f|)", "f:ff", "div.<1><2>.f32 $0, $1, $2", 0, 0),
    ("(floor=rmi|ceil=rpi|trunc=rzi|round=rni|saturate=sat)(.ftz|).f", "f:F", "cvt<2>.<1>.f32.f32 $0, $1", 0, 0),
    ("(floor=rmi|ceil=rpi|trunc=rzi|round=rni|saturate=sat).d", "d:D", "cvt.<1>.f64.f64 $0, $1", 0, 0),
    ("fabs(.ftz|)(.f|)", "f:f", "abs<1>.f32 $0, $1", 0, 0),
    ("fabs(.d|)", "d:d", "abs.f64 $0, $1", 0, 0),
    ("fabs(.ftz|).(f16|v2f16)", "x:x", "abs<1><t> $0, $1", 53, 65),
    ("(fabs=abs|abs|neg).(bf16|bf16x2|v2bf16)", "x:x", "<1><t> $0, $1", 80, 70),
    ("f(min|max)(.ftz|).f", "f:ff", "<1><2>.f32 $0, $1, $2", 0, 0),
    ("f(min|max).d", "d:dd", "<1>.f64 $0, $1, $2", 0, 0),
    ("f(min|max)(.ftz|)(.nan=.NaN|).(f|f16|f16x2)", "x:xx", "<1><2><3><t> $0, $1, $2", 80, 70),
    ("f(min|max)(.nan=.NaN|).(bf16|bf16x2)", "x:xx", "<1><2><t> $0, $1, $2", 80, 70),
    ("f(min|max)(.ftz|)(.nan=.NaN|).xorsign.abs.(f|f16|f16x2)", "x:xx", "<1><2><3>.xorsign.abs<t> $0, $1, $2", 86, 72),
    ("f(min|max)(.nan=.NaN|).xorsign.abs.(bf16|bf16x2)", "x:xx", "<1><2>.xorsign.abs<t> $0, $1, $2", 86, 72),

    // Conversions.
    ("d2f.(rn|rz|rm|rp)(.ftz|)", "f:D", "cvt.<1><2>.f32.f64 $0, $1", 0, 0),
    ("d2(i=s|ui=u).(rn|rz|rm|rp)", "r:D", "cvt.<2>i.<1>32.f64 $0, $1", 0, 0),
    ("d2(ll=s|ull=u).(rn|rz|rm|rp)", "l:D", "cvt.<2>i.<1>64.f64 $0, $1", 0, 0),
    ("f2(i=s|ui=u).(rn|rz|rm|rp)(.ftz|)", "r:F", "cvt.<2>i<3>.<1>32.f32 $0, $1", 0, 0),
    ("f2(ll=s|ull=u).(rn|rz|rm|rp)(.ftz|)", "l:F", "cvt.<2>i<3>.<1>64.f32 $0, $1", 0, 0),
    ("(i=s|ui=u)2(f|d).(rn|rz|rm|rp)", "x:R", "cvt.<3><t>.<1>32 $0, $1", 0, 0),
    ("(ll=s|ull=u)2(f|d).(rn|rz|rm|rp)", "x:L", "cvt.<3><t>.<1>64 $0, $1", 0, 0),
    ("d2i.lo", "r:D", "cvt.u32.u64 $0, $1", 0, 0),
    ("d2i.hi", "r:D", "{ .reg .b32 %low; mov.b64 {%low, $0}, $1; }", 0, 0),
    ("lohi.i2d", "d:RR", "mov.b64 $0, {$1, $2}", 0, 0),
    ("f2h.rn(.ftz|)", "h:F", "cvt.rn<1>.f16.f32 $0, $1", 0, 0),
    ("f2(f16|bf16).(rn|rz)(.relu|)", "h:F", "cvt.<2><3>.<1>.f32 $0, $1", 80, 70),
    ("f2(f16|bf16).(rn|rz)(.relu|).satfinite", "h:F", "cvt.<2><3>.satfinite.<1>.f32 $0, $1", 80, 81),
    ("ff2(f16x2|bf16x2).(rn|rz)(.relu|)", "r:ff", "cvt.<2><3>.<1>.f32 $0, $1, $2", 80, 70),
    ("ff2(f16x2|bf16x2).(rn|rz)(.relu|).satfinite", "r:ff", "cvt.<2><3>.satfinite.<1>.f32 $0, $1, $2", 80, 81),
    ("f2tf32.rna", "r:F", "cvt.rna.tf32.f32 $0, $1", 80, 70),
    ("f2tf32.rna.satfinite", "r:F", "cvt.rna.satfinite.tf32.f32 $0, $1", 80, 81),
    ("f2tf32.(rn|rz)(.relu|)", "r:F", "cvt.<1><2>.tf32.f32 $0, $1", 90, 78),
    ("f2tf32.(rn|rz)(.relu|).satfinite", "r:F", "cvt.<1><2>.satfinite.tf32.f32 $0, $1", 100, 86),
    ("ff.to.(e4m3x2|e5m2x2).rn(.relu|)", "h:ff", "cvt.rn.satfinite<2>.<1>.f32 $0, $1, $2", 89, 78),
    ("f16x2.to.(e4m3x2|e5m2x2).rn(.relu|)", "h:R", "cvt.rn.satfinite<2>.<1>.f16x2 $0, $1", 89, 78),
    ("(e4m3x2|e5m2x2).to.f16x2.rn(.relu|)", "r:H", "cvt.rn<2>.f16x2.<1> $0, $1", 89, 78),

    // Integer arithmetic.
    ("mulhi.(s|i|ll)", "x:xx", "mul.hi<i> $0, $1, $2", 0, 0),
    ("mulhi.(us|ui|ull)", "x:xx", "mul.hi<u> $0, $1, $2", 0, 0),
    ("mul24.(i=s|ui=u)", "r:rr", "mul24.lo.<1>32 $0, $1, $2", 0, 0),
    ("sad.(s|i|ll)", "x:xxx", "sad<i> $0, $1, $2, $3", 0, 0),
    ("sad.(us|ui|ull)", "x:xxx", "sad<u> $0, $1, $2, $3", 0, 0),
    ("prmt", "r:rrr", "prmt.b32 $0, $1, $2, $3", 0, 0),
    ("prmt.(f4e|b4e)", "r:rrr", "prmt.b32.<1> $0, $1, $2, $3", 0, 0),
    ("prmt.(rc8|ecl|ecr|rc16)", "r:rr", "prmt.b32.<1> $0, $1, 0, $2", 0, 0),
    ("fsh(l|r).clamp", "r:rrr", "shf.<1>.clamp.b32 $0, $2, $1, $3", 32, 0),
    ("bmsk.(wrap|clamp)", "r:rr", "bmsk.<1>.b32 $0, $1, $2", 70, 76),
    ("(sext=s|zext=u).(wrap|clamp)", "r:rr", "szext.<2>.<1>32 $0, $1, $2", 70, 76),
    ("flo.s", "r:xn", "bfind?2(.shiftamt)<i> $0, $1", 0, 0),
    ("flo.u", "r:xn", "bfind?2(.shiftamt)<u> $0, $1", 0, 0),
    ("fns", "r:rrr", "fns.b32 $0, $1, $2, $3", 30, 60),
    ("idp4a.(s|u).(s|u)", "r:rrr", "dp4a.<1>32.<2>32 $0, $1, $2, $3", 61, 50),

    // Threads of a warp.
    ("shfl.sync.(up|down|bfly|idx).(i32|f32)", "r:rRrr", "shfl.sync.<1>.b32 $0, $2, $3, $4, $1", 30, 60),
    ("shfl.sync.(up|down|bfly|idx).(i32p|f32p)", "rp:rRrr", "shfl.sync.<1>.b32 $0|$1, $3, $4, $5, $2", 30, 60),
    ("vote.(all|any|uni).sync", "p:rp", "vote.sync.<1>.pred $0, $2, $1", 30, 60),
    ("vote.ballot.sync", "r:rp", "vote.sync.ballot.b32 $0, $2, $1", 30, 60),
    ("match.any.sync", "r:rx", "match.any.sync<b> $0, $2, $1", 70, 60),
    ("match.all.sync.(i32p|i64p)", "rp:rx", "match.all.sync<b> $0|$1, $3, $2", 70, 60),
    ("redux.sync.(add=add.s|min=min.s|max=max.s|umin=min.u|umax=max.u|and=and.b|or=or.b|xor=xor.b)", "r:Rr", "redux.sync.<1>32 $0, $1, $2", 80, 70),
    ("activemask", "r:", "activemask.b32 $0", 30, 62),
    ("elect.sync", "rp:r", "elect.sync $0|$1, $2", 90, 80),
    ("bar.warp.sync", ":r", "bar.warp.sync $0", 30, 60),

    // Barriers and fences.
    ("barrier.cta.sync.aligned.all", ":r", "bar.sync $0", 0, 0),
    ("barrier.cta.(sync|arrive).aligned.count", ":rr", "bar.<1> $0, $1", 0, 0),
    ("barrier.cta.sync.all", ":r", "barrier.sync $0", 30, 60),
    ("barrier.cta.(sync|arrive).count", ":rr", "barrier.<1> $0, $1", 30, 60),
    ("barrier.cta.red.popc.aligned.all", "r:rp", "bar.red.popc.u32 $0, $1, $2", 0, 0),
    ("barrier.cta.red.popc.aligned.count", "r:rrp", "bar.red.popc.u32 $0, $1, $2, $3", 0, 0),
    ("barrier.cta.red.(and|or).aligned.all", "p:rp", "bar.red.<1>.pred $0, $1, $2", 0, 0),
    ("barrier.cta.red.(and|or).aligned.count", "p:rrp", "bar.red.<1>.pred $0, $1, $2, $3", 0, 0),
    ("barrier.cta.red.popc.all", "r:rp", "barrier.red.popc.u32 $0, $1, $2", 30, 60),
    ("barrier.cta.red.popc.count", "r:rrp", "barrier.red.popc.u32 $0, $1, $2, $3", 30, 60),
    ("barrier.cta.red.(and|or).all", "p:rp", "barrier.red.<1>.pred $0, $1, $2", 30, 60),
    ("barrier.cta.red.(and|or).count", "p:rrp", "barrier.red.<1>.pred $0, $1, $2, $3", 30, 60),
    ("barrier.cluster.(arrive|wait)(.aligned|)", ":", "barrier.cluster.<1><2>", 90, 78),
    ("barrier.cluster.arrive.relaxed(.aligned|)", ":", "barrier.cluster.arrive.relaxed<1>", 90, 80),
    ("membar.(cta|gl|sys)", ":", "membar.<1>", 0, 0),
    ("fence.sc.cluster", ":", "fence.sc.cluster", 90, 78),
    ("fence.mbarrier_init.release.cluster", ":", "fence.mbarrier_init.release.cluster", 90, 80),
    ("fence.proxy.alias", ":", "fence.proxy.alias", 70, 75),
    ("fence.proxy.async(|.global|.shared_cta=.shared::cta|.shared_cluster=.shared::cluster)", ":", "fence.proxy.async<1>", 90, 80),
    ("fence.proxy.tensormap_generic.release.(cta|cluster|gpu|sys)", ":", "fence.proxy.tensormap::generic.release.<1>", 90, 83),
    ("fence.proxy.tensormap_generic.acquire.(cta|cluster|gpu|sys)", ":an", "fence.proxy.tensormap::generic.acquire.<1> [$0], $1", 90, 83),
    ("mbarrier.init(.shared|)", ":ar", "mbarrier.init<s>.b64 [$0], $1", 80, 70),
    ("mbarrier.inval(.shared|)", ":a", "mbarrier.inval<s>.b64 [$0]", 80, 70),
    ("mbarrier.(arrive|arrive.drop=arrive_drop)(.shared|)", "l:a", "mbarrier.<1><s>.b64 $0, [$1]", 80, 70),
    ("mbarrier.(arrive|arrive.drop=arrive_drop).noComplete(.shared|)", "l:ar", "mbarrier.<1>.noComplete<s>.b64 $0, [$1], $2", 80, 70),
    ("mbarrier.test.wait(.shared|)", "p:aL", "mbarrier.test_wait<s>.b64 $0, [$1], $2", 80, 70),
    ("mbarrier.pending.count", "r:L", "mbarrier.pending_count.b64 $0, $1", 80, 70),
    ("wgmma.(fence|commit_group).sync.aligned", ":", "wgmma.<1>.sync.aligned", 90, 80),
    ("wgmma.wait_group.sync.aligned", ":n", "wgmma.wait_group.sync.aligned $0", 90, 80),

    // Memory.
    ("isspacep.(global|shared|local|const)", "p:a", "isspacep.<1> $0, $1", 0, 0),
    ("isspacep.shared.cluster", "p:a", "isspacep.shared::cluster $0, $1", 90, 78),
    ("mapa", "x:Xr", "mapa<u> $0, $1, $2", 90, 78),
    ("mapa.shared.cluster", "l:Lr", "mapa.shared::cluster.u64 $0, $1, $2", 90, 78),
    ("mapa.shared.cluster", "r:Rr", "mapa.shared::cluster.u32 $0, $1, $2", 90, 78),
    ("getctarank", "r:X", "getctarank<u> $0, $1", 90, 78),
    ("getctarank.shared.cluster", "r:X", "getctarank.shared::cluster<u> $0, $1", 90, 78),
    ("prefetch(.global|.local|).(L1|L2)", ":a", "prefetch<1>.<2> [$0]", 0, 0),
    ("prefetch.global.L2.evict.(normal|last)", ":a", "prefetch.global.L2::evict_<1> [$0]", 80, 74),
    ("prefetchu.L1", ":a", "prefetchu.L1 [$0]", 0, 0),
    ("applypriority(.global|).L2.evict.normal", ":an", "applypriority<1>.L2::evict_normal [$0], $1", 80, 74),
    ("discard(.global|).L2", ":an", "discard<1>.L2 [$0], $1", 80, 74),
    ("st.bulk(|.shared.cta=.shared::cta)", ":aln", "st.bulk<1> [$0], $1, $2", 100, 86),
    ("atomic.add.gen.i.(cta|sys)", "x:ax", "atom.<1><s>.add<u> $0, [$1], $2", 60, 50),
    ("atomic.add.gen.f.(cta|sys).(f32|f64)", "x:ax", "atom.<1><s>.add<t> $0, [$1], $2", 60, 50),
    ("atomic.(inc|dec).gen.i.(cta|sys)", "r:ar", "atom.<2><s>.<1>.u32 $0, [$1], $2", 60, 50),
    ("atomic.(min|max).gen.i.(cta|sys).(i32|i64)", "x:ax", "atom.<2><s>.<1><i> $0, [$1], $2", 60, 50),
    ("atomic.(and|or|xor|exch).gen.i.(cta|sys).(i32|i64)", "x:ax", "atom.<2><s>.<1><b> $0, [$1], $2", 60, 50),
    ("atomic.cas.gen.i.(cta|sys).(i32|i64)", "x:axx", "atom.<1><s>.cas<b> $0, [$1], $2, $3", 60, 50),
    ("atomic.cas.gen.i.(cta|sys)", "h:aHH", "atom.<1><s>.cas.b16 $0, [$1], $2, $3", 70, 63),
    ("cp.async.ca.shared.global.(4|8|16)", ":aa", "cp.async.ca.shared.global [$0], [$1], <1>", 80, 70),
    ("cp.async.ca.shared.global.(4|8|16).s", ":aar", "cp.async.ca.shared.global [$0], [$1], <1>, $2", 80, 70),
    ("cp.async.cg.shared.global.16", ":aa", "cp.async.cg.shared.global [$0], [$1], 16", 80, 70),
    ("cp.async.cg.shared.global.16.s", ":aar", "cp.async.cg.shared.global [$0], [$1], 16, $2", 80, 70),
    ("cp.async.(commit.group=commit_group|wait.all=wait_all)", ":", "cp.async.<1>", 80, 70),
    ("cp.async.wait.group", ":n", "cp.async.wait_group $0", 80, 70),
    ("cp.async.mbarrier.arrive(.noinc|)(.shared|)", ":a", "cp.async.mbarrier.arrive<1><s>.b64 [$0]", 80, 70),
    ("cp.async.bulk.commit.group", ":", "cp.async.bulk.commit_group", 90, 80),
    ("cp.async.bulk.wait.group(.read|)", ":n", "cp.async.bulk.wait_group<1> $0", 90, 80),

    // Control.
    ("exit", ":", "exit", 0, 0),
    ("nanosleep", ":r", "nanosleep.u32 $0", 70, 63),
    ("pm.event.mask", ":n", "pmevent.mask $0", 0, 0),
    ("setmaxnreg.(inc|dec).sync.aligned.u32", ":n", "setmaxnreg.<1>.sync.aligned.u32 $0", 90, 80),
    ("griddepcontrol.(launch.dependents=launch_dependents|wait)", ":", "griddepcontrol.<1>", 90, 78),
];
