"""The JIT policy, the thread pool, and the errors and warnings that every layer shares."""
