//! The functions that the CUDA driver supplies to device code.

use crate::device::Machine;
use crate::memory::{Access, Segment, from_bytes};
use crate::types::Space;
use crate::{Error, Result};

struct Reader<'a, 'p, 'd> {
    local: &'a mut Segment,
    machine: &'a mut Machine<'p, 'd>,
}

pub fn call(
    name: &str,
    arguments: &[Vec<u8>],
    local: &mut Segment,
    machine: &mut Machine,
) -> Result<Vec<Vec<u8>>> {
    let arguments: Vec<u64> = arguments.iter().map(|bytes| from_bytes(bytes)).collect();
    let mut reader = Reader { local, machine };
    match (name, arguments.as_slice()) {
        ("vprintf", &[format, values]) => {
            let line = reader.print(format, values)?;
            let count = line.len() as u32 - 1;
            machine.printed.push(line);
            Ok(vec![count.to_le_bytes().to_vec()])
        }
        ("__assertfail", &[message, ..]) => Err(Error::fault(format!(
            "assertion failed: {}",
            reader.string(message)?
        ))),
        ("malloc", &[size]) => {
            let address = if size <= 1 << 23 {
                machine.memory.global.allocate(size, 16)
            } else {
                0
            };
            Ok(vec![address.to_le_bytes().to_vec()])
        }
        ("free", [_]) => Ok(Vec::new()),
        _ => Err(Error::unreadable(format!(
            "`{name}` is called but not defined"
        ))),
    }
}

impl Reader<'_, '_, '_> {
    fn read(&mut self, address: u64, size: u64) -> Result<u64> {
        let place = (Space::Generic, address);
        Ok(from_bytes(self.machine.memory.access(
            self.local,
            place,
            size,
            Access::Read,
        )?))
    }

    fn string(&mut self, address: u64) -> Result<String> {
        let mut text = Vec::new();
        loop {
            match self.read(address + text.len() as u64, 1)? {
                0 => return Ok(String::from_utf8_lossy(&text).into_owned()),
                byte => text.push(byte as u8),
            }
        }
    }

    /// The format, then each value that it consumes: integers and floats as their bits.
    fn print(&mut self, format: u64, mut cursor: u64) -> Result<Vec<String>> {
        let format = self.string(format)?;
        let mut line = vec![format.clone()];
        for conversion in format.replace("%%", "").split('%').skip(1) {
            let letter = conversion.find(|c: char| c.is_ascii_alphabetic() && !"hlz".contains(c));
            let letter = letter.ok_or_else(|| Error::fault("a malformed format string"))?;
            let (modifiers, kind) = conversion.split_at(letter);
            let wide = modifiers.contains(['l', 'z'])
                || !kind.starts_with(['d', 'i', 'u', 'o', 'x', 'X', 'c']);
            let size = if wide { 8 } else { 4 };
            cursor = cursor.next_multiple_of(size);
            let value = self.read(cursor, size)?;
            cursor += size;
            line.push(if kind.starts_with('s') {
                self.string(value)?
            } else {
                format!("{value:#x}")
            });
        }
        Ok(line)
    }
}
