"""BERT with a classification layer on [CLS], fine-tuned as in the paper's Appendix C."""

from typing import Any

import torch
from torch.nn.functional import cross_entropy
from transformers import AutoModelForSequenceClassification

from deltaknn_cli.core.protocols import Resources
from deltaknn_cli.core.settings import MethodSettings
from deltaknn_cli.core.transcripts import Example, Transcript
from deltaknn_cli.methods.supervised.finetuning import FineTunedClassifier, TrainingSchedule

LONGEST_WINDOW = 512


class Bert(FineTunedClassifier):
    """A fine-tuned BERT. The class's name is part of the key of its stored weights."""

    schedule = TrainingSchedule(epochs=10, batch=8, learning_rate=2e-5, decay="linear")

    def __init__(self, resources: Resources, settings: MethodSettings) -> None:
        super().__init__(resources, settings.bert_model)

    def prepare(self) -> Any:
        return self.load(
            AutoModelForSequenceClassification,
            num_labels=len(self.task.labels),
            ignore_mismatched_sizes=True,
            dtype=torch.float32,
            use_safetensors=True,
        )

    def loss(self, example: Example) -> torch.Tensor:
        truth = torch.tensor(self.task.order.index(example.label), device=self.device)
        return cross_entropy(self.scores(example.transcript), truth)

    def particulars(self) -> object:
        return self.task.order if len(self.task.labels) > 2 else None

    def scores(self, transcript: Transcript) -> torch.Tensor:
        """A logit for each label. A long text is read in windows, each weighted by its length."""
        limit = getattr(self.model.config, "max_position_embeddings", LONGEST_WINDOW)
        windows = self.tokenizer(
            transcript.text,
            max_length=min(limit, self.tokenizer.model_max_length, LONGEST_WINDOW),
            truncation=True,
            return_overflowing_tokens=True,
        )["input_ids"]
        total = 0
        for window in windows:
            logits = self.model(torch.tensor([window], device=self.device)).logits[0]
            total += len(window) * logits.flip(0)
        return total / sum(map(len, windows))
