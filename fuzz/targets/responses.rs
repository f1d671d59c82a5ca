//! Any reply that the harness reads. What decodes must survive being encoded again.
#![no_main]

use linerate_wire::messages::*;
use linerate_wire::{Api, Request, RequestHeader, decode_response, encode_response};

fn header(api: Api, version: u8) -> RequestHeader {
    let version = api.versions().cycle().nth(version.into()).unwrap();
    RequestHeader { api, version, correlation_id: 0 }
}

fn read<'a, R: Request<'a>>(version: u8, frame: &[u8]) {
    let header = header(R::API, version);
    check_is_stable(frame, |frame| {
        let mut out = Vec::new();
        encode_response(&mut out, header, &decode_response::<R::Response<'_>>(frame, header).ok()?);
        Some(out)
    });
}

fn read_topic_ids(version: u8, frame: &[u8]) {
    let header = header(Api::Metadata, version);
    check_is_stable(frame, |frame| {
        let mut out = Vec::new();
        encode_response(
            &mut out,
            header,
            &decode_response::<IdentifiedMetadata<'_>>(frame, header).ok()?,
        );
        Some(out)
    });
}

fn check_is_stable(frame: &[u8], again: impl Fn(&[u8]) -> Option<Vec<u8>>) {
    if let Some(once) = again(frame) {
        assert_eq!(again(&once), Some(once));
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [api, version, body @ ..] = input else { return };
    let readers = [
        read::<ApiVersionsRequest>,
        read::<MetadataRequest>,
        read_topic_ids,
        read::<CreateTopicsRequest>,
        read::<DeleteTopicsRequest>,
        read::<DescribeConfigsRequest>,
        read::<InitProducerIdRequest>,
        read::<ProduceRequest>,
        read::<FetchRequest>,
        read::<ListOffsetsRequest>,
        read::<SaslHandshakeRequest>,
        read::<SaslAuthenticateRequest>,
    ];
    let frame = [&(4 + body.len() as u32).to_be_bytes()[..], &[0; 4], body].concat();
    readers[usize::from(*api) % readers.len()](*version, &frame);
});
