"""The benchmark behind `pumice bench`. docs/benchmark.md gives the method.

Only `jobs`, `runners`, `tasks` and the modules that those use import PyTorch, and the command loads them in
child processes alone.
"""
