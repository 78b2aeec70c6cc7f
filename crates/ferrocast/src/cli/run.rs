//! `ferrocast run`.

use super::files::File;
use super::{Failure, show};
use crate::input::Inputs;
use crate::{Emit, Options, Source};
use ferrocast_interp::{Interpreter, State};
use ferrocast_ir::{Const, Diagnostic, GlobalId, Module, Origin, Type};
use lexopt::prelude::*;
use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;

const HELP: &str = "\
Usage: ferrocast run INPUT ['@FUNCTION(TYPE VALUE, ...)'] [OPTION]...

Interprets one call, by default `@main()`, and prints its result as a constant.
Undefined behaviour ends the run with its place and cause.

  --target TRIPLE    default: the module's
  --link LIBRARY     take only what is needed from a .bc or .ll file; repeats
  --steps N          give up after N instructions; default: 200000000
";

const CALLER: &str = "ferrocast run";

pub fn main(arguments: impl Iterator<Item = OsString>) -> Result<(), Failure> {
    let mut parser = lexopt::Parser::from_args(arguments);
    let (mut input, mut call, mut libraries) = (None, None, Vec::new());
    let (mut options, mut steps) = (Options::default(), Interpreter::DEFAULT_STEPS);
    while let Some(argument) = parser.next()? {
        match argument {
            Value(path) if input.is_none() => input = Some(PathBuf::from(path)),
            Value(text) if call.is_none() => call = Some(text.string()?),
            Long("target") => options.target = Some(parser.value()?.string()?),
            Long("link") => libraries.push(parser.value()?.into()),
            Long("steps") => steps = parser.value()?.parse()?,
            Short('h') | Long("help") => return show(HELP),
            _ => return Err(argument.unexpected().into()),
        }
    }
    let input = input.ok_or_else(|| Failure::Usage("an input file is missing".to_owned()))?;
    let (input, libraries) = (File::read(&input)?, File::read_all(&libraries)?);
    options.emit = Emit::LlvmIr;
    options.libraries = libraries.iter().map(File::source).collect();
    show(&run(
        input.source(),
        call.as_deref().unwrap_or("@main()"),
        &options,
        steps,
    )?)
}

/// Gives the line to print, which is empty for a function without a result.
fn run(source: Source, call: &str, options: &Options, steps: u64) -> Result<String, Failure> {
    // Reading the input alone first tells its faults from those of the call.
    let alone = Inputs::new(&[source], &[])?;
    let module = alone.load(options).map_err(|error| alone.locate(error))?;
    let (name, mut text) = match source.is_bitcode() {
        true => (
            format!("{} as text", source.name),
            ferrocast_text::print(&module),
        ),
        false => (source.name.to_owned(), source.bytes.to_vec()),
    };
    let end = Origin(text.len() as u32);
    text.extend(caller(call)?.bytes());
    let inputs = Inputs::new(&[Source::new(&name, &text)], &options.libraries)?;
    let in_call = end..Origin(text.len() as u32 + 2);
    let locate = |error: Diagnostic| match in_call.contains(&error.origin) {
        true => Failure::Usage(format!("cannot call `{call}`: {}", error.message)),
        false => inputs.locate(error).into(),
    };
    let mut module = inputs.load(options).map_err(locate)?;
    let malformed = || Failure::Usage(format!("`{call}` is not a call of a function on constants"));
    let (function, arguments) = parts_of_call(&module).ok_or_else(malformed)?;
    interpret(&mut module, function, &arguments, steps).map_err(locate)
}

/// A function that holds the call's parts as operands, so that the reader parses them, and they
/// can name the module's types and globals.
fn caller(call: &str) -> Result<String, Failure> {
    let call = call.trim();
    let quoted = call
        .strip_prefix("@\"")
        .and_then(|rest| rest.find('"'))
        .map_or(0, |end| end + 2);
    let open = call[quoted..]
        .find('(')
        .filter(|_| call.starts_with('@') && call.ends_with(')'));
    let Some((name, rest)) = open.map(|open| call.split_at(quoted + open)) else {
        return Err(Failure::Usage(format!(
            "a call looks like '@f(i32 1)', not `{call}`"
        )));
    };
    let arguments = rest[1..rest.len() - 1].trim();
    let comma = if arguments.is_empty() { "" } else { "," };
    Ok(format!(
        "\ndefine void @\"{CALLER}\"(...) {{\n\
         call void (...) @\"{CALLER}\"(ptr {name}{comma} {arguments})\nret void\n}}\n"
    ))
}

