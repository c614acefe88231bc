//! One of the netdev tables as the kernel has it, read over netlink.

use std::collections::BTreeMap;
use std::os::fd::OwnedFd;

use anyhow::Result;
use netlink_packet_core::NlasIterator;
use netlink_packet_netfilter::nftables::{
    ChainMessage, NfTablesMessage, RuleMessage, SetElementList, SetElementMessage, SetMessage,
    TableMessage,
};
use netlink_packet_netfilter::{NetfilterHeader, NetfilterMessage, NetfilterProtoFamily};
use nix::errno::Errno;

use super::netlink::{self, nested};

/// The attributes' numbers, from `nf_tables.h`. Tables, chains, rules and sets all name their
/// table in the first.
const TABLE: u16 = 1;
const SET_NAME: u16 = 2;
const ELEMENTS: u16 = 3;
const KEY: [u16; 2] = [1, 1];
const COUNTED_PACKETS: [u16; 3] = [7, 2, 2];
const NETFILTER_HEADER_LEN: usize = 4;

#[derive(Default)]
pub struct Table {
    /// The table, its chains, rules and sets, as the kernel sent them. They include the handles,
    /// which differ if something was removed and put back.
    parts: Vec<Vec<u8>>,
    /// By set and by key: the packets that an element has counted.
    pub sets: BTreeMap<String, BTreeMap<Vec<u8>, u64>>,
}

impl Table {
    /// `None` if there is none of that name.
    pub fn read(name: &str) -> Result<Option<Self>> {
        let table = ask(|socket| Self::read_once(socket, name))?;
        Ok(Some(table).filter(|table| !table.parts.is_empty()))
    }

    /// Of all netdev tables.
    pub fn names() -> Result<Vec<String>> {
        let every = || NfTablesMessage::GetTable(TableMessage { attributes: Vec::new() });
        let tables = ask(|socket| dump(socket, every()))?;
        Ok(tables.iter().filter_map(|table| text(table, TABLE)).collect())
    }

    /// Whether the two differ only in what they have counted.
    pub fn is_like(&self, other: &Self) -> bool {
        let mut sets = self.sets.values().zip(other.sets.values());
        self.parts == other.parts && sets.all(|(own, theirs)| own.keys().eq(theirs.keys()))
    }

    fn read_once(socket: &OwnedFd, name: &str) -> nix::Result<Self> {
        let own = |question| {
            let mut parts = dump(socket, question)?;
            parts.retain(|part| text(part, TABLE).is_some_and(|table| table == name));
            Ok::<_, Errno>(parts)
        };
        let mut table = Self {
            parts: own(NfTablesMessage::GetTable(TableMessage { attributes: Vec::new() }))?,
            ..Self::default()
        };
        table.parts.extend(own(NfTablesMessage::GetChain(ChainMessage { attributes: vec![] }))?);
        table.parts.extend(own(NfTablesMessage::GetRule(RuleMessage { attributes: vec![] }))?);
        for set in own(NfTablesMessage::GetSet(SetMessage { attributes: Vec::new() }))? {
            let set_name = text(&set, SET_NAME).ok_or(Errno::EBADMSG)?;
            let attributes =
                vec![SetElementList::Table(name.into()), SetElementList::Set(set_name.clone())];
            let lists = own(NfTablesMessage::GetSetElement(SetElementMessage { attributes }))?;
            let elements = lists.iter().filter_map(|list| nested(list, &[ELEMENTS]));
            table.sets.insert(set_name, elements.flat_map(counts_in).collect());
            table.parts.push(set);
        }
        Ok(table)
    }
}

fn ask<T>(question: impl Fn(&OwnedFd) -> nix::Result<T>) -> Result<T> {
    netlink::with_netfilter(|socket| netlink::until_consistent(|| question(socket)))
}

fn counts_in(elements: &[u8]) -> impl Iterator<Item = (Vec<u8>, u64)> {
    NlasIterator::new(elements).flatten().filter_map(|element| {
        let packets = nested(element.value(), &COUNTED_PACKETS).and_then(<[u8]>::first_chunk);
        Some((
            nested(element.value(), &KEY)?.to_vec(),
            packets.map_or(0, |n| u64::from_be_bytes(*n)),
        ))
    })
}

fn text(attributes: &[u8], kind: u16) -> Option<String> {
    Some(String::from_utf8_lossy(nested(attributes, &[kind])?).trim_end_matches('\0').to_owned())
}

/// The attributes of each message in the answer.
fn dump(socket: &OwnedFd, question: NfTablesMessage) -> nix::Result<Vec<Vec<u8>>> {
    let header = NetfilterHeader::new(NetfilterProtoFamily::NetDev, 0, 0);
    let bodies = netlink::dump(socket, NetfilterMessage::new(header, question))?;
    Ok(bodies.into_iter().map(|mut body| body.split_off(NETFILTER_HEADER_LEN)).collect())
}
