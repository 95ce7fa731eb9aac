//! Unattended runs: the report survives trouble with our own files and limits.
