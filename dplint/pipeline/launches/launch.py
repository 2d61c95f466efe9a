"""One launch of a project: what its code gets from the configs of one experiment."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import product

import libcst as cst

from dplint.configs.files import Experiment
from dplint.configs.nodes import EMPTY, paths_to
from dplint.libraries import configs as known
from dplint.libraries import options
from dplint.pipeline import hints
from dplint.pipeline.launches import sources
from dplint.pipeline.launches.builders import Builders, written_node
from dplint.pipeline.launches.experiments import Catalog
from dplint.pipeline.launches.factories import Request, loader_requests
from dplint.pipeline.launches.misfits import needs_another_config
from dplint.pipeline.launches.namespaces import copied_into
from dplint.pipeline.launches.settings import Address, Defaults, Given, Merged, Settings
from dplint.pipeline.launches.sources import Source
from dplint.pipeline.launches.targets import sections_naming
from dplint.semantics import limits
from dplint.semantics.arguments import argument_values, arguments_of, given_to, passed_sites
from dplint.semantics.callers import in_each_context
from dplint.semantics.calls import function_values, invoke
from dplint.semantics.conditions import can_run
from dplint.semantics.configured import LOADER_SECTION, ConfigModel, ConfigModule, is_in_config
from dplint.semantics.containers import elements, lookup
from dplint.semantics.results import returned_values
from dplint.semantics.scopes import Scope
from dplint.semantics.tree import words
from dplint.semantics.values import (
    Class,
    Collection,
    Constant,
    Entry,
    Frame,
    Function,
    Instance,
    Key,
    Site,
    Value,
    Values,
    chosen,
    constants,
    is_always,
    library_name,
    only,
    origin,
    union,
)

_ANY_CALL = re.compile(r"\(")
_NO_ENTRIES = Collection((), is_mapping=True)
_ANY_ENTRIES = Collection((Entry(Key.SPREAD, None),), is_mapping=True)


class Launch(ConfigModel):
    """A source that cannot be given `experiment` stays unknown, so experiments never mix."""

    is_launched = True

    def __init__(
        self,
        catalog: Catalog,
        experiment: Experiment | None,
        hidden: frozenset[Address] | None,
        aliases: dict[Address, Address],
    ) -> None:
        self._catalog, self._experiment, self._aliases = catalog, experiment, aliases
        self.settings = Settings(catalog.files, hidden, aliases)
        self._builders = Builders(self.settings)
        self.defaults: set[tuple[Scope, str]] = set()
        self.sources: dict[Source, bool] = {}
        """Each with whether the code got to it, or it was only searched for classes."""
        self.searches: set[tuple[str, ...]] = set()
        """The names of the classes that were looked for."""
        self._guessed: set[Address] = set()
        self.sought_keys: set[str] = set()

    def result(self, name: str, call: Site) -> Values:
        if name.partition(".")[0] not in known.PACKAGES:
            return {}
        if source := sources.source_of(name, call):
            return self._loaded(source, call)
        if copied := copied_into(name, call):
            others = self.settings.site(Given((_ANY_ENTRIES,)), self.settings.frame(call))
            return self._merged([others, *copied], call)
        given = given_to(call)
        if name in known.DEFAULTS_IN_CODE and (variables := sources.defaults_variables(call)):
            return self._over_defaults(tuple(variables), call)
        if name in known.COMMAND_LINE_CONFIGS or (name in known.CONVERTERS and not given):
            return only(_NO_ENTRIES)
        if name in known.MERGERS:
            return self._merged(
                [layer for each in arguments_of(call) for layer in _layers(each)], call
            )
        if name in known.CONVERTERS:
            return {v: c for v, c in given[0].values().items() if not isinstance(v, Constant)}
        if name in known.LOCATE and given:
            return self._located(given[0])
        if name in known.INSTANTIATE and given:
            nested = not is_always(argument_values(call, known.RECURSIVE), False)
            built = self._builders.built(
                given[0], known.HYDRA, call, arguments_of(call)[1:], nested=nested
            )
            return built if any(v not in given[0].values() for v in built) else {}
        return {}

    def parameter(self, site: Site) -> Values:
        source = sources.hydra_source(site.frame)
        return self._loaded(source, site) if source else {}

    def objects_of(self, cls: Class) -> list[Instance]:
        name, root = cls.scope.name, cls.analysis.root_frame
        asker = root.at(root.scope.node)
        found = (
            self._named([name], asker, (self._given(_ANY_ENTRIES, asker),))
            if cls.analysis.project.configs_with(name)
            else []
        )
        for call in sources.command_line_calls(asker):
            for key, parameter, position in known.CLI_CLASSES:
                if cls.scope in (
                    getattr(v, "scope", None) for v in argument_values(call, parameter, position)
                ):
                    found += self._from_command_line(call, key, cls)
        return [
            each for each in found if isinstance(each, Instance) and each.cls.scope is cls.scope
        ]

    def objects_named(self, names: list[str], asker: Site) -> list[Value]:
        found = self._named(names, asker, ())
        key, trainer = known.CLI_TRAINER
        for call in sources.command_line_calls(asker) if trainer.endswith(tuple(names)) else ():
            found += self._from_command_line(call, key, trainer)
        return found

    def _named(self, names: list[str], asker: Site, more: tuple[Site, ...]) -> list[Value]:
        """`more` stands for the arguments that the code may add to the config's."""
        self.searches.add(tuple(names))
        roots = (
            self._root(each, is_read=False) for each in sources.launchers(asker.analysis.root_frame)
        )
        found: list[Value] = []
        for root in dict.fromkeys(filter(None, roots)):
            for path in sections_naming(self._catalog.files.tree(root.experiment), tuple(names)):
                section = self.settings.setting(root._replace(path=path), asker)
                for value, recipe in product(section.values(), known.RECIPES):
                    for maker in self._builders.makers(value, section, recipe, section):
                        found += _results(maker._replace(arguments=more + maker.arguments), section)
        return found

    def built_here(self, names: list[str], root: Frame) -> list[Value]:
        is_wanted = known.RUNNER_LOADER.endswith(tuple(names))
        if self._experiment and self._experiment.file == root.scope.module.path:
            builders = (self._runner_loaders, self._mmcv_loaders) if is_wanted else ()
            return [each for build in builders for each in build(self._experiment, root)]
        asked = loader_requests(root.analysis) if is_wanted else ()
        requested = [each for request in asked for each in self._requested(request)]
        if not any(map(root.analysis.project.configs_with, names)):
            return requested
        frames = root.analysis.frames_matching(_ANY_CALL)
        calls = (call for frame in frames for call in frame.calls() if _asks_config(call))
        sites = (site for call in calls for site in in_each_context(call) if can_run(site))
        return requested + [each for site in sites for each in _with_parts(site.values(), names)]

    def _requested(self, request: Request) -> Iterator[Value]:
        root, settings, recipe = self._root(request.source), self.settings, known.TYPE_AND_ARGS
        section = root and root.inner(request.key)
        kind = section and section.inner(recipe.target)
        named = settings.setting(kind, request.call).values() if kind else {}
        if not (section and is_always(named, known.RUNNER_LOADER.rpartition(".")[2])):
            return
        if settings.read(section.inner(recipe.arguments)):
            home = settings.setting(section, request.call)
            given = settings.setting(section.inner(recipe.arguments), request.call)
            spread = [self._builders.starred(given)]
            for call in filter(can_run, in_each_context(request.call)):
                yield from self._loaders(home, request.key, spread, request._replace(call=call))

    def own_setting(self, path: tuple[str, ...], asker: Site) -> Values:
        if not self._experiment or self._experiment.file != asker.analysis.module.path:
            return {}
        address = Address(self._trained(self._experiment), path)
        return chosen(self.settings.choices(address, asker), asker)

    def _trained(self, config: Experiment) -> Experiment:
        """Itself, but for a base that removes the epoch's hook and leaves the loader to an heir."""
        files, loader = self._catalog.files, known.RUNNER_LOADERS[:1]
        hook = files.lookup(config).at(known.RUNNER_EPOCH_HOOK)
        if not hook or hook.value is not None or files.lookup(config).at(loader):
            return config
        for heir in self._catalog.heirs(config.file):
            lookup = files.lookup(heir)
            is_trained = lookup.at(loader) and lookup.at(known.RUNNER_EPOCHS)
            if is_trained and lookup.at(known.RUNNER_EPOCH_HOOK) == hook:
                return heir
        return config

    def namesakes(self, key: str, asker: Site, section: str = "") -> list[Site]:
        likely = sources.unfollowed_sources(asker.analysis)
        root = next(filter(None, (self._root(each, is_read=False) for each in likely)), None)
        if root is None and self._experiment and self._experiment.file.suffix in known.JSON:
            root = Address(self._experiment, ())  # The program is seen to load it.
        if root is None:
            return []
        self.sought_keys.add(key)
        tree = self._catalog.files.tree(root.experiment)
        if not root.experiment.folder and needs_another_config(asker, tree):
            return []
        keyed = paths_to(tree, key)
        paths = [each for each in keyed if self._is_section(root._replace(path=each[:-1]), section)]
        if any(address.path in paths for address in self.settings.reads.keys() - self._guessed):
            return []  # The code is seen to read it, so the setting in question is another.
        if hints.ASKS_TO_DROP.search(key) and not hints.TRAINING.search(section):
            # That is right in training, so the code has to name such a section.
            paths = [each for each in paths if not hints.TRAINING.search(str(each))]
        found = [root._replace(path=each) for each in paths] or self._left_out(root, section, key)
        self._guessed.update(self._aliases.get(each, each) for each in found)
        return [self.settings.in_this_phase(each, asker) for each in found]

    def _left_out(self, root: Address, section: str, key: str) -> list[Address]:
        """A section of loader options that lacks the key does not get it from another section."""
        tree = self._catalog.files.tree(root.experiment)
        homes = (root._replace(path=each[:-1]) for each in paths_to(tree, "num_workers"))
        named = (
            h for h in homes if section not in ("", LOADER_SECTION) and self._is_section(h, section)
        )
        asked = (each.inner(key) for each in named if self._is_section(each, LOADER_SECTION))
        return [e for e in asked if not self.settings.peek(e) and not self.settings.read(e)]

    def _is_section(self, address: Address, wanted: str) -> bool:
        """Its path ends so, or it or the section around it names that class."""
        path, settings = address.path, self.settings
        if wanted == LOADER_SECTION:
            keys = (settings.peek(address) or EMPTY).keys()
            return bool(path) and {*keys} <= {*options.DEFAULTS, *options.LOADER_KEYWORDS}
        tail = tuple(filter(None, wanted.split(".")))
        if path[len(path) - len(tail) :] == tail:
            return True
        homes = (address._replace(path=each) for each in (path, path[:-1]) if each)
        return wanted[0].isupper() and any(self._names_class(each, wanted) for each in homes)

    def _names_class(self, section: Address, name: str) -> bool:
        """The key counts as sought, so that experiments with another class are told apart."""
        entries = (self.settings.peek(section) or EMPTY).value.items()
        texts = ((key, node.value) for key, node in entries if isinstance(node.value, str))
        keys = [str(key) for key, text in texts if text.rpartition(".")[2] == name]
        self.sought_keys.update(keys)
        return bool(keys)

    def _root(self, source: Source, *, is_read: bool = True) -> Address | None:
        self.sources[source] = is_read or self.sources.get(source, False)
        if fixed := self._catalog.fixed(source):
            return Address(fixed, ())
        is_given = self._experiment and self._experiment in self._catalog.experiments(source)
        return Address(self._experiment, ()) if self._experiment and is_given else None

    def _loaded(self, source: Source, asker: Site) -> Values:
        root = self._root(source)
        return self.settings.setting(root, asker).values() if root else {}

    def _merged(self, layers: list[Site], asker: Site) -> Values:
        settings = self.settings
        return (
            settings.site(Merged(settings, tuple(layers)), settings.frame(asker)).values()
            if layers
            else {}
        )

    def _over_defaults(self, variables: tuple[tuple[Frame, str], ...], made: Site) -> Values:
        settings, frame = self.settings, self.settings.frame(made)
        for root in filter(None, map(self._root, sources.merged_files(made))):
            self.defaults.update((home.scope, name) for home, name in variables)
            defaults = settings.site(Defaults(settings, variables, made), frame)
            return self._merged([defaults, settings.setting(root, made)], made)
        return {}

    def _located(self, name: Site) -> Values:
        makers = (self._builders.function(str(each), name) for each in constants(name.values()))
        calls = (call for each in makers if each for call in invoke(each, None)[0].calls())
        return union(dict.fromkeys(function_values(call), frozenset()) for call in calls)

    def _given(self, value: Value, asker: Site) -> Site:
        """As `**value` in a call."""
        return self._builders.starred(
            self.settings.site(Given((value,)), self.settings.frame(asker))
        )

    def _from_command_line(self, call: Site, key: str, cls: Class | str) -> Iterator[Value]:
        """`LightningCLI` gives a class the section under `key` as its arguments."""
        root = self._root(sources.any_file(call))
        if root and self.settings.read(root.inner(known.CLI_FIT).inner(key)):
            root = root.inner(known.CLI_FIT)
        node = self.settings.read(root.inner(key)) if root else None
        if root and node and isinstance(node.value, dict):
            section = self.settings.setting(root.inner(key), call)
            if self.settings.read(root.inner(key).inner(known.JSONARGPARSE.target)):
                return
            built = self._builders.later(section, known.JSONARGPARSE, section)
            arguments = self._given(_ANY_ENTRIES, call), self._builders.starred(built)
            if not isinstance(cls, str):
                yield Instance(cls, section, arguments)
            elif maker := self._builders.function(cls, section):
                yield from _results(maker._replace(arguments=arguments[1:]), section)

    def _runner_loaders(self, experiment: Experiment, root: Frame) -> Iterator[Value]:
        settings, asker = self.settings, root.at(root.scope.node)
        for key in known.RUNNER_LOADERS:
            is_training = key == known.RUNNER_LOADERS[0]
            address = Address(self._trained(experiment) if is_training else experiment, (key,))
            node, section = settings.read(address), settings.setting(address, asker)
            if not (node and isinstance(node.value, dict)):
                continue
            arguments = [self._builders.starred(section)]
            if not settings.read(address.inner("dataset")):  # It is a part, for others to inherit.
                arguments.insert(0, self._given(_ANY_ENTRIES, asker))
            batcher = settings.read(address.inner("batch_sampler"))
            if batcher and isinstance(batcher.value, dict):  # That is given these two instead.
                taken = (("sampler", None), ("batch_size", 1))
                entries = (
                    Entry(k, settings.site(Given((Constant(v),)), section.frame)) for k, v in taken
                )
                arguments.append(self._given(Collection(tuple(entries), is_mapping=True), asker))
            yield from self._loaders(section, key, arguments)

    def _mmcv_loaders(self, experiment: Experiment, root: Frame) -> Iterator[Value]:
        settings, asker = self.settings, root.at(root.scope.node)
        data = Address(experiment, (known.MMCV_DATA,))
        if not settings.read(data.inner(known.MMCV_OPTIONS["num_workers"])):
            return
        for key in known.RUNNER_LOADERS:
            own = data.inner(key)
            places = [
                (n, own.inner(k)) for n, k in (known.MMCV_OPTIONS | known.MMCV_OWN_OPTIONS).items()
            ]
            places += ((name, data.inner(k)) for name, k in known.MMCV_OPTIONS.items())
            given = {name: at for name, at in reversed(places) if settings.read(at)}
            entries = tuple(Entry(name, settings.setting(at, asker)) for name, at in given.items())
            section = settings.setting(own if settings.read(own) else data, asker)
            spread = self._given(Collection(entries, is_mapping=True), asker)
            yield from self._loaders(section, key, [spread])

    def _loaders(
        self, section: Site, key: str, arguments: list[Site], request: Request | None = None
    ) -> Values:
        """What torch's class makes of a section. A `request` adds its own keywords."""
        maker = self._builders.function(known.RUNNER_LOADER, section, key)
        call, keywords = (request.call, request.keywords) if request else (section, ())
        frames = invoke(maker._replace(arguments=tuple(arguments)), call, keywords) if maker else ()
        return union(map(returned_values, frames))


