//! Every decision: run assembly, limits, SLA, deadlines and refresh rules.
