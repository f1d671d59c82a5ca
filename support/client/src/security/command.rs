//! Runs a shell command that prints a secret.

use std::io::{self, Read};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use super::fetch::{BYTES_MAX, FetchError};

const TIME_LIMIT: Duration = Duration::from_secs(30);
const POLL_INTERVAL: Duration = Duration::from_millis(5);

/// `name` stands for the command in messages. Its standard error is dropped, as it may hold secrets.
pub(super) fn output_of(command: &str, name: &str) -> Result<String, FetchError> {
    let failed =
        |how: String| FetchError::lasting(format!("{name} {how}; run it by hand to see why"));
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", command]).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = shell.spawn().map_err(|error| failed(format!("did not start: {error}")))?;
    let outcome = collect(&mut child);
    // It has ended already, unless it went over a limit.
    _ = child.kill().and_then(|()| child.wait());
    match outcome {
        Ok((status, output)) if status.success() => {
            Ok(String::from_utf8_lossy(&output).into_owned())
        }
        Ok((status, _)) => Err(failed(format!("failed ({status})"))),
        Err(error) => Err(failed(format!("was stopped: {error}"))),
    }
}

/// It waits for the command and not for the pipe, which a daemon that it started may keep open.
fn collect(child: &mut Child) -> io::Result<(ExitStatus, Vec<u8>)> {
    let pipe = child.stdout.take().expect("it is piped");
    rustix::io::ioctl_fionbio(&pipe, true)?;
    let mut pipe = pipe.take(BYTES_MAX + 1);
    let mut output = Vec::new();
    let began = Instant::now();
    while began.elapsed() < TIME_LIMIT {
        let status = child.try_wait()?;
        match pipe.read_to_end(&mut output) {
            Err(error) if error.kind() != io::ErrorKind::WouldBlock => return Err(error),
            _ if pipe.limit() == 0 => return Err(io::Error::other("it printed over 1 MiB")),
            _ => {}
        }
        if let Some(status) = status {
            return Ok((status, output));
        }
        thread::sleep(POLL_INTERVAL);
    }
    Err(io::Error::other(format!("it took over {} s", TIME_LIMIT.as_secs())))
}
