//! hoplab-agent: runs the controller's plans on one node.

#[cfg(target_os = "linux")]
mod air;
mod capture;
mod clock;
mod config;
mod credentials;
mod doctor;
mod durable;
mod environment;
mod guard;
mod hail;
mod host;
mod identity;
mod link;
mod live;
mod log;
mod path;
mod peers;
mod programs;
mod radio;
mod recorder;
mod routing;
mod schemes;
mod sensors;
mod signal;
mod spool;
mod stalls;
mod stamps;
mod strand;
mod supervisor;
mod tasks;
mod trial;
mod wire;
mod worker;

use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

#[derive(Parser)]
#[command(version, about)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Connect to a controller and run its plans until stopped
    Run(config::Config),
    /// Say what this machine can do as a node, what is missing, and how to get it
    Doctor(doctor::Options),
    /// Undo what a stopped agent left changed
    Restore(guard::Options),
    /// Emulate a radio channel between virtual nodes; the one-machine lab starts this
    #[command(hide = true)]
    #[cfg(target_os = "linux")]
    Air,
    /// Confine a user's program; the agent starts this
    #[command(hide = true)]
    #[cfg(target_os = "linux")]
    Warden { order: String },
    /// Read protocol documents, one a line, and write each back as this agent understands it
    #[command(hide = true)]
    Reencode,
    /// Sign and verify what comes on stdin, one JSON document a line, or time both
    #[command(hide = true)]
    Scheme(schemes::Options),
}

fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Run(config) => run(config),
        Command::Doctor(options) => doctor::run(&options),
        Command::Restore(options) => guard::run(&options),
        #[cfg(target_os = "linux")]
        Command::Air => air::run(),
        #[cfg(target_os = "linux")]
        Command::Warden { order } => programs::reaper::run(&order),
        Command::Reencode => reencode(),
        Command::Scheme(options) => schemes::run(&options),
    };
    if let Err(error) = outcome {
        eprintln!("hoplab-agent: {error:#}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn run(config: config::Config) -> Result<()> {
    tracing_subscriber::fmt().with_writer(std::io::stderr).with_target(false).init();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(supervisor::serve(config))
}

fn reencode() -> Result<()> {
    for line in std::io::stdin().lines() {
        match serde_json::from_str::<wire::Document>(&line?) {
            Ok(document) => println!("{}", serde_json::to_string(&document)?),
            Err(error) => println!("{}", serde_json::json!({ "error": error.to_string() })),
        }
    }
    Ok(())
}
