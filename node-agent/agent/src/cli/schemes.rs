//! A signature scheme by itself, for checks against other implementations and for benchmarks.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::Args;
use serde::Deserialize;
use serde_json::json;

use crate::wire::Bytes;

#[derive(Args)]
pub struct Options {
    signature: String,
    #[arg(long, default_value = "sha256")]
    hash: String,
    /// Time each operation for this long, instead of reading requests
    #[arg(long)]
    seconds: Option<f32>,
    /// Bytes of the message that is timed
    #[arg(long, default_value_t = 32)]
    size: u16,
}

/// Without a key and signature, the message is signed.
#[derive(Deserialize)]
struct Request {
    message: Bytes,
    public_key: Option<Bytes>,
    signature: Option<Bytes>,
}

pub fn run(options: &Options) -> Result<()> {
    let scheme = hoplab_crypto::scheme(&options.signature, &options.hash)?;
    let (signer, mut signature) = (scheme.generate()?, vec![0; scheme.signature_len()]);
    if let Some(seconds) = options.seconds {
        let (span, message) = (Duration::try_from_secs_f32(seconds)?, vec![1; options.size.into()]);
        let verifier = scheme.verifier(&signer.public_key()?)?;
        let sign = seconds_each(span, || signer.sign(&message, &mut signature).is_ok())?;
        let verify = seconds_each(span, || verifier.verify(&message, &signature))?;
        println!("{}", json!({ "sign_seconds": sign, "verify_seconds": verify }));
        return Ok(());
    }
    for line in std::io::stdin().lines() {
        let request: Request = serde_json::from_str(&line?)?;
        let answer = if let Some((key, theirs)) = request.public_key.zip(request.signature) {
            json!({ "valid": scheme.verifier(&key.0)?.verify(&request.message.0, &theirs.0) })
        } else {
            signer.sign(&request.message.0, &mut signature)?;
            json!({ "public_key": Bytes(signer.public_key()?), "signature": Bytes(signature.clone()) })
        };
        println!("{answer}");
    }
    Ok(())
}

fn seconds_each(span: Duration, mut operation: impl FnMut() -> bool) -> Result<f64> {
    let (started, mut count) = (Instant::now(), 0u32);
    while count == 0 || started.elapsed() < span {
        ensure!(operation(), "the operation failed");
        count += 1;
    }
    Ok(started.elapsed().as_secs_f64() / f64::from(count))
}
