//! Two-dimensional images of four floats a pixel, with one level and in rows.

use super::memory::{Memory, Place};
use super::step::Step;
use super::waits::Queue;
use super::wave::{Wave, lanes_of};
use crate::memory::{from_bytes, to_bytes};
use crate::{Error, Result};
use ferrocast_gcn::{Chip, Dimension, Extra, Flags, Op};

const PIXEL: u64 = 16;
const TWO_DIMENSIONS: u32 = 9;

/// The format and the order of channels, as the second and fourth dwords of a resource hold them.
fn layout(chip: &Chip) -> [u32; 2] {
    let format = if chip.is_gfx11() {
        63 << 20
    } else {
        14 << 20 | 7 << 26
    };
    [format, TWO_DIMENSIONS << 28 | 0xfac]
}

/// The resource, and after it the channel type, channel order and width that OpenCL's library reads.
pub fn record(chip: &Chip, pixels: u64, width: u32, height: u32) -> Vec<u8> {
    let ([format, kind], [right, bottom]) = (layout(chip), [width - 1, height - 1]);
    let (low_bits, size) = if chip.is_gfx11() {
        (right << 30, right >> 2 | bottom << 14)
    } else {
        (0, right | bottom << 14)
    };
    let words = [
        (pixels >> 8) as u32,
        (pixels >> 40) as u32 | format | low_bits,
        size,
        kind,
        0,
        0,
        0,
        0,
        15,
        8,
        width,
        0,
    ];
    words.map(u32::to_le_bytes).concat()
}

struct Image {
    pixels: u64,
    size: [i64; 2],
}

impl Image {
    fn place(&self, [x, y]: [i64; 2]) -> Place {
        match (0..self.size[0]).contains(&x) && (0..self.size[1]).contains(&y) {
            true => Place::Global(self.pixels + PIXEL * (y * self.size[0] + x) as u64),
            false => Place::Nowhere,
        }
    }
}

/// The pixels that a sampler blends along one axis, with their weights.
fn taps(
    sampler: [u32; 4],
    axis: usize,
    coordinate: f32,
    size: i64,
    is_unnormalized: bool,
) -> [(i64, f32); 2] {
    let position = if is_unnormalized {
        coordinate
    } else {
        coordinate * size as f32
    };
    let is_linear = sampler[2] >> 20 & 1 == 1;
    let position = if is_linear { position - 0.5 } else { position };
    // The hardware keeps eight bits of the fraction.
    let fraction = if is_linear {
        ((position - position.floor()) * 256.0).floor() / 256.0
    } else {
        0.0
    };
    let wrap = |at: i64| match sampler[0] >> (3 * axis) & 7 {
        0 => at.rem_euclid(size),
        1 => at.rem_euclid(2 * size).min((-1 - at).rem_euclid(2 * size)),
        2 => at.clamp(0, size - 1),
        _ => at,
    };
    let first = i64::from(position.floor() as i32);
    [(wrap(first), 1.0 - fraction), (wrap(first + 1), fraction)]
}

impl Wave {
    pub fn access_image(&mut self, step: &Step, memory: &mut Memory) -> Result<()> {
        let (inst, is_gfx11) = (&step.inst, self.chip.is_gfx11());
        let is_sampled = matches!(
            inst.op,
            Op::image_sample | Op::image_sample_lz | Op::image_sample_l
        );
        let dmask = match inst.modifiers.extra {
            Extra::Image { dmask, dimension }
                if (is_sampled || matches!(inst.op, Op::image_load | Op::image_store))
                    && dimension
                        == if is_gfx11 {
                            Dimension::D2
                        } else {
                            Dimension::D1
                        }
                    && !inst.has(Flags::A16 | Flags::D16 | Flags::TFE | Flags::LWE) =>
            {
                dmask
            }
            _ => return Err(Error::unreadable("this image operation is not emulated")),
        };
        let words = [0, 1, 2, 3].map(|dword| self.dword(inst.src[2], dword, 0));
        if [words[1] & 0x3ff0_0000, words[3]] != layout(&self.chip) && self.exec() != 0 {
            return Err(Error::fault("the resource is no image of the runtime's"));
        }
        let right = if is_gfx11 {
            words[1] >> 30 | (words[2] & 0xfff) << 2
        } else {
            words[2] & 0x3fff
        };
        let image = Image {
            pixels: u64::from(words[0]) << 8 | u64::from(words[1] & 0xff) << 40,
            size: [right, words[2] >> 14 & 0x3fff].map(|last| i64::from(last) + 1),
        };
        let sampler = [0, 1, 2, 3].map(|dword| self.dword(inst.src[3], dword, 0));
        let is_unnormalized = inst.has(Flags::UNORM) || sampler[0] >> 15 & 1 == 1;
        let addresses = step.reads.iter().filter(|span| span.slot == 0);
        // gfx9 does not encode how many there are.
        let mut addresses: Vec<usize> = addresses.flat_map(|span| span.registers()).collect();
        if let [first] = addresses[..] {
            self.check_allocated(first..first + 2)?;
            addresses.push(first + 1);
        }
        let channels = || lanes_of(dmask.into()).enumerate();
        for lane in lanes_of(self.exec()) {
            let coordinates = [0, 1].map(|axis| self.row(addresses[axis])[lane]);
            let mut blended = vec![(coordinates.map(i64::from), 1.0)];
            if is_sampled {
                let [across, down] = [0, 1].map(|axis| {
                    taps(
                        sampler,
                        axis,
                        f32::from_bits(coordinates[axis]),
                        image.size[axis],
                        is_unnormalized,
                    )
                });
                blended = down
                    .iter()
                    .flat_map(|&(y, v)| across.map(|(x, u)| ([x, y], u * v)))
                    .filter(|tap| tap.1 > 0.0)
                    .collect();
            }
            // A store writes zeros to the channels that it has no data for.
            for channel in
                (0..4).filter(|channel| inst.op == Op::image_store && dmask >> channel & 1 == 0)
            {
                let place = image.place(blended[0].0).plus(4 * channel);
                memory
                    .bytes((&mut self.scratch, lane), place, 4, true)?
                    .fill(0);
            }
            for (dword, channel) in channels() {
                let (mut sum, data) = (-0f32, self.dword(inst.src[1], dword, lane));
                for &(pixel, weight) in &blended {
                    let (place, writes) = (
                        image.place(pixel).plus(4 * channel as i64),
                        inst.op == Op::image_store,
                    );
                    let bytes = memory.bytes((&mut self.scratch, lane), place, 4, writes)?;
                    sum += weight * f32::from_bits(from_bytes(bytes) as u32);
                    if writes {
                        to_bytes(data.into(), bytes);
                    }
                }
                self.set_dword(inst.dst[0], dword, lane, sum.to_bits());
            }
        }
        if !is_gfx11 || inst.op != Op::image_store {
            self.outstanding.issue(Queue::Vector, step, true);
        }
        Ok(())
    }
}
