"""Resemblyzer's speaker encoder, run from the weights in its wheel.

The package is not imported: it imports webrtcvad, which fails without the retired pkg_resources.
"""

from importlib.metadata import distribution

import numpy as np
import torch
from transformers.audio_utils import mel_filter_bank, spectrogram, window_function

from deltaknn_cli.core.protocols import Vectors, unit_length
from deltaknn_cli.engines.speech.audio_files import RATE
from deltaknn_cli.engines.speech.tracks import Floats

# As the encoder was trained.
BANDS, WIDTH, LAYERS = 40, 256, 3
FRAME, HOP, FRAMES_HEARD = 400, 160, 160
LEVEL = 10 ** (-30 / 20)


class VoiceEncoder:
    """A network that turns a phrase's sound into a vector that stands for its speaker."""

    def __init__(self) -> None:
        self._network = torch.nn.ModuleDict(
            {
                "lstm": torch.nn.LSTM(BANDS, WIDTH, LAYERS, batch_first=True),
                "linear": torch.nn.Linear(WIDTH, WIDTH),
            }
        ).requires_grad_(False)
        file = distribution("resemblyzer").locate_file("resemblyzer/pretrained.pt")
        saved = torch.load(str(file), map_location="cpu", weights_only=True)["model_state"]
        self._network.load_state_dict({name: saved[name] for name in self._network.state_dict()})
        self._filters = mel_filter_bank(
            FRAME // 2 + 1, BANDS, 0, RATE / 2, RATE, "slaney", "slaney"
        )

    def embed(self, sound: Floats) -> Vectors:
        """The voice in a sound, as a unit vector.

        A short sound is repeated, or it would resemble all short ones.
        """
        sound = np.resize(sound, max(len(sound), FRAMES_HEARD * HOP))
        sound = sound * (LEVEL / (sound.std() + 1e-9))
        bands = spectrogram(
            sound, window_function(FRAME), FRAME, HOP, power=2.0, mel_filters=self._filters
        )
        parts = torch.from_numpy(bands).float().unfold(1, FRAMES_HEARD, FRAMES_HEARD // 4)
        _, (hidden, _) = self._network["lstm"](parts.permute(1, 2, 0))
        vectors = self._network["linear"](hidden[-1]).relu().numpy()
        return np.asarray(unit_length([unit_length(vectors).mean(axis=0)])[0])
