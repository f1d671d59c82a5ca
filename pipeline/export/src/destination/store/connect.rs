//! Chooses the client for a store's URL.

use std::sync::Arc;

use super::interface::Store;
use crate::error::Result;
use crate::target::Target;

pub(crate) fn connect(target: &Target) -> Result<Arc<dyn Store>> {
    match target.backend()? {
        #[cfg(feature = "s3")]
        crate::backend::Backend::S3 => Ok(Arc::new(super::s3::S3::new(&target.to)?)),
        #[cfg(feature = "hdfs")]
        crate::backend::Backend::Hdfs => Ok(Arc::new(super::hdfs::Hdfs::new(&target.to)?)),
        other => Err(other.not_built()),
    }
}
