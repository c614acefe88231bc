//! What the agent and users' programs say during one trial.

use std::io::{self, BufRead, BufReader, Read};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::Instant;

use crate::wire::LogLine;

const AGENT: &str = "agent";
const MOST_BYTES: usize = 512 << 10;
/// What a line takes in a batch, beside its text.
const LINE_BYTES: usize = 64;
const LONGEST_LINE: usize = 4096;

#[derive(Clone)]
pub struct Log {
    zero: Instant,
    /// With the bytes of programs' lines.
    lines: Arc<Mutex<(Vec<LogLine>, usize)>>,
}

/// Copies one program's output to the log.
pub struct Listener {
    thread: Option<JoinHandle<String>>,
    /// Kept, since both a step and the trial's end may ask why the program ended.
    last: String,
}

impl Listener {
    /// Waits until the output has ended.
    pub fn last_line(&mut self) -> &str {
        self.last.extend(self.thread.take().and_then(|thread| thread.join().ok()));
        &self.last
    }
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

    pub fn last_lines(&self, source: &str, count: usize) -> Vec<String> {
        let lines = &self.lines.lock().unwrap_or_else(PoisonError::into_inner).0;
        let own: Vec<_> =
            lines.iter().filter(|l| l.source == source && !l.text.is_empty()).collect();
        let last = &own[own.len().saturating_sub(count)..];
        last.iter().map(|line| line.text.chars().take(200).collect()).collect()
    }

    /// Quotes what a program writes, until it ends.
    pub fn listen(&self, source: &str, output: impl Read + Send + 'static) -> io::Result<Listener> {
        let (log, source) = (self.clone(), source.to_owned());
        let thread = std::thread::Builder::new().name("listener".into()).spawn(move || {
            let (mut lines, mut line, mut last) = (BufReader::new(output), Vec::new(), None);
            while lines
                .by_ref()
                .take(LONGEST_LINE as u64)
                .read_until(b'\n', &mut line)
                .is_ok_and(|n| n > 0)
            {
                let text = printable(&std::mem::take(&mut line));
                last = Some(text.clone()).filter(|text| !text.is_empty()).or(last);
                log.quote(&source, text);
            }
            last.unwrap_or_default()
        })?;
        Ok(Listener { thread: Some(thread), last: String::new() })
    }

    /// All lines but the first `count`.
    pub fn since(&self, count: usize) -> Vec<LogLine> {
        let lines = &self.lines.lock().unwrap_or_else(PoisonError::into_inner).0;
        lines.get(count..).unwrap_or_default().to_vec()
    }

    pub fn take(&self) -> Vec<LogLine> {
        std::mem::take(&mut self.lines.lock().unwrap_or_else(PoisonError::into_inner).0)
    }

    fn line(&self, source: &str, text: String) -> LogLine {
        LogLine { time_s: self.zero.elapsed().as_secs_f64(), source: source.to_owned(), text }
    }
}
