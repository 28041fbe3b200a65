"""Keeps a model's state where the caller has it, so that the arena holds no copy.

A graph's state is explicit: each "piece" is an input, and an output with its next value. The
library aligns the caller's memory within itself, so a tensor can have its "home" there, and any
kernel can read or write it. `patterns` recognises how each piece changes, and `rewriting` turns
the graph into one without state, whose "moves" and layers work on those homes:

- A shift register, or an SVDF's memory, is a ring of rows. A step pushes only its new rows. A layer
  reads the ring where it lies (`ring_readers`), or, if `choosing` finds that much slower, from a
  copy of just the rows that it needs.
- If layers need all of a shift register's window in one block, or if that is faster, the window
  slides within its home.
- A write at a run-time index changes the home, and nothing else of it moves.
- Any other piece is read at home, and its next value is written there if that is safe.
- A matrix product reads any of these through the layers that rearrange it, as `views` finds.

An inference that fails must leave the state as it was. Only callbacks, custom operators and NPUs
can fail, so `ordering` puts every write after the last of those. A write at an index, which the
layers after it must see, is taken back around each of them instead.
"""
