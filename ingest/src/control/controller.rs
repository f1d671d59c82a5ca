//! Everything that the control thread owns.

use std::sync::Arc;

use linerate_storage::{Directory, GroupOffsets, Layout};

use super::coordinator::Coordinator;
use crate::cluster::Cluster;
use crate::config::Advertised;

pub(crate) struct Controller {
    pub(super) directory: Arc<Directory>,
    pub(super) layout: Layout,
    pub(super) cluster: Arc<Cluster>,
    pub(super) advertised: Option<Advertised>,
    pub(super) offsets: GroupOffsets,
    pub(super) coordinator: Coordinator,
}

impl Controller {
    pub(crate) fn new(
        directory: Arc<Directory>,
        layout: Layout,
        cluster: Arc<Cluster>,
        advertised: Option<Advertised>,
        offsets: GroupOffsets,
    ) -> Self {
        Self {
            directory,
            layout,
            cluster,
            advertised,
            offsets,
            coordinator: Coordinator::default(),
        }
    }
}
