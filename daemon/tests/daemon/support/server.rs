//! A server from `scripts/`. It stops when the test process ends, which closes its stdin.

use std::io::{BufRead, BufReader, Lines};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::Mutex;

use super::{repository, stdout};

pub struct Server {
    pub address: String,
    child: Child,
    lines: Mutex<Lines<BufReader<ChildStdout>>>,
}

impl Server {
    /// `variable` is the one that ties the script to its stdin. `None` if the script ends without an address.
    pub fn start(script: &str, variable: &str) -> Option<Self> {
        let mut command = Command::new(repository().join("scripts").join(script));
        let mut child = command.env(variable, "1").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let Some(address) = lines.next() else {
            child.wait().unwrap();
            return None;
        };
        Some(Self { address: address.unwrap(), child, lines: Mutex::new(lines) })
    }

    /// Returns once it answers again.
    pub fn restart(&self) {
        stdout(Command::new("bash").arg("-c").arg(format!("kill -USR1 {}", self.child.id())));
        self.lines.lock().unwrap().next().expect("the server starts again").unwrap();
    }
}
