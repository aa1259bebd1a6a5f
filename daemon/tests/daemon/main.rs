//! The real binary, used as its users would, beside real servers. One test binary keeps linking short.

mod access;
mod agents;
mod cases;
mod commands;
mod cookbook;
mod demo;
mod evidence;
mod faults;
mod health;
mod http;
mod kafka;
mod manual;
mod own_catalogue;
mod postgres;
mod pull;
mod recovery;
mod redaction;
mod releases;
mod replay;
mod replicas;
mod senders;
mod sql;
mod state;
mod support;
mod web;
