"""A file's tensors as terms, for the builder to work on."""

from __future__ import annotations

from ..language import dtypes as dt
from ..language.terms import Term
from .graph import ABSENT, Operator, Tensor
from .strings import strings_of


def term_of(tensor: Tensor, *, is_resizable: bool = False) -> Term:
    """`is_resizable` is for a stand-in that must follow any resize, as the op it replaces did."""
    is_plain = not tensor.quantization and tensor.stored.sparsity is None
    is_readable = tensor.is_constant and is_plain and tensor.dtype in dt.BY_NAME
    is_text = tensor.is_constant and tensor.dtype == "string" and not tensor.shape
    text = next(strings_of(tensor), None) if is_text else None
    return Term(
        tensor.dtype,
        tensor.shape,
        value=tensor.array() if is_readable else text,
        tensor=tensor,
        quantization=tensor.quantization,
        is_resizable=is_resizable and not tensor.is_constant,
    )


def inputs_of(old: Operator, *, is_resizable: bool = True) -> list[Term]:
    terms = {each: term_of(each, is_resizable=is_resizable) for each in old.inputs}
    return [terms[each] for each in old.inputs if each is not ABSENT]
