"""Whether an expression names an accelerator."""

from __future__ import annotations

import enum

import libcst as cst

from dplint.libraries import devices as known
from dplint.pipeline import hints
from dplint.pipeline.data.library import is_a, is_model
from dplint.pipeline.data.ranks import device_variables, rank_variables
from dplint.semantics.arguments import argument_sites, given_to
from dplint.semantics.calls import called_names
from dplint.semantics.conditions import IN_HANDLER
from dplint.semantics.memo import memoized
from dplint.semantics.names import definitions
from dplint.semantics.tree import dotted, receiver, walk, words
from dplint.semantics.values import (
    ALWAYS,
    Conditions,
    Constant,
    Instance,
    Library,
    Opaque,
    Site,
    Value,
    library_name,
)
from dplint.semantics.variables import parameter_sources


class Verdict(enum.IntEnum):
    NO = 0
    UNLIKELY = 1
    """A setting decides, and the code only ever gives it the CPU."""
    MAYBE = 2
    YES = 3


Placement = tuple[Verdict, Conditions]
ON_CPU: Placement = (Verdict.NO, ALWAYS)


def means_cpu(conditions: Conditions) -> bool:
    """Whether the conditions hold only in runs that use no accelerator."""
    return any(
        outcome
        if hints.DECLINES_GPU.search(test)
        else not outcome and hints.ASKS_FOR_GPU.search(test)
        for test, outcome in conditions
    )


def lacks_gpu(conditions: Conditions) -> bool:
    return any(
        not outcome and test.endswith(f"{known.AVAILABILITY}()") for test, outcome in conditions
    )


def follows_a_tensor(conditions: Conditions) -> bool:
    """Whether they hold only where some tensor is on the GPU already."""
    return any(
        test.endswith(known.IS_ON_GPU if outcome else known.IS_ON_CPU)
        for test, outcome in conditions
    )


@memoized(lambda *_: ON_CPU)
def placement(site: Site, is_device: bool) -> Placement:
    """`is_device` if the expression is known to be a device, and not a dtype or a tensor."""
    if _is_a_tensors_own(site):
        return ON_CPU
    # The fallbacks for a machine with no accelerator, or for a failure, say nothing of the intent.
    usual = {v: c for v, c in site.values().items() if IN_HANDLER not in c and not lacks_gpu(c)}
    named = is_device or bool(hints.DEVICE.search(site.name))
    verdicts = {v: verdict for v in usual if (verdict := _verdict(v, named)) is not None}
    on_gpu = [usual[value] for value, verdict in verdicts.items() if verdict]
    on_gpu = [each for each in on_gpu if not follows_a_tensor(each)]
    if not on_gpu:
        return ON_CPU
    is_unlikely = all(
        verdict <= Verdict.UNLIKELY or (Constant("cpu") in usual and _is_open_setting(v))
        for v, verdict in verdicts.items()
    )
    verdict = Verdict.UNLIKELY if is_unlikely else max(min(verdicts.values()), Verdict.MAYBE)
    return verdict, frozenset.intersection(*on_gpu)


def _is_open_setting(value: Value) -> bool:
    if not isinstance(value, Opaque) or isinstance(value.site.node, cst.Param):
        return False
    return _is_setting(value.site)


def _is_a_tensors_own(device: Site) -> bool:
    """`x.device`, where the function treats `x` as a tensor, whatever else callers may pass."""
    scope = device.scope
    given = (
        [each.value for each in definitions(device)] if isinstance(device.node, cst.Name) else []
    )
    read = given[0] if len(given) == 1 and given[0] and given[0].scope is scope else device
    if not isinstance(read.node, cst.Attribute) or read.name != "device":
        return False
    members = map(scope.parent_of, scope.reads.get(dotted(read.node.value), ()))
    return any(
        isinstance(e, cst.Attribute) and e.attr.value in known.TENSOR_MEMBERS for e in members
    )


