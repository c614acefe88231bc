//! The TUN device. It needs no undo entry: the kernel removes it, with its address and routes,
//! when the agent closes it or dies.

use std::io;
use std::net::Ipv4Addr;
use std::os::fd::{AsFd, BorrowedFd};

use anyhow::{Context, Result};
use tun_rs::{DeviceBuilder, SyncDevice};

use super::PacketPort;

const NAME: &str = "hoplab0";
const PREFIX_LEN: u8 = 16;

pub struct Tun(SyncDevice);

impl Tun {
    pub fn open(address: Ipv4Addr, mtu: u16) -> Result<Self> {
        let device = DeviceBuilder::new()
            .name(NAME)
            .mtu(mtu)
            .ipv4(address, PREFIX_LEN, None)
            .build_sync()
            .context("cannot make a TUN device; this user must be able to open /dev/net/tun")?;
        device.set_nonblocking(true)?;
        Ok(Self(device))
    }
}

impl AsFd for Tun {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl PacketPort for Tun {
    fn read(&self, packet: &mut [u8]) -> io::Result<usize> {
        self.0.recv(packet)
    }

    fn write(&self, packet: &[u8]) -> io::Result<usize> {
        self.0.send(packet)
    }
}
