//! Keeps what config providers have filled in out of a result. Any of it may be a secret.

use std::collections::BTreeMap;

use crate::schema::{Failure, RunResult};

/// Shorter text would be found by chance in any sentence.
const LETTERS_MIN: usize = 4;

/// Puts the variables back wherever an error or a broker may have quoted their text.
/// `substitutions` has each text with its variable, like `${env:RACK}`.
pub fn conceal(run: &mut RunResult, substitutions: &BTreeMap<String, String>) {
    // A list of brokers is quoted one broker at a time.
    let mut secrets = Vec::from_iter(substitutions.iter().flat_map(|(text, variable)| {
        text.split(',').map(str::trim).map(move |part| (part, variable))
    }));
    secrets.retain(|(part, _)| part.len() >= LETTERS_MIN);
    secrets.sort_by_key(|(part, _)| std::cmp::Reverse(part.len()));
    let mut texts = vec![&mut run.conclusion];
    if let Some(Failure::CouldNotFinish(reason)) = &mut run.failure {
        texts.push(reason);
    }
    texts.extend(run.warnings.iter_mut().map(|warning| &mut warning.message));
    if let Some(diagnosis) = &mut run.diagnosis {
        texts.push(&mut diagnosis.summary);
        texts.extend(diagnosis.suspects.iter_mut().map(|suspect| &mut suspect.evidence));
    }
    for broker in &mut run.brokers {
        texts.extend(broker.address.iter_mut().chain(&mut broker.rack));
    }
    texts.extend(run.generator.iter_mut().flat_map(|facts| &mut facts.first_error));
    texts.extend(run.consumers.iter_mut().flat_map(|facts| &mut facts.first_error));
    for group in run.watched.iter_mut().chain(&mut run.own_group) {
        texts.extend(&mut group.first_error);
        texts.extend(group.diagnosis.iter_mut().map(|diagnosis| &mut diagnosis.summary));
        texts.extend(group.members.iter_mut().flat_map(|one| [&mut one.id, &mut one.client_id]));
        texts.extend(group.partitions.iter_mut().flat_map(|partition| &mut partition.member));
    }
    for text in texts {
        for (secret, variable) in &secrets {
            *text = text.replace(secret, variable);
        }
    }
}
