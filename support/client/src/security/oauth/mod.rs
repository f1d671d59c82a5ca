//! Tokens for OAUTHBEARER.

mod client;
mod source;
mod token;

pub use client::OAuthClient;
pub use source::TokenSource;
pub(super) use token::login_message;
