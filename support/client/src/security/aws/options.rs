/// The options of AWS's `IAMLoginModule`. With none, credentials are looked for as its SDKs do.
#[derive(Default)]
pub struct AwsOptions {
    /// It takes precedence over `role_arn`, as in AWS's library.
    pub profile: Option<String>,
    pub role_arn: Option<String>,
    pub role_session_name: Option<String>,
    pub role_external_id: Option<String>,
    /// These three are the keys with which to assume the role.
    pub role_access_key_id: Option<String>,
    pub role_secret_access_key: Option<String>,
    pub role_session_token: Option<String>,
    pub sts_region: Option<String>,
}

/// An environment variable. To AWS's tools, an empty one is not set.
pub(super) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

pub(super) fn is_variable_true(name: &str) -> bool {
    variable(name).is_some_and(|value| value.eq_ignore_ascii_case("true"))
}
