//! The x86-64 processors and their instruction-set extensions.

/// A set of extensions that holds everything its members imply.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub struct Features(u64);

macro_rules! features {
    ($($bit:literal $name:ident $spelling:literal $detected:tt [$($implied:ident)*],)*) => {
        impl Features {
            $(pub const $name: Self = Self(1 << $bit $(| Self::$implied.0)*);)*

            /// The extension's own bit, and that with all it implies.
            fn named(name: &str) -> Option<(u64, Self)> {
                match name {
                    $($spelling => Some((1 << $bit, Self::$name)),)*
                    _ => None,
                }
            }

            fn without(mut self, bit: u64) -> Self {
                $(if Self::$name.0 & bit != 0 { self.0 &= !(1 << $bit) })*
                self
            }

            /// The name of an extension of `wanted` that this set lacks.
            pub fn first_missing(self, wanted: Self) -> Option<&'static str> {
                match (wanted.0 & !self.0).checked_ilog2()? {
                    $($bit => Some($spelling),)*
                    _ => None,
                }
            }

            /// What the processor that runs the compiler has; `None` if it is no x86-64.
            pub fn of_host() -> Option<Self> {
                #[cfg(target_arch = "x86_64")]
                return Some(Self(0 $(| u64::from(std::is_x86_feature_detected!($detected)) << $bit)*));
                #[cfg(not(target_arch = "x86_64"))]
                None
            }
        }
    };
}

features! {
    0 SSE "sse" "sse" [],
    1 SSE2 "sse2" "sse2" [SSE],
    2 SSE3 "sse3" "sse3" [SSE2],
    3 SSSE3 "ssse3" "ssse3" [SSE3],
    4 SSE41 "sse4.1" "sse4.1" [SSSE3],
    5 SSE42 "sse4.2" "sse4.2" [SSE41],
    6 CRC32 "crc32" "sse4.2" [],
    7 POPCNT "popcnt" "popcnt" [],
    8 CX16 "cx16" "cmpxchg16b" [],
    9 AVX "avx" "avx" [SSE42],
    10 AVX2 "avx2" "avx2" [AVX],
    11 FMA "fma" "fma" [AVX],
    12 F16C "f16c" "f16c" [AVX],
    13 BMI "bmi" "bmi1" [],
    14 BMI2 "bmi2" "bmi2" [],
    15 LZCNT "lzcnt" "lzcnt" [],
    16 MOVBE "movbe" "movbe" [],
    17 AES "aes" "aes" [SSE2],
    18 PCLMUL "pclmul" "pclmulqdq" [SSE2],
    19 SHA "sha" "sha" [SSE2],
    20 GFNI "gfni" "gfni" [SSE2],
    21 VAES "vaes" "vaes" [AES AVX2],
    22 VPCLMULQDQ "vpclmulqdq" "vpclmulqdq" [PCLMUL AVX],
    23 AVXVNNI "avxvnni" "avxvnni" [AVX2],
    24 AVX512F "avx512f" "avx512f" [AVX2 FMA F16C],
    25 AVX512VL "avx512vl" "avx512vl" [AVX512F],
    26 AVX512BW "avx512bw" "avx512bw" [AVX512F],
    27 AVX512DQ "avx512dq" "avx512dq" [AVX512F],
    28 AVX512CD "avx512cd" "avx512cd" [AVX512F],
    29 AVX512VBMI "avx512vbmi" "avx512vbmi" [AVX512BW],
    30 AVX512VBMI2 "avx512vbmi2" "avx512vbmi2" [AVX512BW],
    31 AVX512VNNI "avx512vnni" "avx512vnni" [AVX512F],
    32 AVX512IFMA "avx512ifma" "avx512ifma" [AVX512F],
    33 AVX512BF16 "avx512bf16" "avx512bf16" [AVX512BW],
    34 AVX512VPOPCNTDQ "avx512vpopcntdq" "avx512vpopcntdq" [AVX512F],
    35 AVX512BITALG "avx512bitalg" "avx512bitalg" [AVX512BW],
}

macro_rules! all {
    ($($name:ident)*) => { Features(0 $(| Features::$name.0)*) };
}

impl Features {
    pub const NONE: Self = Self(0);
    pub const V2: Self = all!(SSE42 CRC32 POPCNT CX16);
    pub const V3: Self = all!(V2 AVX2 FMA F16C BMI BMI2 LZCNT MOVBE);
    /// The parts of AVX-512 without which mask registers go unused.
    pub const AVX512: Self = all!(AVX512VL AVX512BW AVX512DQ);
    pub const V4: Self = all!(V3 AVX512 AVX512CD);
    const ICE_LAKE: Self = all!(V4 VAES VPCLMULQDQ SHA GFNI AVX512VBMI AVX512VBMI2 AVX512VNNI
        AVX512IFMA AVX512VPOPCNTDQ AVX512BITALG);

