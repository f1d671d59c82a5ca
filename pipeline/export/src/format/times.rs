//! The zone and the units of a table's times, where their text does not give them.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};

use jiff::Timestamp;
use jiff::fmt::temporal::{DateTimeParser, DateTimePrinter};
use jiff::tz::{Offset, TimeZone};
use serde::{Deserialize, Serialize};

use crate::definition::{Definition, Kind};
use crate::error::{ExportError, Result};
use crate::rejection::{Reason, Rejection};
use crate::time::{self, TimeUnit};

const UTC: &str = "UTC";
/// A unit that a column's first count suggests is held against this many of its counts.
const VOTES_MAX: u32 = 1000;

/// What the user says of a table's times.
#[derive(Debug, Clone, Default)]
pub struct TimeOptions {
    pub zone: Option<String>,
    /// Each for the field of that name, or without one for every field.
    pub units: Vec<(Option<String>, TimeUnit)>,
}

/// What a table records of its times, so that every run reads them alike.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct TimesMark {
    zone: String,
    /// The user gave the zone. Otherwise it is that of the machine that began the table.
    is_zone_given: bool,
    /// By the names of the fields.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    units: BTreeMap<String, KnownUnit>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum KnownUnit {
    Stated(TimeUnit),
    /// From the size of the field's counts.
    Seen(TimeUnit),
}

#[derive(Clone)]
struct Zone {
    name: String,
    rules: TimeZone,
    is_given: bool,
    is_utc: bool,
}

struct TimeField {
    number: usize,
    name: String,
    unit: OnceLock<KnownUnit>,
    /// How many of this run's first counts had the size of that unit, and how many that of another.
    agreeing: AtomicU32,
    differing: AtomicU32,
}

/// All threads of one export share it.
pub(crate) struct Times {
    fields: Vec<TimeField>,
    /// Programs write JSON, protobuf and W3C logs in UTC, and lines of text in local time.
    is_iso_local: bool,
    /// The format's own parser gives times a zone.
    /// The zone then matters even if no field is a time.
    has_local_format: bool,
    zone: OnceLock<Zone>,
}

impl TimesMark {
    /// Of a table that an earlier release began with this zone.
    pub(crate) fn of_given_zone(zone: &str) -> Self {
        Self { zone: zone.to_owned(), is_zone_given: true, units: BTreeMap::new() }
    }
}

impl Zone {
    fn named(name: &str, is_given: bool) -> Result<Self> {
        let is_utc = name.eq_ignore_ascii_case(UTC);
        let rules =
            if is_utc { Ok(TimeZone::UTC) } else { DateTimeParser::new().parse_time_zone(name) };
        let rules = rules.map_err(|_| {
            ExportError::Definition(format!(
                "there is no zone `{name}` here; give --timezone one like Europe/Paris or +01:00, and install tzdata"
            ))
        })?;
        let is_utc = is_always_utc(&rules);
        Ok(Self { name: name.to_owned(), rules, is_given, is_utc })
    }

    fn of_machine() -> Result<Self> {
        let unknown = || {
            let message = "this machine's time zone has no name that is known here; give --timezone one like Europe/Paris, or UTC";
            ExportError::Definition(message.to_owned())
        };
        let name = match TimeZone::try_system() {
            Ok(rules) if is_always_utc(&rules) => UTC.to_owned(),
            Ok(rules) => {
                DateTimePrinter::new().time_zone_to_string(&rules).map_err(|_| unknown())?
            }
            Err(_) if std::env::var_os("TZ").is_some_and(|name| !name.is_empty()) => {
                return Err(unknown());
            }
            // As for the C library, in a container that has no zone.
            Err(_) => UTC.to_owned(),
        };
        Self::named(&name, false)
    }

    fn is_like(&self, other: &Self) -> bool {
        self.name.eq_ignore_ascii_case(&other.name) || self.is_utc && other.is_utc
    }
}

