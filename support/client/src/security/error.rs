//! Errors in the TLS and SASL settings.

/// What is wrong with the settings, before any connection is made.
#[derive(Debug, thiserror::Error)]
pub enum SecurityError {
    #[error(
        "the SASL mechanism {0} is not supported; use PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512 with a \
         password, or else OAUTHBEARER or AWS_MSK_IAM"
    )]
    Mechanism(String),
    /// JKS itself is read. This is about JCEKS, its variant.
    #[error(
        "{name} is a JCEKS store, which only Java reads; convert it with `keytool -importkeystore \
         -srckeystore {quoted} -srcstoretype JCEKS -destkeystore store.p12 -deststoretype PKCS12`"
    )]
    Jks { name: String, quoted: String },
    #[error(
        "{0} cannot be opened: the password is wrong or missing; correct it in the client configuration"
    )]
    Password(String),
    #[error(
        "{name} is no PEM, PKCS#12 or JKS that linerate reads: {reason}; save it again with `openssl` or `keytool`"
    )]
    Unreadable { name: String, reason: String },
    #[error(
        "the PEM in {0} is cut short or damaged; in a properties file, end each of its lines but the last with a backslash"
    )]
    BrokenPem(String),
    #[error("{name} holds no {wanted}; give a JKS, PEM or PKCS#12 file that does")]
    Lacks { name: String, wanted: &'static str },
    #[error(
        "the key in {0} is encrypted in an old way; convert it with `openssl pkcs8 -topk8 -v2 aes256`"
    )]
    OldEncryption(String),
    #[error(
        "{name} cannot be used for TLS: {reason}; check that it holds X.509 v3 certificates, and that a key is theirs"
    )]
    Unusable { name: String, reason: String },
}
