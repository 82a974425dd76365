"""The benchmark's rows, and the workloads that it runs, each in a process of its own."""
