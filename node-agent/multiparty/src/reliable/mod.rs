//! Whole messages out of datagrams that may be lost, repeated or reordered. No I/O and no clock.
//!
//! A sender keeps what it sent, and follows it with a few short offers. A receiver that lacks the
//! message it waits for asks for the missing pieces. So a broadcast needs no acknowledgments. A
//! receiver that has no offer yet polls now and then, which shows whether the sender is alive.

mod header;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Error, Label, Party};
pub use header::HEADER_LEN;
use header::{Header, Kind};

const MS: u64 = 1_000_000;
pub const PATIENCE: u64 = 20_000 * MS;
/// Pieces leave in bursts that fit a radio's queue, and about as fast as 802.11b carries them.
const BURST: u32 = 32;
const BURST_GAP: u64 = 60 * MS;
/// Each from the one before.
const OFFER_GAPS: [u64; 4] = [20 * MS, 60 * MS, 200 * MS, 600 * MS];
const REPAIR_GAP: u64 = 100 * MS;
const MOST_PIECES: u32 = 4096;

/// What is known of the slowest path between two parties, in nanoseconds. It lengthens the timers,
/// so that nothing is asked for again while it is still under way.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Path {
    /// Of a request and the full datagram that answers it.
    pub round_trip_ns: u64,
    /// How long a full datagram occupies the channel, over all hops.
    pub datagram_ns: u64,
    /// For how long a live party may go unheard, because of delay and loss.
    pub silence_ns: u64,
}

/// For one party, or for several at once.
pub struct Datagram {
    pub to: Vec<Party>,
    pub bytes: Vec<u8>,
}

/// Datagrams, each counted once however many it is for.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Traffic {
    pub pieces: u64,
    /// Pieces that were sent again.
    pub repairs: u64,
    /// Offers, requests and acknowledgments.
    pub signals: u64,
}

struct Outgoing {
    to: Vec<Party>,
    body: Vec<u8>,
    pieces_sent: u32,
    offers_sent: usize,
}

#[derive(Default)]
struct Incoming {
    /// Unknown until a piece or an offer has come.
    count: u32,
    pieces: BTreeMap<u32, Vec<u8>>,
    offered: bool,
    taken: bool,
}

impl Incoming {
    fn is_whole(&self) -> bool {
        self.taken || (self.count > 0 && self.pieces.len() == self.count as usize)
    }
}

struct Awaited {
    from: Party,
    label: Label,
    heard_at: u64,
    ask_at: u64,
}

pub struct ReliableChannel {
    me: Party,
    parties: Party,
    tag: u32,
    /// Bytes of a message in one datagram.
    room: usize,
    path: Path,
    outgoing: Vec<Outgoing>,
    /// By receiver, or `None` for several, and label: the place in `outgoing`.
    sent: BTreeMap<(Option<Party>, Label), usize>,
    /// By place in `outgoing`: its label, and when it next needs something done.
    unfinished: BTreeMap<usize, (Label, u64)>,
    incoming: BTreeMap<(Party, Label), Incoming>,
    awaited: Option<Awaited>,
    /// The party at fault, and whether it fell silent.
    fault: Option<(Party, bool)>,
    pub out: Vec<Datagram>,
    pub traffic: Traffic,
}

impl ReliableChannel {
    pub fn new(me: Party, parties: Party, tag: u32, datagram_len: usize) -> Self {
        let (outgoing, sent, unfinished, incoming, awaited, fault, out, traffic) =
            Default::default();
        let room = datagram_len.saturating_sub(HEADER_LEN).max(1);
        Self {
            me,
            parties,
            tag,
            room,
            path: Path::default(),
            outgoing,
            sent,
            unfinished,
            incoming,
            awaited,
            fault,
            out,
            traffic,
        }
    }

    pub fn over(self, path: Path) -> Self {
        Self { path, ..self }
    }

    pub fn send(&mut self, to: Vec<Party>, label: Label, body: Vec<u8>, now: u64) {
        let only = to.first().copied().filter(|_| to.len() == 1);
        self.sent.insert((only, label), self.outgoing.len());
        self.unfinished.insert(self.outgoing.len(), (label, now));
        self.outgoing.push(Outgoing { to, body, pieces_sent: 0, offers_sent: 0 });
        self.tick(now);
    }

    /// [`Self::take`] gives the message once it is whole.
    pub fn expect(&mut self, from: Party, label: Label, now: u64) {
        let known = self.incoming.entry((from, label)).or_default();
        let overdue = known.offered && !known.is_whole();
        self.awaited = Some(Awaited { from, label, heard_at: now, ask_at: now + self.poll_gap() });
        if overdue {
            self.ask(now);
        }
    }

