//! Names the causes in the output of a failed launch.
