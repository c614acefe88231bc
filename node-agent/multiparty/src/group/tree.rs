//! TGDH: members are the leaves of a binary tree. A node's secret is the Diffie-Hellman key of its
//! two children, and the root's is the group's. Nodes are numbered as in a heap, from 1.

use std::collections::BTreeMap;
use std::iter::successors;

use hoplab_crypto::Group;

use super::{FORMING, LEAVING, elements, multiply};
use crate::{Error, Label, Party, Side};

type Node = u32;
const ROOT: Node = 1;
/// In a written tree: whether the node is a leaf, and its member.
const NODE_LEN: usize = 3;

/// From the node up, without the root.
fn path(node: Node) -> impl Iterator<Item = Node> {
    successors(Some(node), |node| Some(node / 2)).take_while(|&node| node > ROOT)
}

/// What one member knows.
struct View<'a> {
    group: &'a dyn Group,
    leaves: BTreeMap<Node, Party>,
    blinded: BTreeMap<Node, Vec<u8>>,
    /// Only along its own path.
    secrets: BTreeMap<Node, Vec<u8>>,
    leaf: Node,
}

pub fn run(side: &mut Side, group: &dyn Group, leaver: Option<Party>) -> Result<(), Error> {
    // As in the paper, a member's own key is made before the clock starts.
    let secret = group.secret()?;
    let blinded = [(ROOT, group.multiply(None, &secret)?)].into();
    let (leaves, secrets) = ([(ROOT, side.me)].into(), [(ROOT, secret)].into());
    let mut view = View { group, leaves, blinded, secrets, leaf: ROOT };
    FORMING.begin(side, 1)?;
    for joiner in side.me.max(1)..side.parties {
        if joiner == side.me { view.join(side)? } else { view.admit(side, joiner)? }
    }
    FORMING.end(side, &view.secrets[&ROOT]);
    leaver.map_or(Ok(()), |leaver| view.dismiss(side, leaver))
}

/// A join has three: the request, the tree, and the new blinded keys.
fn label(joiner: Party, message: Label) -> Label {
    Label::from(joiner) * 4 + message
}

/// The member at the shallowest leaf, node `joiner`, which is split for it. A split leaf's member
/// moves to the left child.
fn sponsor_of(joiner: Party) -> Party {
    (joiner >> joiner.trailing_zeros()) / 2
}

