"""The control protocol between controller and agents. `make docs` writes its schema."""
