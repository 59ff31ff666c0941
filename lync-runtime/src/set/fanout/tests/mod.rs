//! Each structure of the fanout by itself, and the checks of their invariants.
