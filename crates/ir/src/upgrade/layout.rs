//! Adds to the data layout of old bitcode what its target has gained since.

/// The layout that LLVM 22 gives bitcode for `triple` that states `layout`.
pub fn data_layout(triple: &str, layout: &str) -> String {
    let mut items: Vec<&str> = layout.split('-').collect();
    let architecture = triple.split('-').next().unwrap_or_default();
    let is_any = |prefixes: &[&str]| prefixes.iter().any(|p| architecture.starts_with(p));
    if layout.is_empty() {
        return String::new();
    } else if is_any(&["amdgcn", "r600"]) {
        amdgpu(&mut items, architecture == "amdgcn");
    } else if is_any(&["spir64", "spirv32", "spirv64"]) || architecture == "spir" {
        ensure(&mut items, "G", "G1");
    } else if is_any(&["riscv64", "loongarch64"]) {
        replace(&mut items, "n64", "n32:64");
    } else if is_any(&["aarch64", "arm64"]) {
        ensure(&mut items, "Fn32", "Fn32");
        add_mixed_pointers(&mut items);
    } else if is_any(&["s390x", "systemz"]) && !items.contains(&"S64") {
        items.insert(1, "S64");
    } else if is_any(&["sparc", "powerpc64", "ppc64", "wasm"])
        || is_any(&["mips64"]) && !items.contains(&"m:m")
    {
        let after = items.iter().position(|&item| item == "i64:64");
        if let Some(at) = after.filter(|_| !items.contains(&WIDE_INTEGERS)) {
            items.insert(at + 1, WIDE_INTEGERS);
        }
    } else if is_any(&["x86_64", "amd64", "i386", "i486", "i586", "i686"]) {
        x86(&mut items, triple);
    }
    items.join("-")
}

const WIDE_INTEGERS: &str = "i128:128";

/// Appends `item` unless one begins with `prefix`.
fn ensure(items: &mut Vec<&str>, prefix: &str, item: &'static str) {
    if !items.iter().any(|other| other.starts_with(prefix)) {
        items.push(item);
    }
}

fn replace(items: &mut [&str], old: &str, new: &'static str) {
    if let Some(item) = items.iter_mut().find(|item| **item == old) {
        *item = new;
    }
}

fn amdgpu(items: &mut Vec<&str>, has_buffers: bool) {
    ensure(items, "G", "G1");
    if has_buffers {
        ensure(items, "ni", "ni:7:8:9");
        replace(items, "ni:7", "ni:7:8:9");
        replace(items, "ni:7:8", "ni:7:8:9");
        ensure(items, "p7", "p7:160:256:256:32");
        ensure(items, "p8", "p8:128:128:128:48");
        replace(items, "p8:128:128", "p8:128:128:128:48");
        ensure(items, "p9", "p9:192:256:256:32");
    }
    if !items.contains(&"m:e") {
        items.insert(0, "m:e");
    }
}

/// The address spaces of `__ptr32` and `__ptr64`.
fn add_mixed_pointers(items: &mut Vec<&str>) {
    let at = match items[..] {
        _ if items.iter().any(|item| item.starts_with("p270:")) => return,
        ["e" | "E", mangling, "p:32:32", _, ..] if mangling.starts_with("m:") => 3,
        ["e" | "E", mangling, _, ..] if mangling.starts_with("m:") => 2,
        _ => return,
    };
    items.splice(at..at, ["p270:32:32", "p271:32:32", "p272:64:64"]);
}

fn x86(items: &mut Vec<&str>, triple: &str) {
    add_mixed_pointers(items);
    let is_early = |item: &&str| item.starts_with(['m', 'p', 'i']);
    let at = 1 + items[1..].iter().copied().take_while(is_early).count();
    let is_ordered = items[0] == "e" && !items[at..].iter().any(is_early);
    if is_ordered && !items.iter().any(|i| i.starts_with("i128:")) && !triple.contains("iamcu") {
        items.insert(at, WIDE_INTEGERS);
    }
    let is_msvc = ["windows", "windows-msvc", "win32"].map(|system| triple.ends_with(system));
    if triple.starts_with('i') && (is_msvc.contains(&true) || triple.contains("msvc")) {
        replace(items, "f80:32", "f80:128");
    }
}
