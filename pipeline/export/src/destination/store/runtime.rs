//! The threads on which the stores' clients do their I/O.

use std::sync::LazyLock;
use std::time::Duration;

use tokio::runtime::{Builder, Runtime};

/// Long enough to send a full buffer at 2 Mbit/s.
pub(super) const REQUEST_TIMEOUT: Duration = Duration::from_secs(300);

pub(super) static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    Builder::new_multi_thread()
        .worker_threads(2)
        .enable_all()
        .build()
        .expect("two threads can be started")
});

/// For the clients of HTTP. It is no error if the choice is made already.
pub(super) fn choose_tls_provider() {
    #[allow(
        deprecated,
        reason = "aws-lc adds only post-quantum key exchange, for minutes of C build"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
}
