//! Protobuf messages, read by way of a descriptor set.

use std::borrow::Cow;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use linerate_json::{JsonPath, Step};
use linerate_logfiles::MESSAGE_BYTES_MAX;
use prost_reflect::{
    DescriptorPool, DynamicMessage, FieldDescriptor, Kind, MapKey, MessageDescriptor, Value,
};

use super::registry;
use super::values::Values;
use crate::rejection::{Reason, Rejection};

const DESCRIPTOR_BYTES_MAX: u64 = 16 << 20;
const TIMESTAMP: &str = "google.protobuf.Timestamp";

/// A field, and the part of it that is wanted.
#[derive(Clone)]
enum Access {
    Whole(FieldDescriptor),
    Element(FieldDescriptor, usize),
    Entry(FieldDescriptor, MapKey),
}

/// A path resolved against the descriptors, and the type of its value.
#[derive(Clone)]
struct ResolvedPath(Vec<Access>, Kind);

#[derive(Clone)]
pub(super) struct Reader {
    pub(super) message: MessageDescriptor,
    /// One for each field.
    paths: Vec<ResolvedPath>,
}

impl Reader {
    pub(super) fn new(set: &Path, name: Option<&str>, paths: &[&JsonPath]) -> Result<Self, String> {
        let message = choose(&load(set)?, name)?;
        let resolved = paths.iter().map(|path| ResolvedPath::of(path, &message));
        Ok(Self { paths: resolved.collect::<Result<_, _>>()?, message })
    }

    /// Returns the length of the record's prefix.
    pub(super) fn read(&self, whole: &[u8], values: &mut Values) -> Result<usize, Rejection> {
        // The limit is lower than for other records, because a decoded message can be a hundred times as large.
        if whole.len() > MESSAGE_BYTES_MAX {
            return Err(Reason::TooLarge.because("it is longer than 1 MiB"));
        } else if whole.is_empty() {
            // It would decode, but is likelier a tombstone or padding than an event of defaults.
            return Err(Reason::Empty.because("it has no bytes"));
        }
        let record =
            registry::after_id(whole).map_or(Ok(whole), |rest| self.after_indexes(rest))?;
        let message = DynamicMessage::decode(self.message.clone(), record)
            .map_err(|error| Reason::Malformed.because(error))?;
        for (field, ResolvedPath(accesses, kind)) in self.paths.iter().enumerate() {
            if let Some(text) = follow(&message, accesses, kind) {
                values.set(field, &text);
            }
        }
        Ok(whole.len() - record.len())
    }

    /// A message of another type would decode too, with wrong values.
    fn after_indexes<'a>(&self, rest: &'a [u8]) -> Result<&'a [u8], Rejection> {
        let (indexes, record) = registry::split_indexes(rest)
            .ok_or_else(|| Reason::Malformed.because("its Schema Registry prefix is cut off"))?;
        let top = self.message.parent_file().messages().nth(indexes[0]);
        match indexes[1..].iter().fold(top, |outer, index| outer?.child_messages().nth(*index)) {
            Some(named) if named != self.message => Err(Reason::Malformed
                .because(format!("its prefix says that it is a {}", named.full_name()))),
            _ => Ok(record),
        }
    }
}

fn load(path: &Path) -> Result<DescriptorPool, String> {
    let mut bytes = Vec::new();
    let read =
        File::open(path).and_then(|file| file.take(DESCRIPTOR_BYTES_MAX).read_to_end(&mut bytes));
    let pool = read
        .map_err(|error| error.to_string())
        .and_then(|_| DescriptorPool::decode(&bytes[..]).map_err(|error| error.to_string()));
    pool.map_err(|cause| {
        format!(
            "cannot read {} as a descriptor set of up to 16 MiB: {cause}; \
             make one with `protoc --include_imports --descriptor_set_out=FILE`",
            path.display()
        )
    })
}

fn choose(pool: &DescriptorPool, name: Option<&str>) -> Result<MessageDescriptor, String> {
    let name = name.map(|name| name.trim().trim_start_matches('.'));
    if let Some(message) = name.and_then(|name| pool.get_message_by_name(name)) {
        return Ok(message);
    }
    let own = Vec::from_iter(pool.all_messages().filter(|message| {
        message.parent_message().is_none() && message.package_name() != "google.protobuf"
    }));
    let mut fitting = own.iter().filter(|message| name.is_none_or(|name| message.name() == name));
    match (fitting.next(), fitting.next()) {
        (Some(only), None) => Ok(only.clone()),
        _ => Err(format!(
            "the descriptor set does not have exactly one message{}; give --message one of {}",
            name.map(|name| format!(" `{name}`")).unwrap_or_default(),
            Vec::from_iter(own.iter().take(20).map(MessageDescriptor::full_name)).join(", ")
        )),
    }
}

