"""What `bert` and `lora` share: a local checkpoint, trained once and kept as safetensors."""

import logging
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from math import ceil
from typing import Any

import safetensors.torch
import torch
import transformers

from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.core.predictions import Prediction, normalised
from deltaknn_cli.core.pretrained import checkpoint_folder
from deltaknn_cli.core.protocols import Resources
from deltaknn_cli.core.transcripts import Example, Transcript
from deltaknn_cli.methods.folds import SEED, true_labels
from deltaknn_cli.methods.priors import oversampled

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainingSchedule:
    """How long and how fast a model is fine-tuned."""

    epochs: int
    batch: int
    learning_rate: float
    decay: str
    weight_decay: float = 0


class FineTunedClassifier(ABC):
    """A pretrained model that is fine-tuned on the training texts, unless that fit is stored."""

    schedule: TrainingSchedule
    model: Any

    def __init__(self, resources: Resources, checkpoint: str) -> None:
        self.task = resources.task
        self.checkpoint = checkpoint
        self.device = _best_device()
        self._resources = resources

    @abstractmethod
    def prepare(self) -> Any:
        """The untrained model. It is called after `tokenizer` is set."""

    @abstractmethod
    def loss(self, example: Example) -> torch.Tensor: ...

    @abstractmethod
    def scores(self, transcript: Transcript) -> torch.Tensor:
        """A logit for each label, in the task's order."""

    def particulars(self) -> object:
        """Whatever else sets one training apart from another, such as the prompt."""
        return None

    def fit(self, examples: Sequence[Example]) -> None:
        true_labels(examples, self.task)
        with self._guarded():
            self.model = None  # Frees the last fold's model before the next is loaded.
            self.tokenizer = self.load(transformers.AutoTokenizer)
            self.model = self.prepare().to(self.device)
            shown = oversampled(examples)
            weights = self._resources.fitted(self._description(), shown, lambda: self._train(shown))
            self.model.load_state_dict(safetensors.torch.load(weights), strict=False)
            self.model.eval()

    def predict(self, transcripts: Sequence[Transcript]) -> list[Prediction]:
        with self._guarded(), torch.inference_mode():
            scores = [self.scores(transcript).cpu().double() for transcript in transcripts]
        return [Prediction.of(normalised(logits.softmax(0).tolist())) for logits in scores]

    def load(self, kind: Any, **options: object) -> Any:
        folder = checkpoint_folder(self.checkpoint)
        try:
            return kind.from_pretrained(
                folder, local_files_only=True, trust_remote_code=False, **options
            )
        except (OSError, ValueError, safetensors.SafetensorError) as error:
            raise self.unsuitable(str(error).partition("\n")[0].rstrip(".")) from error

    def unsuitable(self, reason: str) -> DeltaKnnError:
        return DeltaKnnError(
            f"The model {self.checkpoint} cannot be fine-tuned: {reason}.",
            "Pull it again, or name another Hugging Face checkpoint with safetensors weights.",
        )

    def _description(self) -> object:
        folder = checkpoint_folder(self.checkpoint)
        stats = {path.name: path.stat() for path in folder.iterdir() if path.is_file()}
        files = {name: (stat.st_size, stat.st_mtime_ns) for name, stat in stats.items()}
        return type(self).__name__, files, self.schedule, self.task.positive, self.particulars()

    def _train(self, examples: Sequence[Example]) -> bytes:
        log.info(
            "Fine-tuning %s on %s, with %s texts.",
            self.checkpoint,
            self.device.upper(),
            len(examples),
        )
        plan = self.schedule
        trained = {
            name: tensor for name, tensor in self.model.named_parameters() if tensor.requires_grad
        }
        optimiser = torch.optim.AdamW(
            trained.values(), plan.learning_rate, weight_decay=plan.weight_decay
        )
        steps = plan.epochs * ceil(len(examples) / plan.batch)
        decay = transformers.get_scheduler(plan.decay, optimiser, 0, steps)
        self.model.train()
        for _ in range(plan.epochs):
            for batch in torch.randperm(len(examples)).split(plan.batch):
                # One text at a time needs no padding, and memory for one text only.
                for index in batch.tolist():
                    (self.loss(examples[index]) / len(batch)).backward()
                torch.nn.utils.clip_grad_norm_(trained.values(), 1)
                optimiser.step()
                decay.step()
                optimiser.zero_grad()
        halved = {
            name: tensor.detach().cpu().half().contiguous() for name, tensor in trained.items()
        }
        return safetensors.torch.save(halved)

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        """Runs torch seeded and in silence, and says plainly when memory runs out."""
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        with warnings.catch_warnings(action="ignore"), torch.random.fork_rng():
            torch.manual_seed(SEED)
            try:
                yield
            except RuntimeError as error:
                if not any(sign in str(error) for sign in ("out of memory", "allocate memory")):
                    raise
                raise DeltaKnnError(
                    f"The {self.device} device ran out of memory for {self.checkpoint}.",
                    "Close other programs that use it, or name a smaller model.",
                ) from error


def _best_device() -> str:
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"
