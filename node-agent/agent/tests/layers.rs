//! A top-level module of the agent uses only those below it, so there is no circle among them.

use std::fs;
use std::path::{Path, PathBuf};

/// From the bottom up. `wire` is a crate of its own.
const LAYERS: [&str; 16] = [
    "wire", "sys", "host", "control", "results", "sensors", "sandbox", "radio", "datapath",
    "barrier", "setup", "session", "tasks", "trial", "daemon", "cli",
];

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect()
}

/// The top-level modules that a source file names.
fn modules_used(source: &str) -> Vec<&str> {
    fn first_word(path: &str) -> &str {
        path.trim_start().split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap()
    }
    let after_each = source.split("crate::").skip(1);
    let paths = after_each.flat_map(|rest| match rest.strip_prefix('{') {
        Some(group) => group.split_once('}').unwrap().0.split(',').collect(),
        None => vec![rest],
    });
    paths.map(first_word).filter(|word| !word.is_empty()).collect()
}

#[test]
fn no_module_uses_one_above_it() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let level = |name: &str| LAYERS.iter().position(|&layer| layer == name);
    for file in files_in(&root).iter().filter(|file| **file != root.join("main.rs")) {
        let path = file.strip_prefix(&root).unwrap();
        let own = level(path.iter().next().unwrap().to_str().unwrap());
        assert!(own.is_some(), "{} is in none of LAYERS", path.display());
        let source = fs::read_to_string(file).unwrap();
        for used in modules_used(&source) {
            assert!(
                level(used).is_some_and(|at| Some(at) <= own),
                "{} uses {used}",
                path.display()
            );
        }
        // Enough `super::` would reach the root unseen.
        let to_root = "super::".repeat(path.iter().count() - usize::from(path.ends_with("mod.rs")));
        let outside_tests = source.split("#[cfg(test)]").next().unwrap();
        assert!(!outside_tests.contains(&to_root), "{} needs `crate::`", path.display());
    }
}

#[test]
fn every_form_of_path_is_seen() {
    let source = "use crate::{radio, tasks::X};\nuse crate::host::{a, b};\ncrate::trial::f();";
    assert_eq!(modules_used(source), ["radio", "tasks", "host", "trial"]);
}
