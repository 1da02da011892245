"""The two embedders that the peers' caches are given."""

from collections.abc import Callable, Sequence

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Tokenizer

SHIPPED_MODEL = "sentence-transformers/all-MiniLM-L6-v2"

Vector = NDArray[np.float32]


def turnkeeps_embedder(files: Sequence[str], prompt: str, expected: Vector) -> Callable[[str], Vector]:
    """The server's model and settings. Its own code needs a newer `tokenizers` than the peers allow."""
    tokenizer = Tokenizer.from_file(files[0])
    tokenizer.no_padding()
    tokenizer.no_truncation()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(files[1], options, providers=["CPUExecutionProvider"])

    def embed(text: str, **_: object) -> Vector:
        ids = np.array([tokenizer.encode(text).ids], dtype=np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        pooled = session.run(None, feed)[0][0].mean(axis=0)
        vector: Vector = pooled / np.linalg.norm(pooled)
        return vector

    if not np.allclose(embed(prompt), expected, atol=1e-4):
        raise RuntimeError("This copy of the embedder no longer gives the server's vectors.")
    return embed
