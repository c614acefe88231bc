"""A lab whose every part can be broken, and what must hold afterwards."""
