"""A language model taught to answer the task's question, by LoRA as in the paper's Appendix D."""

from importlib.util import find_spec
from typing import Any

import torch
from torch.nn.functional import cross_entropy
from transformers import AutoModelForCausalLM

from deltaknn_cli.core.errors import DeltaKnnError, PromptTooLongError
from deltaknn_cli.core.prompts import Prompt
from deltaknn_cli.core.protocols import Workbench
from deltaknn_cli.core.settings import BuildSettings, MethodSettings
from deltaknn_cli.core.transcripts import Example, Transcript
from deltaknn_cli.methods.finetuning import FineTuned, Schedule

ATTENTION = ["q_proj", "k_proj", "v_proj", "o_proj"]


class Lora(FineTuned):
    schedule = Schedule(epochs=1, batch=1, learning_rate=1e-4, decay="cosine", weight_decay=1e-4)

    def __init__(self, workbench: Workbench, settings: MethodSettings) -> None:
        if find_spec("peft") is None:
            raise DeltaKnnError(
                "The method lora needs peft, which is not installed.",
                "Install deltaknn with its `finetune` extra, or run `pip install peft`.",
            )
        super().__init__(workbench, settings.lora_model)
        self._prompt = Prompt.of(self.task, BuildSettings())

    def prepare(self) -> Any:
        from peft import LoraConfig, get_peft_model

        halves = self.device == "cuda" and torch.cuda.is_bf16_supported()
        dtype = torch.bfloat16 if halves else torch.float32
        model = self.load(AutoModelForCausalLM, dtype=dtype, use_safetensors=True)
        adapter = LoraConfig(
            task_type="CAUSAL_LM", r=8, lora_alpha=16, lora_dropout=0.1, target_modules=ATTENTION
        )
        try:
            return get_peft_model(model, adapter)
        except ValueError as error:
            raise self.unsuitable(f"it has no layers named {', '.join(ATTENTION)}") from error

    def wording(self) -> object:
        return self._prompt

    def loss(self, example: Example) -> torch.Tensor:
        logits, tokens = self._at_the_answer(example.transcript)
        return cross_entropy(logits, torch.tensor(tokens[example.label], device=self.device))

    def log_odds(self, transcript: Transcript) -> torch.Tensor:
        logits, tokens = self._at_the_answer(transcript)
        return logits[tokens[self.task.positive]] - logits[tokens[self.task.negative]]

    def _at_the_answer(self, transcript: Transcript) -> tuple[torch.Tensor, dict[str, int]]:
        """The logits where the two answers first differ, and each label's token there."""
        first, second = (self._answered(transcript, label) for label in self.task.labels)
        fork = next(
            (i for i, (a, b) in enumerate(zip(first, second, strict=False)) if a != b), None
        )
        if fork is None:
            raise self.unsuitable("its tokeniser cannot tell the task's two label phrases apart")
        if fork > (limit := self.model.config.max_position_embeddings):
            raise PromptTooLongError(
                f"The prompt for {transcript.id} has {fork} tokens, and {self.checkpoint} reads "
                f"at most {limit}.",
                "Name a model with a longer context.",
            )
        prompt = torch.tensor([first[:fork]], device=self.device)
        logits = self.model(input_ids=prompt, logits_to_keep=1, use_cache=False).logits[0, -1]
        return logits.float(), dict(zip(self.task.labels, (first[fork], second[fork]), strict=True))

    def _answered(self, transcript: Transcript, label: str) -> list[int]:
        (chat,) = self._prompt.chats((), [transcript.text])
        # Some templates refuse a system message, so the background goes in the user's.
        request = f"{chat.system}\n\n{chat.user}".lstrip()
        answer = f"{self._prompt.answer(label)}\n"
        if not self.tokenizer.chat_template:
            return list(self.tokenizer.encode(f"{request}\n{answer}"))
        opening = self.tokenizer.apply_chat_template(
            [{"role": "user", "content": request}], tokenize=False, add_generation_prompt=True
        )
        return list(self.tokenizer.encode(opening + answer, add_special_tokens=False))
