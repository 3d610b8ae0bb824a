"""The page. It loops over the methods' sections, and fits nothing."""
