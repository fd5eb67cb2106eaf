//! Spinlocks and lightweight locks that behave as PostgreSQL's do.