impl ResolvedPath {
    fn of(path: &JsonPath, root: &MessageDescriptor) -> Result<Self, String> {
        let mut steps = path.steps().iter();
        let mut accesses = Vec::new();
        let mut kind = Kind::Message(root.clone());
        while let Some(step) = steps.next() {
            let (Kind::Message(message), Step::Key(key)) = (&kind, step) else {
                return Err(format!("{path} goes on past a single value; shorten it"));
            };
            let field =
                message.get_field_by_name(key).or_else(|| message.get_field_by_json_name(key));
            let field = field.ok_or_else(|| {
                let all = Vec::from_iter(message.fields().map(|field| field.name().to_owned()));
                format!(
                    "{} has no field `{key}`; give one of {}",
                    message.full_name(),
                    all.join(", ")
                )
            })?;
            let part = if field.is_list() || field.is_map() { steps.next() } else { None };
            let (access, next) = match (field.kind(), part) {
                (Kind::Message(entry), Some(part)) if field.is_map() => {
                    let key = map_key(part, &entry.map_entry_key_field().kind());
                    (key.map(|key| Access::Entry(field, key)), entry.map_entry_value_field().kind())
                }
                (kind, Some(Step::Index(index))) => (Some(Access::Element(field, *index)), kind),
                (kind, _) if field.is_list() || field.is_map() => (None, kind),
                (kind, _) => (Some(Access::Whole(field)), kind),
            };
            accesses.push(access.ok_or_else(|| {
                format!("`{key}` in {path} holds many values; pick one, like {key}[0] or {key}[\"name\"]")
            })?);
            kind = next;
        }
        match kind.as_message() {
            Some(message) if message.full_name() != TIMESTAMP => {
                Err(format!("{path} is a whole {}; name one of its fields", message.full_name()))
            }
            _ => Ok(Self(accesses, kind)),
        }
    }
}

fn map_key(step: &Step, kind: &Kind) -> Option<MapKey> {
    let text = match step {
        Step::Key(key) => key.clone(),
        Step::Index(index) => index.to_string(),
    };
    match MapKey::default_value(kind) {
        MapKey::String(_) => Some(MapKey::String(text)),
        MapKey::Bool(_) => text.parse().ok().map(MapKey::Bool),
        MapKey::I32(_) => text.parse().ok().map(MapKey::I32),
        MapKey::I64(_) => text.parse().ok().map(MapKey::I64),
        MapKey::U32(_) => text.parse().ok().map(MapKey::U32),
        MapKey::U64(_) => text.parse().ok().map(MapKey::U64),
    }
}

/// An unset field without presence tracking gives its default, as in any protobuf reader.
fn follow(message: &DynamicMessage, accesses: &[Access], kind: &Kind) -> Option<String> {
    let (access, rest) = accesses.split_first()?;
    let (Access::Whole(field) | Access::Element(field, _) | Access::Entry(field, _)) = access;
    if field.supports_presence() && !message.has_field(field) {
        return None;
    }
    let whole: Cow<'_, Value> = message.get_field(field);
    let value = match access {
        Access::Whole(_) => &whole,
        Access::Element(_, index) => whole.as_list()?.get(*index)?,
        Access::Entry(_, key) => whole.as_map()?.get(key)?,
    };
    if rest.is_empty() { text_of(value, kind) } else { follow(value.as_message()?, rest, kind) }
}

/// Spells a value as protobuf's JSON mapping does.
fn text_of(value: &Value, kind: &Kind) -> Option<String> {
    Some(match value {
        Value::Bool(truth) => truth.to_string(),
        Value::I32(number) => number.to_string(),
        Value::I64(number) => number.to_string(),
        Value::U32(number) => number.to_string(),
        Value::U64(number) => number.to_string(),
        Value::F32(number) => number.to_string(),
        Value::F64(number) => number.to_string(),
        Value::String(text) => text.clone(),
        Value::Bytes(bytes) => BASE64_STANDARD.encode(bytes),
        Value::EnumNumber(number) => {
            let known = kind.as_enum()?.get_value(*number);
            known.map_or_else(|| number.to_string(), |known| known.name().to_owned())
        }
        Value::Message(time) => {
            let seconds = time.get_field_by_name("seconds")?.as_i64()?;
            let time = jiff::Timestamp::new(seconds, time.get_field_by_name("nanos")?.as_i32()?);
            time.map_or_else(|_| "a Timestamp out of range".to_owned(), |time| time.to_string())
        }
        Value::List(_) | Value::Map(_) => return None,
    })
}
