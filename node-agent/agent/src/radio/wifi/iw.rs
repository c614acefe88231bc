//! What iw says about a Wi-Fi interface.

use std::time::Duration;

use anyhow::Result;

use crate::host::{InterfaceName, process};
use crate::wire::{Cell, Mac, StationUse, WifiUse};

pub fn dev(interface: &InterfaceName, words: &[&str]) -> Result<String> {
    process::run("iw", &[&["dev", interface.as_str()], words].concat(), "")
}

/// The rest of the first line that starts with `key`.
fn value<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    text.lines().find_map(|line| Some(line.trim_start().strip_prefix(key)?.trim()))
}

fn number<T: std::str::FromStr>(text: &str, key: &str) -> Option<T> {
    let word = value(text, key)?.split_whitespace().next()?;
    // Rust would also read "inf" and "nan".
    word.parse().ok().filter(|_| !word.contains(char::is_alphabetic))
}

pub fn cell(interface: &InterfaceName) -> Result<Cell> {
    let ask = |words: &[&str]| dev(interface, words).unwrap_or_default();
    Ok(parse_cell(&dev(interface, &["info"])?, &ask(&["link"]), &ask(&["get", "power_save"])))
}

fn parse_cell(info: &str, link: &str, power_save: &str) -> Cell {
    let mode = value(info, "type ").unwrap_or("unknown").to_owned();
    let joined = value(link, "Joined IBSS ").or(value(link, "Connected to "));
    let bssid = joined.and_then(|rest| rest.split(' ').next());
    let channel = value(info, "channel ").and_then(|rest| rest.split(['(', ' ']).nth(2));
    Cell {
        id: bssid.or(value(info, "meshid ")).map(str::to_owned),
        mode,
        megahertz: channel.and_then(|megahertz| megahertz.parse().ok()),
        width: value(info, "channel ").and_then(width),
        tx_power_dbm: number(info, "txpower "),
        power_save: value(power_save, "Power save:").map(|state| state == "on"),
        driver: None,
        quirks: None,
    }
}

fn width(channel: &str) -> Option<String> {
    Some(match channel.split_once("width: ")?.1.split(',').next()? {
        "20 MHz (no HT)" => "noht".to_owned(),
        "20 MHz" => "ht20".to_owned(),
        "40 MHz" => "ht40".to_owned(),
        other => other.replace(' ', ""),
    })
}

pub fn phy(interface: &InterfaceName) -> Result<String> {
    Ok(format!("phy#{}", value(&dev(interface, &["info"])?, "wiphy ").unwrap_or_default()))
}

pub fn supported_modes(interface: &InterfaceName) -> Result<Vec<String>> {
    let info = process::run("iw", &[&phy(interface)?, "info"], "")?;
    let listed = info.lines().skip_while(|line| !line.contains("Supported interface modes:"));
    Ok(listed.skip(1).map_while(|line| line.trim().strip_prefix("* ")).map(str::to_owned).collect())
}

/// The ids of the P2P devices on the interface's radio.
pub fn p2p_devices(interface: &InterfaceName) -> Result<Vec<String>> {
    Ok(parse_p2p_devices(&process::run("iw", &["dev"], "")?, &phy(interface)?))
}

fn parse_p2p_devices(listing: &str, phy: &str) -> Vec<String> {
    let lines = listing.lines().skip_while(|line| *line != phy).skip(1);
    let (mut id, mut found) = (None, Vec::new());
    for line in lines.take_while(|line| !line.starts_with("phy#")) {
        id = value(line, "wdev ").or(id);
        found.extend(id.filter(|_| line.trim() == "type P2P-device").map(str::to_owned));
    }
    found
}

/// The BSSIDs of the cells with this name that were heard within `age`, lowest first.
pub fn cells_named(interface: &InterfaceName, name: &str, age: Duration) -> Vec<Mac> {
    parse_scan(&dev(interface, &["scan", "dump"]).unwrap_or_default(), name, age)
}

fn parse_scan(dump: &str, name: &str, age: Duration) -> Vec<Mac> {
    let cell = |block: &str| {
        let bssid = Mac::try_from(block.get(..17)?.to_owned()).ok()?;
        let seen = block.lines().find(|line| line.ends_with(" ms ago"))?;
        let is_fresh = number::<u128>(seen, "last seen:")? <= age.as_millis();
        (is_fresh && value(block, "SSID:") == Some(name)).then_some(bssid)
    };
    let mut found: Vec<_> = format!("\n{dump}").split("\nBSS ").filter_map(cell).collect();
    found.sort();
    found
}

/// Those that data can be sent to.
pub fn stations(interface: &InterfaceName) -> Result<Vec<StationUse>> {
    Ok(parse_stations(&dev(interface, &["station", "dump"])?))
}

fn parse_stations(dump: &str) -> Vec<StationUse> {
    let station = |block: &str| {
        let mac = Mac::try_from(block.get(..17)?.to_owned()).ok()?;
        value(block, "mesh plink:").is_none_or(|state| state == "ESTAB").then(|| StationUse {
            mac,
            // A driver that has no reading gives 0.
            signal_dbm: number(block, "signal:").filter(|&dbm| dbm < 0.0),
            bitrate_bps: number(block, "tx bitrate:").map(|megabits: f64| megabits * 1e6),
            packets: number(block, "tx packets:"),
            retries: number(block, "tx retries:"),
            failed: number(block, "tx failed:"),
        })
    };
    dump.split("Station ").filter_map(station).collect()
}

