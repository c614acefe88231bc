"""The manual. `generate` writes its references."""
