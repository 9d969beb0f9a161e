"""A second opinion on who speaks, learnt from the recording itself.

The speaker encoder knows many voices, but needs over a second of each. A Gaussian on each voice's
cepstra knows only these voices in this room, and can judge a single word.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.fft import dct
from scipy.stats import multivariate_normal
from transformers.audio_utils import mel_filter_bank, spectrogram, window_function

from deltaknn_cli.engines.speech.audio_files import RATE
from deltaknn_cli.engines.speech.tracks import Floats

FRAME, HOP, BANDS, COEFFICIENTS = 400, 160, 40, 20
FILTERS = mel_filter_bank(FRAME // 2 + 1, BANDS, 60, 7_600, RATE, "slaney", "htk")
VOICED_DECIBELS = 25
"""How far below a phrase's loudest frame the voice reaches. Quieter frames are the room's."""
PRIOR_FRAMES = 200
"""The weight of the whole recording's spread in that of each voice."""

Matrix = NDArray[np.float64]


def cepstra(sound: Floats) -> Floats:
    """The mel cepstrum of each voiced frame, without the coefficient that is only loudness."""
    sound = np.pad(sound, (0, max(FRAME - len(sound), 0)))
    bands = spectrogram(sound, window_function(FRAME), FRAME, HOP, power=2.0, mel_filters=FILTERS).T
    power = bands.sum(axis=1)
    voiced = bands[power >= power.max() * 10 ** (-VOICED_DECIBELS / 10)]
    coefficients = dct(np.log(voiced + 1e-6 * bands.max()), norm="ortho")
    return np.array(coefficients[:, 1:COEFFICIENTS], np.float32)


def log_likelihoods(phrases: Sequence[Floats], members: NDArray[np.bool_]) -> Matrix:
    """Each phrase's mean log-likelihood under each voice, as learnt from its other phrases.

    `members` has a row for each phrase and a column for each voice.
    """
    with_ones = (np.insert(frames.astype(float), 0, 1, axis=1) for frames in phrases)
    moments = np.stack([frames.T @ frames for frames in with_ones])
    count, _, scatter = _statistics(moments.sum(axis=0))
    spread = scatter / count + 1e-6 * np.eye(len(scatter))
    table = np.zeros(members.shape)
    for voice, is_member in enumerate(members.T):
        total = moments[is_member].sum(axis=0)
        for index, frames in enumerate(phrases):
            rest = total - moments[index] if is_member[index] and is_member.sum() > 1 else total
            count, mean, scatter = _statistics(rest)
            covariance = (scatter + PRIOR_FRAMES * spread) / (count + PRIOR_FRAMES)
            table[index, voice] = np.mean(multivariate_normal.logpdf(frames, mean, covariance))
    return table


def _statistics(moments: Matrix) -> tuple[float, Matrix, Matrix]:
    count, mean = moments[0, 0], moments[0, 1:] / moments[0, 0]
    return count, mean, moments[1:, 1:] - count * np.outer(mean, mean)
