"""The CPU's rows."""
