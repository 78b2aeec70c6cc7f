//! The chips and PTX versions that code can be made for.

/// Each chip, and the first PTX version (times ten) that knows it.
pub const CHIPS: &[(&str, u32)] = &[
    ("sm_20", 32),
    ("sm_21", 32),
    ("sm_30", 32),
    ("sm_32", 40),
    ("sm_35", 32),
    ("sm_37", 41),
    ("sm_50", 40),
    ("sm_52", 41),
    ("sm_53", 42),
    ("sm_60", 50),
    ("sm_61", 50),
    ("sm_62", 50),
    ("sm_70", 60),
    ("sm_72", 61),
    ("sm_75", 63),
    ("sm_80", 70),
    ("sm_86", 71),
    ("sm_87", 74),
    ("sm_88", 90),
    ("sm_89", 78),
    ("sm_90", 78),
    ("sm_90a", 80),
    ("sm_100", 86),
    ("sm_100a", 86),
    ("sm_100f", 88),
    ("sm_101", 86),
    ("sm_101a", 86),
    ("sm_101f", 88),
    ("sm_103", 88),
    ("sm_103a", 88),
    ("sm_103f", 88),
    ("sm_110", 90),
    ("sm_110a", 90),
    ("sm_110f", 90),
    ("sm_120", 87),
    ("sm_120a", 87),
    ("sm_120f", 88),
    ("sm_121", 88),
    ("sm_121a", 88),
    ("sm_121f", 88),
];

const DEFAULT: &str = "sm_75";

#[derive(Clone, Copy, Debug)]
pub struct Chip {
    pub(crate) name: &'static str,
    /// The number in the name.
    pub(crate) sm: u32,
    /// The PTX version, times ten.
    pub(crate) ptx: u32,
    /// Whether the user chose the version. If not, it rises to what the code needs.
    is_pinned: bool,
}

impl Chip {
    /// From a CPU name, which may be empty, and features such as `+ptx88`.
    pub fn new(cpu: &str, features: &str) -> Result<Self, String> {
        let cpu = if matches!(cpu, "" | "generic") {
            DEFAULT
        } else {
            cpu
        };
        let Some(&(name, least)) = CHIPS.iter().find(|chip| chip.0 == cpu) else {
            return Err(format!(
                "unknown NVIDIA chip `{cpu}`; the chips are sm_20 to sm_121"
            ));
        };
        let mut chosen = None;
        for feature in features.split(',').map(str::trim) {
            match feature.strip_prefix("+ptx").map(str::parse::<u32>) {
                Some(Ok(version @ 32..100)) => chosen = chosen.max(Some(version)),
                None if feature.is_empty() || feature.starts_with('-') => {}
                None if feature.starts_with("+sm_") => {}
                _ => return Err(format!("unknown NVPTX feature `{feature}`; try `+ptx88`")),
            }
        }
        let digits = name.trim_matches(|c: char| !c.is_ascii_digit());
        let mut chip = Self {
            name,
            sm: digits.parse().expect("a chip's number"),
            ptx: chosen.unwrap_or(least),
            is_pinned: chosen.is_some(),
        };
        chip.require(name, 0, least)?;
        Ok(chip)
    }

    /// With at least the PTX version that `features` name, if they name one.
    pub fn with_floor(mut self, features: &str) -> Self {
        let versions = features
            .split(',')
            .filter_map(|feature| feature.strip_prefix("+ptx")?.parse().ok());
        self.ptx = versions
            .filter(|version| *version < 100)
            .fold(self.ptx, u32::max);
        self
    }

    pub(crate) fn require_one_of(&self, what: &str, chips: &[&str]) -> Result<(), String> {
        match chips.contains(&self.name) {
            true => Ok(()),
            false => Err(format!(
                "{what} needs {}, not {}",
                chips.join(" or "),
                self.name
            )),
        }
    }

    /// Checks that `what`, which came with this chip and PTX version, can be used.
    pub(crate) fn require(&mut self, what: &str, sm: u32, ptx: u32) -> Result<(), String> {
        if self.sm < sm {
            return Err(format!("{what} needs sm_{sm} or later, not {}", self.name));
        }
        if self.is_pinned && self.ptx < ptx {
            return Err(format!(
                "{what} needs +ptx{ptx} or later, not +ptx{}",
                self.ptx
            ));
        }
        self.ptx = self.ptx.max(ptx);
        Ok(())
    }
}
