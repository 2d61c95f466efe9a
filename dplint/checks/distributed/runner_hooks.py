"""Configs of mmengine that remove the hook which tells the sampler the epoch."""

from __future__ import annotations

from dplint.libraries import configs as known
from dplint.pipeline.data.loaders import Loader
from dplint.semantics.configured import is_in_config
from dplint.semantics.containers import elements, lookup
from dplint.semantics.values import Constant, Site, chosen, constants, is_always


def lacks_epoch_hook(loader: Loader) -> bool:
    site = loader.site
    if not is_in_config(site) or site.scope.name != known.RUNNER_LOADERS[0]:
        return False
    setting = loader.analysis.configs.own_setting
    if not is_always(setting(known.RUNNER_EPOCH_HOOK, site), None):
        return False
    given = [(constants(setting(path, site)), usual) for path, usual in known.RUNNER_EPOCH_SETTINGS]
    # A base that is installed hides the sampler, but a number of epochs tells the loop's kind.
    is_seen = bool(given[0][0] or any(constants(setting(known.RUNNER_EPOCHS, site))))
    if not is_seen or any(found not in ([], [usual]) for found, usual in given):
        return False
    own = (each.source for each in elements(setting((known.RUNNER_OWN_HOOKS,), site)))
    kinds = (chosen(lookup(each.values(), "type"), site) for each in own if isinstance(each, Site))
    return not any(Constant(known.EPOCH_HOOK_CLASS) in each for each in kinds)