    pub fn take(&mut self) -> Option<Result<Vec<u8>, Error>> {
        let Awaited { from, label, .. } = *self.awaited.as_ref()?;
        let message = self.incoming.get_mut(&(from, label)).filter(|message| message.is_whole());
        let outcome = match (message, self.fault) {
            (Some(message), _) => {
                message.taken = true;
                Ok(std::mem::take(&mut message.pieces).into_values().flatten().collect())
            }
            (None, Some((party, true))) => Err(Error::Silent(party)),
            (None, Some((party, false))) => Err(Error::Failed(party)),
            (None, None) => return None,
        };
        self.awaited = None;
        Some(outcome)
    }

    /// Tells the others, so that they do not wait.
    pub fn fail(&mut self, party: Party, silent: bool) {
        if self.fault.is_none() {
            self.fault = Some((party, silent));
            let others = (0..self.parties).filter(|&other| other != self.me).collect();
            self.signal(others, Kind::Failed, 0, (party.into(), silent.into()), &[]);
        }
    }

    pub fn receive(&mut self, datagram: &[u8], now: u64) {
        let parsed = Header::parse(datagram);
        let ours = |header: &Header| header.tag == self.tag && header.from < self.parties;
        let Some((header, body)) = parsed.filter(|(h, _)| ours(h) && h.from != self.me) else {
            return;
        };
        let Header { from, label, index, count, .. } = header;
        if let Some(awaited) = self.awaited.as_mut().filter(|awaited| awaited.from == from) {
            awaited.heard_at = now;
        }
        match header.kind {
            Kind::Piece | Kind::SharedPiece | Kind::Offer
                if index < count && count <= MOST_PIECES =>
            {
                self.note(header, body, now);
            }
            Kind::Want => self.repair(header, body),
            Kind::Got => {
                if let Some(place) = self.sent.get(&(Some(from), label)) {
                    self.unfinished.remove(place);
                }
            }
            Kind::Failed if index < self.parties.into() => {
                self.fault.get_or_insert((index as Party, count != 0));
            }
            _ => {}
        }
    }

    /// Does what is due, and returns when to be called again.
    pub fn tick(&mut self, now: u64) -> Option<u64> {
        let due = self.unfinished.iter().filter(|(_, (_, at))| *at <= now);
        for (place, label) in due.map(|(&place, &(label, _))| (place, label)).collect::<Vec<_>>() {
            match self.advance(place, label) {
                Some(gap) => self.unfinished.insert(place, (label, now + gap)),
                None => self.unfinished.remove(&place),
            };
        }
        let patience = PATIENCE.saturating_add(self.path.silence_ns);
        match self.awaited.as_ref().filter(|_| self.fault.is_none()) {
            Some(awaited) if now >= awaited.heard_at + patience => self.fail(awaited.from, true),
            Some(awaited) if now >= awaited.ask_at => self.ask(now),
            _ => {}
        }
        let asking = self.awaited.as_ref().filter(|_| self.fault.is_none()).map(|a| a.ask_at);
        self.unfinished.values().map(|&(_, at)| at).chain(asking).min()
    }

    /// Rarer in a large group, where all may wait for one party.
    fn poll_gap(&self) -> u64 {
        ((1000 + 10 * u64::from(self.parties)) * MS).max(self.path.round_trip_ns)
    }

    fn count(&self, place: usize) -> u32 {
        self.outgoing[place].body.len().div_ceil(self.room).max(1) as u32
    }

    /// Sends the next burst or offer, and returns the time until the one after.
    fn advance(&mut self, place: usize, label: Label) -> Option<u64> {
        let (count, message) = (self.count(place), &mut self.outgoing[place]);
        let (to, first) = (message.to.clone(), message.pieces_sent);
        if first == count {
            message.offers_sent += 1;
            let gap =
                OFFER_GAPS.get(message.offers_sent).map(|&gap| gap.max(self.path.round_trip_ns));
            self.offer(place, label, to);
            return gap;
        }
        let end = count.min(first + BURST);
        message.pieces_sent = end;
        self.traffic.pieces += u64::from(end - first);
        (first..end).for_each(|index| self.piece(place, label, index, to.clone()));
        let on_air = u64::from(BURST) * self.path.datagram_ns;
        Some(if end < count { BURST_GAP.max(on_air) } else { OFFER_GAPS[0] })
    }

