//! Completes a URL as libpq does: from a service file, the environment, and files in the home folder.

use std::io::Result;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use ini::{Ini, ParseOption};

use super::address::{Address, Environment};
use super::trust::TlsMode;
use crate::error::refusal;

pub(super) const PORT: u16 = 5432;
/// Where the usual packages keep the server's socket.
const SOCKET_FOLDER: &str = "/var/run/postgresql";
/// Each parameter with its variable.
const PARAMETERS: [(&str, &str); 17] = [
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("passfile", "PGPASSFILE"),
    ("service", "PGSERVICE"),
    ("options", "PGOPTIONS"),
    ("application_name", "PGAPPNAME"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
];
/// Demands that the driver cannot meet, each with the values that ask for nothing. Ignoring one would
/// give a weaker connection than was asked for.
const UNSUPPORTED: [(&str, &str, &[&str]); 7] = [
    ("require_auth", "PGREQUIREAUTH", &[]),
    ("requirepeer", "PGREQUIREPEER", &[]),
    ("sslcrl", "PGSSLCRL", &[]),
    ("sslcrldir", "PGSSLCRLDIR", &[]),
    ("sslcertmode", "PGSSLCERTMODE", &["allow"]),
    ("gssencmode", "PGGSSENCMODE", &["disable", "prefer"]),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION", &["TLSv1", "TLSv1.1", "TLSv1.2"]),
];

pub(super) fn address_of(url: &Path, environment: Environment<'_>) -> Result<Address> {
    let variables =
        || PARAMETERS.into_iter().chain(UNSUPPORTED.map(|(name, variable, _)| (name, variable)));
    let mut address = Address::parse(url, &Vec::from_iter(variables().map(|(name, _)| name)))?;
    let in_home = |name: &str| environment("HOME").map(|home| Path::new(&home).join(name));
    if let Some(service) = address.get("service").map(str::to_owned).or(environment("PGSERVICE")) {
        let own = environment("PGSERVICEFILE").map(PathBuf::from).or(in_home(".pg_service.conf"));
        let shared = environment("PGSYSCONFDIR").unwrap_or("/etc/postgresql-common".to_owned());
        let files = own.into_iter().chain([Path::new(&shared).join("pg_service.conf")]);
        add_service(&mut address, &service, files)?;
    }
    variables().for_each(|(name, variable)| address.or(name, environment(variable)));
    address.or(
        "sslmode",
        environment("PGREQUIRESSL").filter(|on| on == "1").map(|_| "require".into()),
    );
    for (name, variable, harmless) in UNSUPPORTED {
        if address.get(name).is_some_and(|value| !harmless.contains(&value)) {
            return Err(refusal(
                format!("{name} or {variable} asks for a check that linerate cannot make"),
                "leave it out, and use sslmode=verify-full",
            ));
        }
    }
    address.or("host", address.get("hostaddr").map(str::to_owned));
    let socket = format!("{SOCKET_FOLDER}/.s.PGSQL.{}", address.port(PORT)?);
    address.or("host", Path::new(&socket).exists().then(|| SOCKET_FOLDER.to_owned()));
    address.or("user", environment("USER"));

    let existing = |name| Some(in_home(name).filter(|path| path.exists())?.to_str()?.to_owned());
    if TlsMode::of(&address)? >= TlsMode::Require {
        address.or("sslrootcert", existing(".postgresql/root.crt"));
    }
    // libpq checks that list whenever it checks against an authority's file.
    if let Some(list) = existing(".postgresql/root.crl")
        && address.get("sslrootcert").is_some_and(|authority| authority != "system")
        && TlsMode::can_apply_to(&address)?
    {
        return Err(refusal(
            format!("{list} asks for a check that linerate cannot make"),
            "move it away, or run linerate with another HOME",
        ));
    }
    address.or("sslcert", existing(".postgresql/postgresql.crt"));
    if address.get("sslcert").is_some() {
        address.or("sslkey", existing(".postgresql/postgresql.key"));
    }
    let file = address.get("passfile").map(PathBuf::from).or(in_home(".pgpass"));
    address.or("password", file.and_then(|file| stored_password(&file, &address)));
    Ok(address)
}

fn add_service(
    address: &mut Address,
    name: &str,
    files: impl Iterator<Item = PathBuf>,
) -> Result<()> {
    let plain =
        || ParseOption { enabled_quote: false, enabled_escape: false, ..Default::default() };
    for services in files.filter_map(|file| Ini::load_from_file_opt(file, plain()).ok()) {
        if let Some(service) = services.section(Some(name)) {
            service.iter().for_each(|(key, value)| address.or(key, Some(value.to_owned())));
            return Ok(());
        }
    }
    Err(refusal(format!("there is no service `{name}`"), "define it in ~/.pg_service.conf"))
}

/// From the first line of `host:port:database:user:password` that fits. A file that others may read
/// is not used.
fn stored_password(file: &Path, address: &Address) -> Option<String> {
    file.metadata().ok().filter(|metadata| metadata.permissions().mode() & 0o077 == 0)?;
    let user = address.get("user").unwrap_or_default();
    let host = Some(address.host()).filter(|host| *host != SOCKET_FOLDER).unwrap_or("localhost");
    let port = address.port(PORT).ok()?.to_string();
    let wanted = [host, &port, address.get("dbname").unwrap_or(user), user];
    let text = std::fs::read_to_string(file).ok()?;
    let mut lines = text.lines().filter(|line| !line.starts_with('#')).map(fields_of);
    let line = lines.find(|fields| {
        fields.iter().zip(wanted).all(|(field, wanted)| field == "*" || field == wanted)
            && fields.len() > wanted.len()
    })?;
    line.into_iter().nth(wanted.len())
}

fn fields_of(line: &str) -> Vec<String> {
    let mut fields = Vec::new();
    let mut field = String::new();
    let mut characters = line.chars();
    while let Some(character) = characters.next() {
        match character {
            ':' => fields.push(std::mem::take(&mut field)),
            '\\' => field.push(characters.next().unwrap_or('\\')),
            other => field.push(other),
        }
    }
    fields.push(field);
    fields
}

#[cfg(test)]
mod tests {
    use std::fs::{self, Permissions};

    use super::*;

    fn resolve(url: &str, home: &Path, variables: &[(&str, &str)]) -> Result<Address> {
        let home = [("HOME", home.to_str().unwrap())];
        address_of(url.as_ref(), &|name| {
            let found = variables.iter().chain(&home).find(|(own, _)| *own == name);
            found.map(|(_, value)| (*value).to_owned())
        })
    }

    #[test]
    fn the_url_comes_before_a_service_and_that_before_the_environment() {
        let home = tempfile::tempdir().unwrap();
        let services = "[other]\nport=1\n[shop]\nhost=service\nport=6000\n";
        fs::write(home.path().join(".pg_service.conf"), services).unwrap();
        let variables = [
            ("PGSERVICE", "shop"),
            ("PGHOST", "far"),
            ("PGPORT", "7000"),
            ("PGSSLMODE", "require"),
        ];
        let address = resolve("postgres://db", home.path(), &variables).unwrap();
        let found = ["host", "port", "sslmode"].map(|name| address.get(name).unwrap());
        assert_eq!(found, ["db", "6000", "require"]);
        assert!(resolve("postgres://db?service=gone", home.path(), &[]).is_err());
    }

    #[test]
    fn a_check_that_cannot_be_made_is_refused() {
        let home = tempfile::tempdir().unwrap();
        let is_taken = |variable| resolve("postgres://db", home.path(), &[variable]).is_ok();
        assert!(is_taken(("PGGSSENCMODE", "disable")));
        assert!(!is_taken(("PGGSSENCMODE", "require")));
        assert!(!is_taken(("PGREQUIREAUTH", "scram-sha-256")));
    }

    #[test]
    fn the_authority_in_the_home_folder_applies_once_tls_is_required() {
        let home = tempfile::tempdir().unwrap();
        fs::create_dir(home.path().join(".postgresql")).unwrap();
        fs::write(home.path().join(".postgresql/root.crt"), "").unwrap();
        let has_authority =
            |url| resolve(url, home.path(), &[]).unwrap().get("sslrootcert").is_some();
        assert!(has_authority("postgres://db?sslmode=require"));
        assert!(!has_authority("postgres://db"));
    }

    #[test]
    fn a_list_of_revoked_certificates_is_refused_where_it_would_be_checked() {
        let home = tempfile::tempdir().unwrap();
        fs::create_dir(home.path().join(".postgresql")).unwrap();
        for name in ["root.crt", "root.crl"] {
            fs::write(home.path().join(".postgresql").join(name), "").unwrap();
        }
        let is_taken = |url| resolve(url, home.path(), &[]).is_ok();
        assert!(!is_taken("postgres://db?sslmode=verify-full"));
        assert!(is_taken("postgres://db?sslmode=verify-full&host=/run/db"));
        assert!(is_taken("postgres://db"));
    }

    #[test]
    fn a_stored_password_goes_only_to_its_own_server() {
        let home = tempfile::tempdir().unwrap();
        let file = home.path().join(".pgpass");
        fs::write(&file, "db:5432:shop\ndb:5432:*:ann:a\\:b\\\\\ndb:*:*:*:second\n").unwrap();
        let password =
            |url| resolve(url, home.path(), &[]).unwrap().get("password").map(str::to_owned);
        fs::set_permissions(&file, Permissions::from_mode(0o600)).unwrap();
        assert_eq!(password("postgres://ann@db/shop").unwrap(), r"a:b\");
        assert_eq!(password("postgres://ann@db:1/shop").unwrap(), "second");
        assert_eq!(password("postgres://ann@far/shop"), None);
        fs::set_permissions(&file, Permissions::from_mode(0o644)).unwrap();
        assert_eq!(password("postgres://ann@db/shop"), None);
    }
}
