"""Job-lifecycle latencies from Run:ai scale tests."""
