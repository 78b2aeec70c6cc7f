//! What a function's code needs from the machine.

pub struct Usage {
    pub function: String,
    pub instructions: usize,
    /// In units of 32 bits. On PTX they are virtual, and `ptxas` decides what spills.
    pub registers: u32,
    pub predicates: u32,
    /// Of the function's own frame, without what it allocates as it runs.
    pub stack_bytes: u64,
}
