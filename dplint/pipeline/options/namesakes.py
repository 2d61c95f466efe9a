"""A setting that cannot be followed to its config is taken to be the entry with its name.

Projects wrap their configs in classes of their own. This is a guess, so it proves nothing.
"""

from __future__ import annotations

import libcst as cst

from dplint.libraries import options
from dplint.pipeline.data.loaders import Loader
from dplint.pipeline.options.cases import cases
from dplint.pipeline.options.option_cases import option_cases
from dplint.pipeline.options.scenarios import TRUE, Basis, Case, assuming, equals, passing
from dplint.pipeline.options.settings import is_taken_out, setting_name
from dplint.semantics import limits
from dplint.semantics.arguments import passed_sites
from dplint.semantics.configured import LOADER_SECTION
from dplint.semantics.containers import lookup
from dplint.semantics.tree import dotted, last_name
from dplint.semantics.values import Choice, Constant, Missing, Opaque, Site


def namesake(key: str, asker: Site) -> Case | None:
    """If all entries of the config with this key agree, since any of them may be meant."""
    return _agreed(asker.analysis.configs.namesakes(key, asker))


def _nearest_namesake(setting: Site) -> Case | None:
    """Of the entries whose path ends most like the way that the code takes to the setting."""
    sections = _sections_to(setting) if setting.analysis.configs.is_launched else []
    tails = [".".join(sections[start:]) for start in range(len(sections) + 1)]
    return _nearest(setting_name(setting), setting, tails)


def _nearest(key: str, asker: Site, sections: list[str]) -> Case | None:
    found = (asker.analysis.configs.namesakes(key, asker, each) for each in sections)
    return _agreed(next(filter(None, found), []))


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
    """What `**cfg.val_loader` may hold, by the sections whose path ends so, or with its class."""
    is_open = any(source is Missing.UNKNOWN for source, _ in loader.choices(option))
    if not is_open or is_taken_out(option, loader.site):
        return []
    spread = (each for each in loader.arguments if getattr(each.node, "star", "") == "**")
    return list(filter(None, (_spread_entry(option, each) for each in passed_sites(spread))))


def _spread_entry(option: str, mapping: Site) -> Case | None:
    """The number of workers and what needs them are alike for all splits, unlike the order."""
    section = _section_in(mapping, option) or mapping
    name = setting_name(section)
    sections = [*_sections_to(section), name] if name else []
    tails = [".".join(sections[start:]) for start in range(len(sections))]
    tails += [owner.name] if (owner := mapping.scope.owner) else []
    is_of_workers = option == "num_workers" or (option, "num_workers") in options.CLASHES
    return _nearest(option, mapping, [*tails, *[LOADER_SECTION] * is_of_workers])


def _section_in(variable: Site, option: str) -> Site | None:
    """`cfg.val_loader` for `own`, after `own = cfg.val_loader`, if the option is left alone."""
    values = variable.evident_values() if isinstance(variable.node, cst.Name) else {}
    if any(lookup({each: frozenset()}, option) == [Choice(Missing.ABSENT)] for each in values):
        return None
    changes = variable.scope.changes.get(variable.name, ())
    if any(not isinstance(each, cst.Call) or last_name(each) == "update" for each in changes):
        return None
    held = [each.site for each in values if isinstance(each, Opaque)]
    is_one = len({each.node for each in held}) == 1 and held[0].frame is variable.frame
    return held[0] if is_one and isinstance(held[0].node, cst.Attribute | cst.Subscript) else None


def given_cases(loader: Loader, option: str) -> list[Case]:
    """Those that the code passes, or else those in a section that it spreads."""
    spread = [] if loader.sites(option) else spread_namesakes(loader, option)
    return spread or option_cases(loader, option)


def is_off_by_namesake(setting: Site) -> bool:
    return not passing(with_namesakes(cases(setting)), TRUE)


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
    """`settings.get(key, default)`, a dataclass's field, or a parameter of a configured class."""
    site, owner = case.site, case.site.scope.owner
    if isinstance(site.node, cst.Call):
        return site.name in ("get", "getattr") and "environ" not in site.code()
    if any(isinstance(v, Opaque) and type(v.site.node) is cst.AnnAssign for v in site.values()):
        return True
    is_parameter = isinstance(site.node, cst.Param) and site.scope.name == "__init__"
    is_kept = dotted(site.node).startswith(f"{site.scope.self_name}.")
    return bool(
        (is_parameter or is_kept) and owner and site.analysis.project.configs_with(owner.name)
    )
