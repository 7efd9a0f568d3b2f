"""Every way of reporting, other than the full screen."""
