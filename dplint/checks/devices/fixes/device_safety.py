"""Who else counts on samples being on the device."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import libcst as cst

from dplint.editing.editor import Editor
from dplint.libraries import effects as known
from dplint.libraries.devices import FORMATTERS
from dplint.pipeline import hints
from dplint.pipeline.data.datasets import serves_as_dataset
from dplint.pipeline.data.library import is_model
from dplint.pipeline.data.loaders import Loader
from dplint.pipeline.devices.devices import transfer_at, transfers_in
from dplint.safety import holdings
from dplint.safety.accounting import (
    Verdict,
    account,
    all_sources,
    inert,
    is_call_of,
    measured,
    members,
    require_none,
)
from dplint.safety.effects import Does, effects_in, sites_of, whole
from dplint.safety.kinds import is_array
from dplint.safety.ordinary import is_known_call
from dplint.safety.passes import loader_uses, passing
from dplint.safety.sites import is_report, quoted
from dplint.semantics import limits
from dplint.semantics.arguments import given_to
from dplint.semantics.calls import called_names, function_values
from dplint.semantics.classes import method, methods_matching
from dplint.semantics.dependence import earlier_values
from dplint.semantics.flow import Holder
from dplint.semantics.memo import memoized, nothing
from dplint.semantics.programs import program_of, reads_named
from dplint.semantics.reach import reach
from dplint.semantics.references import constructor_references, references
from dplint.semantics.scopes import Scope
from dplint.semantics.tree import receiver, walk
from dplint.semantics.uses import How, Use, entered_by
from dplint.semantics.values import Class, Frame, Instance, Site
from dplint.source.edits import NoFixError

_TAKES_SAMPLES = "other code than a loader takes samples from the dataset"
_ANY = re.compile("")


class Takers(NamedTuple):
    """`samples` are the expressions that take one sample without a loader."""

    loaders: list[Loader]
    samples: list[Site]


def takers_of(editor: Editor, objects: list[Site], code: Sequence[Frame]) -> Takers:
    found, scopes = Takers([], []), {frame.scope for frame in code}
    read = {name for scope in scopes for name in scope.reads_by_word}

    def loaded(use: Use) -> Verdict:
        if use.how is How.PASSED:
            found.loaders.extend(holdings.loaders_made_by(use.site))
        return None

    def taken(use: Use) -> Verdict:
        is_picked = use.how is How.PASSED and "random.choice" in called_names(use.site)
        if use.how is How.INDEXED or is_picked:
            if not _is_only_looked_at(use.site):
                found.samples.append(use.site)
            return ()
        if use.how is How.ITERATED or passing(use) is not None:
            raise NoFixError(_TAKES_SAMPLES)
        return None

    def member(use: Use) -> Verdict:
        site = use.site
        if use.how is How.STORED and site.name in read and hints.DEVICE.search(site.name):
            raise NoFixError(f"{quoted(site)} changes the device later")
        if use.how is How.CALLED and (frames := entered_by(site)):
            if any(frame.scope in scopes for frame in reach(frames)):
                raise NoFixError(_TAKES_SAMPLES)
            return None if any(sites_of(effects_in(map(whole, frames)), Does.WRITE)) else ()
        if use.how is How.CALLED and site.name in FORMATTERS:
            return None if site.name.startswith("with_") else ()
        is_sample_code = any(scope.name == site.name for scope in scopes) or site.name == "tensors"
        return () if use.how is How.READ and not is_sample_code else None

    judges = [
        inert,
        measured,
        loaded,
        holdings.wrapped,
        holdings.through_loader,
        holdings.zipped,
        taken,
        member,
    ]
    selves = (s for made in objects for value in made.values() for s in _selves(value, scopes))
    account(editor, [*objects, *selves], judges, "{} does not need samples on the device")
    for made in objects[:1]:
        reached = reads_named("data_source", made, program_of(made).modules)
        require_none(editor, reached, "{} does not need samples on the device")
    return Takers(list({each.site.node: each for each in found.loaders}.values()), found.samples)


def _selves(made: object, sample_scopes: set[Scope]) -> Iterator[Site]:
    """Where its other methods use the dataset as a whole, as in `DataLoader(self)`."""
    for frame in methods_matching(made, _ANY) if isinstance(made, Instance) else ():
        scope = frame.scope
        for node in () if scope in sample_scopes else scope.reads.get(scope.self_name, ()):
            parent = scope.parent_of(node)
            is_base = isinstance(parent, cst.Arg) and frame.at(
                scope.parent_of(parent) or node
            ).name in ("super", "__init__")
            is_own_work = isinstance(parent, cst.Attribute) and not any(
                s.name == parent.attr.value for s in sample_scopes
            )
            yield from [frame.at(node)] * (not (is_base or is_own_work))


def _is_only_looked_at(sample: Site) -> bool:
    """For its shape, which is the same on any device."""
    for parent, _ in sample.scope.ancestors(sample.node):
        if not isinstance(parent, cst.Subscript):
            return isinstance(parent, cst.Attribute) and parent.attr.value in known.METADATA
    return False


def require_no_other_callers(
    editor: Editor, transfers: list[Site], code: Sequence[Frame], root: Frame | None = None
) -> None:
    own = {frame.scope for frame in code}
    for site in transfers:
        for frame in site.frame.stack():
            if frame.site is None or frame.scope not in own or (root and frame.scope is root.scope):
                break
            name, found = frame.scope.name, references(frame)
            if name in ("__call__", "forward") and isinstance(frame.receiver, Instance):
                _require_one_owner(editor, frame.receiver, own)
                continue
            others = [each for each in found.calls if each.scope not in own]
            sure = (each for each in others if not _is_in_a_dataset(each))
            if any(
                frame.scope is entered.scope for each in sure for entered in entered_by(each) or ()
            ):
                raise NoFixError(f"other code calls `{name}` and expects the device")
            if others or not found.is_complete:
                editor.guess(f"nothing else runs `{name}` and expects the device")


def _is_in_a_dataset(site: Site) -> bool:
    """Or in a transform. Such code hands samples on, and may well do so on the CPU."""
    owner = site.frame.receiver
    if not isinstance(owner, Instance):
        return False
    return method(owner, "__call__") is not None or serves_as_dataset(owner.cls)


def _require_one_owner(editor: Editor, transform: Instance, own: set[Scope]) -> None:
    """A transform is only applied by the code in hand, and only one dataset is given it."""
    objects, made = _applied_only_in(transform.cls, frozenset(own), editor), transform.site
    if len(objects) != 1 or not made or not isinstance(made.scope.parent_of(made.node), cst.Arg):
        name = transform.cls.scope.name
        editor.guess(f"no other dataset applies `{name}` and expects the device")


@memoized(nothing)
def _applied_only_in(cls: Class, own: frozenset[Scope], editor: Editor) -> list[Site]:
    """Accounts for all objects of the class, once for a fix and not for each of its datasets."""

    def applied(use: Use) -> Verdict:
        if use.how is not How.INVOKED or use.site.scope in own:
            return () if use.how is How.INVOKED else None
        if use.site.scope.owner is None:
            raise NoFixError(f"other code calls `{name}` and expects the device")
        return None

    name, objects = cls.scope.name, holdings.objects_of_class(editor, cls)
    account(
        editor, objects, [inert, applied], f"{{}} does not apply `{name}` and expect the device"
    )
    return objects


def loaders_collating_with(editor: Editor, root: Frame) -> list[Loader]:
    loaders: list[Loader] = []
    owner = root.receiver if root.scope.name == "__call__" else None
    found = constructor_references(owner.cls) if isinstance(owner, Instance) else references(root)
    name = owner.cls.scope.name if isinstance(owner, Instance) else root.scope.name

    def given(use: Use) -> Verdict:
        if use.how is How.INVOKED:
            raise NoFixError(f"`{name}` is also used elsewhere")
        if use.how is How.PASSED and "functools.partial" in called_names(use.site):
            return [Holder(use.site)]
        made = holdings.loaders_made_by(use.site) if use.how is How.PASSED else []
        loaders.extend(made)
        return () if made else None

    if found.calls and not owner:
        raise NoFixError(f"`{name}` is also used elsewhere")
    if found.is_open:
        editor.guess(f"nothing else runs `{name}` and expects the device")
    starts = found.calls if owner else found.others
    account(editor, starts, [inert, given], f"{{}} does not run `{name}` and expect the device")
    if not loaders:
        raise NoFixError(f"the loaders that `{name}` serves are not in sight")
    return list({each.site.node: each for each in loaders}.values())


def require_no_need_of_a_copy(editor: Editor, transfers: list[Site]) -> None:
    """A transfer also copies, which matters if the original or the copy is changed later."""
    moved = [each.at(receiver(each.node) or each.node) for each in transfers]
    roots = (site for site in all_sources(editor, moved) if isinstance(site.node, cst.Name))
    judges = [inert, measured, holdings.wrapped, holdings.through_loader, _only_read]
    account(editor, holdings.makers_of(editor, roots), judges, "{} does not change the data")


def _only_read(use: Use) -> Verdict:
    """A model may work in place on what it is given."""
    is_run = use.how is How.PASSED and any(map(is_model, function_values(use.site)))
    return None if is_run else holdings.left_unchanged(use)


def require_no_buffers(editor: Editor, code: Sequence[Frame]) -> None:
    """Any call that is not known, or whose result is dropped, may fill an array that is reused."""
    calls = (call for frame in code for call in frame.calls() if not is_report(call))
    dropped = [each for each in calls if isinstance(each.scope.parent_of(each.node), cst.Expr)]
    unknown = (call for frame in code for call in frame.calls() if not is_known_call(call))
    writes = sites_of(effects_in(map(whole, code)), Does.WRITE)
    assumption = "{} does not fill an array that several samples share"
    require_none(editor, chain(dropped, unknown, writes), assumption)


def require_tensors(editor: Editor, transfers: list[Site]) -> None:
    """The `to` of any other object may do more than to move it."""
    owners = (each.at(owner) for each in transfers if (owner := _moved_by(each)))
    require_none(editor, (each for each in owners if not is_array(each)), "{} is a tensor")


def _moved_by(transfer: Site) -> cst.CSTNode | None:
    return receiver(transfer.node) if transfer.name in ("to", "cuda") else None


def require_cpu_will_do(editor: Editor, transfers: list[Site], code: Sequence[Frame]) -> None:
    """The code goes on to compute with what it moved, which it will now do on the CPU."""
    gone = {each.node for each in transfers}
    for frame in code:
        stays = [t.site for t in transfers_in(frame) if gone.isdisjoint((t.site.node, t.move.node))]
        stays += (each for each in _reads(frame) if _is_on_device(each, gone))
        if stays:
            raise NoFixError(f"the code goes on to compute with {quoted(stays[0])}, on the device")
    editor.guess(
        "what follows the transfer works as well on the CPU, and the whole sample may be moved"
    )


def _reads(frame: Frame) -> Iterator[Site]:
    nodes = (node for name, group in frame.scope.reads.items() if name for node in group[:1])
    return map(frame.at, nodes)


def _is_on_device(
    site: Site, gone: set[cst.CSTNode], depth: int = limits.DEVICE_ORIGIN_DEPTH
) -> bool:
    """A variable or an attribute that was moved there by code that the fix leaves."""
    for earlier in earlier_values(site) if depth else ():
        calls = (earlier.at(each) for each in walk(earlier.node) if isinstance(each, cst.Call))
        moves = (transfer for each in calls if (transfer := transfer_at(each)))
        if any(each.site.node not in gone and each.move.node not in gone for each in moves):
            return True
        if isinstance(earlier.node, cst.Name | cst.Attribute) and _is_on_device(
            earlier, gone, depth - 1
        ):
            return True
    return False


def require_wrappable(editor: Editor, loader: Loader) -> None:
    def refuse(use: Use) -> Verdict:
        is_builtin = any(name.startswith("builtins.") for name in called_names(use.site))
        if use.how is How.PASSED and not is_builtin and passing(use) is None and inert(use) is None:
            raise NoFixError(
                f"the loader is given to `{use.site.name}`, which may need a `DataLoader`"
            )
        if use.how is How.STORED:
            raise NoFixError("other code reaches into the loader")
        return None

    def looked_into(use: Use) -> Verdict:
        """`getattr(loader, "loader", loader)` asks for what a wrapper holds, if there is one."""
        given = given_to(use.site) if is_call_of(use, "getattr") else []
        return [Holder(use.site)] if given[2:] and given[1].code()[1:-1] == "loader" else None

    parts = members("dataset", "sampler", "batch_sampler")
    loader_uses(editor, loader.site, "{} works on a `DeviceLoader` too", refuse, parts, looked_into)
