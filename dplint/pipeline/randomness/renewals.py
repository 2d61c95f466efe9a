"""Whether a worker replaces or reseeds a generator that it has inherited.

Such code reaches the generator through `get_worker_info().dataset`, which cannot be followed, so
it is recognised by the names of attributes and methods.
"""

from __future__ import annotations

from collections.abc import Iterator

import libcst as cst

from dplint.libraries import workers as known
from dplint.pipeline import hints
from dplint.pipeline.data.loaders import Loader
from dplint.pipeline.workers.worker_code import WorkerCode
from dplint.pipeline.workers.worker_pools import frames_beyond
from dplint.semantics.calls import is_plainly_named, own_frames
from dplint.semantics.classes import family_of, methods_matching
from dplint.semantics.patterns import word_pattern
from dplint.semantics.reach import whole_reach
from dplint.semantics.tree import last_name, receiver
from dplint.semantics.values import Class, Frame, Instance, Site


def is_renewed(names: set[str], owners: list[Class], code: WorkerCode, starts: list[Frame]) -> bool:
    """`owners` hold the generator under one of `names`. `starts` run as a worker starts."""
    setters = {name for cls in owners for name in _setters(cls, names)}
    if known.RANDOMIZABLE_SETTER in setters and any(map(reseeds_transforms, code.readers.loaders)):
        return True
    if setters and code.dataset and not code.dataset.sample_code.complete:
        return True  # One may be called past the limit of the search.
    family = {member.scope for cls in owners for member in family_of(cls)}
    for frame in (*code.frames, *starts, *_past_the_limit(code, names)):
        is_owner = isinstance(frame.receiver, Instance) and frame.receiver.cls.scope in family
        if _stores(frame, names, is_owner=is_owner):
            return True
        if any(_renews(c, names, setters, is_start=frame in starts) for c in frame.calls()):
            return True
    return False


def _past_the_limit(code: WorkerCode, names: set[str]) -> Iterator[Frame]:
    """What may also run for each sample. A constructor has run before the workers start."""
    if code.dataset and names:
        unseen = frames_beyond([code.dataset.sample_code], code.dataset.analysis, *sorted(names))
        if functions := [each for each in unseen if each.scope.name != "__init__"]:
            whole = whole_reach(code.frames)
            reached = {each.scope for each in whole}
            yield from (each for each in functions if each.scope in reached or not whole.complete)


def reseeds_transforms(loader: Loader) -> bool:
    return loader.kind in known.RESEEDING_LOADERS or bool(loader.sites("worker_init_fn"))


def _stores(frame: Frame, names: set[str], *, is_owner: bool) -> bool:
    scope = frame.scope
    for variable, group in scope.bindings.items():
        if variable in names & scope.shared_names:
            return True
        for target in (each.target for each in group):
            # The last is `rng.bit_generator.state = ...`.
            if isinstance(target, cst.Attribute) and not names.isdisjoint(
                [target.attr.value, *variable.split(".")[-3:-2]]
            ):
                is_own = variable.split(".")[:2] in [[scope.self_name, name] for name in names]
                if is_owner or not is_own:
                    return True
    return False


def _renews(call: Site, names: set[str], setters: set[str], *, is_start: bool) -> bool:
    target = receiver(call.node)
    if target is None:
        return is_start and call.name == "setattr"
    if call.name in known.RESEEDS and last_name(target) in names:
        # A reseed of a variable or of `self.rng` is found by following the generator.
        is_foreign = isinstance(target, cst.Attribute) and not call.scope.is_self(target.value)
        return is_start or is_foreign
    if is_start and hints.SEEDING.search(call.name) and not is_plainly_named(call):
        return True
    return call.name in setters and (is_start or not call.scope.is_self(target))


def _setters(cls: Class, names: set[str]) -> Iterator[str]:
    """The methods that replace or reseed the attribute."""
    for frame in methods_matching(Instance(cls), word_pattern(*sorted(names))) if names else ():
        for inner in () if frame.scope.name.startswith("__") else own_frames(frame):
            seeded = (receiver(call.node) for call in inner.calls() if call.name in known.RESEEDS)
            if _stores(inner, names, is_owner=True) or names & {last_name(s) for s in seeded if s}:
                yield frame.scope.name
