//! iwd cannot be asked to let go of an interface, so the agent must not take one from it.

use crate::host::InterfaceName;

#[cfg(target_os = "linux")]
pub fn holds(interface: &InterfaceName) -> bool {
    use dbus::arg::prop_cast;
    use dbus::blocking::stdintf::org_freedesktop_dbus::ObjectManager;

    const IWD: &str = "net.connman.iwd";
    let ask = || {
        let (bus, patience) =
            (dbus::blocking::Connection::new_system()?, std::time::Duration::from_secs(5));
        // By its unique name, since a call to the well-known one would start it.
        let names = bus.with_proxy("org.freedesktop.DBus", "/", patience);
        let (owner,): (String,) =
            names.method_call("org.freedesktop.DBus", "GetNameOwner", (IWD,))?;
        bus.with_proxy(owner, "/", patience).get_managed_objects()
    };
    let objects = ask().unwrap_or_default();
    let devices = objects.values().filter_map(|object| object.get("net.connman.iwd.Device"));
    devices
        .filter_map(|device| prop_cast::<String>(device, "Name"))
        .any(|name| name == interface.as_str())
}

#[cfg(not(target_os = "linux"))]
pub fn holds(_: &InterfaceName) -> bool {
    false
}

pub const FIX: &str = "run `sudo systemctl disable --now iwd`, and let wpa_supplicant look after it \
    (in NetworkManager: wifi.backend=wpa_supplicant)";
