//! Source text to machine code, and the stages in between.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use coroj_jit::{Listing, Machine};
use coroj_lang::{FileId, Sources, tree};
use coroj_lower::{Lowered, Options};

use crate::report::SourceMap;
use crate::{CompileError, Program, Source};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// The syntax tree of the main file.
    Ast,
    /// The coro IR, as lowered.
    Ir,
    /// The same, optimised.
    Opt,
    /// The same, with coroutines split into plain functions.
    Split,
    /// Cranelift's IR.
    Clif,
    Asm,
}

/// Compiles a program, or reports every error in it.
pub fn compile(source: &Source, options: &Options) -> Result<Program, CompileError> {
    let (sources, tree) = type_check(source)?;
    let Lowered { mut module, positions, .. } = coroj_lower::lower_program(&tree, false);
    coroj_lower::optimize(&mut module, &[], options);
    let module = coroj_lower::split(module, options);
    // SAFETY: the module was lowered from a program that passed the checker.
    let image = unsafe { coroj_jit::compile(&module, jit_options(options)) }?;
    Ok(Program { image: Arc::new(image), map: Arc::new(SourceMap::new(sources, tree, positions)) })
}

/// Reports every error that [`compile`] would, without making any code.
pub fn check(source: &Source) -> Result<(), CompileError> {
    type_check(source).map(drop)
}

/// One stage of compilation, as text.
pub fn emit(source: &Source, stage: Stage, options: &Options) -> Result<String, CompileError> {
    emit_stage(source, stage, options, &Machine::default())
}

/// Like [`emit`], for one of [`CROSS_TARGETS`](crate::CROSS_TARGETS). It fails without the `cross`
/// feature.
pub fn emit_for(
    target: &str,
    source: &Source,
    stage: Stage,
    options: &Options,
) -> Result<String, CompileError> {
    emit_stage(source, stage, options, &Machine::named(target)?)
}

fn emit_stage(
    source: &Source,
    stage: Stage,
    options: &Options,
    machine: &Machine,
) -> Result<String, CompileError> {
    if stage == Stage::Ast {
        let (sources, main) = open(source);
        return coroj_lang::dump_ast(&sources, main)
            .map_err(|errors| CompileError::in_source(sources, errors));
    }
    let mut module = coroj_lower::lower_program(&type_check(source)?.1, false).module;
    if stage >= Stage::Opt {
        coroj_lower::optimize(&mut module, &[], options);
    }
    if stage < Stage::Split {
        return Ok(module.to_string());
    }
    let module = coroj_lower::split(module, options);
    let listing = match stage {
        Stage::Clif => Listing::Clif,
        Stage::Asm => Listing::Assembly,
        _ => return Ok(module.to_string()),
    };
    Ok(coroj_jit::listing(&module, machine, jit_options(options), listing)?)
}

fn jit_options(options: &Options) -> coroj_jit::Options {
    coroj_jit::Options {
        optimize: options.optimize,
        verify: options.verify,
        check_heap: options.check_heap,
    }
}

fn open(source: &Source) -> (Sources, FileId) {
    let mut sources = Sources::new();
    let main = sources.add(source.name.clone(), source.text.clone());
    (sources, main)
}

pub(crate) fn type_check(source: &Source) -> Result<(Sources, tree::Program), CompileError> {
    let (mut sources, main) = open(source);
    let folder = source.path.as_deref().and_then(Path::parent).unwrap_or(Path::new(""));
    let mut load =
        |used: &Path| fs::read_to_string(folder.join(used.file_name().unwrap_or_default()));
    match coroj_lang::check(&mut sources, main, &mut load) {
        Ok(tree) => Ok((sources, tree)),
        Err(errors) => Err(CompileError::in_source(sources, errors)),
    }
}
