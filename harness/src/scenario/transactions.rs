//! The keys that make producers use transactions.

use std::time::Duration;

use anyhow::{Result, ensure};
use linerate_loadgen::{Extent, Transactions};
use linerate_settings::quantity::Span;

use super::keys::Load;
use super::transaction_length::TransactionLength;

/// As Kafka Streams commits for exactly-once processing.
const USUAL_LENGTH: TransactionLength = TransactionLength::Time(Span(Duration::from_millis(100)));
/// Java's `transaction.timeout.ms`.
const USUAL_TIMEOUT: Duration = Duration::from_secs(60);

impl Load {
    pub(crate) fn resolve_transactions(&mut self, has_own_server: bool) -> Result<()> {
        if self.transactional_id.is_some() {
            self.transaction_every.get_or_insert(USUAL_LENGTH);
        }
        let Some(length) = self.transaction_every else {
            ensure!(
                self.abort_share.is_none(),
                "there would be no transaction to abort; add --transaction-every"
            );
            self.transaction_timeout = None;
            return Ok(());
        };
        ensure!(
            !has_own_server,
            "linerate's own server has no transactions; add --brokers HOST:PORT"
        );
        ensure!(
            self.idempotence == Some(true),
            "transactions need idempotence, with --acks all and up to 5 --in-flight; give those"
        );
        ensure!(
            self.abort_share != Some(1.0),
            "nothing would be committed; give an --abort-share below 1"
        );
        let timeout = self.transaction_timeout.map_or(USUAL_TIMEOUT, |timeout| timeout.0);
        ensure!(
            !matches!(length, TransactionLength::Time(length) if length.0 >= timeout),
            "the brokers would abort every transaction; lower --transaction-every, or raise --transaction-timeout"
        );
        Ok(())
    }

    /// An id from an application's file is never used as it is, which would fence the application.
    pub fn transactions(&self, run: u32) -> Option<Transactions> {
        Some(Transactions {
            length: match self.transaction_every? {
                TransactionLength::Time(length) => Extent::Microseconds(length.microseconds()),
                TransactionLength::Records(records) => Extent::Records(records),
            },
            id_prefix: match &self.transactional_id {
                Some(id) => format!("{id}-linerate"),
                None => format!("linerate-{run:08x}"),
            },
            timeout: self.transaction_timeout.map_or(USUAL_TIMEOUT, |timeout| timeout.0),
            abort_share: self.abort_share.unwrap_or(0.0),
        })
    }
}
