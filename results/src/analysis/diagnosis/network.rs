//! What TCP and the host's interface show of the way to the brokers. Loopback has none of these
//! causes, since its speed depends only on the CPU.

use linerate_metrics::units::{byte_rate, count, duration, figure};
use linerate_metrics::{BrokerFlow, Side, TcpFacts};

use crate::schema::{BrokerFacts, Cause, RunResult, Suspect};

/// Headers take up to 6% of a link.
const INTERFACE_FULL: f64 = 0.85;
const LOST_SHARE_MIN: f64 = 0.002;
const LOST_SEGMENTS_MIN: u64 = 10;
/// One lost segment puts many behind it out of order.
const OUT_OF_ORDER_SHARE_MIN: f64 = 0.02;
const OUT_OF_ORDER_MIN: u64 = 100;
/// Over a shorter round trip, a full window only means that its reader is slow.
const FAR_US: u64 = 2000;
const BUFFER_LIMITED: f64 = 0.3;
/// The network is the limit if it has this share of the requests' time, and several round trips.
const NETWORK_SHARE: f64 = 0.5;
const ROUND_TRIPS_MIN: f64 = 3.0;

pub(super) const LINK_ADVICE: &str = "Use --compression, or a faster link.";

/// Empty if the brokers are on this host.
fn remote_flows(run: &RunResult, side: Side) -> Vec<(&BrokerFacts, &BrokerFlow)> {
    let brokers = run.brokers.iter().filter(|_| run.interface.is_some());
    brokers.filter_map(|broker| Some((broker, broker.flow(side)?))).collect()
}

/// The broker's id, if `found` has one of several.
fn only_one(found: &[(&BrokerFacts, &BrokerFlow)], all: usize) -> Option<i32> {
    match found {
        [(broker, _)] if all > 1 => Some(broker.id),
        _ => None,
    }
}

fn whom(broker: Option<i32>) -> String {
    broker.map_or("the brokers".to_owned(), |id| format!("broker {id}"))
}

/// How full the host's own link was, if its speed is known.
pub(super) fn interface(run: &RunResult) -> Option<Suspect> {
    let interface = run.interface.as_ref()?;
    let load = interface.load()?;
    let evidence = format!(
        "{} sent {} and received {} for all processes, and its speed is {} Gbit/s, or {}.",
        interface.name,
        byte_rate(interface.sent_bytes_per_second),
        byte_rate(interface.received_bytes_per_second),
        figure(interface.speed_bytes_per_second? * 8e-9),
        byte_rate(interface.speed_bytes_per_second?),
    );
    Some(Suspect::new(Cause::Link, load, load >= INTERFACE_FULL, evidence, LINK_ADVICE))
}

/// A link further on, whose speed no interface tells. `side` ran as fast as it could.
pub(super) fn full_link(run: &RunResult, side: Side) -> Option<Suspect> {
    let flows = remote_flows(run, side);
    let mean = |of: &dyn Fn(&BrokerFlow) -> Option<f64>| {
        let parts = flows.iter().filter_map(|(_, flow)| Some((flow.wire_bytes as f64, of(flow)?)));
        let bytes = parts.clone().map(|(bytes, _)| bytes).sum::<f64>();
        parts.map(|(weight, value)| value * weight / bytes).sum::<f64>()
    };
    let network_us = mean(&|flow| Some(flow.split?.network_us));
    let broker_us = mean(&|flow| Some(flow.split?.broker_us));
    let bare_us = mean(&|flow| Some(flow.tcp.round_trip_min_us? as f64));
    let queued = mean(&|flow| Some(f64::from(flow.tcp.has_queue())));
    let share = network_us / (network_us + broker_us);
    let interface = run.interface.as_ref()?;
    let carried = match side {
        Side::Produce => interface.sent_bytes_per_second,
        Side::Consume => interface.received_bytes_per_second,
    };
    let is_full =
        share >= NETWORK_SHARE && network_us >= ROUND_TRIPS_MIN * bare_us && queued >= 0.5;
    let evidence = format!(
        "It carried {} for this host, or {} Mbit/s. A request spent {} on the network, where a bare round trip takes {}, and {} at the broker.",
        byte_rate(carried),
        figure(carried * 8e-6),
        duration(network_us as u64),
        duration(bare_us as u64),
        duration(broker_us as u64)
    );
    is_full.then(|| Suspect::new(Cause::Link, share, true, evidence, LINK_ADVICE))
}