    #[inline]
    pub const fn has(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }

    #[inline]
    pub const fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// What a processor has, by the names that clang takes. The empty name is the baseline.
    pub fn of_cpu(name: &str) -> Option<Self> {
        Some(match name {
            "" | "generic" | "x86-64" | "k8" | "opteron" | "athlon64" | "athlon-fx" => Self::SSE2,
            "k8-sse3" | "opteron-sse3" | "athlon64-sse3" => Self::SSE3,
            "nocona" => all!(SSE3 CX16),
            "amdfam10" | "barcelona" => all!(SSE3 CX16 POPCNT LZCNT),
            "core2" => all!(SSSE3 CX16),
            "atom" | "bonnell" => all!(SSSE3 CX16 MOVBE),
            "btver1" => all!(SSSE3 CX16 POPCNT LZCNT),
            "penryn" => all!(SSE41 CX16),
            "x86-64-v2" | "nehalem" | "corei7" => Self::V2,
            "westmere" => all!(V2 PCLMUL),
            "silvermont" | "slm" => all!(V2 PCLMUL MOVBE),
            "goldmont" | "goldmont-plus" => all!(V2 PCLMUL MOVBE AES SHA),
            "tremont" => all!(V2 PCLMUL MOVBE AES SHA GFNI),
            "sandybridge" | "corei7-avx" => all!(V2 PCLMUL AVX),
            "ivybridge" | "core-avx-i" => all!(V2 PCLMUL F16C),
            "btver2" => all!(V2 PCLMUL AES F16C BMI LZCNT MOVBE),
            "bdver1" => all!(V2 PCLMUL AES AVX LZCNT),
            "bdver2" | "bdver3" => all!(V2 PCLMUL AES FMA F16C BMI LZCNT),
            "x86-64-v3" => Self::V3,
            "haswell" | "core-avx2" | "broadwell" => all!(V3 PCLMUL),
            "skylake" | "bdver4" => all!(V3 PCLMUL AES),
            "znver1" | "znver2" => all!(V3 PCLMUL AES SHA),
            "znver3" => all!(V3 VAES VPCLMULQDQ SHA),
            "alderlake" | "raptorlake" | "meteorlake" | "gracemont" | "arrowlake"
            | "arrowlake-s" | "lunarlake" | "pantherlake" | "sierraforest" | "grandridge"
            | "clearwaterforest" => all!(V3 VAES VPCLMULQDQ SHA GFNI AVXVNNI),
            "knl" | "knm" => all!(V3 PCLMUL AES AVX512CD),
            "x86-64-v4" => Self::V4,
            "skylake-avx512" | "skx" => all!(V4 PCLMUL AES),
            "cascadelake" => all!(V4 PCLMUL AES AVX512VNNI),
            "cooperlake" => all!(V4 PCLMUL AES AVX512VNNI AVX512BF16),
            "cannonlake" => all!(V4 PCLMUL AES SHA AVX512VBMI AVX512IFMA),
            "icelake-client" | "icelake-server" | "tigerlake" | "rocketlake" => Self::ICE_LAKE,
            "znver4" => all!(ICE_LAKE AVX512BF16),
            "sapphirerapids" | "emeraldrapids" | "graniterapids" | "graniterapids-d"
            | "diamondrapids" | "znver5" => all!(ICE_LAKE AVX512BF16 AVXVNNI),
            "native" => return Self::of_host(),
            _ => return None,
        })
    }

    /// Applies a list such as `+avx2,-fma`. A name that no emitted instruction needs is ignored.
    pub fn adjusted(mut self, list: &str) -> Self {
        let mut keeps_crc = true;
        for item in list.split(',') {
            let (is_off, name) = (item.starts_with('-'), item.trim_start_matches(['+', '-']));
            keeps_crc &= item != "-crc32";
            self = match Self::named(name) {
                Some((bit, _)) if is_off => self.without(bit),
                Some((_, closure)) => self.with(closure),
                None if item == "+soft-float" => self.without(Self::SSE.0),
                None if item.starts_with("+avx10.") => self.with(all!(AVX512 AVX512CD)),
                None if item == "+avx512fp16" => self.with(Self::AVX512BW),
                None => self,
            };
        }
        // IR from before `crc32` was a feature of its own counts on this.
        if keeps_crc && self.has(Self::SSE42) {
            self = self.with(Self::CRC32);
        }
        self
    }
}

#[cfg(test)]
mod tests {
    use super::Features;

    #[test]
    fn a_feature_brings_what_it_needs_and_takes_what_needs_it() {
        assert!(Features::SSE2.adjusted("+avx2").has(Features::SSE41));
        let less = Features::V4.adjusted("-avx");
        assert!(less.has(Features::V2) && less.has(Features::BMI2));
        assert_eq!(less.first_missing(Features::FMA), Some("fma"));
        assert!(!less.adjusted("+avx").has(Features::AVX512F));
    }
}
