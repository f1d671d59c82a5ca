//! A server in this process, and a plain blocking client for it.

use std::io::ErrorKind::{ConnectionReset, UnexpectedEof};
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::path::Path;
use std::time::Duration;

use linerate_ingest::{Config, Server};
use linerate_wire::messages::*;
use linerate_wire::*;

pub fn start(data_dir: &Path, shards: usize) -> Server {
    Server::start(config(data_dir, shards)).unwrap()
}

pub fn config(data_dir: &Path, shards: usize) -> Config {
    let core = core_affinity::get_core_ids().unwrap()[0].id;
    Config {
        data_dir: data_dir.to_owned(),
        listen: "127.0.0.1:0".parse().unwrap(),
        takes_free_ports: false,
        advertised: None,
        cores: vec![core; shards],
        retention_bytes: Some(256 << 20),
        retention_time: None,
        io: None,
        report: |error| panic!("{error}"),
    }
}

pub fn stop(server: Server) {
    server.handle().stop();
    server.wait().unwrap();
}

pub fn with_server(test: impl FnOnce(&mut Peer, &Server)) {
    let folder = tempfile::tempdir().unwrap();
    let server = start(folder.path(), 1);
    let mut peer = Peer::connect(server.address());
    assert_eq!(peer.create("logs", 2), ErrorCode::NONE);
    test(&mut peer, &server);
    stop(server);
}

pub fn batch(values: &[&[u8]]) -> Vec<u8> {
    let mut builder = BatchBuilder::default();
    values.iter().for_each(|value| {
        builder.push(None, value, Stamp { run: 0, producer: 0, sequence: 0, scheduled_us: 0 })
    });
    builder.finish(None).to_vec()
}

pub fn produce(index: i32, acks: i16, batch: &[u8]) -> ProduceRequest<'_> {
    let partitions = vec![ProducePartition { index, records: RecordSet::Inline(batch) }];
    ProduceRequest {
        acks,
        topics: vec![ProduceTopic { name: "logs", partitions }],
        ..Default::default()
    }
}

pub fn fetch(
    index: i32,
    fetch_offset: i64,
    max_bytes: i32,
    max_wait_ms: i32,
) -> FetchRequest<'static> {
    let partitions = vec![FetchPartition { index, fetch_offset, max_bytes, ..Default::default() }];
    FetchRequest {
        max_wait_ms,
        min_bytes: 1,
        max_bytes,
        topics: vec![FetchTopic { name: "logs", partitions }],
        ..Default::default()
    }
}

pub struct Peer {
    pub stream: TcpStream,
    frame: Vec<u8>,
    next_id: i32,
}

impl Peer {
    pub fn connect(address: SocketAddr) -> Self {
        let stream = TcpStream::connect(address).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(25))).unwrap();
        stream.set_nodelay(true).unwrap();
        Self { stream, frame: Vec::new(), next_id: 0 }
    }

    pub fn encode<'a, R: Request<'a>>(&mut self, request: &R) -> (RequestHeader, Vec<u8>) {
        let mut frame = Vec::new();
        self.next_id += 1;
        (
            encode_request(
                &mut frame,
                *R::API.served_versions().unwrap().end(),
                self.next_id,
                "test",
                request,
            ),
            frame,
        )
    }

    pub fn send<'a>(&mut self, request: &impl Request<'a>) -> RequestHeader {
        let (header, frame) = self.encode(request);
        self.stream.write_all(&frame).unwrap();
        header
    }

    pub fn receive<'s, T: Field<'s>>(&'s mut self, to: RequestHeader) -> T {
        self.frame.resize(LENGTH_BYTES, 0);
        self.stream.read_exact(&mut self.frame).unwrap();
        self.frame.resize(frame_bytes(&self.frame).unwrap(), 0);
        self.stream.read_exact(&mut self.frame[LENGTH_BYTES..]).unwrap();
        decode_response(&self.frame, to).unwrap()
    }

    pub fn call<'a, R: Request<'a>>(&mut self, request: &R) -> R::Response<'_> {
        let header = self.send(request);
        self.receive(header)
    }

    pub fn is_closed(&mut self) -> bool {
        // Unlike `read`, this goes on when the end of recovery's ring interrupts the thread.
        let ending = self.stream.read_exact(&mut [0]);
        ending.is_err_and(|error| matches!(error.kind(), UnexpectedEof | ConnectionReset))
    }

    pub fn create(&mut self, name: &str, partitions: i32) -> ErrorCode {
        let topics = vec![NewTopic { name, partitions, ..Default::default() }];
        self.call(&CreateTopicsRequest { topics, ..Default::default() }).topics[0].error
    }

    pub fn produced(&mut self, to: RequestHeader) -> Result<i64, ErrorCode> {
        let partition = self.receive::<ProduceResponse>(to).topics.remove(0).partitions.remove(0);
        if partition.error == ErrorCode::NONE {
            Ok(partition.base_offset)
        } else {
            Err(partition.error)
        }
    }

    pub fn produce(&mut self, index: i32, acks: i16, batch: &[u8]) -> Result<i64, ErrorCode> {
        let header = self.send(&produce(index, acks, batch));
        self.produced(header)
    }

    pub fn fetched(&mut self, to: RequestHeader) -> Result<Vec<Vec<u8>>, ErrorCode> {
        let partition = self.receive::<FetchResponse>(to).topics.remove(0).partitions.remove(0);
        let mut bytes = partition.records.bytes();
        let mut values = Vec::new();
        while !bytes.is_empty() {
            let batch =
                CheckedBatch::new(Batch::take(&mut bytes).unwrap().bytes()).unwrap().batch();
            batch.for_each_record(|record| values.push(record.value.to_vec())).unwrap();
        }
        if partition.error == ErrorCode::NONE { Ok(values) } else { Err(partition.error) }
    }

    pub fn fetch(
        &mut self,
        index: i32,
        offset: i64,
        max_bytes: i32,
    ) -> Result<Vec<Vec<u8>>, ErrorCode> {
        let header = self.send(&fetch(index, offset, max_bytes, 0));
        self.fetched(header)
    }

    /// The address of each partition's leader.
    pub fn leaders(&mut self) -> Vec<SocketAddr> {
        let response =
            self.call(&MetadataRequest { topics: Some(vec!["logs"]), ..Default::default() });
        let address =
            |broker: &BrokerMetadata| format!("{}:{}", broker.host, broker.port).parse().unwrap();
        response.topics[0]
            .partitions
            .iter()
            .map(|partition| address(&response.brokers[partition.leader_id as usize]))
            .collect()
    }
}
