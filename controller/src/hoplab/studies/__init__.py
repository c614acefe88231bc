"""Published studies: their replay, their formulas, and advice from those."""
