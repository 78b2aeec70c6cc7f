//! What the differential runs cannot check: that poison and undefined behaviour are noticed.

use ferrocast_interp::{Cause, Interpreter};
use ferrocast_ir::ReadOptions;

const NVPTX: &str = "target triple = \"nvptx64-nvidia-cuda\"";

/// Runs `body`, whose instructions are separated by `;` and end by defining `%r`.
fn run(preamble: &str, ty: &str, body: &str) -> Result<String, Cause> {
    let body = body.replace(';', "\n");
    let text = format!("{preamble}\ndefine {ty} @main() {{\n{body}\nret {ty} %r\n}}");
    let options = ReadOptions {
        default_layout: ferrocast_target::default_layout,
        ..ReadOptions::default()
    };
    let mut module = ferrocast_text::read(text.as_bytes(), options).unwrap();
    let main = module.find_global("main").unwrap();
    let result = Interpreter::new(&module)
        .unwrap()
        .call(main, &[])
        .map_err(|stop| stop.cause)?;
    let constant = result.to_constant(&mut module, &[]).unwrap();
    Ok(ferrocast_text::constant_to_string(&module, constant))
}

#[test]
fn a_flag_that_does_not_hold_gives_poison() {
    for (ty, flag, instruction) in [
        ("i8", "nuw", "add nuw i8 255, 1"),
        ("i8", "nsw", "mul nsw i8 16, 8"),
        ("i8", "nsw", "shl nsw i8 64, 1"),
        ("i8", "exact", "ashr exact i8 3, 1"),
        ("i8", "disjoint", "or disjoint i8 3, 1"),
        ("i8", "nsw", "trunc nsw i16 128 to i8"),
        ("i16", "nneg", "zext nneg i8 -1 to i16"),
        ("float", "nneg", "uitofp nneg i8 -1 to float"),
        ("i1", "samesign", "icmp samesign ult i8 1, -1"),
        ("float", "ninf", "fdiv ninf float 1.0, 0.0"),
    ] {
        let (flagged, poison) = (format!("%r = {instruction}"), Ok(format!("{ty} poison")));
        assert_eq!(run("", ty, &flagged), poison, "{instruction}");
        let plain = run("", ty, &flagged.replace(flag, ""));
        assert!(plain.is_ok() && plain != poison, "{instruction}");
    }
}

#[test]
fn poison_stays_in_its_lane() {
    let sum = run(
        "",
        "<2 x i8>",
        "%r = add nuw <2 x i8> <i8 255, i8 1>, <i8 1, i8 1>",
    );
    assert_eq!(sum.unwrap(), "<2 x i8> <i8 poison, i8 2>");
    assert_eq!(
        run("", "i8", "%r = select i1 false, i8 poison, i8 4").unwrap(),
        "i8 4"
    );
}

#[test]
fn byte_order_follows_the_layout() {
    let body = "%r = bitcast <2 x i8> <i8 1, i8 0> to i16";
    assert_eq!(
        run("target datalayout = \"e\"", "i16", body).unwrap(),
        "i16 1"
    );
    assert_eq!(
        run("target datalayout = \"E\"", "i16", body).unwrap(),
        "i16 256"
    );
}

#[test]
fn a_cast_into_another_window_gives_poison() {
    let cast = |space| {
        let body = format!(
            "%p = alloca i8; %q = addrspacecast ptr %p to ptr addrspace({space});
            %back = addrspacecast ptr addrspace({space}) %q to ptr; %r = icmp eq ptr %p, %back"
        );
        run(NVPTX, "i1", &body).unwrap()
    };
    assert_eq!([cast(5), cast(1)], ["i1 true", "i1 poison"]);
}

#[test]
fn undefined_behaviour_stops_the_run() {
    for body in [
        "%r = sdiv i8 -128, -1",
        "%r = urem i8 1, 0",
        "br i1 poison, label %a, label %a; a:; %r = add i8 0, 0",
        "%p = alloca i8; %q = getelementptr i8, ptr %p, i32 1; %r = load i8, ptr %q",
        "%p = alloca i32; %q = getelementptr i8, ptr %p, i32 1; %r = load i8, ptr %q, align 2",
        "%p = alloca i8; call void @llvm.lifetime.start.p0(ptr %p);
        call void @llvm.lifetime.end.p0(ptr %p); store i8 0, ptr %p; %r = add i8 0, 0",
        "store i8 1, ptr @fixed; %r = add i8 0, 0",
        "call void @llvm.assume(i1 false); %r = add i8 0, 0",
    ] {
        assert_eq!(
            run("@fixed = constant i8 0", "i8", body),
            Err(Cause::UndefinedBehavior),
            "{body}"
        );
    }
}

#[test]
fn an_unknown_modifier_is_not_taken_for_a_type() {
    let call = |name| {
        run(
            NVPTX,
            "i32",
            &format!("%r = call i32 @llvm.nvvm.{name}(i32 7, i32 0, i32 0)"),
        )
    };
    assert_eq!(call("prmt").unwrap(), "i32 117901063");
    assert_eq!(call("prmt.f4e"), Err(Cause::Unsupported));
}

#[test]
fn lanes_that_share_a_byte_keep_their_states() {
    for ty in ["<1 x i1>", "<2 x i1>", "<8 x i1>"] {
        for rest in ["poison", "undef", "zeroinitializer"] {
            let body = format!(
                "%p = alloca i8; %bit = freeze i1 poison
                %v = insertelement {ty} {rest}, i1 %bit, i32 0; store {ty} %v, ptr %p
                %w = load {ty}, ptr %p; %c = extractelement {ty} %w, i32 0
                br i1 %c, label %a, label %a; a:; %r = icmp eq i1 %c, %bit"
            );
            assert_eq!(run("", "i1", &body).unwrap(), "i1 true", "{ty} {rest}");
        }
    }
    let body = "%p = alloca i8; store <2 x i1> <i1 poison, i1 true>, ptr %p
        %r = load <2 x i1>, ptr %p";
    assert_eq!(
        run("", "<2 x i1>", body).unwrap(),
        "<2 x i1> <i1 poison, i1 true>"
    );
}

#[test]
fn an_alloca_holds_poison_after_its_lifetime() {
    let body = "%p = alloca i8; call void @llvm.lifetime.start.p0(ptr %p); store i8 1, ptr %p
        call void @llvm.lifetime.end.p0(ptr %p); %r = load i8, ptr %p";
    assert_eq!(run("", "i8", body).unwrap(), "i8 poison");
}

#[test]
fn a_target_intrinsic_refuses_an_empty_argument() {
    let declaration = "declare i32 @llvm.spv.thread.id({})";
    let body = "%r = call i32 @llvm.spv.thread.id({} poison)";
    assert_eq!(run(declaration, "i32", body), Err(Cause::Unsupported));
}
