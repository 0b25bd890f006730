"""The converter's one exception."""


class ConversionError(ValueError):
    """The source cannot become a model that runs. The message names the cause."""
