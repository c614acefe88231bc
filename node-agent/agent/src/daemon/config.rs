//! How a node is set up: flags, or the same settings from the environment.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use nix::unistd::{AccessFlags, access};

use crate::control::{Endpoint, Token};
use crate::host::InterfaceName;
use crate::setup::hardware::HardwareConfig;

/// In the state folder. Written each time the controller accepts this node.
pub const ENROLMENT_MARK: &str = "enrolled";
pub const CONTROLLER_PIN: &str = "controller.pin";

type Endpoints = Vec<Endpoint>;

#[derive(clap::Args)]
pub struct Config {
    /// The controller: https://HOST:PORT, or http:// on loopback, or unix:PATH. Several that
    /// stand in for each other are tried in turn; separate them with commas
    #[arg(long = "controller", env = "HOPLAB_CONTROLLER", value_name = "URL")]
    #[arg(required = true, value_parser = controllers)]
    controllers: Vec<Endpoints>,

    /// File with the enrolment token. Needed at the first start only
    #[arg(long, env = "HOPLAB_TOKEN_FILE")]
    token_file: Option<PathBuf>,

    /// The interface that experiments use. No other is changed
    #[arg(long, env = "HOPLAB_INTERFACE")]
    pub interface: InterfaceName,

    /// The controller is reached through that interface, in a way that the agent cannot see
    #[arg(long, env = "HOPLAB_ONE_RADIO")]
    pub one_radio: bool,

    #[command(flatten)]
    pub hardware: HardwareConfig,

    /// This node's name [default: the host name]
    #[arg(long, env = "HOPLAB_NODE_NAME")]
    name: Option<String>,

    /// KEY=VALUE by which experiments can ask for this node; may be repeated
    #[arg(long = "label", env = "HOPLAB_LABELS", value_delimiter = ',', value_parser = label)]
    pub labels: Vec<(String, String)>,

    /// Folder for the node's key, spool and undo journal
    #[arg(long, env = "HOPLAB_STATE_DIR", default_value_os_t = default_state_dir())]
    pub state_dir: PathBuf,

    /// More files and folders that users' programs may not read
    #[arg(long, value_name = "PATH")]
    hide: Vec<PathBuf>,

    /// This node shares its machine with others: count only its own processes as its CPU time
    #[arg(long)]
    pub r#virtual: bool,
}

pub fn default_state_dir() -> PathBuf {
    let system = PathBuf::from("/var/lib/hoplab-agent");
    let writable = |path: &Path| access(path, AccessFlags::W_OK).is_ok();
    match std::env::var_os("HOME") {
        Some(home) if !writable(&system) && !writable(Path::new("/var/lib")) => {
            Path::new(&home).join(".local/state/hoplab-agent")
        }
        _ => system,
    }
}

impl Config {
    pub fn controllers(&self) -> Vec<Endpoint> {
        self.controllers.concat()
    }

    pub fn name(&self) -> Result<String> {
        match &self.name {
            Some(name) => Ok(name.clone()),
            None => Ok(nix::sys::utsname::uname()?.nodename().to_string_lossy().into_owned()),
        }
    }

    pub fn secrets(&self) -> Vec<PathBuf> {
        let named = self.hide.iter().chain(&self.token_file).chain([&self.state_dir]);
        named.filter_map(|path| path.canonicalize().ok()).collect()
    }

    pub fn enrolment_mark(&self) -> PathBuf {
        self.state_dir.join(ENROLMENT_MARK)
    }

    pub fn token(&self) -> Result<Option<Token>> {
        let Some(path) = &self.token_file else { return Ok(None) };
        // A service may go on naming the file after it has been taken away.
        if !path.exists() && self.enrolment_mark().exists() {
            return Ok(None);
        }
        Token::read(path).map(Some)
    }
}

/// A socket's path may have commas of its own.
fn controllers(text: &str) -> Result<Endpoints> {
    match text.starts_with("unix:") {
        true => Ok(vec![text.parse()?]),
        false => text.split(',').map(str::parse).collect(),
    }
}

fn label(text: &str) -> Result<(String, String)> {
    let (key, value) = text.split_once('=').context("write it as KEY=VALUE")?;
    Ok((key.trim().to_owned(), value.trim().to_owned()))
}
