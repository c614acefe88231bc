//! Group keys, after Wang, Ramamurthy and Zou, "The Performance of Elliptic Curve Based Group
//! Diffie-Hellman Protocols for Secure Group Communication over Ad Hoc Networks".

mod tree;
mod upflow;

use hoplab_crypto::{Form, Group};
use serde::{Deserialize, Serialize};

use crate::{Error, Label, Party, Side};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Options {
    /// `dh-BITS` or `ecdh-CURVE`.
    pub group: String,
    /// TGDH, or else GDH.2.
    pub tree: bool,
    /// It leaves once the group has its key.
    pub leaver: Option<Party>,
}

/// The names under which forming a group, or a leave, goes on the record.
struct Phase {
    class: &'static str,
    began: &'static str,
    ended: &'static str,
    key: &'static str,
    first_label: Label,
}

const FORMING: Phase =
    Phase { class: "messages", began: "began", ended: "ended", key: "key", first_label: 0 };
const LEAVING: Phase = Phase {
    class: "leave",
    began: "leave_began",
    ended: "leave_ended",
    key: "key_after_leave",
    first_label: 1 << 24,
};

impl Phase {
    /// The clock starts at the party that acts first, once all others are ready.
    fn begin(&self, side: &mut Side, first: Party) -> Result<(), Error> {
        if side.me != first {
            side.send("roll_call", &[first], self.first_label, &[]);
            return Ok(());
        }
        for other in side.others() {
            side.receive(other, self.first_label)?;
        }
        side.mark(self.began);
        Ok(())
    }

    fn end(&self, side: &mut Side, key: &[u8]) {
        side.mark(self.ended);
        side.hold_key(self.key, key);
    }
}

pub fn run(side: &mut Side, options: &Options) -> Result<(), Error> {
    let least = 2 + Party::from(options.leaver.is_some());
    if side.parties < least || options.leaver.is_some_and(|leaver| leaver >= side.parties) {
        return Err(Error::Plan("a group needs two members that stay"));
    }
    side.record.course = Some(Vec::new());
    let form = if options.tree { Form::OnlyX } else { Form::Tagged };
    let group = hoplab_crypto::group(&options.group, form)?;
    if options.tree {
        tree::run(side, &*group, options.leaver)
    } else {
        upflow::run(side, &*group, options.leaver)
    }
}

fn multiply(
    side: &mut Side,
    group: &dyn Group,
    element: Option<&[u8]>,
    secret: &[u8],
) -> Result<Vec<u8>, Error> {
    Ok(side.work(&[("multiply", 1)], || group.multiply(element, secret))??)
}

/// `count` elements, back to back.
fn elements(
    body: &[u8],
    group: &dyn Group,
    count: usize,
    from: Party,
) -> Result<Vec<Vec<u8>>, Error> {
    if body.len() != count * group.element_len() {
        return Err(Error::Malformed(from));
    }
    Ok(body.chunks(group.element_len()).map(<[u8]>::to_vec).collect())
}
