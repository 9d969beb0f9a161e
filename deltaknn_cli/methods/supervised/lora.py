"""A language model taught to answer the task's question, by LoRA as in the paper's Appendix D."""

import re
from importlib.util import find_spec
from typing import Any

import torch
from torch.nn.functional import cross_entropy
from transformers import AutoModelForCausalLM

from deltaknn_cli.core.errors import DeltaKnnError, PromptTooLongError
from deltaknn_cli.core.prompts import Prompt
from deltaknn_cli.core.protocols import Resources
from deltaknn_cli.core.settings import BuildSettings, MethodSettings
from deltaknn_cli.core.transcripts import Example, Transcript
from deltaknn_cli.methods.supervised.finetuning import FineTunedClassifier, TrainingSchedule

# Projections go by many names, and some models fuse them. Layers that see or hear are never run.
ATTENTION = re.compile(r"(?!.*(vision|audio)).*\.self_attn\.\w+")
PAPERS_PROJECTIONS = ["k_proj", "o_proj", "q_proj", "v_proj"]


class Lora(FineTunedClassifier):
    schedule = TrainingSchedule(
        epochs=1, batch=1, learning_rate=1e-4, decay="cosine", weight_decay=1e-4
    )

    def __init__(self, resources: Resources, settings: MethodSettings) -> None:
        if find_spec("peft") is None:
            raise DeltaKnnError(
                "The method lora needs peft, which is not installed.",
                "Install the `finetune` extra: `python3 install.py --extras finetune`.",
            )
        super().__init__(resources, settings.lora_model)
        # The paper's layout, whatever the build's, so that every build shares one adapter.
        self._prompt = Prompt.of(self.task, BuildSettings(layout="system"))

    def prepare(self) -> Any:
        from peft import LoraConfig, get_peft_model

        halves = self.device == "cuda" and torch.cuda.is_bf16_supported()
        dtype = torch.bfloat16 if halves else torch.float32
        model = self.load(AutoModelForCausalLM, dtype=dtype, use_safetensors=True)
        layers = [
            name
            for name, layer in model.named_modules()
            if ATTENTION.fullmatch(name) and isinstance(layer, torch.nn.Linear)
        ]
        if not layers:
            raise self.unsuitable("it has no self_attn layers, which lora adapts")
        self._projections = sorted({name.rpartition(".")[2] for name in layers})
        adapter = LoraConfig(
            task_type="CAUSAL_LM", r=8, lora_alpha=16, lora_dropout=0.1, target_modules=layers
        )
        return get_peft_model(model, adapter)

    def particulars(self) -> object:
        """A stored adapter is found by this, so the usual projections stay out of it."""
        words = self._prompt.key()
        return words if self._projections == PAPERS_PROJECTIONS else (words, self._projections)

    def loss(self, example: Example) -> torch.Tensor:
        logits, tokens = self._at_the_answer(example.transcript)
        truth = tokens[self.task.order.index(example.label)]
        return cross_entropy(logits, torch.tensor(truth, device=self.device))

    def scores(self, transcript: Transcript) -> torch.Tensor:
        logits, tokens = self._at_the_answer(transcript)
        return logits[tokens]

    def _at_the_answer(self, transcript: Transcript) -> tuple[torch.Tensor, list[int]]:
        """The logits where the answers first differ, and each label's token there."""
        answers = [self._answered(transcript, label) for label in self.task.order]
        places = enumerate(zip(*answers, strict=False))
        fork, tokens = next(((i, ids) for i, ids in places if len(set(ids)) > 1), (0, ()))
        if len(set(tokens)) < len(answers):
            raise self.unsuitable("the task's label phrases do not each begin in their own way")
        if fork > (limit := self.model.config.get_text_config().max_position_embeddings):
            raise PromptTooLongError(
                f"The prompt for {transcript.id} has {fork} tokens, and {self.checkpoint} reads "
                f"at most {limit}.",
                "Name a model with a longer context.",
            )
        prompt = torch.tensor([answers[0][:fork]], device=self.device)
        logits = self.model(input_ids=prompt, logits_to_keep=1, use_cache=False).logits[0, -1]
        return logits.float(), list(tokens)

    def _answered(self, transcript: Transcript, label: str) -> list[int]:
        (chat,) = self._prompt.chats((), [self._as_text(transcript.text)])
        # Some templates refuse a system message, so the background goes in the user's.
        request = "\n\n".join(message.content for message in chat.messages)
        answer = f"{self._prompt.answer(label)}\n"
        if not self.tokenizer.chat_template:
            return list(self.tokenizer.encode(f"{request}\n{answer}"))
        opening = self.tokenizer.apply_chat_template(
            [{"role": "user", "content": request}],
            tokenize=False,
            add_generation_prompt=True,
            enable_thinking=False,
        )
        return list(self.tokenizer.encode(opening + answer, add_special_tokens=False))

    def _as_text(self, text: str) -> str:
        """A space breaks up any control token that a transcript spells."""
        for token in self.tokenizer.added_tokens_encoder:
            if token in text and len(token.strip()) > 1:
                text = text.replace(token, f"{token[0]} {token[1:]}")
        return text
