//! The machine, and the calling conventions used on it.

use coroj_ir::{Builtin, Signature, Type, Word, abi};
use cranelift_codegen::ir::{
    self, AbiParam, Function, InstBuilder, MemFlagsData, UserFuncName, types,
};
use cranelift_codegen::isa::{self, CallConv, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use target_lexicon::{Endianness, OperatingSystem, PointerWidth, Triple};

use crate::{Error, Options};

pub const FUNCTION_ALIGNMENT: usize = 32;

/// The machines that code can be listed for from any other, with the `cross` feature.
pub const CROSS_TARGETS: [&str; 3] =
    ["aarch64-unknown-linux-gnu", "aarch64-apple-darwin", "x86_64-pc-windows-msvc"];

/// What to make code for. The default is this machine, with every extension that it has.
#[derive(Clone, Debug, Default)]
pub struct Machine(Option<Triple>);

impl Machine {
    /// One of [`CROSS_TARGETS`].
    pub fn named(triple: &str) -> Result<Self, Error> {
        if !CROSS_TARGETS.contains(&triple) {
            let known = CROSS_TARGETS.join(", ");
            return Err(Error(format!("`{triple}` is not a known target; those are {known}")));
        }
        if !cfg!(feature = "cross") {
            return Err(Error::from(
                "choosing a target needs a coroj built with `--features cross`",
            ));
        }
        Ok(Self(Some(triple.parse().map_err(Error::from)?)))
    }

    fn isa_builder(&self) -> Result<isa::Builder, Error> {
        match &self.0 {
            Some(triple) => isa::lookup(triple.clone()).map_err(Error::from),
            None => cranelift_native::builder().map_err(Error::from),
        }
    }
}

pub struct Target {
    pub isa: OwnedTargetIsa,
}

pub fn clif_type(ty: Type) -> ir::Type {
    match ty {
        Type::I8 => types::I8,
        Type::I16 => types::I16,
        Type::I32 => types::I32,
        Type::I64 | Type::Ptr | Type::Ref => types::I64,
        Type::F32 => types::F32,
        Type::F64 => types::F64,
    }
}

fn signature(
    convention: CallConv,
    params: impl IntoIterator<Item = ir::Type>,
    results: impl IntoIterator<Item = ir::Type>,
) -> ir::Signature {
    ir::Signature {
        params: params.into_iter().map(AbiParam::new).collect(),
        returns: results.into_iter().map(AbiParam::new).collect(),
        call_conv: convention,
    }
}

pub fn script_signature(script: &Signature) -> ir::Signature {
    let error = script.can_fail.then_some(types::I64);
    let results = error.into_iter().chain(script.results.iter().copied().map(clif_type));
    signature(CallConv::Tail, script.params.iter().copied().map(clif_type), results)
}

impl Target {
    pub fn new(machine: &Machine, options: Options) -> Result<Self, Error> {
        let builder = machine.isa_builder()?;
        let is_windows = builder.triple().operating_system == OperatingSystem::Windows;
        let mut flags = settings::builder();
        for (name, value) in [
            ("opt_level", if options.optimize { "speed" } else { "none" }),
            ("enable_verifier", if options.verify { "true" } else { "false" }),
            ("enable_pinned_reg", "true"),
            ("enable_multi_ret_implicit_sret", "true"),
            // Tail calls need them.
            ("preserve_frame_pointers", "true"),
            // Windows commits a stack one page at a time, so a large frame must touch each in turn.
            ("enable_probestack", if is_windows { "true" } else { "false" }),
            ("probestack_strategy", "inline"),
            ("unwind_info", "false"),
            ("is_pic", "false"),
            ("use_colocated_libcalls", "false"),
        ] {
            flags.set(name, value).map_err(Error::from)?;
        }
        let isa = builder.finish(settings::Flags::new(flags)).map_err(Error::from)?;
        if isa.triple().pointer_width() != Ok(PointerWidth::U64)
            || isa.triple().endianness() != Ok(Endianness::Little)
        {
            return Err(Error::from("only 64-bit little-endian machines are supported"));
        }
        Ok(Self { isa })
    }

    pub fn builtin_signature(&self, builtin: &Builtin) -> ir::Signature {
        let word = |word: &Word| match word {
            Word::Int | Word::Owned => types::I64,
            Word::F32 => types::F32,
            Word::F64 => types::F64,
        };
        let params = [types::I64].into_iter().chain(builtin.params.iter().map(word));
        signature(self.isa.default_call_conv(), params, builtin.result.iter().map(word))
    }

    /// The way in from Rust: `context, code, a, b, c -> word`.
    pub fn trampoline(&self, scratch: &mut FunctionBuilderContext) -> Function {
        let outer = signature(self.isa.default_call_conv(), [types::I64; 5], [types::I64]);
        self.stub(scratch, outer, |b, params| {
            // To Rust the pinned register is an ordinary one, which a callee must preserve.
            let saved = b.ins().get_pinned_reg(types::I64);
            b.ins().set_pinned_reg(params[0]);
            let inner =
                b.import_signature(signature(CallConv::Tail, [types::I64; 3], [types::I64]));
            let call = b.ins().call_indirect(inner, params[1], &params[2..]);
            let result = b.inst_results(call)[0];
            b.ins().set_pinned_reg(saved);
            b.ins().return_(&[result]);
        })
    }

    /// Calls a builtin without disturbing any register: `builtin, a, b`, with any result left in the
    /// context.
    ///
    /// A call that is seldom made still costs the code around it, as whatever is live across it must
    /// be kept in the few registers that calls preserve. Through this one it costs nothing.
    pub fn rare_call(&self, scratch: &mut FunctionBuilderContext) -> Function {
        self.stub(scratch, rare_call_signature(MAX_RARE_ARGUMENTS), |b, params| {
            let inner = signature(
                self.isa.default_call_conv(),
                [types::I64; 1 + MAX_RARE_ARGUMENTS],
                [types::I64],
            );
            let (inner, context) = (b.import_signature(inner), b.ins().get_pinned_reg(types::I64));
            let call =
                b.ins().call_indirect(inner, params[0], &[&[context], &params[1..]].concat());
            let (result, context) = (b.inst_results(call)[0], b.ins().get_pinned_reg(types::I64));
            b.ins().store(MemFlagsData::trusted(), result, context, abi::context::SCRATCH);
            b.ins().return_(&[]);
        })
    }

    fn stub(
        &self,
        scratch: &mut FunctionBuilderContext,
        signature: ir::Signature,
        fill: impl FnOnce(&mut FunctionBuilder, &[ir::Value]),
    ) -> Function {
        let mut function = Function::with_name_signature(UserFuncName::default(), signature);
        let mut b = FunctionBuilder::new(&mut function, scratch);
        let entry = b.create_block();
        b.append_block_params_for_function_params(entry);
        b.switch_to_block(entry);
        let params = b.block_params(entry).to_vec();
        fill(&mut b, &params);
        b.seal_all_blocks();
        b.finalize(self.isa.frontend_config());
        function
    }
}

pub const MAX_RARE_ARGUMENTS: usize = 2;

/// Arguments travel in registers, so a caller may leave out those that the builtin does not take.
pub fn rare_call_signature(arguments: usize) -> ir::Signature {
    signature(CallConv::PreserveAll, vec![types::I64; 1 + arguments], [])
}
