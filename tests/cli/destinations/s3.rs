//! Exports to a mock of S3 on loopback, which answers some requests with errors. All keys are made up.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Output;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use super::*;
use crate::support::assert_refusal;

/// As a fault's status: the request takes effect, and its reply is lost.
const NO_REPLY: u16 = 0;
const MODIFIED: &str = "Tue, 13 Jan 2026 06:00:00 GMT";

struct Request {
    method: String,
    /// Without the bucket.
    key: String,
    query: BTreeMap<String, String>,
    headers: BTreeMap<String, String>,
    body: Vec<u8>,
}

/// Gives the status and the code of an error, for a request that is to fail.
type Fault = Box<dyn FnMut(&Request) -> Option<(u16, &'static str)> + Send>;

struct Bucket {
    objects: BTreeMap<String, Vec<u8>>,
    fault: Fault,
}

fn error(status: u16, code: &str) -> (u16, Vec<u8>) {
    (status, format!("<Error><Code>{code}</Code><Message>No.</Message></Error>").into())
}

impl Bucket {
    fn answer(&mut self, request: Request) -> (u16, Vec<u8>) {
        match (self.fault)(&request) {
            Some((NO_REPLY, _)) => (NO_REPLY, self.apply(request).1),
            Some((status, code)) => error(status, code),
            None => self.apply(request),
        }
    }

    fn apply(&mut self, request: Request) -> (u16, Vec<u8>) {
        let source =
            request.headers.get("x-amz-copy-source").map(|path| path.replacen("lake/", "", 1));
        let found = self.objects.get(source.as_ref().unwrap_or(&request.key)).cloned();
        match (request.method.as_str(), found) {
            ("GET", _) if request.query.contains_key("list-type") => {
                (200, self.list(&request.query).into())
            }
            ("PUT", Some(_)) if request.headers.contains_key("if-none-match") => {
                error(412, "PreconditionFailed")
            }
            ("PUT", found) if source.is_none() || found.is_some() => {
                self.objects.insert(request.key, source.and(found).unwrap_or(request.body));
                (200, Vec::new())
            }
            ("DELETE", _) => {
                self.objects.remove(&request.key);
                (200, Vec::new())
            }
            (_, Some(contents)) => (200, contents),
            (_, None) => error(404, "NoSuchKey"),
        }
    }

    fn list(&self, query: &BTreeMap<String, String>) -> String {
        let prefix = &query["prefix"];
        let keys = self
            .objects
            .keys()
            .filter(|key| query.get("start-after").is_none_or(|start| *key > start));
        let entries = keys.filter_map(|key| {
            Some(match key.strip_prefix(prefix)?.split_once('/') {
                Some((folder, _)) => format!("<CommonPrefixes><Prefix>{prefix}{folder}/</Prefix></CommonPrefixes>"),
                None => format!(
                    "<Contents><Key>{key}</Key><Size>1</Size><LastModified>2026-01-13T06:00:00Z</LastModified></Contents>"
                ),
            })
        });
        let entries = std::collections::BTreeSet::from_iter(entries);
        format!("<ListBucketResult>{}</ListBucketResult>", String::from_iter(entries))
    }
}

fn exchange(client: TcpStream, bucket: &Mutex<Bucket>) -> io::Result<()> {
    let mut client = BufReader::new(client);
    let mut lines =
        client.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let first = lines.next().ok_or(io::ErrorKind::UnexpectedEof)?.replace("%2F", "/");
    let pair = |(name, value): (&str, &str)| (name.to_lowercase(), value.to_owned());
    let headers = BTreeMap::from_iter(lines.filter_map(|line| line.split_once(": ").map(pair)));
    let words = Vec::from_iter(first.split(' '));
    let (path, query) = words[1].split_once('?').unwrap_or((words[1], ""));
    let mut body =
        vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
    client.read_exact(&mut body)?;
    let (status, body) = bucket.lock().unwrap().answer(Request {
        method: words[0].to_owned(),
        key: path.replacen("/lake/", "", 1),
        query: query.split('&').filter_map(|each| each.split_once('=').map(pair)).collect(),
        headers,
        body,
    });
    if status == NO_REPLY {
        // This makes closing it a reset.
        return Ok(rustix::net::sockopt::set_socket_linger(
            client.get_ref(),
            Some(Duration::ZERO),
        )?);
    }
    let head = format!(
        "HTTP/1.1 {status} X\r\nconnection: close\r\netag: \"1\"\r\nlast-modified: {MODIFIED}\r\ncontent-length: {}\r\n\r\n",
        body.len()
    );
    client
        .get_mut()
        .write_all(&[head.as_bytes(), if words[0] == "HEAD" { &[] } else { &body }].concat())
}

struct Lake {
    sandbox: Sandbox,
    bucket: Arc<Mutex<Bucket>>,
    url: String,
}

impl Lake {
    /// The default profile has its endpoint and its keys.
    fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let bucket =
            Arc::new(Mutex::new(Bucket { objects: BTreeMap::new(), fault: Box::new(|_| None) }));
        let shared = Arc::clone(&bucket);
        thread::spawn(move || {
            listener.incoming().flatten().for_each(|client| _ = exchange(client, &shared))
        });
        let sandbox = Sandbox::new();
        sandbox.write("in.json", records(0..3));
        sandbox.write("config", format!("[default]\nendpoint_url = {url}"));
        sandbox.write(
            "credentials",
            "[default]\naws_access_key_id = OLD\naws_secret_access_key = s3cr3t",
        );
        Self { sandbox, bucket, url }
    }

    fn fail(&self, fault: impl FnMut(&Request) -> Option<(u16, &'static str)> + Send + 'static) {
        self.bucket.lock().unwrap().fault = Box::new(fault);
    }

    fn export(&self, flags: &str, variables: &[(&str, &str)]) -> Output {
        let mut command = self
            .sandbox
            .command(&format!("export --input in.json --to s3://lake/certificates {flags}"));
        command.env_clear().envs([
            ("AWS_EC2_METADATA_DISABLED", "true"),
            ("AWS_CONFIG_FILE", "config"),
            ("AWS_SHARED_CREDENTIALS_FILE", "credentials"),
            // If the endpoint were ever ignored, requests for Amazon would end here too.
            ("AWS_PROXY_URL", &self.url),
            ("AWS_PROXY_EXCLUDES", "127.0.0.1"),
        ]);
        command.envs(variables.iter().copied());
        self.sandbox.spawn_command(command).finish()
    }

    #[track_caller]
    fn assert_exports(&self, flags: &str, variables: &[(&str, &str)]) -> String {
        let output = self.export(flags, variables);
        assert!(output.status.success() && self.keys_with(".parquet") > 0, "{output:?}");
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    }

    fn keys_with(&self, part: &str) -> usize {
        self.bucket.lock().unwrap().objects.keys().filter(|key| key.contains(part)).count()
    }
}

fn is_first_commit(request: &Request) -> bool {
    request.method == "PUT" && request.key.ends_with("_commits/00000000000000000002.json")
}

#[test]
fn an_error_that_passes_is_tried_again_in_place() {
    for fault in [
        (409, "ConditionalRequestConflict"),
        (400, "RequestTimeout"),
        (503, "SlowDown"),
        (NO_REPLY, ""),
    ] {
        let lake = Lake::new();
        let mut left = Some(fault);
        lake.fail(move |request| left.take_if(|_| is_first_commit(request)));
        let said = lake.assert_exports("", &[]);
        assert!(said.contains("3 written") && !said.contains("warning"), "{said}");
        assert_eq!(lake.keys_with(".parquet"), 1);
    }
}

#[test]
fn one_that_lasts_is_an_outage_whatever_the_path_says() {
    let lake = Lake::new();
    lake.fail(|request| is_first_commit(request).then_some((409, "ConditionalRequestConflict")));
    let output = lake.export("--timeout 1ms", &[]);
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(2) && said.contains("trying again"), "{said}");
    assert!(!said.contains("another export") && !said.contains("SSL_CERT_FILE"), "{said}");
}

