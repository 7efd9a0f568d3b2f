"""Work Queue, Makeflow and TaskVine logs."""
