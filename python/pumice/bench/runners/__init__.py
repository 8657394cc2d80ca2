"""How each side runs a job. Importing one may register a PyTorch device, so a process imports just one."""
