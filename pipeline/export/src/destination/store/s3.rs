//! Amazon S3, or a store with its interface.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{fmt, io};

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::TryStreamExt;
use linerate_client::{AwsCredentials, AwsOptions, BackOff};
use linerate_settings::without_credentials;
use object_store::aws::{
    AmazonS3, AmazonS3Builder, AmazonS3ConfigKey, AwsCredential, S3ConditionalPut,
};
use object_store::path::Path;
use object_store::{
    ClientConfigKey, CredentialProvider, Error, ObjectStore, ObjectStoreExt, PutMode, RetryConfig,
};

use super::interface::Store;
use super::runtime::{REQUEST_TIMEOUT, RUNTIME, choose_tls_provider};
use super::s3_errors::{CREDENTIALS, Failure, Meaning};
use crate::error::{ExportError, IoContext, Result, refusal};

/// A longer outage makes the export open the table again.
const RETRIES_MAX: usize = 4;
/// See `PARTITION_PATH_BYTES_MAX` for the rest of a key.
const PREFIX_BYTES_MAX: usize = 350;
/// Credentials are renewed when they have no more left than a request may take.
const RENEWAL_MARGIN: Duration = REQUEST_TIMEOUT;

pub(super) struct S3 {
    client: AmazonS3,
    credentials: Arc<Credentials>,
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
        choose_tls_provider();
        let mut builder = AmazonS3Builder::from_env()
            .with_bucket_name(bucket)
            .with_conditional_put(S3ConditionalPut::ETagMatch)
            // The refusal of a bulk delete comes inside a reply of 200.
            .with_disable_bulk_delete(true)
            // Only an endpoint that the user names can be plain HTTP.
            .with_allow_http(true)
            .with_retry(RetryConfig { max_retries: RETRIES_MAX, ..RetryConfig::default() });
        if std::env::var_os("AWS_TIMEOUT").is_none() {
            builder = builder.with_config(
                AmazonS3ConfigKey::Client(ClientConfigKey::Timeout),
                format!("{}s", REQUEST_TIMEOUT.as_secs()),
            );
        }
        let endpoints = [AmazonS3ConfigKey::Endpoint, AmazonS3ConfigKey::S3Endpoint];
        if let Some(endpoint) = &found.s3_endpoint
            && endpoints.iter().all(|key| builder.get_config_value(key).is_none())
        {
            builder = builder.with_endpoint(endpoint);
        }
        for key in endpoints {
            let is_url = |endpoint: &str| {
                reqwest::Url::parse(endpoint).is_ok_and(|url| url.scheme().starts_with("http"))
                    && !endpoint.contains(' ')
            };
            if builder.get_config_value(&key).is_some_and(|endpoint| !is_url(&endpoint)) {
                return Err(ExportError::Definition("the endpoint in AWS_ENDPOINT_URL or the profile is no URL; write it like https://host:9000, or unset it for Amazon's".to_owned()));
            }
        }
        if let Some(region) = &found.region {
            builder = builder.with_region(region);
        }
        let credentials = Arc::new(Credentials(Mutex::new((Instant::now(), found))));
        let client = builder.with_credentials(credentials.clone()).build();
        let client = client
            .map_err(|error| refusal(error, "correct the AWS_* variables"))
            .writing(shown.as_ref())?;
        Ok(Self { client, credentials, prefix })
    }

    /// Hive's escapes stay as they are, which `Path::from` would escape again.
    fn key(&self, path: &str) -> Path {
        Path::parse(format!("{}/{path}", self.prefix))
            .expect("a table's names have no empty level or control character")
    }

    /// Sends a request, and again after those failures that the client does not know to pass.
    fn send<T, F>(&self, request: impl Fn() -> F) -> std::result::Result<T, Failure>
    where
        F: Future<Output = object_store::Result<T>>,
    {
        let mut back_off = BackOff::default();
        for _ in 0..RETRIES_MAX {
            let keys = self.credentials.current();
            let failure = match RUNTIME.block_on(request()) {
                Ok(done) => return Ok(done),
                Err(error) => Failure::from(error),
            };
            let has_new_keys = failure.is_about_keys && self.credentials.look_again() != keys;
            if !has_new_keys && failure.meaning != Meaning::Passing {
                return Err(failure);
            }
            std::thread::sleep(back_off.next_wait());
        }
        Ok(RUNTIME.block_on(request())?)
    }

    /// `None` if the object is missing.
    fn send_for_object<T, F>(&self, request: impl Fn() -> F) -> io::Result<Option<T>>
    where
        F: Future<Output = object_store::Result<T>>,
    {
        match self.send(request) {
            Err(Failure { meaning: Meaning::Missing, .. }) => Ok(None),
            outcome => Ok(Some(outcome?)),
        }
    }
}

