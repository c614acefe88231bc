"""The provider's settlement of a trial, and its check against the packets counted. No I/O."""
