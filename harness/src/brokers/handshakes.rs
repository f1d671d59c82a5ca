//! Times TCP handshakes with the leaders. A broker's kernel answers those, so they show the queues
//! on the way and nothing of the broker. A loaded connection's own round trip cannot, since a busy
//! broker's acknowledgements are held back.

use std::collections::BTreeMap;
use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::os::fd::AsRawFd;

use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::time::Duration;
use std::{io, thread};

use linerate_client::Broker;
use linerate_metrics::Latencies;

const GAP_MIN: Duration = Duration::from_millis(100);
const GAP_FOR_EACH_BROKER_MIN: Duration = Duration::from_millis(500);
const PATIENCE: Duration = Duration::from_secs(1);

/// Dropping it ends its thread.
#[derive(Default)]
pub(super) struct Handshakes {
    by_broker: Mutex<BTreeMap<i32, Latencies>>,
}

impl Handshakes {
    pub(super) fn start(self: &Arc<Self>, leaders: Vec<Arc<Broker>>) -> io::Result<()> {
        let times = Arc::downgrade(self);
        let builder = thread::Builder::new().name("handshakes".to_owned());
        builder.spawn(move || shake_in_turn(&times, &leaders)).map(drop)
    }

    pub(super) fn median_us(&self, broker: i32) -> Option<u64> {
        self.locked().get(&broker)?.quantile(0.5)
    }

    fn locked(&self) -> MutexGuard<'_, BTreeMap<i32, Latencies>> {
        self.by_broker.lock().expect("a panic ends the process")
    }
}

fn shake_in_turn(times: &Weak<Handshakes>, leaders: &[Arc<Broker>]) {
    let look_up = |broker: &Arc<Broker>| {
        Some((broker.id(), Vec::from_iter(broker.name().to_socket_addrs().ok()?)))
    };
    let leaders = Vec::from_iter(leaders.iter().filter_map(look_up));
    for (id, addresses) in leaders.iter().cycle() {
        thread::sleep(GAP_MIN.max(GAP_FOR_EACH_BROKER_MIN / leaders.len() as u32));
        let Some(times) = times.upgrade() else { return };
        if let Some(took_us) = addresses.iter().find_map(handshake_us) {
            times.locked().entry(*id).or_insert_with(Latencies::coarse).record(0, took_us, 1);
        }
    }
}

/// By the kernel's clock, which does not wait for a core as this thread may.
fn handshake_us(address: &SocketAddr) -> Option<u64> {
    let stream = TcpStream::connect_timeout(address, PATIENCE).ok()?;
    Some(linerate_net::tcp_info(stream.as_raw_fd())?.tcpi_rtt.into())
}
