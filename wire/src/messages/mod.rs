//! Requests and responses, for the versions in [`Api::versions`].

mod api_versions;
mod fetch;
mod list_offsets;
mod metadata;
mod produce;
mod topics;

pub use api_versions::*;
pub use fetch::*;
pub use list_offsets::*;
pub use metadata::*;
pub use produce::*;
pub use topics::*;

use crate::api::{Api, Request};

macro_rules! requests {
    ($($api:ident: $request:ident -> $response:ty,)*) => {$(
        impl<'a> Request<'a> for $request<'a> {
            const API: Api = Api::$api;
            type Response<'r> = $response;
        }
    )*};
}

requests! {
    ApiVersions: ApiVersionsRequest -> ApiVersionsResponse,
    CreateTopics: CreateTopicsRequest -> CreateTopicsResponse<'r>,
    DeleteTopics: DeleteTopicsRequest -> DeleteTopicsResponse<'r>,
    Fetch: FetchRequest -> FetchResponse<'r>,
    ListOffsets: ListOffsetsRequest -> ListOffsetsResponse<'r>,
    Metadata: MetadataRequest -> MetadataResponse<'r>,
    Produce: ProduceRequest -> ProduceResponse<'r>,
}
