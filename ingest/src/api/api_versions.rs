use linerate_wire::messages::{ApiVersionsResponse, VersionRange};
use linerate_wire::{Api, ErrorCode, RequestHeader};

use super::context::{Context, Step};

pub(super) fn handle(context: &mut Context<'_>, mut header: RequestHeader) -> Step {
    let range = |api: Api| {
        let versions = api.served_versions()?;
        Some(VersionRange { key: api as i16, min: *versions.start(), max: *versions.end() })
    };
    let apis = Api::ALL.into_iter().filter_map(range).collect();
    let mut response = ApiVersionsResponse { apis, ..Default::default() };
    if !Api::ApiVersions.is_served(header.version) {
        // Every client can read version 0, and learns from it which version to ask in.
        header.version = 0;
        response.error = ErrorCode::UNSUPPORTED_VERSION;
    }
    context.replies.push(header, &response, Vec::new());
    Step::Done
}
