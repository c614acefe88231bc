//! How a node is set up: flags, or the same settings from the environment.

use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::host::InterfaceName;
use crate::link::{Endpoint, Token};

#[derive(clap::Args)]
pub struct Config {
    /// The controller: https://HOST:PORT, or http:// on loopback, or unix:PATH
    #[arg(long, env = "HOPLAB_CONTROLLER")]
    pub controller: Endpoint,

    /// File with the enrolment token. Needed at the first start only
    #[arg(long, env = "HOPLAB_TOKEN_FILE")]
    token_file: Option<PathBuf>,

    /// The interface that experiments use. No other is changed
    #[arg(long, env = "HOPLAB_INTERFACE")]
    pub interface: InterfaceName,

    /// This node's name [default: the host name]
    #[arg(long, env = "HOPLAB_NODE_NAME")]
    name: Option<String>,

    /// KEY=VALUE by which experiments can ask for this node; may be repeated
    #[arg(long = "label", env = "HOPLAB_LABELS", value_delimiter = ',', value_parser = label)]
    pub labels: Vec<(String, String)>,

    /// Folder for the node's key, spool and undo journal
    #[arg(long, env = "HOPLAB_STATE_DIR", default_value = "/var/lib/hoplab-agent")]
    pub state_dir: PathBuf,

    /// This node shares its machine with others: count only its own processes as its CPU time
    #[arg(long)]
    pub r#virtual: bool,
}

impl Config {
    pub fn name(&self) -> Result<String> {
        match &self.name {
            Some(name) => Ok(name.clone()),
            None => Ok(nix::sys::utsname::uname()?.nodename().to_string_lossy().into_owned()),
        }
    }

    pub fn token(&self) -> Result<Option<Token>> {
        let Some(path) = &self.token_file else { return Ok(None) };
        let read = || std::fs::read_to_string(path)?.parse();
        read().map(Some).with_context(|| format!("cannot use the token in {}", path.display()))
    }
}

fn label(text: &str) -> Result<(String, String)> {
    let (key, value) = text.split_once('=').context("write it as KEY=VALUE")?;
    Ok((key.trim().to_owned(), value.trim().to_owned()))
}
