//! Completes a URL as the `mysql` client does: from option files, and then from the environment.

use std::collections::BTreeMap;
use std::io::Result;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::address::{Address, Environment, known_name};
use super::trust::TlsMode;
use crate::error::refusal;

pub(super) const PORT: u16 = 3306;
/// Whether the password may be sent as it is, which logins through IAM, LDAP or PAM need.
pub(super) const CLEARTEXT: &str = "enable-cleartext-plugin";
const PARAMETERS: [&str; 10] = [
    "host",
    "port",
    "dbname",
    "user",
    "password",
    "sslmode",
    "sslrootcert",
    "sslcert",
    "sslkey",
    CLEARTEXT,
];
const GROUPS: [&str; 4] = ["client", "client-server", "client-mariadb", "mysql"];
/// It also ends a circle of files that include each other.
const INCLUDE_DEPTH_MAX: usize = 10;

/// By their names in lower case, with `-` for `_`.
type Options = BTreeMap<String, String>;

/// In the order in which they are read. Later ones win.
pub(super) fn option_files(environment: Environment<'_>) -> Vec<PathBuf> {
    let inside = |variable, name| environment(variable).map(|folder| Path::new(&folder).join(name));
    let shared = ["/etc/my.cnf", "/etc/mysql/my.cnf"].map(PathBuf::from).into_iter();
    shared.chain(inside("MYSQL_HOME", "my.cnf")).chain(inside("HOME", ".my.cnf")).collect()
}

pub(super) fn address_of(
    url: &Path,
    files: &[PathBuf],
    environment: Environment<'_>,
) -> Result<Address> {
    let mut address = Address::parse(url, &PARAMETERS)?;
    let mut options = Options::new();
    files.iter().for_each(|file| read_options(file, 0, &mut options));
    let socket = options.remove("socket").or(environment("MYSQL_UNIX_PORT"));
    for (typed, value) in &options {
        known_name(typed, &PARAMETERS).inspect(|name| address.or(name, Some(value.clone())));
    }
    // MariaDB's way to ask for it.
    let checks_name = options.get("ssl-verify-server-cert").is_some_and(|value| is_on(value));
    address.or("sslmode", checks_name.then(|| "verify-full".to_owned()));
    for (name, variable) in [
        ("host", "MYSQL_HOST"),
        ("port", "MYSQL_TCP_PORT"),
        ("user", "USER"),
        ("password", "MYSQL_PWD"),
        (CLEARTEXT, "LIBMYSQL_ENABLE_CLEARTEXT_PLUGIN"),
    ] {
        address.or(name, environment(variable));
    }
    address.or("host", socket);
    if let Some(name) = ["ssl-crl", "ssl-crlpath", "ssl-capath", "ssl-fp", "ssl-fplist"]
        .into_iter()
        .find(|name| options.contains_key(*name))
        && TlsMode::can_apply_to(&address)?
    {
        return Err(refusal(
            format!("{name} in an option file asks for a check that linerate cannot make"),
            "leave it out, and name the authority's file in ssl-ca",
        ));
    }
    Ok(address)
}

pub(super) fn is_on(value: &str) -> bool {
    ["1", "on", "true", "y", "yes"].iter().any(|on| value.eq_ignore_ascii_case(on))
}

