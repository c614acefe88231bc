//! The agent as a systemd service. Ansible and the join command both get this unit.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::changes::Changes;
use super::service::Service;
use super::settings::Settings;
use crate::host::process;

const NAME: &str = "hoplab-agent";
const UNIT: &str = "/etc/systemd/system/hoplab-agent.service";

pub struct Systemd;

fn systemctl(words: &[&str]) -> Result<String> {
    process::run("systemctl", words, "")
}

fn property(name: &str) -> String {
    systemctl(&["show", "--value", "--property", name, NAME]).unwrap_or_default().trim().to_owned()
}

/// Without control characters, a JSON string is also one of systemd's.
fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string().replace('%', "%%")
}

fn unit(settings: &Settings) -> String {
    let variables =
        settings.0.iter().map(|(variable, value)| quoted(&format!("{variable}={value}")));
    let mut lines: Vec<_> = variables.map(|pair| format!("Environment={pair}")).collect();
    lines.push(format!("ReadWritePaths={}", quoted(&settings.state_dir().to_string_lossy())));
    if settings.get("HOPLAB_ALLOW").is_some() {
        lines.push("# To run users' programs as nobody, and to end them.".to_owned());
        lines.push("CapabilityBoundingSet=CAP_SETUID CAP_SETGID CAP_KILL".to_owned());
    }
    // Programs need these for a /tmp and a /dev/shm of their own.
    let namespaces = if settings.get("HOPLAB_ALLOW").is_some() { "user mnt" } else { "yes" };
    include_str!("hoplab-agent.service")
        .replace("{namespaces}", namespaces)
        .replace("{settings}", &lines.join("\n"))
}

fn settings_in(unit: &str) -> Settings {
    let setting = |line: &str| {
        let pair: String =
            serde_json::from_str(&line.strip_prefix("Environment=")?.replace("%%", "%")).ok()?;
        pair.split_once('=').map(|(variable, value)| (variable.to_owned(), value.to_owned()))
    };
    Settings(unit.lines().filter_map(setting).collect())
}

impl Service for Systemd {
    fn program(&self) -> PathBuf {
        "/usr/local/bin/hoplab-agent".into()
    }

    fn settings(&self) -> Settings {
        settings_in(&std::fs::read_to_string(UNIT).unwrap_or_default())
    }

    fn write(&self, changes: &mut Changes, settings: &Settings) -> Result<()> {
        changes.write(Path::new(UNIT), unit(settings).as_bytes(), 0o644).map(drop)
    }

    fn is_current(&self, _: &Settings) -> bool {
        self.is_run_by(&property("MainPID"))
            && property("UnitFileState") == "enabled"
            && property("NeedDaemonReload") == "no"
    }

    fn restart(&mut self, _: &Settings) -> Result<()> {
        systemctl(&["daemon-reload"])?;
        systemctl(&["enable", NAME])?;
        systemctl(&["restart", NAME]).map(drop)
    }

    fn has_ended(&mut self) -> bool {
        property("SubState") == "auto-restart"
    }

    fn stop(&mut self, _: &Settings) -> Result<()> {
        systemctl(&["disable", "--now", NAME]).map(drop)
    }

    fn log(&self, _: &Settings) -> String {
        let own = ["--identifier", NAME, "--lines=3", "--output=cat", "--no-pager"];
        process::run("journalctl", &own, "").unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn any_label_is_read_back_from_the_unit(label in "[ -~é📡%]{0,20}") {
            let settings = Settings([("HOPLAB_LABELS".to_owned(), label)].into());
            prop_assert_eq!(settings_in(&unit(&settings)), settings);
        }
    }
}
