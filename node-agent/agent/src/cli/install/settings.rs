//! A service's settings: the flags of `run`, as the environment variables that stand for them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{ArgMatches, Args, Command, FromArgMatches};

use crate::daemon::config::{Config, default_state_dir};
use crate::host::checks::on_phone;
use crate::host::{InterfaceName, process};

/// Every freshly flashed card or installed system has one of these.
const STOCK_NAMES: [&str; 4] = ["raspberrypi", "debian", "ubuntu", "localhost"];
pub const TOKEN_FILE: &str = "HOPLAB_TOKEN_FILE";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings(pub BTreeMap<String, String>);

impl Args for Settings {
    fn augment_args(command: Command) -> Command {
        Config::augment_args(command).mut_args(|flag| flag.required(false))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Settings {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut settings = Self::default();
        settings.update_from_arg_matches(matches).map(|()| settings)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        for flag in Config::augment_args(Command::new("run")).get_arguments() {
            let id = flag.get_id().as_str();
            if matches.value_source(id).is_none_or(|source| source == ValueSource::DefaultValue) {
                continue;
            }
            let values = matches.get_raw(id).into_iter().flatten().map(|raw| raw.to_string_lossy());
            let text = Vec::from_iter(values).join(",");
            let Some(variable) = flag.get_env().filter(|_| !text.contains(char::is_control)) else {
                let message =
                    format!("a service cannot take --{} {text:?}", flag.get_long().unwrap_or(id));
                return Err(clap::Error::raw(ErrorKind::InvalidValue, message));
            };
            self.0.insert(variable.to_string_lossy().into_owned(), text);
        }
        Ok(())
    }
}

impl Settings {
    pub fn get(&self, variable: &str) -> Option<&str> {
        self.0.get(variable).map(String::as_str)
    }

    pub fn state_dir(&self) -> PathBuf {
        self.get("HOPLAB_STATE_DIR").map_or_else(default_state_dir, PathBuf::from)
    }

    /// Gives the same settings however many of the defaults were spelt out.
    pub fn complete(mut self) -> Result<Self> {
        ensure!(self.get("HOPLAB_CONTROLLER").is_some(), "name the controller with --controller");
        let interface = match self.get("HOPLAB_INTERFACE") {
            Some(name) => name.parse()?,
            // Android does not let a process read sysfs.
            None => InterfaceName::first_wifi(Path::new("/sys"))
                .or("wlan0".parse().ok().filter(InterfaceName::exists))
                .context("this machine has no Wi-Fi; name another interface with --interface")?,
        };
        let name = self
            .get("HOPLAB_NODE_NAME")
            .map_or_else(|| own_name(&interface), |name| Ok(name.into()))?;
        let folder = std::path::absolute(self.state_dir())?;
        for (variable, value) in [
            ("HOPLAB_INTERFACE", interface.to_string()),
            ("HOPLAB_NODE_NAME", name),
            ("HOPLAB_STATE_DIR", folder.display().to_string()),
            (TOKEN_FILE, folder.join("enrol.token").display().to_string()),
        ] {
            self.0.insert(variable.to_owned(), value);
        }
        let defaults = [("HOPLAB_METER", "auto"), ("HOPLAB_ONE_RADIO", "false")];
        self.0.retain(|variable, value| !defaults.contains(&(variable, value)));
        Ok(self)
    }
}

fn own_name(interface: &InterfaceName) -> Result<String> {
    if on_phone() {
        let model = process::run("getprop", &["ro.product.model"], "")?;
        let words =
            model.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        return Ok(Vec::from_iter(words).join("-"));
    }
    let host = nix::sys::utsname::uname()?.nodename().to_string_lossy().into_owned();
    Ok(match STOCK_NAMES.contains(&host.as_str()) {
        true => format!("{host}-{}", hex::encode(&interface.show()?.address.0[3..])),
        false => host,
    })
}
