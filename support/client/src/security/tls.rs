use std::io;
use std::sync::Arc;

use futures_rustls::TlsConnector;
use pkcs8::der::asn1::BitStringRef;
use pkcs8::der::{Decode, SliceReader};
use pkcs8::spki::AlgorithmIdentifierRef;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};

use super::error::SecurityError;
use super::store::Store;
use crate::stream::Stream;

/// For mutual TLS. The two are often the same file.
pub struct Identity {
    pub certificates: Store,
    pub key: Store,
}

pub struct Tls(pub(super) Arc<ClientConfig>);

impl Tls {
    /// Without `trust`, the system's authorities are trusted.
    pub fn new(
        trust: Option<Store>,
        identity: Option<Identity>,
        checks_name: bool,
    ) -> Result<Self, SecurityError> {
        let trusted = match trust {
            Some(store) => store.certificates(false)?,
            None => rustls_native_certs::load_native_certs().certs,
        };
        Self::build(trusted, identity, if checks_name { Check::Name } else { Check::Issuer })
    }

    /// It encrypts, and does not check who is at the other end.
    pub fn trusting_anyone(identity: Option<Identity>) -> Result<Self, SecurityError> {
        Self::build(Vec::new(), identity, Check::Nothing)
    }

    /// For a client of something other than Kafka.
    pub fn client_config(&self) -> ClientConfig {
        ClientConfig::clone(&self.0)
    }

    fn build(
        trusted: Vec<CertificateDer<'static>>,
        identity: Option<Identity>,
        check: Check,
    ) -> Result<Self, SecurityError> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(trusted.iter().cloned());
        #[allow(
            deprecated,
            reason = "aws-lc adds only post-quantum key exchange, for minutes of C build"
        )]
        let provider = rustls::crypto::ring::default_provider();
        let algorithms = provider.signature_verification_algorithms;
        let builder = ClientConfig::builder_with_provider(Arc::new(provider))
            .with_safe_default_protocol_versions()
            .expect("ring has the default versions")
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(JavaStyleVerifier {
                roots,
                trusted,
                check,
                algorithms,
            }));
        let config = match identity {
            Some(Identity { certificates, key }) => builder
                .with_client_auth_cert(certificates.certificates(true)?, key.key()?)
                .map_err(|error| match error {
                    Error::InvalidCertificate(_) => {
                        certificates.unusable("its certificate is not one that TLS takes")
                    }
                    other => key.unusable(other),
                })?,
            None => builder.with_no_client_auth(),
        };
        Ok(Self(Arc::new(config)))
    }

    pub(crate) async fn connect<S: Stream>(
        &self,
        host: &str,
        socket: S,
    ) -> io::Result<impl Stream + use<S>> {
        let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
        TlsConnector::from(Arc::clone(&self.0)).connect(name, socket).await
    }

    /// If `cause` is a TLS error, says what the broker did and how to fix it.
    pub(crate) fn explain(cause: &io::Error) -> Option<String> {
        Some(match cause.get_ref()?.downcast_ref::<Error>()? {
            Error::InvalidCertificate(problem) => explain_certificate(problem),
            Error::AlertReceived(alert) => format!(
                "refused TLS with the alert {alert:?}; if it wants a client certificate, give one that it \
                 trusts in ssl.keystore.location"
            ),
            Error::InvalidMessage(_) => {
                "does not speak TLS; change security.protocol, or the port".to_owned()
            }
            other => format!("failed at TLS: {other}; check that it offers TLS 1.2 or 1.3"),
        })
    }
}

fn explain_certificate(problem: &CertificateError) -> String {
    use CertificateError::*;
    match problem {
        NotValidForName | NotValidForNameContext { .. } => format!(
            "has a TLS certificate for another name: {problem}; add the name to its subjectAltName, or \
             leave ssl.endpoint.identification.algorithm empty"
        ),
        Expired | ExpiredContext { .. } | NotValidYet | NotValidYetContext { .. } => {
            format!(
                "has a TLS certificate that is out of date: {problem}; renew it, or check this machine's clock"
            )
        }
        _ => format!(
            "has an untrusted TLS certificate ({problem}); it must be X.509 v3, with its issuer's \
             certificate in ssl.truststore.location"
        ),
    }
}

/// How much of a server's certificate is checked.
#[derive(Debug, PartialEq, Eq)]
enum Check {
    Nothing,
    Issuer,
    /// And its issuer.
    Name,
}

/// The usual checks, with two things that Kafka's Java client allows: the broker's own
/// certificate may be the trusted one, and the check of its name may be turned off.
#[derive(Debug)]
struct JavaStyleVerifier {
    roots: RootCertStore,
    trusted: Vec<CertificateDer<'static>>,
    check: Check,
    algorithms: WebPkiSupportedAlgorithms,
}

impl JavaStyleVerifier {
    /// rustls reads a certificate of version 1 only as an authority's. Where nothing in it is checked,
    /// its key is taken that way. `None` for any other certificate.
    fn verify_for_old_certificate(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Option<Result<HandshakeSignatureValid, Error>> {
        if self.check != Check::Nothing || ParsedCertificate::try_from(leaf).is_ok() {
            return None;
        }
        let mut store = RootCertStore::empty();
        store.add(leaf.clone()).ok()?;
        let mut key_info = SliceReader::new(&store.roots[0].subject_public_key_info).ok()?;
        AlgorithmIdentifierRef::decode(&mut key_info).ok()?;
        let key = BitStringRef::decode(&mut key_info).ok()?.as_bytes()?;
        let (_, algorithms) =
            self.algorithms.mapping.iter().find(|(scheme, _)| *scheme == signed.scheme)?;
        let is_valid = algorithms
            .iter()
            .any(|algorithm| algorithm.verify_signature(key, message, signed.signature()).is_ok());
        Some(
            is_valid
                .then(HandshakeSignatureValid::assertion)
                .ok_or(CertificateError::BadSignature.into()),
        )
    }
}

impl ServerCertVerifier for JavaStyleVerifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if self.check == Check::Nothing {
            return Ok(ServerCertVerified::assertion());
        }
        let parsed = ParsedCertificate::try_from(leaf)?;
        if !self.trusted.contains(leaf) {
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                &self.roots,
                intermediates,
                now,
                self.algorithms.all,
            )?;
        }
        if self.check == Check::Name {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.verify_for_old_certificate(message, leaf, signature)
            .unwrap_or_else(|| verify_tls12_signature(message, leaf, signature, &self.algorithms))
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.verify_for_old_certificate(message, leaf, signature)
            .unwrap_or_else(|| verify_tls13_signature(message, leaf, signature, &self.algorithms))
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
