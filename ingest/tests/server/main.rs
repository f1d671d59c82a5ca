mod connections;
mod groups;
mod peer;
mod requests;
