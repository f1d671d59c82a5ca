//! Hadoop's file system, through its own protocol.

use std::io;
use std::path::Path;
use std::time::Duration;

use bytes::Bytes;
use hdfs_native::{Client, ClientBuilder, HdfsError, WriteOptions};

use super::interface::Store;
use super::runtime::{REQUEST_TIMEOUT, RUNTIME, choose_tls_provider};
use crate::error::{ExportError, IoContext, Result, outage, refusal, refusal_of_kind};

const FOLDER_MODE: u32 = 0o755;
/// A write gets this, and a second for each megabyte. The client waits for ever if a DataNode dies
/// during a sync.
const WRITE_TIMEOUT_MIN: Duration = Duration::from_secs(15);
/// Enough to find the active NameNode. By default the client would try for minutes, in silence and
/// past `--timeout`.
const FAILOVER: [(&str, &str); 2] =
    [("dfs.client.failover.max.attempts", "5"), ("dfs.client.failover.sleep.max.millis", "100")];

pub(super) struct Hdfs {
    client: Client,
    root: String,
}

impl Hdfs {
    /// `hdfs:///path` is on the default file system of Hadoop's configuration.
    pub(super) fn new(url: &Path) -> Result<Self> {
        let text = url.to_string_lossy();
        let (_, place) = text.split_once("://").expect("it is a URL");
        let (name_node, path) = place.split_once('/').unwrap_or((place, ""));
        let path = path.trim_end_matches('/');
        if path.contains(':') || path.split('/').any(|level| ["", ".", ".."].contains(&level)) {
            return Err(ExportError::Definition(format!(
                "{text} names no folder in HDFS; write it like hdfs://namenode:8020/path"
            )));
        }
        // An encryption zone's keys come over HTTP, from a client that takes the process's choice.
        choose_tls_provider();
        let mut builder =
            ClientBuilder::new().with_config(FAILOVER).with_io_runtime(RUNTIME.handle().clone());
        if !name_node.is_empty() {
            builder = builder.with_url(format!("hdfs://{name_node}"));
        }
        let client = builder
            .build()
            .map_err(|error| refusal(error, "give the NameNode's port, or set HADOOP_CONF_DIR"))
            .writing(url)?;
        Ok(Self { client, root: format!("/{path}") })
    }

    fn absolute(&self, path: &str) -> String {
        format!("{}/{path}", self.root).trim_end_matches('/').to_owned()
    }

    /// Without `overwrite`, the NameNode refuses it if `to` exists.
    async fn move_file(&self, from: &str, to: &str, overwrite: bool) -> hdfs_native::Result<()> {
        let to = self.absolute(to);
        let (folder, _) = to.rsplit_once('/').expect("it is absolute");
        self.client.mkdirs(folder, FOLDER_MODE, true).await?;
        self.client.rename(&self.absolute(from), &to, overwrite).await
    }
}

fn within<T>(
    timeout: Duration,
    request: impl Future<Output = hdfs_native::Result<T>>,
) -> hdfs_native::Result<T> {
    let outcome = RUNTIME.block_on(async { tokio::time::timeout(timeout, request).await });
    outcome.map_err(io::Error::from)?
}

/// `None` if the file is missing.
fn wait_for_file<T>(
    request: impl Future<Output = hdfs_native::Result<T>>,
) -> io::Result<Option<T>> {
    match within(REQUEST_TIMEOUT, request) {
        Err(HdfsError::FileNotFound(_)) => Ok(None),
        outcome => outcome.map(Some).map_err(explained),
    }
}

fn explained(error: HdfsError) -> io::Error {
    let text = error.to_string();
    // Java's stack trace follows.
    let cause = text.lines().next().unwrap_or_default();
    let cure = match error {
        HdfsError::PermissionDenied(_) => {
            "give this user the right to write there, or set HADOOP_USER_NAME"
        }
        HdfsError::SASLError(_) | HdfsError::GSSAPIError(..) | HdfsError::NoSASLMechanism => {
            "log in with kinit, and set HADOOP_CONF_DIR"
        }
        _ if cause.contains("AccessControlException") => {
            "log in with kinit, or as a user who may write there"
        }
        _ if text.contains("MaxDirectoryItemsExceeded") => {
            let cure = "merge or move away its older files, and raise --commit-every";
            return refusal_of_kind(io::ErrorKind::QuotaExceeded, cause, cure);
        }
        _ if cause.contains("QuotaExceeded") => "raise the quota",
        _ if cause.contains("NotDirectory") || cause.contains("InvalidPath") => {
            "choose another --to"
        }
        HdfsError::InvalidPath(_)
        | HdfsError::InvalidArgument(_)
        | HdfsError::UnsupportedFeature(_)
        | HdfsError::AlreadyExists(_) => "check the URL and Hadoop's configuration",
        _ => return outage(cause),
    };
    refusal(cause, cure)
}

impl Store for Hdfs {
    fn list(&self, folder: &str) -> io::Result<Vec<String>> {
        let listed = wait_for_file(self.client.list_status(&self.absolute(folder), false))?;
        Ok(listed
            .iter()
            .flatten()
            .filter_map(|file| file.path.rsplit('/').next().map(str::to_owned))
            .collect())
    }

    fn read(&self, path: &str) -> io::Result<Option<Bytes>> {
        let outcome = wait_for_file(async {
            let file = self.client.read(&self.absolute(path)).await?;
            file.read_range(0, file.file_length()).await
        });
        // A file's blocks go with it, so it may have been deleted after it was opened.
        outcome.or_else(|error| {
            if self.exists(path).is_ok_and(|exists| !exists) { Ok(None) } else { Err(error) }
        })
    }

    fn exists(&self, path: &str) -> io::Result<bool> {
        Ok(wait_for_file(self.client.get_file_info(&self.absolute(path)))?.is_some())
    }

    fn write(&self, path: &str, contents: Bytes) -> io::Result<()> {
        let outcome =
            within(WRITE_TIMEOUT_MIN + Duration::from_micros(contents.len() as u64), async {
                let mut file = self
                    .client
                    .create(&self.absolute(path), WriteOptions::default().overwrite(true))
                    .await?;
                file.write_bytes(contents).await?;
                // Closing a file leaves its blocks in the DataNodes' page caches. HDFS cannot sync an
                // erasure-coded file.
                match file.hsync().await {
                    Err(HdfsError::OperationFailed(reason)) if reason.contains("erasure-coded") => {
                    }
                    outcome => outcome?,
                }
                file.close().await
            });
        outcome.map_err(explained)
    }

    fn create(&self, path: &str, contents: Bytes, scratch: &str) -> io::Result<bool> {
        let temporary = format!("{scratch}/{:016x}.tmp", fastrand::u64(..));
        self.write(&temporary, contents)?;
        match within(REQUEST_TIMEOUT, self.move_file(&temporary, path, false)) {
            Err(HdfsError::AlreadyExists(_)) => self.delete(&temporary).map(|()| false),
            outcome => outcome.map(|()| true).map_err(explained),
        }
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<bool> {
        Ok(wait_for_file(self.move_file(from, to, true))?.is_some())
    }

    fn delete(&self, path: &str) -> io::Result<()> {
        wait_for_file(self.client.delete(&self.absolute(path), false)).map(drop)
    }

    fn delete_folder(&self, folder: &str) -> io::Result<()> {
        wait_for_file(self.client.delete(&self.absolute(folder), true)).map(drop)
    }
}
