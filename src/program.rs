//! Compiled programs, and running copies of them.

use std::sync::Arc;

use coroj_runtime::{Image, Interrupter, Settings, Stats};

use crate::RunError;
use crate::report::SourceMap;

/// Machine code, which any number of instances on any threads can share. It is freed with the last.
#[derive(Clone)]
pub struct Program {
    pub(crate) image: Arc<Image>,
    pub(crate) map: Arc<SourceMap>,
}

impl Program {
    /// A copy of the program with its own heap, variables and tasks. Nothing runs yet.
    pub fn instantiate(&self, settings: Settings) -> Instance {
        Instance {
            running: coroj_runtime::Instance::new(self.image.clone(), settings),
            map: self.map.clone(),
        }
    }
}

pub struct Instance {
    running: coroj_runtime::Instance,
    map: Arc<SourceMap>,
}

impl Instance {
    /// Runs the top level and its tasks to the end, on this thread's stack. Later calls do nothing.
    pub fn run(&mut self) -> Result<(), RunError> {
        self.running.run().map_err(|failure| RunError { failure, map: self.map.clone() })
    }

    /// Takes time in proportion to the heap.
    pub fn stats(&mut self) -> Stats {
        self.running.stats()
    }

    /// A handle with which another thread can stop the run.
    pub fn interrupter(&mut self) -> Interrupter {
        self.running.interrupter()
    }
}
