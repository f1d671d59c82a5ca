//! Reads one connection's `TCP_INFO` into its cluster's ledger.

use std::os::fd::RawFd;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use linerate_metrics::{Side, TcpFacts};
use linerate_net::{TcpInfo, tcp_info};

use crate::tcp_ledger::TcpLedger;

const GAP_MIN: Duration = Duration::from_millis(50);
/// All connections together then make about a thousand calls a second.
const GAP_PER_CONNECTION: Duration = Duration::from_millis(1);

pub(crate) struct TcpSampler {
    socket: RawFd,
    broker: i32,
    ledger: Arc<TcpLedger>,
    counted: Counters,
}

/// The kernel's counters that only rise. Those of 32 bits wrap around.
#[derive(Clone, Copy, Default)]
struct Counters {
    segments_sent: u32,
    retransmits: u32,
    needless_retransmits: u32,
    segments_received: u32,
    out_of_order: u32,
    acknowledged_bytes: u64,
    busy_us: u64,
    receive_window_limited_us: u64,
    send_buffer_limited_us: u64,
}

impl Counters {
    fn of(info: &TcpInfo) -> Self {
        Self {
            segments_sent: info.tcpi_data_segs_out,
            retransmits: info.tcpi_total_retrans,
            needless_retransmits: info.tcpi_dsack_dups,
            segments_received: info.tcpi_data_segs_in,
            out_of_order: info.tcpi_rcv_ooopack,
            acknowledged_bytes: info.tcpi_bytes_acked,
            busy_us: info.tcpi_busy_time,
            receive_window_limited_us: info.tcpi_rwnd_limited,
            send_buffer_limited_us: info.tcpi_sndbuf_limited,
        }
    }

    fn since(&self, earlier: &Self) -> TcpFacts {
        let packets = |of: fn(&Self) -> u32| u64::from(of(self).wrapping_sub(of(earlier)));
        let amount = |of: fn(&Self) -> u64| of(self).saturating_sub(of(earlier));
        TcpFacts {
            segments_sent: packets(|all| all.segments_sent),
            retransmits: packets(|all| all.retransmits),
            needless_retransmits: packets(|all| all.needless_retransmits),
            segments_received: packets(|all| all.segments_received),
            out_of_order: packets(|all| all.out_of_order),
            acknowledged_bytes: amount(|all| all.acknowledged_bytes),
            busy_us: amount(|all| all.busy_us),
            receive_window_limited_us: amount(|all| all.receive_window_limited_us),
            send_buffer_limited_us: amount(|all| all.send_buffer_limited_us),
            ..TcpFacts::default()
        }
    }
}

impl TcpSampler {
    pub(crate) fn new(socket: RawFd, broker: i32, ledger: &Arc<TcpLedger>) -> Self {
        ledger.open_connections.fetch_add(1, Ordering::Relaxed);
        Self { socket, broker, ledger: Arc::clone(ledger), counted: Counters::default() }
    }

    /// How long to wait for the next sample. Chance keeps connections from falling into step.
    pub(super) fn gap(&self) -> Duration {
        GAP_MIN.max(GAP_PER_CONNECTION * self.ledger.open_count()).mul_f64(2.0 * fastrand::f64())
    }

    /// `queued_bytes` is given if a request has just been sent, and is what the socket did not take.
    pub(super) fn sample(&mut self, side: Side, queued_bytes: Option<usize>) {
        let Some(info) = tcp_info(self.socket) else { return };
        let now = Counters::of(&info);
        let facts = TcpFacts {
            receive_window_bytes: info.tcpi_snd_wnd.into(),
            round_trip_min_us: (info.tcpi_min_rtt != u32::MAX).then_some(info.tcpi_min_rtt.into()),
            samples: queued_bytes.is_some().into(),

            unsent_bytes: f64::from(info.tcpi_notsent_bytes) + queued_bytes.unwrap_or(0) as f64,
            ..now.since(&self.counted)
        };
        self.counted = now;
        self.ledger.add(self.broker, side, &facts);
    }
}

impl Drop for TcpSampler {
    fn drop(&mut self) {
        self.ledger.open_connections.fetch_sub(1, Ordering::Relaxed);
    }
}
