"""The benchmark behind `pumice bench`. docs/benchmark.md gives the method.

Only `jobs`, `runners` and `tasks` import PyTorch, and the command loads those in child processes alone.
"""
