//! Takes events over HTTP and from log files, and forwards them from a durable spool.
