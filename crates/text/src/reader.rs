//! The reader's state, and the entities at the top level of a file.

mod attributes;
mod calls;
mod constants;
pub(crate) mod cursor;
mod debug_info;
mod floats;
mod globals;
mod instructions;
mod locals;
mod metadata;
mod numbering;
mod pieces;
mod spellings;
mod types;

use ferrocast_ir::parallel::Threads;
use ferrocast_ir::{
    Attribute, Const, Diagnostic, GlobalId, Module, Origin, ReadOptions, Symbol, Type, Value,
    limits, upgrade,
};

use cursor::{Cursor, Result, fail_at};

/// Reads a module, and upgrades what older releases of LLVM wrote differently.
pub fn read(source: &[u8], options: ReadOptions) -> std::result::Result<Module, Diagnostic> {
    if source.len() > limits::FILE_SIZE {
        return Err(Diagnostic::new(
            options.start,
            limits::exceeded("the file's size in bytes", limits::FILE_SIZE),
        ));
    }
    let (mut module, undeclared) = attempt(source, options, false)
        .or_else(|_| {
            // Only a reader that goes in order and forgets nothing finds the first real fault.
            let threads = Threads::One;
            attempt(source, ReadOptions { threads, ..options }, true)
        })
        .map_err(|error| Diagnostic::new(options.start.plus(error.offset), error.message))?;
    upgrade::text_module(&mut module, &undeclared, options.keep_names)?;
    Ok(*module)
}

/// Also gives the intrinsics that are called but not declared. Not inlined, so that two attempts
/// share one frame.
#[inline(never)]
fn attempt(
    source: &[u8],
    options: ReadOptions,
    keeps_labels: bool,
) -> Result<(Box<Module>, Vec<GlobalId>)> {
    let mut reader = Reader::new(source, options);
    reader.locals.keeps_labels = keeps_labels;
    reader.module()?;
    Ok((
        Box::new(reader.module),
        reader.globals.undeclared_intrinsics,
    ))
}

#[derive(Clone)]
struct Reader<'a> {
    cursor: Cursor<'a>,
    options: ReadOptions<'a>,
    module: Module,
    types: types::TypeScope<'a>,
    globals: globals::GlobalScope<'a>,
    metadata: metadata::MetadataScope,
    groups: attributes::Groups,
    locals: locals::LocalScope<'a>,
    /// The lines of `module asm` so far.
    assembly: Vec<u8>,
    /// How deep types, constants and inline metadata are nested at the cursor.
    depth: usize,
    /// The operands of the instruction being read.
    operands: Vec<Value>,
    /// Stacks for the members of whatever is being read, reused to save allocations.
    type_stack: Vec<Type>,
    const_stack: Vec<Const>,
    attribute_items: Vec<Attribute>,
}

impl<'a> Reader<'a> {
    fn new(source: &'a [u8], options: ReadOptions<'a>) -> Self {
        Self {
            cursor: Cursor::new(source),
            options,
            module: Module::default(),
            types: Default::default(),
            globals: Default::default(),
            metadata: Default::default(),
            groups: Default::default(),
            locals: Default::default(),
            assembly: Vec::new(),
            depth: 0,
            operands: Vec::new(),
            type_stack: Vec::new(),
            const_stack: Vec::new(),
            attribute_items: Vec::new(),
        }
    }

    fn module(&mut self) -> Result<()> {
        self.header()?;
        while !self.cursor.at_end() && !self.cursor.at_word("define") {
            self.entity()?;
        }
        if let Some(starts) = self.plan_pieces() {
            self.read_pieces(&starts)?;
        }
        while !self.cursor.at_end() {
            self.entity()?;
        }
        self.module.assembly = self.module.symbols.intern(&self.assembly);
        self.finish_types()?;
        self.finish_globals()?;
        self.finish_metadata()?;
        self.apply_attribute_groups();
        Ok(())
    }

    /// The target comes first, because default alignments and address spaces depend on it.
    fn header(&mut self) -> Result<()> {
        let (mut triple, mut layout, mut layout_at) = (String::new(), String::new(), 0);
        loop {
            if self.cursor.at_word("source_filename") {
                self.entity()?;
            } else if !self.cursor.eat_word("target") {
                break;
            } else if self.cursor.eat_word("triple") {
                self.cursor.expect(b'=')?;
                triple = self.utf8_string()?;
            } else {
                self.cursor.expect_word("datalayout")?;
                self.cursor.expect(b'=')?;
                layout_at = self.cursor.at;
                layout = self.utf8_string()?;
            }
        }
        let chosen = self.options.set_target(&mut self.module, &triple, &layout);
        chosen.or_else(|message| fail_at(layout_at, message))
    }

