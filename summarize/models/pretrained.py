"""The names of the pretrained sentence encoders, and of their shipped adapters."""

ENGLISH_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
ENCODERS = (ENGLISH_ENCODER, MULTILINGUAL_ENCODER)  # the fitted networks have an input layer for each
ADAPTERS = {ENGLISH_ENCODER: "adapter_english", MULTILINGUAL_ENCODER: "adapter_multilingual"}  # shipped tables
KEEPING_ADAPTERS = {ENGLISH_ENCODER: "adapter_keeping"}  # for compression; they give only the signal "keep"
VECTOR_WIDTH = 384  # of both
