//! The control link: dials the controller, proves who this node is, and redials for ever.

mod endpoint;
pub mod identity;
mod tls;
mod token;

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use futures_util::{SinkExt, StreamExt};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;

pub use endpoint::Endpoint;
pub use token::{Pin, Token};

use crate::control::identity::Identity;
use crate::wire::{Bytes, FromAgent, FromController, HELLO_CONTEXT, Inventory, PROTOCOL};

/// The controller pings every five seconds.
const SILENCE_LIMIT: Duration = Duration::from_secs(15);
const FIRST_RETRY: Duration = Duration::from_millis(100);
const LAST_RETRY: Duration = Duration::from_secs(5);

type Socket = WebSocketStream<Box<dyn endpoint::Transport>>;

#[derive(Clone)]
pub struct Session {
    /// The key that signs certificates.
    pub authority: Bytes,
    pub local_address: Option<IpAddr>,
    /// As this connection was last told.
    pub unfit: Option<String>,
}

pub enum Event {
    /// What is sent to `outbox` reaches the controller, unless this connection ends first.
    Connected {
        outbox: UnboundedSender<FromAgent>,
        session: Session,
    },
    Received(FromController),
}

pub struct Dialler {
    /// Of controllers that stand in for each other.
    pub endpoints: Vec<Endpoint>,
    pub pin: Option<Pin>,
    pub token: Option<Token>,
    pub identity: Arc<Identity>,
    pub name: String,
    /// Differs at each start, so that the controller can tell a restart from a reconnection.
    pub instance: String,
    pub labels: BTreeMap<String, String>,
    pub r#virtual: bool,
    pub inventory: Inventory,
    pub enrolment_mark: PathBuf,
    pub unfit: watch::Receiver<Option<String>>,
}

#[derive(Debug)]
struct Refusal(String);

impl std::fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "the controller refused this node: {}", self.0)
    }
}

impl Dialler {
    /// Returns only when the controller refuses this node, which no retry would change.
    pub async fn keep_connected(&self, events: UnboundedSender<Event>) -> anyhow::Error {
        let (mut pause, mut turn) = (FIRST_RETRY, 0);
        loop {
            let endpoint = &self.endpoints[turn];
            let error = match timeout(SILENCE_LIMIT, self.connect(endpoint)).await {
                Ok(Ok((socket, session))) => {
                    tracing::info!("connected to {endpoint} as {}", self.name);
                    pause = FIRST_RETRY;
                    if let Err(error) = std::fs::write(&self.enrolment_mark, "") {
                        tracing::warn!("cannot write {}: {error}", self.enrolment_mark.display());
                    }
                    let Err(error) = relay(socket, session, &events).await;
                    error
                }
                Ok(Err(error)) => error,
                Err(_) => anyhow!("no answer"),
            };
            if error.is::<Refusal>() {
                return error;
            }
            tracing::warn!("no link to {endpoint}: {error:#}");
            turn = (turn + 1) % self.endpoints.len();
            if turn == 0 {
                sleep(pause).await;
                pause = LAST_RETRY.min(pause * 2);
            }
        }
    }

    async fn connect(&self, endpoint: &Endpoint) -> Result<(Socket, Session)> {
        let (stream, local_address) = endpoint.dial(self.pin).await?;
        let (mut socket, _) = tokio_tungstenite::client_async(endpoint.url(), stream).await?;
        let FromController::Challenge { nonce, .. } = next_message(&mut socket).await? else {
            bail!("expected a challenge");
        };
        let unfit = self.unfit.borrow().clone();
        let hello = FromAgent::Hello {
            protocol: PROTOCOL,
            name: self.name.clone(),
            public_key: self.identity.public_key(),
            signature: self.identity.sign(HELLO_CONTEXT, &nonce.0),
            token: self.token.as_ref().map(|token| token.text.clone()),
            instance: self.instance.clone(),
            labels: self.labels.clone(),
            r#virtual: self.r#virtual,
            inventory: self.inventory.clone(),
            unfit: unfit.clone(),
        };
        send(&mut socket, &hello).await?;
        match next_message(&mut socket).await? {
            FromController::Welcome { authority } => {
                Ok((socket, Session { authority, local_address, unfit }))
            }
            FromController::Refused { reason } => bail!(Refusal(reason)),
            _ => bail!("expected a welcome"),
        }
    }
}

async fn relay(
    mut socket: Socket,
    session: Session,
    events: &UnboundedSender<Event>,
) -> Result<std::convert::Infallible> {
    let (outbox, mut outgoing) = unbounded_channel();
    events.send(Event::Connected { outbox, session }).ok().context("the agent is stopping")?;
    let mut last_heard = Instant::now();
    loop {
        tokio::select! {
            Some(message) = outgoing.recv() => send(&mut socket, &message).await?,
            frame = socket.next() => {
                last_heard = Instant::now();
                let Message::Text(text) = frame.context("the controller hung up")?? else {
                    continue;
                };
                match serde_json::from_str(&text) {
                    Ok(FromController::Refused { reason }) => bail!(Refusal(reason)),
                    Ok(message) => drop(events.send(Event::Received(message))),
                    Err(error) => {
                        tracing::warn!("cannot read a message: {error}");
                        if let Some(run) = run_of_plan(&text) {
                            send(&mut socket, &FromAgent::unreadable_plan(run, &error)).await?;
                        }
                    }
                }
            }
            () = sleep_until(last_heard + SILENCE_LIMIT) => bail!("the controller fell silent"),
        }
    }
}

fn run_of_plan(text: &str) -> Option<String> {
    let message: serde_json::Value = serde_json::from_str(text).ok()?;
    Some(message.pointer("/plan/run")?.as_str()?.to_owned())
}

async fn send(socket: &mut Socket, message: &FromAgent) -> Result<()> {
    let sending = socket.send(Message::text(serde_json::to_string(message)?));
    Ok(timeout(SILENCE_LIMIT, sending).await.context("the controller stopped reading")??)
}

async fn next_message(socket: &mut Socket) -> Result<FromController> {
    loop {
        if let Message::Text(text) = socket.next().await.context("the controller hung up")?? {
            return Ok(serde_json::from_str(&text)?);
        }
    }
}
