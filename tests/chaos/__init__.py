"""Seeded faults under steady load, on three real brokers, checked against a ledger kept outside the system."""