pub(super) fn packet_loss(run: &RunResult) -> Option<Suspect> {
    Side::BOTH.into_iter().find_map(|side| {
        let flows = remote_flows(run, side);
        let has_signs = |tcp: &TcpFacts| match side {
            Side::Produce => tcp.lost_share() >= LOST_SHARE_MIN,
            Side::Consume => tcp.out_of_order_share() >= OUT_OF_ORDER_SHARE_MIN,
        };
        let lossy = Vec::from_iter(flows.iter().copied().filter(|(_, flow)| has_signs(&flow.tcp)));
        let mut tcp = TcpFacts::default();
        lossy.iter().for_each(|(_, flow)| tcp.add(&flow.tcp));
        let broker = only_one(&lossy, flows.len());
        let mut evidence = match side {
            Side::Produce if tcp.lost_segments() >= LOST_SEGMENTS_MIN => format!(
                "{} of {} TCP segments to {} were lost and sent again, which is {}%.",
                count(tcp.lost_segments()),
                count(tcp.segments_sent),
                whom(broker),
                figure(100.0 * tcp.lost_share())
            ),
            Side::Consume if tcp.out_of_order >= OUT_OF_ORDER_MIN => format!(
                "{} of {} TCP segments from {} came out of order, as they do behind one that was lost.",
                count(tcp.out_of_order),
                count(tcp.segments_received),
                whom(broker)
            ),
            _ => return None,
        };
        let interface = run.interface.as_ref()?;
        let drops = interface.send_drops.saturating_add(interface.receive_drops);
        evidence += &format!(" {} itself dropped {}.", interface.name, count(drops));
        let advice = "Look for a faulty cable or port, a full queue or a policer on the way.";
        Some(Suspect::found(Cause::PacketLoss, broker, evidence, advice))
    })
}

/// Which buffer was too small for the distance, and the bytes that it let through in a round trip.
fn small_buffer(flow: &BrokerFlow, side: Side) -> Option<(&'static str, f64)> {
    let tcp = &flow.tcp;
    let bare_us = tcp.round_trip_min_us.filter(|bare_us| *bare_us >= FAR_US)? as f64;
    let split = flow.split?;
    let round_trips = split.network_us / bare_us;
    let advice = match side {
        _ if round_trips < 1.5 => return None,
        Side::Produce if tcp.send_buffer_share() >= BUFFER_LIMITED => {
            "This host's send buffer was full. Raise --send-buffer with net.core.wmem_max, or leave it out and raise net.ipv4.tcp_wmem."
        }
        Side::Produce if tcp.receive_window_share() >= BUFFER_LIMITED && tcp.is_window_in_use() => {
            "The broker's receive window was full. Raise its socket.receive.buffer.bytes, or set that to -1."
        }
        Side::Consume if split.queue_us > split.network_us => return None,
        Side::Consume if round_trips >= ROUND_TRIPS_MIN && !tcp.has_queue() => {
            let bytes_each = flow.wire_bytes as f64 / flow.request_us.count.max(1) as f64;
            let advice = "Raise the broker's socket.send.buffer.bytes, and --receive-buffer or net.ipv4.tcp_rmem on this host.";
            return Some((advice, bytes_each / round_trips));
        }
        _ => return None,
    };
    Some((advice, tcp.bytes_per_round_trip()))
}

pub(super) fn socket_buffer(run: &RunResult) -> Option<Suspect> {
    [run.headline_side(), Side::Consume].into_iter().find_map(|side| {
        let flows = remote_flows(run, side);
        let limited = flows.iter().copied().filter(|(_, flow)| small_buffer(flow, side).is_some());
        let limited = Vec::from_iter(limited);
        let (_, flow) = limited.first()?;
        let (advice, bytes) = small_buffer(flow, side)?;
        let bare_us = flow.tcp.round_trip_min_us?;
        let broker = only_one(&limited, flows.len());
        let evidence = format!(
            "A connection to {} moved about {} KiB in each round trip of {}, which is {}.",
            whom(broker),
            count(bytes as u64 >> 10),
            duration(bare_us),
            byte_rate(bytes * 1e6 / bare_us as f64)
        );
        Some(Suspect::found(Cause::SocketBuffer, broker, evidence, advice))
    })
}
