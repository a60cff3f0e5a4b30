//! The checker's state, and the order of its work.
//!
//! Every table only grows, so ids stay valid while more of a program is checked.

use coroj_parser::{Ast, Diagnostic, FileId, Sources};

use crate::Loader;
use crate::constants::Constants;
use crate::export::Exports;
use crate::instances::Instances;
use crate::items::Items;
use crate::prelude::Prelude;
use crate::recovery;
use crate::report::Reports;
use crate::top_level::TopLevel;
use crate::tree::Program;
use crate::types::Types;

pub struct Checker {
    pub sources: Sources,
    pub ast: Ast,
    pub prelude: Prelude,
    pub items: Items,
    pub types: Types,
    pub constants: Constants,
    pub instances: Instances,
    pub top_level: TopLevel,
    pub exports: Exports,
    pub reports: Reports,
}

impl Checker {
    pub fn new(sources: Sources) -> Checker {
        Checker {
            sources,
            ast: Ast::new(),
            prelude: Prelude::default(),
            items: Items::new(),
            types: Types::new(),
            constants: Constants::default(),
            instances: Instances::default(),
            top_level: TopLevel::default(),
            exports: Exports::default(),
            reports: Reports::default(),
        }
    }

    pub fn check_program(
        &mut self,
        main: FileId,
        load: &mut Loader<'_>,
    ) -> Result<Program, Vec<Diagnostic>> {
        let modules = self.load_modules(main, load);
        let syntax_errors = self.reports.take();
        self.declare(modules.iter().map(|module| (module.scope, &module.block)));
        let entry = self.check_top_level(&modules);
        self.check_queued_instances();
        self.check_unused_generics();
        self.check_main();
        let errors = self.reports.take();
        if !syntax_errors.is_empty() || !errors.is_empty() {
            return Err(recovery::merge(&self.sources, &modules, syntax_errors, errors));
        }
        self.complete_top_level(entry);
        Ok(Program {
            types: std::mem::take(&mut self.exports.types),
            functions: self.instances.take_functions(),
            globals: std::mem::take(&mut self.top_level.globals),
            entry,
        })
    }
}
