//! Finds another program's rule that stops the kernel from forwarding, such as Docker's.

use super::checks::{Finding, filter, lack};
use super::filter::EXPERIMENT_ADDRESSES;
use super::inventory::content;
use super::process;

#[derive(Debug, PartialEq)]
struct Obstacle {
    rule: String,
    fix: String,
}

pub fn forwarding() -> Finding {
    filter()?;
    let rules = process::run("nft", &["--terse", "list", "ruleset"], "").unwrap_or_default();
    match in_nftables(&rules).or_else(in_legacy_iptables) {
        Some(Obstacle { rule, fix }) => lack(format!("{rule} stops forwarded packets"), &fix),
        None => Ok("no firewall rule stops all forwarded packets".to_owned()),
    }
}

fn iptables_fix(program: &str, rules: &str) -> String {
    let chain = if rules.contains("DOCKER-USER") { "DOCKER-USER" } else { "FORWARD" };
    format!("sudo {program} -I {chain} -d {EXPERIMENT_ADDRESSES} -j ACCEPT")
}

fn lets_experiments_pass(rules: &str) -> bool {
    let accepts = |line: &str| line.to_lowercase().ends_with("accept");
    rules.lines().any(|line| line.contains(EXPERIMENT_ADDRESSES) && accepts(line))
}

/// A policy, or a rule without a condition.
fn stops_all(line: &str) -> bool {
    let is_count =
        |word: &&str| ["counter", "packets", "bytes"].contains(word) || word.parse::<u64>().is_ok();
    let verdict = line.split_whitespace().find(|word| !is_count(word));
    line.contains("policy drop") || matches!(verdict, Some("drop" | "reject"))
}

fn in_nftables(ruleset: &str) -> Option<Obstacle> {
    let tables = format!("\n{ruleset}");
    let tables = tables.split("\ntable ").filter(|table| !lets_experiments_pass(table));
    tables.filter(|table| table.starts_with("ip ") || table.starts_with("inet ")).find_map(|table| {
        let mut chains = table.split("\n\tchain ").filter(|chain| chain.contains(" hook forward "));
        let (chain, line) = chains.find_map(|chain| Some((chain, chain.lines().find(|l| stops_all(l))?)))?;
        let (table_name, chain_name) = (table.split(" {").next()?, chain.split(" {").next()?);
        let what = if line.contains("policy drop") { "policy drop" } else { line.trim() };
        let owner = if table.contains("chain DOCKER-USER") { "Docker's " } else { "" };
        Some(Obstacle {
            rule: format!("{owner}`{what}` in chain {chain_name} of nftables table {table_name}"),
            fix: match (table_name, chain_name) {
                ("ip filter", "FORWARD") => iptables_fix("iptables", table),
                _ => format!(
                    "sudo nft insert rule {table_name} {chain_name} ip daddr {EXPERIMENT_ADDRESSES} accept"
                ),
            },
        })
    })
}

fn in_legacy_iptables() -> Option<Obstacle> {
    // Listing the rules would load the module.
    content("/proc/net/ip_tables_names")?.lines().find(|name| *name == "filter")?;
    let rules = process::run("iptables-legacy-save", &["-t", "filter"], "").ok()?;
    (rules.contains("\n:FORWARD DROP") && !lets_experiments_pass(&rules)).then(|| Obstacle {
        rule: "the policy DROP of iptables-legacy's chain FORWARD".to_owned(),
        fix: iptables_fix("iptables-legacy", &rules),
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn table(name: &str, hook: &str, policy: &str, rule: &str) -> String {
        format!(
            "table {name} {{\n\tchain c {{\n\t\ttype filter hook {hook} priority filter; \
            policy {policy};\n\t\t{rule}\n\t}}\n}}\n"
        )
    }

    #[test]
    fn a_last_rule_that_rejects_is_named_with_its_place() {
        let rules = table("inet wall", "forward", "accept", "reject with icmpx admin-prohibited");
        let Obstacle { rule, fix } = in_nftables(&rules).unwrap();
        assert_eq!(
            rule,
            "`reject with icmpx admin-prohibited` in chain c of nftables table inet wall"
        );
        assert_eq!(fix, "sudo nft insert rule inet wall c ip daddr 198.18.0.0/15 accept");
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn only_what_stops_all_forwarded_ipv4_counts(
            tables in prop::collection::vec(
                ("ip|inet|ip6", "forward|input", "accept|drop", 0..4usize),
                0..4,
            ),
        ) {
            let rules = ["", "counter packets 3 bytes 9 drop", "udp dport 7 drop", "ip daddr 198.18.0.0/15 accept"];
            let text: String = tables
                .iter()
                .map(|(family, hook, policy, rule)| table(&format!("{family} t"), hook, policy, rules[*rule]))
                .collect();
            let stops = tables.iter().any(|(family, hook, policy, rule)| {
                family != "ip6" && hook == "forward" && *rule != 3 && (policy == "drop" || *rule == 1)
            });
            prop_assert_eq!(in_nftables(&text).is_some(), stops);
        }
    }
}
