//! `--timeout` and Ctrl-C.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;
use std::{process, thread};

use coroj::{Halt, Interrupter};

use crate::report;

/// How often a halted program is looked at, until it has stopped.
const PATIENCE: Duration = Duration::from_millis(20);

enum Event {
    CtrlC,
    Finished,
}

/// Halts a run on Ctrl-C or when its time is up, unless it has been dropped by then.
pub struct Watchdog(Sender<Event>);

impl Watchdog {
    pub fn start(limit: Option<Duration>, interrupter: Interrupter) -> Self {
        let (sender, events) = mpsc::channel();
        forward_ctrl_c(sender.clone());
        thread::spawn(move || {
            let halt = match events.recv_timeout(limit.unwrap_or(Duration::MAX)) {
                Ok(Event::CtrlC) => Halt::Interrupted,
                Err(RecvTimeoutError::Timeout) => Halt::Timeout,
                Ok(Event::Finished) | Err(RecvTimeoutError::Disconnected) => return,
            };
            interrupter.halt(halt);
            while let Ok(Event::CtrlC) | Err(RecvTimeoutError::Timeout) =
                events.recv_timeout(PATIENCE)
            {
                // Any other program will stop by itself, and may still have output to flush.
                if interrupter.is_blocked() {
                    report::error(halt);
                    process::exit(report::status_after(halt));
                }
            }
        });
        Self(sender)
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        let _ = self.0.send(Event::Finished);
    }
}

/// A second Ctrl-C ends the process at once, for when nobody is reading the output.
fn forward_ctrl_c(events: Sender<Event>) {
    let mut is_repeat = false;
    // This fails if the signal is ignored, as it is for a background job, and then it should stay so.
    let _ = ctrlc::try_set_handler(move || {
        if std::mem::replace(&mut is_repeat, true) || events.send(Event::CtrlC).is_err() {
            process::exit(report::status_after(Halt::Interrupted));
        }
    });
}
