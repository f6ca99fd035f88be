//! Kafka and the local log, and the runtime that drives a machine on either.
