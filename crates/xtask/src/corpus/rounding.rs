//! IR that lets a compiler round differently, as `contract` and `llvm.fmuladd` do.
//!
//! Two right compilations of such IR need not agree to the bit. So it is checked twice: exactly,
//! with those permissions taken away, and as written, where floats may be a little apart.

use crate::compiler::Job;
use crate::target::Target;

const PERMISSIONS: [&str; 6] = ["contract", "reassoc", "arcp", "afn", "nsz", "fast"];

/// The same job with only one right result, if that is not the job itself.
pub fn exact_twin(job: &Job) -> Option<Job> {
    let exact_line = |line: &str| {
        if line.starts_with("declare") && line.contains("@llvm.fmuladd.") {
            return String::new();
        }
        let words: Vec<&str> = line
            .split(' ')
            .filter(|word| !PERMISSIONS.contains(word))
            .collect();
        let line = words.join(" ").replace("@llvm.fmuladd.", "@llvm.fma.");
        match job.target() {
            Target::Nvptx => line,
            _ => line.replace(", !fpmath ", ", !ignored.fpmath "),
        }
    };
    let sources: Vec<String> = job
        .sources
        .iter()
        .map(|text| text.split_inclusive('\n').map(exact_line).collect())
        .collect();
    (sources != job.sources).then(|| Job {
        sources,
        ..job.clone()
    })
}

/// Whether the bytes at `offset` belong to floats that rounding can have set apart.
pub fn are_close(first: &[u8], second: &[u8], offset: usize) -> bool {
    fn word<const N: usize>(bytes: &[u8], offset: usize) -> [u8; N] {
        bytes
            .as_chunks()
            .0
            .get(offset / N)
            .copied()
            .unwrap_or([0xff; N])
    }
    // Cancellation leaves an error that is relative to the inputs, which are near 1. Subnormals are
    // left out because small integers read as such.
    let is_near = |[a, b]: [f64; 2], least: f64, tolerance: f64| {
        a.is_finite()
            && a.abs().max(b.abs()) >= least
            && (a - b).abs() <= tolerance * a.abs().max(1.0)
    };
    let singles = [first, second].map(|bytes| f32::from_le_bytes(word(bytes, offset)).into());
    let doubles = [first, second].map(|bytes| f64::from_le_bytes(word(bytes, offset)));
    is_near(singles, f32::MIN_POSITIVE.into(), 1e-4) || is_near(doubles, 1e-30, 1e-12)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_floats_may_be_apart_and_only_a_little() {
        let close = |a: u32, b: u32| are_close(&a.to_le_bytes(), &b.to_le_bytes(), 0);
        assert!(close(1.5f32.to_bits(), 1.5f32.to_bits() + 2));
        assert!(!close(1.5f32.to_bits(), 1.501f32.to_bits()));
        assert!(!close(7, 8));
        assert!(!close(f32::INFINITY.to_bits(), 1.5f32.to_bits()));
    }

    #[test]
    fn the_twin_has_no_permissions() {
        let job = Job::of_text(
            "%r = call contract nnan float @llvm.fmuladd.f32(float %a)\n",
            "sm_80",
        );
        let twin = exact_twin(&job).unwrap();
        assert_eq!(
            twin.sources,
            ["%r = call nnan float @llvm.fma.f32(float %a)\n"]
        );
        assert!(exact_twin(&twin).is_none());
    }
}
