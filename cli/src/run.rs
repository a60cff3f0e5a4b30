//! `coroj run`.

use std::mem::ManuallyDrop;
use std::time::{Duration, Instant};

use coroj::{Options, Settings, Stats, System};

use crate::STACK_SIZE;
use crate::arguments::RunArguments;
use crate::report::{self, Failure};
use crate::watchdog::Watchdog;

/// The result is the exit status.
pub fn run(arguments: RunArguments) -> Result<i32, Failure> {
    let (program, program_arguments) = arguments.program()?;
    let source = program.read()?;
    let options = Options { count_frames: arguments.stats, ..arguments.compiler.options() };
    let defaults = Settings::default();
    let settings = Settings {
        virtual_time: arguments.virtual_time,
        max_memory: arguments.max_memory.unwrap_or(defaults.max_memory),
        max_stack: STACK_SIZE,
        system: System::unrestricted(program_arguments),
        ..defaults
    };

    let started = Instant::now();
    // The process is about to end, which frees code and heap faster than dropping them would.
    let program = ManuallyDrop::new(coroj::compile(&source, &options)?);
    let compile_time = started.elapsed();
    let mut instance = ManuallyDrop::new(program.instantiate(settings));

    let watchdog = Watchdog::start(arguments.timeout, instance.interrupter());
    let result = instance.run();
    drop(watchdog);
    let run_time = started.elapsed() - compile_time;

    let status = result.map_or_else(|error| Failure::Run(error).report(), |()| 0);
    if arguments.stats {
        report::line(&stats_json(instance.stats(), compile_time, run_time));
    }
    Ok(status)
}

fn stats_json(stats: Stats, compile_time: Duration, run_time: Duration) -> String {
    let Stats { frames_allocated, peak_bytes, live_objects, .. } = stats;
    let [compile_ms, run_ms] = [compile_time, run_time].map(|time| time.as_secs_f64() * 1000.0);
    format!(
        "{{\"frames_allocated\": {frames_allocated}, \"peak_bytes\": {peak_bytes}, \
         \"live_objects_at_exit\": {live_objects}, \"compile_ms\": {compile_ms:.3}, \
         \"run_ms\": {run_ms:.3}}}"
    )
}
