//! What the binary hands to each service.
