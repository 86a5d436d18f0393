"""Flattens nested inputs to float arrays by path, and matches nested gradients to them.

A path reads as the expression that selects the array, such as `layers[0]['W']`.
"""

import sys
from collections import deque
from collections.abc import Iterator, Mapping, MutableMapping
from copy import copy
from dataclasses import dataclass, fields, is_dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np

from askdx.engine.types import Array


def is_on_gpu(value: Any) -> bool:
    """Return whether `value` is a CuPy array, without importing CuPy."""
    return isinstance(value, getattr(sys.modules.get("cupy"), "ndarray", ()))


def copy_to_host(value: Any) -> Array:
    """Return a NumPy copy of `value`."""
    return value.get() if is_on_gpu(value) else np.array(value)


def _is_named_tuple(value: Any) -> bool:
    return isinstance(value, tuple) and hasattr(value, "_fields")


def _is_record(value: Any) -> bool:
    is_dataclass_instance = is_dataclass(value) and not isinstance(value, type)
    return is_dataclass_instance or _is_named_tuple(value) or isinstance(value, SimpleNamespace)


def _get_children(value: Any) -> dict[Any, Any] | None:
    """Return a container's items by key, field name or index, and None for any other value."""
    if isinstance(value, Mapping):
        return dict(value)
    if _is_named_tuple(value):
        return value._asdict()
    if isinstance(value, SimpleNamespace):
        return dict(vars(value))
    if _is_record(value):
        return {field.name: getattr(value, field.name, None) for field in fields(value)}
    is_object_array = isinstance(value, np.ndarray) and value.dtype == object and value.ndim > 0
    if is_object_array or isinstance(value, list | tuple | deque):
        return dict(enumerate(value))
    return None


def _replace_children(container: Any, children: dict[Any, Any]) -> Any:
    """Return a shallow copy of `container` with `children` in place of the items of those keys."""
    if _is_named_tuple(container):
        return container._replace(**children)
    if isinstance(container, tuple):
        return tuple(children.get(index, item) for index, item in enumerate(container))
    if isinstance(container, Mapping) and not isinstance(container, MutableMapping):
        return {**container, **children}
    result = copy(container)
    for key, child in children.items():
        if _is_record(result) and not isinstance(result, Mapping):
            object.__setattr__(result, key, child)  # a dataclass may be frozen
        else:
            result[key] = child
    return result


def _holds_only_numbers(value: Any) -> bool:
    if type(value) in (list, tuple):
        return len(value) > 0 and all(map(_holds_only_numbers, value))
    return isinstance(value, int | float | complex | np.number)


def _convert_to_array(value: Any) -> Array | None:
    try:
        return copy_to_host(value)
    except ValueError:  # a ragged list
        return None


def _has_nonzero_value(gradient: Any) -> bool:
    """None and zeros are the usual ways to say that an input, such as ids, has no gradient."""
    if (children := _get_children(gradient)) is not None:
        return any(map(_has_nonzero_value, children.values()))
    array = _convert_to_array(gradient)
    if array is not None and array.dtype.kind in "biufc":
        return bool(array.any())
    return gradient is not None


@dataclass(frozen=True)
class InputNode:
    """A float array, a container of some, or a constant, which has neither array nor children."""

    path: str
    value: Any
    array: Array | None
    children: "dict[Any, InputNode]"

    @classmethod
    def from_value(cls, path: str, value: Any) -> "InputNode":
        """`path` is empty for the root. A rectangular list of numbers is one array."""
        items = _get_children(value)
        array = _convert_to_array(value) if items is None or _holds_only_numbers(value) else None
        if array is not None:
            if array.dtype.kind == "c":
                raise TypeError(
                    f"{path} is complex: pass its real and imaginary parts as two inputs"
                )
            return cls(path, value, array if array.dtype.kind == "f" else None, {})
        children = {
            key: cls.from_value(_format_path(path, value, key), item)
            for key, item in (items or {}).items()
        }
        has_floats = any(child.has_floats for child in children.values())
        return cls(path, value, None, children if has_floats else {})

    @property
    def has_floats(self) -> bool:
        return self.array is not None or bool(self.children)

    def iterate_leaves(self) -> "Iterator[tuple[InputNode, Array]]":
        if self.array is not None:
            yield self, self.array
        for child in self.children.values():
            yield from child.iterate_leaves()

    def substitute_arrays(self, arrays: Mapping[str, Any]) -> Any:
        """Return the value with each float array replaced by the one at its path in `arrays`."""
        if self.array is not None:
            return arrays[self.path]
        children = {
            key: child.substitute_arrays(arrays)
            for key, child in self.children.items()
            if child.has_floats
        }
        return _replace_children(self.value, children) if children else self.value

    def flatten_gradients(self, gradient: Any) -> dict[str, Array]:
        """Return float64 gradients by path. An AssertionError lists each structural mismatch."""
        gradients: dict[str, Array] = {}
        if errors := [*self._match_gradient(gradient, gradients)]:
            raise AssertionError("\n".join(errors))
        return gradients

    def _match_gradient(self, gradient: Any, gradients: dict[str, Array]) -> Iterator[str]:
        """Add this node's gradients to `gradients`, and yield a message for each mismatch."""
        if not self.has_floats:
            if _has_nonzero_value(gradient):
                yield (
                    f"{self.path}: backward returned a gradient that cannot be checked, since this "
                    "input is not an array of floats or a container of them. Pass it as floats, "
                    "or return None for it"
                )
        elif gradient is None:
            for leaf, _ in self.iterate_leaves():
                yield (
                    f"{leaf.path}: backward returned no gradient for this input. "
                    "If it is a constant, bind it with functools.partial"
                )
        elif self.array is not None:
            yield from self._match_array(self.array.shape, gradient, gradients)
        else:
            yield from self._match_container(gradient, gradients)

    def _match_array(
        self, shape: tuple[int, ...], gradient: Any, gradients: dict[str, Array]
    ) -> Iterator[str]:
        array = _convert_to_array(gradient)
        if array is None or array.dtype.kind not in "biuf":
            actual = getattr(gradient, "dtype", type(gradient).__name__)
            yield f"{self.path}: the gradient must be an array of real numbers, not {actual}"
        elif array.shape != shape:
            hint = ". Likely a transpose" if array.shape[::-1] == shape else ""
            yield f"{self.path}: the gradient is {array.shape}, the input {shape}{hint}"
        else:
            gradients[self.path] = array.astype(np.float64)

    def _match_container(self, gradient: Any, gradients: dict[str, Array]) -> Iterator[str]:
        if getattr(gradient, "ndim", 0) > 0:  # the stacked gradients of a list's equal shapes
            gradient = [*copy_to_host(gradient)]
        if _is_named_tuple(self.value) and type(gradient) in (list, tuple):
            keys = dict(enumerate(self.children))
            gradient = {keys.get(index, index): item for index, item in enumerate(gradient)}
        if (items := _get_children(gradient)) is None:
            yield (
                f"{self.path}: the gradient is a {type(gradient).__name__}, "
                f"the input a {type(self.value).__name__} with keys {[*self.children]}"
            )
            return
        for key, child in self.children.items():
            yield from child._match_gradient(items.get(key), gradients)
        for key in items:
            if key not in self.children:
                yield (
                    f"{_format_path(self.path, self.value, key)}: backward returned a gradient "
                    f"for this key, but the keys of {self.path or 'inputs'} are {[*self.children]}"
                )


def _format_path(parent_path: str, parent: Any, key: Any) -> str:
    if not parent_path:
        return str(key)
    return f"{parent_path}.{key}" if _is_record(parent) else f"{parent_path}[{key!r}]"
