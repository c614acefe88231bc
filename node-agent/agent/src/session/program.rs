//! Runs a user's program in the sandbox, on pipes or on a terminal.

use std::fs::File;
use std::io::{ErrorKind, Read, Write};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};

use anyhow::{Context, Result};
use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::libc;
use nix::pty::{grantpt, posix_openpt, ptsname_r, unlockpt};

use super::channel::{CHUNK, Channel};
use crate::sandbox::Sandbox;
use crate::sys::cancel::{readable, writable};
use crate::wire::{Program, TerminalSize};

/// The agent's ends of the program's streams. Each is `None` once it has ended.
struct Streams {
    input: Option<File>,
    /// The reaper's stdout and stderr, and the terminal if there is one.
    outputs: [Option<File>; 3],
}

/// Gives the program's exit status.
pub fn run(
    sandbox: &Sandbox,
    program: &Program,
    size: Option<TerminalSize>,
    channel: &mut Channel,
) -> Result<i32> {
    let (terminal, path) = size.map(open_terminal).transpose()?.unzip();
    let mut reaper = sandbox.start_by_hand(program, path.map(Into::into))?;
    let (stdin, stderr) = reaper.take_pipes().context("the reaper has no pipes")?;
    let outcome = (|| {
        let input = terminal.as_ref().map_or(stdin.as_fd(), AsFd::as_fd);
        let streams = Streams {
            input: Some(without_blocking(input)?),
            outputs: [
                Some(without_blocking(&reaper.stdout)?),
                Some(without_blocking(stderr)?),
                terminal.as_ref().map(without_blocking).transpose()?,
            ],
        };
        drop((stdin, terminal));
        streams.relay(channel)
    })();
    // Its streams are closed by now, which hangs a shell up.
    reaper.ask_to_end();
    let status = reaper.finish()?.0;
    outcome.map(|()| status.code().unwrap_or(1))
}

/// With the path of the program's side.
fn open_terminal(size: TerminalSize) -> Result<(OwnedFd, String)> {
    let terminal = posix_openpt(OFlag::O_RDWR | OFlag::O_NOCTTY | OFlag::O_CLOEXEC)
        .context("cannot open a terminal")?;
    grantpt(&terminal).and_then(|()| unlockpt(&terminal))?;
    resize(&terminal, size)?;
    Ok((terminal.as_fd().try_clone_to_owned()?, ptsname_r(&terminal)?))
}

fn resize(terminal: &impl AsRawFd, [ws_row, ws_col]: TerminalSize) -> Result<()> {
    let size = libc::winsize { ws_row, ws_col, ws_xpixel: 0, ws_ypixel: 0 };
    #[allow(unsafe_code)]
    // SAFETY: this request only reads the structure, which outlives the call.
    let outcome = unsafe { libc::ioctl(terminal.as_raw_fd(), libc::TIOCSWINSZ, &size) };
    Ok(Errno::result(outcome).map(drop)?)
}

fn without_blocking(stream: impl AsFd) -> Result<File> {
    fcntl(&stream, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
    Ok(stream.as_fd().try_clone_to_owned()?.into())
}

impl Streams {
    /// Until the reaper has ended, which outlives all that the program started.
    fn relay(mut self, channel: &mut Channel) -> Result<()> {
        loop {
            self.feed(channel)?;
            let length = if channel.has_room() { self.pass_output(channel) } else { 0 };
            if length == 0 && channel.has_room() && self.outputs[..2].iter().all(Option::is_none) {
                return Ok(());
            }
            if (1..CHUNK / 8).contains(&length) {
                channel.pause()?;
            } else if length == 0 || !channel.has_room() {
                let outputs = self.outputs.iter().flatten().filter(|_| channel.has_room());
                let input = self.input.iter().filter(|_| !channel.input.is_empty());
                let watched = outputs.map(readable).chain(input.map(writable)).collect();
                channel.wait(watched)?;
            }
        }
    }

    fn feed(&mut self, channel: &mut Channel) -> Result<()> {
        if let Some((terminal, size)) = self.outputs[2].as_ref().zip(channel.size.take()) {
            resize(terminal, size)?;
        }
        if !channel.input.is_empty() {
            match self.input.as_mut().map(|input| input.write(&channel.input)) {
                Some(Ok(count)) => channel.note_taken(count),
                Some(Err(error)) if error.kind() == ErrorKind::WouldBlock => {}
                // The program reads no more.
                _ => channel.note_taken(channel.input.len()),
            }
        }
        if channel.input.is_empty() && channel.input_ends {
            self.input = None;
        }
        Ok(())
    }

    /// Gives the number of bytes.
    fn pass_output(&mut self, channel: &mut Channel) -> usize {
        let [stdout, stderr, shown] = self.outputs.each_mut().map(|output| {
            let mut data = Vec::new();
            // A terminal that nobody has open any more gives an error in place of an end.
            match output.as_mut().map(|file| file.take(CHUNK as u64).read_to_end(&mut data)) {
                Some(Ok(CHUNK)) => {}
                Some(Err(error)) if error.kind() == ErrorKind::WouldBlock => {}
                _ => *output = None,
            }
            data
        });
        let length = stdout.len() + stderr.len() + shown.len();
        if length > 0 {
            channel.send(&[stdout, shown].concat(), &stderr);
        }
        length
    }
}
