//! The records of every public topic, and their Avro codec.
