//! The host's view: buffers, and launches as the HSA runtime prepares them.

use super::loader::{CodeObject, Kernel};
use super::memory::{Memory, PRIVATE_APERTURE, SCRATCH_BASE, SHARED_APERTURE};
use super::wave::{EXEC, FIRST_VGPR, Status, Wave};
use crate::memory::{GARBAGE, from_bytes, to_bytes};
use crate::{Error, ErrorKind, Launch, Result};

/// What a kernel with a dynamic stack gets for each lane, beyond its fixed size.
const DYNAMIC_STACK: u32 = 16 << 10;
/// After this many instructions another wave runs, since this one may be waiting for it.
const TURN: u32 = 20_000;

/// A code object with its memory, which lasts from one launch to the next.
pub struct Device<'c> {
    /// Runs workgroups, waves and the lanes of stores from last to first. A kernel whose result
    /// changes with this has a race.
    pub runs_backwards: bool,
    /// Runs code that lacks wait states as if it had them.
    pub forgives_hazards: bool,
    code: &'c CodeObject,
    memory: Memory<'c>,
}

/// What all waves of a launch start from.
struct Dispatch<'a> {
    kernel: &'a Kernel,
    launch: &'a Launch,
    arguments: Vec<u8>,
    /// The addresses of the packet, the queue and the arguments.
    pointers: [u64; 3],
    scratch_size: u32,
}

impl<'c> Device<'c> {
    pub fn new(code: &'c CodeObject) -> Self {
        Self {
            runs_backwards: false,
            forgives_hazards: false,
            code,
            memory: Memory::new(code),
        }
    }

    /// Copies `bytes` to a new buffer in global memory, and returns its address.
    pub fn allocate(&mut self, bytes: &[u8]) -> u64 {
        let mut padded = bytes.to_vec();
        // A load may be widened up to its alignment.
        padded.resize(bytes.len().next_multiple_of(16), GARBAGE as u8);
        self.memory.global.allocate_with(&padded)
    }

    /// Makes the runtime's record of a two-dimensional image whose pixels, of four floats each,
    /// are at `pixels`. Returns its address.
    pub fn describe_image(&mut self, pixels: u64, width: u32, height: u32) -> u64 {
        self.allocate(&super::images::record(
            &self.code.chip,
            pixels,
            width,
            height,
        ))
    }

    /// Bytes of global memory, if they lie within one buffer.
    pub fn read(&mut self, address: u64, size: usize) -> Option<&[u8]> {
        self.memory
            .global
            .get(address, size as u64)
            .map(|bytes| &*bytes)
    }

    /// Runs a kernel on the bytes of its arguments. Returns how many instructions its waves
    /// executed, without waits and scheduling hints; a dual instruction counts once.
    pub fn launch(&mut self, name: &str, launch: &Launch, arguments: &[Vec<u8>]) -> Result<u64> {
        let code = self.code;
        let kernel = code.kernels.iter().find(|kernel| kernel.name == name);
        let kernel = kernel.ok_or_else(|| Error::fault(format!("no kernel is named `{name}`")))?;
        let count = |shape: [u32; 3]| shape.iter().fold(1u32, |n, &size| n.saturating_mul(size));
        let threads = count(launch.block);
        if threads > kernel.most_threads.min(1024)
            || kernel
                .required_threads
                .is_some_and(|shape| shape != launch.block)
        {
            return Err(Error::fault(format!(
                "`{name}` cannot run in workgroups of {:?}",
                launch.block
            )));
        }
        let lds_size = kernel
            .descriptor
            .lds_size
            .saturating_add(launch.dynamic_shared);
        if lds_size > code.chip.lds_size {
            return Err(Error::fault(format!(
                "`{name}` cannot have {lds_size} bytes of LDS"
            )));
        }
        let dispatch = self.prepare(kernel, launch, arguments)?;
        let ([width, height, _], groups) = (launch.grid, count(launch.grid));
        let (mut steps_left, mut executed) = (launch.most_steps.saturating_mul(4), 0);
        self.memory.runs_backwards = self.runs_backwards;
        for number in 0..groups {
            let index = if self.runs_backwards {
                groups - 1 - number
            } else {
                number
            };
            let group = [
                index % width,
                index / width % height,
                index / width / height,
            ];
            self.memory.lds = vec![GARBAGE as u8; lds_size.next_multiple_of(16) as usize];
            let waves = 0..threads.div_ceil(code.chip.wave_size.into());
            let mut waves = waves
                .map(|wave| dispatch.start(code, group, wave))
                .collect::<Result<Vec<_>>>()?;
            if self.runs_backwards {
                waves.reverse();
            }
            if self.forgives_hazards {
                waves.iter_mut().for_each(|wave| wave.hazards = None);
            }
            self.run_group(&mut waves, &mut steps_left)?;
            executed += waves.iter().map(|wave| wave.executed).sum::<u64>();
        }
        Ok(executed)
    }