/// Totals since the interface joined.
pub fn usage(interface: &InterfaceName) -> Result<WifiUse> {
    let survey = dev(interface, &["survey", "dump"]).unwrap_or_default();
    let (active_ms, busy_ms) = parse_survey(&survey);
    Ok(WifiUse { stations: stations(interface)?, active_ms, busy_ms })
}

fn parse_survey(dump: &str) -> (Option<u64>, Option<u64>) {
    let block = dump.split("Survey data").find(|block| block.contains("[in use]")).unwrap_or("");
    (number(block, "channel active time:"), number(block, "channel busy time:"))
}

/// Counters become what was added since `before`, or `None` if they were reset in between.
pub fn since(before: &WifiUse, mut now: WifiUse) -> WifiUse {
    let growth = |now: Option<u64>, then: Option<u64>| now?.checked_sub(then?);
    for station in &mut now.stations {
        let then = before.stations.iter().find(|then| then.mac == station.mac);
        station.packets = growth(station.packets, then.and_then(|then| then.packets));
        station.retries = growth(station.retries, then.and_then(|then| then.retries));
        station.failed = growth(station.failed, then.and_then(|then| then.failed));
    }
    now.active_ms = growth(now.active_ms, before.active_ms);
    now.busy_ms = growth(now.busy_ms, before.busy_ms);
    now
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const STATIONS: &str = "Station 02:00:00:00:01:00 (on wlan0)\n\ttx packets:\t40\n\
        \ttx failed:\t2\n\tsignal:  \t-47 [-47, -51] dBm\n\tsignal avg:\t-60 dBm\n\
        \ttx bitrate:\t72.2 MBit/s MCS 7 short GI\n\
        Station 02:00:00:00:02:00 (on wlan0)\n\tmesh plink:\tOPN_SNT\n";

    #[test]
    fn what_a_driver_leaves_out_is_not_zero() {
        let [station] = &parse_stations(STATIONS)[..] else { panic!("one peer is not linked yet") };
        assert_eq!((station.signal_dbm, station.bitrate_bps), (Some(-47.0), Some(72.2e6)));
        assert_eq!((station.packets, station.retries, station.failed), (Some(40), None, Some(2)));
    }

    #[test]
    fn only_the_channel_in_use_counts_and_a_reset_counter_gives_nothing() {
        let dump = "Survey data from wlan0\n\tfrequency:\t2412 MHz\n\tchannel busy time:\t1 ms\n\
            Survey data from wlan0\n\tfrequency:\t2437 MHz [in use]\n\
            \tchannel active time:\t900 ms\n\tchannel busy time:\t300 ms\n";
        assert_eq!(parse_survey(dump), (Some(900), Some(300)));
        let at = |active, busy| WifiUse {
            stations: vec![],
            active_ms: Some(active),
            busy_ms: Some(busy),
        };
        let used = since(&at(900, 300), at(1000, 20));
        assert_eq!((used.active_ms, used.busy_ms), (Some(100), None));
    }

    #[test]
    fn only_this_radios_p2p_device_is_named() {
        let listing = "phy#1\n\tUnnamed/non-netdev interface\n\t\twdev 0x100000002\n\t\ttype P2P-device\n\
            phy#0\n\tUnnamed/non-netdev interface\n\t\twdev 0x2\n\t\ttype P2P-device\n\
            \tInterface wlan0\n\t\twdev 0x1\n\t\ttype managed\n";
        assert_eq!(parse_p2p_devices(listing, "phy#0"), ["0x2"]);
    }

    #[test]
    fn only_a_cell_of_that_name_that_was_heard_just_now_is_joined() {
        let entry = |last: u8, ms: u32, name: &str| {
            format!(
                "BSS 02:00:00:00:00:0{last}(on wlan0)\n\tlast seen: 71.5s [boottime]\n\
                \tlast seen: {ms} ms ago\n\tSSID: {name}\n\tBSS Load:\n"
            )
        };
        let dump = [entry(1, 9000, "ours"), entry(2, 10, "ours2"), entry(3, 10, "ours")].concat();
        assert_eq!(parse_scan(&dump, "ours", Duration::from_secs(1)), [Mac([2, 0, 0, 0, 0, 3])]);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(80211),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_networks_name_changes_nothing_and_no_text_gives_a_figure_that_json_lacks(
            name in "[ -~]{0,32}",
            junk in "(nan|inf|-|é|[0-9]{1,3}| |\n){0,4}",
        ) {
            let info = format!("Interface wlan0\n\tssid {name}\n\ttype IBSS\n\
                \tchannel 6 (2437 MHz), width: 20 MHz\n\ttxpower 20.00 dBm\n");
            let link = format!("Joined IBSS 02:00:00:00:00:07 (on wlan0)\n\tSSID: {name}\n");
            let cell = parse_cell(&info, &link, "Power save: off\n");
            prop_assert_eq!(cell, Cell {
                mode: "IBSS".into(),
                id: Some("02:00:00:00:00:07".into()),
                megahertz: Some(2437),
                width: Some("ht20".into()),
                tx_power_dbm: Some(20.0),
                power_save: Some(false),
                driver: None,
                quirks: None,
            });
            for station in parse_stations(&STATIONS.replace("72.2", &junk)) {
                prop_assert!(station.bitrate_bps.is_none_or(f64::is_finite));
            }
        }
    }
}
