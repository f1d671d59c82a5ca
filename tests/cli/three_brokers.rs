//! Makes one server look like three brokers with three replicas, of which the third may be sick.

use std::io::{self, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;
use std::time::Duration;

use linerate_wire::messages::{BrokerMetadata, IdentifiedMetadata};
use linerate_wire::{Api, RequestFrame, RequestHeader, decode_response, encode_response};

use crate::gateway::read_frame;
use crate::support::{Process, Sandbox};

/// Far above anything that a busy machine adds.
pub const DELAY: Duration = Duration::from_millis(300);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Third {
    Healthy,
    /// It answers everything late.
    Slow,
    /// The others answer their Produce requests late.
    SlowToFollow,
    LeadsAll,
    Missing,
    /// As Redpanda describes a dead broker.
    MissingInSync,
    OutOfSync,
}

/// Returns the server, and the first broker's address.
pub fn start(sandbox: &Sandbox, third: Third) -> (Process, String) {
    let listeners = [(); 3].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let ports = listeners.each_ref().map(|listener| listener.local_addr().unwrap().port());
    let (server, behind) =
        sandbox.serve(&format!("--data-dir data-{} --retention 64MiB", ports[0]));
    for (id, listener) in (1..).zip(listeners) {
        let behind = behind.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let server = TcpStream::connect(&behind);
                thread::spawn(move || relay(id, third, ports, client, server?));
            }
        });
    }
    (server, format!("127.0.0.1:{}", ports[0]))
}

fn relay(
    id: i32,
    third: Third,
    ports: [u16; 3],
    mut client: TcpStream,
    mut server: TcpStream,
) -> io::Result<()> {
    client.set_nodelay(true)?;
    loop {
        let request = read_frame(&mut client)?;
        let header = RequestFrame::parse(&request).unwrap().header;
        server.write_all(&request)?;
        let mut reply = read_frame(&mut server)?;
        if header.api == Api::Metadata {
            reply = rewritten(header, &reply, third, ports);
        }
        let is_late = match third {
            Third::Slow => id == 3,
            Third::SlowToFollow => id != 3 && header.api == Api::Produce,
            _ => false,
        };
        if is_late {
            thread::sleep(DELAY);
        }
        client.write_all(&reply)?;
    }
}

fn rewritten(header: RequestHeader, reply: &[u8], third: Third, ports: [u16; 3]) -> Vec<u8> {
    let mut metadata: IdentifiedMetadata<'_> = decode_response(reply, header).unwrap();
    let in_sync = if matches!(third, Third::Missing | Third::OutOfSync) { 2 } else { 3 };
    let listed = if matches!(third, Third::Missing | Third::MissingInSync) { 2 } else { 3 };
    let broker = |(node_id, port): (i32, u16)| BrokerMetadata {
        node_id,
        host: "127.0.0.1",
        port: port.into(),
        rack: Some("<rack>"),
    };
    metadata.brokers = (1..=listed).zip(ports).map(broker).collect();
    metadata.controller_id = 1;
    for partition in metadata.topics.iter_mut().flat_map(|topic| &mut topic.partitions) {
        partition.leader_id =
            if third == Third::LeadsAll { 3 } else { 1 + partition.index % in_sync.min(listed) };
        partition.replicas = vec![1, 2, 3];
        partition.in_sync_replicas = (1..=in_sync).collect();
    }
    let mut out = Vec::new();
    encode_response(&mut out, header, &metadata);
    out
}
