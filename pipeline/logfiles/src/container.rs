//! A line of a container's log, as Kubernetes' runtimes write it.
//!
//! ```text
//! 2026-01-13T06:10:59.123456789Z stdout P the first piece of a long message
//! 2026-01-13T06:10:59.123456999Z stdout F and its last
//! ```

const TIME_BYTES_MIN: usize = "2026-01-13T06:10:59Z".len();
const TIME_BYTES_MAX: usize = "2026-01-13T06:10:59.123456789+00:00".len();

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ContainerLine<'a> {
    pub time: &'a [u8],
    pub is_stderr: bool,
    /// The next line of its stream goes on with the same message.
    pub is_partial: bool,
    pub text: &'a [u8],
}

impl<'a> ContainerLine<'a> {
    pub fn parse(line: &'a [u8]) -> Option<Self> {
        let mut words = line.splitn(4, |byte| *byte == b' ');
        let time = words.next().filter(|time| {
            (TIME_BYTES_MIN..=TIME_BYTES_MAX).contains(&time.len())
                && matches!(time, [b'0'..=b'9', _, _, _, b'-', _, _, b'-', _, _, b'T', ..])
        })?;
        let is_stderr = match words.next()? {
            b"stdout" => false,
            b"stderr" => true,
            _ => return None,
        };
        // More tags may follow the first, after colons.
        let is_partial = match words.next()? {
            [b'F'] | [b'F', b':', ..] => false,
            [b'P'] | [b'P', b':', ..] => true,
            _ => return None,
        };
        Some(Self { time, is_stderr, is_partial, text: words.next().unwrap_or_default() })
    }
}

/// Which of a container's two streams are in the middle of a message.
#[derive(Default)]
pub(crate) struct OpenStreams {
    stdout: bool,
    stderr: bool,
}

impl OpenStreams {
    pub(crate) fn take(&mut self, line: &[u8]) {
        match ContainerLine::parse(line) {
            Some(line) if line.is_stderr => self.stderr = line.is_partial,
            Some(line) => self.stdout = line.is_partial,
            None => {}
        }
    }

    pub(crate) fn any(&self) -> bool {
        self.stdout || self.stderr
    }
}
