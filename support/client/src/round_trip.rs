use std::time::{Duration, Instant};

use linerate_wire::messages::ApiVersionsRequest;

use crate::connection::{Connection, Reply};
use crate::error::ClientError;
use crate::route::Route;

const TRIES: usize = 5;

impl Route {
    /// The shortest of a few round trips to the first leader, using the cheapest request.
    pub async fn round_trip(&self) -> Result<Duration, ClientError> {
        let mut connection = Connection::open(&self.leaders()[0]).await?;
        let mut reply = Reply::default();
        let mut least = Duration::MAX;
        for _ in 0..TRIES {
            let asked = Instant::now();
            connection.call(&ApiVersionsRequest::default(), &mut reply).await?;
            least = least.min(asked.elapsed());
        }
        Ok(least)
    }
}