#[test]
fn a_refused_delete_ends_it_at_once() {
    let lake = Lake::new();
    lake.fail(|request| (request.method == "DELETE").then_some((403, "AccessDenied")));
    assert_refusal(&lake.export("", &[]), "AccessDenied", "put and delete");
}

#[test]
fn keys_that_have_expired_are_read_again_from_their_file() {
    let lake = Lake::new();
    let file = lake.sandbox.path("credentials");
    lake.fail(move |request| {
        (is_first_commit(request) && request.headers["authorization"].contains("=OLD/")).then(
            || {
                std::fs::write(
                    &file,
                    "[default]\naws_access_key_id = NEW\naws_secret_access_key = s3cr3t",
                )
                .unwrap();
                (400, "ExpiredToken")
            },
        )
    });
    assert!(!lake.assert_exports("", &[]).contains("warning"));
}

#[test]
fn a_commit_lists_no_names_that_were_deleted() {
    let lake = Lake::new();
    let mut has_staged = false;
    lake.fail(move |request| {
        has_staged |= request.key.ends_with(".parquet.staged");
        let is_whole =
            request.query.contains_key("list-type") && !request.query.contains_key("start-after");
        (has_staged && is_whole).then_some((403, "TooManyDeleteMarkers"))
    });
    lake.assert_exports("", &[]);
    assert_eq!(lake.keys_with("_commits/"), 1);
}

#[test]
fn the_endpoint_may_be_in_a_services_section() {
    let lake = Lake::new();
    let services = format!("sts =\n  endpoint_url = wrong\ns3 =\n  endpoint_url = {}", lake.url);
    lake.sandbox.write("config", format!("[default]\nservices = own\n[services own]\n{services}"));
    lake.assert_exports("", &[]);
}

#[test]
fn keys_in_the_environment_need_no_readable_file() {
    let lake = Lake::new();
    let keys = [("AWS_ACCESS_KEY_ID", "ENV"), ("AWS_SECRET_ACCESS_KEY", "s3cr3t")];
    let place = [("AWS_CONFIG_FILE", "."), ("AWS_ENDPOINT_URL", &lake.url)];
    assert_refusal(&lake.export("", &place), "cannot be read", "AWS_PROFILE");
    lake.assert_exports("", &[keys, place].concat());
}

#[test]
fn rejected_records_can_be_retried_and_an_emptied_table_is_refused() {
    let lake = Lake::new();
    lake.sandbox.write("in.json", records(0..3) + "n=3\n");
    assert_eq!(lake.export("", &[]).status.code(), Some(1));
    for (_, lines) in
        lake.bucket.lock().unwrap().objects.iter_mut().filter(|(key, _)| key.ends_with(".jsonl"))
    {
        *lines = String::from_utf8_lossy(lines).replace("n=3", "{}").into();
    }
    assert!(lake.assert_exports("--retry-rejected", &[]).contains("4 read, 4 written, 0 rejected"));
    assert_eq!([lake.keys_with(".parquet"), lake.keys_with(".jsonl")], [2, 0]);
    lake.bucket.lock().unwrap().objects.retain(|key, _| !key.ends_with(".parquet"));
    assert_refusal(&lake.export("", &[]), "no Parquet file", "--allow-missing-rows");
}
