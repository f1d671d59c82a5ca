mod connections;
mod peer;
mod requests;
