"""Times our kernels beside the peers that are installed."""
