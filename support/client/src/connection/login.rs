//! The SASL exchange on a new connection.

use linerate_wire::messages::{SaslAuthenticateRequest, SaslHandshakeRequest};

use super::pipeline::Connection;
use super::reply::Reply;
use super::session::check_offer;
use crate::error::ClientError;
use crate::security::Sasl;

impl Connection {
    pub(crate) async fn log_in(&mut self, sasl: &Sasl) -> Result<(), ClientError> {
        let broker = self.shared_broker();
        let mechanism = sasl.mechanism();
        let denied = |reason| broker.denied(reason);
        let mut reply = Reply::default();
        let offer = self.call(&SaslHandshakeRequest { mechanism }, &mut reply).await?;
        check_offer(mechanism, &offer).map_err(denied)?;
        let mut exchange = sasl.begin(&broker.host).map_err(denied)?;
        let mut next = exchange.step(None).map_err(denied)?;
        while let Some(message) = next {
            let request = SaslAuthenticateRequest { token: &message.token };
            let answer = self.call(&request, &mut reply).await?;
            next = self.session.take_answer(&mut exchange, &answer).map_err(denied)?;
        }
        Ok(())
    }
}
