"""Whether both sides of a row did the same work, as their losses show."""

import math

from results import Measurement
from rows import Side

# Without dropout, and from equal weights, only rounding parts the two.
MAX_STEP_GAP = {"fp32": 0.01, "fp16": 0.02, "bf16": 0.08}
MAX_TIMED_GAP = 0.05


def loss_faults(subject: Side, own: Measurement, peer: Measurement) -> list[str]:
    faults = []
    limit = MAX_STEP_GAP[subject.precision]
    # Not relative to a loss that has fallen to almost nothing.
    pairs = zip(own.losses, peer.losses, strict=True)
    if not all(abs(a - b) <= limit * max(b, peer.losses[0]) for a, b in pairs):
        faults.append(f"without dropout, its losses are {own.losses}, and the peer's {peer.losses}")
    # Each side has its own dropout there, which moves a sequence's loss by up to about half.
    sequences = subject.work.sequences * subject.work.steps * len(own.seconds)
    limit = MAX_TIMED_GAP + 0.5 / math.sqrt(sequences)
    if not abs(own.timed_loss / peer.timed_loss - 1) <= limit:
        faults.append(
            f"its timed steps have a mean loss of {own.timed_loss:.4g}, "
            f"and the peer's {peer.timed_loss:.4g}"
        )
    return faults
