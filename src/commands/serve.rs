//! `linerate serve`.

use std::io::{self, Write};
use std::net::{SocketAddr, TcpListener, ToSocketAddrs};
use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use clap::Args;
use linerate_client::raise_open_files;
use linerate_harness::scenario::{Cores, SHARDS_MAX};
use linerate_harness::{Placement, READY, Started, file_system_of};
use linerate_ingest::{Advertised, Config, Server, ServerError};
use linerate_metrics::serve_metrics;
use linerate_results::ServerFacts;
use linerate_settings::quantity::{Size, Span};
use linerate_settings::values::{IoChoice, count};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::terminal::tell;

#[derive(Args)]
#[command(args_override_self = true)]
pub struct ServeArguments {
    /// Where the log is kept. It is made if it does not exist
    #[arg(long, value_name = "DIR")]
    data_dir: PathBuf,
    /// The first shard's address. The others take the next ports; port 0 picks free ones
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:9092", value_parser = address)]
    listen: SocketAddr,
    /// The address that clients are told to use, if it is not the one at which they arrive
    #[arg(long, value_name = "HOST[:PORT]", value_parser = advertised)]
    advertise: Option<Advertised>,
    /// Threads, each a broker with its own port and partitions
    #[arg(long, value_name = "N", default_value = "1", value_parser = count::<1, SHARDS_MAX>)]
    shards: u64,
    /// The most that the data directory may hold, like 100GB [default: no limit]
    #[arg(long, value_name = "SIZE")]
    retention: Option<Size>,
    /// How long records are kept, like 7d [default: no limit]
    #[arg(long, value_name = "TIME", value_parser = retention_time)]
    retention_time: Option<Duration>,
    /// Serve Prometheus counters over HTTP at this address
    #[arg(long, value_name = "HOST:PORT", value_parser = address)]
    metrics: Option<SocketAddr>,
    /// The cores to pin shards to, like 0,2-3
    #[arg(long, value_name = "LIST")]
    server_cores: Option<Cores>,
    /// auto, io-uring or epoll. auto is io_uring where that can be had, and otherwise epoll [default: auto]
    #[arg(
        long,
        default_value = "auto",
        ignore_case = true,
        hide_possible_values = true,
        hide_default_value = true
    )]
    io: IoChoice,
    /// For `run`: describe the storage after the ready line, and when standard input closes,
    /// stop and delete the data directory
    #[arg(long, hide = true)]
    scratch: bool,
}

fn address(text: &str) -> Result<SocketAddr, String> {
    let cure = "write it like 127.0.0.1:9092";
    let addresses = text.to_socket_addrs().map_err(|error| format!("{error}; {cure}"))?;
    addresses
        .min_by_key(SocketAddr::is_ipv6)
        .ok_or_else(|| format!("that host has no address; {cure}"))
}

fn retention_time(text: &str) -> Result<Duration, &'static str> {
    Some(text.parse::<Span>()?.0)
        .filter(|time| time.as_secs() > 0)
        .ok_or("give at least 1s, or leave it out for no limit")
}

fn advertised(text: &str) -> Result<Advertised, &'static str> {
    const CURE: &str = "write it like logs.example.com, logs.example.com:9092 or [::1]:9092";
    let (host, first_port) = match text.trim().rsplit_once(':') {
        Some((host, port)) if !port.ends_with(']') => {
            (host, Some(port.parse().ok().filter(|port| *port > 0).ok_or(CURE)?))
        }
        _ => (text.trim(), None),
    };
    let bracketed = host.strip_prefix('[').and_then(|host| host.strip_suffix(']'));
    let is_name = (1..=253).contains(&host.len())
        && host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte));
    let host = bracketed
        .filter(|ip| ip.parse::<std::net::Ipv6Addr>().is_ok())
        .or(is_name.then_some(host))
        .ok_or(CURE)?;
    Ok(Advertised { host: host.to_owned(), first_port })
}

pub fn serve(arguments: ServeArguments) -> Result<()> {
    let ServeArguments {
        data_dir,
        listen,
        advertise,
        shards,
        retention,
        retention_time,
        metrics,
        server_cores,
        io,
        scratch,
    } = arguments;
    let allowed = Cores::allowed()?;
    let cores = allowed.check("--server-cores", server_cores.as_ref())?.unwrap_or(allowed);
    let needed = 2 * Server::descriptors_reserved(shards as usize) as u64;
    let limit = raise_open_files(needed);
    ensure!(
        limit >= needed,
        "the server needs {needed} open files, and the limit is {limit}; raise it with `ulimit -n {needed}`"
    );
    // Caught from here on, so that a signal during recovery ends in an orderly stop as well.
    // A scratch server that was paused when its parent died is woken with SIGHUP.
    let mut signals = Signals::new([SIGTERM, SIGINT].into_iter().chain(scratch.then_some(SIGHUP)))?;
    let bind = |address| {
        TcpListener::bind(address).map_err(|error| {
            anyhow!("cannot listen on {address}: {error}; give --metrics another port")
        })
    };
    let scrapes = metrics.map(bind).transpose()?;
    let config = Config {
        data_dir: data_dir.clone(),
        listen,
        // A run restarts its server on the first port, and the next may be taken.
        takes_free_ports: scratch,
        advertised: advertise,
        cores: cores.for_threads(shards as usize),
        retention_bytes: retention.map(|size| size.0),
        retention_time,
        io: io.wanted(),
        report: |error| tell("error", error),
    };
    let server = Server::start(config).map_err(|error| match error {
        ServerError::Ring(why) if io == IoChoice::IoUring => anyhow!("{why}, or use --io auto"),
        other => other.into(),
    })?;

    let handle = server.handle();
    thread::spawn(move || signals.forever().for_each(|_| handle.stop()));
    let facts = ServerFacts {
        direct_io: server.has_direct_io(),
        file_system: file_system_of(&data_dir),
        cache_bytes: server.cache_bytes(),
        batch_bytes_max: server.batch_bytes_max(),
    };
    // A server is of use even if nobody reads its output.
    let _ = writeln!(io::stdout(), "{READY}{}", server.address());
    if scratch {
        let fallback = server.fallback_cause().map(str::to_owned);
        let started = Started { storage: facts, io: server.io().to_string(), fallback };
        let _ = writeln!(io::stdout(), "{}", serde_json::to_string(&started)?);
        let handle = server.handle();
        thread::spawn(move || {
            let _ = io::copy(&mut io::stdin(), &mut io::sink());
            handle.stop();
        });
    } else {
        server.recovery_notes().iter().for_each(|note| tell("warning", note));
        if let Some(cause) = server.fallback_cause() {
            tell("warning", &format_args!("serving on epoll, which may be slower: {cause}"));
        }
        if !facts.direct_io {
            let file_system = facts.file_system;
            tell(
                "warning",
                &format_args!(
                    "{file_system} refuses direct I/O, so writes go through the page cache"
                ),
            );
        }
    }
    if let Some(listener) = scrapes {
        let _ = writeln!(io::stdout(), "metrics on {}", listener.local_addr()?);
        let handle = server.handle();
        thread::spawn(move || serve_metrics(listener, || handle.metrics()));
    }
    if !listen.ip().is_loopback() {
        tell(
            "warning",
            &"there is no authentication: whoever can reach this address can read, write and delete",
        );
    }

    let ending = server.wait();
    if scratch {
        std::fs::remove_dir_all(&data_dir)?;
    }
    Ok(ending?)
}
