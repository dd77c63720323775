"""From a cell's `step` to checked equations and their derivatives, which every back end then runs."""
