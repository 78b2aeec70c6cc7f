//! `cargo xtask chart`: draws the first table of `docs/performance.md`.

use anyhow::{Context, Result};
use std::fmt::Write;
use std::path::{Path, PathBuf};

const ROW: f64 = 19.0;
/// Where a ratio of 1 lies, and how far a factor of ten reaches.
const PARITY: f64 = 630.0;
const DECADE: f64 = 220.0;
const WIDTH: f64 = 780.0;

fn docs() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs")
}

/// Each row has a measure unless it continues one, a case, and ours divided by theirs.
fn draw(page: &str) -> Result<String> {
    let lines = page.lines().skip_while(|line| !line.starts_with("|---"));
    let (mut shapes, mut y) = (String::new(), 40.0);
    for line in lines.skip(1).take_while(|line| line.starts_with('|')) {
        let cells = Vec::from_iter(line.split('|').skip(1).map(str::trim));
        let ratio = cells.get(2).and_then(|cell| cell.parse::<f64>().ok());
        let ratio = ratio.with_context(|| format!("no ratio in `{line}`"))?;
        if !cells[0].is_empty() {
            y += ROW + 8.0;
            writeln!(
                shapes,
                r#"<text x="12" y="{y}" font-weight="bold">{}</text>"#,
                cells[0]
            )?;
        }
        y += ROW;
        let end = (PARITY + DECADE * ratio.log10()).round();
        let (colour, anchor, label_x) = match ratio <= 1.0 {
            true => ("#2a7ab0", "end", end - 5.0),
            false => ("#d1603d", "start", end + 5.0),
        };
        let (left, length, top) = (end.min(PARITY), (end - PARITY).abs(), y - 11.0);
        writeln!(shapes, r#"<text x="24" y="{y}">{}</text>"#, cells[1])?;
        writeln!(
            shapes,
            r#"<rect x="{left}" y="{top}" width="{length}" height="13" fill="{colour}"/>"#
        )?;
        writeln!(
            shapes,
            r#"<text x="{label_x}" y="{y}" text-anchor="{anchor}">{}</text>"#,
            cells[2]
        )?;
    }
    let (height, less, more) = (y + 16.0, PARITY - 8.0, PARITY + 8.0);
    Ok(format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" font-family="sans-serif" font-size="13">
<rect width="100%" height="100%" fill="white"/>
<text x="12" y="24" font-size="15" font-weight="bold">ferrocast divided by LLVM 22 or libNVVM, on a logarithmic scale</text>
<text x="{less}" y="50" text-anchor="end" fill="#2a7ab0">ferrocast needs less</text>
<text x="{more}" y="50" fill="#d1603d">more</text>
<path d="M{PARITY} 38V{y}" stroke="gray"/>
{shapes}</svg>
"##
    ))
}

fn current() -> Result<String> {
    draw(&std::fs::read_to_string(docs().join("performance.md"))?)
}

pub fn run() -> Result<()> {
    Ok(std::fs::write(docs().join("performance.svg"), current()?)?)
}

#[test]
fn the_chart_shows_the_figures_of_the_page() {
    let kept = std::fs::read_to_string(docs().join("performance.svg")).unwrap();
    assert!(
        kept.lines().eq(current().unwrap().lines()),
        "run `cargo xtask chart`"
    );
}
