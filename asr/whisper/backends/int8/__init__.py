"""The int8 arithmetic that Whisper uses on x86 processors.

numba compiles a cached kernel again only when its own file changes. After a change to `vector`, `tile` or `products`,
change the files that build on it too, in the same commit.
"""
