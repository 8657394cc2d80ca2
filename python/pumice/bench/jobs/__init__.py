"""The workloads' models and data, as plain PyTorch."""
