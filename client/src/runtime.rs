//! All that the project uses of glommio, so that it can be replaced here alone.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

pub(crate) use glommio::net::TcpStream;
pub(crate) use glommio::timer::Timer;
use glommio::{LocalExecutorBuilder, Placement};

use crate::error::ClientError;
use crate::timers;

/// For file I/O, of which there is none. The default would not fit an 8 MiB memlock limit.
const IO_MEMORY_BYTES: usize = 64 << 10;

/// Runs `future` on this thread, with the tasks that it spawns.
pub fn block_on<T>(future: impl Future<Output = Result<T, ClientError>>) -> Result<T, ClientError> {
    let executor = LocalExecutorBuilder::new(Placement::Unbound).io_memory(IO_MEMORY_BYTES).make();
    let executor = executor.map_err(|error| ClientError::Runtime(error.to_string()))?;
    executor.run(async {
        let driver = glommio::spawn_local(timers::drive());
        let outcome = future.await;
        driver.cancel().await;
        timers::reset();
        outcome
    })
}

/// Starts a task on this thread. Dropping the handle cancels it.
pub fn spawn<T: 'static>(future: impl Future<Output = T> + 'static) -> impl Future<Output = T> {
    glommio::spawn_local(future)
}

pub(crate) async fn connect(address: SocketAddr, patience: Duration) -> io::Result<TcpStream> {
    let stream = TcpStream::connect_timeout(address, patience).await?;
    stream.set_nodelay(true)?;
    Ok(stream)
}
