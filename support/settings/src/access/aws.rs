//! The options of AWS's login module for MSK.

use anyhow::{Result, ensure};
use linerate_client::AwsOptions;

use super::jaas::Jaas;

pub(super) fn options(jaas: &Jaas) -> Result<AwsOptions> {
    let options = AwsOptions {
        profile: jaas.get("awsProfileName"),
        role_arn: jaas.get("awsRoleArn"),
        role_session_name: jaas.get("awsRoleSessionName"),
        role_external_id: jaas.get("awsRoleExternalId"),
        role_access_key_id: jaas.get("awsRoleAccessKeyId"),
        role_secret_access_key: jaas.get("awsRoleSecretAccessKey"),
        role_session_token: jaas.get("awsRoleSessionToken"),
        sts_region: jaas.get("awsStsRegion"),
    };
    ensure!(
        options.role_access_key_id.is_some() == options.role_secret_access_key.is_some(),
        "awsRoleAccessKeyId and awsRoleSecretAccessKey go together; give both in sasl.jaas.config, or neither"
    );
    Ok(options)
}
