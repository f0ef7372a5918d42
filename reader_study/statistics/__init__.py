"""Multi-reader, multi-case statistics. The formulas are set out in docs/methods.md."""
