use linerate_wire::messages::{ApiVersionsResponse, VersionRange};
use linerate_wire::{Api, ErrorCode, RequestHeader};

use super::context::{Context, Step};

pub(super) fn handle(context: &mut Context<'_>, mut header: RequestHeader) -> Step {
    let range = |api: Api| VersionRange {
        key: api as i16,
        min: *api.versions().start(),
        max: *api.versions().end(),
    };
    let mut response =
        ApiVersionsResponse { apis: Api::ALL.map(range).into(), ..Default::default() };
    if !Api::ApiVersions.versions().contains(&header.version) {
        // Every client can read version 0, and learns from it which version to ask in.
        header.version = 0;
        response.error = ErrorCode::UNSUPPORTED_VERSION;
    }
    context.replies.push(header, &response, Vec::new());
    Step::Done
}
