//! Answers BlueZ's questions while links are made. Otherwise a desktop would ask for a click.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use dbus::Message;
use dbus::blocking::Connection;
use dbus::channel::{MatchingReceiver, Sender};
use dbus::message::MatchRule;

use crate::sys::cancel::{Service, Wake};

const PATH: &str = "/hoplab/pairing";
const MANAGER: &str = "org.bluez.AgentManager1";

/// Says yes to these devices and no to all others. When it is dropped, BlueZ turns to the agent
/// that it had before.
pub fn accept_only(devices: Vec<String>) -> Result<Service<()>> {
    // A connection of its own, since a relay is asked while it waits for its own call.
    let bus = Connection::new_system().context("cannot reach BlueZ")?;
    let answer = move |call: Message, bus: &Connection| {
        let is_ours =
            call.get1::<dbus::Path>().is_none_or(|path| devices.contains(&path.to_string()));
        let refusal = || call.error(&"org.bluez.Error.Rejected".into(), c"not a node of this run");
        let _ = bus.send(if is_ours { call.method_return() } else { refusal() });
        true
    };
    bus.start_receive(MatchRule::new_method_call().with_path(PATH), Box::new(answer));
    let manager = bus.with_proxy("org.bluez", "/org/bluez", Duration::from_secs(20));
    let path = dbus::Path::from(PATH);
    manager.method_call::<(), _, _, _>(MANAGER, "RegisterAgent", (&path, "NoInputNoOutput"))?;
    manager.method_call::<(), _, _, _>(MANAGER, "RequestDefaultAgent", (&path,))?;
    Service::spawn("pairing", move |stop| {
        while stop.wait(None, Some(Instant::now()))? != Wake::Raised {
            bus.process(Duration::from_millis(100))?;
        }
        Ok(())
    })
}
