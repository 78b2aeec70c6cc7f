//! What ran of a corpus, and what it cost beside LLVM's code.

use crate::manifest::geometric_mean;

/// A kernel that ran and agreed.
pub struct Agreement {
    pub name: String,
    /// Ours and LLVM's, at -O3.
    pub costs: [u64; 2],
    pub was_interpreted: bool,
}

#[derive(Default)]
pub struct Report {
    pub agreed: Vec<Agreement>,
    /// Why each of the other kernels, or the whole file, did not run.
    pub not_run: Vec<String>,
}

/// Our costs over LLVM's.
#[derive(Default)]
pub struct Table {
    kernels: Vec<f64>,
    /// Each is the geometric mean of a file's kernels.
    files: Vec<(String, f64)>,
    idle_files: usize,
}

impl Table {
    /// Prints a file's kernels, and says whether any of them ran.
    pub fn add(&mut self, file: &str, report: &Report) -> bool {
        for why in &report.not_run {
            println!("NOT RUN {file}: {why}");
        }
        if report.agreed.is_empty() {
            self.idle_files += 1;
            return false;
        }
        let first = self.kernels.len();
        for agreement in &report.agreed {
            let (kernel, [ours, llvm]) = (&agreement.name, agreement.costs);
            let ratio = ours as f64 / llvm as f64;
            let mark = if agreement.was_interpreted {
                "interpreted"
            } else {
                ""
            };
            println!("{file:56} {kernel:28.28} {ours:9} / {llvm:9} = {ratio:5.2}  {mark}");
            self.kernels.push(ratio);
        }
        let mean = geometric_mean(self.kernels[first..].iter().copied());
        self.files.push((file.to_owned(), mean));
        true
    }

    /// Prints the files, worst first, and the means.
    pub fn finish(mut self, unit: &str, file_count: usize) {
        self.files
            .sort_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
        println!("{unit} by file, ours / LLVM's:");
        for (file, ratio) in &self.files {
            println!("{ratio:7.3}  {file}");
        }
        println!(
            "corpus: {} of {file_count} files run and agree, {} do not run",
            self.files.len(),
            self.idle_files
        );
        if !self.files.is_empty() {
            println!(
                "{unit}, ours / LLVM's, geometric mean: {:.3} over {} kernels, {:.3} by file",
                geometric_mean(self.kernels.iter().copied()),
                self.kernels.len(),
                geometric_mean(self.files.iter().map(|file| file.1))
            );
        }
    }
}
