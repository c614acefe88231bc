//! Times a signature scheme on this node: sign, then verify, a different message each time.

use std::time::Instant;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::{Activity, Findings, Scene};
use crate::wire::{Sample, Scheme};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Task {
    scheme: Scheme,
    size: u32,
    count: u32,
}

pub struct Benchmark {
    count: u32,
    signer: Box<dyn hoplab_crypto::Signer>,
    verifier: Box<dyn hoplab_crypto::Verifier>,
    message: Vec<u8>,
    signature: Vec<u8>,
    samples: Vec<Sample>,
}

impl Task {
    pub fn prepare(&self, _: &Scene) -> Result<Benchmark> {
        let scheme = hoplab_crypto::scheme(&self.scheme.signature, &self.scheme.hash)?;
        let signer = scheme.generate()?;
        Ok(Benchmark {
            count: self.count,
            verifier: scheme.verifier(&signer.public_key()?)?,
            signer,
            message: vec![0; self.size.try_into()?],
            signature: vec![0; scheme.signature_len()],
            samples: Vec::new(),
        })
    }
}

impl Activity for Benchmark {
    fn run(&mut self, scene: &Scene) -> Result<()> {
        let began = Instant::now();
        for sequence in 0..self.count {
            scene.wait(None, Some(began))?;
            self.message.iter_mut().zip(sequence.to_le_bytes()).for_each(|(at, byte)| *at = byte);
            let start = Instant::now();
            self.signer.sign(&self.message, &mut self.signature)?;
            let signed = Instant::now();
            let valid = self.verifier.verify(&self.message, &self.signature);
            let times = [("sign_ms", signed - start), ("verify_ms", signed.elapsed())];
            ensure!(valid, "signature {sequence} does not verify");
            self.samples.extend(times.map(|(metric, time)| {
                scene.sample(metric, sequence, began, Some(time.as_secs_f64() * 1e3))
            }));
        }
        Ok(())
    }

    fn finish(self: Box<Self>, _: &Scene, findings: &mut Findings) -> Result<()> {
        findings.samples = self.samples;
        Ok(())
    }
}
