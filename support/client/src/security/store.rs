//! Certificates and keys, from PEM, PKCS#12 or JKS. The format is detected from the contents, since
//! Java does not enforce `ssl.truststore.type` either.

use p12_keystore::{KeyStore, KeyStoreEntry, Pkcs12ImportPolicy};
use pkcs8::EncryptedPrivateKeyInfoRef;
use pkcs8::der::{AnyRef, Decode, Encode};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, PrivatePkcs8KeyDer};

use super::error::SecurityError;
use super::jks::{self, Jks};

const JCEKS_MAGIC: [u8; 4] = [0xce; 4];

pub struct Store {
    /// Its path, or the property that holds it.
    pub name: String,
    pub bytes: Vec<u8>,
    pub password: String,
}

type Certificates = Vec<CertificateDer<'static>>;

impl Store {
    /// In JKS, a key has a password of its own, which may differ from the store's.
    pub fn is_jks(&self) -> bool {
        self.bytes.starts_with(&jks::MAGIC)
    }

    /// All certificates, or with `is_chain` only the private key's chain, leaf first.
    pub(super) fn certificates(&self, is_chain: bool) -> Result<Certificates, SecurityError> {
        let blocks = self.pem()?;
        let ders: Vec<Vec<u8>> = if self.is_jks() {
            let store = self.jks()?;
            // As in Java, the password only guards against changes, and may be left out.
            if !self.password.is_empty() && !store.is_sealed_with(&self.password) {
                return Err(self.password_error());
            }
            let ders = if is_chain { store.first_chain() } else { store.trusted() };
            ders.into_iter().map(<[u8]>::to_vec).collect()
        } else if !blocks.is_empty() {
            let certificates = blocks.into_iter().filter(|block| block.tag() == "CERTIFICATE");
            certificates.map(pem::Pem::into_contents).collect()
        } else if is_chain {
            let store = self.pkcs12(Pkcs12ImportPolicy::Strict)?;
            let chain = store.private_key_chain().map_or(&[][..], |(_, chain)| chain.certs());
            chain.iter().map(|certificate| certificate.as_der().to_vec()).collect()
        } else {
            let der = |(_, entry): (_, &KeyStoreEntry)| match entry {
                KeyStoreEntry::Certificate(certificate) => Some(certificate.as_der().to_vec()),
                _ => None,
            };
            self.pkcs12_to_trust()?.entries().filter_map(der).collect()
        };
        let certificates = Certificates::from_iter(ders.into_iter().map(CertificateDer::from));
        if certificates.is_empty() {
            Err(self.missing_error("certificate"))
        } else {
            Ok(certificates)
        }
    }

    pub(super) fn key(&self) -> Result<PrivateKeyDer<'static>, SecurityError> {
        if self.is_jks() {
            let store = self.jks()?;
            let key = store.first_key().ok_or_else(|| self.missing_error("private key"))?;
            let der = key.decrypt(&self.password).ok_or_else(|| {
                SecurityError::Password(format!("the key in {} (ssl.key.password)", self.name))
            })?;
            return Ok(PrivatePkcs8KeyDer::from(der).into());
        }
        let blocks = self.pem()?;
        if blocks.is_empty() {
            let store = self.pkcs12(Pkcs12ImportPolicy::Strict)?;
            let (_, chain) =
                store.private_key_chain().ok_or_else(|| self.missing_error("private key"))?;
            return Ok(PrivatePkcs8KeyDer::from(chain.key().as_der().to_vec()).into());
        }
        let block = blocks.into_iter().find(|block| block.tag().ends_with("PRIVATE KEY"));
        let block = block.ok_or_else(|| self.missing_error("private key"))?;
        let old = || SecurityError::OldEncryption(self.name.clone());
        let der = if block.tag().starts_with("ENCRYPTED") {
            let encrypted =
                EncryptedPrivateKeyInfoRef::try_from(block.contents()).map_err(|_| old())?;
            let plain = encrypted.decrypt(&self.password);
            plain.map_err(|_| self.password_error())?.as_bytes().to_vec()
        } else if block.headers().get("DEK-Info").is_some() {
            return Err(old());
        } else {
            block.into_contents()
        };
        PrivateKeyDer::try_from(der).map_err(|reason| self.unreadable(reason))
    }

    /// The PEM blocks, or an empty list if the store is not PEM.
    fn pem(&self) -> Result<Vec<pem::Pem>, SecurityError> {
        let is_begun = self.bytes.trim_ascii_start().starts_with(b"-----");
        let blocks =
            pem::parse_many(&self.bytes).ok().filter(|blocks| !is_begun || !blocks.is_empty());
        blocks.ok_or_else(|| SecurityError::BrokenPem(self.name.clone()))
    }

    fn jks(&self) -> Result<Jks<'_>, SecurityError> {
        Jks::parse(&self.bytes).ok_or_else(|| self.unreadable("it is cut short or damaged"))
    }

    fn pkcs12(&self, policy: Pkcs12ImportPolicy) -> Result<KeyStore, SecurityError> {
        use p12_keystore::error::Error::{MacError, Pkcs5Error, UnpadError};
        if self.bytes.starts_with(&JCEKS_MAGIC) {
            let quoted = shlex::try_quote(&self.name).unwrap_or_default().into_owned();
            return Err(SecurityError::Jks { name: self.name.clone(), quoted });
        }
        KeyStore::from_pkcs12(&self.bytes, &self.password, policy).map_err(|error| match error {
            // Without a MAC, a wrong password shows only when decrypting.
            MacError(_) | Pkcs5Error(_) | UnpadError => self.password_error(),
            other => self.unreadable(other),
        })
    }

    /// Without a password, Java skips the MAC and reads the certificates that are not encrypted.
    fn pkcs12_to_trust(&self) -> Result<KeyStore, SecurityError> {
        let without_mac = || {
            let mut fields = Vec::<AnyRef<'_>>::from_der(&self.bytes).ok()?;
            // The version and the contents.
            fields.truncate(2);
            KeyStore::from_pkcs12(&fields.to_der().ok()?, "", Pkcs12ImportPolicy::Raw).ok()
        };
        self.pkcs12(Pkcs12ImportPolicy::Raw)
            .or_else(|error| self.password.is_empty().then(without_mac).flatten().ok_or(error))
    }

    fn password_error(&self) -> SecurityError {
        SecurityError::Password(self.name.clone())
    }

    fn missing_error(&self, wanted: &'static str) -> SecurityError {
        SecurityError::Lacks { name: self.name.clone(), wanted }
    }

    fn unreadable(&self, reason: impl ToString) -> SecurityError {
        SecurityError::Unreadable { name: self.name.clone(), reason: reason.to_string() }
    }

    pub(super) fn unusable(&self, reason: impl ToString) -> SecurityError {
        SecurityError::Unusable { name: self.name.clone(), reason: reason.to_string() }
    }
}
