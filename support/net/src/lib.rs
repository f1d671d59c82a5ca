//! What the kernel knows of a TCP connection and of a network interface, where no crate has a safe
//! call for it.

#![allow(unsafe_code)]

mod ethtool;
mod tcp_info;

pub use ethtool::{Offload, is_offloaded, link_megabits};
pub use tcp_info::{TcpInfo, tcp_info};
