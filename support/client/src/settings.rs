//! Time limits and socket options, for every connection to a cluster.

use std::time::Duration;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
/// A busy host can take this long to send a valid reply.
const REQUEST_TIMEOUT_MIN: Duration = Duration::from_secs(1);
/// As in Java's clients: a minute less than a broker allows.
const IDLE_TIMEOUT: Duration = Duration::from_secs(540);

#[derive(Debug, Clone, Copy)]
pub struct ConnectionSettings {
    /// The longest wait for one reply.
    pub request_timeout: Duration,
    /// How long a first connection, or a request that sets a run up, is tried again.
    pub retry_timeout: Duration,
    /// The same for bootstrap brokers that refuse or hang up. That is often a wrong address.
    pub bootstrap_timeout: Duration,
    /// A connection that has been quiet for longer is replaced before it is used.
    pub idle_timeout: Duration,
    /// `None` leaves the size to the kernel.
    pub send_buffer_bytes: Option<usize>,
    pub receive_buffer_bytes: Option<usize>,
}

impl Default for ConnectionSettings {
    fn default() -> Self {
        Self::within(REQUEST_TIMEOUT)
    }
}

impl ConnectionSettings {
    /// Every wait lasts up to `timeout`, and the wait for a reply from 1 to 30 s.
    pub fn within(timeout: Duration) -> Self {
        Self {
            request_timeout: timeout.clamp(REQUEST_TIMEOUT_MIN, REQUEST_TIMEOUT),
            retry_timeout: timeout,
            bootstrap_timeout: timeout,
            idle_timeout: IDLE_TIMEOUT,
            send_buffer_bytes: None,
            receive_buffer_bytes: None,
        }
    }
}
