//! Runs single passes, and lets an observer watch.

use ferrocast_analysis::Knowledge;
use ferrocast_ir::{Body, Diagnostic, GlobalId, Module};

/// Is told of each run of a pass, on one function or on the whole module.
pub trait Observer {
    /// Whether the pass may run.
    fn before(&mut self, _pass: &str, _module: &Module, _function: Option<GlobalId>) -> bool {
        true
    }

    fn after(
        &mut self,
        _pass: &str,
        _module: &Module,
        _function: Option<GlobalId>,
        _changed: bool,
    ) -> Result<(), Diagnostic> {
        Ok(())
    }

    /// A stage that is no pass, such as reading, has ended.
    fn finished(&mut self, _stage: &str) {}
}

pub struct Unobserved;

impl Observer for Unobserved {}

/// A function whose body is out of the module, so that both can change.
pub struct Function<'a> {
    pub module: &'a mut Module,
    pub body: &'a mut Body,
    pub id: GlobalId,
    pub knowledge: &'a Knowledge,
}

pub struct Manager<'a> {
    pub module: &'a mut Module,
    pub knowledge: Knowledge,
    pub observer: &'a mut dyn Observer,
}

impl Manager<'_> {
    /// Gives whether the pass changed anything.
    pub fn on_function(
        &mut self,
        name: &str,
        id: GlobalId,
        pass: impl FnOnce(&mut Function) -> bool,
    ) -> Result<bool, Diagnostic> {
        if !self.observer.before(name, self.module, Some(id)) {
            return Ok(false);
        }
        let mut body = self.module.take_body(id).expect("a defined function");
        let changed = pass(&mut Function {
            module: self.module,
            body: &mut body,
            id,
            knowledge: &self.knowledge,
        });
        self.module.put_body(id, body);
        self.observer
            .after(name, self.module, Some(id), changed)
            .map(|()| changed)
    }

    pub fn on_module(
        &mut self,
        name: &str,
        pass: impl FnOnce(&mut Module, &Knowledge) -> bool,
    ) -> Result<bool, Diagnostic> {
        if !self.observer.before(name, self.module, None) {
            return Ok(false);
        }
        let changed = pass(self.module, &self.knowledge);
        self.observer
            .after(name, self.module, None, changed)
            .map(|()| changed)
    }
}
