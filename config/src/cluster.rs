//! How to reach a cluster, for a scenario and for the commands that have none.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use linerate_client::{Access, ConnectionSettings};
use linerate_ring::Io;

use crate::keys::{General, GeneralKeys, Keys, LoadKeys};
use crate::providers::Variables;
use crate::quantity::Span;
use crate::scenario_file::DEFAULT_SCENARIO;
use crate::{layers, values};

/// Unless `--timeout` is given, a wrong address is reported after this long.
const BOOTSTRAP_TIMEOUT: Duration = Duration::from_secs(8);
/// The command itself could hold a secret.
pub(crate) const TOKEN_COMMAND_WORDS: &str = "--token-command \"$TOKEN_COMMAND\"";

#[derive(Args)]
#[command(next_help_heading = "Cluster")]
pub struct ClusterFlags {
    /// The cluster, like host1:9092,host2:9092
    #[arg(long, value_name = "HOST:PORT,...", value_parser = values::brokers, visible_alias = "bootstrap-server")]
    pub(crate) brokers: Option<String>,
    /// Kafka client properties, for TLS and SASL
    #[arg(long, value_name = "FILE", visible_alias = "command-config")]
    pub(crate) client_config: Option<PathBuf>,
    /// For OAUTHBEARER: run this with sh whenever a token is needed. It prints the token
    #[arg(long, value_name = "COMMAND")]
    pub(crate) token_command: Option<String>,
    /// How long to go on trying at the start, and after a failure [default: 30s]
    #[arg(long, value_name = "TIME", value_parser = values::duration)]
    pub(crate) timeout: Option<Span>,
    /// How to do the I/O with the cluster [default: auto]
    #[arg(long, ignore_case = true)]
    pub(crate) io: Option<values::IoChoice>,
}

pub struct ClusterAccess {
    pub brokers: String,
    pub access: Arc<Access>,
    pub settings: ConnectionSettings,
    pub io: Option<Io>,
    pub variables: Variables,
    pub(crate) timeout: Duration,
    /// What the client properties say of producers.
    pub(crate) load: LoadKeys,
}

impl ClusterFlags {
    /// The flags that reach the same cluster again, quoted for a shell.
    pub fn words(&self) -> Vec<String> {
        let file = self.client_config.as_ref().map(|path| path.display().to_string());
        let given = [("brokers", self.brokers.clone()), ("client-config", file)].into_iter();
        let given = given.filter_map(|(flag, value)| {
            Some(format!("--{flag}={}", shlex::try_quote(&value?).ok()?))
        });
        given.chain(self.token_command.as_ref().map(|_| TOKEN_COMMAND_WORDS.to_owned())).collect()
    }

    pub fn resolve(self) -> Result<ClusterAccess> {
        let Self { brokers, client_config, token_command, timeout, io } = self;
        let general = GeneralKeys {
            brokers,
            client_config,
            token_command,
            timeout,
            io,
            ..GeneralKeys::default()
        };
        let layered =
            layers::stack(Path::new(DEFAULT_SCENARIO), Keys { general, ..Keys::default() }, None)?;
        let general = layered.keys.general.settle();
        Ok(ClusterAccess {
            settings: general.connection_settings(timeout.is_some()),
            brokers: general
                .brokers
                .ok_or_else(|| anyhow::anyhow!("it needs a cluster; add --brokers HOST:PORT"))?,
            access: Arc::new(layered.access),
            io: general.io.wanted(),
            variables: layered.variables,
            timeout: general.timeout.0,
            load: layered.keys.load,
        })
    }
}

impl General {
    pub(crate) fn connection_settings(&self, has_given_timeout: bool) -> ConnectionSettings {
        let &Self { timeout, request_timeout, idle_timeout, send_buffer, receive_buffer, .. } =
            self;
        let mut settings = ConnectionSettings::within(timeout.0);
        settings.request_timeout = request_timeout.map_or(settings.request_timeout, |span| span.0);
        settings.idle_timeout = idle_timeout.map_or(settings.idle_timeout, |span| span.0);
        if !has_given_timeout {
            settings.bootstrap_timeout = BOOTSTRAP_TIMEOUT;
        }
        [settings.send_buffer_bytes, settings.receive_buffer_bytes] = [send_buffer, receive_buffer]
            .map(|size| size.map(|size| size.0 as usize).filter(|bytes| *bytes > 0));
        settings
    }
}
