"""Where the arguments of library calls end up. Every backward search reads this one table.

A subject's own file may list more entries, which `TABLE` then takes in.
"""

from __future__ import annotations

from dplint.libraries.flows import Entry, Link, Table, row
from dplint.libraries.names import Names


def functions(packages: str, names: str) -> Names:
    return Names(*(f"{packages}:{name}" for name in names.split()))


_CONTAINERS = (
    Entry((row("* -> self[item]"),), methods="append appendleft add"),
    Entry((row("1 -> self[item]"),), methods="insert"),
    Entry((row("0[item] -> self[item]"),), methods="extend extendleft"),
    Entry(
        (row("* -> self", Link.SHALLOW), row("*[item] -> self[item]"), row("** -> self[own]")),
        methods="update",
    ),
    Entry((row("1 -> self[key]"),), methods="setdefault"),
    Entry((row("self[key] -> result"), row("1 -> result")), methods="get pop setdefault"),
    Entry((row("self[item] -> result"),), methods="popleft __next__ get_nowait"),
    Entry(
        (row("-> self"),),
        methods="pop popleft popitem remove discard clear sort reverse rotate",
    ),
    Entry((row("-> 0"),), functions("random|numpy", "shuffle")),
    Entry((row("self[value] -> result[item]"),), methods="values"),
    Entry((row("self[value] -> result[item][1]"),), methods="items"),
    Entry((row("self -> result", Link.ITEMS),), methods="keys __iter__"),
    Entry(
        (row("0 -> result", Link.ITEMS),),
        functions("builtins", "list tuple sorted reversed set frozenset iter")
        | Names("collections:deque", "tqdm:tqdm", "tqdm:tqdm_notebook", "rich:track"),
    ),
    Entry(
        (row("0[item] -> result[item]"),),
        functions("itertools", "cycle islice") | functions("random", "sample choices"),
    ),
    Entry((row("1[item] -> result[item]"),), functions("builtins", "filter")),
    Entry((row("*[item] -> result[item]"),), functions("itertools", "chain")),
    Entry((row("0[item] -> result"),), Names("builtins:next", "random:choice")),
    Entry((row("0[item] -> result[item][1]"),), Names("builtins:enumerate", "tqdm:tenumerate")),
    Entry((row("*[item] -> result[item][own]"),), Names("builtins:zip", "itertools:zip_longest")),
    Entry(
        (
            row("0 -> result", Link.SHALLOW),
            row("0[item][1] -> result[value]"),
            row("** -> result[own]"),
        ),
        Names("builtins:dict", "collections:OrderedDict"),
    ),
    Entry((row("0 -> result", Link.SHALLOW),), Names("copy:copy")),
    Entry((row("0 -> result", Link.COPY),), Names("copy:deepcopy")),
    Entry((row("1 -> result"),), Names("typing:cast")),
    Entry((row("0 -> result", Link.COPY),), functions("builtins", "int float")),
    Entry((row("0 -> result", Link.SIZE),), functions("builtins", "len type isinstance")),
)

_ARRAYS = (
    Entry(
        (row("0 -> result", Link.VIEW),),
        functions("torch", "from_numpy as_tensor unsqueeze permute flatten narrow")
        | functions("numpy", "asarray expand_dims ravel flipud fliplr rot90")
        | functions("numpy|torch", "transpose squeeze reshape moveaxis swapaxes"),
    ),
    Entry(
        (row("self -> result", Link.VIEW),),
        methods="view view_as reshape permute transpose swapaxes squeeze unsqueeze narrow ravel"
        " detach numpy t",
        attributes="T data",
    ),
    Entry(
        (row("0 -> result", Link.COPY),),
        functions("torch", "tensor Tensor FloatTensor DoubleTensor LongTensor clone")
        | functions("numpy", "array ascontiguousarray copy float32 float64"),
    ),
    Entry(
        (row("self -> result", Link.COPY),),
        methods="copy clone astype type to cpu cuda float double half long int tolist to_list"
        " to_numpy to_dict sort_index contiguous",
        attributes="values",
    ),
    Entry(
        (row("0 -> result", Link.ELEMENTWISE),),
        functions(
            "numpy|torch", "sqrt log log1p exp pow power reciprocal clamp clip softmax round abs"
        ),
    ),
    Entry(
        (row("self -> result", Link.ELEMENTWISE),),
        methods="sqrt log log1p exp pow reciprocal clamp clip softmax round abs",
    ),
    Entry(
        (row("self -> result"), row("* -> self", Link.ELEMENTWISE)),
        methods="add_ sub_ mul_ div_ pow_ neg_ log_ exp_",
    ),
    Entry((row("self -> result"), row("0 -> self", Link.COPY)), methods="copy_ fill_"),
    Entry(
        (row("self -> result", Link.SIZE),),
        methods="size numel dim",
        attributes="shape dtype ndim",
    ),
)

TABLE = Table((*_CONTAINERS, *_ARRAYS))
