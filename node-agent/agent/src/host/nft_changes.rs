//! Changes to the filter that need no `nft`: to the members of its sets, and its removal.

use anyhow::{Context, Result};
use netlink_packet_core::{NLM_F_CREATE, NLM_F_EXCL};
use netlink_packet_netfilter::nftables::{
    DataAttribute, ListAttribute, NfTablesMessage, SetElementAttribute, SetElementList,
    SetElementMessage, TableAttribute, TableMessage,
};
use netlink_packet_netfilter::none::ControlMessage;
use netlink_packet_netfilter::{NetfilterHeader, NetfilterMessage, NetfilterProtoFamily};
use nix::errno::Errno;

use super::netlink::{append, request, with_netfilter};
use crate::wire::Mac;

/// The filter's table.
pub(super) const FILTER: &str = "hoplab";
const NFTABLES_SUBSYSTEM: u16 = 10;

/// A sender enters or leaves one of the filter's sets.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SetChange {
    pub set: String,
    pub sender: Mac,
    pub enters: bool,
}

/// Changes to netdev tables, each with its flags, that are made all at once or not at all.
fn batch(changes: impl IntoIterator<Item = (u16, NfTablesMessage)>) -> Vec<u8> {
    let mut requests = Vec::new();
    let batch = NetfilterHeader::new(NetfilterProtoFamily::Unspec, 0, NFTABLES_SUBSYSTEM);
    append(&mut requests, 0, NetfilterMessage::new(batch.clone(), ControlMessage::BatchBegin));
    for (flags, change) in changes {
        let table = NetfilterHeader::new(NetfilterProtoFamily::NetDev, 0, 0);
        append(&mut requests, flags, NetfilterMessage::new(table, change));
    }
    append(&mut requests, 0, NetfilterMessage::new(batch, ControlMessage::BatchEnd));
    requests
}

/// Each is declared first, so it need not be there. The kernel waits some milliseconds for each
/// batch, also for one that fails.
pub(super) fn delete_tables(names: &[&str]) -> Result<()> {
    let table = |name: &str| TableMessage { attributes: vec![TableAttribute::Name(name.into())] };
    let requests = batch(names.iter().flat_map(|name| {
        [
            (NLM_F_CREATE, NfTablesMessage::NewTable(table(name))),
            (0, NfTablesMessage::DeleteTable(table(name))),
        ]
    }));
    with_netfilter(|socket| request(socket, &requests).context("cannot change the filter"))
}

/// All at once. Says `false`, and changes nothing, if the sets are not as the changes expect.
pub fn change_sets(changes: &[SetChange]) -> Result<bool> {
    if changes.is_empty() {
        return Ok(true);
    }
    let element = |SetChange { set, sender, enters }: &SetChange| {
        let key = SetElementAttribute::Key(DataAttribute::Value(sender.0.to_vec()));
        let attributes = vec![
            SetElementList::Table(FILTER.into()),
            SetElementList::Set(set.clone()),
            SetElementList::Elements(vec![ListAttribute::Element(vec![key])]),
        ];
        let elements = SetElementMessage { attributes };
        match enters {
            true => (NLM_F_CREATE | NLM_F_EXCL, NfTablesMessage::NewSetElement(elements)),
            false => (0, NfTablesMessage::DeleteSetElement(elements)),
        }
    };
    with_netfilter(|socket| match request(socket, &batch(changes.iter().map(element))) {
        Err(Errno::ENOENT | Errno::EEXIST) => Ok(false),
        outcome => outcome.map(|()| true).context("cannot change the filter"),
    })
}
