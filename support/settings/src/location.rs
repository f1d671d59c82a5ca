//! Tells a URL from a path, and shows it without its secrets.

use std::path::Path;

pub fn scheme_of(location: &Path) -> Option<&str> {
    let (scheme, _) = location.to_str()?.split_once("://")?;
    Some(scheme)
}

pub fn is_url(location: &Path) -> bool {
    scheme_of(location).is_some()
}

/// A path as it is, or a URL without its user, password and parameters. The URL need not be valid,
/// since a password with a stray `/` or `@` must not show either.
pub fn without_credentials(location: &Path) -> String {
    let text = location.to_string_lossy();
    let Some((scheme, rest)) = text.split_once("://") else { return text.into_owned() };
    let has_password = rest.rsplit_once('@').is_some_and(|(login, _)| login.contains(':'));
    match scheme.to_ascii_lowercase().as_str() {
        // There `@` and `?` are ordinary characters of a path.
        "hdfs" => return text.into_owned(),
        "s3" | "s3a" if !has_password => return text.into_owned(),
        _ => {}
    }
    let before_password =
        rest.to_ascii_lowercase().find("password=").map_or(rest, |at| &rest[..at]);
    let place = before_password.rsplit('@').next().and_then(|place| place.split('?').next());
    // Without its host, a login looks like a host and a port.
    let has_port_or_none = |place: &&str| {
        let host =
            place.split('/').next().and_then(|host| host.rsplit(']').next()).unwrap_or_default();
        host.split_once(':').is_none_or(|(_, port)| port.parse::<u16>().is_ok())
    };
    format!("{scheme}://{}", place.filter(has_port_or_none).unwrap_or("..."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_password_shows_however_it_was_typed() {
        for (typed, shown) in [
            ("postgres://ann:secret@db:5432/logs?sslmode=require", "postgres://db:5432/logs"),
            ("postgres://ann:se/cr?e@t#@db/logs", "postgres://db/logs"),
            ("mysql://db/logs?user=ann&Password=se@cret", "mysql://db/logs"),
            ("jdbc:postgresql://db/logs?password=secret", "jdbc:postgresql://db/logs"),
            ("postgres://ann:secret/logs", "postgres://..."),
            ("postgres://[::1]:5432/logs", "postgres://[::1]:5432/logs"),
            ("s3://key:se/cret@lake/logs", "s3://lake/logs"),
            ("s3://lake/ann@home?", "s3://lake/ann@home?"),
            ("lake/ann:a@b", "lake/ann:a@b"),
        ] {
            assert_eq!(without_credentials(typed.as_ref()), shown);
        }
    }
}
