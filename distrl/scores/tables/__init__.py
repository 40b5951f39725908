"""A board laid out as tables and notes, ready for any format that people read."""
