//! AODV (RFC 3561) as a state machine without I/O. Times are milliseconds on the caller's clock.
//!
//! The caller tells a [`Router`] about messages, data packets and the time, and carries out its
//! [`Action`]s in order. Section numbers in comments are the RFC's.

mod discovery;
mod links;
mod message;
mod router;
mod settings;
mod table;

pub use message::{Message, PORT, Reply, Request};
pub use router::{Action, Router};
pub use settings::Settings;
