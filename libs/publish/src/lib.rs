//! The publisher's side: emit, run and verify.
