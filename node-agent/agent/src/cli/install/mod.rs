//! `hoplab-agent install`: makes this machine a node that starts by itself, and enrols it.

mod changes;
mod radios;
mod service;
mod settings;
mod systemd;
mod termux;

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use crate::control::Token;
use crate::daemon::config::{CONTROLLER_PIN, ENROLMENT_MARK};
use crate::host::checks::on_phone;
use crate::host::process;
use crate::sys::atomic_file;
use changes::Changes;
use service::Service;
use settings::{Settings, TOKEN_FILE};

const PATIENCE: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    settings: Settings,

    /// The Wi-Fi country, as in DE. A Raspberry Pi needs one
    #[arg(long, value_parser = radios::country)]
    country: Option<String>,

    /// Keep the settings of an earlier installation that are not given again
    #[arg(long)]
    keep: bool,

    /// Restart the agent even if nothing has changed, so that it repeats its checks
    #[arg(long)]
    restart: bool,

    /// Do not start the agent
    #[arg(long)]
    no_start: bool,

    /// Only say what would be done
    #[arg(long)]
    dry_run: bool,
}

pub fn run(options: Options) -> Result<()> {
    let mut service = service(&options)?;
    let token =
        options.settings.get(TOKEN_FILE).map(|path| Token::read(Path::new(path))).transpose()?;
    let earlier = service.settings();
    let mut settings = if options.keep { earlier.clone() } else { Settings::default() };
    settings.0.extend(options.settings.0);
    if on_phone() {
        settings.0.entry("HOPLAB_LABELS".to_owned()).or_insert("kind=phone".to_owned());
    }
    let settings = settings.complete()?;
    let folder = settings.state_dir();
    let (mark, lent) = (folder.join(ENROLMENT_MARK), folder.join("enrol.token"));
    ensure!(
        token.is_some() || mark.exists(),
        "this node is not enrolled; give it a token with --token-file"
    );

    let mut changes = Changes { dry_run: options.dry_run, any: options.restart };
    if !folder.exists() {
        changes
            .make(&format!("make {}", folder.display()), || atomic_file::create_folder(&folder))?;
    }
    changes.write(&service.program(), &fs::read(process::AGENT)?, 0o755)?;
    if !on_phone() {
        let bluetooth = settings.get("HOPLAB_BLUETOOTH") != Some("none");
        radios::turn_on(&mut changes, options.country.as_deref(), bluetooth)?;
    }
    service.write(&mut changes, &settings)?;
    if let Some(token) = &token {
        changes.write(&lent, token.text.as_bytes(), 0o600)?;
    }
    if options.no_start || (token.is_none() && !changes.any && service.is_current(&settings)) {
        return Ok(());
    }
    let last_welcome = || fs::metadata(&mark).and_then(|mark| mark.modified()).ok();
    let before = last_welcome();
    let pin = atomic_file::read_if_present(&folder.join(CONTROLLER_PIN))?;
    changes.make("start the agent", || service.restart(&settings))?;
    if token.is_none() || options.dry_run {
        return Ok(());
    }
    let deadline = Instant::now() + PATIENCE;
    while last_welcome() == before && !service.has_ended() && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(200));
    }
    fs::remove_file(&lent)?;
    if last_welcome() == before {
        let log = service.log(&settings);
        service.stop(&settings)?;
        // A mistake in the new settings must not cost a working node its place in the lab.
        if let Some(pin) = pin.filter(|_| before.is_some() && !earlier.0.is_empty()) {
            atomic_file::write(&folder.join(CONTROLLER_PIN), &pin)?;
            service.write(&mut changes, &earlier)?;
            changes.make("start the agent as it was", || service.restart(&earlier))?;
        }
        bail!(
            "the node did not enrol. Its agent said: {}",
            log.lines().last().unwrap_or("nothing")
        );
    }
    println!("done: enrol as {}", settings.get("HOPLAB_NODE_NAME").context("no name")?);
    Ok(())
}

fn service(options: &Options) -> Result<Box<dyn Service>> {
    if on_phone() {
        return Ok(Box::new(termux::Termux::find()?));
    }
    ensure!(nix::unistd::geteuid().is_root() || options.dry_run, "run this with sudo");
    ensure!(
        Path::new("/run/systemd/system").exists() || options.no_start,
        "this machine does not run systemd; start `hoplab-agent run` in its own way"
    );
    Ok(Box::new(systemd::Systemd))
}
