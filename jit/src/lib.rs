//! Compiles split coro IR to machine code with Cranelift.
//!
//! Generated functions use Cranelift's `tail` convention, which allows tail calls and several
//! results in registers. The context pointer is pinned in a register of its own. A function that can
//! fail returns its error word before its results.

mod arithmetic;
mod data;
mod memory;
mod target;
mod translate;

use std::cmp::Reverse;
use std::fmt::{self, Write};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use coroj_ir::{FuncId, SplitModule};
use coroj_runtime::Image;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::ir::{Function, Signature};
use cranelift_codegen::{CompiledCode, Context};
use cranelift_entity::EntityRef;
use cranelift_frontend::FunctionBuilderContext;
use cranelift_jit::{ArenaMemoryProvider, JITBuilder, JITModule};
use cranelift_module::{Module, ModuleReloc, default_libcall_names};

use data::Data;
pub use target::{CROSS_TARGETS, Machine};
use target::{FUNCTION_ALIGNMENT, Target};

const MAX_OPTIMIZED_BLOCKS: usize = 6000;
/// About a millisecond of work.
const INSTRUCTIONS_PER_THREAD: usize = 300;

#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub optimize: bool,
    /// Runs Cranelift's verifier.
    pub verify: bool,
    /// For tests: the program runs on a heap that catches double frees and writes after free.
    pub check_heap: bool,
}

/// The machine is not supported, or the program is past one of Cranelift's limits.
#[derive(Debug)]
pub struct Error(String);

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "cannot make machine code: {}", self.0)
    }
}

impl std::error::Error for Error {}

impl Error {
    fn from(cause: impl fmt::Display) -> Self {
        Self(cause.to_string())
    }
}

/// What every function of one module is compiled against.
struct Unit<'a> {
    module: &'a SplitModule,
    machine: &'a Machine,
    target: Target,
    options: Options,
    data: Data,
}

/// A function's machine code, not yet at an address.
struct Compiled {
    bytes: Vec<u8>,
    relocations: Vec<ModuleReloc>,
    stack_frame: usize,
}

#[derive(Default)]
struct Scratch {
    builder: FunctionBuilderContext,
    codegen: Option<Context>,
}

impl<'a> Unit<'a> {
    fn new(module: &'a SplitModule, machine: &'a Machine, options: Options) -> Result<Self, Error> {
        let target = Target::new(machine, options)?;
        Ok(Self { module, machine, options, target, data: Data::lay_out(module)? })
    }

    /// The stubs are numbered after the module's own functions.
    fn rare_call_id(&self) -> usize {
        self.module.decls.len()
    }

    fn trampoline_id(&self) -> usize {
        self.rare_call_id() + 1
    }

    /// The number, name and body of each.
    fn stubs(&self, scratch: &mut FunctionBuilderContext) -> [(usize, &'static str, Function); 2] {
        [
            (self.trampoline_id(), "<trampoline>", self.target.trampoline(scratch)),
            (self.rare_call_id(), "<rare call>", self.target.rare_call(scratch)),
        ]
    }

    fn generate<'s>(
        &self,
        scratch: &'s mut Scratch,
        function: Function,
        listing: bool,
    ) -> Result<&'s Context, Error> {
        let context = scratch.codegen.get_or_insert_with(Context::new);
        context.clear();
        context.func = function;
        context.set_disasm(listing);
        // Cranelift's optimiser shares equal constants, whose lives then span the whole function.
        let is_huge = context.func.dfg.num_blocks() > MAX_OPTIMIZED_BLOCKS;
        let plain = is_huge
            .then(|| Target::new(self.machine, Options { optimize: false, ..self.options }))
            .transpose()?;
        let result = context
            .compile(&*plain.as_ref().unwrap_or(&self.target).isa, &mut ControlPlane::default());
        result.map_err(|error| Error(format!("{:?}", error.inner)))?;
        Ok(context)
    }

    fn compile(
        &self,
        scratch: &mut Scratch,
        id: usize,
        function: Function,
    ) -> Result<Compiled, Error> {
        let context = self.generate(scratch, function, false)?;
        let code = compiled_code(context);
        let id = cranelift_module::FuncId::new(id);
        let relocations = code
            .buffer
            .relocs()
            .iter()
            .map(|reloc| ModuleReloc::from_mach_reloc(reloc, &context.func, id));
        Ok(Compiled {
            bytes: code.code_buffer().to_vec(),
            relocations: relocations.collect(),
            stack_frame: code
                .buffer
                .frame_layout()
                .map_or(0, |frame| frame.frame_to_fp_offset as usize),
        })
    }

    /// Shares the functions out among threads, if there is enough work to repay starting them.
    fn compile_all(&self, mut funcs: Vec<FuncId>) -> Result<Vec<(usize, Compiled)>, Error> {
        let size = |func: &FuncId| self.module.bodies[*func].size();
        funcs.sort_by_cached_key(|func| Reverse(size(func)));
        let wanted = funcs.iter().skip(1).map(size).sum::<usize>() / INSTRUCTIONS_PER_THREAD;
        let helpers = if wanted == 0 {
            0
        } else {
            thread::available_parallelism().map_or(0, |cores| wanted.min(cores.get() - 1))
        };
        let next = AtomicUsize::new(0);
        let work = || {
            let mut scratch = Scratch::default();
            let claimed = std::iter::from_fn(|| funcs.get(next.fetch_add(1, Ordering::Relaxed)));
            let compile = |&func: &FuncId| {
                let function = translate::function(self, &mut scratch.builder, func);
                Ok((func.index(), self.compile(&mut scratch, func.index(), function)?))
            };
            claimed.map(compile).collect::<Result<Vec<_>, Error>>()
        };
        let mut compiled = thread::scope(|scope| {
            // One that cannot be started leaves its share to the others.
            let threads: Vec<_> = (0..helpers)
                .filter_map(|_| thread::Builder::new().spawn_scoped(scope, work).ok())
                .collect();
            let mut compiled = work()?;
            for thread in threads {
                compiled.extend(
                    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?,
                );
            }
            Ok(compiled)
        })?;
        compiled.sort_unstable_by_key(|&(id, _)| id);
        Ok(compiled)
    }
}

