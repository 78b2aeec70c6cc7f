//! Checks text against the directives in a test's comments.
//!
//! | directive | holds if the pattern is found |
//! |---|---|
//! | `CHECK:` | after the last match |
//! | `CHECK-NEXT:` | on the line after the last match |
//! | `CHECK-NOT:` | nowhere between the matches around it |
//! | `CHECK-LABEL:` | as `CHECK:`; the directives before it cannot match beyond it |
//!
//! In a pattern, a run of blanks matches any such run and `{{...}}` is a regular expression.

use regex::Regex;

struct Directive<'a> {
    kind: &'a str,
    line: &'a str,
    pattern: Regex,
}

fn compile(pattern: &str) -> Result<Regex, String> {
    let literal = |text: &str| regex::escape(text).replace(' ', "[ \t]+");
    let mut pieces = pattern.trim().split("{{");
    let mut whole = literal(pieces.next().unwrap_or_default());
    for piece in pieces {
        let (expression, rest) = piece.rsplit_once("}}").ok_or("`{{` is not closed")?;
        whole += &format!("(?m:{expression}){}", literal(rest));
    }
    Regex::new(&whole).map_err(|error| error.to_string())
}

fn check_section(directives: &[Directive], mut rest: &str) -> Result<(), String> {
    let mut forbidden: Vec<&Directive> = Vec::new();
    let exclude = |forbidden: &[&Directive], text| match forbidden
        .iter()
        .find(|not| not.pattern.is_match(text))
    {
        Some(not) => Err(format!("found: {}", not.line)),
        None => Ok(()),
    };
    for directive in directives {
        if directive.kind == "-NOT" {
            forbidden.push(directive);
            continue;
        }
        let is_placed = |found: &regex::Match| {
            directive.kind != "-NEXT" || rest[..found.start()].matches('\n').count() == 1
        };
        let found = (directive.pattern.find_iter(rest).find(is_placed))
            .ok_or_else(|| format!("not found: {}", directive.line))?;
        exclude(&std::mem::take(&mut forbidden), &rest[..found.start()])?;
        rest = &rest[found.end()..];
    }
    exclude(&forbidden, rest)
}

pub fn check(test: &str, prefix: &str, mut output: &str) -> Result<(), String> {
    let mut directives = Vec::new();
    for line in test.lines().map(str::trim) {
        let marked = line
            .strip_prefix("; ")
            .and_then(|rest| rest.strip_prefix(prefix));
        match marked.and_then(|rest| rest.split_once(':')) {
            Some((kind @ ("" | "-NEXT" | "-NOT" | "-LABEL"), pattern)) => {
                directives.push(Directive {
                    kind,
                    line,
                    pattern: compile(pattern)?,
                })
            }
            Some((kind, _)) if kind.starts_with('-') => {
                return Err(format!("unknown directive: {line}"));
            }
            _ => {}
        }
    }
    if directives.is_empty() {
        return Err(format!("there is no {prefix} directive"));
    }
    let mut sections = directives
        .chunk_by(|_, next| next.kind != "-LABEL")
        .peekable();
    while let Some(section) = sections.next() {
        let find = |label: &Directive, from| {
            label
                .pattern
                .find_at(output, from)
                .ok_or_else(|| format!("not found: {}", label.line))
        };
        let start = if section[0].kind == "-LABEL" {
            find(&section[0], 0)?.end()
        } else {
            0
        };
        let end = match sections.peek() {
            Some(next) => find(&next[0], start)?.start(),
            None => output.len(),
        };
        check_section(section, &output[..end])?;
        output = &output[end..];
    }
    Ok(())
}
