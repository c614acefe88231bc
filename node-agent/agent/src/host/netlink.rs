//! Requests to the kernel and its answers. Starting `ip` or `nft` for each would take longer than a
//! moving node has between two changes.

use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, bail};
use netlink_packet_core::{
    NLM_F_DUMP, NLM_F_DUMP_INTR, NLM_F_REQUEST, NLMSG_DONE, NLMSG_ERROR, NetlinkBuffer,
    NetlinkHeader, NetlinkMessage, NetlinkPayload, NetlinkSerializable, NlasIterator,
};
use nix::errno::Errno;
use nix::sys::socket::{
    AddressFamily, MsgFlags, SockFlag, SockProtocol, SockType, recv, send, socket,
};

const HEADER_LEN: usize = 16;
/// The kernel fills no more than this in one datagram of a dump.
const LARGEST_ANSWER: usize = 32 << 10;
const ATTEMPTS: usize = 10;

/// With its type. The crate's own type for all requests would bring the code for all of them.
pub(super) struct Request(pub u16, pub Vec<u8>);

impl Request {
    pub fn new(kind: u16, body: &impl netlink_packet_core::Emitable) -> Self {
        let mut bytes = vec![0; body.buffer_len()];
        body.emit(&mut bytes);
        Self(kind, bytes)
    }
}

impl NetlinkSerializable for Request {
    fn message_type(&self) -> u16 {
        self.0
    }

    fn buffer_len(&self) -> usize {
        self.1.len()
    }

    fn serialize(&self, buffer: &mut [u8]) {
        buffer.copy_from_slice(&self.1);
    }
}

pub(super) fn append(requests: &mut Vec<u8>, flags: u16, request: impl NetlinkSerializable) {
    let mut header = NetlinkHeader::default();
    header.flags = NLM_F_REQUEST | flags;
    let mut message = NetlinkMessage::new(header, NetlinkPayload::InnerMessage(request));
    message.finalize();
    let start = requests.len();
    requests.resize(start + message.buffer_len(), 0);
    message.serialize(&mut requests[start..]);
}

/// The kernel has carried requests out when `send` returns. It answers only those that failed.
pub(super) fn request(socket: &OwnedFd, requests: &[u8]) -> nix::Result<()> {
    send(socket.as_raw_fd(), requests, MsgFlags::empty())?;
    let (mut answer, mut outcome) = ([0; HEADER_LEN + 4], Ok(()));
    while recv(socket.as_raw_fd(), &mut answer, MsgFlags::MSG_DONTWAIT).is_ok() {
        let [.., a, b, c, d] = answer;
        outcome = outcome.and(Err(Errno::from_raw(-i32::from_ne_bytes([a, b, c, d]))));
    }
    outcome
}

pub(super) fn request_one(socket: &OwnedFd, flags: u16, one: Request) -> nix::Result<()> {
    let mut bytes = Vec::new();
    append(&mut bytes, flags, one);
    request(socket, &bytes)
}

pub(super) fn open(protocol: SockProtocol) -> Result<OwnedFd> {
    socket(AddressFamily::Netlink, SockType::Raw, SockFlag::SOCK_CLOEXEC, protocol)
        .context("cannot open a netlink socket")
}

/// The body of each message in the answer. `EINTR` says that it may have skipped one.
pub(super) fn dump(
    socket: &OwnedFd,
    question: impl NetlinkSerializable,
) -> nix::Result<Vec<Vec<u8>>> {
    let mut request = Vec::new();
    append(&mut request, NLM_F_DUMP, question);
    send(socket.as_raw_fd(), &request, MsgFlags::empty())?;
    let (mut bodies, mut is_interrupted, mut answer) = (Vec::new(), false, vec![0; LARGEST_ANSWER]);
    loop {
        let length = recv(socket.as_raw_fd(), &mut answer, MsgFlags::empty())?;
        let mut rest = &answer[..length];
        while !rest.is_empty() {
            let message = NetlinkBuffer::new_checked(rest).map_err(|_| Errno::EBADMSG)?;
            is_interrupted |= message.flags() & NLM_F_DUMP_INTR != 0;
            let start = message.payload().first_chunk().ok_or(Errno::EBADMSG)?;
            if matches!(message.message_type(), NLMSG_DONE | NLMSG_ERROR) {
                return match i32::from_ne_bytes(*start) {
                    0.. if is_interrupted => Err(Errno::EINTR),
                    0.. => Ok(bodies),
                    code => Err(Errno::from_raw(-code)),
                };
            }
            bodies.push(message.payload().to_vec());
            rest = rest.get((message.length() as usize).next_multiple_of(4)..).unwrap_or_default();
        }
    }
}

/// Repeats dumps during which a table changed, since they may have skipped a part.
pub(super) fn until_consistent<T>(dumps: impl Fn() -> nix::Result<T>) -> Result<T> {
    for _ in 0..ATTEMPTS {
        match dumps() {
            Err(Errno::EINTR | Errno::ENOENT) => {}
            answer => return Ok(answer?),
        }
    }
    bail!("another program keeps changing the kernel's tables")
}

/// The body of the one message that answers.
pub(super) fn ask(socket: &OwnedFd, question: Request) -> nix::Result<Vec<u8>> {
    let (mut request, mut answer) = (Vec::new(), vec![0; LARGEST_ANSWER]);
    append(&mut request, 0, question);
    send(socket.as_raw_fd(), &request, MsgFlags::empty())?;
    let length = recv(socket.as_raw_fd(), &mut answer, MsgFlags::empty())?;
    let message = NetlinkBuffer::new_checked(&answer[..length]).map_err(|_| Errno::EBADMSG)?;
    match (message.message_type(), message.payload().first_chunk()) {
        (NLMSG_ERROR, Some(code)) => Err(Errno::from_raw(-i32::from_ne_bytes(*code))),
        _ => Ok(message.payload().to_vec()),
    }
}

/// The value of an attribute within attributes.
pub(super) fn nested<'a>(attributes: &'a [u8], path: &[u16]) -> Option<&'a [u8]> {
    path.iter().try_fold(attributes, |within, &kind| {
        let found = NlasIterator::new(within).flatten().find(|each| each.kind() == kind)?;
        let length = found.length().into();
        found.into_inner().get(4..length)
    })
}

/// Closing one would wait some ten milliseconds, until the kernel has freed what was last removed.
pub(super) fn with_netfilter<T>(work: impl FnOnce(&OwnedFd) -> Result<T>) -> Result<T> {
    static SOCKET: Mutex<Option<OwnedFd>> = Mutex::new(None);
    let mut kept = SOCKET.lock().unwrap_or_else(PoisonError::into_inner);
    let socket = kept.take().map_or_else(|| open(SockProtocol::NetlinkNetFilter), Ok)?;
    // After a failure, part of an answer may still wait in it.
    work(&socket).inspect(|_| *kept = Some(socket))
}
