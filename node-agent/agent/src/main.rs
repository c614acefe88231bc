//! hoplab-agent: runs the controller's plans on one node.

mod barrier;
mod cli;
mod control;
mod daemon;
mod datapath;
mod host;
mod radio;
mod results;
mod sandbox;
mod sensors;
mod session;
mod setup;
mod sys;
mod tasks;
mod trial;

use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};
use hoplab_wire as wire;

#[derive(Parser)]
#[command(version, about)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Connect to a controller and run its plans until stopped
    Run(daemon::config::Config),
    /// Install the agent as a service with the flags of `run`, start it, and enrol the node
    Install(cli::install::Options),
    /// Say what this machine can do as a node, what is missing, and how to get it
    Doctor(cli::doctor::Options),
    /// Undo what a stopped agent left changed
    Restore(cli::restore::Options),
    /// Route by AODV on one interface, without a controller, until stopped
    #[cfg(target_os = "linux")]
    Aodv(cli::aodv::Options),
    /// Emulate a radio channel between virtual nodes; the one-machine lab starts this
    #[command(hide = true)]
    #[cfg(target_os = "linux")]
    Air,
    /// Confine a user's program; the agent starts this
    #[command(hide = true)]
    #[cfg(target_os = "linux")]
    Reaper { order: String },
    /// Read protocol documents, one a line, and write each back as this agent understands it
    #[command(hide = true)]
    Reencode,
    /// Sign and verify what comes on stdin, one JSON document a line, or time both
    #[command(hide = true)]
    Scheme(cli::schemes::Options),
}

fn main() -> ExitCode {
    tracing_subscriber::fmt().with_writer(std::io::stderr).with_target(false).init();
    let outcome = match Cli::parse().command {
        Command::Run(config) => run(config),
        Command::Install(options) => cli::install::run(options),
        Command::Doctor(options) => cli::doctor::run(&options),
        Command::Restore(options) => cli::restore::run(&options),
        #[cfg(target_os = "linux")]
        Command::Air => cli::air::run(),
        #[cfg(target_os = "linux")]
        Command::Reaper { order } => sandbox::reaper::run(&order),
        #[cfg(target_os = "linux")]
        Command::Aodv(options) => cli::aodv::run(options),
        Command::Reencode => cli::reencode::run(),
        Command::Scheme(options) => cli::schemes::run(&options),
    };
    if let Err(error) = outcome {
        eprintln!("hoplab-agent: {error:#}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn run(config: daemon::config::Config) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(daemon::serve::serve(config))
}
