"""What an experiment can choose by `type`. Each package has one interface and one registry."""
