"""The parts of `pumice setup` and `pumice devices --report`. None of them needs PyTorch."""
