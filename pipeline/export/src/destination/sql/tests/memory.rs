//! A database in memory. It knows just the statements that an export of one table writes, and
//! panics at any other.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::sync::{Arc, LazyLock, Mutex};

use regex::Regex;

use crate::database::{Connection, Dialect, Purpose};
use crate::error::{outage, refusal_of_kind};

/// The table's constraint.
pub(super) const REFUSED: &str = "3";

#[derive(Debug, Clone, Default)]
pub(super) struct Contents {
    /// Each table's columns.
    pub(super) tables: BTreeMap<String, Vec<String>>,
    /// The claim and the checkpoint.
    pub(super) checkpoint: Option<(String, String)>,
    /// Each row's first value. In a table of the latest rows it is the first two, like `'a',1`.
    pub(super) rows: Vec<String>,
    /// By id.
    pub(super) rejected: BTreeMap<u64, String>,
}

#[derive(Default)]
pub(super) struct Server {
    pub(super) committed: Contents,
    pub(super) has_constraint: bool,
    /// Each lock's session.
    locks: BTreeMap<&'static str, u64>,
    next_id: u64,
}

pub(super) type Shared = Arc<Mutex<Server>>;
type Change = Box<dyn Fn(&mut Contents) + Send>;
type Step = Box<dyn FnMut() -> io::Result<()> + Send>;
type Rows = Vec<Vec<String>>;

/// `step` is called before and after each request, so one may fail with or without its effect.
pub(super) struct Session {
    server: Shared,
    dialect: Dialect,
    step: Step,
    id: u64,
    /// Those of the open transaction.
    changes: Option<Vec<Change>>,
    savepoint: usize,
}

/// The strings in a statement.
fn literals(statement: &str) -> Vec<String> {
    static LITERAL: LazyLock<Regex> = LazyLock::new(|| Regex::new("'((?:[^']|'')*)'").unwrap());
    LITERAL.captures_iter(statement).map(|found| found[1].replace("''", "'")).collect()
}

/// The words that `pattern` captures.
fn captured(pattern: &'static str, statement: &str) -> Vec<String> {
    static COMPILED: Mutex<BTreeMap<&str, Regex>> = Mutex::new(BTreeMap::new());
    let mut compiled = COMPILED.lock().unwrap();
    let pattern = compiled.entry(pattern).or_insert_with(|| Regex::new(pattern).unwrap());
    pattern.captures_iter(statement).map(|found| found[1].to_owned()).collect()
}

impl Session {
    pub(super) fn new(
        server: &Shared,
        dialect: Dialect,
        step: impl FnMut() -> io::Result<()> + Send + 'static,
    ) -> Box<Self> {
        Box::new(Self {
            server: Arc::clone(server),
            dialect,
            step: Box::new(step),
            id: fastrand::u64(..),
            changes: None,
            savepoint: 0,
        })
    }

    fn request<T>(&mut self, work: impl FnOnce(&mut Self) -> io::Result<T>) -> io::Result<T> {
        (self.step)()?;
        let outcome = work(self);
        (self.step)().and(outcome)
    }

    /// What has been committed by now, with this session's own changes.
    fn view(&self) -> Contents {
        let mut contents = self.server.lock().unwrap().committed.clone();
        self.changes.iter().flatten().for_each(|change| change(&mut contents));
        contents
    }

    fn change(&mut self, change: impl Fn(&mut Contents) + Send + 'static) {
        match &mut self.changes {
            Some(changes) => changes.push(Box::new(change)),
            None => {
                change(&mut self.server.lock().unwrap().committed);
                self.commit();
            }
        }
    }

    /// MySQL's named lock outlasts a transaction.
    fn commit(&mut self) {
        let server = &mut *self.server.lock().unwrap();
        self.changes.take().iter().flatten().for_each(|change| change(&mut server.committed));
        server.locks.retain(|name, holder| *holder != self.id || *name == "named");
    }

    /// Its holder cannot go on meanwhile, so a wait would time out.
    fn lock(&self, name: &'static str) -> io::Result<()> {
        let holder = *self.server.lock().unwrap().locks.entry(name).or_insert(self.id);
        if holder == self.id { Ok(()) } else { Err(outage("lock timeout")) }
    }

