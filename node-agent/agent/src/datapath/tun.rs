//! The TUN device, with offloads: TCP hands over and takes up to 64 kB at once. It needs no undo
//! entry: the kernel removes it, with its address and routes, when the agent closes it or dies.

use std::io;
use std::net::IpAddr;
use std::os::fd::{AsFd, BorrowedFd};

use anyhow::{Context, Result};
use tun_rs::{DeviceBuilder, GROTable, IDEAL_BATCH_SIZE, SyncDevice, VIRTIO_NET_HDR_LEN};

use super::{PacketPort, TUN_NAME};
use crate::host::traffic_of;
use crate::sys::io::unless_empty;

const HOST_BITS: u8 = 16;
const LARGEST_READ: usize = VIRTIO_NET_HDR_LEN + (1 << 16);

pub struct Tun {
    device: SyncDevice,
    merged: Vec<u8>,
    segments: Vec<Vec<u8>>,
    lengths: Vec<usize>,
    /// Each has room for those after it to be merged in.
    outgoing: Vec<Vec<u8>>,
    merger: GROTable,
    unsplittable: u64,
}

impl Tun {
    pub fn open(address: IpAddr, mtu: u16) -> Result<Self> {
        let builder = DeviceBuilder::new().name(TUN_NAME).mtu(mtu).offload(true);
        let builder = match address {
            IpAddr::V4(address) => builder.ipv4(address, 32 - HOST_BITS, None),
            IpAddr::V6(address) => builder.ipv6(address, 128 - HOST_BITS),
        };
        let device = builder
            .build_sync()
            .context("cannot make a TUN device; this user must be able to open /dev/net/tun")?;
        device.set_nonblocking(true)?;
        Ok(Self {
            device,
            merged: vec![0; LARGEST_READ],
            segments: vec![vec![0; mtu.into()]; IDEAL_BATCH_SIZE],
            lengths: vec![0; IDEAL_BATCH_SIZE],
            outgoing: Vec::new(),
            merger: GROTable::default(),
            unsplittable: 0,
        })
    }
}

impl AsFd for Tun {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.device.as_fd()
    }
}

impl PacketPort for Tun {
    fn read(&mut self, take: &mut dyn FnMut(&[u8])) -> io::Result<usize> {
        let read =
            self.device.recv_multiple(&mut self.merged, &mut self.segments, &mut self.lengths, 0);
        if read.as_ref().is_err_and(|error| error.raw_os_error().is_none()) {
            self.unsplittable += 1;
            return Ok(1);
        }
        let count = unless_empty(read)?.unwrap_or(0);
        let packets = self.segments.iter().zip(&self.lengths).take(count);
        packets.for_each(|(segment, &length)| take(&segment[..length]));
        Ok(count)
    }

    fn write(&mut self, packets: &mut dyn Iterator<Item = &[u8]>) -> io::Result<()> {
        let mut count = 0;
        for packet in packets {
            if count == self.outgoing.len() {
                self.outgoing.push(Vec::with_capacity(LARGEST_READ));
            }
            let buffer = &mut self.outgoing[count];
            buffer.clear();
            buffer.resize(VIRTIO_NET_HDR_LEN, 0);
            buffer.extend_from_slice(packet);
            count += 1;
        }
        let packets = &mut self.outgoing[..count];
        self.device.send_multiple(&mut self.merger, packets, VIRTIO_NET_HDR_LEN).map(drop)
    }

    fn lost(&self) -> Result<u64> {
        Ok(traffic_of(TUN_NAME)?.tx_dropped + self.unsplittable)
    }
}
