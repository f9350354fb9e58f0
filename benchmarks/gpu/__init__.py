"""The GPU's rows. CuPy holds the data, and every contestant works on the same buffers and the default stream."""
