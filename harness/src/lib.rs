//! Conducts the runs of linerate.
