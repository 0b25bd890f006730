"""Trials of a file that was made from another .tflite file."""

from __future__ import annotations

from ...model_file import Model, load
from ..samples import Sample
from .child import Child, Failure
from .interpreter import Arrays, File
from .trials import Origin, Outcome, Trials


class AgainstOriginal(Trials):
    """The result must run where the original does. Values may differ: that is what repairs do."""

    def __init__(self, file: File, model: Model, original: File) -> None:
        super().__init__(file, model)
        if self.file.scratch:
            original, _ = self.confined(original, load(original.source))
        self._original = Child(original.opener(model))

    def _compare(self, call: Sample, got: Arrays | Failure, origin: Origin) -> Outcome:
        if not isinstance(got, Failure):
            return Outcome(is_telling=True)
        expected = self.in_child(self._original, self.limits(origin), "run", call)
        if isinstance(expected, Failure):
            return Outcome(rejection=expected)
        return Outcome(failure=got, is_telling=True)

    def _replay(self) -> None:
        self._original.close()

    def close(self) -> None:
        self._original.close()
        super().close()
