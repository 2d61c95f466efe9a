"""Which objects are models with weights."""

from __future__ import annotations

from dplint import libraries
from dplint.libraries import objects
from dplint.pipeline.data.library import is_model, passed_values
from dplint.semantics.arguments import arguments_of
from dplint.semantics.classes import class_mentions, library_bases
from dplint.semantics.values import Frame, Instance, Opaque, Value, library_name


def has_weights(value: Value) -> bool:
    if not is_model(value):
        return False
    if isinstance(value, Instance):
        is_plain = set(library_bases(value.cls)) <= {objects.BARE_MODULE}
        return not is_plain or class_mentions(value.cls, objects.WITH_WEIGHTS)
    if isinstance(value, Opaque) and objects.LAYER_LISTS.made(value.name):
        inner = passed_values(arguments_of(value.site))
        return any(has_weights(each) or not library_name(each) for each in inner)
    return bool(objects.WITH_WEIGHTS.search(library_name(value)))


def lightning_module(frame: Frame) -> Instance | None:
    owner = frame.receiver
    if isinstance(owner, Instance) and libraries.LIGHTNING_MODULES.has_any(
        library_bases(owner.cls)
    ):
        return owner
    return None
