"""Studies: study file → contests → runs → a results folder."""
