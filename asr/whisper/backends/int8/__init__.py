"""The int8 arithmetic that Whisper uses on x86 processors.

numba recompiles a cached kernel only when the file that defines it changes. So after a change to `vector`, `tile` or
`products`, also change the files with kernels that use it, in the same commit, or stale machine code will be run.

The kernels address memory in bytes: a float32 is 4, a vector of 16 floats is 64, and a block of 64 floats is 256.
"""
