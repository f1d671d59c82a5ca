//! The options of AWS's login module for MSK.

use anyhow::{Result, ensure};
use linerate_client::AwsOptions;

use super::jaas::Jaas;

pub(super) fn options(jaas: &Jaas) -> Result<AwsOptions> {
    let mut options = AwsOptions::default();
    options.profile = jaas.get("awsProfileName");
    options.role_arn = jaas.get("awsRoleArn");
    options.role_session_name = jaas.get("awsRoleSessionName");
    options.role_external_id = jaas.get("awsRoleExternalId");
    options.role_access_key_id = jaas.get("awsRoleAccessKeyId");
    options.role_secret_access_key = jaas.get("awsRoleSecretAccessKey");
    options.role_session_token = jaas.get("awsRoleSessionToken");
    options.sts_region = jaas.get("awsStsRegion");
    ensure!(
        options.role_access_key_id.is_some() == options.role_secret_access_key.is_some(),
        "awsRoleAccessKeyId and awsRoleSecretAccessKey go together; give both in sasl.jaas.config, or neither"
    );
    Ok(options)
}
