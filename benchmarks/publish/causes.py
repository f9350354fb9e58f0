"""Why rows fall short. A row takes the first cause whose pattern its name matches.

A cause is shown only while one of its rows falls short. It holds no measured figure, which a new run would outdate.
"""

_GPU = {
    r"^small ragged sum, checked": "warpfold checks the offsets, which waits for the card. PyTorch checks nothing.",
    r"^small .* with gradient": (
        "The time is the host's. Both passes run Python, where PyTorch's run none, and even an `autograd.Function` "
        "that does nothing takes much of PyTorch's whole step. Raw indices also take three launches to group."
    ),
    r"^small (sum|argmax|histogram|run_lengths|searchsorted), 2\^|^small sums under": (
        "The time is the host's. Python runs before the native call, in part to ask whether a gradient or a trace is "
        "wanted."
    ),
    r"^training: scatter sum of 10,000 x": (
        "The time is the host's, as both passes run Python. The check of the index also waits for the card."
    ),
    r"^training: scatter sum of 10,000,000 x": (
        "Totals that fit no block's shared memory take three passes: the items are measured, split by node, and added. "
        "PyTorch makes one pass of atomics, whose bits vary. If the index is checked, the card is also idle until "
        "the backward pass is launched."
    ),
    r"^training: recurrence .* backward": "PyTorch hands a backward pass to another thread, which adds time.",
    r"^jitted": "XLA runs each call through Python. The gradient of a maximum also finds its argument again.",
    r"^grouped sum": (
        "Each item is a random read of memory. PyTorch reads in order and adds atomically, so its bits vary. For one "
        "reduction, `reduce_by_id` is the faster call."
    ),
    r"^grouping": "`Segments.from_ids` also checks the ids and makes offsets, where CUB only sorts.",
    r"^sum by id, 10,000 x 64": "The call is small, and PyTorch makes one pass of atomics, whose bits vary.",
    r"^partition": "CUB reverses the items that fail the test, and so reads them once. warpfold keeps their order.",
    r"^ragged (arg)?sort, power law": (
        "The target allows less time than the short segments alone take. The long ones then take four sweeps."
    ),
    r"^top (10|1,000) of 2\^28$": (
        "The read itself is near the ceiling, but a sample comes before it, and rounds of narrowing and a last sort "
        "after it. More parts, more loads in flight and smaller blocks are no faster."
    ),
    r"^repeat by counts": "A tile waits for its look-back before it can write. A kept `Segments` needs no look-back.",
    r"of f16 images": (
        "In NCHW each run of items takes two divisions for its address, and a variance takes another to join it. More "
        "loads in flight, more blocks and other lengths of parts gain little."
    ),
    r"^cumprod f32$": (
        "Each item is converted to f64 and back, so that no partial product overflows, and the wide accumulators leave "
        "room for fewer items in flight."
    ),
    r"power law, packed": (
        "So many rows need three bands for each multiprocessor, so few of a band's entries share a sector of memory, "
        "and a second launch joins their slots. The kernel waits at its barriers, and other sizes of bands and slots "
        "are no faster."
    ),
    r"^first ragged sum, empty": "The call compiles two kernels, one after the other.",
    r"^ragged, \d+ wide": (
        "The reduction itself takes about PyTorch's time, but a launch before it shares out the segments, and two "
        "after it join those that span tiles."
    ),
    r"^unique with the inverse, among 10\^8|^first gradient": "It misses by less than runs differ.",
    r"^compress by a function, keeping 1%": "It misses by less than runs differ, and has not been profiled.",
    r"^collective block (exclusive )?scan": "The target allows 1.05 times CUB's time. There is no profile.",
    r"^ranges, power law, shuffled": (
        "Most ranges hold one or two items, and each costs a random read of whole sectors, so the memory is busy with "
        "bytes that the share does not count. Prefetching, more blocks and more items in flight are no faster."
    ),
    r"2\^24 bins, weighted": (
        "Exact totals for so many bins would take 1.6 GB, so the samples are sorted by bin. PyTorch adds atomically, "
        "and its bits vary."
    ),
}

_CPU = {
    r"\b100 items": (
        "The time is all overhead, part of it Python's, and no native function stands out in the profile. The peer is "
        "a plain `np.sum`, whatever warpfold's call does."
    ),
    r"^(sum|max|argmax) f(32|16)|^sum with skipna$|^max of 3 long rows|^cumsum i64": (
        "Nearly all of the time is the loop that reads memory, and the peer is near that speed too. Other distances of "
        "prefetching change little. Stores that bypass the cache would speed the cumsum, but slow whatever reads it."
    ),
    r"^ragged sum, mean 1000": (
        "Nearly all of the time is the loops that read the segments, which are slower than that of a flat sum. The "
        "cause of that has not been found."
    ),
    r"^ragged sum": (
        "warpfold also checks the offsets, and passes its totals through a buffer, where Numba's loop does neither. "
        "The muons' segments are so short that this is most of the work."
    ),
    r"^any, true": "The time is the call's overhead, since only the first items are read.",
    r"^cumsum (along rows of 16|down 2 columns)": "Each column of a block is scanned an item at a time.",
    r"^skew, bincount 65,536": (
        "The common sample has copies of its own counter, and each sample takes a choice between those and the table. "
        "A piece whose first samples miss the common one goes without."
    ),
    r"^bincount, 1,000 samples": (
        "Both leave untouched pages to the system, whose mapping and unmapping take most of the time. warpfold finds "
        "the greatest sample in a call of its own."
    ),
    r"^rolling (mean|var)": (
        "An item takes three joins, where Bottleneck adds one item and subtracts another. Subtracting lets one huge "
        "value spoil later results."
    ),
    r"^sort, \w+ f32": (
        "On this processor NumPy sorts in AVX-512. A third of warpfold's time is its sorting network, and most of the "
        "rest reads the keys twice and scatters them to buckets. Smaller buckets and prefetching are no faster."
    ),
    r"^fused dot product": (
        "BLAS reads memory without a pause. warpfold multiplies a piece and then sums it, and memory is idle during "
        "the sum. Shorter pieces, prefetching and wider loads are no faster."
    ),
    r"^top 2 of rows of 64|^medians": (
        "On this processor `np.partition` runs in AVX-512. warpfold copies and encodes each piece before it looks at "
        "it, sorts a short row whole, and gives the top k in order with their indices."
    ),
    r"^compress": (
        "Polars' flags are bits already, and its allocator reuses pages. NumPy's flags are bytes, which take a pass to "
        "pack, and its new pages must be cleared. A function reads the items twice."
    ),
    r"^sum by shuffled ids": "A new `Segments` sorts the ids. For one reduction, `reduce_by_id` is the faster call.",
    r"^sum of f64 by i64 id": (
        "A total also keeps its rounding errors, so that a long chain is as accurate as a pairwise sum. It is twice "
        "the size of the peers' totals, and takes four additions where theirs take one."
    ),
}

CAUSES = {"gpu": _GPU, "cpu": _CPU}
