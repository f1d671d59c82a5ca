//! Amazon S3, or a store with its interface.

use std::fmt;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use bytes::Bytes;
use linerate_client::{AwsCredentials, AwsOptions};
use object_store::aws::{
    AmazonS3, AmazonS3Builder, AmazonS3ConfigKey, AwsCredential, S3ConditionalPut,
};
use object_store::path::Path;
use object_store::{
    ClientConfigKey, CredentialProvider, Error, ObjectStore, ObjectStoreExt, PutMode, RetryConfig,
};

use super::interface::Store;
use super::runtime::{REQUEST_TIMEOUT, RUNTIME};
use crate::backend::without_credentials;
use crate::error::{ExportError, IoContext, Result, outage, refusal, with_sources};

/// A longer outage makes the export open the table again.
const RETRIES_MAX: usize = 4;
/// See `PARTITION_PATH_BYTES_MAX` for the rest of a key.
const PREFIX_BYTES_MAX: usize = 350;
/// Credentials are renewed when they have no more left than a request may take.
const RENEWAL_MARGIN: Duration = REQUEST_TIMEOUT;

pub(super) struct S3 {
    client: AmazonS3,
    prefix: Path,
}

impl S3 {
    pub(super) fn new(url: &std::path::Path) -> Result<Self> {
        let shown = without_credentials(url);
        let refuse = |cause: &str| {
            ExportError::Definition(format!(
                "{shown} {cause}; write it like s3://bucket/path, with the keys in AWS_* variables"
            ))
        };
        let text = url.to_string_lossy();
        let (_, place) = text.split_once("://").expect("it is a URL");
        let (bucket, prefix) = place.split_once('/').unwrap_or((place, ""));
        if bucket.is_empty()
            || !bucket.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
        {
            return Err(refuse("does not start with a bucket's name"));
        }
        let prefix = Path::parse(prefix).ok().filter(|_| prefix.len() <= PREFIX_BYTES_MAX);
        let prefix = prefix.ok_or_else(|| {
            refuse(&format!(
                "has an empty level, a `..` or over {PREFIX_BYTES_MAX} bytes in its path"
            ))
        })?;
        let found = Credentials::find().writing(shown.as_ref())?;
        // The HTTP client takes the process's choice, and it is no error if that is made already.
        #[allow(
            deprecated,
            reason = "aws-lc adds only post-quantum key exchange, for minutes of C build"
        )]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let mut builder = AmazonS3Builder::from_env()
            .with_bucket_name(bucket)
            .with_conditional_put(S3ConditionalPut::ETagMatch)
            // Only an endpoint that the user names can be plain HTTP.
            .with_allow_http(true)
            .with_retry(RetryConfig { max_retries: RETRIES_MAX, ..RetryConfig::default() });
        if std::env::var_os("AWS_TIMEOUT").is_none() {
            builder = builder.with_config(
                AmazonS3ConfigKey::Client(ClientConfigKey::Timeout),
                format!("{}s", REQUEST_TIMEOUT.as_secs()),
            );
        }
        for key in [AmazonS3ConfigKey::Endpoint, AmazonS3ConfigKey::S3Endpoint] {
            let is_url = |endpoint: &str| {
                reqwest::Url::parse(endpoint).is_ok_and(|url| url.scheme().starts_with("http"))
                    && !endpoint.contains(' ')
            };
            if builder.get_config_value(&key).is_some_and(|endpoint| !is_url(&endpoint)) {
                return Err(ExportError::Definition("the endpoint in AWS_ENDPOINT_URL is no URL; write it like https://host:9000, or unset it for Amazon's".to_owned()));
            }
        }
        if let Some(region) = &found.region {
            builder = builder.with_region(region);
        }
        let client = builder
            .with_credentials(Arc::new(Credentials(Mutex::new((Instant::now(), found)))))
            .build();
        let client = client
            .map_err(|error| refusal(error, "correct the AWS_* variables"))
            .writing(shown.as_ref())?;
        Ok(Self { client, prefix })
    }

    /// Hive's escapes stay as they are, which `Path::from` would escape again.
    fn key(&self, path: &str) -> Path {
        Path::parse(format!("{}/{path}", self.prefix))
            .expect("a table's names have no empty level or control character")
    }
}

fn wait<T>(request: impl Future<Output = object_store::Result<T>>) -> io::Result<T> {
    RUNTIME.block_on(request).map_err(explained)
}

/// `None` if the object is missing.
fn wait_for_object<T>(
    request: impl Future<Output = object_store::Result<T>>,
) -> io::Result<Option<T>> {
    match RUNTIME.block_on(request) {
        Err(error @ Error::NotFound { .. }) if !error.to_string().contains("NoSuchBucket") => {
            Ok(None)
        }
        outcome => outcome.map(Some).map_err(explained),
    }
}

