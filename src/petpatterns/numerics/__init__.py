"""Array mathematics that several methods share. No tables, files or plots."""
