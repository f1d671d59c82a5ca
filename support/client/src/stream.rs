//! The byte stream under a connection.

use futures_lite::{AsyncRead, AsyncWrite};

/// A socket, with or without TLS.
pub(crate) trait Stream: AsyncRead + AsyncWrite + Unpin {}

impl<T: AsyncRead + AsyncWrite + Unpin> Stream for T {}
