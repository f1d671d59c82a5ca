mod bad_peers;
mod connections;
mod groups;
mod peer;
mod requests;
