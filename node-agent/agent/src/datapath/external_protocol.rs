//! A user's program on the packet path: a line of JSON to it for each event, and one back.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{ErrorKind, Read, Write};
use std::ops::RangeInclusive;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use hoplab_protocols::program::{Answer, Event, ExternalProtocol, Order, Question};
use hoplab_protocols::{Member, Place};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::results::log::printable;
use crate::sandbox::Running;
use crate::sys::cancel::{poll_until, readable, writable};

const PATIENCE: Duration = Duration::from_secs(5);
const LONGEST_ANSWER: usize = 1 << 20;
const LONGEST_MESSAGE: usize = 16 << 10;
const MOST_TIMERS: usize = 10_000;
const TIMER_SECONDS: RangeInclusive<f64> = 0.001..=86_400.0;
/// A pipe that can be written to takes this much without blocking.
const PIPE_BUF: usize = 4096;

pub struct ProgramPipe {
    /// `None` once it has failed. All packets are dropped then.
    running: Option<Running>,
    limits: Limits,
    orders: Vec<Order>,
    timers: BTreeSet<String>,
    failures: mpsc::Sender<anyhow::Error>,
}

/// What a reply must keep to.
struct Limits {
    roles: Vec<String>,
    me: Member,
    longest_trailer: usize,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Reply {
    #[serde(default)]
    drop: bool,
    packet: Option<String>,
    trailer: Option<String>,
    next_hop: Option<String>,
    #[serde(default)]
    send: Vec<Message>,
    /// Seconds by name.
    #[serde(default)]
    timers: BTreeMap<String, Option<f64>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Message {
    to: String,
    data: String,
}

impl ProgramPipe {
    pub fn new(
        running: Running,
        roles: &[String],
        me: Member,
        longest_trailer: u16,
        failures: mpsc::Sender<anyhow::Error>,
    ) -> Self {
        let limits = Limits { roles: roles.to_vec(), me, longest_trailer: longest_trailer.into() };
        Self {
            running: Some(running),
            limits,
            orders: Vec::new(),
            timers: BTreeSet::new(),
            failures,
        }
    }

    fn role(&self, member: Member) -> Option<&String> {
        self.limits.roles.get(usize::from(member))
    }

    fn wording(&self, event: &str, question: &Question) -> Value {
        json!({
            "event": event,
            "source": self.role(question.source),
            "destination": self.role(question.destination),
            "from": self.role(question.from),
            "next_hop": question.next_hop.map(|member| self.role(member)),
            "relays": question.relays,
            "step": question.step,
            "sequence": question.sequence,
            "measured": question.measured,
            "packet": hex::encode(question.packet),
            "trailer": hex::encode(question.trailer),
        })
    }

    /// `packet_len` is that of the packet which the reply decides on, if there is one.
    fn converse(&mut self, line: &Value, packet_len: Option<usize>) -> Option<Answer> {
        let line = exchange(self.running.as_mut()?, &format!("{line}\n"));
        let understood = line.and_then(|line| understand(&line, packet_len, &self.limits));
        let kept = understood.and_then(|(answer, orders)| self.keep(orders).map(|()| answer));
        kept.unwrap_or_else(|error| {
            let _ = self.failures.send(error.context("the protocol's program failed"));
            self.running = None;
            None
        })
    }

    fn keep(&mut self, orders: Vec<Order>) -> Result<()> {
        for order in &orders {
            match order {
                Order::Timer { name, after_ns: Some(_) } => self.timers.insert(name.clone()),
                Order::Timer { name, after_ns: None } => self.timers.remove(name),
                Order::Send { .. } => continue,
            };
        }
        ensure!(self.timers.len() <= MOST_TIMERS, "it has over {MOST_TIMERS} timers running");
        self.orders.extend(orders);
        Ok(())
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

fn understand(
    line: &[u8],
    packet_len: Option<usize>,
    limits: &Limits,
) -> Result<(Option<Answer>, Vec<Order>)> {
    let wrong = || format!("it answered {:.60}", printable(line));
    let reply: Reply = serde_json::from_slice(line).with_context(wrong)?;
    let bytes = |text: String| hex::decode(text).with_context(wrong);
    let (packet, trailer) =
        (reply.packet.map(bytes).transpose()?, reply.trailer.map(bytes).transpose()?);
    let decides = reply.drop || packet.is_some() || trailer.is_some() || reply.next_hop.is_some();
    ensure!(packet_len.is_some() || !decides, "{}, though no packet was at stake", wrong());
    let keeps_length = packet.as_ref().is_none_or(|packet| Some(packet.len()) == packet_len);
    ensure!(keeps_length, "it changed a packet's length");
    let length = trailer.as_ref().map_or(0, Vec::len);
    let fits = length <= limits.longest_trailer;
    ensure!(fits, "it gave a trailer of {length} bytes. Raise `trailer`");

    let other = |role: String| -> Result<Member> {
        let found = (0..).zip(&limits.roles).find(|&(member, r)| *r == role && member != limits.me);
        let role = printable(role.as_bytes());
        Ok(found.with_context(|| format!("it named {role:.60}, which is no other node's role"))?.0)
    };
    let send = |Message { to, data }| {
        let data = bytes(data)?;
        ensure!(data.len() <= LONGEST_MESSAGE, "it sent a message of over {LONGEST_MESSAGE} bytes");
        Ok(Order::Send { to: other(to)?, data })
    };
    let timer = |(name, seconds): (String, Option<f64>)| {
        ensure!(
            seconds.is_none_or(|s| TIMER_SECONDS.contains(&s)),
            "a timer takes 0.001 to 86400 s"
        );
        Ok(Order::Timer { name, after_ns: seconds.map(|seconds| (seconds * 1e9) as u64) })
    };
    let orders = reply.send.into_iter().map(send).chain(reply.timers.into_iter().map(timer));
    let answer = Answer { packet, trailer, next_hop: reply.next_hop.map(other).transpose()? };
    Ok(((!reply.drop).then_some(answer), orders.collect::<Result<_>>()?))
}

impl ExternalProtocol for ProgramPipe {
    fn ask(&mut self, question: &Question) -> Option<Answer> {
        let event = match question.place {
            Place::Source => "send",
            Place::Relay => "forward",
            Place::Destination => "receive",
        };
        self.converse(&self.wording(event, question), Some(question.packet.len()))
    }

    fn tell(&mut self, event: &Event) {
        let line = match *event {
            Event::Start => json!({"event": "start"}),
            Event::Message { from, data } => {
                json!({"event": "message", "from": self.role(from), "data": hex::encode(data)})
            }
            Event::Timer { name } => {
                self.timers.remove(name);
                json!({"event": "timer", "name": name})
            }
            Event::Overhear(ref question) => self.wording("overhear", question),
        };
        self.converse(&line, None);
    }

    fn take_orders(&mut self) -> Vec<Order> {
        std::mem::take(&mut self.orders)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn limits() -> Limits {
        Limits { roles: ["a", "b"].map(String::from).into(), me: 0, longest_trailer: 50 }
    }

    #[test]
    fn orders_are_read_and_each_mistake_is_named() {
        let line = br#"{"send": [{"to": "b", "data": "07"}], "timers": {"t": 0.5, "u": null}}"#;
        let timer = |name: &str, after_ns| Order::Timer { name: name.into(), after_ns };
        let wanted =
            [Order::Send { to: 1, data: vec![7] }, timer("t", Some(500_000_000)), timer("u", None)];
        assert_eq!(understand(line, None, &limits()).unwrap().1, wanted);
        for (line, words) in [
            (r#"{"send": [{"to": "a", "data": ""}]}"#, "no other node's role"),
            (r#"{"send": [{"to": "z", "data": ""}]}"#, "no other node's role"),
            (r#"{"timers": {"t": 0}}"#, "a timer takes"),
            (r#"{"next_hop": "b"}"#, "no packet was at stake"),
        ] {
            let error = understand(line.as_bytes(), None, &limits()).err().unwrap();
            assert!(error.to_string().contains(words), "{error}");
        }
    }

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
            let answer = understand(line.to_string().as_bytes(), Some(packet.len() + grow), &limits());
            let answer = answer.ok().and_then(|found| found.0).map(|found| (found.packet, found.trailer));
            let fits = grow == 0 && trailer.len() <= 50;
            prop_assert_eq!(answer, fits.then_some((Some(packet), Some(trailer))));
        }
    }
}
