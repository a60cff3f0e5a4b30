//! Compiles a module in every way that there is, runs each, and insists that they agree.

use std::io;
use std::sync::Arc;
use std::thread;

use coroj_ir::Module;
use coroj_lower::{Lowering, Options};
use coroj_runtime::{Failure, Instance, Settings, Stats, System};

/// Functions that every case which runs may call.
pub const SUPPORT: &str = include_str!("support.ir");

/// Each with whether it optimises and whether it fuses.
const LEVELS: [(&str, bool, bool); 3] =
    [("unoptimised", false, false), ("without fusion", true, false), ("optimised", true, true)];
const LOWERINGS: [Option<Lowering>; 4] =
    [None, Some(Lowering::Switch), Some(Lowering::Continuation), Some(Lowering::Once)];

/// What the module prints, and then any error that ends it. It must leave no object alive.
pub fn everywhere(module: &Module, count_frames: bool) -> Result<String, String> {
    let (mut agreed, mut frames) = (None, Vec::new());
    for (level, optimize, fuse) in LEVELS {
        for lowering in LOWERINGS {
            let options =
                Options { optimize, fuse, lowering, count_frames, verify: true, check_heap: true };
            let (output, stats) = once(module.clone(), &options)?;
            let first = agreed.get_or_insert_with(|| output.clone());
            let run = format!("{level}, with the lowering {lowering:?},");
            if output != *first {
                return Err(format!("{run} it prints:\n{output}\nand not:\n{first}"));
            }
            if stats.live_objects != 0 {
                return Err(format!("{run} it leaves {} objects alive", stats.live_objects));
            }
            if count_frames && lowering.is_none() {
                frames.push(format!("frames allocated, {level}: {}\n", stats.frames_allocated));
            }
        }
    }
    Ok(agreed.into_iter().chain(frames).collect())
}

fn once(mut module: Module, options: &Options) -> Result<(String, Stats), String> {
    coroj_lower::tidy(&mut module);
    coroj_lower::optimize(&mut module, &[], options);
    let module = coroj_lower::split(module, options);
    let jit = coroj_jit::Options { optimize: options.optimize, verify: true, check_heap: true };
    // SAFETY: the module is one of this crate's own tests, each written to keep within its memory
    // and to balance its counts.
    let image = unsafe { coroj_jit::compile(&module, jit) }.map_err(|error| error.to_string())?;

    let (reader, writer) = io::pipe().expect("a pipe can be made");
    let printed = thread::spawn(|| io::read_to_string(reader).expect("the output is text"));
    let system = System { output: Box::new(writer), ..System::default() };
    let settings = Settings { system, virtual_time: true, ..Settings::default() };
    let mut instance = Instance::new(Arc::new(image), settings);
    let ending = match instance.run() {
        Ok(()) => String::new(),
        Err(Failure::Error(error)) => format!("error: {}\n", error.message),
        Err(other) => return Err(format!("the run was cut short: {other:?}")),
    };
    let stats = instance.stats();
    drop(instance);
    Ok((printed.join().expect("reading does not panic") + &ending, stats))
}
