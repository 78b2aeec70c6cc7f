//! What the ports of generated kernels read and rewrite alike.

/// Rewrites each function from what follows its `define`.
pub fn each_function(ir: &str, port: impl Fn(&str) -> String) -> String {
    let mut functions = ir.split("\ndefine ");
    let globals = functions.next().unwrap_or_default().to_owned();
    functions.fold(globals, |text, function| {
        text + "\ndefine " + &port(function)
    })
}

/// Of a lifetime marker, what comes before its type's suffix, and its pointer.
pub fn lifetime_marker(line: &str) -> Option<(&str, &str)> {
    let (call, name) = line.split_once(".p0(ptr ")?;
    (line.contains("@llvm.lifetime.")).then_some((call, name.trim_end_matches(')')))
}

/// A line that has a `byval` parameter or argument.
pub struct ByValue<'a> {
    before: &'a str,
    pub ty: &'a str,
    /// From the type up to the name.
    attributes: &'a str,
    pub name: &'a str,
    after: &'a str,
}

impl<'a> ByValue<'a> {
    pub fn find(line: &'a str) -> Option<Self> {
        let (before, rest) = line.split_once("ptr byval(")?;
        let (attributes, rest) = rest.split_at(rest.find('%')?);
        let (name, after) = rest.split_at(rest.find([')', ','])?);
        let ty = attributes.split(')').next()?;
        Some(Self {
            before,
            ty,
            attributes,
            name,
            after,
        })
    }

    /// The line with another pointer type, attribute and name.
    pub fn with(&self, pointer: &str, kind: &str, name: &str) -> String {
        format!(
            "{}{pointer} {kind}({}{name}{}",
            self.before, self.attributes, self.after
        )
    }
}
