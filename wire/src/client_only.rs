//! Requests that the client sends to other brokers, and that the server does not serve. They are
//! not in [`Api`](crate::Api), which is the list that the server advertises.

use crate::codec::{DecodeError, Field, Reader};
use crate::frame::encode_frame;

/// It is sent in one version, which has no tagged fields.
pub trait ClientOnlyRequest<'a>: Field<'a> {
    const KEY: i16;
    const VERSION: i16;
    type Response<'r>: Field<'r>;

    /// Appends its frame to `out`.
    fn encode(&self, out: &mut Vec<u8>, correlation_id: i32, client_id: &str) {
        encode_frame(out, Self::VERSION, |writer| {
            Self::KEY.write(writer);
            Self::VERSION.write(writer);
            correlation_id.write(writer);
            client_id.write(writer);
            self.write(writer);
        });
    }

    fn decode_response(
        frame: &[u8],
        correlation_id: i32,
    ) -> Result<Self::Response<'_>, DecodeError> {
        let mut reader = Reader::new(frame, Self::VERSION, false);
        let (_length, answered): (i32, i32) = (reader.read()?, reader.read()?);
        if answered == correlation_id { reader.read() } else { Err(DecodeError::WrongCorrelation) }
    }
}