/// A file that is missing, or that anyone may write, is passed over.
fn read_options(file: &Path, depth: usize, options: &mut Options) {
    let is_safe = file.metadata().is_ok_and(|metadata| metadata.permissions().mode() & 0o002 == 0);
    if !is_safe || depth > INCLUDE_DEPTH_MAX {
        return;
    }
    let bytes = std::fs::read(file).unwrap_or_default();
    let mut is_for_clients = false;
    for line in String::from_utf8_lossy(&bytes).lines().map(str::trim) {
        if let Some(folder) = line.strip_prefix("!includedir") {
            let entries = std::fs::read_dir(folder.trim()).into_iter().flatten().flatten();
            let mut files = Vec::from_iter(entries.map(|entry| entry.path()));
            files.retain(|file| file.extension() == Some("cnf".as_ref()));
            files.sort();
            files.iter().for_each(|file| read_options(file, depth + 1, options));
        } else if let Some(file) = line.strip_prefix("!include") {
            read_options(file.trim().as_ref(), depth + 1, options);
        } else if let Some((group, _)) =
            line.strip_prefix('[').and_then(|rest| rest.split_once(']'))
        {
            is_for_clients = GROUPS.contains(&group.trim().to_lowercase().as_str());
        } else if is_for_clients && !line.starts_with(['#', ';']) {
            let (name, value) = line.split_once('=').unwrap_or((line, "on"));
            let name = name.split('#').next().unwrap_or_default();
            let name = name.trim().to_lowercase().replace('_', "-");
            // A bare `password` makes the client ask for one.
            if line.contains('=') || name != "password" {
                options
                    .insert(name.trim_start_matches("loose-").to_owned(), unquoted(value.trim()));
            }
        }
    }
}

/// Outside quotes, `#` begins a comment.
fn unquoted(value: &str) -> String {
    let quote = value.chars().next().filter(|first| ['"', '\''].contains(first));
    let mut characters = value.chars().skip(quote.iter().count());
    let mut text = String::new();
    while let Some(character) = characters.next().filter(|next| *next != quote.unwrap_or('#')) {
        match (character == '\\').then(|| characters.next()).flatten() {
            None => text.push(character),
            Some('n') => text.push('\n'),
            Some('t') => text.push('\t'),
            Some('s') => text.push(' '),
            Some(escaped @ ('\\' | '"' | '\'')) => text.push(escaped),
            Some(other) => text.extend(['\\', other]),
        }
    }
    if quote.is_some() { text } else { text.trim_end().to_owned() }
}

#[cfg(test)]
mod tests {
    use std::fs::{self, Permissions};

    use super::*;

    #[test]
    fn the_url_comes_before_option_files_and_those_before_the_environment() {
        let folder = tempfile::tempdir().unwrap();
        let write = |name: &str, text: &str| {
            let file = folder.path().join(name);
            fs::write(&file, text).unwrap();
            fs::set_permissions(&file, Permissions::from_mode(0o600)).unwrap();
            file
        };
        write("more.cnf", "[client]\nssl_mode = VERIFY_CA # strict\nssl-ca=ca.pem\nport=1");
        let own =
            "[client]\nuser=bob\npassword=\"a#b\\\\\"\nsocket=/run/db\nport=2\n[mysqld]\nport=3";
        let files = [write("my.conf", &format!("!includedir {}\n{own}", folder.path().display()))];
        let environment = |name: &str| (name == "MYSQL_PWD").then(|| "other".to_owned());
        let address = address_of("mysql://ann@db/shop".as_ref(), &files, &environment).unwrap();
        let names = ["host", "port", "user", "password", "sslmode", "sslrootcert"];
        assert_eq!(
            names.map(|name| address.get(name).unwrap()),
            ["db", "2", "ann", r"a#b\", "VERIFY_CA", "ca.pem"]
        );
        let address = address_of("mysql:///shop".as_ref(), &files, &environment).unwrap();
        assert_eq!(address.host(), "/run/db");
    }

    #[test]
    fn a_check_that_cannot_be_made_is_refused_only_where_tls_applies() {
        let folder = tempfile::tempdir().unwrap();
        let files = [folder.path().join("my.cnf")];
        fs::write(&files[0], "[client]\nssl-capath=/etc/ssl\nsocket=/run/db").unwrap();
        fs::set_permissions(&files[0], Permissions::from_mode(0o600)).unwrap();
        let is_taken = |url: &str| address_of(url.as_ref(), &files, &|_| None).is_ok();
        assert!(!is_taken("mysql://db/shop"));
        assert!(is_taken("mysql://db/shop?sslmode=disable"));
        assert!(is_taken("mysql:///shop"));
    }
}
