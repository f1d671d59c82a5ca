//! The JSON paths of linerate's --fields, --column and --partition-by.
