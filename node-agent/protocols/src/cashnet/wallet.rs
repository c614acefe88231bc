//! A node's two accounts, and its visits to the service station.

use serde::{Deserialize, Serialize};

use super::Settings;
use crate::context::{Context, SECOND};
use crate::record::Reject;
use crate::{Halt, Served, Visit};

const RETRY_NS: u64 = SECOND;

/// What the paper keeps on a smart card.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Wallet {
    pub traffic_credits: u64,
    pub helper_credits: u64,
    pub paid: u64,
    pub paid_packets: u64,
    pub earned: u64,
    pub earned_packets: u64,
    pub bought: u64,
    pub exchanged: u64,
    /// Those that were served.
    pub visits: u32,
}

pub(super) struct Account {
    pub wallet: Wallet,
    refill: u64,
    exchange: bool,
    /// The open visit, and when to repeat it.
    visit: Option<(Visit, u64)>,
    /// If a renewal does not help, the next must not follow at once.
    next_renewal: u64,
}

impl Account {
    pub fn new(settings: &Settings) -> Self {
        let wallet = Wallet { traffic_credits: settings.credit, ..Wallet::default() };
        let Settings { refill, exchange, .. } = *settings;
        Self { wallet, refill, exchange, visit: None, next_renewal: 0 }
    }

    /// Without enough credit, the packet waits if the station can help, and is refused if not.
    pub fn pay(&mut self, price: u64, context: &mut Context) -> Result<(), Halt> {
        let wallet = &mut self.wallet;
        if let Some(left) = wallet.traffic_credits.checked_sub(price) {
            wallet.traffic_credits = left;
            wallet.paid += price;
            wallet.paid_packets += 1;
            return Ok(());
        }
        let exchange = if self.exchange { wallet.helper_credits } else { 0 };
        let missing = (price - wallet.traffic_credits).saturating_sub(exchange);
        if missing > 0 && self.refill == 0 {
            return Err(Halt::Reject(Reject::NoCredit));
        }
        self.open_visit(exchange, if missing > 0 { self.refill } else { 0 }, false, context);
        Err(Halt::Wait(Reject::NoCredit))
    }

    pub fn earn(&mut self, packets: u64, reward: u64) {
        self.wallet.earned_packets += packets;
        self.wallet.earned += packets * reward;
        self.wallet.helper_credits += packets * reward;
    }

    fn open_visit(&mut self, exchange: u64, buy: u64, renew: bool, context: &mut Context) {
        if self.visit.is_none() {
            let visit = Visit { number: self.wallet.visits, exchange, buy, renew };
            context.visit = Some(visit.clone());
            self.visit = Some((visit, context.now + RETRY_NS));
        }
    }

    /// Returns when to be called again, if there is anything to wait for.
    pub fn tick(&mut self, renew: bool, context: &mut Context) -> Option<u64> {
        if renew && self.visit.is_none() && context.now >= self.next_renewal {
            self.next_renewal = context.now + RETRY_NS / 2;
            self.open_visit(0, 0, true, context);
        }
        let Some((visit, repeat_at)) = &mut self.visit else {
            return renew.then_some(self.next_renewal);
        };
        if context.now >= *repeat_at {
            (context.visit, *repeat_at) = (Some(visit.clone()), context.now + RETRY_NS);
        }
        Some(*repeat_at)
    }

    /// False if this answers no open visit.
    pub fn served(&mut self, answer: &Served) -> bool {
        if self.visit.take_if(|(visit, _)| visit.number == answer.number).is_none() {
            return false;
        }
        let wallet = &mut self.wallet;
        let exchanged = answer.exchanged.min(wallet.helper_credits);
        wallet.visits += 1;
        wallet.helper_credits -= exchanged;
        wallet.exchanged += exchanged;
        wallet.bought += answer.bought;
        wallet.traffic_credits += exchanged + answer.bought;
        true
    }

    pub fn is_visiting(&self) -> bool {
        self.visit.is_some()
    }
}
