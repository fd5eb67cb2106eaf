//! A write-ahead log with group commit and pluggable I/O paths.
