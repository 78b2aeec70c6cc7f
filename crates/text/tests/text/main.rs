//! Tests of the text reader and printer, and through them of the verifier and the upgrades.

mod reading;
mod upgrades;
mod verifier;

use ferrocast_ir::{Diagnostic, Module, ReadOptions, verify};

fn read(text: &str) -> Result<Module, Diagnostic> {
    let module = ferrocast_text::read(text.as_bytes(), ReadOptions::default())?;
    verify(&module).map(|()| module)
}

#[track_caller]
fn printed(text: &str) -> String {
    let module = read(text).unwrap_or_else(|error| panic!("{error}\n{text}"));
    String::from_utf8(ferrocast_text::print(&module)).unwrap()
}

#[track_caller]
fn assert_prints(text: &str, wanted: &[&str]) {
    let output = printed(text);
    for line in wanted {
        assert!(
            output.lines().any(|found| found.trim() == *line),
            "no `{line}` in\n{output}"
        );
    }
}

/// `marked` must be refused at its `§`, with a message that holds `cause`.
#[track_caller]
fn assert_refused(marked: &str, cause: &str) {
    let (before, after) = marked.split_once('§').unwrap();
    let Err(error) = read(&[before, after].concat()) else {
        panic!("accepted: {marked}");
    };
    assert!(error.message.contains(cause), "{error}\n{marked:.300}");
    assert_eq!(
        error.origin,
        ReadOptions::default().start.plus(before.len()),
        "{marked:.300}"
    );
}

/// A function of these instructions, with a parameter of each common type.
fn function(body: &str) -> String {
    format!(
        "define void @f(i32 %i, float %x, ptr %p, i1 %c, <2 x i32> %v) {{\n{body}\nret void\n}}\n"
    )
}