/// The client gives the status and the body of a reply only as text.
fn explained(error: Error) -> io::Error {
    let text = with_sources(&error);
    let between =
        |start: &str, end: char| Some(text.split_once(start)?.1.split(end).next()?.trim());
    // The rest of a reply can repeat the request, with its session token.
    let cause = match (between("<Code>", '<'), between("<Message>", '<')) {
        (Some(code), message) => {
            format!("{code}: {}", message.unwrap_or_default().trim_end_matches('.'))
        }
        // Before this come the client's own counts of tries.
        (None, _) => text.split_once("HTTP error: ").map_or(&*text, |(_, rest)| rest).to_owned(),
    };
    let status = between("status code: ", ' ').and_then(|status| status.parse::<u16>().ok());
    let cure = match (&error, status) {
        (Error::Generic { store: Credentials::NAME, .. }, _) => return outage(cause),
        _ if text.contains("NoSuchBucket") => "create the bucket, or correct its name",
        _ if text.contains("incorrectly configured region")
            || text.contains("AuthorizationHeaderMalformed") =>
        {
            "set AWS_REGION to the bucket's region"
        }
        _ if text.contains("certificate") => "name the certificate of its issuer in SSL_CERT_FILE",
        (Error::PermissionDenied { .. } | Error::Unauthenticated { .. }, _)
        | (_, Some(401 | 403)) => "give credentials that may list, get, put and delete there",
        (_, Some(501)) => "use a store that has conditional writes and copies",
        (_, Some(507)) => "make room",
        (Error::Generic { .. }, None | Some(408 | 429 | 500..)) => return outage(cause),
        _ => "check the bucket's settings and the AWS_* variables",
    };
    refusal(cause, cure)
}

impl Store for S3 {
    fn list(&self, folder: &str) -> io::Result<Vec<String>> {
        let listed = wait(self.client.list_with_delimiter(Some(&self.key(folder))))?;
        let paths =
            listed.objects.into_iter().map(|object| object.location).chain(listed.common_prefixes);
        // A console marks a new folder with an empty object of its name.
        Ok(paths
            .filter(|path| *path != self.key(folder))
            .filter_map(|path| path.filename().map(str::to_owned))
            .collect())
    }

    fn read(&self, path: &str) -> io::Result<Option<Bytes>> {
        wait_for_object(async { self.client.get(&self.key(path)).await?.bytes().await })
    }

    fn exists(&self, path: &str) -> io::Result<bool> {
        Ok(wait_for_object(self.client.head(&self.key(path)))?.is_some())
    }

    fn write(&self, path: &str, contents: Bytes) -> io::Result<()> {
        wait(self.client.put(&self.key(path), contents.into())).map(drop)
    }

    fn create(&self, path: &str, contents: Bytes, _scratch: &str) -> io::Result<bool> {
        match RUNTIME.block_on(self.client.put_opts(
            &self.key(path),
            contents.into(),
            PutMode::Create.into(),
        )) {
            Err(Error::AlreadyExists { .. }) => Ok(false),
            outcome => outcome.map(|_| true).map_err(explained),
        }
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<bool> {
        let copied = wait_for_object(self.client.copy(&self.key(from), &self.key(to)))?;
        copied.map_or(Ok(false), |()| self.delete(from).map(|()| true))
    }

    fn delete(&self, path: &str) -> io::Result<()> {
        wait_for_object(self.client.delete(&self.key(path))).map(drop)
    }

    fn delete_folder(&self, folder: &str) -> io::Result<()> {
        self.list(folder)?.iter().try_for_each(|name| self.delete(&format!("{folder}/{name}")))
    }
}

/// Found as for a login to MSK, since `object_store` reads no profile and cannot be told to leave
/// the instance's metadata alone. They are kept with the time at which they were found.
struct Credentials(Mutex<(Instant, AwsCredentials)>);

impl Credentials {
    const NAME: &str = "credentials";

    fn find() -> io::Result<AwsCredentials> {
        AwsOptions::default().credentials().map_err(|reason| {
            let cause = reason.split("; ").next().unwrap_or_default();
            refusal(
                format!("no AWS credentials: {cause}"),
                "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or an AWS_PROFILE that works",
            )
        })
    }
}

impl fmt::Debug for Credentials {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(Self::NAME)
    }
}

#[async_trait]
impl CredentialProvider for Credentials {
    type Credential = AwsCredential;

    /// It may block, since requests are polled by the threads that wait for them.
    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let (found_at, found) = &mut *self.0.lock().expect("a panic ends the process");
        if found.lifetime.is_some_and(|lifetime| {
            found_at.elapsed() > lifetime.saturating_sub(RENEWAL_MARGIN).max(lifetime / 2)
        }) {
            *found = Self::find()
                .map_err(|error| Error::Generic { store: Self::NAME, source: error.into() })?;
            *found_at = Instant::now();
        }
        Ok(Arc::new(AwsCredential {
            key_id: found.key_id.clone(),
            secret_key: found.secret.clone(),
            token: found.session_token.clone(),
        }))
    }
}
