use crate::ErrorCode;
use crate::codec::messages;

messages! {
    struct SaslHandshakeRequest<'a> {
        mechanism: &'a str,
    }

    struct SaslHandshakeResponse<'a> {
        error: ErrorCode,
        mechanisms: Vec<&'a str>,
    }

    struct SaslAuthenticateRequest<'a> {
        token: &'a [u8],
    }

    struct SaslAuthenticateResponse<'a> {
        error: ErrorCode,
        error_message: Option<&'a str>,
        token: &'a [u8],
        [1..] session_lifetime_ms: i64,
    }
}
