"""What `pumice tune` does: find the products that a program uses, and the fastest kernel for each."""
