//! A user's program on the packet path: a line of JSON to it for each packet, and one back.

use std::io::{ErrorKind, Read, Write};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use hoplab_protocols::Place;
use hoplab_protocols::program::{Answer, ExternalProtocol, Question};
use serde::Deserialize;

use crate::results::log::printable;
use crate::sandbox::Running;
use crate::sys::cancel::{poll_until, readable, writable};

const PATIENCE: Duration = Duration::from_secs(5);
const LONGEST_ANSWER: usize = 1 << 17;
/// A pipe that can be written to takes this much without blocking.
const PIPE_BUF: usize = 4096;

pub struct ProgramPipe {
    /// `None` once it has failed. All packets are dropped then.
    running: Option<Running>,
    roles: Vec<String>,
    longest_trailer: usize,
    failures: mpsc::Sender<anyhow::Error>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Reply {
    #[serde(default)]
    drop: bool,
    packet: Option<String>,
    trailer: Option<String>,
}

impl ProgramPipe {
    pub fn new(
        running: Running,
        roles: &[String],
        longest_trailer: u16,
        failures: mpsc::Sender<anyhow::Error>,
    ) -> Self {
        let (roles, longest_trailer) = (roles.to_vec(), longest_trailer.into());
        Self { running: Some(running), roles, longest_trailer, failures }
    }

    fn wording(&self, question: &Question) -> String {
        let role = |member: u16| self.roles.get(usize::from(member));
        let event = match question.place {
            Place::Source => "send",
            Place::Relay => "forward",
            Place::Destination => "receive",
        };
        let line = serde_json::json!({
            "event": event,
            "source": role(question.source),
            "destination": role(question.destination),
            "from": role(question.from),
            "relays": question.relays,
            "step": question.step,
            "sequence": question.sequence,
            "measured": question.measured,
            "packet": hex::encode(question.packet),
            "trailer": hex::encode(question.trailer),
        });
        format!("{line}\n")
    }
}

fn exchange(running: &mut Running, question: &str) -> Result<Vec<u8>> {
    let deadline = Some(Instant::now() + PATIENCE);
    let silence = || format!("no answer came in {} s. Flush each line", PATIENCE.as_secs());
    let input = running.input.as_mut().context("it has no input")?;
    for part in question.as_bytes().chunks(PIPE_BUF) {
        ensure!(poll_until(&mut [writable(input)], deadline)?, silence());
        match input.write_all(part) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => break,
            written => written?,
        }
    }
    let (mut line, mut chunk) = (Vec::new(), [0; 8192]);
    while !line.ends_with(b"\n") {
        ensure!(line.len() < LONGEST_ANSWER, "its answer has no end");
        ensure!(poll_until(&mut [readable(running.output())], deadline)?, silence());
        match running.output().read(&mut chunk)? {
            0 => return running.finish().and_then(|()| bail!("it ended")),
            length => line.extend(&chunk[..length]),
        }
    }
    Ok(line)
}

fn understand(line: &[u8], packet_len: usize, longest_trailer: usize) -> Result<Option<Answer>> {
    let wrong = || format!("it answered {:.60}", printable(line));
    let reply: Reply = serde_json::from_slice(line).with_context(wrong)?;
    let bytes = |text: Option<String>| text.map(hex::decode).transpose().with_context(wrong);
    let (packet, trailer) = (bytes(reply.packet)?, bytes(reply.trailer)?);
    ensure!(packet.as_ref().is_none_or(|p| p.len() == packet_len), "it changed a packet's length");
    let length = trailer.as_ref().map_or(0, Vec::len);
    ensure!(length <= longest_trailer, "it gave a trailer of {length} bytes. Raise `trailer`");
    Ok((!reply.drop).then_some(Answer { packet, trailer }))
}

impl ExternalProtocol for ProgramPipe {
    fn ask(&mut self, question: &Question) -> Option<Answer> {
        let wording = self.wording(question);
        let line = exchange(self.running.as_mut()?, &wording);
        let answer = line.and_then(|l| understand(&l, question.packet.len(), self.longest_trailer));
        answer.unwrap_or_else(|error| {
            let _ = self.failures.send(error.context("the protocol's program failed"));
            self.running = None;
            None
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(9),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn only_an_answer_that_fits_is_taken(packet: Vec<u8>, trailer: Vec<u8>, grow in 0..2usize) {
            let line = serde_json::json!({
                "packet": hex::encode(&packet), "trailer": hex::encode(&trailer)
            });
            let answer = understand(line.to_string().as_bytes(), packet.len() + grow, 50);
            let answer = answer.ok().flatten().map(|found| (found.packet, found.trailer));
            let fits = grow == 0 && trailer.len() <= 50;
            prop_assert_eq!(answer, fits.then_some((Some(packet), Some(trailer))));
        }
    }
}
