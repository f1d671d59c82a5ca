//! Flags, scenario files and client properties of linerate, settled into one scenario.
