"""A tour of the extension on a throwaway server. Start it with scripts/demo."""
