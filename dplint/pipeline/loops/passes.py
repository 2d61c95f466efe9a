"""What becomes of a loader: which loops consume it, who is handed it, and whether it trains."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from dplint import libraries
from dplint.libraries.loops import Preparer
from dplint.libraries.names import Names
from dplint.pipeline.data.loaders import Loader
from dplint.pipeline.data.preparers import preparer_of
from dplint.pipeline.loops.by_name import reads_by_name, unidentified_loaders
from dplint.pipeline.loops.roles import Role, evaluates, gathers, role_by_name, trains
from dplint.pipeline.loops.wrappers import through_library
from dplint.semantics.attributes import stores
from dplint.semantics.callers import callers
from dplint.semantics.calls import called_names
from dplint.semantics.classes import library_bases
from dplint.semantics.flow import Act, Use, follow
from dplint.semantics.found import Found
from dplint.semantics.memo import memoized, shared
from dplint.semantics.scopes import Scope
from dplint.semantics.tree import words
from dplint.semantics.values import Instance, Site

_HOOK = "train_dataloader"


@dataclass(frozen=True)
class Usage:
    loader: Loader
    uses: tuple[Use, ...]
    complete: bool = True
    """False if a limit cut the search for uses short."""

    def _sites(self, act: Act) -> list[Site]:
        return [use.site for use in self.uses if use.act is act]

    @property
    def starts(self) -> list[Site]:
        """Where a pass over the loader begins."""
        return self._sites(Act.STARTED)

    @property
    def consumers(self) -> list[Site]:
        return self._sites(Act.CONSUMED)

    @property
    def handovers(self) -> list[Site]:
        """The calls that receive the loader and may do anything with it, such as shard it."""
        return self._sites(Act.PASSED)

    @cached_property
    def preparations(self) -> dict[Site, Preparer]:
        """The handovers to a framework whose ways are known."""
        return {call: found for call in self.handovers if (found := preparer_of(call))}

    def handed_to(self, names: Names) -> Site | None:
        return next((call for call in self.handovers if names.has_any(called_names(call))), None)

    @cached_property
    def lightning(self) -> Site | None:
        """Where Lightning's Trainer receives the loader for training."""
        return lightning_handover(self.uses)

    @cached_property
    def training_loop(self) -> Site | None:
        """A consumer whose batches update a model."""
        return _training_loop(self.loader) if self.uses else None

    @property
    def only_gathers(self) -> bool:
        """Whether every pass collects something, such as statistics or features, and no more."""
        return bool(self.consumers) and not self.training_loop and all(map(gathers, self.consumers))

    def may_train_from(self, start: Site) -> bool:
        """False if the function that begins this pass is seen to evaluate or gather with it."""
        near = [each for each in self.consumers if each.scope is start.scope]
        return not near or any(trains(c) or not (gathers(c) or evaluates(c)) for c in near)

    @cached_property
    def role(self) -> Role:
        named = role_by_name(self.loader)
        if named is Role.EVALUATION:
            return named
        if self.training_loop:
            return Role.TRAINING
        if self.consumers and all(map(evaluates, self.consumers)):
            return Role.EVALUATION
        return named


@memoized(lambda loader: Usage(loader, ()))
def usage_of(loader: Loader) -> Usage:
    uses = _uses_of(loader)
    return Usage(loader, tuple(uses), uses.complete)


@shared
def _uses_of(loader: Loader) -> Found[Use]:
    uses = follow(loader.site, through_library)
    if all(use.act is Act.TOUCHED for use in uses):
        uses += (
            use for read in reads_by_name(loader.site) for use in follow(read, through_library)
        )
    elif _is_lost(loader, uses):
        reads = unidentified_loaders(loader.site)
        uses += (use for read in reads for use in follow(read, through_library))
    uses += _unseen_hook_call(loader, uses)
    return uses


def _is_lost(loader: Loader, uses: Found[Use]) -> bool:
    """It is named for training, and returned to no caller in sight but its module's demo."""
    is_returned = not lightning_handover(uses) and all(_leads_nowhere(u, loader) for u in uses)
    return is_returned and role_by_name(loader) is Role.TRAINING


def _leads_nowhere(use: Use, loader: Loader) -> bool:
    if use.act is Act.RETURNED:
        return len(callers(use.site.stack()[-1].frame).frames) == 0
    is_peek = use.site.name in ("iter", "next") and use.site.scope is loader.site.scope.parent
    tests = (words(each.test) for each in use.site.scope.guards_of(use.site.node))
    return use.act is Act.TOUCHED or (is_peek and any("__name__" in each for each in tests))


def _unseen_hook_call(loader: Loader, uses: Found[Use]) -> list[Use]:
    """Lightning calls `train_dataloader` too, if the callers in sight do not train with it."""
    stack = loader.site.stack()[:-1]
    hooks = (Use(Act.RETURNED, each) for each in stack if each.node in each.scope.returned)
    hook = lightning_handover(hooks)
    if hook is None or any(
        act in (Act.PASSED, Act.RETURNED) or (act is Act.CONSUMED and trains(site))
        for act, site in uses
    ):
        return []
    return [Use(Act.RETURNED, hook)]


@shared
def _training_loop(loader: Loader) -> Site | None:
    return next(filter(trains, Usage(loader, tuple(_uses_of(loader))).consumers), None)


def only_evaluates(loaders: list[Loader]) -> bool:
    return bool(loaders) and all(usage_of(each).role is Role.EVALUATION for each in loaders)


def _is_training_hook(method: Scope, owner: Instance) -> bool:
    """Also by `self.train_dataloader = self._loader`."""
    if method.name == _HOOK:
        return True
    stored = stores(owner, _HOOK) if f"self.{_HOOK}" in method.module.code else ()
    return any(
        each.value and each.value.is_own_attribute and each.value.name == method.name
        for each in stored
    )


def lightning_handover(uses: Iterable[Use]) -> Site | None:
    for act, site in uses:
        owner = site.frame.receiver
        if (
            act is Act.RETURNED
            and isinstance(owner, Instance)
            and _is_training_hook(site.scope, owner)
        ):
            if libraries.LIGHTNING_DATA.has_any(library_bases(owner.cls)):
                return site
        elif act is Act.PASSED and libraries.LIGHTNING_FIT.has_any(called_names(site)):
            return site
    return None
