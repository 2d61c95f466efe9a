"""What Lightning's Trainer is told about the length of an epoch."""

from __future__ import annotations

from dplint.pipeline.jobs.trainers import modules_near
from dplint.semantics.arguments import argument_sites
from dplint.semantics.patterns import word_pattern
from dplint.semantics.values import Constant, Site

_LIMIT = "limit_train_batches"


def cuts_epochs(handover: Site) -> bool:
    """Whether a Trainer near the handover may get a number of batches for each epoch.

    It then knows the epoch's length, so it neither reads ahead nor waits for the stream's end.
    """
    for module in modules_near(handover):
        for frame in handover.analysis.frames_matching(word_pattern(_LIMIT), module):
            limits = (site for call in frame.calls() for site in argument_sites(call, _LIMIT))
            values = (value for site in limits for value in site.values())
            if any(not isinstance(v, Constant) or isinstance(v.value, int) for v in values):
                return True
    return False
