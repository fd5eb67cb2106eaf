//! flushlab's model of the page cache, page faults, filesystems and devices.
