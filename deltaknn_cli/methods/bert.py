"""BERT with a classification layer on [CLS], fine-tuned as in the paper's Appendix C."""

from typing import Any

import torch
from torch.nn.functional import binary_cross_entropy_with_logits
from transformers import AutoModelForSequenceClassification

from deltaknn_cli.core.protocols import Workbench
from deltaknn_cli.core.settings import MethodSettings
from deltaknn_cli.core.transcripts import Example, Transcript
from deltaknn_cli.methods.finetuning import FineTuned, Schedule

LONGEST_WINDOW = 512


class Bert(FineTuned):
    schedule = Schedule(epochs=10, batch=8, learning_rate=2e-5, decay="linear")

    def __init__(self, workbench: Workbench, settings: MethodSettings) -> None:
        super().__init__(workbench, settings.bert_model)

    def prepare(self) -> Any:
        return self.load(
            AutoModelForSequenceClassification,
            num_labels=2,
            ignore_mismatched_sizes=True,
            dtype=torch.float32,
            use_safetensors=True,
        )

    def loss(self, example: Example) -> torch.Tensor:
        truth = torch.tensor(float(example.label == self.task.positive), device=self.device)
        return binary_cross_entropy_with_logits(self.log_odds(example.transcript), truth)

    def log_odds(self, transcript: Transcript) -> torch.Tensor:
        """A long text is read in windows, each weighted by its length."""
        limit = getattr(self.model.config, "max_position_embeddings", LONGEST_WINDOW)
        windows = self.tokenizer(
            transcript.text,
            max_length=min(limit, self.tokenizer.model_max_length, LONGEST_WINDOW),
            truncation=True,
            return_overflowing_tokens=True,
        )["input_ids"]
        total = 0
        for window in windows:
            negative, positive = self.model(torch.tensor([window], device=self.device)).logits[0]
            total += len(window) * (positive - negative)
        return total / sum(map(len, windows))
