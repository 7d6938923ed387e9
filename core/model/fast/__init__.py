"""The fast engine: any network is traced, rewritten by passes, and checked against autograd."""
