//! What the agent and users' programs say during one trial.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use crate::wire::LogLine;

const AGENT: &str = "agent";
const MOST_BYTES: usize = 512 << 10;
/// What a line takes in a batch, beside its text.
const LINE_BYTES: usize = 64;
pub const LONGEST_LINE: usize = 4096;

#[derive(Clone)]
pub struct Log {
    zero: Instant,
    /// With the bytes of programs' lines.
    lines: Arc<Mutex<(Vec<LogLine>, usize)>>,
}

/// As text that cannot steer a terminal.
pub fn printable(line: &[u8]) -> String {
    let text = String::from_utf8_lossy(&line[..line.len().min(LONGEST_LINE)]);
    text.trim_end().chars().map(|c| if c.is_control() { ' ' } else { c }).collect()
}

impl Log {
    pub fn begin() -> Self {
        Self { zero: Instant::now(), lines: Arc::default() }
    }

    pub fn say(&self, text: impl Into<String>) {
        let line = self.line(AGENT, text.into());
        self.lines.lock().unwrap_or_else(PoisonError::into_inner).0.push(line);
    }

    pub fn quote(&self, source: &str, text: String) {
        let (lines, bytes) = &mut *self.lines.lock().unwrap_or_else(PoisonError::into_inner);
        if *bytes > MOST_BYTES {
            return;
        }
        *bytes += LINE_BYTES + text.len();
        lines.push(self.line(source, text));
        if *bytes > MOST_BYTES {
            let cut = format!("programs have said {} KiB; the rest is left out", MOST_BYTES >> 10);
            lines.push(self.line(AGENT, cut));
        }
    }

    pub fn take(&self) -> Vec<LogLine> {
        std::mem::take(&mut self.lines.lock().unwrap_or_else(PoisonError::into_inner).0)
    }

    fn line(&self, source: &str, text: String) -> LogLine {
        LogLine { time_s: self.zero.elapsed().as_secs_f64(), source: source.to_owned(), text }
    }
}