    fn run_group(&mut self, waves: &mut [Wave], steps_left: &mut u64) -> Result<()> {
        while waves.iter().any(|wave| wave.status != Status::Ended) {
            if !waves.iter().any(|wave| wave.status == Status::Running) {
                for wave in waves
                    .iter_mut()
                    .filter(|wave| wave.status == Status::AtBarrier)
                {
                    wave.status = Status::Running;
                }
            }
            for wave in waves.iter_mut() {
                let steps = wave.run(self.code, &mut self.memory, TURN)?;
                *steps_left = steps_left.checked_sub(steps.into()).ok_or_else(|| Error {
                    kind: ErrorKind::OutOfSteps,
                    ..Error::fault("the instruction budget ran out")
                })?;
            }
        }
        Ok(())
    }

    fn prepare<'a>(
        &mut self,
        kernel: &'a Kernel,
        launch: &'a Launch,
        given: &[Vec<u8>],
    ) -> Result<Dispatch<'a>> {
        let descriptor = &kernel.descriptor;
        let explicit = || {
            kernel
                .parameters
                .iter()
                .filter(|parameter| !parameter.kind.starts_with("hidden_"))
        };
        // A pointer into LDS may be given in eight bytes.
        let fits = |(parameter, bytes): (&super::Parameter, &Vec<u8>)| {
            bytes.len() == parameter.size
                || parameter.kind == "dynamic_shared_pointer" && bytes.len() == 8
        };
        if explicit().count() != given.len() || !explicit().zip(given).all(fits) {
            let sizes: Vec<_> = explicit().map(|parameter| parameter.size).collect();
            return Err(Error::fault(format!(
                "`{}` takes arguments of {sizes:?} bytes",
                kernel.name
            )));
        }
        let mut queue = [0; 256];
        to_bytes(
            SHARED_APERTURE >> 32 | PRIVATE_APERTURE,
            &mut queue[0x40..0x48],
        );
        let queue = self.allocate(&queue);
        let mut arguments =
            vec![GARBAGE as u8; descriptor.kernarg_size.next_multiple_of(64) as usize];
        for (parameter, bytes) in explicit().zip(given) {
            arguments[parameter.offset..][..parameter.size]
                .copy_from_slice(&bytes[..parameter.size]);
        }
        for parameter in &kernel.parameters {
            if let Some(kind) = parameter.kind.strip_prefix("hidden_") {
                let value = hidden_argument(kind, launch, queue)?;
                to_bytes(
                    value,
                    &mut arguments[parameter.offset..][..parameter.size.min(8)],
                );
            }
        }
        let address = self.allocate(&arguments);
        let scratch_size =
            descriptor.scratch_size + DYNAMIC_STACK * u32::from(descriptor.has_dynamic_stack());
        let mut packet = [0; 64];
        to_bytes(dimensions(launch), &mut packet[2..4]);
        for axis in 0..3 {
            to_bytes(launch.block[axis].into(), &mut packet[4 + 2 * axis..][..2]);
            to_bytes(
                u64::from(launch.block[axis]) * u64::from(launch.grid[axis]),
                &mut packet[12 + 4 * axis..][..4],
            );
        }
        to_bytes(scratch_size.into(), &mut packet[24..28]);
        to_bytes(
            (descriptor.lds_size + launch.dynamic_shared).into(),
            &mut packet[28..32],
        );
        to_bytes(descriptor.address, &mut packet[32..40]);
        to_bytes(address, &mut packet[40..48]);
        let pointers = [self.allocate(&packet), queue, address];
        Ok(Dispatch {
            kernel,
            launch,
            arguments,
            pointers,
            scratch_size,
        })
    }
}

fn dimensions(launch: &Launch) -> u64 {
    (0..3)
        .rfind(|&axis| launch.grid[axis] > 1 || launch.block[axis] > 1)
        .map_or(1, |axis| axis as u64 + 1)
}

