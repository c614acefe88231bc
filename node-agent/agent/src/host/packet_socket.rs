//! Sockets that show an interface's frames, but for those that the kernel is told to leave out.

use std::io::IoSliceMut;
use std::ops::RangeInclusive;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::time::Duration;

use anyhow::{Context, Result};
use nix::errno::Errno;
use nix::libc;
use nix::sys::socket::{ControlMessageOwned, MsgFlags, bind, recvmsg};
use socket2::{Domain, SockFilter, SockRef, Socket, Type};

use super::InterfaceName;
use crate::sys::timestamps;

/// Frames in both directions, as they are before the node's filter. With any other protocol, a
/// socket gets only what arrives and passes the filter.
pub const ALL: u16 = libc::ETH_P_ALL as u16;
pub const IPV4: u16 = libc::ETH_P_IP as u16;
pub const IPV6: u16 = libc::ETH_P_IPV6 as u16;

/// Values of `Field::Direction`.
pub const TO_ANOTHER_HOST: u32 = 3;
pub const OUTGOING: u32 = 4;

/// Offsets count from the start of the Ethernet header.
#[derive(Clone, Copy)]
pub enum Field {
    Direction,
    Byte(u32),
    TwoBytes(u32),
    FourBytes(u32),
}

/// It fits a frame whose fields are all in their ranges.
pub type Pattern = Vec<(Field, RangeInclusive<u32>)>;

pub fn is(field: Field, value: impl Into<u32>) -> (Field, RangeInclusive<u32>) {
    let value = value.into();
    (field, value..=value)
}

/// Classic BPF, of which `linux/filter.h` has the codes.
fn program(left_out: &[Pattern]) -> Vec<SockFilter> {
    const PACKET_TYPE: u32 = 0xffff_f004;
    const AT_LEAST: u16 = 0x35;
    const ABOVE: u16 = 0x25;
    const RETURN: u16 = 0x06;
    let mut program = Vec::new();
    for pattern in left_out {
        for (place, (field, range)) in pattern.iter().enumerate() {
            let (load, offset) = match *field {
                Field::Direction => (0x20, PACKET_TYPE),
                Field::FourBytes(offset) => (0x20, offset),
                Field::TwoBytes(offset) => (0x28, offset),
                Field::Byte(offset) => (0x30, offset),
            };
            let to_next_pattern = 3 * (pattern.len() - 1 - place) as u8 + 1;
            program.push(SockFilter::new(load, 0, 0, offset));
            program.push(SockFilter::new(AT_LEAST, 0, to_next_pattern + 1, *range.start()));
            program.push(SockFilter::new(ABOVE, to_next_pattern, 0, *range.end()));
        }
        program.push(SockFilter::new(RETURN, 0, 0, 0));
    }
    program.push(SockFilter::new(RETURN, 0, 0, u32::MAX));
    program
}

pub struct PacketSocket(OwnedFd);

impl AsFd for PacketSocket {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl PacketSocket {
    /// `room` is for frames that wait to be read, in bytes.
    pub fn open(
        interface: &InterfaceName,
        protocol: u16,
        left_out: &[Pattern],
        room: usize,
    ) -> Result<Self> {
        let open = || {
            let protocol = Some(i32::from(protocol.to_be()).into());
            let socket =
                Self(Socket::new(Domain::PACKET, Type::RAW.nonblocking(), protocol)?.into());
            // Until it is bound, it would get the frames of every interface.
            socket.leave_out(&[Pattern::new()])?;
            let mut own =
                nix::ifaddrs::getifaddrs()?.filter(|i| i.interface_name == interface.as_str());
            let address = own.find_map(|found| found.address?.as_link_addr().copied());
            bind(socket.0.as_raw_fd(), &address.context("it has no link address")?)?;
            timestamps::keep_stamped(&socket, room)?;
            while socket.receive(&mut [0])?.is_some() {}
            socket.leave_out(left_out)?;
            anyhow::Ok(socket)
        };
        open().with_context(|| format!("cannot watch the frames on {interface}"))
    }

    pub fn leave_out(&self, patterns: &[Pattern]) -> Result<()> {
        Ok(SockRef::from(self).attach_filter(&program(patterns))?)
    }

    /// A frame's whole length, and its time on the real-time clock.
    pub fn receive(&self, buffer: &mut [u8]) -> Result<Option<(usize, Duration)>> {
        let (mut parts, mut control) = ([IoSliceMut::new(buffer)], [0; 64]);
        let (socket, flags) = (self.0.as_raw_fd(), MsgFlags::MSG_TRUNC);
        let message = match recvmsg::<()>(socket, &mut parts, Some(&mut control), flags) {
            Err(Errno::EAGAIN | Errno::ENETDOWN) => return Ok(None),
            other => other?,
        };
        let at = message.cmsgs()?.find_map(|item| match item {
            ControlMessageOwned::ScmTimestampns(at) => Some(at.into()),
            _ => None,
        });
        Ok(Some((message.bytes, at.context("the kernel gave a frame no time")?)))
    }

    /// Frames for which it had no room, since the last call.
    pub fn missed(&self) -> Result<u64> {
        timestamps::frames_dropped(&self.0)
    }
}