impl Store for S3 {
    fn list(&self, folder: &str) -> io::Result<Vec<String>> {
        let key = self.key(folder);
        let listed = self.send(|| self.client.list_with_delimiter(Some(&key)))?;
        let paths =
            listed.objects.into_iter().map(|object| object.location).chain(listed.common_prefixes);
        // A console marks a new folder with an empty object of its name.
        Ok(paths
            .filter(|path| *path != key)
            .filter_map(|path| path.filename().map(str::to_owned))
            .collect())
    }

    fn list_after(&self, folder: &str, name: &str) -> io::Result<Vec<String>> {
        let start = self.key(&format!("{folder}/{name}"));
        let folder = self.key(folder);
        let listed: Vec<_> =
            self.send(|| self.client.list_with_offset(Some(&folder), &start).try_collect())?;
        Ok(listed
            .iter()
            .filter_map(|object| object.location.filename().map(str::to_owned))
            .collect())
    }

    fn read(&self, path: &str) -> io::Result<Option<Bytes>> {
        self.send_for_object(|| async { self.client.get(&self.key(path)).await?.bytes().await })
    }

    fn exists(&self, path: &str) -> io::Result<bool> {
        let key = self.key(path);
        Ok(self.send_for_object(|| self.client.head(&key))?.is_some())
    }

    fn write(&self, path: &str, contents: Bytes) -> io::Result<()> {
        let key = self.key(path);
        Ok(self.send(|| self.client.put(&key, contents.clone().into())).map(drop)?)
    }

    fn create(&self, path: &str, contents: Bytes, _scratch: &str) -> io::Result<bool> {
        let key = self.key(path);
        match self
            .send(|| self.client.put_opts(&key, contents.clone().into(), PutMode::Create.into()))
        {
            Err(Failure { meaning: Meaning::Exists, .. }) => Ok(false),
            outcome => Ok(outcome.map(|_| true)?),
        }
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<bool> {
        let copy = || async { self.client.copy(&self.key(from), &self.key(to)).await };
        self.send_for_object(copy)?.map_or(Ok(false), |()| self.delete(from).map(|()| true))
    }

    fn delete(&self, path: &str) -> io::Result<()> {
        let key = self.key(path);
        self.send_for_object(|| self.client.delete(&key)).map(drop)
    }

    fn delete_folder(&self, folder: &str) -> io::Result<()> {
        self.list(folder)?.iter().try_for_each(|name| self.delete(&format!("{folder}/{name}")))
    }
}

/// Found as for a login to MSK, since `object_store` reads no profile and cannot be told to leave
/// the instance's metadata alone. They are kept with the time at which they were found.
struct Credentials(Mutex<(Instant, AwsCredentials)>);

impl Credentials {
    /// What tells these keys from others.
    fn current(&self) -> (String, Option<String>) {
        let (_, found) = &*self.0.lock().expect("a panic ends the process");
        (found.key_id.clone(), found.session_token.clone())
    }

    /// Keys in a file tell no expiry, and another program may have replaced them.
    fn look_again(&self) -> (String, Option<String>) {
        if let Ok(found) = Self::find() {
            *self.0.lock().expect("a panic ends the process") = (Instant::now(), found);
        }
        self.current()
    }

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
        formatter.write_str(CREDENTIALS)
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
                .map_err(|error| Error::Generic { store: CREDENTIALS, source: error.into() })?;
            *found_at = Instant::now();
        }
        Ok(Arc::new(AwsCredential {
            key_id: found.key_id.clone(),
            secret_key: found.secret.clone(),
            token: found.session_token.clone(),
        }))
    }
}