    fn entity(&mut self) -> Result<()> {
        let start = self.cursor.at;
        match self.cursor.peek() {
            b'!' => return self.metadata_definition(),
            b'@' => return self.global_definition(),
            b'%' => return self.type_definition(),
            b'$' => return self.comdat_definition(),
            b'^' => return self.skip_summary_entry(),
            _ => {}
        }
        match self.cursor.peek_word() {
            b"define" => self.function(true),
            b"declare" => self.function(false),
            b"attributes" => self.attribute_group(),
            b"module" => self.module_assembly(),
            b"source_filename" => {
                self.cursor.expect_word("source_filename")?;
                self.cursor.expect(b'=')?;
                self.module.source_filename = Some(self.symbol()?);
                Ok(())
            }
            b"uselistorder" | b"uselistorder_bb" => self.use_list_order(),
            b"target" => fail_at(start, "`target` must come before every definition"),
            _ => self.cursor.expected("a definition or declaration"),
        }
    }

    fn module_assembly(&mut self) -> Result<()> {
        self.cursor.expect_word("module")?;
        self.cursor.expect_word("asm")?;
        self.assembly.extend_from_slice(&self.cursor.string()?);
        if self.assembly.last().is_some_and(|&last| last != b'\n') {
            self.assembly.push(b'\n');
        }
        Ok(())
    }

    /// A ThinLTO summary is derived from the module and is no part of it.
    fn skip_summary_entry(&mut self) -> Result<()> {
        self.cursor.sigil_number()?;
        self.cursor.expect(b'=')?;
        if self.cursor.eat_field().is_none() {
            return self.cursor.expected("the kind of a summary entry");
        }
        if self.cursor.peek() != b'(' {
            return self.cursor.u64().map(drop);
        }
        let mut open = 0usize;
        loop {
            match self.cursor.peek() {
                _ if self.cursor.at_end() => return self.cursor.expected("`)`"),
                b'"' => {
                    self.cursor.raw_string()?;
                    continue;
                }
                b'(' => open += 1,
                b')' => open -= 1,
                _ => {}
            }
            self.cursor.advance(1);
            if open == 0 {
                return Ok(());
            }
        }
    }

    /// The IR has no use lists, so their order is checked for form and dropped.
    fn use_list_order(&mut self) -> Result<()> {
        if self.cursor.eat_word("uselistorder_bb") {
            self.block_of_function()?;
        } else {
            self.cursor.expect_word("uselistorder")?;
            self.typed_value()?;
        }
        self.cursor.expect(b',')?;
        let start = self.cursor.at;
        let mut order = Vec::new();
        self.delimited(b'{', b'}', |reader| {
            reader.cursor.u32().map(|index| order.push(index))
        })?;
        let unchanged = order.is_sorted();
        order.sort_unstable();
        if unchanged || !order.iter().copied().eq(0..order.len() as u32) {
            return fail_at(
                start,
                "a use-list order must be a permutation that changes something",
            );
        }
        Ok(())
    }

    /// Reads a possibly empty list of items with commas between them.
    #[inline]
    fn delimited(
        &mut self,
        open: u8,
        close: u8,
        mut item: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.cursor.expect(open)?;
        if self.cursor.eat(close) {
            return Ok(());
        }
        loop {
            item(self)?;
            if !self.cursor.eat(b',') {
                return self.cursor.expect(close);
            }
        }
    }

    fn parenthesized<T>(&mut self, inner: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.cursor.expect(b'(')?;
        let value = inner(self)?;
        self.cursor.expect(b')')?;
        Ok(value)
    }

    /// Every recursion of the grammar goes through here.
    #[inline]
    fn nested<T>(&mut self, inner: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == limits::NESTING {
            return self
                .cursor
                .fail(limits::exceeded("the depth of nesting", limits::NESTING));
        }
        self.depth += 1;
        let value = inner(self);
        self.depth -= 1;
        value
    }

    fn symbol(&mut self) -> Result<Symbol> {
        Ok(self.module.symbols.intern(self.cursor.string()?))
    }

    fn utf8_string(&mut self) -> Result<String> {
        let start = self.cursor.at;
        String::from_utf8(self.cursor.string()?.into_owned())
            .or_else(|_| fail_at(start, "this string must be UTF-8"))
    }

    #[inline]
    fn origin(&self, offset: usize) -> Origin {
        self.options.start.plus(offset)
    }

    fn offset(&self, origin: Origin) -> usize {
        origin.0.saturating_sub(self.options.start.0) as usize
    }
}

/// No keyword is empty, though the spelling of a default may be.
#[inline(always)]
fn by_name<'a, T>(
    lookup: impl FnOnce(&'a [u8]) -> Option<T>,
) -> impl FnOnce(&'a [u8]) -> Option<T> {
    |word| if word.is_empty() { None } else { lookup(word) }
}