def _verdict(value: Value, named: bool) -> Verdict | None:
    """None for a value that only a caller out of sight could supply."""
    if isinstance(value, Constant):
        given = value.value
        is_gpu = _names_gpu(given) or (type(given) is int and given >= 0)
        return Verdict.YES if is_gpu else Verdict.NO
    if isinstance(value, Library):
        is_setting = hints.DEVICE.search(value.name.rpartition(".")[2])
        return Verdict.MAYBE if is_setting else Verdict.NO
    if not isinstance(value, Opaque):
        return Verdict.NO
    site = value.site
    if isinstance(site.node, cst.AnnAssign):
        return None
    if isinstance(site.node, cst.Param):
        return _of_argument(site, named or known.DEVICES.made(value.name))
    if known.DEVICES.made(value.name):
        kinds = argument_sites(site, "type", 0) or argument_sites(site, "device")
        return placement(kinds[0], True)[0] if kinds else Verdict.NO
    if known.CURRENT_DEVICES.made(value.name) or _names_gpu(_leading_text(site.node)):
        return Verdict.YES
    if part := _leading_part(site):
        return placement(part, named)[0]
    is_given = _is_setting(site) or (
        (named or hints.DEVICE.search(words(site.node))) and _reads_environment(site)
    )
    return Verdict.MAYBE if is_given else Verdict.NO


def _of_argument(parameter: Site, named: bool) -> Verdict | None:
    scope, name = parameter.scope, parameter.name
    if scope.owner and scope.name != "__init__" and parameter.frame.site is None:
        # A setter, such as `to(device)`, matters only if someone is seen to call it.
        given = (
            s for s, _ in parameter_sources(parameter) if isinstance(s, Site) and s != parameter
        )
        return Verdict.MAYBE if any(placement(each, named)[0] for each in given) else None
    if cst.ensure_type(parameter.node, cst.Param).default is not None:
        return None
    is_device = "dtype" not in name and (named or hints.DEVICE.search(name))
    return Verdict.MAYBE if is_device or _is_used_as_a_gpu(parameter) else Verdict.NO


def _is_used_as_a_gpu(parameter: Site) -> bool:
    """Its function gives it to `set_device` or as `device_ids`, or has it as its rank."""
    frame = parameter.frame
    return parameter.name in (*device_variables(frame), *rank_variables(frame))


def _names_gpu(text: object) -> bool:
    return isinstance(text, str) and text.startswith(known.DEVICE_TYPES)


def _leading_text(node: cst.CSTNode) -> str:
    first = node.parts[0] if isinstance(node, cst.FormattedString) and node.parts else None
    return first.value if isinstance(first, cst.FormattedStringText) else ""


def _leading_part(site: Site) -> Site | None:
    """What gives the type in `f"{kind}:{n}"`, `"cuda:%d" % n`, `device.type` and the like."""
    node = site.node
    if isinstance(node, cst.FormattedString):
        first = next(iter(node.parts), None)
        if isinstance(first, cst.FormattedStringExpression):
            return site.at(first.expression)
    if isinstance(node, cst.BinaryOperation):
        texts = (isinstance(each, cst.BaseString) for each in walk(node))
        return site.at(node.left) if any(texts) else None
    if isinstance(node, cst.Attribute) and site.name in known.DEVICE_PARTS:
        return site.at(node.value)
    if isinstance(node, cst.Call) and site.name in ("format", "lower", "strip"):
        return site.at(owner) if (owner := receiver(node)) else None
    is_converted = site.name == "str" or (site.name == "int" and hints.DEVICE.search(words(node)))
    return next(iter(given_to(site)), None) if is_converted and not _is_setting(site) else None


def _reads_environment(site: Site) -> bool:
    if isinstance(site.node, cst.Subscript):
        return known.ENVIRONMENT.has_any(map(library_name, site.at(site.node.value).values()))
    return known.ENVIRONMENT.has_any(called_names(site))


def _is_setting(site: Site) -> bool:
    """Whether an unknown value is a configured device, and not that of a tensor at hand."""
    node, name = site.node, site.name
    if isinstance(node, cst.Call) and name in ("get", "pop", "getattr", "int", "getenv"):
        text = words(node)
        is_setting = hints.SETTINGS.search(text) or _reads_environment(site)
        return bool(is_setting and hints.DEVICE.search(text))
    if not hints.DEVICE.search(name) or isinstance(node, cst.Name):
        return False
    owner = node.value if isinstance(node, cst.Attribute) else receiver(node)
    return owner is None or name not in ("device", "get_device") or _has_own_device(site.at(owner))


def _has_own_device(owner: Site) -> bool:
    for value in owner.evident_values():
        if is_model(value):
            return True
        if isinstance(value, Instance):
            return not is_a(value, known.TENSORS)
        if isinstance(value, Opaque) and hints.SETTINGS.fullmatch(value.site.name):
            return True
    text = words(owner.node) if isinstance(owner.node, cst.Call) else owner.name
    is_section = hints.SETTINGS.search(dotted(owner.node)) and hints.SECTION.fullmatch(text)
    return bool(
        is_section
        or hints.SETTINGS.search(text)
        or hints.MODEL.search(text)
        or "parameters" in text
    )
