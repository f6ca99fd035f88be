//! Readers of outside formats: the one place for defaults and validation.
