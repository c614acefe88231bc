//! Removes the routing tables, rules and interface that a daemon has made for itself.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Family, InterfaceName, process};

/// For a daemon of layer 2.
pub const MESH_INTERFACE: &str = "hoplab-mesh";
const USUAL_TABLES: [&str; 3] = ["local", "main", "default"];

/// As `ip` lists it.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Rule {
    priority: u32,
    table: Option<String>,
    src: Option<String>,
    dst: Option<String>,
}

#[derive(Deserialize)]
struct Route {
    dst: String,
    table: Option<String>,
}

fn list<Item: for<'a> Deserialize<'a>>(family: Family, what: &[&str]) -> Result<Vec<Item>> {
    let listed = process::run("ip", &[&[family.flag(), "-json"], what].concat(), "")?;
    Ok(serde_json::from_str(&listed)?)
}

pub(super) fn rules(family: Family) -> Result<Vec<Rule>> {
    list(family, &["rule", "show"])
}

fn is_of_experiment(address: &str) -> bool {
    ["198.18.", "198.19.", "2001:2::"].iter().any(|prefix| address.starts_with(prefix))
}

/// `before` are the rules from before the daemon started. Other programs may have added theirs
/// since, so a new rule stays if it leads to routes that are not the experiment's.
pub(super) fn remove(family: Family, before: &[Rule]) -> Result<()> {
    let routes: Vec<Route> = list(family, &["route", "show", "table", "all"])?;
    let is_own = |table: &&str| !USUAL_TABLES.contains(table);
    let mut commands = String::new();
    for route in routes.iter().filter(|route| is_of_experiment(&route.dst)) {
        if let Some(table) = route.table.as_deref().filter(is_own) {
            commands += &format!("route flush {} table {table}\n", route.dst);
        }
    }
    for rule in rules(family)?.iter().filter(|rule| !before.contains(rule)) {
        let is_for_us = [&rule.src, &rule.dst].into_iter().flatten().any(|a| is_of_experiment(a));
        let is_new = |_: &&str| before.iter().all(|older| older.table != rule.table);
        let table = rule.table.as_deref().filter(is_own).filter(is_new);
        let mut held = routes.iter().filter(|route| route.table == rule.table).peekable();
        if let Some(table) = table.filter(|_| is_for_us && held.peek().is_some()) {
            commands += &format!("route flush table {table}\n");
        }
        if is_for_us || (table.is_some() && held.all(|route| is_of_experiment(&route.dst))) {
            let which = rule.table.as_ref().map(|table| format!("table {table}"));
            commands +=
                &format!("rule delete priority {} {}\n", rule.priority, which.unwrap_or_default());
        }
    }
    if MESH_INTERFACE.parse::<InterfaceName>()?.exists() {
        commands += &format!("link delete {MESH_INTERFACE}\n");
    }
    process::run("ip", &[family.flag(), "-batch", "-"], &commands).map(drop)
}
