//! Java's JKS key store. Numbers are big-endian.
//!
//! ```text
//! store        magic, version: u32, count: u32, entries, SHA-1 of the password and all the rest
//! entry        kind: u32, alias: text, time: u64, and then
//!   kind 1       key: bytes, count: u32, certificates
//!   kind 2       certificate
//! certificate  type: text (from version 2), DER: bytes
//! text, bytes  a length of u16 or of u32, and that many bytes
//! ```

use pkcs8::der::Decode;
use pkcs8::der::asn1::AnyRef;
use ring::digest::{Context, SHA1_FOR_LEGACY_USE_ONLY, SHA1_OUTPUT_LEN};

pub(super) const MAGIC: [u8; 4] = [0xfe, 0xed, 0xfe, 0xed];
/// Java hashes this between the password and the contents.
const SEAL_PHRASE: &[u8] = b"Mighty Aphrodite";

type Digest = [u8; SHA1_OUTPUT_LEN];

pub(super) struct Jks<'a> {
    contents: &'a [u8],
    seal: &'a Digest,
    entries: Vec<Entry<'a>>,
}

struct Entry<'a> {
    key: Option<EncryptedKey<'a>>,
    /// Leaf first.
    certificates: Vec<&'a [u8]>,
}

pub(super) struct EncryptedKey<'a> {
    salt: &'a Digest,
    encrypted: &'a [u8],
    check: &'a Digest,
}

impl<'a> Jks<'a> {
    pub(super) fn parse(bytes: &'a [u8]) -> Option<Self> {
        let (contents, seal) = bytes.split_last_chunk()?;
        let mut reader = Reader(contents.strip_prefix(&MAGIC)?);
        let version = reader.number().filter(|version| matches!(version, 1 | 2))?;
        let entries =
            (0..reader.number()?).map(|_| reader.entry(version)).collect::<Option<_>>()?;
        Some(Self { contents, seal, entries })
    }

    pub(super) fn is_sealed_with(&self, password: &str) -> bool {
        hash(password, &[SEAL_PHRASE, self.contents]) == *self.seal
    }

    /// Java also trusts the certificate of each key.
    pub(super) fn trusted(&self) -> Vec<&'a [u8]> {
        self.entries.iter().filter_map(|entry| entry.certificates.first().copied()).collect()
    }

    pub(super) fn first_key(&self) -> Option<&EncryptedKey<'a>> {
        self.entries.iter().find_map(|entry| entry.key.as_ref())
    }

    /// The certificates of [`Self::first_key`].
    pub(super) fn first_chain(&self) -> Vec<&'a [u8]> {
        let entry = self.entries.iter().find(|entry| entry.key.is_some());
        entry.map(|entry| entry.certificates.clone()).unwrap_or_default()
    }
}

impl<'a> EncryptedKey<'a> {
    /// From a DER sequence of the algorithm, of which JKS has only one, and the data.
    fn parse(der: &'a [u8]) -> Option<Self> {
        let data = Vec::<AnyRef<'a>>::from_der(der).ok()?.get(1)?.value();
        let (salt, rest) = data.split_first_chunk()?;
        let (encrypted, check) = rest.split_last_chunk()?;
        Some(Self { salt, encrypted, check })
    }

    /// PKCS#8, or `None` if the password is wrong. The key stream is a chain of hashes of the salt.
    pub(super) fn decrypt(&self, password: &str) -> Option<Vec<u8>> {
        let mut plain = self.encrypted.to_vec();
        let mut block = *self.salt;
        for chunk in plain.chunks_mut(SHA1_OUTPUT_LEN) {
            block = hash(password, &[&block]);
            chunk.iter_mut().zip(block).for_each(|(byte, mask)| *byte ^= mask);
        }
        (hash(password, &[&plain]) == *self.check).then_some(plain)
    }
}

fn hash(password: &str, parts: &[&[u8]]) -> Digest {
    let mut context = Context::new(&SHA1_FOR_LEGACY_USE_ONLY);
    password.encode_utf16().for_each(|unit| context.update(&unit.to_be_bytes()));
    parts.iter().for_each(|part| context.update(part));
    context.finish().as_ref().try_into().expect("that is the length of SHA-1")
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn entry(&mut self, version: u32) -> Option<Entry<'a>> {
        let kind = self.number()?;
        let _alias = self.text()?;
        let _time = self.0.split_off(..8)?;
        let (key, count) = match kind {
            1 => (Some(EncryptedKey::parse(self.bytes()?)?), self.number()?),
            2 => (None, 1),
            _ => return None,
        };
        let certificates = (0..count).map(|_| self.certificate(version)).collect::<Option<_>>()?;
        Some(Entry { key, certificates })
    }

    fn certificate(&mut self, version: u32) -> Option<&'a [u8]> {
        if version == 2 {
            self.text()?;
        }
        self.bytes()
    }

    fn number(&mut self) -> Option<u32> {
        Some(u32::from_be_bytes(self.0.split_off(..4)?.try_into().ok()?))
    }

    fn text(&mut self) -> Option<&'a [u8]> {
        let length = u16::from_be_bytes(self.0.split_off(..2)?.try_into().ok()?);
        self.0.split_off(..usize::from(length))
    }

    fn bytes(&mut self) -> Option<&'a [u8]> {
        let length = self.number()?;
        self.0.split_off(..length as usize)
    }
}