impl View<'_> {
    /// Moves a subtree to where its root becomes `to`.
    fn shift(&mut self, from: Node, to: Node) {
        let moved = |node: Node| {
            let depth = node.ilog2().checked_sub(from.ilog2()).filter(|d| node >> d == from);
            depth.map_or(node, |depth| (to << depth) + node - (from << depth))
        };
        fn renumber<T>(map: &mut BTreeMap<Node, T>, moved: impl Fn(Node) -> Node) {
            *map = std::mem::take(map).into_iter().map(|(n, value)| (moved(n), value)).collect();
        }
        renumber(&mut self.leaves, moved);
        renumber(&mut self.blinded, moved);
        renumber(&mut self.secrets, moved);
        self.leaf = moved(self.leaf);
    }

    fn forget_from(&mut self, node: Node) {
        for stale in path(node).chain([ROOT]) {
            self.secrets.remove(&stale);
            self.blinded.remove(&stale);
        }
    }

    /// Works out the secrets that are missing on its path. A sponsor also blinds them.
    fn climb(&mut self, side: &mut Side, blinds: bool) -> Result<(), Error> {
        for node in path(self.leaf) {
            if blinds && !self.blinded.contains_key(&node) {
                self.blinded.insert(node, multiply(side, self.group, None, &self.secrets[&node])?);
            }
            if !self.secrets.contains_key(&(node / 2)) {
                let sibling =
                    self.blinded.get(&(node ^ 1)).ok_or(Error::Plan("a key is missing"))?;
                let key = multiply(side, self.group, Some(sibling), &self.secrets[&node])?;
                self.secrets.insert(node / 2, self.group.coordinate(&key).to_vec());
            }
        }
        Ok(())
    }

    fn blinded_of(&self, nodes: impl Iterator<Item = Node>) -> Vec<u8> {
        nodes.filter_map(|node| self.blinded.get(&node)).flatten().copied().collect()
    }

    fn learn(&mut self, nodes: Vec<Node>, body: &[u8], from: Party) -> Result<(), Error> {
        let keys = elements(body, self.group, nodes.len(), from)?;
        self.blinded.extend(nodes.into_iter().zip(keys));
        Ok(())
    }

    fn join(&mut self, side: &mut Side) -> Result<(), Error> {
        let (me, sponsor) = (side.me, sponsor_of(side.me));
        if me > 1 {
            // Its turn comes when the join before has ended.
            side.receive(sponsor_of(me - 1), label(me - 1, 2))?;
        }
        let members: Vec<_> = (0..me).collect();
        side.send(FORMING.class, &members, label(me, 0), &self.blinded[&ROOT]);
        let body = side.receive(sponsor, label(me, 1))?;
        let leaf = 2 * Node::from(me) + 1;
        let (tree, keys) =
            body.split_at_checked(leaf as usize * NODE_LEN).ok_or(Error::Malformed(sponsor))?;
        self.shift(ROOT, leaf);
        let nodes = (ROOT..).zip(tree.chunks(NODE_LEN)).filter(|(_, written)| written[0] == 1);
        self.leaves = nodes.map(|(node, w)| (node, Party::from_be_bytes([w[1], w[2]]))).collect();
        self.learn(path(leaf).map(|node| node ^ 1).collect(), keys, sponsor)?;
        self.climb(side, false)?;
        let update = side.receive(sponsor, label(me, 2))?;
        self.learn(path(leaf / 2).collect(), &update, sponsor)
    }

    fn admit(&mut self, side: &mut Side, joiner: Party) -> Result<(), Error> {
        let (split, sponsor) = (Node::from(joiner), sponsor_of(joiner));
        let leaf = 2 * split + 1;
        self.shift(split, 2 * split);
        self.leaves.insert(leaf, joiner);
        self.forget_from(split);
        if sponsor != side.me {
            let update = side.receive(sponsor, label(joiner, 2))?;
            self.learn(path(split).collect(), &update, sponsor)?;
            return self.climb(side, false);
        }
        let request = side.receive(joiner, label(joiner, 0))?;
        self.learn(vec![leaf], &request, joiner)?;
        let written = (ROOT..=leaf).flat_map(|node| {
            let member = self.leaves.get(&node);
            let [high, low] = member.map_or([0; 2], |member| member.to_be_bytes());
            [member.is_some().into(), high, low]
        });
        let welcome: Vec<_> = written.chain(self.blinded_of(path(leaf).map(|n| n ^ 1))).collect();
        side.send(FORMING.class, &[joiner], label(joiner, 1), &welcome);
        self.climb(side, true)?;
        let mut listeners = side.others();
        listeners.retain(|&other| other <= joiner + 1);
        side.send(FORMING.class, &listeners, label(joiner, 2), &self.blinded_of(path(split)));
        Ok(())
    }

    /// The leaver's sibling moves up. A member below it draws a new secret, which changes every key
    /// that the leaver knew.
    fn dismiss(&mut self, side: &mut Side, leaver: Party) -> Result<(), Error> {
        let gone =
            self.leaves.iter().find_map(|(&node, &member)| (member == leaver).then_some(node));
        let gone = gone.ok_or(Error::Plan("the leaver is no member"))?;
        self.leaves.remove(&gone);
        self.forget_from(gone);
        self.shift(gone ^ 1, gone / 2);
        let below = successors(Some(gone / 2), |node| node.checked_mul(2).map(|left| left + 1));
        let found = below.into_iter().find_map(|node| Some((node, *self.leaves.get(&node)?)));
        let (leaf, sponsor) = found.ok_or(Error::Plan("the tree has a gap"))?;
        LEAVING.begin(side, sponsor)?;
        if side.me == leaver {
            return Ok(());
        }
        self.forget_from(leaf);
        let label = LEAVING.first_label + 1;
        if side.me == sponsor {
            self.secrets.insert(leaf, self.group.secret()?);
            self.climb(side, true)?;
            let mut staying = side.others();
            staying.retain(|&other| other != leaver);
            side.send(LEAVING.class, &staying, label, &self.blinded_of(path(leaf)));
        } else {
            let update = side.receive(sponsor, label)?;
            self.learn(path(leaf).collect(), &update, sponsor)?;
            self.climb(side, false)?;
        }
        LEAVING.end(side, &self.secrets[&ROOT]);
        Ok(())
    }
}