    fn insert_rows(&mut self, values: Vec<String>) -> io::Result<()> {
        if self.server.lock().unwrap().has_constraint && values.iter().any(|value| value == REFUSED)
        {
            return Err(refusal_of_kind(io::ErrorKind::InvalidData, "a constraint", "drop it"));
        }
        self.change(move |contents| contents.rows.extend(values.clone()));
        Ok(())
    }

    fn delete_rows(&mut self, keys: Vec<String>) {
        self.change(move |contents| contents.rows.retain(|row| !keys.contains(&literals(row)[0])));
    }

    /// Returns how many checkpoints it changed.
    fn run(&mut self, statement: &str) -> io::Result<u64> {
        let starts = |start: &str| statement.starts_with(start);
        let texts = literals(statement);
        match statement {
            "COMMIT" => self.commit(),
            "ROLLBACK" => {
                self.changes = None;
                self.commit();
            }
            "SELECT 1" | "RELEASE SAVEPOINT linerate" => {}
            "SAVEPOINT linerate" => self.savepoint = self.changes.as_ref().unwrap().len(),
            "ROLLBACK TO SAVEPOINT linerate" => {
                self.changes.as_mut().unwrap().truncate(self.savepoint)
            }
            _ if starts("SELECT pg_advisory_xact_lock") => self.lock("advisory")?,
            _ if starts("DO GET_LOCK") => self.lock("named")?,
            _ if starts("DO RELEASE_LOCK") => _ = self.server.lock().unwrap().locks.remove("named"),
            _ if starts("CREATE TABLE") || starts("ALTER TABLE") => {
                if self.dialect == Dialect::Mysql {
                    self.commit();
                }
                let table = captured(r"TABLE db\.(\w+)", statement).concat();
                let columns = captured(r"(?: \(|, |ADD )([a-z_]+) ", statement);
                self.change(move |contents| {
                    contents.tables.entry(table.clone()).or_default().extend(columns.clone())
                });
            }
            _ if statement.contains("db.linerate_checkpoints") => {
                return self.change_checkpoint(statement);
            }
            _ if starts("INSERT INTO db.linerate_rejected") => {
                for values in texts.chunks(3) {
                    let line = values[2].clone();
                    let id = self.next_id();
                    self.change(move |contents| _ = contents.rejected.insert(id, line.clone()));
                }
            }
            _ if starts("DELETE FROM db.linerate_rejected WHERE id IN") => {
                let ids = BTreeSet::from_iter(captured(r"(\d+)", statement));
                self.change(move |contents| {
                    contents.rejected.retain(|id, _| !ids.contains(&id.to_string()))
                });
            }
            _ if starts("UPDATE db.linerate_rejected SET table_name") => {
                self.change(|contents| contents.rejected.clear())
            }
            _ if starts("DELETE FROM db.t WHERE id IN") => self.delete_rows(texts),
            _ if starts("INSERT INTO db.t ") && statement.contains(" UPDATE ") => {
                // Only PostgreSQL gets its numbers in quotes.
                let rows = captured(r"\(('\w+','?\d+)", statement);
                let rows = Vec::from_iter(rows.iter().map(|row| row.replace(",'", ",")));
                self.delete_rows(literals(&rows.join(" ")));
                self.insert_rows(rows)?
            }
            _ if starts("INSERT INTO db.t ") => {
                self.insert_rows(captured(r"\((\d+),", statement))?
            }
            _ => panic!("unknown statement: {statement}"),
        }
        Ok(0)
    }

    fn next_id(&self) -> u64 {
        let server = &mut *self.server.lock().unwrap();
        server.next_id += 1;
        server.next_id
    }

    fn change_checkpoint(&mut self, statement: &str) -> io::Result<u64> {
        self.lock("checkpoint")?;
        let stored = self.view().checkpoint;
        let texts = literals(statement);
        let claim = captured(r"(?:claim = |', 0, )(\d+)", statement).concat();
        let next = match stored.clone() {
            _ if statement.starts_with("DELETE") => None,
            None if statement.starts_with("INSERT") => Some((claim, texts[1].clone())),
            Some((_, text)) if statement.contains("SET claim") => Some((claim, text)),
            Some((own, _)) if statement.contains("SET checkpoint") => {
                let is_fenced = !claim.is_empty() && own != claim;
                if is_fenced { stored.clone() } else { Some((own, texts[0].clone())) }
            }
            _ => panic!("unknown statement: {statement}"),
        };
        let is_changed = next != stored;
        self.change(move |contents| contents.checkpoint = next.clone());
        Ok(is_changed.into())
    }

