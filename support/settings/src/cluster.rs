//! The keys that reach a cluster, which every command with a cluster has.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use clap::Args;
use linerate_client::{Access, ClientError, Cluster, ConnectionSettings};
use linerate_ring::Io;

use crate::access::take_access;
use crate::properties::Properties;
use crate::providers::Variables;
use crate::quantity::{Size, Span};
use crate::toml_file;
use crate::values::{IoChoice, brokers, duration, size};

/// Unless `--timeout` is given, a wrong address is reported after this long.
const BOOTSTRAP_TIMEOUT: Duration = Duration::from_secs(8);
/// The command itself could hold a secret.
pub const TOKEN_COMMAND_WORDS: &str = "--token-command \"$TOKEN_COMMAND\"";

keys! {
    "Cluster" struct ClusterKeys => ClusterSettings {
        /// The cluster to use, like host1:9092,host2:9092
        #[arg(value_name = "HOST:PORT,...", value_parser = brokers, visible_alias = "bootstrap-server")]
        brokers: String => Incidental,
        /// Kafka client properties: TLS, SASL, and those that are keys here under other names
        #[arg(value_name = "FILE", visible_alias = "command-config")]
        client_config: PathBuf => Incidental,
        /// For OAUTHBEARER: run this with sh whenever a token is needed. It prints the token
        #[arg(value_name = "COMMAND")]
        token_command: String => Omitted,
        /// How long to go on trying at the start, and after a failure [default: 30s, but 8s while the first broker only refuses]
        #[arg(value_name = "TIME", value_parser = duration)]
        timeout: Span = "30s" => Incidental,
        /// The longest wait for a reply [default: --timeout, from 1s to 30s]
        #[arg(value_name = "TIME", value_parser = duration)]
        request_timeout: Span => Incidental,
        /// Replace a connection that has been quiet for this long [default: 9min]
        #[arg(value_name = "TIME", value_parser = duration)]
        idle_timeout: Span => Incidental,
        /// Each socket's send buffer. 0B lets the kernel choose [default: 0B]
        #[arg(value_name = "SIZE", value_parser = size::<0, { 1 << 30 }>)]
        send_buffer: Size,
        /// Each socket's receive buffer. 0B lets the kernel choose [default: 0B]
        #[arg(value_name = "SIZE", value_parser = size::<0, { 1 << 30 }>)]
        receive_buffer: Size,
        /// How the clients, and a run's own server, do their I/O
        #[arg(ignore_case = true)]
        io: IoChoice = "auto" => Incidental,
    }
}

/// How a command that has no scenario reaches its cluster.
pub struct ClusterAccess {
    pub brokers: String,
    pub access: Arc<Access>,
    pub settings: ConnectionSettings,
    pub io: Option<Io>,
    pub variables: Variables,
}

impl ClusterAccess {
    /// The value of `--timeout`.
    pub fn timeout(&self) -> Duration {
        self.settings.retry_timeout
    }

    pub async fn connect(&self) -> Result<Cluster, ClientError> {
        Cluster::connect(&self.brokers, &self.access, self.settings).await
    }
}

impl ClusterKeys {
    /// The flags that reach the same cluster again, quoted for a shell.
    pub fn words(&self) -> Vec<String> {
        let file = self.client_config.as_ref().map(|path| path.display().to_string());
        let given = [("brokers", self.brokers.clone()), ("client-config", file)].into_iter();
        let given = given.filter_map(|(flag, value)| {
            Some(format!("--{flag}={}", shlex::try_quote(&value?).ok()?))
        });
        given.chain(self.token_command.as_ref().map(|_| TOKEN_COMMAND_WORDS.to_owned())).collect()
    }

    /// For keys that come from `file`, which may be someone else's.
    pub fn check_runs_nothing(&self, file: &Path) -> Result<()> {
        ensure!(
            self.token_command.is_none(),
            "{}: a file may not run commands; give --token-command as a flag",
            file.display()
        );
        Ok(())
    }

    /// Reads the client properties, which these keys override. Also returns what they say of the
    /// command's own keys `K`.
    pub fn resolve<K: Args + Default>(mut self) -> Result<(ClusterAccess, K)> {
        let mut properties = Properties::default();
        let mut variables = Variables::default();
        let mut own_keys = K::default();
        if let Some(path) = self.client_config.clone() {
            let within = |error| anyhow!("{}: {error}", path.display());
            properties = Properties::parse(&toml_file::read(&path)?, &path.display().to_string())?;
            properties.substitute(&mut variables).map_err(within)?;
            own_keys = properties.take_keys(false, &mut variables).map_err(within)?;
            let base = properties.take_keys(false, &mut variables).map_err(within)?;
            variables.keys.retain(|key, _| !self.gives(key));
            self = self.over(base);
        }
        let access = take_access(&mut properties, self.token_command.as_deref())?;
        let has_given_timeout = self.timeout.is_some();
        let settled = self.settle();
        let cluster = ClusterAccess {
            settings: settled.connection_settings(has_given_timeout),
            brokers: settled
                .brokers
                .ok_or_else(|| anyhow!("it needs a cluster; add --brokers HOST:PORT"))?,
            access: Arc::new(access),
            io: settled.io.wanted(),
            variables,
        };
        Ok((cluster, own_keys))
    }
}

impl ClusterSettings {
    pub fn connection_settings(&self, has_given_timeout: bool) -> ConnectionSettings {
        let usual = ConnectionSettings::within(self.timeout.0);
        let buffer_bytes =
            |size: Option<Size>| size.map(|size| size.0 as usize).filter(|bytes| *bytes > 0);
        ConnectionSettings {
            request_timeout: self.request_timeout.map_or(usual.request_timeout, |span| span.0),
            retry_timeout: usual.retry_timeout,
            bootstrap_timeout: if has_given_timeout {
                usual.bootstrap_timeout
            } else {
                BOOTSTRAP_TIMEOUT
            },
            idle_timeout: self.idle_timeout.map_or(usual.idle_timeout, |span| span.0),
            send_buffer_bytes: buffer_bytes(self.send_buffer),
            receive_buffer_bytes: buffer_bytes(self.receive_buffer),
        }
    }
}
