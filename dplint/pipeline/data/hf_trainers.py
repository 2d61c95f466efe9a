"""The Trainers of transformers and TRL, each read as the loader that it builds for training."""

from __future__ import annotations

from typing import TYPE_CHECKING

from dplint.libraries import options
from dplint.pipeline.data.constructions import builds_of, construction_of
from dplint.pipeline.data.loaders import Loader, Switch
from dplint.semantics.arguments import argument, arguments_of
from dplint.semantics.attributes import stores_by_maker
from dplint.semantics.classes import method
from dplint.semantics.conditions import conditions_along
from dplint.semantics.memo import shared
from dplint.semantics.values import Choice, Constant, Instance, Missing, Opaque, Site, Value, origin

if TYPE_CHECKING:
    from dplint.semantics.analysis import Analysis


class Trainer(Loader):
    """It is asked for its options by their names in torch, such as `dataset` or `num_workers`."""

    def choices(self, name: str) -> list[Choice]:
        if name in options.TRAINER_ARGUMENTS:
            return self._argument(options.TRAINER_ARGUMENTS[name])
        found = []
        for source, conditions in self._argument("args"):
            if isinstance(source, Missing):
                found.append(Choice(source, conditions))
                continue
            for settings, when in source.values().items():
                given = _setting(settings, self.keyword(name))
                found += (Choice(each, conditions | when | also) for each, also in given)
        return found

    def keyword(self, name: str) -> str:
        return options.TRAINER_OPTION_PREFIX + name

    def is_given(self, name: str) -> bool:
        given = (source for source, _ in self._argument(name) if isinstance(source, Site))
        return any(value != Constant(None) for each in given for value in each.values())

    def _argument(self, name: str) -> list[Choice]:
        order = next(each.order for each in options.TRAINER_SIGNATURES if self.kind in each.names)
        return argument(self.arguments, name, order.index(name) if name in order else None)

    def switches(self, name: str) -> list[Switch]:
        found = super().switches(name)
        if name in options.TRAINER_DEFAULTS_ON:
            left_out = (when for source, when in self.choices(name) if source is Missing.ABSENT)
            here = conditions_along(self.site)
            found += (Switch(self.site, True, when | here) for when in left_out)
        return found

    @property
    def builds_own_loader(self) -> bool:
        """Whether a subclass has replaced the loader that these options describe."""
        made = self.made
        return isinstance(made, Instance) and bool(method(made, options.TRAINER_LOADER_HOOK))


def _setting(settings: Value, name: str) -> list[Choice]:
    if settings == Constant(None):
        return [Choice(Missing.ABSENT)]
    made = origin(settings)
    if made is None or not isinstance(settings, Instance | Opaque):
        return [Choice(Missing.UNKNOWN)]
    if later := [each for each in stores_by_maker(settings, name) if each.value]:
        return [Choice(each.value, each.conditions) for each in later if each.value]
    given = argument(arguments_of(made), name)
    if isinstance(settings, Opaque) and options.TRAINER_SETTINGS.made(settings.name):
        return given
    return [Choice(Missing.UNKNOWN) if each.source is Missing.ABSENT else each for each in given]


def trainer_of(value: Value) -> Trainer | None:
    """Also of a subclass, with the arguments that it hands to the library's class."""
    built = construction_of(value, options.HF_TRAINERS)
    return Trainer(*built) if built else None


@shared
def trainers_in(analysis: Analysis) -> list[Trainer]:
    """Each that the file builds with the library's own loader, once for each chain of calls."""
    keywords = tuple(options.TRAINER_ARGUMENTS.values())
    if not any(word in analysis.module.code for word in (*keywords, *options.HF_TRAINERS.words)):
        return []
    found = (Trainer(*each) for each in builds_of(analysis, options.HF_TRAINERS, keywords))
    return [each for each in found if not each.builds_own_loader]
