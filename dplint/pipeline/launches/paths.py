"""Which files an expression may name, as patterns with `*` for what the code leaves open."""

from __future__ import annotations

import posixpath
import re
from itertools import islice, product

import libcst as cst

from dplint.semantics import limits
from dplint.semantics.arguments import given_to
from dplint.semantics.tree import receiver
from dplint.semantics.values import Constant, Opaque, Site, Value

ANYTHING = "*"
_JOINS = ("join", "joinpath", "Path", "PurePath")
_SAME_FILE = frozenset(
    {"open", "read", "read_text", "read_bytes", "str", "fspath", "abspath", "realpath", "normpath"}
    | {"resolve", "absolute", "expanduser", "as_posix", "to_absolute_path", "decode"}
)


def path_patterns(site: Site, depth: int = limits.PATH_DEPTH) -> list[str]:
    """For a path, an open file or the text of one."""
    if not depth:
        return [ANYTHING]
    found = (pattern for value in site.values() for pattern in _of_value(value, depth - 1))
    return list(dict.fromkeys(re.sub(r"\*+", "*", each) for each in found))


def _of_value(value: Value, depth: int) -> list[str]:
    if isinstance(value, Constant):
        return [str(value.value).replace("\\", "/")] if value.value else []
    if not isinstance(value, Opaque):
        return [ANYTHING]
    site = value.site
    match site.node:
        case cst.Name(value="__file__"):
            return [site.scope.module.path.as_posix()]
        case cst.WithItem(item=item):
            return path_patterns(site.at(item), depth)
        case cst.BinaryOperation(left=left, operator=cst.Divide() | cst.Add() as sign, right=right):
            return _joined([site.at(left), site.at(right)], "/" * (type(sign) is cst.Divide), depth)
        case cst.FormattedString(parts=parts):
            texts = (
                path_patterns(site.at(each.expression), depth)
                if isinstance(each, cst.FormattedStringExpression)
                else [getattr(each, "value", ANYTHING)]
                for each in parts
            )
            return ["".join(each) for each in islice(product(*texts), limits.VALUES)]
        case cst.Attribute(value=owner, attr=cst.Name(value="parent")):
            return list(map(_folder, path_patterns(site.at(owner), depth)))
        case cst.Attribute(value=owner, attr=cst.Name(value="stem")):
            names = map(posixpath.basename, path_patterns(site.at(owner), depth))
            return [posixpath.splitext(each)[0] for each in names]
        case cst.Call():
            return _of_call(site, depth)
    return [ANYTHING]


def _of_call(call: Site, depth: int) -> list[str]:
    if call.name not in (*_JOINS, *_SAME_FILE, "dirname"):
        return [ANYTHING]
    given, owner = given_to(call), receiver(call.node)
    is_method = owner is not None and any(type(v) is Opaque for v in call.at(owner).values())
    parts = [call.at(owner), *given] if owner and is_method else given
    if call.name in _JOINS and parts:
        return _joined(parts, "/", depth)
    if call.name == "dirname" and parts:
        return list(map(_folder, path_patterns(parts[0], depth)))
    return path_patterns(parts[0], depth) if call.name in _SAME_FILE and parts else [ANYTHING]


def _folder(pattern: str) -> str:
    return ANYTHING if pattern.endswith(ANYTHING) else posixpath.dirname(pattern)


def _joined(parts: list[Site], separator: str, depth: int) -> list[str]:
    ways = product(*(path_patterns(each, depth) for each in parts))
    return [separator.join(each) for each in islice(ways, limits.VALUES)]
