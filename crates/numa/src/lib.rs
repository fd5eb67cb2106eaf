//! flushlab's model of sockets, cores, run queues, cache lines and memory.
