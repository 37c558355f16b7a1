"""Each module has `run(report)`, which times its cases and prints their tables."""
