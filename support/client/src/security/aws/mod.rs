//! IAM logins to Amazon MSK: finding AWS credentials, and signing with them.

mod chain;
mod keys;
mod metadata;
mod msk;
mod options;
mod profiles;
mod signature;
mod sts;

pub use chain::AwsCredentials;
pub use options::AwsOptions;
