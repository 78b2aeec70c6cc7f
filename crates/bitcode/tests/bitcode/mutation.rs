//! Damages valid files at random. No result may be a panic, or a module that we cannot write back.

use crate::{INPUTS, LLVM_14, from_text, survival, written};

const ROUNDS: usize = 1500;

struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        (self.0 >> 16) as usize % bound
    }
}

/// Both outcomes must be common, or the damage is too mild or too heavy to show anything.
fn assert_mixed(accepted: usize, tried: usize) {
    assert!(
        (tried / 50..tried * 9 / 10).contains(&accepted),
        "{accepted} of {tried}"
    );
}

#[test]
fn damaged_text_is_refused_or_survives() {
    let (mut random, mut accepted) = (Random(1), 0);
    for (text, _) in INPUTS {
        let is_break = |byte: &u8| b" ,()\n".contains(byte);
        let words: Vec<&[u8]> = text.as_bytes().split_inclusive(is_break).collect();
        for _ in 0..ROUNDS {
            let mut damaged = words.clone();
            let (at, other) = (random.below(words.len()), random.below(words.len()));
            match random.below(5) {
                0 => drop(damaged.remove(at)),
                1 => damaged.insert(at, words[other]),
                2 => damaged[at] = &words[at][random.below(words[at].len())..],
                3 => damaged.swap(at, other),
                _ => damaged[at] = words[other],
            }
            accepted += usize::from(survival::text(&damaged.concat()));
        }
    }
    assert_mixed(accepted, ROUNDS * INPUTS.len());
}

#[test]
fn damaged_bitcode_is_refused_or_survives() {
    let (mut random, mut accepted) = (Random(2), 0);
    let both = |(text, bytes): (&str, &[u8])| [written(&from_text(text)), bytes.to_vec()];
    let files: Vec<_> = INPUTS
        .into_iter()
        .flat_map(both)
        .chain([LLVM_14.to_vec()])
        .collect();
    for file in &files {
        for _ in 0..ROUNDS {
            let mut damaged = file.clone();
            for _ in 0..=random.below(2) {
                damaged[random.below(file.len())] ^= 1 << random.below(8);
            }
            accepted += usize::from(survival::bitcode(&damaged));
        }
    }
    assert_mixed(accepted, ROUNDS * files.len());
}

#[test]
fn a_file_that_is_cut_short_is_refused() {
    let file = written(&from_text(INPUTS[2].0));
    for length in 0..file.len() {
        assert!(!survival::bitcode(&file[..length]), "{length} bytes");
    }
}
