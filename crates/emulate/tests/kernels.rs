//! Small kernels whose results follow from the PTX manual.

use ferrocast_emulate::{Device, Error, ErrorKind, Launch, Program};

/// Runs `body` on one warp, and returns what each lane left in `%r0`. `%r1` starts as the lane.
fn run(body: &str) -> Result<Vec<u32>, Error> {
    let program = Program::parse(&format!(
        ".version 8.8\n.target sm_80\n.address_size 64
        .shared .align 16 .b8 tile[512];
        .func (.param .b32 out) twice(.param .b32 in) {{
            .reg .b32 x; ld.param.b32 x, [in]; add.s32 x, x, x; st.param.b32 [out], x; ret;
        }}
        .entry test(.param .u64 out) {{
            .reg .pred %p<2>; .reg .b16 %h<2>; .reg .b32 %r<9>; .reg .b64 %rd<4>;
            ld.param.u64 %rd0, [out]; mov.u32 %r1, %laneid;
            {body}
            mad.wide.u32 %rd0, %r1, 4, %rd0; st.global.b32 [%rd0], %r0; ret;
        }}"
    ))?;
    let mut device = Device::new(&program);
    let out = device.allocate(&[0; 128]);
    let launch = Launch {
        grid: [1; 3],
        block: [32, 1, 1],
        dynamic_shared: 0,
        most_steps: 10_000,
    };
    device.launch("test", &launch, &[out.to_le_bytes().to_vec()])?;
    let words = device.read(out, 128).unwrap().chunks(4);
    Ok(words
        .map(|word| u32::from_le_bytes(word.try_into().unwrap()))
        .collect())
}

#[test]
fn scalar_instructions() {
    for (body, expected) in [
        ("shl.b32 %r0, 1, 40;", 0),
        ("shr.s32 %r0, -8, 40;", u32::MAX),
        ("bfe.s32 %r0, 0x8000, 12, 4;", 0xffff_fff8),
        ("bfe.s32 %r0, 0x80000000, 28, 8;", 0xffff_fff8),
        ("bfi.b32 %r0, 0xab, 0x11111111, 28, 8;", 0xb111_1111),
        ("prmt.b32 %r0, 0x33221180, 0x77665544, 0x7480;", 0x7744_ff80),
        ("shf.l.wrap.b32 %r0, 0x80000000, 1, 33;", 3),
        ("shf.r.clamp.b32 %r0, 5, 9, 33;", 9),
        ("lop3.b32 %r0, 0xf0, 0xcc, 0xaa, 0x96;", 0x96),
        ("mul.hi.s32 %r0, -2, 3;", u32::MAX),
        ("sub.cc.u32 %r2, 0, 1; subc.u32 %r0, 5, 0;", 4),
        ("bfind.s32 %r0, -5;", 2),
        (
            "setp.lt.and.s32 %p0|%p1, 2, 1, 1; selp.b32 %r0, 7, 8, !%p1;",
            8,
        ),
        (
            "mov.b32 {_, %h0}, 0x8001ffff; cvt.s32.s16 %r0, %h0;",
            0xffff_8001,
        ),
        ("cvt.rz.f32.u32 %r0, 0xffffffff;", 0x4f7f_ffff),
        ("cvt.rzi.s32.f32 %r0, 0f7f800000;", 0x7fff_ffff),
        ("cvt.rn.f16x2.f32 %r0, 1.0, -2.0;", 0x3c00_c000),
        ("sqrt.rp.f32 %r0, 2.0;", 0x3fb5_04f4),
        ("add.rm.f32 %r0, 1.0, 0f80000001;", 0x3f7f_ffff),
        ("add.rm.ftz.f32 %r0, 1.0, 0f80000001;", 0x3f80_0000),
        ("min.f32 %r0, 0f7fc00000, 0f80000000;", 0x8000_0000),
    ] {
        assert_eq!(run(body).map(|lanes| lanes[0]), Ok(expected), "{body}");
    }
}

#[test]
fn lanes_cooperate() {
    let check = |body: &str, expected: fn(u32) -> u32| {
        assert_eq!(run(body), Ok((0..32).map(expected).collect()), "{body}");
    };
    check("shfl.sync.up.b32 %r0, %r1, 2, 0x1800, -1;", |n| {
        if n % 8 < 2 { n } else { n - 2 }
    });
    check(
        "setp.lt.u32 %p0, %r1, 3; vote.sync.ballot.b32 %r0, !%p0, -1;",
        |_| !7,
    );
    check(
        "st.shared.b32 [tile], 0; bar.sync 0; red.shared.add.u32 [tile], %r1; bar.sync 0;
         cvta.shared.u64 %rd1, tile; ld.b32 %r0, [%rd1];",
        |_| 496,
    );
    check(
        "{ .param .b32 a; .param .b32 b; st.param.b32 [a], %r1; call (b), twice, (a);
           ld.param.b32 %r0, [b]; }",
        |n| 2 * n,
    );
    check(
        "mov.u32 %r2, tile; mad.lo.u32 %r3, %r1, 4, %r2; st.shared.b32 [%r3], %r1; bar.sync 0;
         mad.lo.u32 %r3, %r1, 16, %r2; ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r0}, [%r3];",
        |n| n,
    );
    // Every byte of B is 1 and every byte of a row of A is its lane, so a row sums four lanes.
    check(
        "mul.lo.u32 %r2, %r1, 0x01010101;
         mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%r0, %r3}, {%r2}, {0x01010101}, {5, 0};",
        |n| 5 + 4 * (n / 4 * 16 + 6),
    );
}

#[test]
fn mistakes_are_errors() {
    for (body, kind, cause) in [
        (
            "frobnicate.b32 %r0;",
            ErrorKind::Unreadable,
            "unknown instruction",
        ),
        (
            "add.odd.s32 %r0, 1, 2;",
            ErrorKind::Unreadable,
            "unknown modifier",
        ),
        (
            "add.s32 %r0, %rd0, 2;",
            ErrorKind::Unreadable,
            "has 64 bits",
        ),
        (
            "ld.global.b32 %r0, [%rd0+2];",
            ErrorKind::Fault,
            "misaligned",
        ),
        (
            "ld.global.b32 %r0, [%rd0+128];",
            ErrorKind::Fault,
            "out of bounds",
        ),
        (
            "mov.u64 %rd1, tile; ld.b32 %r0, [%rd1];",
            ErrorKind::Fault,
            "out of bounds",
        ),
        (
            "setp.eq.u32 %p0, %r1, 0; @%p0 bar.sync 1; bar.sync 0;",
            ErrorKind::Fault,
            "deadlock",
        ),
        ("again: bra again;", ErrorKind::OutOfSteps, "budget"),
    ] {
        let error = run(body).unwrap_err();
        assert!(
            error.kind == kind && error.message.contains(cause),
            "{body}: {error}"
        );
    }
}
