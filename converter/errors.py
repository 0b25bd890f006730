"""The converter's one exception."""


class ConversionError(ValueError):
    """The source cannot become a model that runs. The message names the cause."""


def cause_of(op_error: Exception) -> str:
    """TensorFlow puts it between a stack trace and the path to the node."""
    return str(op_error).partition("[[")[0].strip().rpartition("\n")[2]
