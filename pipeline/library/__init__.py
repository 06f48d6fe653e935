"""A notes folder as a library that grows: its courses and lectures, whichever run added them."""
