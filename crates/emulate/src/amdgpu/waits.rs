//! Which registers a load is still to write, and what `s_waitcnt` proves about that.

use super::step::Step;
use super::wave::{REGISTERS, name_of};
use crate::{Error, Result};
use ferrocast_gcn::Format;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Queue {
    /// Counted by `vmcnt`, and in order.
    Vector,
    /// Counted by `lgkmcnt`, and in order among themselves.
    Lds,
    /// Counted by `lgkmcnt`, in any order.
    Scalar,
}

const QUEUES: [Queue; 3] = [Queue::Vector, Queue::Lds, Queue::Scalar];

/// Operations are numbered from 1 in each queue.
pub struct Outstanding {
    issued: [u32; 3],
    finished: [u32; 3],
    /// The last operation of each queue that writes a register.
    writers: Vec<[u32; 3]>,
    /// What each load into LDS writes, by its number in the vector queue.
    lds_writes: Vec<(u32, std::ops::Range<u64>)>,
}

impl Default for Outstanding {
    fn default() -> Self {
        Self {
            issued: [0; 3],
            finished: [0; 3],
            writers: vec![[0; 3]; REGISTERS],
            lds_writes: Vec::new(),
        }
    }
}

impl Outstanding {
    /// Counts an operation, which writes the step's destination if `delivers`.
    pub fn issue(&mut self, queue: Queue, step: &Step, delivers: bool) {
        let queue = queue as usize;
        self.issued[queue] += 1;
        for register in step
            .writes
            .iter()
            .filter(|_| delivers)
            .flat_map(|span| span.registers())
        {
            self.writers[register][queue] = self.issued[queue];
        }
    }

    /// Notes that the next vector operation writes these bytes of LDS.
    pub fn expect_in_lds(&mut self, bytes: std::ops::Range<u64>) {
        self.lds_writes
            .push((self.issued[Queue::Vector as usize] + 1, bytes));
    }

    pub fn check_lds(&self, address: u64, size: usize) -> Result<()> {
        match self
            .lds_writes
            .iter()
            .any(|(_, bytes)| bytes.start < address + size as u64 && address < bytes.end)
        {
            true => Err(Error::fault(
                "LDS is used before `vmcnt` shows that a load into it has finished",
            )),
            false => Ok(()),
        }
    }

    pub fn wait_for_vector(&mut self, most: u32) {
        self.finish(Queue::Vector, most);
        self.lds_writes
            .retain(|write| write.0 > self.finished[Queue::Vector as usize]);
    }

    pub fn wait_for_lds_and_scalar(&mut self, most: u32) {
        self.finish(Queue::Lds, most);
        if most == 0 {
            self.finish(Queue::Scalar, 0);
        }
    }

    fn finish(&mut self, queue: Queue, most: u32) {
        let queue = queue as usize;
        self.finished[queue] = self.finished[queue].max(self.issued[queue].saturating_sub(most));
    }

    pub fn check(&self, step: &Step) -> Result<()> {
        if self.issued == self.finished {
            return Ok(());
        }
        // A later load of the same queue lands later, so it may take the same register.
        let in_order = match step.inst.op.format() {
            Format::Ds => Some(Queue::Lds),
            // It may come from either kind of memory.
            Format::Flat => None,
            format if format.is_vector_memory() => Some(Queue::Vector),
            _ => None,
        };
        for (spans, exempt, verb) in [
            (&step.reads[..], None, "read"),
            (&step.writes[..], in_order, "overwritten"),
        ] {
            for register in spans.iter().flat_map(|span| span.registers()) {
                let is_pending = |&queue: &Queue| {
                    self.writers[register][queue as usize] > self.finished[queue as usize]
                        && Some(queue) != exempt
                };
                if let Some(queue) = QUEUES.into_iter().find(is_pending) {
                    let (name, counter) = (
                        name_of(register),
                        if queue == Queue::Vector {
                            "vmcnt"
                        } else {
                            "lgkmcnt"
                        },
                    );
                    return Err(Error::fault(format!(
                        "{name} is {verb} before `{counter}` shows that its load has finished"
                    )));
                }
            }
        }
        Ok(())
    }
}
