"""Reports computed from imported access logs."""
