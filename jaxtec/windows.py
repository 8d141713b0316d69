"""The endless, shuffled stream of training batches."""

import grain
import numpy as np

from jaxtec.series.examples import Batch, Examples

_ENDLESS = 2**53  # Grain's own endless length overflows when it is batched by one


def training_batches(
    examples: Examples, size: int, seed: int, start: int = 0, host: int = 0, hosts: int = 1
) -> grain.DatasetIterator[Batch]:
    """This host's share of each batch from step `start` on.

    The order depends on the seed alone, so a step number is all that resuming needs.
    """
    indices = grain.MapDataset.range(len(examples)).shuffle(seed).repeat()[start * size : _ENDLESS]
    batches = indices.batch(size).map(lambda batch: examples.batch(np.split(batch, hosts)[host]))
    ahead = grain.ReadOptions(num_threads=2, prefetch_buffer_size=2)
    return batches.to_iter_dataset(ahead).__iter__()
