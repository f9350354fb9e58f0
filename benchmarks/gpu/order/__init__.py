"""The rows that stand on the order of items: sorts, searches and selections."""
