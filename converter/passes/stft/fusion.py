"""One way to put a fused op in the place of a transform and its neighbours."""

from __future__ import annotations

from dataclasses import dataclass

from ....language.builder import Term
from ....model_file import Operator, Subgraph, Tensor
from ...lowering.writer import write


@dataclass(frozen=True)
class Fusion:
    transform: Operator
    result: Tensor
    fused: Term

    def apply(self, subgraph: Subgraph) -> bool:
        """Does nothing if another reader would still need the transform."""
        trial = Subgraph(subgraph.inputs, subgraph.outputs, subgraph.operators)
        new = write(self.fused, [self.result])
        trial.rewrite(lambda old: new if self.result in old.outputs else None)
        trial.drop_unused()
        if self.transform in trial.operators:
            return False
        subgraph.operators = trial.operators
        return True
