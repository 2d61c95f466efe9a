"""A setting that cannot be followed to its config is taken to be the entry with its name.

Projects wrap their configs in classes of their own. This is a guess, so it proves nothing.
"""

from __future__ import annotations

import libcst as cst

from dplint.pipeline.data.loaders import Loader
from dplint.pipeline.options.scenarios import Basis, Case, assuming, equals
from dplint.pipeline.options.settings import is_taken_out, setting_name
from dplint.semantics import limits
from dplint.semantics.arguments import passed_sites
from dplint.semantics.tree import dotted
from dplint.semantics.values import Constant, Missing, Opaque, Site


def namesake(key: str, asker: Site, section: str = "") -> Case | None:
    """If all entries of the config with this key agree, since any of them may be meant."""
    return _agreed(asker.analysis.configs.namesakes(key, asker, section))


def _nearest_namesake(setting: Site) -> Case | None:
    """Of the entries whose path ends most like the way that the code takes to the setting."""
    configs, key = setting.analysis.configs, setting_name(setting)
    sections = _sections_to(setting) if configs.is_launched else []
    tails = (".".join(sections[start:]) for start in range(len(sections) + 1))
    return _agreed(next(filter(None, (configs.namesakes(key, setting, e) for e in tails)), []))


def _sections_to(setting: Site, depth: int = limits.NESTING) -> list[str]:
    """`test` and `loader` for `own.drop_last`, after `own = cfg.test.loader`."""
    node = setting.node
    if not depth or not isinstance(node, cst.Attribute | cst.Subscript):
        return []
    holders = list(setting.at(node.value).evident_values())
    holder = holders[0].site if len(holders) == 1 and isinstance(holders[0], Opaque) else None
    if not holder or not isinstance(holder.node, cst.Attribute | cst.Subscript):
        return []
    name = setting_name(holder)
    return [*_sections_to(holder, depth - 1), name] if name else []


def _agreed(sites: list[Site]) -> Case | None:
    values = {value for each in sites for value in each.values()}
    value = values.pop() if len(values) == 1 else None
    return Case(sites[0], Basis.DEFAULT, value) if isinstance(value, Constant) else None


def spread_namesakes(loader: Loader, option: str) -> list[Case]:
    """What `**cfg.val_loader` may hold, by the config's sections with that name."""
    spread = (each for each in loader.arguments if getattr(each.node, "star", "") == "**")
    sections = filter(None, map(setting_name, passed_sites(spread)))
    is_open = any(source is Missing.UNKNOWN for source, _ in loader.choices(option))
    if not is_open or is_taken_out(option, loader.site):
        return []
    return list(filter(None, (namesake(option, loader.site, each) for each in sections)))


def _is_setting(case: Case) -> bool:
    is_unfollowed = case.basis is Basis.UNKNOWN and isinstance(case.site.node, cst.Attribute)
    return is_unfollowed or case.basis is Basis.SETTING


def with_namesakes(found: list[Case]) -> list[Case]:
    """Code that gives a default has been followed far enough, unless a config may replace it."""
    if any(each.basis is Basis.DEFAULT for each in found):
        asked = [each for each in found if each.basis is not Basis.DEFAULT]
        if not asked or not all(map(_may_be_configured, asked)):
            return found
        guessed = with_namesakes(asked)
        return guessed if all(each.value for each in guessed) else found
    guesses = [_nearest_namesake(c.site) if _is_setting(c) else None for c in found]
    pairs = zip(found, guesses, strict=True)
    return [case for own, guess in pairs for case in (_in_place_of(own, guess) if guess else [own])]


def _in_place_of(own: Case, guess: Case) -> list[Case]:
    """It cannot hold where the code has tested the setting for another value."""
    assert isinstance(guess.value, Constant)
    has_value = assuming(setting_name(own.site), equals(guess.value.value))
    return guess.under([own.scenario | has_value])


def _may_be_configured(case: Case) -> bool:
    """`settings.get(key, default)`, or what a class that a config names is given."""
    site, owner = case.site, case.site.scope.owner
    if isinstance(site.node, cst.Call):
        return site.name == "get" and "environ" not in site.code()
    is_parameter = isinstance(site.node, cst.Param) and site.scope.name == "__init__"
    is_kept = dotted(site.node).startswith(f"{site.scope.self_name}.")
    return bool(
        (is_parameter or is_kept) and owner and site.analysis.project.configs_with(owner.name)
    )
