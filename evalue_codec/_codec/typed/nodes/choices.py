# cython: language_level=3, auto_pickle=False, annotation_typing=False
"""Nodes for unions and recursive types."""

from typing import Any

from evalue_codec._format.errors import ValidationError

from .base import Node, State, is_refusal


class Union(Node):
    """Offers a value to each option, the most likely first."""

    def __init__(self, expected: str, options: list[Node]) -> None:
        Node.__init__(self, expected)
        self.exacts = {option.exact for option in options if option.exact is not None}
        self.options = [option for option in options if option.exact is not type(None)]

    def check(self, value: Any, state: State) -> Any:
        if type(value) in self.exacts:
            return value
        if len(self.options) == 1:
            return self.first_fit(self.options, value, state)
        ranked = [(option.misfit(value), at, option) for at, option in enumerate(self.options)]
        ranked.sort()
        outer = state.tried
        state.tried = {} if outer is None else outer
        try:
            return self.first_fit([entry[2] for entry in ranked], value, state)
        finally:
            state.tried = outer

    def first_fit(self, options: list[Node], value: Any, state: State) -> Any:
        errors = []
        for option in options:
            dims = state.dims and state.dims.copy()
            try:
                return option.check(value, state)
            except ValidationError as error:
                if not is_refusal(error):
                    raise
                state.dims = dims
                if error.steps or not error.reason.startswith(f"expected {option.expected}, "):
                    errors.append(error)
        # An option that got further knows more than that the value is none of them.
        raise max(errors, key=_depth) if errors else self.mismatch(value)


def _depth(error: ValidationError) -> int:
    return len(error.steps)


class Recursion(Node):
    """Stands for a type that contains it."""

    def __init__(self, expected: str) -> None:
        Node.__init__(self, expected)
        self.target: Node = self

    def check(self, value: Any, state: State) -> Any:
        return self.built(value, state) if state.tried is None else self.remembered(value, state)

    def built(self, value: Any, state: State) -> Any:
        return self.target.checked(value, state)

    def misfit(self, value: Any) -> int:
        return self.target.misfit(value)
