"""The sentence models that the table is distilled from. They are downloaded on first use."""

import json

import numpy as np
import torch
from transformers import AutoModel, AutoTokenizer

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MOST_TOKENS, TOKENS_A_BATCH = 64, 1536


def vocabulary_of(name):
    """For the multilingual teacher, each piece and the logarithm of its frequency, by id."""
    return json.loads(AutoTokenizer.from_pretrained(name).backend_tokenizer.to_str())["model"]["vocab"]


class Teacher:
    def __init__(self, name):
        self._tokenizer = AutoTokenizer.from_pretrained(name)
        self._model = AutoModel.from_pretrained(name, dtype=torch.bfloat16).eval()

    def tokens_of(self, text):
        return self._tokenizer.encode(text.strip(), add_special_tokens=False)[:MOST_TOKENS]

    def of_texts(self, texts):
        return self.of_tokens(list(map(self.tokens_of, texts)))

    @torch.inference_mode()
    def of_tokens(self, texts):
        """Texts of one length go together, so that none is padded."""
        opening, closing = self._tokenizer.encode("")
        vectors = np.empty((len(texts), self._model.config.hidden_size), np.float32)
        sizes = np.array([len(tokens) + 2 for tokens in texts])
        for size in np.unique(sizes):
            alike = np.flatnonzero(sizes == size)
            for batch in np.array_split(alike, -(-len(alike) * size // TOKENS_A_BATCH)):
                tokens = torch.tensor([[opening, *texts[i], closing] for i in batch])
                vectors[batch] = self._model(tokens).last_hidden_state.float().mean(dim=1).numpy()
        return vectors
