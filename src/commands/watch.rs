//! `linerate watch`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use linerate_harness::scenario::Slo;
use linerate_harness::{Watch, withdraw_result};
use linerate_results::Verdict;
use linerate_settings::quantity::Span;
use linerate_settings::{ClusterKeys, values};

use crate::terminal::Terminal;

#[derive(Args)]
#[command(args_override_self = true)]
pub struct WatchArguments {
    /// The consumer groups to follow. It never joins them
    #[arg(long, value_name = "GROUP,...", value_parser = values::groups)]
    group: String,
    /// Only these topics [default: all that a group reads]
    #[arg(long, value_name = "NAME,...", value_parser = values::topics)]
    topic: Option<String>,
    /// How long to watch, like 1min [default: until Ctrl-C or SIGTERM]
    #[arg(long, value_name = "TIME", value_parser = values::duration)]
    duration: Option<Span>,
    /// Fail unless these goals are met, like lag=5s,group-rate=97%
    #[arg(long, value_name = "GOALS")]
    slo: Option<Slo>,
    /// Pass even if records expire before a group has committed them
    #[arg(long)]
    allow_expired: bool,
    /// Serve Prometheus metrics here while it runs, like 127.0.0.1:9464
    #[arg(long, value_name = "HOST:PORT")]
    metrics: Option<String>,
    /// What the result is called
    #[arg(long, default_value = "watch")]
    name: String,
    /// Where result.json and report.html go [default: runs/TIME-NAME]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    cluster: ClusterKeys,
}

pub fn watch(arguments: WatchArguments) -> Result<Verdict> {
    let WatchArguments { group, topic, duration, slo, allow_expired, metrics, name, out, cluster } =
        arguments;
    out.as_deref().map(withdraw_result).transpose()?;
    let names = |list: &str| Vec::from_iter(list.split(',').map(str::to_owned));
    let mut words = cluster.words();
    let (cluster, ()) = cluster.resolve()?;
    let goals = slo.as_ref().map(ToString::to_string);
    let own = [
        ("group", Some(group.clone())),
        ("topic", topic.clone()),
        ("duration", duration.map(|span| format!("{}s", span.0.as_secs_f64()))),
        ("slo", goals),
    ];
    words.extend(
        own.into_iter().filter_map(|(flag, value)| {
            Some(format!("--{flag}={}", shlex::try_quote(&value?).ok()?))
        }),
    );
    words.extend(allow_expired.then(|| "--allow-expired".to_owned()));
    let watch = Watch {
        cluster,
        groups: names(&group),
        topics: topic.as_deref().map(names).unwrap_or_default(),
        duration: duration.map(|span| span.0),
        slo,
        allows_expired: allow_expired,
        metrics,
        name,
        out,
        command: format!("linerate watch {}", words.join(" ")),
    };
    watch.run(&Terminal)
}
