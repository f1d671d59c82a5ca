//! The commit protocol of a table in a store.
//!
//! An export first *claims* the table, by appending a copy of the commit log's newest entry. From
//! then on, no export that began earlier can append. Each commit has three steps:
//!
//! 1. Its files and its manifest are written into a staging folder that is named after the claim.
//! 2. An entry with its checkpoint is appended. The commit is now final.
//! 3. The files are moved into place, and last the manifest.
//!
//! After a claim, an export repeats step 3 for the newest commit, and deletes the staging folders of
//! earlier claims. Two exports may do step 3 at once, since both copy the same bytes to the same names.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use serde::de::DeserializeOwned;

use super::commit_log::{CommitLog, Entry};
use super::interface::Store;
use crate::checkpoint::Checkpoint;
use crate::destination::interface::Claim;
use crate::destination::table_files::{
    Layout, MANIFEST_FOLDER, Manifest, REJECTED_FOLDER, STAGING_FOLDER, WORKERS_FILE, is_row_file,
    json, staged_name,
};
use crate::error::{ExportError, IoContext, Result, refusal};
use crate::resources::map_concurrently;
use crate::target::Target;

/// The requests that are under way at once.
pub(super) const CONCURRENCY: usize = 8;
/// A claim fails whenever the running export commits just before it.
const CLAIM_ATTEMPTS: usize = 50;
/// It has a folder for each time that the manifests' was full, named after the commit that found it so.
const OLD_MANIFESTS_FOLDER: &str = "_old_manifests";

pub(super) struct Table {
    store: Arc<dyn Store>,
    /// For messages.
    location: PathBuf,
    pub(super) layout: Layout,
    log: CommitLog,
    claim: u64,
    /// The last entry that this export appended, and its number.
    entry: Entry,
    number: u64,
}

/// A checkpoint with the options of the table in `store`, if there is one.
pub(crate) fn stored_checkpoint(
    store: Arc<dyn Store>,
    target: &Target,
) -> Result<Option<Checkpoint>> {
    let log = CommitLog { store, folder: Layout::default().commit_log(), location: target.shown() };
    match log.newest()? {
        (_, Some(entry)) => Ok(Some(entry.checkpoint)),
        (_, None) => read_json(&*log.store, &log.location, WORKERS_FILE),
    }
}

fn read_json<T: DeserializeOwned>(
    store: &dyn Store,
    location: &Path,
    path: &str,
) -> Result<Option<T>> {
    store
        .read(path)
        .writing(location)?
        .map(|text| json::decode(&text, &location.join(path)))
        .transpose()
}

impl Table {
    /// Claims the table, and completes an interrupted commit.
    pub(super) fn open(
        store: Arc<dyn Store>,
        target: &Target,
        wanted: &Checkpoint,
        Claim { writer, is_renewal }: Claim,
    ) -> Result<Self> {
        let location = target.shown();
        let layout = Layout::new(target.worker);
        let log = CommitLog {
            store: Arc::clone(&store),
            folder: layout.commit_log(),
            location: location.clone(),
        };
        let entry = Entry { checkpoint: wanted.clone(), staging: None, writer };
        let mut table = Self { store, location, layout, log, claim: 0, entry, number: 0 };
        table.check_is_ours()?;
        table.check_workers(wanted)?;
        table.check_conditional_writes()?;
        if wanted.workers.is_some() {
            table
                .store
                .create(WORKERS_FILE, json::encode(wanted).into(), &table.staging())
                .writing(&table.location)?;
            table.check_workers(wanted)?;
        }
        let copied =
            table.read::<Checkpoint>(&table.layout.checkpoint())?.map_or(0, |copy| copy.commit);
        table.claim(wanted, copied, is_renewal)?;
        // A lone export and a first worker each write before they look, so one sees the other.
        table.check_workers(wanted)?;
        table
            .publish()
            .and_then(|()| {
                if copied < table.checkpoint().commit { table.copy_checkpoint() } else { Ok(()) }
            })
            .and_then(|()| table.delete_earlier_staging())
            .and_then(|()| table.log.delete_before(table.claim))
            .map_err(|error| table.explained(error))?;
        Ok(table)
    }

    pub(super) fn checkpoint(&self) -> &Checkpoint {
        &self.entry.checkpoint
    }

    pub(super) fn check_has_rows(&self) -> Result<()> {
        // A listing can be long, and the last commit's first file nearly always spares it.
        let manifest = self.read::<Manifest>(&self.layout.manifest(self.checkpoint().commit))?;
        if let Some(file) = manifest.as_ref().and_then(|manifest| manifest.files.first())
            && self.store.exists(&file.path).writing(&self.location)?
        {
            return Ok(());
        }
        if self.has_rows_in("")? {
            return Ok(());
        }
        Err(ExportError::MissingRows {
            path: self.location.clone(),
            sign: "has no Parquet file".to_owned(),
            cure: "restore them, export to a new table",
        })
    }

