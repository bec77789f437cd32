"""Detection of tables that hold private data about identified people."""
