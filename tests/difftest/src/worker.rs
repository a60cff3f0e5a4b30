//! Runs programs in a child process, so that a crash or a hang is a result like any other.
//!
//! Requests and replies are lines of JSON. One child serves until it dies.

use std::io::{self, BufRead, BufReader, Write};
use std::process::{self, Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;
use std::{env, panic, thread};

use crate::voice::{Behaviour, Ending, Voice};

/// Only there to turn a hang into a failure.
const PATIENCE: Duration = Duration::from_secs(20);

#[derive(Default)]
pub struct Worker(Option<Process>);

struct Process {
    child: Child,
    replies: Receiver<String>,
}

impl Worker {
    pub fn run(&mut self, voice: Voice, program: &str) -> Behaviour {
        let process = self.0.get_or_insert_with(|| Process::start().expect("a worker can start"));
        let behaviour = process.ask(voice, program).unwrap_or_else(crashed);
        // After a leak or a crash, its state is not to be trusted.
        if matches!(behaviour.ending, Ending::Crashed(_) | Ending::Leaked) {
            self.0 = None;
        }
        behaviour
    }
}

fn crashed(cause: String) -> Behaviour {
    Behaviour { output: String::new(), ending: Ending::Crashed(cause) }
}

impl Process {
    fn start() -> io::Result<Process> {
        let mut child = Command::new(env::current_exe()?)
            .arg("--worker")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        let lines = BufReader::new(child.stdout.take().expect("it is piped")).lines();
        let (sender, replies) = mpsc::channel();
        thread::spawn(move || lines.map_while(Result::ok).try_for_each(|line| sender.send(line)));
        Ok(Process { child, replies })
    }

    fn ask(&mut self, voice: Voice, program: &str) -> Result<Behaviour, String> {
        let request = serde_json::to_string(&(voice, program)).expect("a request is plain data");
        let input = self.child.stdin.as_mut().expect("it is piped");
        input.write_all((request + "\n").as_bytes()).map_err(|error| error.to_string())?;
        match self.replies.recv_timeout(PATIENCE) {
            Ok(reply) => serde_json::from_str(&reply).map_err(|error| error.to_string()),
            Err(RecvTimeoutError::Timeout) => Err("no answer".to_owned()),
            Err(RecvTimeoutError::Disconnected) => {
                Err(self.child.wait().map_err(|error| error.to_string())?.to_string())
            }
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Either fails only if it has already gone.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// The child's side.
pub fn serve() -> io::Result<()> {
    panic::set_hook(Box::new(|info| {
        // The rest of a verifier's message is the whole module.
        let message = info.to_string().lines().take(2).collect::<Vec<_>>().join(" ");
        let _ = reply(&crashed(message));
        process::exit(1);
    }));
    for line in io::stdin().lines() {
        let (voice, program): (Voice, String) = serde_json::from_str(&line?)?;
        reply(&voice.run(&program))?;
    }
    Ok(())
}

fn reply(behaviour: &Behaviour) -> io::Result<()> {
    writeln!(io::stdout(), "{}", serde_json::to_string(behaviour)?)
}