    fn has_rows_in(&self, folder: &str) -> Result<bool> {
        for name in self.store.list(folder).writing(&self.location)? {
            let path = format!("{folder}/{name}");
            if is_row_file(&name)
                || (name.contains('=') && self.has_rows_in(path.trim_start_matches('/'))?)
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The commits whose rejected records are there. It deletes any that a retry has left behind.
    pub(super) fn commits_with_rejections(&self) -> Result<Vec<u64>> {
        let retried = self.checkpoint().standing.map_or(0, |standing| standing.retried);
        let names = self.store.list(REJECTED_FOLDER).writing(&self.location)?;
        let mut commits =
            Vec::from_iter(names.iter().filter_map(|name| self.layout.commit_of(name, true)));
        commits.sort_unstable();
        for commit in commits.extract_if(.., |commit| *commit <= retried) {
            self.delete_rejected(commit)?;
        }
        Ok(commits)
    }

    pub(super) fn rejected(&self, commit: u64) -> Result<Bytes> {
        let lines = self.store.read(&self.layout.rejected(commit)).writing(&self.location)?;
        Ok(lines.unwrap_or_default())
    }

    pub(super) fn delete_rejected(&self, commit: u64) -> Result<()> {
        self.store.delete(&self.layout.rejected(commit)).writing(&self.location)
    }

    /// A place without a commit log may hold only what an export leaves before its claim.
    fn check_is_ours(&self) -> Result<()> {
        let is_table = || {
            Result::Ok(
                self.log.newest_number()? > 0
                    || self.has_lone_export()?
                    || self.store.exists(WORKERS_FILE).writing(&self.location)?,
            )
        };
        if is_table()? {
            return Ok(());
        }
        let names = self.store.list("").writing(&self.location)?;
        let is_harmless = |name: &String| {
            name.starts_with('.') || name.starts_with(STAGING_FOLDER) || *name == self.log.folder
        };
        match names.into_iter().find(|name| !is_harmless(name)) {
            // Another export may have begun meanwhile.
            Some(found) if !is_table()? => Err(ExportError::Definition(format!(
                "{} holds `{found}` and no {}/, so rows could be doubled; choose a new or empty place for --to",
                self.location.display(),
                self.log.folder
            ))),
            _ => Ok(()),
        }
    }

    fn has_lone_export(&self) -> Result<bool> {
        Ok(!self.store.list(&Layout::default().commit_log()).writing(&self.location)?.is_empty())
    }

    fn check_workers(&self, wanted: &Checkpoint) -> Result<()> {
        if wanted.workers.is_some() && self.has_lone_export()? {
            return Err(wanted.unlike_workers(None, &self.location));
        }
        let agreed = self.read::<Checkpoint>(WORKERS_FILE)?;
        agreed.map_or(Ok(()), |agreed| agreed.check_is_like(wanted, &self.location))
    }

    /// Some stores accept the condition on a write, and ignore it.
    fn check_conditional_writes(&self) -> Result<()> {
        let scratch = self.staging();
        let mut is_honoured = false;
        let path = format!("{scratch}/{:016x}.probe", self.entry.writer);
        // The third is for when another export cleans up between the first two.
        for _ in 0..3 {
            is_honoured = is_honoured
                || !self.store.create(&path, Bytes::new(), &scratch).writing(&self.location)?;
        }
        self.store.delete(&path).writing(&self.location)?;
        if is_honoured {
            return Ok(());
        }
        let cause =
            "the store ignores conditional writes, without which two exports could double rows";
        Err(refusal(cause, "use a store that honours `If-None-Match: *`")).writing(&self.location)
    }

    /// The table is checked first, so that a mistaken command does not stop the running export.
    /// `copied` is the commit in the readers' copy of the checkpoint.
    fn claim(&mut self, wanted: &Checkpoint, copied: u64, is_renewal: bool) -> Result<()> {
        for _ in 0..CLAIM_ATTEMPTS {
            let (number, newest) = self.log.newest()?;
            if is_renewal && newest.as_ref().is_some_and(|entry| entry.writer != self.entry.writer)
            {
                break;
            }
            self.entry.staging = newest.as_ref().and_then(|entry| entry.staging.clone());
            self.entry.checkpoint =
                wanted.resumed(newest.map(|entry| entry.checkpoint), &self.location)?;
            if self.checkpoint().commit < copied {
                let reason = format!(
                    "it ends with commit {}, and the table has commit {copied}",
                    self.checkpoint().commit
                );
                return Err(ExportError::Damaged {
                    path: self.location.join(&self.log.folder),
                    reason,
                });
            }
            self.claim = number + 1;
            self.number = number + 1;
            match self.log.append(self.number, &self.entry, &self.staging()) {
                Ok(true) => return Ok(()),
                Ok(false) => {}
                Err(error) => return Err(self.explained(error)),
            }
        }
        Err(ExportError::Locked(self.location.clone()))
    }

    /// Those of later claims are spared, since this export may have been superseded already.
    fn delete_earlier_staging(&self) -> Result<()> {
        let above = self.layout.staging();
        let names = self.store.list(&above).writing(&self.location)?;
        let mut earlier =
            names.iter().filter(|name| name.parse().is_ok_and(|claim: u64| claim < self.claim));
        earlier
            .try_for_each(|name| self.store.delete_folder(&format!("{above}/{name}")))
            .writing(&self.location)
    }

    fn staging(&self) -> String {
        format!("{}/{}", self.layout.staging(), self.claim)
    }

    /// Step 1, for the file that is to be at `path`.
    pub(super) fn stage(&self, path: &str, contents: Bytes) -> Result<()> {
        let staged = format!("{}/{}", self.staging(), staged_name(path));
        self.store
            .write(&staged, contents)
            .writing(&self.location)
            .map_err(|error| self.explained(error))
    }

    /// Without a manifest, only the source's position moves.
    pub(super) fn commit(&mut self, manifest: Option<&Manifest>, next: Checkpoint) -> Result<()> {
        if let Some(manifest) = manifest {
            self.stage(&self.layout.manifest(manifest.commit), json::encode(manifest).into())?;
        }
        let entry =
            Entry { checkpoint: next, staging: Some(self.staging()), writer: self.entry.writer };
        self.append(entry)
            .and_then(|()| self.publish())
            .and_then(|()| self.copy_checkpoint())
            .map_err(|error| self.explained(error))
    }

    /// Step 2.
    fn append(&mut self, entry: Entry) -> Result<()> {
        self.number += 1;
        if !self.log.append(self.number, &entry, &self.staging())? {
            return Err(ExportError::Locked(self.location.clone()));
        }
        self.entry = entry;
        Ok(())
    }

    /// Step 3, which is safe to repeat. It acts only while the manifest is still staged, so files
    /// that a downstream job has deleted do not come back.
    fn publish(&self) -> Result<()> {
        let Some(staging) = &self.entry.staging else { return Ok(()) };
        let staged = |path: &str| format!("{staging}/{}", staged_name(path));
        let name = self.layout.manifest(self.checkpoint().commit);
        let Some(manifest) = self.read::<Manifest>(&staged(&name))? else { return Ok(()) };
        let is_lost = |path: &str| {
            std::io::Result::Ok(
                !self.store.rename(&staged(path), path)?
                    && !self.store.exists(path)?
                    && self.store.exists(&staged(&name))?,
            )
        };
        map_concurrently(manifest.paths().collect(), CONCURRENCY, |path| {
            match is_lost(path).writing(&self.location)? {
                true => Err(ExportError::Damaged {
                    path: self.location.clone(),
                    reason: format!("its last commit's file {path} is gone"),
                }),
                false => Ok(()),
            }
        })?;
        self.publish_manifest(&staged(&name), &name).writing(&self.location)
    }

    /// Nothing else clears the manifests' folder, so when it is full, all of it is moved aside.
    fn publish_manifest(&self, staged: &str, name: &str) -> std::io::Result<()> {
        match self.store.rename(staged, name) {
            Err(error) if error.kind() == ErrorKind::QuotaExceeded => {
                let aside =
                    name.replace(MANIFEST_FOLDER, OLD_MANIFESTS_FOLDER).replace(".json", "");
                self.store.rename(MANIFEST_FOLDER, &aside)?;
                self.store.rename(staged, name).map(drop)
            }
            outcome => outcome.map(drop),
        }
    }

    /// For readers, who find it where a folder has it.
    fn copy_checkpoint(&self) -> Result<()> {
        let path = self.layout.checkpoint();
        self.stage(&path, json::encode(self.checkpoint()).into())?;
        self.store
            .rename(&format!("{}/{}", self.staging(), staged_name(&path)), &path)
            .map(drop)
            .writing(&self.location)
    }

    /// A later export deletes this one's staging folder, which can fail any request.
    fn explained(&self, error: ExportError) -> ExportError {
        let is_superseded = matches!(error, ExportError::Write { .. })
            && self.log.has_entry_after(self.number).unwrap_or(false);
        if is_superseded { ExportError::Locked(self.location.clone()) } else { error }
    }

    fn read<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>> {
        read_json(&*self.store, &self.location, path)
    }
}