fn is_always_utc(rules: &TimeZone) -> bool {
    let start = Timestamp::UNIX_EPOCH;
    rules.to_offset(start) == Offset::UTC && rules.following(start).next().is_none()
}

impl Times {
    pub(super) fn new(definition: &Definition, options: &TimeOptions) -> Result<Self> {
        let is_time = |kind| matches!(kind, Kind::Timestamp | Kind::Date);
        let times = definition.chosen_fields().enumerate().filter(|(_, field)| is_time(field.kind));
        let mut fields = Vec::from_iter(times.map(|(number, field)| TimeField {
            number,
            name: field.name.clone(),
            unit: OnceLock::new(),
            agreeing: AtomicU32::new(0),
            differing: AtomicU32::new(0),
        }));
        // The units for one field go over those for all.
        let for_all = options.units.iter().filter(|(name, _)| name.is_none());
        for (name, unit) in for_all.chain(options.units.iter().filter(|(name, _)| name.is_some())) {
            let is_meant = |field: &TimeField| {
                name.as_ref().is_none_or(|name| name.eq_ignore_ascii_case(&field.name))
            };
            if !fields.iter().any(is_meant) {
                let name = name.as_ref().map(|name| format!(" `{name}`")).unwrap_or_default();
                return Err(ExportError::Definition(format!(
                    "--time-unit is for a date or a timestamp, and the table has no such field{name}; check --column and --partition-by"
                )));
            }
            for field in fields.iter_mut().filter(|field| is_meant(field)) {
                field.unit = OnceLock::from(KnownUnit::Stated(*unit));
            }
        }
        let zone = match &options.zone {
            Some(name) => OnceLock::from(Zone::named(name, true)?),
            None => OnceLock::new(),
        };
        let is_iso_local = definition.format.is_plain_lines();
        Ok(Self { fields, is_iso_local, has_local_format: definition.has_local_times(), zone })
    }

    /// Takes on what the table at `location` has recorded. Until then, a zone that was not given is
    /// UTC. A second call changes nothing.
    pub(crate) fn start(
        &self,
        recorded: Option<&TimesMark>,
        has_commits: bool,
        location: &Path,
    ) -> Result<()> {
        let uses_zone = self.has_local_format || !self.fields.is_empty();
        let recorded = recorded.filter(|_| has_commits);
        let zone = match (recorded, self.zone.get()) {
            (Some(mark), _) => Zone::named(&mark.zone, mark.is_zone_given)?,
            (None, Some(given)) if !has_commits => given.clone(),
            (None, None) if !has_commits && uses_zone => Zone::of_machine()?,
            // Earlier releases knew no other.
            (None, _) => Zone::named(UTC, false)?,
        };
        let own = self.zone.get_or_init(|| zone.clone());
        // The flag would also make ISO times local, which such a table has read as UTC.
        let is_machine_s = !zone.is_given && !zone.is_utc;
        if uses_zone && (!own.is_like(&zone) || is_machine_s && own.is_given) {
            let made = match is_machine_s {
                true => format!("no --timezone, on a machine in {}", zone.name),
                false => format!("--timezone {}", zone.name),
            };
            let given = format!("--timezone {}", own.name);
            return Err(ExportError::Unlike { path: location.to_owned(), made, given });
        }
        for field in &self.fields {
            // A unit that is stated now goes over the recorded one.
            if let Some(unit) = recorded.and_then(|mark| mark.units.get(&field.name)) {
                field.unit.get_or_init(|| *unit);
                field.agreeing.store(VOTES_MAX, Ordering::Relaxed);
            }
        }
        Ok(())
    }

