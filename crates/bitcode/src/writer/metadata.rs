//! The module's block of metadata: its strings, and then every node after its operands.

use ferrocast_ir::{Attachments, Body, Meta, Op, Shape};

use super::Writer;
use super::stream::Stream;
use crate::codes::{block, metadata};

#[derive(Default)]
pub(super) struct MetadataTable {
    order: Vec<Meta>,
    /// One more than the number of each node that is written; zero for the others and for `null`.
    numbers: Vec<u32>,
}

impl MetadataTable {
    pub fn count(&self) -> u64 {
        self.order.len() as u64
    }

    pub fn optional(&self, node: Meta) -> u64 {
        self.numbers[node.index()].into()
    }

    pub fn number(&self, node: Meta) -> u64 {
        self.optional(node).wrapping_sub(1)
    }
}

impl Writer<'_> {
    pub(super) fn number_metadata(&mut self) {
        let (module, pool) = (self.module, &self.module.metadata);
        self.metadata.numbers = vec![0; pool.count()];
        for list in &pool.named {
            list.operands.iter().for_each(|&node| self.visit(node));
        }
        for (_, global) in module.globals() {
            self.visit_attachments(global.attachments);
            global.body().inspect(|body| self.visit_body(body));
        }
        let table = &mut self.metadata;
        (table.order).sort_by_key(|&node| pool.as_string(node).is_none());
        for (number, node) in (1..).zip(&table.order) {
            table.numbers[node.index()] = number;
        }
    }

    fn visit_body(&mut self, body: &Body) {
        let pool = &self.module.metadata;
        for value in body.instructions() {
            let inst = &body[value];
            // An instruction's location is spelled out in its function.
            match pool.as_location(inst.location) {
                Some(at) if inst.op != Op::DebugRecord => {
                    self.visit(at.scope);
                    self.visit(at.inlined_at);
                }
                _ => self.visit(inst.location),
            }
            self.visit_attachments(inst.attachments);
            for node in body.operands(value).iter().filter_map(|v| v.as_meta()) {
                self.visit(node);
            }
        }
    }

    fn visit_attachments(&mut self, list: Attachments) {
        for &(_, node) in self.module.metadata.attachments(list) {
            self.visit(node);
        }
    }

    #[inline]
    fn claim(&mut self, node: Meta) -> bool {
        let is_new = node.is_some() && self.metadata.numbers[node.index()] == 0 && {
            let constant = self.module.metadata.as_const(node);
            !constant.is_some_and(|constant| self.module.is_dangling(constant))
        };
        self.metadata.numbers[node.index()] |= u32::from(is_new);
        is_new
    }

    /// Lists `root` after all that it reaches. Distinct nodes wait until last, which breaks
    /// cycles where LLVM reads a forward reference cheaply.
    fn visit(&mut self, root: Meta) {
        if !self.claim(root) {
            return;
        }
        let pool = &self.module.metadata;
        let (mut path, mut distinct) = (vec![(root, 0)], Vec::new());
        while let Some((node, next)) = path.pop().or_else(|| distinct.pop()) {
            let Some(&operand) = pool.operands(node).get(next) else {
                self.list(node);
                continue;
            };
            path.push((node, next + 1));
            if self.claim(operand) {
                match pool.is_distinct(operand) {
                    true => distinct.push((operand, 0)),
                    false => path.push((operand, 0)),
                }
            }
        }
    }

    fn list(&mut self, node: Meta) {
        self.metadata.order.push(node);
        if let Some(constant) = self.module.metadata.as_const(node) {
            self.number_constant(constant);
        }
    }

    pub(super) fn metadata_kinds(&self, file: &mut Stream) {
        let pool = &self.module.metadata;
        file.enter(block::METADATA_KINDS);
        for kind in pool.kinds() {
            let number = kind.index() as u64;
            file.text(metadata::KIND, &[number], pool.kind_name(kind));
        }
        file.leave();
    }

    pub(super) fn metadata_block(&mut self) {
        let (module, pool) = (self.module, &self.module.metadata);
        self.out.enter(block::METADATA);
        let strings = self.strings();
        for position in strings..self.metadata.order.len() {
            let node = self.metadata.order[position];
            let code = self.node_record(node);
            self.emit(code);
        }
        for list in &pool.named {
            self.out.text(metadata::NAME, &[], &list.name);
            let numbers = list.operands.iter().map(|&node| self.metadata.number(node));
            self.record.extend(numbers);
            self.emit(metadata::NAMED_LIST);
        }
        for (id, global) in module.globals() {
            if global.body().is_none() && !global.attachments.is_none() {
                self.record.push(self.global_numbers[id.index()]);
                self.push_attachments(global.attachments);
                self.emit(metadata::GLOBAL_ATTACHMENT);
            }
        }
        self.out.leave();
    }

    /// Writes all strings as one record, and says how many they are.
    fn strings(&mut self) -> usize {
        let (mut lengths, mut characters, mut count) = (Stream::new(0), Vec::new(), 0);
        let order = self.metadata.order.iter();
        for symbol in order.map_while(|&node| self.module.metadata.as_string(node)) {
            lengths.variable(self.module.symbols[symbol].len() as u64, 6);
            characters.extend_from_slice(&self.module.symbols[symbol]);
            count += 1;
        }
        if count > 0 {
            let lengths = lengths.into_bytes();
            let operands = [count as u64, lengths.len() as u64];
            (self.out).blob(
                metadata::STRINGS,
                &operands,
                &[lengths, characters].concat(),
            );
        }
        count
    }

    fn node_record(&mut self, node: Meta) -> u32 {
        const EXPRESSION_VERSION: u64 = 3 << 1;
        let pool = &self.module.metadata;
        match pool.shape(node) {
            Shape::Const(constant) => {
                self.push_type(self.pools.constants[constant].ty);
                self.record.push(self.constant_number(constant));
                metadata::VALUE
            }
            Shape::Expression => {
                self.record.push(EXPRESSION_VERSION);
                self.record.extend(pool.numbers(node));
                metadata::EXPRESSION
            }
            Shape::Debug(kind) => self.debug_node(kind, node),
            _ => {
                self.push_nodes(pool.operands(node));
                [metadata::TUPLE, metadata::DISTINCT_TUPLE][usize::from(pool.is_distinct(node))]
            }
        }
    }

    pub(super) fn push_nodes(&mut self, nodes: &[Meta]) {
        (self.record).extend(nodes.iter().map(|&node| self.metadata.optional(node)));
    }

    pub(super) fn push_attachments(&mut self, list: Attachments) {
        for &(kind, node) in self.module.metadata.attachments(list) {
            (self.record).extend([kind.index() as u64, self.metadata.number(node)]);
        }
    }
}
