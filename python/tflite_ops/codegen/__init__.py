"""From the definitions of ops to C++."""