    fn select(&mut self, query: &str) -> io::Result<Rows> {
        let has = |part: &str| query.contains(part);
        let one = |text: &str| vec![vec![text.to_owned()]];
        if has("FOR UPDATE") {
            self.lock("checkpoint")?;
        }
        let Contents { tables, checkpoint, rows, rejected } = self.view();
        Ok(match query {
            "SELECT VERSION()" => one("9.0"),
            _ if has("current_schema()") || has("DATABASE()") => one("db"),
            _ if has("information_schema.engines") => one("found"),
            _ if has("information_schema.statistics") => {
                vec![vec!["PRIMARY".into(), "id".into(), String::new()]]
            }
            _ if has("collation_name") => vec![vec!["varchar".into(), "utf8mb4_0900_bin".into()]],
            _ if has("information_schema.columns") => {
                let columns = tables.get(&captured(r"table_name = '(\w+)'", query).concat());
                let described = |name: &String| vec![name.clone(), "text".into(), String::new()];
                columns.into_iter().flatten().map(described).collect()
            }
            _ if has("FROM db.t ") && !tables.contains_key("t") => {
                return Err(refusal_of_kind(io::ErrorKind::NotFound, "no such table", "make it"));
            }
            _ if has("FROM db.t ") && (has("FALSE") || rows.is_empty()) => Vec::new(),
            _ if has("FROM db.t ") => one("found"),
            _ if has("concat(claim)") => {
                checkpoint.into_iter().map(|(claim, _)| vec![claim]).collect()
            }
            _ if has("concat(worker)") => {
                checkpoint.into_iter().map(|(_, text)| vec!["0".into(), text]).collect()
            }
            _ if has("GROUP BY reason") => {
                let mut counts = BTreeMap::<String, u64>::new();
                for line in rejected.values() {
                    let reason = captured(r#""reason": ?"(\w+)""#, line).concat();
                    *counts.entry(reason).or_default() += 1;
                }
                counts.into_iter().map(|(reason, count)| vec![reason, count.to_string()]).collect()
            }
            _ if has("length(rejection)") => rejected
                .iter()
                .map(|(id, line)| vec![id.to_string(), line.len().to_string()])
                .collect(),
            _ if has("id BETWEEN") => {
                let ends = Vec::from_iter(
                    captured(r"(\d+)", query).iter().map(|end| end.parse::<u64>().unwrap()),
                );
                rejected
                    .range(ends[0]..=ends[1])
                    .map(|(id, line)| vec![id.to_string(), line.clone()])
                    .collect()
            }
            _ => panic!("unknown query: {query}"),
        })
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.server.lock().unwrap().locks.retain(|_, holder| *holder != self.id);
    }
}

impl Connection for Session {
    fn dialect(&self) -> Dialect {
        self.dialect
    }

    fn name(&self, name: &str) -> String {
        name.to_owned()
    }

    fn literal(&self, text: &str) -> String {
        format!("'{}'", text.replace('\'', "''"))
    }

    fn statement_bytes_max(&self) -> usize {
        16 << 20
    }

    fn begin(&mut self, _: Purpose) -> io::Result<()> {
        self.request(|session| {
            assert!(session.changes.replace(Vec::new()).is_none(), "a transaction is open");
            Ok(())
        })
    }

    fn execute(&mut self, statement: &str) -> io::Result<u64> {
        self.request(|session| session.run(statement))
    }

    fn for_each_row(
        &mut self,
        query: &str,
        each: &mut (dyn FnMut(&[Option<&str>]) -> bool + '_),
    ) -> io::Result<()> {
        for row in self.request(|session| session.select(query))? {
            each(&Vec::from_iter(row.iter().map(|value| Some(value.as_str()))));
        }
        Ok(())
    }

    fn copy(&mut self, _: &str, fill: &dyn Fn(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
        let mut text = Vec::new();
        fill(&mut text)?;
        let values = captured(r"(?m)^(\d+)\t", str::from_utf8(&text).unwrap());
        self.request(|session| session.insert_rows(values))
    }
}
