"""Sends what a script asks of CUDA to Pumice.

Only the functions that name a device are wrapped. A `TorchFunctionMode` would see more, but it would slow
every operation, reach one thread only, and turn off PyTorch's fast paths.
"""
