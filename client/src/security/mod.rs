//! TLS and SASL. No message here quotes a password or a key.

mod error;
mod exchange;
mod sasl;
mod store;
mod tls;

pub use error::SecurityError;
pub(crate) use exchange::{Exchange, Message};
pub use sasl::Sasl;
pub use store::Store;
pub use tls::{Identity, Tls};