fn parts_of_call(module: &Module) -> Option<(GlobalId, Vec<Const>)> {
    let body = module[module.find_global(CALLER)?].body()?;
    let (&function, arguments) = module
        .arguments(body, body.instructions().next()?)
        .split_first()?;
    let function = module
        .as_global(function)
        .filter(|&id| module[id].function().is_some())?;
    Some((
        function,
        arguments
            .iter()
            .map(|value| value.as_const())
            .collect::<Option<_>>()?,
    ))
}

fn interpret(
    module: &mut Module,
    function: GlobalId,
    arguments: &[Const],
    steps: u64,
) -> Result<String, Diagnostic> {
    let mut interpreter = Interpreter::new(module)?;
    interpreter.steps_left = steps;
    let arguments: Result<Vec<_>, _> = arguments
        .iter()
        .map(|&argument| interpreter.constant(argument))
        .collect();
    let result = interpreter.call(function, &arguments?)?;
    if interpreter.followed_a_choice || result.lanes.iter().any(|lane| lane.state == State::Chosen)
    {
        _ = writeln!(std::io::stderr(), "note: the IR allows other results too");
    }
    if result.ty == Type::VOID {
        return Ok(String::new());
    }
    let addresses: Vec<_> = module
        .globals()
        .map(|(id, _)| (id, interpreter.address_of(id).clone()))
        .collect();
    let constant = result.to_constant(module, &addresses);
    let constant = constant
        .ok_or_else(|| Diagnostic::new(module[function].origin, "the result has no spelling"))?;
    Ok(ferrocast_text::constant_to_string(module, constant) + "\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    const MODULE: &str = r#"
%pair = type { i8, <2 x half> }
@cell = global i32 5
define i32 @quotient(i32 %a, i32 %b) {
  %q = sdiv exact i32 %a, %b
  ret i32 %q
}
define %pair @"same("(%pair %x) { ret %pair %x }
define i200 @main() { ret i200 -3 }
define ptr @pointer(ptr %p) { ret ptr %p }
define void @spin() { br label %again
again: br label %again }
"#;

    fn outcome(call: &str) -> String {
        match run(
            Source::new("m.ll", MODULE.as_bytes()),
            call,
            &Options::default(),
            1000,
        ) {
            Ok(line) => line.trim_end().to_owned(),
            Err(Failure::Input(diagnostic)) => diagnostic.to_string(),
            Err(Failure::Usage(_)) => "usage".to_owned(),
            Err(Failure::Refuted | Failure::Undecided) => unreachable!("a run proves nothing"),
        }
    }

    #[test]
    fn results_print_as_constants() {
        assert_eq!(outcome("@quotient(i32 -14, i32 2)"), "i32 -7");
        assert_eq!(outcome("@quotient(i32 7, i32 2)"), "i32 poison");
        assert_eq!(outcome("@main()"), "i200 -3");
        assert_eq!(outcome("@pointer(ptr @cell)"), "ptr @cell");
        let pair = "%pair { i8 undef, <2 x half> <half 0xH3C00, half poison> }";
        assert_eq!(outcome(&format!("@\"same(\"({pair})")), pair);
    }

    #[test]
    fn a_run_that_stops_says_where_and_why() {
        let report = outcome("@quotient(i32 1, i32 0)");
        assert!(
            report.starts_with("m.ll:5:") && report.contains("undefined behaviour"),
            "{report}"
        );
        assert!(outcome("@spin()").contains("step budget"));
        assert!(outcome("@quotient(i32 1)").contains("do not match"));
    }

    #[test]
    fn a_malformed_call_is_wrong_usage() {
        for call in [
            "",
            "main",
            "@main",
            "@missing()",
            "@cell()",
            "@quotient(i32)",
            "@\"é",
            "@main(i32 %x)",
        ] {
            assert_eq!(outcome(call), "usage", "{call}");
        }
    }
}
