"""What a file that trains is compared with."""

import numpy as np


def keras_losses(model, batches):
    """By Keras's own training step, which also trains the model."""
    losses = []
    for batch in batches:
        model.reset_metrics()
        losses.append(model.train_on_batch(*batch))
    return np.float32(losses)
