//! Remembers which sequence numbers a session has used.

const WINDOW: usize = 1024;

/// Keeps the latest number per residue. There is no front edge that one number could push
/// forward, so a forged number on an unsigned packet blocks one slot and not the whole session.
pub struct Seen(Box<[Option<u64>; WINDOW]>);

impl Default for Seen {
    fn default() -> Self {
        Self(Box::new([None; WINDOW]))
    }
}

impl Seen {
    /// False if the number was marked, or so old that a later one has taken its slot.
    pub fn is_fresh(&self, sequence: u64) -> bool {
        self.0[slot(sequence)].is_none_or(|latest| sequence > latest)
    }

    pub fn mark(&mut self, sequence: u64) {
        self.0[slot(sequence)] = Some(sequence);
    }
}

fn slot(sequence: u64) -> usize {
    (sequence % WINDOW as u64) as usize
}
