//! Why the node cannot take a trial now, and the attempts to restore it while it is idle.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::watch;

use crate::daemon::lease::Progress;
use crate::host::disk::StateDisk;
use crate::setup::node::Node;
use crate::setup::undo;

const FIRST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

pub struct Fitness {
    node: Arc<Node>,
    disk: StateDisk,
    problem: watch::Sender<Option<String>>,
    /// When to restore again, and the pause that led there.
    retry: Option<(Instant, Duration)>,
    /// Until `Progress::Retried`. A lease must wait, or its changes would be undone.
    pub is_restoring: bool,
}

impl Fitness {
    pub fn new(node: Arc<Node>) -> Self {
        let (disk, problem) = (StateDisk::new(node.journal.folder()), watch::Sender::new(None));
        let mut fitness = Self { node, disk, problem, retry: None, is_restoring: false };
        fitness.check();
        fitness
    }

    /// Of the last check.
    pub fn subscribe(&self) -> watch::Receiver<Option<String>> {
        self.problem.subscribe()
    }

    /// The problem, with its remedy.
    pub fn check(&mut self) -> Option<String> {
        let problem = self.disk.problem().or_else(|| self.pending());
        if self.problem.send_replace(problem.clone()) != problem {
            match &problem {
                Some(problem) => tracing::warn!("this node takes no trial: {problem}"),
                None => tracing::info!("this node takes trials again"),
            }
        }
        problem
    }

    /// Call only while there is no lease.
    pub fn retry_if_due(&mut self, progress: &UnboundedSender<Progress>) {
        let now = Instant::now();
        if self.pending().is_none() {
            self.retry = None;
            return;
        }
        let (due, pause) = *self.retry.get_or_insert((now + FIRST_PAUSE, FIRST_PAUSE));
        if now < due || self.is_restoring {
            return;
        }
        let pause = LONGEST_PAUSE.min(pause * 3 / 2);
        (self.retry, self.is_restoring) = (Some((now + pause, pause)), true);
        let (node, progress) = (self.node.clone(), progress.clone());
        tokio::task::spawn_blocking(move || {
            let _ = node.journals().map(undo::restore);
            let _ = progress.send(Progress::Retried);
        });
    }

    fn pending(&self) -> Option<String> {
        self.node.journals().iter().rev().find_map(|journal| journal.pending())
    }
}
