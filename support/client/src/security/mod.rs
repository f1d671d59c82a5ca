//! TLS and SASL. No message here quotes a password, a key or a token, nor anything that could
//! repeat one: a reply's body, a command's output, or more of a URL than its host.

mod aws;
mod command;
mod error;
mod exchange;
mod fetch;
mod http;
mod https;
mod jks;
mod oauth;
mod password;
mod refresher;
mod sasl;
mod store;
mod tls;
mod web_page;

pub use aws::{AwsCredentials, AwsOptions};
pub use error::SecurityError;
pub(crate) use exchange::{Exchange, Message};
pub use oauth::{OAuthClient, TokenSource};
pub use sasl::Sasl;
pub use store::Store;
pub use tls::{Identity, Tls};
pub use web_page::WebPage;
