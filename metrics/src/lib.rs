//! What linerate counts during a run.
