//! Frames: a four-byte length, a header, and one message.

use crate::api::{Api, Request};
use crate::codec::{DecodeError, Field, Reader, Writer};

pub const LENGTH_BYTES: usize = 4;

/// The size of the frame that starts `bytes`, prefix included, once the prefix is there.
/// A negative length comes out larger than any limit.
pub fn frame_bytes(bytes: &[u8]) -> Option<usize> {
    bytes.first_chunk().map(|prefix| LENGTH_BYTES + u32::from_be_bytes(*prefix) as usize)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct RequestHeader {
    pub api: Api,
    pub version: i16,
    pub correlation_id: i32,
}

/// A request whose header has been read. Its version may be one that nobody here speaks.
pub struct RequestFrame<'a> {
    pub header: RequestHeader,
    pub client_id: &'a str,
    rest: &'a [u8],
}

impl<'a> RequestFrame<'a> {
    pub fn parse(frame: &'a [u8]) -> Result<Self, DecodeError> {
        let mut reader = Reader::new(frame, 0, false);
        let _length: i32 = reader.read()?;
        let key: i16 = reader.read()?;
        let api = Api::from_key(key).ok_or(DecodeError::UnknownApi(key))?;
        let header = RequestHeader { api, version: reader.read()?, correlation_id: reader.read()? };
        let client_id = reader.read::<Option<&str>>()?.unwrap_or_default();
        Ok(Self { header, client_id, rest: reader.rest })
    }

    /// Trailing bytes are ignored, since some clients send them.
    pub fn body<R: Request<'a>>(&self) -> Result<R, DecodeError> {
        let version = self.header.version;
        let mut reader = Reader::new(self.rest, version, R::API.is_flexible(version)).of_request();
        reader.skip_tagged_fields()?;
        reader.read()
    }
}

/// Appends a request frame to `out`, and returns the header that its reply will match.
pub fn encode_request<'a, R: Request<'a>>(
    out: &mut Vec<u8>,
    version: i16,
    correlation_id: i32,
    client_id: &str,
    request: &R,
) -> RequestHeader {
    encode_split_request(out, version, correlation_id, client_id, request).0
}

/// The same for a request with up to one detached record set. Also returns where in `out` that
/// belongs.
pub fn encode_split_request<'a, R: Request<'a>>(
    out: &mut Vec<u8>,
    version: i16,
    correlation_id: i32,
    client_id: &str,
    request: &R,
) -> (RequestHeader, Option<usize>) {
    let detached = encode_frame(out, version, |writer| {
        (R::API as i16).write(writer);
        version.write(writer);
        correlation_id.write(writer);
        client_id.write(writer);
        writer.flexible = R::API.is_flexible(version);
        writer.no_tagged_fields();
        request.write(writer);
    });
    (RequestHeader { api: R::API, version, correlation_id }, detached.first().map(|(at, _)| *at))
}

/// Appends a response frame to `out`. Returns, for each detached record set, the index in `out`
/// where it belongs and its length.
pub fn encode_response<'a>(
    out: &mut Vec<u8>,
    to: RequestHeader,
    response: &impl Field<'a>,
) -> Vec<(usize, usize)> {
    encode_frame(out, to.version, |writer| {
        to.correlation_id.write(writer);
        writer.flexible = to.api.has_flexible_response_header(to.version);
        writer.no_tagged_fields();
        writer.flexible = to.api.is_flexible(to.version);
        response.write(writer);
    })
}

pub fn decode_response<'a, T: Field<'a>>(
    frame: &'a [u8],
    to: RequestHeader,
) -> Result<T, DecodeError> {
    let flexible_header = to.api.has_flexible_response_header(to.version);
    let mut reader = Reader::new(frame, to.version, flexible_header);
    let _length: i32 = reader.read()?;
    let correlation_id: i32 = reader.read()?;
    if correlation_id != to.correlation_id {
        return Err(DecodeError::WrongCorrelation);
    }
    reader.skip_tagged_fields()?;
    reader.flexible = to.api.is_flexible(to.version);
    reader.read()
}

fn encode_frame(
    out: &mut Vec<u8>,
    version: i16,
    fill: impl FnOnce(&mut Writer<'_>),
) -> Vec<(usize, usize)> {
    let start = out.len();
    out.extend_from_slice(&[0; LENGTH_BYTES]);
    let mut writer = Writer { out, version, flexible: false, detached: Vec::new() };
    fill(&mut writer);
    let detached = writer.detached;
    let detached_bytes: usize = detached.iter().map(|(_, length)| length).sum();
    let length = i32::try_from(out.len() - start - LENGTH_BYTES + detached_bytes)
        .expect("a frame is smaller than 2 GiB");
    out[start..start + LENGTH_BYTES].copy_from_slice(&length.to_be_bytes());
    detached
}
