//! Times cryptography on this node. Each iteration takes every subject once, so that drift falls on
//! all alike. An operation that fails gives a sample without a value.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use hoplab_crypto::ml_kem::Kem;
use hoplab_crypto::{Form, Group, Scheme, Signer, aes};
use serde::{Deserialize, Serialize};

use super::{PreparedTask, TaskContext, TaskOutput};
use crate::wire::Sample;

/// Iterations that are quicker than this are saved together. Each saving waits for the disk.
const SAVING_GAP: Duration = Duration::from_millis(200);
/// A subject that is quicker than this is first run untimed. Otherwise the caches that the one
/// before it has emptied would cost more than the operation itself.
const WORTH_WARMING: Duration = Duration::from_millis(2);
/// One block takes less time than reading the clock.
const AES_BLOCKS: usize = 256;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Task {
    subjects: Vec<Subject>,
    count: u32,
    /// A new key in each iteration, or else one for all.
    keygen: bool,
    /// Every core is kept busy meanwhile.
    load: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Subject {
    kind: Kind,
    scheme: String,
    hash: String,
    size: u32,
    /// The names of its metrics start with this.
    prefix: String,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Signature,
    Group,
    Kem,
    Cipher,
    Hash,
}

/// The times of one subject in one iteration.
#[derive(Default)]
struct Lap(Vec<(&'static str, Option<f64>)>);

#[derive(Serialize)]
struct Facts {
    /// This and the next: at the start, and at the end.
    on_battery: [bool; 2],
    radios_on: [bool; 2],
    busy_seconds: f64,
    r#virtual: bool,
}

impl Lap {
    fn time<T>(&mut self, operation: &'static str, work: impl FnOnce() -> Option<T>) -> Option<T> {
        let (start, outcome) = (Instant::now(), work());
        let milliseconds = start.elapsed().as_secs_f64() * 1e3;
        self.0.push((operation, outcome.is_some().then_some(milliseconds)));
        outcome
    }
}

type Exercise = Box<dyn FnMut(&mut Lap, &[u8]) -> Option<()> + Send>;

fn signing(scheme: Box<dyn Scheme>, keygen: bool) -> Result<Exercise> {
    let mut signer: Box<dyn Signer> = scheme.generate()?;
    let mut signature = vec![0; scheme.signature_len()];
    Ok(Box::new(move |lap, message| {
        if keygen {
            signer = lap.time("keygen", || scheme.generate().ok())?;
        }
        let verifier = scheme.verifier(&signer.public_key().ok()?).ok()?;
        // A key's first use sets up tables that all later ones have.
        if keygen && signer.sign(&[], &mut signature).is_ok() {
            verifier.verify(&[], &signature);
        }
        lap.time("sign", || signer.sign(message, &mut signature).ok())?;
        lap.time("verify", || verifier.verify(message, &signature).then_some(()))
    }))
}

fn agreeing(group: Box<dyn Group>) -> Result<Exercise> {
    let theirs = group.multiply(None, &group.secret()?)?;
    Ok(Box::new(move |lap, _| {
        let secret =
            lap.time("keygen", || group.secret().ok().filter(|s| group.multiply(None, s).is_ok()))?;
        lap.time("multiply", || group.multiply(Some(&theirs), &secret).ok()).map(drop)
    }))
}

fn encapsulating(kem: Kem) -> Exercise {
    Box::new(move |lap, _| {
        let (opener, public) = lap.time("keygen", || kem.generate().ok())?;
        let (ciphertext, secret) = lap.time("encapsulate", || kem.encapsulate(&public).ok())?;
        lap.time("decapsulate", || (opener.decapsulate(&ciphertext).ok()? == secret).then_some(()))
    })
}

/// Times are for one block.
fn ciphering() -> Exercise {
    Box::new(|lap, _| {
        let (key, text) = (hoplab_crypto::random().ok()?, [1; AES_BLOCKS * aes::BLOCK]);
        lap.time("key_schedule", || aes::encrypt(&key, &[]).ok())?;
        let blocks = lap.time("encrypt", || aes::encrypt(&key, &text).ok())?;
        lap.time("decrypt", || aes::decrypt(&key, &blocks).ok().filter(|plain| *plain == text))?;
        lap.0[1..].iter_mut().for_each(|(_, time)| *time = time.map(|all| all / AES_BLOCKS as f64));
        Some(())
    })
}

impl Subject {
    fn exercise(&self, keygen: bool) -> Result<Exercise> {
        let name = &self.scheme;
        Ok(match self.kind {
            Kind::Signature => signing(hoplab_crypto::scheme(name, &self.hash)?, keygen)?,
            Kind::Group => agreeing(hoplab_crypto::group(name, Form::Tagged)?)?,
            Kind::Kem => encapsulating(Kem::by_name(name).context("unknown scheme")?),
            Kind::Cipher => ciphering(),
            Kind::Hash => {
                let hash = hoplab_crypto::hasher(name)?;
                Box::new(move |lap, message| lap.time("hash", || hash(message).ok()).map(drop))
            }
        })
    }
}

/// Threads that spin until it is dropped.
struct Load(Arc<AtomicBool>);

impl Load {
    fn start() -> Result<Self> {
        let load = Self(Arc::default());
        for _ in 0..std::thread::available_parallelism()?.get() {
            let stop = load.0.clone();
            std::thread::Builder::new().name("load".into()).spawn(move || {
                while !stop.load(Relaxed) {
                    hoplab_crypto::sha256(&[&[0; 4096]]);
                }
            })?;
        }
        Ok(load)
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

pub struct Benchmark {
    task: Task,
    exercises: Vec<Exercise>,
    unsaved: Vec<Sample>,
    busy: Duration,
    scenario_before: [bool; 2],
}

impl Task {
    pub fn prepare(&self, context: &TaskContext) -> Result<Benchmark> {
        let exercises = self
            .subjects
            .iter()
            .map(|subject| subject.exercise(self.keygen).with_context(|| subject.scheme.clone()));
        let (exercises, scenario_before) =
            (exercises.collect::<Result<_>>()?, context.node.sensors.scenario());
        Ok(Benchmark {
            task: self.clone(),
            exercises,
            unsaved: Vec::new(),
            busy: Duration::ZERO,
            scenario_before,
        })
    }
}

impl PreparedTask for Benchmark {
    fn run(&mut self, context: &TaskContext) -> Result<()> {
        let _load = self.task.load.then(Load::start).transpose()?;
        let longest = self.task.subjects.iter().map(|subject| subject.size).max();
        let mut message = vec![0; longest.unwrap_or_default() as usize];
        let (began, mut saved) = (Instant::now(), Instant::now());
        let mut last_laps = vec![Duration::ZERO; self.exercises.len()];
        for sequence in 0..self.task.count {
            message.iter_mut().zip(sequence.to_le_bytes()).for_each(|(at, byte)| *at = byte);
            let exercises = self.exercises.iter_mut().zip(&mut last_laps);
            for (subject, (exercise, last_lap)) in self.task.subjects.iter().zip(exercises) {
                context.wait(None, Some(began))?;
                let (message, warming) = (&message[..subject.size as usize], Instant::now());
                if *last_lap < WORTH_WARMING {
                    // Another message, so that the branch predictor has not seen the timed one.
                    exercise(&mut Lap::default(), message.get(1..).unwrap_or_default());
                }
                let (mut lap, start) = (Lap::default(), Instant::now());
                exercise(&mut lap, message);
                *last_lap = start.elapsed();
                self.busy += warming.elapsed();
                self.unsaved.extend(lap.0.into_iter().map(|(operation, time)| {
                    context.sample(
                        &format!("{}{operation}_ms", subject.prefix),
                        sequence,
                        began,
                        time,
                    )
                }));
            }
            if saved.elapsed() >= SAVING_GAP {
                context.recorder.save(std::mem::take(&mut self.unsaved))?;
                saved = Instant::now();
            }
        }
        Ok(())
    }

    fn finish(self: Box<Self>, context: &TaskContext, output: &mut TaskOutput) -> Result<()> {
        output.samples = self.unsaved;
        let (before, after) = (self.scenario_before, context.node.sensors.scenario());
        output.report(Facts {
            on_battery: [before[0], after[0]],
            radios_on: [before[1], after[1]],
            busy_seconds: self.busy.as_secs_f64(),
            r#virtual: context.node.usage.is_virtual,
        })
    }
}