    /// For the next commit. It fails if most counts gainsay the unit by which the first were read.
    pub(crate) fn mark(&self) -> Result<Option<TimesMark>> {
        let mut units = BTreeMap::new();
        for TimeField { name, unit, agreeing, differing, .. } in &self.fields {
            if differing.load(Ordering::Relaxed) > agreeing.load(Ordering::Relaxed) {
                return Err(ExportError::Definition(format!(
                    "the counts since 1970 in `{name}` have the sizes of several units; state theirs, like --time-unit {name}=ms"
                )));
            }
            if let Some(unit) = unit.get() {
                units.insert(name.clone(), *unit);
            }
        }
        let mark = |zone: &Zone| TimesMark {
            zone: zone.name.clone(),
            is_zone_given: zone.is_given,
            units,
        };
        Ok(self.zone.get().filter(|_| self.has_local_format || !self.fields.is_empty()).map(mark))
    }

    /// Whether the order of the records could decide a field's unit.
    pub(crate) fn has_open_units(&self) -> bool {
        self.fields.iter().any(|field| field.unit.get().is_none())
    }

    /// The zone of local times.
    pub(super) fn zone(&self) -> &TimeZone {
        static IN_UTC: TimeZone = TimeZone::UTC;
        self.zone.get().map_or(&IN_UTC, |zone| &zone.rules)
    }

    /// Whether the user has said that even the forms that are usually in UTC are not.
    pub(super) fn is_all_local(&self) -> bool {
        self.zone.get().is_some_and(|zone| zone.is_given && !zone.is_utc)
    }

    /// The numbers of the fields that are times.
    #[inline]
    pub(super) fn numbers(&self) -> impl Iterator<Item = usize> {
        self.fields.iter().map(|field| field.number)
    }

    /// The field's time in UTC, if [`time::microseconds`] would not read `text` as that.
    #[inline]
    pub(super) fn in_utc(
        &self,
        number: usize,
        text: &str,
    ) -> std::result::Result<Option<Timestamp>, Rejection> {
        let field = self.fields.iter().find(|field| field.number == number);
        let Some(field) = field.filter(|_| !text.ends_with('Z')) else { return Ok(None) };
        let text = text.trim_ascii();
        // A database's `infinity` parses as a number, and is no count.
        if let Some(count) = text.parse::<f64>().ok().filter(|count| count.is_finite()) {
            return field.read_count(text, count);
        }
        let Some(zone) = self.zone.get().filter(|zone| !zone.is_utc) else { return Ok(None) };
        let local = time::without_zone(text);
        let local = local.filter(|local| !local.is_iso || self.is_iso_local || zone.is_given);
        Ok(local.and_then(|local| zone.rules.to_timestamp(local.time).ok()))
    }
}

impl TimeField {
    fn read_count(
        &self,
        text: &str,
        count: f64,
    ) -> std::result::Result<Option<Timestamp>, Rejection> {
        let name = &self.name;
        let refuse =
            |why: String| Reason::BadDate.because(format!("`{name}` is {text:.40}, {why}"));
        if let Some(KnownUnit::Stated(unit)) = self.unit.get() {
            let time =
                time::count_in(text, *unit).and_then(|us| Timestamp::from_microsecond(us).ok());
            return time
                .map(Some)
                .ok_or_else(|| refuse(format!("which as {unit} is in no year from 1 to 9999")));
        } else if count == 0.0 {
            return Ok(None);
        }
        let own = time::unit_by_size(text, count)
            .ok_or_else(|| refuse("whose size does not tell its unit".to_owned()))?;
        let (KnownUnit::Seen(usual) | KnownUnit::Stated(usual)) =
            *self.unit.get_or_init(|| KnownUnit::Seen(own));
        if self.agreeing.load(Ordering::Relaxed) + self.differing.load(Ordering::Relaxed)
            < VOTES_MAX
        {
            let votes = if own == usual { &self.agreeing } else { &self.differing };
            votes.fetch_add(1, Ordering::Relaxed);
        }
        if own != usual {
            return Err(refuse(format!(
                "which has the size of {own}, and its others that of {usual}"
            )));
        }
        Ok(None)
    }
}
