//! flushlab's commit log: the status of every transaction.
