//! A user's program as a measurement. The numbers in the JSON objects that it prints are samples.

use std::collections::BTreeMap;
use std::io::Read;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{PreparedTask, TaskContext, TaskOutput, tcp};
use crate::results::log::printable;
use crate::sys::cancel::readable;
use crate::wire::{Program, Sample};

const MOST_METRICS: usize = 50;
const MOST_SAMPLES: usize = 100_000;
const LONGEST_NAME: usize = 63;
/// Its square, summed over all samples, is still a number.
const LARGEST_VALUE: f64 = 1e100;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Task {
    program: Program,
    deadline_ms: u32,
    output_bytes: u32,
}

pub struct Command {
    task: Task,
    samples: Vec<Sample>,
    /// By metric: the keys that it comes from, and its samples so far.
    counts: BTreeMap<String, (Vec<String>, u32)>,
    /// Lines that start as JSON objects do, and give no samples.
    malformed: u32,
    seconds: Option<f64>,
}

#[derive(Serialize)]
struct Facts {
    /// The host's default.
    congestion: Option<String>,
    /// By metric, so that the controller can compare them between trials.
    keys: BTreeMap<String, Vec<String>>,
    malformed: u32,
    seconds: Option<f64>,
}

impl Task {
    pub fn prepare(&self, _: &TaskContext) -> Result<Command> {
        let (samples, counts) = Default::default();
        Ok(Command { task: self.clone(), samples, counts, malformed: 0, seconds: None })
    }
}

/// A number, under its metric's name and under the keys that led to it.
#[derive(Debug, PartialEq)]
struct Number {
    metric: String,
    keys: Vec<String>,
    value: Option<f64>,
}

/// `None` unless the line is a JSON object whose numbers can all be kept.
fn numbers_in(line: &[u8]) -> Option<Vec<Number>> {
    let mut found = Vec::new();
    let object = serde_json::from_slice(line).ok().filter(Value::is_object)?;
    gather(&[], &object, &mut found);
    let usable = |Number { metric, value, .. }: &Number| {
        (1..=LONGEST_NAME).contains(&metric.chars().count())
            && value.is_none_or(|value| value.abs() <= LARGEST_VALUE)
    };
    found.iter().all(usable).then_some(found)
}

fn gather(keys: &[&str], value: &Value, found: &mut Vec<Number>) {
    let mut keep = |value| {
        let joined = keys.iter().skip_while(|key| key.is_empty()).copied().collect::<Vec<_>>();
        let metric = joined.join("_").to_lowercase().replace(|c: char| !c.is_alphanumeric(), "_");
        found.push(Number { metric, keys: keys.iter().map(|&key| key.into()).collect(), value });
    };
    match value {
        Value::Null | Value::Number(_) => keep(value.as_f64()),
        Value::Bool(truth) => keep(Some(u8::from(*truth).into())),
        Value::Array(items) => items.iter().for_each(|item| gather(keys, item, found)),
        Value::Object(fields) => {
            for (key, inner) in fields {
                gather(&[keys, &[key.as_str()]].concat(), inner, found);
            }
        }
        Value::String(_) => {}
    }
}

impl Command {
    fn hear(&mut self, context: &TaskContext, line: &[u8], began: Instant) -> Result<()> {
        let text = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii();
        let numbers = numbers_in(text);
        self.malformed += u32::from(numbers.is_none() && text.starts_with(b"{"));
        if numbers.as_ref().is_none_or(Vec::is_empty) && !text.is_empty() {
            context.recorder.log.quote(&self.task.program.name, printable(line));
        }
        for Number { metric, keys, value } in numbers.into_iter().flatten() {
            let has_room = self.counts.len() < MOST_METRICS || self.counts.contains_key(&metric);
            ensure!(has_room, "it printed more than {MOST_METRICS} metrics");
            ensure!(self.samples.len() < MOST_SAMPLES, "it printed over {MOST_SAMPLES} numbers");
            let (first, count) = self.counts.entry(metric.clone()).or_insert((keys.clone(), 0));
            if *first != keys {
                context.recorder.log.quote(&self.task.program.name, printable(line));
                let [one, other] = [first, &keys].map(|keys| format!("{:.80?}", keys.join(" > ")));
                bail!("the keys {one} and {other} would both be the metric {metric}. Rename one");
            }
            self.samples.push(context.sample(&metric, *count, began, value));
            *count += 1;
        }
        Ok(())
    }
}

impl PreparedTask for Command {
    fn run(&mut self, context: &TaskContext) -> Result<()> {
        let (began, limit) = (Instant::now(), Duration::from_millis(self.task.deadline_ms.into()));
        let mut running = context.sandbox()?.start(&self.task.program)?;
        running.input = None;
        let (mut chunk, mut line, mut total) = (vec![0; 1 << 16], Vec::new(), 0);
        loop {
            let ready = context.wait(Some(readable(running.output())), Some(began + limit))?;
            let (name, seconds) = (running.name.clone(), limit.as_secs_f64());
            ensure!(ready && began.elapsed() < limit, "{name} passed its deadline of {seconds} s");
            let length = running.output().read(&mut chunk)?;
            total += length;
            let most = self.task.output_bytes as usize;
            ensure!(total <= most, "{name} printed more than its output_limit of {most} bytes");
            for part in chunk[..length].split_inclusive(|&byte| byte == b'\n') {
                line.extend(part);
                if part.ends_with(b"\n") {
                    self.hear(context, &std::mem::take(&mut line), began)?;
                }
            }
            if length == 0 {
                self.seconds = Some(began.elapsed().as_secs_f64());
                return self.hear(context, &line, began).and(running.finish());
            }
        }
    }

    fn finish(self: Box<Self>, _: &TaskContext, output: &mut TaskOutput) -> Result<()> {
        output.samples = self.samples;
        let congestion = tcp::default_congestion_control().ok();
        let keys = self.counts.into_iter().map(|(metric, (keys, _))| (metric, keys)).collect();
        output.report(Facts { congestion, keys, malformed: self.malformed, seconds: self.seconds })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn nested_numbers_are_named_by_their_way() {
        let line = br#"{"A b": {"c": [1, 2.5]}, "gone": null, "ok": true, "note": "7"}"#;
        let named = |name: &str, value| (name.to_owned(), value);
        let (first, second) = (named("a_b_c", Some(1.0)), named("a_b_c", Some(2.5)));
        let expected = vec![first, second, named("gone", None), named("ok", Some(1.0))];
        let found = numbers_in(line).unwrap().into_iter().map(|each| (each.metric, each.value));
        assert_eq!(found.collect::<Vec<_>>(), expected);
        for line in [r#"{"x": NaN}"#, r#"{"x": 1e200}"#, r#"{"": 1}"#, "[1]", "7"] {
            assert_eq!(numbers_in(line.as_bytes()), None, "{line}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(9),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn any_number_under_any_key_arrives_exactly(key in ".{1,20}", value in -1e99..1e99) {
            let line = serde_json::json!({ key: value }).to_string();
            let found = numbers_in(line.as_bytes()).unwrap();
            prop_assert_eq!(found.iter().map(|each| each.value).collect::<Vec<_>>(), [Some(value)]);
            prop_assert!(found[0].metric.chars().all(|c| c == '_' || c.is_alphanumeric()));
            prop_assert_eq!(numbers_in(&line.as_bytes()[..line.len() - 1]), None);
        }
    }
}
