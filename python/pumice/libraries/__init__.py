"""Teaches the device to libraries that know devices only by name. `pumice.patches` lists the parts.

The rule is PyTorch's own: an index, or no choice at all, means the accelerator, and that is now Pumice.
"""
