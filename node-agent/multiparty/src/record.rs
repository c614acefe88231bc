//! What one party sent, computed and ended up with.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::{Label, Party};

#[derive(Debug, Default, Serialize)]
pub struct Record {
    pub sent: Vec<Sent>,
    pub operations: BTreeMap<&'static str, u64>,
    /// CPU time in those operations, at an emulated device's speed if there is one.
    pub computing_ns: u64,
    /// The emulated part of that, and by how much the node fell behind it.
    pub device_ns: u64,
    pub late_ns: u64,
    /// Moments on the shared clock.
    pub marks: BTreeMap<&'static str, u64>,
    pub digests: BTreeMap<&'static str, String>,
    /// The last step for which it has every other party's signature.
    pub holds: Option<u16>,
    /// Why it turned an attempt down.
    pub refused: Option<&'static str>,
    /// If it is kept: each turn, after `computing_ns` at that time.
    pub course: Option<Vec<(u64, Turn)>>,
}

#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum Turn {
    Sent { label: Label },
    Received { from: Party, label: Label },
    Marked { moment: &'static str },
}

#[derive(Debug, Serialize)]
pub struct Sent {
    pub class: &'static str,
    /// `None` for messages to several.
    pub to: Option<Party>,
    pub count: u64,
    pub bytes: u64,
    pub tag_bytes: u64,
}

impl Record {
    pub(crate) fn note(&mut self, turn: Turn) {
        if let Some(course) = &mut self.course {
            course.push((self.computing_ns, turn));
        }
    }

    pub(crate) fn count(&mut self, class: &'static str, to: &[Party], bytes: usize, tags: usize) {
        let to = to.first().copied().filter(|_| to.len() == 1);
        let known = self.sent.iter().position(|sent| (sent.class, sent.to) == (class, to));
        let place = known.unwrap_or_else(|| {
            self.sent.push(Sent { class, to, count: 0, bytes: 0, tag_bytes: 0 });
            self.sent.len() - 1
        });
        let sent = &mut self.sent[place];
        sent.count += 1;
        sent.bytes += bytes as u64;
        sent.tag_bytes += tags as u64;
    }
}
