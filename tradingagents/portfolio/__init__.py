"""The paper account: its ledger, broker, limits and summary."""
