"""What `DistributedDataParallel.register_comm_hook` takes."""
