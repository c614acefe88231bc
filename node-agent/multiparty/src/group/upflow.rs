//! GDH.2: values flow up from member to member, and the last one broadcasts.

use hoplab_crypto::Group;

use super::{FORMING, LEAVING, Phase, elements, multiply};
use crate::{Error, Party, Side};

pub fn run(side: &mut Side, group: &dyn Group, leaver: Option<Party>) -> Result<(), Error> {
    let mut members: Vec<_> = (0..side.parties).collect();
    agree(side, group, &members, &FORMING)?;
    if let Some(leaver) = leaver {
        // The others start afresh.
        members.retain(|&member| member != leaver);
        agree(side, group, &members, &LEAVING)?;
    }
    Ok(())
}

fn agree(
    side: &mut Side,
    group: &dyn Group,
    members: &[Party],
    phase: &Phase,
) -> Result<(), Error> {
    let (secret, label) = (group.secret()?, phase.first_label + 1);
    phase.begin(side, members[0])?;
    let Some(place) = members.iter().position(|&member| member == side.me) else { return Ok(()) };
    let (&last, earlier) = members.split_last().ok_or(Error::Plan("no members"))?;

    // For each member so far, the product of all secrets but its own; and then that of all.
    let mut values = Vec::new();
    let mut all = None;
    if let Some(&from) = members[..place].last() {
        // The first member's value is the generator, which is not sent.
        let count = if place == 1 { 1 } else { place + 1 };
        let mut given = elements(&side.receive(from, label)?, group, count, from)?;
        all = given.pop();
        if place == 1 {
            values.push(multiply(side, group, None, &secret)?);
        }
        for value in &given {
            values.push(multiply(side, group, Some(value), &secret)?);
        }
    }
    let key = if side.me == last {
        side.send(phase.class, earlier, label + 1, &values.concat());
        multiply(side, group, all.as_deref(), &secret)?
    } else {
        let with_mine = multiply(side, group, all.as_deref(), &secret)?;
        values.extend(all.into_iter().chain([with_mine]));
        side.send(phase.class, &[members[place + 1]], label, &values.concat());
        let broadcast = elements(&side.receive(last, label + 1)?, group, earlier.len(), last)?;
        multiply(side, group, Some(&broadcast[place]), &secret)?
    };
    phase.end(side, group.coordinate(&key));
    Ok(())
}
