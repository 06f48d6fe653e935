"""A batched Whisper engine: on torch, or on int8 kernels that need only numpy."""