def _results(maker: Function, section: Site) -> Values:
    return union(map(returned_values, invoke(maker, section)))


def _layers(argument: Site) -> list[Site]:
    (site,) = passed_sites([argument])
    if not getattr(argument.node, "star", ""):
        return [site]
    return [
        each.source for each in elements(site.values())[::-1] if isinstance(each.source, Site)
    ] or [site]


def _asks_config(call: Site) -> bool:
    """It is Hydra's `instantiate`, or calls what that has made of a `_partial_`."""
    function = call.at(cst.ensure_type(call.node, cst.Call).func)
    is_held = isinstance(function.node, cst.Name) or function.is_own_attribute
    is_likely = is_held or call.name in known.INSTANTIATE.words
    is_likely = is_likely or bool(hints.LOADER.search(words(function.node)))
    return is_likely and any(
        library_name(each) in known.INSTANTIATE
        or (isinstance(each, Function) and isinstance(each.scope.module, ConfigModule))
        for each in function_values(call)
    )


def _with_parts(values: Values, names: list[str], depth: int = limits.NESTING) -> Iterator[Value]:
    """The objects that were built from a config, and those that they were given."""
    for value in values:
        made = origin(value)
        if made and is_in_config(made) and made.name in names:
            yield value
        elif depth and (isinstance(value, Collection) or (made and is_in_config(made))):
            holders = [each.values() for each in given_to(made)] if made else [only(value)]
            for source, _ in (choice for each in holders for choice in lookup(each, Key.ANY)):
                if isinstance(source, Site) and _may_hold(source, names):
                    yield from _with_parts(source.values(), names, depth - 1)


def _may_hold(site: Site, names: list[str]) -> bool:
    """Spares the model from being built in search of a loader."""
    node = written_node(site)
    return node is not None and bool(sections_naming(node, tuple(names)))
