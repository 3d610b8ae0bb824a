"""What the sections of the report share: sheets, colours, maps, surfaces and wording."""
