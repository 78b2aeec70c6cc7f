//! Moves a new thread off its parent's core. In a virtual machine, Linux often queues it there for
//! many milliseconds while another core is idle.

#[cfg(target_os = "linux")]
use rustix::thread::{sched_getaffinity, sched_getcpu, sched_setaffinity};

#[derive(Clone, Copy)]
pub struct Core(#[cfg(target_os = "linux")] usize);

#[cfg(target_os = "linux")]
impl Core {
    pub fn current() -> Self {
        Self(sched_getcpu())
    }

    /// The thread may come back later. Where the system refuses, it stays.
    pub fn leave(self) {
        if sched_getcpu() == self.0
            && let Ok(allowed) = sched_getaffinity(None)
        {
            let mut others = allowed;
            others.unset(self.0);
            _ = sched_setaffinity(None, &others).and_then(|()| sched_setaffinity(None, &allowed));
        }
    }
}

#[cfg(not(target_os = "linux"))]
impl Core {
    pub fn current() -> Self {
        Self()
    }

    pub fn leave(self) {}
}
