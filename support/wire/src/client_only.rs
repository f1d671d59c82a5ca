//! Requests that the client sends to other brokers, and that the server does not serve. They are
//! not in [`Api`](crate::Api), which is the list that the server advertises.

use crate::codec::{DecodeError, Field, Reader};
use crate::frame::encode_frame;

/// It is sent in one version.
pub trait ClientOnlyRequest<'a>: Field<'a> {
    const KEY: i16;
    const VERSION: i16;
    /// Whether that version has varint lengths and tagged fields.
    const IS_FLEXIBLE: bool = false;
    type Response<'r>: Field<'r>;

    /// Appends its frame to `out`.
    fn encode(&self, out: &mut Vec<u8>, correlation_id: i32, client_id: &str) {
        encode_frame(out, Self::VERSION, |writer| {
            Self::KEY.write(writer);
            Self::VERSION.write(writer);
            correlation_id.write(writer);
            client_id.write(writer);
            writer.flexible = Self::IS_FLEXIBLE;
            writer.no_tagged_fields();
            self.write(writer);
        });
    }

    fn decode_response(
        frame: &[u8],
        correlation_id: i32,
    ) -> Result<Self::Response<'_>, DecodeError> {
        let mut reader = Reader::new(frame, Self::VERSION, Self::IS_FLEXIBLE);
        let _length: i32 = reader.read()?;
        let answered: i32 = reader.read()?;
        reader.skip_tagged_fields()?;
        if answered == correlation_id { reader.read() } else { Err(DecodeError::WrongCorrelation) }
    }
}
