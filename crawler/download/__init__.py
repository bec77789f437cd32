"""HTTP transfers and name resolution."""
