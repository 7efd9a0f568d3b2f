"""Job traces in the Standard Workload Format, and in the OWF of OAR."""
