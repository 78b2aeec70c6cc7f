//! Names in scope, and the cells of the function that is being read.

use crate::instruction::{Comparison, Slot};
use crate::memory::GARBAGE;
use crate::program::{Binding, Function};
use crate::types::Space;
use crate::{Error, Result};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy)]
pub enum Symbol {
    Register {
        slot: Slot,
        bits: u32,
    },
    /// `%r<count>`
    Range {
        first: usize,
        bits: u32,
        count: u64,
    },
    Fixed {
        space: Space,
        address: u64,
    },
    Frame {
        space: Space,
        offset: u64,
        size: u64,
    },
    DynamicShared,
    External,
    Prototype,
}

/// The names of one pair of braces.
#[derive(Default)]
struct Level<'a> {
    symbols: FxHashMap<&'a str, Symbol>,
    labels: FxHashMap<&'a str, u32>,
    /// Labels may be used before they are defined, so uses are resolved at the closing brace.
    label_uses: Vec<(&'a str, u32)>,
}

#[derive(Default)]
pub struct Scope<'a> {
    pub function: Function,
    pub first_inexact_line: Option<u32>,
    module: FxHashMap<&'a str, Symbol>,
    levels: Vec<Level<'a>>,
    constants: FxHashMap<u64, Slot>,
    bound: FxHashMap<Binding, Slot>,
}

impl<'a> Scope<'a> {
    pub fn begin_function(&mut self, is_kernel: bool) {
        // The first two cells are `Slot::ZERO` and `Slot::SINK`.
        let cells = vec![0, GARBAGE];
        self.function = Function {
            is_kernel,
            cells,
            frame_align: 1,
            ..Function::default()
        };
        self.constants.clear();
        self.bound.clear();
        self.open();
    }

    pub fn end_function(&mut self) -> Result<Function> {
        self.close()?;
        Ok(std::mem::take(&mut self.function))
    }

    pub fn open(&mut self) {
        self.levels.push(Level::default());
    }

    pub fn close(&mut self) -> Result<()> {
        let level = self.levels.pop().expect("braces are balanced");
        for (name, index) in level.label_uses {
            match (level.labels.get(name), self.levels.last_mut()) {
                (Some(&target), _) => self.function.labels[index as usize] = target,
                (None, Some(outer)) => outer.label_uses.push((name, index)),
                (None, None) => return Err(Error::unreadable(format!("no label `{name}`"))),
            }
        }
        Ok(())
    }

    fn level(&mut self) -> &mut Level<'a> {
        self.levels
            .last_mut()
            .expect("labels stand inside functions")
    }

    fn define(&mut self, name: &'a str, target: usize) -> Result<()> {
        match self.level().labels.insert(name, target as u32) {
            None => Ok(()),
            Some(_) => Err(Error::unreadable(format!(
                "label `{name}` is defined twice"
            ))),
        }
    }

    pub fn define_label(&mut self, name: &'a str) -> Result<()> {
        self.define(name, self.function.code.len())
    }

    /// The label of a `.branchtargets` list resolves to the list's index.
    pub fn define_table(&mut self, name: &'a str, targets: Vec<u32>) -> Result<()> {
        self.function.branch_tables.push(targets);
        self.define(name, self.function.branch_tables.len() - 1)
    }

    pub fn use_label(&mut self, name: &'a str) -> u32 {
        let index = self.function.labels.len() as u32;
        self.function.labels.push(0);
        self.level().label_uses.push((name, index));
        index
    }

    pub fn declare(&mut self, name: &'a str, symbol: Symbol) {
        self.levels
            .last_mut()
            .map_or(&mut self.module, |level| &mut level.symbols)
            .insert(name, symbol);
    }

    pub fn declare_in_module(&mut self, name: &'a str, symbol: Symbol) {
        self.module.insert(name, symbol);
    }

    pub fn declare_register(&mut self, name: &'a str, bits: u32) -> Slot {
        let slot = new_cell(&mut self.function, GARBAGE);
        self.declare(name, Symbol::Register { slot, bits });
        slot
    }

    pub fn declare_range(&mut self, prefix: &'a str, bits: u32, count: u64) -> Result<()> {
        if count > 1 << 24 {
            return Err(Error::unreadable("too many registers"));
        }
        let first = self.function.cells.len();
        self.function.cells.resize(first + count as usize, GARBAGE);
        self.declare(prefix, Symbol::Range { first, bits, count });
        Ok(())
    }

    pub fn lookup(&mut self, name: &str) -> Result<Symbol> {
        let prefix = name.trim_end_matches(|c: char| c.is_ascii_digit());
        let number = name[prefix.len()..].parse::<u64>().ok();
        let tables = self
            .levels
            .iter()
            .rev()
            .map(|level| &level.symbols)
            .chain([&self.module]);
        for symbols in tables {
            if let (Some(&Symbol::Range { first, bits, count }), Some(number)) =
                (symbols.get(prefix), number)
                && number < count
            {
                return Ok(Symbol::Register {
                    slot: Slot::new(first + number as usize),
                    bits,
                });
            }
            if let Some(&symbol) = symbols.get(name) {
                return Ok(symbol);
            }
        }
        let slot = self.special_register(name);
        let slot = slot.ok_or_else(|| Error::unreadable(format!("`{name}` is not declared")))?;
        Ok(Symbol::Register { slot, bits: 32 })
    }

    fn special_register(&mut self, name: &str) -> Option<Slot> {
        let (name, axis) = name.split_once('.').unwrap_or((name, ""));
        let axis = ["x", "y", "z"].iter().position(|&known| known == axis);
        let binding = match name {
            "%tid" => Binding::Thread(axis?),
            "%ntid" => Binding::BlockSize(axis?),
            // Every cluster has one block.
            "%ctaid" | "%clusterid" => Binding::Block(axis?),
            "%nctaid" | "%nclusterid" => Binding::GridSize(axis?),
            "%cluster_ctaid" | "%cluster_ctarank" => return Some(Slot::ZERO),
            "%cluster_nctaid" | "%cluster_nctarank" => return Some(self.constant(1)),
            "%laneid" => Binding::Lane,
            "%warpid" => Binding::Warp,
            "%lanemask_eq" => Binding::LaneMask(Comparison::EQUAL),
            "%lanemask_lt" => Binding::LaneMask(Comparison::LESS),
            "%lanemask_le" => Binding::LaneMask(Comparison::LESS | Comparison::EQUAL),
            "%lanemask_gt" => Binding::LaneMask(Comparison::GREATER),
            "%lanemask_ge" => Binding::LaneMask(Comparison::GREATER | Comparison::EQUAL),
            "%dynamic_smem_size" => Binding::DynamicSharedSize,
            "WARP_SZ" => return Some(self.constant(32)),
            _ => return None,
        };
        Some(self.bind(binding))
    }

    pub fn constant(&mut self, value: u64) -> Slot {
        *self
            .constants
            .entry(value)
            .or_insert_with(|| new_cell(&mut self.function, value))
    }

    pub fn bind(&mut self, binding: Binding) -> Slot {
        *self.bound.entry(binding).or_insert_with(|| {
            let slot = new_cell(&mut self.function, 0);
            self.function.bindings.push((slot, binding));
            slot
        })
    }
}

fn new_cell(function: &mut Function, value: u64) -> Slot {
    function.cells.push(value);
    Slot::new(function.cells.len() - 1)
}
