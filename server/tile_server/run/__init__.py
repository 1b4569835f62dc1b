"""Running and compiling a kernel: the job that does it, and the client that starts the job."""
