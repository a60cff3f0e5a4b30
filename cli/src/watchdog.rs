//! `--timeout`.

use std::convert::Infallible;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;
use std::{process, thread};

use coroj::{Halt, Interrupter};

use crate::report;

/// How long a halted program gets to stop by itself.
const GRACE: Duration = Duration::from_secs(1);

/// Halts a run when its time is up, unless it has been dropped by then.
pub struct Watchdog {
    _running: Sender<Infallible>,
}

impl Watchdog {
    pub fn start(limit: Duration, interrupter: Interrupter) -> Self {
        let (running, finished) = mpsc::channel();
        thread::spawn(move || {
            let outlasts = |time| finished.recv_timeout(time) == Err(RecvTimeoutError::Timeout);
            if !outlasts(limit) {
                return;
            }
            interrupter.halt(Halt::Timeout);
            // A program that is blocked on input cannot notice the halt. Its output was flushed
            // before it began to wait.
            if outlasts(GRACE) {
                report::error("time limit exceeded");
                process::exit(report::RUN_ERROR);
            }
        });
        Self { _running: running }
    }
}
