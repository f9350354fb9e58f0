"""The public functions that stand on the order of items: sorts, searches and selection by rank."""
