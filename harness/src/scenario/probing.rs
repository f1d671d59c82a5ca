//! The `probe` key, and the host that a probe measures its link to.

use std::str::FromStr;

use linerate_settings::KeyValue;
use serde_json::Value;

const PORT: u16 = 9192;

/// A host and its port.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Peer(pub String);

impl FromStr for Peer {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match (text.trim(), text.trim().rsplit_once(':')) {
            ("", _) => Err("name a host"),
            (host, None) => Ok(Self(format!("{host}:{PORT}"))),
            (address, Some((_, port))) if port.parse::<u16>().is_ok() => {
                Ok(Self(address.to_owned()))
            }
            _ => Err("write it like host2, host2:9192 or [::1]:9192"),
        }
    }
}

/// The value of the `probe` key.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Probing {
    Off,
    Here,
    To(Peer),
}

impl FromStr for Probing {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.trim().to_lowercase().as_str() {
            "false" | "no" | "off" => Ok(Self::Off),
            "true" | "yes" | "on" => Ok(Self::Here),
            _ => text.parse().map(Self::To),
        }
    }
}

impl KeyValue for Probing {
    fn to_json(&self) -> Value {
        match self {
            Self::To(Peer(address)) => address.as_str().into(),
            here_or_off => (*here_or_off == Self::Here).into(),
        }
    }
}
