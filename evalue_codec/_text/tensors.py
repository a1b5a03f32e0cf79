"""Reads a tensor from its tokens. Memory is taken as the elements come, whatever the shape claims."""

import bisect
import math

import numpy as np

from .._format.dtypes import DTYPES, Array, numpy_dtype
from .._format.layout import Shape, TensorSpec, is_valid_shape
from .._format.limits import MAX_RANK
from .numbers import BadWord, bytes_of, is_pair
from .tokens import TextError, Tokens

ABRIDGED = "abridged"
_WORDS_AT_A_TIME = 1 << 14


def read_tensor(tokens: Tokens, code: int) -> Array:
    """What follows a dtype's name: the shape, any dim order, and the elements."""
    shape = _numbers(tokens, "[", "]", "the shape")
    if not is_valid_shape(shape, DTYPES[code].size):
        raise tokens.error("a tensor must have fewer than 2^63 bytes")
    order = _order(tokens, len(shape)) if tokens.take_if("order") else tuple(range(len(shape)))
    refuse_abridged(tokens)
    elements = _Elements(tokens, code)
    elements.read(shape if math.prod(shape) else (0,))
    array = TensorSpec(code, shape).carrier().over(elements.finish())
    laid_out = np.array(array.transpose(order), order="C").transpose(np.argsort(order))
    return laid_out.view(numpy_dtype(code))


def read_scalar(tokens: Tokens, code: int) -> Array:
    """What follows a dtype's name in `float32(1.5)`, as a tensor of rank 0."""
    elements = _Elements(tokens, code)
    if is_pair(code):  # whose own parentheses serve
        elements.read(())
    else:
        tokens.expect("(", "before the number")
        elements.read(())
        tokens.expect(")", "after the number")
    return TensorSpec(code, ()).over(elements.finish())


def refuse_abridged(tokens: Tokens) -> None:
    if tokens.peek() == ABRIDGED:
        raise tokens.error(
            "this text is abridged, so the data is not in it; run `evalue text` again without --abridge"
        )


def _order(tokens: Tokens, rank: int) -> Shape:
    order = _numbers(tokens, "(", ")", "the order")
    if sorted(order) != list(range(rank)):
        raise tokens.error(f"the order must have each of the {rank} axes once, counted from 0")
    return order


def _numbers(tokens: Tokens, opening: str, closing: str, what: str) -> Shape:
    tokens.expect(opening, f"before {what}")
    numbers: list[int] = []
    while not tokens.take_if(closing):
        word = tokens.take()
        if not (word.isascii() and word.isdecimal() and len(word) < 20):
            raise tokens.unexpected(f"a whole number in {what}", word)
        if len(numbers) == MAX_RANK:
            raise tokens.error(f"a tensor has at most {MAX_RANK} dims")
        numbers.append(int(word))
        if tokens.peek() != closing:
            tokens.expect(",", f"or {closing} in {what}")
    return tuple(numbers)


class _Elements:
    """Collects words, and turns many at a time into bytes."""

    def __init__(self, tokens: Tokens, code: int) -> None:
        self._tokens = tokens
        self._code = code
        self._data = bytearray()
        self._words: list[str] = []
        self._ends: list[int] = []  # of each run of words, among them
        self._lines: list[int] = []  # of each run

    def read(self, dims: Shape) -> None:
        """One element, or else lists of them."""
        if dims:
            self._read_list(dims)
        elif is_pair(self._code):
            self._tokens.expect("(", "before an element's two numbers")
            self._read_word()
            self._tokens.expect(",", "between an element's two numbers")
            self._read_word()
            self._tokens.expect(")", "after an element's two numbers")
        else:
            self._read_word()

    def finish(self) -> bytearray:
        try:
            self._data += bytes_of(self._words, self._code).data
        except BadWord as error:
            raise TextError(str(error), self._lines[bisect.bisect(self._ends, error.at)]) from None
        for waiting in (self._words, self._ends, self._lines):
            waiting.clear()
        return self._data

    def _read_list(self, dims: Shape) -> None:
        tokens = self._tokens
        tokens.expect("[", "before a row of the tensor")
        first_line = tokens.line
        count = 0
        while not tokens.take_if("]"):
            if len(dims) == 1 and not is_pair(self._code) and (words := tokens.take_words()):
                self._add(words)
                count += len(words)
            else:
                self.read(dims[1:])
                count += 1
                if tokens.peek() != "]":
                    tokens.expect(",", "or ] in the tensor")
            if len(self._words) >= _WORDS_AT_A_TIME:
                self.finish()
        if count != dims[0]:
            start = "" if first_line == tokens.line else f" from line {first_line} on"
            raise tokens.error(f"the shape says {dims[0]} items here, and there are {count}{start}")

    def _read_word(self) -> None:
        word = self._tokens.take()
        if not word[-1:].isalnum() and not word.endswith("."):
            raise self._tokens.unexpected("a number", word)
        self._add([word])

    def _add(self, words: list[str]) -> None:
        self._words += words
        self._ends.append(len(self._words))
        self._lines.append(self._tokens.line)
