"""Opening logs, keeping their pace, and seeking in them. Knows no kind of log by name."""