    fn offer(&mut self, place: usize, label: Label, to: Vec<Party>) {
        // An offer's body says whether an acknowledgment is wanted.
        let lone = self.outgoing[place].to.len() == 1;
        self.signal(to, Kind::Offer, label, (0, self.count(place)), &[lone.into()]);
    }

    fn piece(&mut self, place: usize, label: Label, index: u32, to: Vec<Party>) {
        let (message, count) = (&self.outgoing[place], self.count(place));
        let kind = if message.to.len() == 1 { Kind::Piece } else { Kind::SharedPiece };
        let body = message.body.chunks(self.room).nth(index as usize).unwrap_or_default();
        let header = Header { tag: self.tag, kind, from: self.me, label, index, count };
        self.out.push(Datagram { to, bytes: header.before(body) });
    }

    fn signal(
        &mut self,
        to: Vec<Party>,
        kind: Kind,
        label: Label,
        (index, count): (u32, u32),
        body: &[u8],
    ) {
        let header = Header { tag: self.tag, kind, from: self.me, label, index, count };
        self.traffic.signals += 1;
        self.out.push(Datagram { to, bytes: header.before(body) });
    }

    /// A piece or an offer.
    fn note(&mut self, header: Header, body: &[u8], now: u64) {
        let Header { from, label, kind, .. } = header;
        let message = self.incoming.entry((from, label)).or_default();
        if message.count != 0 && message.count != header.count {
            return;
        }
        message.count = header.count;
        message.offered |= kind == Kind::Offer;
        if kind != Kind::Offer && !message.taken {
            message.pieces.insert(header.index, body.to_vec());
        }
        let is_awaited = self.awaited.as_ref().is_some_and(|a| (a.from, a.label) == (from, label));
        let is_for_me_alone = kind == Kind::Piece || (kind == Kind::Offer && body == [1]);
        if message.is_whole() {
            if is_for_me_alone {
                self.signal(vec![from], Kind::Got, label, (0, 0), &[]);
            }
        } else if kind == Kind::Offer && is_awaited {
            self.ask(now);
        }
    }

    fn ask(&mut self, now: u64) {
        let poll_gap = self.poll_gap();
        let Some(awaited) = &mut self.awaited else { return };
        let (from, label) = (awaited.from, awaited.label);
        let message = self.incoming.entry((from, label)).or_default();
        // Once it is known to be sent, or the sender seems gone, it is asked for more often.
        let pressing = message.offered || now >= awaited.heard_at + 2 * poll_gap;
        let missing = (0..message.count).filter(|index| !message.pieces.contains_key(index));
        let list: Vec<_> = missing.take(BURST as usize).flat_map(u32::to_be_bytes).collect();
        let more_pieces = (list.len() as u64 / 4).saturating_sub(1);
        let answered_in = self.path.round_trip_ns + more_pieces * self.path.datagram_ns;
        awaited.ask_at = now + answered_in.max(if pressing { REPAIR_GAP } else { poll_gap });
        if !message.is_whole() {
            let is_poll = !message.offered;
            self.signal(vec![from], Kind::Want, label, (is_poll.into(), 0), &list);
        }
    }

    fn repair(&mut self, want: Header, list: &[u8]) {
        let (to, label, is_poll) = (want.from, want.label, want.index == 1);
        let place = [Some(to), None].iter().find_map(|&only| self.sent.get(&(only, label)));
        let Some(&place) = place else {
            return match self.fault {
                Some((party, silent)) => {
                    self.signal(vec![to], Kind::Failed, label, (party.into(), silent.into()), &[])
                }
                None => self.signal(vec![to], Kind::NotYet, label, (0, 0), &[]),
            };
        };
        // A poll may have crossed the pieces. An offer queues behind them, and so shows what is lost.
        if is_poll && self.outgoing[place].pieces_sent < self.count(place) {
            return self.signal(vec![to], Kind::NotYet, label, (0, 0), &[]);
        } else if is_poll {
            return self.offer(place, label, vec![to]);
        }
        let listed = list.chunks_exact(4).filter_map(|word| word.try_into().ok());
        let wanted: Vec<_> = match list {
            [] => (0..BURST).collect(),
            _ => listed.map(u32::from_be_bytes).take(BURST as usize).collect(),
        };
        let sent = self.outgoing[place].pieces_sent;
        for index in wanted.into_iter().filter(|&index| index < sent) {
            self.traffic.repairs += 1;
            self.piece(place, label, index, vec![to]);
        }
    }
}
