"""An ONNX sentence model in this process, from a folder or the Hugging Face hub."""

import json
import threading
import time
import unicodedata
from pathlib import Path

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from numpy.typing import ArrayLike
from tokenizers import Tokenizer

from turnkeep_server.cache.embedding.errors import embedder_unavailable
from turnkeep_server.runtime.call import seconds_left
from turnkeep_server.runtime.cores import on_another_core
from turnkeep_server.runtime.errors import StartupError
from turnkeep_server.runtime.logs import log
from turnkeep_server.runtime.settings import Settings

_TOKENIZER_FILE = "tokenizer.json"
_CHARACTERS_A_TOKEN = 16  # Far above real text; longer prompts are not even tokenized.


class _Loaded:
    def __init__(self, tokenizer_file: Path, model_file: Path) -> None:
        description = tokenizer_file.read_text(encoding="utf-8")
        self._tokenizer = Tokenizer.from_str(description).compile()
        model = json.loads(description)["model"]
        unknown = model.get("unk_token")
        self._unknown_id = self._tokenizer.token_to_id(unknown) if unknown else model.get("unk_id")
        options = onnxruntime.SessionOptions()
        # Calls run side by side, so threads within one would only contend.
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        self._session = onnxruntime.InferenceSession(model_file, options, providers=["CPUExecutionProvider"])
        self._inputs = {each.name for each in self._session.get_inputs()}
        self._output = self._session.get_outputs()[0].name

    def tokens(self, text: str, *, framed: bool = True) -> list[int]:
        # `encode_special_tokens` keeps a typed "[SEP]" ordinary text.
        return self._tokenizer.encode(
            text, add_special_tokens=framed, encode_special_tokens=True, padding=None, truncation=None
        ).ids

    def knows(self, text: str, tokens: list[int]) -> bool:
        if self._unknown_id in tokens:
            return False
        if text.isascii() and text.isprintable():
            return True
        # A tokenizer also drops some characters without a trace: controls, and many scripts' vowel signs.
        characters = set(unicodedata.normalize("NFC", text))
        rare = (each for each in characters if not (each.isspace() or " " <= each <= "~"))
        return all(self.tokens(each, framed=False) for each in rare)

    def run(self, tokens: list[int], pooling: str) -> ArrayLike:
        # One prompt at a time: in a batch, int8 vectors shift with their neighbours.
        ids = np.array([tokens], dtype=np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        with on_another_core():
            output = self._session.run([self._output], {name: feed[name] for name in self._inputs})[0][0]
        pooled: ArrayLike = (
            output if output.ndim == 1 else output[0] if pooling == "cls" else output.mean(axis=0)
        )
        return pooled


class LocalModel:
    def __init__(self, settings: Settings) -> None:
        self._name = settings.embedding_model
        self._files = _TOKENIZER_FILE, settings.embedding_file
        self._pooling = settings.embedding_pooling
        self._max_tokens = settings.embedding_max_tokens
        self._timeout = settings.embedding_timeout
        self.identity: tuple[str, ...] = ("local", self._name, settings.embedding_file, self._pooling)
        self._loaded: _Loaded | None = None
        self._tried = threading.Event()
        folder = Path(self._name).expanduser()
        self._folder = folder if folder.is_dir() or self._name.startswith((".", "/", "~")) else None
        for name in self._files:
            if self._folder and not (self._folder / name).is_file():
                raise StartupError(f"The embedder's folder {self._folder} has no {name}.")

    def start(self) -> None:
        threading.Thread(target=self._load, name="embedder", daemon=True).start()

    def embed(self, text: str) -> ArrayLike | None:
        if len(text) > self._max_tokens * _CHARACTERS_A_TOKEN:
            return None
        if self._loaded is None and not self._tried.wait(seconds_left(self._timeout)):
            raise embedder_unavailable("its model is still loading")
        if self._loaded is None:
            raise embedder_unavailable("its model could not be loaded; see the server's log")
        tokens = self._loaded.tokens(text)
        if len(tokens) > self._max_tokens or not self._loaded.knows(text, tokens):
            return None
        try:
            return self._loaded.run(tokens, self._pooling)
        except Exception:
            # onnxruntime's exceptions share no base class.
            raise embedder_unavailable(
                "the model failed; is --embedding-max-tokens past its window?"
            ) from None

    def is_too_long(self, text: str) -> bool:
        if len(text) > self._max_tokens * _CHARACTERS_A_TOKEN:
            return True
        return self._loaded is not None and len(self._loaded.tokens(text)) > self._max_tokens

    def _load(self) -> None:
        pause = 1
        while self._loaded is None:
            try:
                loaded = _Loaded(*map(self._fetch, self._files))
                loaded.run(loaded.tokens("warm up"), self._pooling)
                self._loaded = loaded
                log.info("embedder.ready", model=self._name)
            except Exception as error:
                log.error(
                    "embedder.load_failed", model=self._name, error=type(error).__name__, retry_in=pause
                )
            self._tried.set()
            time.sleep(pause)
            pause = min(pause * 2, 60)

    def _fetch(self, name: str) -> Path:
        if self._folder:
            return self._folder / name
        # A copy on disk always wins: no network at start, and no silent change of model.
        cached = try_to_load_from_cache(self._name, name)
        if isinstance(cached, str):
            return Path(cached)
        log.info("embedder.downloading", model=self._name, file=name)
        return Path(hf_hub_download(self._name, name))
