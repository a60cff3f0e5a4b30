//! Builds a generator and a loop over it in the coro IR, compiles them and runs them, as the front
//! end of another language would. Nothing here knows Coro. The program is:
//!
//! ```text
//! generator countdown(n) { while n != 0 { yield n; n = n - 1 } }
//! for item in countdown(3) { print(item) }
//! ```
//!
//! Run it with `cargo run -p coroj-jit --example front_end`.

use std::error::Error;
use std::sync::Arc;

use coroj_ir::edit::Builder;
use coroj_ir::{
    Body, Builtin, CoroutineKind, Counted, Decl, FuncId, Module, Op, Protocol, ProtocolId,
    Signature, Site, SplitModule, Stage, Type,
};
use coroj_runtime::{Instance, Settings, System};

fn main() -> Result<(), Box<dyn Error>> {
    let module = build();
    println!("{module}");
    run(module, true, System { output: Box::new(std::io::stdout()), ..System::default() })
}

fn build() -> Module {
    let mut module = Module::default();
    // A protocol is all that the holder of a handle has to know about the coroutine behind it.
    let protocol = module.protocols.push(Protocol {
        kind: CoroutineKind::Generator,
        sent: Vec::new(),
        yielded: vec![Type::I64],
        result: Vec::new(),
    });
    // The signature of a coroutine is that of its ramp, which takes the arguments and gives a handle.
    let ramp = Signature { params: vec![Type::I64], results: vec![Type::Ref], can_fail: false };
    let countdown = define(&mut module, "countdown", ramp, Some(protocol), write_countdown);
    let entry = Signature { can_fail: true, ..Signature::default() };
    let main = define(&mut module, "main", entry, None, |b| write_main(b, countdown, protocol));
    module.entry = Some(main);
    module
}

/// Adds a function, whose code `write` appends to its entry block.
fn define(
    module: &mut Module,
    name: &str,
    signature: Signature,
    coroutine: Option<ProtocolId>,
    write: impl FnOnce(&mut Builder),
) -> FuncId {
    let mut body = Body::default();
    let entry = body.add_block(&signature.params);
    write(&mut Builder::new(&mut body, entry));
    let func =
        module.decls.push(Decl { name: name.into(), site: Site::default(), signature, coroutine });
    module.bodies[func] = body;
    func
}

/// It is written as a plain loop. The frame builder works out that `n` has to outlive a suspend.
fn write_countdown(b: &mut Builder) {
    // Variables save a front end from making SSA form itself.
    let (n, argument) = (b.body.add_var(Type::I64), b.enter(b.block)[0]);
    b.set(n, argument);
    // The ramp ends here. The second edge of a suspend is taken if it is destroyed, not resumed.
    let (_, destroyed_unstarted) = b.attempt(Op::Begin, &[], &[], &[Type::I64]);
    let round = b.block(&[]);
    b.jump(round, &[]);

    let item = b.at(round).get(n);
    let done = b.branch(item);
    let (_, destroyed_in_loop) = b.attempt(Op::Yield, &[item], &[], &[Type::I64]);
    let less = b.binary_const(Op::Sub, item, 1);
    b.set(n, less);
    b.jump(round, &[]);
    b.at(done).terminate(Op::Return, &[], &[]);

    // It owns nothing, so each cleanup only ends.
    for destroyed in [destroyed_unstarted, destroyed_in_loop] {
        let error = b.enter(destroyed);
        b.terminate(Op::Fail, &error, &[]);
    }
}

fn write_main(b: &mut Builder, countdown: FuncId, protocol: ProtocolId) {
    let three = b.int(Type::I64, 3);
    let handle = b.value(Op::Call(countdown), &[three], Type::Ref);
    let (round, yielded) = (b.block(&[]), b.block(&[Type::I64]));
    // A generator never waits, so that block keeps the `unreachable` that it starts with.
    let (waiting, finished, failed) = (b.block(&[]), b.block(&[]), b.cold_block(&[Type::I64]));
    b.jump(round, &[]);
    let edges = [yielded, waiting, finished, failed];
    b.at(round).terminate(Op::Resume { protocol, known: None }, &[handle], &edges);

    let (item, width) = (b.enter(yielded)[0], b.word(64));
    b.builtin("fmt_begin", &[]);
    b.builtin("fmt_int", &[item, width]);
    let print = Op::Builtin(Builtin::named("print_text"));
    let (_, not_printed) = b.attempt(print, &[], &[], &[Type::I64]);
    b.jump(round, &[]);

    // The handle carries a count, which every way out must give back.
    for (exit, op) in [(finished, Op::Return), (failed, Op::Fail), (not_printed, Op::Fail)] {
        let error = b.enter(exit);
        b.release(Counted::HANDLE, handle);
        b.terminate(op, &error, &[]);
    }
}

fn run(mut module: Module, optimize: bool, system: System) -> Result<(), Box<dyn Error>> {
    coroj_ir::verify(&module, Stage::Coroutines)?;
    // The later stages expect SSA form, and blocks that are all reachable and in order.
    module.edit_bodies(|module, _, body| coroj_opt::tidy(module, body));
    if optimize {
        let roots = module.roots();
        coroj_opt::optimize(&mut module, &roots, coroj_opt::Options { fuse: true, verify: false });
    }
    coroj_split::split(&mut module, coroj_split::Options::default());
    let options = coroj_jit::Options { optimize, verify: false, check_heap: false };
    // SAFETY: the module touches no memory itself, and releases its one handle once on each path.
    let image = unsafe { coroj_jit::compile(&SplitModule::new(module), options) }?;
    let mut instance = Instance::new(Arc::new(image), Settings { system, ..Settings::default() });
    Ok(instance.run().map_err(|failure| format!("{failure:?}"))?)
}

#[test]
fn it_counts_down_with_a_frame_or_fused() {
    for optimize in [false, true] {
        let (printed, output) = std::io::pipe().unwrap();
        run(build(), optimize, System { output: Box::new(output), ..System::default() }).unwrap();
        assert_eq!(std::io::read_to_string(printed).unwrap(), "3\n2\n1\n");
    }
}
