"""Real events: what a store keeps for their replay, and fetching and importing one."""
