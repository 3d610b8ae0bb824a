"""One scan on one sheet, for a neurologist. It scores nothing."""
