//! Any request, to a running server. A panic on any of its threads ends the process.
#![no_main]

use std::io::{ErrorKind, Write};
use std::net::SocketAddr;
use std::sync::{LazyLock, Mutex};
use std::time::Duration;

use linerate_wire::messages::*;
use linerate_wire::{Api, ErrorCode, RecordSet, RequestFrame, encode_request, frame_bytes};

#[allow(dead_code)]
#[path = "../../ingest/tests/server/peer.rs"]
mod peer;
use peer::Peer;

static SERVER: LazyLock<SocketAddr> = LazyLock::new(|| {
    let address = peer::start(&tempfile::tempdir().unwrap().keep(), 1).address();
    // So short a name is soon guessed.
    assert_eq!(Peer::connect(address).create("a", 2), ErrorCode::NONE);
    address
});
static CONNECTION: Mutex<Option<Peer>> = Mutex::new(None);

/// The fuzzer cannot make a CRC, so it is given sound batches in place of its short ones.
fn with_sound_batches(frame: &[u8]) -> Option<Vec<u8>> {
    let parsed =
        RequestFrame::parse(frame).ok().filter(|parsed| parsed.header.api == Api::Produce)?;
    let batch = peer::batch(&[b"x"]);
    let mut sound = Vec::new();
    let mut request = parsed.body::<ProduceRequest>().ok()?;
    for partition in request.topics.iter_mut().flat_map(|topic| &mut topic.partitions) {
        if partition.records.bytes().len() < 4 {
            partition.records = RecordSet::Inline(&batch);
        }
    }
    encode_request(&mut sound, parsed.header.version, 0, "", &request);
    Some(sound)
}

fn read_reply(peer: &mut Peer) -> std::io::Result<()> {
    use std::io::Read;
    let mut length = [0; 4];
    peer.stream.read_exact(&mut length)?;
    peer.stream.read_exact(&mut vec![0; frame_bytes(&length).ok_or(ErrorKind::InvalidData)? - 4])
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [api, version, rest @ ..] = input else { return };
    let key = Api::ALL[usize::from(*api) % Api::ALL.len()] as i16;
    let head = [&key.to_be_bytes()[..], &[0, version % 14], &[0; 4]].concat();
    let frame = [&(head.len() as u32 + rest.len() as u32).to_be_bytes()[..], &head, rest].concat();
    let frame = with_sound_batches(&frame).unwrap_or(frame);

    let mut connection = CONNECTION.lock().unwrap();
    let mut peer = connection.take().unwrap_or_else(|| Peer::connect(*SERVER));
    peer.stream.set_read_timeout(Some(Duration::from_millis(10))).unwrap();
    if peer.stream.write_all(&frame).and_then(|()| read_reply(&mut peer)).is_ok() {
        *connection = Some(peer);
    }
});
