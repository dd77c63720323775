"""seqlab's models, written again in other libraries: what the race times, and what the tests compare against."""