fn compiled_code(context: &Context) -> &CompiledCode {
    context.compiled_code().expect("it has just been compiled")
}

/// Frees the code when the image goes.
struct CodeOwner(Option<JITModule>);

impl Drop for CodeOwner {
    fn drop(&mut self) {
        if let Some(code) = self.0.take() {
            // SAFETY: the image owns this, and every instance keeps its image alive.
            unsafe { code.free_memory() };
        }
    }
}

/// Compiles a module that has an entry.
///
/// # Safety
/// The IR can read and write any memory, so the caller vouches that this module is right: that its
/// accesses are in bounds, its counts balanced and its shapes true.
pub unsafe fn compile(module: &SplitModule, options: Options) -> Result<Image, Error> {
    let host = Machine::default();
    let unit = Unit::new(module, &host, options)?;
    let entry = module.entry.ok_or_else(|| Error::from("the module has no entry"))?;
    let mut compiled = unit.compile_all(module.defined().collect())?;
    let trampoline = unit.trampoline_id();
    let mut scratch = Scratch::default();
    for (id, _, stub) in unit.stubs(&mut scratch.builder) {
        compiled.push((id, unit.compile(&mut scratch, id, stub)?));
    }

    // One arena keeps every function within reach of a near call.
    let size: usize = compiled
        .iter()
        .map(|(_, code)| code.bytes.len() + FUNCTION_ALIGNMENT + 32 * code.relocations.len())
        .sum();
    let mut builder = JITBuilder::with_isa(unit.target.isa.clone(), default_libcall_names());
    builder.memory_provider(Box::new(
        ArenaMemoryProvider::new_with_size(size + (64 << 10)).map_err(Error::from)?,
    ));
    let mut owner = Box::new(CodeOwner(None));
    let jit = owner.0.insert(JITModule::new(builder));
    // The code is already made, so a declaration only reserves the number that relocations use.
    let unused = Signature::new(unit.target.isa.default_call_conv());
    for _ in 0..=trampoline {
        jit.declare_anonymous_function(&unused).map_err(Error::from)?;
    }
    for (id, code) in &compiled {
        let id = cranelift_module::FuncId::new(*id);
        jit.define_function_bytes(id, FUNCTION_ALIGNMENT as u64, &code.bytes, &code.relocations)
            .map_err(Error::from)?;
    }
    jit.finalize_definitions().map_err(Error::from)?;

    let address = |id: usize| jit.get_finalized_function(cranelift_module::FuncId::new(id));
    let mut table =
        vec![std::ptr::null(); coroj_ir::abi::state(module.shapes.len() as u32, 0) as usize];
    for (&state, func) in &module.code {
        table[state as usize] = address(func.index());
    }
    let entries = [address(trampoline), address(entry.index())];
    let largest_frame = compiled.iter().map(|(_, code)| code.stack_frame).max().unwrap_or(0);
    // SAFETY: the caller vouches for the module, and the rest was made from it above.
    let mut image = unsafe {
        Image::new(
            module.shapes.clone(),
            module.descriptors.clone(),
            unit.data.bytes,
            table,
            entries,
            largest_frame,
            owner,
        )
    };
    if options.check_heap {
        // SAFETY: with this option no free is made in line.
        unsafe { image.check_heap() };
    }
    Ok(image)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Listing {
    /// Cranelift's IR, as it is handed over.
    Clif,
    Assembly,
}

pub fn listing(
    module: &SplitModule,
    machine: &Machine,
    options: Options,
    kind: Listing,
) -> Result<String, Error> {
    let unit = Unit::new(module, machine, options)?;
    let mut builder = FunctionBuilderContext::new();
    let stubs = unit.stubs(&mut builder);
    let functions = module.defined().map(|func| {
        (func.index(), &*module.decls[func].name, translate::function(&unit, &mut builder, func))
    });
    let (mut text, mut scratch) = (String::new(), Scratch::default());
    for (id, name, function) in functions.chain(stubs) {
        let code = match kind {
            Listing::Clif => function.to_string(),
            Listing::Assembly => compiled_code(unit.generate(&mut scratch, function, true)?)
                .vcode
                .clone()
                .unwrap_or_default(),
        };
        writeln!(text, "; {name} (u0:{id})\n{code}").map_err(Error::from)?;
    }
    Ok(text)
}