fn hidden_argument(kind: &str, launch: &Launch, queue: u64) -> Result<u64> {
    let axis = ["_x", "_y", "_z"]
        .iter()
        .position(|suffix| kind.ends_with(suffix));
    Ok(
        match (&kind[..kind.len() - 2 * usize::from(axis.is_some())], axis) {
            ("block_count", Some(axis)) => launch.grid[axis].into(),
            ("group_size", Some(axis)) => launch.block[axis].into(),
            ("remainder" | "global_offset", Some(_)) => 0,
            ("grid_dims", _) => dimensions(launch),
            ("dynamic_lds_size", _) => launch.dynamic_shared.into(),
            ("private_base", _) => PRIVATE_APERTURE >> 32,
            ("shared_base", _) => SHARED_APERTURE >> 32,
            ("queue_ptr", _) => queue,
            // There is no host to serve these, so using one faults.
            (
                "none" | "printf_buffer" | "hostcall_buffer" | "multigrid_sync_arg" | "heap_v1"
                | "default_queue" | "completion_action",
                _,
            ) => 0,
            _ => {
                return Err(Error::unreadable(format!(
                    "the runtime has no `hidden_{kind}`"
                )));
            }
        },
    )
}

impl Dispatch<'_> {
    /// A wave with the registers that the hardware fills.
    fn start(&self, code: &CodeObject, group: [u32; 3], number: u32) -> Result<Wave> {
        let (chip, descriptor) = (code.chip, &self.kernel.descriptor);
        let [first, second, _] = descriptor.resources;
        let scratch_size = if second & 1 == 1 {
            self.scratch_size
        } else {
            0
        };
        let mut wave = Wave::new(chip, descriptor.registers(&chip), scratch_size);
        wave.pc = descriptor.entry;
        wave.mode.0 = first >> 12 & 0xff | (first >> 21 & 1) << 8 | (first >> 23 & 1) << 9;
        let wave_offset = (number + 1) << 24;
        wave.scratch_address = SCRATCH_BASE + u64::from(wave_offset);

        let mut scalars = self.user_registers();
        let count = (second >> 1 & 31) as usize;
        if scalars.len() > count {
            return Err(Error::fault(
                "the descriptor enables more user SGPRs than it counts",
            ));
        }
        if descriptor.properties >> 16 & 0x7f != 0 {
            // Firmware that preloads arguments skips the code that would load them.
            wave.pc += 256;
        }
        scalars.resize(count, GARBAGE as u32);
        scalars.extend(
            (0..3)
                .filter(|axis| second >> (7 + axis) & 1 == 1)
                .map(|axis| group[axis]),
        );
        let threads: u32 = self.launch.block.iter().product();
        let size = u32::from(chip.wave_size);
        scalars.extend(
            (second >> 10 & 1 == 1).then(|| u32::from(number == 0) << 31 | threads.div_ceil(size)),
        );
        if chip.wave_size == 32 && count > 0 && scalars.len() < 16 {
            return Err(Error::fault(
                "gfx1100 starts waves of 32 lanes wrongly with fewer than 16 SGPRs",
            ));
        }
        scalars.extend((second & 1 == 1 && !chip.architected_scratch).then_some(wave_offset));
        wave.scalars[..scalars.len()].copy_from_slice(&scalars);

        let lanes = (threads - number * size).min(size);
        wave.set_pair(EXEC, u64::MAX >> (64 - lanes));
        let ([width, height, _], axes) = (self.launch.block, (second >> 11 & 3) as usize + 1);
        for lane in 0..lanes as usize {
            let thread = number * size + lane as u32;
            let ids = [
                thread % width,
                thread / width % height,
                thread / width / height,
            ];
            let ids = ids.into_iter().take(axes).enumerate();
            if chip.packed_work_item_ids {
                wave.row_mut(FIRST_VGPR)[lane] = ids.map(|(axis, id)| id << (10 * axis)).sum();
            } else {
                ids.for_each(|(axis, id)| wave.row_mut(FIRST_VGPR + axis)[lane] = id);
            }
        }
        Ok(wave)
    }

    fn user_registers(&self) -> Vec<u32> {
        let properties = self.kernel.descriptor.properties;
        let pair = |value: u64| vec![value as u32, (value >> 32) as u32];
        // Swizzled, with the lane added to the index.
        let resource = [pair(SCRATCH_BASE | 1 << 63), vec![u32::MAX, 0x00e0_0000]].concat();
        let [packet, queue, arguments] = self.pointers.map(pair);
        let offered = [
            resource,
            packet,
            queue,
            arguments,
            pair(0),
            pair(SCRATCH_BASE),
            vec![self.scratch_size],
        ];
        let enabled = (0..)
            .zip(offered)
            .filter(|(bit, _)| properties >> bit & 1 == 1);
        let preloaded = self
            .arguments
            .chunks(4)
            .map(|bytes| from_bytes(bytes) as u32);
        let preloaded = preloaded
            .skip((properties >> 23) as usize)
            .take((properties >> 16 & 0x7f) as usize);
        enabled
            .flat_map(|(_, words)| words)
            .chain(preloaded)
            .collect()
    }
}
