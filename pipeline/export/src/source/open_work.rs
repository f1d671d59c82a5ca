//! Tells when all that was under way in a database at some moment has ended.

use std::io::Result;

use crate::checkpoint::recent_rows::Candidate;
use crate::database::{Connection, Dialect, Purpose};

/// Every transaction holds a lock on its own id from its start, which is also the time that `now()`
/// gives it. Any user may see these locks. Vacuum has no user, and an export that reads writes nothing.
const POSTGRES_TRANSACTIONS: &str = "SELECT virtualxid FROM pg_locks JOIN pg_stat_activity USING (pid) \
     WHERE locktype = 'virtualxid' AND granted AND pid <> pg_backend_pid() AND datname = current_database() \
     AND usesysid IS NOT NULL AND application_name <> 'linerate reading'";
const POSTGRES_PREPARED: &str =
    "SELECT transaction::text FROM pg_prepared_xacts WHERE database = current_database()";
/// A statement takes its time when it starts, and may wait for a table before it has a transaction.
const MYSQL_STATEMENTS: &str = "SELECT concat(id, ' ', crc32(info)) FROM information_schema.processlist \
     WHERE info IS NOT NULL AND id <> connection_id()";
/// A standby, or a database with tables that a subscription fills.
const POSTGRES_REPLICA: &str =
    "SELECT 'replica' WHERE pg_is_in_recovery() OR EXISTS (SELECT FROM pg_subscription_rel)";
/// Only a user with `PROCESS` sees the threads that replicate, but a replica is nearly always read-only.
const MYSQL_REPLICA: &str = "SELECT 'replica' FROM DUAL WHERE concat(@@global.read_only) NOT IN ('0', 'OFF') \
     OR concat(@@global.innodb_read_only) NOT IN ('0', 'OFF') \
     OR EXISTS (SELECT 1 FROM information_schema.processlist WHERE user = 'system user' AND command <> 'Daemon')";
/// What ends in the first stage can go on in the second, so that one is listed only afterwards.
const STAGES: usize = 2;

/// Whether its rows may come from another server, whose open work it cannot list.
pub(super) fn is_replica(connection: &mut dyn Connection) -> Result<bool> {
    let query = connection.dialect().choose(POSTGRES_REPLICA, MYSQL_REPLICA);
    Ok(!connection.value(query)?.is_empty())
}

/// Strikes off what has ended. Returns whether nothing is left. MySQL fails with `PermissionDenied`
/// if this user may not see the others' transactions.
pub(super) fn has_ended(
    connection: &mut dyn Connection,
    candidate: &mut Candidate,
) -> Result<bool> {
    while candidate.stage < STAGES {
        let Some(now_open) = list(connection, candidate.stage)? else { return Ok(false) };
        let open = candidate.open.get_or_insert_with(|| now_open.clone());
        open.retain(|id| now_open.contains(id));
        if !open.is_empty() {
            return Ok(false);
        }
        candidate.stage += 1;
        candidate.open = None;
    }
    Ok(true)
}

/// `None` if the server has no present answer.
fn list(connection: &mut dyn Connection, stage: usize) -> Result<Option<Vec<String>>> {
    let query = match (connection.dialect(), stage) {
        (Dialect::Postgres, 0) => POSTGRES_TRANSACTIONS,
        (Dialect::Postgres, _) => POSTGRES_PREPARED,
        (Dialect::Mysql, 0) => MYSQL_STATEMENTS,
        (Dialect::Mysql, _) => return innodb_transactions(connection),
    };
    Ok(Some(connection.query(query)?.concat()))
}

/// InnoDB answers from a copy, which it renews only if nobody has asked for 0.1 s. The copy is new if
/// it shows this very query.
fn innodb_transactions(connection: &mut dyn Connection) -> Result<Option<Vec<String>>> {
    let mark = fastrand::u64(..);
    connection.begin(Purpose::Snapshot)?;
    let rows = connection.query(&format!(
        "SELECT IF(trx_query LIKE '%{mark}%', 'own', concat(trx_mysql_thread_id, ' ', trx_started)) \
         FROM information_schema.innodb_trx WHERE trx_is_read_only = 0 OR trx_mysql_thread_id = connection_id()"
    ));
    connection.execute("COMMIT")?;
    let mut ids = rows?.concat();
    Ok(ids.iter().position(|id| id == "own").map(|own| {
        ids.swap_remove(own);
        ids
    }))
}
