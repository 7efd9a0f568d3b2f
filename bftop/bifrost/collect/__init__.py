"""Everything that reads this host. It makes raw samples and draws no conclusions."""
